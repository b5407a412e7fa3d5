//! Extends a problem's [`Ode`](crate::ode::Ode) with tangent vectors or a twin, and adds the columns made from them.
//!
//! Tangent vectors are more components of the state, so every method, the step controller and the check take them as
//! they take the rest.

mod chaos;
mod copies;
mod derivatives;
mod saltation;
mod vectors;

pub use chaos::{Chaos, add_chaos};
pub use copies::{add_twin, complete, rates_with_copies};
pub use derivatives::{add_derivatives, add_end_derivatives, add_path_derivatives, derivatives_along_paths};

#[cfg(test)]
mod tests;
