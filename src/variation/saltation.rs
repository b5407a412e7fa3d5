//! How a tangent vector passes through an event. A neighbouring trajectory meets the surface a little sooner or later,
//! and meanwhile moves under the other side's flow. The saltation matrix accounts for that delay.

use super::copies::{Component, add_component, along};
use super::time_tolerance;
use crate::expr::{Binary, Expr, ExprMap, ExprSet, Graph, Node, Unary};
use crate::ode::StateCopy;
use crate::problem::control::MAX_PROJECTIONS;
use crate::problem::{Event, Problem, Stepping, Trigger, margin_of};

/// A `when` more than this many rounding errors from its surface fired for another reason, such as the start.
const ON_SURFACE: f64 = 1024.0;

/// A `when` that an impact makes true is as late as that impact, so a tangent vector notes its latest impact's delay.
#[derive(Clone, Copy)]
pub struct InheritedDelay {
    latest_delay: Component,
    latest_impact: Component,
    /// The delay at the instant of that impact, and zero afterwards.
    pub value: Expr,
}

impl InheritedDelay {
    /// `None` if no impact that can be late could fire another event.
    pub fn add(problem: &mut Problem) -> Option<Self> {
        if !impacts_can_fire_events(&problem.events) {
            return None;
        }
        let g = &*problem.graph.clone();
        let latest_delay = add_component(problem, "latest_delay", g.number(0.0));
        let latest_impact = add_component(problem, "latest_impact", problem.solver.start);
        let age = g.unary(Unary::Abs, g.sub(problem.ode.time(), latest_impact.symbol));
        let is_now = g.binary(Binary::LessEqual, age, time_tolerance(problem));
        Some(Self {
            latest_delay,
            latest_impact,
            value: g.select(is_now, latest_delay.symbol, g.number(0.0)),
        })
    }
}

fn impacts_can_fire_events(events: &[Event]) -> bool {
    let can_be_late = |event: &Event| !event.set.is_empty() && !matches!(event.trigger, Trigger::Every(_));
    let can_be_fired = |event: &Event| matches!(event.trigger, Trigger::When(_)) && event.cuts_steps();
    events.iter().enumerate().any(|(k, cause)| {
        can_be_late(cause) && events.iter().enumerate().any(|(j, effect)| j != k && can_be_fired(effect))
    })
}

pub struct Saltation<'a> {
    pub problem: &'a Problem,
    pub flow: &'a ExprMap<Expr>,
    pub inherited: Option<InheritedDelay>,
}

