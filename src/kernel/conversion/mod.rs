//! Straight-line f64 arithmetic on each trajectory: from its inputs to its fields, or from its fields to its results.
//!
//! Every operation is one that IEEE 754 defines to the bit. So the host and any device get the same numbers.

mod build;
mod evaluate;

pub use build::{ConversionBuilder, Double};

/// A condition is 1 or 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    Negate,
    Abs,
    Sqrt,
    Floor,
    /// Halves go away from zero.
    Round,
    Less,
    LessEqual,
    Equal,
    And,
    Or,
    IsFinite,
    /// A condition, the value where it holds, and the value where it does not.
    Select,
}

impl Operation {
    pub const ALL: [Self; 16] = {
        use Operation::*;
        [
            Add, Subtract, Multiply, Divide, Negate, Abs, Sqrt, Floor, Round, Less, LessEqual, Equal, And,
            Or, IsFinite, Select,
        ]
    };

    pub fn arity(self) -> usize {
        match self {
            Self::Negate | Self::Abs | Self::Sqrt | Self::Floor | Self::Round | Self::IsFinite => 1,
            Self::Select => 3,
            _ => 2,
        }
    }

    #[inline(always)]
    pub fn apply(self, a: f64, b: f64, c: f64) -> f64 {
        let truth = |holds: bool| if holds { 1.0 } else { 0.0 };
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Negate => -a,
            Self::Abs => a.abs(),
            Self::Sqrt => a.sqrt(),
            Self::Floor => a.floor(),
            // Ties away from zero. MinGW's `round` takes the number just below a half to 1.
            Self::Round => (a + 0.5f64.next_down().copysign(a)).trunc(),
            Self::Less => truth(a < b),
            Self::LessEqual => truth(a <= b),
            Self::Equal => truth(a == b),
            Self::And => truth((a != 0.0) & (b != 0.0)),
            Self::Or => truth((a != 0.0) | (b != 0.0)),
            Self::IsFinite => truth(a.is_finite()),
            Self::Select if a != 0.0 => b,
            Self::Select => c,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// The bits of an f64.
    Constant(u64),
    /// One of the kernel's fields.
    Field(usize),
    /// The trajectory's entry in a list that the host makes.
    Listed(usize),
    /// The digit of the trajectory's index in one of the spans. Only devices have digits.
    Digit(usize),
    /// The operands are earlier nodes. The first stands in for any that the operation does not take.
    Apply(Operation, [usize; 3]),
}

#[derive(Clone, Debug)]
pub struct Conversion {
    /// Only those that an output needs.
    pub nodes: Vec<Node>,
    pub outputs: Vec<usize>,
}
