//! Every expression that the reference evaluates.

use super::dense::solve;
use crate::expr::{Evaluator, Expr, Jitter};
use crate::problem::control::{MAX_ITERATIONS, MAX_PROJECTIONS};
use crate::problem::{Problem, Status, Watchlist};

/// What evaluation has passed through since the inputs were set.
#[derive(Clone, Copy, Default)]
pub struct Trace {
    /// A hash of the sides taken at each discontinuity.
    pub branches: u64,
    pub largest_value: f64,
    pub largest_angle: f64,
}

/// Random errors that stand for a device's.
#[derive(Clone)]
struct Noise {
    /// The largest errors.
    size: Jitter,
    rounding: fastrand::Rng,
    /// A stream of its own, so that adding underflow changes nothing else.
    underflow: fastrand::Rng,
}

impl Noise {
    fn draw(&mut self) -> Jitter {
        Jitter {
            relative: self.size.relative * (2.0 * self.rounding.f64() - 1.0),
            absolute: self.size.absolute * (2.0 * self.underflow.f64() - 1.0),
        }
    }
}

const DYNAMICS: usize = 0;
const CANONICAL: usize = 1;
const MEASURES: usize = 2;
const STARTS: usize = 3;
const ANGLE_SPEED: usize = 4;
const CONSTRAINTS: usize = 5;
const UPKEEP: usize = 6;
/// Then one for each surface, and then two for each event: its guard and its impact.
const SURFACES: usize = 7;

#[derive(Clone)]
pub struct Model {
    evaluators: Vec<Evaluator>,
    /// Time, the state, their slopes, the last side of a surface, and the inputs.
    point: Vec<f64>,
    coordinates: usize,
    components: usize,
    constraints: usize,
    surfaces: usize,
    noise: Option<Noise>,
    pub trace: Trace,
}

impl Model {
    pub fn new(problem: &Problem, watchlist: &Watchlist) -> Self {
        let g = &*problem.graph;
        let ode = problem.ode.with(g, &problem.ensemble.fixed);
        let system = ode.system();
        let equations = ode.equations(g);
        let fold = |exprs: Vec<Expr>| g.substitute_all(&exprs, &problem.ensemble.fixed);
        let evaluator = |outputs: &[Expr], last_side: Expr| {
            let moving = [
                &[system.state.time][..],
                &system.state.components(),
                &[watchlist.time_slope],
                &watchlist.slopes,
            ];
            Evaluator::new(
                g,
                &[&moving.concat()[..], &[last_side], &problem.ensemble.symbols()].concat(),
                outputs,
            )
        };
        let unused = g.symbol("unused");
        let integrands =
            fold(problem.measures.iter().filter(|m| m.reduction.is_integral()).map(|m| m.expr).collect());
        let (mass, others) = (equations.mass.concat(), [system.rates.clone(), integrands].concat());
        let mut measures = fold(problem.measures.iter().map(|measure| measure.expr).collect());
        measures.extend(watchlist.extremes.iter().map(|(_, watched)| watched.rate));
        let restraint = &equations.constraints;
        let general = [
            [&mass[..], &equations.force, &others].concat(),
            [&mass[..], &equations.momenta, &equations.momentum_rates, &others].concat(),
            measures,
            fold(problem.ode.starts().to_vec()),
            vec![watchlist.fastest_angle],
            [&restraint.rows.concat()[..], &restraint.gaps, &restraint.slips, &restraint.curvatures].concat(),
            fold(problem.ode.renormalisation.iter().map(|&(_, e)| e).collect()),
        ];
        let mut evaluators: Vec<Evaluator> =
            general.iter().map(|outputs| evaluator(outputs, unused)).collect();
        for s in &watchlist.surfaces {
            let mut outputs = vec![
                s.margin.value,
                s.margin.rate,
                s.side,
                s.level,
                s.state_noise,
                s.time_noise,
                s.rate_noise,
            ];
            outputs.extend(s.turning.iter().map(|watched| watched.rate));
            evaluators.push(evaluator(&outputs, s.last_side));
        }
        for event in &problem.events {
            evaluators.push(evaluator(&fold(vec![event.guard.unwrap_or(g.number(1.0))]), unused));
            evaluators.push(evaluator(&fold(event.set.iter().map(|&(_, e)| e).collect()), unused));
        }
        let (coordinates, components, surfaces) =
            (equations.force.len(), problem.ode.layout().len(), watchlist.surfaces.len());
        Self {
            evaluators,
            point: Vec::new(),
            coordinates,
            components,
            constraints: system.constraints.len(),
            surfaces,
            noise: None,
            trace: Trace::default(),
        }
    }

