//! Counts any number of points in a fixed grid, whose bins double in width when the points outgrow it.

use super::colorbar::Shading;
use crate::report::Colormap;

/// The points outside the grid are listed, up to this many. It grows once they are this share of all.
const MAX_LISTED: usize = 1 << 16;
const MAX_SHARE_OUTSIDE: f64 = 0.002;

/// What a point's shade is.
#[derive(Clone, Copy, PartialEq)]
pub enum Coloring {
    /// The number of a group, whose points share a colour.
    Groups,
    /// A value on a colour scale.
    Values,
    /// A value on a cyclic scale, which cannot be averaged.
    Angles,
}

impl Coloring {
    /// Of points that have a value with this shading, or else none.
    pub fn of(shading: Option<&Shading>) -> Self {
        shading.map_or(Self::Groups, |shading| {
            if shading.colormap == Colormap::Cyclic { Self::Angles } else { Self::Values }
        })
    }
}

/// A point at two positions, with the value or the group that colours it.
#[derive(Clone, Copy)]
pub struct Dot {
    pub at: [f64; 2],
    pub shade: f64,
}

/// Bins of one width along one side.
#[derive(Clone, Copy)]
pub struct Ruler {
    pub low: f64,
    pub width: f64,
    pub count: usize,
    pub can_grow: bool,
}

#[derive(Clone)]
pub struct Bins {
    pub rulers: [Ruler; 2],
    /// Row by row from the bottom.
    pub counts: Vec<u32>,
    /// The mean of the values in each bin, or the last of its angles. Groups have none.
    pub shades: Vec<f32>,
    coloring: Coloring,
    /// Each stands for this many points.
    outside: Vec<(Dot, u32)>,
    /// Those beyond a ruler that cannot grow.
    pub lost: u64,
    total: u64,
    random: fastrand::Rng,
}

impl Ruler {
    /// It includes both ends.
    pub fn over((low, high): (f64, f64), count: usize) -> Self {
        let width = ((high / 2.0 - low / 2.0) / count as f64 * 2.0 * (1.0 + 1e-12))
            .max(1e-14 * low.abs())
            .max(1e-300);
        Self { low, width, count, can_grow: false }
    }

    pub fn bin(&self, position: f64) -> Option<usize> {
        let bin = (position - self.low) / self.width;
        (bin >= 0.0 && bin < self.count as f64).then_some(bin as usize)
    }

    pub fn center(&self, bin: usize) -> f64 {
        self.low + (bin as f64 + 0.5) * self.width
    }

    /// About `count` bins between two positions, each made of whole bins of this ruler, so that none gets more of those than
    /// its neighbours.
    pub fn coarsened(&self, (low, high): (f64, f64), count: usize) -> Self {
        let width = self.width * ((high - low) / count as f64 / self.width).round().max(1.0);
        let first = self.low + ((low - self.low) / self.width - 1e-6).ceil() * self.width;
        Self {
            low: first,
            width,
            count: (((high - first) / width + 1e-6) as usize).clamp(1, 2 * count),
            can_grow: false,
        }
    }
}

impl Bins {
    pub fn new(rulers: [Ruler; 2], coloring: Coloring) -> Self {
        let count = rulers[0].count * rulers[1].count;
        Self {
            rulers,
            counts: vec![0; count],
            shades: vec![0.0; if coloring == Coloring::Groups { 0 } else { count }],
            coloring,
            outside: Vec::new(),
            lost: 0,
            total: 0,
            random: fastrand::Rng::with_seed(0),
        }
    }

    pub fn add(&mut self, dot: Dot, weight: u32) {
        self.total += u64::from(weight);
        self.place(dot, weight);
        if self.outside.len() >= MAX_LISTED {
            self.make_room();
        }
    }

    fn place(&mut self, dot: Dot, weight: u32) {
        match [0, 1].map(|side| self.rulers[side].bin(dot.at[side])) {
            [Some(column), Some(row)] => {
                self.count_in(row * self.rulers[0].count + column, weight, dot.shade as f32)
            }
            bins if (0..2).any(|side| bins[side].is_none() && !self.rulers[side].can_grow) => {
                self.lost += u64::from(weight)
            }
            _ => self.outside.push((dot, weight)),
        }
    }

    fn count_in(&mut self, bin: usize, weight: u32, shade: f32) {
        self.counts[bin] = self.counts[bin].saturating_add(weight);
        if let Some(mean) = self.shades.get_mut(bin) {
            let share =
                if self.coloring == Coloring::Angles { 1.0 } else { weight as f32 / self.counts[bin] as f32 };
            *mean += share * (shade - *mean);
        }
    }

