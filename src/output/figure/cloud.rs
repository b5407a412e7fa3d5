//! Points in fixed memory: as dots while they can be told apart, and beyond that as cells.

use super::bins::{Bins, Coloring, Dot, Ruler};
use super::dimension::{Dimension, Spacing, View};
use super::limits::typical_range;
use super::map::CellMap;
use super::raster::{Cell, Raster};

/// More points than this are drawn as cells. Over a sweep, dots in columns would beat with the pixels long before.
const MAX_DOTS: usize = 100_000;
const MAX_DOTS_OVER_A_SWEEP: usize = 20_000;
/// A sweep of fewer points has room between its columns.
const MIN_SWEEP: usize = 200;
/// Up to this many points are kept. Later ones are counted in a grid with this many bins on a side.
const MAX_KEPT: usize = 1 << 20;
const BINS: usize = 3072;
/// Outliers lie beyond the other points by more than three times the range of those.
const FENCE: f64 = 3.0;
/// A cell is drawn bold if it has this share of its column's points or, with no sweep, this many times the median cell's.
const BOLD_SHARE: f64 = 1.0 / 40.0;
const BOLD_RATIO: u32 = 16;
const MIN_BOLD: u32 = 4;

#[derive(Clone)]
pub struct Cloud {
    spacings: [Spacing; 2],
    /// The positions of the stated ends.
    stated: [Option<(f64, f64)>; 2],
    pub coloring: Coloring,
    fence: f64,
    /// A bin for each point of the sweep that lies across, if one does.
    sweep: Option<Ruler>,
    pub(super) dots: Vec<Dot>,
    bins: Option<Bins>,
    /// The points that a logarithmic axis has no place for.
    pub(super) hidden: u64,
}

impl Cloud {
    pub fn new(axes: &[Dimension; 2], coloring: Coloring) -> Self {
        Self {
            spacings: axes.each_ref().map(|axis| axis.spacing.clone()),
            stated: axes.each_ref().map(Dimension::stated_ends),
            coloring,
            fence: FENCE,
            sweep: None,
            dots: Vec::new(),
            bins: None,
            hidden: 0,
        }
    }

    /// The same with limits that hold every point.
    pub fn with_outliers(self) -> Self {
        Self { fence: f64::INFINITY, ..self }
    }

    /// Hears that x takes only `count` values, evenly spaced in `spacing` from the first to the last.
    pub fn set_sweep(&mut self, spacing: &Spacing, [first, last]: [f64; 2], count: usize) {
        let [first, last] = [first, last].map(|end| spacing.position(end));
        if *spacing == self.spacings[0] && count >= MIN_SWEEP && (last - first).is_normal() {
            let step = (last - first).abs() / (count - 1) as f64;
            let merged = count.div_ceil(BINS);
            let low = first.min(last) - step / 2.0;
            self.sweep = Some(Ruler {
                low,
                width: step * merged as f64,
                count: count.div_ceil(merged),
                can_grow: false,
            });
        }
    }

    pub fn add(&mut self, x: f64, y: f64, shade: f64) {
        let dot = Dot { at: [self.spacings[0].position(x), self.spacings[1].position(y)], shade };
        if !dot.at.iter().all(|position| position.is_finite()) {
            self.hidden += 1;
        } else if let Some(bins) = &mut self.bins {
            bins.add(dot, 1);
        } else {
            self.dots.push(dot);
            if self.dots.len() == MAX_KEPT {
                self.begin_counting();
            }
        }
    }

    fn begin_counting(&mut self) {
        let ruler = |side: usize| match (self.sweep.filter(|_| side == 0), self.stated[side]) {
            (Some(sweep), _) => sweep,
            (None, Some(ends)) => Ruler::over(ends, BINS),
            (None, None) => {
                let (low, high) = self.extent(side).unwrap_or_default();
                let margin = 0.1 * high - 0.1 * low;
                Ruler { can_grow: true, ..Ruler::over((low - margin, high + margin), BINS) }
            }
        };
        let mut bins = Bins::new([ruler(0), ruler(1)], self.coloring);
        for dot in std::mem::take(&mut self.dots) {
            bins.add(dot, 1);
        }
        self.bins = Some(bins);
    }

    /// The least and the greatest position along one side, less the outliers.
    pub(super) fn extent(&self, side: usize) -> Option<(f64, f64)> {
        let positions = match &self.bins {
            Some(bins) => bins.marginal(side),
            None => self.dots.iter().map(|dot| (dot.at[side], 1.0)).collect(),
        };
        typical_range(positions, self.fence)
    }

    fn weighted(&self) -> impl Iterator<Item = (Dot, u32)> {
        self.dots.iter().map(|&dot| (dot, 1)).chain(self.bins.iter().flat_map(Bins::weighted))
    }

