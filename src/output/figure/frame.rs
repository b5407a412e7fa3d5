//! What surrounds a plot: axes and labels go in; a canvas with margins wide enough for them comes out.

use super::canvas::{Anchor, Area, Canvas, Format, INK};
use super::ticks::{Axis, TICK_SIZE};

pub const LABEL_SIZE: f32 = 28.0;
pub const SMALL_SIZE: f32 = 22.0;
/// The height of the ticks and the label under a plot.
pub const BELOW: f32 = 92.0;
/// From the edge of a plot to the labels of its ticks.
pub const TICK_GAP: f32 = 14.0;

pub struct Frame<'a> {
    pub title: Option<&'a str>,
    pub x: (&'a str, &'a Axis),
    pub y: (&'a str, &'a Axis),
    pub format: Format,
}

impl Frame<'_> {
    /// Frames a plot of `w` by `h`, leaving `right` and `below` free for the caller, and says where it lies.
    pub fn draw(&self, (w, h): (f32, f32), right: f32, below: f32, zoom: f32) -> (Canvas, Area) {
        let ((x_label, x_axis), (y_label, y_axis)) = (self.x, self.y);
        // The label of a tick at either end of the x axis sticks out by half its width.
        let overhang = (x_axis.widest() / 2.0).ceil() + 12.0;
        let x = (y_axis.widest() + TICK_GAP + 58.0).max(overhang);
        let y = if self.title.is_some() { 72.0 } else { 28.0 };
        let plot = Area { x, y, w, h };
        let mut canvas = Canvas::new(x + w + right.max(overhang), y + h + BELOW + below, zoom, self.format);
        canvas.outline(plot);
        for tick in &x_axis.ticks {
            let at = x + tick.at * w;
            canvas.rect(Area { x: at - 0.5, y: y + h, w: 1.0, h: length(&tick.label) }, INK);
            canvas.text(&tick.label, (at, y + h + TICK_GAP + 12.0), TICK_SIZE, Anchor::Middle, w);
        }
        vertical_ticks(&mut canvas, plot, y_axis, false);
        canvas.text(&x_axis.caption(x_label), (x + w / 2.0, y + h + 64.0), LABEL_SIZE, Anchor::Middle, w);
        canvas.text(&y_axis.caption(y_label), (28.0, y + h / 2.0), LABEL_SIZE, Anchor::Upward, h);
        canvas.text(self.title.unwrap_or(""), (x + w / 2.0, 34.0), 32.0, Anchor::Middle, w);
        (canvas, plot)
    }
}

/// Ticks and their labels down the left or the right side of `area`.
pub fn vertical_ticks(canvas: &mut Canvas, area: Area, axis: &Axis, right: bool) {
    for tick in &axis.ticks {
        let (y, w) = (area.y + (1.0 - tick.at) * area.h, length(&tick.label));
        let (x, label_x, anchor) = match right {
            true => (area.x + area.w, area.x + area.w + TICK_GAP, Anchor::Start),
            false => (area.x - w, area.x - TICK_GAP, Anchor::End),
        };
        canvas.rect(Area { x, y: y - 0.5, w, h: 1.0 }, INK);
        canvas.text(&tick.label, (label_x, y), TICK_SIZE, anchor, f32::INFINITY);
    }
}

fn length(label: &str) -> f32 {
    if label.is_empty() { 5.0 } else { 9.0 }
}
