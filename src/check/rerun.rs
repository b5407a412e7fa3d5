//! Runs the check's sample again on the device, with pauses to read the state.

use std::time::{Duration, Instant};

use crate::backend::Progress;
use crate::ensemble::{DeviceStamp, Engine, Trace, Watch, Witness};
use crate::error::Result;
use crate::problem::{Ends, Problem, Schedule, Schedules, Snapshot};
use crate::sampling::Inputs;

/// The fixed steps in one stretch.
const FIXED_STRETCH: u64 = 8;
/// The stretches that are spread evenly along the longest trajectory.
const EVEN_STRETCHES: u64 = 32;

/// The most steps in a stretch, which the reference repeats from the device's state.
/// An adaptive stretch is one step, whose size the device chose.
pub fn stretch_length(problem: &Problem) -> u64 {
    if problem.solver.is_adaptive() { 1 } else { FIXED_STRETCH }
}

/// The numbers of attempted steps at which stretches begin and end. They lie evenly along the longest trajectory,
/// more densely early on, and at each trajectory's end.
fn pauses(witnesses: &[Witness], stretch: u64) -> Vec<u64> {
    let longest = witnesses.iter().map(|witness| witness.attempts).max().unwrap_or(0);
    let mut starts: Vec<u64> = (0..EVEN_STRETCHES).map(|k| k * longest / EVEN_STRETCHES).collect();
    let mut early = longest / EVEN_STRETCHES;
    starts.push(early);
    while early > stretch {
        early = early * 2 / 3;
        starts.push(early);
    }
    starts.extend(witnesses.iter().map(|witness| witness.attempts.saturating_sub(stretch.div_ceil(2))));

    let mut pauses = vec![1, u64::MAX];
    for start in starts {
        pauses.extend([start, start + stretch]);
    }
    pauses.retain(|&pause| pause > 0);
    pauses.sort_unstable();
    pauses.dedup();
    pauses
}

/// A key that sorts indices so that the first few are spread over the ensemble.
pub fn shuffled(index: u64) -> u64 {
    index.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

pub struct Rerun {
    inputs: Inputs,
    schedules: Schedules,
    trace: Trace,
}

/// One trajectory of the sample, as the device computed it.
pub struct DeviceTrajectory<'a> {
    pub index: u64,
    pub inputs: Vec<f64>,
    pub schedule: &'a Schedule,
    /// Each with the number of steps attempted before it. The last is the end.
    pub snapshots: &'a [(u64, Snapshot)],
    /// The ends of the whole sample, and this trajectory's row there.
    pub ends: &'a Ends,
    pub row: usize,
}

impl Rerun {
    /// With a `limit`, the trajectories are left at the first pause after that long.
    pub fn new(
        problem: &Problem,
        engine: &mut Engine,
        witnesses: &[Witness],
        limit: Option<Duration>,
        progress: Progress,
    ) -> Result<Self> {
        let inputs = problem.inputs(witnesses.iter().map(|witness| witness.index).collect());
        let pauses = &pauses(witnesses, stretch_length(problem));
        let deadline = limit.map(|limit| Instant::now() + limit);
        let is_late = |_: &[Vec<(u64, Snapshot)>]| deadline.is_some_and(|deadline| Instant::now() > deadline);
        let watch = Watch { pauses, is_enough: deadline.map(|_| &is_late as _), ..Watch::new(progress) };
        let trace = engine.trace(problem, &inputs, &watch)?;
        Ok(Self { schedules: Schedules::new(problem, &inputs), inputs, trace })
    }

    /// The index of the first trajectory that did not end bit for bit as it did in the run.
    pub fn first_changed(
        &self,
        problem: &Problem,
        witnesses: &[Witness],
        stamp: &DeviceStamp,
    ) -> Option<u64> {
        let ends = &self.trace.ends;
        for (row, witness) in witnesses.iter().enumerate() {
            // Another machine's library may round an input differently, and then the end may differ too.
            let is_repeat = witness.model == stamp.model() && witness.inputs == self.inputs.row(row);
            if is_repeat
                && ends.status[row].has_ended()
                && let Some(fingerprint) = witness.fingerprint
                && fingerprint != problem.fingerprint(&self.inputs, ends, row)
            {
                return Some(witness.index);
            }
        }
        None
    }

    /// The feasible trajectories, shuffled so that the first few are spread over the ensemble too.
    pub fn trajectories(&self) -> Vec<DeviceTrajectory<'_>> {
        let mut trajectories = Vec::new();
        for (row, snapshots) in self.trace.snapshots.iter().enumerate() {
            if self.schedules.feasible[row] {
                trajectories.push(DeviceTrajectory {
                    index: self.inputs.indices[row],
                    inputs: self.inputs.row(row),
                    schedule: self.schedules.of(row),
                    snapshots,
                    ends: &self.trace.ends,
                    row,
                });
            }
        }
        trajectories.sort_by_key(|trajectory| shuffled(trajectory.index));
        trajectories
    }
}
