//! `[controller]`: torques from targets and a nominal model, limited, and sampled if there is a `period`.

use std::f64::consts::TAU;

use super::arm::Robot;
use super::document::Item;
use super::findings::Findings;
use super::names::Names;
use super::nominal::nominal;
use crate::error::Result;
use crate::expr::{Binary, Expr, ExprMap, Unary};
use crate::mechanics::System;
use crate::problem::{Event, Measure, Reduction, Role, Solver, Trigger};

pub const KEYS: [&str; 9] = ["kind", "target", "kp", "kd", "law", "limit", "period", "noise", "model"];
const SAMPLES: &str = "controller_samples";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Pd,
    PdGravity,
    ComputedTorque,
    InverseDynamics,
}

fn kind(table: &Item) -> Result<Option<Kind>> {
    use Kind::*;
    let kinds = [
        ("pd", Pd),
        ("pd+gravity", PdGravity),
        ("computed-torque", ComputedTorque),
        ("inverse-dynamics", InverseDynamics),
    ];
    table.get("kind").map(|item| item.choice(&kinds)).transpose()
}

/// The first-order states that a sampled controller holds between its samples.
pub fn held_states(table: &Item) -> Result<Vec<(String, &Item)>> {
    let Some(period) = table.allow(&KEYS)?.get("period") else { return Ok(Vec::new()) };
    let mut held: Vec<(String, &Item)> = Vec::new();
    let targets = if kind(table)?.is_some() { table.section("target")? } else { &[] };
    for item in targets.iter().chain(table.section("law")?) {
        let name = format!("{}_demand", crate::expr::as_name(&item.name));
        if held.iter().all(|(known, _)| *known != name) {
            held.push((name, item));
        }
    }
    held.extend(table.get("noise").map(|_| (SAMPLES.to_owned(), period)));
    Ok(held)
}

/// A table's entries by coordinate.
fn by_coordinate<'i>(names: &Names, entries: &'i [Item]) -> Result<Vec<Option<&'i Item>>> {
    let mut found = vec![None; names.state.coordinates.len()];
    for (k, item) in names.by_component(entries)? {
        *found.get_mut(k).ok_or_else(|| item.error("expected the name of a coordinate"))? = Some(item);
    }
    Ok(found)
}

pub fn targets(names: &Names, table: &Item) -> Result<Vec<Option<Expr>>> {
    let components = names.state.components().into_iter().collect();
    let target = |item: Option<&Item>| item.map(|item| names.free_of(item, &components)).transpose();
    by_coordinate(names, table.section("target")?)?.into_iter().map(target).collect()
}

/// Under inverse dynamics the motion is given, and so is its start.
pub fn starts<'i>(
    names: &Names,
    table: &'i Item,
    given: &[(usize, &Item)],
) -> Result<Vec<(usize, &'i Item, Expr)>> {
    let (g, n, mut starts) = (names.graph, names.targets.len(), Vec::new());
    let is_held =
        |item: &Item| held_states(table).is_ok_and(|held| held.iter().any(|(name, _)| *name == item.name));
    if let Some((_, item)) = given.iter().find(|(_, item)| is_held(item)) {
        return Err(item.error("the controller sets this, with its first sample"));
    }
    if kind(table)? != Some(Kind::InverseDynamics) {
        return Ok(starts);
    }
    if let Some((_, item)) = given.iter().find(|(k, _)| *k < 2 * n) {
        return Err(item.error("under inverse dynamics, the motion starts on its target"));
    }
    for (k, (target, item)) in
        names.targets.iter().zip(by_coordinate(names, table.section("target")?)?).enumerate()
    {
        let name = g.name(names.state.coordinates[k]).unwrap_or_default();
        let why = || {
            table.error(format!(
                "inverse dynamics needs a `target` for every coordinate, and `{name}` has none"
            ))
        };
        let (target, item) = target.zip(item).ok_or_else(why)?;
        if g.reachable(&[target]).iter().any(|(part, _)| names.rough_signals.contains(part)) {
            return Err(item.error(
                "inverse dynamics needs accelerations, so give this signal interpolation = \"cubic\"",
            ));
        }
        starts.extend([(k, item, target), (n + k, item, g.partial(target, names.state.time))]);
    }
    Ok(starts)
}

/// Under inverse dynamics, how far the motion ends from its target. A kink in a target shows here.
pub fn target_error(names: &Names, table: &Item) -> Result<Option<Measure>> {
    let (g, state) = (names.graph, &names.state);
    let gaps = names.targets.iter().flatten().zip(&state.coordinates).map(|(&target, &q)| g.sub(target, q));
    let expr = g.sum(
        gaps.flat_map(|gap| [gap, g.derivative(gap, &state.kinematics(g))])
            .map(|gap| g.unary(Unary::Abs, gap)),
    );
    let measure = Measure::new(Measure::TARGET_ERROR.to_owned(), Reduction::End, expr);
    Ok((kind(table)? == Some(Kind::InverseDynamics)).then_some(measure))
}

