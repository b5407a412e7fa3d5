//! Gives the switches of the equations and of the measures their modes, and adds the event that flips them.

use super::{Direction, Event, Flip, Problem, Role, Trigger};
use crate::expr::{Binary, Branching, Expr, ExprMap, Graph, Node, Unary};
use crate::mechanics::{Boundary, Corner};
use crate::ode::{Freezer, Switch};

/// The constants of stepping through flips.
pub mod flips {
    /// More slides than this in a row are chatter.
    pub const MAX_SLIDES: u32 = 16;
    /// After a flip, a step is at most this many times as long as the part of the last that was taken...
    pub const MAX_GROWTH: f64 = 4.0;
    /// ...but at least this share of the whole of it. So steps come to match the spacing of the flips.
    pub const MIN_FACTOR: f64 = 0.5;
    /// A fixed step is split into at most this many parts for the angles inside switches.
    pub const MAX_PARTS: f64 = 8192.0;
    /// This is added to the number of parts before it is rounded down, so that rounding never decides a whole number.
    pub const ROUND_UP: f64 = 0.99;
}

/// Freezes an expression whose largest value is kept. An outermost `abs` or `max` is never largest at its kink, and
/// the search finds the kink of a least `abs` by itself. But only a flip gives that kink's derivative.
fn freeze_extreme(g: &Graph, freezer: &mut Freezer, e: Expr, is_differentiated: bool) -> Expr {
    match g.node(e) {
        Node::Unary(Unary::Abs, a) => g.abs(freezer.freeze(a)),
        Node::Unary(Unary::Neg, a)
            if !is_differentiated && matches!(g.node(a), Node::Unary(Unary::Abs, _)) =>
        {
            g.neg(freeze_extreme(g, freezer, a, false))
        }
        Node::Binary(Binary::Max, a, b) => {
            let [a, b] = [a, b].map(|part| match g.node(part) {
                Node::Unary(Unary::Abs, inner) => g.abs(freezer.freeze(inner)),
                _ => freezer.freeze(part),
            });
            g.binary(Binary::Max, a, b)
        }
        _ => freezer.freeze(e),
    }
}

impl Problem {
    /// Must come after the events and the measures, and before any tangent vector. A twin's rates must then be made again.
    pub fn freeze_switches(&mut self, has_derivatives: bool) {
        let g = &*self.graph.clone();
        let mut freezer = Freezer::new(g, &self.ode, &self.ensemble.fixed);
        freezer.freeze_system(&mut self.ode);
        let has_corners = freezer.has_corners;
        let has_extremes = self.measures.iter().any(|measure| measure.reduction.is_extreme());
        let mut watched = Vec::new();
        for measure in &mut self.measures {
            if measure.reduction.is_integral() {
                measure.expr = freezer.freeze(measure.expr);
                watched.push(&mut measure.expr);
            } else if measure.reduction.is_extreme() {
                measure.expr = freeze_extreme(g, &mut freezer, measure.expr, has_derivatives);
                watched.push(&mut measure.expr);
            }
        }
        freezer.finish(&mut self.ode, &mut watched);
        for switch in &mut self.ode.switches {
            // An extreme that lies on a kink moves with it.
            switch.can_jump |= has_derivatives && has_extremes;
        }

        let unextended = self.clone();
        let along_steps =
            self.measures.iter_mut().filter(|m| m.reduction.is_integral() || m.reduction.is_extreme());
        let mut watched: Vec<&mut Expr> = along_steps.map(|measure| &mut measure.expr).collect();
        self.ode.extend_domains(g, || unextended.past_stops(), &mut watched);
        if !self.ode.switches.is_empty() {
            self.events.push(self.flip_event(has_corners));
        }
    }

    /// Conditions that hold only where an event has already stopped the trajectory.
    fn past_stops(&self) -> Vec<Expr> {
        let g = &*self.graph;
        let zero = g.number(0.0);
        let mut conditions = Vec::new();
        for event in &self.events {
            if event.stop != Some(1) || event.guard.is_some() || event.after.is_some() {
                continue;
            }
            match event.trigger {
                Trigger::When(condition) => conditions.push(condition),
                Trigger::Crossing { value, modulo: None, direction } if !self.has_impacts() => {
                    let first_side = g.unary(Unary::Sign, self.started(&[value])[0]);
                    let falls = g.mul(first_side, self.direction());
                    let counts = match direction {
                        Direction::Both => g.number(1.0),
                        Direction::Down => g.less(zero, falls),
                        Direction::Up => g.less(falls, zero),
                    };
                    conditions.push(g.and(counts, g.less(g.mul(first_side, value), zero)));
                }
                _ => {}
            }
        }
        // With a twin, the equations serve a state that no event watches.
        if self.ode.to_twin().is_some() { Vec::new() } else { conditions }
    }

    /// Whether a switch is being flipped by the motion, and not just leaving the boundary that it started on.
    pub fn is_crossed(&self, switch: &Switch) -> Expr {
        let g = &*self.graph;
        let mut is_crossed = g.is_nonzero(switch.exit);
        if let Branching::Sign(_) = switch.branching {
            let has_begun = g.less(self.time_tolerance(), g.abs(g.sub(self.ode.time(), self.solver.start)));
            is_crossed = g.and(is_crossed, g.any([g.is_nonzero(switch.mode), has_begun]));
        }
        is_crossed
    }

