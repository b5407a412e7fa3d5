//! `[noise]`, `system.temperature` and `solver.calculus`.

use super::{solver, system};
use crate::document::Item;
use crate::error::Result;
use crate::expr::{Binary, Expr, Unary};
use crate::mechanics::{Calculus, FrictionMatrix, System};
use crate::problem::noise::WhiteNoise;
use crate::problem::{Noise, Problem, Requirement, Solver, Stepping, Trigger};
use crate::sampling::Ensemble;
use crate::study::defaults;
use crate::study::scope::{Declared, Scope};

/// Each takes two components of the state.
const MAX_NOISES: usize = 128;
/// A correlation time has at least this many steps.
const STEPS_PER_CORRELATION: f64 = 2.0;
/// The most parts into which a step is split for that.
const MAX_SPLIT: f64 = 1024.0;

const CALCULI: [(&str, Calculus); 2] = [("stratonovich", Calculus::Stratonovich), ("ito", Calculus::Ito)];

fn entries(root: &Item) -> Result<&[Item]> {
    let items = root.section("noise")?;
    if let Some(item) = items.get(MAX_NOISES) {
        return Err(item.key_error(format!("a study has at most {MAX_NOISES} noises")));
    }
    match items.iter().find(|item| !item.is_table() && !item.is_text("white")) {
        Some(item) => Err(item.expected("\"white\", or a correlation time as in { time = 0.5 }")),
        None => Ok(items),
    }
}

fn declared(root: &Item, is_coloured: bool) -> Result<Vec<Declared>> {
    let items = entries(root)?.iter().filter(|item| item.is_table() == is_coloured);
    Ok(items.map(|item| Declared::new(item.name.clone(), item)).collect())
}

pub fn white_noises(root: &Item) -> Result<Vec<Declared>> {
    declared(root, false)
}

/// Each is a first-order state: an Ornstein-Uhlenbeck process.
pub fn coloured_noises(root: &Item) -> Result<Vec<Declared>> {
    declared(root, true)
}

/// Whether an input is the start of a coloured noise that `[initial]` leaves out, and so is drawn from the stationary law.
pub fn is_stationary_start(item: &Item) -> bool {
    item.key.starts_with("noise.")
}

/// The item that makes a study noisy, if there is one.
pub fn cause(root: &Item) -> Option<&Item> {
    let first_noise = root.section("noise").ok().and_then(<[Item]>::first);
    first_noise.or_else(|| root.get("system")?.get("temperature"))
}

/// What the noise adds to a study.
#[derive(Default)]
pub struct Forcing {
    pub noise: Noise,
    pub requirements: Vec<Requirement>,
    pub warnings: Vec<String>,
}

/// Adds the coloured noises' rates, the thermal forces and Itô's drift to the system, and a key for each white noise
/// to the ensemble. The solver's step is split if a correlation time needs that.
pub fn add(
    scope: Scope,
    root: &Item,
    system: &mut System,
    ensemble: &mut Ensemble,
    solver: &mut Solver,
) -> Result<Forcing> {
    let g = scope.graph;
    let calculus = solver::table(root)?.choice_or("calculus", &CALCULI, defaults::CALCULUS)?;
    let mut forcing = Forcing::default();
    let Some(cause) = cause(root) else { return Ok(forcing) };
    if ensemble.samples.is_none() {
        return Err(
            cause.error("this is random, so say how many paths to draw: add [ensemble] with samples = 1000")
        );
    }
    if calculus == Calculus::Ito {
        for (Declared { name, item }, &symbol) in white_noises(root)?.iter().zip(&scope.state.white_noises) {
            if system.has_jumping_factor(g, symbol) {
                return Err(item.key_error(format!(
                    "in Itô's sense, the factor of `{name}` cannot jump on a state that `{name}` moves: write it with `abs`, `min`, `max` or `tanh`"
                )));
            }
        }
        let corrections = system.ito_corrections(g, &scope.state.white_noises);
        for (load, correction) in system.forces.iter_mut().chain(&mut system.rates).zip(corrections) {
            *load = g.add(*load, scope.with_limits(correction));
        }
    }
    // The name of each white noise's key, and its symbol.
    let mut sources = Vec::new();
    let loads = [&system.forces[..], &system.rates].concat();
    for (Declared { name, item }, &symbol) in white_noises(root)?.iter().zip(&scope.state.white_noises) {
        if g.depends_on(&loads, &[symbol]) {
            sources.push((format!("noise.{name}.path"), symbol));
        } else {
            forcing.warnings.push(item.describe_key(&format!("the noise `{name}` is in no force or rate")));
        }
    }
    for Declared { name, item } in coloured_noises(root)? {
        let driver = forcing.add_coloured(scope, &item, system, solver)?;
        sources.push((format!("noise.{name}.path"), driver));
    }
    if let Some(item) = system::table(root)?.get("temperature") {
        sources.extend(forcing.add_thermal(scope, root, item, system, solver)?);
    }
    let kind = root.get("controller").and_then(|table| table.get("kind"));
    if let Some(kind) = kind.filter(|kind| kind.is_text("inverse-dynamics"))
        && g.depends_on(&system.equations(g).force, &system.state.white_noises)
    {
        return Err(kind.error("inverse dynamics would have to cancel white noise, which no motor can"));
    }
    sources.sort();
    for (name, symbol) in sources {
        forcing.noise.sources.push(WhiteNoise::new(symbol, ensemble.draw_key(g, &name)));
    }
    Ok(forcing)
}

