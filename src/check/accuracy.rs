//! How accurate is a run? One tight run of the check's sample gives the horizon and each column's error.
//!
//! Paths can be compared only at equal times, which the run's own kernel does not save. So the sample is run on the
//! CPU with the run's settings and with its paths, as the pilot runs it. The ends are the device's own.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::cycles::{self, FalseCycles};
use super::horizon::{self, Compared, Horizon};
use crate::backend::Progress;
use crate::ensemble::{Device, Witness};
use crate::error::Result;
use crate::pilot::{
    Baseline, Basis, Evidence, Growth, Limit, MIN_OPERATIONS, OnStiffness, SEED_ERROR, STEP_FACTOR, Subject,
    Trial, cell_error, confirm_stiffness,
};
use crate::precision::Precision;
use crate::problem::{Column, Status, Stepping};
use crate::study::{Settings, Study};

/// A horizon before this row of the paths is sought again, in a run that ends just after it.
const MIN_ROWS: usize = 16;
const MAX_CLOSER_LOOKS: usize = 3;
/// Single noisy paths converge far more slowly than their statistics. So a column of theirs is inaccurate only if most
/// of the sample is off by this share of its scale.
const NOISY_TOLERANCE: f64 = 0.05;
/// Or if its mean is off by this share of its size, and by this many standard errors.
const NOISY_BIAS: f64 = 0.02;
const SURE_BIAS: f64 = 8.0;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Accuracy {
    /// `None` if every trajectory of the sample failed.
    pub horizon: Option<Horizon>,
    /// For each column of results, the error that nine in ten of the sample are within.
    #[serde(default)]
    pub errors: BTreeMap<String, f64>,
    /// For each column of drift, the scale of its conserved quantity.
    #[serde(default)]
    pub drift_scales: BTreeMap<String, f64>,
    /// The columns that are further off than the horizon's tolerance, and than chaos explains.
    #[serde(default)]
    pub inaccurate: Vec<String>,
    /// Whether the sample proved stiff under an explicit method, where no pilot had looked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_slowed_by_stiffness: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub false_cycles: Option<FalseCycles>,
}

impl Accuracy {
    /// The worse of two, in a run whose time goes in this direction.
    pub(super) fn worsen(&mut self, other: Self, direction: f64) {
        self.horizon = match (self.horizon, other.horizon) {
            (Some(a), Some(b)) => Some(a.shorter(b, direction)),
            (a, b) => a.or(b),
        };
        for (own, others) in [(&mut self.errors, other.errors), (&mut self.drift_scales, other.drift_scales)]
        {
            for (name, value) in others {
                let known = own.entry(name).or_insert(value);
                *known = known.max(value);
            }
        }
        self.is_slowed_by_stiffness |= other.is_slowed_by_stiffness;
        self.false_cycles = self.false_cycles.take().or(other.false_cycles);
        for name in other.inaccurate {
            if !self.inaccurate.contains(&name) {
                self.inaccurate.push(name);
            }
        }
    }
}

/// A run whose accuracy is to be found.
pub struct Assessment<'a> {
    /// It has been settled.
    pub study: &'a Study,
    /// One of those that made the rows.
    pub device: &'a Device,
    /// As the devices serve it.
    pub precision: Precision,
    pub witnesses: &'a [Witness],
    /// The floating-point operations that the tight run may take, on each vector of trajectories.
    pub operations: f64,
    pub progress: Progress<'a>,
}