    /// The switches on the system's own state, or on time alone.
    fn own_switches(&self) -> impl Iterator<Item = &Switch> {
        let twin = self.ode.components()[self.ode.layout().own().end..].to_vec();
        self.ode.switches.iter().filter(move |switch| !self.graph.depends_on(&[switch.argument()], &twin))
    }

    fn flip_event(&self, has_corners: bool) -> Event {
        let g = &*self.graph;
        let ode = &self.ode;
        let to_twin = ode.to_twin();
        let mut changes = ExprMap::default();
        ode.add_mode_changes(g, &mut changes, |switch| switch.flipped(g), |e| e);

        if has_corners && !ode.layout().coordinates().is_empty() {
            let Corner { velocities, is_reflected } = self.corner(&changes);
            changes = ode
                .system()
                .state
                .velocities
                .iter()
                .copied()
                .zip(velocities)
                .filter(|(old, new)| old != new)
                .collect();
            let mut stays: ExprMap<Expr> =
                self.own_switches().map(|switch| (switch.mode, is_reflected)).collect();
            if let Some(to_twin) = &to_twin {
                for list in [&mut changes, &mut stays] {
                    let own: Vec<(Expr, Expr)> =
                        list.iter().map(|(&symbol, &value)| (symbol, value)).collect();
                    for (symbol, value) in own {
                        list.extend(to_twin.get(&symbol).map(|&twin| (twin, g.substitute(value, to_twin))));
                    }
                }
            }
            let proposed = |switch: &Switch| match stays.get(&switch.mode) {
                Some(&is_reflected) => g.select(is_reflected, switch.mode, switch.flipped(g)),
                None => switch.flipped(g),
            };
            ode.add_mode_changes(g, &mut changes, proposed, |e| e);
        }

        let mut slides = self.slides(&changes);
        if let Some(to_twin) = &to_twin {
            slides = g.any([slides, g.substitute(slides, to_twin)]);
        }
        let modes = ode.modes().into_iter().filter_map(|mode| Some((mode, *changes.get(&mode)?))).collect();
        let components = ode.components();
        Event {
            name: "switch".to_owned(),
            trigger: Trigger::Switch(Flip { modes, slides }),
            guard: None,
            after: None,
            stop: None,
            record: 0,
            columns: Vec::new(),
            set: (0..components.len()).filter_map(|k| Some((k, *changes.get(&components[k])?))).collect(),
            role: Role::Switch,
        }
    }

    /// What a flip to the modes `beyond` does to the velocities.
    fn corner(&self, beyond: &ExprMap<Expr>) -> Corner {
        let g = &*self.graph;
        let system = self.ode.system();
        let state = &system.state;
        let flow = system.flow(g);
        let mut boundary =
            Boundary { gradient: vec![g.number(0.0); state.coordinates.len()], rate: g.number(1.0) };
        let mut is_crossed = g.number(0.0);
        for switch in self.own_switches() {
            let argument = switch.argument();
            let mut is_this = self.is_crossed(switch);
            if g.depends_on(&[argument], &state.coordinates) && !g.depends_on(&[argument], &state.velocities)
            {
                let rate = g.derivative(argument, &flow);
                let outward_rate = g.mul(g.mul(switch.exit, self.direction()), rate);
                is_this = g.and(is_this, g.less(g.number(0.0), outward_rate));
                boundary.rate = g.select(is_this, rate, boundary.rate);
                for (part, &coordinate) in boundary.gradient.iter_mut().zip(&state.coordinates) {
                    *part = g.select(is_this, g.partial(argument, coordinate), *part);
                }
            }
            is_crossed = g.any([is_crossed, is_this]);
        }
        let corner = Corner::new(g, system, self.ode.equations(g), beyond, &boundary);
        let velocities = corner.velocities.iter().zip(&state.velocities);
        Corner {
            velocities: velocities.map(|(&new, &old)| g.select(is_crossed, new, old)).collect(),
            is_reflected: g.and(is_crossed, corner.is_reflected),
        }
    }

    /// Whether a flip with these changes turns a switch's argument round. That of a position never turns at once.
    fn slides(&self, changes: &ExprMap<Expr>) -> Expr {
        let g = &*self.graph;
        let driven = &self.ode.own_components()[self.ode.layout().coordinates().end..];
        let mut conditions = Vec::new();
        for switch in self.own_switches().filter(|switch| switch.can_jump) {
            if g.depends_on(&[switch.argument()], driven) {
                let before = g.derivative(switch.argument(), &self.ode.flow(g));
                let after = g.substitute(before, changes);
                if after != before {
                    let turns = g.less(g.mul(g.unary(Unary::Sign, before), after), g.number(0.0));
                    conditions.push(g.and(g.is_nonzero(switch.exit), turns));
                }
            }
        }
        g.any(conditions)
    }
}
