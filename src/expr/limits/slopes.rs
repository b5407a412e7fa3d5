//! Slope arithmetic: the divided difference `(f(ε) - f(0))/ε` of an expression, as an exact formula in which nothing
//! cancels as ε tends to zero (Krawczyk and Neumaier, "Interval slopes for rational functions", 1985).

use std::f64::consts::FRAC_2_SQRT_PI;

use super::Workspace;
use super::zero_test::ZeroTest;
use crate::expr::{Binary, Expr, ExprMap, Graph, Node, Series, Tail, Unary};

/// The most nodes that are evaluated at one spot. Each further slope of a deep formula multiplies their number.
const MAX_NODES: usize = 30_000;

/// Where a node, the pivot, has a certain value.
#[derive(Clone, Copy)]
pub struct Spot {
    pub pivot: Expr,
    pub value: Expr,
}

pub struct Slopes<'s> {
    g: &'s Graph,
    space: &'s Workspace,
    /// ε, a multiple of the pivot's distance from the spot.
    pub distance: Expr,
    pub zero_test: ZeroTest<'s>,
    at_spot: ExprMap<Option<Expr>>,
    slopes: ExprMap<Option<Expr>>,
}

impl<'s> Slopes<'s> {
    /// ε is `scale` times the pivot's distance from the spot.
    pub fn new(space: &'s Workspace, spot: Spot, scale: f64) -> Self {
        let g = &space.graph;
        let zero = g.number(0.0);
        let distance = g.scale(scale, g.sub(spot.pivot, spot.value));
        let mut at_spot = ExprMap::from_iter([(distance, Some(zero)), (spot.pivot, Some(spot.value))]);
        let mut slopes =
            ExprMap::from_iter([(distance, Some(g.number(1.0))), (spot.pivot, Some(g.number(1.0 / scale)))]);
        if let Node::Unary(Unary::Sqrt, square) = g.node(spot.pivot) {
            at_spot.insert(square, Some(zero));
            slopes.insert(square, Some(g.scale(1.0 / scale, spot.pivot)));
        }
        Self { g, space, distance, zero_test: ZeroTest::new(space), at_spot, slopes }
    }

    fn has_work_left(&self) -> bool {
        self.at_spot.len() < MAX_NODES && self.space.spend(1)
    }

    pub fn vanishes(&mut self, e: Expr) -> bool {
        self.at_spot(e).is_some_and(|value| self.g.is_zero(value))
    }

    /// The value of `e` at the spot, which is the number 0 wherever that can be proved. `None` if it has no value.
    pub fn at_spot(&mut self, e: Expr) -> Option<Expr> {
        if let Some(&known) = self.at_spot.get(&e) {
            return known;
        }
        let value = if self.has_work_left() { self.evaluate(e) } else { None };
        self.at_spot.insert(e, value);
        value
    }

    fn evaluate(&mut self, e: Expr) -> Option<Expr> {
        let g = self.g;
        let node = g.node(e);
        let operands = node.operands().map(|a| self.at_spot(a)).collect::<Option<Vec<Expr>>>()?;
        if node.operands().eq(operands.iter().copied()) {
            return Some(e);
        }
        let value = g.rebuild(node, |a| self.at_spot[&a].unwrap_or(a));
        let one = g.number(1.0);
        let is_zero = match node {
            Node::Binary(Binary::Div, ..) if g.is_zero(operands[1]) => return None,
            Node::Binary(Binary::Pow, ..) if self.zero_test.are_equal(operands[0], one) => return Some(one),
            Node::Binary(Binary::Add, ..) => self.zero_test.are_equal(operands[0], g.neg(operands[1])),
            Node::Binary(Binary::Sub, ..) => self.zero_test.are_equal(operands[0], operands[1]),
            Node::Unary(Unary::Log, _) => self.zero_test.are_equal(operands[0], one),
            // The sine of π is zero, although the number for π is rounded.
            Node::Unary(Unary::Sin | Unary::Cos | Unary::Tan, _) => {
                match (g.value(value), g.value(operands[0])) {
                    (Some(wave), Some(angle)) => wave.abs() <= 2.0 * f64::EPSILON * angle.abs().min(1e3),
                    _ => false,
                }
            }
            _ => false,
        };
        if is_zero { Some(g.number(0.0)) } else { g.value(value).is_none_or(f64::is_finite).then_some(value) }
    }

    /// `None` if `e` is not smooth at the spot. The result holds where each [`Tail`] in it is within its reach.
    pub fn slope(&mut self, e: Expr) -> Option<Expr> {
        if let Some(&known) = self.slopes.get(&e) {
            return known;
        }
        let slope = if self.at_spot(e)? == e { Some(self.g.number(0.0)) } else { self.slope_of_node(e) };
        self.slopes.insert(e, slope);
        slope
    }

