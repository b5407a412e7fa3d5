//! What steps a block of lanes, by interpreting the tape or by running machine code made from it.

use super::lane::Lane;
use super::tape::Tape;
use crate::kernel::{Layout, Type};

/// Receives a lane, a slot of its table, and the value to put there.
pub type Recorder<'a> = &'a mut dyn FnMut(usize, usize, f64);

pub trait Executor<L: Lane> {
    fn tape(&self) -> &Tape;

    fn lanes_of<'s>(&'s mut self, register: usize) -> impl Iterator<Item = &'s mut L>
    where
        L: 's;

    /// Advances the first `lanes` by up to `steps`.
    fn run(&mut self, lanes: usize, steps: u32, record: Recorder);

    /// Puts the chosen trajectories, which are in ascending order, into the first lanes.
    #[inline(always)]
    fn load(&mut self, layout: &Layout, columns: &[&mut [f64]], chosen: &[usize]) {
        for (field, column) in layout.fields.iter().zip(columns) {
            let lanes = self.lanes_of(field.variable.0);
            match field.ty {
                Type::Real => gather(lanes, column, chosen, L::from_real),
                Type::Int => gather(lanes, column, chosen, |value| L::from_int(whole(value))),
                Type::Bool => gather(lanes, column, chosen, |value| L::from_truth(value != 0.0)),
            }
        }
        for (i, lane) in self.lanes_of(self.tape().mask).enumerate() {
            *lane = L::from_truth(i < chosen.len());
        }
    }

    #[inline(always)]
    fn store(&mut self, layout: &Layout, columns: &mut [&mut [f64]], chosen: &[usize]) {
        for (field, column) in layout.fields.iter().zip(columns).filter(|(field, _)| field.is_carried) {
            let lanes = self.lanes_of(field.variable.0);
            match field.ty {
                Type::Real => scatter(lanes.map(|lane| lane.real()), column, chosen),
                _ => scatter(lanes.map(|lane| lane.int().into()), column, chosen),
            }
        }
    }
}

/// For a whole number that fits. Unlike `as`, which saturates, this becomes vector instructions.
#[inline(always)]
fn whole(value: f64) -> i32 {
    // Beside 1.5 * 2^52, the lowest bit of an f64 counts ones.
    (value + 1.5 * 2f64.powi(52)).to_bits() as i32
}

/// The chosen trajectories, if no other lies between them. They can then be moved as vectors.
#[inline(always)]
fn unbroken(chosen: &[usize]) -> Option<std::ops::Range<usize>> {
    Some(*chosen.first()?..chosen.last()? + 1).filter(|range| range.len() == chosen.len())
}

#[inline(always)]
fn gather<'l, L: 'l>(
    lanes: impl Iterator<Item = &'l mut L>,
    column: &[f64],
    chosen: &[usize],
    encode: impl Fn(f64) -> L,
) {
    if let Some(range) = unbroken(chosen) {
        for (lane, &value) in lanes.zip(&column[range]) {
            *lane = encode(value);
        }
    } else {
        for (lane, &i) in lanes.zip(chosen) {
            *lane = encode(column[i]);
        }
    }
}

#[inline(always)]
fn scatter(values: impl Iterator<Item = f64>, column: &mut [f64], chosen: &[usize]) {
    if let Some(range) = unbroken(chosen) {
        for (value, cell) in values.zip(&mut column[range]) {
            *cell = value;
        }
    } else {
        for (value, &i) in values.zip(chosen) {
            column[i] = value;
        }
    }
}
