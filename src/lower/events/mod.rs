//! Events: what a hit does, inside a step or between steps. [`Scanner`] finds the hits inside a step.

mod hits;
mod readings;
mod scan;
mod surfaces;

pub use scan::{Scanner, StepEnd};
pub use surfaces::Surfaces;

use super::clock::{Clock, Instant, ScheduledInstant, Upcoming};
use super::formulas::{Formulas, Point};
use super::lifecycle::Lifecycle;
use super::measures::Measures;
use super::projection::Projector;
use super::registry::Registry;
use super::state::State;
use crate::kernel::{Builder, Limit, Storage, Term, Type, Var};
use crate::problem::control::{MAX_CASCADE, MAX_IMPACTS};
use crate::problem::{
    Column, Contact, Direction, Event, Named, Problem, Status, Trigger, Watchlist, margins,
};
use hits::HitVariables;
use readings::Rated;
use surfaces::{Strike, SurfaceState};

pub struct Events<'b> {
    b: &'b Builder,
    problem: &'b Problem,
    lifecycle: &'b Lifecycle<'b>,
    clock: &'b Clock<'b>,
    formulas: &'b Formulas<'b>,
    state: &'b State<'b>,
    measures: &'b Measures<'b>,
    pub surfaces: Surfaces<'b>,
    hits: Vec<HitVariables<'b>>,
    /// The position of the event that stopped the trajectory, if any can.
    stopped_by: Option<Var<'b>>,
    impacts: Option<Impacts<'b>>,
}

/// For problems in which an event changes the state.
#[derive(Clone, Copy)]
struct Impacts<'b> {
    /// The impacts since the last step that ended without one.
    count: Var<'b>,
    /// Whether an impact has just changed the state.
    jumped: Var<'b>,
}

/// A moment at which events may fire. Their impacts change `y`.
struct Moment<'a, 'b> {
    y: &'a [Var<'b>],
    /// The signed time from now.
    offset: Term<'b>,
    instant: Instant<'b>,
}

impl<'b> Events<'b> {
    pub fn new(
        registry: &Registry<'b>,
        lifecycle: &'b Lifecycle<'b>,
        clock: &'b Clock<'b>,
        formulas: &'b Formulas<'b>,
        state: &'b State<'b>,
        measures: &'b Measures<'b>,
        watchlist: &'b Watchlist,
    ) -> Self {
        let b = registry.b;
        let problem = registry.problem;
        let hits: Vec<_> = (0..problem.events.len()).map(|k| HitVariables::new(registry, state, k)).collect();
        let surfaces = Surfaces::new(registry, clock, formulas, state, watchlist, &hits);
        let can_stop = problem.events.iter().any(|event| event.stop.is_some());
        let stopped_by = can_stop.then(|| Self::declare_stopped_by(registry));
        let impacts = problem.has_impacts().then(|| {
            let count = registry.carried("impacts", Type::Int);
            registry.in_snapshot(count, |snapshot, count| snapshot.impacts = count as u32);
            Impacts { count, jumped: b.variable("jumped", Type::Bool, Storage::Shared) }
        });
        Self { b, problem, lifecycle, clock, formulas, state, measures, surfaces, hits, stopped_by, impacts }
    }

    fn declare_stopped_by(registry: &Registry<'b>) -> Var<'b> {
        let variable = registry.carried("stopped_by", Type::Int);
        registry.in_snapshot(variable, |snapshot, event| {
            snapshot.stopped_by = (snapshot.status == Status::Stopped).then_some(event as usize);
        });
        let field = variable.field();
        registry.output(Column::StoppedBy, move |results| {
            results.has_status(Status::Stopped).select(results.field(field), -1.0)
        });
        variable
    }

    pub fn is_empty(&self) -> bool {
        self.hits.is_empty()
    }

    /// The times from which events count. Steps must land on them.
    pub fn openings(&self) -> impl Iterator<Item = ScheduledInstant<'b>> {
        self.hits.iter().filter_map(|hits| hits.after)
    }

