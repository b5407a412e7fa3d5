//! `[controller]`. The physics is in `mechanics`; this reads the law, the gains, the limits and the sampling.

mod delay;
mod nominal;
mod states;

pub use delay::longest_delay;
pub use states::ControllerStates;

use super::inputs::ImpliedStart;
use super::starts::Starts;
use super::system::Robot;
use crate::document::Item;
use crate::error::Result;
use crate::expr::{Expr, ExprMap};
use crate::mechanics::{Actuator, ControlLaw, Sampler, SensorNoise, System, TrackingError, integrand};
use crate::problem::{Event, Measure, Reduction, Requirement, Role, Saturation, Solver, Trigger};
use crate::study::scope::{Scope, Signal};
use states::integral_name;

const KEYS: [&str; 12] = [
    "kind",
    "target",
    "kp",
    "ki",
    "kd",
    "law",
    "limit",
    "period",
    "delay",
    "noise",
    "model",
    "model_potential",
];
const KINDS: [(&str, ControlLaw); 4] = [
    ("pd", ControlLaw::Pd),
    ("pd+gravity", ControlLaw::PdGravity),
    ("computed-torque", ControlLaw::ComputedTorque),
    ("inverse-dynamics", ControlLaw::InverseDynamics),
];
/// The state that counts the samples, for the noise.
const SAMPLE_COUNT: &str = "controller_samples";

fn kind(table: &Item) -> Result<Option<ControlLaw>> {
    table.optional("kind", |item| item.choice(&KINDS))
}

/// By coordinate.
pub fn targets(scope: Scope, table: &Item) -> Result<Vec<Option<Expr>>> {
    let items = scope.state_names().by_coordinate(table.section("target")?)?;
    items.into_iter().map(|item| item.map(|item| scope.prescribed(item)).transpose()).collect()
}

/// Under inverse dynamics the motion is given, and so is its start. `initial` are the entries of `[initial]`.
pub fn starts<'d>(scope: Scope, root: &'d Item, initial: &[(usize, &Item)]) -> Result<Vec<ImpliedStart<'d>>> {
    let g = scope.graph;
    let Some(table) = root.get("controller") else { return Ok(Vec::new()) };
    let states = ControllerStates::read(root, scope.state_names().longest_delay)?;
    if let Some((_, item)) = initial.iter().find(|(_, item)| states.is_sampled(&item.name)) {
        return Err(item.error("the controller sets this, with its first sample"));
    }
    if kind(table)? != Some(ControlLaw::InverseDynamics) {
        return Ok(Vec::new());
    }
    let names = scope.state_names();
    let n = names.coordinates.len();
    if let Some((_, item)) = initial.iter().find(|(k, _)| *k < 2 * n) {
        return Err(item.error("under inverse dynamics, the motion starts on its target"));
    }
    let mut starts = Vec::new();
    for (k, item) in names.by_coordinate(table.section("target")?)?.into_iter().enumerate() {
        let (Some(target), Some(item)) = (scope.targets[k], item) else {
            let name = &names.coordinates[k].name;
            return Err(table.error(format!(
                "inverse dynamics needs a `target` for every coordinate, and `{name}` has none"
            )));
        };
        let parts = g.reachable(&[target]);
        let is_read = |signal: &Signal| {
            signal.is_table_in(g, target) || parts.iter().any(|&(part, _)| part == signal.value)
        };
        if scope.signals.values().any(|signal| !signal.is_smooth() && is_read(signal)) {
            return Err(item.error(
                "inverse dynamics needs accelerations, so give this signal interpolation = \"cubic\"",
            ));
        }
        starts.push(ImpliedStart { component: k, item, value: target });
        starts.push(ImpliedStart { component: n + k, item, value: g.partial(target, scope.state.time) });
    }
    Ok(starts)
}

/// Under inverse dynamics, how far the motion ends from its target. A kink in a target shows here.
pub fn tracking_measure(scope: Scope, root: &Item) -> Result<Option<Measure>> {
    if root.optional("controller", kind)?.flatten() != Some(ControlLaw::InverseDynamics) {
        return Ok(None);
    }
    let error = TrackingError::total(scope.graph, scope.state, scope.targets);
    Ok(Some(Measure::new(Measure::TARGET_ERROR.to_owned(), Reduction::End, error)))
}