impl Saltation<'_> {
    /// How much later the neighbour meets the event's surface. Off the surface, only an impact can have fired it late.
    pub fn delay(&self, event: &Event, along: &ExprMap<Expr>) -> Expr {
        let g = &*self.problem.graph;
        let solver = &self.problem.solver;
        let zero = g.number(0.0);
        let abs = |e| g.unary(Unary::Abs, e);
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
        let rounding = solver.precision.rounding();
        let noise = g.add(g.sensitivity(margin, &moving), abs(g.mul(rate, step)));
        let is_on_surface = g.binary(Binary::Less, abs(gap), g.scale(ON_SURFACE * rounding, noise));

        // A condition that holds when its `after` comes fires then, however near its surface is.
        let opening = event.after.unwrap_or(solver.start);
        let tolerance = g.scale(8.0 * rounding, g.add(abs(opening), abs(solver.start)));
        let is_after_opening =
            g.binary(Binary::Less, tolerance, abs(g.sub(self.problem.ode.time(), opening)));
        let inherited = match (&event.trigger, self.inherited) {
            (Trigger::When(_), Some(inherited)) => inherited.value,
            _ => zero,
        };
        // A state that stands still was put on the surface, and did not cross it.
        let has_crossed = g.binary(Binary::And, is_on_surface, g.binary(Binary::Less, zero, abs(rate)));
        let own_delay = g.neg(g.div(g.derivative(margin, along), rate));
        g.select(is_after_opening, g.select(has_crossed, own_delay, inherited), zero)
    }

    /// The delay as it is seen just after the hit, when the clauses about what the hit changed no longer hold.
    pub fn delay_after(&self, event: &Event, along: &ExprMap<Expr>) -> Expr {
        let Trigger::When(condition) = event.trigger else { return self.delay(event, along) };
        let components = self.problem.ode.components();
        let changed = event.set.iter().map(|&(k, _)| components[k]).collect();
        let lasting = clauses_free_of(&self.problem.graph, condition, &changed).unwrap_or(condition);
        self.delay(&Event { trigger: Trigger::When(lasting), ..event.clone() }, along)
    }

    /// `roots` as they are just after the event, and after the projection that follows it.
    pub fn after(&self, event: &Event, roots: &[Expr]) -> Vec<Expr> {
        let g = &*self.problem.graph;
        let ode = &self.problem.ode;
        let layout = ode.layout();
        let components = ode.components();
        let mut roots = roots.to_vec();
        if !event.set.is_empty()
            && event.role.can_break_constraints()
            && let Some(projection) = ode.projection(g)
        {
            let moved = |parts: &[Expr], changes: &[Expr]| -> ExprMap<Expr> {
                parts.iter().zip(changes).map(|(&part, &change)| (part, g.add(part, change))).collect()
            };
            // Substitutions go in reverse: the last change that happens is substituted first.
            roots = g.substitute_all(&roots, &moved(&components[layout.velocities()], &projection.impulses));
            if event.set.iter().any(|(k, _)| layout.coordinates().contains(k)) {
                for _ in 0..MAX_PROJECTIONS {
                    roots = g.substitute_all(&roots, &moved(&components, &projection.shifts));
                }
            }
        }
        g.substitute_all(&roots, &event.set.iter().map(|&(k, e)| (components[k], e)).collect())
    }

    /// What the event sets a tangent vector's components to. With the event's map R, the flow f and the delay τ, that
    /// is `DR v + (DR f - f∘R) τ`.
    fn jump(&self, event: &Event, tangent: &StateCopy) -> Vec<(usize, Expr)> {
        let g = &*self.problem.graph;
        let ode = &self.problem.ode;
        let own = ode.own_components();
        let along = along(ode, tangent);
        let delay = self.delay(event, &along);
        let state_after = self.after(event, &own);
        let flow_after = self.after(event, &own.iter().map(|part| self.flow[part]).collect::<Vec<_>>());
        let mapped_tangent = g.derivatives(&state_after, &along);
        let mapped_flow = g.derivatives(&state_after, self.flow);

        let mut assignments = Vec::new();
        for k in 0..own.len() {
            let drift = g.mul(g.sub(mapped_flow[k], flow_after[k]), delay);
            assignments.push((tangent.first + k, g.add(mapped_tangent[k], drift)));
        }
        if let Some(inherited) = self.inherited {
            assignments.push((inherited.latest_delay.position, delay));
            assignments.push((inherited.latest_impact.position, ode.time()));
        }
        assignments
    }
}

/// The `and` of those clauses of a condition that use none of `symbols`, if there are any.
fn clauses_free_of(g: &Graph, condition: Expr, symbols: &ExprSet) -> Option<Expr> {
    let mut pending = vec![condition];
    let mut found = None;
    while let Some(clause) = pending.pop() {
        if let Node::Binary(Binary::And, a, b) = g.node(clause) {
            pending.extend([a, b]);
        } else if g.dependents(&[clause], symbols).is_empty() {
            found = Some(found.map_or(clause, |others| g.binary(Binary::And, others, clause)));
        }
    }
    found
}

/// Adds a tangent vector's jump to the `set` of every impact.
pub fn add_jumps(
    problem: &mut Problem,
    flow: &ExprMap<Expr>,
    tangent: &StateCopy,
    inherited: Option<InheritedDelay>,
) {
    for k in 0..problem.events.len() {
        if !problem.events[k].set.is_empty() {
            let jump = Saltation { problem, flow, inherited }.jump(&problem.events[k], tangent);
            problem.events[k].set.extend(jump);
        }
    }
}
