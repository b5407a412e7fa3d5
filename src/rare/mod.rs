//! `[rare]`: the probability of a condition, however small, and inputs that meet it. `docs/rare-events.md` has the method.
//!
//! `search` sums one `descent` for each alternative of the condition. A descent passes from `level` to level, and has
//! `trials` run its points. `tail` then asks whether the solver's settings served where the search ended.

mod descent;
mod interval;
mod level;
mod search;
mod tail;
mod trials;
mod warnings;

use serde::{Deserialize, Serialize};

use crate::backend::Progress;
use crate::ensemble::Engine;
use crate::error::Result;
use crate::output::{Finding, rare_rows};
use crate::precision::Precision;
use crate::problem::{Problem, Rare};
use crate::study::LeftOut;
use search::Search;
use tail::TailCheck;
use trials::{Spent, Trials};

/// A run folder stores this, so a new field needs a default.
#[derive(Clone, Serialize, Deserialize)]
pub struct Estimate {
    pub when: String,
    /// The interval's upper limit, if no trajectory met the condition.
    pub probability: f64,
    pub is_upper_bound: bool,
    pub interval: [f64; 2],
    /// All that the search and its check ran.
    pub trajectories: u64,
    pub levels: usize,
    pub failed: u64,
    pub infeasible: u64,
    pub empty: u64,
    pub precision: Precision,
    /// Whether a tighter run meets the condition where the search did. `None` if there could be none.
    pub tail_agrees: Option<bool>,
    pub warnings: Vec<String>,
    pub rows: Finding,
}

/// Opens an engine on the run's device, or on the CPU if that lacks the problem's precision.
pub type OpenEngine<'a> = &'a dyn Fn(&Problem) -> Result<Engine>;

/// A search with one choice of settings.
struct Attempt {
    search: Search,
    spent: Spent,
    precision: Precision,
    tail: TailCheck,
    rows: Finding,
    /// The faults that the device got over.
    faults: Vec<String>,
}

impl Attempt {
    fn run(problem: &Problem, rare: &Rare, engine: &mut Engine, progress: Progress) -> Result<Self> {
        let mut trials = Trials::new(problem, rare, engine, progress);
        let search = Search::run(&mut trials)?;
        let rows = rare_rows(problem, &trials.integrate(&search.examples)?);
        let mut spent = trials.spent;
        let done = trials.done;
        let tail = TailCheck::run(problem, rare, &search, &|_| progress(done))?;
        spent.trajectories += tail.trajectories;
        let faults = std::mem::take(&mut engine.warnings);
        Ok(Self { search, spent, precision: engine.precision, tail, rows, faults })
    }
}

/// Whether an engine for this problem serves the search as it is.
pub fn shares_kernel(problem: &Problem, rare: &Rare) -> bool {
    rare.approaches.is_empty()
        && problem.saving.is_none()
        && problem.events.iter().all(|event| event.record == 0)
}

/// The problem that the search runs. It keeps no rows, and also measures the approaches.
pub fn searched(problem: &Problem, rare: &Rare) -> Problem {
    let mut problem = Problem { saving: None, ..problem.clone() };
    for event in &mut problem.events {
        event.record = 0;
    }
    problem.measures.extend(rare.approaches.iter().map(|approach| approach.measure.clone()));
    problem
}

/// `engine` serves `problem`, which [`searched`] made. If its settings fail in the tail, and the study leaves them
/// open, the search is repeated with tighter ones.
pub fn estimate(
    problem: &Problem,
    rare: &Rare,
    left_out: LeftOut,
    engine: &mut Engine,
    open: OpenEngine,
    progress: Progress,
) -> Result<Estimate> {
    let mut attempt = Attempt::run(problem, rare, engine, progress)?;
    let mut warnings = std::mem::take(&mut attempt.faults);
    let mut earlier_trajectories = 0;
    if let Some(difference) = attempt.tail.difference.clone()
        && let Some(tighter) = tail::with_open_settings_tightened(problem, attempt.precision, left_out)
    {
        warnings.push(format!(
            "the settings that suit ordinary draws did not serve [rare] ({difference}), so its search was repeated {}",
            warnings::settings(&tighter)
        ));
        earlier_trajectories = attempt.spent.trajectories;
        attempt = Attempt::run(&tighter, rare, &mut open(&tighter)?, &|_| progress(1.0))?;
        warnings.append(&mut attempt.faults);
    }
    warnings.extend(warnings::all(problem, rare, &attempt));

    let Attempt { search, spent, precision, tail, rows, .. } = attempt;
    let is_upper_bound = search.estimate == 0.0;
    Ok(Estimate {
        when: rare.when.clone(),
        probability: if is_upper_bound { search.interval[1] } else { search.estimate },
        is_upper_bound,
        interval: search.interval,
        trajectories: earlier_trajectories + spent.trajectories,
        levels: search.levels,
        failed: spent.failed,
        infeasible: spent.infeasible,
        empty: spent.empty,
        precision,
        tail_agrees: (tail.trajectories > 0).then_some(tail.difference.is_none()),
        warnings,
        rows,
    })
}
