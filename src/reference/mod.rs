//! The plain f64 integrator, whose job is to disagree when anything else is wrong.
//!
//! It evaluates the mass matrix and the forces as they were derived, before any identity, solves
//! densely with pivoting, and uses the standard library's functions. It shares no code with kernels.

mod dense;
mod equations;
mod events;
mod scan;
mod steps;

use std::sync::Arc;

use crate::expr::Jitter;
use crate::precision::Precision;
use crate::problem::control::{self, MIN_STEP};
use crate::problem::{Hits, Problem, Reduction, Schedule, Snapshot, Status, Stepping, Trigger, Watchlist};
use equations::Model;
use steps::Step;

/// One trajectory at a time. Clone it for each thread.
#[derive(Clone)]
pub struct Reference<'p> {
    problem: &'p Problem,
    watchlist: Arc<Watchlist>,
    model: Model,
    /// The precision whose ties and thresholds are used. The arithmetic is always f64.
    pub precision: Precision,
    schedule: Option<Schedule>,
    pub now: Snapshot,
    /// Rows of time and state made since the trajectory was taken up.
    pub path: Vec<f64>,
    pub records: Vec<Vec<f64>>,
    /// The latest adaptive step's error, in tolerances.
    pub error: f64,
    jumped: bool,
}

impl<'p> Reference<'p> {
    pub fn new(problem: &'p Problem, precision: Precision) -> Self {
        let watchlist = Arc::new(Watchlist::new(problem));
        Self {
            problem,
            model: Model::new(problem, &watchlist),
            watchlist,
            precision,
            schedule: None,
            now: Snapshot::blank(problem),
            path: Vec::new(),
            records: Vec::new(),
            error: 0.0,
            jumped: false,
        }
    }

    fn schedule(&self) -> &Schedule {
        self.schedule.as_ref().expect("a trajectory has been taken up")
    }

    /// Takes a trajectory up from a snapshot, or else from its start.
    pub fn take_up(&mut self, inputs: &[f64], schedule: &Schedule, from: Option<&Snapshot>) {
        self.model.set_inputs(inputs);
        self.schedule = Some(schedule.clone());
        (self.path, self.records) = (Vec::new(), vec![Vec::new(); self.problem.events.len()]);
        self.now = from.cloned().unwrap_or_else(|| {
            let hits = |periods: &crate::problem::Periods| Hits {
                side: -1.0,
                next: periods.first,
                ..Hits::default()
            };
            let events = schedule.periods.iter().map(hits).collect();
            Snapshot { state: self.model.starts(), events, ..Snapshot::blank(self.problem) }
        });
    }

    /// From now on, every input and operation is wrong by up to `size`.
    pub fn add_noise(&mut self, size: Jitter, seed: u64) {
        self.model.add_noise(size, seed);
    }

    pub fn trace(&self) -> equations::Trace {
        self.model.trace
    }

    /// Each measure's expression where the trajectory is, and then the rate of each extreme's.
    pub fn measured_values(&mut self) -> Vec<f64> {
        self.model.measures(self.time(self.now.elapsed), &self.now.state)
    }

    fn tie(&self) -> f64 {
        self.precision.tie() * self.schedule().duration
    }

    fn has_reached(&self, elapsed: f64) -> bool {
        elapsed - self.now.elapsed <= self.tie()
    }

    fn time(&self, elapsed: f64) -> f64 {
        self.schedule().start + self.schedule().direction * elapsed
    }

    fn is_running(&self) -> bool {
        self.now.status == Status::Running
    }

    /// Does what happens at the start, if that is where the trajectory is.
    pub fn begin(&mut self) {
        if self.now.status != Status::Unstarted {
            return;
        }
        self.now.status = Status::Running;
        self.now.state = self.model.perturbed(&self.now.state);
        if self.problem.save_every.is_some() {
            self.save_row(&self.now.state.clone());
        }
        let watchlist = self.watchlist.clone();
        for (i, surface) in watchlist.surfaces.iter().enumerate() {
            if let Trigger::Crossing { .. } = self.problem.events[surface.event].trigger {
                let standing = self.standing(i, self.now.elapsed, &self.now.state.clone());
                self.rebase(i, &standing);
            }
        }
        self.settle();
        if self.is_running() && self.problem.solver.is_adaptive() {
            self.now.proposal = self.first_step();
        }
        self.conclude();
    }

    /// Attempts one step that goes no further than `limit`. A `verdict` overrules error control.
    pub fn attempt(&mut self, limit: f64, verdict: Option<bool>) {
        self.begin();
        if !self.is_running() {
            return;
        }
        let (length, end, lands) = self.next_leg(limit);
        let step = self.step(length);
        let accepted = match self.problem.solver.stepping {
            Stepping::Adaptive { .. } => self.judge(&step, lands, verdict),
            Stepping::Fixed { .. } => step.failure.map(|status| self.now.status = status).is_none(),
        };
        if accepted {
            self.accept(step, end, lands);
        }
        let most = self.problem.solver.max_steps.unwrap_or(control::DEFAULT_MAX_STEPS);
        let spent = self.now.steps >= most
            || self.now.rejected >= most.max(control::DEFAULT_MAX_STEPS)
            || self.now.proposal.abs() < MIN_STEP * self.schedule().duration;
        if self.is_running() && self.problem.solver.is_adaptive() && spent {
            self.now.status = Status::Stalled;
        }
        self.conclude();
    }

