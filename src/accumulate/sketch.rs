//! One column's values go in; its moments, quantiles and histogram come out.

use super::moments::{self, Spread};
use super::octave::{Contents, FRACTION_BITS, Octave, Survey};

/// Neighbouring values are often equal, or in one octave. Blocks of this many are tested for that.
const BLOCK: usize = 64;
/// Values of both signs share no slot unless they are 38 powers of ten apart.
const SLOTS: usize = 256;

#[derive(Clone, Debug)]
pub struct Sketch {
    /// Whether every value is kept. Otherwise they are counted in bins, and memory is bounded.
    pub is_exact: bool,
    /// A direct-mapped cache of the octaves' positions in `octaves`.
    slots: Box<[u16; SLOTS]>,
    octaves: Vec<Octave>,
}

/// Lets `add_blocks` be compiled for the widest vectors that the processor has.
struct Extension<'a> {
    sketch: &'a mut Sketch,
    values: &'a [f64],
}

impl pulp::WithSimd for Extension<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) {
        self.sketch.add_blocks(self.values);
    }
}

impl Sketch {
    pub fn new(is_exact: bool) -> Self {
        Self { is_exact, slots: Box::new([0; SLOTS]), octaves: Vec::new() }
    }

    /// An octave's position in `octaves`. It is added if it is new.
    #[cold]
    fn find(&mut self, octave: u16) -> u16 {
        let known = self.octaves.iter().position(|known| known.survey.octave == octave);
        let position = known.unwrap_or(self.octaves.len());
        if known.is_none() {
            self.octaves.push(Octave::new(octave, self.is_exact));
        }
        position as u16
    }

    #[inline(always)]
    fn octave(&mut self, octave: u16) -> &mut Octave {
        // The sign goes in the lowest bit.
        let slot = usize::from(octave << 1 | octave >> 11) % SLOTS;
        let cached = self.octaves.get(usize::from(self.slots[slot]));
        if cached.is_none_or(|cached| cached.survey.octave != octave) {
            self.slots[slot] = self.find(octave);
        }
        &mut self.octaves[usize::from(self.slots[slot])]
    }

    /// A value that is not finite is left out.
    pub fn extend(&mut self, values: &[f64]) {
        pulp::Arch::new().dispatch(Extension { sketch: self, values });
    }

    #[inline(always)]
    fn add_blocks(&mut self, values: &[f64]) {
        let octave_of = |value: f64| (value.to_bits() >> FRACTION_BITS) as u16;
        for block in values.chunks(BLOCK) {
            let first = block[0];
            let differing = block.iter().fold(0, |bits, value| bits | value.to_bits() ^ first.to_bits());
            if differing >> FRACTION_BITS != 0 {
                for &value in block.iter().filter(|value| value.is_finite()) {
                    self.octave(octave_of(value)).add_repeats(value, 1);
                }
            } else if first.is_finite() && differing == 0 {
                self.octave(octave_of(first)).add_repeats(first, block.len() as u64);
            } else if first.is_finite() {
                self.octave(octave_of(first)).add(block);
            }
        }
    }

    pub fn merge(&mut self, survey: &Survey, contents: &Contents) {
        self.octave(survey.octave).merge(survey, contents);
    }

    /// The positions in `octaves`, in ascending order of value.
    fn ascending(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.octaves.len()).collect();
        let corner = |slot: usize| self.octaves[slot].survey.value(0);
        order.sort_by(|&a, &b| corner(a).total_cmp(&corner(b)));
        order
    }

    pub fn count(&self) -> u64 {
        self.octaves.iter().map(|octave| octave.survey.count).sum()
    }

    /// How many values are 1 or more.
    pub fn count_from_one(&self) -> u64 {
        let surveys = self.octaves.iter().map(|octave| &octave.survey);
        surveys.filter(|survey| survey.value(0) >= 1.0).map(|survey| survey.count).sum()
    }

    /// `None` if there is no value.
    pub fn spread(&self) -> Option<Spread> {
        let surveys: Vec<&Survey> =
            self.ascending().into_iter().map(|slot| &self.octaves[slot].survey).collect();
        moments::spread(&surveys)
    }

    fn at_rank(&mut self, mut rank: u64) -> Option<[f64; 2]> {
        for slot in self.ascending() {
            let octave = &mut self.octaves[slot];
            if rank < octave.survey.count {
                return Some(octave.at_rank(rank));
            }
            rank -= octave.survey.count;
        }
        None
    }

    /// The value below which this share lies, between neighbours as NumPy has it, and a bound on its error.
    pub fn quantile(&mut self, share: f64) -> Option<(f64, f64)> {
        let position = share * self.count().checked_sub(1)? as f64;
        let lower = self.at_rank(position as u64)?;
        let upper = self.at_rank(position as u64 + 1).unwrap_or(lower);
        let [low, high] = [0, 1].map(|end| between(lower[end], upper[end], position.fract()));
        let middle = low.midpoint(high);
        // Rounded up, so that the bound holds whatever the subtraction lost.
        Some(if low < high { (middle, (middle - low).max(high - middle).next_up()) } else { (low, 0.0) })
    }

    /// Calls `visit` with each kept value or occupied bin: the least and the greatest value there, and the count.
    pub fn visit(&self, mut visit: impl FnMut([f64; 2], u64)) {
        for slot in self.ascending() {
            self.octaves[slot].visit(&mut visit);
        }
    }

    fn sorted_octaves(&self) -> Vec<Octave> {
        let mut octaves: Vec<Octave> =
            self.ascending().into_iter().map(|k| self.octaves[k].clone()).collect();
        for octave in &mut octaves {
            octave.sort();
        }
        octaves
    }
}

