//! Plots on two axes: curves, filled shapes and clouds of points go in, a picture with a legend comes out.

use super::canvas::{Anchor, Area, Canvas, Format, Point, Rgb};
use super::cloud::Cloud;
use super::frame::{BELOW, Frame, SMALL_SIZE};
use super::overlay::{Overlay, reach};
use super::text;
use super::ticks::{Axis, Room, TICK_SIZE, Tick, extent, fraction};

pub(super) const WIDTH: f32 = 1040.0;
pub(super) const HEIGHT: f32 = 660.0;
/// The widest that a label in the legend, or the name of a category, may be.
const MAX_LABEL_WIDTH: f32 = 400.0;
const GRID: Rgb = [232, 232, 232];
/// The colour of data under an overlay.
pub(super) const PALE: Rgb = [196, 196, 196];
/// The Okabe-Ito colours, with the yellow last because it is faint on white.
pub const PALETTE: [Rgb; 8] = [
    [0, 114, 178],
    [213, 94, 0],
    [0, 158, 115],
    [204, 121, 167],
    [230, 159, 0],
    [86, 180, 233],
    [0, 0, 0],
    [240, 228, 66],
];

pub struct Line {
    pub label: String,
    /// A point that is not finite breaks the line; a lone point is drawn as a dot.
    pub points: Vec<(f64, f64)>,
}

/// Shapes of one colour, drawn under the lines.
pub struct Fill {
    pub label: String,
    pub color: Rgb,
    pub polygons: Vec<Vec<(f64, f64)>>,
}

#[derive(Default)]
pub struct Lines {
    pub title: Option<String>,
    pub x_label: String,
    pub y_label: String,
    pub lines: Vec<Line>,
    pub fills: Vec<Fill>,
    /// Points, each with a number that those of one colour share.
    pub cloud: Vec<(f64, f64, u32)>,
    /// For x and y. What is not positive cannot be drawn on a logarithmic scale.
    pub log: [bool; 2],
    /// Names for y = 0, 1, ..., in place of numbers.
    pub categories: Vec<String>,
    /// The colour of all lines, if they are not to differ.
    pub ink: Option<Rgb>,
    /// Small text under the plot.
    pub note: Option<String>,
    /// If there is one, all else is pale, and the legend is the overlay's.
    pub overlay: Overlay,
}

/// One direction of the plot, and the values that it spans.
struct Scale {
    low: f64,
    high: f64,
    log: bool,
    room: Room,
}

struct Scales {
    x: Scale,
    y: Scale,
}

struct LegendEntry<'a> {
    label: &'a str,
    color: Rgb,
    thickness: f32,
}

pub(super) fn transform(value: f64, log: bool) -> f64 {
    if log { value.log10() } else { value }
}

impl Scale {
    fn new(values: impl Iterator<Item = f64>, log: bool, room: Room) -> Self {
        let (low, high) = extent(values).unwrap_or((f64::from(log), 1.0));
        Self { low, high, log, room }
    }

    /// From 0 at the plot's left or bottom edge to 1 at the opposite one.
    fn share(&self, value: f64) -> f32 {
        let [value, low, high] = [value, self.low, self.high].map(|v| transform(v, self.log));
        self.room.share(fraction(value, low, high)) as f32
    }

    fn axis(&self) -> Axis {
        if self.log {
            Axis::log(self.low, self.high, self.room)
        } else {
            Axis::linear(self.low, self.high, self.room)
        }
    }
}

impl Scales {
    fn place(&self, (x, y): (f64, f64), plot: Area) -> Point {
        plot.at(self.x.share(x), self.y.share(y))
    }
}

impl Lines {
    /// Adds shapes under the line at this position, in a tint of its colour. All lines must be there already.
    pub fn add_band(&mut self, line: usize, mut polygons: Vec<Vec<(f64, f64)>>) {
        // On a logarithmic scale, a band that reaches zero goes down to the least value that is drawn.
        if self.log[1] && !polygons.is_empty() {
            let heights = self.points().chain(polygons.iter().flatten().copied()).map(|(_, y)| y);
            let least = heights.filter(|&y| y > 0.0).fold(f64::INFINITY, f64::min);
            for (_, y) in polygons.iter_mut().flatten() {
                *y = y.max(least);
            }
        }
        let color = self.color(line).map(|part| 255 - (255 - part) / 4);
        self.fills.push(Fill { label: String::new(), color, polygons });
    }

