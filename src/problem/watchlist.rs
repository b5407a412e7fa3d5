//! The expressions that a step is searched with: where events change sides, where switches leave their modes, and
//! where margins and measures turn round.

use std::f64::consts::TAU;

use super::surface::{Surface, surface};
use super::{Bridges, Problem, margins};
use crate::expr::{Binary, Expr, ExprMap, Graph, Node, Unary};
use crate::ode::CopyKind;

/// A quantity and its rate of change along the slopes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Watched {
    pub value: Expr,
    pub rate: Expr,
}

/// The symbols by which watched expressions know the step that they are in.
pub(super) struct Slopes<'a> {
    g: &'a Graph,
    problem: &'a Problem,
    pub time: Expr,
    pub components: Vec<Expr>,
    lookahead: Expr,
    by_symbol: ExprMap<Expr>,
}

impl<'a> Slopes<'a> {
    fn new(problem: &'a Problem) -> Self {
        let g = &*problem.graph;
        let components: Vec<Expr> =
            problem.state_names().iter().map(|name| g.symbol(&format!("{name}_slope"))).collect();
        let time = g.symbol("t_slope");
        let mut by_symbol: ExprMap<Expr> =
            problem.ode.components().into_iter().zip(components.clone()).collect();
        by_symbol.insert(problem.ode.time(), time);
        Self { g, problem, time, components, lookahead: g.symbol("lookahead"), by_symbol }
    }

    pub fn watch(&self, value: Expr) -> Watched {
        Watched { value, rate: self.g.derivative(value, &self.by_symbol) }
    }

    /// What the lookahead adds to a quantity with this rate.
    pub fn shift(&self, rate: Expr) -> Expr {
        self.g.mul(self.lookahead, rate)
    }

    /// Whether a quantity with this rate covers a distance within the rounding of the time, which is more than the
    /// lookahead. If it `is_continuous`, a small share of the step is allowed too, for the state's rounding and projection.
    pub fn is_within_tie(&self, distance: Expr, rate: Expr, is_continuous: bool) -> Expr {
        let g = self.g;
        let solver = &self.problem.solver;
        let times = g.add(g.abs(self.problem.ode.time()), g.abs(self.problem.fold(solver.start)));
        let rounding = g.scale(2.0 * margins::TIE * solver.precision.rounding(), times);
        let share = if is_continuous { 2.0 * margins::MAX_TIE } else { 0.0 };
        let fraction = g.add(g.number(share), g.div(rounding, g.abs(self.time)));
        g.binary(Binary::LessEqual, g.abs(distance), g.mul(g.abs(rate), fraction))
    }

    /// False if `e` may jump, or pass through a pole.
    pub fn is_continuous(&self, e: Expr) -> bool {
        let g = self.g;
        let changing = g.dependents(&[e], &self.problem.ode.moving(g));
        let has_pole = |node: Node| match node {
            Node::Binary(Binary::Div, _, divisor) => {
                changing.contains(&divisor)
                    && g.range(divisor)[0] < 0.0
                    && !matches!(
                        g.node(divisor),
                        Node::Unary(Unary::Sqrt, _) | Node::Binary(Binary::Hypot, ..)
                    )
            }
            _ => matches!(node, Node::Unary(Unary::Tan, _)),
        };
        !changing.iter().map(|&part| g.node(part)).any(|node| g.is_jump(node) || has_pole(node))
    }
}

/// Everything that is watched inside steps, with the fixed inputs folded in.
#[derive(Clone, Debug)]
pub struct Watchlist {
    /// Symbols for the change of time, and of each state component, per whole step.
    pub time_slope: Expr,
    pub slopes: Vec<Expr>,
    /// The symbol for the fraction of a step by which quantities that can tie with its end are looked at later.
    /// It makes all that happens within the rounding of the time happen exactly at the end.
    pub lookahead: Expr,
    pub surfaces: Vec<Surface>,
    /// The position of each force law's impulse, with the symbol for its second derivative by the fraction of the step.
    pub curvatures: Vec<(usize, Expr)>,
    /// For each switch, the way in which its argument has left the mode's range: 1, -1 or 0. The force laws' exits follow.
    pub exits: Vec<Expr>,
    /// The switches' distances from their boundaries, where turning points may hide two flips.
    pub switch_gaps: Vec<Watched>,
    /// For each, whether even an adaptive step is short enough for its tangents to bound it.
    pub are_gaps_resolved: Vec<bool>,
    /// The measures that keep a largest value, by position.
    pub extremes: Vec<(usize, Watched)>,
    /// Those that a search can miss where a step is cut: the rough ones, and those that have modes, with each mode taken
    /// from the state. On a boundary that is another value.
    pub extremes_on_boundaries: Vec<(usize, Watched)>,
    /// Whether some switch's argument is within rounding of its boundary.
    pub is_on_a_boundary: Expr,
    /// The rate, in radians, of the fastest angle inside any of these.
    pub fastest_angle: Expr,
    /// For fixed steps: the same of the angles inside switches, per unit time. It needs no slopes.
    pub fastest_switch_angle: Expr,
    /// How fast a narrow feature is approached: see `features.rs`.
    pub approach_rate: Expr,
    pub bridges: Option<Bridges>,
}

