//! The times that matter to one trajectory, worked out once, in f64.
//!
//! "Elapsed" times count from the start in the direction of the run, so they are never negative.

use super::{ListedRows, ListedTimes, Problem, Recording, Reduction, Stepping, Trigger, control};
use crate::expr::{Evaluator, Expr};
use crate::precision::Precision;
use crate::sampling::{Inputs, Span};

/// The most steps, periods or saved rows of one trajectory: the kernel counts them in i32.
pub const MAX_STEPS: u32 = 1 << 30;

/// An `after` is met to within this share of itself.
const AFTER_TIE: f64 = 1e-6;

/// A count within 1e-9 of a whole number is that number. Rounding adds to that for large counts.
pub fn snapped(count: f64) -> f64 {
    let whole = count.round();
    if (count - whole).abs() <= 1e-9 + 4.0 * f64::EPSILON * whole.abs() { whole } else { count }
}

/// The elapsed times `k * period` for `k` from `first` to `last`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Periods {
    pub period: f64,
    pub first: u32,
    pub last: u32,
}

#[derive(Clone, Debug)]
pub struct Schedule {
    pub start: f64,
    pub until: f64,
    /// 1 forwards, -1 backwards.
    pub direction: f64,
    /// The elapsed time at which stepping ends.
    pub duration: f64,
    /// Whether `max_steps` of a fixed step cut `duration` short of `until`.
    pub truncated: bool,
    /// The fixed step, or the longest adaptive one.
    pub step: f64,
    pub is_fixed: bool,
    /// Each event's and each measure's `after`, as an elapsed time.
    pub events_after: Vec<f64>,
    pub measures_after: Vec<f64>,
    /// For each event; empty unless it is an `every`.
    pub periods: Vec<Periods>,
    /// The saved rows: one of the two, if there are any.
    pub saves: Periods,
    pub listed_saves: Option<ListedRows>,
}

impl Schedule {
    /// The elapsed time from which a trajectory is at `until` but for rounding.
    pub fn near_end(&self) -> f64 {
        if self.truncated { f64::INFINITY } else { self.duration * (1.0 - 4.0 * f64::EPSILON) }
    }

    pub fn time(&self, elapsed: f64) -> f64 {
        if elapsed >= self.near_end() { self.until } else { self.start + self.direction * elapsed }
    }

    /// Two times that differ by less than this share of the run are the same. An early `after` is not taken for the start.
    pub fn tie(&self, precision: Precision) -> f64 {
        let openings = self.events_after.iter().chain(&self.measures_after).filter(|&&after| after > 0.0);
        openings.map(|after| AFTER_TIE * after / self.duration).fold(precision.tie(), f64::min)
    }

    /// The elapsed time of period `k`, which never passes the end.
    pub fn nth(&self, periods: &Periods, k: u32) -> f64 {
        let elapsed = f64::from(k) * periods.period;
        let is_last = snapped(self.duration / periods.period) == f64::from(k) && k > 0;
        if is_last { self.duration } else { elapsed.min(self.duration) }
    }

    /// How many rows its path has, if that is saved.
    pub fn saved_rows(&self) -> u32 {
        match &self.listed_saves {
            Some(listed) => listed.positions.len() as u32,
            None => self.saves.last + 1 - self.saves.first,
        }
    }

    /// Where the listed times have that of a saved row.
    pub fn listed_position(&self, row: u32) -> f64 {
        let positions = self.listed_saves.as_ref().map_or(0..0, |listed| listed.positions.clone());
        let first = if self.direction > 0.0 { positions.start as f64 } else { positions.end as f64 - 1.0 };
        first + self.direction * f64::from(row)
    }

    pub fn saved_time(&self, row: u32) -> f64 {
        match &self.listed_saves {
            Some(listed) => listed.times[self.listed_position(row) as usize],
            None => self.time(self.saved_elapsed(row)),
        }
    }

    pub fn saved_elapsed(&self, row: u32) -> f64 {
        if self.listed_saves.is_none() {
            return self.nth(&self.saves, self.saves.first + row);
        }
        let elapsed = self.direction * (self.saved_time(row) - self.start);
        self.aligned(elapsed.clamp(0.0, self.duration))
    }