/// A system under its controller. Without a `[controller]`, it is the system as it was.
pub struct ClosedLoop {
    pub system: System,
    /// With the first sample of each held demand.
    pub starts: Starts,
    /// By coordinate.
    pub actuators: Vec<Actuator>,
    /// The event that renews a sampled controller's demands.
    pub clock: Option<Event>,
    /// The actuators whose demands may slide along their limits.
    pub saturations: Vec<Saturation>,
    pub requirements: Vec<Requirement>,
}

pub fn close_loop(
    scope: Scope,
    root: &Item,
    system: System,
    starts: Starts,
    solver: &Solver,
    robot: Option<&Robot>,
) -> Result<ClosedLoop> {
    let mut closed = ClosedLoop {
        system,
        starts,
        actuators: Vec::new(),
        clock: None,
        saturations: Vec::new(),
        requirements: Vec::new(),
    };
    let Some(table) = root.get("controller") else { return Ok(closed) };
    let g = scope.graph;
    let open_loop = closed.system.clone();
    let scope = scope.with_energies(&open_loop);
    let mut demands = demands(scope, root, table, &closed.system, robot)?;
    let integrals = integrals(scope, table, &demands, robot)?;
    let mut applied = demands.clone();
    if let Some(period) = table.get("period") {
        Held { demands, applied } =
            closed.sample_and_hold(scope, table, period, demands, &integrals, solver)?;
    } else if let Some(noise) = table.get("noise") {
        return Err(noise.error("noise is drawn at each sample, so it needs a `period`"));
    } else {
        closed.integrate_continuously(scope, &demands, &integrals);
    }
    for (k, (demand, applied)) in demands.into_iter().zip(applied).enumerate() {
        let (Some(demand), Some(applied)) = (demand, applied) else {
            closed.actuators.push(Actuator::new(g, g.number(0.0), None));
            continue;
        };
        let mut limit = None;
        if let Some(item) = limit_item(scope, table, k, robot)? {
            let value = scope.number(item)?;
            closed.requirements.extend(scope.non_negative(item, "a limit", value)?);
            limit = Some(value);
        }
        let actuator = Actuator { demand, ..Actuator::new(g, applied, limit) };
        closed.system.forces[k] = g.add(closed.system.forces[k], actuator.torque);
        closed.actuators.push(actuator);
    }
    Ok(closed)
}

/// The state that integrates one coordinate's error.
struct Integral {
    coordinate: usize,
    component: usize,
    /// In terms of the true state.
    rate: Expr,
    limit: Option<Expr>,
}

/// A coordinate's `ki` and the component of its integral, if it has them.
fn integral_action<'i>(
    scope: Scope,
    table: &'i Item,
    coordinate: usize,
) -> Result<Option<(&'i Item, usize)>> {
    let names = scope.state_names();
    let Some(ki) = setting(scope, table, "ki", coordinate)? else { return Ok(None) };
    Ok(Some((ki, names.component(&integral_name(&names.coordinates[coordinate].name), ki)?)))
}

fn integrals(
    scope: Scope,
    table: &Item,
    demands: &[Option<Expr>],
    robot: Option<&Robot>,
) -> Result<Vec<Integral>> {
    let g = scope.graph;
    let mut integrals = Vec::new();
    for (coordinate, (&target, &demand)) in scope.targets.iter().zip(demands).enumerate() {
        let (Some(target), Some(demand)) = (target, demand) else { continue };
        let Some((_, component)) = integral_action(scope, table, coordinate)? else { continue };
        let limit =
            limit_item(scope, table, coordinate, robot)?.map(|item| scope.number(item)).transpose()?;
        let error = TrackingError::new(g, scope.state, coordinate, target).position;
        integrals.push(Integral { coordinate, component, rate: integrand(g, error, demand, limit), limit });
    }
    Ok(integrals)
}

/// A sampled controller's states, by coordinate.
struct Held {
    /// The demands that the latest sample formed.
    demands: Vec<Option<Expr>>,
    /// Those that have come through the delay.
    applied: Vec<Option<Expr>>,
}

