//! Chooses the solver settings that a study leaves out. `docs/choosing-a-solver.md` has the rules.
//!
//! A sample runs on the CPU, first tightly in f64 as a [`Baseline`], which shows how large everything is. It then runs
//! with each setting of a short ladder, until one matches the baseline. Nothing here depends on the device, the shard
//! or the clock, so every run of a study gets the same choice.

mod angles;
mod baseline;
mod budget;
mod column_scales;
mod constrained;
mod coverage;
mod families;
mod formula_scales;
mod growth;
mod instability;
mod iterated;
mod ladder;
mod limits;
mod linearisation;
mod outliers;
mod saved;
mod scales;
mod search;
mod stiffness;
mod subject;
mod terms;
mod trial;
mod verdict;

pub use baseline::{Baseline, Basis, largest, share};
pub use coverage::Coverage;
pub use growth::Growth;
pub use stiffness::{OnStiffness, confirm as confirm_stiffness};
pub use subject::Subject;
pub use trial::{Lane, Limit, Trial};
pub use verdict::{SEED_ERROR, cell_error};

use crate::backend::Progress;
use crate::error::Result;
use crate::precision::Precision;
use crate::problem::methods::Method;
use crate::study::{Settings, Study, why_unresolved};
use search::Pilot;
use stiffness::{Stiffness, with_method};

/// The floating-point operations that any baseline may take, on one vector of trajectories: about a tenth of a second.
pub const MIN_OPERATIONS: f64 = 3e8;
/// For this many trajectories a wide run costs no more than a narrow one.
const SMALL_ENSEMBLE: u64 = 8;
/// A setting may take this many times the baseline's steps. At ten digits, `tsit5` takes eight times as many.
pub const STEP_FACTOR: f64 = 64.0;

/// What the pilot computed, as far as the check can use it.
pub struct Evidence {
    /// It is a tight one.
    pub baseline: Baseline,
    /// `None` if nothing called for it.
    pub growth: Option<Growth>,
    /// The sample with the chosen settings.
    pub trial: Option<Trial>,
}

pub struct Choice {
    /// If the precision is left out, it is f32 or f64.
    pub settings: Settings,
    pub evidence: Option<Evidence>,
    /// The more accurate settings that the study allows, cheapest first, for results that the pilot cannot judge.
    pub tighter: Vec<Settings>,
}

fn joined(first: &str, second: &str) -> String {
    let parts: Vec<&str> = [first, second].into_iter().filter(|part| !part.is_empty()).collect();
    parts.join("; ")
}

impl Choice {
    fn put_first(&mut self, why: &str) {
        for settings in self.tighter.iter_mut().chain([&mut self.settings]) {
            settings.reason = joined(why, &settings.reason);
        }
    }

    /// Takes one of the tighter settings. `fault` says what is wrong with the present ones.
    pub fn replace(&mut self, tighter: Settings, fault: &str) {
        self.settings = Settings {
            reason: joined(&tighter.reason, fault),
            is_slowed_by_stiffness: self.settings.is_slowed_by_stiffness,
            ..tighter
        };
        if let Some(evidence) = &mut self.evidence {
            evidence.trial = None;
        }
    }

    /// Whether f32x2 can stand in for a choice of f64.
    pub fn fits_f32x2(&self, study: &Study) -> bool {
        Precision::F32x2.reaches(self.settings.rtol())
            && why_unresolved(&study.problem, Precision::F32x2).is_none()
            && (study.problem.is_map()
                || self.evidence.as_ref().is_some_and(|evidence| limits::fits_f32x2(&evidence.baseline)))
    }
}

/// `progress` hears nothing of use, but can interrupt.
pub fn choose(study: &Study, progress: Progress) -> Result<Choice> {
    if study.problem.is_map() {
        Ok(for_map(study))
    } else if !study.problem.solver.method.is_stiff() {
        choose_on(study, None, progress)
    } else if study.left_out.method {
        // A compiled model's study has been settled before, for other inputs.
        choose_on(&with_method(study, Method::DEFAULT, None), None, progress)
    } else {
        choose_with_stiff_method(study, None, stiffness::unstable_rate(study, progress)?, progress)
    }
}

