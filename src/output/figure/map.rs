//! A grid of cells over a panel: their colours, and what the legend says of them.

use std::ops::Range;

use rayon::prelude::*;

use super::canvas::{Image, Rgb, WHITE};
use super::colorbar::ColorBar;
use super::colors::PALETTE;
use super::dimension::{Dimension, View};
use super::label::Label;
use super::overlay::{Key, Style};
use super::raster::{Cell, Raster};
use crate::report::Colormap;

/// The lighter of the line colours first, and no black, since a basin's hue is darkened.
const HUES: [Rgb; 8] =
    [PALETTE[4], PALETTE[5], PALETTE[2], PALETTE[3], PALETTE[7], PALETTE[1], PALETTE[0], [150, 110, 230]];
pub const MAX_CATEGORIES: usize = 12;
/// The colours of a map that has no colour bar.
const CATEGORIES: [Rgb; MAX_CATEGORIES] = [
    PALETTE[0],
    PALETTE[4],
    PALETTE[2],
    PALETTE[1],
    PALETTE[7],
    PALETTE[3],
    PALETTE[5],
    [150, 110, 230],
    [120, 70, 30],
    [170, 220, 120],
    [130, 20, 70],
    PALETTE[6],
];

/// The colours of cells that have no place on the bar.
struct Marks {
    empty: Rgb,
    failed: Rgb,
    forbidden: Rgb,
    missing: Rgb,
    not_positive: Rgb,
}

const MARKS: Marks = Marks {
    empty: [211; 3],
    failed: [0, 255, 255],
    forbidden: WHITE,
    missing: [128; 3],
    not_positive: [255, 228, 241],
};
/// For a colour map that passes through white, blue and pink itself.
const MARKS_ON_PALE: Marks = Marks {
    empty: [110; 3],
    failed: PALETTE[7],
    forbidden: [170; 3],
    missing: [0; 3],
    not_positive: PALETTE[2],
};

/// The names of the basins that cells lie in.
#[derive(Clone, Default)]
pub enum Hues {
    #[default]
    None,
    /// The colour bar darkens them.
    Shaded(Vec<Label>),
    Flat(Vec<Label>),
}

#[derive(Clone)]
pub struct CellMap {
    raster: Raster,
    /// Across and up: the cells that are shown, and the positions of the centres of the first and the last.
    shown: [Range<usize>; 2],
    ends: [(f64, f64); 2],
    pub hues: Hues,
    pub empty_label: Label,
}

impl CellMap {
    /// `ends` are the positions of the centres of the first and the last cell, across and up.
    pub fn new(raster: Raster, cells: [usize; 2], ends: [(f64, f64); 2]) -> Self {
        Self {
            raster,
            shown: cells.map(|count| 0..count),
            ends,
            hues: Hues::None,
            empty_label: "no value".into(),
        }
    }

    pub(super) fn cells(&self) -> [usize; 2] {
        [self.shown[0].len(), self.shown[1].len()]
    }

    fn step(&self, side: usize) -> f64 {
        let (first, last) = self.ends[side];
        (last - first) / (self.shown[side].len() - 1).max(1) as f64
    }

    /// The positions of its outer edges.
    pub(super) fn edges(&self, side: usize) -> (f64, f64) {
        let (first, last) = self.ends[side];
        (first - self.step(side) / 2.0, last + self.step(side) / 2.0)
    }

    /// Keeps the cells whose centres lie in a dimension's stated range, and at least two. Returns the view that they fill.
    pub(super) fn crop(&mut self, side: usize, dimension: &Dimension) -> View {
        let count = self.shown[side].len();
        if let Some((from, to)) = dimension.stated_ends().filter(|_| count > 2) {
            let (first, _) = self.ends[side];
            let step = self.step(side);
            let [from, to] = [from, to].map(|position| (position - first) / step);
            let low = ((from.min(to) - 1e-6).ceil() as usize).min(count - 2);
            let high = ((from.max(to) + 1e-6) as usize).clamp(low + 1, count - 1);
            self.shown[side] = low..high + 1;
            self.ends[side] = (first + low as f64 * step, first + high as f64 * step);
        }
        dimension.view(self.ends[side], 0.5 / self.shown[side].len().max(2) as f64)
    }

