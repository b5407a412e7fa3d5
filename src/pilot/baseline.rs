//! The run that others are compared with, and the sizes that it finds.

use super::angles::Angles;
use super::column_scales::{ColumnScales, Part};
use super::formula_scales::scale_formulas;
use super::iterated::nudge_iterated;
use super::scales::{Scales, above_rounding, bounds, guess};
use super::stiffness::{Lookout, OnStiffness};
use super::subject::Subject;
use super::terms::{Terms, rates};
use super::trial::{Lane, Limit, Trial};
use crate::backend::Progress;
use crate::ensemble::{Device, Engine};
use crate::error::Result;
use crate::expr::Expr;
use crate::precision::Precision;
use crate::problem::{Column, MAX_STEPS, Problem, Scheduler, Stepping};
use crate::study::default_atol;

/// A tight run is repeated if some component proves this many times smaller than its tolerance assumed.
const MAX_OVERESTIMATE: f64 = 1e3;
/// A tight run's tolerance stays this many times above the rounding of a step's terms.
const NOISE_MARGIN: f64 = 16.0;
/// Each repeat can lower a scale by as much as the tolerance.
const MAX_RUNS: usize = 6;
/// A tight run may take this many times the steps that the study allows itself, and this many more.
const STEP_LIMIT_FACTOR: u32 = 16;
const SPARE_STEPS: u32 = 2000;
/// The stiff method's first tight run has this `rtol`, and none need be more than this many times tighter than the study.
const SAFE_STIFF_RTOL: f64 = 1e-10;
const STIFF_MARGIN: f64 = 1e3;
/// A column with Sobol indices has a scale of at most this many times its spread over the sample...
const SPREADS: f64 = 10.0;
/// ...unless the spread is less than this share of it, and so may be the tight run's error.
const MIN_SPREAD: f64 = 1e-8;

/// How a baseline is stepped. It is always in f64.
#[derive(Clone, Copy, PartialEq)]
pub enum Basis {
    /// With the study's fixed step, so that only rounding differs.
    SameSteps,
    /// By the most accurate method, or by the stiff one if the study has that, with this `rtol`. With noise, by shorter
    /// steps on the same paths. For a map, with other roundings.
    Tight(f64),
}

impl Basis {
    /// Tight enough to judge a run in this precision, with this tolerance if it has one.
    pub fn tighter_than(precision: Precision, rtol: Option<f64>) -> Self {
        Self::Tight(match precision {
            Precision::F32 => 1e-10,
            _ if rtol.is_some_and(|rtol| rtol < 0.99e-12) => 1e-14,
            _ => 1e-13,
        })
    }

    pub fn is_as_tight_as(self, other: Self) -> bool {
        matches!((self, other), (Self::Tight(own), Self::Tight(other)) if own <= other)
    }
}

#[derive(Clone)]
pub struct Baseline {
    pub subject: Subject,
    pub basis: Basis,
    /// The share of the run that it covers.
    pub span: f64,
    /// As it was run.
    pub problem: Problem,
    pub columns: Vec<Column>,
    pub rates: Vec<Expr>,
    pub angles: Angles,
    pub trial: Trial,
    /// Whether its steps were near the edge of stability, if the subject had it watch for that.
    pub seems_stiff: bool,
    /// For each trajectory.
    pub scales: Vec<Scales>,
    /// For each trajectory and each column, what an error is a share of.
    pub column_scales: Vec<Vec<f64>>,
    /// For each component and integral, the least size that matters anywhere in the sample. Infinite if it is always 0.
    pub least_sizes: Vec<f64>,
    /// For each, the largest terms that have cancelled in a step. Steps that chase noise would understate them.
    cancelled: Vec<f64>,
}

/// A tight run takes at least this many steps, so that it does not stride over what the run may have missed.
fn min_steps(problem: &Problem) -> f64 {
    (8192 / problem.ode.layout().len().pow(2)).clamp(32, 509) as f64 + 0.382
}

