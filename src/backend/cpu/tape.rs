//! The instructions that the CPU interprets. Each acts on a whole block of lanes, so the cost of
//! decoding it is shared by hundreds of trajectories.

use arrayvec::ArrayVec;

use crate::kernel::{Limit, Operator, Type, VariableId};

/// The vectors in a register. Fewer spend the time on decoding, and more overflow the L1 cache.
pub const WIDTH: usize = 12;

/// Which of two terms are negated.
pub type Signs = [bool; 2];

#[derive(Clone, Copy, Debug)]
pub enum Action {
    /// An operator on operands of the given type.
    Apply(Operator, Type),
    /// `±a*b ± c`
    MulAdd(Signs),
    /// `±a*b ± c*d`, rounded like a multiply and then a multiply-add.
    TwoProducts(Signs),
    /// Has two results.
    SinCos,
    Copy,
    /// Copies a variable. Register allocation turns it into `Copy`, or into nothing.
    Read(VariableId),
    /// The operands are the value and, unless all lanes may be overwritten, a mask.
    Assign(VariableId),
    /// The operands are a mask, a slot and a value.
    Record,
    /// Its result is the mask inside the block: its first operand, a mask, and its second.
    If,
    /// The same, with the condition read anew before each round.
    Loop(Limit),
    /// Closes the innermost block. Its operands are what must live until here.
    End,
}

/// Results and operands are value numbers until registers are allocated, and registers after.
#[derive(Clone, Debug)]
pub struct Step {
    pub action: Action,
    pub results: ArrayVec<usize, 2>,
    pub operands: ArrayVec<usize, 4>,
}

/// A kernel with every call inlined. The first values are its variables, then the mask of the
/// lanes in use.
#[derive(Default)]
pub struct Flat {
    pub steps: Vec<Step>,
    pub constants: Vec<(usize, Type, f64)>,
    pub values: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub action: Action,
    pub results: [u32; 2],
    pub operands: [u32; 4],
    /// Whether each result is needed after the next block begins or ends, or by a record.
    pub outlives_run: [bool; 2],
    /// For `If` and `Loop`, the position of the block's `End`.
    pub end: u32,
}

#[derive(Clone)]
pub struct Tape {
    pub instructions: Vec<Instruction>,
    /// Registers that hold one number in every lane, in ascending order.
    pub constants: Vec<(usize, Type, f64)>,
    /// The register that masks the lanes in use. Variable `k` is in register `k`.
    pub mask: usize,
    /// The register that must hold the number of steps allowed, if the kernel reads that.
    pub dispatch_steps: Option<usize>,
    pub registers: usize,
    pub data: Vec<f64>,
}
