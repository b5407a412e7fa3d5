//! What an architecture must encode. Vector registers are given by number.

use super::operation::{Binary, Direction, Unary};
use crate::backend::cpu::tape::Signs;
use crate::kernel::Limit;

/// Without memory operands, only `Assembler::copy` gets a `Vector`.
#[derive(Clone, Copy, PartialEq)]
pub enum Operand {
    Register(usize),
    /// A position in the frame.
    Vector(usize),
}

/// Which of a multiply-add's operands is its addend. The other two are the factors.
#[derive(Clone, Copy, PartialEq)]
pub enum Addend {
    /// The one that the result overwrites.
    First,
    Second,
    Third,
}

/// A forward jump that has yet to be aimed, by its position in the code.
#[must_use]
pub struct Jump(pub usize);

/// Writes one function of the frame, the steps, a context for the recorder, and the data.
/// A result's register may be an operand's too, unless the method says otherwise.
pub trait Assembler {
    /// Saves the registers that the caller needs, and takes the arguments.
    fn prologue(&mut self);
    fn epilogue(&mut self);
    /// `None` if the code is too long for the architecture's jumps.
    fn finish(&mut self) -> Option<Vec<u8>>;

    fn copy(&mut self, to: usize, from: Operand);
    fn store(&mut self, vector: usize, from: usize);
    fn unary(&mut self, operation: Unary, to: usize, a: Operand);
    fn shift(&mut self, direction: Direction, to: usize, a: usize, count: u32);
    fn binary(&mut self, operation: Binary, to: usize, a: usize, b: Operand);
    fn multiply_add(&mut self, signs: Signs, addend: Addend, first: usize, second: usize, third: Operand);
    fn blend(&mut self, to: usize, mask: usize, then: Operand, otherwise: usize);
    /// From the data. The three registers must differ, and `spare` may be overwritten.
    fn gather(&mut self, to: usize, positions: usize, spare: usize);

    /// Where the next instruction goes.
    fn position(&self) -> usize;
    /// Puts a loop's limit into a vector of the frame.
    fn set_counter(&mut self, counter: usize, limit: Limit);
    /// Jumps if the counter is zero, and otherwise takes one from it.
    fn count_down(&mut self, counter: usize) -> Jump;
    /// Jumps if no lane of these masks is set. It may overwrite them.
    fn jump_if_none(&mut self, masks: &[usize]) -> Jump;
    fn jump_back(&mut self, position: usize);
    /// Aims a jump at the next instruction.
    fn land(&mut self, jump: Jump);
    /// Calls the function at `recorder` with the context, the frame and a `Record`'s position in the tape.
    /// No vector register keeps its value.
    fn record(&mut self, recorder: u64, position: usize);
}
