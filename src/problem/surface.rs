//! The surfaces of `when` and `crossing` events, as a step is searched for them.

use std::collections::BTreeSet;
use std::f64::consts::TAU;

use super::watchlist::{Slopes, Watched};
use super::{Event, Problem, Role, Trigger};
use crate::expr::{Binary, Expr, ExprMap, ExprSet, Graph, Node, Unary};

/// Sizes, in rounding errors, below which an event's quantities mean nothing.
pub mod margins {
    /// A margin this small is on the surface.
    pub const ON_SURFACE: f64 = 8.0;
    /// A rate this small has no direction.
    pub const AT_REST: f64 = 16.0;
    /// A bounce this low is chatter.
    pub const CHATTER: f64 = 64.0;
    /// A time this close to the end of a step is at that end, unless that is more than the share [`MAX_TIE`] of the step.
    pub const TIE: f64 = 8.0;
    pub const MAX_TIE: f64 = 1.0 / 64.0;
    /// A cut that leaves less of a step than this share of the elapsed time is at its end. An f64 cannot tell the two apart.
    pub const SLIVER: f64 = 8.0 * f64::EPSILON;
}

/// What a `when` or `crossing` event passes through.
#[derive(Clone, Debug)]
pub struct Surface {
    pub event: usize,
    /// Zero, or with a modulo any whole number, on the surface; positive where a condition holds.
    pub margin: Watched,
    /// The whole number below the margin: 0 or -1 without a modulo.
    pub side: Expr,
    /// The side as a search sees it, which allows for the rounding of the time. It also needs the slopes.
    pub side_in_step: Expr,
    /// The symbol for the side last seen, which a margin of exactly zero keeps.
    pub last_side: Expr,
    /// The whole number nearest the margin: 0 without a modulo.
    pub level: Expr,
    pub is_periodic: bool,
    /// Whether white noise moves the margin. A search then heeds it only in a step that ends on another side, and
    /// [`Bridges`](super::Bridges) decide on all other steps.
    pub is_rough: bool,
    /// Whether a motion that a step in the potential reflects here has only touched the surface, and makes no hit.
    pub needs_passage: bool,
    /// Whether it is a condition on a contact's gap, which goes on holding if the contact lasts.
    pub is_on_a_contact: bool,
    /// The margins whose turning points may hide two transitions inside one piece of a step.
    pub turning: Vec<Watched>,
    /// How much rounding the state, or the time, moves the margin, in rounding errors.
    pub state_noise: Expr,
    pub time_noise: Expr,
    /// The same for the margin's rate.
    pub rate_noise: Expr,
}

impl Surface {
    pub fn can_tie_with_a_step(&self) -> bool {
        self.side_in_step != self.side
    }
}