    /// Whether its first saved row is the start itself.
    pub fn saves_start(&self) -> bool {
        self.saved_rows() > 0 && self.saved_elapsed(0) == 0.0
    }

    /// How many fixed steps have been begun by an elapsed time.
    pub fn steps_to(&self, elapsed: f64) -> f64 {
        snapped(elapsed / self.step).ceil().max(f64::from(elapsed > 0.0))
    }

    /// The signed time from a measure's `after` to `elapsed`, if it has been reached.
    pub fn window(&self, measure: usize, elapsed: f64) -> Option<f64> {
        let length = elapsed - self.measures_after[measure];
        let tie = 1e-12 * elapsed;
        (length >= -tie).then_some(if length > tie { self.direction * length } else { 0.0 })
    }

    /// An elapsed time, moved onto the end or onto a fixed step if it is one but for rounding.
    fn aligned(&self, elapsed: f64) -> f64 {
        let steps = snapped(elapsed / self.step);
        if snapped(elapsed / self.duration) == 1.0 {
            self.duration
        } else if self.is_fixed && steps.fract() == 0.0 && steps > 0.0 {
            steps * self.step
        } else {
            elapsed
        }
    }

    fn periods(&self, key: &str, period: f64, after: f64) -> Result<Periods, Fault> {
        require(period > 0.0, key, format!("must be positive, but is {period}"))?;
        let last = snapped(self.duration / period).floor();
        let many = format!("gives {last:.3e} periods; the most is {MAX_STEPS}");
        require(last <= MAX_STEPS.into(), key, many)?;
        let first = (snapped(after / period).floor() + 1.0).min(last + 1.0);
        // A period longer than the run never comes, and need not fit the clock.
        let period = if last == 0.0 { 1.5 * self.duration } else { self.aligned(period) };
        Ok(Periods { period, first: first as u32, last: last as u32 })
    }
}

/// The study's key that makes a schedule impossible, and why.
pub type Fault = (String, String);

fn require(holds: bool, key: &str, why: String) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err((key.to_owned(), why)) }
}

/// Makes each trajectory's schedule from its inputs.
#[derive(Clone)]
pub struct Scheduler<'p> {
    problem: &'p Problem,
    times: Vec<Expr>,
    evaluator: Evaluator,
}

impl<'p> Scheduler<'p> {
    pub fn new(problem: &'p Problem) -> Self {
        let solver = &problem.solver;
        let step = match solver.stepping {
            Stepping::Fixed { dt } => Some(dt),
            Stepping::Adaptive { max_dt, .. } => max_dt,
        };
        let mut times = vec![solver.start, solver.until];
        times.extend(step);
        times.extend(problem.saving.iter().flat_map(|saving| saving.expressions()));
        times.extend(problem.measures.iter().filter_map(|measure| measure.after));
        for event in &problem.events {
            times.extend(event.after);
            if let Trigger::Every(period) = event.trigger {
                times.push(period);
            }
        }
        let folded: Vec<Expr> = times.iter().map(|&time| problem.fold(time)).collect();
        let evaluator = Evaluator::new(&problem.graph, &problem.ensemble.symbols(), &folded);
        Self { problem, times, evaluator }
    }

    /// Every time and interval that the problem states.
    pub fn times(&self) -> &[Expr] {
        &self.times
    }

    /// Whether all trajectories have the same schedule.
    pub fn is_uniform(&self) -> bool {
        self.times.iter().all(|&time| self.problem.graph.value(self.problem.fold(time)).is_some())
    }

    /// The schedule, if all trajectories have the same one.
    pub fn uniform(&mut self) -> Option<Schedule> {
        if self.is_uniform() { self.schedule(&[]).ok() } else { None }
    }

    /// The digits of an index that the schedule depends on.
    pub fn span(&self) -> Span {
        let folded: Vec<Expr> = self.times.iter().map(|&time| self.problem.fold(time)).collect();
        self.problem.ensemble.span(&self.problem.graph, &folded)
    }

