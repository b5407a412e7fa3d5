//! Time as a count of ticks. 600,000 additions of 0.001 in f32 give 600.517; integers do not drift.
//!
//! A run lasts about 2^30 ticks, and a fixed step is a power of two of them.

use crate::problem::{MAX_STEPS, Schedule};

/// A schedule's ticks.
#[derive(Clone, Copy)]
pub struct Ticks {
    /// The elapsed time of one tick.
    pub length: f64,
    /// The ticks in one fixed step.
    pub stride: f64,
}

impl Ticks {
    /// Later than any run ends, and still within an i32.
    pub const MAX: f64 = 1.75 * MAX_STEPS as f64;

    pub fn of(schedule: &Schedule) -> Self {
        if schedule.is_fixed || schedule.duration == 0.0 {
            let steps = schedule.steps_to(schedule.duration).max(1.0) as u32;
            let stride = f64::from(MAX_STEPS / steps.next_power_of_two());
            return Self { length: schedule.step / stride, stride };
        }
        Self { length: schedule.duration / f64::from(MAX_STEPS), stride: f64::from(MAX_STEPS) }
    }

    /// An elapsed time in ticks. A count that is whole but for rounding is made whole.
    pub fn count(self, elapsed: f64) -> f64 {
        let ticks = (elapsed / self.length).min(Self::MAX);
        if (ticks - ticks.round()).abs() <= 4.0 * f64::EPSILON * ticks { ticks.round() } else { ticks }
    }
}
