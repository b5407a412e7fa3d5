//! Taylor series without their first terms, such as `(exp(z) - 1 - z)/z²`. They have no 0/0, and nothing cancels in them.

/// Enough for the longest series, with its most terms dropped.
const COEFFICIENTS: usize = 96;

/// A power series in `z`, whose first coefficient is 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Series {
    /// `exp(z)`
    Exp,
    /// `log(1 + z)/z`
    Log,
    /// `sin(x)/x` for `z = x²`, and `sinh(x)/x` for `z = -x²`.
    Sin,
    /// `cos(x)` for `z = x²`, and `cosh(x)` for `z = -x²`.
    Cos,
    /// `atan(x)/x` for `z = x²`, and `atanh(x)/x` for `z = -x²`.
    Atan,
    /// `asin(x)/x` for `z = x²`, and `asinh(x)/x` for `z = -x²`.
    Asin,
    /// `erf(x)/x` for `z = x²`, less a constant factor.
    Erf,
    /// `besselj(n, x)/xⁿ` for `z = x²`, less a constant factor.
    Bessel(u8),
}

impl Series {
    /// Past this order, f32 could not hold a Bessel function's first coefficient.
    pub const MAX_BESSEL_ORDER: u16 = 24;

    /// The first coefficient of a Bessel function, `1/(2ⁿ n!)`.
    pub fn bessel_factor(order: u16) -> f64 {
        (1..=order).map(|k| 2.0 * f64::from(k)).product::<f64>().recip()
    }

    /// The largest `|z|` that the series serves. Beyond it, the closed form keeps enough digits.
    pub fn reach(self) -> f64 {
        match self {
            Self::Exp | Self::Erf => 1.0,
            Self::Sin | Self::Cos | Self::Bessel(_) => 2.25,
            Self::Log | Self::Atan | Self::Asin => 0.3125,
        }
    }

    /// The terms that f64 needs within the reach, for a second derivative too.
    fn terms(self) -> usize {
        match self {
            Self::Exp | Self::Erf => 20,
            Self::Sin | Self::Cos | Self::Bessel(_) => 12,
            Self::Log | Self::Atan | Self::Asin => 40,
        }
    }

    const fn table(self) -> [f64; COEFFICIENTS] {
        let mut c = [1.0; COEFFICIENTS];
        let mut k = 1;
        while k < COEFFICIENTS {
            let n = k as f64;
            let sign = if k % 2 == 0 { 1.0 } else { -1.0 };
            c[k] = match self {
                Self::Exp => c[k - 1] / n,
                Self::Log => sign / (n + 1.0),
                Self::Sin => -c[k - 1] / (2.0 * n * (2.0 * n + 1.0)),
                Self::Cos => -c[k - 1] / (2.0 * n * (2.0 * n - 1.0)),
                Self::Atan => sign / (2.0 * n + 1.0),
                Self::Asin => c[k - 1] * (2.0 * n - 1.0) * (2.0 * n - 1.0) / (2.0 * n * (2.0 * n + 1.0)),
                Self::Erf => -c[k - 1] * (2.0 * n - 1.0) / (n * (2.0 * n + 1.0)),
                Self::Bessel(order) => -c[k - 1] / (4.0 * n * (n + order as f64)),
            };
            k += 1;
        }
        c
    }

    pub fn coefficient(self, n: usize) -> f64 {
        let table: &[f64; COEFFICIENTS] = match self {
            Self::Exp => const { &Self::Exp.table() },
            Self::Log => const { &Self::Log.table() },
            Self::Sin => const { &Self::Sin.table() },
            Self::Cos => const { &Self::Cos.table() },
            Self::Atan => const { &Self::Atan.table() },
            Self::Asin => const { &Self::Asin.table() },
            Self::Erf => const { &Self::Erf.table() },
            Self::Bessel(order) => &BESSEL_TABLES[usize::from(order)],
        };
        table.get(n).copied().unwrap_or(0.0)
    }
}

static BESSEL_TABLES: [[f64; COEFFICIENTS]; Series::MAX_BESSEL_ORDER as usize + 1] = {
    let mut tables = [[0.0; COEFFICIENTS]; Series::MAX_BESSEL_ORDER as usize + 1];
    let mut order = 0;
    while order < tables.len() {
        tables[order] = Series::Bessel(order as u8).table();
        order += 1;
    }
    tables
};

/// A derivative of `c[k] + c[k + 1] z + ...`, where `k` terms of a series `c` are dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tail {
    pub series: Series,
    pub dropped: u8,
    pub derivative: u8,
}

impl Tail {
    pub const MAX_DROPPED: u8 = 32;

    pub const fn new(series: Series, dropped: u8) -> Self {
        Self { series, dropped, derivative: 0 }
    }

    pub const fn differentiated(self) -> Self {
        Self { derivative: self.derivative + 1, ..self }
    }

    fn coefficient(self, n: usize) -> f64 {
        let order = usize::from(self.derivative);
        let falling_factorial: f64 = (1..=order).map(|k| (n + k) as f64).product();
        falling_factorial * self.series.coefficient(n + order + usize::from(self.dropped))
    }

    /// Those that matter within the reach at this relative error, from the constant term up.
    pub fn coefficients(self, tolerance: f64) -> Vec<f64> {
        let negligible = tolerance * self.coefficient(0).abs();
        let matters =
            |&n: &usize| self.coefficient(n).abs() * self.series.reach().powi(n as i32) > negligible;
        (0..self.series.terms()).take_while(matters).map(|n| self.coefficient(n)).collect()
    }

    /// Far beyond the reach the result is never used, and only has to stay small.
    pub fn at(self, z: f64) -> f64 {
        let limit = 2.0 * self.series.reach();
        let z = z.clamp(-limit, limit);
        (0..self.series.terms()).rev().fold(0.0, |sum, n| sum * z + self.coefficient(n))
    }
}
