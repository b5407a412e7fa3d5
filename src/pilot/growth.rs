//! Tells chaos from drift. Where neighbours part exponentially, no setting saves single trajectories for long.

use super::baseline::Baseline;
use super::iterated::nudge_iterated;
use super::trial::{Lane, Limit, Trial};
use crate::backend::Progress;
use crate::error::Result;
use crate::expr::{Binary, Expr, Unary};
use crate::problem::Problem;

/// A neighbour starts this share of each component's size away.
const NUDGE: f64 = 1e-8;
/// A neighbour that has parted this many times further is nearly unrelated.
pub const SATURATED: f64 = 0.1 / NUDGE;
/// In clear chaos, the second half of the time parts neighbours by this factor.
const MIN_LEAP: f64 = 10.0;
/// No larger system is searched for a plane that drives all the rest.
const MAX_PLANAR_COMPONENTS: usize = 8;

/// How far each trajectory's neighbour has parted, in multiples of its first distance.
#[derive(Clone, Default)]
pub struct Growth {
    /// For each trajectory that parts exponentially, the most so far at each row, and then at the end.
    lanes: Vec<Option<Vec<f64>>>,
}

/// Whether the growth passes `least`, and the second half of the time until then gives a factor of `leap`.
/// A drift gives 2 or 4, and exponential growth gives the square root of the whole.
fn outgrows_drift(growth: &[f64], least: f64, leap: f64) -> bool {
    let leaps = (2..growth.len()).any(|row| growth[row] >= least.max(leap * growth[row.div_ceil(2)]));
    leaps || growth.get(1).is_some_and(|&first| first >= 0.1 * SATURATED)
}

/// Whether the neighbours are unrelated by the end, or part exponentially to the last. One pass of a saddle does neither.
fn lasts(growth: &[f64]) -> bool {
    growth.last().is_some_and(|&last| last >= (0.01 * SATURATED).min(MIN_LEAP * growth[growth.len() / 2]))
}

/// A flow in a plane has no room for chaos (Poincaré and Bendixson), though it may pass a saddle. Time counts as a dimension
/// if the rates hold it or noise. A component that drives no other does not, and nor does one that stands still.
fn is_planar(baseline: &Baseline) -> bool {
    let problem = &baseline.problem;
    let g = &*problem.graph;
    if baseline.subject.bare.has_impacts()
        || problem.is_map()
        || !problem.noise.is_empty()
        || problem.ode.layout().own().len() > MAX_PLANAR_COMPONENTS
    {
        return false;
    }
    let components = problem.ode.own_components();
    let mut driving: Vec<usize> = (0..components.len()).filter(|&k| !g.is_zero(baseline.rates[k])).collect();
    let is_used = |symbol: Expr, by: usize| g.depends_on(&[baseline.rates[by]], &[symbol]);
    let drives =
        |k: usize, rest: &[usize]| rest.iter().any(|&other| other != k && is_used(components[k], other));
    while let Some(position) = driving.iter().position(|&k| !drives(k, &driving)) {
        driving.remove(position);
    }
    driving.len() + usize::from(driving.iter().any(|&k| is_used(problem.ode.time(), k))) <= 2
}

/// The baseline's motion from other starts.
fn neighbours(baseline: &Baseline) -> Problem {
    let mut problem = baseline.subject.traced(baseline.subject.bare.clone(), baseline.span);
    let g = &*baseline.problem.graph;
    let mut starts = problem.ode.starts().to_vec();
    let mut random = fastrand::Rng::with_seed(1);
    for (k, start) in starts.iter_mut().enumerate() {
        // What has no rate is a flag or a held value, and may be compared exactly.
        if g.is_zero(baseline.rates[k]) || !baseline.least_sizes[k].is_finite() {
            continue;
        }
        let range = baseline.scales.iter().map(|scales| scales.components[k]).fold(0.0, f64::max);
        let size = g.binary(Binary::Min, g.unary(Unary::Abs, *start), g.number(range));
        let factor = NUDGE * (0.5 + 0.5 * random.f64()) * if random.bool() { 1.0 } else { -1.0 };
        *start = g.add(*start, g.scale(factor, g.add(size, g.number(baseline.least_sizes[k]))));
    }
    problem.solver = baseline.problem.solver.clone();
    problem.solver.angles.retain(|&k| k < starts.len());
    for (k, start) in starts.into_iter().enumerate() {
        problem.ode.set_start(k, start);
    }
    nudge_iterated(&mut problem, NUDGE);
    problem.ignore_laps();
    problem.freeze_switches(false);
    problem
}

fn growth_of(baseline: &Baseline, position: usize, neighbour: &Lane) -> Vec<f64> {
    // A regular orbit's neighbour is far off for a moment at each close approach.
    let distances = baseline.errors_so_far(position, neighbour, 3);
    distances.into_iter().map(|distance| (distance / NUDGE).max(1.0)).collect()
}

/// One neighbour can linger near a stable direction while fresh errors grow. So no trajectory's growth is taken as
/// less than the upper quartile of those that are running at the same row.
fn pool(lanes: &mut [Option<Vec<f64>>]) {
    let rows = lanes.iter().flatten().map(Vec::len).max().unwrap_or(0);
    let mut typical = 0.0f64;
    for row in 0..rows {
        let mut values: Vec<f64> =
            lanes.iter().flatten().filter_map(|growth| growth.get(row).copied()).collect();
        values.sort_by(|a, b| b.total_cmp(a));
        typical = typical.max(values[values.len() / 4]);
        for value in lanes.iter_mut().flatten().filter_map(|growth| growth.get_mut(row)) {
            *value = value.max(typical);
        }
    }
}

impl Growth {
    pub fn of(baseline: &Baseline, progress: Progress) -> Result<Self> {
        if is_planar(baseline) {
            return Ok(Self::default());
        }
        let problem = neighbours(baseline);
        let limit = Limit::Following { leader: &baseline.trial, factor: 2.0 };
        let trial = Trial::run(&problem, &baseline.subject.inputs(&problem), limit, progress)?;
        let all: Vec<Vec<f64>> =
            trial.lanes.iter().enumerate().map(|(k, lane)| growth_of(baseline, k, lane)).collect();
        let along_path = |growth: &[f64], least, leap| {
            outgrows_drift(&growth[..growth.len().saturating_sub(1)], least, leap)
        };
        if !all.iter().any(|growth| along_path(growth, 100.0, MIN_LEAP) && lasts(growth)) {
            return Ok(Self::default());
        }
        // Beside clear chaos, less is proof enough: some trajectories stop before their neighbours are far.
        let mut lanes: Vec<_> =
            all.into_iter().map(|growth| outgrows_drift(&growth, 30.0, 6.0).then_some(growth)).collect();
        pool(&mut lanes);
        Ok(Self { lanes })
    }

    pub fn is_chaotic(&self) -> bool {
        !self.lanes.is_empty()
    }

    /// How many times a trajectory's errors have grown by a row, or by its end. 0 unless they grow exponentially.
    pub fn at(&self, position: usize, row: usize) -> f64 {
        let Some(Some(growth)) = self.lanes.get(position) else { return 0.0 };
        growth.get(row).or(growth.last()).copied().unwrap_or(0.0)
    }

    /// The most that any trajectory's errors have grown by a row.
    pub fn largest_at(&self, row: usize) -> f64 {
        (0..self.lanes.len()).map(|position| self.at(position, row)).fold(0.0, f64::max)
    }
}
