//! How a tangent vector passes through an event. A neighbouring trajectory meets the surface a
//! little sooner or later, and meanwhile moves under the other side's flow (the saltation matrix).

use super::{blur, projection};
use crate::expr::{Binary, Expr, ExprMap, Node, Unary};
use crate::problem::control::MOST_PROJECTIONS;
use crate::problem::{Companion, Event, Problem, Stepping, Trigger, margin_of};

/// A `when` this many rounding errors from its surface fired for another reason, such as the start.
const ON_SURFACE: f64 = 1024.0;

/// A `when` that an impact makes true is as late as that impact, so a tangent notes its latest delay.
#[derive(Clone, Copy)]
pub struct Lag {
    /// The component that holds the delay. The next holds the time of its impact.
    first: usize,
    /// The delay at that instant, and zero after it.
    pub delay: Expr,
}

impl Lag {
    /// `None` if no impact that can be late could fire another event.
    pub fn add(problem: &mut Problem) -> Option<Self> {
        let is_cause = |event: &Event| !event.set.is_empty() && !matches!(event.trigger, Trigger::Every(_));
        let is_effect = |event: &Event| {
            matches!(event.trigger, Trigger::When(_)) && (event.stop.is_some() || !event.set.is_empty())
        };
        let events = || problem.events.iter().enumerate();
        if !events()
            .any(|(k, cause)| is_cause(cause) && events().any(|(j, effect)| j != k && is_effect(effect)))
        {
            return None;
        }
        let (g, time) = (problem.graph.clone(), problem.system.state.time);
        let (first, delay) = problem.add_component("latest_delay", g.number(0.0));
        let (_, instant) = problem.add_component("latest_impact", problem.solver.start);
        let is_now = g.binary(Binary::LessEqual, g.unary(Unary::Abs, g.sub(time, instant)), blur(problem));
        Some(Self { first, delay: g.select(is_now, delay, g.number(0.0)) })
    }
}

pub struct Crossings<'a> {
    pub problem: &'a Problem,
    pub flow: &'a ExprMap<Expr>,
    pub lag: Option<Lag>,
}