/// What `key` gives one coordinate: it holds one value for all, or a table of them.
fn setting<'i>(scope: Scope, table: &'i Item, key: &str, coordinate: usize) -> Result<Option<&'i Item>> {
    match table.get(key) {
        Some(item) if item.is_table() => Ok(scope.state_names().by_coordinate(item.entries()?)?[coordinate]),
        Some(item) if item.is_array() => {
            Err(item.expected("one value, or a table by coordinate such as { elbow = 10 }"))
        }
        for_all => Ok(for_all),
    }
}

fn gain(scope: Scope, table: &Item, law: ControlLaw, key: &str, coordinate: usize) -> Result<Expr> {
    match setting(scope, table, key, coordinate)? {
        _ if law == ControlLaw::InverseDynamics => Ok(scope.graph.number(0.0)),
        Some(item) => scope.number(item),
        None => {
            let name = &scope.state_names().coordinates[coordinate].name;
            Err(table.get(key).unwrap_or(table).error(format!("`{key}` is missing for `{name}`")))
        }
    }
}

/// The item that holds a coordinate's limit: in the study, or for `"urdf"` in the arm's joint.
fn limit_item<'i>(
    scope: Scope,
    table: &'i Item,
    coordinate: usize,
    robot: Option<&'i Robot>,
) -> Result<Option<&'i Item>> {
    let Some(item) = setting(scope, table, "limit", coordinate)? else { return Ok(None) };
    if !item.is_text("urdf") {
        return Ok(Some(item));
    }
    let robot = robot.ok_or_else(|| item.error("there is no arm to take the limits from"))?;
    match robot.effort(coordinate) {
        Some(effort) if scope.fixed(effort).is_ok_and(|value| value <= 0.0) => Err(effort
            .error("with this as its `limit` the joint would get no torque: give the limits in the study")),
        effort => Ok(effort),
    }
}

/// What the controller asks of each coordinate that it drives, in terms of the true state: the law that `kind` names,
/// plus the one that `law` writes out.
fn demands(
    scope: Scope,
    root: &Item,
    table: &Item,
    system: &System,
    robot: Option<&Robot>,
) -> Result<Vec<Option<Expr>>> {
    let g = scope.graph;
    let kind = kind(table)?;
    let has_model = matches!(kind, Some(ControlLaw::PdGravity | ControlLaw::ComputedTorque));
    if !has_model && let Some(item) = table.get("model_potential") {
        return Err(item.error("only the kinds \"pd+gravity\" and \"computed-torque\" have a model"));
    }
    let mut demands = match kind {
        Some(law) if has_model => {
            demands_of_kind(scope, root, table, law, &nominal::system(scope, root, table, system, robot)?)?
        }
        Some(law) => demands_of_kind(scope, root, table, law, system)?,
        None => {
            let gain = table.get("kp").or(table.get("ki")).or(table.get("kd"));
            if gain.is_some() || table.get("law").is_none() {
                return Err(gain
                    .unwrap_or(table)
                    .error("`kind` is missing: add it, as in kind = \"pd\", or write a `law`"));
            }
            vec![None; system.forces.len()]
        }
    };
    for (demand, item) in demands.iter_mut().zip(scope.state_names().by_coordinate(table.section("law")?)?) {
        if let Some(item) = item {
            *demand = Some(g.add(demand.unwrap_or(g.number(0.0)), scope.number(item)?));
        }
    }
    Ok(demands)
}

fn demands_of_kind(
    scope: Scope,
    root: &Item,
    table: &Item,
    law: ControlLaw,
    system: &System,
) -> Result<Vec<Option<Expr>>> {
    let g = scope.graph;
    let targets = table.require("target", "target = { elbow = \"sin(t)\" }")?;
    if law == ControlLaw::InverseDynamics && !system.constraints.is_empty() {
        return Err(targets.error("with constraints, a motion does not determine its forces"));
    }
    let mut servos = vec![None; scope.targets.len()];
    for (k, target) in scope.targets.iter().enumerate() {
        let Some(target) = *target else { continue };
        let error = TrackingError::new(g, scope.state, k, target);
        let kp = gain(scope, table, law, "kp", k)?;
        let kd = gain(scope, table, law, "kd", k)?;
        let mut servo = error.servo(g, kp, kd);
        if let Some((ki, component)) = integral_action(scope, table, k)? {
            servo = servo.with_integral(g, scope.number(ki)?, scope.state.components()[component]);
        }
        servos[k] = Some(servo);
    }
    law.demands(g, system, &servos, |forces| nominal::forces(scope, root, table, forces))
}

