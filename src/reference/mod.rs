//! The plain f64 integrator, whose job is to disagree when anything else is wrong.
//!
//! It evaluates the mass matrix and the forces as they were derived, before any identity, solves
//! them with pivoting, and uses the standard library's functions. It shares no code with kernels.

mod active_set;
mod collocation;
mod control;
mod equations;
mod events;
mod explicit;
mod iterates;
mod kkt;
mod laws;
mod motion;
mod noise;
mod rosenbrock;
mod scan;
mod steps;
mod turning;
mod wiener;

use std::sync::Arc;

use crate::expr::Jitter;
use crate::precision::Precision;
use crate::problem::control::{AFTER_IMPACT, RADIANS_PER_PIECE};
use crate::problem::{Problem, Reduction, Schedule, Snapshot, Status, Trigger, Watchlist, flips, margins};
use equations::Model;
use steps::Step;

/// One trajectory at a time. Clone it for each thread.
#[derive(Clone)]
pub struct Reference<'p> {
    problem: &'p Problem,
    watchlist: Arc<Watchlist>,
    /// The positions of the measures that are taken at another's extreme.
    kept_at_extremes: Vec<usize>,
    model: Model,
    /// The precision whose ties and thresholds are used. The arithmetic is always f64.
    pub precision: Precision,
    schedule: Option<Schedule>,
    /// The schedule's tie as a time. It depends on every event and measure, and each of them asks for it.
    tie: f64,
    pub now: Snapshot,
    /// Rows of time and state made since the trajectory was taken up.
    pub path: Vec<f64>,
    pub records: Vec<Vec<f64>>,
    /// The latest adaptive step's error, in tolerances.
    pub error: f64,
    jumped: bool,
    /// Whether the latest jump was a flip of the modes.
    flipped: bool,
    /// The fraction of the step at which events are being fired.
    fraction: f64,
    /// The draw from which each white noise has its key.
    noise_draws: Vec<f64>,
    /// For each surface, whether the search of the present step heeds it.
    heeded: Vec<bool>,
}

/// Whether a count of fixed steps is whole but for rounding.
fn is_on_grid(steps: f64) -> bool {
    (steps - steps.round()).abs() <= 4.0 * f64::EPSILON * steps
}

struct StepPlan {
    /// Both are elapsed times.
    length: f64,
    end: f64,
    /// Whether the step lands on what is due: a stop time, or the end.
    lands: bool,
    /// Whether it is a part of a fixed step that has been split for a fast switch, and not the last part.
    is_partial: bool,
}

impl StepPlan {
    fn new(length: f64, end: f64, lands: bool) -> Self {
        Self { length, end, lands, is_partial: false }
    }
}

impl<'p> Reference<'p> {
    pub fn new(problem: &'p Problem, precision: Precision) -> Self {
        let watchlist = Arc::new(Watchlist::new(problem));
        let is_kept = |&k: &usize| matches!(problem.measures[k].reduction, Reduction::AtExtreme(_));
        Self {
            problem,
            kept_at_extremes: (0..problem.measures.len()).filter(is_kept).collect(),
            model: Model::new(problem, &watchlist),
            watchlist,
            precision,
            schedule: None,
            tie: 0.0,
            now: Snapshot::blank(problem),
            path: Vec::new(),
            records: Vec::new(),
            error: 0.0,
            jumped: false,
            flipped: false,
            fraction: 0.0,
            noise_draws: Vec::new(),
            heeded: Vec::new(),
        }
    }

    fn schedule(&self) -> &Schedule {
        self.schedule.as_ref().expect("a trajectory has been taken up")
    }