    /// One schedule for each of these trajectories, or one for all if they are the same.
    pub fn of_rows(&mut self, inputs: &Inputs, rows: std::ops::Range<usize>) -> Vec<Schedule> {
        let count = if self.is_uniform() { 1 } else { rows.len() };
        let schedule =
            |row| self.schedule(&inputs.row(row)).expect("all schedules were checked with the study");
        rows.take(count).map(schedule).collect()
    }

    /// Every different schedule in the ensemble, with a trajectory that has it.
    pub fn all(mut self) -> impl Iterator<Item = (u64, Result<Schedule, Fault>)> {
        let problem = self.problem;
        let mut indices = problem.ensemble.representatives(&problem.graph, &self.times);
        let blocks = std::iter::from_fn(move || {
            let inputs = problem.inputs(indices.by_ref().take(4096).collect());
            let rows = (0..inputs.len()).map(|i| (inputs.indices[i], self.schedule(&inputs.row(i))));
            Some(rows.collect::<Vec<_>>()).filter(|block| !block.is_empty())
        });
        blocks.flatten()
    }

    pub fn schedule(&mut self, inputs: &[f64]) -> Result<Schedule, Fault> {
        self.evaluator.evaluate(inputs);
        let problem = self.problem;
        let mut schedule = self.stepping()?;
        for measure in &problem.measures {
            let after = self.elapsed_to(&schedule, &format!("measure.{}", measure.name), measure.after)?;
            schedule.measures_after.push(self.in_whole_iterations(after));
        }
        for event in &problem.events {
            let after = self.elapsed_to(&schedule, &format!("events.{}.after", event.name), event.after)?;
            let mut periods = Periods::default();
            if let Trigger::Every(period) = event.trigger {
                let key = event.period_key();
                periods =
                    schedule.periods(&key, self.in_whole_iterations(self.value(&key, period)?), after)?;
                let is_last_at_end =
                    periods.last > 0 && schedule.nth(&periods, periods.last) == schedule.duration;
                if is_last_at_end && !event.role.fires_at_end() {
                    periods.last -= 1;
                }
            }
            schedule.events_after.push(self.in_whole_iterations(after));
            schedule.periods.push(periods);
        }
        if let Some(listed) = problem.listed_times() {
            schedule.listed_saves = Some(self.listed_rows(&schedule, listed)?);
        }
        if let Some(interval) = problem.save_interval() {
            let key = "output.save_every";
            let interval = self.in_whole_iterations(self.value(key, interval)?);
            let all = schedule.periods(key, interval, 0.0)?;
            let after = self.elapsed_to(&schedule, "output.save_after", problem.save_after())?;
            let first = snapped(after / interval).ceil().min(f64::from(all.last) + 1.0);
            schedule.saves = Periods { first: first as u32, ..all };
        }
        Ok(schedule)
    }

    fn listed_rows(&self, schedule: &Schedule, listed: &ListedTimes) -> Result<ListedRows, Fault> {
        let key = "output.save_at";
        let positions = match listed.window {
            Some([first, end]) => self.value(key, first)? as usize..self.value(key, end)? as usize,
            None => listed.between(schedule.start, schedule.time(schedule.duration)),
        };
        Ok(ListedRows { times: listed.times.clone(), positions })
    }

    /// For a map, a time rounded up to an iterate. A study's own counts are whole, but not the shares of them that the check
    /// and the plots take.
    fn in_whole_iterations(&self, time: f64) -> f64 {
        match snapped(time).ceil() {
            _ if !self.problem.is_map() => time,
            whole if time > 0.0 && whole == 0.0 => 1.0,
            whole => whole,
        }
    }

    /// One of the times, for the inputs that were evaluated last. `key` is where the study gives it.
    fn value(&self, key: &str, time: Expr) -> Result<f64, Fault> {
        let position = self.times.iter().position(|&listed| listed == time).expect("listed in `new`");
        let value = self.evaluator.output(position);
        require(value.is_finite(), key, "is not a finite number".to_owned())?;
        Ok(value)
    }

    fn step_size(&self, key: &str, step: Expr) -> Result<f64, Fault> {
        let step = self.value(key, step)?;
        let why = format!("must be positive, but is {step}; to run backwards, put `until` before `start`");
        require(step > 0.0, key, why)?;
        Ok(step)
    }