/// The angles inside `roots`. With `with_laps`, `floor` and `mod` count as turns.
fn angles_in(g: &Graph, roots: &[Expr], with_laps: bool) -> Vec<Expr> {
    let angle = |(_, node): (Expr, Node)| match node {
        Node::Unary(Unary::Sin | Unary::Cos | Unary::Tan | Unary::Bessel(_), angle) => Some(angle),
        Node::Unary(Unary::Floor, turns) if with_laps => Some(g.scale(TAU, turns)),
        Node::Binary(Binary::Mod, a, b) if with_laps => Some(g.scale(TAU, g.div(a, b))),
        _ => None,
    };
    g.reachable(roots).into_iter().filter_map(angle).collect()
}

/// Of some speeds; zero if there are none.
fn largest(g: &Graph, speeds: impl IntoIterator<Item = Expr>) -> Expr {
    let speeds = speeds.into_iter().filter(|&speed| !g.is_zero(speed));
    speeds.reduce(|a, b| g.binary(Binary::Max, a, b)).unwrap_or(g.number(0.0))
}

fn fastest(g: &Graph, angles: &[Expr], rates: &ExprMap<Expr>) -> Expr {
    largest(g, angles.iter().map(|&angle| g.abs(g.derivative(angle, rates))))
}

/// The speed of the fastest angle inside the switches that are in use.
fn fastest_in_switches(problem: &Problem, rates: &ExprMap<Expr>) -> Expr {
    let g = &*problem.graph;
    let speed_in = |argument: Expr| fastest(g, &angles_in(g, &[argument], false), rates);
    let switches = problem.ode.switches.iter();
    let speeds = switches.map(|switch| g.select(switch.is_used, speed_in(switch.argument()), g.number(0.0)));
    let of_laws = problem.ode.laws().all.iter().map(|law| speed_in(law.argument));
    largest(g, speeds.chain(of_laws).map(|speed| problem.fold(speed)))
}

