//! The elementary functions, from arithmetic alone. WGSL promises `sin` only to 2^-11, and has
//! none of these for f64.

use std::f64::consts::{FRAC_1_PI, FRAC_PI_2, FRAC_PI_4, LN_2, LOG2_E, PI, SQRT_2};

use super::Term;
use super::series::{ARCTANGENT, AREA_TANGENT, Approximation, COSINE, SINE};
use crate::expr::Tail;
use crate::precision::Precision;

pub(super) const SIN_COS: &str = "sin_cos";

/// What π and ln 2 have beyond their nearest f64.
const PI_REST: f64 = 1.224_646_799_147_353_2e-16;
const LN_2_REST: f64 = 2.319_046_813_846_299_6e-17;

/// What [`half_turn_sin_cos`] needs of a number, so that one text serves the IR and native code.
pub trait Arithmetic: Copy {
    fn constant(self, value: f64) -> Self;
    fn times(self, other: Self) -> Self;
    fn times_plus(self, factor: Self, addend: Self) -> Self;
    fn nearest_whole(self) -> Self;
    fn hidden(self) -> Self;
    fn negated_if_odd(self, whole: Self) -> Self;
}

impl Arithmetic for Term<'_> {
    fn constant(self, value: f64) -> Self {
        self.like(value)
    }

    fn times(self, other: Self) -> Self {
        self * other
    }

    fn times_plus(self, factor: Self, addend: Self) -> Self {
        addend + self * factor
    }

    fn nearest_whole(self) -> Self {
        self.round()
    }

    fn hidden(self) -> Self {
        self.opaque()
    }

    fn negated_if_odd(self, whole: Self) -> Self {
        self.negate_if_odd(whole)
    }
}

/// `x - count * (unit + rest)`. The unit's head has few bits, so its multiples are exact even
/// where multiply-adds are not fused (Cody and Waite's reduction). Drivers would put the two parts
/// back together if they could see both.
#[inline(always)]
fn reduced<A: Arithmetic>(x: A, count: A, unit: f64, rest: f64, precision: Precision) -> A {
    let dropped = if precision == Precision::F32 { 53 - 8 } else { 53 - 24 };
    let head = f64::from_bits(unit.to_bits() >> dropped << dropped);
    count.times_plus(x.constant(head - unit - rest), count.times_plus(x.constant(-head), x).hidden())
}

/// `c[0] + z (c[1] + z (...))`
#[inline(always)]
pub(super) fn horner<A: Arithmetic>(z: A, coefficients: &[f64]) -> A {
    let mut sum = z.constant(coefficients[coefficients.len() - 1]);
    for k in (0..coefficients.len() - 1).rev() {
        sum = z.times_plus(sum, z.constant(coefficients[k]));
    }
    sum
}

/// `x (1 + c[0] x² + c[1] x⁴ + ...)`
#[inline(always)]
fn odd_series<A: Arithmetic>(x: A, series: &Approximation, precision: Precision) -> A {
    let z = x.times(x);
    x.times(z).times_plus(horner(z, series.at(precision).tail()), x)
}

/// Removing half turns needs no swap of sine and cosine, only a shared sign.
#[inline(always)]
pub fn half_turn_sin_cos<A: Arithmetic>(x: A, precision: Precision) -> [A; 2] {
    let half_turns = x.times(x.constant(FRAC_1_PI)).nearest_whole();
    let r = reduced(x, half_turns, PI, PI_REST, precision);
    let z = r.times(r);
    let cos = z.times_plus(horner(z, COSINE.at(precision).tail()), x.constant(1.0));
    [odd_series(r, &SINE, precision).negated_if_odd(half_turns), cos.negated_if_odd(half_turns)]
}

