//! One column, from a run and from a tighter one of the same trajectories: have its single values
//! converged, and has its distribution?

/// A value has converged within this share of the column's spread; with none, of its size.
const TOLERANCE: f64 = 0.01;

/// How far from a value of this column another may be.
///
/// Outliers can set the standard deviation, and then all the rest would agree with anything. So the spread is
/// no more than the distance from the median of that value, or of 68 in 100: for a normal column, its deviation.
fn tolerance(column: &[f64], rounding: f64) -> impl Fn(f64) -> f64 {
    let finite: Vec<f64> = column.iter().copied().filter(|value| value.is_finite()).collect();
    let ranked = |mut values: Vec<f64>, share: f64| {
        values.sort_by(f64::total_cmp);
        values.get((share * values.len() as f64) as usize).copied().unwrap_or(0.0)
    };
    let mean =
        |f: &dyn Fn(f64) -> f64| finite.iter().map(|&value| f(value) / finite.len() as f64).sum::<f64>();
    let (centre, median) = (mean(&|value| value), ranked(finite.clone(), 0.5));
    let deviation = mean(&|value| (value - centre).powi(2)).sqrt();
    let usual =
        ranked(finite.iter().map(|value| (value - median).abs()).filter(|&gap| gap > 0.0).collect(), 0.68);
    move |value| {
        let spread =
            if usual > 0.0 { deviation.min(usual.max((value - median).abs())) } else { median.abs() };
        (TOLERANCE * spread).max(64.0 * rounding * median.abs())
    }
}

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
    /// NaN stands for an empty cell or a failure, which counts as one more value unless both runs have it.
    /// `rounding` is the looser run's.
    pub fn new(name: String, loose: &[f64], tight: &[f64], rounding: f64) -> Self {
        // Or the time of a rare event would pass on the strength of its empty cells.
        let (loose, tight): (Vec<f64>, Vec<f64>) =
            loose.iter().zip(tight).filter(|(a, b)| !(a.is_nan() && b.is_nan())).unzip();
        let (allowed, count) = (tolerance(&tight, rounding), loose.len().max(1) as f64);
        let agreeing = loose.iter().zip(&tight).filter(|&(a, &b)| (a - b).abs() <= allowed(b)).count();
        let [loose_sorted, tight_sorted] = [&loose, &tight].map(|values| {
            let mut sorted: Vec<f64> =
                values.iter().map(|&value| if value.is_nan() { f64::INFINITY } else { value }).collect();
            sorted.sort_by(f64::total_cmp);
            sorted
        });
        // Values that agree must not count as apart, or any pile-up at one value would.
        let lead = |ahead: &[f64], behind: &[f64]| {
            let gap = |(k, &value): (usize, &f64)| {
                (k + 1).saturating_sub(behind.partition_point(|&other| other <= value + allowed(value)))
            };
            ahead.iter().enumerate().map(gap).max().unwrap_or(0) as f64 / count
        };
        Self {
            name,
            agreeing: if loose.is_empty() { 1.0 } else { agreeing as f64 / count },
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

#[cfg(test)]
mod tests {
    use super::*;

    fn has_converged(tight: impl Fn(f64) -> f64, error: f64) -> bool {
        let tight: Vec<f64> = (0..200).map(|k| tight(f64::from(k) / 200.0)).collect();
        let loose: Vec<f64> = tight.iter().map(|value| value * (1.0 + error)).collect();
        Convergence::new(String::new(), &loose, &tight, 1e-16).of_values()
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
        assert_eq!(Convergence::new(String::new(), &loose, &tight, 1e-16).of_distribution(), None);
        assert!(has_converged(|_| f64::NAN, 0.2) && has_converged(|_| 3.0, 1e-3));
    }
}
