//! The kernel's clock. An instant is a whole number of [`Ticks`] and a fraction of one.

use super::host::{InstantFields, Output, Ticks};
use super::registry::{HostValue, Registry};
use crate::kernel::{Builder, Term, Type, Var};
use crate::problem::{Column, MAX_STEPS, Periods, Schedule, Status, Trigger, control};

#[derive(Clone, Copy)]
pub struct Instant<'b> {
    pub tick: Term<'b>,
    /// Mostly below 1.
    pub fraction: Term<'b>,
}

impl<'b> Instant<'b> {
    /// The ticks from `earlier` to this instant. The difference is accurate when the two are close, as it must be.
    pub fn since(self, earlier: Self) -> Term<'b> {
        (self.tick - earlier.tick).to_real() + (self.fraction - earlier.fraction)
    }

    pub fn plus(self, ticks: Term<'b>) -> Self {
        let whole = ticks.floor();
        let fraction = self.fraction + (ticks - whole);
        let carry = fraction.floor();
        Self { tick: self.tick + whole.to_int() + carry.to_int(), fraction: fraction - carry }
    }

    fn times(self, count: Term<'b>) -> Self {
        let whole = Self { tick: self.tick * count, fraction: self.fraction.like(0.0) };
        whole.plus(self.fraction * count.to_real())
    }

    pub fn select(condition: Term<'b>, then: Self, otherwise: Self) -> Self {
        Self {
            tick: condition.select(then.tick, otherwise.tick),
            fraction: condition.select(then.fraction, otherwise.fraction),
        }
    }
}

/// An instant that the schedule fixes.
#[derive(Clone, Copy)]
pub struct ScheduledInstant<'b> {
    tick: HostValue<'b>,
    fraction: HostValue<'b>,
}

impl<'b> ScheduledInstant<'b> {
    pub fn new(
        registry: &Registry<'b>,
        name: &str,
        elapsed: impl Fn(&Schedule) -> f64 + Send + Sync + Copy + 'static,
    ) -> Self {
        let ticks = move |schedule: &Schedule| Ticks::of(schedule).count(elapsed(schedule));
        Self {
            tick: registry.host_value(&format!("{name}_tick"), Type::Int, move |s| ticks(s).floor()),
            fraction: registry.host_value(&format!("{name}_fraction"), Type::Real, move |s| ticks(s).fract()),
        }
    }

    pub fn get(self) -> Instant<'b> {
        Instant { tick: self.tick.get(), fraction: self.fraction.get() }
    }
}

/// An instant that the kernel sets.
#[derive(Clone, Copy)]
pub struct CarriedInstant<'b> {
    tick: Var<'b>,
    /// `None` if the instant is always a whole tick.
    fraction: Option<Var<'b>>,
}

impl<'b> CarriedInstant<'b> {
    pub fn new(registry: &Registry<'b>, name: &str) -> Self {
        let whole = Self::whole(registry, name);
        Self { fraction: Some(registry.carried(&format!("{name}_fraction"), Type::Real)), ..whole }
    }

    fn whole(registry: &Registry<'b>, name: &str) -> Self {
        Self { tick: registry.carried(&format!("{name}_tick"), Type::Int), fraction: None }
    }

    pub fn has_fraction(self) -> bool {
        self.fraction.is_some()
    }

    pub fn get(self) -> Instant<'b> {
        let tick = self.tick.get();
        Instant { tick, fraction: self.fraction.map_or(tick.builder().real(0.0), Var::get) }
    }

    pub fn set(self, instant: Instant<'b>) {
        self.tick.set(instant.tick);
        if let Some(fraction) = self.fraction {
            fraction.set(instant.fraction);
        }
    }

    pub fn fields(self) -> InstantFields {
        InstantFields { tick: self.tick.field(), fraction: self.fraction.map(Var::field) }
    }
}

/// An instant that may or may not be still to come.
#[derive(Clone, Copy)]
pub struct Upcoming<'b> {
    pub is_pending: Term<'b>,
    pub instant: Instant<'b>,
}