/// Calls a library function, which is defined on first use.
pub(super) fn call<'b, const A: usize, const R: usize>(
    name: &'static str,
    purpose: &'static str,
    arguments: [Term<'b>; A],
    results: [&str; R],
    body: impl FnOnce([Term<'b>; A]) -> [Term<'b>; R],
) -> [Term<'b>; R] {
    let b = arguments[0].builder();
    let function = b.library(name, || {
        b.function(name, purpose, &["x".to_owned(), "y".to_owned()][..A], |parameters| {
            let values = body(std::array::from_fn(|k| parameters[k]));
            results.map(str::to_owned).into_iter().zip(values).collect()
        })
    });
    let values = b.call(function, &arguments);
    std::array::from_fn(|k| values[k])
}

pub fn sin_cos(x: Term) -> [Term; 2] {
    if let Some(angle) = x.known() {
        return [x.like(angle.sin()), x.like(angle.cos())];
    }
    let purpose = "A sine and its cosine; WGSL's own may be wrong in the fourth digit.";
    call(SIN_COS, purpose, [x], ["sine", "cosine"], |[x]| half_turn_sin_cos(x, x.builder().precision()))
}

/// `e^x = first * second * (1 + small)`. Two powers of two reach further than one can.
fn exponential_parts(x: Term) -> [Term; 3] {
    let purpose = "e^x as first * second * (1 + small).";
    call("exponential_parts", purpose, [x], ["first", "second", "small"], |[x]| {
        let precision = x.builder().precision();
        // Past this the result has overflowed or vanished. Selecting lets NaN through.
        let limit = 1.25 * precision.largest().ln();
        let x = x.gt(limit).select(x.like(limit), x.lt(-limit).select(x.like(-limit), x));
        let doublings = (x * LOG2_E).round();
        let r = reduced(x, doublings, LN_2, LN_2_REST, precision);
        let degree = if precision == Precision::F32 { 7 } else { 13 };
        let taylor: Vec<f64> = (2..=degree).map(|n| 1.0 / (2..=n).map(f64::from).product::<f64>()).collect();
        let half = (doublings * 0.5).floor();
        [half.power_of_two(), (doublings - half).power_of_two(), r + r * r * horner(r, &taylor)]
    })
}

pub fn exp(x: Term) -> Term {
    let [first, second, small] = exponential_parts(x);
    (first + first * small) * second
}

/// `e^x - 1`, accurate near zero too.
fn exp_minus_one(x: Term) -> Term {
    let [first, second, small] = exponential_parts(x);
    let scale = first * second;
    (scale - 1.0) + scale * small
}

/// `e^|x| / 2`, which overflows no sooner than it must.
fn half_exp(x: Term) -> Term {
    let [first, second, small] = exponential_parts(x.abs());
    (first + first * small) * (second * 0.5)
}

pub fn cosh(x: Term) -> Term {
    let half = half_exp(x);
    half + 0.25 / half
}

pub fn sinh(x: Term) -> Term {
    let half = half_exp(x);
    let grown = exp_minus_one(x);
    x.abs().lt(1.0).select((grown + grown / (grown + 1.0)) * 0.5, x.sign() * (half - 0.25 / half))
}

pub fn tanh(x: Term) -> Term {
    let shrunk = exp_minus_one(x.abs() * -2.0);
    -x.sign() * (shrunk / (shrunk + 2.0))
}

pub fn sech(x: Term) -> Term {
    let small = exp(-x.abs());
    small * 2.0 / (1.0 + small * small)
}

pub fn csch(x: Term) -> Term {
    let [first, second, small] = exponential_parts(-x.abs());
    let scale = first * second;
    let shrunk = (scale - 1.0) + scale * small;
    (first + first * small) * second * -2.0 / (x.sign() * shrunk * (shrunk + 2.0))
}

/// With as many terms as the precision needs.
pub fn tail(tail: Tail, z: Term) -> Term {
    horner(z, &tail.coefficients(z.builder().precision().rounding() / 2.0))
}

/// NaN unless `x` is positive and finite.
pub fn log(x: Term) -> Term {
    let [value] = call("logarithm", "The natural logarithm.", [x], ["value"], |[x]| {
        let precision = x.builder().precision();
        // Far from 1, the exponent's own power of two would not be a normal number.
        let shift = x.lt(1.0).select(x.like(40.0), -40.0);
        let shifted = x * shift.power_of_two();
        let exponent = (shifted * SQRT_2).exponent();
        let mantissa = shifted * (-exponent).power_of_two();
        let series = odd_series((mantissa - 1.0) / (mantissa + 1.0), &AREA_TANGENT, precision);
        let value = reduced(series * 2.0, shift - exponent, LN_2, LN_2_REST, precision);
        [(x.gt(0.0) & x.is_finite()).select(value, f64::NAN)]
    });
    value
}

/// [`log`], for less work where `x` is known to be positive, and far from overflow and underflow.
pub fn moderate_log(x: Term) -> Term {
    let exponent = (x * SQRT_2).exponent();
    let mantissa = x * (-exponent).power_of_two();
    let series = odd_series((mantissa - 1.0) / (mantissa + 1.0), &AREA_TANGENT, x.builder().precision());
    exponent * LN_2 + series * 2.0
}

/// `log(1 + y)` for `y >= 0`, accurate near zero too.
fn log_one_plus(y: Term) -> Term {
    let series = odd_series(y / (y + 2.0), &AREA_TANGENT, y.builder().precision());
    y.lt(SQRT_2 - 1.0).select(series * 2.0, log(y + 1.0))
}

/// `log(x + sqrt(x² ± 1))`, given that argument less 1. Where a square could overflow, this is `log(x) + ln 2`.
fn hyperbolic_angle<'b>(x: Term<'b>, excess: Term<'b>) -> Term<'b> {
    let is_large = x.gt(1e9);
    log_one_plus(is_large.select(x - 1.0, excess)) + is_large.select(x.like(LN_2), 0.0)
}

pub fn asinh(x: Term) -> Term {
    let size = x.abs();
    x.sign() * hyperbolic_angle(size, size + x * x / (1.0 + (1.0 + x * x).sqrt()))
}

pub fn acosh(x: Term) -> Term {
    // A driver could turn `(x - 1)(x + 1)` into `x² - 1`, which cancels.
    let gap = (x - 1.0).opaque();
    x.ge(1.0).select(hyperbolic_angle(x, gap + (gap * (x + 1.0)).sqrt()), f64::NAN)
}

pub fn atanh(x: Term) -> Term {
    let size = x.abs();
    size.lt(1.0).select(x.sign() * 0.5 * log_one_plus(size * 2.0 / (1.0 - size)), f64::NAN)
}

pub fn pow<'b>(base: Term<'b>, exponent: Term<'b>) -> Term<'b> {
    if let Some(base) = base.known().filter(|&base| base > 0.0) {
        return exp(exponent * base.ln());
    }
    let purpose = "x to the power y; a negative x needs a whole y.";
    let [value] = call("power", purpose, [base, exponent], ["value"], |[x, y]| {
        let size = exp(y * log(x.abs()));
        let parity = y - (y * 0.5).floor() * 2.0;
        let of_negative = y.floor().eq(y).select(size.negate_if_odd(parity), f64::NAN);
        let of_zero = y.gt(0.0).select(x.like(0.0), y.eq(0.0).select(x.like(1.0), f64::NAN));
        [x.abs().le(0.0).select(of_zero, x.lt(0.0).select(of_negative, size))]
    });
    value
}

/// The smaller and the larger magnitude, such that a NaN survives in one of them.
fn ordered<'b>(a: Term<'b>, b: Term<'b>) -> [Term<'b>; 2] {
    let in_order = a.abs().lt(b.abs());
    // FXC fails with an internal error on two mirrored selects of magnitudes.
    [in_order.select(a, b).abs(), in_order.select(b, a).abs()]
}

