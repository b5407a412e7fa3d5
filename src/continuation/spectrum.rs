//! The eigenvalues that decide whether a solution is stable.

use nalgebra::Complex;

/// A solution is stable unless some mode grows by more than this.
const STABLE: f64 = 1e-6;
/// A complex pair of a conservative system keeps within this of neutrality.
const NEUTRAL: f64 = 1e-8;

#[derive(Clone)]
pub struct Spectrum {
    /// The fastest growing first.
    pub values: Vec<Complex<f64>>,
    /// For the eigenvalues of a vector field, the rate that they are measured against. `None` for multipliers.
    pub rate: Option<f64>,
}

/// It changes at each bifurcation, and nowhere else.
#[derive(Clone, Copy, PartialEq)]
pub struct Signature {
    /// Whether an odd number of real values lie beyond that of a fold, and beyond that of a doubling.
    pub is_past_fold: bool,
    pub is_past_doubling: bool,
    pub unstable: usize,
}

impl Spectrum {
    /// Positive for a mode that grows.
    pub fn growth(&self, value: Complex<f64>) -> f64 {
        match self.rate {
            Some(rate) => value.re / rate,
            None => value.norm_sqr().sqrt() - 1.0,
        }
    }

    /// The margin for rounding in multipliers. A vector field's eigenvalues come with rounding already made zero.
    pub(super) fn margin(&self, of_multipliers: f64) -> f64 {
        if self.rate.is_none() { of_multipliers } else { 0.0 }
    }

    pub fn is_stable(&self) -> bool {
        self.values.iter().all(|&value| self.growth(value) <= self.margin(STABLE))
    }

    /// Whether no mode is neutral as along a continuous family of solutions.
    pub fn is_isolated(&self) -> bool {
        self.fold_offsets().all(|offset| offset.norm_sqr().sqrt() > self.margin(STABLE))
    }

    /// How far each value is from that at a fold.
    pub(super) fn fold_offsets(&self) -> impl Iterator<Item = Complex<f64>> {
        self.values.iter().map(|value| self.rate.map_or(value - 1.0, |rate| value / rate))
    }

    /// The same for a doubling, which a vector field's equilibria do not have.
    pub(super) fn doubling_offsets(&self) -> impl Iterator<Item = Complex<f64>> {
        let multipliers = if self.rate.is_none() { &self.values[..] } else { &[] };
        multipliers.iter().map(|value| -1.0 - value)
    }

    pub(super) fn unstable_values(&self) -> impl Iterator<Item = Complex<f64>> {
        let is_unstable = |&value: &Complex<f64>| {
            self.growth(value) > if value.im == 0.0 { 0.0 } else { self.margin(NEUTRAL) }
        };
        self.values.iter().copied().filter(is_unstable)
    }

    pub(super) fn signature(&self) -> Signature {
        let is_past = |offset: &Complex<f64>| offset.im == 0.0 && offset.re > 0.0;
        Signature {
            is_past_fold: self.fold_offsets().filter(is_past).count() % 2 == 1,
            is_past_doubling: self.doubling_offsets().filter(is_past).count() % 2 == 1,
            unstable: self.unstable_values().count(),
        }
    }
}
