//! The host's side of a kernel's memory: inputs in, snapshots and results out.

use std::f64::consts::TAU;

use super::clock::{Fed, Feed, Stored, Ticks};
use super::trajectory::Trajectory;
use crate::kernel::{Builder, Layout, Term, Var};
use crate::problem::{Contact, Ends, Hits, Problem, Schedule, Schedules, Snapshot, Status};
use crate::sampling::Inputs;

/// Rows of reals within each trajectory's table.
#[derive(Clone, Copy)]
pub struct Table {
    offset: usize,
    pub rows: usize,
    width: usize,
}

impl Table {
    pub fn reserve(b: &Builder, rows: usize, width: usize) -> Self {
        Self { offset: b.reserve_table(rows * width), rows, width }
    }

    pub fn write(&self, row: Term, values: &[Term]) {
        let first = row * self.width as u32 + self.offset as u32;
        values.iter().zip(0u32..).for_each(|(&value, k)| row.builder().record(first + k, value));
    }

    fn read<'a>(&self, table: &'a [f64], rows: u32) -> impl Iterator<Item = &'a [f64]> {
        table[self.offset..].chunks(self.width).take(self.rows.min(rows as usize))
    }
}

/// A field, or `None` for something that the kernel does without and that reads as zero.
type Place = Option<usize>;

struct EventPlaces {
    count: Place,
    first: [Place; 2],
    last: [Place; 2],
    side: Place,
    contact: Place,
    next: Place,
    records: Table,
}

pub struct Memory {
    fields: usize,
    feeds: Vec<Feed>,
    status: usize,
    now: [Place; 2],
    state: Vec<usize>,
    turns: Vec<(usize, usize)>,
    /// The proposed step, and the accepted and rejected ones.
    control: [Place; 3],
    stopped_by: Place,
    impacts: Place,
    events: Vec<EventPlaces>,
    measures: Vec<[Place; 2]>,
    path: Option<(usize, Table)>,
}

impl Trajectory<'_> {
    pub fn memory(&self) -> Memory {
        let place = |variable: Option<Var>| variable.map(Var::field);
        let instant = |stored: Stored| {
            [stored.tick, stored.fraction]
                .map(|part| if let Fed::Variable(v) = part { Some(v.field()) } else { None })
        };
        let events = self.events.iter().map(|event| EventPlaces {
            count: Some(event.count.field()),
            first: instant(event.first),
            last: instant(event.last),
            side: place(event.side),
            contact: place(event.contact),
            next: place(event.every.map(|every| every.next)),
            records: event.records,
        });
        Memory {
            fields: self.b.fields(),
            feeds: self.formulas.feeds.listed.take(),
            status: self.status.field(),
            now: instant(self.now),
            state: self.state.iter().map(|component| component.field()).collect(),
            turns: self.turns.iter().map(|&(k, _, turns)| (k, turns.field())).collect(),
            control: self
                .control
                .as_ref()
                .map_or([None; 3], |c| [c.proposal, c.accepted, c.rejected].map(|v| Some(v.field()))),
            stopped_by: place(self.stopped_by),
            impacts: place(self.impacts.map(|(impacts, _)| impacts)),
            events: events.collect(),
            measures: self
                .measures
                .iter()
                .map(|measure| [Some(measure.value.field()), place(measure.recent)])
                .collect(),
            path: self.path.map(|(saves, table)| (saves.next.field(), table)),
        }
    }
}

impl Memory {
    /// The fields of trajectories at their start.
    pub fn fill(&self, problem: &Problem, inputs: &Inputs, schedules: &Schedules) -> Vec<Vec<f64>> {
        let mut fields = vec![Vec::new(); self.fields];
        for feed in &self.feeds {
            let mut column =
                feed.expr.map_or_else(|| vec![0.0; inputs.len()], |e| problem.evaluate(e, inputs));
            column
                .iter_mut()
                .enumerate()
                .for_each(|(i, value)| *value = (feed.value)(schedules.of(i), *value));
            fields[feed.field] = column;
        }
        fields.iter_mut().for_each(|column| column.resize(inputs.len(), 0.0));
        for (i, _) in schedules.feasible.iter().enumerate().filter(|(_, feasible)| !**feasible) {
            fields[self.status][i] = Status::Infeasible.code();
            fields[Layout::PROGRESS][i] = Layout::ENDED.into();
        }
        fields
    }

