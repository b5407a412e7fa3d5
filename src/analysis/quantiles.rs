//! Streaming quantiles: slices of one column go in; a quantile and a bound on its error come out.
//!
//! The result depends only on which values were seen, not on their order or slicing.

use rustc_hash::FxHashMap;

const MOST_BINS: usize = 1 << 15;

pub struct Quantiles(Store);

enum Store {
    Exact(Vec<f64>),
    Binned(Histogram),
}

/// Counts by `key >> shift`, with the smallest shift that leaves at most `MOST_BINS` bins.
struct Histogram {
    bins: FxHashMap<u64, u64>,
    shift: u32,
    /// The extreme keys. They narrow the end bins, and keep the bin of an infinity clear of NaN.
    least: u64,
    greatest: u64,
}

impl Quantiles {
    /// With `exact` every value is kept; otherwise memory is bounded.
    pub fn new(exact: bool) -> Self {
        Self(match exact {
            true => Store::Exact(Vec::new()),
            false => Store::Binned(Histogram {
                bins: FxHashMap::default(),
                shift: 0,
                least: u64::MAX,
                greatest: 0,
            }),
        })
    }

    /// NaN is left out.
    pub fn extend(&mut self, values: &[f64]) {
        let values = values.iter().copied().filter(|v| !v.is_nan());
        match &mut self.0 {
            Store::Exact(kept) => kept.extend(values),
            Store::Binned(histogram) => histogram.extend(values.map(key)),
        }
    }

    /// The value below which this share lies, between neighbours as NumPy has it, and a bound on its error.
    pub fn at(&mut self, share: f64) -> Option<(f64, f64)> {
        match &mut self.0 {
            Store::Exact(kept) => {
                let (rank, part) = rank(share, kept.len() as u64)?;
                let (_, &mut lower, above) = kept.select_nth_unstable_by(rank as usize, f64::total_cmp);
                Some((
                    between(lower, above.iter().copied().min_by(f64::total_cmp).unwrap_or(lower), part),
                    0.0,
                ))
            }
            Store::Binned(histogram) => histogram.at(share),
        }
    }
}

/// The rank just below a share of `count` values, and how far it is from there to the next.
fn rank(share: f64, count: u64) -> Option<(u64, f64)> {
    let position = share * count.checked_sub(1)? as f64;
    Some((position as u64, position.fract()))
}

fn between(lower: f64, upper: f64, part: f64) -> f64 {
    if part == 0.0 || lower == upper { lower } else { lower * (1.0 - part) + upper * part }
}

impl Histogram {
    fn extend(&mut self, keys: impl Iterator<Item = u64>) {
        // A run of keys in one bin costs one look-up. It is held by a whole key, which outlives a new shift.
        let (mut held, mut run) = (0, 0);
        for key in keys {
            self.least = self.least.min(key);
            self.greatest = self.greatest.max(key);
            if (key ^ held) >> self.shift != 0 {
                self.add(held, run);
                run = 0;
            }
            (held, run) = (key, run + 1);
        }
        self.add(held, run);
    }

    #[inline(always)]
    fn add(&mut self, key: u64, count: u64) {
        if let Some(bin) = self.bins.get_mut(&(key >> self.shift)) {
            *bin += count;
        } else if count > 0 {
            self.open(key, count);
        }
    }

    #[cold]
    fn open(&mut self, key: u64, count: u64) {
        self.bins.insert(key >> self.shift, count);
        while self.bins.len() > MOST_BINS {
            self.shift += 1;
            for (bin, count) in self.bins.drain().collect::<Vec<_>>() {
                *self.bins.entry(bin >> 1).or_default() += count;
            }
        }
    }

    fn at(&self, share: f64) -> Option<(f64, f64)> {
        let mut bins: Vec<(u64, u64)> = self.bins.iter().map(|(&bin, &count)| (bin, count)).collect();
        bins.sort_unstable();
        let mut total = 0;
        for (_, count) in &mut bins {
            total += *count;
            *count = total;
        }
        let bounds = |rank: u64| {
            let first = bins[bins.partition_point(|&(_, through)| through <= rank)].0 << self.shift;
            let last = first | ((1 << self.shift) - 1);
            (value(first.max(self.least)), value(last.min(self.greatest)))
        };
        let (rank, part) = rank(share, total)?;
        let (lower, upper) = (bounds(rank), bounds((rank + 1).min(total - 1)));
        let (low, high) = (between(lower.0, upper.0, part), between(lower.1, upper.1, part));
        let middle = low.midpoint(high);
        // Rounded up, so that the bound holds whatever the subtraction lost.
        Some(if low < high { (middle, (middle - low).max(high - middle).next_up()) } else { (low, 0.0) })
    }
}

/// An integer that sorts as `v` does.
fn key(v: f64) -> u64 {
    let bits = v.to_bits();
    bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
}

fn value(key: u64) -> f64 {
    f64::from_bits(if key >> 63 == 1 { key ^ 1 << 63 } else { !key })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn median(values: &[f64], exact: bool, slice: usize) -> Option<(f64, f64)> {
        let mut quantiles = Quantiles::new(exact);
        values.chunks(slice).for_each(|slice| quantiles.extend(slice));
        quantiles.at(0.5)
    }

    #[test]
    fn few_distinct_values_are_exact() {
        for exact in [true, false] {
            assert_eq!(median(&[f64::NAN], exact, 1), None);
            assert_eq!(median(&[3.0, f64::NAN, -1.0, -2.0], exact, 2), Some((-1.0, 0.0)));
            assert_eq!(median(&[4.0, 1.0, 1.0, f64::INFINITY], exact, 3), Some((2.5, 0.0)));
            assert_eq!(median(&[f64::MAX; 2], exact, 1), Some((f64::MAX, 0.0)));
            let full: Vec<f64> = (0..MOST_BINS).map(|i| i as f64).collect();
            assert_eq!(median(&full, exact, 100), Some((16383.5, 0.0)));
        }
    }

    #[test]
    fn the_bound_holds_and_order_does_not_matter() {
        let mut rng = fastrand::Rng::with_seed(2);
        for centre in [0.0, -0.3, 1e6] {
            let mut values: Vec<f64> = (0..200_000).map(|_| centre + rng.f64() - 0.5).collect();
            let (truth, _) = median(&values, true, 999).unwrap();
            let (estimate, bound) = median(&values, false, 999).unwrap();
            assert!((estimate - truth).abs() <= bound && bound > 0.0 && bound < 2e-4, "{bound}");
            values.sort_by(f64::total_cmp);
            assert_eq!(median(&values, false, 70_001), Some((estimate, bound)));
        }
    }
}
