//! Heat maps: a grid of cells goes in, a PNG with axes, a colour bar and a legend comes out.

use super::canvas::{Anchor, Area, Format, Rgb, WHITE};
use super::colorbar::ColorBar;
use super::frame::{BELOW, Frame};
use super::lines::PALETTE;
use super::text;
use super::ticks::{Axis, Room, TICK_SIZE};

const EMPTY: Rgb = [211, 211, 211];
const FAILED: Rgb = [0, 255, 255];
const NOT_POSITIVE: Rgb = [255, 228, 241];
const MISSING: Rgb = [128, 128, 128];
/// The lighter of the line colours first, and no black, since a basin's hue is darkened.
const HUES: [Rgb; 8] =
    [PALETTE[4], PALETTE[5], PALETTE[2], PALETTE[3], PALETTE[7], PALETTE[1], PALETTE[0], [150, 110, 230]];
const SIDE: usize = 1024;

/// The values along one side of a map. `first` and `last` are at the centres of the end cells.
pub enum Scale {
    Linear { first: f64, last: f64 },
    Log { first: f64, last: f64 },
    Listed(Vec<f64>),
}

/// A value that is NaN is drawn as failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    Value(f64),
    /// One of the basins, and a value that darkens its hue.
    Basin(usize, f64),
    Empty,
    Failed,
    Infeasible,
    /// Its trajectories were not run.
    Missing,
}

pub struct Map {
    pub title: Option<String>,
    pub x: (String, Scale),
    pub y: (String, Scale),
    pub columns: usize,
    pub rows: usize,
    /// Row by row, from the bottom.
    pub cells: Vec<Cell>,
    pub color_label: String,
    pub gradient: colorous::Gradient,
    pub log: bool,
    /// The values at the ends of the colour bar; by default those of the data.
    pub range: Option<(f64, f64)>,
    pub empty_label: String,
    pub basins: Vec<String>,
}

impl Scale {
    fn axis(&self, cells: usize, length: f32, horizontal: bool) -> Axis {
        let room = Room { length, horizontal, inset: 0.5 / cells.max(1) as f64 };
        match *self {
            Self::Listed(ref values) => Axis::listed(&values[..cells.min(values.len())], room),
            Self::Linear { first, .. } | Self::Log { first, .. } if cells < 2 => Axis::listed(&[first], room),
            // With so few cells, the value of each says more than round numbers between them.
            Self::Linear { first, last } if cells <= 8 => {
                let at = |i: usize| i as f64 / (cells - 1) as f64;
                let values = (0..cells).map(|i| first * (1.0 - at(i)) + last * at(i));
                let noise = 1e-14 * first.abs().max(last.abs());
                Axis::listed(&values.map(|v| if v.abs() < noise { 0.0 } else { v }).collect::<Vec<_>>(), room)
            }
            Self::Linear { first, last } => Axis::linear(first, last, room),
            Self::Log { first, last } => Axis::log(first, last, room),
        }
    }
}

