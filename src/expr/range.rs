//! Bounds on an expression's value.

use super::{Binary, Expr, ExprMap, Graph, Node, Unary};

const ANYTHING: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

fn hull(values: [f64; 4]) -> [f64; 2] {
    if values.iter().any(|value| value.is_nan()) {
        return ANYTHING;
    }
    [values.into_iter().fold(f64::INFINITY, f64::min), values.into_iter().fold(f64::NEG_INFINITY, f64::max)]
}

/// The range of a node of plain arithmetic, from those of its operands.
fn of_arithmetic(node: Node, known: &ExprMap<[f64; 2]>) -> [f64; 2] {
    match node {
        Node::Number(bits) => [f64::from_bits(bits); 2],
        Node::Unary(Unary::Sin | Unary::Cos | Unary::Bessel(_), _) => [-1.0, 1.0],
        Node::Unary(Unary::Erf, a) => known[&a].map(libm::erf),
        Node::Unary(Unary::Erfc, a) => [known[&a][1], known[&a][0]].map(libm::erfc),
        Node::Unary(Unary::Neg, a) => [-known[&a][1], -known[&a][0]],
        Node::Power(a, n) => {
            let [low, high] = known[&a];
            hull([low, high, 0f64.max(low).min(high), low].map(|x| x.powi(n)))
        }
        Node::Binary(Binary::Div, _, b) if known[&b][0] <= 0.0 && known[&b][1] >= 0.0 => ANYTHING,
        Node::Binary(op @ (Binary::Add | Binary::Sub | Binary::Mul | Binary::Div), a, b) => {
            at_corners(op, known[&a], known[&b])
        }
        _ => ANYTHING,
    }
}

/// The range of an operator that only rises or only falls with each operand.
fn at_corners(op: Binary, a: [f64; 2], b: [f64; 2]) -> [f64; 2] {
    hull([(0, 0), (0, 1), (1, 0), (1, 1)].map(|(i, j)| op.apply(a[i], b[j])))
}

impl Graph {
    /// The least and the greatest that `root` can be, by interval arithmetic. Rounding is ignored.
    pub fn range(&self, root: Expr) -> [f64; 2] {
        let mut known = ExprMap::default();
        for (e, node) in self.reachable(&[root]) {
            known.insert(e, of_arithmetic(node, &known));
        }
        known[&root]
    }

    /// The same where the symbols have these ranges. It also follows the functions that cut, round or choose.
    pub fn range_within(&self, root: Expr, symbols: &ExprMap<[f64; 2]>) -> [f64; 2] {
        use Unary::{Abs, Atan, Exp, Floor, Log, Not, Sign, Sqrt, Tanh};
        let mut known = ExprMap::<[f64; 2]>::default();
        for (e, node) in self.reachable(&[root]) {
            let range = match node {
                Node::Symbol(_) => symbols.get(&e).copied().unwrap_or(ANYTHING),
                Node::Unary(op @ (Floor | Sign | Exp | Tanh | Atan), a) => known[&a].map(|x| op.apply(x)),
                Node::Unary(op @ (Sqrt | Log), a) => known[&a].map(|x| op.apply(x.max(0.0))),
                Node::Unary(Abs, a) => {
                    let [low, high] = known[&a];
                    [low.max(-high).max(0.0), high.max(-low)]
                }
                Node::Unary(Not, _)
                | Node::Binary(Binary::Less | Binary::LessEqual | Binary::And | Binary::Or, ..) => [0.0, 1.0],
                Node::Binary(op @ (Binary::Min | Binary::Max), a, b) => at_corners(op, known[&a], known[&b]),
                Node::Binary(Binary::Mod, _, b) => [known[&b][0].min(0.0), known[&b][1].max(0.0)],
                Node::Select(_, a, b) => [known[&a][0].min(known[&b][0]), known[&a][1].max(known[&b][1])],
                _ => of_arithmetic(node, &known),
            };
            known.insert(e, range);
        }
        known[&root]
    }
}