pub fn atan2<'b>(y: Term<'b>, x: Term<'b>) -> Term<'b> {
    let [angle] = call("polar_angle", "The angle of the point (x, y).", [x, y], ["angle"], |[x, y]| {
        let [small, large] = ordered(x, y);
        let past_sixteenth = small.gt(large * (SQRT_2 - 1.0));
        let above = past_sixteenth.select(small - large, small);
        let ratio = above / past_sixteenth.select(small + large, large.le(0.0).select(x.like(1.0), large));
        let offset = past_sixteenth.select(x.like(FRAC_PI_4), 0.0);
        let eighth = odd_series(ratio, &ARCTANGENT, x.builder().precision()) + offset;
        let quarter = x.abs().lt(y.abs()).select(FRAC_PI_2 - eighth, eighth);
        let half = x.lt(0.0).select(PI - quarter, quarter);
        [y.lt(0.0).select(-half, half)]
    });
    angle
}

/// `sqrt(1 - x²)`, accurate near ±1.
fn other_leg(x: Term) -> Term {
    ((1.0 - x) * (1.0 + x)).sqrt()
}

pub fn asin(x: Term) -> Term {
    atan2(x, other_leg(x))
}

pub fn acos(x: Term) -> Term {
    atan2(other_leg(x), x)
}

pub fn hypot<'b>(a: Term<'b>, b: Term<'b>) -> Term<'b> {
    let [small, large] = ordered(a, b);
    let ratio = small / large.le(0.0).select(a.like(1.0), large);
    large * (1.0 + ratio * ratio).sqrt()
}

/// With the divisor's sign.
pub fn modulo<'b>(a: Term<'b>, b: Term<'b>) -> Term<'b> {
    let quotient = (a / b).floor();
    let rest = a - quotient * b;
    // The quotient may have been rounded across a whole number, but not across zero: just below
    // that, it is the rest that is rounded, to the divisor.
    let along = rest * b.sign();
    along.lt(0.0).select(rest + b, (along.ge(b.abs()) & !quotient.eq(-1.0)).select(rest - b, rest))
}

pub fn whole_power(base: Term, exponent: u32) -> Term {
    match exponent {
        0 => base.like(1.0),
        1 => base,
        _ => {
            let root = whole_power(base, exponent / 2);
            root * root * whole_power(base, exponent % 2)
        }
    }
}