/// One value for all coordinates, or a table of them.
fn setting<'i>(names: &Names, table: &'i Item, key: &str, k: usize) -> Result<Option<&'i Item>> {
    match table.get(key) {
        Some(item) if item.entries().is_ok() => Ok(by_coordinate(names, item.entries()?)?[k]),
        Some(item) if item.array().is_ok() => {
            Err(item.expected("one value, or a table by coordinate such as { elbow = 10 }"))
        }
        one => Ok(one),
    }
}

/// What the controller asks of each coordinate that it drives, from the true state.
fn demands(names: &Names, document: &Item, table: &Item, system: &System) -> Result<Vec<Option<Expr>>> {
    let (g, state, zero) = (names.graph, &system.state, names.graph.number(0.0));
    let (n, rate) = (state.coordinates.len(), |e: Expr| g.partial(e, state.time));
    let mut demands = vec![None; n];
    if let Some(kind) = kind(table)? {
        let item = table.require("target", "target = { elbow = \"sin(t)\" }")?;
        if kind == Kind::InverseDynamics && !system.constraints.is_empty() {
            return Err(item.error("with constraints, a motion does not determine its forces"));
        }
        let (mut feedback, mut wanted) = (vec![zero; n], vec![zero; n]);
        for (k, &target) in
            names.targets.iter().enumerate().filter_map(|(k, target)| Some((k, target.as_ref()?)))
        {
            let gain = |key: &str| match setting(names, table, key, k)? {
                _ if kind == Kind::InverseDynamics => Ok(zero),
                Some(item) => names.number(item),
                None => Err(table.get(key).unwrap_or(table).error(format!(
                    "`{key}` is missing for `{}`",
                    g.name(state.coordinates[k]).unwrap_or_default()
                ))),
            };
            let errors = [g.sub(target, state.coordinates[k]), g.sub(rate(target), state.velocities[k])];
            (feedback[k], wanted[k]) = (g.dot(&[gain("kp")?, gain("kd")?], &errors), rate(rate(target)));
        }
        // Gains and targets are the controller's own, so they stay out of the model until it is made nominal.
        let commands: Vec<Expr> =
            names.targets.iter().map(|target| target.map_or(zero, |_| g.symbol("command"))).collect();
        let modelled = |forces: Vec<Expr>| {
            let driven: Vec<Expr> = forces
                .into_iter()
                .zip(&names.targets)
                .map(|(force, target)| target.map_or(zero, |_| force))
                .collect();
            nominal(names, document, table, &driven)
        };
        let forces = match kind {
            Kind::Pd => feedback,
            Kind::PdGravity => {
                modelled(system.gravity(g))?.into_iter().zip(feedback).map(|(a, b)| g.add(b, a)).collect()
            }
            Kind::ComputedTorque => {
                let given = (0..n)
                    .filter(|&k| commands[k] != zero)
                    .map(|k| (commands[k], g.add(wanted[k], feedback[k])))
                    .collect();
                g.substitute_all(&modelled(system.feedforward(g, &state.velocities, &commands))?, &given)
            }
            Kind::InverseDynamics => system.inverse_dynamics(g, &wanted),
        };
        demands =
            forces.into_iter().zip(&names.targets).map(|(force, target)| target.map(|_| force)).collect();
    } else if let Some(gain) =
        table.get("kp").or(table.get("kd")).or(table.get("law").is_none().then_some(table))
    {
        return Err(gain.error("`kind` is missing: add it, as in kind = \"pd\", or write a `law`"));
    }
    for (demand, item) in demands.iter_mut().zip(by_coordinate(names, table.section("law")?)?) {
        if let Some(item) = item {
            *demand = Some(g.add(demand.unwrap_or(zero), names.number(item)?));
        }
    }
    Ok(demands)
}

/// Each noisy component as its sensor reads it at sample number `count`.
fn readings(names: &mut Names, table: &Item, count: Expr, findings: &mut Findings) -> Result<ExprMap<Expr>> {
    /// Gives each sensor a seed of its own, and keeps it exact in f32.
    const SPACING: f64 = 40_503.0;
    let (g, components) = (names.graph, names.state.components());
    let seeds = ["noise.radius", "noise.angle"].map(|name| names.ensemble.draw_seed(g, name));
    let mut readings = ExprMap::default();
    for (k, item) in names.by_component(table.section("noise")?)? {
        let sd = findings.not_negative(names, item, "a standard deviation", names.constant(item)?)?;
        let [u, v] =
            seeds.map(|seed| g.binary(Binary::Hash, g.add(seed, g.number(SPACING * k as f64)), count));
        // Box and Muller's transform.
        let radius = g.unary(Unary::Sqrt, g.scale(-2.0, g.unary(Unary::Log, u)));
        readings.insert(
            components[k],
            g.add(components[k], g.mul(sd, g.mul(radius, g.unary(Unary::Cos, g.scale(TAU, v))))),
        );
    }
    Ok(readings)
}

