//! The conserved quantities that would make equilibria a continuum, were each not held at its starting value.

use nalgebra::DMatrix;

use crate::expr::Expr;
use crate::orbits::Frame;
use crate::study::OpenMotion;

/// An entry that elimination leaves this small is rounding.
const ROUNDING: f64 = 1e-12;
/// A weight this near a whole number of parts is that fraction, so that equal totals come out equal.
const PARTS: f64 = 5040.0;

/// The momenta and the sums, in terms of the state and the parameters. The energy is stationary at an equilibrium, so it
/// is not among them.
pub fn conserved(motion: &OpenMotion, frame: &Frame) -> Vec<Expr> {
    let mut quantities = motion.conserved[usize::from(motion.conserves_energy)..].to_vec();
    if motion.problem.ode.system().constraints.is_empty() {
        quantities.extend(sums(motion, frame));
    }
    quantities
}

/// Gauss-Jordan elimination with complete pivoting among the first `columns`. Returns each pivot's row and column.
pub fn eliminate(matrix: &mut DMatrix<f64>, columns: usize, negligible: f64) -> Vec<[usize; 2]> {
    let mut pivots = Vec::new();
    let mut open: Vec<usize> = (0..matrix.nrows()).collect();
    loop {
        let entries = open.iter().flat_map(|&row| (0..columns).map(move |column| (row, column)));
        let largest = entries.max_by(|&a, &b| matrix[a].abs().total_cmp(&matrix[b].abs()));
        let Some((row, column)) = largest.filter(|&at| matrix[at].abs() > negligible) else { return pivots };
        let unit = matrix.row(row) / matrix[(row, column)];
        for mut other in matrix.row_iter_mut() {
            let multiple = &unit * other[column];
            other -= multiple;
        }
        matrix.set_row(row, &unit);
        open.retain(|&other| other != row);
        pivots.push([row, column]);
    }
}

/// The sums of components, with fixed weights, whose rates vanish at random states: a reaction's totals of atoms, say.
fn sums(motion: &OpenMotion, frame: &Frame) -> Vec<Expr> {
    let g = &*motion.problem.graph;
    let n = frame.free.len();
    let mut rates = motion.rates_of(&frame.free);
    let mut random = fastrand::Rng::with_seed(0);
    let mut samples: Vec<f64> = Vec::new();
    let tried = motion.tried_parameters();
    for (trial, parameters) in tried.iter().cycle().take(4 * n + 48).enumerate() {
        // Sizes vary, so that a slow term shows beside a fast one; and signs, so that each side of a switch does.
        let spread = [0.0, 2.0, 6.0][trial % 3];
        let mut value = |size: &f64| {
            let sign = if trial % 5 < 2 && random.bool() { -1.0 } else { 1.0 };
            sign * size * 3.0 * random.f64() * 10f64.powf(-spread * random.f64())
        };
        let state: Vec<f64> = frame.sizes.iter().map(&mut value).collect();
        rates.evaluate(&[&state[..], parameters].concat());
        if rates.outputs().all(f64::is_finite) {
            samples.extend(rates.outputs());
        }
    }
    if n == 0 || samples.len() < n * (n + 8) {
        return Vec::new();
    }
    let mut matrix = DMatrix::from_row_slice(samples.len() / n, n, &samples);
    let units: Vec<f64> = matrix.column_iter().map(|rates| rates.amax().max(f64::MIN_POSITIVE)).collect();
    for (mut rates, &unit) in matrix.column_iter_mut().zip(&units) {
        rates /= unit;
    }
    for mut sample in matrix.row_iter_mut() {
        sample /= sample.amax().max(f64::MIN_POSITIVE);
    }
    let pivots = eliminate(&mut matrix, n, ROUNDING);

    let components = motion.problem.ode.own_components();
    let sum = |last: usize| {
        let term = |&[row, column]: &[usize; 2]| {
            let share = matrix[(row, last)];
            let weight =
                if share.abs() > 1e3 * ROUNDING { -share * units[last] / units[column] } else { 0.0 };
            let fraction = (weight * PARTS).round() / PARTS;
            let weight = if (fraction - weight).abs() <= 1e-9 * weight.abs() { fraction } else { weight };
            g.scale(weight, components[frame.free[column]])
        };
        g.add(g.sum(pivots.iter().map(term)), components[frame.free[last]])
    };
    (0..n).filter(|&k| pivots.iter().all(|&[_, column]| column != k)).map(sum).collect()
}
