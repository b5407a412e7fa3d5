//! How far a scale reaches.

/// The share of the values at each end that may be outliers.
const OUTER_SHARE: f64 = 0.01;
/// Values that differ by less than this share of their size are one value with its rounding errors.
const ROUNDING: f64 = 1e-4;
/// Data narrower than this share of an overlay's distance from it is one point, which no stretching can hide.
const POINT_LIKE: f64 = 1e-4;

/// The first value at which the weights so far add up to more than `weight`.
fn first_past<'v>(values: impl Iterator<Item = &'v (f64, f64)>, mut weight: f64) -> Option<f64> {
    for &(value, own) in values {
        weight -= own;
        if weight < 0.0 {
            return Some(value);
        }
    }
    None
}

/// From the least to the greatest of some finite values, each with its weight, less the outliers. Those are the few that
/// lie beyond all the rest by more than `fence` times the range of the rest.
pub fn typical_range(mut values: Vec<(f64, f64)>, fence: f64) -> Option<(f64, f64)> {
    values.retain(|&(value, weight)| value.is_finite() && weight > 0.0);
    values.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let outer = OUTER_SHARE * values.iter().map(|&(_, weight)| weight).sum::<f64>();
    let low = first_past(values.iter(), outer)?;
    let high = first_past(values.iter().rev(), outer)?;
    if high - low > ROUNDING * low.abs().max(high.abs()) {
        let fences = low - fence * (high - low)..=high + fence * (high - low);
        values.retain(|(value, _)| fences.contains(value));
    }
    Some((values.first()?.0, values.last()?.0))
}

/// The range that an axis may grow to for an overlay's values: by the data's own width on each side.
pub fn reach((low, high): (f64, f64), values: impl Iterator<Item = f64>) -> (f64, f64) {
    let width = high - low;
    let mut distances: Vec<f64> = values.map(|value| (value - low).abs()).collect();
    if !distances.is_empty() {
        let upper_quartile = 3 * distances.len() / 4;
        let (_, typical, _) = distances.select_nth_unstable_by(upper_quartile, f64::total_cmp);
        if width <= POINT_LIKE * typical.max(low.abs()) {
            return (f64::MIN, f64::MAX);
        }
    }
    (low - width, high + width)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn range_with(extra: &[f64], count: u32) -> (f64, f64) {
        let values = (0..count).map(f64::from).chain(extra.iter().copied());
        typical_range(values.map(|value| (value, 1.0)).collect(), 1.0).unwrap()
    }

    #[test]
    fn only_a_few_distant_values_are_left_out() {
        assert_eq!(range_with(&[1e9, -1e9], 1000), (0.0, 999.0));
        assert_eq!(range_with(&[1500.0], 1000), (0.0, 1500.0));
        assert_eq!(range_with(&[1e9; 20], 1000), (0.0, 1e9));
        assert_eq!(range_with(&[1e9], 20), (0.0, 1e9));
    }
}