    pub fn set_inputs(&mut self, inputs: &[f64]) {
        self.point = vec![0.0; 2 * self.components + 3];
        self.point.extend(inputs);
        self.trace = Trace::default();
    }

    pub fn add_noise(&mut self, size: Jitter, seed: u64) {
        let [rounding, underflow] = [seed, !seed].map(fastrand::Rng::with_seed);
        let mut noise = Noise { size, rounding, underflow };
        for evaluator in &mut self.evaluators {
            evaluator.jitter(|| noise.draw());
        }
        self.noise = Some(noise);
    }

    /// The relative size of an error: of rounding, or of the noise that stands for a device's.
    pub fn error_size(&self) -> f64 {
        self.noise.as_ref().map_or(0.0, |noise| noise.size.relative).max(f64::EPSILON / 2.0)
    }

    pub fn perturbed(&mut self, values: &[f64]) -> Vec<f64> {
        let Some(noise) = &mut self.noise else { return values.to_vec() };
        values.iter().map(|&value| noise.draw().apply(value)).collect()
    }

    /// With noise, an error in a fraction of a step; else zero.
    pub fn slip(&mut self) -> f64 {
        self.perturbed(&[1.0])[0] - 1.0
    }

    /// With noise, an error in an elapsed time. Here a kernel's clock is finer than the reference's f64.
    pub fn time_slip(&mut self, elapsed: f64) -> f64 {
        self.slip() / self.error_size() * 8.0 * f64::EPSILON * elapsed
    }

    /// With noise, further places in a step to look at. Where several turning points share a piece,
    /// two right searches may find different ones, and the allowance must cover that.
    pub fn random_fractions(&mut self) -> Vec<f64> {
        let noise = self.noise.as_mut().filter(|noise| noise.size.relative > 0.0);
        noise.map_or(Vec::new(), |noise| (0..4).map(|_| noise.rounding.f64()).collect())
    }

    /// The slopes are those last set.
    fn evaluate(&mut self, which: usize, time: f64, y: &[f64]) -> Vec<f64> {
        self.point[0] = time;
        self.point[1..=self.components].copy_from_slice(&y[..self.components]);
        let evaluator = &mut self.evaluators[which];
        evaluator.evaluate(&self.point);
        if self.noise.is_some() {
            self.trace.largest_value = self.trace.largest_value.max(evaluator.largest_intermediate());
            self.trace.largest_angle = self.trace.largest_angle.max(evaluator.largest_angle());
            // Searches evaluate surfaces on both sides by design.
            if !(SURFACES..SURFACES + self.surfaces).contains(&which) {
                self.trace.branches = self.trace.branches.wrapping_mul(31).wrapping_add(evaluator.branches());
            }
        }
        evaluator.outputs().collect()
    }

    pub fn set_slopes(&mut self, time_slope: f64, slopes: &[f64]) {
        self.point[self.components + 1] = time_slope;
        self.point[self.components + 2..][..self.components].copy_from_slice(&slopes[..self.components]);
    }

    pub fn starts(&mut self) -> Vec<f64> {
        self.evaluate(STARTS, 0.0, &vec![0.0; self.components])
    }

    /// Each measure's expression, and then the rate of each extreme's.
    pub fn measures(&mut self, time: f64, y: &[f64]) -> Vec<f64> {
        self.evaluate(MEASURES, time, y)
    }

    pub fn angle_speed(&mut self, time: f64, y: &[f64]) -> f64 {
        self.evaluate(ANGLE_SPEED, time, y)[0]
    }

    pub fn surface(&mut self, surface: usize, last_side: f64, time: f64, y: &[f64]) -> Vec<f64> {
        self.point[2 * self.components + 2] = last_side;
        self.evaluate(SURFACES + surface, time, y)
    }

    pub fn guard(&mut self, event: usize, time: f64, y: &[f64]) -> bool {
        self.evaluate(SURFACES + self.surfaces + 2 * event, time, y)[0] != 0.0
    }

    pub fn impact(&mut self, event: usize, time: f64, y: &[f64]) -> Vec<f64> {
        self.evaluate(SURFACES + self.surfaces + 2 * event + 1, time, y)
    }

    /// The rows `A`; and the residuals of the coordinates, of the velocities or, but for `A q''`, of
    /// the accelerations, for `level` 0, 1 or 2.
    fn restraint(&mut self, time: f64, y: &[f64], level: usize) -> (Vec<f64>, Vec<f64>) {
        let (m, entries) = (self.constraints, self.constraints * self.coordinates);
        let values = if m == 0 { Vec::new() } else { self.evaluate(CONSTRAINTS, time, y) };
        (values[..entries].to_vec(), values[entries + level * m..][..m].to_vec())
    }

