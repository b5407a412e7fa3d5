//! Makes the problem whose trajectories are legs. Its table has a leg's parameters, state, duration and blind time.

use std::sync::Arc;

use super::{Ending, Specification};
use crate::expr::{Binary, Expr, ExprMap, Graph};
use crate::problem::{Event, Problem, Saving, Stepping, Trigger};
use crate::sampling::{Ensemble, Source, Varied};
use crate::study::OpenMotion;
use crate::variation;

/// A leg that needs more steps has gone astray, and would hold up all the others.
const MAX_STEPS: u32 = 200_000;

pub struct Built {
    pub problem: Problem,
    pub stop: Option<usize>,
    pub recorder: Option<usize>,
    /// Column by column.
    pub jacobian: Vec<Expr>,
}

/// The symbols of a leg's own inputs.
struct LegSymbols {
    state: Vec<Expr>,
    duration: Expr,
    blind_time: Expr,
}

pub fn build(motion: &OpenMotion, specification: &Specification) -> Built {
    let mut problem = motion.problem.most_accurate(specification.rtol);
    let g = &*problem.graph.clone();
    let names = &problem.state_names()[problem.ode.layout().own()];
    let leg = LegSymbols {
        state: names.iter().map(|name| g.symbol(&format!("{name}_from"))).collect(),
        duration: g.symbol("duration"),
        blind_time: g.symbol("blind_time"),
    };
    problem.ensemble = ensemble(motion, &leg);
    problem.requirements.clear();
    problem.solver.angles.clear();
    let has_clock = problem.events.iter().any(|event| matches!(event.trigger, Trigger::Every(_)));
    if !motion.reads_time && !has_clock {
        // A late start would round short times.
        problem.solver.start = g.number(0.0);
    }
    problem.solver.until = g.add(problem.solver.start, leg.duration);

    let has_jacobian = !(specification.by_components.is_empty() && specification.by_parameters.is_empty());
    let section = match specification.ending {
        Ending::Hit { event, .. } => Some(event),
        Ending::Time => None,
    };
    set_starts(&mut problem, &leg, section);
    // The other events only cost time.
    let acts = |k: usize| section == Some(k) || motion.problem.events[k].cuts_steps();
    problem.events =
        (0..problem.events.len()).filter(|&k| acts(k)).map(|k| problem.events[k].clone()).collect();
    let mut stop = None;
    let mut recorder = None;
    if let Ending::Hit { event, count } = specification.ending {
        let event = (0..event).filter(|&k| acts(k)).count();
        stop = Some(end_at_hit(&mut problem, &leg, event, count));
        if !has_jacobian {
            problem.events[event].record = count as usize;
            recorder = Some(event);
        }
    }
    if let Some(intervals) = specification.intervals {
        problem.saving = Some(Saving::Every(g.div(g.abs(leg.duration), g.number(intervals.into()))));
    }

    problem.ignore_laps();
    problem.freeze_switches(has_jacobian);
    let parameters = motion.parameter_symbols();
    let mut shifts: Vec<Expr> = specification.by_components.iter().map(|&k| leg.state[k]).collect();
    shifts.extend(specification.by_parameters.iter().map(|&k| parameters[k]));
    let jacobian = variation::add_end_derivatives(&mut problem, &shifts, stop);
    variation::complete(&mut problem);
    set_tolerances(&mut problem, specification);
    Built { jacobian: g.substitute_all(&jacobian, &problem.ensemble.fixed), problem, stop, recorder }
}

/// The parameters and the leg are columns of a table. An input that the motion does not depend on is given a value.
fn ensemble(motion: &OpenMotion, leg: &LegSymbols) -> Ensemble {
    let g = &*motion.problem.graph;
    let stated = &motion.problem.ensemble;
    let parameters = motion.parameter_symbols();
    let mut ensemble = Ensemble { fixed: stated.fixed.clone(), ..Ensemble::default() };
    let tabled = [&parameters[..], &leg.state, &[leg.duration, leg.blind_time]].concat();
    for (k, &symbol) in tabled.iter().enumerate() {
        let name = g.name(symbol).unwrap_or_default();
        ensemble.varied.push(Varied { name, symbol, source: Source::Column(k), is_shown: false });
    }
    let mut row = motion.typical_parameters();
    row.extend(leg.state.iter().map(|_| 0.0).chain([1.0, 0.0]));
    ensemble.table = Arc::new(row.into_iter().map(|value| vec![value]).collect());

    for input in stated.varied.iter().filter(|input| !parameters.contains(&input.symbol)) {
        if motion.read.contains(&input.symbol) {
            ensemble.varied.push(Varied { is_shown: false, ..input.clone() });
        } else {
            ensemble.fixed.insert(input.symbol, g.number(0.0));
        }
    }
    ensemble
}

