//! Keeps the digits of arguments that grow without bound: a drive's phase, and an angle that winds on.
//!
//! Where only an argument's place in its period matters, it is given that and not the whole.

use std::f64::consts::TAU;

use crate::expr::{Binary, Expr, ExprMap, ExprSet, Graph, Node, Unary};

/// A coordinate that is kept as `remainder + 2π turns`. Its own symbol stands for the remainder.
#[derive(Clone, Copy)]
pub struct Winding {
    pub angle: Expr,
    pub turns: Expr,
}

/// A symbol for `frequency * t`, less a whole number.
#[derive(Clone, Copy)]
pub struct Phase {
    pub frequency: Expr,
    pub symbol: Expr,
}

pub struct Periodic {
    /// `None` where time itself has digits enough.
    pub time: Option<Expr>,
    pub windings: Vec<Winding>,
    pub phases: Vec<Phase>,
}

impl Periodic {
    /// `inputs` are the symbols that are constant along a trajectory.
    pub fn rewrite(&mut self, g: &Graph, roots: &[Expr], inputs: &ExprSet) -> Vec<Expr> {
        let whole = |w: &Winding| (w.angle, g.add(w.angle, g.scale(TAU, w.turns)));
        let mut new: ExprMap<Expr> = self.windings.iter().map(whole).collect();
        for (e, node) in g.reachable(roots) {
            let rewritten = match node {
                Node::Symbol(_) => new.get(&e).copied().unwrap_or(e),
                Node::Unary(op @ (Unary::Sin | Unary::Cos | Unary::Tan), a) => {
                    g.unary(op, self.reduce(g, new[&a], g.number(TAU), inputs))
                }
                Node::Binary(Binary::Mod, a, period) => {
                    g.binary(Binary::Mod, self.reduce(g, new[&a], new[&period], inputs), new[&period])
                }
                Node::Unary(Unary::Floor, a) => {
                    let (rest, wholes) = self.without_turns(g, new[&a], g.number(1.0));
                    g.add(g.unary(Unary::Floor, rest), wholes)
                }
                _ => g.rebuild(node, |a| new[&a]),
            };
            new.insert(e, rewritten);
        }
        roots.iter().map(|root| new[root]).collect()
    }

    /// The argument less the whole periods that turns add to it, and the number of those periods.
    fn without_turns(&self, g: &Graph, argument: Expr, period: Expr) -> (Expr, Expr) {
        self.windings.iter().fold((argument, g.number(0.0)), |(rest, wholes), winding| {
            let per_turn = g.linear_coefficient(rest, winding.turns).and_then(|c| g.value(g.div(c, period)));
            match per_turn.filter(|n| (n - n.round()).abs() < 1e-12) {
                Some(n) => {
                    (at_zero(g, rest, winding.turns), g.add(wholes, g.scale(n.round(), winding.turns)))
                }
                None => (rest, wholes),
            }
        })
    }

    fn reduce(&mut self, g: &Graph, argument: Expr, period: Expr, inputs: &ExprSet) -> Expr {
        let (argument, _) = self.without_turns(g, argument, period);
        let Some(time) = self.time else { return argument };
        let Some(frequency) = g.linear_coefficient(argument, time).map(|c| g.div(c, period)) else {
            return argument;
        };
        if g.is_zero(frequency) || !g.symbols_in(&[frequency]).iter().all(|symbol| inputs.contains(symbol)) {
            return argument;
        }
        let phase =
            self.phases.iter().copied().find(|phase| phase.frequency == frequency).unwrap_or_else(|| {
                self.phases.push(Phase { frequency, symbol: g.symbol("phase") });
                self.phases[self.phases.len() - 1]
            });
        g.add(at_zero(g, argument, time), g.mul(period, phase.symbol))
    }
}

fn at_zero(g: &Graph, e: Expr, symbol: Expr) -> Expr {
    g.substitute(e, &ExprMap::from_iter([(symbol, g.number(0.0))]))
}