/// A step, before it is attempted.
pub struct StepPlan<'b> {
    /// The step's length.
    pub ticks: Term<'b>,
    /// Whether the step lands on what is due: a stop time, or the end.
    pub lands: Term<'b>,
    /// Whether it is a part of a fixed step that has been split for a fast switch, and not the last part.
    pub is_partial: Term<'b>,
    pub end: Instant<'b>,
}

/// The instants `k * period`, of which the last may be the end itself.
#[derive(Clone, Copy)]
pub struct Recurring<'b> {
    period: ScheduledInstant<'b>,
    last: HostValue<'b>,
    last_instant: ScheduledInstant<'b>,
    /// The next `k`.
    pub next: Var<'b>,
}

impl<'b> Recurring<'b> {
    pub fn new(
        registry: &Registry<'b>,
        name: &str,
        periods: impl Fn(&Schedule) -> Periods + Send + Sync + Copy + 'static,
    ) -> Self {
        let last_elapsed = move |s: &Schedule| s.nth(&periods(s), periods(s).last);
        Self {
            period: ScheduledInstant::new(registry, &format!("{name}_period"), move |s| periods(s).period),
            last: registry.host_value(&format!("{name}_periods"), Type::Int, move |s| periods(s).last.into()),
            last_instant: ScheduledInstant::new(registry, &format!("{name}_final"), last_elapsed),
            next: registry
                .carried_from_schedule(&format!("{name}_next"), Type::Int, move |s| periods(s).first.into()),
        }
    }

    pub fn nth(&self, k: Term<'b>) -> Instant<'b> {
        let multiple = self.period.get().times(k);
        Instant::select(k.lt(self.last.get()), multiple, self.last_instant.get())
    }

    pub fn upcoming(&self) -> Upcoming<'b> {
        self.upcoming_at(self.next.get())
    }

    /// What is upcoming if the next period is `k`.
    pub fn upcoming_at(&self, k: Term<'b>) -> Upcoming<'b> {
        Upcoming { is_pending: k.le(self.last.get()), instant: self.nth(k) }
    }
}

pub struct Clock<'b> {
    b: &'b Builder,
    start_time: HostValue<'b>,
    /// The signed time of one tick.
    pub tick_time: HostValue<'b>,
    /// The ticks in a fixed step.
    pub stride: HostValue<'b>,
    tie: HostValue<'b>,
    pub now: CarriedInstant<'b>,
    pub end: ScheduledInstant<'b>,
    /// Whether a trajectory may have to pause before its end: for a stop time or for an impact.
    pub has_interruptions: bool,
}

impl<'b> Clock<'b> {
    pub fn new(registry: &Registry<'b>) -> Self {
        let problem = registry.problem;
        let events = &problem.events;
        let has_openings = problem.measures.iter().any(|measure| measure.after.is_some())
            || events.iter().any(|event| event.after.is_some());
        let has_periods = events.iter().any(|event| matches!(event.trigger, Trigger::Every(_)));
        let can_stop = events.iter().any(|event| event.stop.is_some());
        // All that happens to a map happens at an iterate.
        let has_interruptions = !problem.is_map() && (problem.has_impacts() || has_openings || has_periods);
        let is_adaptive = problem.solver.is_adaptive();
        let leaves_grid = is_adaptive || has_interruptions || (can_stop && !problem.is_map());
        let now = if leaves_grid {
            CarriedInstant::new(registry, "now")
        } else {
            CarriedInstant::whole(registry, "now")
        };

        let fields = now.fields();
        registry.on_snapshot(move |lane, snapshot| {
            let is_finished = snapshot.status == Status::Finished;
            snapshot.elapsed = if is_finished { lane.schedule.duration } else { lane.elapsed(fields) };
        });
        registry.output(Output::Elapsed, move |results| {
            results.has_status(Status::Finished).select(results.duration, results.elapsed_at(fields))
        });
        registry.output(Column::Time, |results| results.if_begun(results.time(results.elapsed())));

        let stride = if is_adaptive {
            HostValue::Constant(registry.b.int(MAX_STEPS))
        } else {
            registry.host_value("stride", Type::Int, |s| Ticks::of(s).stride)
        };
        let precision = registry.b.precision();
        let tie = if problem.is_map() {
            HostValue::Constant(registry.b.real(0.0))
        } else if has_openings {
            registry.host_value("tie", Type::Real, move |s| s.tie(precision) * f64::from(MAX_STEPS))
        } else {
            HostValue::Constant(registry.b.real(precision.tie() * f64::from(MAX_STEPS)))
        };
        Self {
            b: registry.b,
            tie,
            start_time: registry.host_value("start_time", Type::Real, |s| s.start),
            tick_time: registry.host_value("tick_time", Type::Real, |s| s.direction * Ticks::of(s).length),
            stride,
            now,
            end: ScheduledInstant::new(registry, "end", |s| s.duration),
            has_interruptions,
        }
    }

