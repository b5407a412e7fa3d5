//! A first guess at a node: the state near a given one in which the sensors would read what the data show there, and
//! would change as fast. Components that no sensor sees stay as they are.

use super::legs::{Leg, LegProblem};
use super::sensors::SensorProfile;
use super::triangle::{Rows, dot};
use super::windows::Node;
use crate::expr::{Evaluator, Expr, ExprMap};

const ITERATIONS: usize = 6;
const HALVINGS: usize = 4;
/// Levenberg's damping, as a share of the largest slope that a variable has shown.
const DAMPING: f64 = 0.05;
/// A state that misses by less than this share of the spreads is good enough.
const CLOSE: f64 = 0.01;

#[derive(Clone)]
pub struct Inversion<'a> {
    legs: &'a LegProblem,
    profiles: &'a [SensorProfile],
    /// For each sensor's reading and then its rate: the derivatives by the variables, and then the value.
    evaluator: Evaluator,
}

impl<'a> Inversion<'a> {
    pub fn new(legs: &'a LegProblem, profiles: &'a [SensorProfile]) -> Self {
        let problem = &legs.problem;
        let g = &*problem.graph;
        let flow = problem.ode.as_typed().flow(g);
        let mut state: ExprMap<Expr> =
            problem.ode.components().into_iter().zip(problem.ode.starts().iter().copied()).collect();
        let own = problem.ode.own_components();
        state.extend(legs.variables.iter().map(|&k| own[k]).zip(legs.node.iter().copied()));
        state.insert(problem.ode.time(), problem.solver.start);
        let readings: Vec<Expr> =
            legs.observations.iter().flat_map(|&e| [e, g.derivative(e, &flow)]).collect();
        let readings = problem.ensemble.in_independents(g, &g.substitute_all(&readings, &state));
        let slopes: Vec<Vec<Expr>> =
            legs.node.iter().map(|&variable| g.partials(&readings, variable)).collect();
        let mut outputs = Vec::new();
        for (k, &reading) in readings.iter().enumerate() {
            outputs.extend(slopes.iter().map(|by_variable| by_variable[k]).chain([reading]));
        }
        Self { legs, profiles, evaluator: Evaluator::new(g, &legs.columns, &outputs) }
    }

    /// The misses and their derivatives, in shares of the spreads, above a row of zeros for each variable.
    fn misses(&mut self, leg: Leg, node: &Node) -> Rows {
        let width = leg.node.len() + 1;
        self.evaluator.evaluate(&self.legs.row(leg).collect::<Vec<f64>>());
        let mut rows = Rows::zeros(2 * self.profiles.len() + leg.node.len(), width);
        for (sensor, (profile, target)) in self.profiles.iter().zip(&node.targets).enumerate() {
            let Some(target) = target else { continue };
            let wanted = [Some((target.value, 1.0)), target.slope.map(|slope| (slope, 0.25 * node.reach))];
            for (row, wanted) in (2 * sensor..).zip(wanted) {
                let Some((value, time)) = wanted else { continue };
                for column in 0..width {
                    rows[(row, column)] = self.evaluator.output(row * width + column) * time / profile.spread;
                }
                rows[(row, width - 1)] -= value * time / profile.spread;
            }
        }
        rows
    }

    /// The state nearest `leg.node`. `slopes` has the largest that each variable has shown so far, and is kept up.
    pub fn nearest(&mut self, leg: Leg, node: &Node, slopes: &mut [f64]) -> Vec<f64> {
        let count = leg.node.len();
        let cost = |rows: &Rows| dot(rows.residuals(), rows.residuals());
        let mut state = leg.node.to_vec();
        let mut rows = self.misses(leg, node);
        for _ in 0..ITERATIONS {
            let before = cost(&rows);
            if !rows.is_finite() || before < CLOSE * CLOSE {
                break;
            }
            for (k, slope) in slopes.iter_mut().enumerate() {
                *slope = slope.max(dot(rows.column(k), rows.column(k)).sqrt());
                rows[(2 * self.profiles.len() + k, k)] = if *slope > 0.0 { DAMPING * *slope } else { 1.0 };
            }
            rows.triangularise();
            let step = rows.solve(count, &[], 1.0);
            let better = (0..HALVINGS).find_map(|halvings| {
                let share = 0.5f64.powi(halvings as i32);
                let trial: Vec<f64> =
                    state.iter().zip(&step).map(|(value, step)| value + share * step).collect();
                let rows = self.misses(Leg { node: &trial, ..leg }, node);
                (cost(&rows) < 0.95 * before).then_some((trial, rows))
            });
            let Some(better) = better else { break };
            (state, rows) = better;
        }
        state
    }
}
