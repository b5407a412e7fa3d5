//! The colour scale of a map: its values go in; a colour for each, and the bar that explains them, come out.

use super::canvas::{Anchor, Area, Canvas, INK, Rgb};
use super::frame::{LABEL_SIZE, Side, TICK_GAP, vertical_ticks};
use super::ticks::{Axis, Room, extent, fraction};

const GAP: f32 = 32.0;
const WIDTH: f32 = 32.0;
/// The length of a pointed end, which says that some values lie beyond the bar.
const TIP: f32 = 32.0;

pub struct ColorBar {
    /// Sampled once, because a spline for each of millions of pixels is slow.
    colors: Vec<Rgb>,
    log: bool,
    /// The values at the bottom and the top, or their logarithms.
    ends: (f64, f64),
    /// Whether any value lies beyond the bottom, and beyond the top.
    beyond: [bool; 2],
    axis: Axis,
    /// The length of the bar without its pointed ends.
    length: f32,
}

/// The values at the bar's ends. A bound of `range` that cannot be drawn gives way to the data, without passing
/// the other bound.
fn bounds(range: Option<(f64, f64)>, data: Option<(f64, f64)>, log: bool) -> Option<(f64, f64)> {
    let Some((first, last)) = range else { return data };
    let is_usable = |bound: f64| bound.is_finite() && (!log || bound > 0.0);
    match (is_usable(first), is_usable(last)) {
        (true, true) => Some((first, last)),
        (true, false) => Some((first, data.map_or(first, |(_, high)| high.max(first)))),
        (false, true) => Some((data.map_or(last, |(low, _)| low.min(last)), last)),
        (false, false) => data,
    }
}

impl ColorBar {
    /// `values` are those that take a colour from the bar: none is NaN, and with `log` all are positive.
    pub fn new(
        values: impl Iterator<Item = f64> + Clone,
        gradient: colorous::Gradient,
        log: bool,
        range: Option<(f64, f64)>,
        height: f32,
    ) -> Self {
        let bounds = bounds(range, extent(values.clone()), log);
        let (first, last) = bounds.unwrap_or((1.0, 1.0));
        let mut beyond = [false; 2];
        for value in values {
            beyond[0] |= value < first.min(last);
            beyond[1] |= value > first.max(last);
        }
        if first > last {
            beyond.reverse();
        }
        let length = height - TIP * beyond.iter().filter(|&&b| b).count() as f32;
        let room = Room { length, horizontal: false, inset: 0.0 };
        let axis = match bounds {
            None => Axis::default(),
            Some(_) if log => Axis::log(first, last, room),
            Some(_) => Axis::linear(first, last, room),
        };
        let colors = (0..1024).map(|i| gradient.eval_rational(i, 1024).as_array()).collect();
        // Over a range this narrow the two scales agree, and logarithms would lose the differences.
        let log = log && (first / last - 1.0).abs() > 1e-9;
        let ends = if log { (first.ln(), last.ln()) } else { (first, last) };
        Self { colors, log, ends, beyond, axis, length }
    }

    /// Makes it run from white to a dark grey, to multiply hues by.
    pub fn shade(&mut self) {
        let count = self.colors.len();
        self.colors = (0..count).map(|i| [(255 - 200 * i / count) as u8; 3]).collect();
    }

    pub fn color(&self, value: f64) -> Rgb {
        let value = if self.log { value.ln() } else { value };
        let (first, last) = self.ends;
        let share = if first == last && value != first {
            (value - first).signum()
        } else {
            fraction(value, first, last)
        };
        self.colors[((share * self.colors.len() as f64) as usize).min(self.colors.len() - 1)]
    }

    /// The room that the bar and its labels need beside the plot.
    pub fn width(&self) -> f32 {
        GAP + WIDTH + TICK_GAP + self.axis.widest() + 58.0
    }

    pub fn draw(&self, canvas: &mut Canvas, plot: Area, label: &str) {
        let [under, over] = self.beyond.map(|beyond| if beyond { TIP } else { 0.0 });
        let bar = Area { x: plot.x + plot.w + GAP, y: plot.y + over, w: WIDTH, h: self.length };
        canvas.outline(bar);
        canvas.image(bar, 1, self.colors.len(), |_, row| self.colors[row]);
        let bottom = self.colors[0];
        let top = self.colors[self.colors.len() - 1];
        for (base, reach, color) in [(bar.y + bar.h, under, bottom), (bar.y, -over, top)] {
            if reach != 0.0 {
                let left = bar.x - 0.5;
                let right = bar.x + WIDTH + 0.5;
                let tip = [(left, base), (left.midpoint(right), base + reach), (right, base)];
                canvas.polygon(&tip, color);
                canvas.polyline(&tip, 1.1, INK);
            }
        }
        vertical_ticks(canvas, bar, &self.axis, Side::Right);
        let at = (plot.x + plot.w + self.width() - 30.0, plot.y + plot.h / 2.0);
        canvas.text(&self.axis.caption(label), at, LABEL_SIZE, Anchor::Upward, plot.h);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use colorous::VIRIDIS;

    #[test]
    fn values_out_of_range_take_the_end_colour_and_point_the_bar() {
        let bar = ColorBar::new([1.0, 1e9].into_iter(), VIRIDIS, true, Some((1.0, 100.0)), 1000.0);
        assert_eq!(bar.beyond, [false, true]);
        assert_eq!(bar.color(1e9), VIRIDIS.eval_continuous(1.0).as_array());
        assert_eq!(bar.color(10.001), bar.colors[512]);
    }

    #[test]
    fn a_log_range_from_zero_starts_at_the_data() {
        let bar = ColorBar::new([2.0, 5.0].into_iter(), VIRIDIS, true, Some((0.0, 8.0)), 1000.0);
        assert_eq!(bar.ends, (2f64.ln(), 8f64.ln()));
    }
}
