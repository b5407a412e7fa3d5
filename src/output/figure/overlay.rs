//! Curves and marks in styles of their own, which are drawn over a plot's data and cut off at its edges.

use std::collections::HashSet;
use std::f32::consts::TAU;

use super::canvas::{Area, Canvas, Point, Rgb, WHITE};
use super::lines::distance;

const LINE_WIDTH: f32 = 2.5;
const DASH: f32 = 9.0;
const GAP: f32 = 7.0;
/// The width of a sample in the legend.
const SAMPLE_WIDTH: f32 = 34.0;
const MAX_RADIUS: f32 = 8.0;
/// Data narrower than this share of the overlay's distance from it is one point, which no stretching can hide.
const POINT_LIKE: f64 = 1e-4;

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Circle,
    Square,
    Triangle,
    Diamond,
    InvertedTriangle,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Solid,
    Dashed,
    Filled(Shape),
    Open(Shape),
}

pub struct Layer {
    pub style: Style,
    pub color: Rgb,
    /// A point that is not finite breaks a curve.
    pub points: Vec<(f64, f64)>,
}

/// A row of the legend.
#[derive(PartialEq)]
pub struct Key {
    pub label: String,
    pub style: Style,
    pub color: Rgb,
}

#[derive(Default)]
pub struct Overlay {
    /// Later ones are drawn over earlier ones, and all marks over all curves.
    pub layers: Vec<Layer>,
    pub keys: Vec<Key>,
}

impl Shape {
    pub const ALL: [Self; 5] =
        [Self::Circle, Self::Square, Self::Triangle, Self::Diamond, Self::InvertedTriangle];

    fn fill(self, canvas: &mut Canvas, (x, y): Point, radius: f32, color: Rgb) {
        // The corners, the turn to the first of them, and the size that looks as large as the circle.
        let (corners, turn, size) = match self {
            Self::Circle => return canvas.dot((x, y), radius, color),
            Self::Square => (4, 0.125, 1.25),
            Self::Triangle => (3, 0.0, 1.4),
            Self::Diamond => (4, 0.0, 1.25),
            Self::InvertedTriangle => (3, 0.5, 1.4),
        };
        let corner = |k: i32| {
            let (sin, cos) = (TAU * (turn + k as f32 / corners as f32)).sin_cos();
            (x + size * radius * sin, y - size * radius * cos)
        };
        canvas.polygon(&(0..corners).map(corner).collect::<Vec<_>>(), color);
    }
}

impl Style {
    fn is_mark(self) -> bool {
        matches!(self, Self::Filled(_) | Self::Open(_))
    }

    /// Draws one unbroken curve, or a mark at each point.
    fn draw(self, canvas: &mut Canvas, points: &[Point], radius: f32, color: Rgb) {
        match self {
            Self::Solid => canvas.polyline(points, LINE_WIDTH, color),
            Self::Dashed => {
                for dash in dashes(points) {
                    canvas.polyline(&dash, LINE_WIDTH, color);
                }
            }
            Self::Filled(shape) | Self::Open(shape) => {
                for &point in points {
                    shape.fill(canvas, point, radius, color);
                    if self == Self::Open(shape) {
                        shape.fill(canvas, point, 0.62 * radius, WHITE);
                    }
                }
            }
        }
    }
}

impl Key {
    /// Draws its sample, from this point to the right.
    pub(super) fn draw(&self, canvas: &mut Canvas, (x, y): Point) {
        if self.style.is_mark() {
            self.style.draw(canvas, &[(x + SAMPLE_WIDTH / 2.0, y)], MAX_RADIUS, self.color);
        } else {
            self.style.draw(canvas, &[(x, y), (x + SAMPLE_WIDTH, y)], 0.0, self.color);
        }
    }
}

impl Overlay {
    /// Adds a row to the legend, unless it is there.
    pub fn add_key(&mut self, label: &str, style: Style, color: Rgb) {
        let key = Key { label: label.to_owned(), style, color };
        if !self.keys.contains(&key) {
            self.keys.push(key);
        }
    }

    pub fn points(&self) -> impl Iterator<Item = (f64, f64)> {
        self.layers.iter().flat_map(|layer| layer.points.iter().copied())
    }

    pub fn is_empty(&self) -> bool {
        !self.points().any(|(x, y)| x.is_finite() && y.is_finite())
    }

