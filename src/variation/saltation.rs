//! How a tangent vector passes through an event. A neighbouring trajectory meets the surface a little sooner or later,
//! and meanwhile moves under the other side's flow. The saltation matrix accounts for that delay.

use super::copies::{Component, add_component, along};
use crate::expr::{Binary, Branching, Expr, ExprMap, ExprSet, Graph, Node, Unary};
use crate::ode::StateCopy;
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
    pub fn add(problem: &mut Problem, input_changes: &ExprMap<Expr>) -> Option<Self> {
        if problem.is_map()
            || (problem.ode.laws().is_empty() && !impacts_can_fire_events(problem, input_changes))
        {
            return None;
        }
        let g = &*problem.graph.clone();
        let latest_delay = add_component(problem, "latest_delay", g.number(0.0));
        let latest_impact = add_component(problem, "latest_impact", problem.solver.start);
        let age = g.abs(g.sub(problem.ode.time(), latest_impact.symbol));
        let is_now = g.binary(Binary::LessEqual, age, problem.time_tolerance(problem.ode.time()));
        Some(Self {
            latest_delay,
            latest_impact,
            value: g.select(is_now, latest_delay.symbol, g.number(0.0)),
        })
    }
}

/// A `set` can make a condition true, and the jump at a corner of the Lagrangian can be a crossing too.
fn can_be_fired_by_an_impact(problem: &Problem, event: &Event) -> bool {
    match event.trigger {
        Trigger::When(_) => true,
        Trigger::Crossing { .. } => {
            problem.flip().is_some_and(|flip| flip.has_corners) || problem.ode.laws().has_contacts()
        }
        Trigger::Jump(_) => true,
        Trigger::Every(_) | Trigger::Switch(_) => false,
    }
}

