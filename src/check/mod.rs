//! How far a run can be trusted. `docs/check.md` has the rules.
//!
//! A sample is run again on the device, with pauses to read the state, and then compared with the reference.
//! `agreement` asks whether the device did what it was told. `accuracy` asks how long single trajectories are right,
//! and how far off each column is.
//! On request, `convergence` reruns a larger sample more tightly, and compares the result columns.

mod accuracy;
mod agreement;
mod comparison;
mod convergence;
mod cycles;
mod horizon;
mod rerun;

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

pub use accuracy::{Accuracy, Assessment};
pub use comparison::Comparison;
pub use convergence::{Convergence, converge, tightened};
pub use cycles::FalseCycles;
pub use horizon::Horizon;

use crate::backend::Progress;
use crate::ensemble::{Engine, Witness};
use crate::error::Result;
use crate::problem::Problem;
use crate::reference::Reference;
use agreement::Verdict;
use rerun::Rerun;

/// The reference gets the larger of this many seconds and this share of the run's time.
const MIN_REFERENCE_SECONDS: f64 = 0.017;
const REFERENCE_SHARE: f64 = 0.01;
/// This many trajectories are checked however long it takes.
const MIN_TRAJECTORIES: usize = 8;
/// The trajectories that are run again together save and record at most this many numbers.
const MAX_KEPT_NUMBERS: usize = 1 << 23;

/// How long a check may take.
#[derive(Clone, Copy, Default)]
pub struct Budget {
    /// The time that the run itself took.
    pub run_seconds: f64,
    /// The device follows the sample only this long. With `None`, it follows the sample to its end.
    pub rerun_limit: Option<Duration>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Check {
    /// The first thing found in which the device differs from the reference.
    pub disagreement: Option<String>,
    pub trajectories: usize,
    pub stretches: usize,
    /// Stretches with an event, a branch or a failure within rounding of going the other way.
    pub skipped: usize,
    #[serde(flatten)]
    pub accuracy: Accuracy,
}

impl Check {
    /// Whether the check compared nothing, because rounding could have decided every stretch.
    pub fn is_inconclusive(&self) -> bool {
        self.disagreement.is_none() && self.stretches > 0 && self.skipped == self.stretches
    }

    /// An earlier disagreement stands.
    pub fn add_disagreement(&mut self, disagreement: Option<String>) {
        if self.disagreement.is_none() {
            self.disagreement = disagreement;
        }
    }

    /// Several checks of one run as one: the first disagreement, the shortest horizon, and the counts summed.
    pub fn worst(problem: &Problem, checks: impl IntoIterator<Item = Self>) -> Option<Self> {
        checks.into_iter().reduce(|mut worst, other| {
            worst.add_disagreement(other.disagreement);
            worst.trajectories += other.trajectories;
            worst.stretches += other.stretches;
            worst.skipped += other.skipped;
            worst.accuracy.worsen(other.accuracy, direction_of_time(problem));
            worst
        })
    }
}

/// 1 if the first trajectory runs forwards in time, and -1 if backwards.
fn direction_of_time(problem: &Problem) -> f64 {
    let duration = problem.graph.sub(problem.solver.until, problem.solver.start);
    problem.evaluate(duration, &problem.inputs(vec![0]))[0].signum()
}

/// Whether one engine agrees with the reference on the trajectories of the witnesses. The accuracy is left blank.
pub fn check(
    problem: &Problem,
    engine: &mut Engine,
    witnesses: &[Witness],
    budget: Budget,
    progress: Progress,
) -> Result<Check> {
    let mut check = Check {
        disagreement: None,
        trajectories: 0,
        stretches: 0,
        skipped: 0,
        accuracy: Accuracy::default(),
    };
    // Only a sample with long saved paths comes in several groups.
    let group_size = (MAX_KEPT_NUMBERS / problem.kept_numbers().max(1)).max(1);
    let mut groups: Vec<&[Witness]> = witnesses.chunks(group_size).collect();
    groups.sort_by_key(|group| rerun::shuffled(group[0].index));
    let shares = groups.len().max(1) as u32;
    let rerun_limit = budget.rerun_limit.map(|limit| limit / shares);
    let allowed = Duration::from_secs_f64(MIN_REFERENCE_SECONDS.max(REFERENCE_SHARE * budget.run_seconds));
    for group in groups {
        let rerun = Rerun::new(problem, engine, group, rerun_limit, progress)?;
        let changed = rerun.first_changed(problem, group, &engine.stamp);
        check.add_disagreement(
            changed.map(|index| format!("trajectory {index} ended differently when it was run again")),
        );
        let reference = Reference::new(problem, engine.precision);
        let deadline = Instant::now() + allowed / shares;
        let least = MIN_TRAJECTORIES.saturating_sub(check.trajectories);
        let verdicts = agreement::judge(problem, &reference, &rerun.trajectories(), least, deadline);
        check.trajectories += verdicts.len();
        for verdict in verdicts.into_iter().flatten() {
            check.stretches += 1;
            match verdict {
                Verdict::Agrees => {}
                Verdict::Skipped => check.skipped += 1,
                Verdict::Differs(how) => check.add_disagreement(Some(how)),
            }
        }
    }
    Ok(check)
}
