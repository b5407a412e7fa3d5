//! One-dimensional stable and unstable manifolds, grown as curves from their saddles.
//!
//! Like `continuation` it knows no physics, and works in scaled units. `docs/equilibria.md` has the method.

mod curve;
mod of_map;

pub use curve::{Curve, FIRST_CHORD, Fit, Knot, oriented};
pub use of_map::{Grown, Saddle, grow};

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Stable,
    Unstable,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Stable, Self::Unstable];
    pub const NAMES: [&str; 2] = ["stable", "unstable"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}
