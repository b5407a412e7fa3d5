//! Decides ties as exact arithmetic would. A sample at `5*0.01` is at `t = 0.05`, whichever way
//! the product was rounded.

use super::{Binary, Expr, ExprMap, Graph, Node, Unary};

impl Graph {
    /// `root`, with each jump that lies within `blur` of `time` taken to be exactly there.
    pub fn with_exact_ties(&self, root: Expr, time: Expr, blur: Expr) -> Expr {
        let g = self;
        let mut new = ExprMap::<Expr>::default();
        let slack = |e: Expr| g.mul(blur, g.unary(Unary::Abs, g.partial(e, time)));
        for (e, node) in g.reachable(&[root]) {
            let raised = |a: Expr| g.add(new[&a], slack(a));
            let decided = match node {
                Node::Binary(Binary::Less, a, b) => {
                    g.binary(Binary::Less, g.add(new[&a], slack(g.sub(b, a))), new[&b])
                }
                Node::Binary(Binary::LessEqual, a, b) => {
                    g.binary(Binary::LessEqual, new[&a], g.add(new[&b], slack(g.sub(b, a))))
                }
                Node::Binary(Binary::Mod, a, b) => g.binary(
                    Binary::Max,
                    g.sub(g.binary(Binary::Mod, raised(a), new[&b]), slack(a)),
                    g.binary(Binary::Min, new[&b], g.number(0.0)),
                ),
                Node::Unary(Unary::Floor, _) | Node::Lookup(..) => g.rebuild(node, raised),
                _ => g.rebuild(node, |a| new[&a]),
            };
            new.insert(e, decided);
        }
        new[&root]
    }
}
