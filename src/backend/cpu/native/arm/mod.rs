//! Encodes AArch64 with NEON, in the convention that Linux, macOS and Windows share (AAPCS64).
//!
//! The code never touches x18, which macOS and Windows reserve.

mod opcodes;
#[cfg(test)]
mod tests;

use super::assembler::{Addend, Assembler, Jump, Operand};
use super::operation::{Binary, Direction, Unary};
use crate::backend::cpu::tape::Signs;
use crate::kernel::Limit;
use crate::precision::Precision;
use opcodes::*;

/// These keep the function's four arguments, since a call preserves them.
const FRAME: usize = 19;
const STEPS: usize = 20;
const CONTEXT: usize = 21;
const DATA: usize = 22;
/// These hold a number or an offset for the next few instructions.
const SCRATCH: usize = 9;
const OFFSET: usize = 10;
const FRAME_POINTER: usize = 29;
const STACK_POINTER: usize = 31;

/// The first of each pair of registers that the caller needs back, in their order on the stack: the
/// frame pointer and the return address, the four above, and the low halves of v8 to v15.
const SAVED: [(u32, usize); 7] = [
    (STP, FRAME_POINTER),
    (STP, FRAME),
    (STP, CONTEXT),
    (STP_LOW_HALVES, 8),
    (STP_LOW_HALVES, 10),
    (STP_LOW_HALVES, 12),
    (STP_LOW_HALVES, 14),
];
const SAVED_BYTES: u32 = 16 * SAVED.len() as u32;

/// The vectors of the frame that a load or a store reaches with an immediate offset.
const NEAR_VECTORS: usize = 1 << 12;
/// The instructions that a conditional jump reaches, and that any jump does.
const CONDITIONAL_REACH: usize = 1 << 18;
const REACH: usize = 1 << 25;

pub struct Arm {
    is_f64: bool,
    code: Vec<u32>,
}

fn register(operand: Operand) -> usize {
    match operand {
        Operand::Register(number) => number,
        Operand::Vector(_) => unreachable!("the allocator loads every operand for NEON"),
    }
}

/// An unconditional jump by a distance in instructions.
fn jump_by(distance: isize) -> u32 {
    B | (distance as u32 & ((1 << 26) - 1))
}

impl Arm {
    pub fn new(precision: Precision) -> Self {
        Self { is_f64: precision == Precision::F64, code: Vec::new() }
    }

    /// An instruction with up to three registers: the result's, and then the operands'.
    fn push(&mut self, opcode: u32, registers: &[usize]) {
        let fields = registers.iter().zip([0, 5, 16]).map(|(&number, bit)| (number as u32) << bit);
        self.code.push(fields.fold(opcode, |word, field| word | field));
    }

    /// The form of an instruction for the precision's lanes.
    fn sized(&self, opcode: u32) -> u32 {
        if self.is_f64 { opcode | DOUBLE } else { opcode }
    }

    fn lane_bytes(&self) -> u32 {
        if self.is_f64 { 8 } else { 4 }
    }

    fn move_general(&mut self, to: usize, from: usize) {
        self.push(ADD_IMMEDIATE, &[to, from]);
    }

    fn set_general(&mut self, to: usize, number: u64) {
        let quarter = |k: u32| u32::from((number >> (16 * k)) as u16);
        self.push(MOVZ | quarter(0) << 5, &[to]);
        for k in (1..4).filter(|&k| quarter(k) != 0) {
            self.push(MOVK | k << 21 | quarter(k) << 5, &[to]);
        }
    }

    /// Stores a vector register in the frame, or loads it if `direction` is `LOAD`.
    fn transfer(&mut self, direction: u32, register: usize, vector: usize) {
        if vector < NEAR_VECTORS {
            self.push(STR_VECTOR | direction | (vector as u32) << 10, &[register, FRAME]);
        } else {
            self.set_general(OFFSET, vector as u64);
            self.push(STR_VECTOR_INDEXED | direction, &[register, FRAME, OFFSET]);
        }
    }

