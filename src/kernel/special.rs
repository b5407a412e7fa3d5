//! The error functions and the Bessel functions, from arithmetic alone and with no branch.

use std::f64::consts::{FRAC_1_PI, FRAC_2_SQRT_PI};

use super::Term;
use super::elementary::{call, exp, horner, sin_cos, whole_power};
use crate::precision::Precision;

/// Past this, `erfc` has underflowed in every precision.
const ERFC_VANISHES: f64 = 28.0;
/// Below this, `erf` is summed as its Taylor series, since `1 - erfc` would cancel.
const ERF_SERIES_REACH: f64 = 0.5;

/// `(1 + 2x) exp(x²) erfc(x)` in powers of `(x - 3.75)/(x + 3.75)`, which is Shepherd and Laframboise's form
/// ("Chebyshev approximation of (1 + 2x) exp(x²) erfc x in 0 ≤ x < ∞", 1981). The coefficients are from mpmath's
/// `chebyfit` for x from 0 to 28. The two polynomials are within 6.5e-8 and 9.2e-17.
const SCALED_ERFC_NARROW: [f64; 11] = [
    1.2375125670247917,
    -0.14024067368616672,
    0.0035904713828014425,
    0.08227949651858316,
    -0.10886840962238081,
    0.0922700906868803,
    -0.05840120757243407,
    0.02853583468623884,
    -0.010302875661046883,
    0.0013838258739717803,
    0.0006979722431166988,
];
const SCALED_ERFC_WIDE: [f64; 22] = [
    1.2375126308378277,
    -0.14024059858554663,
    0.003585415485439576,
    0.08227673849010006,
    -0.10880393014045761,
    0.09230432116225044,
    -0.05869339861557158,
    0.028362277383047398,
    -0.009746579295257933,
    0.0017556262284450098,
    0.0002937121574245422,
    -0.00029015641208476314,
    5.165421548248807e-05,
    2.23931981882943e-05,
    -1.1454173186951395e-05,
    -9.950701048660069e-07,
    1.7612484630167294e-06,
    -2.5767825896065014e-08,
    -2.5877777061012165e-07,
    -2.4939883909341244e-09,
    3.0765786106553526e-08,
    5.575698000886232e-09,
];

/// `x`, or `limit` if that is less. Selecting lets NaN through.
fn at_most(x: Term, limit: f64) -> Term {
    x.gt(limit).select(x.like(limit), x)
}

/// `erfc(|x|)`, with a small relative error however far out.
fn gaussian_tail(x: Term) -> Term {
    let [value] = call("gaussian_tail", "erfc(|x|).", [x], ["value"], |[x]| {
        let is_narrow = x.builder().precision() == Precision::F32;
        let coefficients: &[f64] = if is_narrow { &SCALED_ERFC_NARROW } else { &SCALED_ERFC_WIDE };
        let x = at_most(x.abs(), ERFC_VANISHES);
        let scaled = horner((x - 3.75) / (x + 3.75), coefficients) / (1.0 + x * 2.0);
        // The exponential would magnify the rounding of x². The head has few bits, so its square is exact.
        let head = (x * 16.0).round() * 0.0625;
        let rest = (x - head).opaque() * (x + head);
        [scaled * exp(-rest) * exp(-(head * head))]
    });
    value
}

pub fn erfc(x: Term) -> Term {
    let tail = gaussian_tail(x);
    x.lt(0.0).select(2.0 - tail, tail)
}

pub fn erf(x: Term) -> Term {
    let terms = if x.builder().precision() == Precision::F32 { 6 } else { 12 };
    let mut taylor = Vec::new();
    let mut over_factorial = FRAC_2_SQRT_PI;
    for k in (0..terms).map(f64::from) {
        taylor.push(over_factorial / (2.0 * k + 1.0));
        over_factorial /= -(k + 1.0);
    }
    let size = 1.0 - gaussian_tail(x);
    x.abs().lt(ERF_SERIES_REACH).select(x * horner(x * x, &taylor), x.lt(0.0).select(-size, size))
}

/// From this argument on, Hankel's expansion reaches the precision's rounding.
fn asymptotic_from(precision: Precision) -> f64 {
    if precision == Precision::F32 { 10.0 } else { 20.0 }
}

