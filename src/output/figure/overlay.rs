//! Curves and marks in styles of their own, which are drawn over a plot's data and cut off at its edges.

use std::collections::HashSet;
use std::f32::consts::TAU;

use serde::Serialize;

use super::canvas::{Area, Canvas, Point, Rgb, WHITE};
use super::clip::{clipped, dashes};
use super::label::Label;

const LINE_WIDTH: f32 = 2.5;
/// A white edge this wide keeps a curve or a mark in sight on any colour of a map.
const HALO: f32 = 1.2;
/// The width of a sample in the legend.
pub const SAMPLE_WIDTH: f32 = 34.0;
const MAX_RADIUS: f32 = 8.0;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    Circle,
    Square,
    Triangle,
    Diamond,
    InvertedTriangle,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Style {
    Solid,
    Dashed,
    Filled(Shape),
    Open(Shape),
    /// Only in a legend: an area of one colour.
    Swatch,
}

#[derive(Clone)]
pub struct Layer {
    pub style: Style,
    pub color: Rgb,
    /// A point that is not finite breaks a curve.
    pub points: Vec<(f64, f64)>,
}

/// A row of the legend.
#[derive(Clone, PartialEq)]
pub struct Key {
    pub label: Label,
    pub style: Style,
    pub color: Rgb,
}

#[derive(Clone, Default)]
pub struct Overlay {
    /// Later ones are drawn over earlier ones, and all marks over all curves.
    pub layers: Vec<Layer>,
    pub keys: Vec<Key>,
}

impl Shape {
    pub const ALL: [Self; 5] =
        [Self::Circle, Self::Square, Self::Triangle, Self::Diamond, Self::InvertedTriangle];

    fn fill(self, canvas: &mut dyn Canvas, (x, y): Point, radius: f32, color: Rgb) {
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
    pub(super) fn is_mark(self) -> bool {
        matches!(self, Self::Filled(_) | Self::Open(_))
    }

    /// Draws one unbroken curve, or a mark at each point. `radius` is a mark's, or half a curve's width.
    fn draw(self, canvas: &mut dyn Canvas, points: &[Point], radius: f32, color: Rgb) {
        match self {
            Self::Solid | Self::Swatch => canvas.polyline(points, 2.0 * radius, color),
            Self::Dashed => {
                for dash in dashes(points) {
                    canvas.polyline(&dash, 2.0 * radius, color);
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
    pub(super) fn draw(&self, canvas: &mut dyn Canvas, (x, y): Point) {
        let middle = (x + SAMPLE_WIDTH / 2.0, y);
        let ends = [(x, y), (x + SAMPLE_WIDTH, y)];
        if self.color == WHITE && self.style != Style::Swatch {
            canvas.rect(Area { x: x - 2.0, y: y - 10.0, w: SAMPLE_WIDTH + 4.0, h: 20.0 }, [110; 3]);
        }
        match self.style {
            Style::Filled(_) | Style::Open(_) => {
                self.style.draw(canvas, &[middle], 0.8 * MAX_RADIUS, self.color)
            }
            Style::Dashed => self.style.draw(canvas, &ends, LINE_WIDTH / 2.0, self.color),
            Style::Solid => canvas.rect(Area { x, y: y - 1.5, w: SAMPLE_WIDTH, h: 3.0 }, self.color),
            Style::Swatch => {
                let swatch = Area { x: x + 2.0, y: y - 9.0, w: SAMPLE_WIDTH - 4.0, h: 18.0 };
                canvas.rect(swatch, self.color);
                canvas.outline(swatch);
            }
        }
    }
}

impl Overlay {
    /// Adds a row to the legend, unless it is there.
    pub fn add_key(&mut self, label: &str, style: Style, color: Rgb) {
        let key = Key { label: label.into(), style, color };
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
    pub(super) fn draw(
        &self,
        canvas: &mut dyn Canvas,
        plot: Area,
        has_halos: bool,
        place: impl Fn((f64, f64)) -> Point,
    ) {
        let (marks, curves): (Vec<&Layer>, Vec<&Layer>) =
            self.layers.iter().partition(|layer| layer.style.is_mark());
        // Marks on curves must not hide them.
        let max_radius = if curves.is_empty() { MAX_RADIUS } else { 0.7 * MAX_RADIUS };
        for layer in curves {
            let points: Vec<Point> = layer.points.iter().map(|&point| place(point)).collect();
            for piece in clipped(&points, plot) {
                if has_halos && layer.color != WHITE {
                    Style::Solid.draw(canvas, &piece, LINE_WIDTH / 2.0 + HALO, WHITE);
                }
                layer.style.draw(canvas, &piece, LINE_WIDTH / 2.0, layer.color);
            }
        }
        let count: usize = marks.iter().map(|layer| layer.points.len()).sum();
        let radius = (90.0 / (count as f32).sqrt()).clamp(3.0, max_radius);
        for layer in marks {
            // One mark in a pixel stands for all, which bounds the size of an SVG.
            let mut pixels = HashSet::new();
            let mut points: Vec<Point> = layer.points.iter().map(|&point| place(point)).collect();
            points.retain(|&(x, y)| plot.contains((x, y)) && pixels.insert((x as i32, y as i32)));
            if has_halos && layer.color != WHITE {
                layer.style.draw(canvas, &points, radius + 1.5 * HALO, WHITE);
            }
            layer.style.draw(canvas, &points, radius, layer.color);
        }
    }
}
