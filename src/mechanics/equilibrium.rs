//! The equilibrium nearest a start. Conserved momenta keep their starting values, so it may be a
//! steady motion, such as a conical pendulum's.

use nalgebra::DVector;

use super::numeric::{LARGE, Residuals};
use super::{Pivot, Projection, System};
use crate::expr::{Expr, ExprMap, Graph, Partials};

/// Searches begin at the start, and at this many random places around it.
const SEARCHES: usize = 48;

/// The system as `y' = rates(y)`, and what confines its motion.
pub(super) struct Flow {
    pub rates: Vec<Expr>,
    /// Zero along the motion: the constraints, and each conserved momentum less its starting value.
    pub invariants: Vec<Expr>,
    /// The coordinates whose momenta are conserved.
    pub ignorable: Vec<usize>,
    pivots: Vec<Pivot>,
    /// The step of each coordinate towards the constraints, if there are any.
    shifts: Vec<Expr>,
}

impl Flow {
    pub fn new(g: &Graph, system: &System, start: &ExprMap<f64>) -> Self {
        let state = &system.state;
        let equations = system.equations(g);
        let motion = equations.solve(g);
        let rates = [&state.velocities[..], &motion.accelerations, &system.rates].concat();
        let mut ignorable = system.conserved_momenta(g);
        // A force elsewhere, such as a controller's, may still depend on a cyclic coordinate.
        let coordinates = system.generalized_coordinates();
        let partials = Partials::new(g, &rates);
        ignorable.retain(|&i| partials.by(coordinates[i]).into_iter().all(|e| system.vanishes(g, e)));
        let momentum =
            |&i: &usize| system.hamiltonian().map_or_else(|| equations.momenta[i], |h| h.momenta[i]);
        let momenta: Vec<Expr> = ignorable.iter().map(momentum).collect();
        let changes = momenta
            .iter()
            .zip(g.values_at(&momenta, |s| start[&s]))
            .map(|(&p, value)| g.sub(p, g.number(value)));
        let jacobian = equations.constraints;
        let mut shifts = Vec::new();
        if !jacobian.rows.is_empty() {
            shifts = Projection::new(g, &equations.mass, &jacobian).shifts;
        }
        // A pose that obeys only the kept rows of redundant constraints is refused like a singular one.
        let agreement =
            Pivot { value: g.sub(g.number(1.0), system.disagreement(g)), diagonal: g.number(1.0) };
        Self {
            rates,
            invariants: jacobian
                .position_residuals
                .into_iter()
                .chain(jacobian.velocity_residuals)
                .chain(changes)
                .collect(),
            ignorable,
            pivots: [motion.pivots, vec![agreement]].concat(),
            shifts,
        }
    }

    /// The rates of all but the coordinates. Where constraints fix a coordinate, its acceleration and that one's slopes are
    /// only rounding, so each acceleration gains a spring that pulls towards the constraints. That moves no root.
    fn with_springs(&self, g: &Graph, coordinates: &[Expr], at: &ExprMap<f64>) -> Vec<Expr> {
        let mut rates = self.rates[coordinates.len()..].to_vec();
        let slopes: Vec<Expr> = (0..self.shifts.len()).map(|i| g.partial(rates[i], coordinates[i])).collect();
        let slopes = g.values_at(&slopes, |symbol| at[&symbol]).into_iter().filter(|slope| slope.is_finite());
        let stiffness = 4.0 * slopes.map(f64::abs).sum::<f64>();
        for (rate, &shift) in rates.iter_mut().zip(&self.shifts) {
            *rate = g.add(*rate, g.scale(stiffness, shift));
        }
        rates
    }

