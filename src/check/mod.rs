//! Reruns a sample through the same pipeline, pausing to read the state, and asks two questions of
//! it: did the device do what it was told, and how long are single trajectories right?

mod agreement;
mod comparison;
mod convergence;
mod horizon;

use std::time::{Duration, Instant};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use comparison::Convergence;
pub use convergence::compare;
pub use horizon::Horizon;

use crate::backend::Progress;
use crate::ensemble::{Engine, Trace, Watch, Witness};
use crate::error::Result;
use crate::problem::{Ends, Problem, Schedules, Snapshot};
use crate::reference::Reference;
use agreement::{Stretch, Verdict};

/// These many are checked however long it takes.
const ALWAYS_CHECKED: usize = 8;
const LEAST_BUDGET: f64 = 0.05;
const BUDGET_SHARE: f64 = 0.03;
/// The fixed steps in one stretch. An adaptive stretch is one step, whose size the device chose.
const STRETCH: u64 = 8;
const EVEN_PAUSES: u64 = 32;

#[derive(Clone, Serialize, Deserialize)]
pub struct Check {
    /// The first thing found in which the device differs from the reference.
    pub disagreement: Option<String>,
    pub trajectories: usize,
    pub stretches: usize,
    /// Stretches with an event, a branch or a failure within rounding of going the other way.
    pub skipped: usize,
    /// `None` if every trajectory of the sample failed.
    pub horizon: Option<Horizon>,
}

impl Check {
    /// The worse of two verdicts, in a run that goes in this direction.
    pub fn merge(self, other: Self, direction: f64) -> Self {
        // A departure that was seen says more than a lower bound that a busy machine cut short.
        let rank = |horizon: &Horizon| match horizon {
            Horizon::Ends(time) => (0, direction * time),
            Horizon::AtLeast(time) => (1, direction * time),
            Horizon::Whole(time) => (2, -direction * time),
        };
        Self {
            disagreement: self.disagreement.or(other.disagreement),
            trajectories: self.trajectories + other.trajectories,
            stretches: self.stretches + other.stretches,
            skipped: self.skipped + other.skipped,
            horizon: self
                .horizon
                .into_iter()
                .chain(other.horizon)
                .min_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap_or(std::cmp::Ordering::Equal)),
        }
    }
}

/// Evenly over the longest trajectory, more densely early on, and before each one's last step.
fn pauses(attempts: &[u64], stretch: u64) -> Vec<u64> {
    let longest = attempts.iter().copied().max().unwrap_or(0);
    let early = std::iter::successors(Some(longest / EVEN_PAUSES), |&n| (n > stretch).then_some(n * 2 / 3));
    let even = (0..EVEN_PAUSES).map(|k| k * longest / EVEN_PAUSES);
    let starts = early.chain(even).chain(attempts.iter().map(|n| n.saturating_sub(stretch.div_ceil(2))));
    let mut pauses: Vec<u64> =
        starts.flat_map(|n| [n, n + stretch]).chain([1, u64::MAX]).filter(|&n| n > 0).collect();
    pauses.sort_unstable();
    pauses.dedup();
    pauses
}

/// `seconds` is the time that the run took. With a `deadline`, the sample is followed only that long.
pub fn check(
    problem: &Problem,
    engine: &mut Engine,
    witnesses: &[Witness],
    (seconds, deadline): (f64, Option<Instant>),
    progress: Progress,
) -> Result<Check> {
    let stretch = if problem.solver.is_adaptive() { 1 } else { STRETCH };
    let sample = &problem.inputs(witnesses.iter().map(|witness| witness.index).collect());
    let pauses = &pauses(&witnesses.iter().map(|witness| witness.attempts).collect::<Vec<_>>(), stretch);
    let Trace { snapshots, ends } =
        &engine.trace(problem, sample, &Watch { pauses, deadline, ..Watch::new(progress) })?;
    // Another machine's library may round an input differently, and then the end may differ too.
    let is_repeat = |row: usize, witness: &Witness| {
        witness.model == engine.maker.model()
            && witness.given == sample.row(row)
            && ends.status[row].has_ended()
    };
    let changed = witnesses.iter().enumerate().find(|&(row, witness)| {
        is_repeat(row, witness) && witness.fingerprint != problem.fingerprint(sample, ends, row)
    });
    let disagreement = changed
        .map(|(_, witness)| format!("trajectory {} ended differently when it was run again", witness.index));
    let schedules = Schedules::new(problem, sample);
    let runs =
        snapshots.iter().enumerate().filter(|&(row, _)| schedules.feasible[row]).map(|(row, snapshots)| {
            Run {
                index: sample.indices[row],
                inputs: sample.row(row),
                schedule: schedules.of(row),
                snapshots,
                ends,
                row,
            }
        });
    let mut runs: Vec<Run> = runs.collect();
    // Those that are always checked must be spread too.
    runs.sort_by_key(|run| run.index.wrapping_mul(0x9e37_79b9_7f4a_7c15));

    let reference = Reference::new(problem, engine.precision);
    let (began, budget) = (Instant::now(), Duration::from_secs_f64(LEAST_BUDGET.max(BUDGET_SHARE * seconds)));
    let judge = |(i, run): (usize, &Run)| {
        if i >= ALWAYS_CHECKED && began.elapsed() > budget / 3 {
            return None;
        }
        let starts = std::iter::once((0, None))
            .chain(run.snapshots.iter().map(|(attempts, from)| (*attempts, Some(from))));
        let stretches =
            starts.zip(run.snapshots).filter(|((before, _), (after, _))| after - before <= stretch);
        let verdicts = stretches.map(|((before, from), (after, to))| {
            Stretch { problem, run, from, to, attempts: after - before }.verdict(&reference)
        });
        Some(verdicts.collect::<Vec<_>>())
    };
    let (first, rest) = runs.split_at(runs.len().min(ALWAYS_CHECKED));
    let mut verdicts: Vec<Vec<Verdict>> = first.par_iter().enumerate().filter_map(judge).collect();
    verdicts.par_extend(rest.par_iter().filter_map(|run| judge((ALWAYS_CHECKED, run))));
    let all = || verdicts.iter().flatten();
    let differs =
        |verdict: &Verdict| if let Verdict::Differs(how) = verdict { Some(how.clone()) } else { None };
    let deadline = (began + budget).max(Instant::now() + budget * 2 / 3);
    Ok(Check {
        disagreement: disagreement.or_else(|| all().find_map(differs)),
        trajectories: verdicts.len(),
        stretches: all().count(),
        skipped: all().filter(|verdict| matches!(verdict, Verdict::Skipped)).count(),
        horizon: horizon::find(problem, engine.precision, &runs, deadline),
    })
}

/// One trajectory of the sample, as the device computed it.
struct Run<'a> {
    pub index: u64,
    pub inputs: Vec<f64>,
    pub schedule: &'a crate::problem::Schedule,
    /// Each with the number of steps attempted before it. The last is the end.
    pub snapshots: &'a [(u64, Snapshot)],
    pub ends: &'a Ends,
    pub row: usize,
}
