//! Events: what a hit does, inside a step or between steps. [`Scanner`] finds the hits inside a step.

mod active_set;
mod bridges;
mod hits;
mod iterates;
mod readings;
mod scan;
mod surfaces;

pub use bridges::StepBridges;
pub use iterates::IterateEvents;
pub use scan::{Scanner, StepEnd};
pub use surfaces::Surfaces;

use super::clock::{Clock, Instant, ScheduledInstant, Upcoming};
use super::formulas::{Formulas, Point};
use super::lifecycle::Lifecycle;
use super::measures::Measures;
use super::modes::Modes;
use super::projection::Projector;
use super::registry::Registry;
use super::state::State;
use crate::kernel::{Builder, Limit, Storage, Term, Type, Var};
use crate::problem::control::MAX_CASCADE;
use crate::problem::{
    Column, Contact, Direction, Event, Named, Problem, Status, Trigger, Watchlist, flips, margins,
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
    flips: Option<Flips<'b>>,
}

/// For problems with switches.
#[derive(Clone, Copy)]
struct Flips<'b> {
    /// The position of the event that flips modes.
    event: usize,
    /// The slides since the last step that was not cut.
    slides: Var<'b>,
    /// Whether the latest jump was a flip.
    flipped: Var<'b>,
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
    /// The fraction of the step; zero between steps.
    fraction: Term<'b>,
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
        let flips = problem.events.iter().position(|event| event.flip().is_some()).map(|event| {
            let slides = registry.carried("slides", Type::Int);
            registry.in_snapshot(slides, |snapshot, count| snapshot.slides = count as u32);
            Flips { event, slides, flipped: b.variable("flipped", Type::Bool, Storage::Shared) }
        });
        Self {
            b,
            problem,
            lifecycle,
            clock,
            formulas,
            state,
            measures,
            surfaces,
            hits,
            stopped_by,
            impacts,
            flips,
        }
    }

    pub fn modes(&self) -> &'b Modes<'b> {
        self.formulas.modes
    }

    /// Takes the modes, and the side of each crossing, from the trajectory's start.
    pub fn start(&self) {
        self.forget_jump();
        if self.flips.is_some() {
            let outputs = Named::all("mode", &self.problem.starting_modes());
            let modes = self.formulas.evaluate(
                "first_modes",
                "The branch that each switch starts on.",
                &outputs,
                &self.state.here(),
            );
            Var::set_all(&self.modes().variables, &modes);
        }
        self.surfaces.start();
        if let (Some(impacts), Some(_)) = (self.impacts, self.problem.active_set()) {
            self.note_step(self.b.real(0.0));
            impacts.jumped.set(true);
        }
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

    /// Whether that impact was a flip of the modes.
    pub fn has_flipped(&self) -> Term<'b> {
        self.flips.map_or(self.b.truth(false), |flips| flips.flipped.get())
    }

    /// Where the condition holds, the latest jump counts as one between steps.
    pub fn forget_flip(&self, condition: Term<'b>) {
        if let Some(flips) = self.flips {
            flips.flipped.set(flips.flipped.get() & !condition);
        }
    }

    pub fn forget_jump(&self) {
        if let Some(flips) = self.flips {
            flips.flipped.set(false);
        }
        if let Some(impacts) = self.impacts {
            impacts.jumped.set(false);
        }
    }

    /// After an accepted step. Stalls a trajectory whose impacts never let it finish a fixed step (Zeno behaviour).
    /// Adaptive steps need no such count, because they dwindle. Stalls one that slides along a switch too.
    pub fn limit_impacts(&self, was_cut: Term<'b>, is_partial: Term<'b>) {
        let Some(Impacts { count, .. }) = self.impacts else { return };
        count.set(((was_cut | is_partial) & !self.problem.solver.is_adaptive()).select(count.get(), 0));
        let mut is_endless = count.get().gt(self.problem.max_impacts());
        if let Some(Flips { slides, .. }) = self.flips {
            slides.set(was_cut.select(slides.get(), 0));
            is_endless = is_endless | slides.get().gt(flips::MAX_SLIDES);
        }
        self.b.when(is_endless & self.lifecycle.is_running(), || self.lifecycle.end_as(Status::Stalled));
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
        if event.cuts_steps() && event.role.is_stated() {
            self.observe_boundaries(&self.point_of(moment));
        }
        if event.is_impact() {
            self.impact(event, moment);
        }
        if let (Some(stop), Some(stopped_by)) = (event.stop, self.stopped_by) {
            self.b.when(count.ge(stop) & self.lifecycle.is_running(), || {
                stopped_by.set(k as u32);
                self.lifecycle.end_as(Status::Stopped);
            });
        }
    }

    /// Looks at the extremes where a step ends for good, and so no flip will follow to show their value on a boundary.
    pub fn observe_boundaries(&self, at: &Point<'b>) {
        self.measures.observe_extremes(
            &self.surfaces.watchlist.extremes_on_boundaries,
            at,
            self.b.truth(false),
        );
    }

    /// Whether the flip that is due at this moment reflects the motion.
    fn reflects(&self, moment: &Moment<'_, 'b>) -> Term<'b> {
        let g = &*self.problem.graph;
        let reflects = self.problem.flip().map_or(g.number(0.0), |flip| self.problem.fold(flip.reflects));
        if g.is_zero(reflects) || !self.surfaces.all.iter().any(|variables| variables.surface.needs_passage) {
            return self.b.truth(false);
        }
        let outputs = [Named::new("reflects", g.indicator(reflects))];
        self.formulas.evaluate(
            "reflection",
            "Whether a step in the potential turns the motion back.",
            &outputs,
            &self.point_of(moment),
        )[0]
        .gt(0.0)
    }

    /// Applies an event's `set`, and what it does to the modes.
    fn impact(&self, event: &Event, moment: &Moment<'_, 'b>) {
        let b = self.b;
        let impacts = self.impacts.expect("an event has a `set`");
        let g = &*self.problem.graph;
        let mode_changes = self.problem.mode_changes(event);
        let mut outputs = self.problem.named_assignments(&event.set);
        outputs.extend(mode_changes.iter().map(|&(_, mode)| Named::new("mode", mode)));
        if let Some(flip) = event.flip() {
            outputs.extend(Named::all("indicator", &flip.indicators(g).map(|e| self.problem.fold(e))));
        }
        let name = format!("{}_impact", event.name);
        let values =
            self.formulas.evaluate(&name, "The state after a hit.", &outputs, &self.point_of(moment));
        let is_sound = b.all_finite(&values);
        b.when(!is_sound, || self.lifecycle.end_as(Status::Diverged));
        b.when(is_sound, || {
            for (&(component, _), &value) in event.set.iter().zip(&values) {
                moment.y[component].set(self.state.without_turns(component, value));
            }
            for (&(k, _), &mode) in mode_changes.iter().zip(&values[event.set.len()..]) {
                self.modes().variables[k].set(mode);
            }
            let mut counts = b.int(1);
            if let (Some(flips), Some(_), &[.., slides, reflects, is_sample]) =
                (self.flips, event.flip(), &values[..])
            {
                let rests = reflects.gt(0.0) & moment.fraction.lt(flips::AT_ONCE);
                flips.slides.set(flips.slides.get() + (slides.gt(0.0) | rests).select(b.int(1), 0));
                flips.flipped.set(true);
                counts = is_sample.gt(0.0).select(b.int(0), 1);
            }
            impacts.count.set(impacts.count.get() + counts);
            impacts.jumped.set(true);
        });
    }

    fn after_jump(&self, moment: &Moment<'_, 'b>, before: &[SurfaceState<'b>], strikes: &[Strike<'b>]) {
        let at = self.point_of(moment);
        self.surfaces.after_jump(&at, before, strikes, self.has_flipped());
        // Until the active set is found, the forces are not those of any motion.
        if self.problem.active_set().is_none() {
            self.measures.observe_extremes(&self.surfaces.watchlist.extremes, &at, self.b.truth(false));
        }
    }

    /// Inside a step of this `size` and this many `ticks`: takes the new `sides` of the surfaces that have `changed`,
    /// and fires their events in the order written. Then the switches that have an exit flip.
    fn cross(
        &self,
        moment: &Moment<'_, 'b>,
        size: Term<'b>,
        ticks: Term<'b>,
        sides: &[Rated<Term<'b>>],
        changed: &[Term<'b>],
    ) {
        let b = self.b;
        let (of_surfaces, of_switches) = changed.split_at(self.surfaces.all.len());
        let has_exit = b.any(of_switches.iter().copied());
        let needs_states =
            self.impacts.is_some() || (0..of_surfaces.len()).any(|i| self.cutters_beside(i).next().is_some());
        let before = if needs_states { self.surfaces.states_at(&self.point_of(moment)) } else { Vec::new() };
        let is_reflected = self.reflects(moment);
        let mut strikes = Vec::new();
        for (i, variables) in self.surfaces.all.iter().enumerate() {
            let k = variables.surface.event;
            let hits = &self.hits[k];
            let old_side = variables.side.get();
            let Rated { value: mut new_side, rate } = sides[i];
            let mut is_tied = b.truth(false);
            if self.cutters_beside(i).next().is_some() {
                // Another event of this instant may end the step, or move the state, before this one is seen.
                let (is_near, beyond) = self.surfaces.tie(variables, &before[i], rate);
                is_tied = is_near & !changed[i] & b.any(self.cutters_beside(i).map(|j| changed[j]));
                new_side = is_tied.select(beyond, new_side);
            }
            let is_crossed = changed[i] | is_tied;
            let never_left = variables.has_contact(Contact::Leaving);
            let counts = match variables.event.trigger {
                Trigger::Crossing { direction: Direction::Up, .. } => ((new_side - old_side) * size).gt(0.0),
                Trigger::Crossing { direction: Direction::Down, .. } => {
                    ((new_side - old_side) * size).lt(0.0)
                }
                Trigger::Crossing { direction: Direction::Both, .. } => b.truth(true),
                Trigger::When(_) | Trigger::Every(_) | Trigger::Switch(_) | Trigger::Jump(_) => {
                    new_side.gt(old_side)
                }
            };
            // A margin that has jumped over zero has no surface to rebound from.
            let is_smooth = before.get(i).map_or(b.truth(false), |at| {
                let reach = rate.abs() * (2.0 * margins::MAX_TIE) + at.noise_with_time * (4.0 * margins::TIE);
                rate.abs().gt(0.0) & (at.margin - at.level).abs().le(reach)
            });
            let mut is_chatter = b.truth(false);
            if variables.event.set.iter().any(|(k, _)| self.state.layout.own().contains(k)) {
                // Chatter is Zeno behaviour: a rebound no higher than rounding. The height is estimated from the speed.
                let height = rate.abs() * (moment.instant.since(hits.last.get()) / ticks);
                let floor = (before[i].noise + rate.abs() * b.precision().rounding()) * margins::CHATTER;
                is_chatter = hits.count.get().gt(0) & (never_left | (is_smooth & height.le(floor)));
            }
            strikes.push(Strike { is_struck: is_crossed & (is_smooth | never_left), from_side: old_side });
            variables.side.set(is_crossed.select(new_side, old_side));
            variables.release(changed[i]);
            b.when(is_tied, || variables.set_contact(Contact::Leaving));
            let passes = !(is_reflected & variables.surface.needs_passage);
            self.fire(k, moment, is_crossed & counts & passes & self.clock.is_after(hits.after), is_chatter);
        }
        if let Some(flips) = self.flips {
            // After another impact, the next step shows which exits still stand.
            self.fire(flips.event, moment, has_exit & !self.has_jumped(), b.truth(false));
        }
        b.when(self.has_jumped(), || self.after_jump(moment, &before, &strikes));
    }

    /// The other surfaces whose events can cut a step, if this one can tie with them.
    fn cutters_beside(&self, surface: usize) -> impl Iterator<Item = usize> {
        let all = &self.surfaces.all;
        (0..all.len()).filter(move |&j| j != surface && all[j].event.cuts_steps() && all[surface].can_touch())
    }

    /// Between steps: fires the periods that are due and the conditions that hold, until nothing more happens.
    pub fn settle(&self, projector: Option<Projector<'b>>) {
        let b = self.b;
        let observe = |may_open: Term<'b>| {
            self.measures.observe_extremes(&self.surfaces.watchlist.extremes, &self.state.here(), may_open);
        };
        // A flip just after a measure has begun must not begin it again.
        let mut may_open = None;
        if self.problem.active_set().is_some() {
            may_open = Some(b.local("may_open", !self.has_flipped()));
        } else {
            observe(!self.has_flipped());
        }
        let moment = Moment {
            y: &self.state.components,
            offset: b.real(0.0),
            fraction: b.real(0.0),
            instant: self.clock.now.get(),
        };
        if self.impacts.is_none() {
            self.fire_due(&moment);
            return;
        }
        let again = b.local("again", self.lifecycle.is_running());
        b.repeat(Limit::Fixed(MAX_CASCADE), Some(again), || {
            if let Some(may_open) = may_open {
                b.when(self.has_jumped(), || self.find_active_set(&moment));
                observe(may_open.get());
                may_open.set(false);
            }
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
                // Only a search or a jump makes a condition lapse. Here rounding could, just after its hit.
                let comes_true =
                    is_free & state.side.gt(old_side) & !self.surfaces.has_just_lapsed(variables, state);
                variables.side.set(comes_true.select(state.side, old_side));
                self.fire(k, moment, comes_true, b.truth(false));
            }
        }
        before
    }
}