/// `Jₙ(x)`. Its error is relative up to `|x| = n`, and beyond that in proportion to the height of its waves.
pub fn bessel(order: u16, x: Term) -> Term {
    // The forward recurrence is stable only while the order is below the argument. A round border lets neighbouring
    // orders share their work.
    let border = asymptotic_from(x.builder().precision()).max(order.next_multiple_of(10).into());
    let size = x.abs();
    let value = size
        .lt(border)
        .select(by_backward_recurrence(order, size, border), by_forward_recurrence(order, size));
    if order.is_multiple_of(2) { value } else { x.lt(0.0).select(-value, value) }
}

/// The even order at which the Bessel functions of arguments up to `border` have fallen below rounding.
fn negligible_order(border: f64, precision: Precision) -> u16 {
    let is_negligible = |&order: &u16| libm::jn(order.into(), border) < precision.rounding() / 4.0;
    (border as u16..).step_by(2).find(is_negligible).expect("the functions tend to zero")
}

/// Miller's algorithm for `0 <= x < border`, normalised by `1 = J₀ + 2 J₂ + 2 J₄ + ...` (Abramowitz and Stegun, 9.12).
///
/// It runs on `uₖ = Jₖ k!/(x/2)ᵏ`, which needs no division by x, and does not overflow where x is small.
fn by_backward_recurrence(order: u16, x: Term, border: f64) -> Term {
    let first = negligible_order(border, x.builder().precision());
    let half = x * 0.5;
    let z = half * half;
    let mut above = x.like(1.0);
    let mut present = x.like(1.0);
    let mut wanted = present;
    // Half of the normalising sum, by Horner's rule.
    let mut sum = present;
    for index in (0..first).rev() {
        let k = f64::from(index);
        let ratio = z * (1.0 / ((k + 1.0) * (k + 2.0)));
        let below = present - ratio * above;
        above = present;
        present = below;
        if index == order {
            wanted = present;
        }
        if index.is_multiple_of(2) {
            sum = present * (if index == 0 { 0.5 } else { 1.0 }) + ratio * sum;
        }
    }
    // `(x/2)ⁿ/n!` as a power of a scaled argument, since either part alone may overflow. The scale is a power of two.
    let factorial: f64 = (1..=order).map(f64::from).product();
    let doublings = (factorial.log2() / f64::from(order.max(1))).round();
    let rest = (doublings * f64::from(order)).exp2() / factorial;
    wanted / sum * (0.5 * rest) * whole_power(half * (-doublings).exp2(), order.into())
}

/// `Jₖ₊₁ = (2k/x) Jₖ - Jₖ₋₁`
fn by_forward_recurrence(order: u16, x: Term) -> Term {
    let [mut present, mut above] = hankel(x);
    let inverse = 1.0 / x;
    for k in 1..=order {
        let next = inverse * (2.0 * f64::from(k)) * above - present;
        present = above;
        above = next;
    }
    present
}

/// `J₀` and `J₁` of a large argument, by Hankel's expansion (Abramowitz and Stegun, 9.2.5).
fn hankel(x: Term) -> [Term; 2] {
    call(
        "hankel",
        "The Bessel functions of orders 0 and 1, for a large x.",
        [x],
        ["order0", "order1"],
        |[x]| {
            let precision = x.builder().precision();
            let border = asymptotic_from(precision);
            // Further out, rounding has left nothing of the phase, and the sine would overflow.
            let [sin, cos] = sin_cos(at_most(x, 0.25 / precision.rounding()));
            let nearness = border / x;
            let height = (nearness * (FRAC_1_PI / border)).sqrt();
            let amplitudes = |order: f64| {
                // The terms at the border, which belong to P and to Q in turn.
                let mut series = [Vec::new(), Vec::new()];
                let mut term = 1.0f64;
                let mut k = 0;
                while term.abs() > precision.rounding() / 2.0 {
                    series[k % 2].push(if k % 4 < 2 { term } else { -term });
                    k += 1;
                    term *= (4.0 * order * order - ((2 * k - 1) as f64).powi(2)) / (8.0 * k as f64 * border);
                }
                let square = nearness * nearness;
                [horner(square, &series[0]), nearness * horner(square, &series[1])]
            };
            let [p0, q0] = amplitudes(0.0);
            let [p1, q1] = amplitudes(1.0);
            [height * (p0 * (cos + sin) - q0 * (sin - cos)), height * (p1 * (sin - cos) + q1 * (cos + sin))]
        },
    )
}