fn impacts_can_fire_events(problem: &Problem, input_changes: &ExprMap<Expr>) -> bool {
    let g = &*problem.graph;
    let events = &problem.events;
    let can_be_read = |k: &usize| problem.ode.layout().own().contains(k) || problem.hit_counts.contains(k);
    let moves_state = |event: &Event| event.set.iter().any(|(k, _)| can_be_read(k));
    let can_be_late = |event: &Event| match event.trigger {
        Trigger::Every(period) => moves_state(event) && !g.is_zero(g.derivative(period, input_changes)),
        _ => moves_state(event),
    };
    let can_be_fired = |event: &Event| {
        can_be_fired_by_an_impact(problem, event) && (moves_state(event) || event.stop.is_some())
    };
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
        let (margin, gap) = match event.trigger {
            // A near enough neighbour hits at the same iterate.
            _ if self.problem.is_map() => return zero,
            Trigger::Every(period) => return self.delay_of_period(period, along),
            Trigger::Switch(_) => return self.delay_of_flip(along),
            Trigger::Jump(_) => return self.inherited.map_or(zero, |inherited| inherited.value),
            Trigger::When(condition) => (margin_of(g, condition), margin_of(g, condition)),
            Trigger::Crossing { value, modulo: None, .. } => (value, value),
            Trigger::Crossing { value, modulo: Some(modulo), .. } => {
                let turns = g.div(value, modulo);
                (turns, g.sub(turns, g.nearest(turns)))
            }
        };
        let mut delay = match self.inherited {
            Some(inherited) if can_be_fired_by_an_impact(self.problem, event) => inherited.value,
            _ => zero,
        };
        // A margin that jumps over zero does so where a switch inside it changes branch.
        for (_, node) in g.switches(&[margin], &self.problem.ode.moving(g)) {
            delay = match g.branching(node).filter(|_| g.is_jump(node)) {
                Some(Branching::Sign(argument)) => self.delay_if_on(argument, argument, along, delay),
                Some(Branching::Floor(argument)) => {
                    self.delay_if_on(argument, g.sub(argument, g.nearest(argument)), along, delay)
                }
                Some(Branching::Step(..)) | None => delay,
            };
        }
        delay = self.delay_if_on(margin, gap, along, delay);
        if event.stop.is_some() && event.set.is_empty() {
            delay = g.select(self.comes_to_rest(margin, gap), g.number(f64::NAN), delay);
        }

        // A condition that holds when its `after` comes fires then, however near its surface is.
        let opening = event.after.unwrap_or(solver.start);
        let tolerance =
            g.scale(8.0 * solver.precision.rounding(), g.add(g.abs(opening), g.abs(solver.start)));
        let is_after_opening = g.less(tolerance, g.abs(g.sub(self.problem.ode.time(), opening)));
        g.select(is_after_opening, delay, zero)
    }

    /// Whether a root in the equations brings the margin to rest on its surface, as in a tank that has drained. The
    /// delay is then 0/0, and the steps' errors are all that is left of it.
    fn comes_to_rest(&self, margin: Expr, gap: Expr) -> Expr {
        let g = &*self.problem.graph;
        let moving = self.problem.ode.moving(g);
        let rate = g.derivative(margin, self.flow);
        let is_root =
            |part: Expr| matches!(g.node(part), Node::Unary(Unary::Sqrt, _) | Node::Binary(Binary::Pow, ..));
        let can_jump = g.switches(&[margin], &moving).iter().any(|&(_, node)| g.is_jump(node))
            || self.problem.events.iter().any(|event| event.is_impact() && event.role.is_stated());
        if can_jump || !g.dependents(&[rate], &moving).into_iter().any(is_root) {
            return g.number(0.0);
        }
        let braking = g.abs(g.mul(gap, g.derivative(rate, self.flow)));
        g.any([g.not(g.is_nonzero(rate)), g.less(g.scale(0.1, g.power(rate, 2)), braking)])
    }

    /// The delay of a margin whose `gap` from its surface is within rounding, and `otherwise` elsewhere.
    fn delay_if_on(&self, margin: Expr, gap: Expr, along: &ExprMap<Expr>, otherwise: Expr) -> Expr {
        let g = &*self.problem.graph;
        let solver = &self.problem.solver;
        let rate = g.derivative(margin, self.flow);
        let moving: Vec<Expr> = self.flow.keys().copied().collect();
        let step = match solver.stepping {
            Stepping::Fixed { dt } => dt,
            Stepping::Adaptive { .. } => g.scale(1.0 / 32.0, g.sub(solver.until, solver.start)),
        };
        let noise = g.add(g.sensitivity(margin, &moving), g.abs(g.mul(rate, step)));
        let is_on_surface = g.less(g.abs(gap), g.scale(ON_SURFACE * solver.precision.rounding(), noise));
        // A state that stands still was put on the surface, and did not cross it.
        let has_crossed = g.and(is_on_surface, g.is_nonzero(rate));
        g.select(has_crossed, g.neg(g.div(g.derivative(margin, along), rate)), otherwise)
    }

    /// The `k`th period is late by `k` times the change of the period. Between periods, nothing is late.
    fn delay_of_period(&self, period: Expr, along: &ExprMap<Expr>) -> Expr {
        let problem = self.problem;
        let g = &*problem.graph;
        let change = g.derivative(period, along);
        if g.is_zero(change) {
            return change;
        }
        let since_start = g.sub(problem.ode.time(), problem.solver.start);
        let count = g.nearest(g.div(since_start, period));
        let tolerance = g.add(problem.time_tolerance(problem.ode.time()), g.scale(2e-9, period));
        let is_due = g.less(g.abs(g.sub(since_start, g.mul(count, period))), tolerance);
        g.select(is_due, g.mul(count, change), g.number(0.0))
    }

    /// The delay of the switch that has an exit. At a mere kink it would only multiply rounding errors.
    fn delay_of_flip(&self, along: &ExprMap<Expr>) -> Expr {
        let problem = self.problem;
        let g = &*problem.graph;
        let mut delay = g.number(0.0);
        let switches = problem.ode.switches.iter().filter(|switch| switch.can_jump);
        for (argument, is_crossed) in switches
            .map(|switch| (switch.argument(), problem.is_crossed(switch)))
            .chain(problem.law_margins())
        {
            let change = g.derivative(argument, along);
            if !g.is_zero(change) {
                let rate = g.derivative(argument, self.flow);
                delay = g.select(g.and(is_crossed, g.is_nonzero(rate)), g.neg(g.div(change, rate)), delay);
            }
        }
        delay
    }

    /// The delay as it is seen just after the hit, when the clauses about what the hit changed no longer hold.
    pub fn delay_after(&self, event: &Event, along: &ExprMap<Expr>) -> Expr {
        let Trigger::When(condition) = event.trigger else { return self.delay(event, along) };
        let components = self.problem.ode.components();
        let changed = event.set.iter().map(|&(k, _)| components[k]).collect();
        let lasting = clauses_free_of(&self.problem.graph, condition, &changed).unwrap_or(condition);
        self.delay(&Event { trigger: Trigger::When(lasting), ..event.clone() }, along)
    }

    /// What the event sets a tangent vector's components to. With the event's map R, the flow f and the delay τ, that
    /// is `DR v + (DR f - f∘R) τ`.
    fn jump(&self, event: &Event, tangent: &StateCopy) -> Vec<(usize, Expr)> {
        let g = &*self.problem.graph;
        let ode = &self.problem.ode;
        let own = ode.own_components();
        let along = along(ode, tangent);
        let delay = self.delay(event, &along);
        let state_after = self.problem.after_event(event, &own);
        let rates: Vec<Expr> = own.iter().map(|&part| g.derivative(part, self.flow)).collect();
        let flow_after = self.problem.after_event(event, &rates);
        let mapped_tangent = g.derivatives(&state_after, &along);
        let mapped_flow = g.derivatives(&state_after, self.flow);

        let mut assignments = Vec::new();
        for k in 0..own.len() {
            let drift = g.mul(g.sub(mapped_flow[k], flow_after[k]), delay);
            assignments.push((tangent.first + k, g.add(mapped_tangent[k], drift)));
        }
        let components = ode.components();
        assignments.retain(|&(k, value)| value != components[k]);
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
        if problem.events[k].is_impact() {
            let jump = Saltation { problem, flow, inherited }.jump(&problem.events[k], tangent);
            problem.events[k].set.extend(jump);
        }
    }
}
