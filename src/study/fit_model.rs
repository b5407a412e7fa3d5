//! A study's motion and its observations, read again for a fit.

use super::Study;
use super::open_motion::without_observing_sections;
use super::sections::fit;
use super::stages::Observers;
use crate::document::Item;
use crate::error::Result;
use crate::expr::Expr;
use crate::measurements::Fit;
use crate::precision::Precision;
use crate::problem::{Problem, Role, Symmetries, Topology, Trigger};
use crate::sampling::Source;

/// The most components that the state may have with a tangent vector for each start and each unknown.
const MAX_COMPONENTS: usize = 10_000;
/// A model that reads a clock this many times later than the recording is long sees its rounding as noise.
const LATE: f64 = 1e5;

pub struct FitModel {
    /// The dynamics with the events that act on it. No event stops it, and its switches have no modes yet.
    pub problem: Problem,
    /// What each sensor measures.
    pub observations: Vec<Expr>,
    /// The symbols of [`Fit::unknowns`] and of [`Fit::free_starts`].
    pub unknowns: Vec<Expr>,
    pub free_starts: Vec<Expr>,
    /// Whether the state at any time is all that the motion needs to go on from there. Clocks, counts, modes and contacts
    /// remember more.
    pub is_restartable: bool,
    /// For each own component, the shift that the motion does not notice, if it may be an angle.
    pub turns: Vec<Option<f64>>,
    /// The components that the motion does not read at all.
    pub cyclic: Vec<usize>,
    /// All that the motion and the observations follow from, but for the starts.
    sources: Vec<Expr>,
    reads_time: bool,
}

impl Study {
    pub fn fit_model(&self, fit: &Fit, precision: Precision) -> Result<FitModel> {
        let root = without_observing_sections(&self.tabled_root);
        self.read_motion(root, Vec::new(), precision, |observers| FitModel::new(observers, fit))
    }

    /// The solver knows only the span that a signal has in all recordings together.
    fn check_driven_spans(&self, fit: &Fit) -> Result<()> {
        let problem = &self.problem;
        let ends = problem
            .evaluate(problem.solver.until, &problem.inputs((0..problem.ensemble.trajectories()).collect()));
        for ((series, until), number) in fit.recordings.iter().zip(ends).zip(1..) {
            let [first, last] = series.driven;
            if !(first..=last).contains(&until) {
                let item = self.tabled_root.require("solver", "[solver]")?.require("until", "until = 10")?;
                return Err(item.error(format!(
                    "the signals of recording {number} do not reach t = {until}: remove this, and predict with the fitted study"
                )));
            }
        }
        Ok(())
    }

    /// Refuses a fit that cannot be made, before any work is done.
    pub(super) fn check_fit(&self, fit: &Fit) -> Result<()> {
        let table = self.tabled_root.require("fit", "[fit]")?;
        if !self.batched_signals.is_empty() {
            return Err(
                table.key_error("a fit's signal has one sequence: make it a column of each recording")
            );
        }
        self.check_driven_spans(fit)?;
        let model = self.fit_model(fit, Precision::F64)?;
        model.check_unknowns(table)?;
        model.check_constrained_starts(fit, table)?;
        let own = model.problem.ode.layout().own().len();
        let starts = if model.is_restartable { own } else { fit.free_starts.len() };
        let components = own * (1 + starts + fit.unknowns.len());
        if components > MAX_COMPONENTS {
            return Err(table.key_error(format!(
                "with a tangent vector for each start and each unknown, the state has {components} components; \
                 the most is {MAX_COMPONENTS}"
            )));
        }
        let is_late =
            fit.recordings.iter().any(|series| series.start.abs() > LATE * (series.end() - series.start));
        if is_late && model.reads_time {
            return Err(table.key_error(
                "the model reads a clock that has too few digits left: count the times from 0, with `origin = \"first\"`",
            ));
        }
        Ok(())
    }
}