    fn slope_of_node(&mut self, e: Expr) -> Option<Expr> {
        let g = self.g;
        Some(match g.node(e) {
            Node::Binary(op @ (Binary::Add | Binary::Sub), a, b) => {
                g.binary(op, self.slope(a)?, self.slope(b)?)
            }
            Node::Binary(Binary::Mul, a, b) => {
                // Against a factor that vanishes, the other needs no slope.
                let [a, b] = if self.vanishes(b) { [b, a] } else { [a, b] };
                let first = g.mul(self.slope(a)?, b);
                if self.vanishes(a) { first } else { g.add(first, g.mul(self.at_spot(a)?, self.slope(b)?)) }
            }
            Node::Binary(Binary::Div, a, b) if self.vanishes(a) => g.div(self.slope(a)?, b),
            Node::Binary(Binary::Div, a, b) => {
                g.div(g.sub(self.slope(a)?, g.mul(self.at_spot(e)?, self.slope(b)?)), b)
            }
            Node::Power(a, n) if self.space.spend(n as usize) => {
                let a0 = self.at_spot(a)?;
                g.mul(self.slope(a)?, g.sum((0..n).map(|k| g.mul(g.power(a, k), g.power(a0, n - 1 - k)))))
            }
            Node::Binary(Binary::Pow, a, b) if !self.vanishes(a) => {
                let exponent_slope = self.slope(g.mul(b, g.unary(Unary::Log, a)))?;
                let growth = self.tail(Series::Exp, 1, g.mul(self.distance, exponent_slope));
                g.mul(g.mul(self.at_spot(e)?, exponent_slope), growth)
            }
            Node::Unary(op, a) => {
                let inner = self.slope(a)?;
                g.mul(inner, self.slope_of_function(e, op, a, g.mul(self.distance, inner))?)
            }
            _ => return None,
        })
    }

    fn tail(&self, series: Series, dropped: u8, z: Expr) -> Expr {
        self.g.unary(Unary::Tail(Tail::new(series, dropped)), z)
    }

    /// `(f(a) - f(a0))/change` for `e = f(a)`, where `change = a - a0`. These are the addition theorems.
    fn slope_of_function(&mut self, e: Expr, op: Unary, a: Expr, change: Expr) -> Option<Expr> {
        use Unary::*;
        let g = self.g;
        let one = g.number(1.0);
        let a0 = self.at_spot(a)?;
        let e0 = self.at_spot(e)?;
        let square = g.power(change, 2);
        let z = if matches!(op, Sinh | Cosh | Tanh | Asinh | Atanh) { g.neg(square) } else { square };
        // sin(x)/x and (cos(x) - 1)/x, or their hyperbolic twins.
        let sine = self.tail(Series::Sin, 0, z);
        let cosine = g.mul(if z == square { change } else { g.neg(change) }, self.tail(Series::Cos, 1, z));
        Some(match op {
            Neg => g.number(-1.0),
            Exp => g.mul(e0, self.tail(Series::Exp, 1, change)),
            Log => g.div(self.tail(Series::Log, 0, g.div(change, a0)), a0),
            Sqrt if !g.is_zero(e0) => g.div(one, g.add(e, e0)),
            Sin | Cos | Sinh | Cosh => {
                let derivative = match op {
                    Sin => self.at_spot(g.unary(Cos, a))?,
                    Cos => g.neg(self.at_spot(g.unary(Sin, a))?),
                    Sinh => g.unary(Cosh, a0),
                    _ => g.unary(Sinh, a0),
                };
                g.add(g.mul(derivative, sine), g.mul(e0, cosine))
            }
            Tan if !self.vanishes(g.unary(Cos, a)) => g.div(sine, g.mul(g.unary(Cos, a), g.unary(Cos, a0))),
            Tanh => g.div(sine, g.mul(g.unary(Cosh, a), g.unary(Cosh, a0))),
            Atan | Atanh if g.is_zero(a0) => self.tail(Series::Atan, 0, z),
            Asin | Asinh if g.is_zero(a0) => self.tail(Series::Asin, 0, z),
            Erf if g.is_zero(a0) => g.scale(FRAC_2_SQRT_PI, self.tail(Series::Erf, 0, z)),
            Erfc if g.is_zero(a0) => g.scale(-FRAC_2_SQRT_PI, self.tail(Series::Erf, 0, z)),
            Bessel(0) if g.is_zero(a0) => g.mul(change, self.tail(Series::Bessel(0), 1, z)),
            Bessel(order @ ..=Series::MAX_BESSEL_ORDER) if g.is_zero(a0) => {
                let leading = g.scale(Series::bessel_factor(order), g.power(change, i32::from(order) - 1));
                g.mul(leading, self.tail(Series::Bessel(order as u8), 0, z))
            }
            Tail(tail) if g.is_zero(a0) && tail.dropped < self::Tail::MAX_DROPPED => {
                self.tail(tail.series, tail.dropped + 1, a)
            }
            _ => return None,
        })
    }
}