impl Forcing {
    /// Returns the white noise that drives it.
    fn add_coloured(
        &mut self,
        scope: Scope,
        item: &Item,
        system: &mut System,
        solver: &mut Solver,
    ) -> Result<Expr> {
        let g = scope.graph;
        let time_item = item.allow(&["time"])?.require("time", "{ time = 0.5 }")?;
        let time = scope.constant(time_item)?;
        if scope.folded_value(time) == Some(0.0) {
            return Err(
                time_item.error("a correlation time must be positive; noise that has none is \"white\"")
            );
        }
        self.requirements.extend(scope.non_negative(time_item, "a correlation time", time)?);
        if let Stepping::Fixed { dt } = &mut solver.stepping {
            let ratio = g.scale(STEPS_PER_CORRELATION * (1.0 - 1e-9), g.div(*dt, time));
            let parts = g.binary(Binary::Max, g.ceil(ratio), g.number(1.0));
            if scope.folded_value(parts).is_some_and(|parts| parts > MAX_SPLIT) {
                return Err(time_item.error(format!(
                    "this would split each step into more than {MAX_SPLIT}: lower `dt`, or write sqrt(2*time) times \"white\" noise"
                )));
            }
            if scope.folded_value(parts).is_none() {
                let margin = g.sub(g.number(MAX_SPLIT), parts);
                let complaint = format!(
                    "a correlation time must be at least {STEPS_PER_CORRELATION} dt/{MAX_SPLIT}, but {} is",
                    time_item.key
                );
                self.requirements.push(Requirement { margin, complaint, quantity: time });
            }
            *dt = g.div(*dt, g.binary(Binary::Min, parts, g.number(MAX_SPLIT)));
        }
        let position = scope.state_names().component(&item.name, item)? - 2 * system.state.coordinates.len();
        let driver = g.symbol(&format!("{}_white", item.name));
        let kick = g.mul(g.unary(Unary::Sqrt, g.div(g.number(2.0), time)), driver);
        system.rates[position] = g.sub(kick, g.div(system.state.first_order[position], time));
        system.state.white_noises.push(driver);
        Ok(driver)
    }

    /// The fluctuation-dissipation theorem: the forces have the covariance 2 kT Γ. Returns their white noises.
    fn add_thermal(
        &mut self,
        scope: Scope,
        root: &Item,
        item: &Item,
        system: &mut System,
        solver: &Solver,
    ) -> Result<Vec<(String, Expr)>> {
        let g = scope.graph;
        let no_dissipation = || {
            item.error("a temperature acts through `dissipation`, and there is none: add it, as in dissipation = \"c*x'^2/2\"")
        };
        let dissipation_item = system::table(root)?.get("dissipation").ok_or_else(no_dissipation)?;
        let unheated = system.clone();
        let scope = scope.with_energies(&unheated);
        let dissipation = scope.number(dissipation_item)?;
        let temperature = scope.without_velocities(item)?;
        self.requirements.extend(scope.non_negative(item, "a temperature", temperature)?);
        let friction = FrictionMatrix::of(g, system, dissipation).ok_or_else(|| {
            dissipation_item.error("with a `temperature`, this must be quadratic in the velocities: put other friction in `forces`")
        })?;
        let names = &scope.state_names().coordinates;
        let columns =
            friction.columns(g, |e| scope.folded_value(e), solver.precision.rounding()).map_err(|k| {
                let name = &names[k].name;
                dissipation_item.error(format!(
                    "with a `temperature`, this must never be negative, but it can be as `{name}` moves"
                ))
            })?;
        if columns.is_empty() {
            return Err(no_dissipation());
        }

        let mut others = unheated.clone();
        others.add_dissipation(g, g.neg(dissipation));
        let damps = |k: &usize| {
            !system.ignores(g, scope.ensemble.fold(g, others.forces[*k]), system.state.velocities[*k])
        };
        if let Some(k) = (0..names.len()).find(damps) {
            self.warnings.push(item.describe(&format!(
                "a force on `{}` depends on its velocity and is not in `dissipation`, so it has no thermal noise, and the motion will not take this temperature",
                names[k].name
            )));
        }
        let strength = g.unary(Unary::Sqrt, g.scale(2.0, temperature));
        let mut sources = Vec::new();
        for column in columns {
            let name = &names[column.coordinate].name;
            let symbol = g.symbol(&format!("thermal_{name}"));
            for (force, factor) in system.forces.iter_mut().zip(column.factors) {
                *force = g.add(*force, g.mul(g.mul(strength, factor), symbol));
            }
            system.state.white_noises.push(symbol);
            sources.push((format!("temperature.{name}.path"), symbol));
        }
        Ok(sources)
    }
}

