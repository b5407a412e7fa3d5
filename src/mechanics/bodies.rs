//! Point masses and rigid bodies: positions in, energies and generalized forces out.

use super::space::{Matrix, Space, Vector};
use super::{Attitude, System};
use crate::expr::{Expr, Graph, Partials};

pub struct Particle {
    pub mass: Expr,
    /// Cartesian components, in the coordinates and time.
    pub position: Vec<Expr>,
    /// A Cartesian force, with no more components than `position`.
    pub force: Vec<Expr>,
}

impl System {
    pub fn add_particle(&mut self, g: &Graph, particle: &Particle, gravity: &[Expr]) {
        let velocity = g.derivatives(&particle.position, &self.state.kinematics(g));
        self.add_kinetic(g, g.mul(g.scale(0.5, particle.mass), g.dot(&velocity, &velocity)));
        self.add_potential(g, g.neg(g.mul(particle.mass, g.dot(gravity, &particle.position))));
        self.add_virtual_work(g, &particle.force, &velocity);
    }

    /// The turning of a body about its centre of mass. `inertia` and `torque` are in its own axes.
    pub fn add_rotation(&mut self, g: &Graph, attitude: &Attitude, inertia: &Matrix, torque: Vector) {
        let momentum = Space(g).apply(inertia, attitude.spin);
        self.add_kinetic(g, g.scale(0.5, g.dot(&momentum, &attitude.spin)));
        self.add_virtual_work(g, &torque, &attitude.spin);
    }

    /// `Q = F · dv/dq'`, for a force and a velocity or a torque and an angular velocity.
    pub fn add_virtual_work(&mut self, g: &Graph, load: &[Expr], velocity: &[Expr]) {
        if load.iter().any(|&component| !g.is_zero(component)) {
            let velocity = Partials::new(g, velocity);
            for (force, &v) in self.forces.iter_mut().zip(&self.state.velocities) {
                *force = g.add(*force, g.dot(load, &velocity.by(v)));
            }
        }
    }
}
