//! Every operator and elementary function, with the error that it is allowed.

use super::Case;
use super::operands::Domain::*;
use crate::expr::{Series, Tail};
use crate::kernel::{Limit, Term, elementary, special};
use crate::precision::Precision;

fn finite(value: f64, precision: Precision) -> f64 {
    precision.round(value).is_finite().into()
}

/// In f32, the WGSL specification ("Floating Point Accuracy") allows a quotient 2.5 units in the last place, and a
/// root 2 more. A unit is up to two rounding errors.
pub const ARITHMETIC: &[Case] = &[
    Case::new("x + y", &[Real, Near(-1.0)], |x| x[0] + x[1], |x, _| x[0] + x[1]).within(4.0),
    Case::new("x - y", &[Real, Near(1.0)], |x| x[0] - x[1], |x, _| x[0] - x[1]).within(4.0),
    Case::new("x*y", &[Real, Real], |x| x[0] * x[1], |x, _| x[0] * x[1]).within(4.0),
    Case::new("x*y + z", &[Real, Real, Real], |x| x[0] * x[1] + x[2], |x, _| x[0].mul_add(x[1], x[2]))
        .within(4.0)
        .relative_to(|x| (x[0] * x[1]).abs() + x[2].abs()),
    Case::new("x/y", &[Real, NonZero], |x| x[0] / x[1], |x, _| x[0] / x[1]).within(4.0).in_f32_within(6.0),
    Case::new("sqrt(abs(x))", &[Real], |x| x[0].abs().sqrt(), |x, _| x[0].abs().sqrt())
        .within(4.0)
        .in_f32_within(10.0),
];

/// A compiler can keep the error terms of each f32x2 operation alone, and lose them where one feeds the next.
pub const CHAINS: &[Case] = &[
    Case::new("((x + y) + z) - x", &[Real, Real, Real], |x| x[0] + x[1] + x[2] - x[0], |x, _| x[1] + x[2])
        .within(16.0)
        .relative_to(|x| x[0].abs() + x[1].abs() + x[2].abs()),
    Case::new(
        "(x + y)*z*y",
        &[Positive, Positive, Real],
        |x| (x[0] + x[1]) * x[2] * x[1],
        |x, _| (x[0] + x[1]) * x[2] * x[1],
    )
    .within(16.0),
    Case::new(
        "(x*y + z)*x + y",
        &[Positive; 3],
        |x| (x[0] * x[1] + x[2]) * x[0] + x[1],
        |x, _| (x[0] * x[1] + x[2]) * x[0] + x[1],
    )
    .within(16.0),
    Case::new("x += y*x, four times", &[Real, UpTo(1.0)], euler_steps, |x, _| x[0] * (1.0 + x[1]).powi(4))
        .within(16.0)
        .relative_to(|x| x[0].abs() * (1.0 + x[1].abs()).powi(4)),
];

fn euler_steps<'b>(x: &[Term<'b>]) -> Term<'b> {
    let b = x[0].builder();
    let state = b.local("state", x[0]);
    b.repeat(Limit::Fixed(4), None, || state.set(state.get() + x[1] * state.get()));
    state.get()
}

/// WGSL lets a compiler assume that no NaN or infinity occurs, and fold the test that notices a failed trajectory.
pub const NOT_FINITE: &[Case] = &[
    Case::new("is_finite(x)", &[Special], |x| x[0].is_finite(), |x, p| finite(x[0], p)),
    Case::new(
        "is_finite(x + y)",
        &[Special; 2],
        |x| (x[0] + x[1]).is_finite(),
        |x, p| finite(x[0] + x[1], p),
    ),
    Case::new("is_finite(x*y)", &[Special; 2], |x| (x[0] * x[1]).is_finite(), |x, p| finite(x[0] * x[1], p)),
    Case::new(
        "is_finite(x*y + z)",
        &[Special; 3],
        |x| (x[0] * x[1] + x[2]).is_finite(),
        |x, p| finite(x[0] * x[1] + x[2], p),
    ),
    Case::new("is_finite(x/y)", &[Extreme; 2], |x| (x[0] / x[1]).is_finite(), |x, p| finite(x[0] / x[1], p)),
    Case::new("is_finite(sqrt(x))", &[Extreme], |x| x[0].sqrt().is_finite(), |x, p| finite(x[0].sqrt(), p)),
];

