//! The operands of a case: every combination of some awkward values, and then random ones.

use crate::kernel::Type;
use crate::precision::Precision;

#[derive(Clone, Copy)]
pub enum Domain {
    /// Of either sign, from 2⁻²⁰ to 2²⁰ in size, or zero.
    Real,
    NonZero,
    /// A real that is often the operand before it times this sign, or nearly that.
    Near(f64),
    /// No larger than this in size, and often much smaller.
    UpTo(f64),
    /// Up to 1000 in size, with an f32's digits. In f32x2 a multiply-add's error is relative to its terms, so that
    /// only such an angle is reduced exactly.
    Angle,
    /// From 2⁻²⁰ to 2²⁰.
    Positive,
    /// Positive, over most of the precision's range.
    Wide,
    /// The logarithm of such a number.
    Logarithm,
    /// A whole real no larger than this in size.
    Whole(i32),
    /// The binary exponent of any normal number.
    Exponent,
    /// Zero, ±1, and numbers whose products and quotients overflow or vanish.
    Extreme,
    /// Those, the infinities and NaN.
    Special,
    NotFinite,
    Int,
}

impl Domain {
    pub fn ty(self) -> Type {
        if matches!(self, Self::Int) { Type::Int } else { Type::Real }
    }

    fn awkward(self, precision: Precision) -> Vec<f64> {
        let huge = precision.largest().powf(0.75);
        match self {
            Self::Real | Self::Near(_) => [vec![0.0], Self::NonZero.awkward(precision)].concat(),
            Self::NonZero => vec![1.0, -1.0, 0.5, -1.5, 2.5, -3.0],
            Self::UpTo(limit) => vec![0.0, limit, -limit, 1.0, -1.0, 0.5, -0.5],
            Self::Angle => Self::UpTo(1000.0).awkward(precision),
            Self::Positive | Self::Wide => vec![1.0, 2.0, 0.5, 1.5, 0.999, 1.001],
            Self::Logarithm => vec![0.0, 1.0, -1.0, 1e-3, -1e-9],
            Self::Whole(limit) => [0, 1, -1, 2, -3, limit, -limit].map(f64::from).into(),
            Self::Exponent => vec![0.0, lowest_exponent(precision), 1.0 - lowest_exponent(precision)],
            Self::Extreme => vec![0.0, 1.0, -1.0, huge, -huge, 1.0 / huge],
            Self::Special => [Self::Extreme, Self::NotFinite].map(|part| part.awkward(precision)).concat(),
            Self::NotFinite => vec![f64::NAN, f64::INFINITY, f64::NEG_INFINITY],
            Self::Int => [0, 1, -1, 255, -256, (1 << 24) + 1, i32::MAX, i32::MIN].map(f64::from).into(),
        }
    }

    fn random(self, precision: Precision, previous: f64, random: &mut fastrand::Rng) -> f64 {
        let sign = if random.bool() { 1.0 } else { -1.0 };
        let mantissa = 1.0 + random.f64();
        // In f32x2 the low part must be a normal number too.
        let widest = if precision == Precision::F64 { 960 } else { 72 };
        match self {
            Self::Near(sign) if random.u8(..3) == 0 => {
                let offset = if random.bool() { 0.0 } else { mantissa * 0.5f64.powi(random.i32(8..48)) };
                sign * previous * (1.0 + offset)
            }
            Self::Real | Self::NonZero | Self::Near(_) => sign * mantissa * 2f64.powi(random.i32(-20..20)),
            Self::UpTo(limit) => {
                let halvings = if random.bool() { 0 } else { random.i32(0..20) };
                sign * limit * (mantissa - 1.0) * 0.5f64.powi(halvings)
            }
            Self::Angle => Precision::F32.round(Self::UpTo(1000.0).random(precision, previous, random)),
            Self::Positive => mantissa * 2f64.powi(random.i32(-20..20)),
            Self::Wide => mantissa * 2f64.powi(random.i32(-widest..widest)),
            Self::Logarithm => Self::Wide.random(precision, previous, random).ln(),
            Self::Whole(limit) => f64::from(random.i32(-limit..=limit) >> random.u32(..limit.ilog2())),
            Self::Exponent => sign * (random.f64() * lowest_exponent(precision)).round(),
            Self::Extreme | Self::Special | Self::NotFinite => {
                let values = self.awkward(precision);
                values[random.usize(..values.len())]
            }
            Self::Int => f64::from(random.i32(..) >> random.u32(..32).saturating_sub(16)),
        }
    }
}

fn lowest_exponent(precision: Precision) -> f64 {
    precision.smallest().log2().round()
}

/// `count` lists of operands, which the precision holds exactly.
pub fn draw(domains: &[Domain], precision: Precision, count: usize) -> Vec<Vec<f64>> {
    let awkward: Vec<Vec<f64>> = domains.iter().map(|domain| domain.awkward(precision)).collect();
    let combinations: usize = awkward.iter().map(Vec::len).product();
    let mut random = fastrand::Rng::with_seed(0);
    let sample = |number: usize| {
        let mut operands = Vec::new();
        let mut digits = number;
        for (domain, awkward) in domains.iter().zip(&awkward) {
            let value = if number < combinations {
                awkward[digits % awkward.len()]
            } else {
                domain.random(precision, operands.last().copied().unwrap_or(0.0), &mut random)
            };
            digits /= awkward.len();
            operands.push(if domain.ty() == Type::Int { value } else { precision.round(value) });
        }
        operands
    };
    (0..count).map(sample).collect()
}