    /// Stores the caller's registers on the stack, or loads them if `direction` is `LOAD`.
    fn transfer_saved(&mut self, direction: u32) {
        for (slot, (opcode, first)) in (0..).zip(SAVED) {
            let fields = (2 * slot) << 15 | (first as u32 + 1) << 10;
            self.push(opcode | direction | fields, &[first, STACK_POINTER]);
        }
    }

    /// Leaves room for the two instructions that a far jump takes. `land` fills them in.
    fn jump_if_scratch_is_zero(&mut self) -> Jump {
        self.code.extend([NOP; 2]);
        Jump(self.code.len() - 2)
    }
}

impl Assembler for Arm {
    fn prologue(&mut self) {
        self.push(SUB_IMMEDIATE | SAVED_BYTES << 10, &[STACK_POINTER, STACK_POINTER]);
        self.transfer_saved(0);
        self.move_general(FRAME_POINTER, STACK_POINTER);
        for (argument, to) in [FRAME, STEPS, CONTEXT, DATA].into_iter().enumerate() {
            self.move_general(to, argument);
        }
    }

    fn epilogue(&mut self) {
        self.transfer_saved(LOAD);
        self.push(ADD_IMMEDIATE | SAVED_BYTES << 10, &[STACK_POINTER, STACK_POINTER]);
        self.push(RET, &[]);
    }

    fn finish(&mut self) -> Option<Vec<u8>> {
        (self.code.len() < REACH).then(|| self.code.iter().flat_map(|word| word.to_le_bytes()).collect())
    }

    fn copy(&mut self, to: usize, from: Operand) {
        match from {
            Operand::Register(from) if from == to => {}
            Operand::Register(from) => self.push(ORR, &[to, from, from]),
            Operand::Vector(vector) => self.transfer(LOAD, to, vector),
        }
    }

    fn store(&mut self, vector: usize, from: usize) {
        self.transfer(0, from, vector);
    }

    fn unary(&mut self, operation: Unary, to: usize, a: Operand) {
        let a = register(a);
        match operation {
            Unary::Copy => self.copy(to, Operand::Register(a)),
            Unary::Sqrt => self.push(self.sized(FSQRT), &[to, a]),
            Unary::Floor => self.push(self.sized(FRINTM), &[to, a]),
            Unary::Round => self.push(self.sized(FRINTN), &[to, a]),
            Unary::Neg => self.push(self.sized(FNEG), &[to, a]),
            Unary::Abs => self.push(self.sized(FABS), &[to, a]),
            Unary::Not => self.push(NOT, &[to, a]),
            Unary::SpreadLowHalf => self.push(TRN1, &[to, a, a]),
            Unary::ToReal => self.push(SCVTF, &[to, a]),
            Unary::ToInt => {
                self.push(self.sized(FCVTZS), &[to, a]);
                if self.is_f64 {
                    self.push(SQXTN, &[to, to]);
                    self.push(UXTL, &[to, to]);
                }
            }
        }
    }

    fn shift(&mut self, direction: Direction, to: usize, a: usize, count: u32) {
        let width = 8 * self.lane_bytes();
        match direction {
            Direction::Left => self.push(SHL | (width + count) << 16, &[to, a]),
            Direction::Right => self.push(USHR | (2 * width - count) << 16, &[to, a]),
        }
    }

    fn binary(&mut self, operation: Binary, to: usize, a: usize, b: Operand) {
        let b = register(b);
        let opcode = match operation {
            Binary::Add => self.sized(FADD),
            Binary::Sub => self.sized(FSUB),
            Binary::Mul => self.sized(FMUL),
            Binary::Div => self.sized(FDIV),
            Binary::Min => self.sized(FMINNM),
            Binary::Max => self.sized(FMAXNM),
            Binary::Less => return self.push(self.sized(FCMGT), &[to, b, a]),
            Binary::LessEqual => return self.push(self.sized(FCMGE), &[to, b, a]),
            Binary::Equal => self.sized(FCMEQ),
            Binary::Unordered => unreachable!("NEON's minimum and maximum pass over a NaN themselves"),
            Binary::And => AND,
            Binary::Or => ORR,
            Binary::Xor => EOR,
            Binary::AddLane => self.sized(ADD_LANES),
            Binary::AddInt => ADD_LANES,
            Binary::SubInt => SUB_LANES,
            Binary::MulInt => MUL_LANES,
            Binary::GreaterInt => CMGT,
            Binary::EqualInt => CMEQ,
            Binary::MinUnsigned => UMIN,
        };
        self.push(opcode, &[to, a, b]);
    }