    /// A time as an elapsed time. It is zero if there is none, or if it lies before the start.
    fn elapsed_to(&self, schedule: &Schedule, key: &str, time: Option<Expr>) -> Result<f64, Fault> {
        let Some(time) = time else { return Ok(0.0) };
        let elapsed = schedule.direction * (self.value(key, time)? - schedule.start);
        Ok(schedule.aligned(elapsed.max(0.0)))
    }

    /// A schedule with its span and its step, and nothing else.
    fn stepping(&self) -> Result<Schedule, Fault> {
        let solver = &self.problem.solver;
        let start = self.in_whole_iterations(self.value("solver.start", solver.start)?);
        let until = self.in_whole_iterations(self.value("solver.until", solver.until)?);
        let length = (until - start).abs();
        require(length.is_finite(), "solver.until", "is too far from the start".to_owned())?;
        for Recording { name, span: [first, last], .. } in &self.problem.recordings {
            let slack = 1e-9 * (last - first);
            let is_covered = first - slack <= start.min(until) && start.max(until) <= last + slack;
            let why =
                format!("is recorded from t = {first} to {last}, but the run goes from {start} to {until}");
            require(is_covered, &format!("signals.{name}"), why)?;
        }
        let why = "is before the start, but noise cannot run backwards in time".to_owned();
        require(self.problem.noise.is_empty() || start <= until, "solver.until", why)?;
        let mut duration = length;
        let mut truncated = false;
        let step = match solver.stepping {
            Stepping::Fixed { dt } => {
                let step = self.step_size("solver.dt", dt)?;
                let mut steps = snapped(length / step);
                if let Some(max_steps) = solver.max_steps.map(f64::from)
                    && steps > max_steps
                {
                    steps = max_steps;
                    duration = max_steps * step;
                    truncated = true;
                }
                let why = format!("gives {steps:.3e} steps; the most is {MAX_STEPS}");
                require(steps <= MAX_STEPS.into(), "solver.dt", why)?;
                // A whole number of steps may miss the end by 1e-9 of a step. Sharing that out keeps the end on the grid.
                if steps.fract() == 0.0 && steps > 0.0 { duration / steps } else { step.min(length) }
            }
            Stepping::Adaptive { max_dt, .. } => self.longest_adaptive_step(length, max_dt)?,
        };
        Ok(Schedule {
            start,
            until,
            direction: if until < start { -1.0 } else { 1.0 },
            duration,
            truncated,
            step: if length == 0.0 { 1.0 } else { step },
            is_fixed: !solver.is_adaptive(),
            events_after: Vec::new(),
            measures_after: Vec::new(),
            periods: Vec::new(),
            saves: Periods::default(),
            listed_saves: None,
        })
    }

    fn longest_adaptive_step(&self, length: f64, max_dt: Option<Expr>) -> Result<f64, Fault> {
        let problem = self.problem;
        let is_watched = !problem.events.is_empty()
            || problem.measures.iter().any(|measure| measure.is_shown && measure.reduction != Reduction::End);
        let mut longest = if is_watched { length / control::MIN_WATCHED_STEPS } else { length };
        if let (Some(rate), &Stepping::Adaptive { rtol, .. }) =
            (problem.solver.unstable_rate, &problem.solver.stepping)
        {
            longest = longest.min(control::resolving_step(rate, rtol));
        }
        if let Some(max_dt) = max_dt {
            longest = longest.min(self.step_size("solver.max_dt", max_dt)?);
        }
        Ok(longest)
    }
}

/// The schedules of a chunk of trajectories, and which of them can start at all.
pub struct Schedules {
    /// One for all, or one each.
    distinct: Vec<Schedule>,
    pub feasible: Vec<bool>,
}

impl Schedules {
    pub fn new(problem: &Problem, inputs: &Inputs) -> Self {
        Self {
            distinct: Scheduler::new(problem).of_rows(inputs, 0..inputs.len()),
            feasible: problem.feasible(inputs),
        }
    }

    pub fn of(&self, trajectory: usize) -> &Schedule {
        &self.distinct[trajectory.min(self.distinct.len() - 1)]
    }
}
