//! The conditions inside the equations and the integrands. An adaptive step that happens to
//! straddle a brief one sees nothing of it.

use std::sync::{Mutex, PoisonError};

use super::Problem;
use crate::expr::{Binary, Expr, ExprMap, Node};

#[derive(Clone, Default)]
pub struct Switches {
    /// The times, in terms of the inputs, at which conditions on time alone change. Steps land on them.
    pub times: Vec<Expr>,
    /// Whether there are other conditions, which steps cannot be made to land on.
    pub has_others: bool,
}

/// The last that were found, and in which expressions. Each chunk asks, and the search covers all the equations.
#[derive(Default)]
pub struct KnownSwitches(Mutex<Option<(Vec<Expr>, Switches)>>);

impl Problem {
    /// None for fixed steps, which the user has chosen.
    pub fn switches(&self) -> Switches {
        if self.solver.is_adaptive() { self.all_switches() } else { Switches::default() }
    }

    pub fn all_switches(&self) -> Switches {
        let system = &self.system;
        let integrands = self
            .measures
            .iter()
            .filter(|m| m.is_shown && m.reduction.is_integral())
            .map(|m| m.expr)
            .collect();
        let rates = &system.rates[..self.companions.own - 2 * system.forces.len()];
        let roots = [vec![system.lagrangian], system.forces.clone(), rates.to_vec(), integrands].concat();
        let mut known = self.known_switches.0.lock().unwrap_or_else(PoisonError::into_inner);
        known.take_if(|(searched, _)| *searched != roots);
        known.get_or_insert_with(|| (roots.clone(), self.switches_in(&roots))).1.clone()
    }

    fn switches_in(&self, roots: &[Expr]) -> Switches {
        let (g, mut switches) = (&*self.graph, Switches::default());
        let (time, moving) = (self.system.state.time, self.system.state.moving());
        let is_constant = |e: Expr| g.dependents(&[e], &moving).is_empty();
        for (_, node) in g.reachable(&g.substitute_all(roots, &self.ensemble.fixed)) {
            let Node::Binary(Binary::Less | Binary::LessEqual, low, high) = node else { continue };
            let margin = g.sub(high, low);
            let at_zero = g.substitute(margin, &ExprMap::from_iter([(time, g.number(0.0))]));
            match g.linear_coefficient(margin, time).filter(|&rate| is_constant(rate) && is_constant(at_zero))
            {
                Some(rate) if g.is_zero(rate) => {}
                Some(rate) => switches.times.push(g.neg(g.div(at_zero, rate))),
                None => switches.has_others = true,
            }
        }
        switches
    }
}
