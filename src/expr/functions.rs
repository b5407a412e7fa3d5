//! The built-in functions, under each name that people paste them by.

use std::f64::consts::{LOG2_E, LOG10_E, PI, TAU};

use super::{Binary, Expr, Graph, Unary};

const ALIASES: [(&str, &str); 31] = [
    ("arcsin", "asin"),
    ("arccos", "acos"),
    ("arctan", "atan"),
    ("arctan2", "atan2"),
    ("arcsinh", "asinh"),
    ("arccosh", "acosh"),
    ("arctanh", "atanh"),
    ("arsinh", "asinh"),
    ("arcosh", "acosh"),
    ("artanh", "atanh"),
    ("Heaviside", "heaviside"),
    ("cosech", "csch"),
    ("ln", "log"),
    ("Abs", "abs"),
    ("fabs", "abs"),
    ("absolute", "abs"),
    ("sgn", "sign"),
    ("Min", "min"),
    ("Max", "max"),
    ("Mod", "mod"),
    ("minimum", "min"),
    ("maximum", "max"),
    ("clip", "clamp"),
    ("where", "if"),
    ("Derivative", "diff"),
    ("power", "pow"),
    ("ceiling", "ceil"),
    ("deg2rad", "radians"),
    ("rad", "radians"),
    ("rad2deg", "degrees"),
    ("csc", "cosec"),
];

/// NumPy's `sinc` is `sin(πx)/(πx)`, so this one name keeps its prefix.
pub const NUMPY_SINC: &str = "np.sinc";

/// `builtin.sin` is the built-in function, even where the study has a `sin` of its own.
pub const BUILT_IN_PREFIX: &str = "builtin.";

type Formula = fn(&Graph, &[Expr]) -> Expr;

/// Functions that are not a single operator, and how many arguments each takes.
const COMPOSITES: [(&str, usize, Formula); 24] = [
    ("clamp", 3, |g, x| g.binary(Binary::Min, g.binary(Binary::Max, x[0], x[1]), x[2])),
    ("wrap", 1, |g, x| {
        // Subtracting whole turns leaves an angle that is already in range untouched.
        let turns = g.unary(Unary::Floor, g.add(g.div(x[0], g.number(TAU)), g.number(0.5)));
        g.sub(x[0], g.scale(TAU, turns))
    }),
    ("pow", 2, |g, x| g.binary(Binary::Pow, x[0], x[1])),
    ("square", 1, |g, x| g.power(x[0], 2)),
    ("Rational", 2, |g, x| g.div(x[0], x[1])),
    ("ceil", 1, |g, x| g.ceil(x[0])),
    ("log2", 1, |g, x| g.scale(LOG2_E, g.unary(Unary::Log, x[0]))),
    ("log10", 1, |g, x| g.scale(LOG10_E, g.unary(Unary::Log, x[0]))),
    ("sec", 1, |g, x| g.power(g.unary(Unary::Cos, x[0]), -1)),
    ("cosec", 1, |g, x| g.power(g.unary(Unary::Sin, x[0]), -1)),
    ("cot", 1, |g, x| g.div(g.unary(Unary::Cos, x[0]), g.unary(Unary::Sin, x[0]))),
    ("sech", 1, |g, x| g.power(g.unary(Unary::Cosh, x[0]), -1)),
    ("csch", 1, |g, x| g.power(g.unary(Unary::Sinh, x[0]), -1)),
    ("coth", 1, |g, x| g.power(g.unary(Unary::Tanh, x[0]), -1)),
    ("asec", 1, |g, x| g.unary(Unary::Acos, g.power(x[0], -1))),
    ("acsc", 1, |g, x| g.unary(Unary::Asin, g.power(x[0], -1))),
    ("acot", 1, |g, x| {
        // This is atan(1/x), but has a value and a slope at zero.
        let side = g.select(g.binary(Binary::Less, x[0], g.number(0.0)), g.number(-1.0), g.number(1.0));
        g.binary(Binary::Atan2, side, g.mul(side, x[0]))
    }),
    ("asech", 1, |g, x| g.unary(Unary::Acosh, g.power(x[0], -1))),
    ("acsch", 1, |g, x| g.unary(Unary::Asinh, g.power(x[0], -1))),
    ("acoth", 1, |g, x| g.unary(Unary::Atanh, g.power(x[0], -1))),
    ("sinc", 1, |g, x| sinc(g, x[0])),
    ("heaviside", 1, |g, x| g.scale(0.5, g.add(g.number(1.0), g.unary(Unary::Sign, x[0])))),
    ("radians", 1, |g, x| g.scale(1f64.to_radians(), x[0])),
    ("degrees", 1, |g, x| g.scale(1f64.to_degrees(), x[0])),
];

/// The limit at zero is found later, as for any quotient, but numbers are folded at once.
fn sinc(g: &Graph, x: Expr) -> Expr {
    if g.is_zero(x) { g.number(1.0) } else { g.div(g.unary(Unary::Sin, x), x) }
}

#[derive(Clone, Copy)]
pub enum BuiltIn {
    Unary(Unary),
    Binary(Binary),
    Composite(usize, Formula),
    Bessel,
    If,
    Diff,
    Subs,
}

impl BuiltIn {
    pub fn all<'a>() -> impl Iterator<Item = (&'a str, Self)> {
        let unary = Unary::FUNCTIONS.map(|op| (op.name(), Self::Unary(op)));
        let binary = Binary::FUNCTIONS.map(|op| (op.name(), Self::Binary(op)));
        let composite = COMPOSITES.map(|(name, count, formula)| (name, Self::Composite(count, formula)));
        unary
            .into_iter()
            .chain(binary)
            .chain([("besselj", Self::Bessel), ("if", Self::If), ("diff", Self::Diff), ("Subs", Self::Subs)])
            .chain(composite)
    }

    pub fn named(typed: &str) -> Option<Self> {
        if typed == NUMPY_SINC {
            return Some(Self::Composite(1, |g, x| sinc(g, g.scale(PI, x[0]))));
        }
        let typed = typed.strip_prefix(BUILT_IN_PREFIX).unwrap_or(typed);
        let name = ALIASES.iter().find(|(alias, _)| *alias == typed).map_or(typed, |(_, name)| name);
        Self::all().find(|(known, _)| *known == name).map(|(_, function)| function)
    }

    /// The least number of arguments, and whether it takes more.
    pub fn arguments(self) -> (usize, bool) {
        match self {
            Self::Unary(_) => (1, false),
            Self::Binary(op) => (2, matches!(op, Binary::Min | Binary::Max | Binary::Hypot)),
            Self::Composite(count, _) => (count, false),
            Self::Bessel => (2, false),
            Self::If | Self::Subs => (3, false),
            Self::Diff => (2, true),
        }
    }
}