    pub(super) fn count_beyond(&self, views: &[View; 2]) -> u64 {
        let is_inside =
            |dot: &Dot| (0..2).all(|side| (-1e-9..=1.0 + 1e-9).contains(&views[side].share_at(dot.at[side])));
        let beyond: u64 =
            self.weighted().filter(|(dot, _)| !is_inside(dot)).map(|(_, weight)| u64::from(weight)).sum();
        beyond + self.bins.as_ref().map_or(0, |bins| bins.lost)
    }

    pub(super) fn is_dense(&self) -> bool {
        self.bins.is_some()
            || self.dots.len() > if self.sweep.is_some() { MAX_DOTS_OVER_A_SWEEP } else { MAX_DOTS }
    }

    pub(super) fn is_over_a_sweep(&self) -> bool {
        self.sweep.is_some()
    }

    /// In about this many cells across and up. Each has the mean of its values; or else its count or, over a sweep, its share
    /// of its column. `log` is of the values' colour scale.
    pub(super) fn cells(&self, views: &[View; 2], cells: [usize; 2], log: bool) -> CellMap {
        let ruler = |side: usize| {
            let [first, last] = [0.0, 1.0].map(|share| views[side].position_at(share));
            let edges =
                if first == last { (first - 0.5, last + 0.5) } else { (first.min(last), first.max(last)) };
            let fine = self.sweep.filter(|_| side == 0).or(self.bins.as_ref().map(|bins| bins.rulers[side]));
            fine.filter(|_| first != last).map_or(Ruler::over(edges, cells[side]), |fine| {
                let is_cut = side == 0
                    && self.sweep.is_some()
                    && self.stated[0].is_some()
                    && (edges.1 - edges.0) / fine.width < 0.45 * cells[0] as f64;
                let margin = if is_cut { fine.width } else { 0.0 };
                fine.coarsened((edges.0 - margin, edges.1 + margin), cells[side])
            })
        };
        let rulers = [ruler(0), ruler(1)];
        let has_values = self.coloring != Coloring::Groups;
        let mut grid = Bins::new(rulers, self.coloring);
        let mut totals = vec![0.0; rulers[0].count];
        for (dot, weight) in self.weighted() {
            grid.add(dot, weight);
            let column = (dot.at[0] - rulers[0].low) / rulers[0].width;
            if let Some(total) = totals.get_mut(column as usize).filter(|_| column >= 0.0) {
                *total += f64::from(weight);
            }
        }

        let [columns, rows] = rulers.map(|ruler| ruler.count);
        let value = |bin: usize| match self.sweep {
            _ if has_values => grid.shades[bin].into(),
            Some(_) => f64::from(grid.counts[bin]) / totals[bin % columns],
            None => grid.counts[bin].into(),
        };
        let mut filled: Vec<u32> = grid.counts.iter().copied().filter(|&count| count > 0).collect();
        filled.sort_unstable();
        let median = filled.get(filled.len() / 2).copied().unwrap_or(0);
        let is_bold = |bin: usize| {
            let least = match self.sweep {
                Some(_) => (BOLD_SHARE * totals[bin % columns]) as u32,
                None => median.saturating_mul(BOLD_RATIO).min(grid.counts.len() as u32),
            };
            grid.counts[bin] >= least.max(MIN_BOLD)
        };
        // A periodic motion fills one cell, which would be lost beside a chaotic band. So it also colours the blank ones around.
        let reach = usize::from(self.sweep.is_none());
        let shown = |column: usize, row: usize| {
            let bin = row * columns + column;
            if grid.counts[bin] > 0 {
                return Cell::Value(value(bin));
            }
            let near_columns = column.saturating_sub(reach)..columns.min(column + reach + 1);
            let near = (row.saturating_sub(1)..rows.min(row + 2))
                .flat_map(|row| near_columns.clone().map(move |k| row * columns + k));
            near.filter(|&bin| is_bold(bin))
                .max_by_key(|&bin| grid.counts[bin])
                .map_or(Cell::Blank, |bin| Cell::Value(value(bin)))
        };
        // The few columns of a sweep that a narrow range holds are cut off at its ends, so they are drawn in parts.
        let [left, right] = [0.0, 1.0].map(|share| views[0].position_at(share));
        let is_coarse = self.sweep.is_some() && rulers[0].low < left.min(right) - 1e-3 * rulers[0].width;
        let across =
            if is_coarse { Ruler::over((left.min(right), left.max(right)), cells[0]) } else { rulers[0] };
        let sources: Vec<Option<usize>> =
            (0..across.count).map(|k| rulers[0].bin(across.center(k))).collect();
        let mut raster = Raster::new(log || !has_values, None, false);
        for row in 0..rows {
            raster.push_line(
                &sources
                    .iter()
                    .map(|column| column.map_or(Cell::Blank, |column| shown(column, row)))
                    .collect::<Vec<_>>(),
            );
        }
        CellMap::new(
            raster,
            [across.count, rows],
            [across, rulers[1]].map(|ruler| (ruler.center(0), ruler.center(ruler.count - 1))),
        )
    }
}