impl Baseline {
    /// `subject` is in f64.
    pub fn new(subject: Subject, basis: Basis, span: f64, limit: Limit, progress: Progress) -> Result<Self> {
        let problem = subject.traced(subject.problem.clone(), span);
        let rates = rates(&problem);
        let mut terms = Terms::of_rates(&problem, &rates);
        let inputs = subject.inputs(&problem);
        let [least_sizes, cancelled] = guess(&problem, &mut terms, &inputs, min_steps(&problem).recip());
        let unrun = Self {
            columns: problem.columns().into_iter().map(|(_, column)| column).collect(),
            angles: Angles::of(&problem, &rates),
            trial: Trial::default(),
            seems_stiff: false,
            scales: Vec::new(),
            column_scales: Vec::new(),
            subject,
            basis,
            span,
            problem,
            rates,
            least_sizes,
            cancelled,
        };
        // Stiff terms cancel, and a tighter run than this may chase their rounding for ever.
        let safe = Basis::Tight(SAFE_STIFF_RTOL);
        if unrun.problem.solver.method.is_stiff()
            && unrun.rtol_for(basis).is_some_and(|rtol| rtol < SAFE_STIFF_RTOL)
        {
            return unrun.again(safe, span, limit, progress)?.tightened(basis, progress);
        }
        unrun.again(basis, span, limit, progress)
    }

    /// `None` for a fixed step. A tenth of the tolerance nearly doubles the stiff method's steps, so its tight run
    /// goes only a margin below an `rtol` that the study names.
    fn rtol_for(&self, basis: Basis) -> Option<f64> {
        let Basis::Tight(rtol) = basis else { return None };
        let solver = &self.subject.problem.solver;
        if !self.subject.problem.noise.is_empty() || self.subject.problem.is_map() {
            return None;
        }
        Some(match solver.stepping {
            Stepping::Adaptive { rtol: named, .. }
                if solver.method.is_stiff() && !self.subject.left_out.rtol =>
            {
                rtol.max((named / STIFF_MARGIN).min(SAFE_STIFF_RTOL))
            }
            _ => rtol,
        })
    }

    /// Whether the run was left unfinished because it seems stiff.
    pub fn was_given_up(&self) -> bool {
        self.seems_stiff && self.subject.on_stiffness == OnStiffness::GiveUp
    }

    /// Another baseline of the same sample, which starts from the sizes that this one found.
    pub fn again(&self, basis: Basis, span: f64, limit: Limit, progress: Progress) -> Result<Self> {
        let mut baseline = Self { basis, span, ..self.clone() };
        let mut terms = Terms::of_rates(&self.problem, &self.rates);
        let mut assumed = baseline.tolerance_scales();
        baseline.run(&mut terms, limit, progress)?;
        for _ in 1..MAX_RUNS {
            let found = baseline.tolerance_scales();
            let is_sized = |k: &usize| baseline.least_sizes[*k].is_finite();
            let is_fine =
                (0..found.len()).filter(is_sized).all(|k| assumed[k] <= MAX_OVERESTIMATE * found[k]);
            if is_fine || baseline.was_given_up() {
                break;
            }
            let mut finer = baseline.clone();
            finer.run(&mut terms, limit, progress)?;
            if finer.trial.falls_behind(&baseline.trial)
                && !finer.was_given_up()
                && assumed.iter().zip(&found).all(|(a, b)| *a <= 1e8 * b)
            {
                // It is chasing noise that the terms did not show.
                baseline.least_sizes = assumed;
                break;
            }
            baseline = finer;
            assumed = found;
        }
        baseline.scale_columns();
        Ok(baseline)
    }

    /// Whether a column measures, from an `after`, only components that die away throughout the sample. Their tolerances
    /// fall with them. Any other motion settles into rounding, which must not become its scale.
    fn measures_a_decay(&self, column: Column) -> bool {
        let Column::Measure(k) = column else { return false };
        if self.problem.measures[k].after.is_none() {
            return false;
        }
        let used = self.problem.graph.symbols_in(&[self.problem.measures[k].expr]);
        let components = self.problem.ode.own_components();
        let mut watched = (0..components.len()).filter(|&k| used.contains(&components[k]));
        watched.all(|k| {
            self.scales.iter().all(|scales| scales.late_sizes[k].is_finite() || scales.magnitudes[k] == 0.0)
        })
    }

