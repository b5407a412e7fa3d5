//! The fourth stage: what is watched for, measured and saved along each trajectory.

use super::Dynamics;
use crate::document::Item;
use crate::error::Result;
use crate::expr::{Expr, ExprMap};
use crate::problem::{AttractorSearch, ColumnFormula, Measure, Problem, Reduction};
use crate::study::scope::{Plant, ResultNames, Scope};
use crate::study::sections::{
    attractors, chaos, column_formulas, controller, events, laws, measures, output, tangents,
};
use crate::variation;

pub const SECTIONS: &[&str] = &["events", "measure", "chaos", "sensitivity", "output", "attractors"];

pub struct Observers<'d> {
    pub dynamics: &'d Dynamics<'d>,
    pub problem: Problem,
    /// The dynamics with the events, and nothing else. An event that reads the twin reads the system itself.
    pub bare: Problem,
    /// The plant with its twin or its force laws, if it has either.
    extended: Option<Plant>,
    results: ResultNames,
    pub attractors: Option<AttractorSearch>,
    pub warnings: Vec<String>,
}

impl<'d> Observers<'d> {
    pub fn read(dynamics: &'d Dynamics<'d>) -> Result<Self> {
        let root = &dynamics.inputs.declarations.root;
        let mut problem = dynamics.problem.clone();
        let relays = laws::add(root, &mut problem, &dynamics.saturations)?;
        let mut with_laws = problem.clone();
        let twin = chaos::add_twin(dynamics.scope(), root, &mut problem)?;
        with_laws.carry_noise();
        problem.carry_noise();
        let without_twin: ExprMap<Expr> = twin.iter().flatten().map(|(&own, &other)| (other, own)).collect();
        let extended = match (twin, relays) {
            (Some(twin), _) => Some(dynamics.plant.with_twin(problem.ode.system().clone(), twin)),
            (None, relays) => relays.map(|relays| dynamics.plant.with_laws(&problem, relays)),
        };
        let plant = extended.as_ref().unwrap_or(&dynamics.plant);
        let scope = dynamics.scope().with_plant(plant).with_hit_counts();

        // The study's own events come first, and so fire first.
        problem.events.splice(..0, events::read(scope, root)?);
        let mut bare = Problem { events: problem.events.clone(), ..with_laws };
        if !without_twin.is_empty() {
            for event in &mut bare.events {
                event.substitute_in_conditions(scope.graph, &without_twin);
            }
        }

        let (stated, postponed) = measures::read(scope, root)?;
        problem.measures = stated;
        let is_postponed = |k: &usize| postponed.binary_search_by_key(k, |entry| entry.measure).is_ok();
        let differentiated: Vec<usize> = (0..problem.measures.len()).filter(|k| !is_postponed(k)).collect();
        problem.measures.extend(controller::tracking_measure(scope, root)?);
        if let Some(distance) = plant.separation(scope.graph) {
            problem.measures.push(Measure::new("separation".to_owned(), Reduction::End, distance));
        }
        let output = output::read(scope, root)?;
        problem.saving = output.saving;
        problem.path_columns = output.columns;
        problem.measure_force_laws();
        if !problem.has_impacts() && !problem.ode.is_kicked() && !problem.ode.laws().has_contacts() {
            for (quantity, drift) in measures::drifts(scope, &dynamics.problem) {
                problem.conserved.push((quantity, problem.measures.len()));
                problem.measures.push(drift);
            }
        }

        events::keep_hit_counts(scope, &mut problem);
        events::keep_hit_counts(scope, &mut bare);

        let attractors = attractors::add(scope, root, &mut problem, &bare)?;
        let chaos = chaos::read(scope, root, &problem)?;
        let shifts = &dynamics.inputs.values.shifts;
        problem.ignore_laps();
        problem.freeze_switches(!shifts.is_empty());
        tangents::add(root, &mut problem, &chaos, shifts, &differentiated)?;
        variation::complete(&mut problem);

        let inputs: Vec<&str> = shifts.iter().map(|(name, _)| name.as_str()).collect();
        if output.has_derivatives {
            variation::add_path_derivatives(&mut problem, &inputs);
        }
        let mut warnings = Vec::new();
        let results = column_formulas::add(scope, &mut problem, postponed, &inputs, &mut warnings)?;
        Ok(Self { dynamics, problem, bare, extended, results, attractors, warnings })
    }

    /// The scope in which the result columns have names too.
    pub fn result_scope(&self) -> Scope<'_> {
        self.scope().with_results(&self.results)
    }

    /// Reads a condition on the result columns, the inputs and the end state.
    pub fn condition_on_results(&self, item: &Item) -> Result<ColumnFormula> {
        let scope = self.result_scope();
        scope.column_formula(item, &self.problem, scope.condition(item)?)
    }

    pub fn scope(&self) -> Scope<'_> {
        self.dynamics.scope().with_plant(self.extended.as_ref().unwrap_or(&self.dynamics.plant))
    }
}
