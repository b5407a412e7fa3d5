//! Steps on a fixed grid. A step is cut short to land on a stop time, and the next one returns to the grid.

use super::{StepController, StepPlan};
use crate::kernel::conversion::Double;
use crate::kernel::{Builder, Term};
use crate::lower::clock::{Clock, Instant};
use crate::lower::host::Results;
use crate::lower::lifecycle::Lifecycle;
use crate::lower::registry::Registry;
use crate::lower::steppers::{Step, Stepper};
use crate::problem::Column;

pub struct FixedSteps<'b> {
    b: &'b Builder,
    lifecycle: &'b Lifecycle<'b>,
    clock: &'b Clock<'b>,
}

impl<'b> FixedSteps<'b> {
    pub fn new(registry: &Registry<'b>, lifecycle: &'b Lifecycle<'b>, clock: &'b Clock<'b>) -> Self {
        registry.output(Column::Steps, steps_begun);
        Self { b: registry.b, lifecycle, clock }
    }
}

/// The count follows from the clock, as `Schedule::steps_to` has it.
fn steps_begun<'c>(results: &Results<'_, 'c>) -> Double<'c> {
    let count = results.elapsed() / results.scheduled(|s| s.step);
    let whole = count.round();
    let is_whole = (count - whole).abs().le(whole.abs() * (4.0 * f64::EPSILON) + 1e-9);
    is_whole.select(whole, count).ceil().at_least(results.elapsed().gt(0.0))
}

impl<'b> StepController<'b> for FixedSteps<'b> {
    fn plan(&self, _stepper: &dyn Stepper<'b>, due: Instant<'b>) -> StepPlan<'b> {
        let clock = self.clock;
        let zero = self.b.real(0.0);
        let mut now = clock.now.get();
        let mut to_grid = clock.stride.get();
        if clock.has_interruptions {
            to_grid = to_grid - (now.tick & (to_grid - 1));
        } else if let Some(stride) = clock.even_stride() {
            // All steps are alike, so their size is a constant.
            let end = Instant { tick: now.tick + stride, ..due };
            return StepPlan { ticks: self.b.real(stride), lands: end.tick.ge(due.tick), end };
        } else {
            now.fraction = zero;
        }
        let ticks = to_grid.to_real() - now.fraction;
        let on_grid = Instant { tick: now.tick + to_grid, fraction: zero };
        let remaining = due.since(now);
        let lands = remaining.le(ticks + clock.tie());
        // The last step's fraction of a tick matters to the step, but not to a clock that counts whole ticks.
        let landing = Instant { tick: due.tick + i32::from(!clock.now.has_fraction()), ..due };
        StepPlan {
            ticks: lands.select(remaining, ticks),
            lands,
            end: Instant::select(lands, landing, on_grid),
        }
    }

    fn judge(&self, step: &Step<'b>, _plan: &StepPlan<'b>) -> Term<'b> {
        // Scaled, finite values cannot overflow the sum. A step then fails at the same place as it does in a block.
        let scale = (step.result.len().next_power_of_two() as f64).recip();
        let is_finite = self.b.sum(step.result.iter().map(|&value| value * scale)).is_finite();
        let is_sound = is_finite & !step.singular & !step.unconverged;
        self.b.when(!is_sound, || self.lifecycle.fail_or_stall(step.singular, step.unconverged));
        is_sound
    }

    fn accepts_every_sound_step(&self) -> bool {
        true
    }
}
