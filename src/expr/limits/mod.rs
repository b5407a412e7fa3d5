//! Rewrites a formula that reads 0/0, 0 × ∞ or ∞/∞ where its function is smooth. The result has the right value and the
//! right derivatives there and nearby. A true singularity stays one, and any other formula stays as it is.

mod lengths;
mod logarithms;
mod overflow;
mod quotients;
mod slopes;
mod spots;
mod zero_test;

use super::{Binary, Expr, ExprMap, ExprSet, Graph, Node, Unary};

/// The passes work in a graph of their own. The simplifier orders terms by their age, so in the study's graph the nodes
/// of a fruitless search could change the last bits of results.
struct Workspace {
    graph: Graph,
    /// The number that each fixed input stands for.
    fixed: ExprMap<Expr>,
    /// The symbols that change along a trajectory.
    moving: ExprSet,
}

impl Workspace {
    /// The value of `e`, if the fixed inputs give it one.
    fn known(&self, e: Expr) -> Option<f64> {
        self.graph.value(self.graph.substitute(e, &self.fixed))
    }

    fn moves(&self, e: Expr) -> bool {
        self.graph.symbols_in(&[e]).iter().any(|symbol| self.moving.contains(symbol))
    }
}

impl Graph {
    /// An equal expression that can be evaluated and differentiated wherever the function of `root` is smooth. `fixed`
    /// has the number for each fixed input, and `moving` the symbols that change along a trajectory.
    pub fn with_limits(&self, root: Expr, fixed: &ExprMap<Expr>, moving: &ExprSet) -> Expr {
        let nodes = self.reachable(&[root]);
        let may_be_indeterminate = |&(_, node): &(Expr, Node)| match node {
            Node::Binary(Binary::Div, _, divisor) => self.value(divisor).is_none(),
            _ => matches!(
                node,
                Node::Unary(Unary::Log | Unary::Sqrt, _) | Node::Binary(Binary::Hypot | Binary::Pow, ..)
            ),
        };
        if !nodes.iter().any(may_be_indeterminate) {
            return root;
        }

        let mut space =
            Workspace { graph: Graph::default(), fixed: ExprMap::default(), moving: ExprSet::default() };
        let changing = self.dependents(&[root], moving);
        let mut copies = ExprMap::<Expr>::default();
        for &(e, node) in &nodes {
            // What an earlier call has rewritten, such as a part of `energy()`, is not looked into again.
            let is_opaque =
                matches!(node, Node::Symbol(_) | Node::Lookup(..)) || self.is_choice_of_form(node);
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
