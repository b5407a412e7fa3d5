//! The reference's rates, from solves with the mass matrix and the constraints, and its projection onto those.

use super::equations::Model;
use super::kkt::{self, Sparse};
use crate::ode::{Orthogonalisation, orthogonalise};
use crate::problem::Status;
use crate::problem::control::{MAX_ITERATIONS, MAX_PROJECTIONS};

/// A constraint, and its first and second time derivatives.
#[derive(Clone, Copy)]
pub(super) enum Level {
    Position,
    Velocity,
    /// The residual leaves out `A q''`.
    Acceleration,
}

impl Model {
    /// The number of coordinates.
    pub(super) fn n(&self) -> usize {
        self.layout.coordinates().len()
    }

    /// See [`kkt::solve`]. With no `slopes`, there are no constraints.
    pub(super) fn solve(
        &self,
        mass: &[f64],
        slopes: &[f64],
        force: &[f64],
        residuals: &[f64],
    ) -> Result<Vec<f64>, Status> {
        let mass = Sparse { places: &self.mass_places, values: mass };
        let rows = Sparse { places: &self.slope_places, values: slopes };
        kkt::solve(mass, rows, force, residuals, self.error_size())
    }

    /// The entries of the Jacobian `A`, and the constraints' residuals at one level.
    pub(super) fn constraints(&mut self, time: f64, y: &[f64], level: Level) -> (Vec<f64>, Vec<f64>) {
        let m = self.constraints;
        if m == 0 {
            return (Vec::new(), Vec::new());
        }
        let values = self.evaluate(self.formulas.constraints, time, y);
        let (rows, residuals) = values.split_at(self.slope_places.len());
        (rows.to_vec(), residuals[level as usize * m..][..m].to_vec())
    }

    /// The time derivative of the state, and the integrands.
    pub fn rates(&mut self, time: f64, y: &[f64]) -> Result<Vec<f64>, Status> {
        let mut rates = self.free_rates(time, y)?;
        self.add_loads(time, y, &mut rates)?;
        Ok(self.perturbed(&rates))
    }

    /// The same without the forces of the active laws.
    pub(super) fn free_rates(&mut self, time: f64, y: &[f64]) -> Result<Vec<f64>, Status> {
        let n = self.n();
        let values = self.evaluate(self.formulas.dynamics, time, y);
        let (mass, rest) = values.split_at(self.mass_places.len());
        let (force, other_rates) = rest.split_at(n);
        let (rows, curvatures) = self.constraints(time, y, Level::Acceleration);
        let mut solution = self.solve(mass, &rows, force, &curvatures)?;
        if self.constraints > 0 && self.noise.is_some() {
            // Constraints cancel most of the free accelerations, but not a device's rounding of them.
            let free = self.solve(mass, &[], force, &[])?;
            for (acceleration, free) in solution.iter_mut().zip(free) {
                *acceleration += self.fraction_error() * free;
            }
        }
        Ok([&y[self.layout.velocities()], &solution[..n], other_rates].concat())
    }

    /// `Aᵀλ`
    fn constraint_forces(&mut self, time: f64, y: &[f64]) -> Result<Vec<f64>, Status> {
        let n = self.n();
        let values = self.evaluate(self.formulas.dynamics, time, y);
        let (mass, rest) = values.split_at(self.mass_places.len());
        let (rows, curvatures) = self.constraints(time, y, Level::Acceleration);
        let solution = self.solve(mass, &rows, &rest[..n], &curvatures)?;
        let mut forces = vec![0.0; n];
        for (&[k, i], slope) in self.slope_places.iter().zip(rows) {
            forces[i] += slope * solution[n + k];
        }
        Ok(forces)
    }

    /// Moves the coordinates, and then the velocities, onto the constraints.
    pub fn project(&mut self, time: f64, y: &mut [f64]) -> Result<(), Status> {
        if !self.is_projected {
            return Ok(());
        }
        for _ in 0..MAX_PROJECTIONS {
            let shift =
                self.newton_step(time, y, Level::Position)? + self.onto_laws(time, y, Level::Position)?;
            let size: f64 = y[self.layout.coordinates()].iter().map(|q| q.abs()).sum();
            if shift <= (1e-10 + self.error_size()) * size {
                break;
            }
        }
        self.newton_step(time, y, Level::Velocity)?;
        self.onto_laws(time, y, Level::Velocity)?;
        if self.formulas.disagreement.is_some_and(|formula| self.evaluate(formula, time, y)[0] != 0.0) {
            return Err(Status::Singular);
        }
        Ok(())
    }