impl Assessment<'_> {
    /// The pilot's runs are used as far as they serve.
    pub fn run(&self, evidence: Option<Evidence>) -> Result<Accuracy> {
        if self.witnesses.iter().all(|witness| witness.status.has_failed()) {
            return Ok(Accuracy::default());
        }
        let Evidence { mut baseline, growth, trial } = self.tight_run(evidence)?;
        let has_watched =
            std::mem::replace(&mut baseline.subject.on_stiffness, OnStiffness::Ignore) == OnStiffness::Note;
        let is_slowed_by_stiffness =
            has_watched && confirm_stiffness(self.study, &baseline, self.progress)?.is_some();
        let mut narrow = None;
        let trial = match trial {
            Some(trial) => trial,
            None => self.follow(&baseline, &mut narrow)?,
        };
        let sample = self.compared(&baseline, &trial);
        let mut accuracy = Accuracy {
            horizon: Some(self.horizon(&baseline, &sample, &mut narrow)?),
            drift_scales: drift_scales(&baseline),
            is_slowed_by_stiffness,
            false_cycles: cycles::find(
                self.study,
                self.device,
                self.precision,
                self.witnesses,
                self.progress,
            )?,
            ..Accuracy::default()
        };
        if baseline.span == 1.0 {
            accuracy.errors = errors(&baseline, &sample);
        }
        // Most runs are right, and need not ask how chaotic they are.
        if !inaccurate(&baseline, &Growth::default(), &sample).is_empty() {
            let growth = match growth {
                Some(growth) => growth,
                None => Growth::of(&baseline, self.progress)?,
            };
            accuracy.inaccurate = inaccurate(&baseline, &growth, &sample);
        }
        Ok(accuracy)
    }

    fn settings(&self) -> &Settings {
        self.study.settings.as_ref().expect("a study is settled before it runs")
    }

    fn budget(&self) -> Limit<'static> {
        Limit::Budget { operations: self.operations, share: 0.0 }
    }

    fn tight_run(&self, evidence: Option<Evidence>) -> Result<Evidence> {
        let solver = &self.study.problem.solver;
        let rtol = match solver.stepping {
            Stepping::Adaptive { rtol, .. } => Some(rtol),
            Stepping::Fixed { .. } => None,
        };
        let basis = Basis::tighter_than(solver.precision, rtol);
        let indices: Vec<u64> = self.witnesses.iter().map(|witness| witness.index).collect();
        let has_sample = |evidence: &Evidence| {
            indices.iter().all(|index| evidence.baseline.subject.indices.contains(index))
        };
        let Some(mut evidence) = evidence.filter(has_sample) else {
            let mut subject = Subject::new(self.study, Precision::F64, indices)?;
            if self.settings().reason.is_empty() {
                subject = subject.watching_for_stiffness(OnStiffness::Note);
            }
            let baseline = Baseline::new(subject, basis, 1.0, self.budget(), self.progress)?;
            return Ok(Evidence { baseline, growth: None, trial: None });
        };
        if (self.precision == Precision::F32) != (solver.precision == Precision::F32) {
            evidence.trial = None;
        }
        let earlier = &evidence.baseline;
        if earlier.trial.cut_short_at().is_some() && self.operations > 2.0 * MIN_OPERATIONS {
            evidence.baseline = earlier.again(basis, earlier.span, self.budget(), self.progress)?;
        } else if !earlier.basis.is_as_tight_as(basis) {
            evidence.baseline = earlier.tightened(basis, self.progress)?;
        }
        Ok(evidence)
    }

    /// The baseline's sample with the run's settings. `narrow` keeps the study in f32 for the next call.
    fn follow(&self, baseline: &Baseline, narrow: &mut Option<Subject>) -> Result<Trial> {
        let subject = baseline.subject.in_precision(self.study, self.precision, narrow)?;
        let problem = subject.traced(subject.with(self.settings())?, baseline.span);
        let limit = Limit::Following { leader: &baseline.trial, factor: STEP_FACTOR };
        Trial::run(&problem, &subject.inputs(&problem), limit, self.progress)
    }

    fn compared<'a>(&'a self, baseline: &Baseline, trial: &'a Trial) -> Vec<Compared<'a>> {
        let mut sample = Vec::new();
        for witness in self.witnesses.iter().filter(|witness| witness.status != Status::Infeasible) {
            let position = baseline.subject.indices.iter().position(|&index| index == witness.index);
            sample.extend(position.map(|position| Compared {
                position,
                lane: &trial.lanes[position],
                witness,
            }));
        }
        sample
    }

    fn horizon(
        &self,
        whole: &Baseline,
        sample: &[Compared],
        narrow: &mut Option<Subject>,
    ) -> Result<Horizon> {
        let Some(mut reading) = horizon::read(whole, whole, sample) else {
            let end = horizon::end_of(whole, sample);
            return Ok(if whole.span == 1.0 { Horizon::Whole(end) } else { Horizon::AtLeast(end) });
        };
        let mut span = whole.span;
        for _ in 0..MAX_CLOSER_LOOKS {
            let has_ended = matches!(reading.horizon, Horizon::Ends(_));
            if reading.row >= MIN_ROWS || reading.within <= 0.0 {
                break;
            }
            span *= if has_ended { reading.within } else { reading.within / 2.0 };
            let early = whole.again(whole.basis, span, self.budget(), self.progress)?;
            let trial = self.follow(&early, narrow)?;
            let sample = self.compared(&early, &trial);
            match horizon::read(whole, &early, &sample) {
                Some(closer) if has_ended && !matches!(closer.horizon, Horizon::Ends(_)) => break,
                Some(closer) => reading = closer,
                None if has_ended => return Ok(Horizon::Ends(horizon::end_of(&early, &sample))),
                None if reading.row == 0 => return Ok(Horizon::AtLeast(horizon::end_of(&early, &sample))),
                None => break,
            }
        }
        Ok(reading.horizon)
    }
}

/// The columns that a tighter run should repeat, each with its position and its name.
fn results(baseline: &Baseline) -> Vec<(usize, String)> {
    let is_diagnostic = baseline.problem.diagnostic_measures();
    let mut results = Vec::new();
    for (c, (name, column)) in baseline.problem.columns().into_iter().enumerate() {
        let is_result = column.is_numeric() && !matches!(column, Column::Input(_) | Column::Steps);
        if is_result && !matches!(column, Column::Measure(k) if is_diagnostic[k]) {
            results.push((c, name));
        }
    }
    results
}

