//! What is to be computed. Kernels and the reference both start from here.

mod attractors;
mod bridges;
mod cell_columns;
mod column_formulas;
mod columns;
mod drive;
mod events;
mod feasibility;
mod features;
mod grid;
mod impacts;
mod impulses;
mod iterated;
mod laps;
mod late_start;
mod laws;
pub mod methods;
pub mod noise;
mod outcome;
mod postprocess;
mod rare;
mod rare_parts;
mod saving;
mod schedule;
mod solver;
mod surface;
mod switches;
mod symmetry;
mod time_rounding;
mod turns;
mod watchlist;

use std::sync::Arc;

pub use attractors::AttractorSearch;
pub use bridges::{Bridges, Passage};
pub use cell_columns::{CellColumns, Statistic};
pub use column_formulas::ColumnFormula;
pub use columns::Column;
pub use drive::{Drive, DriveTest, Viewpoint, is_whole};
pub use events::{Direction, Event, Flip, Measure, Reduction, Role, Trigger};
pub use feasibility::Requirement;
pub use features::approach;
pub use grid::Grid;
pub use late_start::LateStart;
pub use laws::{
    ActiveSet, MAX_LAWS, Outcome, Pivoting, REDUNDANT, Relays, Saturation, at_least, max_pivots,
    redundant_slack, slack,
};
pub use noise::Noise;
pub use outcome::{Contact, Ends, HitTimes, Hits, Rows, Snapshot, Status};
pub use postprocess::{HostFormula, Postprocessing};
pub use rare::{Clause, Guide, MAX_ALTERNATIVES, Rare};
pub use rare_parts::WrittenMeasure;
pub use saving::{ListedRows, ListedTimes, Saving};
pub use schedule::{MAX_STEPS, Periods, Schedule, Scheduler, Schedules, snapped};
pub use solver::{Solver, Stepping, control};
pub use surface::{Surface, margin_of, margins};
pub use switches::flips;
pub use symmetry::{Symmetries, Topology};
pub use turns::{angles_as_typed, inputs_of_turns, turns, unwrapped};
pub use watchlist::{Watched, Watchlist};

use crate::expr::{Expr, ExprMap, Graph, Unary};
use crate::mechanics::System;
use crate::ode::Ode;
use crate::sampling::{Ensemble, Inputs};

/// A named expression of the state, the time and the inputs.
#[derive(Clone, Debug)]
pub struct Named {
    pub name: String,
    pub expr: Expr,
}

impl Named {
    pub fn new(name: &str, expr: Expr) -> Self {
        Self { name: name.to_owned(), expr }
    }

    /// Expressions that share one name.
    pub fn all(name: &str, exprs: &[Expr]) -> Vec<Self> {
        exprs.iter().map(|&expr| Self::new(name, expr)).collect()
    }
}

/// A recorded signal that the problem uses.
#[derive(Clone, Debug)]
pub struct Recording {
    pub name: String,
    /// Its first and last times.
    pub span: [f64; 2],
    /// The least gap between samples that a run must resolve.
    pub spacing: f64,
}

#[derive(Clone)]
pub struct Problem {
    pub graph: Arc<Graph>,
    pub ode: Ode,
    pub ensemble: Ensemble,
    pub requirements: Vec<Requirement>,
    pub recordings: Vec<Recording>,
    pub noise: Noise,
    pub solver: Solver,
    pub events: Vec<Event>,
    /// The hidden components that count the hits of events, for expressions to read.
    pub hit_counts: Vec<usize>,
    pub measures: Vec<Measure>,
    pub postprocessing: Postprocessing,
    /// What is conserved, and the position of the measure that holds its drift.
    pub conserved: Vec<(String, usize)>,
    /// When paths are saved, if they are.
    pub saving: Option<Saving>,
    /// What saved paths hold beside the state.
    pub path_columns: Vec<Named>,
    pub tallies: Vec<laws::Tally>,
}

impl Problem {
    /// A motion with nothing required of its inputs, and nothing watched, measured or saved.
    pub fn new(graph: Arc<Graph>, ensemble: Ensemble, ode: Ode, solver: Solver) -> Self {
        Self {
            graph,
            ode,
            ensemble,
            requirements: Vec::new(),
            recordings: Vec::new(),
            noise: Noise::default(),
            solver,
            events: Vec::new(),
            hit_counts: Vec::new(),
            measures: Vec::new(),
            postprocessing: Postprocessing::default(),
            conserved: Vec::new(),
            saving: None,
            path_columns: Vec::new(),
            tallies: Vec::new(),
        }
    }

    /// `e` with the fixed inputs folded in.
    pub fn fold(&self, e: Expr) -> Expr {
        self.ensemble.fold(&self.graph, e)
    }

    pub fn folded_system(&self) -> System {
        self.ode.system().with(&self.graph, &self.ensemble.fixed)
    }

    pub fn state_names(&self) -> Vec<String> {
        self.ode.system().state.names(&self.graph)
    }

    /// The values in a list of assignments to components, each folded and under its component's name.
    pub fn named_assignments(&self, assignments: &[(usize, Expr)]) -> Vec<Named> {
        let names = self.state_names();
        let values: Vec<Expr> = assignments.iter().map(|&(_, value)| value).collect();
        let folded = self.graph.substitute_in_turn(&values, &self.ensemble.fixed);
        assignments
            .iter()
            .zip(folded)
            .map(|(&(component, _), value)| Named::new(&names[component], value))
            .collect()
    }

    pub fn inputs(&self, indices: Vec<u64>) -> Inputs {
        self.ensemble.inputs(&self.graph, indices)
    }

    pub fn evaluate(&self, e: Expr, inputs: &Inputs) -> Vec<f64> {
        self.ensemble.evaluate(&self.graph, e, inputs)
    }

