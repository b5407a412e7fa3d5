//! The integration methods. Each is a file of coefficients and a line in [`Method::ALL`].
//!
//! Every interpolant has one form. With `s` the fraction of the step and `r = 1 - s`,
//! `y(s) = y0 + s (F0 + r (F1 + s (F2 + r (F3 + s (F4 + ...)))))`, where the first three terms
//! make the cubic Hermite polynomial through both ends and their slopes.

mod dop853;
mod gauss;
mod rk4;
mod tsit5;

pub use gauss::quintic;

/// An embedded estimate of the error of a step.
#[derive(Debug)]
pub struct Estimate {
    /// The power of the step size that the estimate grows with.
    pub power: u32,
    pub weights: &'static [f64],
    /// A cruder estimate that tempers the first, as in DOP853.
    pub cruder: Option<&'static [f64]>,
}

/// An explicit Runge-Kutta method.
#[derive(Debug)]
pub struct Tableau {
    pub name: &'static str,
    pub c: &'static [f64],
    /// Each stage's weights on the earlier ones; the first row is empty.
    pub a: &'static [&'static [f64]],
    pub b: &'static [f64],
    /// Whether the stage after those in `b` is the slope at the step's end, and so the next step's
    /// first. If not, the last stage stands in for that slope. Later stages serve only the interpolant.
    pub first_same_as_last: bool,
    pub estimate: Option<Estimate>,
    /// The stages' weights in `F3`, `F4`, ... of the interpolant.
    pub dense: &'static [&'static [f64]],
    /// How many pieces a step is searched in for events and extremes.
    pub pieces: u32,
}

impl Tableau {
    /// The stages that every step evaluates; the last is the slope at the end.
    pub fn stages(&self) -> usize {
        self.b.len() + usize::from(self.first_same_as_last)
    }
}

/// A Gauss-Legendre collocation method, symplectic in canonical variables.
#[derive(Debug)]
pub struct Collocation {
    pub name: &'static str,
    pub c: &'static [f64],
    pub a: &'static [&'static [f64]],
    pub b: &'static [f64],
    /// Whether the cubic interpolant falls short of the method's order and is raised by [`quintic`].
    pub needs_quintic: bool,
    pub pieces: u32,
}

#[derive(Clone, Copy, Debug)]
pub enum Method {
    Explicit(&'static Tableau),
    Symplectic(&'static Collocation),
}

impl Method {
    pub const DEFAULT: Method = Method::Explicit(&tsit5::TSIT5);
    pub const MOST_ACCURATE: Method = Method::Explicit(&dop853::DOP853);
    pub const ALL: [Method; 6] = [
        Method::Explicit(&rk4::RK4),
        Method::DEFAULT,
        Method::MOST_ACCURATE,
        Method::Symplectic(&gauss::MIDPOINT),
        Method::Symplectic(&gauss::GAUSS4),
        Method::Symplectic(&gauss::GAUSS6),
    ];

    pub fn name(self) -> &'static str {
        match self {
            Method::Explicit(tableau) => tableau.name,
            Method::Symplectic(collocation) => collocation.name,
        }
    }

    pub fn pieces(self) -> u32 {
        match self {
            Method::Explicit(tableau) => tableau.pieces,
            Method::Symplectic(collocation) => collocation.pieces,
        }
    }

    /// The power of the step size that the error estimate grows with. `None` if the method cannot adapt its steps.
    pub fn error_power(self) -> Option<u32> {
        match self {
            Method::Explicit(tableau) => tableau.estimate.as_ref().map(|estimate| estimate.power),
            Method::Symplectic(_) => None,
        }
    }
}
