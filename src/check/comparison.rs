//! One column, from a run and from a tighter one of the same trajectories: have its single values
//! converged, and has its distribution?

/// A value has converged within this share of the column's spread; with none, of its size.
const TOLERANCE: f64 = 0.01;
/// A spread of less than this share of a column's scale is rounding, even in f64.
const NOISE: f64 = 1e-11;
/// A spread that tightening divides by this much was the run's error.
const SHRINKING: f64 = 8.0;

/// The value below which this share of the values lie; 0 if there are none.
fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get((share * values.len() as f64) as usize).copied().unwrap_or(0.0)
}

/// How far from a value of one column another may be, and still agree.
struct Tolerance {
    median: f64,
    standard_deviation: f64,
    /// The 68th percentile of the distances from the median that are not zero. For a normal column it is the
    /// standard deviation, but outliers cannot inflate it.
    robust_deviation: f64,
    rounding: f64,
}

impl Tolerance {
    fn new(column: &[f64], rounding: f64) -> Self {
        let finite: Vec<f64> = column.iter().copied().filter(|value| value.is_finite()).collect();
        let count = finite.len() as f64;
        let mean: f64 = finite.iter().map(|value| value / count).sum();
        let variance: f64 = finite.iter().map(|value| (value - mean).powi(2) / count).sum();
        let median = quantile(finite.clone(), 0.5);
        let distances = finite.iter().map(|value| (value - median).abs()).filter(|&distance| distance > 0.0);
        let robust_deviation = quantile(distances.collect(), 0.68);
        Self { median, standard_deviation: variance.sqrt(), robust_deviation, rounding }
    }

    /// Where an event pins a column, or a motion dies away, the values differ only by their errors. Their spread is then
    /// no yardstick, and `scale` takes its place: the size of the quantity along a trajectory.
    fn unless_pinned(mut self, loose: &Self, scale: f64) -> Self {
        let shrinks = loose.robust_deviation <= TOLERANCE * scale
            && SHRINKING * self.robust_deviation <= loose.robust_deviation;
        let is_constant = self.robust_deviation == 0.0 && self.median.abs() > NOISE * scale;
        if !is_constant && (self.robust_deviation <= NOISE * scale || shrinks) {
            self.robust_deviation = self.robust_deviation.max(scale);
            self.standard_deviation = self.standard_deviation.max(scale);
        }
        self
    }

    /// The spread is min(standard deviation, max(robust deviation, |value - median|)).
    /// With the standard deviation alone, a few outliers would let all the rest agree with anything.
    fn at(&self, value: f64) -> f64 {
        let spread = if self.robust_deviation > 0.0 {
            self.standard_deviation.min(self.robust_deviation.max((value - self.median).abs()))
        } else {
            self.median.abs()
        };
        (TOLERANCE * spread).max(64.0 * self.rounding * self.median.abs())
    }

    /// The most values by which one sorted list's cumulative count leads another's.
    /// Values that agree do not count as apart, or any pile-up at one value would.
    fn largest_lead(&self, ahead: &[f64], behind: &[f64]) -> usize {
        let mut lead = 0;
        for (k, &value) in ahead.iter().enumerate() {
            let reached = behind.partition_point(|&other| other <= value + self.at(value));
            lead = lead.max((k + 1).saturating_sub(reached));
        }
        lead
    }
}

