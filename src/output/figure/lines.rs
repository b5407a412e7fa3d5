//! Line plots: curves go in, a PNG with axes and a legend comes out.

use super::canvas::{Anchor, Area, Point, Rgb};
use super::frame::{BELOW, Frame, SMALL_SIZE};
use super::text;
use super::ticks::{Axis, Room, extent, fraction};

const SIZE: (f32, f32) = (1040.0, 660.0);
const GRID: Rgb = [232, 232, 232];
/// The Okabe-Ito colours, with the yellow last because it is faint on white.
const PALETTE: [Rgb; 8] = [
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

pub struct Lines {
    pub title: Option<String>,
    pub x_label: String,
    pub y_label: String,
    pub lines: Vec<Line>,
    /// Small text under the plot.
    pub note: Option<String>,
}

impl Lines {
    pub fn png(&self) -> Vec<u8> {
        let points = || self.lines.iter().flat_map(|line| &line.points).filter(|p| finite(p));
        let xs = extent(points().map(|p| p.0)).unwrap_or((0.0, 1.0));
        let ys = extent(points().map(|p| p.1)).unwrap_or((0.0, 1.0));
        let across = Room { length: SIZE.0, horizontal: true, inset: 0.02 };
        let up = Room { length: SIZE.1, horizontal: false, inset: 0.04 };
        let (x_axis, y_axis) = (Axis::linear(xs.0, xs.1, across), Axis::linear(ys.0, ys.1, up));

        let mut legend: Vec<_> = self.lines.iter().enumerate().filter(|(_, l)| !l.label.is_empty()).collect();
        if !(2..=16).contains(&legend.len()) {
            legend.clear();
        }
        let widths = legend.iter().map(|(_, line)| text::width(&line.label, SMALL_SIZE) + 1.0);
        let room = widths.fold(0.0, f32::max).min(400.0);
        let right = if legend.is_empty() { 32.0 } else { room + 86.0 };
        let frame =
            Frame { title: self.title.as_deref(), x: (&self.x_label, &x_axis), y: (&self.y_label, &y_axis) };
        let (mut canvas, plot) = frame.draw(SIZE, right, if self.note.is_some() { 36.0 } else { 0.0 }, 1.0);
        let inside = |at: &f32| (0.002..0.998).contains(at);
        for at in x_axis.ticks.iter().map(|tick| tick.at).filter(inside) {
            canvas.rect(Area { x: plot.x + at * plot.w - 0.5, w: 1.0, ..plot }, GRID);
        }
        for at in y_axis.ticks.iter().map(|tick| tick.at).filter(inside) {
            canvas.rect(Area { y: plot.y + (1.0 - at) * plot.h - 0.5, h: 1.0, ..plot }, GRID);
        }

        let along = |v: f64, (low, high): (f64, f64), room: Room| {
            (room.inset + fraction(v, low, high) * (1.0 - 2.0 * room.inset)) as f32 * room.length
        };
        let place =
            |&(x, y): &(f64, f64)| (plot.x + along(x, xs, across), plot.y + plot.h - along(y, ys, up));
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

        for (row, &(i, line)) in legend.iter().enumerate() {
            let (x, y) = (plot.x + plot.w + 22.0, plot.y + 16.0 + 34.0 * row as f32);
            canvas.polyline(&[(x, y), (x + 34.0, y)], 4.0, self.color(i));
            canvas.text(&line.label, (x + 46.0, y), SMALL_SIZE, Anchor::Start, room);
        }
        if let Some(note) = &self.note {
            let at = (plot.x, plot.y + plot.h + BELOW + 12.0);
            canvas.text(note, at, 20.0, Anchor::Start, plot.w + right - 16.0);
        }
        canvas.png()
    }

    fn color(&self, line: usize) -> Rgb {
        match self.lines.len() {
            ..=8 => PALETTE[line],
            // Stops short of the palest yellow.
            count => colorous::VIRIDIS.eval_continuous(0.92 * line as f64 / (count - 1) as f64).as_array(),
        }
    }
}

fn finite(&(x, y): &(f64, f64)) -> bool {
    x.is_finite() && y.is_finite()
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
        let plot = Lines { title: None, x_label: "t".into(), y_label: "x".into(), lines, note: None };
        decode(&plot.png()).1.iter().filter(|&&p| p == PALETTE[0]).count()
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