    /// The state at the nearest equilibrium that the searches find.
    pub fn equilibrium(&self, g: &Graph, system: &System, start: &ExprMap<f64>) -> Option<DVector<f64>> {
        let components = system.state.components();
        let n = system.generalized_coordinates().len();
        let is_velocity = |k: usize| (n..2 * n).contains(&k);
        // A Hamiltonian's momenta need not vanish at rest.
        let is_canonical = system.hamiltonian().is_some();
        let rests = |k: usize| is_velocity(k) && !is_canonical && !self.ignorable.contains(&(k - n));
        let free: Vec<usize> =
            (0..components.len()).filter(|k| !self.ignorable.contains(k) && !rests(*k)).collect();
        let mut state =
            DVector::from_fn(components.len(), |k, _| if rests(k) { 0.0 } else { start[&components[k]] });
        let mut known = start.clone();
        known.extend(components.iter().copied().zip(state.iter().copied()));

        let at_rest =
            (0..components.len()).filter(|&k| rests(k)).map(|k| (components[k], g.number(0.0))).collect();
        let mut rates = self.with_springs(g, &system.state.coordinates, &known);
        if is_canonical {
            for &coordinate in &self.ignorable {
                rates[coordinate] = g.number(0.0);
            }
        }
        let mut roots = g.substitute_all(&[&rates[..], &self.invariants].concat(), &at_rest);
        // What is zero but for rounding would look, once scaled, like any other equation.
        roots.retain(|&root| !system.vanishes(g, root));
        if roots.is_empty() {
            return Some(state);
        }
        let unknowns: Vec<Expr> = free.iter().map(|&k| components[k]).collect();
        let mut residuals = Residuals::new(g, &roots, &unknowns, &known);
        let origin = DVector::from_iterator(free.len(), free.iter().map(|&k| state[k]));
        let mut random = fastrand::Rng::with_seed(0);
        let is_placed = |i: usize| !is_velocity(free[i]);
        // An unknown that starts small may be an angle, so its size is taken as at least 1.
        let sizes = origin.map(|value| value.abs().max(1.0));
        let distance = |x: &DVector<f64>| {
            (0..free.len()).filter(|&i| is_placed(i)).map(|i| (x[i] - origin[i]).powi(2)).sum::<f64>().sqrt()
        };
        // Where the constraints lose their rank, as in a flat linkage, the equations mean nothing.
        let is_regular = |x: &DVector<f64>| {
            let ratios: Vec<Expr> =
                self.pivots.iter().map(|pivot| g.div(pivot.value, pivot.diagonal)).collect();
            let value = |symbol| {
                unknowns.iter().position(|&unknown| unknown == symbol).map_or(known[&symbol], |i| x[i])
            };
            g.values_at(&ratios, value).iter().all(|ratio| ratio.abs() > 1e-9)
        };
        let mut nearest: Option<DVector<f64>> = None;
        for search in 0..=if free.len() > 12 { SEARCHES / 12 } else { SEARCHES } {
            if free.len() > LARGE && nearest.is_some() {
                break;
            }
            let radius = |i: usize| nearest.as_ref().map_or(sizes[i] * 0.1 * search as f64, distance);
            let guess = origin.map_with_location(|i, _, value| {
                value + if is_placed(i) { radius(i) * (2.0 * random.f64() - 1.0) } else { 0.0 }
            });
            let reach = sizes.map_with_location(|i, _, size| {
                if is_placed(i) { 0.25 * size * 2f64.powi(search as i32 / 8) } else { f64::INFINITY }
            });
            let (found, is_root) = residuals.descend(&guess, &reach);
            if is_root
                && is_regular(&found)
                && nearest.as_ref().is_none_or(|best| distance(&found) < distance(best) * (1.0 - 1e-6))
            {
                let is_noise = |value: f64, from: f64| {
                    value.abs() < 1e-10 * from.abs() || (from == 0.0 && value.abs() < 1e-14)
                };
                nearest = Some(
                    found.zip_map(&guess, |value, from| if is_noise(value, from) { 0.0 } else { value }),
                );
            }
        }
        for (&k, &value) in free.iter().zip(nearest?.iter()) {
            state[k] = value;
        }
        Some(state)
    }
}
