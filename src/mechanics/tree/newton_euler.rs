//! The forces that a motion needs, and the mass matrix from composite bodies.

use super::Tree;
use super::spatial::Spatial;
use crate::expr::{Expr, Graph};
use crate::mechanics::space::{Space, Vector};

impl Tree {
    /// Gravity acts as an upward acceleration of the ground would.
    pub(super) fn ground_acceleration(g: &Graph, gravity: Vector) -> Spatial {
        Spatial { angular: Space(g).zero(), linear: gravity.map(|component| g.neg(component)) }
    }

    /// `M a + C v + G`, the last under this gravity.
    pub fn inverse_dynamics(&self, g: &Graph, v: &[Expr], a: &[Expr], gravity: Vector) -> Vec<Expr> {
        let mut accelerations = Vec::<Spatial>::new();
        let mut loads = Vec::<Spatial>::new();
        for (body, &velocity) in self.bodies.iter().zip(&self.velocities(g, v)) {
            let joint = &body.joint;
            let axis = body.joint.axis(g);
            let carried =
                body.parent.map_or(Self::ground_acceleration(g, gravity), |parent| accelerations[parent]);
            let carried = self.steps(g, body).iter().fold(carried, |a, step| step.motion_in(g, a));
            let turning = velocity.cross_motion(g, axis.times(g, joint.share(g, v)));
            let acceleration = carried.plus(g, turning).plus(g, axis.times(g, joint.share(g, a)));
            let gyroscopic = velocity.cross_force(g, body.inertia.momentum(g, velocity));
            accelerations.push(acceleration);
            loads.push(gyroscopic.plus(g, body.inertia.momentum(g, acceleration)));
        }
        let mut forces = vec![g.number(0.0); v.len()];
        for (k, body) in self.bodies.iter().enumerate().rev() {
            let joint = &body.joint;
            let effort = g.add(joint.axis(g).dot(g, loads[k]), g.mul(joint.rotor, joint.share(g, a)));
            forces[joint.coordinate] = g.add(forces[joint.coordinate], g.mul(joint.ratio, effort));
            if let Some(parent) = body.parent {
                let passed = self.steps(g, body).iter().rfold(loads[k], |f, step| step.force_out(g, f));
                loads[parent] = loads[parent].plus(g, passed);
            }
        }
        forces
    }

    /// Mirrored entries are the same expression.
    pub fn mass_matrix(&self, g: &Graph) -> Vec<Vec<Expr>> {
        let n = self.state.coordinates.len();
        let mut mass = vec![vec![g.number(0.0); n]; n];
        let mut composites: Vec<_> = self.bodies.iter().map(|body| body.inertia.clone()).collect();
        let steps: Vec<_> = self.bodies.iter().map(|body| self.steps(g, body)).collect();
        for (k, body) in self.bodies.iter().enumerate().rev() {
            let mut load = composites[k].momentum(g, body.joint.axis(g));
            let mut ancestor = Some(k);
            while let Some(j) = ancestor {
                let own = &body.joint;
                let other = &self.bodies[j].joint;
                let rotor = if j == k { own.rotor } else { g.number(0.0) };
                let entry = g.mul(g.mul(own.ratio, other.ratio), g.add(other.axis(g).dot(g, load), rotor));
                // A joint that mimics one of its ancestors meets it on both sides of the diagonal.
                let times = if j != k && own.coordinate == other.coordinate { 2.0 } else { 1.0 };
                let total = g.add(mass[own.coordinate][other.coordinate], g.scale(times, entry));
                (mass[own.coordinate][other.coordinate], mass[other.coordinate][own.coordinate]) =
                    (total, total);
                load = steps[j].iter().rfold(load, |f, step| step.force_out(g, f));
                ancestor = self.bodies[j].parent;
            }
            if let Some(parent) = body.parent {
                let passed = steps[k]
                    .iter()
                    .rfold(composites[k].clone(), |inertia, step| step.inertia_out(g, &inertia));
                composites[parent] = composites[parent].plus(g, &passed);
            }
        }
        mass
    }
}
