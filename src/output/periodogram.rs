//! The power spectrum of evenly spaced values.

use std::f64::consts::TAU;

use realfft::RealFftPlanner;

const MIN_ROWS: usize = 16;
/// A spectrum reaches a little beyond the frequencies that hold all but this share of the power.
pub const NEGLIGIBLE: f64 = 1e-5;
const BEYOND: f64 = 1.3;
/// Two spectra are compared in bands of this many frequencies. A band is unmatched if it has this many times the power that the
/// other has around it, beside the rounding errors of f32.
const BAND: f64 = 16.0;
const MISMATCH: f64 = 4.0;
const ROUNDING: f64 = 1e-6;

/// A one-sided spectral density.
pub struct Spectrum {
    /// From the frequency 0 on, `step` apart.
    pub densities: Vec<f32>,
    /// The density that counts as 1 in those, so that f32 holds them in any units.
    pub peak: f64,
    pub step: f64,
    /// The frequency below which nearly all its power lies.
    pub reach: f64,
    /// The largest size of a value.
    largest: f64,
}

impl Spectrum {
    /// Of values that are `interval` apart, less their mean, through a Hann window.
    pub fn new(values: &[f64], interval: f64, planner: &mut RealFftPlanner<f64>) -> Option<Self> {
        let count = values.len();
        if count < MIN_ROWS || !values.iter().all(|value| value.is_finite()) {
            return None;
        }
        let window: Vec<f64> =
            (0..count).map(|k| 0.5 - 0.5 * (TAU * k as f64 / count as f64).cos()).collect();
        let mean = values.iter().zip(&window).map(|(value, weight)| value * weight).sum::<f64>()
            / window.iter().sum::<f64>();
        // With twice the frequencies, a peak between two of them loses 8% at most.
        let transform = planner.plan_fft_forward((2 * count).next_power_of_two());
        let mut input = transform.make_input_vec();
        for ((slot, value), weight) in input.iter_mut().zip(values).zip(&window) {
            *slot = (value - mean) * weight;
        }
        let mut output = transform.make_output_vec();
        transform.process(&mut input, &mut output).ok()?;
        let scale = 2.0 * interval / window.iter().map(|weight| weight * weight).sum::<f64>();
        let densities: Vec<f64> = output.iter().map(|term| scale * term.norm_sqr()).collect();
        let peak = densities.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let mut tail = NEGLIGIBLE * densities.iter().sum::<f64>();
        let last = densities.iter().rposition(|density| {
            tail -= density;
            tail < 0.0
        });
        let step = (interval * transform.len() as f64).recip();
        let reach =
            (BEYOND * last.unwrap_or(0).max(MIN_ROWS) as f64).min((densities.len() - 1) as f64) * step;
        Some(Self {
            densities: densities.iter().map(|density| (density / peak) as f32).collect(),
            peak,
            step,
            reach,
            largest: values.iter().fold(0.0, |largest, value| value.abs().max(largest)),
        })
    }

    /// Keeps the frequencies up to `highest`, and of neighbours among those the greatest, until at most `count` are left.
    pub fn reduce(&mut self, highest: f64, count: usize) {
        self.densities.truncate(((highest / self.step) as usize).saturating_add(2));
        let merged = self.densities.len().div_ceil(count);
        let greatest =
            |k: usize| self.greatest((k as f64 - 0.5) * merged as f64, (k as f64 + 0.5) * merged as f64);
        self.densities =
            (0..self.densities.len().div_ceil(merged)).map(|k| greatest(k).unwrap_or(0.0)).collect();
        self.step *= merged as f64;
    }

    /// Between two positions among the frequencies, or else at the nearest one.
    pub fn greatest(&self, from: f64, to: f64) -> Option<f32> {
        let between = self
            .densities
            .get(from.ceil() as usize..self.densities.len().min(to.ceil() as usize))
            .unwrap_or_default();
        between
            .iter()
            .copied()
            .reduce(f32::max)
            .or(self.densities.get(from.midpoint(to).round() as usize).copied())
    }

    /// The power in each band of this width.
    fn bands(&self, width: f64) -> Vec<f64> {
        let band_of = |k: usize| (k as f64 * self.step / width) as usize;
        let mut powers = vec![0.0; band_of(self.densities.len()) + 1];
        for (k, &density) in self.densities.iter().enumerate() {
            powers[band_of(k)] += f64::from(density) * self.peak * self.step;
        }
        powers
    }

    /// Whether a spectrum of the same motion, from rows at another rate, has its power at the same frequencies. An alias
    /// moves with the rate.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let width = BAND * self.step.max(other.step);
        let [own, others] = [self.bands(width), other.bands(width)];
        let unmatched = |one: &[f64], other: &[f64]| {
            let around = |k: usize| other.iter().skip(k.saturating_sub(1)).take(3).sum::<f64>();
            one.iter()
                .enumerate()
                .filter(|&(k, &power)| power > MISMATCH * around(k))
                .map(|(_, power)| power)
                .sum::<f64>()
        };
        let total = own.iter().sum::<f64>().max(others.iter().sum());
        let rounding = (ROUNDING * self.largest).powi(2);
        unmatched(&own, &others) + unmatched(&others, &own) <= NEGLIGIBLE * total + rounding
    }
}
