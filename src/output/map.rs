//! Draws one column over the two axes of a grid.

use super::brief::Brief;
use super::chart::Chart;
use super::figure::{Cell, CellMap, Dimension, Ground, Hues, Label, Panel, Raster, Shading, Spacing};
use super::{LineListener, cut_short, notation};
use crate::accumulate;
use crate::ensemble::Statistics;
use crate::problem::{Column, Grid, Problem, Statistic};
use crate::report::MapPlot;

/// With so few cells, the value of each says more than round numbers between them.
const FEW_CELLS: usize = 8;

pub struct MapChart<'p> {
    problem: &'p Problem,
    plot: &'p MapPlot,
    axes: [usize; 2],
    cells: [u64; 2],
    /// The events whose basins are told apart.
    stoppers: Vec<usize>,
    /// The side whose axis varies more slowly with the index. One line of cells is finished before the next along it begins.
    slow_side: usize,
    /// The lines that are finished.
    raster: Raster,
    shading: Shading,
    /// The cells among them that show a value, though some of their trajectories failed.
    partly_failed: u64,
    listener: Option<LineListener>,
}

/// Spaces a dimension for cells that have these values. Returns the positions of the first and the last.
pub fn along_axis(dimension: &mut Dimension, values: Vec<f64>) -> (f64, f64) {
    let count = values.len();
    let ends = [values[0], values[count - 1]];
    dimension.spacing = if count <= FEW_CELLS { Spacing::Listed(values) } else { Spacing::fitting(values) };
    match &dimension.spacing {
        Spacing::Listed(_) => (0.0, (count - 1) as f64),
        spacing => ends.map(|end| spacing.position(end)).into(),
    }
}

/// A panel with the axes of a map, and its cells, which it does not hold yet.
pub fn over_grid(brief: Brief, plot: &MapPlot, raster: Raster, cells: [u64; 2]) -> (Panel, CellMap) {
    let problem = brief.problem;
    let [x, y] = plot.shown.each_ref().map(|named| notation::formula(&named.name));
    let mut panel = brief.panel(x, y);
    let ends = [0, 1].map(|side| {
        let span = problem.ensemble.span_of_axis(plot.axes[side]);
        let index = |point: u64| brief.first_index() + point * span.stride;
        let at = |points: Vec<u64>| {
            problem.evaluate(plot.shown[side].expr, &problem.inputs(points.into_iter().map(index).collect()))
        };
        // A cell that holds several points lies at their middle, which need not be one of them.
        let middle =
            |cell: u64| ((cell as f64 + 0.5) * span.period as f64 / cells[side] as f64 - 0.5).max(0.0);
        let below = at((0..cells[side]).map(|cell| middle(cell) as u64).collect());
        let above = at((0..cells[side]).map(|cell| middle(cell).ceil() as u64).collect());
        let value = |cell: usize| match middle(cell as u64).fract() {
            0.0 => below[cell],
            share => below[cell] + share * (above[cell] - below[cell]),
        };
        along_axis(&mut panel.axes[side], (0..below.len()).map(value).collect())
    });
    panel.notes.extend(brief.energy());
    (panel, CellMap::new(raster, cells.map(|count| count as usize), ends))
}

impl<'p> MapChart<'p> {
    pub fn new(brief: Brief<'p>, plot: &'p MapPlot) -> Self {
        let problem = brief.problem;
        let axes = plot.axes;
        let cells = axes.map(|k| problem.ensemble.axes[k].points().min(MapPlot::MAX_CELLS));
        let stoppers: Vec<usize> = (0..problem.events.len())
            .filter(|&k| plot.is_basin && problem.events[k].stop.is_some())
            .collect();
        let slow_side = usize::from(axes[1] < axes[0]);
        let shading = brief.shading(notation::column(&plot.color.name));
        let raster = Raster::new(shading.log, shading.range, slow_side == 0);
        Self {
            problem,
            plot,
            axes,
            cells,
            stoppers,
            slow_side,
            raster,
            shading,
            partly_failed: 0,
            listener: None,
        }
    }

