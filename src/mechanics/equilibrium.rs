//! The equilibrium nearest a start. Conserved momenta keep their starting values, so it may be a
//! steady motion, such as a conical pendulum's.

use nalgebra::DVector;

use super::numeric::Residuals;
use super::{Equations, System};
use crate::expr::{Expr, ExprMap, Graph};

/// Searches begin at the start, and at this many random places around it.
const SEARCHES: usize = 48;

/// The system as `y' = rates(y)`, and what confines its motion.
pub(super) struct Flow {
    pub rates: Vec<Expr>,
    /// Zero along the motion: the constraints, and each conserved momentum less its starting value.
    pub invariants: Vec<Expr>,
    /// The coordinates whose momenta are conserved.
    pub ignorable: Vec<usize>,
}

impl Flow {
    pub fn new(g: &Graph, system: &System, start: &ExprMap<f64>) -> Self {
        let (state, equations) = (&system.state, Equations::derive(g, system));
        let rates = [&state.velocities[..], &equations.solve(g).accelerations, &system.rates].concat();
        let mut ignorable = system.conserved_momenta(g);
        // A force elsewhere, such as a controller's, may still depend on a cyclic coordinate.
        ignorable
            .retain(|&i| g.partials(&rates, state.coordinates[i]).into_iter().all(|e| system.vanishes(g, e)));
        let momenta: Vec<Expr> = ignorable.iter().map(|&i| equations.momenta[i]).collect();
        let changes = momenta
            .iter()
            .zip(g.values_at(&momenta, |s| start[&s]))
            .map(|(&p, value)| g.sub(p, g.number(value)));
        let restraint = equations.restraint;
        Self {
            rates,
            invariants: restraint.gaps.into_iter().chain(restraint.slips).chain(changes).collect(),
            ignorable,
        }
    }

    /// The state at the nearest equilibrium that the searches find.
    pub fn equilibrium(&self, g: &Graph, system: &System, start: &ExprMap<f64>) -> Option<DVector<f64>> {
        let (components, n) = (system.state.components(), system.state.coordinates.len());
        let is_velocity = |k: usize| (n..2 * n).contains(&k);
        let rests = |k: usize| is_velocity(k) && !self.ignorable.contains(&(k - n));
        let free: Vec<usize> =
            (0..components.len()).filter(|k| !self.ignorable.contains(k) && !rests(*k)).collect();
        let mut state =
            DVector::from_fn(components.len(), |k, _| if rests(k) { 0.0 } else { start[&components[k]] });
        let mut known = start.clone();
        known.extend(components.iter().copied().zip(state.iter().copied()));

        let at_rest =
            (0..components.len()).filter(|&k| rests(k)).map(|k| (components[k], g.number(0.0))).collect();
        let mut roots = g.substitute_all(&[&self.rates[n..], &self.invariants].concat(), &at_rest);
        // What is zero but for rounding would look, once scaled, like any other equation.
        roots.retain(|&root| !system.vanishes(g, root));
        if roots.is_empty() {
            return Some(state);
        }
        let unknowns: Vec<Expr> = free.iter().map(|&k| components[k]).collect();
        let mut residuals = Residuals::new(g, &roots, &unknowns, &known);
        let origin = DVector::from_iterator(free.len(), free.iter().map(|&k| state[k]));
        let (size, mut random) = (origin.amax().max(1.0), fastrand::Rng::with_seed(0));
        let distance = |x: &DVector<f64>| {
            (0..free.len())
                .filter(|&i| !is_velocity(free[i]))
                .map(|i| (x[i] - origin[i]).powi(2))
                .sum::<f64>()
                .sqrt()
        };
        let mut nearest: Option<DVector<f64>> = None;
        for search in 0..=if free.len() > 12 { SEARCHES / 12 } else { SEARCHES } {
            let radius = nearest.as_ref().map_or(size * 0.1 * search as f64, distance);
            let guess = origin.map(|value| value + radius * (2.0 * random.f64() - 1.0));
            let (found, is_root) =
                residuals.descend(guess.clone(), 0.25 * guess.amax().max(1.0) * 2f64.powi(search as i32 / 8));
            if is_root && nearest.as_ref().is_none_or(|best| distance(&found) < distance(best) * (1.0 - 1e-6))
            {
                nearest = Some(found);
            }
        }
        let noise = 1e-10 * origin.amax().max(nearest.as_ref()?.amax());
        free.iter()
            .zip(nearest?.iter())
            .for_each(|(&k, &value)| state[k] = if value.abs() < noise { 0.0 } else { value });
        Some(state)
    }
}