impl ClosedLoop {
    /// Gives the integrals their rates, for a controller with no `period`.
    fn integrate_continuously(&mut self, scope: Scope, demands: &[Option<Expr>], integrals: &[Integral]) {
        let coordinates = &scope.state_names().coordinates;
        for integral in integrals {
            self.system.rates[integral.component - 2 * coordinates.len()] = integral.rate;
            if let (Some(demand), Some(limit)) = (demands[integral.coordinate], integral.limit) {
                let coordinate = coordinates[integral.coordinate].name.clone();
                let actuator = Actuator::new(scope.graph, demand, Some(limit));
                self.saturations.push(Saturation { coordinate, actuator, limit });
            }
        }
    }

    /// Sets the clock that samples these demands, and returns the states that hold them.
    fn sample_and_hold(
        &mut self,
        scope: Scope,
        table: &Item,
        period_item: &Item,
        demands: Vec<Option<Expr>>,
        integrals: &[Integral],
        solver: &Solver,
    ) -> Result<Held> {
        let g = scope.graph;
        let names = scope.state_names();
        let components = scope.state.components();
        let mut set = Vec::new();
        let mut readings = ExprMap::default();
        if table.get("noise").is_some() {
            let counter = names.component(SAMPLE_COUNT, period_item)?;
            let next = g.add(components[counter], g.number(1.0));
            readings = self.noisy_readings(scope, table, next)?;
            set.push((counter, next));
        }
        let period = scope.constant(period_item)?;
        let sampler =
            Sampler::new(g, scope.state.time, solver.start, period, solver.precision.rounding(), readings);
        let delay = table.optional("delay", |item| self.delay(scope, item))?.unwrap_or(g.number(0.0));
        let mut held = Held { demands: vec![None; demands.len()], applied: vec![None; demands.len()] };
        for (k, demand) in demands.into_iter().enumerate() {
            let Some(demand) = demand else { continue };
            let queue =
                delay::advance_queue(scope, &names.coordinates[k].name, sampler.sample(g, demand), delay);
            held.demands[k] = queue.first().map(|&(component, _)| components[component]);
            held.applied[k] = queue.last().map(|&(component, _)| components[component]);
            set.extend(queue);
        }
        for &Integral { component, rate, .. } in integrals {
            set.push((component, g.add(components[component], g.mul(period, sampler.sample(g, rate)))));
        }

        // The first sample is taken on the host, so that nothing ever sees the controller without one.
        let samples: Vec<Expr> = set.iter().map(|&(_, sample)| sample).collect();
        let first_samples = g.substitute_all(&samples, &scope.at_start(&self.starts.values, solver.start));
        for (&(k, _), first) in set.iter().zip(first_samples) {
            self.starts.values[k] = self.starts.ensemble.precompute(g, &names.components[k], first);
        }
        self.clock = Some(Event {
            name: "controller".to_owned(),
            trigger: Trigger::Every(period),
            guard: None,
            after: None,
            stop: None,
            record: 0,
            columns: Vec::new(),
            set,
            role: Role::Controller,
        });
        Ok(held)
    }

    /// Each component that has noise, as its sensor reads it at sample number `count`.
    fn noisy_readings(&mut self, scope: Scope, table: &Item, count: Expr) -> Result<ExprMap<Expr>> {
        let g = scope.graph;
        let components = scope.state.components();
        let seeds = ["noise.radius", "noise.angle"].map(|name| self.starts.ensemble.draw_seed(g, name));
        let noise = SensorNoise { seeds, count };
        let mut readings = ExprMap::default();
        for (k, item) in scope.state_names().by_component(table.section("noise")?)? {
            let sd = scope.constant(item)?;
            self.requirements.extend(scope.non_negative(item, "a standard deviation", sd)?);
            readings.insert(components[k], noise.reading(g, k, components[k], sd));
        }
        Ok(readings)
    }
}
