//! Draws one column over the two axes of a grid.

use super::chart::Chart;
use super::figure::{Cell, Format, Map, Raster, Scale};
use super::{cut_short, joined};
use crate::accumulate;
use crate::ensemble::Statistics;
use crate::error::{Error, Result};
use crate::problem::{Column, Grid, Problem, Statistic};
use crate::report::{Colormap, MapPlot, Plot};
use crate::sampling::{Axis, Spacing};

/// A longer axis is averaged down to this many cells, which bounds the memory.
pub const MAX_CELLS: u64 = 2048;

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
    /// The cells among them that show a value, though some of their trajectories failed.
    partly_failed: u64,
}

pub fn scale(axis: &Axis, cells: u64) -> Scale {
    // The middle of the points that a cell holds.
    let centre = |cell: u64| axis.value((2 * cell + 1) * axis.points() / (2 * cells));
    match axis.spacing {
        Spacing::Regular { log: false, .. } => Scale::Linear { first: centre(0), last: centre(cells - 1) },
        Spacing::Regular { log: true, .. } => Scale::Log { first: centre(0), last: centre(cells - 1) },
        Spacing::Listed(_) => Scale::Listed((0..cells).map(centre).collect()),
    }
}

impl<'p> MapChart<'p> {
    pub fn new(problem: &'p Problem, plot: &'p MapPlot) -> Result<Self> {
        let axes = plot.axes.clone().map_err(Error::Input)?;
        let cells = axes.map(|k| problem.ensemble.axes[k].points().min(MAX_CELLS));
        let stoppers: Vec<usize> = (0..problem.events.len())
            .filter(|&k| plot.is_basin && problem.events[k].stop.is_some())
            .collect();
        let slow_side = usize::from(axes[1] < axes[0]);
        let raster = Raster::new(plot.log, plot.range, slow_side == 0);
        Ok(Self { problem, plot, axes, cells, stoppers, slow_side, raster, partly_failed: 0 })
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
            column: self.plot.color,
            statistic: Statistic::Mean,
            basins: self.plot.is_basin.then(|| self.stoppers.clone()),
        };
        let statistic = self.plot.statistic;
        let spreads = (statistic != Statistic::Mean).then(|| Grid { statistic, ..means.clone() });
        Statistics::of_grids([means].into_iter().chain(spreads))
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
            self.raster.push_line(&all);
        }
        for (_, cells) in &mut statistics.grids {
            cells.discard_before(finished * length);
        }
    }

    fn draw(&self, statistics: &Statistics, plot: &Plot, format: Format) -> Vec<u8> {
        let [x, y] = [0, 1].map(|side| {
            let axis = &self.problem.ensemble.axes[self.axes[side]];
            (axis.name.clone(), scale(axis, self.cells[side]))
        });
        let has_samples = self.problem.ensemble.draws() > 1;
        let partly_failed = (has_samples && self.partly_failed > 0)
            .then(|| format!("some samples failed in {} cells", self.partly_failed));
        let map = Map {
            title: plot.title.clone(),
            x,
            y,
            columns: self.cells[0] as usize,
            rows: self.cells[1] as usize,
            cells: &self.raster,
            color_label: match joined([cut_short(self.plot.color, statistics), partly_failed]) {
                Some(note) if !self.plot.is_basin => format!("{} ({note})", self.plot.color_name),
                _ => self.plot.color_name.clone(),
            },
            gradient: match self.plot.colormap {
                Colormap::Viridis => colorous::VIRIDIS,
                Colormap::Magma => colorous::MAGMA,
                Colormap::Inferno => colorous::INFERNO,
                Colormap::Plasma => colorous::PLASMA,
                Colormap::Cividis => colorous::CIVIDIS,
            },
            basins: self.stoppers.iter().map(|&k| self.problem.events[k].name.clone()).collect(),
            empty_label: match self.plot.color {
                _ if self.plot.is_basin => "not stopped".to_owned(),
                Column::FirstHit(k) | Column::LastHit(k) => format!("no {}", self.problem.events[k].name),
                _ => "no value".to_owned(),
            },
        };
        map.draw(format)
    }
}