/// A leg from a crossing begins with that event's `set`. Any leg begins on the constraints.
fn set_starts(problem: &mut Problem, leg: &LegSymbols, section: Option<usize>) {
    let g = &*problem.graph.clone();
    let components = problem.ode.components();
    for (k, &value) in leg.state.iter().enumerate() {
        problem.ode.set_start(k, value);
    }
    problem.restart_law_modes();
    let mut given: ExprMap<Expr> =
        components.iter().copied().zip(problem.ode.starts().iter().copied()).collect();
    given.insert(problem.ode.time(), problem.solver.start);

    let mut start = given.clone();
    if let Some(section) = section {
        let event = &problem.events[section];
        if matches!(event.trigger, Trigger::Crossing { .. }) {
            start.extend(event.set.iter().map(|&(k, value)| (components[k], g.substitute(value, &given))));
        }
        keep_conditions_from_refiring(problem, &given);
    }
    let mut values: Vec<Expr> = components.iter().map(|component| start[component]).collect();
    if !problem.ode.system().constraints.is_empty() {
        values = problem.folded_system().onto_constraints(g, &start).0;
    }
    for (k, name) in problem.state_names().iter().enumerate().take(leg.state.len()) {
        let value = problem.ensemble.precompute(g, &format!("{name}_begins"), values[k]);
        problem.ode.set_start(k, value);
    }
    problem.restart_law_modes();
}

/// A `when` fires at the start if it holds there. But one that holds at the hit has fired before, so its `set` must do nothing.
fn keep_conditions_from_refiring(problem: &mut Problem, at_hit: &ExprMap<Expr>) {
    let g = &*problem.graph;
    let is_kick = |event: &Event| matches!(event.trigger, Trigger::Every(_)) && event.role.is_reported();
    if problem.events.iter().any(|event| is_kick(event) && event.is_impact()) {
        // The state at the hit is the one after the kick, which may have made the condition true.
        return;
    }
    let components = problem.ode.components();
    let is_start = g.binary(Binary::LessEqual, problem.ode.time(), problem.solver.start);
    for event in &mut problem.events {
        let Trigger::When(condition) = event.trigger else { continue };
        let has_fired = g.and(is_start, g.substitute(condition, at_hit));
        for (k, value) in &mut event.set {
            *value = g.select(has_fired, components[*k], *value);
        }
    }
}

/// Returns the position of the event that stops the leg.
fn end_at_hit(problem: &mut Problem, leg: &LegSymbols, event: usize, count: u32) -> usize {
    let g: &Graph = &problem.graph.clone();
    let start = problem.solver.start;
    let has_impacts = problem.has_impacts();
    let section = &mut problem.events[event];
    section.stop = Some(count);
    let Trigger::Every(period) = section.trigger else {
        section.after = Some(g.add(start, leg.blind_time));
        if count == 1 {
            section.set.clear();
        }
        return event;
    };
    // A controller takes no sample at the end of a run, so the run must last longer.
    problem.solver.until = g.add(start, g.scale(f64::from(count + 1), period));
    if !has_impacts {
        return event;
    }
    let last = Event { name: format!("{}_over", section.name), set: Vec::new(), ..section.clone() };
    section.stop = None;
    problem.events.push(last);
    problem.events.len() - 1
}

fn set_tolerances(problem: &mut Problem, specification: &Specification) {
    let Stepping::Adaptive { atol, .. } = &mut problem.solver.stepping else { return };
    *atol = 0.1 * specification.rtol;
    let own = problem.ode.layout().own().len();
    let (sizes, changes) = specification.sizes.split_at(own);
    let shifts = specification.by_components.iter().map(|&k| sizes[k]).chain(changes.iter().copied());
    let mut scales = sizes.to_vec();
    scales.resize(problem.ode.layout().len(), 1.0);
    for (tangent, shift) in problem.ode.copies.iter().zip(shifts) {
        for (scale, size) in scales[tangent.first..].iter_mut().zip(sizes) {
            *scale = size / shift;
        }
    }
    problem.solver.scales = scales;
    problem.solver.max_steps = Some(MAX_STEPS);
}
