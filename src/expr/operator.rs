//! The operators of the expression language, and what each means in f64.
//!
//! Conditions evaluate to 1 or 0.

use super::{Tail, threefry};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Neg,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Exp,
    Log,
    Sqrt,
    Abs,
    Sign,
    Floor,
    Erf,
    Erfc,
    /// The Bessel function of the first kind, of this order.
    Bessel(u16),
    Not,
    /// `1/cosh(x)` and `1/sinh(x)`, whose slopes do not overflow.
    Sech,
    Csch,
    Tail(Tail),
    /// The limit of `x` times an infinite logarithm: 0 if `x` is, and otherwise NaN. So is each of its derivatives.
    Vanishing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Pow,
    Atan2,
    Min,
    Max,
    Mod,
    Hypot,
    Less,
    LessEqual,
    And,
    Or,
    /// A number between 0 and 1 that looks random, from a whole seed and a whole count.
    Hash,
    /// A number less its whole part, which is given. It is a subtraction that no simplifier may take apart, so that a
    /// kernel can still give it the digits of a phase.
    Fraction,
    /// `|a| <= b` and `a < b`, as conditions that choose between equal forms of a function. They are no switches.
    Within,
    Below,
}

impl Unary {
    /// The operators that are typed as `name(x)`.
    pub const FUNCTIONS: [Unary; 20] = {
        use Unary::*;
        [
            Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh, Exp, Log, Sqrt, Abs,
            Sign, Floor, Erf, Erfc,
        ]
    };

    pub fn name(self) -> &'static str {
        match self {
            Unary::Neg => "-",
            Unary::Sin => "sin",
            Unary::Cos => "cos",
            Unary::Tan => "tan",
            Unary::Asin => "asin",
            Unary::Acos => "acos",
            Unary::Atan => "atan",
            Unary::Sinh => "sinh",
            Unary::Cosh => "cosh",
            Unary::Tanh => "tanh",
            Unary::Asinh => "asinh",
            Unary::Acosh => "acosh",
            Unary::Atanh => "atanh",
            Unary::Exp => "exp",
            Unary::Log => "log",
            Unary::Sqrt => "sqrt",
            Unary::Abs => "abs",
            Unary::Sign => "sign",
            Unary::Floor => "floor",
            Unary::Erf => "erf",
            Unary::Erfc => "erfc",
            Unary::Bessel(_) => "besselj",
            Unary::Not => "not",
            Unary::Sech => "sech",
            Unary::Csch => "csch",
            Unary::Tail(_) => "series",
            Unary::Vanishing => "vanishing",
        }
    }

    #[inline]
    pub fn apply(self, x: f64) -> f64 {
        match self {
            Unary::Neg => -x,
            Unary::Sin => x.sin(),
            Unary::Cos => x.cos(),
            Unary::Tan => x.tan(),
            Unary::Asin => x.asin(),
            Unary::Acos => x.acos(),
            Unary::Atan => x.atan(),
            Unary::Sinh => x.sinh(),
            Unary::Cosh => x.cosh(),
            Unary::Tanh => x.tanh(),
            // The standard library's lose digits near 1 and -1, and overflow early.
            Unary::Asinh => libm::asinh(x),
            Unary::Acosh if x < 1.0 => f64::NAN,
            Unary::Acosh => libm::acosh(x),
            Unary::Atanh => libm::atanh(x),
            Unary::Exp => x.exp(),
            Unary::Log => x.ln(),
            Unary::Sqrt => x.sqrt(),
            Unary::Abs => x.abs(),
            Unary::Sign if x == 0.0 => 0.0,
            Unary::Sign => x.signum(),
            Unary::Floor => x.floor(),
            Unary::Erf => libm::erf(x),
            Unary::Erfc => libm::erfc(x),
            Unary::Bessel(order) => libm::jn(order.into(), x),
            Unary::Not => f64::from(x == 0.0),
            Unary::Sech => x.cosh().recip(),
            Unary::Csch => x.sinh().recip(),
            Unary::Tail(tail) => tail.at(x),
            Unary::Vanishing if x == 0.0 => 0.0,
            Unary::Vanishing => f64::NAN,
        }
    }
}

impl Binary {
    /// The operators that are typed as `name(a, b)`.
    pub const FUNCTIONS: [Binary; 5] = [Binary::Atan2, Binary::Min, Binary::Max, Binary::Mod, Binary::Hypot];

    pub fn name(self) -> &'static str {
        match self {
            Binary::Add => "+",
            Binary::Sub => "-",
            Binary::Mul => "*",
            Binary::Div => "/",
            Binary::Pow => "^",
            Binary::Atan2 => "atan2",
            Binary::Min => "min",
            Binary::Max => "max",
            Binary::Mod => "mod",
            Binary::Hypot => "hypot",
            Binary::Less => "<",
            Binary::LessEqual => "<=",
            Binary::And => "and",
            Binary::Or => "or",
            Binary::Hash => "hash",
            Binary::Fraction => "fraction",
            Binary::Within => "within",
            Binary::Below => "below",
        }
    }

    #[inline]
    pub fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Binary::Add => a + b,
            Binary::Sub | Binary::Fraction => a - b,
            Binary::Mul => a * b,
            Binary::Div => a / b,
            Binary::Pow => a.powf(b),
            // Adding zero drops a zero's sign, which devices do not keep.
            Binary::Atan2 => (a + 0.0).atan2(b + 0.0),
            Binary::Min => a.min(b),
            Binary::Max => a.max(b),
            Binary::Mod => {
                let rest = a % b;
                if rest != 0.0 && (rest < 0.0) != (b < 0.0) { rest + b } else { rest }
            }
            Binary::Hypot => a.hypot(b),
            Binary::Less | Binary::Below => f64::from(a < b),
            Binary::Within => f64::from(a.abs() <= b),
            Binary::LessEqual => f64::from(a <= b),
            Binary::And => f64::from(a != 0.0 && b != 0.0),
            Binary::Or => f64::from(a != 0.0 || b != 0.0),
            Binary::Hash => threefry::uniform(threefry::words([a.round() as u32, 0], [b.round() as u32, 0])),
        }
    }
}