    fn multiply_add(&mut self, signs: Signs, addend: Addend, first: usize, second: usize, third: Operand) {
        let opcode = match (signs, addend) {
            ([false, false], Addend::First) => FMLA,
            ([true, false], Addend::First) => FMLS,
            _ => unreachable!("NEON only accumulates"),
        };
        self.push(self.sized(opcode), &[first, second, register(third)]);
    }

    fn blend(&mut self, to: usize, mask: usize, then: Operand, otherwise: usize) {
        let then = register(then);
        if to == otherwise {
            self.push(BIT, &[to, then, mask]);
        } else if to == then {
            self.push(BIF, &[to, otherwise, mask]);
        } else {
            self.copy(to, Operand::Register(mask));
            self.push(BSL, &[to, then, otherwise]);
        }
    }

    /// NEON has no gather, so each lane is loaded by itself.
    fn gather(&mut self, to: usize, positions: usize, _: usize) {
        let opcode = if self.is_f64 { LD1_DOUBLE } else { LD1_SINGLE };
        // Each lane, by the number of its low 32 bits.
        for word in (0..4).step_by(self.lane_bytes() as usize / 4) {
            self.push(UMOV_WORD | word << 19, &[SCRATCH, positions]);
            self.push(ADD_SHIFTED | self.lane_bytes().ilog2() << 10, &[SCRATCH, DATA, SCRATCH]);
            self.push(opcode | (word / 2) << 30 | (word % 2) << 12, &[to, SCRATCH]);
        }
    }

    fn position(&self) -> usize {
        self.code.len()
    }

    fn set_counter(&mut self, counter: usize, limit: Limit) {
        match limit {
            Limit::Fixed(rounds) => self.set_general(SCRATCH, rounds.into()),
            Limit::Dispatch => self.move_general(SCRATCH, STEPS),
        }
        self.set_general(OFFSET, 16 * counter as u64);
        self.push(STR_WORD_INDEXED, &[SCRATCH, FRAME, OFFSET]);
    }

    fn count_down(&mut self, counter: usize) -> Jump {
        self.set_general(OFFSET, 16 * counter as u64);
        self.push(STR_WORD_INDEXED | LOAD, &[SCRATCH, FRAME, OFFSET]);
        let jump = self.jump_if_scratch_is_zero();
        self.push(SUB_IMMEDIATE | 1 << 10, &[SCRATCH, SCRATCH]);
        self.push(STR_WORD_INDEXED, &[SCRATCH, FRAME, OFFSET]);
        jump
    }

    fn jump_if_none(&mut self, masks: &[usize]) -> Jump {
        let any = masks[0];
        for &mask in &masks[1..] {
            self.push(ORR, &[any, any, mask]);
        }
        self.push(UMAXP, &[any, any, any]);
        self.push(UMOV_LOW_HALF, &[SCRATCH, any]);
        self.jump_if_scratch_is_zero()
    }

    fn jump_back(&mut self, position: usize) {
        self.code.push(jump_by(position as isize - self.code.len() as isize));
    }

    fn land(&mut self, Jump(position): Jump) {
        let distance = self.code.len() - position;
        let by = |opcode: u32, distance: usize| opcode | (distance as u32) << 5 | SCRATCH as u32;
        if distance < CONDITIONAL_REACH {
            self.code[position] = by(CBZ, distance);
        } else {
            self.code[position] = by(CBNZ, 2);
            self.code[position + 1] = jump_by(distance as isize - 1);
        }
    }

    fn record(&mut self, recorder: u64, position: usize) {
        self.move_general(0, CONTEXT);
        self.move_general(1, FRAME);
        self.set_general(2, position as u64);
        self.set_general(SCRATCH, recorder);
        self.push(BLR, &[0, SCRATCH]);
    }
}