    /// Overwrites a snapshot of the same problem with trajectory `i`.
    fn read(
        &self,
        fields: &[Vec<f64>],
        i: usize,
        (schedule, ticks): (&Schedule, Ticks),
        into: &mut Snapshot,
    ) {
        let at = |place: Place| place.map_or(0.0, |field| fields[field][i]);
        let elapsed =
            |[tick, fraction]: [Place; 2]| ((at(tick) + at(fraction)) * ticks.length).min(schedule.duration);
        into.status = Status::from_code(fields[self.status][i]);
        into.stopped_by = (into.status == Status::Stopped).then(|| at(self.stopped_by) as usize);
        into.elapsed = if into.status == Status::Finished { schedule.duration } else { elapsed(self.now) };
        into.state.iter_mut().zip(&self.state).for_each(|(value, &field)| *value = fields[field][i]);
        self.turns.iter().for_each(|&(k, field)| into.state[k] += TAU * fields[field][i]);
        (into.proposal, into.steps, into.rejected) =
            (at(self.control[0]), at(self.control[1]) as u32, at(self.control[2]) as u32);
        into.impacts = at(self.impacts) as u32;
        for (k, (hits, places)) in into.events.iter_mut().zip(&self.events).enumerate() {
            // A period's time is known exactly, and the clock can only be near it.
            let time = |place| match (elapsed(place), schedule.periods[k]) {
                (elapsed, periods) if places.next.is_some() => {
                    schedule.nth(&periods, (elapsed / periods.period).round() as u32)
                }
                (elapsed, _) => elapsed,
            };
            *hits = Hits {
                count: at(places.count) as u32,
                first: time(places.first),
                last: time(places.last),
                side: at(places.side),
                contact: Contact::from_code(at(places.contact)),
                next: at(places.next) as u32,
            };
        }
        into.measures
            .iter_mut()
            .zip(&self.measures)
            .for_each(|(value, &[total, recent])| *value = at(total) + at(recent));
        into.saved = at(self.path.map(|(next, _)| next)) as u32;
    }

    pub fn snapshot(
        &self,
        problem: &Problem,
        fields: &[Vec<f64>],
        i: usize,
        schedule: &Schedule,
    ) -> Snapshot {
        let mut snapshot = Snapshot::blank(problem);
        self.read(fields, i, (schedule, Ticks::of(schedule)), &mut snapshot);
        snapshot
    }

    /// A row of a table as the time and the state.
    fn row<'a>(&'a self, time: f64, stored: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
        let (state, turns) = stored.split_at(self.state.len());
        let whole = move |k: usize| {
            self.turns.iter().position(|&(angle, _)| angle == k).map_or(0.0, |j| TAU * turns[j])
        };
        std::iter::once(time).chain(state.iter().enumerate().map(move |(k, value)| value + whole(k)))
    }

    pub fn ends(
        &self,
        problem: &Problem,
        schedules: &Schedules,
        fields: &[Vec<f64>],
        tables: &[f64],
    ) -> Ends {
        let count = schedules.feasible.len();
        let (mut ends, mut end, mut ticks) =
            (Ends::new(problem, count), Snapshot::blank(problem), Ticks::of(schedules.of(0)));
        for i in 0..count {
            let schedule = schedules.of(i);
            if !schedules.is_uniform() {
                ticks = Ticks::of(schedule);
            }
            self.read(fields, i, (schedule, ticks), &mut end);
            ends.push(problem, schedule, &end);
            let table = &tables[i * (tables.len() / count)..];
            for (k, places) in self.events.iter().enumerate().filter(|(_, places)| places.records.rows > 0) {
                let rows = places.records.read(table, end.events[k].count);
                let time = |row: &[f64]| schedule.time((row[0] + row[1]) * ticks.length);
                ends.events[k].records.push_trajectory(rows.flat_map(|row| self.row(time(row), &row[2..])));
            }
            if let Some((_, path)) = &self.path {
                let rows = path.read(table, end.saved).zip(0..);
                ends.paths.push_trajectory(
                    rows.flat_map(|(row, k)| self.row(schedule.time(schedule.nth(&schedule.saves, k)), row)),
                );
            }
        }
        ends
    }
}
