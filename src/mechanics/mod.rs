//! Energies and forces go in; the equations of motion come out.

mod attitude;
mod bodies;
mod conservation;
mod constraints;
mod controller;
mod corner;
mod coupling;
mod eigenvectors;
mod elimination;
mod equations;
mod equilibrium;
mod factorise;
mod formulation;
mod hamiltonian;
mod laws;
mod manipulator;
mod modes;
mod numeric;
mod pivoting;
mod rank;
mod redundancy;
mod space;
mod starts;
mod stochastic;
mod system;
mod tree;

pub use attitude::{Attitude, Quaternion, Turn};
pub use bodies::Particle;
pub use constraints::{Constraint, ConstraintJacobian, KktSolver, Motion, Projection};
pub use controller::{Actuator, ControlLaw, Sampler, SensorNoise, TrackingError, integrand};
pub use corner::{Boundary, Corner};
pub use coupling::is_fuller_than;
pub use elimination::solve_linear;
pub use equations::Equations;
pub use factorise::{Factors, Pivot};
pub use formulation::{Formulation, TypedEquations};
pub use hamiltonian::Hamiltonian;
pub use laws::{
    ForceLaw, ForceLaws, Friction, Inequality, LawForces, LawJacobian, LawKind, LawSolver, LineOfAction,
    MAX_CORRECTION, Solution, mode, slip_sign,
};
pub use manipulator::coriolis_matrix;
pub use modes::{Linearization, Stability};
pub use numeric::{MAX_SPLIT, eigenvalues, monodromy_eigenvalues};
pub use redundancy::{ConstraintFault, ROUNDED_ZERO, Redundancy};
pub use space::{Matrix, Space, Vector};
pub use starts::root_of;
pub use stochastic::{Calculus, FrictionMatrix};
pub use system::{State, System};
pub use tree::{Inertia, Joint, Mount, Pose, Tree};
