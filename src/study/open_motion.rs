//! A study's motion, read again for a search that chooses its own starts and moves one parameter.

use super::Study;
use super::sections::controller::ControllerStates;
use super::sections::measures;
use super::sections::table::Tabled;
use super::stages::{self, Declarations, Dynamics, Inputs, Observers};
use crate::document::{Files, Item, Value};
use crate::error::Result;
use crate::expr::{Evaluator, Expr, ExprMap, with_large_stack};
use crate::precision::Precision;
use crate::problem::{Problem, Role, Symmetries, Topology, Trigger};
use crate::report::Follow;
use crate::sampling::{self, Ensemble, Source};

/// They do not change the motion.
const OBSERVING_SECTIONS: [&str; 5] = ["measure", "attractors", "chaos", "sensitivity", "output"];
/// The trajectories whose inputs the tests of symmetry use.
const TRIED_TRAJECTORIES: usize = 12;

/// The parameter that a search moves.
#[derive(Clone, Copy)]
pub struct Followed {
    /// Its position among [`OpenMotion::parameters`].
    pub position: usize,
    /// Its value where that input is zero.
    pub offset: f64,
    pub range: [f64; 2],
}

pub struct OpenMotion {
    /// The dynamics with the events, and nothing else. Its switches have no modes yet.
    pub problem: Problem,
    /// What the study reports the drifts of, in terms of the state and of `parameters`. An energy that `[initial]` asks
    /// for is taken off, so that the quantity's value stays the same when that energy is the followed parameter.
    pub conserved: Vec<Expr>,
    /// Whether the first of those is the energy.
    pub conserves_energy: bool,
    /// The positions in the ensemble of the independent inputs that the motion depends on.
    pub parameters: Vec<usize>,
    pub followed: Option<Followed>,
    /// Empty if no parameter is followed.
    pub followed_name: String,
    /// For each own component.
    pub topologies: Vec<Topology>,
    /// How many components follow from the others: one for each constraint, and each demand that a controller applies.
    pub dependent: usize,
    /// Whether the equations or the events depend on the time.
    pub reads_time: bool,
    /// The symbols that the motion depends on, with those that its computed inputs depend on.
    pub read: Vec<Expr>,
    /// Some values of all the inputs.
    pub(super) tried_inputs: Vec<ExprMap<f64>>,
}

impl Study {
    /// The events keep their positions. They are those of the long run: none has an `after`, and none counts its hits.
    pub fn open_motion(&self, follow: Option<&Follow>, precision: Precision) -> Result<OpenMotion> {
        // A fixed value may have been folded into others, so the study is read again.
        let root = without_observers(&self.tabled_root);
        let open = follow.iter().map(|follow| follow.name.clone()).collect();
        let mut motion =
            self.read_motion(root, open, precision, |observers| OpenMotion::new(observers, follow))?;
        let settled = &self.problem.solver;
        motion.problem.solver.method = settled.method;
        motion.problem.solver.unstable_rate = settled.unstable_rate;
        Ok(motion)
    }

    /// Reads `root`, a part of the study's tabled tree, into a new graph. The parameters that are `open` get shifts.
    pub(super) fn read_motion<T: Send>(
        &self,
        root: Item,
        open: Vec<String>,
        precision: Precision,
        make: impl FnOnce(Observers) -> Result<T> + Send,
    ) -> Result<T> {
        let tabled = Tabled { root, columns: self.table.clone(), warnings: Vec::new() };
        let mut files = Files { contents: self.recipe.files.clone(), ..Files::default() };
        with_large_stack(|| {
            let declarations = Declarations::again(&self.root, tabled, &mut files)?;
            let mut declarations = stages::with_delay(declarations, &mut files)?;
            declarations.open = open;
            declarations.precision = Some(precision);
            let inputs = Inputs::read(&declarations, &mut files)?;
            let dynamics = Dynamics::read(&inputs)?;
            make(Observers::read(&dynamics)?)
        })
    }
}

fn without(table: &Item, keys: &[&str]) -> Vec<Item> {
    let entries = table.entries().unwrap_or_default();
    entries.iter().filter(|item| !keys.contains(&item.name.as_str())).cloned().collect()
}