    /// The same motion by the most accurate method, with nothing measured or saved.
    pub fn most_accurate(&self, rtol: f64) -> Self {
        let stepping = Stepping::Adaptive { rtol, atol: 1e-4 * rtol, max_dt: None };
        let solver = Solver {
            method: self.solver.method.for_tight_run(),
            stepping,
            max_steps: None,
            ..self.solver.clone()
        };
        let postprocessing = Postprocessing::default();
        // Noise and maps are defined on the study's steps, so only their rounding can be made less.
        let solver = if self.noise.is_empty() && !self.is_map() { solver } else { self.solver.clone() };
        Self { solver, postprocessing, measures: Vec::new(), saving: None, ..self.clone() }
    }

    /// The interval at which paths are saved, if they are saved at one.
    pub fn save_interval(&self) -> Option<Expr> {
        self.saving.as_ref()?.interval()
    }

    /// The time from which paths are saved, if the rows before it are left out.
    pub fn save_after(&self) -> Option<Expr> {
        self.saving.as_ref()?.after()
    }

    /// Whether paths are saved at even intervals from the start to the end, as a picture needs them.
    pub fn saves_whole_paths(&self) -> bool {
        matches!(self.saving, Some(Saving::Every(_)))
    }

    /// The times at which paths are saved, if those are listed.
    pub fn listed_times(&self) -> Option<&ListedTimes> {
        self.saving.as_ref()?.listed()
    }

    /// The first saved row whose held components can need renewing. A controller's are right at the start.
    pub fn first_renewed_row(&self) -> u32 {
        (self.ode.laws().is_empty() && self.listed_times().is_none() && self.save_after().is_none()).into()
    }

    /// The most rows that one trajectory's path has.
    pub fn saved_rows(&self) -> usize {
        if self.saving.is_none() {
            return 0;
        }
        let schedules = Scheduler::new(self).all().filter_map(|(_, schedule)| schedule.ok());
        schedules.map(|schedule| schedule.saved_rows() as usize).max().unwrap_or(0)
    }

    /// The most numbers that one trajectory saves and records.
    pub fn kept_numbers(&self) -> usize {
        (self.saved_rows() + self.events.iter().map(|event| event.record).sum::<usize>())
            * (self.ode.layout().len() + 2)
    }

    /// Whether any event changes the state or the modes.
    pub fn has_impacts(&self) -> bool {
        self.events.iter().any(Event::is_impact)
    }

    /// More impacts than this inside one fixed step are chatter. A contact's rebounds end by themselves.
    pub fn max_impacts(&self) -> u32 {
        if self.ode.laws().is_empty() { control::MAX_IMPACTS } else { control::MAX_IMPACTS_WITH_CONTACT }
    }

    /// Whether the state is projected after every step. An explicit method keeps a component with no rate to the bit.
    pub fn is_projected(&self) -> bool {
        let laws = self.ode.laws();
        let is_explicit = matches!(self.solver.method, methods::Method::Explicit(_));
        !self.ode.system().constraints.is_empty() || laws.can_drift || !(laws.is_empty() || is_explicit)
    }

    /// How many components a step's mean error leaves out. Force laws add many that no step changes, such as their
    /// modes, and counting those would loosen the tolerance.
    pub fn uncounted_components(&self) -> usize {
        if self.ode.laws().is_empty() {
            return 0;
        }
        let layout = self.ode.layout();
        let own = layout.own().len();
        let is_copied =
            |k: usize| self.ode.copies.iter().any(|copy| (copy.first..copy.first + own).contains(&k));
        let is_constant =
            |k: usize| self.graph.is_zero(self.ode.first_order_rates()[layout.first_order_position(k)]);
        (own..layout.len()).filter(|&k| is_constant(k) && !is_copied(k)).count()
    }

    /// The most that an adaptive step may grow by.
    pub fn max_growth(&self) -> f64 {
        let shortens = self.events.iter().any(|event| event.is_impact() && event.role.is_stated());
        if shortens { control::MAX_FACTOR_WITH_IMPACTS } else { control::MAX_FACTOR }
    }

    /// 1 if the run goes forwards in time, and -1 if backwards.
    pub fn direction(&self) -> Expr {
        self.graph.unary(Unary::Sign, self.graph.sub(self.solver.until, self.solver.start))
    }

    /// Times this close to `time` differ from it only by rounding.
    pub fn time_tolerance(&self, time: Expr) -> Expr {
        let g = &*self.graph;
        if self.is_map() {
            return g.number(1e-9);
        }
        g.scale(8.0 * self.solver.precision.rounding(), g.add(g.abs(self.solver.start), g.abs(time)))
    }

    /// `roots` as they are at the start, in terms of the inputs.
    pub fn started(&self, roots: &[Expr]) -> Vec<Expr> {
        let g = &*self.graph;
        let mut start: ExprMap<Expr> =
            self.ode.components().into_iter().zip(self.ode.starts().iter().copied()).collect();
        start.insert(self.ode.time(), self.solver.start);
        g.substitute_all(&g.substitute_all(roots, &self.ode.modes_from_state(g)), &start)
    }

    /// The value of every symbol at the start of one trajectory. White noise has its mean.
    pub fn at_start(&self, index: u64) -> ExprMap<f64> {
        let mut point = self.ensemble.point(&self.graph, index);
        let values = self.graph.values_at(&[self.ode.starts(), &[self.solver.start]].concat(), |s| point[&s]);
        point.extend(self.ode.components().into_iter().chain([self.ode.time()]).zip(values));
        point.extend(self.noise.sources.iter().map(|source| (source.symbol, 0.0)));
        point
    }
}
