//! Small motions about an equilibrium: their growth, frequencies and shapes.

use nalgebra::{Complex, DMatrix, DVector};

use super::System;
use super::eigenvectors::{InverseIteration, times};
use super::equilibrium::Flow;
use super::numeric::{LARGE, NEGLIGIBLE, Residuals, complement, eigenvalues};
use crate::expr::{ExprMap, Graph};

/// A repeated eigenvalue splits by about the square root of rounding, so rates closer than this,
/// relative to the fastest, are the same.
const RESOLUTION: f64 = 1e-6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stability {
    /// Every mode decays.
    Asymptotic,
    /// No mode grows, and some oscillate for ever.
    Neutral,
    /// No mode grows, but one has no restoring force at this order.
    Undecided,
    Unstable,
}

/// A motion in proportion to `exp((growth + i frequency) t)`.
pub struct Mode {
    pub growth: f64,
    pub frequency: f64,
    /// Of each coordinate and first-order state: the amplitude, the largest being 1, and the phase.
    pub shape: Vec<(f64, f64)>,
}

pub struct Linearization {
    pub state: Vec<f64>,
    /// The coordinates whose conserved momenta were held at their starting values.
    pub ignorable: Vec<usize>,
    /// Of the state's rates by the state, row by row.
    pub jacobian: Vec<Vec<f64>>,
    pub stability: Stability,
    pub modes: Vec<Mode>,
}

impl System {
    /// `start` has the value of every symbol.
    pub fn linearize(&self, g: &Graph, start: &ExprMap<f64>) -> Result<Linearization, &'static str> {
        let components = self.state.components();
        let n = self.generalized_coordinates().len();
        let flow = Flow::new(g, self, start);
        if !flow.rates.iter().chain(&flow.invariants).all(|&e| self.ignores(g, e, self.state.time)) {
            return Err("the equations depend on t, so there is no equilibrium: set the drive to 0");
        }
        let state = flow.equilibrium(g, self, start).ok_or("no equilibrium was found near the start")?;
        let confined = flow.ignorable.iter().map(|&i| components[i]).chain(flow.invariants.iter().copied());
        let roots: Vec<_> = flow.rates.iter().copied().chain(confined).collect();
        let (_, slopes) = Residuals::new(g, &roots, &components, start)
            .at(&state)
            .ok_or("the equations are singular at the nearest equilibrium")?;
        let size = components.len();
        let jacobian = slopes.rows(0, size).into_owned();
        let tangents = complement(&slopes.rows(size, roots.len() - size).into_owned(), NEGLIGIBLE).0;
        let mut modes = Vec::new();
        if !tangents.is_empty() {
            let basis = DMatrix::from_columns(&tangents);
            let pairs = eigenpairs(&(basis.transpose() * &jacobian * &basis))
                .ok_or("the eigenvalues did not converge")?;
            for (rate, vector) in pairs {
                let mut motion = times(&basis, &vector);
                if rate.norm_sqr() > 0.0 {
                    for &i in &flow.ignorable {
                        let velocity: Complex<f64> = (0..size).map(|k| motion[k] * jacobian[(i, k)]).sum();
                        motion[i] = velocity / rate;
                    }
                }
                let shown = (0..n).chain(2 * n..size).map(|k| motion[k]);
                modes.push(Mode {
                    growth: rate.re,
                    frequency: rate.im,
                    shape: shape(&shown.collect::<Vec<_>>()),
                });
            }
        }
        let any = |test: fn(&Mode) -> bool| modes.iter().any(test);
        let stability = if any(|mode| mode.growth > 0.0) {
            Stability::Unstable
        } else if any(|mode| mode.growth == 0.0 && mode.frequency == 0.0) {
            Stability::Undecided
        } else if any(|mode| mode.growth == 0.0) || modes.is_empty() {
            Stability::Neutral
        } else {
            Stability::Asymptotic
        };
        let jacobian = jacobian.row_iter().map(|row| row.iter().copied().collect()).collect();
        Ok(Linearization {
            state: state.as_slice().to_vec(),
            ignorable: flow.ignorable,
            jacobian,
            stability,
            modes,
        })
    }
}

type Eigenpair = (Complex<f64>, DVector<Complex<f64>>);

/// One of each conjugate pair, slowest first.
fn eigenpairs(matrix: &DMatrix<f64>) -> Option<Vec<Eigenpair>> {
    let n = matrix.nrows();
    let (rates, shift) = eigenvalues(matrix)?;
    let fastest = rates.iter().map(|rate| rate.norm_sqr().sqrt()).fold(0.0, f64::max);
    let clear = |part: f64, rate: &Complex<f64>| {
        let size = rate.norm_sqr().sqrt();
        let noise = if size <= RESOLUTION * fastest.max(shift) {
            size
        } else {
            1e-12 * fastest.max(shift) + 1e-8 * size
        };
        if part.abs() <= noise { 0.0 } else { part }
    };
    let mut rates: Vec<_> =
        rates.iter().map(|r| Complex::new(clear(r.re, r), clear(r.im, r))).filter(|r| r.im >= 0.0).collect();
    rates.sort_by(|a, b| a.im.total_cmp(&b.im).then(b.re.total_cmp(&a.re)));
    let mut pairs: Vec<Eigenpair> = Vec::new();
    let mut iteration = (n > LARGE).then(|| InverseIteration::new(matrix));
    for rate in rates {
        let is_same = |(other, _): &&Eigenpair| (other - rate).norm_sqr().sqrt() <= RESOLUTION * fastest;
        let others: Vec<_> = pairs.iter().filter(is_same).map(|(_, vector)| vector).collect();
        if let Some(iteration) = &mut iteration {
            pairs.push((rate, iteration.vector(rate, &others, RESOLUTION)));
            continue;
        }
        let shifted = matrix.map(Complex::from) - DMatrix::identity(n, n) * rate;
        let svd = shifted.try_svd(false, true, f64::EPSILON, 100_000)?;
        let repeats = others.len();
        // A repeated eigenvalue may have fewer vectors than repeats, as at critical damping.
        let has_own = svd.singular_values[n - 1 - repeats] <= RESOLUTION * svd.singular_values[0];
        pairs.push((rate, svd.v_t?.row(n - 1 - if has_own { repeats } else { 0 }).adjoint()));
    }
    Some(pairs)
}

/// Amplitudes with signs, and phases within a quarter turn, so that a normal mode has none.
fn shape(motion: &[Complex<f64>]) -> Vec<(f64, f64)> {
    let larger = |best: Complex<f64>, &z: &Complex<f64>| {
        if z.norm_sqr() > best.norm_sqr() * (1.0 + 1e-9) { z } else { best }
    };
    let largest = motion.iter().fold(Complex::from(1e-150), larger);
    let polar = |z: &Complex<f64>| {
        let [re, im] =
            [(z / largest).re, (z / largest).im].map(|part| if part.abs() < 1e-9 { 0.0 } else { part });
        let sign = if re < 0.0 { -1.0 } else { 1.0 };
        (sign * re.hypot(im), (sign * im + 0.0).atan2(sign * re))
    };
    motion.iter().map(polar).collect()
}
