//! One column, from a run and from a tighter one of the same trajectories: have its single values
//! converged, and has its distribution?

/// A value has converged within this share of the column's standard deviation; with none, of its size.
const TOLERANCE: f64 = 0.01;

#[derive(Clone)]
pub struct Convergence {
    pub name: String,
    /// The share of trajectories whose values agree.
    pub agreeing: f64,
    /// The largest gap between the two cumulative distributions (Kolmogorov and Smirnov's statistic),
    /// and the gap that two samples of one distribution stay within 99 times in 100.
    pub distance: f64,
    pub allowed_distance: f64,
}

impl Convergence {
    /// NaN stands for an empty cell or a failure, which counts as one more value. `rounding` is the looser run's.
    pub fn new(name: String, loose: &[f64], tight: &[f64], rounding: f64) -> Self {
        let (finite, count) = (|| tight.iter().filter(|value| value.is_finite()), loose.len() as f64);
        let mean = |f: &dyn Fn(f64) -> f64| {
            finite().map(|&value| f(value)).sum::<f64>() / finite().count().max(1) as f64
        };
        let centre = mean(&|value| value);
        let spread = mean(&|value| (value - centre).powi(2)).sqrt();
        let allowed = (TOLERANCE * if spread > 0.0 { spread } else { centre.abs() })
            .max(64.0 * rounding * centre.abs());
        let agrees = |(a, b): &(&f64, &f64)| (*a - *b).abs() <= allowed || (a.is_nan() && b.is_nan());
        let [loose_sorted, tight_sorted] = [loose, tight].map(|values| {
            let mut sorted: Vec<f64> =
                values.iter().map(|&value| if value.is_nan() { f64::INFINITY } else { value }).collect();
            sorted.sort_by(f64::total_cmp);
            sorted
        });
        // Values that agree must not count as apart, or any pile-up at one value would.
        let lead = |ahead: &[f64], behind: &[f64]| {
            let gap = |(k, &value): (usize, &f64)| {
                (k + 1).saturating_sub(behind.partition_point(|&other| other <= value + allowed))
            };
            ahead.iter().enumerate().map(gap).max().unwrap_or(0) as f64 / count
        };
        Self {
            name,
            agreeing: loose.iter().zip(tight).filter(agrees).count() as f64 / count,
            distance: lead(&loose_sorted, &tight_sorted).max(lead(&tight_sorted, &loose_sorted)),
            allowed_distance: (-(0.01f64 / 2.0).ln() / count).sqrt(),
        }
    }

    pub fn of_values(&self) -> bool {
        self.agreeing >= 0.9
    }

    /// `None` if the values have not converged and there are too few to judge a distribution by.
    pub fn of_distribution(&self) -> Option<bool> {
        (self.allowed_distance < 0.25 || self.of_values()).then_some(self.distance <= self.allowed_distance)
    }
}
