//! The problem whose trajectories are legs: each is one guess on one segment, and a row of the table.

use std::sync::Arc;

use super::mesh::Segment;
use crate::expr::{Evaluator, Expr, ExprMap};
use crate::measurements::Fit;
use crate::problem::Problem;
use crate::sampling::{Source, Varied};
use crate::study::FitModel;

/// One guess on one segment.
#[derive(Clone, Copy)]
pub struct Leg<'a> {
    pub parameters: &'a [f64],
    /// The values of [`LegProblem::variables`] at its start.
    pub node: &'a [f64],
    pub segment: &'a Segment,
}

pub struct LegProblem {
    /// It saves nothing and has no tangent vectors yet.
    pub problem: Problem,
    pub observations: Vec<Expr>,
    pub unknowns: Vec<Expr>,
    /// See [`FitModel::is_restartable`].
    pub is_restartable: bool,
    /// The components that a node gives: all of them, or the free starts of a motion that cannot be restarted.
    pub variables: Vec<usize>,
    /// The input for each of those.
    pub node: Vec<Expr>,
    /// The inputs for the positions of a leg's first row, and of the row after its last.
    pub window: [Expr; 2],
    /// The table's columns, in order.
    pub columns: Vec<Expr>,
    /// The columns of the study's own table that describe a recording.
    described: Vec<Vec<f64>>,
}

impl LegProblem {
    pub fn new(model: &FitModel, fit: &Fit) -> Self {
        let mut problem = model.problem.clone();
        let g = &*problem.graph.clone();
        let estimated = fit.unknowns.len() + fit.free_starts.len();
        let described = problem.ensemble.table[estimated..].to_vec();
        let free: Vec<usize> = fit.free_starts.iter().map(|&(k, _)| k).collect();
        let variables: Vec<usize> =
            if model.is_restartable { problem.ode.layout().own().collect() } else { free.clone() };
        let names = problem.state_names();
        let symbol_of = |&k: &usize| match free.iter().position(|&other| other == k) {
            Some(position) => model.free_starts[position],
            None => g.symbol(&format!("{}_from", names[k])),
        };
        let node: Vec<Expr> = variables.iter().map(symbol_of).collect();
        let [start, until, is_first, first_row, end_row] =
            ["leg_start", "leg_until", "is_first_leg", "first_row", "end_row"].map(|name| g.symbol(name));

        let stated = std::mem::take(&mut problem.ensemble.varied);
        let mut columns =
            [&model.unknowns[..], &node, &[start, until, is_first, first_row, end_row]].concat();
        for column in estimated..problem.ensemble.table.len() {
            let input = stated.iter().find(|input| matches!(input.source, Source::Column(k) if k == column));
            columns.extend(input.map(|input| input.symbol));
        }
        for (k, &symbol) in columns.iter().enumerate() {
            let name = g.name(symbol).unwrap_or_default();
            problem.ensemble.varied.push(Varied { name, symbol, source: Source::Column(k), is_shown: false });
        }
        for input in stated {
            // What follows from the first start need not be a number at another node, as with a velocity from an energy.
            let is_needed = match input.source {
                Source::Column(_) => false,
                Source::Derived(formula) => {
                    !model.is_restartable || !g.depends_on(&[formula], &model.free_starts)
                }
                _ => true,
            };
            if is_needed {
                problem.ensemble.varied.push(Varied { is_shown: false, ..input });
            }
        }
        problem.requirements.clear();
        problem.solver.angles.clear();
        problem.solver.start = start;
        problem.solver.until = until;
        if model.is_restartable {
            start_at_nodes(&mut problem, &model.in_columns(model.problem.ode.starts()), &node, is_first);
        }
        Self {
            problem,
            observations: model.observations.clone(),
            unknowns: model.unknowns.clone(),
            is_restartable: model.is_restartable,
            variables,
            node,
            window: [first_row, end_row],
            columns,
            described,
        }
    }

    /// Whether the equations or the observations depend on the time.
    pub fn is_driven(&self) -> bool {
        let Problem { graph: g, ode, .. } = &self.problem;
        let flow = ode.as_typed().flow(g);
        let formulas: Vec<Expr> = flow.values().chain(&self.observations).copied().collect();
        g.depends_on(&formulas, &[ode.time()])
    }

    /// The position among the variables of each of [`Fit::free_starts`].
    pub fn free_variables(&self, fit: &Fit) -> Vec<usize> {
        let position = |&(k, _): &(usize, String)| self.variables.partition_point(|&other| other < k);
        fit.free_starts.iter().map(position).collect()
    }

    /// From a leg's row: the derivatives of the variables at its start, by the node and then by the unknowns.
    pub fn start_slopes(&self) -> Evaluator {
        let Problem { graph: g, ode, ensemble, .. } = &self.problem;
        let starts: Vec<Expr> = self.variables.iter().map(|&k| ode.starts()[k]).collect();
        let starts = ensemble.in_independents(g, &starts);
        let slopes: Vec<Expr> =
            self.node.iter().chain(&self.unknowns).flat_map(|&by| g.partials(&starts, by)).collect();
        Evaluator::new(g, &self.columns, &slopes)
    }

    /// A leg's values of [`Self::columns`].
    pub fn row(&self, leg: Leg) -> impl Iterator<Item = f64> {
        let Segment { recording, is_first, span: [start, until], ref rows, .. } = *leg.segment;
        let own = [start, until, is_first.into(), rows.start as f64, rows.end as f64];
        let described = self.described.iter().map(move |column| column[recording]);
        leg.parameters.iter().chain(leg.node).copied().chain(own).chain(described)
    }

    pub fn table<'a>(&self, legs: impl ExactSizeIterator<Item = Leg<'a>>) -> Arc<Vec<Vec<f64>>> {
        let mut table: Vec<Vec<f64>> = self.columns.iter().map(|_| Vec::with_capacity(legs.len())).collect();
        for leg in legs {
            for (column, value) in table.iter_mut().zip(self.row(leg)) {
                column.push(value);
            }
        }
        Arc::new(table)
    }
}

/// A recording's first leg starts as `stated`, and any other at its node, on the constraints.
fn start_at_nodes(problem: &mut Problem, stated: &[Expr], node: &[Expr], is_first: Expr) {
    let g = &*problem.graph.clone();
    let components = problem.ode.components();
    let mut values = [node, &stated[node.len()..]].concat();
    if !problem.ode.system().constraints.is_empty() {
        let mut at_node: ExprMap<Expr> = components.into_iter().zip(values).collect();
        at_node.insert(problem.ode.time(), problem.solver.start);
        values = problem.folded_system().onto_constraints(g, &at_node).0;
    }
    for (k, name) in problem.state_names().iter().enumerate() {
        let start =
            if k < node.len() { g.select(g.is_nonzero(is_first), stated[k], values[k]) } else { stated[k] };
        let start = problem.ensemble.precompute(g, &format!("{name}_begins"), start);
        problem.ode.set_start(k, start);
    }
    problem.restart_law_modes();
}
