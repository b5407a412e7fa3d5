//! What the registry has recorded about a kernel's memory, and how the host reads snapshots and rows with that.

use std::sync::Arc;

use super::sources::ScheduleRule;
use super::{Results, Ticks};
use crate::expr::Expr;
use crate::kernel::Term;
use crate::kernel::conversion::Double;
use crate::problem::{Column, Ends, Problem, Schedule, Scheduler, Snapshot};
use crate::sampling::Inputs;

pub type Arithmetic = for<'c> fn(Double<'c>) -> Double<'c>;

/// How a field gets its first value.
pub enum InitialValue {
    /// From an expression of the inputs. A device can do this.
    Arithmetic(Expr, Arithmetic),
    /// From the schedule, and an expression of the inputs. The host does this.
    Scheduled(Option<Expr>, Arc<ScheduleRule>),
}

/// Something that is worked out from the fields of a trajectory that has ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Output {
    Column(Column),
    /// The elapsed time at the end.
    Elapsed,
    RejectedSteps,
}

impl From<Column> for Output {
    fn from(column: Column) -> Self {
        Output::Column(column)
    }
}

type Reader<T> = Box<dyn Fn(&Lane, &mut T) + Send + Sync>;
type OutputRule = Box<dyn for<'c> Fn(&Results<'_, 'c>) -> Double<'c> + Send + Sync>;

#[derive(Default)]
pub struct Memory {
    /// How many fields there are.
    pub(in crate::lower) fields: usize,
    /// The field that holds the status.
    pub(in crate::lower) status: usize,
    /// For each field that does not start at zero.
    pub(in crate::lower) initial_values: Vec<(usize, InitialValue)>,
    pub(in crate::lower) snapshot_readers: Vec<Reader<Snapshot>>,
    pub(in crate::lower) table_readers: Vec<Reader<Ends>>,
    pub(in crate::lower) outputs: Vec<(Output, OutputRule)>,
}

impl Memory {
    /// Trajectory `index` of these fields, in full.
    pub fn snapshot(
        &self,
        problem: &Problem,
        fields: &[Vec<f64>],
        index: usize,
        schedule: &Schedule,
    ) -> Snapshot {
        let lane = Lane { fields, index, table: &[], schedule };
        let mut snapshot = Snapshot::blank(problem);
        for read in &self.snapshot_readers {
            read(&lane, &mut snapshot);
        }
        snapshot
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
        for (index, (table, schedule)) in tables.zip(schedules.iter().cycle()).enumerate() {
            let lane = Lane { fields, index, table, schedule };
            for read in &self.table_readers {
                read(&lane, ends);
            }
        }
    }
}

/// The fields that hold an instant. An instant that is always a whole tick has no fraction.
#[derive(Clone, Copy)]
pub struct InstantFields {
    pub tick: usize,
    pub fraction: Option<usize>,
}

/// Rows of reals within each trajectory's table.
#[derive(Clone, Copy)]
pub struct Table {
    pub offset: usize,
    pub rows: usize,
    pub width: usize,
}

impl Table {
    pub fn write_cell(&self, row: Term, column: usize, value: Term) {
        row.builder().record(row * self.width as u32 + (self.offset + column) as u32, value);
    }

    pub fn write(&self, row: Term, values: &[Term]) {
        let first = row * self.width as u32 + self.offset as u32;
        for (&value, k) in values.iter().zip(0u32..) {
            row.builder().record(first + k, value);
        }
    }
}

/// One trajectory's memory, on the host.
pub struct Lane<'a> {
    fields: &'a [Vec<f64>],
    index: usize,
    table: &'a [f64],
    pub schedule: &'a Schedule,
}

impl Lane<'_> {
    pub fn value(&self, field: usize) -> f64 {
        self.fields[field][self.index]
    }

    pub fn elapsed(&self, instant: InstantFields) -> f64 {
        let ticks = self.value(instant.tick) + instant.fraction.map_or(0.0, |field| self.value(field));
        (ticks * Ticks::of(self.schedule).length).min(self.schedule.duration)
    }

    /// The first `count` rows, or all that the table has room for.
    pub fn rows(&self, table: Table, count: usize) -> impl Iterator<Item = &[f64]> {
        self.table[table.offset..].chunks(table.width).take(table.rows.min(count))
    }
}
