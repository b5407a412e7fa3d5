//! Draws the distribution of one column.

use super::brief::Brief;
use super::chart::Chart;
use super::figure::{Fill, Label, PALETTE, Panel, counted, extent, typical_range};
use super::{LeftOut, cut_short, notation, rectangle};
use crate::accumulate::Sketch;
use crate::ensemble::Statistics;
use crate::problem::Column;
use crate::report::{AxisChoice, Field};

/// Up to this many trajectories, every value is kept. Beyond, the bars are made from a sketch's fine bins.
const MAX_KEPT: u64 = 1 << 22;
/// Outliers lie beyond the other values by more than three times the range of those.
const FENCE: f64 = 3.0;

pub struct HistogramChart<'p> {
    name: &'p str,
    column: Column,
    bars: usize,
    is_exact: bool,
    is_log: bool,
    /// Of the bars or, with `is_log`, of their logarithms, once that is known.
    range: Option<(f64, f64)>,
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
    pub fn new(brief: Brief, (name, column): &'p Field, bars: usize) -> Self {
        let AxisChoice { log: is_log, range, .. } = brief.plan.axes[0];
        let range = range.map(|(low, high)| if is_log { (low.ln(), high.ln()) } else { (low, high) });
        Self { name, column: *column, bars, is_exact: brief.trajectories() <= MAX_KEPT, is_log, range }
    }

    /// The bounds and the count of each value or fine bin that has a place on the axis.
    fn visit(&self, statistics: &Statistics, mut visit: impl FnMut([f64; 2], u64)) {
        statistics.columns[0].1.visit(|bounds, count| match self.is_log {
            true if bounds[0] <= 0.0 => {}
            true => visit(bounds.map(f64::ln), count),
            false => visit(bounds, count),
        });
    }

    fn range(&self, statistics: &Statistics) -> Option<(f64, f64)> {
        self.range.or_else(|| {
            let mut ends = Vec::new();
            self.visit(statistics, |[low, high], count| {
                ends.push((low, count as f64));
                ends.extend((high > low).then_some((high, f64::MIN_POSITIVE)));
            });
            typical_range(ends, FENCE)
        })
    }
}

impl Chart for HistogramChart<'_> {
    fn blank(&self) -> Statistics {
        Statistics { columns: vec![(self.column, Sketch::new(self.is_exact))], ..Statistics::default() }
    }

    fn share_range(&mut self, statistics: &Statistics, range: &mut Option<(f64, f64)>) {
        *range = extent([*range, self.range(statistics)].into_iter().flatten().flat_map(<[f64; 2]>::from));
        self.range = *range;
    }

    fn draw(&mut self, statistics: &Statistics, brief: Brief) -> Panel {
        let is_log = self.is_log;
        let (low, high) = self.range(statistics).unwrap_or_default();
        let mut bars = Bars::new([low, high], self.bars);
        let mut valued = 0;
        let mut beyond = 0;
        self.visit(statistics, |bounds, count| {
            valued += count;
            if bounds[1] >= low && bounds[0] <= high {
                bars.add(bounds.map(|bound| bound.clamp(low, high)), count);
            } else {
                beyond += count;
            }
        });
        // On a logarithmic scale, a bar of one must rise from somewhere.
        let floor = if brief.plan.axes[1].log { 0.5 } else { 0.0 };

        let edge = |k: usize| {
            let position = bars.low + k as f64 * bars.width;
            if is_log { position.exp() } else { position }
        };
        // One outline, so that no seams show between the bars.
        let tops = bars
            .counts
            .iter()
            .enumerate()
            .flat_map(|(k, &count)| [k, k + 1].map(|k| (edge(k), count.max(floor))));
        let base = rectangle([edge(bars.counts.len()), edge(0)], [floor; 2]).into_iter().take(2);
        let fill = Fill {
            label: Label::default(),
            color: PALETTE[0],
            polygons: vec![tops.chain(base).collect()],
            line: None,
        };
        let mut panel =
            Panel { fills: vec![fill], ..brief.panel(notation::column(self.name), "trajectories".into()) };
        panel.add_notes(LeftOut::of(statistics, statistics.independent() - valued, 1).notes());
        panel.add_notes([
            (beyond > 0).then(|| counted(beyond, "value lies", "values lie") + " beyond the axis"),
            cut_short(self.column, statistics),
        ]);
        panel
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