    /// The time of an instant, as expressions see it.
    pub fn time_at(&self, instant: Instant<'b>) -> Term<'b> {
        self.start_time.get() + self.time_since_start(instant)
    }

    /// It is negative if time runs backwards.
    pub fn time_since_start(&self, instant: Instant<'b>) -> Term<'b> {
        (instant.tick.to_real() + instant.fraction) * self.tick_time.get()
    }

    /// The elapsed time, as the limits on short steps count it.
    pub fn age(&self) -> Term<'b> {
        let now = self.now.get();
        let least = control::MIN_ELAPSED * f64::from(MAX_STEPS);
        (now.tick.to_real() + now.fraction).max(least) * self.tick_time.get().abs()
    }

    /// Where the trajectory is. A clock of whole ticks is a tick past the end after a last step that was shortened.
    pub fn final_instant(&self) -> Instant<'b> {
        if self.now.has_fraction() || self.even_stride().is_some() {
            return self.now.get();
        }
        Instant::select(self.has_reached_end(), self.end.get(), self.now.get())
    }

    /// Instants closer than this many ticks are the same.
    pub fn tie(&self) -> Term<'b> {
        self.tie.get()
    }

    pub fn has_reached(&self, instant: Instant<'b>) -> Term<'b> {
        match (instant.tick.known(), instant.fraction.known()) {
            (Some(0.0), Some(0.0)) => self.b.truth(true),
            _ => instant.since(self.now.get()).le(self.tie()),
        }
    }

    pub fn has_reached_end(&self) -> Term<'b> {
        self.has_reached(self.end.get())
    }

    /// Whether the time of an `after` has come. With no `after`, it always has.
    pub fn is_after(&self, after: Option<ScheduledInstant<'b>>) -> Term<'b> {
        after.map_or(self.b.truth(true), |after| self.has_reached(after.get()))
    }

    pub fn upcoming(&self, instant: ScheduledInstant<'b>) -> Upcoming<'b> {
        Upcoming { is_pending: !self.has_reached(instant.get()), instant: instant.get() }
    }

    /// The first of the stop times that are still to come, or else the end. Of two that tie, the first listed wins.
    pub fn earliest(&self, stop_times: &[Upcoming<'b>]) -> Instant<'b> {
        let mut earliest = self.end.get();
        for stop in stop_times {
            let is_earlier = stop.is_pending & stop.instant.since(earliest).lt(-self.tie());
            earliest = Instant::select(is_earlier, stop.instant, earliest);
        }
        earliest
    }

    /// The ticks in a fixed step, if that is a constant and a whole number of steps reach the end.
    pub fn even_stride(&self) -> Option<f64> {
        let end = self.end.get();
        let stride = self.stride.get().known()?;
        (end.tick.known()? % stride == 0.0 && end.fraction.known() == Some(0.0)).then_some(stride)
    }

    /// How much of the run lies behind, from 0 to about 1.
    pub fn progress(&self) -> Term<'b> {
        self.now.get().tick.to_real() / (self.end.get().tick.to_real() + 1.0)
    }
}
