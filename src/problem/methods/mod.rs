//! The integration methods. Each is a file of coefficients and a line in [`Method::ALL`].
//!
//! Every interpolant has one form. With `s` the fraction of the step and `r = 1 - s`,
//! `y(s) = y0 + s (F0 + r (F1 + s (F2 + r (F3 + s (F4 + ...)))))`, where the first three terms
//! make the cubic Hermite polynomial through both ends and their slopes.

mod dop853;
mod gauss;
mod heun;
mod rk4;
mod rodas5p;
mod srk4;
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

    /// The factor on the slope of [white noise](super::Noise) within a step that gives the weak order 2.
    ///
    /// That order needs the stages' Wiener increments to have the weighted mean square of the true path, h/2. The mean
    /// of the noise supplies `Σ b c²` of it, and the slope must supply the rest.
    pub fn area_weight(&self) -> f64 {
        let mut from_mean = 0.0;
        let mut from_slope = 0.0;
        for (i, b) in self.b.iter().enumerate() {
            let bulge: f64 = self.a[i].iter().zip(self.c).map(|(a, c)| a * (1.0 - 2.0 * c)).sum();
            from_mean += b * self.c[i].powi(2);
            from_slope += b * 3.0 * bulge.powi(2);
        }
        ((0.5 - from_mean) / from_slope).sqrt()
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

/// A stiffly accurate Rosenbrock method, in the form of Hairer and Wanner (Solving Ordinary Differential Equations II,
/// section IV.7), with `C` for `coupling`:
///
/// `(I/(γh) - J) u[i] = f(t + c[i] h, y + Σ a[i][j] u[j]) + Σ C[i][j] u[j]/h + d[i] h ∂f/∂t`
///
/// The last stage is the embedded estimate of the error. A very stiff component ends each step rightly however long
/// that is, so this estimate says nothing of the interpolant. Each component's error is therefore taken to be at least
/// `(I/(γh) - J)⁻¹` times the interpolant's defect in the middle of the step, which is the interpolant's error there.
///
/// A stiff component is tied to the rounding of its rate's terms, and no shorter step frees it. So its tolerance grows
/// by [`STIFF_ROUNDINGS`] rounding errors of `Σ |γh J[i][j] y[j]|`, over the diagonal entry that damps them.
///
/// The search for events needs an interpolant that sets out as the equations do. But in a very stiff component the
/// equations magnify the least error. So the slope at each end is moved towards the equations' by at most `|F3|`.
#[derive(Debug)]
pub struct Rosenbrock {
    pub name: &'static str,
    pub gamma: f64,
    pub c: &'static [f64],
    pub d: &'static [f64],
    pub a: &'static [&'static [f64]],
    pub coupling: &'static [&'static [f64]],
    pub b: &'static [f64],
    /// The stages' weights in `K1`, `K2` and `K3` of `y(s) = y0 + s (F0 + r (K1 + s (K2 + s K3)))`.
    pub dense: [&'static [f64]; 3],
    pub error_power: u32,
    pub pieces: u32,
}

/// About how many times a Rosenbrock method's error estimate magnifies rounding.
pub const STIFF_ROUNDINGS: f64 = 32.0;

/// Two rows of a Rosenbrock method's matrix are exchanged if the product of their diagonal entries is less than this
/// share of the product of the two entries that couple them.
pub const PIVOT_THRESHOLD: f64 = 0.25;

#[derive(Clone, Copy, Debug)]
pub enum Method {
    Explicit(&'static Tableau),
    Symplectic(&'static Collocation),
    Rosenbrock(&'static Rosenbrock),
    /// No method at all: the system is a map, and each step is one iteration.
    Map,
}

impl Method {
    pub const DEFAULT: Method = Method::Explicit(&tsit5::TSIT5);
    pub const MOST_ACCURATE: Method = Method::Explicit(&dop853::DOP853);
    pub const STIFF: Method = Method::Rosenbrock(&rodas5p::RODAS5P);
    /// The methods that can step noise. The first is the default.
    pub const FOR_NOISE: [Method; 3] =
        [Method::Explicit(&srk4::SRK4), Method::Explicit(&heun::HEUN), Method::Explicit(&rk4::RK4)];
    pub const ALL: [Method; 9] = [
        Method::Explicit(&rk4::RK4),
        Method::DEFAULT,
        Method::MOST_ACCURATE,
        Method::Symplectic(&gauss::MIDPOINT),
        Method::Symplectic(&gauss::GAUSS4),
        Method::Symplectic(&gauss::GAUSS6),
        Method::STIFF,
        Method::Explicit(&srk4::SRK4),
        Method::Explicit(&heun::HEUN),
    ];

    /// Whether it is meant for stiff equations.
    pub fn is_stiff(self) -> bool {
        matches!(self, Method::Rosenbrock(_))
    }

    /// The method for a tight run of what this one runs.
    pub fn for_tight_run(self) -> Method {
        if matches!(self, Method::Rosenbrock(_) | Method::Map) { self } else { Method::MOST_ACCURATE }
    }

    pub fn name(self) -> &'static str {
        match self {
            Method::Explicit(tableau) => tableau.name,
            Method::Symplectic(collocation) => collocation.name,
            Method::Rosenbrock(method) => method.name,
            Method::Map => "map",
        }
    }

    pub fn pieces(self) -> u32 {
        match self {
            Method::Explicit(tableau) => tableau.pieces,
            Method::Symplectic(collocation) => collocation.pieces,
            Method::Rosenbrock(method) => method.pieces,
            Method::Map => 1,
        }
    }

    /// The power of the step size that the error estimate grows with. `None` if the method cannot adapt its steps.
    pub fn error_power(self) -> Option<u32> {
        match self {
            Method::Explicit(tableau) => tableau.estimate.as_ref().map(|estimate| estimate.power),
            Method::Symplectic(_) | Method::Map => None,
            Method::Rosenbrock(method) => Some(method.error_power),
        }
    }
}