/// A warning for each event that makes use of hits which multiply as the step shrinks.
pub fn warnings(scope: Scope, root: &Item, problem: &Problem) -> Vec<String> {
    let mut warnings = Vec::new();
    for (k, item) in root.section("events").unwrap_or_default().iter().enumerate() {
        let event = &problem.events[k];
        let is_counted = scope.symbols.hit_counts().contains_key(&event.name) && event.stop != Some(1);
        if (is_counted || event.record > 1 || event.stop > Some(1)) && problem.has_endless_hits(k) {
            warnings.push(item.describe_key(
                "white noise passes this threshold back and forth at every scale, so the hits after the first depend on `dt`: \
                 use two thresholds that switch one of `modes`",
            ));
        } else if problem.has_doubtful_direction(k) {
            warnings.push(item.describe_key(
                "white noise passes a threshold both ways at once, so hits in one `direction` depend on `dt`, unless the path comes from the other side",
            ));
        }
    }
    warnings
}

/// A path that is put back on a rough threshold passes it again at once.
pub fn check_resets(root: &Item, problem: &Problem) -> Result<()> {
    for (k, item) in root.section("events")?.iter().enumerate() {
        if !problem.noise.is_empty()
            && problem.events[k].stop != Some(1)
            && problem.sets_onto_rough_threshold(k)
        {
            return Err(item.key_error(
                "this leaves the state on a threshold that white noise passes again at once: `set` it away from there. \
                 For a reflecting wall at x = 0, mirror the drift as sign(x)*f(abs(x)), and read abs(x)",
            ));
        }
    }
    Ok(())
}

/// A path has no derivative where white noise decides when something happens, or what it does.
pub fn check_tangents(root: &Item, problem: &Problem, has_derivatives: bool) -> Result<()> {
    let g = &*problem.graph;
    let noise = &problem.noise;
    let remedy = "so there are no exponents or derivatives; noise with a correlation time has them";
    let components = problem.ode.components();
    for (k, item) in root.section("events")?.iter().enumerate() {
        let event = &problem.events[k];
        let is_rough = problem.is_rough_event(k);
        let is_timed = matches!(event.trigger, Trigger::Every(_));
        let sets_rough = event.set.iter().any(|&(component, value)| {
            noise.is_rough(g, components[component]) || noise.is_rough(g, problem.fold(value))
        });
        if is_rough && (!event.set.is_empty() || (has_derivatives && event.stop.is_some())) {
            return Err(item.error(format!("white noise decides when this happens, {remedy}")));
        } else if sets_rough && !is_timed {
            return Err(item.error(format!("white noise moves what this sets, {remedy}")));
        }
    }
    let layout = problem.ode.layout();
    let rates = system::first_order_states(system::table(root)?)?.len();
    let stated = &components[..layout.velocities().end + rates];
    if !problem.ode.laws().is_empty() && stated.iter().any(|&component| noise.is_rough(g, component)) {
        let item = cause(root).unwrap_or(root);
        return Err(item.error(format!("white noise acts beside contact, dry friction or a relay, {remedy}")));
    }
    for measure in problem.measures.iter().filter(|measure| has_derivatives && measure.reduction.is_extreme())
    {
        if let Some(item) = root.get("measure").and_then(|table| table.get(&measure.name))
            && noise.is_rough(g, problem.fold(measure.expr))
        {
            return Err(item
                .error("white noise moves this, so its extreme lies between steps and gets no derivative"));
        }
    }
    Ok(())
}
