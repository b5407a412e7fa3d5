//! A line in the spectrum of the residuals: an oscillation that the fit has missed, however far below the noise it lies.

use std::f64::consts::{LN_2, TAU};

use realfft::RealFftPlanner;

use super::sensors::SensorProfile;
use super::triangle::dot;
use crate::measurements::{Fit, Unknown};

const MIN_OBSERVATIONS: usize = 32;
/// The residuals are gathered into bins of half their usual spacing, and at most this many.
const MAX_BINS: usize = 1 << 20;
/// The transform is this many times as long as the bins, so that no line falls between its frequencies.
const PADDING: usize = 3;
/// A line must stand above this many independent frequencies around it, where they stand this far above white noise.
const NEIGHBOURS: f64 = 64.0;
const COLOURED: f64 = 1.5;
/// A slower line may be the top of a drift.
const MIN_CYCLES: f64 = 3.0;
/// Noise gives a line of this surprise in about one fit of 20, and of the greater in one of 1,000.
const WORTH_A_SEARCH: f64 = 4.0;
const CERTAIN: f64 = 8.0;

#[derive(Clone, Copy)]
pub struct Line {
    pub sensor: usize,
    pub period: f64,
    /// Its power over the noise's, less the logarithm of the count of frequencies (Scargle, ApJ 263, 1982).
    surprise: f64,
}

impl Line {
    /// The strongest, if it is worth a search. `residuals` are by recording and sensor.
    pub fn strongest(fit: &Fit, profiles: &[SensorProfile], residuals: &[Vec<Vec<f64>>]) -> Option<Self> {
        let mut planner = RealFftPlanner::new();
        let chances = (0.5 * fit.observations() as f64).ln();
        let mut lines = Vec::new();
        for (series, of_recording) in fit.recordings.iter().zip(residuals) {
            for (sensor, residuals) in of_recording.iter().enumerate() {
                // Residuals at the level of the solver's errors follow the motion.
                let least = residuals.len() as f64 * profiles[sensor].least_sigma().powi(2);
                if residuals.len() < MIN_OBSERVATIONS || dot(residuals, residuals) <= least {
                    continue;
                }
                let times: Vec<f64> = series.observations(sensor).map(|(time, _)| time).collect();
                let peak = Periodogram::new(&times, residuals, &mut planner).and_then(|all| all.peak());
                lines.extend(peak.map(|(period, power)| Self { sensor, period, surprise: power - chances }));
            }
        }
        lines.retain(|line| line.surprise > WORTH_A_SEARCH);
        lines.into_iter().max_by(|a, b| a.surprise.total_cmp(&b.surprise))
    }

    pub fn is_certain(&self) -> bool {
        self.surprise > CERTAIN
    }

    /// Each unknown's position, with a value that it would have as this line's angular frequency, the square of that, its
    /// frequency or its period.
    pub fn values_of(&self, unknowns: &[Unknown]) -> Vec<(usize, f64)> {
        let angular = TAU / self.period;
        let mut values = Vec::new();
        for (k, Unknown { bounds: [low, high], .. }) in unknowns.iter().enumerate() {
            for value in [angular, angular * angular, self.period.recip(), self.period] {
                if (low..=high).contains(&&value) {
                    values.push((k, value));
                }
            }
        }
        values
    }
}

struct Periodogram {
    /// Up to half the usual rate of the samples. White noise has a mean power of 1.
    powers: Vec<f64>,
    /// The period of the second of those, and the time that the samples span.
    longest_period: f64,
    duration: f64,
}

impl Periodogram {
    fn new(times: &[f64], values: &[f64], planner: &mut RealFftPlanner<f64>) -> Option<Self> {
        let mut gaps: Vec<f64> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
        gaps.retain(|&gap| gap > 0.0);
        gaps.sort_by(f64::total_cmp);
        let width = 0.5 * gaps.get(gaps.len() / 2)?;
        let bin_of = |time: f64| ((time - times[0]) / width).round() as usize;
        // Long gaps must not make the transform far larger than the data.
        let most = MAX_BINS.min(256 * times.len());
        let count = times.partition_point(|&time| bin_of(time) < most);
        let bins = bin_of(times[count - 1]) + 1;
        let transform = planner.plan_fft_forward((PADDING * bins).next_power_of_two());
        let mut binned = transform.make_input_vec();
        for (&time, value) in times[..count].iter().zip(values) {
            binned[bin_of(time)] += value;
        }
        let mut spectrum = transform.make_output_vec();
        transform.process(&mut binned, &mut spectrum).ok()?;
        let squares = dot(&values[..count], &values[..count]);
        Some(Self {
            powers: spectrum[..=transform.len() / 4].iter().map(|term| term.norm_sqr() / squares).collect(),
            longest_period: width * transform.len() as f64,
            duration: width * bins as f64,
        })
    }

    /// The period that stands highest above its neighbours, and its power over theirs.
    fn peak(&self) -> Option<(f64, f64)> {
        let per_cycle = self.longest_period / self.duration;
        let first = (MIN_CYCLES * per_cycle) as usize;
        let searched = self.powers.get(first..).filter(|powers| !powers.is_empty())?;
        let blocks = (searched.len() as f64 / (NEIGHBOURS * per_cycle)).max(1.0) as usize;
        let block = searched.len().div_ceil(blocks);
        let mut peaks = Vec::new();
        for (k, powers) in searched.chunks(block).enumerate() {
            let mut sorted = powers.to_vec();
            sorted.sort_by(f64::total_cmp);
            let mean = sorted[sorted.len() / 2] / LN_2;
            let highest = sorted[sorted.len() - 1];
            let position = first + k * block + powers.iter().position(|&power| power == highest)?;
            let noise = if mean > COLOURED { mean } else { 1.0 };
            peaks.push((self.longest_period / position as f64, highest / noise));
        }
        peaks.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))
    }
}