impl Watchlist {
    pub fn new(problem: &Problem) -> Self {
        let g = &*problem.graph;
        let slopes = Slopes::new(problem);
        // A map has no path between its iterates to search.
        let searched = if problem.is_map() { 0 } else { problem.events.len() };
        let surfaces: Vec<Surface> = (0..searched).filter_map(|k| surface(problem, k, &slopes)).collect();
        let measures = problem.measures.iter().enumerate().filter(|(_, m)| m.reduction.is_extreme());
        let mut extremes: Vec<_> = measures.map(|(k, m)| (k, slopes.watch(problem.fold(m.expr)))).collect();
        for (_, watched) in
            extremes.iter_mut().filter(|(_, watched)| problem.noise.is_rough(g, watched.value))
        {
            watched.rate = g.number(0.0);
        }
        let laws = problem.watch_laws(&slopes);
        let (exits, switch_gaps) = watch_switches(problem, &slopes, &laws.exits);

        let mut roots: Vec<Expr> = surfaces.iter().flat_map(|s| [s.margin.value, s.side]).collect();
        roots.extend(extremes.iter().map(|(_, watched)| watched.value));
        let mut fastest_switch_angle = g.number(0.0);
        if !problem.solver.is_adaptive() {
            fastest_switch_angle = fastest_in_switches(problem, &problem.ode.system().flow(g));
        }
        let speeds = [
            fastest(g, &angles_in(g, &roots, true), &slopes.by_symbol),
            fastest_in_switches(problem, &slopes.by_symbol),
        ];
        let from_state = problem.ode.modes_from_state(g);
        let mut extremes_on_boundaries = Vec::new();
        for &(k, watched) in &extremes {
            let value = problem.fold(g.substitute(watched.value, &from_state));
            if value != watched.value || problem.noise.is_rough(g, value) {
                extremes_on_boundaries.push((k, Watched { value, ..watched }));
            }
        }
        let noise = |e: Expr| {
            g.scale(margins::CHATTER * problem.solver.precision.rounding(), g.size_of_terms(e, true))
        };
        let nearness =
            switch_gaps.iter().map(|gap| g.binary(Binary::LessEqual, g.abs(gap.value), noise(gap.value)));
        Self {
            bridges: Bridges::new(problem, &slopes, &surfaces, &extremes),
            is_on_a_boundary: g.any(nearness.chain(laws.nearness)),
            extremes_on_boundaries,
            fastest_angle: largest(g, speeds),
            fastest_switch_angle,
            approach_rate: problem.approach_rate(&slopes.by_symbol, &roots),
            time_slope: slopes.time,
            slopes: slopes.components,
            lookahead: slopes.lookahead,
            surfaces,
            curvatures: laws.curvatures,
            exits,
            are_gaps_resolved: [vec![false; switch_gaps.len()], laws.are_resolved].concat(),
            switch_gaps: [switch_gaps, laws.margins].concat(),
            extremes,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.surfaces.is_empty() && self.exits.is_empty() && self.extremes.is_empty()
    }

    /// Whether a search has to find the extreme of the measure at this position. Bridges find those of rough ones.
    pub fn searches_for(&self, measure: usize) -> bool {
        !self.bridges.as_ref().is_some_and(|bridges| bridges.has_peak(measure))
    }

    /// Whether some side or exit depends on the length of the step, and not just on the direction of the slopes.
    pub fn needs_step_size(&self) -> bool {
        !self.exits.is_empty() || self.surfaces.iter().any(Surface::can_tie_with_a_step)
    }
}

/// [`Watchlist::exits`] and [`Watchlist::switch_gaps`].
fn watch_switches(problem: &Problem, slopes: &Slopes, law_exits: &[Expr]) -> (Vec<Expr>, Vec<Watched>) {
    let g = &*problem.graph;
    let zero = g.number(0.0);
    let time = problem.ode.time();
    let components = problem.ode.components();
    // Each flip has its own delay and its own normal, so where those matter the switches of one instant flip in turn.
    let flips_singly = problem.ode.copies.iter().any(|copy| matches!(copy.kind, CopyKind::Tangent { .. }))
        || problem.flip().is_some_and(|flip| flip.has_corners);
    let mut has_exit = zero;
    let mut exits = Vec::new();
    let mut gaps = Vec::new();
    for switch in &problem.ode.switches {
        let Watched { value: argument, rate } = slopes.watch(problem.fold(switch.argument()));
        let is_timed = !g.depends_on(&[argument], &components);
        let excess = problem.fold(switch.excess(g, if is_timed { slopes.shift(rate) } else { zero }));
        let direction = g.unary(Unary::Sign, excess);
        // Just after a flip, rounding or a projection can leave the argument short of the boundary.
        let is_near = slopes.is_within_tie(excess, rate, !is_timed && slopes.is_continuous(argument));
        let is_entering = g.and(g.less(g.mul(direction, rate), zero), is_near);
        // An argument that is only rounding errors would flip without end. At a kink, a late flip does no harm.
        let rounding =
            if switch.can_jump { 0.0 } else { margins::AT_REST * problem.solver.precision.rounding() };
        let is_outside = g.less(g.scale(rounding, g.size_of_terms(argument, false)), g.abs(excess));
        let is_leaving = g.and(problem.fold(switch.is_used), g.and(is_outside, g.not(is_entering)));
        exits.push(g.select(g.and(is_leaving, g.not(has_exit)), direction, zero));
        if flips_singly {
            has_exit = g.any([has_exit, is_leaving]);
        }
        let is_steady = is_timed && !g.depends_on(&[rate], &[time]);
        if !is_steady {
            gaps.push(Watched { value: problem.fold(switch.gap(g)), rate });
        }
    }
    for &exit in law_exits {
        exits.push(g.select(has_exit, zero, exit));
        if flips_singly {
            has_exit = g.any([has_exit, g.is_nonzero(exit)]);
        }
    }
    (exits, gaps)
}