impl Map {
    pub fn draw(&self, format: Format) -> Vec<u8> {
        let zoom = (self.columns.max(self.rows).saturating_add(SIDE / 2) / SIDE).clamp(1, 4);
        let (w, h) = (side(self.columns, zoom), side(self.rows, zoom));
        let values = self.cells.iter().filter_map(|&cell| self.classify(cell).ok());
        let mut bar = ColorBar::new(values, self.gradient, self.log, self.range, h);
        if !self.basins.is_empty() {
            bar.shade();
        }
        let mut legend = vec![
            (EMPTY, &*self.empty_label),
            (FAILED, "failed"),
            (WHITE, "infeasible"),
            (MISSING, "not run"),
            (NOT_POSITIVE, "zero or less"),
        ];
        legend.retain(|&(color, _)| {
            (color != NOT_POSITIVE || self.basins.is_empty())
                && self.cells.iter().any(|&cell| self.classify(cell) == Err(color))
        });
        legend.splice(..0, HUES.into_iter().zip(self.basins.iter().map(String::as_str)));

        let frame = Frame {
            title: self.title.as_deref(),
            x: (&self.x.0, &self.x.1.axis(self.columns, w, true)),
            y: (&self.y.0, &self.y.1.axis(self.rows, h, false)),
            format,
        };
        let below = if legend.is_empty() { 0.0 } else { 48.0 };
        let (mut canvas, plot) = frame.draw((w, h), bar.width(), below, zoom as f32);
        if self.columns > 0 && self.rows > 0 {
            canvas.image(plot, self.columns, self.rows, |column, row| {
                let cell = self.cells.get(row.saturating_mul(self.columns).saturating_add(column));
                match (cell, self.classify(*cell.unwrap_or(&Cell::Empty))) {
                    (Some(&Cell::Basin(k, _)), Ok(v)) => {
                        HUES[k].map(|part| (u16::from(part) * u16::from(bar.color(v)[0]) / 255) as u8)
                    }
                    (Some(&Cell::Basin(k, _)), Err(NOT_POSITIVE)) => HUES[k],
                    (_, class) => class.map_or_else(|color| color, |v| bar.color(v)),
                }
            });
        }
        bar.draw(&mut canvas, plot, &self.color_label);

        let (mut x, y) = (plot.x, plot.y + h + BELOW + 18.0);
        for &(color, label) in &legend {
            let swatch = Area { x, y: y - 12.0, w: 24.0, h: 24.0 };
            canvas.rect(swatch, color);
            canvas.outline(swatch);
            let room = (w + bar.width()) / legend.len() as f32 - 72.0;
            canvas.text(label, (x + 36.0, y), TICK_SIZE, Anchor::Start, room);
            x += (72.0 + text::width(label, TICK_SIZE).min(room)).floor();
        }
        canvas.finish()
    }

    /// The value to look up on the colour bar, or else the colour of the cell's special class.
    fn classify(&self, cell: Cell) -> Result<f64, Rgb> {
        match cell {
            Cell::Value(v) | Cell::Basin(_, v) if self.log && v <= 0.0 => Err(NOT_POSITIVE),
            Cell::Value(v) | Cell::Basin(_, v) if !v.is_nan() => Ok(v),
            Cell::Empty => Err(EMPTY),
            Cell::Infeasible => Err(WHITE),
            Cell::Missing => Err(MISSING),
            Cell::Value(_) | Cell::Basin(..) | Cell::Failed => Err(FAILED),
        }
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

    fn map(columns: usize, rows: usize, cells: Vec<Cell>) -> Map {
        Map {
            title: None,
            x: ("x".into(), Scale::Linear { first: 0.0, last: 1.0 }),
            y: ("y".into(), Scale::Log { first: 1.0, last: 100.0 }),
            columns,
            rows,
            cells,
            color_label: "t".into(),
            gradient: colorous::VIRIDIS,
            log: false,
            range: None,
            empty_label: "no flip".into(),
            basins: Vec::new(),
        }
    }

    #[test]
    fn row_zero_is_at_the_bottom() {
        let cells = vec![Cell::Failed, Cell::Value(0.0), Cell::Empty, Cell::Value(1.0)];
        let (width, pixels) = decode(&map(2, 2, cells).draw(Format::Png));
        let at = |x: usize, y: usize| pixels[y * width + x];
        assert_eq!([at(300, 800), at(300, 300)], [FAILED, EMPTY]);
        assert_eq!([at(900, 800), at(900, 300)], [[68, 1, 84], [253, 231, 37]]);
    }

    #[test]
    fn no_cell_is_dropped() {
        let cells = (0..2047).map(|i| if i % 2 == 0 { Cell::Failed } else { Cell::Empty }).collect();
        let (width, pixels) = decode(&map(2047, 1, cells).draw(Format::Png));
        assert_eq!(pixels[500 * width..][..width].iter().filter(|&&p| p == FAILED).count(), 1024);
    }

    #[test]
    fn odd_input_still_draws() {
        let odd = [f64::NAN, f64::INFINITY, f64::MIN, f64::MAX, 5e-324, 0.0].map(Cell::Value);
        for (columns, log, range) in [(0, false, None), (3, true, None), (9, false, Some((1.0, 1.0)))] {
            let title = Some("\u{0}漢\n".repeat(999));
            let map = Map { log, range, title, ..map(columns, 2, odd.to_vec()) };
            assert!(decode(&map.draw(Format::Png)).0 > 1024);
        }
    }
}
