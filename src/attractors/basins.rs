//! How intricate the basins on a grid of two starts are. Trajectories without an attractor count as one more basin.

use serde::{Deserialize, Serialize};

/// The side of a box, in cells.
const BOX: usize = 5;
/// The distances, in cells, at which pairs are compared.
const DISTANCES: [usize; 4] = [1, 2, 4, 8];

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct BasinMeasures {
    /// The mean Gibbs entropy of a box (Daza et al. 2016). `None` if the grid holds no box.
    pub entropy: Option<f64>,
    /// The same over the boxes that hold several basins.
    pub boundary_entropy: Option<f64>,
    /// The share of the pairs of starts that end differently grows with this power of their distance.
    pub uncertainty_exponent: Option<f64>,
}

fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().fold(0.0, |sum, value| sum + value) / values.len() as f64)
}

impl BasinMeasures {
    /// `labels` has the grid's rows, each of `columns` cells.
    pub fn new(labels: &[u16], columns: usize) -> Self {
        let mut entropies = Vec::new();
        for rows in labels.chunks_exact(BOX * columns) {
            for left in (0..columns / BOX).map(|k| k * BOX) {
                entropies.push(entropy(rows.chunks(columns).flat_map(|row| &row[left..left + BOX])));
            }
        }
        let on_boundary: Vec<f64> = entropies.iter().copied().filter(|&entropy| entropy > 0.0).collect();
        Self {
            entropy: mean(&entropies),
            boundary_entropy: mean(&on_boundary),
            uncertainty_exponent: uncertainty_exponent(labels, columns),
        }
    }
}

fn entropy<'a>(labels: impl Iterator<Item = &'a u16>) -> f64 {
    let mut labels: Vec<u16> = labels.copied().collect();
    labels.sort_unstable();
    let shares = labels.chunk_by(|a, b| a == b).map(|same| same.len() as f64 / labels.len() as f64);
    shares.map(|share| share * share.recip().ln()).sum()
}

/// The slope of a line through the logarithms, by least squares. `None` without a boundary, or on a very small grid.
fn uncertainty_exponent(labels: &[u16], columns: usize) -> Option<f64> {
    let rows = labels.len() / columns;
    let mut log_distances = Vec::new();
    let mut log_shares = Vec::new();
    for distance in DISTANCES {
        // Pairs that span much of the grid say nothing of its boundaries' fine structure.
        if rows.min(columns) < distance * if distance <= 2 { 4 } else { 32 } {
            break;
        }
        let across = labels.chunks(columns).flat_map(|row| row.iter().zip(&row[distance..]));
        let down = labels.iter().zip(&labels[distance * columns..]);
        let pairs = rows * (columns - distance) + (rows - distance) * columns;
        let uncertain = across.chain(down).filter(|(a, b)| a != b).count();
        log_distances.push((distance as f64).ln());
        log_shares.push((uncertain as f64 / pairs as f64).ln());
    }
    let centre = mean(&log_distances)?;
    let covariance: f64 = log_distances.iter().zip(&log_shares).map(|(x, y)| (x - centre) * y).sum();
    let variance: f64 = log_distances.iter().map(|x| (x - centre).powi(2)).sum();
    Some(covariance / variance).filter(|slope| slope.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn measures(side: usize, mut label: impl FnMut(usize, usize) -> u16) -> BasinMeasures {
        let labels: Vec<u16> = (0..side * side).map(|k| label(k / side, k % side)).collect();
        BasinMeasures::new(&labels, side)
    }

    #[test]
    fn a_straight_boundary_has_its_closed_form() {
        let found = measures(500, |_, column| u16::from(column < 252));
        let mixed = -0.4 * 0.4f64.ln() - 0.6 * 0.6f64.ln();
        assert!((found.boundary_entropy.unwrap() - mixed).abs() < 1e-12);
        assert!((found.entropy.unwrap() - mixed / 100.0).abs() < 1e-12);
        assert!((found.uncertainty_exponent.unwrap() - 1.0).abs() < 0.01);
    }

    #[test]
    fn riddled_basins_have_an_exponent_of_zero() {
        let mut random = fastrand::Rng::with_seed(2);
        assert!(measures(300, |_, _| random.u16(0..3)).uncertainty_exponent.unwrap().abs() < 0.01);
    }

    #[test]
    fn one_basin_has_no_boundary() {
        let found = measures(20, |_, _| 1);
        assert_eq!(
            [found.entropy, found.boundary_entropy, found.uncertainty_exponent],
            [Some(0.0), None, None]
        );
    }
}