    /// The time derivative of the state, and the integrands.
    pub fn rates(&mut self, time: f64, y: &[f64]) -> Result<Vec<f64>, Status> {
        let (n, values) = (self.coordinates, self.evaluate(DYNAMICS, time, y));
        let ((mass, rest), (rows, curvatures)) = (values.split_at(n * n), self.restraint(time, y, 2));
        let mut solution = solve(mass, &rows, (&rest[..n], &curvatures), self.error_size())?;
        if self.constraints > 0 && self.noise.is_some() {
            // Constraints cancel most of the free accelerations, but not a device's rounding of them.
            let free = solve(mass, &[], (&rest[..n], &[]), self.error_size())?;
            solution
                .iter_mut()
                .zip(free)
                .for_each(|(acceleration, free)| *acceleration += self.slip() * free);
        }
        Ok(self.perturbed(&[&y[n..2 * n], &solution[..n], &rest[n..]].concat()))
    }

    /// `Aᵀλ`
    fn constraint_forces(&mut self, time: f64, y: &[f64]) -> Result<Vec<f64>, Status> {
        let (n, values) = (self.coordinates, self.evaluate(DYNAMICS, time, y));
        let (rows, curvatures) = self.restraint(time, y, 2);
        let solution =
            solve(&values[..n * n], &rows, (&values[n * n..][..n], &curvatures), self.error_size())?;
        Ok((0..n)
            .map(|i| rows.chunks(n).zip(&solution[n..]).map(|(row, multiplier)| row[i] * multiplier).sum())
            .collect())
    }

    /// Moves the coordinates, and then the velocities, onto the constraints.
    pub fn project(&mut self, time: f64, y: &mut [f64]) -> Result<(), Status> {
        let n = self.coordinates;
        for level in (0..2).take(if self.constraints == 0 { 0 } else { 2 }) {
            for _ in 0..if level == 0 { MAX_PROJECTIONS } else { 1 } {
                let (values, (rows, residuals)) =
                    (self.evaluate(DYNAMICS, time, y), self.restraint(time, y, level));
                let changes = solve(&values[..n * n], &rows, (&vec![0.0; n], &residuals), self.error_size())?;
                let size = |parts: &[f64]| parts[..n].iter().map(|part| part.abs()).sum::<f64>();
                if !size(&changes).is_finite() {
                    return Err(Status::Diverged);
                }
                y[level * n..][..n].iter_mut().zip(&changes).for_each(|(part, change)| *part += change);
                if size(&changes) <= (1e-10 + self.error_size()) * size(y) {
                    break;
                }
            }
        }
        Ok(())
    }

    pub fn upkeep(&mut self, time: f64, y: &[f64]) -> Vec<f64> {
        self.evaluate(UPKEEP, time, y)
    }

    pub fn momenta(&mut self, time: f64, y: &[f64]) -> Vec<f64> {
        let n = self.coordinates;
        self.evaluate(CANONICAL, time, y)[n * n..][..n].to_vec()
    }

    /// The time derivative of a state in (q, p), with the integrands. Newton's method finds the
    /// velocities, from a guess.
    pub fn canonical_rates(&mut self, time: f64, z: &[f64], guess: &[f64]) -> Result<Vec<f64>, Status> {
        let n = self.coordinates;
        let mut y = [&z[..n], &guess[..n], &z[2 * n..]].concat();
        for _ in 0..MAX_ITERATIONS {
            let values = self.evaluate(CANONICAL, time, &y);
            let shortfall: Vec<f64> = (0..n).map(|i| z[n + i] - values[n * n + i]).collect();
            let shift = solve(&values[..n * n], &[], (&shortfall, &[]), self.error_size())?;
            (0..n).for_each(|i| y[n + i] += shift[i]);
            if (0..n).all(|i| {
                shift[i].abs()
                    <= 1e-9 * (y[n..2 * n].iter().chain(&guess[..n]).map(|v| v.abs()).sum::<f64>()) + 1e-16
            }) {
                let mut rates = [&y[n..2 * n], &self.evaluate(CANONICAL, time, &y)[n * n + n..]].concat();
                if self.constraints > 0 {
                    let forces = self.constraint_forces(time, &y)?;
                    rates[n..].iter_mut().zip(forces).for_each(|(rate, force)| *rate += force);
                }
                return Ok(rates);
            }
        }
        Err(Status::Stalled)
    }
}
