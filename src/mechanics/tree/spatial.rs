//! Motions, forces and inertias of rigid bodies, and how each passes from one frame to another.

use std::array::from_fn;

use crate::expr::{Expr, Graph};
use crate::mechanics::space::{Matrix, Space, Vector, transposed};

/// A motion (angular velocity, and the velocity of the origin) or a force (moment about the origin, and force).
#[derive(Clone, Copy, Debug)]
pub struct Spatial {
    pub angular: Vector,
    pub linear: Vector,
}

impl Spatial {
    pub fn zero(g: &Graph) -> Self {
        Self { angular: Space(g).zero(), linear: Space(g).zero() }
    }

    pub fn from_parts(parts: [Expr; 6]) -> Self {
        Self { angular: from_fn(|i| parts[i]), linear: from_fn(|i| parts[3 + i]) }
    }

    pub fn parts(self) -> [Expr; 6] {
        from_fn(|i| if i < 3 { self.angular[i] } else { self.linear[i - 3] })
    }

    pub fn plus(self, g: &Graph, other: Self) -> Self {
        Self {
            angular: Space(g).add(self.angular, other.angular),
            linear: Space(g).add(self.linear, other.linear),
        }
    }

    pub fn times(self, g: &Graph, factor: Expr) -> Self {
        Self::from_parts(self.parts().map(|part| g.mul(factor, part)))
    }

    pub fn dot(self, g: &Graph, other: Self) -> Expr {
        g.dot(&self.parts(), &other.parts())
    }

    /// How a motion that is fixed in a frame changes when the frame has this velocity.
    pub fn cross_motion(self, g: &Graph, m: Self) -> Self {
        let s = Space(g);
        Self {
            angular: s.cross(self.angular, m.angular),
            linear: s.add(s.cross(self.angular, m.linear), s.cross(self.linear, m.angular)),
        }
    }

    /// The same for a force or a momentum.
    pub fn cross_force(self, g: &Graph, f: Self) -> Self {
        let s = Space(g);
        Self {
            angular: s.add(s.cross(self.angular, f.angular), s.cross(self.linear, f.linear)),
            linear: s.cross(self.angular, f.linear),
        }
    }
}

/// Mirrored entries are one expression.
pub fn symmetric<const N: usize>(entry: impl Fn(usize, usize) -> Expr) -> [[Expr; N]; N] {
    from_fn(|i| from_fn(|j| entry(i.min(j), i.max(j))))
}

/// A rigid body's mass, and its first and second moments about a frame's origin.
#[derive(Clone, Debug)]
pub struct Inertia {
    pub mass: Expr,
    pub moment: Vector,
    pub tensor: Matrix,
}

impl Inertia {
    /// Of a body whose centre of mass is the origin.
    pub fn centred(g: &Graph, mass: Expr, tensor: Matrix) -> Self {
        Self { mass, moment: Space(g).zero(), tensor }
    }

    pub fn point(g: &Graph, mass: Expr) -> Self {
        Self::centred(g, mass, [Space(g).zero(); 3])
    }

    pub fn zero(g: &Graph) -> Self {
        Self::point(g, g.number(0.0))
    }

    pub fn map(&self, f: impl Fn(Expr) -> Expr) -> Self {
        Self { mass: f(self.mass), moment: self.moment.map(&f), tensor: self.tensor.map(|row| row.map(&f)) }
    }

    pub fn plus(&self, g: &Graph, other: &Self) -> Self {
        Self {
            mass: g.add(self.mass, other.mass),
            moment: Space(g).add(self.moment, other.moment),
            tensor: symmetric(|i, j| g.add(self.tensor[i][j], other.tensor[i][j])),
        }
    }

    pub fn momentum(&self, g: &Graph, v: Spatial) -> Spatial {
        let s = Space(g);
        Spatial {
            angular: s.add(s.apply(&self.tensor, v.angular), s.cross(self.moment, v.linear)),
            linear: s.add(s.scale(self.mass, v.linear), s.cross(v.angular, self.moment)),
        }
    }
}

/// An inner frame, as an outer one sees it.
#[derive(Clone, Debug)]
pub struct Pose {
    pub rotation: Matrix,
    pub position: Vector,
}

impl Pose {
    pub fn identity(g: &Graph) -> Self {
        Self::shift(g, Space(g).zero())
    }

    pub fn shift(g: &Graph, position: Vector) -> Self {
        Self { rotation: Space(g).identity(), position }
    }

    /// A shift, and then turns about the frame's own axes.
    pub fn new(g: &Graph, position: Vector, turns: &[(usize, Expr)]) -> Self {
        let space = Space(g);
        let rotation = turns.iter().fold(space.identity(), |so_far, &(axis, angle)| {
            space.product(&so_far, &space.turn(axis, angle))
        });
        let mut pose = Self { rotation, position };
        pose.square(g, super::ROUNDING);
        pose
    }

    /// Rounds the entries of the rotation that are within `negligible` of 0, 1 or -1.
    pub fn square(&mut self, g: &Graph, negligible: f64) {
        for entry in self.rotation.as_flattened_mut() {
            if let Some(value) = g.value(*entry).filter(|value| (value - value.round()).abs() <= negligible) {
                *entry = g.number(value.round());
            }
        }
    }

    pub fn map(&self, f: impl Fn(Expr) -> Expr) -> Self {
        Self { rotation: self.rotation.map(|row| row.map(&f)), position: self.position.map(&f) }
    }

    pub fn then(&self, g: &Graph, inner: &Self) -> Self {
        let s = Space(g);
        Self {
            rotation: s.product(&self.rotation, &inner.rotation),
            position: s.add(self.position, s.apply(&self.rotation, inner.position)),
        }
    }

    pub fn inverse(&self, g: &Graph) -> Self {
        Self {
            rotation: transposed(&self.rotation),
            position: Space(g).undo(&self.rotation, self.position).map(|e| g.neg(e)),
        }
    }

    pub fn motion_in(&self, g: &Graph, m: Spatial) -> Spatial {
        let s = Space(g);
        let linear = s.add(m.linear, s.cross(m.angular, self.position));
        Spatial { angular: s.undo(&self.rotation, m.angular), linear: s.undo(&self.rotation, linear) }
    }

    pub fn force_out(&self, g: &Graph, f: Spatial) -> Spatial {
        let s = Space(g);
        let linear = Space(g).apply(&self.rotation, f.linear);
        Spatial { angular: s.add(s.apply(&self.rotation, f.angular), s.cross(self.position, linear)), linear }
    }

    pub fn inertia_out(&self, g: &Graph, inertia: &Inertia) -> Inertia {
        let s = Space(g);
        let p = self.position;
        let turned = s.apply(&self.rotation, inertia.moment);
        let half = s.product(&self.rotation, &inertia.tensor);
        let moment = s.add(turned, s.scale(inertia.mass, p));
        // The parallel-axis theorem, from a point other than the centre of mass.
        let spread = |i: usize, j: usize| g.add(g.mul(p[i], moment[j]), g.mul(turned[i], p[j]));
        let shift = |i: usize, j: usize| match i == j {
            true => g.add(spread((i + 1) % 3, (i + 1) % 3), spread((i + 2) % 3, (i + 2) % 3)),
            false => g.neg(spread(i, j)),
        };
        Inertia {
            mass: inertia.mass,
            moment,
            tensor: symmetric(|i, j| g.add(g.dot(&half[i], &self.rotation[j]), shift(i, j))),
        }
    }
}
