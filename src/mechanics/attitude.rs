//! How a body is turned, and how fast it turns.

use std::array::from_fn;

use super::State;
use super::space::{Matrix, Space, Vector};
use crate::expr::{Expr, Graph, Unary};

#[derive(Clone, Debug)]
pub struct Attitude {
    /// Takes a vector in the body's axes to the world's.
    pub rotation: Matrix,
    /// The angular velocity, in the body's axes.
    pub spin: Vector,
}

/// A turn about the body's own axis 0, 1 or 2.
pub type Turn = (usize, Expr);

impl Attitude {
    pub fn from_turns(g: &Graph, state: &State, turns: &[Turn]) -> Self {
        let space = Space(g);
        let rates = state.kinematics(g);
        turns.iter().fold(
            Self { rotation: space.identity(), spin: space.zero() },
            |before, &(axis, angle)| {
                let turn = space.turn(axis, angle);
                let mut spin = space.undo(&turn, before.spin);
                spin[axis] = g.add(spin[axis], g.derivative(angle, &rates));
                Self { rotation: space.product(&before.rotation, &turn), spin }
            },
        )
    }

    pub fn from_quaternion(g: &Graph, state: &State, e: Quaternion) -> Self {
        let rate = Quaternion(e.0.map(|part| g.derivative(part, &state.kinematics(g))));
        let [w, x, y, z] = e.0;
        let spin = Quaternion([w, g.neg(x), g.neg(y), g.neg(z)]).times(g, rate).vector();
        let v = e.vector();
        let entry = |i: usize, j: usize| {
            if i == j {
                let others = g.add(g.power(v[(i + 1) % 3], 2), g.power(v[(i + 2) % 3], 2));
                return g.sub(g.number(1.0), g.scale(2.0, others));
            }
            let sign = if j == (i + 1) % 3 { -1.0 } else { 1.0 };
            g.scale(2.0, g.add(g.mul(v[i.min(j)], v[i.max(j)]), g.scale(sign, g.mul(w, v[3 - i - j]))))
        };
        Self { rotation: from_fn(|i| from_fn(|j| entry(i, j))), spin: Space(g).scale(g.number(2.0), spin) }
    }
}

/// The scalar part comes first.
#[derive(Clone, Copy)]
pub struct Quaternion(pub [Expr; 4]);

impl Quaternion {
    fn new(scalar: Expr, [x, y, z]: Vector) -> Self {
        Self([scalar, x, y, z])
    }

    fn vector(self) -> Vector {
        from_fn(|i| self.0[i + 1])
    }

    fn times(self, g: &Graph, other: Self) -> Self {
        let space = Space(g);
        let a = self.vector();
        let b = other.vector();
        let scaled = space.add(space.scale(self.0[0], b), space.scale(other.0[0], a));
        Self::new(g.sub(g.mul(self.0[0], other.0[0]), g.dot(&a, &b)), space.add(scaled, space.cross(a, b)))
    }

    pub fn from_turns(g: &Graph, turns: &[Turn]) -> Self {
        turns.iter().fold(Self::new(g.number(1.0), Space(g).zero()), |before, &(axis, angle)| {
            let half = g.scale(0.5, angle);
            let mut vector = Space(g).zero();
            vector[axis] = g.unary(Unary::Sin, half);
            before.times(g, Self::new(g.unary(Unary::Cos, half), vector))
        })
    }

    /// Its time derivative when the body has this angular velocity in its own axes.
    pub fn rate(self, g: &Graph, spin: Vector) -> Self {
        self.times(g, Self::new(g.number(0.0), Space(g).scale(g.number(0.5), spin)))
    }
}
