//! Draws one column over the two axes of a grid.

use super::chart::Chart;
use super::cut_short;
use super::figure::{Cell, Format, Map, Scale};
use crate::accumulate;
use crate::ensemble::Statistics;
use crate::error::{Error, Result};
use crate::problem::{Column, Grid, Problem};
use crate::report::{Colormap, MapPlot, Plot};
use crate::sampling::{Axis, Spacing};

/// A longer axis is averaged down to this many cells, which bounds the memory.
const MAX_CELLS: u64 = 2048;

pub struct MapChart<'p> {
    problem: &'p Problem,
    plot: &'p MapPlot,
    axes: [usize; 2],
    cells: [u64; 2],
    /// The events whose basins are told apart.
    stoppers: Vec<usize>,
}

fn scale(axis: &Axis, cells: u64) -> Scale {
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
        Ok(Self { problem, plot, axes, cells, stoppers })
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
                Cell::Basin(basins.rev().max_by_key(|&basin| in_basin(basin)).unwrap_or(0), cell.mean(valued))
            }
            most if valued == most => Cell::Value(cell.mean(valued)),
            _ => Cell::Empty,
        }
    }
}

impl Chart for MapChart<'_> {
    fn blank(&self) -> Statistics {
        Statistics::of_grids([Grid {
            axes: vec![(self.axes[1], self.cells[1]), (self.axes[0], self.cells[0])],
            column: self.plot.color,
            basins: self.plot.is_basin.then(|| self.stoppers.clone()),
        }])
    }

    fn draw(&self, statistics: &Statistics, plot: &Plot, format: Format) -> Vec<u8> {
        let [x, y] = [0, 1].map(|side| {
            let axis = &self.problem.ensemble.axes[self.axes[side]];
            (axis.name.clone(), scale(axis, self.cells[side]))
        });
        let (_, cells) = &statistics.grids[0];
        let map = Map {
            title: plot.title.clone(),
            x,
            y,
            columns: self.cells[0] as usize,
            rows: self.cells[1] as usize,
            cells: (0..(self.cells[0] * self.cells[1]) as usize).map(|k| self.shown(cells.get(k))).collect(),
            color_label: match cut_short(self.plot.color, statistics) {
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
            log: self.plot.log,
            range: self.plot.range,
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
