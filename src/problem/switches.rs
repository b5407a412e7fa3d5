//! Gives the switches of the equations and of the measures their modes, and adds the event that flips them.

use super::{Direction, Event, Flip, Measure, Problem, Role, Trigger};
use crate::expr::{Binary, Branching, Expr, ExprMap, Graph, Node, Unary};
use crate::mechanics::{Boundary, Corner};
use crate::ode::{Freezer, Switch};

/// The constants of stepping through flips.
pub mod flips {
    /// More slides than this in a row are chatter.
    pub const MAX_SLIDES: u32 = 16;
    /// A reflection within this share of a step after the last counts as a slide: the motion rests against the boundary.
    pub const AT_ONCE: f64 = 1.0 / 64.0;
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
        if self.is_map() {
            return;
        }
        let g = &*self.graph.clone();
        let gates: Vec<Option<Expr>> = self.measures.iter().map(|measure| self.gate(measure)).collect();
        let mut freezer = Freezer::new(g, &self.ode, &self.ensemble.fixed);
        freezer.freeze_system(&mut self.ode);
        let has_corners = freezer.has_corners && !self.ode.paired_layout().coordinates().is_empty();
        let has_extremes = self.measures.iter().any(|measure| measure.reduction.is_extreme());
        let mut watched = Vec::new();
        for (measure, gate) in self.measures.iter_mut().zip(gates) {
            let frozen = match measure.reduction {
                reduction if reduction.is_integral() => freezer.freeze(measure.expr),
                reduction if reduction.is_extreme() && !self.noise.is_rough(g, measure.expr) => {
                    freeze_extreme(g, &mut freezer, measure.expr, has_derivatives)
                }
                _ => continue,
            };
            measure.expr = match gate {
                Some(gate) if frozen != measure.expr => g.select(freezer.freeze(gate), frozen, g.number(0.0)),
                _ => frozen,
            };
            watched.push(&mut measure.expr);
        }
        freezer.finish(&mut self.ode, &mut watched);
        self.ode.fail_outside_tables(g);
        for switch in &mut self.ode.switches {
            // An extreme that lies on a kink moves with it.
            switch.can_jump |= has_derivatives && has_extremes;
        }

