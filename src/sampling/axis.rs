//! One axis of a grid.

use std::sync::Arc;

use super::Span;

#[derive(Clone, Debug)]
pub enum Spacing {
    /// `points` values from `from`, in `intervals` equal steps (or equal ratios) to `to`.
    Regular {
        from: f64,
        to: f64,
        points: u64,
        intervals: u64,
        log: bool,
    },
    Listed(Arc<[f64]>),
}

#[derive(Clone, Debug)]
pub struct Axis {
    /// The name of its column in results.
    pub name: String,
    pub spacing: Spacing,
}

impl Axis {
    pub fn points(&self) -> u64 {
        match &self.spacing {
            Spacing::Regular { points, .. } => *points,
            Spacing::Listed(values) => values.len() as u64,
        }
    }

    pub fn value(&self, i: u64) -> f64 {
        match self.spacing {
            Spacing::Listed(ref values) => values[i as usize],
            // The ends are exactly as typed.
            Spacing::Regular { from, .. } if i == 0 => from,
            Spacing::Regular { to, intervals, .. } if i == intervals => to,
            Spacing::Regular { from, to, intervals, log: false, .. } => {
                i as f64 * ((to - from) / intervals as f64) + from
            }
            Spacing::Regular { from, to, intervals, log: true, .. } => {
                // In base ten, whole decades come out whole.
                let low = from.abs().log10();
                let high = to.abs().log10();
                10f64.powf(i as f64 * ((high - low) / intervals as f64) + low).copysign(from)
            }
        }
    }

    /// Writes the value at each index.
    pub fn write(&self, span: Span, indices: &[u64], values: &mut [f64]) {
        let Spacing::Regular { from, to, intervals, log: false, .. } = self.spacing else {
            return span.write(indices, values, |point| self.value(point));
        };
        let step = (to - from) / intervals as f64;
        span.write(indices, values, |point| match point {
            0 => from,
            _ if point == intervals => to,
            _ => point as i64 as f64 * step + from,
        });
    }

    /// Two different values that `round` makes equal, if there are any.
    pub fn collision(&self, round: impl Fn(f64) -> f64) -> Option<(f64, f64)> {
        // On a regular axis the values are closest, relative to their size, at one of the ends.
        const NEAR_EACH_END: u64 = 1 << 12;
        let n = self.points();
        let mut values: Vec<f64> = match &self.spacing {
            Spacing::Listed(values) => values.to_vec(),
            Spacing::Regular { .. } => {
                (0..n.min(NEAR_EACH_END)).flat_map(|i| [self.value(i), self.value(n - 1 - i)]).collect()
            }
        };
        values.sort_unstable_by(f64::total_cmp);
        let pair = values.windows(2).find(|pair| pair[0] != pair[1] && round(pair[0]) == round(pair[1]))?;
        Some((pair[0], pair[1]))
    }
}