    /// Gives the results of each orthogonalisation their values at this state.
    pub fn orthogonalise(&mut self, sets: &[Orthogonalisation], time: f64, y: &[f64]) {
        for (k, set) in sets.iter().enumerate() {
            let values = self.evaluate(self.formulas.orthogonalisations[k], time, y);
            let mut vectors: Vec<Vec<f64>> =
                values.chunks(set.vectors[0].len()).map(<[f64]>::to_vec).collect();
            let rounded = |value| self.noise.as_mut().map_or(value, |noise| noise.draw().apply(value));
            orthogonalise(&mut vectors, set.dimension, rounded);
            self.assign(&set.results, &vectors.concat());
        }
    }

    /// Moves the coordinates or the velocities towards the constraints. Returns the sum of the changes' sizes.
    fn newton_step(&mut self, time: f64, y: &mut [f64], level: Level) -> Result<f64, Status> {
        let n = self.n();
        let values = self.evaluate(self.formulas.dynamics, time, y);
        let (rows, residuals) = self.constraints(time, y, level);
        let changes = self.solve(&values[..self.mass_places.len()], &rows, &vec![0.0; n], &residuals)?;
        let size: f64 = changes[..n].iter().map(|change| change.abs()).sum();
        if !size.is_finite() {
            return Err(Status::Diverged);
        }
        let moved =
            if let Level::Position = level { self.layout.coordinates() } else { self.layout.velocities() };
        for (component, change) in y[moved].iter_mut().zip(changes) {
            *component += change;
        }
        Ok(size)
    }

    pub fn momenta(&mut self, time: f64, y: &[f64]) -> Vec<f64> {
        let n = self.n();
        self.evaluate(self.formulas.canonical, time, y)[self.mass_places.len()..][..n].to_vec()
    }

    /// The time derivative of a state `z` in (q, p), with the integrands. Newton's method finds the velocities, from a
    /// guess at them.
    pub fn canonical_rates(&mut self, time: f64, z: &[f64], guess: &[f64]) -> Result<Vec<f64>, Status> {
        let velocities = self.layout.velocities();
        let mut y = self.layout.with_velocities(z, guess);
        for _ in 0..MAX_ITERATIONS {
            let values = self.evaluate(self.formulas.canonical, time, &y);
            let (mass, momenta) = values.split_at(self.mass_places.len());
            let shortfall: Vec<f64> =
                z[velocities.clone()].iter().zip(momenta).map(|(p, found)| p - found).collect();
            let shifts = self.solve(mass, &[], &shortfall, &[])?;
            for (velocity, shift) in y[velocities.clone()].iter_mut().zip(&shifts) {
                *velocity += shift;
            }
            let scale: f64 = y[velocities.clone()].iter().chain(guess).map(|velocity| velocity.abs()).sum();
            if shifts.iter().all(|shift| shift.abs() <= 1e-9 * scale + 1e-16) {
                return self.canonical_rates_at(time, &y);
            }
        }
        Err(Status::Stalled)
    }

    /// [`Self::canonical_rates`] at a state in (q, q').
    fn canonical_rates_at(&mut self, time: f64, y: &[f64]) -> Result<Vec<f64>, Status> {
        let n = self.n();
        let values = self.evaluate(self.formulas.canonical, time, y);
        let mut rates = [&y[self.layout.velocities()], &values[self.mass_places.len() + n..]].concat();
        if !self.laws.is_empty() {
            return self.canonical_rates_with_loads(time, y, rates);
        }
        if self.constraints > 0 {
            let forces = self.constraint_forces(time, y)?;
            for (rate, force) in rates[self.layout.velocities()].iter_mut().zip(forces) {
                *rate += force;
            }
        }
        Ok(rates)
    }
}
