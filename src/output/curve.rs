//! Draws columns' means along one axis of the grid.

use super::chart::Chart;
use super::figure::{Format, Line, Lines};
use super::{axes, cut_short, joined, left_out};
use crate::ensemble::Statistics;
use crate::problem::Grid;
use crate::report::{Field, Plot};
use crate::sampling::Ensemble;

/// A longer axis is averaged down to this many points.
const MAX_POINTS: u64 = 4096;

pub struct CurveChart<'p> {
    pub ensemble: &'p Ensemble,
    pub axis: usize,
    /// An axis with a line for each of its points.
    pub line_axis: Option<usize>,
    pub y: &'p [Field],
}

impl CurveChart<'_> {
    fn cells_along(&self, axis: usize) -> u64 {
        self.ensemble.axes[axis].points().min(MAX_POINTS)
    }

    fn label(&self, column: &str, line: u64) -> String {
        let mut parts = Vec::new();
        if self.y.len() > 1 {
            parts.push(column.to_owned());
        }
        if let Some(k) = self.line_axis {
            let axis = &self.ensemble.axes[k];
            parts.push(format!("{} = {}", axis.name, axis.value(line) as f32));
        }
        parts.join(", ")
    }
}

impl Chart for CurveChart<'_> {
    /// A grid for each column, by line and by point.
    fn blank(&self) -> Statistics {
        let axes: Vec<(usize, u64)> =
            self.line_axis.into_iter().chain([self.axis]).map(|k| (k, self.cells_along(k))).collect();
        Statistics::of_grids(self.y.iter().map(|&(_, column)| Grid {
            axes: axes.clone(),
            column,
            basins: None,
        }))
    }

    fn draw(&self, statistics: &Statistics, plot: &Plot, format: Format) -> Vec<u8> {
        let axis = &self.ensemble.axes[self.axis];
        let line_count = self.line_axis.map_or(1, |k| self.cells_along(k));
        let point_count = self.cells_along(self.axis);
        let mut lines = Vec::new();
        let mut missing = statistics.independent() * self.y.len() as u64;
        for ((_, cells), (name, _)) in statistics.grids.iter().zip(self.y) {
            for line in 0..line_count {
                let mut points = Vec::new();
                for k in 0..point_count {
                    let cell = cells.get((line * point_count + k) as usize);
                    let valued = cell.count(Grid::VALUED);
                    missing -= valued;
                    let centre = axis.value((2 * k + 1) * axis.points() / (2 * point_count));
                    points.push((centre, cell.mean(valued)));
                }
                points.sort_by(|a, b| a.0.total_cmp(&b.0));
                lines.push(Line { label: self.label(name, line), points });
            }
        }
        let names = self.y.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
        let label = if self.ensemble.samples.is_some() { format!("mean of {names}") } else { names };
        let cut = self.y.iter().find_map(|&(_, column)| cut_short(column, statistics));
        Lines { lines, note: joined([left_out(missing), cut]), ..axes(plot, &axis.name, &label) }.draw(format)
    }
}
