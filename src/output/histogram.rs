//! Draws the distribution of one column.

use super::chart::Chart;
use super::figure::{Fill, Format, Lines, PALETTE};
use super::{axes, cut_short, joined, left_out, rectangle};
use crate::accumulate::Sketch;
use crate::ensemble::Statistics;
use crate::problem::Column;
use crate::report::{Field, Plot};
use crate::sampling::Ensemble;

/// Up to this many trajectories, every value is kept. Beyond, the bars are made from a sketch's fine bins.
const MAX_KEPT: u64 = 1 << 22;

pub struct HistogramChart<'p> {
    name: &'p str,
    column: Column,
    bars: usize,
    is_exact: bool,
}

/// Bars of equal width.
struct Bars {
    low: f64,
    width: f64,
    counts: Vec<f64>,
}

impl Bars {
    fn new([low, high]: [f64; 2], bars: usize) -> Self {
        if low >= high {
            return Self { low: low - 0.5, width: 1.0 / bars as f64, counts: vec![0.0; bars] };
        }
        // A bar cannot be narrower than the gap between two numbers.
        let gaps = (high - low) / (f64::EPSILON * low.abs().max(high.abs()));
        let bars = bars.min(gaps as usize).max(1);
        Self { low, width: (high / 2.0 - low / 2.0) / bars as f64 * 2.0, counts: vec![0.0; bars] }
    }

    /// A bin that straddles bars is shared by its overlap with each. Otherwise bins would beat with the bars.
    fn add(&mut self, bounds: [f64; 2], count: u64) {
        let [from, to] = bounds.map(|value| (value - self.low) / self.width);
        let [first, last] = [from, to].map(|position| (position as usize).min(self.counts.len() - 1));
        if first == last {
            self.counts[first] += count as f64;
            return;
        }
        for bar in first..=last {
            let overlap = to.min(bar as f64 + 1.0) - from.max(bar as f64);
            self.counts[bar] += count as f64 * overlap / (to - from);
        }
    }
}

impl<'p> HistogramChart<'p> {
    pub fn new(ensemble: &Ensemble, (name, column): &'p Field, bars: usize) -> Self {
        Self { name, column: *column, bars, is_exact: ensemble.trajectories() <= MAX_KEPT }
    }
}

impl Chart for HistogramChart<'_> {
    fn blank(&self) -> Statistics {
        Statistics { columns: vec![(self.column, Sketch::new(self.is_exact))], ..Statistics::default() }
    }

    fn draw(&self, statistics: &Statistics, plot: &Plot, format: Format) -> Vec<u8> {
        let is_log = plot.log[0];
        let visit_shown = |visit: &mut dyn FnMut([f64; 2], u64)| {
            statistics.columns[0].1.visit(|bounds, count| match is_log {
                true if bounds[0] <= 0.0 => {}
                true => visit(bounds.map(f64::ln), count),
                false => visit(bounds, count),
            });
        };
        let mut range = [f64::INFINITY, f64::NEG_INFINITY];
        let mut shown = 0;
        visit_shown(&mut |[low, high], count| {
            range = [range[0].min(low), range[1].max(high)];
            shown += count;
        });
        let mut bars = Bars::new(range, self.bars);
        visit_shown(&mut |bounds, count| bars.add(bounds, count));

        let edge = |k: usize| {
            let position = bars.low + k as f64 * bars.width;
            if is_log { position.exp() } else { position }
        };
        // One outline, so that no seams show between the bars.
        let tops =
            bars.counts.iter().enumerate().flat_map(|(k, &count)| [(edge(k), count), (edge(k + 1), count)]);
        let base = rectangle([edge(bars.counts.len()), edge(0)], [0.0; 2]).into_iter().take(2);
        let fill =
            Fill { label: String::new(), color: PALETTE[0], polygons: vec![tops.chain(base).collect()] };
        let note = joined([left_out(statistics.independent() - shown), cut_short(self.column, statistics)]);
        Lines { fills: vec![fill], note, ..axes(plot, self.name, "trajectories") }.draw(format)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bars_from_bins_are_level_for_an_even_spread() {
        let values: Vec<f64> = (0..1_000_000).map(|k| 1.1 + 0.7e-6 * f64::from(k)).collect();
        let mut sketch = Sketch::new(false);
        sketch.extend(&values);
        let mut bars = Bars::new([values[0], values[999_999]], 500);
        sketch.visit(|bounds, count| bars.add(bounds, count));
        assert!(bars.counts.iter().all(|count| (count - 2000.0).abs() < 2.0), "{:?}", bars.counts);
    }
}
