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

    /// The same rule for another argument.
    pub fn of(self, argument: Expr) -> Self {
        match self {
            Branching::Sign(_) => Branching::Sign(argument),
            Branching::Floor(_) => Branching::Floor(argument),
            Branching::Step(index, _) => Branching::Step(index, argument),
        }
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

    /// The same of an energy.
    pub fn switches_of_energy(&self, energy: Expr, symbols: &ExprSet) -> ExprSet {
        let switches = self.switches(&[energy], symbols).into_iter();
        switches.filter(|&(_, node)| self.is_switch_of_energy(node)).map(|(e, _)| e).collect()
    }

    /// The cut of an `atan2` is none: an energy's derivatives pass over the cut smoothly.
    pub fn is_switch_of_energy(&self, node: Node) -> bool {
        self.branching(node).is_some() && !matches!(node, Node::Binary(Binary::Atan2, ..))
    }

    /// The sum of the sizes of the terms of `e`, which its rounding error is in proportion to. With `through_sines`, a
    /// sine counts as its angle.
    pub fn size_of_terms(&self, e: Expr, through_sines: bool) -> Expr {
        let mut total = self.number(0.0);
        let mut seen = ExprSet::default();
        let mut terms = vec![e];
        while let Some(term) = terms.pop() {
            match self.node(term) {
                _ if !seen.insert(term) => {}
                Node::Binary(Binary::Add | Binary::Sub, a, b) => terms.extend([a, b]),
                Node::Unary(Unary::Neg, a) => terms.push(a),
                Node::Unary(Unary::Sin | Unary::Cos | Unary::Tan, a) if through_sines => terms.push(a),
                _ => total = self.add(total, self.abs(term)),
            }
        }
        total
    }

    /// Whether the node is a switch whose value jumps. The others are kinks, where only the slope does.
    pub fn is_jump(&self, node: Node) -> bool {
        let is_kink = matches!(
            node,
            Node::Unary(Unary::Abs | Unary::Sqrt, _) | Node::Binary(Binary::Min | Binary::Max, ..)
        );
        !is_kink && self.branching(node).is_some()
    }

    /// `a < b`
    pub fn less(&self, a: Expr, b: Expr) -> Expr {
        self.binary(Binary::Less, a, b)
    }

    pub fn abs(&self, a: Expr) -> Expr {
        self.unary(Unary::Abs, a)
    }

    /// False for NaN too.
    pub fn is_nonzero(&self, a: Expr) -> Expr {
        self.less(self.number(0.0), self.abs(a))
    }

    pub fn not(&self, condition: Expr) -> Expr {
        self.unary(Unary::Not, condition)
    }

    /// 1 where the condition holds, and otherwise 0.
    pub fn indicator(&self, condition: Expr) -> Expr {
        self.select(condition, self.number(1.0), self.number(0.0))
    }

    pub fn and(&self, a: Expr, b: Expr) -> Expr {
        self.binary(Binary::And, a, b)
    }

    pub fn any(&self, conditions: impl IntoIterator<Item = Expr>) -> Expr {
        conditions
            .into_iter()
            .fold(self.number(0.0), |any, condition| self.binary(Binary::Or, any, condition))
    }

    pub fn ceil(&self, a: Expr) -> Expr {
        self.neg(self.unary(Unary::Floor, self.neg(a)))
    }

    /// The nearest whole number.
    pub fn nearest(&self, a: Expr) -> Expr {
        self.unary(Unary::Floor, self.add(a, self.number(0.5)))
    }
}
