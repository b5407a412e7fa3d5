//! The pilot's own copy of a study, and the trajectories that it follows.

use std::sync::Arc;

use super::stiffness::OnStiffness;
use crate::ensemble::MAX_WITNESSES;
use crate::error::Result;
use crate::expr::{Binary, Expr, Unary};
use crate::precision::Precision;
use crate::problem::{Column, MAX_STEPS, Problem, Saving, Scheduler, Stepping};
use crate::sampling::{Axis, Design, Ensemble, Inputs, Source, Spacing, spread};
use crate::study::{LeftOut, Settings, Study};

/// The most trajectories that a sample gains from the corners of its ensemble.
const MAX_CORNERS: usize = 8;
/// The most that it gains for starts which are smaller than this share of their component's largest.
const MAX_FAINT_STARTS: usize = 4;
const FAINT_START: f64 = 1e-4;
/// The draws among which the extremes of each random input are sought.
const SEARCHED_DRAWS: usize = 512;
/// The most rows in a path, and about the most numbers.
const MAX_ROWS: usize = 128;
const MAX_PATH_NUMBERS: usize = 1 << 14;

/// The check's sample of a whole run, and the ensemble's corners, where a sweep has its largest and smallest scales.
pub fn sample(problem: &Problem) -> Vec<u64> {
    let mut indices = spread(problem.ensemble.trajectories(), MAX_WITNESSES);
    if problem.ensemble.trajectories() > MAX_WITNESSES as u64 {
        indices.extend(corners(problem).into_iter().take(MAX_CORNERS));
        indices.extend(faintest_starts(problem).into_iter().take(MAX_FAINT_STARTS));
    }
    indices.sort_unstable();
    indices.dedup();
    indices
}

/// The positions of the least and of the greatest magnitude, among those that are not zero.
fn extremes(values: &[f64]) -> [usize; 2] {
    let sized = || values.iter().map(|value| value.abs()).enumerate().filter(|&(_, size)| size > 0.0);
    let least = sized().min_by(|a, b| a.1.total_cmp(&b.1));
    let greatest = sized().max_by(|a, b| a.1.total_cmp(&b.1));
    [least, greatest].map(|found| found.map_or(0, |(position, _)| position))
}

/// The point of an axis that is nearest to zero without being zero.
fn nearest_zero(axis: &Axis) -> u64 {
    match &axis.spacing {
        Spacing::Listed(values) => extremes(values)[0] as u64,
        &Spacing::Regular { from, to, points, intervals, .. } if from * to <= 0.0 && from != to => {
            let zero = (from / (from - to) * intervals as f64).round() as u64;
            let near = zero.saturating_sub(1).min(points - 1)..(zero + 2).min(points);
            let values: Vec<f64> = near.clone().map(|point| axis.value(point)).collect();
            near.start + extremes(&values)[0] as u64
        }
        Spacing::Regular { .. } => 0,
    }
}

/// Where a sweep passes through zero, its smallest motions lie inside it and at no corner.
fn faintest_starts(problem: &Problem) -> Vec<u64> {
    let ensemble = &problem.ensemble;
    let mut indices = spread(ensemble.trajectories(), SEARCHED_DRAWS);
    indices.push(
        ensemble.axes.iter().enumerate().map(|(k, axis)| nearest_zero(axis) * ensemble.stride(k)).sum(),
    );
    let inputs = problem.inputs(indices);
    let starts =
        ensemble.evaluate_all(&problem.graph, &problem.ode.starts()[problem.ode.layout().own()], &inputs);
    let mut faintest = Vec::new();
    for column in starts {
        let [least, greatest] = extremes(&column);
        if column[least].abs() < FAINT_START * column[greatest].abs()
            && !faintest.contains(&inputs.indices[least])
        {
            faintest.push(inputs.indices[least]);
        }
    }
    faintest
}