    pub fn draw(&self, format: Format) -> Vec<u8> {
        let scales = self.scales();
        let x_axis = scales.x.axis();
        let y_axis = if self.categories.is_empty() { scales.y.axis() } else { self.category_axis(&scales.y) };
        let dots = self.cloud.iter().filter(|&&(x, y, _)| self.can_draw((x, y)));
        let dots = dots.map(|&(x, y, group)| (scales.x.share(x), scales.y.share(y), group));
        let cloud = Cloud::new(dots, WIDTH, HEIGHT);
        let note = self.full_note(&scales);
        let legend = self.legend();
        let keys = self.overlay.keys.iter().map(|key| key.label.as_str());
        let labels = legend.iter().map(|entry| entry.label).chain(keys);
        let label_widths = labels.map(|label| text::width(label, SMALL_SIZE) + 1.0);
        let label_room = label_widths.fold(0.0, f32::max).min(MAX_LABEL_WIDTH);
        let frame = Frame {
            title: self.title.as_deref(),
            x_label: &self.x_label,
            y_label: &self.y_label,
            x_axis: &x_axis,
            y_axis: &y_axis,
            width: WIDTH,
            height: HEIGHT,
            room_right: if label_room == 0.0 { cloud.width().max(32.0) } else { label_room + 86.0 },
            room_below: if note.is_empty() { 0.0 } else { 36.0 },
        };

        let (mut canvas, plot) = frame.draw(1.0, format);
        draw_grid(&mut canvas, plot, &x_axis, &y_axis);
        if self.is_pale() {
            cloud.draw_pale(&mut canvas, plot);
        } else {
            cloud.draw(&mut canvas, plot);
        }
        for fill in &self.fills {
            for polygon in &fill.polygons {
                canvas.polygon(&self.placed(polygon, &scales, plot), fill.color);
            }
        }
        self.draw_lines(&mut canvas, plot, &scales);
        self.overlay.draw(&mut canvas, plot, |point| scales.place(point, plot));
        draw_legend(&mut canvas, plot, &legend, label_room);
        for (row, key) in self.overlay.keys.iter().enumerate() {
            let (x, y) = legend_row(plot, row);
            key.draw(&mut canvas, (x, y));
            canvas.text(&key.label, (x + 46.0, y), SMALL_SIZE, Anchor::Start, label_room);
        }
        if !note.is_empty() {
            let at = (plot.x, plot.y + plot.h + BELOW + 12.0);
            canvas.text(&note, at, 20.0, Anchor::Start, plot.w + frame.room_right - 16.0);
        }
        canvas.finish()
    }

    /// Those of the lines, the fills and the cloud.
    fn points(&self) -> impl Iterator<Item = (f64, f64)> {
        let lines = self.lines.iter().flat_map(|line| &line.points);
        let fills = self.fills.iter().flat_map(|fill| &fill.polygons).flatten();
        lines.chain(fills).copied().chain(self.cloud.iter().map(|&(x, y, _)| (x, y)))
    }

    fn is_pale(&self) -> bool {
        !self.overlay.layers.is_empty()
    }

    fn can_draw(&self, (x, y): (f64, f64)) -> bool {
        transform(x, self.log[0]).is_finite() && transform(y, self.log[1]).is_finite()
    }

    fn scales(&self) -> Scales {
        let drawn = || self.points().filter(|&point| self.can_draw(point));
        let across = Room { length: WIDTH, horizontal: true, inset: 0.02 };
        let up = Room { length: HEIGHT, horizontal: false, inset: 0.04 };
        let extents = [extent(drawn().map(|(x, _)| x)), extent(drawn().map(|(_, y)| y))];
        let mut shown: Vec<[f64; 2]> =
            self.overlay.points().filter(|&point| self.can_draw(point)).map(|(x, y)| [x, y]).collect();
        for (side, log) in self.log.into_iter().enumerate() {
            let Some((low, high)) = extents[side] else { continue };
            let values = shown.iter().map(|point| transform(point[side], log));
            let (low, high) = reach((transform(low, log), transform(high, log)), values);
            shown.retain(|point| (low..=high).contains(&transform(point[side], log)));
        }
        let scale = |side: usize, room| {
            let ends = extents[side].into_iter().flat_map(|(low, high)| [low, high]);
            Scale::new(ends.chain(shown.iter().map(|point| point[side])), self.log[side], room)
        };
        Scales { x: scale(0, across), y: scale(1, up) }
    }

