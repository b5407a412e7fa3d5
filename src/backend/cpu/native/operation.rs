//! Vector operations of about one instruction each, between the tape and either architecture.
//!
//! A lane has 32 or 64 bits, by the precision. An integer is its low 32 bits, with the rest zero,
//! and a truth fills it.

use arrayvec::ArrayVec;

use crate::backend::cpu::tape::Signs;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Copy,
    Sqrt,
    Floor,
    /// Ties go to the even number.
    Round,
    /// In f32 only.
    ToReal,
    /// On x86, in f32 only.
    ToInt,
    /// Copies the low half of each 64-bit lane to its high half.
    SpreadLowHalf,
    /// Only NEON has this and the next two.
    Neg,
    Abs,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Left,
    /// Fills with zeros.
    Right,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    /// If an operand is NaN, x86 gives the second operand, and NEON the one that is not.
    Min,
    Max,
    Less,
    LessEqual,
    Equal,
    /// Whether either operand is NaN. Only x86 has it.
    Unordered,
    And,
    Or,
    Xor,
    /// Adds whole lanes as integers.
    AddLane,
    /// This and those after it act on each 32 bits, whatever the lane's width.
    AddInt,
    SubInt,
    MulInt,
    GreaterInt,
    EqualInt,
    MinUnsigned,
}

impl Binary {
    /// Whether the allocator may swap the operands, to have the one in memory last.
    pub fn commutes(self) -> bool {
        use Binary::*;
        matches!(self, Add | Mul | And | Or | Xor | AddLane | AddInt | MulInt | MinUnsigned)
    }
}

/// A value is the position of the operation that makes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// What a register of the tape holds when the run begins.
    Given(usize),
    /// These bits in every lane.
    Constant(u64),
    Unary(Unary, usize),
    /// Shifts a value's whole lanes by a number of bits.
    Shift(Direction, usize, u32),
    Binary(Binary, [usize; 2]),
    MulAdd(Signs, [usize; 3]),
    /// A mask, the value where it is set, and the value where it is not.
    Blend([usize; 3]),
    /// From the kernel's data, at positions that are within it.
    Gather(usize),
    /// A value, and the register of the tape that it goes to.
    Store(usize, usize),
    /// The mask that the branch after the run tests. It comes last.
    Test(usize),
}

impl Operation {
    pub fn operands(mut self) -> ArrayVec<usize, 3> {
        self.operands_mut().iter().copied().collect()
    }

    pub fn operands_mut(&mut self) -> &mut [usize] {
        match self {
            Self::Given(_) | Self::Constant(_) => &mut [],
            Self::Unary(_, a)
            | Self::Shift(_, a, _)
            | Self::Gather(a)
            | Self::Store(a, _)
            | Self::Test(a) => std::slice::from_mut(a),
            Self::Binary(_, operands) => operands,
            Self::MulAdd(_, operands) | Self::Blend(operands) => operands,
        }
    }
}
