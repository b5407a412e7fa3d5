//! Time as a count of ticks. 600,000 additions of 0.001 in f32 give 600.517; integers do not drift.
//!
//! A run lasts about 2^30 ticks, and a fixed step is a power of two of them.

use std::cell::RefCell;
use std::sync::Arc;

use crate::expr::Expr;
use crate::kernel::conversion::Double;
use crate::kernel::{Builder, Storage, Term, Type, Var};
use crate::problem::{MAX_STEPS, Problem, Schedule, Scheduler};

/// A schedule's ticks, on the host.
#[derive(Clone, Copy)]
pub struct Ticks {
    /// The elapsed time of one tick.
    pub length: f64,
    /// The ticks in one fixed step.
    pub stride: f64,
}

impl Ticks {
    pub fn of(schedule: &Schedule) -> Self {
        let most = f64::from(MAX_STEPS);
        if schedule.is_fixed || schedule.duration == 0.0 {
            let steps = schedule.steps_to(schedule.duration).max(1.0) as u32;
            let stride = f64::from(MAX_STEPS / steps.next_power_of_two());
            return Self { length: schedule.step / stride, stride };
        }
        Self { length: schedule.duration / most, stride: most }
    }

    /// An elapsed time in ticks; whole, if it is so but for rounding.
    pub fn count(self, elapsed: f64) -> f64 {
        let ticks = (elapsed / self.length).min(1.75 * f64::from(MAX_STEPS));
        if (ticks - ticks.round()).abs() <= 4.0 * f64::EPSILON * ticks { ticks.round() } else { ticks }
    }
}

pub type Recipe = dyn Fn(&Schedule, f64) -> f64 + Send + Sync;
pub type Arithmetic = for<'c> fn(Double<'c>) -> Double<'c>;

/// How a field gets its first value.
pub enum Rule {
    /// From an expression of the inputs. A device can do this.
    Arithmetic(Expr, Arithmetic),
    /// From the schedule, and an expression of the inputs. The host does this.
    Scheduled(Option<Expr>, Arc<Recipe>),
}

/// A number that is worked out in f64 for each trajectory, before it starts.
pub struct Feed {
    pub field: usize,
    pub rule: Rule,
}

/// Brings such numbers into the kernel: as constants where all trajectories agree, else as inputs.
pub struct Feeds<'b> {
    b: &'b Builder,
    problem: &'b Problem,
    uniform: Option<Schedule>,
    pub listed: RefCell<Vec<Feed>>,
}

#[derive(Clone, Copy)]
pub enum Fed<'b> {
    Constant(Term<'b>),
    Variable(Var<'b>),
}

impl<'b> Fed<'b> {
    pub fn get(self) -> Term<'b> {
        match self {
            Fed::Constant(term) => term,
            Fed::Variable(variable) => variable.get(),
        }
    }

    /// Something that is constant cannot change, so there is nothing to do for it.
    pub fn set(self, value: Term<'b>) {
        if let Fed::Variable(variable) = self {
            variable.set(value);
        }
    }
}

impl<'b> Feeds<'b> {
    pub fn new(b: &'b Builder, problem: &'b Problem) -> Self {
        let mut scheduler = Scheduler::new(problem);
        let uniform = scheduler.is_uniform().then(|| scheduler.schedule(&[]).ok()).flatten();
        Self { b, problem, uniform, listed: RefCell::default() }
    }

