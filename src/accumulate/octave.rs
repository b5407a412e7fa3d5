//! The values that share a sign and a power of two. They differ only in their fraction, an integer of 52 bits.

/// One for each value of an f64's twelve bits of sign and exponent.
pub const OCTAVES: usize = 1 << 12;
pub const FRACTION_BITS: u32 = 52;
pub const FRACTION: u64 = (1 << FRACTION_BITS) - 1;
/// The most bins in an octave.
const BINS: u64 = 1 << 12;
/// An octave gets its bins once it has more values than this. A study may have thousands of short columns.
const MAX_SPARSE: u64 = BINS / 2;

/// Exact totals over the fractions in one octave.
#[derive(Clone, Debug, PartialEq)]
pub struct Survey {
    /// The sign and the exponent.
    pub octave: u16,
    pub count: u64,
    pub least: u64,
    pub greatest: u64,
    /// Every bit that some fraction has. It narrows the bins: to nothing, for small whole numbers.
    pub used: u64,
    pub sum: u128,
    /// The sum of squares is `squares + 2¹²⁸ * square_carries`.
    pub squares: u128,
    pub square_carries: u64,
}

/// An octave's values, as a device hands them over.
pub enum Contents {
    Listed(Vec<u64>),
    /// Counts by `fraction >> shift`, from the least fraction's bin on.
    Binned {
        shift: u32,
        counts: Vec<u32>,
    },
}

impl Survey {
    pub fn empty(octave: u16) -> Self {
        Self {
            octave,
            count: 0,
            least: FRACTION,
            greatest: 0,
            used: 0,
            sum: 0,
            squares: 0,
            square_carries: 0,
        }
    }

    /// Of at most 4096 values, all in this octave. Fractions are squared in halves, which vector instructions can do.
    #[inline(always)]
    fn of(octave: u16, values: &[f64]) -> Self {
        const HALF: u32 = FRACTION_BITS / 2;
        let mut survey = Self { count: values.len() as u64, ..Self::empty(octave) };
        let mut sum = 0u64;
        let mut products = [0u64; 3];
        for value in values {
            let fraction = value.to_bits() & FRACTION;
            survey.least = survey.least.min(fraction);
            survey.greatest = survey.greatest.max(fraction);
            survey.used |= fraction;
            sum += fraction;
            let high = fraction >> HALF;
            let low = fraction & ((1 << HALF) - 1);
            products = [products[0] + high * high, products[1] + high * low, products[2] + low * low];
        }
        let [high, mixed, low] = products.map(u128::from);
        Self { sum: sum.into(), squares: (high << (2 * HALF)) + (mixed << (HALF + 1)) + low, ..survey }
    }

    /// Of one fraction, at most 2²⁴ times over.
    #[inline(always)]
    fn of_repeats(octave: u16, fraction: u64, count: u64) -> Self {
        let sum = u128::from(fraction) * u128::from(count);
        let squares = sum * u128::from(fraction);
        Self {
            octave,
            count,
            least: fraction,
            greatest: fraction,
            used: fraction,
            sum,
            squares,
            square_carries: 0,
        }
    }

    pub fn value(&self, fraction: u64) -> f64 {
        f64::from_bits(u64::from(self.octave) << FRACTION_BITS | fraction)
    }

    pub fn is_negative(&self) -> bool {
        usize::from(self.octave) >= OCTAVES / 2
    }

    /// How many bins the values span when their fractions are shifted right this far.
    pub fn bins(&self, shift: u32) -> u64 {
        (self.greatest >> shift) - (self.least >> shift) + 1
    }

    /// The least shift at which the bins fit.
    fn fitting_shift(&self) -> u32 {
        (0..FRACTION_BITS).find(|&shift| self.bins(shift) <= BINS).unwrap_or(FRACTION_BITS)
    }

