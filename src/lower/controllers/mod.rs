//! Step-size control: how long the next step is, and whether an attempt is accepted.

mod adaptive;
mod fixed;

use super::clock::{Clock, Instant, StepPlan};
use super::events::Events;
use super::lifecycle::Lifecycle;
use super::registry::Registry;
use super::right_hand_side::RightHandSide;
use super::steppers::{Step, Stepper};
use crate::kernel::Term;
use crate::problem::Stepping;

pub trait StepController<'b> {
    /// Prepares a trajectory's first step.
    fn start(&self, _stepper: &dyn Stepper<'b>) {}

    /// The next step, which goes no further than `due`.
    fn plan(&self, stepper: &dyn Stepper<'b>, due: Instant<'b>) -> StepPlan<'b>;

    /// Whether to accept the step. Ends the trajectory if no other attempt could do better.
    fn judge(&self, step: &Step<'b>, plan: &StepPlan<'b>) -> Term<'b>;

    /// Hears that an impact has cut an accepted step short.
    fn after_impact(&self, _step: &Step<'b>) {}

    /// Hears that a flip has cut an accepted step at the fraction `reached`.
    fn after_flip(&self, _step: &Step<'b>, _reached: Term<'b>) {}

    /// Runs after every attempt, and stalls a trajectory that has done too much work.
    fn limit_work(&self) {}

    /// Whether [`Self::judge`] only tests for failure, so that a block of steps can do with one test.
    fn accepts_every_sound_step(&self) -> bool {
        false
    }
}

pub fn for_solver<'b>(
    registry: &Registry<'b>,
    lifecycle: &'b Lifecycle<'b>,
    clock: &'b Clock<'b>,
    rhs: &'b RightHandSide<'b>,
    events: &'b Events<'b>,
) -> Box<dyn StepController<'b> + 'b> {
    match registry.problem.solver.stepping {
        Stepping::Fixed { .. } => {
            Box::new(fixed::FixedSteps::new(registry, lifecycle, clock, &events.surfaces))
        }
        Stepping::Adaptive { rtol, .. } => {
            Box::new(adaptive::AdaptiveSteps::new(registry, lifecycle, clock, rhs, &events.surfaces, rtol))
        }
    }
}
