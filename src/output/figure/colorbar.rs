//! A colour scale: values go in; a colour for each, and the bar that explains them, come out.

use std::f64::consts::PI;

use super::canvas::{Anchor, Area, Canvas, INK, Image, Rgb};
use super::colors::{color_at, visible_on_white};
use super::dimension::{Dimension, Spacing, Ticks, View};
use super::label::Label;
use super::limits::typical_range;
use super::raster::Cell;
use super::text::{self, LABEL_SIZE, TICK_SIZE};
use super::ticks::{Axis, extent, fraction};
use crate::report::Colormap;

const GAP: f32 = 18.0;
const WIDTH: f32 = 22.0;
/// The length of a pointed end, which says that some values lie beyond the bar.
const TIP: f32 = 22.0;
const COLORS: usize = 1024;
/// Outliers lie beyond the other values by more than the range of those.
const FENCE: f64 = 1.0;
/// Each side of a diverging scale reaches its full colour, unless it is shorter than this share of the other. Rounding errors
/// about the centre then stay pale.
const SHORT_SIDE: f64 = 0.2;
/// From the edge of a plot or a bar to the labels of its ticks.
pub const TICK_GAP: f32 = 13.0;

/// How values are to be coloured.
#[derive(Clone, Default, PartialEq)]
pub struct Shading {
    pub label: Label,
    pub colormap: Colormap,
    pub log: bool,
    pub range: Option<(f64, f64)>,
    /// The value in the middle of a diverging map.
    pub center: f64,
    /// Whether the rare values are what matters, as the peaks of a spectrum or of a density are.
    pub keeps_outliers: bool,
}

#[derive(Clone, PartialEq)]
pub struct ColorBar {
    pub colormap: Colormap,
    /// From the bottom to the top. They are sampled once, because a spline for each of millions of pixels is slow.
    pub colors: Vec<Rgb>,
    pub view: View,
    /// Whether any value lies beyond the bottom, and beyond the top.
    pub beyond: [bool; 2],
    pub has_values: bool,
}

/// A bar of a known length, with its text.
pub struct PlacedBar {
    axis: Axis,
    caption: Vec<Label>,
    /// Without its pointed ends.
    length: f32,
}

impl Shading {
    /// A value as the scale takes it: a cyclic one knows only what is left of whole turns.
    pub fn reduced(&self, value: f64) -> f64 {
        let (low, high) = self.range.unwrap_or((-PI, PI));
        if self.colormap == Colormap::Cyclic { low + (value - low).rem_euclid(high - low) } else { value }
    }

    pub fn reduced_cell(&self, cell: Cell) -> Cell {
        if let Cell::Value(value) = cell { Cell::Value(self.reduced(value)) } else { cell }
    }
}

impl ColorBar {
    /// `values` stand for all that take a colour from the bar, and include the least and the greatest.
    /// With `is_on_white`, as for dots and lines, its palest colours are darkened.
    pub fn new(shading: &Shading, values: &[f64], is_on_white: bool) -> Self {
        let is_turn = shading.colormap == Colormap::Cyclic && shading.range.is_none();
        let range = shading.range.or(is_turn.then_some((-PI, PI)));
        // Over a range this narrow the two scales agree, and logarithms would lose the differences.
        let is_narrow = extent(values.iter().copied()).is_some_and(|(low, high)| high / low - 1.0 < 1e-9);
        let spacing = Spacing::of(shading.log && (range.is_some() || !is_narrow));
        let positions: Vec<(f64, f64)> = values.iter().map(|&value| (spacing.position(value), 1.0)).collect();
        let center = spacing.position(shading.center);
        let ticks = if is_turn { Ticks::MultiplesOfPi } else { Ticks::Numbers };
        let dimension = Dimension { label: shading.label.clone(), spacing, ticks, range };
        let fence = if shading.keeps_outliers { f64::INFINITY } else { FENCE };
        let is_diverging = shading.colormap == Colormap::Diverging && center.is_finite();
        let with_center = |(low, high): (f64, f64)| {
            if is_diverging { (low.min(center), high.max(center)) } else { (low, high) }
        };
        let ends =
            dimension.stated_ends().or_else(|| typical_range(positions.clone(), fence).map(with_center));
        let (low, high) = ends.unwrap_or_default();

        let longer = (high - center).max(center - low);
        let share_of_map = |share: f64| {
            let offset = low + share * (high - low) - center;
            let side = if offset > 0.0 { high - center } else { center - low };
            match is_diverging {
                true if longer > 0.0 => 0.5 + 0.5 * offset / side.max(SHORT_SIDE * longer),
                true => 0.5,
                false => share,
            }
        };
        let color = |k: usize| color_at(shading.colormap, share_of_map(k as f64 / (COLORS - 1) as f64));
        Self {
            colormap: shading.colormap,
            colors: (0..COLORS)
                .map(color)
                .map(|color| if is_on_white { visible_on_white(color) } else { color })
                .collect(),
            beyond: [positions.iter().any(|&(at, _)| at < low), positions.iter().any(|&(at, _)| at > high)],
            view: dimension.view((low, high), 0.0),
            has_values: ends.is_some(),
        }
    }

