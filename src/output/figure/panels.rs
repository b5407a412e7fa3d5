//! A grid of small plots. Those of a row share their y axis, and those of a column their x axis.

use super::canvas::{Anchor, Area, Canvas, Format, INK, Rgb};
use super::frame::{BELOW, LABEL_SIZE, SMALL_SIZE, Side, TICK_GAP, tick_length, vertical_ticks};
use super::lines::{draw_grid, thin};
use super::ticks::{Axis, Room, TICK_SIZE, extent, fraction};

const SPACE: f32 = 28.0;
const LEGEND_HEIGHT: f32 = 44.0;

#[derive(Clone, Default)]
pub struct Panel {
    pub dots: Vec<(f64, f64)>,
    pub line: Vec<(f64, f64)>,
}

pub struct PanelRow {
    pub label: String,
    pub height: f32,
    /// One for each column.
    pub panels: Vec<Panel>,
}

pub struct Panels {
    pub title: Option<String>,
    pub x_label: String,
    /// What each column is of.
    pub headings: Vec<String>,
    pub rows: Vec<PanelRow>,
    /// The label and the colour of the dots, and of the lines.
    pub dots: (String, Rgb),
    pub line: (String, Rgb),
}

/// The values that an axis spans.
struct Span {
    low: f64,
    high: f64,
    room: Room,
}

impl Span {
    fn new(values: impl Iterator<Item = f64>, room: Room) -> Self {
        let (low, high) = extent(values).unwrap_or((0.0, 1.0));
        Self { low, high, room }
    }

    fn share(&self, value: f64) -> f32 {
        self.room.share(fraction(value, self.low, self.high)) as f32
    }

    fn axis(&self) -> Axis {
        Axis::linear(self.low, self.high, self.room)
    }
}

impl Panel {
    fn points(&self) -> impl Iterator<Item = &(f64, f64)> {
        self.dots.iter().chain(&self.line)
    }
}

impl Panels {
    pub fn draw(&self, format: Format) -> Vec<u8> {
        let columns = self.headings.len();
        let width = (1200.0 / columns as f32).max(440.0);
        let across = |column: usize| {
            let values = self.rows.iter().flat_map(|row| row.panels[column].points()).map(|&(x, _)| x);
            Span::new(values, Room { length: width, horizontal: true, inset: 0.02 })
        };
        let up = |row: &PanelRow| {
            let values = row.panels.iter().flat_map(Panel::points).map(|&(_, y)| y);
            Span::new(values, Room { length: row.height, horizontal: false, inset: 0.08 })
        };
        let x_spans: Vec<Span> = (0..columns).map(across).collect();
        let y_spans: Vec<Span> = self.rows.iter().map(up).collect();
        let x_axes: Vec<Axis> = x_spans.iter().map(Span::axis).collect();
        let y_axes: Vec<Axis> = y_spans.iter().map(Span::axis).collect();
        // The label of a tick at either end of an x axis sticks out by half its width.
        let overhang = x_axes.iter().map(Axis::widest).fold(0.0, f32::max) / 2.0 + 12.0;
        let left =
            (y_axes.iter().map(Axis::widest).fold(0.0, f32::max) + TICK_GAP + 58.0).max(overhang).ceil();
        let stride = width + (2.0 * overhang - 12.0).max(SPACE).ceil();
        let has_headings = self.headings.iter().any(|heading| !heading.is_empty());
        let legend_top = if self.title.is_some() { 64.0 } else { 12.0 };
        let top = legend_top + LEGEND_HEIGHT + if has_headings { 36.0 } else { 0.0 };
        let whole_width = stride * (columns - 1) as f32 + width;
        let whole_height = self.rows.iter().map(|row| row.height + SPACE).sum::<f32>() - SPACE;
        let mut canvas = Canvas::new(left + whole_width + overhang, top + whole_height + BELOW, 1.0, format);
        canvas.text(
            self.title.as_deref().unwrap_or(""),
            (left + whole_width / 2.0, 34.0),
            32.0,
            Anchor::Middle,
            whole_width,
        );
        self.draw_legend(&mut canvas, left, legend_top + LEGEND_HEIGHT / 2.0 - 4.0);

        let mut y = top;
        for ((row, y_span), y_axis) in self.rows.iter().zip(&y_spans).zip(&y_axes) {
            for (column, panel) in row.panels.iter().enumerate() {
                let area = Area { x: left + stride * column as f32, y, w: width, h: row.height };
                draw_grid(&mut canvas, area, &x_axes[column], y_axis);
                self.draw_panel(&mut canvas, panel, |(x, y)| {
                    area.at(x_spans[column].share(x), y_span.share(y))
                });
                canvas.outline(area);
            }
            vertical_ticks(&mut canvas, Area { x: left, y, w: width, h: row.height }, y_axis, Side::Left);
            canvas.text(
                &y_axis.caption(&row.label),
                (28.0, y + row.height / 2.0),
                LABEL_SIZE,
                Anchor::Upward,
                row.height,
            );
            y += row.height + SPACE;
        }
        let bottom = top + whole_height;
        for (column, (axis, heading)) in x_axes.iter().zip(&self.headings).enumerate() {
            let x = left + stride * column as f32;
            for tick in &axis.ticks {
                let at = x + tick.at * width;
                canvas.rect(Area { x: at - 0.5, y: bottom, w: 1.0, h: tick_length(tick) }, INK);
                canvas.text(&tick.label, (at, bottom + TICK_GAP + 12.0), TICK_SIZE, Anchor::Middle, width);
            }
            canvas.text(
                &axis.caption(&self.x_label),
                (x + width / 2.0, bottom + 64.0),
                LABEL_SIZE,
                Anchor::Middle,
                width,
            );
            canvas.text(heading, (x + width / 2.0, top - 20.0), SMALL_SIZE, Anchor::Middle, width);
        }
        canvas.finish()
    }

    fn draw_legend(&self, canvas: &mut Canvas, x: f32, y: f32) {
        canvas.dot((x + 8.0, y), 4.0, self.dots.1);
        canvas.text(&self.dots.0, (x + 26.0, y), SMALL_SIZE, Anchor::Start, 120.0);
        canvas.rect(Area { x: x + 160.0, y: y - 1.5, w: 34.0, h: 3.0 }, self.line.1);
        canvas.text(&self.line.0, (x + 206.0, y), SMALL_SIZE, Anchor::Start, 600.0);
    }

    fn draw_panel(&self, canvas: &mut Canvas, panel: &Panel, place: impl Fn((f64, f64)) -> (f32, f32)) {
        let radius = if panel.dots.len() > 2000 { 1.5 } else { 2.5 };
        let mut dots: Vec<(f32, f32)> = panel.dots.iter().map(|&dot| place(dot)).collect();
        // Dots that would cover each other are drawn once, so that an SVG stays small.
        let cell = |&(x, y): &(f32, f32)| ((x / radius) as i32, (y / radius) as i32);
        dots.sort_by_key(cell);
        dots.dedup_by_key(|dot| cell(dot));
        for dot in dots {
            canvas.dot(dot, radius, self.dots.1);
        }
        let line: Vec<(f32, f32)> = panel.line.iter().map(|&point| place(point)).collect();
        canvas.polyline(&thin(&line), 2.0, self.line.1);
    }
}
