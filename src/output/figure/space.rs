//! Curves in three dimensions, in a box that is seen from far away.

use super::canvas::{Anchor, Area, Canvas, INK, Point, Rgb, distance};
use super::label::Label;
use super::text::{self, LABEL_SIZE, TICK_SIZE};
use super::ticks::{Axis, Room, extent, fraction};

const WALL: Rgb = [215, 215, 215];
const TICK_LENGTH: f32 = 8.0;
/// Ticks are chosen as if their edge were this much shorter, since slanting labels need more room.
const CROWDING: f32 = 0.6;
/// At this length an axis always has two round numbers.
const ROOM_FOR_TWO: f32 = 5.0 * TICK_SIZE;

/// What an axis is called, and where that goes: beyond a point, in some direction.
struct Caption {
    label: Label,
    foot: Point,
    normal: Point,
}

#[derive(Clone)]
pub struct Space {
    pub labels: [Label; 3],
    /// In degrees: about the z axis from the x axis, and up from the x-y plane.
    pub azimuth: f64,
    pub elevation: f64,
    /// One for each of the panel's lines. A point that is not finite breaks a curve.
    pub curves: Vec<Vec<[f64; 3]>>,
    /// Whether a unit is as long in each direction. Otherwise the box is a cube.
    pub is_equal: bool,
    /// Of the box.
    pub extents: [(f64, f64); 3],
}

/// A space as it lies in a panel.
pub struct Projection {
    extents: [(f64, f64); 3],
    /// Where the box's least corner lies, and how far each of its edges leads from there.
    origin: Point,
    edges: [Point; 3],
    /// For each direction, the side that is further from the viewer: 0 or 1.
    far: [f32; 3],
    rules: Vec<([Point; 2], Rgb)>,
    texts: Vec<(Label, Area, f32)>,
}

fn overlap(a: Area, b: Area) -> bool {
    a.x < b.x + b.w + 6.0 && b.x < a.x + a.w + 6.0 && a.y < b.y + b.h && b.y < a.y + a.h
}

/// A box of some width and height that lies beyond a point in some direction.
fn box_beyond((w, h): Point, (x, y): Point, (along_x, along_y): Point) -> Area {
    let reach = (along_x.abs() * w + along_y.abs() * h) / 2.0;
    Area { x: x + reach * along_x - w / 2.0, y: y + reach * along_y - h / 2.0, w, h }
}

impl Space {
    pub fn extents_of(curves: &[Vec<[f64; 3]>]) -> [(f64, f64); 3] {
        [0, 1, 2].map(|k| extent(curves.iter().flatten().map(|point| point[k])).unwrap_or((0.0, 1.0)))
    }

    /// As large as leaves room for its text.
    pub(super) fn projected(&self, plot: Area) -> Projection {
        let extents = self.extents;
        let mut length = plot.w.min(plot.h);
        loop {
            let projection = self.with_edge(length, extents, plot);
            let corners = (0..8).map(|k| projection.at([k & 1, k >> 1 & 1, k >> 2].map(|side| side as f32)));
            let of_texts =
                projection.texts.iter().flat_map(|(_, area, _)| [area.at(0.0, 0.0), area.at(1.0, 1.0)]);
            let points: Vec<Point> = corners.chain(of_texts).collect();
            let (left, right) = extent(points.iter().map(|point| point.0.into())).unwrap_or_default();
            let (top, bottom) = extent(points.iter().map(|point| point.1.into())).unwrap_or_default();
            if (right - left <= plot.w.into() && bottom - top <= plot.h.into()) || length < 10.0 {
                let (x, y) = plot.at(0.5, 0.5);
                let shifted = Area {
                    x: plot.x + x - left.midpoint(right) as f32,
                    y: plot.y + y - top.midpoint(bottom) as f32,
                    ..plot
                };
                return self.with_edge(length, extents, shifted);
            }
            length *= 0.96;
        }
    }

    /// With its longest edge this long, in the middle of the plot.
    fn with_edge(&self, length: f32, extents: [(f64, f64); 3], plot: Area) -> Projection {
        let (sin, cos) = (self.azimuth.to_radians() as f32).sin_cos();
        let (rise, run) = (self.elevation.to_radians() as f32).sin_cos();
        let right = [-sin, cos, 0.0];
        let up = [-rise * cos, -rise * sin, run];
        let towards = [run * cos, run * sin, rise];
        let spans = extents.map(|(low, high)| high / 2.0 - low / 2.0);
        let longest = spans.into_iter().fold(f64::MIN_POSITIVE, f64::max);
        let edges = [0, 1, 2].map(|k| {
            let own = if self.is_equal { length * (spans[k] / longest) as f32 } else { length };
            (own * right[k], -own * up[k])
        });
        let (x, y) = plot.at(0.5, 0.5);
        let origin = edges.iter().fold((x, y), |(x, y), edge| (x - edge.0 / 2.0, y - edge.1 / 2.0));
        let far = towards.map(|part| f32::from(part < 0.0));
        let mut projection = Projection { extents, origin, edges, far, rules: Vec::new(), texts: Vec::new() };
        let mut captions = Vec::new();
        for (k, label) in self.labels.iter().enumerate() {
            captions.extend(projection.add_axis(k, label));
        }
        for caption in captions {
            projection.add_caption(&caption, plot.w / 3.0);
        }
        projection
    }
}