    pub fn color(&self, value: f64) -> Rgb {
        let position = self.view.spacing.position(value);
        let (low, high) = self.view.ends;
        let share = if low == high && position != low {
            (position - low).signum()
        } else {
            fraction(position, low, high)
        };
        self.colors[((share * COLORS as f64) as usize).min(COLORS - 1)]
    }

    pub fn placed(&self, height: f32) -> PlacedBar {
        let length = (height - TIP * self.beyond.iter().filter(|&&beyond| beyond).count() as f32).max(1.0);
        let axis = if self.has_values { self.view.axis(length, false) } else { Axis::default() };
        PlacedBar {
            caption: text::wrapped(&axis.caption(&self.view.label), LABEL_SIZE, height),
            axis,
            length,
        }
    }
}

impl PlacedBar {
    /// The room that it needs beside a plot.
    pub fn width(&self) -> f32 {
        GAP + WIDTH
            + TICK_GAP
            + self.axis.widest()
            + 6.0
            + self.caption.len() as f32 * text::line_height(LABEL_SIZE)
    }

    /// To the right of `plot`.
    pub fn draw(&self, canvas: &mut dyn Canvas, bar: &ColorBar, plot: Area) {
        let [under, over] = bar.beyond.map(|beyond| if beyond { TIP } else { 0.0 });
        let area = Area { x: plot.x + plot.w + GAP, y: plot.y + over, w: WIDTH, h: self.length };
        canvas.image(
            area,
            &Image { columns: 1, rows: COLORS, pixels: bar.colors.iter().rev().copied().collect() },
        );
        canvas.outline(area);
        for (base, reach, color) in
            [(area.y + area.h, under, bar.colors[0]), (area.y, -over, bar.colors[COLORS - 1])]
        {
            if reach != 0.0 {
                let left = area.x - 0.5;
                let right = area.x + WIDTH + 0.5;
                let tip = [(left, base), (left.midpoint(right), base + reach), (right, base)];
                canvas.polygon(&tip, color);
                canvas.polyline(&tip, 1.1, INK);
            }
        }
        let right = area.x + WIDTH;
        for tick in &self.axis.ticks {
            let (_, y) = area.at(0.0, tick.at);
            canvas.rect(Area { x: right, y: y - 0.5, w: tick.length(), h: 1.0 }, INK);
            canvas.text(&tick.label, (right + TICK_GAP, y), TICK_SIZE, Anchor::Start);
        }
        let step = text::line_height(LABEL_SIZE);
        let first = right + TICK_GAP + self.axis.widest() + 6.0 + step / 2.0;
        for (k, line) in self.caption.iter().enumerate() {
            canvas.text(line, (first + k as f32 * step, plot.y + plot.h / 2.0), LABEL_SIZE, Anchor::Upward);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_out_of_range_take_the_end_colour_and_point_the_bar() {
        let bar = ColorBar::new(
            &Shading { log: true, range: Some((1.0, 100.0)), ..Shading::default() },
            &[1.0, 1e9],
            false,
        );
        assert_eq!(bar.beyond, [false, true]);
        assert_eq!(bar.color(1e9), colorous::VIRIDIS.eval_continuous(1.0).as_array());
        assert_eq!(bar.color(10.001), bar.colors[512]);
    }

    #[test]
    fn a_cyclic_map_closes() {
        assert_eq!(color_at(Colormap::Cyclic, 0.0), color_at(Colormap::Cyclic, 1.0));
    }
}
