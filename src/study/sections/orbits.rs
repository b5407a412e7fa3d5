//! `[orbits]`: the event whose hits are searched for periodic orbits, and a parameter to follow them along.

use super::{manifolds, noise};
use crate::document::Item;
use crate::error::Result;
use crate::expr::normalize;
use crate::hint::Hint;
use crate::problem::{Problem, Role, Symmetries, Topology, Trigger};
use crate::report::{Follow, OrbitSearch};
use crate::sampling::Source;
use crate::study::scope::Scope;
use crate::study::{OpenMotion, Study};

const KEYS: [&str; 4] = ["event", "up_to", "follow", "manifolds"];
/// The cost of a search grows with the square of this.
const MAX_HITS: u64 = 256;
/// With a tangent vector for each, and one for a parameter, the state has about 10,000 components.
const MAX_COMPONENTS: usize = 98;
/// The columns that the tables have beside the parameters and the state.
const OWN_COLUMNS: [&str; 5] = ["orbit", "hit", "hits", "period", "stable"];
const OWN_COLUMNS_IF_FOLLOWED: [&str; 2] = ["branch", "kind"];

pub fn read(scope: Scope, root: &Item, problem: &Problem) -> Result<Option<OrbitSearch>> {
    let Some(table) = root.optional("orbits", |table| table.allow(&KEYS))? else { return Ok(None) };
    let event = event(table, problem)?;
    let up_to = scope.count(table.require("up_to", "up_to = 4")?, 1, MAX_HITS)? as usize;
    let follow = table.optional("follow", |item| follow(scope, root, item, problem))?;
    if noise::cause(root).is_some() || problem.ensemble.has_noise_keys() {
        return Err(table.error("a motion with noise has no periodic orbits: remove the noise, or [orbits]"));
    }
    let components = problem.ode.layout().own().len();
    if components > MAX_COMPONENTS {
        return Err(table.error(format!(
            "the state has {components} components; the most for periodic orbits is {MAX_COMPONENTS}"
        )));
    }
    if scope.folded_value(problem.direction()).is_some_and(|direction| direction <= 0.0) {
        return Err(
            table.error("orbits are sought along a run that goes forwards: put `until` after `start`")
        );
    }
    Ok(Some(OrbitSearch { event, up_to, follow, manifolds: manifolds::read(scope, table)? }))
}

fn event(table: &Item, problem: &Problem) -> Result<usize> {
    let stated = || problem.events.iter().filter(|event| event.role == Role::User);
    let example = stated().next().map_or("section", |event| &event.name);
    let item = table.require("event", &format!("event = \"{example}\""))?;
    let name = item.text()?;
    let Some(position) = stated().position(|event| event.name == name) else {
        let names = stated().map(|event| &event.name);
        let hint = Hint::nearest(name, names.clone())
            .or_list("expected one of", names)
            .or(format!("add [events.{name}], with `crossing` or `every`"));
        return Err(item.error(format!("there is no event `{name}`{hint}")));
    };
    let event = &problem.events[position];
    match event.trigger {
        Trigger::Every(_) if event.guard.is_some() => {
            Err(item.error(format!("`{name}` must hit in every period: remove its `if`")))
        }
        Trigger::Every(_) | Trigger::Crossing { .. } => Ok(position),
        _ => {
            Err(item
                .error(format!("`{name}` has `when`, but orbits need an event with `crossing` or `every`")))
        }
    }
}

/// Reads `follow = { gamma = [1, 2] }`.
pub fn follow(scope: Scope, root: &Item, table: &Item, problem: &Problem) -> Result<Follow> {
    let [item] = table.entries()? else {
        return Err(table.expected("one parameter with its range, as in follow = { a = [0, 1] }"));
    };
    let name = normalize(item.name.trim());
    let parameters = root.section("parameters")?;
    let Some(declared) = parameters.iter().find(|parameter| normalize(&parameter.name) == name) else {
        let names = parameters.iter().map(|parameter| &parameter.name);
        let hint = Hint::nearest(&name, names.clone()).or_list("expected one of", names);
        return Err(item.key_error(format!("`{name}` is not a parameter{hint}")));
    };
    let range = match scope.fixed_array(item)?[..] {
        [first, last] if first != last && (last - first).is_finite() => [first.min(last), first.max(last)],
        _ => return Err(item.expected("two different ends, as in [0, 1]")),
    };
    let symbol = scope.symbols.parameter(declared);
    let ensemble = &problem.ensemble;
    let value = ensemble.fixed.get(&symbol).or(ensemble.unshifted.get(&symbol));
    if let Some(value) = value.and_then(|&value| scope.graph.value(value)) {
        let slack = 1e-12 * (range[1] - range[0]);
        if !(range[0] - slack..=range[1] + slack).contains(&value) {
            return Err(
                item.error(format!("the branches begin at {name} = {value}, so the range must include that"))
            );
        }
    } else if ensemble
        .varied
        .iter()
        .any(|input| input.symbol == symbol && matches!(input.source, Source::Derived(_)))
    {
        return Err(item.key_error(format!(
            "`{name}` is computed from an input that varies: follow that input, or give `{name}` a value"
        )));
    }
    Ok(Follow { name: declared.name.clone(), range })
}

