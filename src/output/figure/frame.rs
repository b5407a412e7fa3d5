//! What surrounds a plot: axes and labels go in; a canvas with margins wide enough for them comes out.

use super::canvas::{Anchor, Area, Canvas, Format, INK};
use super::ticks::{Axis, TICK_SIZE, Tick};

pub const LABEL_SIZE: f32 = 28.0;
pub const SMALL_SIZE: f32 = 22.0;
/// The height of the ticks and the label under a plot.
pub const BELOW: f32 = 92.0;
/// From the edge of a plot to the labels of its ticks.
pub const TICK_GAP: f32 = 14.0;

pub struct Frame<'a> {
    pub title: Option<&'a str>,
    pub x_label: &'a str,
    pub y_label: &'a str,
    pub x_axis: &'a Axis,
    pub y_axis: &'a Axis,
    /// Of the plot itself.
    pub width: f32,
    pub height: f32,
    /// Left free for the caller, as for a legend or a note.
    pub room_right: f32,
    pub room_below: f32,
}

#[derive(Clone, Copy)]
pub enum Side {
    Left,
    Right,
}

impl Frame<'_> {
    /// Returns the canvas, and where the plot lies on it.
    pub fn draw(&self, zoom: f32, format: Format) -> (Canvas, Area) {
        let Self { x_axis, y_axis, width: w, height: h, .. } = *self;
        // The label of a tick at either end of the x axis sticks out by half its width.
        let overhang = (x_axis.widest() / 2.0).ceil() + 12.0;
        let x = (y_axis.widest() + TICK_GAP + 58.0).max(overhang);
        let y = if self.title.is_some() { 72.0 } else { 28.0 };
        let plot = Area { x, y, w, h };
        let canvas_width = x + w + self.room_right.max(overhang);
        let canvas_height = y + h + BELOW + self.room_below;
        let mut canvas = Canvas::new(canvas_width, canvas_height, zoom, format);
        canvas.outline(plot);
        for tick in &x_axis.ticks {
            let at = x + tick.at * w;
            canvas.rect(Area { x: at - 0.5, y: y + h, w: 1.0, h: tick_length(tick) }, INK);
            canvas.text(&tick.label, (at, y + h + TICK_GAP + 12.0), TICK_SIZE, Anchor::Middle, w);
        }
        vertical_ticks(&mut canvas, plot, y_axis, Side::Left);
        canvas.text(
            &x_axis.caption(self.x_label),
            (x + w / 2.0, y + h + 64.0),
            LABEL_SIZE,
            Anchor::Middle,
            w,
        );
        canvas.text(&y_axis.caption(self.y_label), (28.0, y + h / 2.0), LABEL_SIZE, Anchor::Upward, h);
        canvas.text(self.title.unwrap_or(""), (x + w / 2.0, 34.0), 32.0, Anchor::Middle, w);
        (canvas, plot)
    }
}

/// Ticks and their labels down one side of `area`.
pub fn vertical_ticks(canvas: &mut Canvas, area: Area, axis: &Axis, side: Side) {
    for tick in &axis.ticks {
        let (_, y) = area.at(0.0, tick.at);
        let w = tick_length(tick);
        let (x, label_x, anchor) = match side {
            Side::Left => (area.x - w, area.x - TICK_GAP, Anchor::End),
            Side::Right => (area.x + area.w, area.x + area.w + TICK_GAP, Anchor::Start),
        };
        canvas.rect(Area { x, y: y - 0.5, w, h: 1.0 }, INK);
        canvas.text(&tick.label, (label_x, y), TICK_SIZE, anchor, f32::INFINITY);
    }
}

pub fn tick_length(tick: &Tick) -> f32 {
    if tick.label.is_empty() { 5.0 } else { 9.0 }
}
