//! The forces of dry friction and contact, by dense solves for just the laws that are active.

use super::equations::Model;
use super::motion::Level;
use crate::expr::{Expr, Graph};
use crate::mechanics::{ForceLaw, ForceLaws, LawJacobian, LawKind, MAX_CORRECTION, mode};
use crate::problem::Status;

/// One law at one state. [`LawJacobian`] describes the quantities.
pub struct Law {
    pub argument: f64,
    pub speed: f64,
    curvature: f64,
    /// A relay's greatest load, a contact's restitution, or the coefficient of its friction.
    pub factor: f64,
    pub row: Vec<f64>,
    column: Vec<f64>,
}

/// The expressions of each [`Law`], end to end.
pub fn expressions(jacobian: &LawJacobian) -> Vec<Expr> {
    let mut all = Vec::new();
    for (j, law) in jacobian.laws.all.iter().enumerate() {
        let factor = match law.kind {
            LawKind::Relay { .. } => jacobian.bounds[j],
            LawKind::Normal { restitution, .. } => restitution,
            LawKind::Coulomb { coefficient, .. } => coefficient,
        };
        all.extend([law.argument, jacobian.speeds[j], jacobian.curvatures[j], factor]);
        all.extend(jacobian.rows[j].iter().chain(&jacobian.columns[j]));
    }
    all
}

