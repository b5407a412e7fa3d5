//! Plots on two axes: curves, filled shapes and clouds of points go in, a picture with a legend comes out.

use super::canvas::{Anchor, Area, Format, Point, Rgb};
use super::cloud::Cloud;
use super::frame::{BELOW, Frame, SMALL_SIZE};
use super::text;
use super::ticks::{Axis, Room, TICK_SIZE, Tick, extent, fraction};

const SIZE: (f32, f32) = (1040.0, 660.0);
const GRID: Rgb = [232, 232, 232];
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
}

impl Lines {
    pub fn draw(&self, format: Format) -> Vec<u8> {
        let scale = |value: f64, side: usize| if self.log[side] { value.log10() } else { value };
        let finite = |&(x, y): &(f64, f64)| scale(x, 0).is_finite() && scale(y, 1).is_finite();
        let points = || {
            let shapes = self
                .lines
                .iter()
                .map(|line| &line.points)
                .chain(self.fills.iter().flat_map(|fill| &fill.polygons));
            shapes.flatten().copied().chain(self.cloud.iter().map(|&(x, y, _)| (x, y)))
        };
        let xs = extent(points().filter(finite).map(|p| p.0)).unwrap_or((f64::from(self.log[0]), 1.0));
        let ys = extent(points().filter(finite).map(|p| p.1)).unwrap_or((f64::from(self.log[1]), 1.0));
        let across = Room { length: SIZE.0, horizontal: true, inset: 0.02 };
        let up = Room { length: SIZE.1, horizontal: false, inset: 0.04 };
        let along = |v: f64, side: usize| {
            let ((low, high), room) = [(xs, across), (ys, up)][side];
            (room.inset
                + fraction(scale(v, side), scale(low, side), scale(high, side)) * (1.0 - 2.0 * room.inset))
                as f32
        };
        let axis = |(low, high): (f64, f64), room: Room, log: bool| {
            if log { Axis::log(low, high, room) } else { Axis::linear(low, high, room) }
        };
        let (x_axis, mut y_axis) = (axis(xs, across, self.log[0]), axis(ys, up, self.log[1]));
        if !self.categories.is_empty() {
            let tick = |(k, name): (usize, &String)| Tick {
                at: along(k as f64, 1),
                label: text::fit(name, TICK_SIZE, 400.0).0,
            };
            y_axis = Axis { ticks: self.categories.iter().enumerate().map(tick).collect(), offset: None };
        }
        let cloud = Cloud::new(
            self.cloud
                .iter()
                .filter(|p| finite(&(p.0, p.1)))
                .map(|&(x, y, group)| (along(x, 0), along(y, 1), group)),
            SIZE,
        );
        let hidden = points().filter(|p| p.0.is_finite() && p.1.is_finite() && !finite(p)).count();
        let notes = self
            .note
            .clone()
            .into_iter()
            .chain((hidden > 0).then(|| format!("{hidden} points are not positive, and not drawn")));
        let note = Some(notes.collect::<Vec<_>>().join("; ")).filter(|note| !note.is_empty());

        let lines = self.lines.iter().enumerate().map(|(i, line)| (&line.label, self.color(i), 4.0));
        let mut legend: Vec<_> = lines
            .chain(self.fills.iter().map(|fill| (&fill.label, fill.color, 18.0)))
            .filter(|entry| !entry.0.is_empty())
            .collect();
        if !(2..=16).contains(&legend.len()) {
            legend.clear();
        }
        let widths = legend.iter().map(|(label, ..)| text::width(label, SMALL_SIZE) + 1.0);
        let room = widths.fold(0.0, f32::max).min(400.0);
        let right = if legend.is_empty() { cloud.width().max(32.0) } else { room + 86.0 };
        let frame = Frame {
            title: self.title.as_deref(),
            x: (&self.x_label, &x_axis),
            y: (&self.y_label, &y_axis),
            format,
        };
        let (mut canvas, plot) = frame.draw(SIZE, right, if note.is_some() { 36.0 } else { 0.0 }, 1.0);
        let inside = |at: &f32| (0.002..0.998).contains(at);
        for at in x_axis.ticks.iter().map(|tick| tick.at).filter(inside) {
            canvas.rect(Area { x: plot.x + at * plot.w - 0.5, w: 1.0, ..plot }, GRID);
        }
        for at in y_axis.ticks.iter().map(|tick| tick.at).filter(inside) {
            canvas.rect(Area { y: plot.y + (1.0 - at) * plot.h - 0.5, h: 1.0, ..plot }, GRID);
        }

        let place =
            |&(x, y): &(f64, f64)| (plot.x + along(x, 0) * plot.w, plot.y + (1.0 - along(y, 1)) * plot.h);
        cloud.draw(&mut canvas, plot);
        for fill in &self.fills {
            for polygon in &fill.polygons {
                canvas.polygon(
                    &polygon.iter().filter(|p| finite(p)).map(place).collect::<Vec<_>>(),
                    fill.color,
                );
            }
        }
        let mut pieces = Vec::new();
        for (i, line) in self.lines.iter().enumerate() {
            let runs = line.points.split(|p| !finite(p));
            pieces.extend(runs.map(|run| (self.color(i), thin(run.iter().map(place)))));
        }
        // Once the ink would cover the plot, hairlines show more and draw much faster.
        let ink: f32 = pieces.iter().flat_map(|(_, p)| p.windows(2)).map(|p| distance(p[0], p[1])).sum();
        let width = if 2.0 * ink > plot.w * plot.h / 2.0 { 1.0 } else { 2.0 };
        for (color, points) in &pieces {
            match points[..] {
                [point] => canvas.dot(point, if pieces.len() > 2000 { 1.5 } else { 4.0 }, *color),
                _ => canvas.polyline(points, width, *color),
            }
        }

        for (row, &(label, color, thickness)) in legend.iter().enumerate() {
            let (x, y) = (plot.x + plot.w + 22.0, plot.y + 16.0 + 34.0 * row as f32);
            canvas.rect(Area { x, y: y - thickness / 2.0, w: 34.0, h: thickness }, color);
            canvas.text(label, (x + 46.0, y), SMALL_SIZE, Anchor::Start, room);
        }
        if let Some(note) = &note {
            let at = (plot.x, plot.y + plot.h + BELOW + 12.0);
            canvas.text(note, at, 20.0, Anchor::Start, plot.w + right - 16.0);
        }
        canvas.finish()
    }

    fn color(&self, line: usize) -> Rgb {
        match self.lines.len() {
            _ if self.ink.is_some() => self.ink.unwrap_or(PALETTE[0]),
            ..=8 => PALETTE[line],
            // Stops short of the palest yellow.
            count => colorous::VIRIDIS.eval_continuous(0.92 * line as f64 / (count - 1) as f64).as_array(),
        }
    }
}

fn distance(a: Point, b: Point) -> f32 {
    (a.0 - b.0).hypot(a.1 - b.1)
}

/// Of consecutive points within half a pixel's width, keeps the first, the extremes and the last, which
/// draw the same picture.
fn thin(points: impl Iterator<Item = Point>) -> Vec<Point> {
    let points: Vec<Point> = points.collect();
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
        assert_eq!(thin(points.into_iter()), [1.0, 9.0, -4.0, 5.0].map(|y| (7.0, y)));
    }
}
