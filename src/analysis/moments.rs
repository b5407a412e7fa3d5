//! Streaming moments: slices of one column go in; its count, mean, standard deviation and extremes come out.
//!
//! Sums run over fixed blocks of positions, so the result does not depend on how the column is sliced.

const BLOCK: usize = 4096;
/// Independent accumulators, so that the loops vectorise without reordering any sum.
const LANES: usize = 8;

#[derive(Clone, Default)]
pub struct Moments {
    whole_blocks: Option<Part>,
    pending: Vec<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub count: u64,
    pub mean: f64,
    /// With n − 1 in the denominator; `None` for a single value.
    pub sd: Option<f64>,
    pub min: f64,
    pub max: f64,
}

#[derive(Clone, Copy)]
struct Part {
    count: u64,
    mean: f64,
    /// The root mean square deviation, which stays in range where a sum of squares would not.
    rms: f64,
    min: f64,
    max: f64,
}

impl Moments {
    /// NaN is left out, but occupies its position.
    pub fn extend(&mut self, mut values: &[f64]) {
        if !self.pending.is_empty() {
            let (head, rest) = values.split_at(values.len().min(BLOCK - self.pending.len()));
            self.pending.extend_from_slice(head);
            if self.pending.len() < BLOCK {
                return;
            }
            self.whole_blocks = merge(self.whole_blocks, reduce(&self.pending));
            self.pending.clear();
            values = rest;
        }
        let (blocks, rest) = values.as_chunks::<BLOCK>();
        for block in blocks {
            self.whole_blocks = merge(self.whole_blocks, reduce(block));
        }
        self.pending.extend_from_slice(rest);
    }

    pub fn summary(&self) -> Option<Spread> {
        let Part { count, mean, rms, min, max } = merge(self.whole_blocks, reduce(&self.pending))?;
        let sd = (count > 1).then(|| rms * (count as f64 / (count - 1) as f64).sqrt());
        Some(Spread { count, mean, sd, min, max })
    }
}

/// Folds every `LANES`th value into its own accumulator.
#[inline(always)]
fn lanes(values: &[f64], start: f64, step: impl Fn(f64, f64) -> f64) -> [f64; LANES] {
    let mut lanes = [start; LANES];
    let (rows, rest) = values.as_chunks::<LANES>();
    for row in rows {
        lanes = std::array::from_fn(|i| step(lanes[i], row[i]));
    }
    for (lane, &v) in lanes.iter_mut().zip(rest) {
        *lane = step(*lane, v);
    }
    lanes
}

#[inline(always)]
fn sum(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    lanes(values, 0.0, |sum, v| sum + if v.is_nan() { 0.0 } else { term(v) }).iter().sum()
}

fn reduce(values: &[f64]) -> Option<Part> {
    let n = sum(values, |_| 1.0);
    if n == 0.0 {
        return None;
    }
    let min = lanes(values, f64::INFINITY, lesser).into_iter().fold(f64::INFINITY, lesser);
    let max = lanes(values, f64::NEG_INFINITY, greater).into_iter().fold(f64::NEG_INFINITY, greater);
    if min == max {
        return Some(Part { count: n as u64, mean: min, rms: 0.0, min, max });
    }
    // A power of two keeps the squares in range and changes no digit.
    let scale = f64::from_bits(match min.abs().max(max.abs()) {
        1e100.. => (1023 - 600) << 52,
        ..1e-100 => (1023 + 600) << 52,
        _ => 1023 << 52,
    });
    // Summing from a value in the data keeps the digits of a small spread about a large mean.
    let origin = values.iter().find(|v| v.is_finite()).map_or(0.0, |v| v * scale);
    let shift = sum(values, |v| v * scale - origin) / n;
    let squares = sum(values, |v| {
        let deviation = v * scale - origin - shift;
        deviation * deviation
    });
    Some(Part {
        count: n as u64,
        mean: (origin + shift) / scale,
        rms: (squares / n).sqrt() / scale,
        min,
        max,
    })
}

// Unlike `f64::min` and `f64::max`, these are one instruction each and settle which zero wins.
fn lesser(a: f64, b: f64) -> f64 {
    if b < a { b } else { a }
}

fn greater(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}

/// Chan's formula, on root mean squares.
fn merge(a: Option<Part>, b: Option<Part>) -> Option<Part> {
    let (Some(a), Some(b)) = (a, b) else { return a.or(b) };
    let count = a.count + b.count;
    let (wa, wb) = (a.count as f64 / count as f64, b.count as f64 / count as f64);
    let delta = if a.mean == b.mean { 0.0 } else { b.mean - a.mean };
    let (mean, between) = if delta.is_finite() {
        (a.mean + wb * delta, (wa * wb).sqrt() * delta)
    } else {
        (wa * a.mean + wb * b.mean, (wa * wb).sqrt() * b.mean - (wa * wb).sqrt() * a.mean)
    };
    let unit = a.rms.max(b.rms).max(between.abs()).max(f64::MIN_POSITIVE);
    let square = |v: f64| (v / unit) * (v / unit);
    let rms = unit * (wa * square(a.rms) + wb * square(b.rms) + square(between)).sqrt();
    Some(Part { count, mean, rms, min: lesser(a.min, b.min), max: greater(a.max, b.max) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spread(values: &[f64], slice: usize) -> Option<Spread> {
        let mut moments = Moments::default();
        values.chunks(slice).for_each(|slice| moments.extend(slice));
        moments.summary()
    }

    #[test]
    fn matches_the_closed_form_at_any_magnitude() {
        for (base, step) in [(0.0, 1.0), (1e12, 1.0), (0.0, 1e303), (0.0, 1e-300)] {
            let values: Vec<f64> = (0..10_001).map(|i| base + step * f64::from(i)).collect();
            let s = spread(&values, 999).unwrap();
            assert_eq!((s.count, s.min, s.max), (10_001, values[0], values[10_000]));
            assert!((s.mean / (base + step * 5000.0) - 1.0).abs() < 1e-13);
            assert!((s.sd.unwrap() / step / (10_001.0 * 10_002.0 / 12f64).sqrt() - 1.0).abs() < 1e-13);
        }
    }

    #[test]
    fn slicing_changes_no_bit() {
        let mut rng = fastrand::Rng::with_seed(1);
        let values: Vec<f64> = (0..30_000).map(|i| if i % 7 == 0 { f64::NAN } else { rng.f64() }).collect();
        for slice in [1, 13, 4095, 4096, 4097, 10_000] {
            assert_eq!(spread(&values, slice), spread(&values, values.len()));
        }
    }

    #[test]
    fn constant_single_and_empty_columns() {
        let constant = Spread { count: 9000, mean: 0.1, sd: Some(0.0), min: 0.1, max: 0.1 };
        assert_eq!(spread(&[0.1; 9000], 77), Some(constant));
        assert_eq!(spread(&[f64::NAN, 0.1], 1), Some(Spread { count: 1, sd: None, ..constant }));
        assert_eq!(spread(&[f64::NAN; 5000], 77), None);
        assert_eq!(spread(&[1.0, f64::INFINITY], 1).unwrap().mean, f64::INFINITY);
    }
}