pub const EXACT: &[Case] = &[
    Case::new("-x", &[Real], |x| -x[0], |x, _| -x[0]),
    Case::new("abs(x)", &[Real], |x| x[0].abs(), |x, _| x[0].abs()),
    Case::new("sign(x)", &[Real], |x| x[0].sign(), |x, _| if x[0] == 0.0 { 0.0 } else { x[0].signum() }),
    Case::new("floor(x)", &[Real], |x| x[0].floor(), |x, _| x[0].floor()),
    Case::new("round(x)", &[UpTo(100.0)], |x| x[0].round(), |x, _| x[0].round_ties_even()),
    Case::new("min(x, y)", &[Real, Near(1.0)], |x| x[0].min(x[1]), |x, _| x[0].min(x[1])),
    Case::new("max(x, y)", &[Real, Near(1.0)], |x| x[0].max(x[1]), |x, _| x[0].max(x[1])),
    Case::new("x < y", &[Real, Near(1.0)], |x| x[0].lt(x[1]), |x, _| (x[0] < x[1]).into()),
    Case::new("x <= y", &[Real, Near(1.0)], |x| x[0].le(x[1]), |x, _| (x[0] <= x[1]).into()),
    Case::new("x == y", &[Real, Near(1.0)], |x| x[0].eq(x[1]), |x, _| (x[0] == x[1]).into()),
    Case::new(
        "x < 0 and y < 0",
        &[Real; 2],
        |x| x[0].lt(0.0) & x[1].lt(0.0),
        |x, _| (x[0] < 0.0 && x[1] < 0.0).into(),
    ),
    Case::new(
        "x < 0 or not y < 0",
        &[Real; 2],
        |x| x[0].lt(0.0) | !x[1].lt(0.0),
        |x, _| (x[0] < 0.0 || x[1] >= 0.0).into(),
    ),
    Case::new(
        "if(x < 0, y, z)",
        &[Real; 3],
        |x| x[0].lt(0.0).select(x[1], x[2]),
        |x, _| {
            if x[0] < 0.0 { x[1] } else { x[2] }
        },
    ),
    Case::new(
        "x*(-1)^y",
        &[Real, Whole(1 << 20)],
        |x| x[0].negate_if_odd(x[1]),
        |x, _| {
            if x[1] % 2.0 == 0.0 { x[0] } else { -x[0] }
        },
    ),
    Case::new("2^x", &[Exponent], |x| x[0].power_of_two(), |x, _| 2f64.powi(x[0] as i32)),
    Case::new("floor(log2(x))", &[Wide], |x| x[0].exponent(), |x, _| x[0].log2().floor()),
    Case::new("opaque(x)", &[Real], |x| x[0].opaque(), |x, _| x[0]),
];

pub const INTEGERS: &[Case] = &[
    Case::new("x + y", &[Int; 2], |x| x[0] + x[1], |x, _| (x[0] as i32).wrapping_add(x[1] as i32).into()),
    Case::new("x - y", &[Int; 2], |x| x[0] - x[1], |x, _| (x[0] as i32).wrapping_sub(x[1] as i32).into()),
    Case::new("x*y", &[Int; 2], |x| x[0] * x[1], |x, _| (x[0] as i32).wrapping_mul(x[1] as i32).into()),
    Case::new("x & y", &[Int; 2], |x| x[0] & x[1], |x, _| (x[0] as i32 & x[1] as i32).into()),
    Case::new("x | y", &[Int; 2], |x| x[0] | x[1], |x, _| (x[0] as i32 | x[1] as i32).into()),
    Case::new("x xor y", &[Int; 2], |x| x[0].xor(x[1]), |x, _| (x[0] as i32 ^ x[1] as i32).into()),
    Case::new(
        "rotate_left(x, 13)",
        &[Int],
        |x| x[0].rotate_left(13),
        |x, _| (x[0] as i32).rotate_left(13).into(),
    ),
    Case::new("x < y", &[Int; 2], |x| x[0].lt(x[1]), |x, _| (x[0] < x[1]).into()),
    Case::new("x <= y", &[Int; 2], |x| x[0].le(x[1]), |x, _| (x[0] <= x[1]).into()),
    Case::new("x == y", &[Int; 2], |x| x[0].eq(x[1]), |x, _| (x[0] == x[1]).into()),
    Case::new(
        "if(x < 0, y, z)",
        &[Int; 3],
        |x| x[0].lt(0).select(x[1], x[2]),
        |x, _| {
            if x[0] < 0.0 { x[1] } else { x[2] }
        },
    ),
    Case::new("to_real(x)", &[Int], |x| x[0].to_real(), |x, _| x[0]).in_f32_within(2.0),
    Case::new("to_int(x)", &[Whole(1 << 30)], |x| x[0].to_int(), |x, _| x[0]),
];