    /// Values that stand for all that are shown.
    pub(super) fn sample(&self) -> Vec<f64> {
        self.raster.sample()
    }

    /// What `of_cell` makes of each cell, row by row from the top.
    fn each<T: Send>(&self, of_cell: impl Fn(Cell) -> T + Sync) -> Vec<T> {
        let [columns, rows] = self.cells();
        let at = |k: usize| {
            self.raster.get(self.shown[0].start + k % columns, self.shown[1].end - 1 - k / columns)
        };
        (0..columns * rows).into_par_iter().with_min_len(1 << 14).map(|k| of_cell(at(k))).collect()
    }

    pub(super) fn image(&self, bar: &ColorBar) -> Image {
        let [columns, rows] = self.cells();
        Image { columns, rows, pixels: self.each(|cell| self.color(cell, bar)) }
    }

    /// For each pixel of the image, the value that gives its colour, or NaN.
    pub(super) fn values(&self) -> Vec<f64> {
        self.each(|cell| match cell {
            Cell::Value(value) if !self.raster.log || value > 0.0 => value,
            _ => f64::NAN,
        })
    }

    /// The colour of a cell that is of a class, and not on the bar.
    fn mark(&self, cell: Cell, bar: &ColorBar) -> Option<Rgb> {
        let is_pale = matches!(bar.colormap, Colormap::Diverging | Colormap::Cyclic);
        let marks = if is_pale { &MARKS_ON_PALE } else { &MARKS };
        match cell {
            Cell::Value(value) if self.raster.log && value <= 0.0 => Some(marks.not_positive),
            Cell::Value(_) | Cell::Basin(..) => None,
            Cell::Empty => Some(marks.empty),
            Cell::Failed => Some(marks.failed),
            Cell::Infeasible => Some(marks.forbidden),
            Cell::Missing => Some(marks.missing),
            Cell::Blank => Some(WHITE),
        }
    }

    pub(super) fn color(&self, cell: Cell, bar: &ColorBar) -> Rgb {
        match (cell, &self.hues, self.mark(cell, bar)) {
            (Cell::Basin(basin, _), Hues::Flat(_), _) => CATEGORIES[usize::from(basin)],
            (Cell::Basin(basin, value), ..) => {
                let grey = if self.raster.log && value <= 0.0 { 255 } else { u16::from(bar.color(value)[0]) };
                HUES[usize::from(basin)].map(|channel| (u16::from(channel) * grey / 255) as u8)
            }
            (Cell::Value(value), _, None) => bar.color(value),
            (.., mark) => mark.unwrap_or(WHITE),
        }
    }

    /// The basins, and then the classes that some cell has.
    pub(super) fn keys(&self, bar: &ColorBar) -> Vec<Key> {
        let mut entries: Vec<(Rgb, Label)> = match &self.hues {
            Hues::None => Vec::new(),
            Hues::Shaded(names) => HUES.into_iter().zip(names.clone()).collect(),
            Hues::Flat(names) => CATEGORIES.into_iter().zip(names.clone()).collect(),
        };
        for cell in self.raster.examples() {
            let label = match cell {
                Cell::Empty => self.empty_label.clone(),
                Cell::Failed => "failed".into(),
                Cell::Infeasible => "forbidden start".into(),
                Cell::Missing => "not run".into(),
                Cell::Value(_) => "zero or less".into(),
                Cell::Basin(..) | Cell::Blank => continue,
            };
            entries.extend(self.mark(cell, bar).map(|color| (color, label)));
        }
        entries.into_iter().map(|(color, label)| Key { label, style: Style::Swatch, color }).collect()
    }
}