impl FitModel {
    fn new(observers: Observers, fit: &Fit) -> Result<Self> {
        let declarations = observers.dynamics.inputs.declarations;
        let observations = fit::observations(observers.scope(), &declarations.root)?;
        let mut problem = observers.bare;
        let g = &*problem.graph.clone();
        problem.recordings.retain(|recording| declarations.symbols.is_used(&recording.name));
        problem.events.retain(|event| event.is_impact());
        for event in &mut problem.events {
            event.stop = None;
            event.record = 0;
        }
        let in_column = |column: usize| {
            let mut inputs = problem.ensemble.varied.iter();
            let input = inputs.find(|input| matches!(input.source, Source::Column(k) if k == column));
            input.expect("the fit has made that column").symbol
        };
        let mut unknowns: Vec<Expr> =
            (0..fit.unknowns.len() + fit.free_starts.len()).map(in_column).collect();
        let free_starts = unknowns.split_off(fit.unknowns.len());

        let inputs = [problem.ensemble.point(g, 0)];
        let symmetries = Symmetries::new(&problem, &[], &inputs);
        let turn = |topology| match topology {
            Topology::Circle { period, .. } => Some(period),
            Topology::Ignorable => Some(std::f64::consts::TAU),
            Topology::Line | Topology::Discrete => None,
        };
        let topologies = symmetries.topologies();
        let cyclic = (0..topologies.len()).filter(|&k| topologies[k] == Topology::Ignorable).collect();
        let turns = topologies.into_iter().map(turn).collect();
        let mut sources = [symmetries.roots(), problem.ode.sources(), observations.clone()].concat();
        for event in &problem.events {
            if let Trigger::Every(period) = event.trigger {
                sources.push(period);
            }
        }
        let reads_time = symmetries.reads_time()
            || !problem.recordings.is_empty()
            || g.depends_on(&observations, &[problem.ode.time()]);
        let sources = problem.ensemble.in_independents(g, &sources);
        let has_memory = problem.events.iter().any(|event| {
            event.role == Role::Controller || !matches!(event.trigger, Trigger::Crossing { .. })
        });
        let is_restartable = !has_memory
            && problem.hit_counts.is_empty()
            && problem.ode.system().state.user_modes.is_empty()
            && !problem.ode.laws().has_contacts()
            && !g.depends_on(&sources, &free_starts);
        Ok(Self {
            problem,
            observations,
            unknowns,
            free_starts,
            is_restartable,
            turns,
            cyclic,
            sources,
            reads_time,
        })
    }

    /// `roots` with no inputs in them but the columns of the table.
    pub fn in_columns(&self, roots: &[Expr]) -> Vec<Expr> {
        self.problem.ensemble.in_independents(&self.problem.graph, roots)
    }

    fn check_unknowns(&self, table: &Item) -> Result<()> {
        let problem = &self.problem;
        let g = &*problem.graph;
        let used = g.symbols_in(&[&self.sources[..], &self.in_columns(problem.ode.starts())].concat());
        let openings: Vec<Expr> = problem.events.iter().filter_map(|event| event.after).collect();
        let openings = g.symbols_in(&self.in_columns(&openings));
        for (item, symbol) in table.section("unknown")?.iter().zip(&self.unknowns) {
            if openings.contains(symbol) {
                return Err(
                    item.key_error("there are no derivatives by an input that moves an event's `after`")
                );
            }
            if !used.contains(symbol) {
                return Err(item.key_error(format!(
                    "neither the motion nor any observation depends on `{}`, so no data can determine it",
                    item.name
                )));
            }
        }
        Ok(())
    }

    /// The projection of a start onto a constraint moves all that the constraint joins, whether or not it was given.
    fn check_constrained_starts(&self, fit: &Fit, table: &Item) -> Result<()> {
        let ode = &self.problem.ode;
        let g = &*self.problem.graph;
        let state = &ode.system().state;
        let names = self.problem.state_names();
        let is_free = |k: &usize| fit.free_starts.iter().any(|(free, _)| free == k);
        let count = state.coordinates.len();
        for constraint in &ode.system().constraints {
            let parts = if constraint.is_holonomic { &state.coordinates } else { &state.velocities };
            let used = g.symbols_in(&[constraint.value]);
            let joined: Vec<usize> = (0..count).filter(|&k| used.contains(&parts[k])).collect();
            for first in if constraint.is_holonomic { vec![0, count] } else { vec![count] } {
                let components = || joined.iter().map(|k| first + k);
                if let (Some(free), Some(given)) =
                    (components().find(is_free), components().find(|k| !is_free(k)))
                {
                    return Err(table.key_error(format!(
                        "a constraint joins `{}`, which [initial] gives, to `{}`, which it leaves out: give both, or neither",
                        names[given], names[free]
                    )));
                }
            }
        }
        Ok(())
    }
}
