//! A map's events and extremes, which are looked for at each iterate.

use super::{Events, Moment};
use crate::kernel::{Term, Type, Var};
use crate::lower::formulas::Formula;
use crate::lower::registry::Registry;
use crate::problem::{Direction, Named, Trigger};

/// Which side of a `when` or a `crossing` the iterates are on, as `Problem::side_of_iterate` defines it.
struct Side<'b> {
    formula: Formula,
    last_seen: Var<'b>,
}

pub struct IterateEvents<'b> {
    events: &'b Events<'b>,
    /// For each event. An `every` has none.
    sides: Vec<Option<Side<'b>>>,
}

impl<'b> IterateEvents<'b> {
    pub fn new(registry: &Registry<'b>, events: &'b Events<'b>) -> Self {
        let mut sides = Vec::new();
        for (k, event) in events.problem.events.iter().enumerate() {
            sides.push(events.problem.side_of_iterate(event).map(|side| {
                let name = format!("{}_side", event.name);
                let last_seen = registry.carried(&name, Type::Real);
                registry.in_snapshot(last_seen, move |snapshot, side| snapshot.events[k].side = side);
                let purpose = "The side of an event that an iterate is on.";
                Side {
                    formula: events.formulas.define(&name, purpose, &[Named::new("side", side)]),
                    last_seen,
                }
            }));
        }
        Self { events, sides }
    }

    fn present(&self, side: &Side<'b>) -> Term<'b> {
        self.events.formulas.call(&side.formula, &self.events.state.here())[0]
    }

    /// At the start and after a `set`, without a hit. A condition that has come true is left for `observe` to find.
    pub fn take_sides(&self) {
        for (event, side) in self.events.problem.events.iter().zip(&self.sides) {
            let Some(side) = side else { continue };
            let present = self.present(side);
            let is_condition = matches!(event.trigger, Trigger::When(_));
            side.last_seen.set(if is_condition { present.min(side.last_seen.get()) } else { present });
        }
    }

    pub fn observe(&self) {
        let events = self.events;
        let b = events.b;
        let observe_extremes = |may_open: bool| {
            let extremes = &events.surfaces.watchlist.extremes;
            events.measures.observe_extremes(extremes, &events.state.here(), b.truth(may_open));
        };
        observe_extremes(true);
        events.forget_jump();
        let moment = Moment {
            y: &events.state.components,
            offset: b.real(0.0),
            fraction: b.real(0.0),
            instant: events.clock.now.get(),
        };
        for (k, side) in self.sides.iter().enumerate() {
            let is_triggered = match side {
                Some(side) => self.changes_side(k, side),
                None => self.is_due(k),
            };
            events.fire(k, &moment, is_triggered, b.truth(false));
        }
        b.when(events.has_jumped(), || {
            observe_extremes(false);
            self.take_sides();
        });
    }

    /// Whether an `every` falls on this iterate. If so, it moves on to its next period.
    fn is_due(&self, k: usize) -> Term<'b> {
        let every = self.events.hits[k].every.expect("an event with no side is an `every`");
        let period = every.upcoming();
        let is_due = period.is_pending & period.instant.tick.le(self.events.clock.now.get().tick);
        every.next.set(every.next.get() + is_due.select(self.events.b.int(1), 0));
        is_due
    }

    /// Notes the present side, and returns whether the change to it is a hit.
    fn changes_side(&self, k: usize, side: &Side<'b>) -> Term<'b> {
        let is_open = self.events.clock.is_after(self.events.hits[k].after);
        let old = side.last_seen.get();
        let present = self.present(side);
        let Trigger::Crossing { modulo, direction, .. } = self.events.problem.events[k].trigger else {
            let holds = is_open.select(present, 0.0);
            side.last_seen.set(holds);
            return holds.gt(old);
        };
        let mut counts = match direction {
            Direction::Up => present.gt(old),
            Direction::Down => present.lt(old),
            Direction::Both => present.gt(old) | present.lt(old),
        };
        if modulo.is_some() {
            side.last_seen.set(present);
        } else {
            // An iterate at zero has not crossed yet.
            counts = counts & (present * old).lt(0.0);
            side.last_seen.set(present.abs().gt(0.0).select(present, old));
        }
        counts & is_open
    }
}
