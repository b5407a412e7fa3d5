//! Switches: the places where an expression changes branch.

use super::{Binary, Expr, ExprSet, Graph, Node, Unary};

/// What decides a switch's branch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Branching {
    /// The sign of this.
    Sign(Expr),
    /// The whole part of this.
    Floor(Expr),
    /// The step of a staircase on which this lies.
    Step(u32, Expr),
}

impl Branching {
    pub fn argument(self) -> Expr {
        let (Branching::Sign(argument) | Branching::Floor(argument) | Branching::Step(_, argument)) = self;
        argument
    }
}

impl Graph {
    /// `None` unless the node is a switch.
    pub fn branching(&self, node: Node) -> Option<Branching> {
        use Binary::{Atan2, Less, LessEqual, Max, Min, Mod};
        Some(match node {
            Node::Unary(Unary::Abs | Unary::Sign, a) | Node::Binary(Atan2, a, _) => Branching::Sign(a),
            Node::Unary(Unary::Sqrt, square) => match self.node(square) {
                Node::Power(a, 2) => Branching::Sign(a),
                _ => return None,
            },
            Node::Binary(Less | LessEqual | Min | Max, a, b) => Branching::Sign(self.sub(b, a)),
            Node::Unary(Unary::Floor, a) => Branching::Floor(a),
            Node::Binary(Mod, a, b) => Branching::Floor(self.div(a, b)),
            Node::Lookup(index, a) => Branching::Step(index, a),
            _ => return None,
        })
    }

    /// The switches in `roots` that can change branch as `symbols` change, operands first.
    pub fn switches(&self, roots: &[Expr], symbols: &ExprSet) -> Vec<(Expr, Node)> {
        let changing = self.dependents(roots, symbols);
        let mut nodes = self.reachable(roots);
        nodes.retain(|&(e, node)| changing.contains(&e) && self.branching(node).is_some());
        nodes
    }

    pub fn has_switch(&self, e: Expr, symbols: &ExprSet) -> bool {
        !self.switches(&[e], symbols).is_empty()
    }
}