/// `rates` of the first-order states, with zeros for those that the loads alone make.
pub fn without_loads(g: &Graph, laws: &ForceLaws, first: usize, rates: &[Expr]) -> Vec<Expr> {
    let mut rates = rates.to_vec();
    for line in &laws.lines {
        rates[line.impulse - first] = g.number(0.0);
    }
    rates
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub fn is_active(laws: &ForceLaws, modes: &[f64], j: usize) -> bool {
    let own = modes[j] >= mode::ACTIVE;
    match laws.all[j].kind {
        LawKind::Coulomb { normal, .. } => own && modes[normal] >= mode::ACTIVE,
        LawKind::Relay { .. } | LawKind::Normal { .. } => own,
    }
}

pub fn slip_sign(mode: f64) -> f64 {
    if mode >= mode::ACTIVE { 0.0 } else { mode }
}

/// All that the loads depend on at one state.
pub struct Mechanism {
    mass: Vec<f64>,
    constraints: Vec<f64>,
    pub laws: Vec<Law>,
}

/// The loads that take the active laws' residuals to zero. But for `changes`, the lists go by law.
pub struct Loads {
    pub loads: Vec<f64>,
    pub is_redundant: Vec<bool>,
    /// Whether the law's own load does not raise its speed.
    pub repels: Vec<bool>,
    /// The sizes of the terms that the loads add to the residual.
    pub terms: Vec<f64>,
    /// The change of each driven component.
    pub changes: Vec<f64>,
}

impl Model {
    pub fn mechanism(&mut self, time: f64, y: &[f64]) -> Mechanism {
        let mut mass = self.evaluate(self.formulas.dynamics, time, y);
        mass.truncate(self.mass_places.len());
        let (constraints, _) = self.constraints(time, y, Level::Position);
        let driven = self.laws.driven;
        let law = |values: &[f64]| Law {
            argument: values[0],
            speed: values[1],
            curvature: values[2],
            factor: values[3],
            row: values[4..][..driven].to_vec(),
            column: values[4 + driven..].to_vec(),
        };
        let laws = self.evaluate(self.formulas.laws, time, y).chunks(4 + 2 * driven).map(law).collect();
        Mechanism { mass, constraints, laws }
    }

    /// The laws' modes in a state. Noise must not move them off their whole numbers.
    pub fn law_modes(&self, y: &[f64]) -> Vec<f64> {
        self.law_modes.iter().map(|&k| y[k].round()).collect()
    }

    /// The change of the driven components that a column makes, within these equality constraints.
    fn response(&self, mass: &[f64], constraints: &[f64], column: &[f64]) -> Result<Vec<f64>, Status> {
        let n = self.n();
        let held = vec![0.0; if constraints.is_empty() { 0 } else { self.constraints }];
        let velocities = self.solve(mass, constraints, &column[..n], &held)?;
        Ok([&velocities[..n], &column[n..]].concat())
    }

    pub fn loads(&mut self, at: &Mechanism, modes: &[f64], residuals: &[f64]) -> Result<Loads, Status> {
        let count = at.laws.len();
        let active: Vec<usize> = (0..count).filter(|&j| is_active(&self.laws, modes, j)).collect();
        let mut found = Loads {
            loads: vec![0.0; count],
            is_redundant: vec![false; count],
            repels: vec![false; count],
            terms: vec![0.0; count],
            changes: vec![0.0; self.laws.driven],
        };
        let mut responses = Vec::new();
        let mut floors = Vec::new();
        for &j in &active {
            let mut column = at.laws[j].column.clone();
            let free = dot(&at.laws[j].row, &self.response(&at.mass, &[], &column)?);
            found.repels[j] = free <= 0.0;
            floors.push(self.laws.redundancy * free);
            for (k, law) in self.laws.all.iter().enumerate() {
                if matches!(law.kind, LawKind::Coulomb { normal, .. } if normal == j) {
                    for (part, tangent) in column.iter_mut().zip(&at.laws[k].column) {
                        *part -= slip_sign(modes[k]) * at.laws[k].factor * tangent;
                    }
                }
            }
            let response = self.response(&at.mass, &at.constraints, &column)?;
            responses.push(self.perturbed(&response));
        }

        // Gaussian elimination in the laws' order, so that it is the later of two laws that is redundant.
        let mut rows = Vec::new();
        for &j in &active {
            let mut entries: Vec<f64> =
                responses.iter().map(|response| dot(&at.laws[j].row, response)).collect();
            entries.push(-residuals[j]);
            rows.push(self.perturbed(&entries));
        }
        let mut inverses = Vec::new();
        for k in 0..active.len() {
            found.is_redundant[active[k]] = rows[k][k] <= floors[k];
            let pivot = rows[k][k].max(floors[k]);
            inverses.push(if pivot > 0.0 { pivot.recip() } else { 0.0 });
            let (above, below) = rows.split_at_mut(k + 1);
            for row in below {
                let multiplier = row[k] * inverses[k];
                for (entry, pivot_entry) in row.iter_mut().zip(&above[k]) {
                    *entry -= multiplier * pivot_entry;
                }
            }
        }
        for k in (0..active.len()).rev() {
            let known: f64 = (k + 1..active.len()).map(|i| rows[k][i] * found.loads[active[i]]).sum();
            let load = (rows[k][active.len()] - known) * inverses[k];
            found.loads[active[k]] = load;
            for (change, part) in found.changes.iter_mut().zip(&responses[k]) {
                *change += load * part * (1.0 + self.fraction_error());
            }
            for (terms, law) in found.terms.iter_mut().zip(&at.laws) {
                *terms += (load * dot(&law.row, &responses[k])).abs();
            }
        }
        for &j in active.iter().rev() {
            if let Some(i) = self.laws.lines[self.laws.all[j].line].component {
                found.changes[i] = -residuals[j] / at.laws[j].row[i];
            }
        }
        Ok(found)
    }

    /// The rate of each law's speed, given the rates of the driven components.
    pub fn speed_rates(at: &Mechanism, rates: &[f64]) -> Vec<f64> {
        at.laws.iter().map(|law| dot(&law.row, rates) + law.curvature).collect()
    }

    /// Adds the active laws' forces to the `rates` of the state.
    pub(super) fn add_loads(&mut self, time: f64, y: &[f64], rates: &mut [f64]) -> Result<(), Status> {
        let modes = self.law_modes(y);
        let active: Vec<usize> = (0..modes.len()).filter(|&j| is_active(&self.laws, &modes, j)).collect();
        if active.is_empty() {
            return Ok(());
        }
        let n = self.n();
        let at = self.mechanism(time, y);
        // A second solve takes out what rounding has left, and would creep.
        for pass in 0..2 {
            let found = self.loads(&at, &modes, &Self::speed_rates(&at, &rates[n..]))?;
            for (k, change) in found.changes.into_iter().enumerate() {
                rates[n + k] += change;
            }
            for (law, load) in self.laws.all.iter().zip(found.loads).filter(|_| pass == 0) {
                rates[self.laws.lines[law.line].impulse] += load;
            }
        }
        for j in active {
            if let Some(i) = self.laws.lines[self.laws.all[j].line].component {
                rates[n + i] = -at.laws[j].curvature / at.laws[j].row[i];
            }
        }
        Ok(())
    }

    /// Adds to canonical `rates` all forces that hold the constraints and the active laws: `M q'' - f`.
    pub(super) fn canonical_rates_with_loads(
        &mut self,
        time: f64,
        y: &[f64],
        canonical: Vec<f64>,
    ) -> Result<Vec<f64>, Status> {
        let n = self.n();
        let mut rates = self.free_rates(time, y)?;
        self.add_loads(time, y, &mut rates)?;
        let dynamics = self.evaluate(self.formulas.dynamics, time, y);
        let accelerations = rates[n..2 * n].to_vec();
        for i in 0..n {
            rates[n + i] =
                canonical[n + i] - dynamics[n * n + i] + dot(&dynamics[i * n..][..n], &accelerations);
        }
        Ok(rates)
    }

    /// Moves the coordinates onto the closed contacts, or the driven components onto all active laws. Returns the sum
    /// of the changes' sizes.
    pub(super) fn onto_laws(&mut self, time: f64, y: &mut [f64], level: Level) -> Result<f64, Status> {
        if self.laws.is_empty() {
            return Ok(0.0);
        }
        let at = self.mechanism(time, y);
        let mut modes = self.law_modes(y);
        let mut residuals: Vec<f64> = at.laws.iter().map(|law| law.speed).collect();
        let mut moved = self.n()..self.n() + self.laws.driven;
        if let Level::Position = level {
            moved = 0..self.n();
            for (j, law) in self.laws.all.iter().enumerate() {
                residuals[j] = at.laws[j].argument;
                modes[j] *= f64::from(law.is_normal());
            }
        }
        let found = self.loads(&at, &modes, &residuals)?;
        let step = self.assigned_value(self.laws.step.expect("there are laws")).abs();
        let is_excessive = |(law, load): (&ForceLaw, &f64)| {
            law.is_relay()
                && self.laws.lines[law.line].component.is_none()
                && load.abs() > MAX_CORRECTION * step
        };
        if step > 0.0 && self.laws.all.iter().zip(&found.loads).any(is_excessive) {
            return Ok(0.0);
        }
        let mut size = 0.0;
        for (component, change) in y[moved].iter_mut().zip(found.changes) {
            *component += change;
            size += change.abs();
        }
        if size.is_finite() { Ok(size) } else { Err(Status::Diverged) }
    }
}
