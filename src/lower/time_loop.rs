//! The one loop that joins stepping, step-size control, events and saving. Each round attempts one step, and all that it
//! needs is carried, so results do not depend on where a dispatch ends.

use super::blocks;
use super::clock::{Clock, Instant, StepPlan, Upcoming};
use super::events::{Events, Scanner, StepBridges, StepEnd};
use super::formulas::Point;
use super::integrator::Integrator;
use super::lifecycle::Lifecycle;
use super::measures::Measures;
use super::projection::Projector;
use super::saver::Saver;
use super::state::State;
use super::steppers::Step;
use crate::kernel::{Builder, FunctionId, Layout, Limit, Term, Var};
use crate::problem::margins;

/// Calls the other parts of a kernel in order, and has no variables of its own.
pub struct TimeLoop<'b> {
    pub b: &'b Builder,
    pub lifecycle: &'b Lifecycle<'b>,
    pub clock: &'b Clock<'b>,
    pub state: &'b State<'b>,
    pub measures: &'b Measures<'b>,
    pub events: &'b Events<'b>,
    pub integrator: Integrator<'b>,
    pub saver: Option<Saver<'b>>,
    pub projector: Option<Projector<'b>>,
}

/// Where an accepted step really ends.
struct Arrival<'b> {
    y: Vec<Term<'b>>,
    instant: Instant<'b>,
    /// Whether an event has ended the step early.
    was_cut: Term<'b>,
    /// The fraction of the step.
    reached: Term<'b>,
}

impl<'b> TimeLoop<'b> {
    /// What a dispatch runs, in order.
    pub fn phases(&self) -> Vec<FunctionId> {
        let b = self.b;
        let purpose = "What happens between steps: periods, conditions that hold, the end.";
        let settle = b.procedure("settle", purpose, || self.settle());
        let begin = b.procedure("begin", "Takes up a trajectory; the first time, from its start.", || {
            self.events.modes().clear_exits();
            self.lifecycle.resume(|| self.start(settle));
        });
        let integrate = b.procedure("integrate", "The time loop.", || {
            if self.only_steps() && blocks::are_worthwhile(&self.integrator) {
                blocks::integrate(&self.integrator, self.lifecycle);
            } else {
                b.repeat(Limit::Dispatch, Some(self.lifecycle.running), || self.attempt(settle));
            }
            self.lifecycle.suspend();
        });
        vec![begin, integrate, define_report(b, self.lifecycle, self.clock, self.state, self.measures)]
    }

    /// Whether nothing is watched, saved, integrated or corrected along the way.
    fn only_steps(&self) -> bool {
        !self.clock.has_interruptions
            && self.events.is_empty()
            && self.measures.are_all_at_end()
            && self.saver.is_none()
            && self.projector.is_none()
    }

    fn start(&self, settle: FunctionId) {
        if let Some(saver) = &self.saver {
            saver.save_start();
        }
        self.events.start();
        self.b.run(settle);
        self.integrator.controller.start(&*self.integrator.stepper);
    }

    /// What happens at the start, at a stop time and after an impact.
    fn settle(&self) {
        self.events.settle(self.projector);
        if let Some(saver) = &self.saver {
            saver.renew_held();
        }
        self.b.when(self.lifecycle.is_running() & self.clock.has_reached_end(), || {
            self.events.observe_boundaries(&self.state.here());
            self.lifecycle.complete();
        });
        self.restart_stepper();
    }

    fn restart_stepper(&self) {
        self.b.when(self.lifecycle.is_running(), || self.integrator.stepper.restart());
    }

