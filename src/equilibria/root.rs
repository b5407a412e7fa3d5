//! Newton's method from one guess, to the last digit.
//!
//! Unlike continuation's corrector it takes every step, even one that raises the residual. That carries it out of
//! valleys that hold no root, and down an exponential; and it lets each equation be scaled afresh at each step.

use nalgebra::{DMatrix, DVector};

use super::field::{Field, JITTERED_COPIES, Local};
use crate::continuation::Cycle;

/// A triple root takes about 85.
const MAX_ITERATIONS: usize = 120;
/// A step of this length has converged, and one of the second that does not shrink is rounding.
const CONVERGED: f64 = 1e-15;
const SHORT: f64 = 1e-4;
/// Steps leave alone a direction with a smaller singular value, as along a continuum.
const SINGULAR: f64 = 1e-14;
/// An iterate this many sizes from the origin is on its way to infinity.
const FAR: f64 = 1e12;
/// An equation holds if it would after this relative change of the state, or if it is within this many errors of rounding.
const TOLERANCE: f64 = 1e-12;
const ROUNDINGS: f64 = 16.0;
/// A term is huge if it is this many times steeper than at the second share of the way from the origin.
const SWAMPED: f64 = 1e6;
const NEARER: f64 = 0.3;
/// Components below each of these in turn are tried as zeros. The last is for a root of high multiplicity.
const ZEROS: [f64; 4] = [1e-14, 1e-28, 0.0, 1e-9];

/// The equations of a square system and their values, each divided by its scale.
pub fn scaled_system(
    local: &Local,
    equations: &[usize],
    scales: &DVector<f64>,
) -> (DMatrix<f64>, DVector<f64>) {
    let scale = |row: usize| scales[equations[row]].max(f64::MIN_POSITIVE);
    let slope = |row: usize, column: usize| local.slopes[(equations[row], column)] / scale(row);
    let slopes = DMatrix::from_fn(equations.len(), local.slopes.ncols(), slope);
    (slopes, DVector::from_fn(equations.len(), |row, _| local.values[equations[row]] / scale(row)))
}

/// A point at which the equations hold.
pub enum Candidate {
    Root(Cycle),
    /// It may be a root or not: see [`is_swamped`].
    Swamped(Cycle),
}

/// The equilibrium that a guess leads to, at the guess's parameters.
pub fn solve(field: &mut Field, guess: Cycle) -> Option<Cycle> {
    match candidate(field, guess)? {
        Candidate::Root(root) => Some(root),
        Candidate::Swamped(_) => None,
    }
}

/// The same, or the swamped point at which the steps end.
pub fn candidate(field: &mut Field, mut point: Cycle) -> Option<Candidate> {
    let n = point.nodes.nrows();
    let mut local = field.at(&point)?;
    let mut previous = f64::INFINITY;
    for _ in 0..MAX_ITERATIONS {
        let equations = field.partition(&local)?.equations;
        let (slopes, values) = scaled_system(&local, &equations, &local.steepness());
        let svd = slopes.columns(0, n).into_owned().try_svd(true, true, f64::EPSILON, 1000)?;
        let step = svd.solve(&values, SINGULAR).ok()?;
        let reach = point.nodes.amax().max(1.0);
        let length = step.amax() / reach;
        if !length.is_finite() || reach > FAR {
            return None;
        }
        if length < SHORT
            && length >= previous
            && let Some(Candidate::Root(root)) = confirmed(field, &point)
        {
            return Some(Candidate::Root(root));
        }
        // A step is shortened if it leaves the equations' domain.
        let landing = [1.0, 0.5, 0.1].into_iter().find_map(|share: f64| {
            let mut next = point.clone();
            for (row, value) in next.nodes.iter_mut().enumerate() {
                *value = field.frame.space.shortest(row, *value - share * step[row] / length.max(1.0));
            }
            field.at(&next).map(|local| (next, local))
        });
        let Some((next, there)) = landing else { break };
        point = next;
        local = there;
        previous = length;
        if length <= CONVERGED {
            break;
        }
    }
    confirmed(field, &point)
}

/// The point if it is an equilibrium, or one that has zeros for its components that are only rounding.
fn confirmed(field: &mut Field, point: &Cycle) -> Option<Candidate> {
    let tidied = |floor: f64| Cycle {
        nodes: point.nodes.map(|value| if value.abs() < floor { 0.0 } else { value }),
        ..point.clone()
    };
    let mut swamped = None;
    for tidy in ZEROS.into_iter().map(tidied) {
        if holds(field, &tidy, TOLERANCE) && field.is_permitted(&tidy) && !field.has_underflowed(&tidy) {
            if !is_swamped(field, &tidy) {
                return Some(Candidate::Root(tidy));
            }
            swamped.get_or_insert(Candidate::Swamped(tidy));
        }
    }
    swamped
}

/// Whether one huge term, such as an exponential, is all that several equations see. Each then holds after some tiny
/// change of the state, though no one change serves them all, and rounding has lost what tells them apart.
fn is_swamped(field: &mut Field, point: &Cycle) -> bool {
    let nearer = Cycle { nodes: &point.nodes * NEARER, ..point.clone() };
    let (Some(local), Some(nearer)) = (field.at(point), field.at(&nearer)) else { return false };
    let steepness = local.steepness();
    let is_steep = |(&here, &there): (&f64, &f64)| there > 0.0 && here > SWAMPED * there;
    let Some(partition) = field.partition(&local) else { return false };
    if !steepness.iter().zip(&nearer.steepness()).any(is_steep) {
        return false;
    }
    let slopes = scaled_system(&local, &partition.equations, &steepness).0;
    let svd = slopes.columns(0, point.nodes.nrows()).into_owned().try_svd(false, false, f64::EPSILON, 1000);
    svd.is_none_or(|svd| svd.singular_values.min() < 10.0 * TOLERANCE)
}

/// Whether all equations hold, those that the square system leaves out included, but for rounding and for a
/// change of each component by this share of itself. A share of the whole state would let a large component excuse a
/// small one, as a planet's distance would its angular speed.
pub fn holds(field: &mut Field, point: &Cycle, tolerance: f64) -> bool {
    let Some(local) = field.at(point) else { return false };
    let mut allowed = local.by_state().abs() * point.nodes.column(0).abs() * tolerance;
    for copy in 0..JITTERED_COPIES {
        if let Some(jittered) = field.jittered(point, copy) {
            allowed += (jittered.values - &local.values).abs() * ROUNDINGS;
        }
    }
    local.values.iter().zip(&allowed).all(|(value, allowed)| value.abs() <= *allowed)
}