    fn category_axis(&self, scale: &Scale) -> Axis {
        let mut ticks = Vec::new();
        for (position, name) in self.categories.iter().enumerate() {
            let (label, _) = text::fit(name, TICK_SIZE, MAX_LABEL_WIDTH);
            ticks.push(Tick { at: scale.share(position as f64), label });
        }
        Axis { ticks, offset: None }
    }

    /// The caller's note, and those on the points that the scales hide.
    fn full_note(&self, scales: &Scales) -> String {
        let mut notes = Vec::from_iter(self.note.clone());
        let hidden = self
            .points()
            .chain(self.overlay.points())
            .filter(|&(x, y)| x.is_finite() && y.is_finite() && !self.can_draw((x, y)))
            .count();
        if hidden > 0 {
            notes.push(format!("{hidden} points are not positive, and not drawn"));
        }
        let is_inside =
            |(x, y)| [scales.x.share(x), scales.y.share(y)].iter().all(|share| (0.0..=1.0).contains(share));
        if self.overlay.points().any(|point| self.can_draw(point) && !is_inside(point)) {
            notes.push("some of what was found lies beyond the axes".to_owned());
        }
        notes.join("; ")
    }

    /// Empty if there is nothing to tell apart, or too much.
    fn legend(&self) -> Vec<LegendEntry<'_>> {
        let mut legend = Vec::new();
        for (position, line) in self.lines.iter().enumerate() {
            legend.push(LegendEntry { label: &line.label, color: self.color(position), thickness: 4.0 });
        }
        for fill in &self.fills {
            legend.push(LegendEntry { label: &fill.label, color: fill.color, thickness: 18.0 });
        }
        legend.retain(|entry| !entry.label.is_empty());
        if (2..=16).contains(&legend.len()) && !self.is_pale() { legend } else { Vec::new() }
    }

    /// Where those of the points that can be drawn lie on the canvas.
    fn placed(&self, points: &[(f64, f64)], scales: &Scales, plot: Area) -> Vec<Point> {
        points.iter().filter(|&&point| self.can_draw(point)).map(|&point| scales.place(point, plot)).collect()
    }

    fn draw_lines(&self, canvas: &mut Canvas, plot: Area, scales: &Scales) {
        let mut pieces = Vec::new();
        for (position, line) in self.lines.iter().enumerate() {
            for unbroken in
                line.points.split(|&point| !self.can_draw(point)).filter(|piece| !piece.is_empty())
            {
                let points: Vec<Point> = unbroken.iter().map(|&point| scales.place(point, plot)).collect();
                let mut kept = thin(&points);
                // A short piece of a longer line must not swell to a dot.
                if kept.len() == 1 && (2..line.points.len()).contains(&points.len()) {
                    kept.push(points[points.len() - 1]);
                }
                pieces.push((self.color(position), kept));
            }
        }
        // Once the ink would cover the plot, hairlines show more and draw much faster.
        let segments = pieces.iter().flat_map(|(_, points)| points.windows(2));
        let length: f32 = segments.map(|ends| distance(ends[0], ends[1])).sum();
        let width = if 2.0 * length > plot.w * plot.h / 2.0 { 1.0 } else { 2.0 };
        let radius = if pieces.len() > 500 { 1.5 } else { 4.0 };
        for (color, points) in pieces {
            match points[..] {
                [point] => canvas.dot(point, radius, color),
                _ => canvas.polyline(&points, width, color),
            }
        }
    }

    fn color(&self, line: usize) -> Rgb {
        let count = self.lines.len();
        match self.ink {
            _ if self.is_pale() => PALE,
            Some(ink) => ink,
            None if count <= PALETTE.len() => PALETTE[line],
            // Stops short of the palest yellow.
            None => colorous::VIRIDIS.eval_continuous(0.92 * line as f64 / (count - 1) as f64).as_array(),
        }
    }
}

