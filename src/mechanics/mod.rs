//! Energies and forces go in; the equations of motion come out, as derived and made cheap.

mod canonical;
mod conservation;
mod equations;
mod factorise;
mod particles;
mod streamline;
mod system;

pub use equations::Equations;
pub use factorise::Pivot;
pub use particles::Particle;
pub use streamline::Streamliner;
pub use system::{State, System};

#[cfg(test)]
mod tests;
