//! Vectors and matrices in three dimensions, with expressions as their entries.

use std::array::from_fn;

use crate::expr::{Expr, Graph, Unary};

pub type Vector = [Expr; 3];
/// Row by row.
pub type Matrix = [Vector; 3];

pub fn transposed(m: &Matrix) -> Matrix {
    from_fn(|i| m.map(|row| row[i]))
}

#[derive(Clone, Copy)]
pub struct Space<'g>(pub &'g Graph);

impl Space<'_> {
    pub fn zero(self) -> Vector {
        [self.0.number(0.0); 3]
    }

    /// Missing components are zero.
    pub fn padded(self, components: &[Expr]) -> Vector {
        from_fn(|i| components.get(i).copied().unwrap_or(self.0.number(0.0)))
    }

    pub fn diagonal(self, entries: Vector) -> Matrix {
        from_fn(|i| from_fn(|j| if i == j { entries[i] } else { self.0.number(0.0) }))
    }

    pub fn identity(self) -> Matrix {
        self.diagonal([self.0.number(1.0); 3])
    }

    pub fn add(self, a: Vector, b: Vector) -> Vector {
        from_fn(|i| self.0.add(a[i], b[i]))
    }

    pub fn scale(self, factor: Expr, a: Vector) -> Vector {
        a.map(|component| self.0.mul(factor, component))
    }

    pub fn cross(self, a: Vector, b: Vector) -> Vector {
        let g = self.0;
        from_fn(|i| g.sub(g.mul(a[(i + 1) % 3], b[(i + 2) % 3]), g.mul(a[(i + 2) % 3], b[(i + 1) % 3])))
    }

    pub fn apply(self, m: &Matrix, a: Vector) -> Vector {
        m.map(|row| self.0.dot(&row, &a))
    }

    /// The transpose applied, which undoes a rotation.
    pub fn undo(self, m: &Matrix, a: Vector) -> Vector {
        self.apply(&transposed(m), a)
    }

    pub fn product(self, a: &Matrix, b: &Matrix) -> Matrix {
        a.map(|row| self.undo(b, row))
    }

    /// A right-handed turn about axis 0, 1 or 2.
    pub fn turn(self, axis: usize, angle: Expr) -> Matrix {
        let g = self.0;
        let mut m = self.identity();
        let i = (axis + 1) % 3;
        let j = (axis + 2) % 3;
        let sin = g.unary(Unary::Sin, angle);
        let cos = g.unary(Unary::Cos, angle);
        (m[i][i], m[i][j], m[j][i], m[j][j]) = (cos, g.neg(sin), sin, cos);
        m
    }
}