/// Refuses a motion that has no return map on the event.
pub fn check(study: &Study, root: &Item, search: &OrbitSearch) -> Result<()> {
    let table = root.get("orbits").unwrap_or(root);
    let motion = study.open_motion(search.follow.as_ref(), study.problem.solver.precision)?;
    check_time(table.get("event").unwrap_or(table), &motion, search)?;
    check_names(table, &motion, search)?;
    if motion.topologies.iter().all(|topology| matches!(topology, Topology::Ignorable | Topology::Discrete)) {
        return Err(table.error(
            "the equations and the events read no part of the state that moves, so nothing can return",
        ));
    }
    if !motion.problem.hit_counts.is_empty() {
        return Err(table.error(
            "an event reads a count of hits, which never repeats: for periodic orbits, keep what it needs in a mode",
        ));
    }
    let (Some(follow), Some(followed), Some(item)) = (&search.follow, motion.followed, table.get("follow"))
    else {
        return Ok(());
    };
    let name = &follow.name;
    if motion.conserved.len() < study.problem.conserved.len() {
        return Err(item.error(format!(
            "the motion conserves its energy or a momentum only at this value of `{name}`, so its orbits lie on no \
             branch: start from another value"
        )));
    }
    let problem = &motion.problem;
    let moved = [motion.parameter_symbols()[followed.position]];
    if !motion.read.contains(&moved[0]) {
        return Err(item.error(format!(
            "the motion does not depend on `{name}`, so its orbits stay as they are. To follow their energy, give a \
             velocity as {{ energy = \"{name}\" }}"
        )));
    }
    if problem.graph.depends_on(&motion.in_parameters(&[problem.solver.start]), &moved) {
        return Err(item.error(format!("`solver.start` depends on `{name}`, so that cannot be followed")));
    }
    Ok(())
}

fn check_time(item: &Item, motion: &OpenMotion, search: &OrbitSearch) -> Result<()> {
    let problem = &motion.problem;
    let section = &problem.events[search.event];
    let name = &section.name;
    let mut clocks = problem.events.iter().filter_map(|event| match event.trigger {
        Trigger::Every(period) if !event.set.is_empty() => Some((event.period_key(), period)),
        _ => None,
    });
    let remedy = "name an event with `every`, at the period of the drive";
    let Trigger::Every(period) = section.trigger else {
        if motion.reads_time {
            return Err(item.error(format!(
                "the motion depends on `t`, so a crossing does not fix what follows: {remedy}"
            )));
        }
        return match clocks.next() {
            Some((key, _)) => Err(item.error(format!(
                "`{key}` drives the motion, so a crossing does not fix what follows: {remedy}"
            ))),
            None => Ok(()),
        };
    };
    if let Some(recording) = problem.recordings.first() {
        let signal = &recording.name;
        return Err(item
            .error(format!("the signal `{signal}` does not repeat, so the motion has no periodic orbits")));
    }
    let symmetries = Symmetries::new(problem, &[], &motion.tried_inputs);
    if !symmetries.repeats_after(period) {
        let always =
            search.follow.as_ref().map_or(String::new(), |follow| format!(", at any `{}`", follow.name));
        return Err(item.error(format!(
            "the equations do not repeat after `events.{name}.every`: make that a period of the drive, to all its \
             digits{always}"
        )));
    }
    match clocks.find(|&(_, own)| !symmetries.is_whole(problem.graph.div(period, own))) {
        Some((key, _)) => {
            Err(item.error(format!("`events.{name}.every` must be a whole multiple of `{key}`")))
        }
        None => Ok(()),
    }
}

fn check_names(table: &Item, motion: &OpenMotion, search: &OrbitSearch) -> Result<()> {
    let mut taken = OWN_COLUMNS.to_vec();
    if search.follow.is_some() {
        taken.extend(OWN_COLUMNS_IF_FOLLOWED);
    }
    if search.manifolds.is_some() {
        taken.extend(manifolds::OWN_COLUMNS);
    }
    check_columns(table, motion, &taken)
}

/// Refuses a component or a parameter that has the name of one of the other columns of a section's tables.
pub fn check_columns(table: &Item, motion: &OpenMotion, taken: &[&str]) -> Result<()> {
    let problem = &motion.problem;
    let mut names = problem.state_names();
    names.extend(motion.parameters.iter().map(|&k| problem.ensemble.varied[k].name.clone()));
    names.push(motion.followed_name.clone());
    let section = &table.name;
    match names.iter().find(|name| taken.contains(&name.as_str())) {
        Some(name) => Err(table
            .error(format!("the tables of {section} have a column `{name}`: rename the study's `{name}`"))),
        None => Ok(()),
    }
}
