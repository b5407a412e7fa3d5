//! The one loop that joins stepping, step-size control, events and saving. Each round attempts one
//! step, and all that it needs is carried, so results do not depend on where a dispatch ends.

use std::f64::consts::{PI, TAU};

use super::clock::{Fed, Instant};
use super::interpolant::{Interpolant, Step};
use super::scan::Scanner;
use super::trajectory::Trajectory;
use crate::kernel::{FunctionId, Layout, Limit, Term, Type, Var};
use crate::problem::control::{AFTER_IMPACT, MAX_IMPACTS};
use crate::problem::methods::Method;
use crate::problem::{MAX_STEPS, Status, Trigger};

/// Where the next step is to end.
pub struct Leg<'b> {
    pub ticks: Term<'b>,
    /// Whether it lands on something that is due: the end, an `after`, or a period.
    lands: Term<'b>,
    pub end: Instant<'b>,
}

impl<'b> Trajectory<'b> {
    /// What a dispatch runs, in order.
    pub fn phases(&self) -> Vec<FunctionId> {
        let b = self.b;
        let completion = self.formulas.feeds.number("status_at_end", Type::Int, |schedule| {
            if schedule.truncated { Status::Stalled.code() } else { Status::Finished.code() }
        });
        let project = self.projection();
        let settle = b.procedure(
            ("settle", "What happens between steps: periods, conditions that hold, the end."),
            || {
                self.observe_extremes(&self.here(), true);
                self.settle(project);
                b.when(self.running.get() & self.has_reached(self.end.get()), || {
                    self.end_with(completion.get())
                });
                b.when(self.running.get() & !self.slope.is_empty(), || self.refresh_slope());
            },
        );
        let begin = b.procedure(("begin", "Takes up a trajectory; the first time, from its start."), || {
            self.running.set(true);
            b.when(self.status.get().eq(Status::Unstarted.code()), || self.start(settle));
        });
        let integrate = b.procedure(("integrate", "The time loop."), || {
            match self.problem.solver.method {
                Method::Explicit(tableau) if project.is_none() && self.suits_blocks() => {
                    self.integrate_in_blocks(tableau)
                }
                _ => b.repeat(Limit::Dispatch, Some(self.running), || self.attempt(settle, project)),
            }
            // Noting this here keeps a branch out of the loop.
            b.when(!self.running.get() & self.status.get().eq(Status::Running.code()), || {
                self.status.set(completion.get());
            });
        });
        let report = b.procedure(("report", "Tells the host how far the trajectory is."), || {
            let share = self.now.get().tick.to_real() / (self.end.get().tick.to_real() + 1.0);
            let progress = (share.min(1.0) * f64::from(Layout::ENDED - 1)).floor().to_int();
            b.progress().set(self.running.get().select(progress, Layout::ENDED));
            b.when(!self.running.get(), || self.measure_at_end());
        });
        vec![self.formulas.hoisting(), begin, integrate, report]
    }

    fn start(&self, settle: FunctionId) {
        self.status.set(Status::Running.code());
        if let Some((saves, table)) = &self.path {
            table.write(self.b.int(0), &self.row(&self.current()));
            saves.next.set(1);
        }
        for surface in &self.watchlist.surfaces {
            if let Trigger::Crossing { .. } = self.problem.events[surface.event].trigger {
                self.rebase(surface, &self.standing(surface, &self.here()));
            }
        }
        self.b.run(settle);
        if let Some(control) = &self.control {
            self.choose_first_step(control);
        }
    }

    /// A step passes its last slope on, but a jump, a projection or an opening window changes it.
    fn refresh_slope(&self) {
        let rates = self.rates(self.b.real(0.0), &self.origin());
        self.slope.iter().zip(&rates.values).for_each(|(slope, &rate)| slope.set(rate));
        self.fail_unless(!rates.singular & self.all_finite(&rates.values), rates.singular, Status::Diverged);
    }

    pub fn fail_unless(&self, sound: Term<'b>, singular: Term<'b>, otherwise: Status) {
        self.b.when(!sound, || {
            self.end_with(singular.select(self.code(Status::Singular), self.code(otherwise)))
        });
    }

