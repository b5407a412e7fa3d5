//! Saves the path: a row of the state at each multiple of `save_every` or each time of `save_at`, from the dense output.

use super::clock::{Clock, Instant, Recurring, StepPlan, Upcoming};
use super::host::Table;
use super::listed_times::ListedInstants;
use super::registry::{HostValue, Registry};
use super::state::State;
use super::steppers::Interpolant;
use crate::kernel::{Builder, Limit, Term, Type, Var};
use crate::problem::{Periods, Saving};

enum RowTimes<'b> {
    Recurring(Recurring<'b>),
    /// Row 0 is the period `first`. The counter of `times` counts rows, as the others' do.
    After {
        times: Recurring<'b>,
        first: HostValue<'b>,
    },
    Listed(ListedInstants<'b>),
}

impl<'b> RowTimes<'b> {
    /// The next row.
    fn next(&self) -> Var<'b> {
        match self {
            Self::Recurring(times) | Self::After { times, .. } => times.next,
            Self::Listed(times) => times.next,
        }
    }

    fn nth(&self, row: Term<'b>) -> Instant<'b> {
        match self {
            Self::Recurring(times) => times.nth(row),
            Self::After { times, first } => times.nth(first.get() + row),
            Self::Listed(times) => times.nth(row),
        }
    }

    fn upcoming(&self) -> Upcoming<'b> {
        match self {
            Self::Recurring(times) => times.upcoming(),
            Self::After { times, first } => times.upcoming_at(first.get() + times.next.get()),
            Self::Listed(times) => times.upcoming(),
        }
    }
}

pub struct Saver<'b> {
    b: &'b Builder,
    clock: &'b Clock<'b>,
    state: &'b State<'b>,
    times: RowTimes<'b>,
    /// 1 if the first row is the start, and otherwise 0.
    start_rows: HostValue<'b>,
    table: Table,
    /// The components that a controller's sample or a new active set renews.
    held: Vec<usize>,
    /// The first row that can need that.
    first_renewed: u32,
}

impl<'b> Saver<'b> {
    /// `None` if paths are not saved.
    pub fn new(registry: &Registry<'b>, clock: &'b Clock<'b>, state: &'b State<'b>) -> Option<Self> {
        let problem = registry.problem;
        let saving = problem.saving.as_ref()?;
        let format = state.row_format();
        let times = match saving {
            Saving::Every(_) => RowTimes::Recurring(Recurring::new(registry, "save", |s| s.saves)),
            Saving::EveryAfter { .. } => RowTimes::After {
                times: Recurring::new(registry, "save", |s| Periods { first: 0, ..s.saves }),
                first: registry.host_value("save_first", Type::Int, |s| s.saves.first.into()),
            },
            Saving::At(listed) => RowTimes::Listed(ListedInstants::new(registry, clock, listed)),
        };
        let start_rows = match saving {
            Saving::Every(_) => HostValue::Constant(registry.b.int(1)),
            Saving::EveryAfter { .. } | Saving::At(_) => {
                registry.host_value("start_rows", Type::Int, |s| s.saves_start().into())
            }
        };
        // The start is written whether or not it counts.
        let table = registry.table(problem.saved_rows().max(1), format.width());
        registry.in_snapshot(times.next(), |snapshot, value| snapshot.saved = value as u32);
        let saved = times.next().field();
        registry.on_rows(move |lane, ends| {
            let schedule = lane.schedule;
            let rows = lane.rows(table, lane.value(saved) as usize).zip(0..);
            ends.paths.push_trajectory(rows.flat_map(|(row, k)| format.read(schedule.saved_time(k), row)));
        });
        Some(Self {
            b: registry.b,
            clock,
            state,
            times,
            start_rows,
            table,
            first_renewed: problem.first_renewed_row(),
            held: problem.renewed_components(),
        })
    }

    pub fn save_start(&self) {
        self.table.write(self.b.int(0), &self.state.row(&self.state.current()));
        self.times.next().set(self.start_rows.get());
    }

    /// For a map: saves the present iterate, if a row is due at it.
    pub fn save_iterate(&self) {
        let row = self.times.upcoming();
        self.b.when(row.is_pending & row.instant.tick.le(self.clock.now.get().tick), || {
            self.table.write(self.times.next().get(), &self.state.row(&self.state.current()));
            self.times.next().set(self.times.next().get() + 1);
        });
    }

    /// Gives a row that was saved just now what a controller's sample has made of its held components.
    pub fn renew_held(&self) {
        if self.held.is_empty() {
            return;
        }
        let row = self.times.next().get() - 1;
        let is_now = self.times.nth(row).since(self.clock.now.get()).abs().le(self.clock.tie());
        self.b.when(is_now & row.ge(self.first_renewed), || {
            for &k in &self.held {
                self.table.write_cell(row, k, self.state.components[k].get());
            }
        });
    }

    /// Whether the next row falls within the fraction `reached` of a step.
    pub fn is_due(&self, plan: &StepPlan<'b>, reached: Term<'b>) -> Term<'b> {
        let row = self.times.upcoming();
        let is_at_end = row.instant.since(plan.end).le(self.clock.tie()) & reached.ge(1.0);
        let is_inside = row.instant.since(self.clock.now.get()).le(plan.ticks * reached);
        row.is_pending & (is_at_end | is_inside)
    }

    /// Saves every row within the fraction `reached` of a step.
    pub fn save_due(&self, plan: &StepPlan<'b>, reached: Term<'b>, interpolant: &Interpolant<'b>) {
        let next = self.times.next();
        let saving = self.b.local("saving", self.is_due(plan, reached));
        self.b.repeat(Limit::Fixed(self.table.rows as u32), Some(saving), || {
            let ticks = self.times.upcoming().instant.since(self.clock.now.get());
            let sample = interpolant.at((ticks / plan.ticks).min(1.0));
            self.table.write(next.get(), &self.state.row(&sample.y));
            next.set(next.get() + 1);
            saving.set(self.is_due(plan, reached));
        });
    }
}