/// Neighbouring lanes take different branches, and leave a loop at different times.
pub const CONTROL: &[Case] = &[
    Case::new("the halvings that bring x below 1", &[Positive], halvings, |x, _| {
        (x[0].log2().floor() + 1.0).max(0.0)
    }),
    Case::new("DATA[x & 3]", &[Int], fetched, |x, _| DATA[(x[0] as i32 & 3) as usize]),
];

fn halvings<'b>(x: &[Term<'b>]) -> Term<'b> {
    let b = x[0].builder();
    let rest = b.local("rest", x[0]);
    let count = b.local("count", b.int(0));
    let going = b.local("going", b.truth(true));
    b.repeat(Limit::Fixed(32), Some(going), || {
        going.set(rest.get().ge(1.0));
        b.when(going.get(), || {
            rest.set(rest.get() * 0.5);
            count.set(count.get() + 1);
        });
    });
    count.get()
}

const DATA: [f64; 4] = [1.5, -2.25, 1e6, 0.125];

fn fetched<'b>(x: &[Term<'b>]) -> Term<'b> {
    let b = x[0].builder();
    b.fetch((x[0] & 3) + b.share(DATA))
}

/// What an elementary function is allowed, in rounding errors. It may divide and take a root on the way.
const FUNCTION: f64 = 16.0;

pub const TRIGONOMETRY: &[Case] = &[
    Case::new("sin(x)", &[UpTo(1.5)], |x| elementary::sin_cos(x[0])[0], |x, _| x[0].sin()).within(FUNCTION),
    // Angles this large show a compiler that has merged the two parts of π in the reduction.
    Case::new("sin(x)", &[Angle], |x| elementary::sin_cos(x[0])[0], |x, _| x[0].sin())
        .within(FUNCTION)
        .relative_to(|_| 1.0),
    Case::new("cos(x)", &[Angle], |x| elementary::sin_cos(x[0])[1], |x, _| x[0].cos())
        .within(FUNCTION)
        .relative_to(|_| 1.0),
    Case::new("is_finite(sin(x))", &[NotFinite], |x| elementary::sin_cos(x[0])[0].is_finite(), |_, _| 0.0),
];

pub const INVERSE_TRIGONOMETRY: &[Case] = &[
    Case::new("asin(x)", &[UpTo(1.0)], |x| elementary::asin(x[0]), |x, _| x[0].asin()).within(FUNCTION),
    Case::new("acos(x)", &[UpTo(1.0)], |x| elementary::acos(x[0]), |x, _| x[0].acos()).within(FUNCTION),
    Case::new("atan2(x, y)", &[UpTo(4.0); 2], |x| elementary::atan2(x[0], x[1]), |x, _| x[0].atan2(x[1]))
        .within(FUNCTION),
    Case::new("hypot(x, y)", &[Real, Near(1.0)], |x| elementary::hypot(x[0], x[1]), |x, _| x[0].hypot(x[1]))
        .within(FUNCTION),
];

pub const EXPONENTIALS: &[Case] = &[
    Case::new("exp(x)", &[Logarithm], |x| elementary::exp(x[0]), |x, _| x[0].exp()).within(FUNCTION),
    Case::new("sinh(x)", &[UpTo(40.0)], |x| elementary::sinh(x[0]), |x, _| x[0].sinh()).within(FUNCTION),
    Case::new("cosh(x)", &[UpTo(40.0)], |x| elementary::cosh(x[0]), |x, _| x[0].cosh()).within(FUNCTION),
    Case::new("tanh(x)", &[UpTo(100.0)], |x| elementary::tanh(x[0]), |x, _| x[0].tanh()).within(FUNCTION),
    Case::new("asinh(x)", &[Real], |x| elementary::asinh(x[0]), |x, _| libm::asinh(x[0])).within(FUNCTION),
    Case::new(
        "acosh(max(x, 1))",
        &[Wide],
        |x| elementary::acosh(x[0].lt(1.0).select(x[0].like(1.0), x[0])),
        |x, _| libm::acosh(x[0].max(1.0)),
    )
    .within(FUNCTION),
    Case::new(
        "atanh(3*x/4)",
        &[UpTo(1.0)],
        |x| elementary::atanh(x[0] * 0.75),
        |x, _| libm::atanh(x[0] * 0.75),
    )
    .within(FUNCTION),
    Case::new("1/cosh(x)", &[UpTo(40.0)], |x| elementary::sech(x[0]), |x, _| x[0].cosh().recip())
        .within(FUNCTION),
    Case::new(
        "1/sinh(abs(x) + 1/8)",
        &[UpTo(40.0)],
        |x| elementary::csch(x[0].abs() + 0.125),
        |x, _| (x[0].abs() + 0.125).sinh().recip(),
    )
    .within(FUNCTION)
    .relative_to(|x| (1.0 + x[0].abs()) / (x[0].abs() + 0.125).sinh()),
    Case::new(
        "(exp(x) - 1)/x",
        &[UpTo(1.0)],
        |x| elementary::tail(Tail::new(Series::Exp, 1), x[0]),
        |x, _| if x[0] == 0.0 { 1.0 } else { x[0].exp_m1() / x[0] },
    )
    .within(FUNCTION),
    Case::new(
        "is_finite(exp(x))",
        &[Special],
        |x| elementary::exp(x[0]).is_finite(),
        |x, p| finite(x[0].exp(), p),
    ),
];

