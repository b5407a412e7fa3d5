//! Tries the rungs of the ladder on one sample, until one matches the baseline.

use super::baseline::{Baseline, Basis};
use super::budget::affordable;
use super::growth::{self, Growth};
use super::stiffness::OnStiffness;
use super::subject::Subject;
use super::trial::{Lane, Limit, Trial};
use super::verdict::{Allowance, SEED_ERROR, TOLERANCE, Verdict};
use super::{Choice, Evidence, MIN_OPERATIONS, SMALL_ENSEMBLE, STEP_FACTOR, ladder, limits, outliers};
use crate::backend::Progress;
use crate::ensemble::{Device, Engine};
use crate::error::{Error, Result};
use crate::precision::Precision;
use crate::problem::Status;
use crate::study::{Settings, Study, why_unresolved};

/// A small ensemble's tolerance has a margin, which covers a device that rounds otherwise than the pilot's CPU.
const SMALL_ENSEMBLE_MARGIN: f64 = 4.0;
/// Chaos that has saturated by this row hides the errors of a setting, so the rows before it get a closer look.
const EARLY_ROW: usize = 4;

pub struct Pilot<'a> {
    study: &'a Study,
    pub baseline: Baseline,
    /// The tight baseline, once one with the study's fixed step has taken its place.
    tight: Option<Baseline>,
    /// See [`Allowance::truncation`].
    truncation: Vec<Vec<f64>>,
    growth: Option<Growth>,
    /// The study in f32, if a rung may need it.
    narrow: Option<Subject>,
    /// Its kernel for the whole run with a fixed step and no winding angle, if that was compiled in advance.
    compiled: Option<Engine>,
    progress: Progress<'a>,
}

/// A rung that has been tried.
struct Attempt {
    settings: Settings,
    /// `None` if the precision cannot hold the equations' constants.
    trial: Option<Trial>,
}

impl<'a> Pilot<'a> {
    pub fn new(
        study: &'a Study,
        first: &Settings,
        sample: &[u64],
        on_stiffness: OnStiffness,
        progress: Progress<'a>,
    ) -> Result<Self> {
        let is_adaptive = study.problem.solver.is_adaptive();
        let tight = || {
            let subject =
                Subject::new(study, Precision::F64, sample.to_vec())?.watching_for_stiffness(on_stiffness);
            let basis = Basis::tighter_than(first.precision, first.rtol);
            let run = |limit: Limit| Baseline::new(subject, basis, 1.0, limit, progress);
            // A fixed step may stride through what takes a tight run for ever.
            if is_adaptive {
                affordable(study, progress, run)
            } else {
                run(Limit::Budget { operations: MIN_OPERATIONS, share: 0.0 })
            }
        };
        // A fixed step needs no scales from the baseline, so its kernel is compiled meanwhile.
        let in_advance = || {
            if first.precision != Precision::F32 {
                return None;
            }
            let narrow = Subject::new(study, Precision::F32, sample.to_vec()).ok()?;
            let mut compiled = None;
            if !is_adaptive && study.left_out.precision {
                compiled = Engine::new(&narrow.traced(narrow.with(first).ok()?, 1.0), &Device::Cpu).ok();
            }
            Some((narrow, compiled))
        };
        let (baseline, prepared) = rayon::join(tight, in_advance);
        let (narrow, compiled) = prepared.unzip();
        Ok(Self {
            study,
            baseline: baseline?,
            tight: None,
            truncation: Vec::new(),
            growth: None,
            narrow,
            compiled: compiled.flatten(),
            progress,
        })
    }

    pub fn choose(&mut self, rungs: &[Settings]) -> Result<Choice> {
        if !self.study.problem.solver.is_adaptive() {
            return self.choose_for_fixed_step(rungs);
        }
        if rungs[0].precision != Precision::F32 {
            return self.climb(
                rungs,
                self.study.left_out.precision.then(|| "f32 cannot reach this `rtol`".to_owned()),
            );
        }
        match self.why_not_f32() {
            Some(fault) => self.climb(&rungs[1..], Some(fault)),
            None => self.climb(rungs, None),
        }
    }

