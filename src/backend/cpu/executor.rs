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

    /// Puts the chosen trajectories into the first lanes.
    fn load(&mut self, layout: &Layout, columns: &[&mut [f64]], chosen: &[usize]) {
        for (field, column) in layout.fields.iter().zip(columns) {
            let lanes = self.lanes_of(field.variable.0).zip(chosen);
            lanes.for_each(|(lane, &i)| *lane = L::encode(field.ty, column[i]));
        }
        self.lanes_of(self.tape().mask)
            .enumerate()
            .for_each(|(i, lane)| *lane = L::from_truth(i < chosen.len()));
    }

    fn store(&mut self, layout: &Layout, columns: &mut [&mut [f64]], chosen: &[usize]) {
        for (field, column) in layout.fields.iter().zip(columns).filter(|(field, _)| field.is_carried) {
            for (lane, &i) in self.lanes_of(field.variable.0).zip(chosen) {
                column[i] = if field.ty == Type::Real { lane.real() } else { lane.int().into() };
            }
        }
    }
}