pub struct Plant<'a> {
    pub system: &'a mut System,
    pub starts: &'a mut [Expr],
    pub solver: &'a Solver,
    pub robot: Option<&'a Robot>,
}

/// Adds the torques to the system. Returns the clock of a sampled controller.
pub fn attach(
    names: &mut Names,
    document: &Item,
    mut plant: Plant,
    findings: &mut Findings,
) -> Result<Option<Event>> {
    let (g, Some(table)) = (names.graph, document.get("controller")) else { return Ok(None) };
    let mut demands = demands(names, document, table, plant.system)?;
    let clock = match (table.get("period"), table.get("noise")) {
        (Some(period), _) => Some(sample(names, (table, period), &mut demands, &mut plant, findings)?),
        (None, Some(noise)) => {
            return Err(noise.error("noise is drawn at each sample, so it needs a `period`"));
        }
        (None, None) => None,
    };
    names.control = vec![[g.number(0.0); 2]; demands.len()];
    for (k, demand) in demands.into_iter().enumerate().filter_map(|(k, demand)| Some((k, demand?))) {
        let limit = match (setting(names, table, "limit", k)?, plant.robot) {
            (Some(item), robot) if item.text().is_ok_and(|text| text == "urdf") => {
                let effort =
                    robot.ok_or_else(|| item.error("there is no arm to take the limits from"))?.effort(k);
                if let Some(effort) =
                    effort.filter(|effort| names.fixed(effort).is_ok_and(|value| value <= 0.0))
                {
                    return Err(effort.error("with this as its `limit` the joint would get no torque: give the limits in the study"));
                }
                effort
            }
            (limit, _) => limit,
        };
        let limit = limit
            .map(|item| findings.not_negative(names, item, "a limit", names.number(item)?))
            .transpose()?;
        let torque = limit.map_or(demand, |limit| {
            g.binary(Binary::Min, g.binary(Binary::Max, demand, g.neg(limit)), limit)
        });
        plant.system.forces[k] = g.add(plant.system.forces[k], torque);
        names.control[k] = [torque, demand];
    }
    Ok(clock)
}

/// Puts held states in place of the demands, and makes the event that renews them.
fn sample(
    names: &mut Names,
    (table, period): (&Item, &Item),
    demands: &mut [Option<Expr>],
    plant: &mut Plant,
    findings: &mut Findings,
) -> Result<Event> {
    let (g, components) = (names.graph, names.state.components());
    let (mut set, mut sensors) = (Vec::new(), ExprMap::default());
    let mut at_start: ExprMap<Expr> = components.iter().copied().zip(plant.starts.iter().copied()).collect();
    at_start.insert(names.state.time, plant.solver.start);
    if table.get("noise").is_some() {
        let counter = names.component(SAMPLES, period)?;
        let next = g.add(components[counter], g.number(1.0));
        sensors = readings(names, table, next, findings)?;
        set.push((counter, next));
    }
    let lateness = g.sum([names.state.time, plant.solver.start].map(|time| g.unary(Unary::Abs, time)));
    let blur = g.add(
        g.scale(1e-9, names.constant(period)?),
        g.scale(8.0 * plant.solver.precision.rounding(), lateness),
    );
    for (&q, demand) in plant.system.state.coordinates.iter().zip(demands) {
        let Some(demand) = demand else { continue };
        let k = names.component(&format!("{}_demand", g.name(q).unwrap_or_default()), period)?;
        let exact = g.with_exact_ties(std::mem::replace(demand, components[k]), names.state.time, blur);
        set.push((k, g.substitute(exact, &sensors)));
    }
    // The first sample is taken on the host, so that nothing ever sees the controller without one.
    let firsts = g.substitute_all(&set.iter().map(|&(_, e)| e).collect::<Vec<_>>(), &at_start);
    for (&(k, _), first) in set.iter().zip(firsts) {
        plant.starts[k] = names.ensemble.precompute(g, &g.name(components[k]).unwrap_or_default(), first);
    }
    Ok(Event {
        name: "controller".to_owned(),
        trigger: Trigger::Every(names.constant(period)?),
        guard: None,
        after: None,
        stop: None,
        record: 0,
        columns: Vec::new(),
        set,
        role: Role::Controller,
    })
}