    /// What an empty cell means, with the time that it had.
    fn empty_label(&self) -> Label {
        let problem = self.problem;
        let lack = match self.plot.color.column {
            _ if self.plot.is_basin => Label::from("not stopped"),
            Column::FirstHit(k) | Column::LastHit(k) => {
                Label::from("no ").then(notation::column(&problem.events[k].name))
            }
            _ => return "no value".into(),
        };
        match problem.graph.value(problem.fold(problem.solver.until)) {
            Some(until) => lack.then(" by ").then(notation::equation("t", until)),
            None => lack.then(" by the end"),
        }
    }

    /// A cell shows what most of its trajectories are.
    fn shown(&self, cell: &accumulate::Cell) -> Cell {
        let basins = 0..self.stoppers.len().max(1);
        let in_basin = |basin: usize| cell.count(Grid::VALUED + basin as u32);
        let valued: u64 = basins.clone().map(in_basin).sum();
        let infeasible = cell.count(Grid::INFEASIBLE);
        let failed = cell.count(Grid::FAILED) + infeasible;
        match valued.max(cell.count(Grid::EMPTY)).max(failed) {
            0 => Cell::Missing,
            most if infeasible == most => Cell::Infeasible,
            most if failed == most => Cell::Failed,
            most if valued == most && self.plot.is_basin => {
                let basin = basins.rev().max_by_key(|&basin| in_basin(basin)).unwrap_or(0);
                Cell::Basin(basin as u8, cell.mean(valued))
            }
            most if valued == most => Cell::Value(cell.mean(valued)),
            _ => Cell::Empty,
        }
    }
}

impl Chart for MapChart<'_> {
    fn blank(&self) -> Statistics {
        let means = Grid {
            axes: [self.slow_side, 1 - self.slow_side].map(|side| (self.axes[side], self.cells[side])).into(),
            column: self.plot.color.column,
            statistic: Statistic::Mean,
            basins: self.plot.is_basin.then(|| self.stoppers.clone()),
        };
        let statistic = self.plot.color.statistic;
        let spreads = (statistic != Statistic::Mean).then(|| Grid { statistic, ..means.clone() });
        Statistics::of_grids([means].into_iter().chain(spreads))
    }

    fn tell_lines(&mut self, listener: LineListener) {
        self.listener = Some(listener);
    }

    fn absorb(&mut self, statistics: &mut Statistics, is_last: bool) {
        let (_, cells) = &statistics.grids[0];
        let length = self.cells[1 - self.slow_side] as usize;
        let finished = if is_last {
            self.cells[self.slow_side] as usize
        } else {
            cells.last_visited().unwrap_or(0) / length
        };
        for line in self.raster.lines()..finished {
            let mut all = Vec::with_capacity(length);
            for k in line * length..(line + 1) * length {
                let cell = cells.get(k);
                let mut shown = self.shown(cell);
                if matches!(shown, Cell::Value(_)) {
                    self.partly_failed +=
                        u64::from(cell.count(Grid::FAILED) + cell.count(Grid::INFEASIBLE) > 0);
                    if let Some((_, spreads)) = statistics.grids.get(1) {
                        let spread = spreads.get(k).mean(spreads.get(k).count(Grid::VALUED));
                        shown = if spread.is_finite() { Cell::Value(spread) } else { Cell::Empty };
                    }
                }
                all.push(shown);
            }
            if let Some(listener) = &self.listener {
                listener(self.slow_side == 0, &all);
            }
            for cell in &mut all {
                *cell = self.shading.reduced_cell(*cell);
            }
            self.raster.push_line(&all);
        }
        for (_, cells) in &mut statistics.grids {
            cells.discard_before(finished * length);
        }
    }

    fn draw(&mut self, statistics: &Statistics, brief: Brief) -> Panel {
        let raster = std::mem::replace(&mut self.raster, Raster::new(false, None, false));
        let (mut panel, mut map) = over_grid(brief, self.plot, raster, self.cells);
        map.empty_label = self.empty_label();
        if self.plot.is_basin {
            map.hues = Hues::Shaded(
                self.stoppers.iter().map(|&k| notation::column(&self.problem.events[k].name)).collect(),
            );
        }
        let has_samples = self.problem.ensemble.draws() > 1;
        let partly_failed = (has_samples && self.partly_failed > 0)
            .then(|| format!("some samples failed in {} cells", self.partly_failed));
        panel.add_notes([cut_short(self.plot.color.column, statistics), partly_failed]);
        Panel { ground: Ground::Map(map), shading: self.shading.clone(), ..panel }
    }
}