    /// `None` also if the study names its precision.
    fn why_not_f32(&self) -> Option<String> {
        if !self.study.left_out.precision {
            return None;
        }
        why_unresolved(&self.study.problem, Precision::F32).or_else(|| limits::why_not_f32(&self.baseline))
    }

    /// Only rounding is judged. If f32 matches even the tight run, that is plain without a run of the same steps in f64.
    fn choose_for_fixed_step(&mut self, rungs: &[Settings]) -> Result<Choice> {
        let is_settled = |lane: &Lane| lane.has_succeeded() || lane.status == Status::Infeasible;
        if !self.baseline.trial.lanes.iter().all(is_settled) {
            self.take_same_steps()?;
        }
        let settings = ladder::fitted(&rungs[0], self.study, &self.baseline);
        let Some(wide) = rungs.get(1) else {
            return Ok(self.conclude(Attempt { settings, trial: None }, None, "from the sizes in"));
        };
        let mut fault = self.why_not_f32();
        if fault.is_none() {
            let mut attempt = Attempt { trial: self.try_out(&settings, None)?, settings };
            let matches =
                |trial: &Trial| Verdict::new(&self.baseline, trial, self.allowance(None)).is_right();
            if self.tight.is_none() && attempt.trial.as_ref().is_some_and(|trial| !matches(trial)) {
                self.take_same_steps()?;
                if self.baseline.span < 1.0 {
                    attempt.trial = self.try_out(&attempt.settings, None)?;
                }
            }
            match self.judge(&attempt)? {
                Some(verdict) if verdict.is_right() => {
                    return Ok(self.conclude(attempt, None, "rounding is harmless on"));
                }
                verdict => fault = Some(self.describe(&attempt.settings, verdict.as_ref())),
            }
        }
        let trial = self.tight.is_some().then(|| self.baseline.trial.clone());
        Ok(self.conclude(Attempt { settings: wide.clone(), trial }, fault, ""))
    }

    fn take_same_steps(&mut self) -> Result<()> {
        let run = |limit: Limit| self.baseline.again(Basis::SameSteps, 1.0, limit, self.progress);
        let same_steps = affordable(self.study, self.progress, run)?;
        let tight = std::mem::replace(&mut self.baseline, same_steps);
        if self.baseline.span == 1.0 {
            let lanes = self.baseline.trial.lanes.iter().enumerate();
            self.truncation = lanes.map(|(position, lane)| tight.errors_so_far(position, lane, 2)).collect();
        }
        self.tight = Some(tight);
        Ok(())
    }

    fn is_small(&self) -> bool {
        self.study.problem.ensemble.trajectories() <= SMALL_ENSEMBLE
    }

    fn allowance<'s>(&'s self, growth: Option<&'s Growth>) -> Allowance<'s> {
        let tolerance = if self.is_small() { TOLERANCE / SMALL_ENSEMBLE_MARGIN } else { TOLERANCE };
        Allowance {
            // Along a carried axis, the errors of all points can add up.
            tolerance: tolerance / self.study.problem.ensemble.chain_length() as f64,
            span: self.baseline.span,
            growth,
            is_narrow: false,
            truncation: &self.truncation,
        }
    }

    /// Trajectories outside the sample for which f32 may not serve.
    pub fn outliers(&self, choice: &Choice) -> Result<Vec<u64>> {
        let problem = &self.study.problem;
        let trial = choice.evidence.as_ref().and_then(|evidence| evidence.trial.as_ref());
        let is_in_doubt = self.study.left_out.precision
            && choice.settings.precision == Precision::F32
            && problem.solver.is_adaptive()
            && self.baseline.span == 1.0
            && problem.ensemble.trajectories() > self.baseline.trial.lanes.len() as u64;
        let (Some(narrow), Some(trial), true) = (&self.narrow, trial, is_in_doubt) else {
            return Ok(Vec::new());
        };
        outliers::find(narrow, &narrow.whole(&choice.settings)?, trial, self.progress)
    }