/// A map has only its precision to choose, and no sample could show f32 to be safe: a false cycle may catch any trajectory.
fn for_map(study: &Study) -> Choice {
    let mut settings = Settings::plain(study.problem.solver.precision, Method::Map.name());
    if study.left_out.precision {
        settings.precision = Precision::F64;
        settings.reason = "in f32 a chaotic map soon falls onto a false cycle".to_owned();
    }
    Choice { settings, evidence: None, tighter: Vec::new() }
}

/// Without a sample, it takes the usual one and looks for outliers.
fn choose_on(study: &Study, given: Option<&[u64]>, progress: Progress) -> Result<Choice> {
    let solver = &study.problem.solver;
    let left_out = study.left_out;
    let mut rungs = ladder::rungs(study);
    let has_choice = if solver.is_adaptive() {
        rungs.len() > 1 || left_out.atol || left_out.max_steps
    } else {
        left_out.precision || (left_out.angles && solver.precision == Precision::F32)
    };
    let may_turn_stiff = left_out.method && !solver.method.is_stiff();
    let is_served = |stiffness: &Stiffness| !stiffness.is_too_large;
    if !has_choice {
        if may_turn_stiff && let Some(stiffness) = stiffness::probe(study, progress)?.filter(is_served) {
            return choose_stiff(study, given, stiffness, progress);
        }
        return Ok(Choice { settings: rungs.remove(0), evidence: None, tighter: Vec::new() });
    }
    let mut sample = given.map_or_else(|| subject::sample(&study.problem), <[u64]>::to_vec);
    let on_stiffness = if may_turn_stiff { OnStiffness::GiveUp } else { OnStiffness::Note };
    let mut pilot = Pilot::new(study, &rungs[0], &sample, on_stiffness, progress)?;
    let stiffness = confirm_stiffness(study, &pilot.baseline, progress)?;
    if may_turn_stiff && let Some(stiffness) = stiffness.filter(is_served) {
        return choose_stiff(study, given, stiffness, progress);
    }
    if pilot.baseline.was_given_up() {
        pilot = Pilot::new(study, &rungs[0], &sample, OnStiffness::Ignore, progress)?;
    }
    pilot.baseline.subject.on_stiffness = OnStiffness::Ignore;
    let mut choice = pilot.choose(&rungs)?;
    choice.settings.is_slowed_by_stiffness = stiffness.is_some();
    let outliers = if given.is_none() { pilot.outliers(&choice)? } else { Vec::new() };
    if outliers.is_empty() {
        let tighter = rungs.iter().filter(|rung| rung.is_tighter_than(&choice.settings));
        choice.tighter = tighter.map(|rung| ladder::fitted(rung, study, &pilot.baseline)).collect();
        return Ok(choice);
    }
    sample.extend(outliers);
    sample.sort_unstable();
    choose_on(study, Some(&sample), progress)
}

/// For a stiff study that names no method.
fn choose_stiff(
    study: &Study,
    given: Option<&[u64]>,
    stiffness: Stiffness,
    progress: Progress,
) -> Result<Choice> {
    let mut choice = choose_with_stiff_method(study, given, stiffness.unstable_rate, progress)?;
    let steps = stiffness.explicit_steps;
    choice.put_first(&format!(
        "the equations are stiff, and an explicit method would take about {steps:.0e} steps"
    ));
    Ok(choice)
}

fn choose_with_stiff_method(
    study: &Study,
    given: Option<&[u64]>,
    unstable_rate: Option<f64>,
    progress: Progress,
) -> Result<Choice> {
    let mut choice = choose_on(&with_method(study, Method::STIFF, unstable_rate), given, progress)?;
    if unstable_rate.is_some() && study.problem.solver.is_adaptive() {
        choice.put_first("steps are kept short enough to follow a mode that grows");
    }
    Ok(choice)
}

#[cfg(test)]
mod tests;
