//! Bounds on an expression's value, whatever its symbols are.

use super::{Binary, Expr, ExprMap, Graph, Node, Unary};

const ANYTHING: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

fn hull(values: [f64; 4]) -> [f64; 2] {
    if values.iter().any(|value| value.is_nan()) {
        return ANYTHING;
    }
    [values.into_iter().fold(f64::INFINITY, f64::min), values.into_iter().fold(f64::NEG_INFINITY, f64::max)]
}

impl Graph {
    /// The least and the greatest that `root` can be, by interval arithmetic. Rounding is ignored.
    pub fn range(&self, root: Expr) -> [f64; 2] {
        let mut known = ExprMap::<[f64; 2]>::default();
        for (e, node) in self.reachable(&[root]) {
            let range = match node {
                Node::Number(bits) => [f64::from_bits(bits); 2],
                Node::Unary(Unary::Sin | Unary::Cos, _) => [-1.0, 1.0],
                Node::Unary(Unary::Neg, a) => [-known[&a][1], -known[&a][0]],
                Node::Power(a, n) => {
                    let [low, high] = known[&a];
                    hull([low, high, 0f64.max(low).min(high), low].map(|x| x.powi(n)))
                }
                Node::Binary(Binary::Div, _, b) if known[&b][0] <= 0.0 && known[&b][1] >= 0.0 => ANYTHING,
                Node::Binary(op @ (Binary::Add | Binary::Sub | Binary::Mul | Binary::Div), a, b) => {
                    hull([(0, 0), (0, 1), (1, 0), (1, 1)].map(|(i, j)| op.apply(known[&a][i], known[&b][j])))
                }
                _ => ANYTHING,
            };
            known.insert(e, range);
        }
        known[&root]
    }
}
