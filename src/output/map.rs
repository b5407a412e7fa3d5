//! Gathers one column over the two axes of a grid.

use super::Picture;
use super::figure::{Cell, Format, Map, Scale};
use crate::ensemble::{Chunk, Sink};
use crate::error::{Error, Result};
use crate::problem::{Colormap, Column, MapPlot, Plot, Problem, Status};
use crate::sampling::{Axis, Spacing};

/// A longer axis is averaged down to this many cells, which bounds the memory.
const MOST_CELLS: u64 = 2048;

#[derive(Clone, Copy, Default)]
struct Bin {
    sum: f64,
    values: u32,
    empty: u32,
    failed: u32,
    /// Those of the failures that could not start.
    infeasible: u32,
    /// The basin that leads by Boyer and Moore's vote, which finds a majority if there is one, and by how much.
    basin: u32,
    lead: u32,
}

pub struct MapSink<'p> {
    problem: &'p Problem,
    plot: &'p MapPlot,
    axes: [usize; 2],
    cells: [u64; 2],
    bins: Vec<Bin>,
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

impl<'p> MapSink<'p> {
    pub fn new(problem: &'p Problem, plot: &'p MapPlot) -> Result<Self> {
        let axes = plot.axes.clone().map_err(Error::Input)?;
        let cells = axes.map(|k| problem.ensemble.axes[k].points().min(MOST_CELLS));
        Ok(Self { problem, plot, axes, cells, bins: vec![Bin::default(); (cells[0] * cells[1]) as usize] })
    }

    fn stoppers(&self) -> Vec<usize> {
        (0..self.problem.events.len())
            .filter(|&k| self.plot.is_basin && self.problem.events[k].stop.is_some())
            .collect()
    }
}

impl Picture for MapSink<'_> {
    fn draw(&mut self, plot: &Plot, format: Format) -> Vec<u8> {
        let [x, y] = [0, 1].map(|side| {
            let axis = &self.problem.ensemble.axes[self.axes[side]];
            (axis.name.clone(), scale(axis, self.cells[side]))
        });
        // A cell shows what most of its trajectories are; a failure never enters a mean.
        let cell = |bin: &Bin| match bin.values.max(bin.empty).max(bin.failed) {
            0 => Cell::Missing,
            most if bin.infeasible == most => Cell::Infeasible,
            most if bin.failed == most => Cell::Failed,
            most if bin.values == most && self.plot.is_basin => {
                Cell::Basin(bin.basin as usize, bin.sum / f64::from(most))
            }
            most if bin.values == most => Cell::Value(bin.sum / f64::from(most)),
            _ => Cell::Empty,
        };
        let map = Map {
            title: plot.title.clone(),
            x,
            y,
            columns: self.cells[0] as usize,
            rows: self.cells[1] as usize,
            cells: self.bins.iter().map(cell).collect(),
            color_label: self.plot.color_name.clone(),
            gradient: match self.plot.colormap {
                Colormap::Viridis => colorous::VIRIDIS,
                Colormap::Magma => colorous::MAGMA,
                Colormap::Inferno => colorous::INFERNO,
                Colormap::Plasma => colorous::PLASMA,
                Colormap::Cividis => colorous::CIVIDIS,
            },
            log: self.plot.log,
            range: self.plot.range,
            basins: self.stoppers().into_iter().map(|k| self.problem.events[k].name.clone()).collect(),
            empty_label: match self.plot.color {
                _ if self.plot.is_basin => "not stopped".to_owned(),
                Column::FirstHit(k) | Column::LastHit(k) => format!("no {}", self.problem.events[k].name),
                _ => "no value".to_owned(),
            },
        };
        map.draw(format)
    }
}

impl Sink for MapSink<'_> {
    fn accept(&mut self, Chunk { inputs, ends }: &Chunk) -> Result<()> {
        let ensemble = &self.problem.ensemble;
        let sides = [0, 1].map(|side| {
            (ensemble.stride(self.axes[side]), ensemble.axes[self.axes[side]].points(), self.cells[side])
        });
        let (values, stoppers) = (self.plot.color.values(inputs, ends), self.stoppers());
        for (row, &index) in
            inputs.indices.iter().enumerate().filter(|&(_, &index)| ensemble.is_independent(index))
        {
            let [x, y] = sides.map(|(stride, points, cells)| index / stride % points * cells / points);
            let bin = &mut self.bins[(y * self.cells[0] + x) as usize];
            let basin =
                stoppers.iter().position(|&k| ends.stopped_by[row] == Some(k as u32)).map(|k| k as u32);
            if ends.status[row].has_failed() {
                bin.failed += 1;
                bin.infeasible += u32::from(ends.status[row] == Status::Infeasible);
            } else if values[row].is_nan() || (self.plot.is_basin && basin.is_none()) {
                bin.empty += 1;
            } else {
                (bin.sum, bin.values) = (bin.sum + values[row], bin.values + 1);
                (bin.basin, bin.lead) = match basin.unwrap_or(0) {
                    basin if bin.lead == 0 || basin == bin.basin => (basin, bin.lead + 1),
                    _ => (bin.basin, bin.lead - 1),
                };
            }
        }
        Ok(())
    }
}
