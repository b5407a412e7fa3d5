//! Whether the residuals are the noise that the errors assume.

use super::sensors::SensorProfile;
use super::triangle::dot;
use crate::measurements::Sensor;

/// A sensor is unexplained if its residuals pass its noise by this share of its spread. Where the study states the noise,
/// the lesser share is enough, once they are this many times that noise.
const UNEXPLAINED: f64 = 0.2;
const UNEXPLAINED_WITH_SIGMA: f64 = 0.05;
const FAR_ABOVE_SIGMA: f64 = 3.0;
/// Residuals of this share of the spread leave half of the variance.
const HALF_THE_VARIANCE: f64 = 0.7;
/// A search through all frequencies seldom lowers the chi-squared of pure noise by this much.
const SIGNIFICANT: f64 = 50.0;
/// Errors that would change by less than this factor are left as they are.
const MIN_WIDENING: f64 = 1.2;
const MAX_LAG: usize = 2000;
/// Residuals alternate if each has at least this negative correlation with one of the next few.
const MIN_ALTERNATION: f64 = 0.2;
const ALTERNATING_LAGS: usize = 3;

/// One sensor's residuals in all recordings.
pub struct Residuals {
    pub rms: f64,
    /// The noise as the data show it or, if that is more, as the study states it.
    pub noise: f64,
    /// The correlation of each residual with the next.
    pub correlation: f64,
    /// How many residuals are worth one independent one: the integrated autocorrelation time, or 1 if chance explains it.
    pub correlation_time: f64,
    /// Their root mean square over the stated noise, if chance does not explain it, and otherwise 1.
    pub excess: f64,
    /// The same for the worst recording over all, with that recording's position.
    pub worst_recording: Option<(usize, f64)>,
    /// Whether they alternate, as a motion does that is nearly too fast for its samples.
    pub is_alternating: bool,
    spread: f64,
    sigma: Option<f64>,
    count: f64,
}

impl Residuals {
    pub fn new(recordings: &[&[f64]], sensor: &Sensor, profile: &SensorProfile) -> Self {
        let count = recordings.iter().map(|residuals| residuals.len()).sum::<usize>() as f64;
        let products = |lag: usize| {
            let long_enough = recordings.iter().filter(|residuals| residuals.len() > lag);
            long_enough
                .map(|residuals| dot(&residuals[lag..], &residuals[..residuals.len() - lag]))
                .sum::<f64>()
        };
        let squares = products(0);
        let rms = (squares / count).sqrt();
        let correlation = if squares > 0.0 { products(1) / squares } else { 0.0 };
        let mut correlation_time = 1.0;
        // Residuals at the level of the solver's errors are smooth, and say nothing of the noise.
        let are_large = rms > 0.1 * sensor.sigma.unwrap_or(profile.least_sigma());
        let chance = 3.0 / count.sqrt();
        if are_large && correlation > chance {
            // The sum stops at the first correlation that is not positive (Geyer, Statistical Science 7, 1992).
            let correlations = (1..=MAX_LAG).map(|lag| products(lag) / squares);
            correlation_time += 2.0 * correlations.take_while(|&correlation| correlation > 0.0).sum::<f64>();
        }
        let excess = sensor.sigma.map(|sigma| rms / sigma).filter(|&ratio| ratio > by_chance(count));
        let opposite = (1..=ALTERNATING_LAGS).map(|lag| -products(lag) / squares).fold(0.0, f64::max);
        let is_alternating = are_large && opposite > (1.5 * chance).max(MIN_ALTERNATION);
        // The differences of the data take such a motion for noise.
        let white =
            if is_alternating { profile.noise.min(rms * (1.0 - opposite).sqrt()) } else { profile.noise };
        let ratios = recordings.iter().enumerate().filter_map(|(k, residuals)| {
            let own_count = residuals.len() as f64;
            let ratio = (dot(residuals, residuals) / own_count).sqrt() / rms;
            (are_large && ratio > by_chance(own_count).max(MIN_WIDENING)).then_some((k, ratio))
        });
        Self {
            rms,
            noise: white.max(sensor.sigma.unwrap_or(profile.least_sigma())),
            worst_recording: ratios.max_by(|a, b| a.1.total_cmp(&b.1)),
            is_alternating,
            correlation,
            correlation_time,
            excess: excess.unwrap_or(1.0),
            spread: profile.spread,
            sigma: sensor.sigma,
            count,
        }
    }

    /// Whether they are as small as any model could make them.
    pub fn are_noise(&self) -> bool {
        self.rms <= 1.1 * by_chance(self.count) * self.noise
            && self.correlation_time < MIN_WIDENING.powi(2)
            && self.worst_recording.is_none()
    }

    pub fn share_of_spread(&self) -> f64 {
        self.rms / self.spread
    }

    pub fn are_unexplained(&self) -> bool {
        let beyond_noise = (self.rms.powi(2) - self.noise.powi(2)).max(0.0).sqrt() / self.spread;
        let is_far_above_sigma = self.sigma.is_some() && self.rms > FAR_ABOVE_SIGMA * self.noise;
        (self.rms > 1.1 * by_chance(self.count) * self.noise && beyond_noise > UNEXPLAINED)
            || (is_far_above_sigma && beyond_noise > UNEXPLAINED_WITH_SIGMA)
    }

    /// Whether the model accounts for less than half of the column's variance, and noise may not be the rest. A motion that
    /// is faster than its samples looks like noise. It shows in a model that explains no more than chance would, or that
    /// explains a part of the supposed noise.
    pub fn are_most_of_the_data(&self) -> bool {
        let is_significant = -2.0 * self.count * self.share_of_spread().ln() > SIGNIFICANT;
        let is_all_noise = is_significant && self.rms * by_chance(self.count) > self.noise;
        let is_stated = self.sigma.is_some() && self.excess == 1.0;
        self.share_of_spread() > HALF_THE_VARIANCE && !is_stated && !is_all_noise
    }

    /// The factor by which they make the errors too small.
    pub fn widening(&self) -> f64 {
        let widening =
            self.excess * self.correlation_time.sqrt() * self.worst_recording.map_or(1.0, |(_, ratio)| ratio);
        if widening < MIN_WIDENING { 1.0 } else { widening }
    }
}

/// The factor by which the root mean square of this many normal numbers seldom passes their standard deviation.
fn by_chance(count: f64) -> f64 {
    1.0 + 3.0 / count.sqrt()
}
