//! Where a kernel keeps each thing in memory, and how the host reads snapshots and saved rows from there.

use std::f64::consts::TAU;

use super::clock::{Fed, Feed, Stored, Ticks};
use super::trajectory::Trajectory;
use crate::kernel::{Builder, Term, Var};
use crate::problem::{Contact, Ends, Hits, Problem, Schedule, Scheduler, Snapshot, Status};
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
pub type Place = Option<usize>;

pub struct EventPlaces {
    pub count: Place,
    pub first: [Place; 2],
    pub last: [Place; 2],
    side: Place,
    contact: Place,
    pub next: Place,
    records: Table,
}

pub struct Memory {
    pub(super) fields: usize,
    pub(super) feeds: Vec<Feed>,
    pub(super) status: usize,
    pub(super) now: [Place; 2],
    pub(super) state: Vec<usize>,
    /// Each angle's position in the state, and the field that counts its whole turns.
    pub(super) turns: Vec<(usize, usize)>,
    proposal: Place,
    pub(super) accepted: Place,
    pub(super) rejected: Place,
    pub(super) stopped_by: Place,
    impacts: Place,
    pub(super) events: Vec<EventPlaces>,
    pub(super) measures: Vec<[Place; 2]>,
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
            proposal: self.control.as_ref().map(|control| control.proposal.field()),
            accepted: self.control.as_ref().map(|control| control.accepted.field()),
            rejected: self.control.as_ref().map(|control| control.rejected.field()),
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
    /// Trajectory `i`, in full.
    pub fn snapshot(
        &self,
        problem: &Problem,
        fields: &[Vec<f64>],
        i: usize,
        schedule: &Schedule,
    ) -> Snapshot {
        let ticks = Ticks::of(schedule);
        let mut into = Snapshot::blank(problem);
        let at = |place: Place| place.map_or(0.0, |field| fields[field][i]);
        let elapsed =
            |[tick, fraction]: [Place; 2]| ((at(tick) + at(fraction)) * ticks.length).min(schedule.duration);
        into.status = Status::from_code(fields[self.status][i]);
        into.stopped_by = (into.status == Status::Stopped).then(|| at(self.stopped_by) as usize);
        into.elapsed = if into.status == Status::Finished { schedule.duration } else { elapsed(self.now) };
        into.state.iter_mut().zip(&self.state).for_each(|(value, &field)| *value = fields[field][i]);
        self.turns.iter().for_each(|&(k, field)| into.state[k] += TAU * fields[field][i]);
        into.proposal = at(self.proposal);
        into.steps = at(self.accepted) as u32;
        into.rejected = at(self.rejected) as u32;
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
        into
    }

    /// A row of a table as the time and the state.
    fn row<'a>(&'a self, time: f64, stored: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
        let (state, turns) = stored.split_at(self.state.len());
        let whole = move |k: usize| {
            self.turns.iter().position(|&(angle, _)| angle == k).map_or(0.0, |j| TAU * turns[j])
        };
        std::iter::once(time).chain(state.iter().enumerate().map(move |(k, value)| value + whole(k)))
    }

    /// Adds the recorded hits and the saved paths.
    pub fn read_tables(
        &self,
        problem: &Problem,
        inputs: &Inputs,
        fields: &[Vec<f64>],
        tables: &[f64],
        ends: &mut Ends,
    ) {
        let schedules = Scheduler::new(problem).of_rows(inputs, 0..inputs.len());
        let tables = tables.chunks(tables.len() / inputs.len());
        for (i, (table, schedule)) in tables.zip(schedules.iter().cycle()).enumerate() {
            let tick_length = Ticks::of(schedule).length;
            for (places, hits) in self.events.iter().zip(&mut ends.events) {
                if places.records.rows > 0 {
                    let rows = places.records.read(table, hits.count[i] as u32);
                    let time = |row: &[f64]| schedule.time((row[0] + row[1]) * tick_length);
                    hits.records.push_trajectory(rows.flat_map(|row| self.row(time(row), &row[2..])));
                }
            }
            if let Some((saved, path)) = &self.path {
                let rows = path.read(table, fields[*saved][i] as u32).zip(0..);
                let time = |k: u32| schedule.time(schedule.nth(&schedule.saves, k));
                ends.paths.push_trajectory(rows.flat_map(|(row, k)| self.row(time(k), row)));
            }
        }
    }
}
