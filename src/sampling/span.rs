//! Trajectories' indices as runs, and the digits of an index that an input depends on.

use std::ops::Range;

/// The digit `index / stride % period`. Each axis, the table's rows and the draws have one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub stride: u64,
    pub period: u64,
}

impl Span {
    /// Of something that all trajectories share.
    pub const NONE: Self = Self { stride: 1, period: 1 };

    /// The span that covers both, and any digits between them.
    pub fn hull(self, other: Self) -> Self {
        if self.period == 1 || other.period == 1 {
            return if self.period == 1 { other } else { self };
        }
        let stride = self.stride.min(other.stride);
        Self { stride, period: (self.stride * self.period).max(other.stride * other.period) / stride }
    }

    /// A function of each index's digit.
    pub fn map<T: Copy + Default>(self, indices: &[u64], value: impl Fn(u64) -> T) -> Vec<T> {
        let mut values = vec![T::default(); indices.len()];
        self.write(indices, &mut values, value);
        values
    }

    /// The same, in place.
    pub fn write<T: Copy>(self, indices: &[u64], mut values: &mut [T], value: impl Fn(u64) -> T) {
        let Some(&first) = indices.first() else { return };
        if self.period == 1 {
            return values.fill(value(0));
        } else if indices.iter().zip(first..).fold(0, |gaps, (index, expected)| gaps | index ^ expected) != 0
        {
            for (slot, index) in values.iter_mut().zip(indices) {
                *slot = value(index / self.stride % self.period);
            }
            return;
        }
        // Dividing is slow, and in a run each digit follows from the last.
        let Window { first: mut digit, mut head, .. } = self.window(&(first..first + 1));
        while !values.is_empty() {
            let count = if self.stride == 1 { self.period - digit } else { head };
            let stretch =
                values.split_off_mut(..count.min(values.len() as u64) as usize).expect("within the values");
            if self.stride == 1 {
                for (slot, digit) in stretch.iter_mut().zip(digit..) {
                    *slot = value(digit);
                }
                digit = 0;
            } else {
                stretch.fill(value(digit));
                digit = if digit + 1 == self.period { 0 } else { digit + 1 };
                head = self.stride;
            }
        }
    }

    /// The digits of each run's window, one run after another.
    pub fn digits(self, indices: &Indices) -> Indices {
        let mut digits = Indices::default();
        for run in indices.runs() {
            let Window { first, length, .. } = self.window(run);
            digits.push(first..self.period.min(first + length));
            digits.push(0..(first + length).saturating_sub(self.period));
        }
        digits
    }

    /// The digits that a run of indices passes through.
    pub fn window(self, run: &Range<u64>) -> Window {
        let steps = (run.end - 1) / self.stride - run.start / self.stride;
        Window {
            first: run.start / self.stride % self.period,
            length: self.period.min(steps + 1),
            head: self.stride - run.start % self.stride,
        }
    }
}

/// The digits `(first + k) % period` for `k` below `length`.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub first: u64,
    pub length: u64,
    /// How many indices of the run come before the digit first changes.
    pub head: u64,
}

/// Trajectories' indices, as runs of consecutive ones. No run is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Indices(Vec<Range<u64>>);

impl Indices {
    pub fn push(&mut self, run: Range<u64>) {
        match self.0.last_mut() {
            _ if run.is_empty() => {}
            Some(last) if last.end == run.start => last.end = run.end,
            _ => self.0.push(run),
        }
    }

    pub fn runs(&self) -> &[Range<u64>] {
        &self.0
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|run| (run.end - run.start) as usize).sum()
    }

    pub fn to_vec(&self) -> Vec<u64> {
        let mut indices = Vec::with_capacity(self.len());
        for run in &self.0 {
            indices.extend(run.clone());
        }
        indices
    }

    /// The index at a position.
    pub fn at(&self, position: usize) -> u64 {
        self.slice(position..position + 1).0[0].start
    }

    /// The position of an index.
    pub fn position(&self, index: u64) -> Option<usize> {
        let mut before = 0;
        for run in &self.0 {
            if run.contains(&index) {
                return Some((before + index - run.start) as usize);
            }
            before += run.end - run.start;
        }
        None
    }

    pub fn slice(&self, positions: Range<usize>) -> Self {
        let mut slice = Self::default();
        let mut before = 0;
        for run in &self.0 {
            let length = run.end - run.start;
            let within = |position: usize| run.start + (position as u64).saturating_sub(before).min(length);
            slice.push(within(positions.start)..within(positions.end));
            before += length;
        }
        slice
    }
}

impl FromIterator<u64> for Indices {
    fn from_iter<I: IntoIterator<Item = u64>>(indices: I) -> Self {
        let mut runs = Self::default();
        for index in indices {
            runs.push(index..index + 1);
        }
        runs
    }
}