    /// Takes a trajectory up from a snapshot, or else from its start.
    pub fn take_up(&mut self, inputs: &[f64], schedule: &Schedule, from: Option<&Snapshot>) {
        self.model.set_inputs(inputs, schedule.start);
        let varied = self.problem.ensemble.varied.iter().zip(inputs);
        let draw_of = |key| varied.clone().find_map(|(input, &value)| (input.symbol == key).then_some(value));
        self.noise_draws =
            self.problem.noise.sources.iter().filter_map(|source| draw_of(source.key)).collect();
        self.schedule = Some(schedule.clone());
        self.tie = schedule.tie(self.precision) * schedule.duration;
        self.path = Vec::new();
        self.records = vec![Vec::new(); self.problem.events.len()];
        if let Some(snapshot) = from {
            self.now = snapshot.clone();
            self.adopt_modes();
            return;
        }
        self.now = Snapshot { state: self.model.starts(), ..Snapshot::blank(self.problem) };
        for (hits, periods) in self.now.events.iter_mut().zip(&schedule.periods) {
            hits.side = -1.0;
            hits.next = periods.first;
        }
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

    /// Whether some switch's argument is within rounding of its boundary, where the trajectory is.
    pub fn is_on_a_boundary(&mut self) -> bool {
        self.begin();
        self.model.is_on_a_boundary(self.time(self.now.elapsed), &self.now.state)
    }

    fn tie(&self) -> f64 {
        self.tie
    }

    fn has_reached(&self, elapsed: f64) -> bool {
        elapsed - self.now.elapsed <= self.tie()
    }

    /// The signed time since the start, as the model takes it.
    fn time(&self, elapsed: f64) -> f64 {
        self.schedule().direction * elapsed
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
        self.flipped = false;
        self.now.state = self.model.perturbed(&self.now.state);
        self.now.modes = self.model.starting_modes(self.time(0.0), &self.now.state);
        self.adopt_modes();
        if self.problem.is_map() {
            return self.begin_iterating();
        }
        if self.problem.saving.is_some() && self.schedule().saves_start() {
            self.save_row(&self.now.state.clone());
        }
        let watchlist = self.watchlist.clone();
        for (i, surface) in watchlist.surfaces.iter().enumerate() {
            if let Trigger::Crossing { .. } = self.problem.events[surface.event].trigger {
                let state = self.surface_state(i, self.now.elapsed, &self.now.state.clone());
                self.rebase(i, &state);
            }
        }
        self.note_step(0.0);
        self.jumped = true;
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
        self.renew_noise();
        if self.problem.is_map() {
            return self.iterate();
        }
        let whole = self.plan_step(limit);
        let plan = self.split(whole);
        let step = self.step(plan.length);
        if self.problem.solver.is_adaptive() {
            if self.judge(&step, plan.lands, verdict) {
                self.accept(step, &plan);
            }
            self.limit_work();
        } else if let Some(status) = step.failure {
            self.now.status = status;
        } else {
            self.accept(step, &plan);
        }
        self.conclude();
    }

    /// The next step, which goes no further than `limit`.
    fn plan_step(&mut self, limit: f64) -> StepPlan {
        let now = self.now.elapsed;
        let is_adaptive = self.problem.solver.is_adaptive();
        let time_error = self.model.time_error(now);
        let natural = if is_adaptive {
            let length = self.wanted_step();
            StepPlan::new(length, now + length, false)
        } else {
            let step = self.schedule().step;
            let steps = now / step;
            // A difference of two late times would lose the digits of a whole step.
            let is_on_grid = is_on_grid(steps);
            let end = (if is_on_grid { steps.round() } else { steps.floor() } + 1.0) * step;
            // After an impact, a device may be a rounding error past the grid.
            let whole = if self.problem.has_impacts() { step + time_error } else { step };
            StepPlan::new(if is_on_grid { whole } else { end - now + time_error }, end, false)
        };
        let reach = self.model.perturbed(&[natural.length])[0].max(natural.length);
        let mut due = self.schedule().duration;
        for time in self.stop_times().into_iter().chain([limit]) {
            if time < due - self.tie() {
                due = time;
            }
        }
        if due - now <= reach + self.tie() {
            // Stretching an adaptive step to land would undo each rejection, for ever.
            let longest = if is_adaptive { natural.length } else { f64::INFINITY };
            // A stop time that rounding has put just short of the grid would leave a sliver of a step.
            let is_on_grid =
                !is_adaptive && due < self.schedule().duration && natural.end - due <= self.tie();
            let end = if is_on_grid { due.max(natural.end) } else { due };
            StepPlan::new((due - now + time_error).min(longest), end, true)
        } else {
            natural
        }
    }

    /// The first part of a fixed step in which a square wave could flip and flip back unseen.
    fn split(&mut self, plan: StepPlan) -> StepPlan {
        if self.problem.graph.is_zero(self.watchlist.fastest_switch_angle) {
            return plan;
        }
        let speed = self.model.switch_angle_speed(self.time(self.now.elapsed), &self.now.state);
        let pieces =
            speed * plan.length / (RADIANS_PER_PIECE * f64::from(self.problem.solver.method.pieces()));
        let parts = (self.model.perturbed(&[pieces])[0].min(flips::MAX_PARTS) + flips::ROUND_UP).floor();
        if parts > 1.0 {
            let length = plan.length / parts;
            return StepPlan { length, end: self.now.elapsed + length, lands: false, is_partial: true };
        }
        plan
    }

    /// The elapsed times still to come that steps must land on.
    fn stop_times(&self) -> Vec<f64> {
        let schedule = self.schedule();
        let mut times = schedule.measures_after.clone();
        for (&after, periods) in schedule.events_after.iter().zip(&schedule.periods) {
            if periods.period == 0.0 {
                times.push(after);
            }
        }
        times.retain(|&time| !self.has_reached(time));
        for (periods, hits) in schedule.periods.iter().zip(&self.now.events) {
            if periods.period > 0.0 && hits.next <= periods.last {
                times.push(schedule.nth(periods, hits.next));
            }
        }
        times
    }

    fn accept(&mut self, mut step: Step, plan: &StepPlan) {
        let is_adaptive = self.problem.solver.is_adaptive();
        self.jumped = false;
        self.flipped = false;
        self.note_step(step.size);
        let before = if self.watchlist.bridges.is_some() { self.now.events.clone() } else { Vec::new() };
        let (reached, mut y) =
            if self.watchlist.is_empty() { (1.0, step.result.clone()) } else { self.scan(&mut step) };
        self.look_at_bridges(&step, plan.end, &before, &mut y);
        let was_cut = reached < 1.0;
        let cut = self.now.elapsed + reached * step.length;
        let leaves_sliver = plan.end - cut <= margins::SLIVER * plan.end + self.model.time_error(plan.end);
        let end = if was_cut && !leaves_sliver { cut } else { plan.end };
        if self.problem.saving.is_some() {
            self.save_rows(&mut step, if was_cut { end } else { end + self.tie() });
        }
        let mut y = self.model.perturbed(&y);
        self.project(end, &mut y);
        let (state, integrals) = y.split_at(self.now.state.len());
        self.now.state.copy_from_slice(state);
        for (k, &total) in self.integrals().zip(integrals) {
            self.now.measures[k] = total;
        }
        self.now.elapsed = end;
        if was_cut && self.flipped && is_adaptive {
            let matched = step.length * (flips::MAX_GROWTH * reached).max(flips::MIN_FACTOR);
            self.now.proposal = self.now.proposal.min(matched.max(1024.0 * self.shortest_step()));
        } else if was_cut && self.jumped && is_adaptive {
            self.now.proposal = step.length * AFTER_IMPACT;
        }
        if !(was_cut || plan.is_partial) || is_adaptive {
            self.now.impacts = 0;
        }
        if !was_cut {
            self.now.slides = 0;
        }
        if self.is_running()
            && (self.now.impacts > self.problem.max_impacts() || self.now.slides > flips::MAX_SLIDES)
        {
            self.now.status = Status::Stalled;
        }
        self.flipped &= !self.has_reached(plan.end);
        if self.is_running() && (plan.lands || self.jumped) {
            self.settle();
        }
    }

    /// The positions of the measures that are integrals.
    fn integrals(&self) -> impl Iterator<Item = usize> + use<'p> {
        let measures = &self.problem.measures;
        (0..measures.len()).filter(move |&k| measures[k].reduction.is_integral())
    }