pub(super) fn without_observing_sections(root: &Item) -> Item {
    root.with_value(Value::Table(without(root, &OBSERVING_SECTIONS)))
}

fn without_observers(root: &Item) -> Item {
    let mut sections = without(root, &OBSERVING_SECTIONS);
    for section in sections.iter_mut().filter(|section| section.name == "events") {
        let mut events = without(section, &[]);
        for event in &mut events {
            event.value = Value::Table(without(event, &["record", "columns", "after"]));
        }
        section.value = Value::Table(events);
    }
    root.with_value(Value::Table(sections))
}

impl OpenMotion {
    fn new(observers: Observers, follow: Option<&Follow>) -> Result<Self> {
        let dynamics = observers.dynamics;
        let Inputs { declarations, values, .. } = dynamics.inputs;
        let mut conserved = Vec::new();
        if !observers.problem.conserved.is_empty() {
            conserved = conserved_quantities(dynamics)?;
        }
        let conserves_energy = observers.problem.conserved.iter().any(|(name, _)| name == "energy");
        let mut problem = observers.bare;
        let g = &*problem.graph.clone();
        problem.recordings.retain(|recording| declarations.symbols.is_used(&recording.name));
        let time = [problem.ode.time()];
        for event in problem.events.iter_mut().filter(|event| event.role == Role::User) {
            let is_timed = match event.trigger {
                Trigger::When(watched) | Trigger::Crossing { value: watched, .. } => {
                    g.depends_on(&[watched], &time) && event.stop.is_some() && event.set.is_empty()
                }
                _ => false,
            };
            if is_timed {
                // It only ends the study's own trajectories.
                event.trigger = Trigger::When(g.number(0.0));
            }
            let is_barrier =
                event.stop == Some(1) && !is_timed && !matches!(event.trigger, Trigger::Every(_));
            event.stop = is_barrier.then_some(1);
        }

        let ensemble = &problem.ensemble;
        let shift = values.shifts.first().map(|&(_, shift)| shift);
        let mut offset = 0.0;
        let indices = ensemble.independent_spread(TRIED_TRAJECTORIES);
        let mut tried_inputs: Vec<_> = indices.into_iter().map(|index| ensemble.point(g, index)).collect();
        let formulas: ExprMap<Expr> =
            ensemble.derived().map(|(k, e)| (ensemble.varied[k].symbol, e)).collect();
        if let (Some(Follow { name, range: [low, high] }), Some(shift)) = (follow, shift) {
            let input =
                ensemble.varied.iter().find(|input| input.name == *name).expect("it is no longer fixed");
            offset = tried_inputs[0][&input.symbol] - tried_inputs[0][&shift];
            let mut moved = tried_inputs[0].clone();
            moved.insert(shift, low + 0.618 * (high - low) - offset);
            for (&symbol, &formula) in &formulas {
                moved.insert(symbol, g.values_at(&[formula], |operand| moved[&operand])[0]);
            }
            tried_inputs.insert(1, moved);
        }
        let in_independents = |roots: &[Expr]| ensemble.in_independents(g, roots);
        let conserved = in_independents(&conserved);

        let symmetries = Symmetries::new(&problem, &conserved, &tried_inputs);
        let mut read = g.symbols_in(&[symmetries.roots(), other_sources(&problem)].concat());
        read.extend(g.symbols_in(&in_independents(&read)));
        let is_parameter = |&k: &usize| {
            let input = &ensemble.varied[k];
            !matches!(input.source, Source::Derived(_))
                && (read.contains(&input.symbol) || shift == Some(input.symbol))
        };
        let parameters: Vec<usize> = (0..ensemble.varied.len()).filter(is_parameter).collect();
        let position = parameters.iter().position(|&k| shift == Some(ensemble.varied[k].symbol));

        let controller =
            ControllerStates::read(&declarations.root, declarations.symbols.state_names.longest_delay)?;
        let memory = controller.memory();
        let ranks = problem.ode.system().constraint_ranks(g);
        Ok(Self {
            followed: follow.zip(position).map(|(follow, position)| Followed {
                position,
                offset,
                range: follow.range,
            }),
            followed_name: follow.map(|follow| follow.name.clone()).unwrap_or_default(),
            topologies: symmetries.topologies(),
            reads_time: symmetries.reads_time() || !problem.recordings.is_empty(),
            dependent: ranks.on_coordinates + ranks.on_velocities + controller.all().len() - memory,
            conserved,
            conserves_energy,
            parameters,
            read,
            tried_inputs,
            problem,
        })
    }

