//! Derivatives of the same expressions by many symbols. Each visits only the nodes that depend on its symbol, so a
//! gradient or a Jacobian follows the sparsity. The nodes that it makes, and their order, are those of [`Graph::partials`].

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::cusps::Cusps;
use super::{Binary, Expr, ExprMap, Graph, Node, Unary};

pub struct Partials<'g> {
    graph: &'g Graph,
    nodes: Vec<(Expr, Node)>,
    /// Where each expression is in `nodes`.
    positions: ExprMap<usize>,
    /// For each node, the positions of its operands, and of the nodes that it is an operand of.
    operands: Vec<[usize; 3]>,
    users: Vec<Vec<usize>>,
    roots: Vec<usize>,
    cusps: Cusps<'g>,
}

impl<'g> Partials<'g> {
    pub fn new(graph: &'g Graph, roots: &[Expr]) -> Self {
        let nodes = graph.reachable(roots);
        let positions: ExprMap<usize> = nodes.iter().map(|&(e, _)| e).zip(0..).collect();
        let mut operands = vec![[0; 3]; nodes.len()];
        let mut users = vec![Vec::new(); nodes.len()];
        for (user, (_, node)) in nodes.iter().enumerate() {
            for (k, operand) in node.operands().enumerate() {
                operands[user][k] = positions[&operand];
                users[operands[user][k]].push(user);
            }
        }
        Self {
            graph,
            roots: roots.iter().map(|root| positions[root]).collect(),
            cusps: Cusps::find(graph, roots, &nodes),
            nodes,
            positions,
            operands,
            users,
        }
    }

    /// Visits the users of the node at `first`, operands first, and then the users of each for which `visit` is true.
    fn spread(&self, first: usize, mut visit: impl FnMut(usize) -> bool) {
        let mut pending: BinaryHeap<_> = self.users[first].iter().copied().map(Reverse).collect();
        let mut latest = first;
        while let Some(Reverse(position)) = pending.pop() {
            if position != latest && visit(position) {
                for &user in &self.users[position] {
                    pending.push(Reverse(user));
                }
            }
            latest = position;
        }
    }

    /// The derivative of each root.
    pub fn by(&self, symbol: Expr) -> Vec<Expr> {
        let zero = self.graph.number(0.0);
        let Some(&first) = self.positions.get(&symbol) else { return vec![zero; self.roots.len()] };
        let mut rates = vec![zero; self.nodes.len()];
        rates[first] = self.graph.number(1.0);
        self.spread(first, |position| {
            let (e, node) = self.nodes[position];
            let [a, b, _] = self.operands[position];
            let rate_of = |part| self.positions.get(&part).map_or(zero, |&position| rates[position]);
            // A term's rate passes unchanged along the rest of a long sum.
            rates[position] = match node {
                Node::Binary(Binary::Add | Binary::Sub, ..) if rates[b] == zero => rates[a],
                _ => self.cusps.at_rest(self.graph.chain_rule(e, node, &self.cusps, rate_of), e, rate_of),
            };
            rates[position] != zero
        });
        self.roots.iter().map(|&root| rates[root]).collect()
    }

    /// The operations that depend on a symbol, operands first.
    pub fn dependents(&self, symbol: Expr) -> Vec<Node> {
        let mut found = Vec::new();
        if let Some(&first) = self.positions.get(&symbol) {
            self.spread(first, |position| {
                found.push(self.nodes[position].1);
                true
            });
        }
        found
    }
}

impl Graph {
    /// The derivative of `root` by each symbol.
    pub fn gradient(&self, root: Expr, symbols: &[Expr]) -> Vec<Expr> {
        let partials = Partials::new(self, &[root]);
        symbols.iter().map(|&symbol| partials.by(symbol)[0]).collect()
    }

    /// Half of a symmetric Hessian: for each `j`, the derivatives of `gradient[..=j]` by `symbols[j]`.
    pub fn hessian_triangle(&self, gradient: &[Expr], symbols: &[Expr]) -> Vec<Vec<Expr>> {
        let columns: ExprMap<usize> = symbols.iter().copied().zip(0..).collect();
        let mut rows_of_column = vec![Vec::new(); symbols.len()];
        for (i, &slope) in gradient.iter().enumerate() {
            let nodes = self.reachable(&[slope]);
            // A division by a root, in any row, tells the rules for cusps that the root cannot vanish.
            let has_root = nodes.iter().any(|(_, node)| {
                matches!(node, Node::Unary(Unary::Sqrt, _) | Node::Binary(Binary::Hypot | Binary::Pow, ..))
            });
            let used: Vec<usize> = if has_root {
                (i..symbols.len()).collect()
            } else {
                nodes.iter().filter_map(|(e, _)| columns.get(e).copied()).filter(|&j| j >= i).collect()
            };
            for j in used {
                rows_of_column[j].push(i);
            }
        }
        let mut triangle = Vec::new();
        for (j, rows) in rows_of_column.iter().enumerate() {
            let roots: Vec<Expr> = rows.iter().map(|&i| gradient[i]).collect();
            let mut column = vec![self.number(0.0); j + 1];
            for (&i, entry) in rows.iter().zip(self.partials(&roots, symbols[j])) {
                column[i] = entry;
            }
            triangle.push(column);
        }
        triangle
    }
}