/// In ascending order, with NaN as infinity.
fn sorted(values: &[f64]) -> Vec<f64> {
    let mut sorted: Vec<f64> =
        values.iter().map(|&value| if value.is_nan() { f64::INFINITY } else { value }).collect();
    sorted.sort_by(f64::total_cmp);
    sorted
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Comparison {
    pub name: String,
    /// The share of trajectories whose values agree.
    pub agreeing: f64,
    /// The largest gap between the two cumulative distributions (Kolmogorov and Smirnov's statistic),
    /// and the gap that two samples of one distribution stay within 99 times in 100.
    pub distance: f64,
    pub allowed_distance: f64,
}

impl Comparison {
    /// NaN stands for an empty cell or a failure, which counts as one more value unless both runs have it.
    /// `rounding` is the looser run's, and `scale` is the size of the column's quantity along a trajectory.
    pub fn new(name: String, loose: &[f64], tight: &[f64], rounding: f64, scale: f64) -> Self {
        // Or the time of a rare event would pass on the strength of its empty cells.
        let (loose, tight): (Vec<f64>, Vec<f64>) =
            loose.iter().zip(tight).filter(|(a, b)| !(a.is_nan() && b.is_nan())).unzip();
        let tolerance =
            Tolerance::new(&tight, rounding).unless_pinned(&Tolerance::new(&loose, rounding), scale);
        let count = loose.len().max(1) as f64;
        let agreeing = loose.iter().zip(&tight).filter(|&(a, &b)| (a - b).abs() <= tolerance.at(b)).count();
        let loose = sorted(&loose);
        let tight = sorted(&tight);
        let lead = tolerance.largest_lead(&loose, &tight).max(tolerance.largest_lead(&tight, &loose));
        Self {
            name,
            agreeing: if loose.is_empty() { 1.0 } else { agreeing as f64 / count },
            distance: lead as f64 / count,
            allowed_distance: (-(0.01f64 / 2.0).ln() / count).sqrt(),
        }
    }

    /// For numbers that name categories, and so agree only if they are equal. Some trajectory must have one.
    pub fn of_labels(name: String, loose: &[f64], tight: &[f64]) -> Self {
        let pairs = loose.iter().zip(tight).filter(|(a, b)| !(a.is_nan() && b.is_nan()));
        let agreeing = pairs.clone().filter(|(a, b)| a == b).count() as f64 / pairs.count() as f64;
        Self { agreeing, ..Self::new(name, loose, tight, 0.0, 0.0) }
    }

    pub fn values_have_converged(&self) -> bool {
        self.agreeing >= 0.9
    }

    /// `None` if the values have not converged and there are too few to judge a distribution by.
    pub fn distribution_has_converged(&self) -> Option<bool> {
        (self.allowed_distance < 0.25 || self.values_have_converged())
            .then_some(self.distance <= self.allowed_distance)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has_converged(tight: impl Fn(f64) -> f64, error: f64) -> bool {
        let tight: Vec<f64> = (0..200).map(|k| tight(f64::from(k) / 200.0)).collect();
        let loose: Vec<f64> = tight.iter().map(|value| value * (1.0 + error)).collect();
        Comparison::new(String::new(), &loose, &tight, 1e-16, 1.0).values_have_converged()
    }

    #[test]
    fn a_pinned_column_is_judged_by_its_scale() {
        let noisy =
            |centre: f64, size: f64| (0..200).map(|k| centre + size * f64::from(k).sin()).collect::<Vec<_>>();
        let agrees = |loose: &[f64], tight: &[f64]| {
            Comparison::new(String::new(), loose, tight, 1e-16, 1.0).values_have_converged()
        };
        for centre in [0.0, 0.3] {
            assert!(agrees(&noisy(centre, 1e-7), &noisy(centre, 1e-16)));
            assert!(agrees(&noisy(centre, 1e-4), &noisy(centre, 1e-6)));
            assert!(!agrees(&noisy(centre + 0.1, 1e-7), &noisy(centre, 1e-16)));
        }
        // A fine spread that the looser run has lost is real.
        assert!(!agrees(&noisy(0.3, 0.0), &noisy(0.3, 1e-8)));
    }

    #[test]
    fn neither_empty_cells_nor_outliers_excuse_the_rest() {
        let columns: [fn(f64) -> f64; 3] = [
            |u| if u < 0.05 { u } else { f64::NAN },
            |u| (80.0 * u).exp(),
            |u| if u == 0.0 { 1e9 } else { u },
        ];
        for column in columns {
            assert!(has_converged(column, 1e-4) && !has_converged(column, 0.2));
        }
        let [loose, tight] = [1.0, 2.0].map(|rare| [vec![f64::NAN; 990], vec![rare; 10]].concat());
        assert_eq!(
            Comparison::new(String::new(), &loose, &tight, 1e-16, 1.0).distribution_has_converged(),
            None
        );
        assert!(has_converged(|_| f64::NAN, 0.2) && has_converged(|_| 3.0, 1e-3));
    }
}
