//! The comparisons inside the equations, at which their right-hand side may jump.

use super::Ode;
use crate::expr::{Binary, Expr, ExprMap, Graph, Node};

#[derive(Clone, Default)]
pub struct Switches {
    /// The times, in terms of the inputs, at which comparisons of time alone change. Steps land on them.
    pub times: Vec<Expr>,
    /// Whether there are other comparisons, which steps cannot be made to land on.
    pub has_others: bool,
}

impl Ode {
    /// The expressions that the system's own equations are derived from.
    pub fn sources(&self) -> Vec<Expr> {
        let system = self.system();
        [&[system.lagrangian], &system.forces[..], self.own_first_order_rates()].concat()
    }

    pub fn switches_in(&self, g: &Graph, roots: &[Expr]) -> Switches {
        let time = self.time();
        let moving = self.system().state.moving();
        let is_constant = |e: Expr| g.dependents(&[e], &moving).is_empty();
        let mut switches = Switches::default();
        for (_, node) in g.reachable(roots) {
            let Node::Binary(Binary::Less | Binary::LessEqual, low, high) = node else { continue };
            let margin = g.sub(high, low);
            let at_zero = g.substitute(margin, &ExprMap::from_iter([(time, g.number(0.0))]));
            match g.linear_coefficient(margin, time) {
                Some(rate) if is_constant(rate) && is_constant(at_zero) => {
                    if !g.is_zero(rate) {
                        switches.times.push(g.neg(g.div(at_zero, rate)));
                    }
                }
                _ => switches.has_others = true,
            }
        }
        switches
    }
}
