//! `[equilibria]`: the states at which nothing changes, and a parameter to follow them along.

use super::{manifolds, noise, orbits};
use crate::document::{Item, Value};
use crate::error::Result;
use crate::expr::ExprMap;
use crate::problem::{Problem, Trigger};
use crate::report::{EquilibriumSearch, Follow};
use crate::sampling::{Source, Spacing};
use crate::study::Study;
use crate::study::scope::Scope;

const KEYS: [&str; 2] = ["follow", "manifolds"];
/// The cost of each step of a search grows with the cube of this.
const MAX_COMPONENTS: usize = 128;
/// The columns that the tables have beside the parameters and the state.
const OWN_COLUMNS: [&str; 4] = ["equilibrium", "stable", "kind", "unstable_directions"];
const OWN_COLUMNS_IF_FOLLOWED: [&str; 2] = ["branch", "frequency"];

pub fn read(scope: Scope, root: &Item, problem: &Problem) -> Result<Option<EquilibriumSearch>> {
    let Some(table) = root.optional("equilibria", |table| table.allow(&KEYS))? else { return Ok(None) };
    if problem.is_map() {
        return Err(table.error(
            "a map's fixed points are periodic orbits of one hit: use [orbits], with an event that has `every = 1`",
        ));
    }
    if noise::cause(root).is_some() || problem.ensemble.has_noise_keys() {
        return Err(table.error("a motion with noise has no equilibria: remove the noise, or [equilibria]"));
    }
    let components = problem.ode.layout().own().len();
    if components > MAX_COMPONENTS {
        return Err(table.error(format!(
            "the state has {components} components; the most for equilibria is {MAX_COMPONENTS}"
        )));
    }
    let follow = match table.get("follow") {
        Some(item) if matches!(item.value, Value::Bool(false)) => None,
        Some(item) => Some(orbits::follow(scope, root, item, problem)?),
        None => only_sweep(scope, root, problem)?,
    };
    Ok(Some(EquilibriumSearch { follow, manifolds: manifolds::read(scope, table)? }))
}

/// The range of the swept parameter, if the equations depend on one and on no other input that varies.
fn only_sweep(scope: Scope, root: &Item, problem: &Problem) -> Result<Option<Follow>> {
    let Problem { graph: g, ensemble, ode, .. } = problem;
    let formulas: ExprMap<_> = ensemble.derived().map(|(k, e)| (ensemble.varied[k].symbol, e)).collect();
    let sources = [ode.sources(), vec![ode.system().lagrangian]].concat();
    let read = g.symbols_in(&g.substitute_all(&sources, &formulas));
    let varied = ensemble.varied.iter().filter(|input| !matches!(input.source, Source::Shift));
    let varied: Vec<_> = varied.filter(|input| read.contains(&input.symbol)).collect();
    let [input] = varied[..] else { return Ok(None) };
    let Source::Axis(axis) = input.source else { return Ok(None) };
    let axis = &ensemble.axes[axis];
    let values = match &axis.spacing {
        Spacing::Listed(values) => values.to_vec(),
        Spacing::Regular { points, .. } => vec![axis.value(0), axis.value(points - 1)],
    };
    let low = values.iter().copied().fold(f64::INFINITY, f64::min);
    let high = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let declared =
        root.section("parameters")?.iter().find(|item| scope.symbols.parameter(item) == input.symbol);
    let follow = |item: &Item| Follow { name: item.name.clone(), range: [low, high] };
    Ok(declared.filter(|_| (high - low).is_normal()).map(follow))
}

/// Refuses a motion that is driven, and names that the tables cannot hold.
pub fn check(study: &Study, root: &Item, search: &EquilibriumSearch) -> Result<()> {
    let table = root.get("equilibria").unwrap_or(root);
    let motion = study.open_motion(search.follow.as_ref(), study.problem.solver.precision)?;
    let problem = &motion.problem;
    let g = &*problem.graph;
    let remedy = "for the motion that repeats with it, use [orbits] with an event that has `every`";
    let mut sources: Vec<_> = problem.ode.as_typed().flow(g).into_values().collect();
    sources.extend(problem.ode.system().constraints.iter().map(|constraint| constraint.value));
    sources.extend(problem.ode.system().inequalities.iter().map(|inequality| inequality.gap));
    if motion.reads_time && g.depends_on(&sources, &[problem.ode.time()]) {
        return Err(table.error(format!(
            "the equations depend on `t`, so there is no equilibrium: set the drive to 0 or, {remedy}"
        )));
    }
    let mut clocks = problem.events.iter().filter(|event| matches!(event.trigger, Trigger::Every(_)));
    if let Some(clock) = clocks.find(|event| !event.set.is_empty()) {
        let key = clock.period_key();
        return Err(table.error(format!(
            "`{key}` changes the state in steps, which no eigenvalue of the equations describes: {remedy}"
        )));
    }
    let mut taken = OWN_COLUMNS.to_vec();
    if search.follow.is_some() {
        taken.extend(OWN_COLUMNS_IF_FOLLOWED);
    }
    if let (Some(_), Some(item)) = (&search.manifolds, table.get("manifolds")) {
        taken.extend(manifolds::OWN_COLUMNS);
        let lack = "so the manifolds of equilibria are not computed: remove it, or `manifolds`";
        if let Some(event) = problem.events.iter().find(|event| !event.set.is_empty()) {
            return Err(item.error(format!("`events.{}.set` makes the state jump, {lack}", event.name)));
        } else if !study.problem.ode.laws().is_empty() {
            return Err(item.error(format!("friction, a relay or a contact cannot be run backwards, {lack}")));
        }
    }
    orbits::check_columns(table, &motion, &taken)
}