    /// A few distant points must not coarsen the grid, so a random half of them stands for all.
    fn make_room(&mut self) {
        // Each growth takes in half of the points on one side. Only an overflow could keep it from ending.
        for _ in 0..64 {
            let weight: f64 = self.outside.iter().map(|&(_, weight)| f64::from(weight)).sum();
            if weight <= MAX_SHARE_OUTSIDE * self.total as f64 {
                break;
            }
            self.grow();
        }
        while self.outside.len() > MAX_LISTED / 2 {
            self.outside.retain_mut(|(_, weight)| {
                *weight = weight.saturating_mul(2);
                self.random.bool()
            });
        }
    }

    /// Towards the side that most points lie beyond, as far as the middle one of those.
    fn grow(&mut self) {
        let beyond = |side: usize, is_up: bool| {
            let Ruler { low, width, count, .. } = self.rulers[side];
            let shares = self.outside.iter().map(|(dot, _)| (dot.at[side] - low) / (width * count as f64));
            shares
                .map(|share| if is_up { share } else { 1.0 - share })
                .filter(|&share| share >= 1.0)
                .collect::<Vec<f64>>()
        };
        let ways = [(0, false), (0, true), (1, false), (1, true)]
            .map(|(side, is_up)| (side, is_up, beyond(side, is_up)));
        let Some((side, is_up, mut shares)) = ways.into_iter().max_by_key(|(.., shares)| shares.len()) else {
            return;
        };
        shares.sort_unstable_by(f64::total_cmp);
        let Some(middle) = shares.get(shares.len() / 2) else { return };
        self.merge(side, is_up, (middle.log2().floor() + 1.0).min(512.0).exp2());
        for (dot, weight) in std::mem::take(&mut self.outside) {
            self.place(dot, weight);
        }
    }

    fn merge(&mut self, side: usize, is_up: bool, factor: f64) {
        let Ruler { low, width, count, .. } = self.rulers[side];
        let columns = self.rulers[0].count;
        for bin in 0..self.counts.len() {
            // Counts move towards the end that stays, where the bins have been emptied already.
            let from = if is_up { bin } else { self.counts.len() - 1 - bin };
            if self.counts[from] == 0 {
                continue;
            }
            let mut place = [from % columns, from / columns];
            let merged = |distance: usize| (distance as f64 / factor) as usize;
            place[side] =
                if is_up { merged(place[side]) } else { count - 1 - merged(count - 1 - place[side]) };
            let weight = std::mem::take(&mut self.counts[from]);
            let shade = self.shades.get_mut(from).map_or(0.0, std::mem::take);
            self.count_in(place[1] * columns + place[0], weight, shade);
        }
        self.rulers[side].width = width * factor;
        self.rulers[side].low = if is_up { low } else { low - width * count as f64 * (factor - 1.0) };
    }

    /// Each bin's points as one at its centre, and those outside.
    pub fn weighted(&self) -> impl Iterator<Item = (Dot, u32)> {
        let columns = self.rulers[0].count;
        let filled = self.counts.iter().enumerate().filter(|(_, count)| **count > 0);
        let inside = filled.map(move |(bin, &count)| {
            let at = [self.rulers[0].center(bin % columns), self.rulers[1].center(bin / columns)];
            (Dot { at, shade: self.shades.get(bin).copied().unwrap_or(0.0).into() }, count)
        });
        inside.chain(self.outside.iter().copied())
    }

    /// The positions along one side, each with the count of its points.
    pub fn marginal(&self, side: usize) -> Vec<(f64, f64)> {
        let ruler = &self.rulers[side];
        let mut totals: Vec<(f64, f64)> = (0..ruler.count).map(|bin| (ruler.center(bin), 0.0)).collect();
        for (row, counts) in self.counts.chunks(self.rulers[0].count).enumerate() {
            for (column, &count) in counts.iter().enumerate() {
                totals[[column, row][side]].1 += f64::from(count);
            }
        }
        totals.extend(self.outside.iter().map(|&(dot, weight)| (dot.at[side], weight.into())));
        totals
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grid_that_grows_both_ways_keeps_every_point_in_its_place() {
        let mut bins =
            Bins::new([Ruler { can_grow: true, ..Ruler::over((0.0, 1e-6), 64) }; 2], Coloring::Values);
        for k in 0..400_000 {
            let x = f64::from(k) / 400.0;
            bins.add(Dot { at: [x, -3.0 * x], shade: x }, 1);
        }
        assert_eq!(bins.weighted().map(|(_, weight)| weight).sum::<u32>(), 400_000);
        let [across, up] = bins.rulers.map(|ruler| ruler.width);
        assert!(across < 4000.0 / 64.0 && up < 12_000.0 / 64.0);
        for (Dot { at: [x, y], shade }, _) in bins.weighted() {
            assert!(
                (shade - x).abs() <= across / 2.0 && (y + 3.0 * shade).abs() <= up / 2.0,
                "{x} {y} {shade}"
            );
        }
    }
}