    /// The next period of each `every`. Steps must land on them.
    pub fn upcoming_periods(&self) -> impl Iterator<Item = Upcoming<'b>> {
        self.hits.iter().filter_map(|hits| Some(hits.every?.upcoming()))
    }

    /// Whether an impact has changed the state since [`Self::forget_jump`].
    pub fn has_jumped(&self) -> Term<'b> {
        self.impacts.map_or(self.b.truth(false), |impacts| impacts.jumped.get())
    }

    pub fn forget_jump(&self) {
        if let Some(impacts) = self.impacts {
            impacts.jumped.set(false);
        }
    }

    /// After an accepted step. Stalls a trajectory whose impacts never let it finish a fixed step (Zeno behaviour).
    /// Adaptive steps need no such count, because they dwindle.
    pub fn limit_impacts(&self, was_cut: Term<'b>) {
        let Some(Impacts { count, .. }) = self.impacts else { return };
        count.set((was_cut & !self.problem.solver.is_adaptive()).select(count.get(), 0));
        let is_endless = count.get().gt(MAX_IMPACTS) & self.lifecycle.is_running();
        self.b.when(is_endless, || self.lifecycle.end_as(Status::Stalled));
    }

    fn point_of(&self, moment: &Moment<'_, 'b>) -> Point<'b> {
        self.state.point(moment.offset, &Var::get_all(moment.y))
    }

    /// Fires an event where `triggered` and its guard hold, unless the trajectory has just ended.
    fn fire(&self, k: usize, moment: &Moment<'_, 'b>, triggered: Term<'b>, is_chatter: Term<'b>) {
        let b = self.b;
        b.when(triggered & self.lifecycle.is_running(), || {
            let is_allowed = self.guard(&self.problem.events[k], moment);
            b.when(is_allowed & is_chatter, || self.lifecycle.end_as(Status::Stalled));
            b.when(is_allowed & !is_chatter, || self.hit(k, moment));
        });
    }

    fn guard(&self, event: &Event, moment: &Moment<'_, 'b>) -> Term<'b> {
        let Some(guard) = event.guard else { return self.b.truth(true) };
        let g = &*self.problem.graph;
        let outputs = [Named::new("holds", g.select(self.problem.fold(guard), g.number(1.0), g.number(0.0)))];
        let name = format!("{}_guard", event.name);
        self.formulas.evaluate(&name, "Whether a hit counts.", &outputs, &self.point_of(moment))[0].gt(0.0)
    }

    fn hit(&self, k: usize, moment: &Moment<'_, 'b>) {
        let event = &self.problem.events[k];
        let count = self.hits[k].add(moment.instant, self.state, moment.y);
        if !event.set.is_empty() {
            self.impact(event, moment);
        }
        if let (Some(stop), Some(stopped_by)) = (event.stop, self.stopped_by) {
            self.b.when(count.ge(stop) & self.lifecycle.is_running(), || {
                stopped_by.set(k as u32);
                self.lifecycle.end_as(Status::Stopped);
            });
        }
    }

    /// Applies an event's `set`.
    fn impact(&self, event: &Event, moment: &Moment<'_, 'b>) {
        let b = self.b;
        let impacts = self.impacts.expect("an event has a `set`");
        let outputs = self.problem.named_assignments(&event.set);
        let name = format!("{}_impact", event.name);
        let values =
            self.formulas.evaluate(&name, "The state after a hit.", &outputs, &self.point_of(moment));
        let is_sound = b.all_finite(&values);
        b.when(!is_sound, || self.lifecycle.end_as(Status::Diverged));
        b.when(is_sound, || {
            for (&(component, _), &value) in event.set.iter().zip(&values) {
                moment.y[component].set(self.state.without_turns(component, value));
            }
            impacts.count.set(impacts.count.get() + 1);
            impacts.jumped.set(true);
        });
    }

    fn after_jump(&self, moment: &Moment<'_, 'b>, before: &[SurfaceState<'b>], strikes: &[Strike<'b>]) {
        let at = self.point_of(moment);
        self.surfaces.after_jump(&at, before, strikes);
        self.measures.observe_extremes(&self.surfaces.watchlist.extremes, &at, false);
    }

    /// Inside a step of this `size` and this many `ticks`: takes the new `sides` of the surfaces that have `changed`,
    /// and fires their events in the order written.
    fn cross(
        &self,
        moment: &Moment<'_, 'b>,
        size: Term<'b>,
        ticks: Term<'b>,
        sides: &[Rated<Term<'b>>],
        changed: &[Term<'b>],
    ) {
        let b = self.b;
        let before =
            if self.impacts.is_some() { self.surfaces.states_at(&self.point_of(moment)) } else { Vec::new() };
        let mut strikes = Vec::new();
        for (i, variables) in self.surfaces.all.iter().enumerate() {
            let k = variables.surface.event;
            let hits = &self.hits[k];
            let old_side = variables.side.get();
            let Rated { value: new_side, rate } = sides[i];
            let never_left = variables.has_contact(Contact::Leaving);
            let counts = match variables.event.trigger {
                Trigger::Crossing { direction: Direction::Up, .. } => ((new_side - old_side) * size).gt(0.0),
                Trigger::Crossing { direction: Direction::Down, .. } => {
                    ((new_side - old_side) * size).lt(0.0)
                }
                Trigger::Crossing { direction: Direction::Both, .. } => b.truth(true),
                Trigger::When(_) | Trigger::Every(_) => new_side.gt(old_side),
            };
            // A margin that jumps has no rate, and no surface to rebound from.
            let is_smooth = rate.abs().gt(0.0);
            let mut is_chatter = b.truth(false);
            if !variables.event.set.is_empty() {
                // Chatter is Zeno behaviour: a rebound no higher than rounding. The height is estimated from the speed.
                let height = rate.abs() * (moment.instant.since(hits.last.get()) / ticks);
                let floor = (before[i].noise + rate.abs() * b.precision().rounding()) * margins::CHATTER;
                is_chatter = hits.count.get().gt(0) & (never_left | (is_smooth & height.le(floor)));
            }
            strikes.push(Strike { is_struck: changed[i] & (is_smooth | never_left), from_side: old_side });
            variables.side.set(changed[i].select(new_side, old_side));
            variables.release(changed[i]);
            self.fire(k, moment, changed[i] & counts & self.clock.is_after(hits.after), is_chatter);
        }
        b.when(self.has_jumped(), || self.after_jump(moment, &before, &strikes));
    }

    /// Between steps: fires the periods that are due and the conditions that hold, until nothing more happens.
    pub fn settle(&self, projector: Option<Projector<'b>>) {
        let b = self.b;
        self.measures.observe_extremes(&self.surfaces.watchlist.extremes, &self.state.here(), true);
        let moment = Moment { y: &self.state.components, offset: b.real(0.0), instant: self.clock.now.get() };
        if self.impacts.is_none() {
            self.fire_due(&moment);
            return;
        }
        let again = b.local("again", self.lifecycle.is_running());
        b.repeat(Limit::Fixed(MAX_CASCADE), Some(again), || {
            self.forget_jump();
            let before = self.fire_due(&moment);
            b.when(self.has_jumped(), || {
                if let Some(projector) = projector {
                    projector.run();
                }
                self.after_jump(&moment, &before, &[]);
            });
            again.set(self.has_jumped() & self.lifecycle.is_running());
        });
        b.when(again.get(), || self.lifecycle.end_as(Status::Stalled));
    }

    /// One round of [`Self::settle`]. Returns where the state was before it, relative to each surface.
    fn fire_due(&self, moment: &Moment<'_, 'b>) -> Vec<SurfaceState<'b>> {
        let b = self.b;
        let before = self.surfaces.states_at(&self.state.here());
        for (k, hits) in self.hits.iter().enumerate() {
            let surface =
                self.surfaces.all.iter().zip(&before).find(|(variables, _)| variables.surface.event == k);
            if let Some(every) = hits.every {
                let period = every.upcoming();
                let is_due = period.is_pending & self.clock.has_reached(period.instant);
                every.next.set(every.next.get() + is_due.select(b.int(1), 0));
                self.fire(k, moment, is_due, b.truth(false));
            } else if let Some((variables, state)) = surface
                && variables.is_condition()
            {
                let is_free = variables.has_contact(Contact::Free);
                let old_side = variables.side.get();
                variables.side.set(is_free.select(state.side, old_side));
                self.fire(k, moment, is_free & state.side.gt(old_side), b.truth(false));
            }
        }
        before
    }
}