pub const POWERS: &[Case] = &[
    Case::new("log(x)", &[Wide], |x| elementary::log(x[0]), |x, _| x[0].ln()).within(FUNCTION),
    Case::new(
        "is_finite(log(x))",
        &[Special],
        |x| elementary::log(x[0]).is_finite(),
        |x, p| finite(x[0].ln(), p),
    ),
    Case::new("x^y", &[Positive, UpTo(3.0)], |x| elementary::pow(x[0], x[1]), |x, _| x[0].powf(x[1]))
        .within(FUNCTION)
        .relative_to(power_scale),
    Case::new("x^y", &[NonZero, Whole(3)], |x| elementary::pow(x[0], x[1]), |x, _| x[0].powf(x[1]))
        .within(FUNCTION)
        .relative_to(power_scale),
    Case::new("x^3", &[Real], |x| elementary::whole_power(x[0], 3), |x, _| x[0].powi(3)).within(FUNCTION),
    Case::new(
        "mod(x, y + 0.5)",
        &[Whole(1 << 16); 2],
        |x| elementary::modulo(x[0], x[1] + 0.5),
        |x, _| x[0] - (x[1] + 0.5) * (x[0] / (x[1] + 0.5)).floor(),
    ),
];

/// A power is `exp(y log x)`, which magnifies the rounding of its argument by that argument's size.
fn power_scale(x: &[f64]) -> f64 {
    x[0].abs().powf(x[1]) * (1.0 + (x[1] * x[0].abs().ln()).abs())
}

pub const ERROR_FUNCTIONS: &[Case] = &[
    Case::new("erf(x)", &[UpTo(7.0)], |x| special::erf(x[0]), |x, _| libm::erf(x[0])).within(FUNCTION),
    Case::new("erf(x)", &[Real], |x| special::erf(x[0]), |x, _| libm::erf(x[0])).within(FUNCTION),
    // Further out, the low part of an f32x2 underflows.
    Case::new("erfc(x)", &[UpTo(7.0)], |x| special::erfc(x[0]), |x, _| libm::erfc(x[0]))
        .within(2.0 * FUNCTION),
    Case::new(
        "is_finite(erf(x))",
        &[Special],
        |x| special::erf(x[0]).is_finite(),
        |x, _| (!x[0].is_nan()).into(),
    ),
];

pub const BESSEL_FUNCTIONS: &[Case] = &[
    Case::new("besselj(0, x)", &[UpTo(30.0)], |x| special::bessel(0, x[0]), |x, _| libm::j0(x[0]))
        .within(FUNCTION)
        .relative_to(|x| bessel_scale(0, x[0])),
    Case::new("besselj(1, x)", &[Angle], |x| special::bessel(1, x[0]), |x, _| libm::j1(x[0]))
        .within(FUNCTION)
        .relative_to(|x| bessel_scale(1, x[0])),
    Case::new("besselj(3, x)", &[UpTo(30.0)], |x| special::bessel(3, x[0]), |x, _| libm::jn(3, x[0]))
        .within(FUNCTION)
        .relative_to(|x| bessel_scale(3, x[0])),
    Case::new(
        "besselj(40, x + 48)",
        &[UpTo(32.0)],
        |x| special::bessel(40, x[0] + 48.0),
        |x, _| libm::jn(40, x[0] + 48.0),
    )
    .within(FUNCTION)
    .relative_to(|x| bessel_scale(40, x[0] + 48.0)),
];

/// The function's size, and how far a relative change of its argument moves it.
fn bessel_scale(order: i32, x: f64) -> f64 {
    let slope = 0.5 * (libm::jn(order - 1, x) - libm::jn(order + 1, x));
    libm::jn(order, x).abs() + (x * slope).abs()
}
