//! Plots that need only statistics, which a GPU can make without sending rows back.

use super::Picture;
use super::figure::Format;
use crate::ensemble::{Chunk, Sink, Statistics};
use crate::error::Result;
use crate::report::Plot;
use crate::sampling::Ensemble;

pub trait Chart: Send {
    /// The statistics that it needs, still empty.
    fn blank(&self) -> Statistics;

    /// Takes what is final out of the statistics, to keep it in less memory. Trajectories come in the order of their
    /// indices, and `is_last` says that no more will.
    fn absorb(&mut self, _statistics: &mut Statistics, _is_last: bool) {}

    fn draw(&self, statistics: &Statistics, plot: &Plot, format: Format) -> Vec<u8>;
}

/// Gathers a chart's statistics.
pub struct ChartSink<'p, C> {
    ensemble: &'p Ensemble,
    statistics: Statistics,
    chart: C,
}

impl<'p, C: Chart> ChartSink<'p, C> {
    pub fn new(ensemble: &'p Ensemble, chart: C) -> Self {
        Self { ensemble, statistics: chart.blank(), chart }
    }
}

impl<C: Chart> Sink for ChartSink<'_, C> {
    fn accept(&mut self, chunk: &Chunk) -> Result<()> {
        self.statistics.add(self.ensemble, chunk);
        self.chart.absorb(&mut self.statistics, false);
        Ok(())
    }

    fn statistics(&mut self) -> Option<&mut Statistics> {
        self.chart.absorb(&mut self.statistics, false);
        Some(&mut self.statistics)
    }
}

impl<C: Chart> Picture for ChartSink<'_, C> {
    fn draw(&mut self, plot: &Plot, format: Format) -> Vec<u8> {
        self.chart.absorb(&mut self.statistics, true);
        self.chart.draw(&self.statistics, plot, format)
    }
}
