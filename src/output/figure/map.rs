//! Heat maps: a grid of cells goes in, a PNG with axes, a colour bar and a legend comes out.

use super::canvas::{Anchor, Area, Canvas, Format, Rgb, WHITE};
use super::colorbar::ColorBar;
use super::frame::{BELOW, Frame};
use super::lines::PALETTE;
use super::raster::{Cell, Raster};
use super::text;
use super::ticks::{Axis, Room, TICK_SIZE};

const EMPTY: Rgb = [211, 211, 211];
const FAILED: Rgb = [0, 255, 255];
const NOT_POSITIVE: Rgb = [255, 228, 241];
const MISSING: Rgb = [128, 128, 128];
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
const SIDE: usize = 1024;

/// The values along one side of a map. `first` and `last` are at the centres of the end cells.
pub enum Scale {
    Linear { first: f64, last: f64 },
    Log { first: f64, last: f64 },
    Listed(Vec<f64>),
}

pub struct Map<'r> {
    pub title: Option<String>,
    pub x: (String, Scale),
    pub y: (String, Scale),
    pub columns: usize,
    pub rows: usize,
    pub cells: &'r Raster,
    pub color_label: String,
    pub gradient: colorous::Gradient,
    pub empty_label: String,
    pub basins: Vec<String>,
}

/// Evenly spaced values, of which one within rounding of zero is zero.
fn cell_values(first: f64, last: f64, cells: usize) -> Vec<f64> {
    let noise = 1e-14 * first.abs().max(last.abs());
    let mut values = Vec::new();
    for cell in 0..cells {
        let share = cell as f64 / (cells - 1) as f64;
        let value = first * (1.0 - share) + last * share;
        values.push(if value.abs() < noise { 0.0 } else { value });
    }
    values
}

impl Scale {
    fn axis(&self, cells: usize, length: f32, horizontal: bool) -> Axis {
        let room = Room { length, horizontal, inset: 0.5 / cells.max(1) as f64 };
        match *self {
            Self::Listed(ref values) => Axis::listed(&values[..cells.min(values.len())], room),
            Self::Linear { first, .. } | Self::Log { first, .. } if cells < 2 => Axis::listed(&[first], room),
            // With so few cells, the value of each says more than round numbers between them.
            Self::Linear { first, last } if cells <= 8 => {
                Axis::listed(&cell_values(first, last, cells), room)
            }
            Self::Linear { first, last } => Axis::linear(first, last, room),
            Self::Log { first, last } => Axis::log(first, last, room),
        }
    }
}

/// Where a cell's colour comes from.
#[derive(PartialEq)]
enum Shade {
    /// The colour bar, at this value.
    Bar(f64),
    /// The legend, which names the cell's class.
    Class(Rgb),
}

impl Map<'_> {
    pub fn draw(&self, format: Format) -> Vec<u8> {
        let width = side(self.columns, self.zoom());
        let height = side(self.rows, self.zoom());
        let Raster { log, range, extremes, .. } = self.cells;
        let mut bar = ColorBar::new(extremes.iter().copied(), self.gradient, *log, *range, height);
        if !self.basins.is_empty() {
            bar.shade();
        }
        let legend = self.legend();
        let (mut canvas, plot) = self.frame(bar.width(), if legend.is_empty() { 0.0 } else { 48.0 }, format);
        if self.columns > 0 && self.rows > 0 {
            canvas.image(plot, self.columns, self.rows, |column, row| {
                self.color(self.cells.get(column, row), &bar)
            });
        }
        bar.draw(&mut canvas, plot, &self.color_label);
        draw_legend(&mut canvas, plot, &legend, width + bar.width());
        canvas.finish()
    }

    /// With a flat colour for each basin, and the legend in place of the colour bar.
    pub fn draw_categories(&self, format: Format) -> Vec<u8> {
        let basins = CATEGORIES.into_iter().zip(self.basins.iter().map(String::as_str));
        let legend: Vec<(Rgb, &str)> = basins.chain(self.classes()).collect();
        let labels = legend.iter().map(|&(_, label)| label).chain([&*self.color_label]);
        let room = labels.map(|label| text::width(label, TICK_SIZE)).fold(0.0, f32::max).ceil() + 8.0;
        let (mut canvas, plot) = self.frame(room + 72.0, 0.0, format);
        canvas.image(plot, self.columns, self.rows, |column, row| {
            let cell = self.cells.get(column, row);
            match (cell, self.shade(cell)) {
                (Cell::Basin(basin, _), _) => CATEGORIES[usize::from(basin)],
                (_, Shade::Class(color)) => color,
                (_, Shade::Bar(_)) => EMPTY,
            }
        });
        let x = plot.x + plot.w + 28.0;
        let mut y = plot.y + 12.0;
        canvas.text(&self.color_label, (x, y), TICK_SIZE, Anchor::Start, room);
        for (color, label) in legend {
            y += 40.0;
            draw_entry(&mut canvas, color, label, (x, y), room);
        }
        canvas.finish()
    }

    fn zoom(&self) -> usize {
        (self.columns.max(self.rows).saturating_add(SIDE / 2) / SIDE).clamp(1, 4)
    }

    /// The canvas with the axes drawn, and where the cells go.
    fn frame(&self, room_right: f32, room_below: f32, format: Format) -> (Canvas, Area) {
        let width = side(self.columns, self.zoom());
        let height = side(self.rows, self.zoom());
        let (x_label, x_scale) = &self.x;
        let (y_label, y_scale) = &self.y;
        let frame = Frame {
            title: self.title.as_deref(),
            x_label,
            y_label,
            x_axis: &x_scale.axis(self.columns, width, true),
            y_axis: &y_scale.axis(self.rows, height, false),
            width,
            height,
            room_right,
            room_below,
        };
        frame.draw(self.zoom() as f32, format)
    }

    /// The basins, and then the classes that some cell has.
    fn legend(&self) -> Vec<(Rgb, &str)> {
        HUES.into_iter().zip(self.basins.iter().map(String::as_str)).chain(self.classes()).collect()
    }

    fn classes(&self) -> Vec<(Rgb, &str)> {
        let mut classes = vec![
            (EMPTY, &*self.empty_label),
            (FAILED, "failed"),
            (WHITE, "infeasible"),
            (MISSING, "not run"),
        ];
        if self.basins.is_empty() {
            classes.push((NOT_POSITIVE, "zero or less"));
        }
        classes
            .retain(|&(color, _)| self.cells.examples().any(|cell| self.shade(cell) == Shade::Class(color)));
        classes
    }

    fn shade(&self, cell: Cell) -> Shade {
        match cell {
            Cell::Value(value) | Cell::Basin(_, value) if self.cells.log && value <= 0.0 => {
                Shade::Class(NOT_POSITIVE)
            }
            Cell::Value(value) | Cell::Basin(_, value) if !value.is_nan() => Shade::Bar(value),
            Cell::Empty => Shade::Class(EMPTY),
            Cell::Infeasible => Shade::Class(WHITE),
            Cell::Missing => Shade::Class(MISSING),
            Cell::Value(_) | Cell::Basin(..) | Cell::Failed => Shade::Class(FAILED),
        }
    }

    fn color(&self, cell: Cell, bar: &ColorBar) -> Rgb {
        match (cell, self.shade(cell)) {
            (Cell::Basin(basin, _), Shade::Bar(value)) => {
                let grey = u16::from(bar.color(value)[0]);
                HUES[usize::from(basin)].map(|channel| (u16::from(channel) * grey / 255) as u8)
            }
            (Cell::Basin(basin, _), Shade::Class(NOT_POSITIVE)) => HUES[usize::from(basin)],
            (_, Shade::Bar(value)) => bar.color(value),
            (_, Shade::Class(color)) => color,
        }
    }
}

