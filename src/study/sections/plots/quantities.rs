//! Tells which of a plot's axes are angles, and which are lengths.

use std::cell::OnceCell;

use crate::expr::{Expr, ExprSet};
use crate::problem::{Problem, angles_as_typed, unwrapped};
use crate::report::Landmark;

pub struct Quantities<'a> {
    problem: &'a Problem,
    skeleton: &'a [Landmark],
    angles: OnceCell<ExprSet>,
}

impl<'a> Quantities<'a> {
    pub fn new(problem: &'a Problem, skeleton: &'a [Landmark]) -> Self {
        Self { problem, skeleton, angles: OnceCell::new() }
    }

    /// The component of the state that an expression is, or is the start of.
    fn component(&self, e: Expr) -> Option<Expr> {
        let components = self.problem.ode.own_components();
        if components.contains(&e) {
            return Some(e);
        }
        let name = &self.problem.ensemble.varied.iter().find(|input| input.symbol == e)?.name;
        let stem = name.strip_suffix("_start").or(name.strip_suffix("_first"))?;
        components.get(self.problem.state_names().iter().position(|known| known == stem)?).copied()
    }

    pub fn is_angle(&self, e: Expr) -> bool {
        let is_one =
            |component: Expr| self.angles.get_or_init(|| angles_as_typed(self.problem)).contains(&component);
        unwrapped(&self.problem.graph, e).1 == Some(std::f64::consts::TAU)
            || self.component(e).is_some_and(is_one)
    }

    /// The mass that goes with a coordinate, if that is constant.
    fn mass(&self, e: Expr) -> Option<Expr> {
        let g = &*self.problem.graph;
        let system = self.problem.ode.system();
        let coordinate = self.component(e)?;
        let velocity = *system
            .state
            .velocities
            .get(system.state.coordinates.iter().position(|&known| known == coordinate)?)?;
        let mass = self.problem.fold(g.partials(&g.partials(&[system.lagrangian], velocity), velocity)[0]);
        (!g.is_zero(mass) && !g.depends_on(&[mass], &self.problem.ode.components())).then_some(mass)
    }

    /// Whether both are angles; or parts of a position; or coordinates that move one mass.
    pub fn are_alike(&self, [x, y]: [Expr; 2]) -> bool {
        let is_position = |e: Expr| self.skeleton.iter().any(|point| point.position.contains(&e));
        if self.is_angle(x) || self.is_angle(y) {
            return self.is_angle(x) && self.is_angle(y);
        }
        let are_components = self.component(x).is_some() && self.component(y).is_some();
        (is_position(x) && is_position(y))
            || (are_components && self.mass(x).is_some_and(|mass| self.mass(y) == Some(mass)))
    }
}