    /// Whether an event, a contact or an impulse can make the state jump.
    pub fn has_jumps(&self) -> bool {
        let problem = &self.problem;
        problem.has_impacts() || problem.ode.laws().has_contacts() || problem.ode.is_kicked()
    }

    pub fn parameter_symbols(&self) -> Vec<Expr> {
        self.parameters.iter().map(|&k| self.problem.ensemble.varied[k].symbol).collect()
    }

    /// `roots` with only the state, the time and the independent inputs in them.
    pub fn in_parameters(&self, roots: &[Expr]) -> Vec<Expr> {
        self.problem.ensemble.in_independents(&self.problem.graph, roots)
    }

    /// The same at the starting time.
    pub fn at_start(&self, roots: &[Expr]) -> Vec<Expr> {
        let Problem { graph: g, ode, solver, .. } = &self.problem;
        self.in_parameters(&g.substitute_all(roots, &ExprMap::from_iter([(ode.time(), solver.start)])))
    }

    /// The rates of some components, with no contact acting, from the own components and then the parameters.
    pub fn rates_of(&self, components: &[usize]) -> Evaluator {
        let Problem { graph: g, ode, .. } = &self.problem;
        let own = ode.own_components();
        let flow = ode.as_typed().flow(g);
        let rates: Vec<Expr> = components.iter().map(|&k| flow[&own[k]]).collect();
        Evaluator::new(g, &[own, self.parameter_symbols()].concat(), &self.at_start(&rates))
    }

    /// The parameters' values at one trajectory of the study's own ensemble.
    pub fn parameters_in(&self, stated: &Ensemble, inputs: &sampling::Inputs, row: usize) -> Vec<f64> {
        let value = |&k: &usize| {
            let wanted = &self.problem.ensemble.varied[k];
            let position = stated.varied.iter().position(|input| input.name == wanted.name);
            position
                .filter(|_| !matches!(wanted.source, Source::Shift))
                .map_or(0.0, |k| inputs.columns[k][row])
        };
        self.parameters.iter().map(value).collect()
    }

    /// The parameters' values at a few trajectories, and at another value of the followed one.
    pub fn tried_parameters(&self) -> Vec<Vec<f64>> {
        let symbols = self.parameter_symbols();
        self.tried_inputs.iter().map(|inputs| symbols.iter().map(|symbol| inputs[symbol]).collect()).collect()
    }

    /// The parameters' values at some trajectory.
    pub fn typical_parameters(&self) -> Vec<f64> {
        self.parameter_symbols().iter().map(|symbol| self.tried_inputs[0][symbol]).collect()
    }
}

fn conserved_quantities(dynamics: &Dynamics) -> Result<Vec<Expr>> {
    let scope = dynamics.scope();
    let g = scope.graph;
    let mut asked = g.number(0.0);
    if let Some(item) = dynamics.inputs.values.by_energy.and_then(|(_, item)| item.get("energy")) {
        let energy = scope.number(item)?;
        let starts = [&scope.symbols.starts[..], &scope.state.components(), &[scope.state.time]].concat();
        if !g.depends_on(&[energy], &starts) {
            asked = energy;
        }
    }
    let quantities = measures::conserved_quantities(scope, &dynamics.problem).into_iter();
    Ok(quantities.map(|(name, e)| if name == "energy" { g.sub(e, asked) } else { e }).collect())
}

/// What a kernel reads beside the equations and the events' expressions.
fn other_sources(problem: &Problem) -> Vec<Expr> {
    let ode = &problem.ode;
    let mut sources = ode.sources();
    sources.extend([ode.system().lagrangian, problem.solver.start]);
    let law_modes = problem.law_modes();
    let hidden = (ode.layout().own().end..ode.layout().len()).filter(|k| !law_modes.contains(k));
    sources.extend(hidden.map(|k| ode.starts()[k]));
    for event in &problem.events {
        if let Trigger::Every(period) = event.trigger {
            sources.push(period);
        }
    }
    sources
}
