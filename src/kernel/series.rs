//! The polynomials behind the elementary functions, worked out when the crate is compiled.
//!
//! Each starts as a Taylor series in `z = x²` and is shortened by Chebyshev economisation, which
//! comes close to the best polynomial of its degree. The constant term stays exactly 1.

use std::f64::consts::PI;

use crate::precision::Precision;

const TERMS: usize = 32;

#[derive(Clone, Copy)]
pub struct Series {
    coefficients: [f64; TERMS],
    degree: usize,
}

impl Series {
    /// The coefficients of `z`, `z²`, ..., without the leading 1.
    pub const fn tail(&self) -> &[f64] {
        self.coefficients.split_at(self.degree + 1).0.split_at(1).1
    }
}

/// One series for f32, and one for the wider formats.
pub struct Approximation([Series; 2]);

impl Approximation {
    pub const fn at(&self, precision: Precision) -> &Series {
        &self.0[!matches!(precision, Precision::F32) as usize]
    }

    const fn new(taylor: [f64; TERMS], largest: f64, degrees: [usize; 2]) -> Self {
        Self([economise(taylor, largest, degrees[0]), economise(taylor, largest, degrees[1])])
    }
}

/// `sin(x)/x` and `cos(x)` up to a quarter turn.
pub const SINE: Approximation = Approximation::new(factorials(1), PI * PI / 4.0, [4, 8]);
pub const COSINE: Approximation = Approximation::new(factorials(0), PI * PI / 4.0, [4, 8]);
/// `atan(x)/x` up to tan(π/8).
pub const ARCTANGENT: Approximation = Approximation::new(odd_fractions(-1.0), 0.1716, [4, 11]);
/// `atanh(x)/x` up to (√2 - 1)/(√2 + 1).
pub const AREA_TANGENT: Approximation = Approximation::new(odd_fractions(1.0), 0.0295, [3, 7]);

/// `(-1)^k / (2k + offset)!`
const fn factorials(offset: usize) -> [f64; TERMS] {
    let mut c = [1.0; TERMS];
    let mut k = 1;
    while k < TERMS {
        c[k] = -c[k - 1] / ((2 * k + offset) * (2 * k + offset - 1)) as f64;
        k += 1;
    }
    c
}

/// `sign^k / (2k + 1)`
const fn odd_fractions(sign: f64) -> [f64; TERMS] {
    let mut c = [1.0; TERMS];
    let mut k = 1;
    while k < TERMS {
        c[k] = if k % 2 == 0 { 1.0 } else { sign } / (2 * k + 1) as f64;
        k += 1;
    }
    c
}

const fn cos(x: f64) -> f64 {
    let taylor = factorials(0);
    let mut sum = 0.0;
    let mut k = TERMS;
    while k > 0 {
        k -= 1;
        sum = sum * x * x + taylor[k];
    }
    sum
}

/// Cancels the highest term with a Chebyshev polynomial, again and again. Each is stretched so
/// that its first root is at zero and its interval ends at `largest`.
const fn economise(mut coefficients: [f64; TERMS], largest: f64, degree: usize) -> Series {
    let mut n = TERMS - 1;
    while n > degree {
        let first = cos(PI / (2 * n) as f64);
        let mut chebyshev = [0.0; TERMS];
        chebyshev[1] = 1.0;
        let mut i = 1;
        while i < n {
            let root = largest * (first - cos((2 * i + 1) as f64 * PI / (2 * n) as f64)) / (1.0 + first);
            let mut k = i + 1;
            while k > 0 {
                chebyshev[k] = chebyshev[k - 1] - root * chebyshev[k];
                k -= 1;
            }
            i += 1;
        }
        let leading = coefficients[n];
        let mut k = 1;
        while k <= n {
            coefficients[k] -= leading * chebyshev[k];
            k += 1;
        }
        n -= 1;
    }
    Series { coefficients, degree }
}
