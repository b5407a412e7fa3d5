//! Streaming quantiles: slices of one column go in; a quantile and a bound on its error come out.
//!
//! The result depends only on which values were seen, not on their order or slicing.

/// The bins for each sign and power of two.
const BINS: u64 = 1 << 12;

pub struct Quantiles(Store);

enum Store {
    Exact(Vec<f64>),
    /// By the twelve bits of sign and exponent.
    Binned(Vec<Option<Box<Octave>>>),
}

/// Counts by `bits >> shift`, in a ring, with the smallest shift at which the values span at most `BINS` bins.
#[derive(Clone)]
struct Octave {
    counts: [u64; BINS as usize],
    shift: u32,
    /// The extreme bits, and every bit that some value has. They narrow the bins: to nothing, for small whole numbers.
    least: u64,
    greatest: u64,
    used: u64,
}

impl Quantiles {
    /// With `exact` every value is kept; otherwise memory is bounded.
    pub fn new(exact: bool) -> Self {
        Self(match exact {
            true => Store::Exact(Vec::new()),
            false => Store::Binned(vec![None; 1 << 12]),
        })
    }

    /// NaN is left out.
    pub fn extend(&mut self, values: &[f64]) {
        let values = values.iter().copied().filter(|v| !v.is_nan());
        match &mut self.0 {
            Store::Exact(kept) => kept.extend(values),
            Store::Binned(octaves) => {
                for bits in values.map(f64::to_bits) {
                    octaves[(bits >> 52) as usize].get_or_insert_with(|| Octave::new(bits)).add(bits);
                }
            }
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
            Store::Binned(octaves) => estimate(octaves, share),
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

impl Octave {
    #[cold]
    fn new(bits: u64) -> Box<Self> {
        Box::new(Self { counts: [0; BINS as usize], shift: 0, least: bits, greatest: bits, used: 0 })
    }

    #[inline(always)]
    fn add(&mut self, bits: u64) {
        if bits < self.least || bits > self.greatest {
            self.widen(bits);
        }
        self.used |= bits;
        self.counts[((bits >> self.shift) % BINS) as usize] += 1;
    }

    fn widen(&mut self, bits: u64) {
        let (least, greatest) = (self.least.min(bits), self.greatest.max(bits));
        let shift =
            (self.shift..52).find(|shift| (greatest >> shift) - (least >> shift) < BINS).unwrap_or(52);
        if shift > self.shift {
            let old = std::mem::replace(&mut self.counts, [0; BINS as usize]);
            self.bins().for_each(|bin| {
                self.counts[((bin >> (shift - self.shift)) % BINS) as usize] += old[(bin % BINS) as usize]
            });
        }
        (self.least, self.greatest, self.shift) = (least, greatest, shift);
    }

    fn bins(&self) -> std::ops::RangeInclusive<u64> {
        self.least >> self.shift..=self.greatest >> self.shift
    }

    /// The count of a bin, and the least and the greatest value that it can hold.
    fn bin(&self, bin: u64) -> (u64, [f64; 2]) {
        let (first, spare) = (bin << self.shift, self.used & ((1 << self.shift) - 1));
        let [a, b] = [first.max(self.least), (first | spare).min(self.greatest)].map(f64::from_bits);
        (self.counts[(bin % BINS) as usize], [a.min(b), a.max(b)])
    }
}

fn estimate(octaves: &[Option<Box<Octave>>], share: f64) -> Option<(f64, f64)> {
    let (positive, negative) = octaves.split_at(octaves.len() / 2);
    let bins = || {
        let negative =
            negative.iter().flatten().flat_map(|octave| octave.bins().map(|bin| octave.bin(bin))).rev();
        negative.chain(positive.iter().flatten().flat_map(|octave| octave.bins().map(|bin| octave.bin(bin))))
    };
    let bounds = |rank: u64| {
        let mut through = 0;
        bins().find_map(|(count, bounds)| {
            through += count;
            (through > rank).then_some(bounds)
        })
    };
    let (rank, part) = rank(share, bins().map(|(count, _)| count).sum())?;
    let lower = bounds(rank)?;
    let [low, high] = [0, 1].map(|end| between(lower[end], bounds(rank + 1).unwrap_or(lower)[end], part));
    let middle = low.midpoint(high);
    // Rounded up, so that the bound holds whatever the subtraction lost.
    Some(if low < high { (middle, (middle - low).max(high - middle).next_up()) } else { (low, 0.0) })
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
    fn small_whole_numbers_are_exact() {
        for exact in [true, false] {
            assert_eq!(median(&[f64::NAN], exact, 1), None);
            assert_eq!(median(&[3.0, f64::NAN, -1.0, -2.0], exact, 2), Some((-1.0, 0.0)));
            assert_eq!(median(&[4.0, 1.0, 1.0, f64::INFINITY], exact, 3), Some((2.5, 0.0)));
            assert_eq!(median(&[f64::MAX; 2], exact, 1), Some((f64::MAX, 0.0)));
            let full: Vec<f64> = (0..2 * BINS).map(|i| i as f64).collect();
            assert_eq!(median(&full, exact, 100), Some((4095.5, 0.0)));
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
