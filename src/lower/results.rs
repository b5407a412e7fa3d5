//! From the fields of a trajectory that has ended to its result columns.
//!
//! The reference has these rules in `Ends::push` and `Schedule`. The check compares the two.

use std::f64::consts::TAU;

use super::clock::Ticks;
use super::memory::{Memory, Place};
use super::sources::Sources;
use crate::kernel::conversion::{Double, Node};
use crate::problem::{Column, Grid, Reduction, Schedule, Status, snapped};

pub struct Results<'s, 'b> {
    memory: &'s Memory,
    sources: &'s Sources<'b>,
    pub status: Double<'b>,
    duration: Double<'b>,
    tick_length: Double<'b>,
    start: Double<'b>,
    until: Double<'b>,
    direction: Double<'b>,
    /// The elapsed time from which a trajectory is at `until` exactly.
    near_end: Double<'b>,
}

impl<'s, 'b> Results<'s, 'b> {
    pub fn new(memory: &'s Memory, sources: &'s Sources<'b>) -> Self {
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

    fn at(&self, place: Place) -> Double<'b> {
        place.map_or(self.sources.b.constant(0.0), |field| self.sources.b.node(Node::Field(field)))
    }

    fn is(&self, status: Status) -> Double<'b> {
        self.status.equals(status.code())
    }

    fn has_succeeded(&self) -> Double<'b> {
        self.is(Status::Finished).or(self.is(Status::Stopped))
    }

    /// An empty cell unless the trajectory began and the value is finite.
    fn if_begun(&self, value: Double<'b>) -> Double<'b> {
        self.is(Status::Infeasible).select(f64::NAN, value.is_finite().select(value, f64::NAN))
    }

    fn elapsed_at(&self, [tick, fraction]: [Place; 2]) -> Double<'b> {
        ((self.at(tick) + self.at(fraction)) * self.tick_length).at_most(self.duration)
    }

    fn elapsed(&self) -> Double<'b> {
        self.is(Status::Finished).select(self.duration, self.elapsed_at(self.memory.now))
    }

    fn time(&self, elapsed: Double<'b>) -> Double<'b> {
        elapsed.ge(self.near_end).select(self.until, self.start + self.direction * elapsed)
    }

    fn steps(&self) -> Double<'b> {
        if self.sources.problem.solver.is_adaptive() {
            return self.at(self.memory.accepted);
        }
        let count = self.elapsed() / self.sources.scheduled(|s| s.step);
        let whole = count.round();
        let is_whole = (count - whole).abs().le(whole.abs() * (4.0 * f64::EPSILON) + 1e-9);
        is_whole.select(whole, count).ceil().at_least(self.elapsed().gt(0.0))
    }

    pub fn rejected(&self) -> Double<'b> {
        self.at(self.memory.rejected)
    }

    /// The position of the event, or -1.
    fn stopped_by(&self) -> Double<'b> {
        self.is(Status::Stopped).select(self.at(self.memory.stopped_by), -1.0)
    }

    fn hit_time(&self, event: usize, instant: [Place; 2]) -> Double<'b> {
        let places = &self.memory.events[event];
        let mut elapsed = self.elapsed_at(instant);
        if places.next.is_some() {
            // A period's time is known exactly, and the clock can only be near it.
            let period = self.sources.scheduled(move |s| s.periods[event].period);
            let periods = self.sources.scheduled(move |s| snapped(s.duration / s.periods[event].period));
            let number = (elapsed / period).round();
            let is_last = number.equals(periods).and(number.gt(0.0));
            elapsed = is_last.select(self.duration, (number * period).at_most(self.duration));
        }
        self.at(places.count).gt(0.0).select(self.time(elapsed), f64::NAN)
    }

    fn measure(&self, k: usize) -> Double<'b> {
        let [total, recent] = self.memory.measures[k];
        let accumulated = self.at(total) + self.at(recent);
        let reduction = self.sources.problem.measures[k].reduction;
        if matches!(reduction, Reduction::End | Reduction::AtExtreme(_)) {
            return accumulated;
        }
        let window = self.elapsed() - self.sources.scheduled(move |s| s.measures_after[k]);
        let tie = self.duration * 1e-12;
        let mean = || window.gt(tie).select(accumulated / (self.direction * window), f64::NAN);
        match reduction {
            Reduction::Mean => mean(),
            Reduction::Rms => mean().abs().sqrt(),
            Reduction::Min => window.ge(-tie).select(-accumulated, f64::NAN),
            _ => window.ge(-tie).select(accumulated, f64::NAN),
        }
    }

    /// The column must be numeric.
    pub fn column(&self, column: Column) -> Double<'b> {
        let memory = self.memory;
        match column {
            Column::Input(k) => self.sources.expr(self.sources.problem.ensemble.varied[k].symbol),
            Column::Time => self.if_begun(self.time(self.elapsed())),
            Column::Steps => self.steps(),
            Column::State(k) => {
                let within_turn = self.at(Some(memory.state[k]));
                self.if_begun(match memory.turns.iter().find(|&&(angle, _)| angle == k) {
                    Some(&(_, turns)) => within_turn + self.at(Some(turns)) * TAU,
                    None => within_turn,
                })
            }
            Column::Count(k) => self.at(memory.events[k].count),
            Column::FirstHit(k) => self.hit_time(k, memory.events[k].first),
            Column::LastHit(k) => self.hit_time(k, memory.events[k].last),
            Column::Measure(k) => self.if_begun(self.measure(k)),
            Column::Index | Column::Sample | Column::Status | Column::StoppedBy => {
                unreachable!("a label has no statistics")
            }
        }
    }

    /// The column where it may enter a statistic, and NaN elsewhere.
    pub fn counted(&self, column: Column) -> Double<'b> {
        self.has_succeeded().select(self.column(column), f64::NAN)
    }

    /// The cell, the class and the value, as `Grid` has them.
    pub fn in_grid(&self, grid: &Grid) -> [Double<'b>; 3] {
        let constant = |value: u32| self.sources.b.constant(value.into());
        let mut cell = constant(0);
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
        let mut valued = constant(if grid.basins.is_some() { Grid::EMPTY } else { Grid::VALUED });
        for (&event, class) in grid.basins.iter().flatten().zip(Grid::VALUED..) {
            valued = self.stopped_by().equals(event as f64).select(constant(class), valued);
        }
        let failure = self.is(Status::Infeasible).select(constant(Grid::INFEASIBLE), constant(Grid::FAILED));
        let class =
            self.has_succeeded().select(value.is_finite().select(valued, constant(Grid::EMPTY)), failure);
        [cell, class, class.ge(constant(Grid::VALUED)).select(value, 0.0)]
    }
}