impl Projection {
    /// At these shares of the edges.
    fn at(&self, shares: [f32; 3]) -> Point {
        let steps = self.edges.iter().zip(shares);
        steps.fold(self.origin, |(x, y), (edge, share)| (x + share * edge.0, y + share * edge.1))
    }

    pub fn place(&self, point: [f64; 3]) -> Point {
        self.at([0, 1, 2].map(|k| {
            if point[k].is_finite() {
                fraction(point[k], self.extents[k].0, self.extents[k].1) as f32
            } else {
                f32::NAN
            }
        }))
    }

    /// Its lines on the far walls, and its ticks on the outermost of its four edges.
    fn add_axis(&mut self, k: usize, label: &Label) -> Option<Caption> {
        let length = distance((0.0, 0.0), self.edges[k]);
        // An edge that points at the viewer has no room for ticks.
        if length < 2.0 * TICK_SIZE {
            return None;
        }
        let others = [(k + 1) % 3, (k + 2) % 3];
        let on_edge = |projection: &Self, sides: [f32; 2], along: f32| {
            let mut shares = [along; 3];
            shares[others[0]] = sides[0];
            shares[others[1]] = sides[1];
            projection.at(shares)
        };
        let mut normal = (-self.edges[k].1 / length, self.edges[k].0 / length);
        if (k == 2 && normal.0 > 0.0) || (k < 2 && normal.1 < 0.0) {
            normal = (-normal.0, -normal.1);
        }
        let [first, second] = others.map(|other| self.far[other]);
        let bounds = [[1.0 - first, second], [first, 1.0 - second]];
        let outwards = |sides: &[f32; 2]| {
            on_edge(self, *sides, 0.5).0 * normal.0 + on_edge(self, *sides, 0.5).1 * normal.1
        };
        let outer = if outwards(&bounds[0]) >= outwards(&bounds[1]) { bounds[0] } else { bounds[1] };

        let (low, high) = self.extents[k];
        let axis = Axis::linear(
            low,
            high,
            Room { length: (CROWDING * length).max(ROOM_FOR_TWO), horizontal: false, inset: 0.0 },
        );
        for along in axis.ticks.iter().map(|tick| tick.at).chain([0.0, 1.0]) {
            for sides in bounds {
                self.rules.push(([on_edge(self, [first, second], along), on_edge(self, sides, along)], WALL));
            }
        }
        self.rules.push(([on_edge(self, outer, 0.0), on_edge(self, outer, 1.0)], INK));
        let beyond = |(x, y): Point, length: f32| (x + length * normal.0, y + length * normal.1);
        let mut depth: f32 = 0.0;
        for tick in &axis.ticks {
            let foot = on_edge(self, outer, tick.at);
            self.rules.push(([foot, beyond(foot, TICK_LENGTH)], INK));
            let area = box_beyond(
                (text::width(&tick.label, TICK_SIZE), TICK_SIZE),
                beyond(foot, TICK_LENGTH + 2.0),
                normal,
            );
            depth = depth.max(normal.0.abs() * area.w + normal.1.abs() * area.h);
            self.add_text(&tick.label, area, TICK_SIZE);
        }
        let foot = beyond(on_edge(self, outer, 0.5), TICK_LENGTH + 8.0 + depth);
        Some(Caption { label: axis.caption(label), foot, normal })
    }

    /// In lines no wider than `room`, and as far out as it must go to overlap nothing.
    fn add_caption(&mut self, &Caption { ref label, foot: (x, y), normal }: &Caption, room: f32) {
        let lines = text::wrapped(label, LABEL_SIZE, room);
        let step = text::line_height(LABEL_SIZE);
        let w = lines.iter().map(|line| text::width(line, LABEL_SIZE)).fold(0.0, f32::max);
        let size = (w, step * lines.len() as f32);
        let mut places = (0..)
            .map(|k| 4.0 * k as f32)
            .map(|out| box_beyond(size, (x + out * normal.0, y + out * normal.1), normal));
        let block = places
            .find(|&area| self.texts.iter().all(|(_, other, _)| !overlap(area, *other)))
            .expect("there is room far out");
        for (k, line) in lines.into_iter().enumerate() {
            self.texts.push((line, Area { y: block.y + step * k as f32, h: step, ..block }, LABEL_SIZE));
        }
    }

    fn add_text(&mut self, label: &Label, area: Area, size: f32) {
        if self.texts.iter().all(|(_, other, _)| !overlap(area, *other)) {
            self.texts.push((label.clone(), area, size));
        }
    }

    pub fn draw_walls(&self, canvas: &mut dyn Canvas) {
        for wanted in [WALL, INK] {
            for (ends, color) in self.rules.iter().filter(|(_, color)| *color == wanted) {
                canvas.polyline(ends, 1.1, *color);
            }
        }
    }

    pub fn draw_text(&self, canvas: &mut dyn Canvas) {
        for (label, area, size) in &self.texts {
            canvas.text(label, area.at(0.5, 0.5), *size, Anchor::Middle);
        }
    }
}
