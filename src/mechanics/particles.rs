//! Point masses: positions in, energies and generalized forces out.

use super::System;
use crate::expr::{Expr, Graph};

pub struct Particle {
    pub mass: Expr,
    /// Cartesian components, in the coordinates and time.
    pub position: Vec<Expr>,
    /// A Cartesian force, with no more components than `position`.
    pub force: Vec<Expr>,
}

impl System {
    pub fn add_particle(&mut self, g: &Graph, particle: &Particle, gravity: &[Expr]) {
        let dot = |a: &[Expr], b: &[Expr]| g.sum(a.iter().zip(b).map(|(&a, &b)| g.mul(a, b)));
        let velocity = g.derivatives(&particle.position, &self.state.kinematics(g));
        self.add_kinetic(g, g.mul(g.scale(0.5, particle.mass), dot(&velocity, &velocity)));
        self.add_potential(g, g.neg(g.mul(particle.mass, dot(gravity, &particle.position))));
        if !particle.force.is_empty() {
            // Virtual work: Q = F · dr/dq.
            for (force, &q) in self.forces.iter_mut().zip(&self.state.coordinates) {
                *force = g.add(*force, dot(&particle.force, &g.partials(&particle.position, q)));
            }
        }
    }
}
