//! One event's history on a trajectory: how often and when it was hit, and the states that it has recorded.

use crate::kernel::conversion::Double;
use crate::kernel::{Term, Type, Var};
use crate::lower::clock::{CarriedInstant, Instant, Recurring, ScheduledInstant};
use crate::lower::host::{InstantFields, Lane, Results, Table, Ticks};
use crate::lower::registry::Registry;
use crate::lower::state::State;
use crate::problem::{Column, Trigger, snapped};

/// A record begins with its instant, in two parts, because f32 cannot hold a count of ticks.
const TIME_CELLS: usize = 2;

pub struct HitVariables<'b> {
    pub count: Var<'b>,
    /// `None` if the first hit stops the trajectory, and so is also the last.
    first: Option<CarriedInstant<'b>>,
    pub last: CarriedInstant<'b>,
    /// An `every` has none, because its periods already begin after that time.
    pub after: Option<ScheduledInstant<'b>>,
    pub every: Option<Recurring<'b>>,
    records: Table,
}

impl<'b> HitVariables<'b> {
    pub fn new(registry: &Registry<'b>, state: &State<'b>, k: usize) -> Self {
        let event = &registry.problem.events[k];
        let name = |suffix: &str| format!("{}_{suffix}", event.name);
        let is_every = matches!(event.trigger, Trigger::Every(_));
        let has_after = event.after.is_some() && !is_every;
        let variables = Self {
            count: registry.carried(&name("count"), Type::Int),
            first: (event.stop != Some(1)).then(|| CarriedInstant::new(registry, &name("first"))),
            last: CarriedInstant::new(registry, &name("last")),
            after: has_after
                .then(|| ScheduledInstant::new(registry, &name("after"), move |s| s.events_after[k])),
            every: is_every.then(|| Recurring::new(registry, &event.name, move |s| s.periods[k])),
            records: registry.table(event.record, TIME_CELLS + state.row_format().width()),
        };
        variables.register_history(registry, k);
        if event.record > 0 {
            variables.register_records(registry, state, k);
        }
        variables
    }

    fn register_history(&self, registry: &Registry<'b>, k: usize) {
        registry.in_snapshot(self.count, move |snapshot, count| snapshot.events[k].count = count as u32);
        registry.output_variable(Column::Count(k), self.count);
        if let Some(every) = self.every {
            registry.in_snapshot(every.next, move |snapshot, next| snapshot.events[k].next = next as u32);
        }
        let hit_time = |instant: CarriedInstant| HitTime {
            event: k,
            is_periodic: self.every.is_some(),
            count: self.count.field(),
            instant: instant.fields(),
        };
        let first = hit_time(self.first.unwrap_or(self.last));
        let last = hit_time(self.last);
        registry.on_snapshot(move |lane, snapshot| {
            snapshot.events[k].first = first.elapsed(lane);
            snapshot.events[k].last = last.elapsed(lane);
        });
        registry.output(Column::FirstHit(k), move |results| first.column(results));
        registry.output(Column::LastHit(k), move |results| last.column(results));
    }

    fn register_records(&self, registry: &Registry<'b>, state: &State<'b>, k: usize) {
        let table = self.records;
        let count = self.count.field();
        let format = state.row_format();
        registry.on_rows(move |lane, ends| {
            let tick_length = Ticks::of(lane.schedule).length;
            let time = |row: &[f64]| lane.schedule.time((row[0] + row[1]) * tick_length);
            let rows = lane.rows(table, lane.value(count) as usize);
            ends.events[k]
                .records
                .push_trajectory(rows.flat_map(|row| format.read(time(row), &row[TIME_CELLS..])));
        });
    }

    /// Counts a hit and, while there is room, records the state `y`. Returns the new count.
    pub fn add(&self, instant: Instant<'b>, state: &State<'b>, y: &[Var<'b>]) -> Term<'b> {
        let earlier = self.count.get();
        self.count.set(earlier + 1);
        if let Some(first) = self.first {
            first.set(Instant::select(earlier.eq(0), instant, first.get()));
        }
        self.last.set(instant);
        if self.records.rows > 0 {
            earlier.builder().when(earlier.lt(self.records.rows as u32), || {
                let mut row = vec![
                    (instant.tick & !0x7fff).to_real(),
                    (instant.tick & 0x7fff).to_real() + instant.fraction,
                ];
                row.extend(state.row(&Var::get_all(y)));
                self.records.write(earlier, &row);
            });
        }
        earlier + 1
    }
}

/// How the host reads the time of a hit. A period's time is known exactly, and the clock can only be near it.
#[derive(Clone, Copy)]
struct HitTime {
    event: usize,
    is_periodic: bool,
    count: usize,
    instant: InstantFields,
}

impl HitTime {
    fn elapsed(self, lane: &Lane) -> f64 {
        let elapsed = lane.elapsed(self.instant);
        if !self.is_periodic {
            return elapsed;
        }
        let periods = &lane.schedule.periods[self.event];
        lane.schedule.nth(periods, (elapsed / periods.period).round() as u32)
    }

    fn column<'c>(self, results: &Results<'_, 'c>) -> Double<'c> {
        let event = self.event;
        let mut elapsed = results.elapsed_at(self.instant);
        if self.is_periodic {
            let period = results.scheduled(move |s| s.periods[event].period);
            let periods = results.scheduled(move |s| snapped(s.duration / s.periods[event].period));
            let number = (elapsed / period).round();
            let is_last = number.equals(periods).and(number.gt(0.0));
            elapsed = is_last.select(results.duration, (number * period).at_most(results.duration));
        }
        results.field(self.count).gt(0.0).select(results.time(elapsed), f64::NAN)
    }
}
