//! The ways to state a system. Each is brought into the one form that is stepped, and keeps beside it what was typed.

use std::sync::Arc;

use super::{Hamiltonian, System};
use crate::expr::Expr;

#[derive(Clone, Debug)]
pub enum Formulation {
    /// A Lagrangian with forces, or first-order rates alone.
    Lagrangian,
    /// The coordinates and then the momenta are the first of the first-order states.
    Hamiltonian(Hamiltonian),
    /// Each coordinate has a unit mass, and its acceleration as its force. That Lagrangian means nothing.
    Equations(Arc<TypedEquations>),
}

/// Second-order equations as the study states them, for people to read.
#[derive(Clone, Debug)]
pub struct TypedEquations {
    /// A symbol for each coordinate's acceleration.
    pub accelerations: Vec<Expr>,
    pub sides: Vec<[Expr; 2]>,
    /// `M q'' = force`, with a row for each equation.
    pub mass: Vec<Vec<Expr>>,
    pub force: Vec<Expr>,
}

impl System {
    pub fn hamiltonian(&self) -> Option<&Hamiltonian> {
        let Formulation::Hamiltonian(hamiltonian) = &self.formulation else { return None };
        Some(hamiltonian)
    }

    pub fn typed_equations(&self) -> Option<&TypedEquations> {
        let Formulation::Equations(equations) = &self.formulation else { return None };
        Some(equations)
    }

    /// The generalized coordinates, which begin the state in every formulation.
    pub fn generalized_coordinates(&self) -> &[Expr] {
        self.hamiltonian().map_or(&self.state.coordinates, |hamiltonian| &hamiltonian.coordinates)
    }

    /// What follows each coordinate in the state: its velocity, or a Hamiltonian's momentum.
    pub fn conjugates(&self) -> &[Expr] {
        self.hamiltonian().map_or(&self.state.velocities, |hamiltonian| &hamiltonian.momenta)
    }
}
