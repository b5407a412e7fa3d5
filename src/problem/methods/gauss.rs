//! Gauss-Legendre methods of order 2, 4 and 6 (Butcher, "Implicit Runge-Kutta processes", 1964).

use super::Collocation;

const ROOT_3: f64 = 1.732_050_807_568_877_2;
const ROOT_15: f64 = 3.872_983_346_207_417;

pub static MIDPOINT: Collocation =
    Collocation { name: "midpoint", c: &[0.5], a: &[&[0.5]], b: &[1.0], needs_quintic: false, pieces: 1 };

pub static GAUSS4: Collocation = Collocation {
    name: "gauss4",
    c: &[0.5 - ROOT_3 / 6.0, 0.5 + ROOT_3 / 6.0],
    a: &[&[0.25, 0.25 - ROOT_3 / 6.0], &[0.25 + ROOT_3 / 6.0, 0.25]],
    b: &[0.5, 0.5],
    needs_quintic: false,
    pieces: 2,
};

pub static GAUSS6: Collocation = Collocation {
    name: "gauss6",
    c: &[0.5 - ROOT_15 / 10.0, 0.5, 0.5 + ROOT_15 / 10.0],
    a: &[
        &[5.0 / 36.0, 2.0 / 9.0 - ROOT_15 / 15.0, 5.0 / 36.0 - ROOT_15 / 30.0],
        &[5.0 / 36.0 + ROOT_15 / 24.0, 2.0 / 9.0, 5.0 / 36.0 - ROOT_15 / 24.0],
        &[5.0 / 36.0 + ROOT_15 / 30.0, 2.0 / 9.0 + ROOT_15 / 15.0, 5.0 / 36.0],
    ],
    b: &[5.0 / 18.0, 4.0 / 9.0, 5.0 / 18.0],
    needs_quintic: true,
    pieces: 2,
};

/// The collocation polynomial has half its method's order, too little for events. The cubic
/// Hermite polynomial gains an order each time its slope is matched to the equations inside the step.
///
/// A defect is the step size times the equations' slope, less the polynomial's own slope.
pub mod quintic {
    pub const POINTS: [f64; 2] = [0.25, 0.75];
    /// `F3` of the quartic, per defect of the cubic at the first point.
    pub const QUARTIC: f64 = 16.0 / 3.0;
    /// What to add to `F3`, and `F4`, per defect of the quartic at each point.
    pub const CORRECTIONS: [[f64; 2]; 2] = [[24.0, 56.0 / 3.0], [-128.0 / 3.0, -128.0 / 3.0]];
}