/// Each dimension of the ensemble has some outermost points. Corners combine them, opposite ones first.
fn corners(problem: &Problem) -> Vec<u64> {
    let ensemble = &problem.ensemble;
    let mut dimensions: Vec<Vec<u64>> = Vec::new();
    for (k, axis) in ensemble.axes.iter().enumerate() {
        let ends = match &axis.spacing {
            Spacing::Listed(values) => extremes(values).map(|point| point as u64),
            Spacing::Regular { points, .. } => [0, points - 1],
        };
        dimensions.push(ends.iter().map(|point| point * ensemble.stride(k)).collect());
    }
    if ensemble.table_rows() > 1 {
        let rows = ensemble.table.iter().flat_map(|column| extremes(column));
        dimensions.push(rows.map(|row| row as u64 * ensemble.draws()).collect());
    }
    if ensemble.draws() > 1 {
        let draws = problem.inputs(spread(ensemble.draws(), SEARCHED_DRAWS));
        let mut outermost = vec![];
        for (input, column) in ensemble.varied.iter().zip(&draws.columns) {
            if matches!(input.source, Source::Draw(_)) {
                outermost.extend(extremes(column).map(|row| draws.indices[row]));
            }
        }
        dimensions.extend((!outermost.is_empty()).then_some(outermost));
    }
    let mut corners = Vec::new();
    for pair in 0..MAX_CORNERS / 2 {
        for side in 0..2 {
            let mut index = 0;
            for (k, points) in dimensions.iter().enumerate() {
                let is_flipped = (pair << 1 >> (k % 3)) & 1;
                index += points[(2 * pair + (side ^ is_flipped)) % points.len()];
            }
            corners.push(index);
        }
    }
    corners
}

/// A study in one precision, on a graph of its own: the simplifier orders terms by age, so building on the run's
/// graph could change the last bits of the run.
#[derive(Clone)]
pub struct Subject {
    pub problem: Problem,
    /// The same without its measures, tangent vectors and twin.
    pub bare: Problem,
    pub left_out: LeftOut,
    /// What its tight runs do if they seem stiff.
    pub on_stiffness: OnStiffness,
    /// The columns whose Sobol indices are wanted.
    pub sobol: Vec<Column>,
    /// The sample's indices in the study.
    pub indices: Vec<u64>,
    /// The same trajectories' indices in these problems.
    own_indices: Vec<u64>,
    /// The study's own, which the problems may have only the sample of.
    ensemble: Ensemble,
}

impl Subject {
    /// It has the study's solver, but for the precision.
    pub fn new(study: &Study, precision: Precision, indices: Vec<u64>) -> Result<Self> {
        let Study { mut problem, mut bare, left_out, report, .. } = study.read_in(precision)?;
        // A study that is read again forgets a method that was chosen for it.
        if study.problem.solver.method.is_stiff() {
            problem.solver.method = study.problem.solver.method;
            problem.solver.unstable_rate = study.problem.solver.unstable_rate;
        }
        bare.recordings.clone_from(&problem.recordings);
        let ensemble = problem.ensemble.clone();
        let mut own_indices = indices.clone();
        // Each kernel's rows are counted over every different schedule, of which there may be millions.
        if !Scheduler::new(&problem).is_uniform() {
            problem.ensemble = listed(&problem, &indices);
            bare.ensemble = listed(&bare, &indices);
            own_indices = (0..indices.len() as u64).collect();
        }
        let sobol = report.sobol.iter().map(|&(_, column)| column).collect();
        let on_stiffness = OnStiffness::Ignore;
        Ok(Self { problem, bare, left_out, on_stiffness, sobol, indices, own_indices, ensemble })
    }

    /// Stiffness slows only an explicit method with adaptive steps.
    pub fn watching_for_stiffness(mut self, action: OnStiffness) -> Self {
        if self.problem.solver.is_adaptive() && !self.problem.solver.method.is_stiff() {
            self.on_stiffness = action;
        }
        self
    }

