//! The expressions that a step is searched with: where events change sides, and where margins
//! and measures turn round.

use std::collections::BTreeSet;
use std::f64::consts::TAU;

use super::{Event, Problem, Trigger};
use crate::expr::{Binary, Expr, ExprMap, ExprSet, Graph, Node, Unary};

/// Sizes, in rounding errors, below which an event's quantities mean nothing.
pub mod margins {
    /// A margin this small is on the surface.
    pub const ON_SURFACE: f64 = 8.0;
    /// A rate this small has no direction.
    pub const AT_REST: f64 = 16.0;
    /// A bounce this low is chatter.
    pub const CHATTER: f64 = 64.0;
}

/// A quantity and its rate of change along the slopes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Watched {
    pub value: Expr,
    pub rate: Expr,
}

/// What a `when` or `crossing` event passes through.
#[derive(Clone, Debug)]
pub struct Surface {
    pub event: usize,
    /// Zero, or with a modulo any whole number, on the surface; positive where a condition holds.
    pub margin: Watched,
    /// The whole number below the margin: 0 or -1 without a modulo.
    pub side: Expr,
    /// The symbol for the side last seen, which a margin of exactly zero keeps.
    pub last_side: Expr,
    /// The whole number nearest the margin: 0 without a modulo.
    pub level: Expr,
    pub is_periodic: bool,
    /// The margins whose turning points may hide two transitions inside one piece of a step.
    pub turning: Vec<Watched>,
    /// How much rounding the state, or the time, moves the margin, in rounding errors.
    pub state_noise: Expr,
    pub time_noise: Expr,
    /// The same for the margin's rate.
    pub rate_noise: Expr,
}

/// Everything that is watched inside steps, with the fixed inputs folded in.
#[derive(Clone, Debug)]
pub struct Watchlist {
    /// Symbols for the change of time, and of each state component, per whole step.
    pub time_slope: Expr,
    pub slopes: Vec<Expr>,
    pub surfaces: Vec<Surface>,
    /// The measures that keep a largest value, by position.
    pub extremes: Vec<(usize, Watched)>,
    /// The rate, in radians, of the fastest angle inside any of these.
    pub fastest_angle: Expr,
}

impl Watchlist {
    pub fn new(problem: &Problem) -> Self {
        let g = &*problem.graph;
        let state = &problem.ode.system().state;
        let slope = |name: &String| g.symbol(&format!("{name}_slope"));
        let slopes: Vec<Expr> = problem.state_names().iter().map(slope).collect();
        let time_slope = g.symbol("t_slope");
        let mut rates: ExprMap<Expr> = state.components().into_iter().zip(slopes.clone()).collect();
        rates.insert(state.time, time_slope);
        let watch = |value: Expr| Watched { value, rate: g.derivative(value, &rates) };

        let events = problem.events.iter().enumerate();
        let surfaces: Vec<Surface> =
            events.filter_map(|(i, event)| surface(problem, i, event, &watch, &slopes)).collect();
        let measures = problem.measures.iter().enumerate().filter(|(_, m)| m.reduction.is_extreme());
        let extremes: Vec<_> = measures.map(|(i, m)| (i, watch(problem.fold(m.expr)))).collect();

        let mut roots: Vec<Expr> = surfaces.iter().flat_map(|s| [s.margin.value, s.side]).collect();
        roots.extend(extremes.iter().map(|(_, watched)| watched.value));
        let angles = g.reachable(&roots).into_iter().filter_map(|(_, node)| match node {
            Node::Unary(Unary::Sin | Unary::Cos | Unary::Tan, angle) => Some(angle),
            Node::Unary(Unary::Floor, turns) => Some(g.scale(TAU, turns)),
            Node::Binary(Binary::Mod, a, b) => Some(g.scale(TAU, g.div(a, b))),
            _ => None,
        });
        let speeds = angles.map(|angle| g.unary(Unary::Abs, watch(angle).rate));
        let fastest_angle = speeds.reduce(|a, b| g.binary(Binary::Max, a, b)).unwrap_or(g.number(0.0));
        Self { time_slope, slopes, surfaces, extremes, fastest_angle }
    }

    pub fn is_empty(&self) -> bool {
        self.surfaces.is_empty() && self.extremes.is_empty()
    }
}

fn surface(
    problem: &Problem,
    index: usize,
    event: &Event,
    watch: &impl Fn(Expr) -> Watched,
    slopes: &[Expr],
) -> Option<Surface> {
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
        Trigger::Every(_) => return None,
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
    let margin = watch(margin);
    let mut turning: Vec<Watched> = stops.turning.into_iter().map(watch).collect();
    // The search stops wherever a rate changes sign, so a zero is watched as a rate.
    turning.extend(stops.zeros.into_iter().map(|rate| Watched { value: zero, rate }));
    turning.retain(|watched| !g.is_zero(watched.rate));
    // Of a winding angle only the remainder is rounded.
    let winding: Vec<Expr> = problem.solver.angles.iter().map(|&k| state.components()[k]).collect();
    let plain: Vec<Expr> = state.components().into_iter().filter(|c| !winding.contains(c)).collect();
    let remainder_noise = |&angle: &Expr| g.scale(TAU, g.unary(Unary::Abs, g.partial(margin.value, angle)));
    Some(Surface {
        event: index,
        margin,
        side,
        last_side,
        level,
        is_periodic: level != zero,
        turning,
        state_noise: g.add(g.sensitivity(margin.value, &plain), g.sum(winding.iter().map(remainder_noise))),
        time_noise: g.sensitivity(margin.value, &[state.time]),
        rate_noise: g.sensitivity(margin.rate, slopes),
    })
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