        let unextended = self.clone();
        let along_steps =
            self.measures.iter_mut().filter(|m| m.reduction.is_integral() || m.reduction.is_extreme());
        let mut watched: Vec<&mut Expr> = along_steps.map(|measure| &mut measure.expr).collect();
        self.ode.extend_domains(g, || unextended.past_stops(), &mut watched);
        if !self.ode.exits().is_empty() {
            self.events.push(self.flip_event(has_corners));
        }
        if !self.ode.laws().is_empty() {
            self.release_laws_at_jumps();
            self.events.push(self.active_set_event());
        }
    }

    /// A condition that comes true a little before a measure's `after`. Until then its switches need not be followed.
    fn gate(&self, measure: &Measure) -> Option<Expr> {
        let g = &*self.graph;
        let after = measure.after.filter(|_| !g.switches(&[measure.expr], &self.ode.moving(g)).is_empty())?;
        let elapsed = |time: Expr| g.mul(self.direction(), g.sub(time, self.solver.start));
        Some(g.binary(Binary::LessEqual, g.scale(0.99, elapsed(after)), elapsed(self.ode.time())))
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

    /// Whether a switch is being flipped by the motion, and not just leaving the midpoint of a `sign` that it started on.
    pub fn is_crossed(&self, switch: &Switch) -> Expr {
        let g = &*self.graph;
        let mut is_crossed = g.is_nonzero(switch.exit);
        if switch.has_midpoint {
            let has_begun = g.less(
                self.time_tolerance(self.solver.until),
                g.abs(g.sub(self.ode.time(), self.solver.start)),
            );
            is_crossed = g.and(is_crossed, g.any([g.is_nonzero(switch.mode), has_begun]));
        }
        is_crossed
    }

    /// The switches on the system's own state, or on time alone.
    fn own_switches(&self) -> impl Iterator<Item = &Switch> {
        let twin = self.ode.components()[self.ode.layout().own().end..].to_vec();
        self.ode.switches.iter().filter(move |switch| !self.graph.depends_on(&[switch.argument()], &twin))
    }

    /// A condition on the system, or the same on its twin.
    fn for_either(&self, condition: Expr) -> Expr {
        let g = &*self.graph;
        g.any(
            std::iter::once(condition)
                .chain(self.ode.to_twin().map(|to_twin| g.substitute(condition, &to_twin))),
        )
    }

    /// `values` for the system's symbols, and the same for the twin's.
    fn with_twin(&self, values: Vec<(Expr, Expr)>) -> ExprMap<Expr> {
        let to_twin = self.ode.to_twin().unwrap_or_default();
        let twinned = |&(symbol, value): &(Expr, Expr)| {
            Some((*to_twin.get(&symbol)?, self.graph.substitute(value, &to_twin)))
        };
        values.iter().filter_map(twinned).chain(values.iter().copied()).collect()
    }

    /// The new velocities and modes at a flip that may be a corner of the Lagrangian.
    fn changes_at_corner(&self, corner: Corner) -> ExprMap<Expr> {
        let g = &*self.graph;
        let velocities = self.ode.system().conjugates().iter().copied().zip(corner.velocities);
        let mut changes = self.with_twin(velocities.filter(|(old, new)| old != new).collect());
        changes.extend(self.modes_at_exits());
        let reflected =
            self.with_twin(self.own_switches().map(|switch| (switch.mode, corner.is_reflected)).collect());
        let proposed = |switch: &Switch| match reflected.get(&switch.mode) {
            Some(&is_reflected) => g.select(is_reflected, switch.mode, switch.flipped(g)),
            None => switch.flipped(g),
        };
        self.ode.add_mode_changes(g, &mut changes, proposed, |e| e);
        changes
    }

    /// Adds the impulses to the changes of a flip. A switch whose argument they move takes its mode afresh.
    fn add_impulses(&self, changes: &mut ExprMap<Expr>) {
        let g = &*self.graph;
        let modes: ExprMap<Expr> =
            self.ode.modes().into_iter().filter_map(|mode| Some((mode, *changes.get(&mode)?))).collect();
        for (component, shift) in self.with_twin(self.impulse_shifts(changes)) {
            let moved = changes.entry(component).or_insert(component);
            *moved = g.add(*moved, shift);
        }
        let proposed = |switch: &Switch| modes.get(&switch.mode).copied().unwrap_or(switch.mode);
        self.ode.add_mode_changes(g, changes, proposed, |e| e);
    }

    fn flip_event(&self, has_corners: bool) -> Event {
        let g = &*self.graph;
        let ode = &self.ode;
        let mut changes = self.modes_at_exits();
        ode.add_mode_changes(g, &mut changes, |switch| switch.flipped(g), |e| e);
        let mut reflects = g.number(0.0);
        if has_corners {
            let corner = self.corner(&changes);
            reflects = self.for_either(corner.is_reflected);
            changes = self.changes_at_corner(corner);
        }
        if !ode.impulses.is_empty() {
            self.add_impulses(&mut changes);
        }
        let others = ode.switches.iter().filter(|switch| !matches!(switch.branching, Branching::Step(..)));
        let other_exits = others.map(|switch| switch.exit).chain(ode.laws().all.iter().map(|law| law.exit));
        let flip = Flip {
            modes: ode.modes().into_iter().filter_map(|mode| Some((mode, *changes.get(&mode)?))).collect(),
            slides: self.for_either(self.slides(&changes)),
            reflects,
            is_sample: g.not(g.any(other_exits.map(|exit| g.is_nonzero(exit)))),
            has_corners,
        };
        let components = ode.components();
        Event {
            name: "switch".to_owned(),
            trigger: Trigger::Switch(flip),
            guard: None,
            after: None,
            stop: None,
            record: 0,
            columns: Vec::new(),
            set: (0..components.len()).filter_map(|k| Some((k, *changes.get(&components[k])?))).collect(),
            role: Role::Switch,
        }
    }

    pub fn flip(&self) -> Option<&Flip> {
        self.events.iter().find_map(Event::flip)
    }

    /// Whether the system is a Hamiltonian with a step that has no corner conditions, and so ends a trajectory.
    pub fn may_fail_at_steps(&self) -> bool {
        let g = &*self.graph;
        let Some(hamiltonian) = self.ode.system().hamiltonian() else { return false };
        let momenta = &hamiltonian.momenta;
        // Any direction serves that is no constant.
        let along = momenta.iter().copied().zip(hamiltonian.coordinates.iter().copied()).collect();
        let bend = g.derivative(g.derivative(self.fold(hamiltonian.value), &along), &along);
        let is_undefined = |switch: &Switch| {
            let argument = switch.argument();
            switch.can_jump
                && g.depends_on(&[hamiltonian.value], &[switch.mode])
                && (g.depends_on(&[argument], momenta)
                    || (g.depends_on(&[argument], &hamiltonian.coordinates)
                        && g.depends_on(&[bend], momenta)))
        };
        self.own_switches().any(is_undefined)
    }

    /// What a flip to the modes `beyond` does to the velocities.
    fn corner(&self, beyond: &ExprMap<Expr>) -> Corner {
        let g = &*self.graph;
        let system = self.ode.system();
        let coordinates = system.generalized_coordinates();
        let conjugates = system.conjugates();
        let flow = system.flow(g);
        let mut boundary = Boundary {
            gradient: vec![g.number(0.0); coordinates.len()],
            rate: g.number(1.0),
            outward: g.number(1.0),
        };
        let mut is_crossed = g.number(0.0);
        let mut of_conjugates = Vec::new();
        for switch in self.own_switches() {
            let argument = switch.argument();
            let mut is_this = self.is_crossed(switch);
            // Another corner of the Lagrangian must not make one of the rounding errors at a table's knot.
            if matches!(switch.branching, Branching::Step(..))
                && g.depends_on(&[argument], &system.state.coordinates)
            {
                is_this = g.and(is_this, self.has_jumped(system.lagrangian, beyond, self.solver.precision));
            }
            if g.depends_on(&[argument], conjugates) {
                of_conjugates.push(is_this);
            } else if g.depends_on(&[argument], coordinates) {
                let rate = g.derivative(argument, &flow);
                boundary.outward = g.select(is_this, g.mul(switch.exit, self.direction()), boundary.outward);
                boundary.rate = g.select(is_this, rate, boundary.rate);
                for (part, &coordinate) in boundary.gradient.iter_mut().zip(coordinates) {
                    *part = g.select(is_this, g.partial(argument, coordinate), *part);
                }
            }
            is_crossed = g.any([is_crossed, is_this]);
        }
        let corner = if let Some(hamiltonian) = system.hamiltonian() {
            is_crossed = g.and(is_crossed, self.has_jumped(hamiltonian.value, beyond, self.solver.precision));
            let mut corner = hamiltonian.corner(g, beyond, &boundary);
            // A step at some momentum would move the coordinates at once.
            corner.velocities[0] = g.select(g.any(of_conjugates), g.number(f64::NAN), corner.velocities[0]);
            corner
        } else {
            Corner::new(g, system, self.ode.equations(g), beyond, &boundary)
        };
        let velocities = corner.velocities.iter().zip(conjugates);
        Corner {
            velocities: velocities.map(|(&new, &old)| g.select(is_crossed, new, old)).collect(),
            is_reflected: g.and(is_crossed, corner.is_reflected),
        }
    }

    /// Whether a flip with these changes turns a switch's argument round. That of a position never turns at once.
    fn slides(&self, changes: &ExprMap<Expr>) -> Expr {
        let g = &*self.graph;
        let driven = &self.ode.own_components()[self.ode.paired_layout().coordinates().end..];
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