/// Equal sketches give the same answer to every question.
impl PartialEq for Sketch {
    fn eq(&self, other: &Self) -> bool {
        self.sorted_octaves() == other.sorted_octaves()
    }
}

fn between(lower: f64, upper: f64, part: f64) -> f64 {
    if part == 0.0 || lower == upper { lower } else { lower * (1.0 - part) + upper * part }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sketch(values: &[f64], is_exact: bool, slice: usize) -> Sketch {
        let mut sketch = Sketch::new(is_exact);
        for slice in values.chunks(slice) {
            sketch.extend(slice);
        }
        sketch
    }

    #[test]
    fn moments_match_the_closed_form_at_any_magnitude() {
        for (base, step) in
            [(0.0, 1.0), (1e12, 1.0), (-7e3, 1.0), (0.0, 1e303), (0.0, -1e-300), (0.0, 5e-310)]
        {
            let values: Vec<f64> = (0..10_001).map(|i| base + step * f64::from(i)).collect();
            let spread = sketch(&values, false, 999).spread().unwrap();
            let ends = (values[0].min(values[10_000]), values[0].max(values[10_000]));
            assert_eq!((spread.count, (spread.min, spread.max)), (10_001, ends));
            assert!((spread.mean / (base + step * 5000.0) - 1.0).abs() < 1e-15);
            let sd = step.abs() * (10_001.0 * 10_002.0 / 12f64).sqrt();
            assert!((spread.sd.unwrap() / sd - 1.0).abs() < 1e-15);
        }
    }

    #[test]
    fn a_mean_survives_any_cancellation() {
        let values = [1e300, 3e-300, -1e300];
        assert_eq!(sketch(&values, true, 1).spread().unwrap().mean, 3e-300 / 3.0);
    }

    #[test]
    fn the_sum_of_squares_carries_past_128_bits() {
        let values = [2f64.next_down(), 2f64.next_down().next_down()].repeat(1 << 12);
        let mut sketch = Sketch::new(false);
        for _ in 0..1 << 12 {
            sketch.extend(&values);
        }
        assert!(sketch.octaves[0].survey.square_carries > 0);
        assert!((sketch.spread().unwrap().sd.unwrap() / (f64::EPSILON / 2.0) - 1.0).abs() < 1e-7);
    }

    #[test]
    fn constant_single_and_empty_columns() {
        let constant = Spread { count: 9000, mean: 0.1, sd: Some(0.0), min: 0.1, max: 0.1 };
        assert_eq!(sketch(&[0.1; 9000], false, 77).spread(), Some(constant));
        let single = sketch(&[f64::NAN, 0.1, f64::INFINITY], true, 3);
        assert_eq!(single.spread(), Some(Spread { count: 1, sd: None, ..constant }));
        assert_eq!(sketch(&[f64::NAN; 5000], false, 77).spread(), None);
    }

    #[test]
    fn quantiles_of_small_whole_numbers_are_exact() {
        for is_exact in [true, false] {
            let median = |values: &[f64], slice| sketch(values, is_exact, slice).quantile(0.5);
            assert_eq!(median(&[f64::NAN], 1), None);
            assert_eq!(median(&[3.0, f64::NAN, -1.0, -1.5, -1.25, 7.0], 2), Some((-1.0, 0.0)));
            assert_eq!(median(&[4.0, 1.0, 1.0, 9.0], 3), Some((2.5, 0.0)));
            assert_eq!(median(&[f64::MAX; 2], 1), Some((f64::MAX, 0.0)));
            let full: Vec<f64> = (0..8192).map(f64::from).collect();
            assert_eq!(median(&full, 100), Some((4095.5, 0.0)));
        }
    }

    #[test]
    fn a_few_values_answer_as_their_bins_would() {
        let mut random = fastrand::Rng::with_seed(5);
        let values: Vec<f64> =
            (0..3000).map(|_| (random.f64() - 0.4) * 1e40f64.powi(random.i32(-1..2))).collect();
        let mut few = sketch(&values, false, 100);
        let mut binned = Sketch { octaves: few.sorted_octaves(), ..few.clone() };
        for share in [0.0, 0.01, 0.3, 0.5, 0.99, 1.0] {
            assert_eq!(few.quantile(share), binned.quantile(share));
        }
        assert_eq!(few.count(), 3000);
    }

    #[test]
    fn the_bound_holds_and_order_changes_no_bit() {
        let mut random = fastrand::Rng::with_seed(2);
        for centre in [0.0, -0.3, 1e6] {
            let mut values: Vec<f64> = (0..200_000).map(|_| centre + random.f64() - 0.5).collect();
            let mut exact = sketch(&values, true, 999);
            let mut binned = sketch(&values, false, 999);
            values.sort_by(f64::total_cmp);
            let truth = values[99_999] * 0.5 + values[100_000] * 0.5;
            assert_eq!(exact.quantile(0.5), Some((truth, 0.0)));
            let (estimate, bound) = binned.quantile(0.5).unwrap();
            assert!((estimate - truth).abs() <= bound && bound > 0.0 && bound < 2e-4, "{bound}");
            assert!(sketch(&values, false, 70_001) == binned && sketch(&values, true, 1) == exact);
        }
    }
}
