//! The switches in the equations and in the integrands. An adaptive step that happens to straddle a brief pulse sees
//! nothing of it.

use std::sync::{Mutex, PoisonError};

use super::Problem;
use crate::expr::Expr;
use crate::ode::Switches;

/// The expressions that were searched last, and what was found. Each chunk asks, and a search covers all the equations.
#[derive(Default)]
pub struct SwitchCache(Mutex<Option<(Vec<Expr>, Switches)>>);

impl Problem {
    /// The switches that steps must heed: none for fixed steps, which the user has chosen.
    pub fn switches(&self) -> Switches {
        if self.solver.is_adaptive() { self.all_switches() } else { Switches::default() }
    }

    pub fn all_switches(&self) -> Switches {
        let mut roots = self.ode.sources();
        for measure in &self.measures {
            if measure.is_shown && measure.reduction.is_integral() {
                roots.push(measure.expr);
            }
        }
        let mut cache = self.switch_cache.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((searched, switches)) = &*cache
            && *searched == roots
        {
            return switches.clone();
        }
        let folded = self.graph.substitute_all(&roots, &self.ensemble.fixed);
        let switches = self.ode.switches_in(&self.graph, &folded);
        *cache = Some((roots, switches.clone()));
        switches
    }
}
