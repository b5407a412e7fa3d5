//! What an event does when it is hit, and the events that fall between steps.

use super::clock::{Feeds, Instant, Recurring, Stored};
use super::formulas::Point;
use super::memory::Table;
use super::trajectory::Trajectory;
use crate::kernel::{Builder, FunctionId, Limit, Storage, Term, Type, Var};
use crate::problem::control::MAX_CASCADE;
use crate::problem::{Contact, Problem, Status, Surface, Trigger, margins};

pub struct EventVariables<'b> {
    pub count: Var<'b>,
    pub first: Stored<'b>,
    pub last: Stored<'b>,
    pub after: Option<Stored<'b>>,
    pub every: Option<Recurring<'b>>,
    pub side: Option<Var<'b>>,
    pub contact: Option<Var<'b>>,
    pub records: Table,
}

impl<'b> EventVariables<'b> {
    pub fn new(b: &'b Builder, problem: &Problem, feeds: &Feeds<'b>, k: usize, row: usize) -> Self {
        let event = &problem.events[k];
        let name = |suffix: &str| format!("{}_{suffix}", event.name);
        let is_every = matches!(event.trigger, Trigger::Every(_));
        let can_touch =
            matches!(event.trigger, Trigger::Crossing { .. }) || (!is_every && problem.has_impacts());
        let first = Stored::carried(b, &name("first"));
        Self {
            count: b.variable(&name("count"), Type::Int, Storage::Carried),
            first,
            last: if event.stop == Some(1) { first } else { Stored::carried(b, &name("last")) },
            after: event
                .after
                .filter(|_| !is_every)
                .map(|_| feeds.instant(&name("after"), move |s| s.events_after[k])),
            every: is_every.then(|| Recurring::new(feeds, &event.name, move |s| s.periods[k])),
            side: (!is_every)
                .then(|| feeds.variable((&name("side"), Type::Real, Storage::Carried), None, |_, _| -1.0)),
            contact: can_touch.then(|| b.variable(&name("contact"), Type::Int, Storage::Carried)),
            records: Table::reserve(b, event.record, row),
        }
    }

    pub fn is(&self, b: &'b Builder, contact: Contact) -> Term<'b> {
        self.contact.map_or(b.truth(contact == Contact::Free), |variable| variable.get().eq(contact.code()))
    }

    pub fn side(&self) -> Var<'b> {
        self.side.expect("the event has a surface")
    }
}

/// A moment at which events may fire. Their impacts change `state`.
pub struct Moment<'a, 'b> {
    pub state: &'a [Var<'b>],
    pub offset: Term<'b>,
    pub instant: Instant<'b>,
}

/// Where a state is, relative to a surface.
pub struct Standing<'b> {
    pub margin: Term<'b>,
    pub side: Term<'b>,
    pub level: Term<'b>,
    /// The size of one rounding error in the margin, without and with that of the time.
    pub noise: Term<'b>,
    pub noise_with_time: Term<'b>,
}