    /// Takes the first rung that is right or, if none is, the first that is nearly as good as the last.
    /// `fault` says what was wrong with the rung before these.
    fn climb(&mut self, rungs: &[Settings], mut fault: Option<String>) -> Result<Choice> {
        if let [only] = rungs {
            let settings = ladder::fitted(only, self.study, &self.baseline);
            return Ok(self.conclude(Attempt { settings, trial: None }, fault, "from the sizes in"));
        }
        let mut attempts: Vec<Attempt> = Vec::new();
        for rung in rungs {
            if rung.precision != Precision::F32 && self.tighten()? {
                // The first baseline's own errors may have been taken for the motion.
                if let Some(attempt) = attempts.pop_if(|attempt| attempt.trial.is_some()) {
                    if self.judge(&attempt)?.is_some_and(|verdict| verdict.is_right()) {
                        return Ok(self.conclude(attempt, None, "right to 1e-3 on"));
                    }
                    attempts.push(attempt);
                }
            }
            let settings = ladder::fitted(rung, self.study, &self.baseline);
            let attempt = Attempt { trial: self.try_out(&settings, None)?, settings };
            if attempts.first().is_some_and(|first| self.overruns(&attempt) > self.overruns(first)) {
                continue;
            }
            match self.judge(&attempt)? {
                Some(verdict) if verdict.is_right() => {
                    return Ok(self.conclude(attempt, fault, "right to 1e-3 on"));
                }
                verdict => fault = Some(self.describe(&attempt.settings, verdict.as_ref())),
            }
            attempts.push(attempt);
        }
        self.settle_for_less(attempts)
    }

    /// How many of the sample would take more steps than the study allows.
    fn overruns(&self, attempt: &Attempt) -> usize {
        let (Some(limit), Some(trial)) = (self.baseline.subject.step_limit(), &attempt.trial) else {
            return 0;
        };
        trial
            .lanes
            .iter()
            .filter(|lane| f64::from(lane.end().steps) > f64::from(limit) * self.baseline.span)
            .count()
    }

    fn settle_for_less(&mut self, mut attempts: Vec<Attempt>) -> Result<Choice> {
        let mut verdicts = Vec::new();
        for attempt in &attempts {
            verdicts.push(self.judge(attempt)?);
        }
        let mut chosen = 0;
        if let Some(Some(best)) = verdicts.last() {
            let rivals =
                |verdict: &Option<Verdict>| verdict.as_ref().is_some_and(|verdict| verdict.rivals(best));
            chosen = verdicts.iter().position(rivals).unwrap_or(0);
        }
        let achieves = match self.baseline.subject.step_limit() {
            Some(_) => "no other choice within `max_steps` does much better on",
            None => "no other choice does much better on",
        };
        let mut choice = self.conclude(attempts.swap_remove(chosen), None, achieves);
        if let Some(verdict) = &verdicts[chosen] {
            choice.settings.reason += &format!(", where {}", verdict.fault());
        }
        Ok(choice)
    }

    /// Makes the baseline tight enough to judge a wide setting. Returns whether it had to change.
    fn tighten(&mut self) -> Result<bool> {
        if self.baseline.basis != Basis::tighter_than(Precision::F32, None) {
            return Ok(false);
        }
        self.baseline = self.baseline.tightened(Basis::tighter_than(Precision::F64, None), self.progress)?;
        Ok(true)
    }

    /// Runs the sample as far as a baseline did: the pilot's, or this other one.
    fn try_out(&mut self, settings: &Settings, other: Option<&Baseline>) -> Result<Option<Trial>> {
        let baseline = other.unwrap_or(&self.baseline);
        let subject = baseline.subject.in_precision(self.study, settings.precision, &mut self.narrow)?;
        let problem = subject.traced(subject.with(settings)?, baseline.span);
        let factor = match settings.precision {
            // The tight run has the same method. Steps as short as its own are chasing the rounding of stiff terms.
            Precision::F32 if problem.solver.method.is_stiff() && self.study.left_out.precision => 0.25,
            Precision::F32 => STEP_FACTOR / 4.0,
            _ => STEP_FACTOR,
        };
        let limit = Limit::Following { leader: &baseline.trial, factor };
        let inputs = subject.inputs(&problem);
        let trial = match self.compiled.take().filter(|_| settings.angles.is_empty() && baseline.span == 1.0)
        {
            Some(engine) => Trial::run_on(engine, &problem, &inputs, limit, None, self.progress),
            None => Trial::run(&problem, &inputs, limit, self.progress),
        };
        match trial {
            Err(Error::Input(_)) => Ok(None),
            trial => trial.map(Some),
        }
    }

