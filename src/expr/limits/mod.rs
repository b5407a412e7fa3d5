//! Rewrites a formula that reads 0/0, 0 × ∞ or ∞/∞ where its function is smooth. The result has the right value and the
//! right derivatives there and nearby. A true singularity stays one, and any other formula stays as it is.

mod lengths;
mod logarithms;
mod overflow;
mod quotients;
mod slopes;
mod spots;
mod zero_test;

use std::cell::Cell;

use super::{Binary, Expr, ExprMap, ExprSet, Graph, Node, Unary};

/// The most steps of the search in one expression. Past them, what remains is left as typed, which is always equal.
const MAX_WORK: usize = 1_000_000;
/// In a system with more moving symbols than this, a sum of more than so many harmless terms is not looked into.
const MAX_SYMBOLS_IN_FULL: usize = 250;
const MAX_TERMS: usize = 100;

/// The passes work in a graph of their own. The simplifier orders terms by their age, so in the study's graph the nodes
/// of a fruitless search could change the last bits of results.
struct Workspace {
    graph: Graph,
    /// The number that each fixed input stands for.
    fixed: ExprMap<Expr>,
    /// The symbols that change along a trajectory.
    moving: ExprSet,
    work: Cell<usize>,
}

impl Workspace {
    /// False once the search has done all the work that it may.
    fn spend(&self, steps: usize) -> bool {
        self.work.set(self.work.get() + steps);
        self.work.get() <= MAX_WORK
    }

    /// The value of `e`, if the fixed inputs give it one.
    fn known(&self, e: Expr) -> Option<f64> {
        self.graph.value(self.graph.substitute(e, &self.fixed))
    }

    fn moves(&self, e: Expr) -> bool {
        self.graph.symbols_in(&[e]).iter().any(|symbol| self.moving.contains(symbol))
    }
}

/// The sums of more than [`MAX_TERMS`] in which no node is suspect.
fn find_long_sums(nodes: &[(Expr, Node)], is_suspect: impl Fn(&(Expr, Node)) -> bool) -> ExprSet {
    // The terms of each node that holds nothing suspect.
    let mut terms = ExprMap::<usize>::default();
    for &(e, node) in nodes {
        if !is_suspect(&(e, node)) && node.operands().all(|a| terms.contains_key(&a)) {
            let count =
                if let Node::Binary(Binary::Add | Binary::Sub, a, _) = node { terms[&a] + 1 } else { 1 };
            terms.insert(e, count);
        }
    }
    terms.into_iter().filter(|&(_, count)| count > MAX_TERMS).map(|(e, _)| e).collect()
}

impl Graph {
    /// An equal expression that can be evaluated and differentiated wherever the function of `root` is smooth. `fixed`
    /// has the number for each fixed input, and `moving` the symbols that change along a trajectory. The parts in `closed`
    /// are not looked into.
    pub fn with_limits(&self, root: Expr, fixed: &ExprMap<Expr>, moving: &ExprSet, closed: &ExprSet) -> Expr {
        // Nor is what an earlier call has rewritten, such as a part of `energy()`.
        let is_opaque = |e: Expr, node: Node| {
            matches!(node, Node::Symbol(_) | Node::Lookup(..) | Node::Entry(..))
                || closed.contains(&e)
                || self.is_choice_of_form(node)
        };
        let mut nodes = self.reachable_through(&[root], |e, node| if is_opaque(e, node) { 0 } else { 3 });
        let may_be_indeterminate = |&(_, node): &(Expr, Node)| match node {
            Node::Binary(Binary::Div, _, divisor) => {
                let fixed_value = fixed.get(&divisor).and_then(|&number| self.value(number));
                self.value(divisor).is_none()
                    && fixed_value.is_none_or(|value| value.abs() <= quotients::NEAR)
            }
            _ => matches!(
                node,
                Node::Unary(Unary::Log | Unary::Sqrt, _) | Node::Binary(Binary::Hypot | Binary::Pow, ..)
            ),
        };
        if !nodes.iter().any(may_be_indeterminate) {
            return root;
        }

        // Each member of a large system may read the same mean field.
        let mut long_sums = ExprSet::default();
        if moving.len() > MAX_SYMBOLS_IN_FULL {
            long_sums = find_long_sums(&nodes, may_be_indeterminate);
        }
        let is_opaque = |e: Expr, node: Node| is_opaque(e, node) || long_sums.contains(&e);
        if !long_sums.is_empty() {
            nodes = self.reachable_through(&[root], |e, node| if is_opaque(e, node) { 0 } else { 3 });
        }

        let mut space = Workspace {
            graph: Graph::default(),
            fixed: ExprMap::default(),
            moving: ExprSet::default(),
            work: Cell::new(0),
        };
        let changing = self.dependents(&[root], moving);
        let mut copies = ExprMap::<Expr>::default();
        for &(e, node) in &nodes {
            let is_opaque = is_opaque(e, node);
            let copy =
                if is_opaque { space.graph.symbol("") } else { space.graph.rebuild(node, |a| copies[&a]) };
            if is_opaque && changing.contains(&e) {
                space.moving.insert(copy);
            }
            if let Some(value) = fixed.get(&e).and_then(|&number| self.value(number)) {
                space.fixed.insert(copy, space.graph.number(value));
            }
            copies.insert(e, copy);
        }

        let mut rewritten = copies[&root];
        for pass in [quotients::rewrite, lengths::rewrite, logarithms::rewrite, overflow::rewrite] {
            rewritten = pass(&space, rewritten);
        }

        let mut originals: ExprMap<Expr> = nodes.iter().map(|&(e, _)| (copies[&e], e)).collect();
        for (e, node) in space.graph.reachable(&[rewritten]) {
            if !originals.contains_key(&e) {
                let original = self.rebuild(node, |a| originals[&a]);
                originals.insert(e, original);
            }
        }
        originals[&rewritten]
    }
}

#[cfg(test)]
mod tests;