    /// The times other than the end that steps must land on.
    fn stop_times(&self) -> Vec<Upcoming<'b>> {
        let once = self.events.openings().chain(self.measures.openings());
        once.map(|instant| self.clock.upcoming(instant)).chain(self.events.upcoming_periods()).collect()
    }

    fn attempt(&self, settle: FunctionId) {
        let controller = &self.integrator.controller;
        let stop_times = self.stop_times();
        assert!(
            stop_times.is_empty() || self.clock.has_interruptions,
            "a stop time would be taken for the end"
        );
        let (plan, step) = self.integrator.attempt(self.clock.earliest(&stop_times));
        self.b.when(controller.judge(&step, &plan), || self.accept(&step, &plan, settle));
        controller.limit_work();
    }

    fn accept(&self, step: &Step<'b>, plan: &StepPlan<'b>, settle: FunctionId) {
        let b = self.b;
        let lifecycle = self.lifecycle;
        let arrival = self.look_inside(step, plan);
        self.integrator.commit(step, &arrival.y, arrival.instant);
        if let Some(projector) = self.projector {
            projector.run();
            self.restart_stepper();
        }
        let has_jumped = self.events.has_jumped();
        let has_flipped = self.events.has_flipped();
        b.when(arrival.was_cut & has_jumped & !has_flipped, || self.integrator.controller.after_impact(step));
        b.when(arrival.was_cut & has_flipped, || {
            self.integrator.controller.after_flip(step, arrival.reached)
        });
        self.events.limit_impacts(arrival.was_cut, plan.is_partial);
        self.events.forget_flip(self.clock.has_reached(plan.end));
        if self.clock.has_interruptions {
            b.when((plan.lands | has_jumped) & lifecycle.is_running(), || b.run(settle));
        } else if self.events.surfaces.watches_anything() || self.projector.is_some() {
            lifecycle.running.set(lifecycle.is_running() & !plan.lands);
        } else {
            // Nothing since the verdict can have ended the trajectory.
            lifecycle.running.set(!plan.lands);
        }
    }

    /// Looks for events, extremes and rows to save. Only a step that may hold some builds its dense output.
    fn look_inside(&self, step: &Step<'b>, plan: &StepPlan<'b>) -> Arrival<'b> {
        let b = self.b;
        let whole = b.real(1.0);
        let scanner = self.events.surfaces.watches_anything().then(|| Scanner::new(self.events, plan, step));
        let bridges = StepBridges::new(self.events);
        let is_eventful = scanner.as_ref().map_or(b.truth(false), |scanner| scanner.is_eventful(step));
        let end = scanner
            .as_ref()
            .map(|_| StepEnd { y: b.locals("end", &step.result), reached: b.local("reached", whole) });
        self.events.forget_jump();
        let has_row = self.saver.as_ref().map_or(b.truth(false), |saver| saver.is_due(plan, whole));
        b.when(is_eventful | has_row, || {
            let interpolant = (step.dense_output)();
            if let (Some(scanner), Some(end)) = (&scanner, &end) {
                b.when(is_eventful, || scanner.scan(step.size, plan.ticks, &interpolant, end));
            }
            if let Some(saver) = &self.saver {
                saver.save_due(plan, end.as_ref().map_or(whole, |end| end.reached.get()), &interpolant);
            }
        });
        if let (Some(bridges), Some(noise), Some(end)) = (bridges, self.integrator.noise, &end) {
            bridges.look(step, plan, noise.exponential(), end);
        }
        match end {
            Some(end) => self.arrival(plan, &end),
            None => {
                Arrival { y: step.result.clone(), instant: plan.end, was_cut: b.truth(false), reached: whole }
            }
        }
    }

    fn arrival(&self, plan: &StepPlan<'b>, end: &StepEnd<'b>) -> Arrival<'b> {
        let b = self.b;
        let reached = end.reached.get();
        let was_cut = reached.lt(1.0);
        let tick = b.local("end_tick", plan.end.tick);
        let fraction = b.local("end_fraction", plan.end.fraction);
        let mut leaves_sliver = b.truth(false);
        if self.clock.has_interruptions {
            leaves_sliver = (plan.ticks * (1.0 - reached)).le(plan.end.tick.to_real() * margins::SLIVER);
        }
        b.when(was_cut & !leaves_sliver, || {
            let cut = self.clock.now.get().plus(plan.ticks * reached);
            tick.set(cut.tick);
            fraction.set(cut.fraction);
        });
        Arrival {
            y: Var::get_all(&end.y),
            instant: Instant { tick: tick.get(), fraction: fraction.get() },
            was_cut,
            reached,
        }
    }
}

/// The procedure that ends a dispatch.
pub fn define_report<'b>(
    b: &'b Builder,
    lifecycle: &Lifecycle<'b>,
    clock: &Clock<'b>,
    state: &State<'b>,
    measures: &Measures<'b>,
) -> FunctionId {
    b.procedure("report", "Tells the host how far the trajectory is.", || {
        let progress = (clock.progress().min(1.0) * f64::from(Layout::ENDED - 1)).floor().to_int();
        b.progress().set(lifecycle.is_running().select(progress, Layout::ENDED));
        b.when(!lifecycle.is_running(), || {
            measures.observe_end(&Point { base: clock.final_instant(), ..state.here() });
        });
    })
}