    /// A shift at which counts in bins tell a sketch all that the values would. `None` if it takes too many bins.
    pub fn sufficient_shift(&self, is_exact: bool) -> Option<u32> {
        let lossless = self.used.trailing_zeros().min(FRACTION_BITS);
        let shift = if is_exact { lossless } else { lossless.max(self.fitting_shift()) };
        (self.bins(shift) <= BINS).then_some(shift)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Octave {
    pub survey: Survey,
    store: Store,
}

#[derive(Clone, Debug, PartialEq)]
enum Store {
    Listed(Vec<u64>),
    /// Fractions that stand for their bins. Every answer is the one that `Binned` would give.
    Sparse(Vec<u64>),
    /// Counts by `fraction >> shift`, in a ring, with the least shift at which the bins fit.
    Binned {
        shift: u32,
        counts: Box<[u64; BINS as usize]>,
    },
}

impl Octave {
    pub fn new(octave: u16, is_exact: bool) -> Self {
        let store = if is_exact { Store::Listed(Vec::new()) } else { Store::Sparse(Vec::new()) };
        Self { survey: Survey::empty(octave), store }
    }

    /// Adds to the totals, and makes room in the bins for the values that are to follow.
    #[inline(always)]
    fn admit(&mut self, more: &Survey) {
        if more.least < self.survey.least || more.greatest > self.survey.greatest {
            self.widen(more.least, more.greatest);
        }
        let survey = &mut self.survey;
        survey.count += more.count;
        survey.used |= more.used;
        survey.sum += more.sum;
        let (squares, has_carry) = survey.squares.overflowing_add(more.squares);
        survey.squares = squares;
        survey.square_carries += more.square_carries + u64::from(has_carry);
        if let Store::Sparse(fractions) = &mut self.store {
            if survey.count > MAX_SPARSE {
                self.make_bins();
            } else if survey.count > fractions.capacity() as u64 {
                // Doubling would leave a third of all such lists empty.
                fractions.reserve_exact(more.count as usize + fractions.len() / 8 + 8);
            }
        }
    }

    #[cold]
    fn make_bins(&mut self) {
        let Store::Sparse(fractions) = &mut self.store else { return };
        let fractions = std::mem::take(fractions);
        self.store =
            Store::Binned { shift: self.survey.fitting_shift(), counts: Box::new([0; BINS as usize]) };
        self.place(fractions.into_iter());
    }

    fn widen(&mut self, least: u64, greatest: u64) {
        let before = (self.survey.least, self.survey.greatest);
        self.survey.least = self.survey.least.min(least);
        self.survey.greatest = self.survey.greatest.max(greatest);
        let Store::Binned { shift, counts } = &mut self.store else { return };
        if self.survey.bins(*shift) > BINS {
            let wider = self.survey.fitting_shift();
            let old = std::mem::replace(&mut **counts, [0; BINS as usize]);
            for bin in before.0 >> *shift..=before.1 >> *shift {
                counts[((bin >> (wider - *shift)) % BINS) as usize] += old[(bin % BINS) as usize];
            }
            *shift = wider;
        }
    }

    #[inline(always)]
    fn place(&mut self, fractions: impl Iterator<Item = u64>) {
        match &mut self.store {
            Store::Listed(listed) | Store::Sparse(listed) => listed.extend(fractions),
            Store::Binned { shift, counts } => {
                for fraction in fractions {
                    counts[((fraction >> *shift) % BINS) as usize] += 1;
                }
            }
        }
    }

    #[inline(always)]
    fn place_repeats(&mut self, fraction: u64, count: u64) {
        match &mut self.store {
            Store::Listed(listed) | Store::Sparse(listed) => {
                listed.extend(std::iter::repeat_n(fraction, count as usize))
            }
            Store::Binned { shift, counts } => counts[((fraction >> *shift) % BINS) as usize] += count,
        }
    }

    /// At most 4096 values, all in this octave.
    #[inline(always)]
    pub fn add(&mut self, values: &[f64]) {
        let survey = Survey::of(self.survey.octave, values);
        self.admit(&survey);
        match self.store {
            Store::Binned { shift, .. } if survey.bins(shift) == 1 => {
                self.place_repeats(survey.least, survey.count)
            }
            _ => self.place(values.iter().map(|value| value.to_bits() & FRACTION)),
        }
    }

    /// One value of this octave, at most 2²⁴ times over.
    #[inline(always)]
    pub fn add_repeats(&mut self, value: f64, count: u64) {
        let fraction = value.to_bits() & FRACTION;
        self.admit(&Survey::of_repeats(self.survey.octave, fraction, count));
        self.place_repeats(fraction, count);
    }

    /// Bins must be at the survey's `sufficient_shift`, or hold one value.
    pub fn merge(&mut self, survey: &Survey, contents: &Contents) {
        self.admit(survey);
        match contents {
            Contents::Listed(fractions) => self.place(fractions.iter().copied()),
            Contents::Binned { shift, counts } => {
                for (bin, &count) in (survey.least >> shift..).zip(counts) {
                    self.place_repeats(bin << shift, count.into());
                }
            }
        }
    }

    /// Puts a list in order, or values in their bins, so that equal octaves compare as equal.
    pub fn sort(&mut self) {
        self.make_bins();
        if let Store::Listed(listed) = &mut self.store {
            listed.sort_unstable();
        }
    }

    /// The least and the greatest value that a bin can hold.
    fn bounds(&self, bin: u64, shift: u32) -> [f64; 2] {
        let survey = &self.survey;
        let first = bin << shift;
        let last = first | survey.used & ((1 << shift) - 1);
        let [a, b] =
            [first.max(survey.least), last.min(survey.greatest)].map(|fraction| survey.value(fraction));
        [a.min(b), a.max(b)]
    }

    /// Bounds on the value that has `rank` values of the octave below it.
    pub fn at_rank(&mut self, rank: u64) -> [f64; 2] {
        let rank = if self.survey.is_negative() { self.survey.count - 1 - rank } else { rank };
        match &mut self.store {
            Store::Listed(listed) => [self.survey.value(*listed.select_nth_unstable(rank as usize).1); 2],
            Store::Sparse(fractions) => {
                let shift = self.survey.fitting_shift();
                let bin = *fractions.select_nth_unstable(rank as usize).1 >> shift;
                self.bounds(bin, shift)
            }
            Store::Binned { shift, counts } => {
                let shift = *shift;
                let mut bin = self.survey.least >> shift;
                let mut through = counts[(bin % BINS) as usize];
                while through <= rank {
                    bin += 1;
                    through += counts[(bin % BINS) as usize];
                }
                self.bounds(bin, shift)
            }
        }
    }

    /// Calls `visit` with each listed value or occupied bin: its bounds and its count.
    pub fn visit(&self, visit: &mut impl FnMut([f64; 2], u64)) {
        match &self.store {
            Store::Listed(listed) => {
                for &fraction in listed {
                    visit([self.survey.value(fraction); 2], 1);
                }
            }
            Store::Sparse(_) => {
                let mut binned = self.clone();
                binned.make_bins();
                binned.visit(visit);
            }
            Store::Binned { shift, counts } => {
                for bin in self.survey.least >> shift..=self.survey.greatest >> shift {
                    let count = counts[(bin % BINS) as usize];
                    if count > 0 {
                        visit(self.bounds(bin, *shift), count);
                    }
                }
            }
        }
    }
}