/// A swatch, and its label to the right.
fn draw_entry(canvas: &mut Canvas, color: Rgb, label: &str, position: (f32, f32), room: f32) {
    let (x, y) = position;
    let swatch = Area { x, y: y - 12.0, w: 24.0, h: 24.0 };
    canvas.rect(swatch, color);
    canvas.outline(swatch);
    canvas.text(label, (x + 36.0, y), TICK_SIZE, Anchor::Start, room);
}

/// One row of swatches under the plot, no longer than `width`.
fn draw_legend(canvas: &mut Canvas, plot: Area, legend: &[(Rgb, &str)], width: f32) {
    let room = width / legend.len() as f32 - 72.0;
    let y = plot.y + plot.h + BELOW + 18.0;
    let mut x = plot.x;
    for &(color, label) in legend {
        draw_entry(canvas, color, label, (x, y), room);
        x += (72.0 + text::width(label, TICK_SIZE).min(room)).floor();
    }
}

/// The length nearest to `SIDE` that gives every cell the same whole number of pixels.
fn side(cells: usize, zoom: usize) -> f32 {
    let cells = cells.clamp(1, 8 * SIDE);
    (cells * ((SIDE * zoom + cells / 2) / cells).max(1)) as f32 / zoom as f32
}

#[cfg(test)]
mod tests {
    use super::super::canvas::decode;
    use super::*;

    fn raster(cells: &[Cell], columns: usize, log: bool, range: Option<(f64, f64)>) -> Raster {
        let mut raster = Raster::new(log, range, false);
        for row in cells.chunks(columns.max(1)) {
            raster.push_line(row);
        }
        raster
    }

    fn map(columns: usize, rows: usize, cells: &Raster) -> Map<'_> {
        Map {
            title: None,
            x: ("x".into(), Scale::Linear { first: 0.0, last: 1.0 }),
            y: ("y".into(), Scale::Log { first: 1.0, last: 100.0 }),
            columns,
            rows,
            cells,
            color_label: "t".into(),
            gradient: colorous::VIRIDIS,
            empty_label: "no flip".into(),
            basins: Vec::new(),
        }
    }

    #[test]
    fn row_zero_is_at_the_bottom() {
        let cells = [Cell::Failed, Cell::Value(0.0), Cell::Empty, Cell::Value(1.0)];
        let (width, pixels) = decode(&map(2, 2, &raster(&cells, 2, false, None)).draw(Format::Png));
        let at = |x: usize, y: usize| pixels[y * width + x];
        assert_eq!([at(300, 800), at(300, 300)], [FAILED, EMPTY]);
        assert_eq!([at(900, 800), at(900, 300)], [[68, 1, 84], [253, 231, 37]]);
    }

    #[test]
    fn no_cell_is_dropped() {
        let cells: Vec<Cell> =
            (0..2047).map(|i| if i % 2 == 0 { Cell::Failed } else { Cell::Empty }).collect();
        let (width, pixels) = decode(&map(2047, 1, &raster(&cells, 2047, false, None)).draw(Format::Png));
        assert_eq!(pixels[500 * width..][..width].iter().filter(|&&p| p == FAILED).count(), 1024);
    }

    #[test]
    fn odd_input_still_draws() {
        let odd = [f64::NAN, f64::INFINITY, f64::MIN, f64::MAX, 5e-324, 0.0].map(Cell::Value);
        for (columns, log, range) in [(0, false, None), (3, true, None), (6, false, Some((1.0, 1.0)))] {
            let title = Some("\u{0}漢\n".repeat(999));
            let cells = raster(&odd, columns, log, range);
            let map = Map { title, ..map(columns, 2, &cells) };
            assert!(decode(&map.draw(Format::Png)).0 > 1024);
        }
    }
}