impl<'b> Trajectory<'b> {
    pub fn point_of(&self, moment: &Moment<'_, 'b>) -> Point<'b> {
        self.point(moment.offset, &moment.state.iter().map(|component| component.get()).collect::<Vec<_>>())
    }

    /// A `when` is false until its time has come.
    pub fn gated_side(&self, surface: &Surface, side: Term<'b>) -> Term<'b> {
        match self.problem.events[surface.event].trigger {
            Trigger::When(_) => self.has_begun(self.events[surface.event].after).select(side, -1.0),
            _ => side,
        }
    }

    pub fn standing(&self, surface: &Surface, at: &Point<'b>) -> Standing<'b> {
        let exprs =
            [surface.margin.value, surface.side, surface.level, surface.state_noise, surface.time_noise];
        let outputs: Vec<_> = ["margin", "side", "level", "state_noise", "time_noise"]
            .map(String::from)
            .into_iter()
            .zip(exprs)
            .collect();
        let at = at.clone().with(&[surface.last_side], &[self.events[surface.event].side().get()]);
        let name = format!("{}_standing", self.problem.events[surface.event].name);
        let values =
            self.evaluate((&name, "Where a state is, relative to an event's surface."), &outputs, &at);
        let rounding = self.b.precision().rounding();
        let side = self.gated_side(surface, values[1]);
        Standing {
            margin: values[0],
            side,
            level: values[2],
            noise: values[3] * rounding,
            noise_with_time: (values[3] + values[4]) * rounding,
        }
    }

    /// Takes a crossing's side from where the state is, without a hit.
    pub fn rebase(&self, surface: &Surface, standing: &Standing<'b>) {
        let event = &self.events[surface.event];
        let on_surface =
            (standing.margin - standing.level).abs().le(standing.noise_with_time * margins::ON_SURFACE);
        event.side().set(on_surface.select(standing.level, standing.side));
        if let Some(contact) = event.contact {
            contact.set(on_surface.select(self.b.int(Contact::Starting.code()), Contact::Free.code()));
        }
    }

    /// Fires an event where `triggered` and its guard hold, unless the trajectory has just ended.
    pub fn fire(&self, k: usize, moment: &Moment<'_, 'b>, triggered: Term<'b>, is_chatter: Term<'b>) {
        let (b, g, event) = (self.b, &*self.problem.graph, &self.problem.events[k]);
        b.when(triggered & self.running.get(), || {
            let allowed = event.guard.map_or(b.truth(true), |guard| {
                let output =
                    [("holds".to_owned(), g.select(self.problem.fold(guard), g.number(1.0), g.number(0.0)))];
                let title = (&*format!("{}_guard", event.name), "Whether a hit counts.");
                self.evaluate(title, &output, &self.point_of(moment))[0].gt(0.0)
            });
            b.when(allowed & is_chatter, || self.end_with(self.code(Status::Stalled)));
            b.when(allowed & !is_chatter, || self.hit(k, moment));
        });
    }

    fn hit(&self, k: usize, moment: &Moment<'_, 'b>) {
        let (b, event, variables) = (self.b, &self.problem.events[k], &self.events[k]);
        let (earlier, instant) = (variables.count.get(), moment.instant);
        variables.count.set(earlier + 1);
        if event.stop != Some(1) {
            variables.first.set(instant.or_else(earlier.eq(0), variables.first.get()));
        }
        variables.last.set(instant);
        b.when(earlier.lt(event.record as u32) & (event.record > 0), || {
            // In two parts, because f32 cannot hold a tick count.
            let time =
                [(instant.tick & !0x7fff).to_real(), (instant.tick & 0x7fff).to_real() + instant.fraction];
            let state: Vec<Term> = moment.state.iter().map(|component| component.get()).collect();
            variables.records.write(earlier, &[&time[..], &self.row(&state)].concat());
        });
        if let Some((impacts, jumped)) = self.impacts.filter(|_| !event.set.is_empty()) {
            let names = self.problem.state_names();
            let outputs: Vec<_> =
                event.set.iter().map(|&(i, e)| (names[i].clone(), self.problem.fold(e))).collect();
            let title = (&*format!("{}_impact", event.name), "The state after a hit.");
            let values = self.evaluate(title, &outputs, &self.point_of(moment));
            let sound = self.all_finite(&values);
            b.when(!sound, || self.end_with(self.code(Status::Diverged)));
            b.when(sound, || {
                for (&(i, _), &value) in event.set.iter().zip(&values) {
                    // The turns stay as they are, so the remainder takes the whole change.
                    let turns = self.turns.iter().find(|&&(component, ..)| component == i);
                    moment.state[i]
                        .set(turns.map_or(value, |&(.., turns)| value - turns.get() * std::f64::consts::TAU));
                }
                impacts.set(impacts.get() + 1);
                jumped.set(true);
            });
        }
        if let (Some(stop), Some(stopped_by)) = (event.stop, self.stopped_by) {
            b.when((earlier + 1).ge(stop) & self.running.get(), || {
                stopped_by.set(k as u32);
                self.end_with(self.code(Status::Stopped));
            });
        }
    }

    /// The state as a row of a table, followed by the turns of its winding angles.
    pub fn row(&self, y: &[Term<'b>]) -> Vec<Term<'b>> {
        y[..self.state.len()]
            .iter()
            .copied()
            .chain(self.turns.iter().map(|&(.., turns)| turns.get()))
            .collect()
    }

    /// Sorts out each surface after impacts. `struck` has, for each, where it had just been
    /// crossed and the side that it was crossed from.
    pub fn after_jump(
        &self,
        moment: &Moment<'_, 'b>,
        before: &[Standing<'b>],
        struck: &[(Term<'b>, Term<'b>)],
    ) {
        let (b, at) = (self.b, self.point_of(moment));
        for (i, surface) in self.watchlist.surfaces.iter().enumerate() {
            let (event, before, after) =
                (&self.events[surface.event], &before[i], self.standing(surface, &at));
            let contact = event.contact.expect("there are impacts");
            let band = before.noise_with_time * margins::ON_SURFACE;
            let (crossed, from) = struck.get(i).copied().unwrap_or((b.truth(false), b.real(0.0)));
            let stays =
                crossed & (after.margin - before.level).abs().le((before.margin - before.level).abs() + band);
            b.when(stays, || {
                event.side().set(from);
                contact.set(Contact::Struck.code());
            });
            b.when(!stays & (after.margin - before.margin).abs().gt(band), || {
                match self.problem.events[surface.event].trigger {
                    // `settle` fires it if the jump made it true.
                    Trigger::When(_) => contact.set(Contact::Free.code()),
                    _ => self.rebase(surface, &after),
                }
            });
        }
        self.observe_extremes(&at, false);
    }

    pub fn standings(&self, at: &Point<'b>) -> Vec<Standing<'b>> {
        self.watchlist.surfaces.iter().map(|surface| self.standing(surface, at)).collect()
    }

    /// Fires the periods that are due and the conditions that hold now, until nothing more happens.
    pub fn settle(&self, project: Option<FunctionId>) {
        let b = self.b;
        let moment = Moment { state: &self.state, offset: b.real(0.0), instant: self.now.get() };
        let round = || {
            let standings = self.standings(&self.here());
            for (k, variables) in self.events.iter().enumerate() {
                if let Some(every) = &variables.every {
                    let (pending, instant) = every.upcoming();
                    let due = pending & self.has_reached(instant);
                    every.next.set(every.next.get() + due.select(b.int(1), 0));
                    self.fire(k, &moment, due, b.truth(false));
                } else if let Trigger::When(_) = self.problem.events[k].trigger {
                    let surface = self
                        .watchlist
                        .surfaces
                        .iter()
                        .position(|surface| surface.event == k)
                        .expect("a surface");
                    let (free, old, new) =
                        (variables.is(b, Contact::Free), variables.side().get(), standings[surface].side);
                    variables.side().set(free.select(new, old));
                    self.fire(k, &moment, free & new.gt(old), b.truth(false));
                }
            }
            standings
        };
        let Some((_, jumped)) = self.impacts else { return drop(round()) };
        let again = b.local("again", self.running.get());
        b.repeat(Limit::Fixed(MAX_CASCADE), Some(again), || {
            jumped.set(false);
            let before = round();
            b.when(jumped.get(), || {
                project.inspect(|&project| b.run(project));
                self.after_jump(&moment, &before, &[]);
            });
            again.set(jumped.get() & self.running.get());
        });
        b.when(again.get(), || self.end_with(self.code(Status::Stalled)));
    }
}