    /// This subject, which is in f64, or else the same in f32. `narrow` keeps that for the next call.
    pub fn in_precision<'a>(
        &'a self,
        study: &Study,
        precision: Precision,
        narrow: &'a mut Option<Self>,
    ) -> Result<&'a Self> {
        Ok(match (precision, narrow) {
            (Precision::F32, Some(narrow)) => narrow,
            (Precision::F32, unread) => unread.insert(Self::new(study, precision, self.indices.clone())?),
            _ => self,
        })
    }

    /// `problem` is made from one of the subject's.
    pub fn inputs(&self, problem: &Problem) -> Inputs {
        problem.inputs(self.own_indices.clone())
    }

    /// The most adaptive steps, if the study names that.
    pub fn step_limit(&self) -> Option<u32> {
        let solver = &self.problem.solver;
        solver.max_steps.filter(|_| solver.is_adaptive() && !self.left_out.max_steps)
    }

    /// The problem with these settings, and with no limit on adaptive steps.
    pub fn with(&self, settings: &Settings) -> Result<Problem> {
        let mut problem = self.problem.clone();
        settings.apply(self.left_out, &mut problem.solver, problem.ode.layout().len())?;
        if problem.solver.is_adaptive() {
            problem.solver.max_steps = Some(MAX_STEPS);
        }
        Ok(problem)
    }

    /// The same for the whole ensemble, with nothing saved or recorded.
    pub fn whole(&self, settings: &Settings) -> Result<Problem> {
        let mut problem = Problem { ensemble: self.ensemble.clone(), saving: None, ..self.with(settings)? };
        for event in &mut problem.events {
            event.record = 0;
        }
        Ok(problem)
    }

    /// How many intervals a path has. It is no whole number, so that rows keep out of step with the study's periods.
    pub fn intervals(&self) -> f64 {
        (MAX_PATH_NUMBERS / self.problem.ode.layout().len()).clamp(32, MAX_ROWS) as f64 - 0.618
    }

    /// The first share of the run, with its path saved and no hit recorded.
    pub fn traced(&self, mut problem: Problem, span: f64) -> Problem {
        let g = &*self.problem.graph;
        let solver = &mut problem.solver;
        if span < 1.0 {
            let duration = g.sub(solver.until, solver.start);
            let mut part = g.scale(span, duration);
            if !self.problem.noise.is_empty() {
                part = g.binary(Binary::Min, self.problem.in_whole_noise_steps(part), duration);
            }
            solver.until = g.add(solver.start, part);
        }
        let interval = share_of_run(&problem, self.intervals().recip());
        problem.saving = Some(Saving::Every(self.problem.in_whole_noise_steps(interval)));
        for event in &mut problem.events {
            event.record = 0;
        }
        problem
    }

    /// The study's `max_dt`, or this share of the run if that is shorter.
    pub fn max_dt(&self, share: f64) -> Expr {
        let own = share_of_run(&self.problem, share);
        match self.problem.solver.stepping {
            Stepping::Adaptive { max_dt: Some(stated), .. } => {
                self.problem.graph.binary(Binary::Min, stated, own)
            }
            _ => own,
        }
    }
}

/// Positive even for a run of no length.
fn share_of_run(problem: &Problem, share: f64) -> Expr {
    let g = &*problem.graph;
    let duration = g.unary(Unary::Abs, g.sub(problem.solver.until, problem.solver.start));
    g.binary(Binary::Max, g.scale(share, duration), g.number(f64::MIN_POSITIVE))
}

/// An ensemble whose table has just these trajectories.
fn listed(problem: &Problem, indices: &[u64]) -> Ensemble {
    let mut ensemble = problem.ensemble.clone();
    ensemble.table = Arc::new(problem.inputs(indices.to_vec()).columns);
    ensemble.axes.clear();
    ensemble.carry = None;
    ensemble.samples = ensemble.samples.map(|_| 1);
    ensemble.design = Design::default();
    for (k, input) in ensemble.varied.iter_mut().enumerate() {
        if !matches!(input.source, Source::Shift) {
            input.source = Source::Column(k);
        }
    }
    ensemble
}