/// `None` unless the event has a surface.
pub(super) fn surface(problem: &Problem, index: usize, slopes: &Slopes) -> Option<Surface> {
    let event = &problem.events[index];
    let watch = |value: Expr| slopes.watch(value);
    let g = &*problem.graph;
    let state = &problem.ode.system().state;
    let zero = g.number(0.0);
    let below = g.number(-1.0);
    let last_side = g.symbol(&format!("{}_side", event.name));
    let margin;
    let side;
    let mut level = zero;
    let mut stops = SubMargins::default();
    match event.trigger {
        Trigger::Every(_) | Trigger::Switch(_) | Trigger::Jump(_) => return None,
        Trigger::When(condition) => {
            let condition = problem.fold(condition);
            stops = sub_margins(g, condition, event.stop != Some(1));
            margin = margin_of(g, condition);
            side = g.select(condition, zero, below);
        }
        Trigger::Crossing { value, modulo: None, .. } => {
            margin = problem.fold(value);
            let unless_positive = g.select(g.binary(Binary::Less, margin, zero), below, last_side);
            side = g.select(g.binary(Binary::Less, zero, margin), zero, unless_positive);
            stops.zeros = branches(g, margin);
            stops.turning = [&stops.zeros[..], &[margin]].concat();
        }
        Trigger::Crossing { value, modulo: Some(modulo), .. } => {
            margin = problem.fold(g.div(value, g.unary(Unary::Abs, modulo)));
            level = g.unary(Unary::Floor, g.add(margin, g.number(0.5)));
            side = g.unary(Unary::Floor, margin);
            stops.turning = vec![margin];
        }
    }
    stops.zeros.extend(problem.around_laps(margin));
    let margin = watch(margin);
    let mut side_in_step = side;
    if can_tie_with_a_step(problem, event, margin.value) {
        let ahead = g.add(margin.value, slopes.shift(margin.rate));
        let unless_positive = g.select(g.less(ahead, zero), below, side);
        let seen = if level == zero {
            g.select(g.less(zero, ahead), zero, unless_positive)
        } else {
            g.unary(Unary::Floor, ahead)
        };
        let is_returning = g.less(zero, g.mul(g.sub(last_side, seen), margin.rate));
        let is_near =
            slopes.is_within_tie(g.sub(margin.value, level), margin.rate, slopes.is_continuous(margin.value));
        side_in_step = g.select(g.and(is_returning, is_near), last_side, seen);
    }
    let mut turning: Vec<Watched> = stops.turning.into_iter().map(watch).collect();
    // The search stops wherever a rate changes sign, so a zero is watched as a rate.
    turning.extend(stops.zeros.into_iter().map(|rate| Watched { value: zero, rate }));
    let is_rough = problem.noise.is_rough(g, margin.value);
    turning.retain(|watched| !g.is_zero(watched.rate) && !is_rough);
    // Of a winding angle only the remainder is rounded.
    let winding: Vec<Expr> = problem.solver.angles.iter().map(|&k| state.components()[k]).collect();
    let plain: Vec<Expr> = state.components().into_iter().filter(|c| !winding.contains(c)).collect();
    let remainder_noise = |&angle: &Expr| g.scale(TAU, g.unary(Unary::Abs, g.partial(margin.value, angle)));
    Some(Surface {
        event: index,
        margin,
        side,
        side_in_step,
        last_side,
        level,
        is_periodic: level != zero,
        is_rough,
        needs_passage: g.depends_on(&[margin.value], &state.coordinates) && !holds_on_surface(g, event),
        is_on_a_contact: matches!(event.trigger, Trigger::When(_)) && shares_a_gap(problem, margin.value),
        turning,
        state_noise: g.add(g.sensitivity(margin.value, &plain), g.sum(winding.iter().map(remainder_noise))),
        time_noise: g.sensitivity(margin.value, &[state.time]),
        rate_noise: g.sensitivity(margin.rate, &slopes.components),
    })
}

fn shares_a_gap(problem: &Problem, margin: Expr) -> bool {
    let g = &*problem.graph;
    let gaps: Vec<Expr> =
        problem.ode.laws().all.iter().filter(|law| law.is_normal()).map(|law| law.argument).collect();
    let coordinates = problem.ode.system().state.coordinates.iter().copied();
    g.depends_on(&[margin], &coordinates.filter(|&q| g.depends_on(&gaps, &[q])).collect::<Vec<_>>())
}

fn holds_on_surface(g: &Graph, event: &Event) -> bool {
    let Trigger::When(condition) = event.trigger else { return false };
    g.reachable(&[condition]).iter().any(|(_, node)| matches!(node, Node::Binary(Binary::LessEqual, ..)))
}