    /// The next step's length and end, and whether it lands on something that is due.
    fn next_leg(&mut self, limit: f64) -> (f64, f64, bool) {
        let (now, tie) = (self.now.elapsed, self.tie());
        let slip = self.model.time_slip(now);
        let (natural, end) = if self.problem.solver.is_adaptive() {
            let step = self.wanted_step();
            (step, now + step)
        } else {
            let (step, steps) = (self.schedule().step, now / self.schedule().step);
            // A difference of two late times would lose the digits of a whole step.
            let is_on_grid = (steps - steps.round()).abs() <= 4.0 * f64::EPSILON * steps;
            let end = (if is_on_grid { steps.round() } else { steps.floor() } + 1.0) * step;
            (if is_on_grid { step } else { end - now + slip }, end)
        };
        let reach = self.model.perturbed(&[natural])[0];
        let schedule = self.schedule();
        let openings = schedule.measures_after.iter().chain(&schedule.switches).chain(
            schedule
                .events_after
                .iter()
                .zip(&schedule.periods)
                .filter(|(_, p)| p.period == 0.0)
                .map(|(after, _)| after),
        );
        let periods = schedule
            .periods
            .iter()
            .zip(&self.now.events)
            .filter(|(p, hits)| p.period > 0.0 && hits.next <= p.last);
        let due = openings
            .copied()
            .filter(|&after| !self.has_reached(after))
            .chain(periods.map(|(p, hits)| schedule.nth(p, hits.next)));
        let due =
            due.chain([limit]).fold(schedule.duration, |due, time| if time < due - tie { time } else { due });
        if due - now <= reach.max(natural) + tie {
            // Stretching an adaptive step to land would undo each rejection, for ever.
            let most = if self.problem.solver.is_adaptive() { natural } else { f64::INFINITY };
            ((due - now + slip).min(most), due, true)
        } else {
            (natural, end, false)
        }
    }

    fn accept(&mut self, mut step: Step, end: f64, lands: bool) {
        self.jumped = false;
        let (reached, y) =
            if self.watchlist.is_empty() { (1.0, step.result.clone()) } else { self.scan(&mut step) };
        let end = if reached < 1.0 { self.now.elapsed + reached * step.length } else { end };
        while self.problem.save_every.is_some() && self.now.saved <= self.schedule().saves.last {
            let due = self.schedule().nth(&self.schedule().saves, self.now.saved);
            if due > end + if reached < 1.0 { 0.0 } else { self.tie() } {
                break;
            }
            let s = ((due - self.now.elapsed + self.model.time_slip(due)) / step.length).min(1.0);
            let s = s + self.model.slip();
            let (row, _) = self.inside(&mut step, s);
            self.save_row(&row);
        }
        let (mut y, n) = (self.model.perturbed(&y), self.now.state.len());
        self.project(end, &mut y);
        self.now.state.copy_from_slice(&y[..n]);
        let integrals = self
            .problem
            .measures
            .iter()
            .zip(&mut self.now.measures)
            .filter(|(m, _)| m.reduction.is_integral());
        integrals.zip(&y[n..]).for_each(|((_, total), &value)| *total = value);
        self.now.elapsed = end;
        if reached < 1.0 && self.jumped && self.problem.solver.is_adaptive() {
            self.now.proposal = step.length * control::AFTER_IMPACT;
        }
        if reached >= 1.0 || self.problem.solver.is_adaptive() {
            self.now.impacts = 0;
        }
        if self.is_running() && self.now.impacts > control::MAX_IMPACTS {
            self.now.status = Status::Stalled;
        }
        if self.is_running() && (lands || self.jumped) {
            self.settle();
        }
    }

    fn project(&mut self, elapsed: f64, y: &mut [f64]) {
        if let (Err(status), true) = (self.model.project(self.time(elapsed), y), self.is_running()) {
            self.now.status = status;
        }
        let upkeep = &self.problem.ode.renormalisation;
        if !upkeep.is_empty() {
            let values = self.model.upkeep(self.time(elapsed), y);
            upkeep.iter().zip(values).for_each(|(&(k, _), value)| y[k] = value);
        }
    }

    fn save_row(&mut self, y: &[f64]) {
        let time = self.schedule().time(self.schedule().nth(&self.schedule().saves, self.now.saved));
        self.path.push(time);
        self.path.extend(&y[..self.now.state.len()]);
        self.now.saved += 1;
    }

    /// Takes the measures of the end, if the trajectory has ended.
    fn conclude(&mut self) {
        if self.now.status.has_ended() {
            let values = self.measured_values();
            for (k, _) in
                self.problem.measures.iter().enumerate().filter(|(_, m)| m.reduction == Reduction::End)
            {
                self.now.measures[k] = values[k];
            }
        }
    }
}