    fn scale_columns(&mut self) {
        let mut columns = ColumnScales::new(&self.problem);
        let mut scales_of = |part: Part| -> Vec<Vec<f64>> {
            let lanes = self.trial.lanes.iter().zip(&self.scales);
            lanes.map(|(lane, scales)| columns.of(&self.problem, lane, scales, part)).collect()
        };
        let mut all = scales_of(Part::Whole);
        scale_formulas(&self.problem, &self.columns, &self.trial.lanes, &mut all);
        let mut ceilings = vec![f64::INFINITY; self.columns.len()];
        let decaying: Vec<usize> =
            (0..self.columns.len()).filter(|&c| self.measures_a_decay(self.columns[c])).collect();
        if !decaying.is_empty() {
            let late = scales_of(Part::Window);
            for c in decaying {
                ceilings[c] = late.iter().map(|scales| scales[c]).fold(0.0, f64::max);
            }
        }
        for c in (0..self.columns.len()).filter(|&c| self.subject.sobol.contains(&self.columns[c])) {
            let sound = self.trial.lanes.iter().filter(|lane| lane.has_succeeded());
            let [low, high] = bounds(sound.map(|lane| lane.values[c]));
            if high - low > MIN_SPREAD * all.iter().map(|scales| scales[c]).fold(0.0, f64::max) {
                ceilings[c] = ceilings[c].min(SPREADS * (high - low));
            }
        }
        for scales in &mut all {
            for (scale, &ceiling) in scales.iter_mut().zip(&ceilings) {
                if *scale > ceiling && ceiling > 0.0 {
                    *scale = ceiling;
                }
            }
        }
        self.column_scales = all;
    }

    /// The same with a tighter basis, unless that does not get as far.
    pub fn tightened(&self, basis: Basis, progress: Progress) -> Result<Self> {
        let limit = Limit::Following { leader: &self.trial, factor: 8.0 };
        let tighter = self.again(basis, self.span, limit, progress)?;
        Ok(if tighter.trial.falls_behind(&self.trial) { Self { basis, ..self.clone() } } else { tighter })
    }

    /// The factors on a tight run's `atol`.
    fn tolerance_scales(&self) -> Vec<f64> {
        let Some(rtol) = self.rtol_for(self.basis) else { return Vec::new() };
        let mut scales = Vec::new();
        for (&size, &cancelled) in self.least_sizes.iter().zip(&self.cancelled) {
            let size = if size.is_finite() { size } else { 1.0 };
            scales.push(above_rounding(size, NOISE_MARGIN * cancelled, Precision::F64, default_atol(rtol)));
        }
        scales
    }

