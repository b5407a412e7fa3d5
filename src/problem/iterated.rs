//! Iterated maps.
//!
//! A map's components are first-order states whose "rates" are their next values, and its steps are fixed at 1. So the
//! clock, the schedule and the tangent vectors are those of a flow. Nothing lies between two iterates: no step is searched,
//! and no switch has a mode. At each iterate, the start included:
//!
//! 1. A row that is due is saved, and the extremes are looked at.
//! 2. Each event in turn looks at the state as the events before it have left it, and may fire.
//! 3. If any had a `set`, the extremes are looked at again, and the events take their sides from the new state.
//! 4. Unless the run ends here, each sum gains its term, and the map is applied.

use super::{Event, Problem, Trigger};
use crate::expr::{Binary, Expr, Unary};

impl Problem {
    /// Whether the system is an iterated map, whose time counts iterations.
    pub fn is_map(&self) -> bool {
        self.ode.system().state.is_iterated
    }

    /// What must be a whole number in a map, each with the study's key for it.
    pub fn iteration_counts(&self) -> Vec<(String, Expr)> {
        let mut counts = vec![
            ("solver.start".to_owned(), self.solver.start),
            ("solver.until".to_owned(), self.solver.until),
        ];
        counts.extend(self.save_interval().map(|interval| ("output.save_every".to_owned(), interval)));
        for event in &self.events {
            if let Trigger::Every(period) = event.trigger {
                counts.push((event.period_key(), period));
            }
        }
        counts
    }

    /// The side that an iterate is on, folded: 1 or 0 for whether a `when` holds, the sign of a `crossing`, or its whole
    /// multiples of `modulo`. `None` for an `every`.
    pub fn side_of_iterate(&self, event: &Event) -> Option<Expr> {
        let g = &*self.graph;
        Some(self.fold(match event.trigger {
            Trigger::When(condition) => g.indicator(condition),
            Trigger::Crossing { value, modulo: None, .. } => g.unary(Unary::Sign, value),
            Trigger::Crossing { value, modulo: Some(modulo), .. } => {
                g.unary(Unary::Floor, g.div(value, g.abs(modulo)))
            }
            Trigger::Every(_) | Trigger::Switch(_) | Trigger::Jump(_) => return None,
        }))
    }

    /// Makes this the tight run of a map: one whose iterates round otherwise. It has no steps to shorten, and in f64 it
    /// would only repeat a run in f64.
    ///
    /// Each iterate that is no whole number moves towards zero by its last digit. That also keeps the tent map from running
    /// out of digits.
    pub fn dither_iterates(&mut self) {
        let g = &*self.graph.clone();
        let moving = self.ode.moving(g);
        for (k, component) in self.ode.own_components().into_iter().enumerate() {
            if moving.contains(&component) {
                let is_fractional = g.binary(Binary::Less, g.unary(Unary::Floor, component), component);
                let dithered = g.select(is_fractional, g.scale(1.0 - f64::EPSILON, component), component);
                self.ode.renormalisation.push((k, dithered));
            }
        }
    }
}
