//! Draws columns' means or spreads along one axis of the grid.

use super::brief::Brief;
use super::chart::Chart;
use super::figure::{Label, Layer, Line, Panel, Shape, Style};
use super::layers::BREAK;
use super::{LeftOut, cut_short, notation};
use crate::accumulate::Cells;
use crate::analysis::Z_95;
use crate::ensemble::Statistics;
use crate::problem::{Grid, Statistic};
use crate::report::{CellField, ErrorStyle};
use crate::sampling::Ensemble;

/// A longer axis is averaged down to this many points.
const MAX_POINTS: u64 = 4096;

pub struct CurveChart<'p> {
    pub ensemble: &'p Ensemble,
    pub axis: usize,
    /// An axis with a line for each of its points.
    pub line_axis: Option<usize>,
    pub y: &'p [CellField],
    pub errors: Option<ErrorStyle>,
}

struct Point {
    x: f64,
    y: f64,
    /// Half the width of its interval. NaN if it has none.
    reach: f64,
}

impl CurveChart<'_> {
    fn cells_along(&self, axis: usize) -> u64 {
        self.ensemble.axes[axis].points().min(MAX_POINTS)
    }

    /// What is needed of a column beside its mean.
    fn spread_of(&self, field: &CellField) -> Option<Statistic> {
        match field.statistic {
            Statistic::Mean => self.errors.map(|_| Statistic::Error),
            spread => Some(spread),
        }
    }

    fn label(&self, column: &str, line: u64) -> Label {
        let mut parts = Vec::new();
        if self.y.len() > 1 {
            parts.push(notation::column(column));
        }
        if let Some(k) = self.line_axis {
            let axis = &self.ensemble.axes[k];
            parts.push(notation::point_of(axis, line));
        }
        Label::joined(parts, ", ")
    }
}

/// A band from `reach` below each point to as much above. It is in pieces, since either may be missing.
fn band(points: &[Point]) -> Vec<Vec<(f64, f64)>> {
    let mut polygons = Vec::new();
    for piece in points.split(|point| !(point.y + point.reach).is_finite()).filter(|piece| piece.len() > 1) {
        let lower = piece.iter().map(|point| (point.x, point.y - point.reach));
        let upper = piece.iter().rev().map(|point| (point.x, point.y + point.reach));
        polygons.push(lower.chain(upper).collect());
    }
    polygons
}

impl Chart for CurveChart<'_> {
    /// For each column a grid of means, by line and by point; and then the grid of its spread, if that is drawn.
    fn blank(&self) -> Statistics {
        let axes: Vec<(usize, u64)> =
            self.line_axis.into_iter().chain([self.axis]).map(|k| (k, self.cells_along(k))).collect();
        let mut grids = Vec::new();
        for field in self.y {
            for statistic in [Statistic::Mean].into_iter().chain(self.spread_of(field)) {
                grids.push(Grid { axes: axes.clone(), column: field.column, statistic, basins: None });
            }
        }
        Statistics::of_grids(grids)
    }

    fn draw(&mut self, statistics: &Statistics, brief: Brief) -> Panel {
        let axis = &self.ensemble.axes[self.axis];
        let line_count = self.line_axis.map_or(1, |k| self.cells_along(k));
        let point_count = self.cells_along(self.axis);
        let mut lines = Vec::new();
        let mut all_points = Vec::new();
        let mut missing = statistics.independent() * self.y.len() as u64;
        let mut grids = statistics.grids.iter().map(|(_, cells)| cells);
        for field in self.y {
            let means = grids.next().expect("each column has a grid of means");
            let spreads = self.spread_of(field).and_then(|_| grids.next());
            for line in 0..line_count {
                let mut points = Vec::new();
                for k in 0..point_count {
                    let position = (line * point_count + k) as usize;
                    let average =
                        |cells: &Cells| cells.get(position).mean(cells.get(position).count(Grid::VALUED));
                    missing -= means.get(position).count(Grid::VALUED);
                    let x = axis.value((2 * k + 1) * axis.points() / (2 * point_count));
                    let spread = spreads.map_or(f64::NAN, average);
                    points.push(match field.statistic {
                        Statistic::Mean => Point { x, y: average(means), reach: Z_95 * spread },
                        Statistic::Sd | Statistic::Error => Point { x, y: spread, reach: f64::NAN },
                    });
                }
                points.sort_by(|a, b| a.x.total_cmp(&b.x));
                let places = points.iter().map(|point| (point.x, point.y)).collect();
                lines.push(Line { label: self.label(&field.name, line), points: places });
                all_points.push(points);
            }
        }
        let names = Label::joined(self.y.iter().map(|field| notation::column(&field.name)), ", ");
        let is_plain = |field: &CellField| !field.name.ends_with(field.statistic.suffix());
        let is_of_means = self.ensemble.samples.is_some() && self.y.iter().all(is_plain);
        let label = if is_of_means { Label::from("mean of ").then(names) } else { names };
        let mut panel = Panel { lines, ..brief.panel(notation::column(&axis.name), label) };
        let has_bars = self.errors == Some(ErrorStyle::Bars);
        for (line, points) in all_points.iter().enumerate() {
            if has_bars {
                let color = panel.color(line);
                let bars =
                    points.iter().flat_map(|&Point { x, y, reach }| [(x, y - reach), (x, y + reach), BREAK]);
                panel.layers.layers.push(Layer { style: Style::Solid, color, points: bars.collect() });
                let points = panel.lines[line].points.clone();
                panel.layers.layers.push(Layer { style: Style::Filled(Shape::Circle), color, points });
            } else {
                panel.add_band(line, band(points));
            }
        }
        let has_errors = all_points.iter().flatten().any(|point| point.reach.is_finite());
        let noun = if has_bars { "bars" } else { "bands" };
        panel.add_notes([has_errors.then(|| format!("{noun} are 95% intervals of the mean"))]);
        panel.add_notes(LeftOut::of(statistics, missing, self.y.len() as u64).notes());
        panel.add_notes([self.y.iter().find_map(|field| cut_short(field.column, statistics))]);
        panel
    }
}