    fn run(&mut self, terms: &mut Terms, limit: Limit, progress: Progress) -> Result<()> {
        let mut problem = self.subject.traced(self.subject.problem.clone(), self.span);
        if problem.is_map() {
            problem.dither_iterates();
        } else if !problem.noise.is_empty() && self.basis != Basis::SameSteps {
            let inputs = self.subject.inputs(&problem);
            let schedules = Scheduler::new(&problem).of_rows(&inputs, 0..inputs.len());
            problem.refine_noise(schedules.iter().map(|s| s.steps_to(s.duration)).fold(0.0, f64::max));
        } else if let Some(rtol) = self.rtol_for(self.basis) {
            let max_dt = Some(self.subject.max_dt(self.span / min_steps(&problem)));
            let solver = &mut problem.solver;
            solver.method = solver.method.for_tight_run();
            solver.stepping = Stepping::Adaptive { rtol, atol: default_atol(rtol), max_dt };
            solver.scales = self.tolerance_scales();
            let allowed = self
                .subject
                .step_limit()
                .map(|limit| limit.saturating_mul(STEP_LIMIT_FACTOR).saturating_add(SPARE_STEPS));
            solver.max_steps = Some(allowed.map_or(MAX_STEPS, |allowed| allowed.min(MAX_STEPS)));
            solver.angles.clone_from(&self.angles.periodic);
            nudge_iterated(&mut problem, 4.0 * f64::EPSILON);
        }
        let lookout = Lookout::new(&problem, &self.rates, self.subject.on_stiffness);
        let inputs = self.subject.inputs(&problem);
        let engine = Engine::new(&problem, &Device::Cpu)?;
        self.trial = Trial::run_on(engine, &problem, &inputs, limit, lookout.as_ref(), progress)?;
        self.seems_stiff |= lookout.is_some_and(|lookout| lookout.has_suspicion(&self.trial));
        let scales_of = |lane: &Lane| Scales::of(&problem, terms, lane, &self.angles);
        self.scales = self.trial.lanes.iter().map(scales_of).collect();
        self.problem = problem;
        for k in 0..self.rates.len() {
            let late_size = self.scales.iter().map(|scales| scales.late_sizes[k]).fold(0.0, f64::max);
            for scales in &mut self.scales {
                scales.troughs[k] = scales.troughs[k].min(late_size);
                self.cancelled[k] = self.cancelled[k].max(scales.cancelled[k]);
                for size in [scales.components[k], scales.troughs[k]].into_iter().filter(|&size| size > 0.0) {
                    self.least_sizes[k] = self.least_sizes[k].min(size);
                }
            }
        }
        Ok(())
    }

    /// The largest magnitude of a component in the sample.
    pub fn magnitude(&self, component: usize) -> f64 {
        self.scales.iter().map(|scales| scales.magnitudes[component]).fold(0.0, f64::max)
    }

    /// The largest scale of a column among the trajectories that do not fail.
    pub fn column_scale(&self, column: usize) -> f64 {
        let lanes = self.trial.lanes.iter().zip(&self.column_scales);
        lanes
            .filter(|(lane, _)| !lane.status.has_failed())
            .map(|(_, scales)| scales[column])
            .fold(0.0, f64::max)
    }

    /// For each row that both paths have, each own component's error as a share of its scale. A row may fall on either
    /// side of an impact, so an error counts only as far as it lasts for `persistence` rows.
    pub fn path_errors(
        &self,
        position: usize,
        other: &Lane,
        scales: &Scales,
        persistence: usize,
    ) -> Vec<Vec<f64>> {
        let own = self.problem.ode.layout().own();
        let mut rows: Vec<Vec<f64>> = Vec::new();
        for (exact, found) in self.trial.lanes[position].rows().zip(other.rows()) {
            rows.push(own.clone().map(|k| share(found[k] - exact[k], scales.components[k])).collect());
        }
        let lasting = |rows: &[Vec<f64>]| {
            own.clone().map(|k| rows.iter().map(|row| row[k]).fold(f64::INFINITY, f64::min)).collect()
        };
        rows.windows(persistence).map(lasting).collect()
    }

    /// The largest such error of any component up to each row, and then up to the end if both runs reach it.
    pub fn errors_so_far(&self, position: usize, other: &Lane, persistence: usize) -> Vec<f64> {
        let scales = &self.scales[position];
        let rows = self.path_errors(position, other, scales, persistence);
        let mut errors: Vec<f64> = rows.iter().map(|row| largest(row)).collect();
        let exact = &self.trial.lanes[position];
        if exact.has_succeeded() && other.has_succeeded() {
            let error = |k: usize| share(other.end().state[k] - exact.end().state[k], scales.components[k]);
            errors.push(self.problem.ode.layout().own().map(error).fold(0.0, f64::max));
        }
        for row in 1..errors.len() {
            errors[row] = errors[row].max(errors[row - 1]);
        }
        errors
    }
}

/// An error as a share of a scale, which may be zero. An error that is no number is infinite.
pub fn share(error: f64, scale: f64) -> f64 {
    let share = if error == 0.0 { 0.0 } else { error.abs() / scale };
    if share.is_nan() { f64::INFINITY } else { share }
}

pub fn largest(values: &[f64]) -> f64 {
    values.iter().copied().fold(0.0, f64::max)
}