/// Whether a hit can coincide with the end of a step, and the next step begin a rounding error back across the surface.
/// That takes a clock or a projection. A surface that its own event rebounds from is tracked by [`Contact`](super::Contact).
fn can_tie_with_a_step(problem: &Problem, event: &Event, margin: Expr) -> bool {
    let g = &*problem.graph;
    let layout = problem.ode.paired_layout();
    let components = problem.ode.components();
    let changed_by = |event: &Event| -> Vec<Expr> { event.set.iter().map(|&(k, _)| components[k]).collect() };
    let mut struck = changed_by(event);
    for (k, _) in event.set.iter().filter(|(k, _)| layout.velocities().contains(k)) {
        struck.push(components[k - layout.velocities().start]);
    }
    let is_reset = |other: &&Event| other.role == Role::User && matches!(other.trigger, Trigger::Every(_));
    let reset: Vec<Expr> = problem.events.iter().filter(is_reset).flat_map(changed_by).collect();
    let can_double =
        event.stop != Some(1) && (g.depends_on(&[margin], &[problem.ode.time()]) || problem.is_projected());
    (can_double || g.depends_on(&[margin], &reset)) && !g.depends_on(&[margin], &struck)
}

/// A number that is positive where the condition holds: `or` is the larger, `and` the smaller.
pub fn margin_of(g: &Graph, condition: Expr) -> Expr {
    let mut margins = ExprMap::<Expr>::default();
    let of = |margins: &ExprMap<Expr>, e: Expr| {
        margins.get(&e).copied().unwrap_or_else(|| g.select(e, g.number(1.0), g.number(-1.0)))
    };
    for (e, node) in g.reachable(&[condition]) {
        let margin = match node {
            Node::Binary(Binary::Less | Binary::LessEqual, low, high) => g.sub(high, low),
            Node::Binary(Binary::Or, a, b) => g.binary(Binary::Max, of(&margins, a), of(&margins, b)),
            Node::Binary(Binary::And, a, b) => g.binary(Binary::Min, of(&margins, a), of(&margins, b)),
            Node::Unary(Unary::Not, a) => g.neg(of(&margins, a)),
            _ => continue,
        };
        margins.insert(e, margin);
    }
    of(&margins, condition)
}

/// The margins that a search must stop at, beside a surface's own.
#[derive(Default)]
struct SubMargins {
    /// It stops at the turning points of these.
    turning: Vec<Expr>,
    /// It stops at the zeros of these.
    zeros: Vec<Expr>,
}

/// Any clause of a condition can hold briefly, or lapse briefly, while another decides the margin of the whole.
/// The outermost `or` hides only lapses, which matter only to an event that can fire again.
fn sub_margins(g: &Graph, condition: Expr, can_refire: bool) -> SubMargins {
    let mut pending = vec![(condition, can_refire)];
    let mut seen = ExprSet::default();
    let mut turning = BTreeSet::new();
    let mut zeros = BTreeSet::new();
    while let Some((clause, lapses_matter)) = pending.pop() {
        if !seen.insert(clause) {
            continue;
        }
        match g.node(clause) {
            Node::Binary(Binary::Or, a, b) => pending.extend([(a, lapses_matter), (b, lapses_matter)]),
            Node::Binary(Binary::And, a, b) => {
                pending.extend([(a, true), (b, true)]);
                // A strict comparison is still false at its zero, so a window is also looked at in its middle.
                turning.insert(margin_of(g, clause));
            }
            Node::Unary(Unary::Not, a) => pending.push((a, true)),
            _ => {
                let margin = margin_of(g, clause);
                let parts = branches(g, margin);
                if lapses_matter && clause != condition {
                    zeros.insert(margin);
                }
                zeros.extend(&parts);
                turning.extend(parts);
                turning.insert(margin);
            }
        }
    }
    SubMargins { turning: Vec::from_iter(turning), zeros: Vec::from_iter(zeros) }
}

/// What the margin would be with each argument of a `min` or `max` in that function's place.
fn branches(g: &Graph, margin: Expr) -> Vec<Expr> {
    let choices = g
        .reachable(&[margin])
        .into_iter()
        .filter(|(_, node)| matches!(node, Node::Binary(Binary::Min | Binary::Max, ..)));
    choices
        .flat_map(|(e, node)| {
            node.operands().map(move |a| g.substitute(margin, &ExprMap::from_iter([(e, a)])))
        })
        .collect()
}
