//! The cells of a map or a curve: for each, a count by class and a sum of values.

use super::octave::{FRACTION, FRACTION_BITS};

/// Cells are allocated in pages of this many, when one of them is first used.
const PAGE: usize = 1 << 10;

/// A reproducible sum (Demmel and Nguyen, IEEE Trans. Computers 64, 2015).
///
/// Each value is cut into digits at fixed binary places, and each place is summed on its own, with no carry. Only
/// the highest four places that any value reaches are kept, and they hold the largest value in full.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sum {
    /// The place of `digits[0]`. Place 0 begins at 2⁻¹⁰⁷⁴.
    pub top: u32,
    pub digits: [i64; 4],
}

impl Sum {
    pub const DIGIT_BITS: u32 = 18;

    /// A value that is not finite counts as zero.
    fn of(value: f64) -> Self {
        let bits = if value.is_finite() { value.to_bits() } else { 0 };
        let exponent = (bits >> FRACTION_BITS) as u32 & 0x7ff;
        let significand = bits & FRACTION | u64::from(exponent > 0) << FRACTION_BITS;
        let lowest_bit = exponent.max(1) - 1;
        let top = (lowest_bit + FRACTION_BITS) / Self::DIGIT_BITS;
        let aligned = u128::from(significand) << (lowest_bit + 3 * Self::DIGIT_BITS - top * Self::DIGIT_BITS);
        let digits = [3, 2, 1, 0].map(|k| {
            let digit = (aligned >> (k * Self::DIGIT_BITS)) as i64 & ((1 << Self::DIGIT_BITS) - 1);
            if value < 0.0 { -digit } else { digit }
        });
        Self { top, digits }
    }

    fn add(&mut self, other: &Self) {
        let (mut high, low) = if self.top >= other.top { (*self, *other) } else { (*other, *self) };
        for (digit, more) in high.digits.iter_mut().skip((high.top - low.top) as usize).zip(low.digits) {
            *digit += more;
        }
        *self = high;
    }

    fn divided_by(&self, count: u64) -> f64 {
        let whole =
            self.digits.iter().fold(0i128, |whole, &digit| (whole << Self::DIGIT_BITS) + i128::from(digit));
        libm::scalbn(whole as f64 / count as f64, (self.top as i32 - 3) * Self::DIGIT_BITS as i32 - 1074)
    }
}

/// Some trajectories of one class in one cell.
pub enum CellRun {
    One { cell: u32, class: u32, value: f64 },
    Many { cell: u32, class: u32, count: u32, sum: Sum },
}

/// Most maps have one trajectory in a cell, which then takes little memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Cell {
    #[default]
    Unvisited,
    /// A class, and a value or zero.
    One(u32, f64),
    Many(Box<Crowd>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Crowd {
    by_class: Vec<u64>,
    sum: Sum,
}

impl Crowd {
    fn add(&mut self, class: u32, count: u64, sum: &Sum) {
        if self.by_class.len() <= class as usize {
            self.by_class.resize(class as usize + 1, 0);
        }
        self.by_class[class as usize] += count;
        self.sum.add(sum);
    }
}

impl Cell {
    fn add(&mut self, class: u32, count: u64, sum: &Sum) {
        if let Self::Many(crowd) = self {
            return crowd.add(class, count, sum);
        }
        let mut crowd = Crowd::default();
        if let Self::One(class, value) = *self {
            crowd.add(class, 1, &Sum::of(value));
        }
        crowd.add(class, count, sum);
        *self = Self::Many(Box::new(crowd));
    }

    pub fn count(&self, class: u32) -> u64 {
        match self {
            Self::Unvisited => 0,
            Self::One(own, _) => u64::from(*own == class),
            Self::Many(crowd) => crowd.by_class.get(class as usize).copied().unwrap_or(0),
        }
    }

    /// The sum of the values, over `count`.
    pub fn mean(&self, count: u64) -> f64 {
        match self {
            _ if count == 0 => f64::NAN,
            Self::Unvisited => 0.0,
            Self::One(_, value) => value / count as f64,
            Self::Many(crowd) => crowd.sum.divided_by(count),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cells {
    pages: Vec<Vec<Cell>>,
}

impl Cells {
    pub fn get(&self, cell: usize) -> &Cell {
        static UNVISITED: Cell = Cell::Unvisited;
        self.pages.get(cell / PAGE).and_then(|page| page.get(cell % PAGE)).unwrap_or(&UNVISITED)
    }

    /// The last cell that has a trajectory.
    pub fn last_visited(&self) -> Option<usize> {
        let position = self.pages.last()?.iter().rposition(|cell| *cell != Cell::Unvisited)?;
        Some((self.pages.len() - 1) * PAGE + position)
    }

    /// Frees cells before this one. They must not be read or added to again.
    pub fn discard_before(&mut self, cell: usize) {
        for page in self.pages.iter_mut().take(cell / PAGE) {
            *page = Vec::new();
        }
    }

    fn get_mut(&mut self, cell: usize) -> &mut Cell {
        if self.pages.len() <= cell / PAGE {
            self.pages.resize(cell / PAGE + 1, Vec::new());
        }
        let page = &mut self.pages[cell / PAGE];
        if page.is_empty() {
            page.resize(PAGE, Cell::Unvisited);
        }
        &mut page[cell % PAGE]
    }

    /// A value that is not finite adds nothing to the sum.
    pub fn add(&mut self, run: &CellRun) {
        match *run {
            CellRun::One { cell, class, value } => match self.get_mut(cell as usize) {
                cell @ Cell::Unvisited => {
                    *cell = Cell::One(class, if value.is_finite() { value } else { 0.0 })
                }
                cell => cell.add(class, 1, &Sum::of(value)),
            },
            CellRun::Many { cell, class, count, ref sum } => {
                self.get_mut(cell as usize).add(class, count.into(), sum)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cell_of(values: &[f64]) -> Cell {
        let mut cells = Cells::default();
        for &value in values {
            cells.add(&CellRun::One { cell: 5000, class: 2, value });
        }
        cells.get(5000).clone()
    }

    #[test]
    fn a_sum_holds_any_single_value_in_full() {
        let mut random = fastrand::Rng::with_seed(3);
        let drawn = (0..20_000).map(|_| f64::from_bits(random.u64(..))).filter(|value| value.is_finite());
        for value in drawn.chain([0.0, 5e-324, f64::MAX, f64::MIN_POSITIVE]) {
            assert_eq!(cell_of(&[value, value]).mean(2), value);
        }
    }

    #[test]
    fn order_changes_no_bit_of_a_cell() {
        let mut random = fastrand::Rng::with_seed(4);
        let mut values: Vec<f64> =
            (0..3000).map(|_| (random.f64() - 0.3) * 2f64.powi(random.i32(-90..9))).collect();
        let cell = cell_of(&values);
        assert_eq!((cell.count(2), cell.count(1), cell.count(9)), (3000, 0, 0));
        assert!((cell.mean(3000) * 3000.0 / values.iter().sum::<f64>() - 1.0).abs() < 1e-13);
        random.shuffle(&mut values);
        assert_eq!(cell_of(&values), cell);
    }
}