pub(super) fn draw_grid(canvas: &mut Canvas, plot: Area, x_axis: &Axis, y_axis: &Axis) {
    let is_inside = |tick: &&Tick| (0.002..0.998).contains(&tick.at);
    for tick in x_axis.ticks.iter().filter(is_inside) {
        let (x, _) = plot.at(tick.at, 0.0);
        canvas.rect(Area { x: x - 0.5, w: 1.0, ..plot }, GRID);
    }
    for tick in y_axis.ticks.iter().filter(is_inside) {
        let (_, y) = plot.at(0.0, tick.at);
        canvas.rect(Area { y: y - 0.5, h: 1.0, ..plot }, GRID);
    }
}

/// Where a row of the legend begins.
fn legend_row(plot: Area, row: usize) -> Point {
    (plot.x + plot.w + 22.0, plot.y + 16.0 + 34.0 * row as f32)
}

fn draw_legend(canvas: &mut Canvas, plot: Area, legend: &[LegendEntry], label_room: f32) {
    for (row, entry) in legend.iter().enumerate() {
        let (x, y) = legend_row(plot, row);
        canvas.rect(Area { x, y: y - entry.thickness / 2.0, w: 34.0, h: entry.thickness }, entry.color);
        canvas.text(entry.label, (x + 46.0, y), SMALL_SIZE, Anchor::Start, label_room);
    }
}

pub(super) fn distance(a: Point, b: Point) -> f32 {
    (a.0 - b.0).hypot(a.1 - b.1)
}

/// Of consecutive points within half a pixel's width, keeps the first, the extremes and the last, which
/// draw the same picture.
pub(super) fn thin(points: &[Point]) -> Vec<Point> {
    let mut kept = Vec::new();
    for run in points.chunk_by(|a, b| (2.0 * a.0) as i32 == (2.0 * b.0) as i32) {
        let by_height = |&a: &usize, &b: &usize| run[a].1.total_cmp(&run[b].1);
        let low = (0..run.len()).min_by(by_height).unwrap_or(0);
        let high = (0..run.len()).max_by(by_height).unwrap_or(0);
        kept.extend([0, low.min(high), low.max(high), run.len() - 1].map(|i| run[i]));
    }
    kept.dedup_by(|a, b| distance(*a, *b) < 0.1);
    kept
}

#[cfg(test)]
mod tests {
    use super::super::canvas::decode;
    use super::*;

    /// How many pixels the line colours fully.
    fn ink(points: &[(f64, f64)]) -> usize {
        let lines = vec![Line { label: String::new(), points: points.to_vec() }];
        let plot = Lines { lines, ..Lines::default() };
        decode(&plot.draw(Format::Png)).1.iter().filter(|&&p| p == PALETTE[0]).count()
    }

    #[test]
    fn a_gap_breaks_the_line_into_dots() {
        assert!(ink(&[(0.0, 0.0), (1.0, 1.0)]) > 500);
        assert!((50..110).contains(&ink(&[(0.0, 0.0), (0.5, f64::NAN), (1.0, 1.0)])));
    }

    #[test]
    fn extreme_data_draws() {
        assert_eq!(ink(&[]), 0);
        assert!(ink(&[(f64::MIN, 0.0), (f64::MAX, 5e-324)]) > 500);
        assert!((25..55).contains(&ink(&[(1.0, 1.0); 3])));
    }

    #[test]
    fn a_dense_curve_fills_its_band() {
        let zigzag: Vec<_> = (0..20_000).map(|i| (f64::from(i), f64::from(i % 2))).collect();
        assert!(ink(&zigzag) > 400_000);
    }

    #[test]
    fn thinning_keeps_spikes() {
        let points = [1.0, 2.0, 9.0, 3.0, -4.0, 0.0, 5.0].map(|y| (7.0, y));
        assert_eq!(thin(&points), [1.0, 9.0, -4.0, 5.0].map(|y| (7.0, y)));
    }
}
