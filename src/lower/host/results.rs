//! From the fields of a trajectory that has ended to its result columns. Each part of the kernel registers the rules for
//! its own columns, in the terms that are here.
//!
//! The reference has the same rules in `Ends::push` and `Schedule`, and the check compares the two.

use super::sources::Sources;
use super::{InstantFields, Memory, Output, Ticks};
use crate::kernel::conversion::{Double, Node};
use crate::problem::{Column, Grid, Schedule, Status};

pub struct Results<'s, 'c> {
    memory: &'s Memory,
    sources: &'s Sources<'c>,
    pub status: Double<'c>,
    pub duration: Double<'c>,
    tick_length: Double<'c>,
    start: Double<'c>,
    until: Double<'c>,
    pub direction: Double<'c>,
    /// The elapsed time from which a trajectory is at `until` exactly.
    near_end: Double<'c>,
}

impl<'s, 'c> Results<'s, 'c> {
    pub(super) fn new(memory: &'s Memory, sources: &'s Sources<'c>) -> Self {
        Self {
            memory,
            sources,
            status: sources.b.node(Node::Field(memory.status)),
            duration: sources.scheduled(|s| s.duration),
            tick_length: sources.scheduled(|s| Ticks::of(s).length),
            start: sources.scheduled(|s| s.start),
            until: sources.scheduled(|s| s.until),
            direction: sources.scheduled(|s| s.direction),
            near_end: sources.scheduled(Schedule::near_end),
        }
    }

    pub fn field(&self, field: usize) -> Double<'c> {
        self.sources.b.node(Node::Field(field))
    }

    /// Zero if there is no such field.
    pub fn optional_field(&self, field: Option<usize>) -> Double<'c> {
        field.map_or(self.constant(0.0), |field| self.field(field))
    }

    pub fn constant(&self, value: impl Into<f64>) -> Double<'c> {
        self.sources.b.constant(value.into())
    }

    pub fn scheduled(&self, value: impl Fn(&Schedule) -> f64 + Send + Sync + 'static) -> Double<'c> {
        self.sources.scheduled(value)
    }

    pub fn has_status(&self, status: Status) -> Double<'c> {
        self.status.equals(status.code())
    }

    fn has_succeeded(&self) -> Double<'c> {
        self.has_status(Status::Finished).or(self.has_status(Status::Stopped))
    }

    /// An empty cell unless the trajectory began and the value is finite.
    pub fn if_begun(&self, value: Double<'c>) -> Double<'c> {
        self.has_status(Status::Infeasible).select(f64::NAN, value.is_finite().select(value, f64::NAN))
    }

    pub fn elapsed_at(&self, instant: InstantFields) -> Double<'c> {
        let ticks = self.field(instant.tick) + self.optional_field(instant.fraction);
        (ticks * self.tick_length).at_most(self.duration)
    }

    /// The elapsed time at the end.
    pub fn elapsed(&self) -> Double<'c> {
        self.output(Output::Elapsed).expect("the clock registers it")
    }

    pub fn time(&self, elapsed: Double<'c>) -> Double<'c> {
        elapsed.ge(self.near_end).select(self.until, self.start + self.direction * elapsed)
    }

    /// `None` if the kernel has nothing of the kind, such as rejected steps with a fixed step.
    pub(super) fn output(&self, output: impl Into<Output>) -> Option<Double<'c>> {
        let output = output.into();
        let (_, rule) = self.memory.outputs.iter().find(|(registered, _)| *registered == output)?;
        Some(rule(self))
    }

    /// The column must be numeric.
    pub(super) fn column(&self, column: Column) -> Double<'c> {
        match column {
            Column::Input(k) => self.sources.expr(self.sources.problem.ensemble.varied[k].symbol),
            _ => self.output(column).expect("a part of the kernel registers each numeric column"),
        }
    }

    /// Whether a trajectory counts in a column's statistics, as `Chunk::counts_in` has it.
    fn counts_in(&self, column: Column) -> Double<'c> {
        let outlasts_failure = match column {
            Column::Count(_) => (self.column(column) + self.column(Column::Steps)).ge(1.0),
            Column::FirstHit(_) => self.column(column).is_finite(),
            _ => return self.has_succeeded(),
        };
        self.has_succeeded().or(outlasts_failure)
    }

    /// The column where it may enter a statistic, and NaN elsewhere.
    pub(super) fn counted(&self, column: Column) -> Double<'c> {
        self.counts_in(column).select(self.column(column), f64::NAN)
    }

    /// The cell, the class and the value, as `Grid` has them.
    pub(super) fn in_grid(&self, grid: &Grid) -> [Double<'c>; 3] {
        let mut cell = self.constant(0);
        for &(axis, cells) in &grid.axes {
            let span = self.sources.problem.ensemble.span_of_axis(axis);
            let mut along = self.sources.digit(span);
            if cells < span.period {
                // The product is below 2⁵³, so the quotient's floor is exact.
                along = (along * cells as f64 / span.period as f64).floor();
            }
            cell = cell * cells as f64 + along;
        }
        let value = self.column(grid.column);
        let mut valued = self.constant(if grid.basins.is_some() { Grid::EMPTY } else { Grid::VALUED });
        if let (Some(basins), Some(stopped_by)) = (&grid.basins, self.output(Column::StoppedBy)) {
            for (&event, class) in basins.iter().zip(Grid::VALUED..) {
                valued = stopped_by.equals(event as f64).select(self.constant(class), valued);
            }
        }
        let success = value.is_finite().select(valued, self.constant(Grid::EMPTY));
        let is_infeasible = self.has_status(Status::Infeasible);
        let failure = is_infeasible.select(self.constant(Grid::INFEASIBLE), self.constant(Grid::FAILED));
        let counts = if grid.basins.is_some() { self.has_succeeded() } else { self.counts_in(grid.column) };
        let class = counts.select(success, failure);
        [cell, class, class.ge(self.constant(Grid::VALUED)).select(value, 0.0)]
    }
}