    fn judge(&mut self, attempt: &Attempt) -> Result<Option<Verdict>> {
        let Some(trial) = &attempt.trial else { return Ok(None) };
        let span = self.baseline.span;
        let is_narrow =
            attempt.settings.precision == Precision::F32 && self.study.problem.solver.is_adaptive();
        let strict = Verdict::new(&self.baseline, trial, Allowance { is_narrow, ..self.allowance(None) });
        if strict.is_right() {
            return Ok(Some(strict));
        }
        if self.growth.is_none() {
            self.growth = Some(Growth::of(&self.baseline, self.progress)?);
        }
        let Some(growth) = self.excusing_growth() else { return Ok(Some(strict)) };
        let allowance = Allowance { is_narrow, ..self.allowance(Some(growth)) };
        let mut verdict = Verdict::new(&self.baseline, trial, allowance);
        let mut early_growth = growth.largest_at(EARLY_ROW);
        let mut early_span = span;
        while verdict.is_right() && SEED_ERROR * early_growth > 1.0 && early_span > 1e-6 * span {
            early_span *= EARLY_ROW as f64 / self.baseline.subject.intervals();
            let limit = Limit::Budget { operations: MIN_OPERATIONS, share: 2.0 };
            let early = self.baseline.again(self.baseline.basis, early_span, limit, self.progress)?;
            let growth = Growth::of(&early, self.progress)?;
            if let Some(trial) = self.try_out(&attempt.settings, Some(&early))? {
                let growth = Some(&growth).filter(|growth| growth.is_chaotic());
                let allowance = Allowance { span: 1.0, truncation: &[], ..self.allowance(growth) };
                verdict.merge(&Verdict::new(&early, &trial, allowance));
            }
            early_growth = growth.largest_at(EARLY_ROW);
        }
        Ok(Some(verdict))
    }

    /// Chaos is no reason to widen, unless that costs nothing and makes every trajectory right.
    fn excusing_growth(&self) -> Option<&Growth> {
        let growth = self.growth.as_ref().filter(|growth| growth.is_chaotic())?;
        let is_curable = self.is_small()
            && self.baseline.span == 1.0
            && self.baseline.basis != Basis::SameSteps
            && growth.largest_at(usize::MAX) < growth::SATURATED;
        (!is_curable).then_some(growth)
    }

    fn describe(&self, settings: &Settings, verdict: Option<&Verdict>) -> String {
        let Some(verdict) = verdict else {
            return format!("the equations hold a number outside the range of {}", settings.precision.name());
        };
        if settings.precision == Precision::F32 && self.study.left_out.precision {
            format!("in f32, {}", verdict.fault())
        } else {
            format!("with {} at rtol {:e}, {}", settings.method, settings.rtol(), verdict.fault())
        }
    }

    /// The reason is the `fault` of the rung below, or else what the chosen one `achieves` on the sample.
    fn conclude(&mut self, attempt: Attempt, fault: Option<String>, achieves: &str) -> Choice {
        let Attempt { mut settings, trial } = attempt;
        let count = self.baseline.trial.lanes.len();
        settings.reason = fault.unwrap_or_else(|| {
            let lanes = &self.baseline.trial.lanes;
            if !lanes.iter().any(Lane::has_succeeded) {
                return "no trajectory of the sample reaches its end in a tight run".to_owned();
            }
            let failed = lanes
                .iter()
                .filter(|lane| lane.status.has_failed() && lane.status != Status::Infeasible)
                .count();
            let failures = if failed > 0 {
                format!(", less {failed} that fail in a tight run too")
            } else {
                String::new()
            };
            let chaos = if self.excusing_growth().is_some() {
                ", but for chaos, which no setting outlasts"
            } else {
                ""
            };
            format!("{achieves} a sample of {count}{failures}{chaos}")
        });
        let trial = trial.filter(|_| self.tight.is_none() || self.baseline.span == 1.0);
        let baseline = self.tight.take().unwrap_or_else(|| self.baseline.clone());
        let evidence = Evidence { baseline, growth: self.growth.take(), trial };
        Choice { settings, evidence: Some(evidence), tighter: Vec::new() }
    }
}