    pub fn of_expr(
        &self,
        (name, ty): (&str, Type),
        expr: Option<Expr>,
        value: impl Fn(&Schedule, f64) -> f64 + Send + Sync + 'static,
    ) -> Fed<'b> {
        let known = expr.map_or(Some(0.0), |e| self.problem.graph.value(e));
        if let (Some(schedule), Some(known)) = (&self.uniform, known) {
            return Fed::Constant(self.b.constant(ty, value(schedule, known)));
        }
        Fed::Variable(self.variable((name, ty, Storage::Input), expr, value))
    }

    /// A field that the host fills even if all trajectories agree.
    pub fn variable(
        &self,
        (name, ty, storage): (&str, Type, Storage),
        expr: Option<Expr>,
        value: impl Fn(&Schedule, f64) -> f64 + Send + Sync + 'static,
    ) -> Var<'b> {
        let variable = self.b.variable(name, ty, storage);
        self.listed
            .borrow_mut()
            .push(Feed { field: variable.field(), rule: Rule::Scheduled(expr, Arc::new(value)) });
        variable
    }

    /// A real field that starts at a function of an expression of the inputs.
    pub fn computed(&self, name: &str, storage: Storage, expr: Expr, rule: Arithmetic) -> Var<'b> {
        let variable = self.b.variable(name, Type::Real, storage);
        self.listed.borrow_mut().push(Feed { field: variable.field(), rule: Rule::Arithmetic(expr, rule) });
        variable
    }

    pub fn number(
        &self,
        name: &str,
        ty: Type,
        value: impl Fn(&Schedule) -> f64 + Send + Sync + 'static,
    ) -> Fed<'b> {
        self.of_expr((name, ty), None, move |schedule, _| value(schedule))
    }

    pub fn instant(
        &self,
        name: &str,
        elapsed: impl Fn(&Schedule) -> f64 + Send + Sync + Copy + 'static,
    ) -> Stored<'b> {
        let ticks = move |schedule: &Schedule| Ticks::of(schedule).count(elapsed(schedule));
        Stored {
            tick: self.number(&format!("{name}_tick"), Type::Int, move |s| ticks(s).floor()),
            fraction: self.number(&format!("{name}_fraction"), Type::Real, move |s| ticks(s).fract()),
        }
    }
}

/// A whole number of ticks, and a real that is mostly below 1.
#[derive(Clone, Copy)]
pub struct Instant<'b> {
    pub tick: Term<'b>,
    pub fraction: Term<'b>,
}

impl<'b> Instant<'b> {
    /// The ticks from `earlier` to this instant. Exact enough when it matters, when they are close.
    pub fn since(self, earlier: Self) -> Term<'b> {
        (self.tick - earlier.tick).to_real() + (self.fraction - earlier.fraction)
    }

    pub fn plus(self, ticks: Term<'b>) -> Self {
        let whole = ticks.floor();
        let fraction = self.fraction + (ticks - whole);
        let carry = fraction.floor();
        Self { tick: self.tick + whole.to_int() + carry.to_int(), fraction: fraction - carry }
    }

    pub fn times(self, count: Term<'b>) -> Self {
        Self { tick: self.tick * count, fraction: self.fraction.like(0.0) }
            .plus(self.fraction * count.to_real())
    }

    /// This instant where the condition holds, and `other` elsewhere.
    pub fn or_else(self, condition: Term<'b>, other: Self) -> Self {
        Self {
            tick: condition.select(self.tick, other.tick),
            fraction: condition.select(self.fraction, other.fraction),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Stored<'b> {
    pub tick: Fed<'b>,
    pub fraction: Fed<'b>,
}

impl<'b> Stored<'b> {
    pub fn carried(b: &'b Builder, name: &str) -> Self {
        let part =
            |suffix: &str, ty| Fed::Variable(b.variable(&format!("{name}_{suffix}"), ty, Storage::Carried));
        Self { tick: part("tick", Type::Int), fraction: part("fraction", Type::Real) }
    }

    pub fn get(self) -> Instant<'b> {
        Instant { tick: self.tick.get(), fraction: self.fraction.get() }
    }

    pub fn set(self, instant: Instant<'b>) {
        self.tick.set(instant.tick);
        self.fraction.set(instant.fraction);
    }
}

/// The instants `k * period`, of which the last may be the end itself.
#[derive(Clone, Copy)]
pub struct Recurring<'b> {
    period: Stored<'b>,
    last: Fed<'b>,
    last_instant: Stored<'b>,
    /// The next `k`.
    pub next: Var<'b>,
}

impl<'b> Recurring<'b> {
    pub fn new(
        feeds: &Feeds<'b>,
        name: &str,
        periods: impl Fn(&Schedule) -> crate::problem::Periods + Send + Sync + Copy + 'static,
    ) -> Self {
        let next = (&*format!("{name}_next"), Type::Int, Storage::Carried);
        Self {
            period: feeds.instant(&format!("{name}_period"), move |s| periods(s).period),
            last: feeds.number(&format!("{name}_periods"), Type::Int, move |s| periods(s).last.into()),
            last_instant: feeds
                .instant(&format!("{name}_final"), move |s| s.nth(&periods(s), periods(s).last)),
            next: feeds.variable(next, None, move |s, _| periods(s).first.into()),
        }
    }

    /// Whether one is still to come, and when.
    pub fn upcoming(&self) -> (Term<'b>, Instant<'b>) {
        let (next, last) = (self.next.get(), self.last.get());
        (next.le(last), self.period.get().times(next).or_else(next.lt(last), self.last_instant.get()))
    }
}