    /// The times other than the end that steps must land on, each with whether it is still to come.
    fn appointments(&self) -> Vec<(Term<'b>, Instant<'b>)> {
        let afters = self
            .events
            .iter()
            .map(|event| event.after)
            .chain(self.measures.iter().map(|measure| measure.after));
        let openings = afters
            .flatten()
            .chain(self.switches.iter().copied())
            .map(|after| (!self.has_reached(after.get()), after.get()));
        openings.chain(self.events.iter().filter_map(|event| Some(event.every?.upcoming()))).collect()
    }

    /// The ticks in a fixed step, if that is a constant and a whole number of steps reach the end.
    pub fn even_stride(&self) -> Option<f64> {
        let end = self.end.get();
        let (stride, last) = (self.stride.get().known()?, end.tick.known()?);
        (last % stride == 0.0 && end.fraction.known() == Some(0.0)).then_some(stride)
    }

    pub fn next_leg(&self) -> Leg<'b> {
        let (now, mut due) = (self.now.get(), self.end.get());
        let appointments = self.appointments();
        for &(pending, instant) in &appointments {
            due = instant.or_else(pending & instant.since(due).lt(-self.tie()), due);
        }
        let stays_on_grid = appointments.is_empty() && self.impacts.is_none();
        // Where all steps are alike, their size is a constant.
        if let (true, None) = (stays_on_grid, &self.control)
            && let Some(stride) = self.even_stride()
        {
            let end = Instant { tick: now.tick + stride, ..due };
            return Leg { ticks: self.b.real(stride), lands: end.tick.ge(due.tick), end };
        }
        let (now, ticks, end) = match &self.control {
            Some(control) => {
                let ticks = self.wanted_step(control) / self.formulas.tick.get().abs();
                (now, ticks, now.plus(ticks.min(f64::from(MAX_STEPS))))
            }
            None => {
                let (stride, zero) = (self.stride.get(), self.b.real(0.0));
                let now = if stays_on_grid { Instant { fraction: zero, ..now } } else { now };
                let whole = if stays_on_grid { stride } else { stride - (now.tick & (stride - 1)) };
                (now, whole.to_real() - now.fraction, Instant { tick: now.tick + whole, fraction: zero })
            }
        };
        let remaining = due.since(now);
        let lands = remaining.le(ticks + self.tie());
        // The last step's fraction of a tick matters to the step, but not to the clock.
        let landing =
            Instant { tick: due.tick + i32::from(matches!(self.now.fraction, Fed::Constant(_))), ..due };
        // Stretching an adaptive step to land would undo each rejection, for ever.
        let ticks =
            if self.control.is_some() { remaining.min(ticks) } else { lands.select(remaining, ticks) };
        Leg { ticks, lands, end: landing.or_else(lands, end) }
    }

    fn attempt(&self, settle: FunctionId, project: Option<FunctionId>) {
        let (b, leg) = (self.b, self.next_leg());
        let size = (leg.ticks * self.formulas.tick.get()).named("h");
        let step = match self.problem.solver.method {
            Method::Explicit(tableau) => self.explicit_step(tableau, size),
            Method::Symplectic(collocation) => self.symplectic_step(collocation, size),
        };
        let accepted = match &self.control {
            Some(control) => self.judge(control, &step, leg.lands),
            None => {
                let sound = self.each_is_finite(&step.result) & !step.singular & !step.unsolved;
                b.when(!sound, || {
                    let cause = step.unsolved.select(self.code(Status::Stalled), self.code(Status::Diverged));
                    self.end_with(step.singular.select(self.code(Status::Singular), cause));
                });
                sound
            }
        };
        b.when(accepted, || {
            let (y, end, reached) = self.look_inside(&step, &leg);
            let was_cut = reached.lt(1.0);
            self.commit(&step, &y, end);
            if let Some(project) = project {
                b.run(project);
                b.when(self.running.get() & !self.slope.is_empty(), || self.refresh_slope());
            }
            let jumped = self.impacts.map_or(b.truth(false), |(_, jumped)| jumped.get());
            if let Some(control) = &self.control {
                b.when(was_cut & jumped, || {
                    control.proposal.set(step.size.abs() * AFTER_IMPACT);
                });
            }
            if let Some((impacts, _)) = self.impacts {
                impacts.set((was_cut & self.control.is_none()).select(impacts.get(), 0));
                b.when(impacts.get().gt(MAX_IMPACTS) & self.running.get(), || {
                    self.end_with(self.code(Status::Stalled))
                });
            }
            if self.appointments().is_empty() && self.impacts.is_none() {
                let is_alive = if self.watchlist.is_empty() && project.is_none() {
                    b.truth(true)
                } else {
                    self.running.get()
                };
                self.running.set(is_alive & !leg.lands);
            } else {
                b.when((leg.lands | jumped) & self.running.get(), || b.run(settle));
            }
        });
        if let Some(control) = &self.control {
            self.limit_work(control);
        }
    }

    fn interpolant(&self, step: &Step<'b>) -> Interpolant<'b> {
        match self.problem.solver.method {
            Method::Explicit(tableau) => self.explicit_interpolant(tableau, step),
            Method::Symplectic(collocation) => self.symplectic_interpolant(collocation, step),
        }
    }

    /// Events, extremes and saved rows. Returns the state and the instant at which the step ends,
    /// and the fraction of it that an event has left.
    fn look_inside(&self, step: &Step<'b>, leg: &Leg<'b>) -> (Vec<Term<'b>>, Instant<'b>, Term<'b>) {
        let b = self.b;
        let scanner = (!self.watchlist.is_empty()).then(|| Scanner::new(self));
        let is_eventful = scanner.as_ref().map_or(b.truth(false), |scanner| scanner.is_eventful(step));
        let can_cut = scanner.is_some();
        let state: Vec<Var> = step.result.iter().filter(|_| can_cut).map(|&y| b.local("end", y)).collect();
        let reached = can_cut.then(|| b.local("reached", b.real(1.0)));
        let fraction = || reached.map_or(b.real(1.0), Var::get);
        // The fraction of the step at which the next row is due, and whether the step gets there.
        let next_row = || {
            let (pending, instant) = self.path.as_ref().expect("paths are saved").0.upcoming();
            let ticks = instant.since(self.now.get());
            let reach = leg.ticks * fraction();
            let is_due = (instant.since(leg.end).le(self.tie()) & fraction().ge(1.0)) | ticks.le(reach);
            ((ticks / leg.ticks).min(1.0), pending & is_due)
        };
        if let Some((_, jumped)) = self.impacts {
            jumped.set(false);
        }
        let has_row = if self.path.is_some() { next_row().1 } else { b.truth(false) };
        b.when(is_eventful | has_row, || {
            let interpolant = self.interpolant(step);
            if let (Some(scanner), Some(reached)) = (&scanner, reached) {
                b.when(is_eventful, || scanner.scan(step, &interpolant, leg.ticks, (&state, reached)));
            }
            if let Some((saves, table)) = &self.path {
                let saving = b.local("saving", next_row().1);
                b.repeat(Limit::Fixed(table.rows as u32), Some(saving), || {
                    table.write(saves.next.get(), &self.row(&interpolant.at(next_row().0).0));
                    saves.next.set(saves.next.get() + 1);
                    saving.set(next_row().1);
                });
            }
        });
        if !can_cut {
            return (step.result.clone(), leg.end, fraction());
        }
        let was_cut = fraction().lt(1.0);
        let (tick, part) = (b.local("end_tick", leg.end.tick), b.local("end_fraction", leg.end.fraction));
        b.when(was_cut, || {
            let cut = self.now.get().plus(leg.ticks * fraction());
            tick.set(cut.tick);
            part.set(cut.fraction);
        });
        (
            state.iter().map(|component| component.get()).collect(),
            Instant { tick: tick.get(), fraction: part.get() },
            fraction(),
        )
    }

    pub fn commit(&self, step: &Step<'b>, y: &[Term<'b>], end: Instant<'b>) {
        let mut y = y.to_vec();
        for &(k, _, turns) in &self.turns {
            let whole = (y[k] * (0.5 / PI)).round();
            let head = f64::from(TAU as f32);
            y[k] = y[k] - whole * head - whole * (TAU - head);
            turns.set(turns.get() + whole);
        }
        self.commit_integrals(&y);
        self.state.iter().zip(&y).for_each(|(component, &value)| component.set(value));
        self.slope
            .iter()
            .zip(step.stages.last().into_iter().flatten())
            .for_each(|(slope, &rate)| slope.set(rate));
        self.now.set(end);
    }
}
