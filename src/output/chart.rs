//! Plots that need only statistics, which a GPU can make without sending rows back unless they are of spreads.

use super::brief::Brief;
use super::figure::{Figure, Panel};
use super::{LineListener, Picture};
use crate::accumulate::CellRun;
use crate::analysis::{CellSummary, CellSums, Series};
use crate::ensemble::{Chunk, Sink, Statistics};
use crate::error::Result;
use crate::problem::{Grid, Statistic};
use crate::sampling::Ensemble;

pub trait Chart: Send {
    /// The statistics that it needs, still empty.
    fn blank(&self) -> Statistics;

    /// Takes what is final out of the statistics, to keep it in less memory. Trajectories come in the order of their
    /// indices, and `is_last` says that no more will.
    fn absorb(&mut self, _statistics: &mut Statistics, _is_last: bool) {}

    /// See [`Picture::tell_lines`].
    fn tell_lines(&mut self, _listener: LineListener) {}

    /// See [`Picture::share_range`].
    fn share_range(&mut self, _statistics: &Statistics, _range: &mut Option<(f64, f64)>) {}

    fn draw(&mut self, statistics: &Statistics, brief: Brief) -> Panel;
}

/// Gathers a chart's statistics.
pub struct ChartSink<'p, C> {
    brief: Brief<'p>,
    statistics: Statistics,
    /// A series for each of the grids that is not of means, if there is any.
    spreads: Option<CellSums>,
    chart: C,
}

/// Adds one set of samples to each grid that is not of means.
fn add_spreads(ensemble: &Ensemble, statistics: &mut Statistics, summary: &CellSummary) {
    let grids = statistics.grids.iter_mut().filter(|(grid, _)| grid.statistic != Statistic::Mean);
    for ((grid, cells), estimate) in grids.zip(&summary.estimates) {
        let value = estimate.get(grid.statistic);
        let class = if value.is_finite() { Grid::VALUED } else { Grid::EMPTY };
        cells.add(&CellRun::One { cell: grid.cells_of(ensemble, &[summary.index])[0], class, value });
    }
}

impl<'p, C: Chart> ChartSink<'p, C> {
    pub fn new(brief: Brief<'p>, chart: C) -> Self {
        let statistics = chart.blank();
        let grids = statistics.grids.iter().filter(|(grid, _)| grid.statistic != Statistic::Mean);
        let series: Vec<Series> = grids.map(|(grid, _)| Series::Column(grid.column)).collect();
        let spreads = (!series.is_empty()).then(|| CellSums::new(&brief.problem.ensemble, series));
        Self { brief, statistics, spreads, chart }
    }
}

impl<C: Chart> Sink for ChartSink<'_, C> {
    fn accept(&mut self, chunk: &Chunk) -> Result<()> {
        self.statistics.add(&self.brief.problem.ensemble, chunk);
        if let Some(spreads) = &mut self.spreads {
            spreads.add(chunk, |summary| {
                add_spreads(&self.brief.problem.ensemble, &mut self.statistics, &summary)
            });
        }
        self.chart.absorb(&mut self.statistics, false);
        Ok(())
    }

    fn statistics(&mut self) -> Option<&mut Statistics> {
        self.chart.absorb(&mut self.statistics, false);
        self.spreads.is_none().then_some(&mut self.statistics)
    }
}

impl<C: Chart> Picture for ChartSink<'_, C> {
    fn tell_lines(&mut self, listener: LineListener) {
        self.chart.tell_lines(listener);
    }

    fn share_range(&mut self, range: &mut Option<(f64, f64)>) {
        self.chart.share_range(&self.statistics, range);
    }

    fn draw(&mut self) -> Figure {
        if let Some(last) = self.spreads.as_mut().and_then(CellSums::close) {
            add_spreads(&self.brief.problem.ensemble, &mut self.statistics, &last);
        }
        self.chart.absorb(&mut self.statistics, true);
        self.chart.draw(&self.statistics, self.brief).into()
    }
}
