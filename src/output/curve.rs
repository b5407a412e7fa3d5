//! Gathers columns' means along one axis of the grid.

use super::figure::{Format, Line, Lines};
use super::{Picture, axes, left_out};
use crate::ensemble::{Chunk, Sink, Statistics};
use crate::error::Result;
use crate::problem::{Grid, Problem};
use crate::report::{Field, Plot};

/// A longer axis is averaged down to this many points.
const MOST_POINTS: u64 = 4096;

pub struct CurveSink<'p> {
    problem: &'p Problem,
    axis: usize,
    other: Option<usize>,
    y: &'p [Field],
    lines: u64,
    points: u64,
    /// A grid for each column, by line and by point.
    statistics: Statistics,
}

impl<'p> CurveSink<'p> {
    pub fn new(problem: &'p Problem, (axis, other): (usize, Option<usize>), y: &'p [Field]) -> Self {
        let cells = |k: usize| problem.ensemble.axes[k].points().min(MOST_POINTS);
        let axes: Vec<(usize, u64)> = other.into_iter().chain([axis]).map(|k| (k, cells(k))).collect();
        let grids = y.iter().map(|&(_, column)| Grid { axes: axes.clone(), column, basins: None });
        let statistics = Statistics::of_grids(grids);
        Self { problem, axis, other, y, lines: other.map_or(1, cells), points: cells(axis), statistics }
    }
}

impl Sink for CurveSink<'_> {
    fn accept(&mut self, chunk: &Chunk) -> Result<()> {
        self.statistics.add(&self.problem.ensemble, chunk);
        Ok(())
    }

    fn statistics(&mut self) -> Option<&mut Statistics> {
        Some(&mut self.statistics)
    }
}

impl Picture for CurveSink<'_> {
    fn draw(&mut self, plot: &Plot, format: Format) -> Vec<u8> {
        let (ensemble, mut lines) = (&self.problem.ensemble, Vec::new());
        let axis = &ensemble.axes[self.axis];
        let mut missing = self.statistics.independent() * self.y.len() as u64;
        for ((_, cells), (name, _)) in self.statistics.grids.iter().zip(self.y) {
            for line in 0..self.lines {
                let mut points = Vec::new();
                for k in 0..self.points {
                    let cell = cells.get((line * self.points + k) as usize);
                    let valued = cell.count(Grid::VALUED);
                    missing -= valued;
                    points.push((
                        axis.value((2 * k + 1) * axis.points() / (2 * self.points)),
                        cell.mean(valued),
                    ));
                }
                points.sort_by(|a, b| a.0.total_cmp(&b.0));
                let which = self
                    .other
                    .map(|k| format!("{} = {}", ensemble.axes[k].name, ensemble.axes[k].value(line) as f32));
                let parts: Vec<String> =
                    (self.y.len() > 1).then(|| name.clone()).into_iter().chain(which).collect();
                lines.push(Line { label: parts.join(", "), points });
            }
        }
        let names = self.y.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
        let label = if ensemble.samples.is_some() { format!("mean of {names}") } else { names };
        Lines { lines, note: left_out(missing), ..axes(plot, &axis.name, &label) }.draw(format)
    }
}