    /// `place` gives a point's position on the canvas, which is not finite if it has none.
    pub(super) fn draw(&self, canvas: &mut Canvas, plot: Area, place: impl Fn((f64, f64)) -> Point) {
        let (marks, curves): (Vec<&Layer>, Vec<&Layer>) =
            self.layers.iter().partition(|layer| layer.style.is_mark());
        // Marks on curves must not hide them.
        let max_radius = if curves.is_empty() { MAX_RADIUS } else { 0.7 * MAX_RADIUS };
        for layer in curves {
            let points: Vec<Point> = layer.points.iter().map(|&point| place(point)).collect();
            for piece in clipped(&points, plot) {
                layer.style.draw(canvas, &piece, 0.0, layer.color);
            }
        }
        let count: usize = marks.iter().map(|layer| layer.points.len()).sum();
        let radius = (90.0 / (count as f32).sqrt()).clamp(3.0, max_radius);
        for layer in marks {
            // One mark in a pixel stands for all, which bounds the size of an SVG.
            let mut pixels = HashSet::new();
            let mut points: Vec<Point> = layer.points.iter().map(|&point| place(point)).collect();
            points.retain(|&(x, y)| contains(plot, (x, y)) && pixels.insert((x as i32, y as i32)));
            layer.style.draw(canvas, &points, radius, layer.color);
        }
    }
}

/// The range that an axis may grow to for an overlay's values: by the data's own width on each side.
pub(super) fn reach((low, high): (f64, f64), values: impl Iterator<Item = f64>) -> (f64, f64) {
    let width = high - low;
    let mut distances: Vec<f64> = values.map(|value| (value - low).abs()).collect();
    if !distances.is_empty() {
        let upper_quartile = 3 * distances.len() / 4;
        let (_, typical, _) = distances.select_nth_unstable_by(upper_quartile, f64::total_cmp);
        if width <= POINT_LIKE * typical.max(low.abs()) {
            return (f64::MIN, f64::MAX);
        }
    }
    (low - width, high + width)
}

fn contains(area: Area, (x, y): Point) -> bool {
    (area.x..=area.x + area.w).contains(&x) && (area.y..=area.y + area.h).contains(&y)
}

fn between(from: Point, to: Point, share: f32) -> Point {
    (from.0 + share * (to.0 - from.0), from.1 + share * (to.1 - from.1))
}

/// The unbroken pieces of a curve that lie in an area (Liang-Barsky).
fn clipped(points: &[Point], area: Area) -> Vec<Vec<Point>> {
    let mut pieces: Vec<Vec<Point>> = Vec::new();
    let mut is_joined = false;
    for ends in points.windows(2) {
        let [from, to] = [ends[0], ends[1]];
        let mut enters: f32 = 0.0;
        let mut leaves: f32 = 1.0;
        for (start, end, low, size) in [(from.0, to.0, area.x, area.w), (from.1, to.1, area.y, area.h)] {
            let [first, second] = [low, low + size].map(|edge| (edge - start) / (end - start));
            enters = enters.max(first.min(second));
            leaves = leaves.min(first.max(second));
        }
        if !distance(from, to).is_finite() || enters > leaves {
            is_joined = false;
            continue;
        }
        let end = between(from, to, leaves);
        match pieces.last_mut() {
            Some(piece) if is_joined => piece.push(end),
            _ => pieces.push(vec![between(from, to, enters), end]),
        }
        is_joined = leaves == 1.0;
    }
    pieces
}

fn dashes(points: &[Point]) -> Vec<Vec<Point>> {
    let mut dashes = vec![vec![points[0]]];
    let mut is_inked = true;
    let mut left = DASH;
    for ends in points.windows(2) {
        let length = distance(ends[0], ends[1]);
        let mut done = 0.0;
        while length - done > left {
            done += left;
            let point = between(ends[0], ends[1], done / length);
            match dashes.last_mut() {
                Some(dash) if is_inked => dash.push(point),
                _ => dashes.push(vec![point]),
            }
            is_inked = !is_inked;
            left = if is_inked { DASH } else { GAP };
        }
        left -= length - done;
        if is_inked && let Some(dash) = dashes.last_mut() {
            dash.push(ends[1]);
        }
    }
    dashes
}
