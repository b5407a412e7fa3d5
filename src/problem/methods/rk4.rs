//! The classical method of order 4 (Kutta, 1901), with its natural interpolant of order 3.

use super::Tableau;

pub static RK4: Tableau = Tableau {
    name: "rk4",
    c: &[0.0, 0.5, 0.5, 1.0],
    a: &[&[], &[0.5], &[0.0, 0.5], &[0.0, 0.0, 1.0]],
    b: &[1.0 / 6.0, 1.0 / 3.0, 1.0 / 3.0, 1.0 / 6.0],
    first_same_as_last: false,
    estimate: None,
    dense: &[],
    pieces: 1,
};