/// The trajectories that reached their ends in both runs.
fn ended<'a>(baseline: &'a Baseline, sample: &'a [Compared]) -> impl Iterator<Item = &'a Compared<'a>> {
    sample.iter().filter(|trajectory| {
        baseline.trial.lanes[trajectory.position].has_succeeded() && !trajectory.witness.status.has_failed()
    })
}

fn errors(baseline: &Baseline, sample: &[Compared]) -> BTreeMap<String, f64> {
    let mut errors = BTreeMap::new();
    // Those that the tight run did not finish may well be the least accurate.
    let sound = sample.iter().filter(|trajectory| !trajectory.witness.status.has_failed()).count();
    if sound - ended(baseline, sample).count() > sound / 10 {
        return errors;
    }
    for (c, name) in results(baseline) {
        let error = |trajectory: &Compared| {
            trajectory.witness.values[c] - baseline.trial.lanes[trajectory.position].values[c]
        };
        let mut found: Vec<f64> =
            ended(baseline, sample).map(error).map(f64::abs).filter(|error| error.is_finite()).collect();
        found.sort_by(|a, b| b.total_cmp(a));
        errors.extend(found.get(found.len() / 10).map(|&error| (name, error)));
    }
    errors
}

/// Whether a trajectory's column `c` is too far off: at the end or, if the tight run has none, as far as that got.
fn is_off(baseline: &Baseline, growth: &Growth, trajectory: &Compared, c: usize) -> bool {
    let Compared { position, lane, witness } = *trajectory;
    let exact = &baseline.trial.lanes[position];
    let tolerance = if baseline.problem.noise.is_empty() { horizon::TOLERANCE } else { NOISY_TOLERANCE };
    let exceeds =
        |error: f64, row: usize| error.min(1.0) > tolerance + 2.0 * SEED_ERROR * growth.at(position, row);
    if witness.status.has_failed() || exact.status.has_failed() {
        return false;
    }
    if !exact.has_succeeded() {
        let Column::State(k) = baseline.columns[c] else { return false };
        let rows = baseline.path_errors(position, lane, &baseline.scales[position], 2);
        return rows.iter().enumerate().any(|(row, errors)| exceeds(errors[k], row + 1));
    }
    // A witness from a run folder may lack a column.
    let has_own_end = baseline.span == 1.0 && witness.fingerprint.is_some();
    let found = if has_own_end { witness.values[c] } else { lane.values[c] };
    (has_own_end || lane.has_succeeded())
        && exceeds(cell_error(found, exact.values[c], baseline.column_scales[position][c]), usize::MAX)
}

/// Whether the paths of the sample err alike in column `c`, so that no number of them would average the error away.
fn is_biased(baseline: &Baseline, sample: &[Compared], c: usize) -> bool {
    let exact = |trajectory: &Compared| baseline.trial.lanes[trajectory.position].values[c];
    let errors: Vec<f64> = ended(baseline, sample).map(|it| it.witness.values[c] - exact(it)).collect();
    let n = errors.len() as f64;
    let size = ended(baseline, sample).map(|it| exact(it).abs()).sum::<f64>() / n;
    let bias = errors.iter().sum::<f64>() / n;
    let variance = errors.iter().map(|error| (error - bias).powi(2)).sum::<f64>() / (n - 1.0);
    n >= 6.0 && bias.abs() > NOISY_BIAS * size && bias.abs() > SURE_BIAS * (variance / n).sqrt()
}

fn inaccurate(baseline: &Baseline, growth: &Growth, sample: &[Compared]) -> Vec<String> {
    let mut names = Vec::new();
    let is_noisy = !baseline.problem.noise.is_empty();
    let spared = sample.len() / if is_noisy { 2 } else { 10 };
    for (c, name) in results(baseline) {
        // A rough path's later hits multiply as the step shrinks.
        let is_later_hit = matches!(baseline.columns[c], Column::Count(k) | Column::LastHit(k) if baseline.problem.has_endless_hits(k));
        // A shorter step draws other bridges, from the same law.
        let is_drawn =
            matches!(baseline.columns[c], Column::Measure(k) if baseline.problem.is_rough_extreme(k));
        let off = sample.iter().filter(|trajectory| is_off(baseline, growth, trajectory, c)).count();
        let is_integral = matches!(baseline.columns[c], Column::Measure(k) if baseline.problem.measures[k].reduction.is_integral());
        let is_wrong = off > spared || (is_noisy && is_integral && is_biased(baseline, sample, c));
        if is_wrong && !is_later_hit && !is_drawn {
            names.push(name);
        }
    }
    names
}

fn drift_scales(baseline: &Baseline) -> BTreeMap<String, f64> {
    let mut scales = BTreeMap::new();
    for (c, (name, column)) in baseline.problem.columns().into_iter().enumerate() {
        let is_drift = baseline.problem.conserved.iter().any(|&(_, k)| column == Column::Measure(k));
        if is_drift && baseline.column_scale(c).is_normal() {
            scales.insert(name, baseline.column_scale(c));
        }
    }
    scales
}
