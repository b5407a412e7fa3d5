//! A mean and a standard deviation from exact sums, each rounded once.

use num_bigint::{BigInt, BigUint, Sign};
use num_traits::ToPrimitive;

use super::octave::{FRACTION_BITS, Survey};

/// A quotient keeps this many bits or more until it is rounded.
const GUARD_BITS: u64 = 192;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub count: u64,
    pub mean: f64,
    /// With n − 1 in the denominator; `None` for a single value.
    pub sd: Option<f64>,
    pub min: f64,
    pub max: f64,
}

/// The biased exponent, which for a subnormal is that of the least normal number, and the implicit leading bit.
fn exponent_and_leading_bit(survey: &Survey) -> (i64, u64) {
    match survey.octave & 0x7ff {
        0 => (1, 0),
        exponent => (exponent.into(), 1 << FRACTION_BITS),
    }
}

/// `whole * 2^exponent`.
fn scaled(whole: &BigUint, exponent: i64) -> f64 {
    let excess = whole.bits().saturating_sub(GUARD_BITS);
    let leading = (whole >> excess).to_f64().expect("every integer has a nearest f64");
    libm::scalbn(leading, (exponent + excess as i64) as i32)
}

/// The surveys are in ascending order of their values, and none is empty.
pub fn spread(surveys: &[&Survey]) -> Option<Spread> {
    let lowest = surveys.first()?;
    let highest = surveys.last()?;
    let least_exponent = surveys.iter().map(|survey| exponent_and_leading_bit(survey).0).min()?;
    // The sums count in units of 2^unit, and of its square.
    let unit = least_exponent - 1023 - i64::from(FRACTION_BITS);
    let mut count = 0;
    let mut sum = BigInt::ZERO;
    let mut squares = BigInt::ZERO;
    for survey in surveys {
        let (exponent, leading_bit) = exponent_and_leading_bit(survey);
        let shift = exponent - least_exponent;
        let significands = BigInt::from(leading_bit) * survey.count + survey.sum;
        let fraction_squares = (BigInt::from(survey.square_carries) << 128u32) + survey.squares;
        count += survey.count;
        squares += ((&significands + survey.sum) * leading_bit + fraction_squares) << (2 * shift);
        sum += (if survey.is_negative() { -significands } else { significands }) << shift;
    }
    let size = scaled(&((sum.magnitude() << GUARD_BITS) / count), unit - GUARD_BITS as i64);
    let sd = (count > 1).then(|| {
        let scatter = squares * count - &sum * &sum;
        let variance = (scatter.magnitude() << (2 * GUARD_BITS)) / count / (count - 1);
        scaled(&variance.sqrt(), unit - GUARD_BITS as i64)
    });
    Some(Spread {
        count,
        mean: if sum.sign() == Sign::Minus { -size } else { size },
        sd,
        min: lowest.value(if lowest.is_negative() { lowest.greatest } else { lowest.least }),
        max: highest.value(if highest.is_negative() { highest.least } else { highest.greatest }),
    })
}