    /// Projects onto the constraints, and renormalises tangent vectors.
    fn project(&mut self, elapsed: f64, y: &mut [f64]) {
        let time = self.time(elapsed);
        if let Err(status) = self.model.project(time, y)
            && self.is_running()
        {
            self.now.status = status;
        }
        let assignments = &self.problem.ode.renormalisation;
        if !assignments.is_empty() {
            self.model.orthogonalise(&self.problem.ode.orthogonalisations, time, y);
            for (&(component, _), value) in assignments.iter().zip(self.model.renormalised(time, y)) {
                y[component] = value;
            }
        }
    }

    /// Saves the rows inside a step that are due by an elapsed time.
    fn save_rows(&mut self, step: &mut Step, until: f64) {
        while self.now.saved < self.schedule().saved_rows() {
            let due = self.schedule().saved_elapsed(self.now.saved);
            if due > until {
                break;
            }
            let s = ((due - self.now.elapsed + self.model.time_error(due)) / step.length).min(1.0);
            let s = s + self.model.fraction_error();
            let (row, _) = self.inside(step, s);
            self.save_row(&row);
        }
    }

    fn save_row(&mut self, y: &[f64]) {
        let time = self.schedule().saved_time(self.now.saved);
        self.path.push(time);
        self.path.extend(&y[..self.now.state.len()]);
        self.now.saved += 1;
    }

    /// Gives a row that was saved just now what a controller's sample has made of its held components.
    fn renew_held(&mut self) {
        let len = self.now.state.len();
        if self.now.saved <= self.problem.first_renewed_row() || self.path.is_empty() {
            return;
        }
        let saved_at = self.schedule().saved_elapsed(self.now.saved - 1);
        if (saved_at - self.now.elapsed).abs() <= self.tie() {
            let first = self.path.len() - len;
            for k in self.problem.renewed_components() {
                self.path[first + k] = self.now.state[k];
            }
        }
    }

    /// Takes the measures of the end, if the trajectory has ended.
    fn conclude(&mut self) {
        if !self.now.status.has_ended() {
            return;
        }
        let values = self.measured_values();
        for (k, measure) in self.problem.measures.iter().enumerate() {
            if measure.reduction == Reduction::End {
                self.now.measures[k] = values[k];
            }
        }
    }
}