impl Crossings<'_> {
    /// How much later the neighbour meets the event's surface. Off it, only an impact can have fired it late.
    pub fn delay(&self, event: &Event, along: &ExprMap<Expr>) -> Expr {
        let (g, solver) = (&*self.problem.graph, &self.problem.solver);
        let (zero, abs) = (g.number(0.0), |e| g.unary(Unary::Abs, e));
        let (margin, gap) = match event.trigger {
            Trigger::Every(_) => return zero,
            Trigger::When(condition) => (margin_of(g, condition), margin_of(g, condition)),
            Trigger::Crossing { value, modulo: None, .. } => (value, value),
            Trigger::Crossing { value, modulo: Some(modulo), .. } => {
                let turns = g.div(value, modulo);
                (turns, g.sub(turns, g.unary(Unary::Floor, g.add(turns, g.number(0.5)))))
            }
        };
        let rate = g.derivative(margin, self.flow);
        let moving: Vec<Expr> = self.flow.keys().copied().collect();
        let step = match solver.stepping {
            Stepping::Fixed { dt } => dt,
            Stepping::Adaptive { .. } => g.scale(1.0 / 32.0, g.sub(solver.until, solver.start)),
        };
        let (rounding, noise) =
            (solver.precision.rounding(), g.add(g.sensitivity(margin, &moving), abs(g.mul(rate, step))));
        let is_on = g.binary(Binary::Less, abs(gap), g.scale(ON_SURFACE * rounding, noise));
        // A condition that holds when its time comes fires then, however near its surface is.
        let (opening, time) = (event.after.unwrap_or(solver.start), self.problem.system.state.time);
        let is_later = g.binary(
            Binary::Less,
            g.scale(8.0 * rounding, g.add(abs(opening), abs(solver.start))),
            abs(g.sub(time, opening)),
        );
        let inherited = match (&event.trigger, self.lag) {
            (Trigger::When(_), Some(lag)) => lag.delay,
            _ => zero,
        };
        // What stands still was put on the surface, and did not cross it.
        let has_crossed = g.binary(Binary::And, is_on, g.binary(Binary::Less, zero, abs(rate)));
        let own = g.neg(g.div(g.derivative(margin, along), rate));
        g.select(is_later, g.select(has_crossed, own, inherited), zero)
    }

    /// The same just after the hit, when the clauses about what it has changed no longer hold.
    pub fn delay_after(&self, event: &Event, along: &ExprMap<Expr>) -> Expr {
        let (g, components) = (&*self.problem.graph, self.problem.system.state.components());
        let Trigger::When(condition) = event.trigger else { return self.delay(event, along) };
        let (changed, mut pending, mut lasting) =
            (event.set.iter().map(|&(k, _)| components[k]).collect(), vec![condition], None);
        while let Some(clause) = pending.pop() {
            match g.node(clause) {
                Node::Binary(Binary::And, a, b) => pending.extend([a, b]),
                _ if g.dependents(&[clause], &changed).is_empty() => {
                    lasting = Some(lasting.map_or(clause, |others| g.binary(Binary::And, others, clause)))
                }
                _ => {}
            }
        }
        self.delay(&Event { trigger: Trigger::When(lasting.unwrap_or(condition)), ..event.clone() }, along)
    }

    /// `roots` as they are just after the event, and after the projection that follows it.
    pub fn after(&self, event: &Event, roots: &[Expr]) -> Vec<Expr> {
        let (g, system) = (&*self.problem.graph, &self.problem.system);
        let (components, n, mut roots) = (system.state.components(), system.forces.len(), roots.to_vec());
        if !(event.set.is_empty() || event.is_built_in)
            && let Some(projection) = projection(self.problem)
        {
            let moved = |parts: &[Expr], changes: &[Expr]| -> ExprMap<Expr> {
                parts.iter().zip(changes).map(|(&part, &change)| (part, g.add(part, change))).collect()
            };
            // Substitutions undo the order: the last that happens is made first.
            roots = g.substitute_all(&roots, &moved(&components[n..], &projection.impulses));
            let can_leave = event.set.iter().any(|&(k, _)| k < n);
            for _ in 0..if can_leave { MOST_PROJECTIONS } else { 0 } {
                roots = g.substitute_all(&roots, &moved(&components, &projection.shifts));
            }
        }
        g.substitute_all(&roots, &event.set.iter().map(|&(k, e)| (components[k], e)).collect())
    }

    /// What the event sets a tangent's components to.
    pub fn jump(&self, event: &Event, companion: &Companion) -> Vec<(usize, Expr)> {
        let (g, own, along) =
            (&*self.problem.graph, self.problem.own_components(), self.problem.along(companion));
        let (delay, new) = (self.delay(event, &along), self.after(event, &own));
        let later = self.after(event, &own.iter().map(|part| self.flow[part]).collect::<Vec<_>>());
        let (moved, carried) = (g.derivatives(&new, &along), g.derivatives(&new, self.flow));
        let time = self.problem.system.state.time;
        let noted = self.lag.into_iter().flat_map(|lag| [(lag.first, delay), (lag.first + 1, time)]);
        (0..own.len())
            .map(|k| (companion.first + k, g.add(moved[k], g.mul(g.sub(carried[k], later[k]), delay))))
            .chain(noted)
            .collect()
    }
}

/// Lets a tangent vector through every impact.
pub fn pass_through(problem: &mut Problem, flow: &ExprMap<Expr>, companion: &Companion, lag: Option<Lag>) {
    for k in 0..problem.events.len() {
        if !problem.events[k].set.is_empty() {
            let jump = Crossings { problem, flow, lag }.jump(&problem.events[k], companion);
            problem.events[k].set.extend(jump);
        }
    }
}
