//! What is to be computed, as plain data. Kernels and the reference both start from here.

mod columns;
mod events;
pub mod methods;
mod outcome;
mod plot;
mod schedule;
mod solver;
mod surface;
mod switches;

use std::sync::Arc;

pub use columns::Column;
pub use events::{Direction, Event, Measure, Reduction, Trigger};
pub use outcome::{Contact, Ends, Hits, Snapshot, Status};
pub use plot::{Colormap, MapPlot, PathPlot, Plot, PlotKind};
pub use schedule::{MOST_STEPS, Periods, Schedule, Scheduler, Schedules};
pub use solver::{Solver, Stepping, control};
pub use surface::{Surface, Watched, Watchlist, margins};

use crate::expr::{Expr, Graph};
use crate::mechanics::System;
use crate::sampling::{Ensemble, Inputs};

/// A named expression of the state, the time and the inputs.
#[derive(Clone, Debug)]
pub struct Named {
    pub name: String,
    pub expr: Expr,
}

#[derive(Clone)]
pub struct Problem {
    pub graph: Arc<Graph>,
    pub system: System,
    pub ensemble: Ensemble,
    /// The input symbol that holds each state component's starting value.
    pub starts: Vec<Expr>,
    /// Expressions of the inputs; a trajectory with a negative one is infeasible.
    pub masses: Vec<Expr>,
    pub solver: Solver,
    pub events: Vec<Event>,
    pub measures: Vec<Measure>,
    /// The interval at which paths are saved, if they are.
    pub save_every: Option<Expr>,
    /// What saved paths hold beside the state.
    pub path_columns: Vec<Named>,
    pub plots: Vec<Plot>,
}

impl Problem {
    /// `e` with the fixed inputs folded in.
    pub fn fold(&self, e: Expr) -> Expr {
        self.ensemble.fold(&self.graph, e)
    }

    pub fn folded_system(&self) -> System {
        self.system.with(&self.graph, &self.ensemble.fixed)
    }

    pub fn state_names(&self) -> Vec<String> {
        self.system.state.names(&self.graph)
    }

    pub fn inputs(&self, indices: Vec<u64>) -> Inputs {
        self.ensemble.inputs(&self.graph, indices)
    }

    pub fn evaluate(&self, e: Expr, inputs: &Inputs) -> Vec<f64> {
        self.ensemble.evaluate(&self.graph, e, inputs)
    }

    /// Whether any event changes the state.
    pub fn has_impacts(&self) -> bool {
        self.events.iter().any(|event| !event.set.is_empty())
    }

    /// The most that an adaptive step may grow by.
    pub fn greatest_growth(&self) -> f64 {
        if self.has_impacts() { control::GREATEST_FACTOR_WITH_IMPACTS } else { control::GREATEST_FACTOR }
    }

    /// For each trajectory, whether its inputs make a start at all.
    pub fn feasible(&self, inputs: &Inputs) -> Vec<bool> {
        let mut feasible = vec![true; inputs.len()];
        let mut require = |values: &[f64], test: fn(f64) -> bool| {
            feasible.iter_mut().zip(values).for_each(|(ok, &value)| *ok &= test(value));
        };
        inputs.columns.iter().for_each(|column| require(column, f64::is_finite));
        for &mass in self.masses.iter().filter(|&&mass| self.graph.value(self.fold(mass)).is_none()) {
            require(&self.evaluate(mass, inputs), |mass| mass >= 0.0);
        }
        feasible
    }
}
