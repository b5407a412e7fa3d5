//! What a figure is drawn on: pixels, an SVG or a PDF.

use super::label::Label;

pub type Rgb = [u8; 3];
pub type Point = (f32, f32);

pub const INK: Rgb = [20, 20, 20];
pub const WHITE: Rgb = [255, 255, 255];

/// A rectangle by its top left corner; y grows downwards.
#[derive(Clone, Copy)]
pub struct Area {
    pub x: f32,
    pub y: f32,
    pub w: f32,
    pub h: f32,
}

impl Area {
    /// The point at these shares of the width and the height, from the bottom left corner.
    pub fn at(self, across: f32, up: f32) -> Point {
        (self.x + across * self.w, self.y + (1.0 - up) * self.h)
    }

    pub fn contains(self, (x, y): Point) -> bool {
        // Rounding must not lose what lies on an edge.
        let slack = 0.01;
        (self.x - slack..=self.x + self.w + slack).contains(&x)
            && (self.y - slack..=self.y + self.h + slack).contains(&y)
    }
}

/// Where text lies along its line relative to the given point. Across the line it is always centred.
#[derive(Clone, Copy)]
pub enum Anchor {
    Start,
    Middle,
    End,
    /// Centred, and turned to read from bottom to top.
    Upward,
}

impl Anchor {
    /// The share of the text's width that lies before the point.
    pub fn share(self) -> f32 {
        match self {
            Self::Start => 0.0,
            Self::Middle | Self::Upward => 0.5,
            Self::End => 1.0,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Png,
    Svg,
    Pdf,
}

pub struct Image {
    pub columns: usize,
    pub rows: usize,
    /// Row by row from the top.
    pub pixels: Vec<Rgb>,
}

/// The whole of a picture.
#[derive(Clone, Copy)]
pub struct Page {
    pub width: f32,
    pub height: f32,
    /// The points, of 1/72 inch, and the pixels in a unit.
    pub points: f32,
    pub zoom: f32,
}

pub trait Canvas {
    fn rect(&mut self, area: Area, color: Rgb);

    /// Stretches an image over `area`, with sharp edges between its cells.
    fn image(&mut self, area: Area, image: &Image);

    fn polygon(&mut self, points: &[Point], color: Rgb);

    fn dot(&mut self, center: Point, radius: f32, color: Rgb);

    fn polyline(&mut self, points: &[Point], width: f32, color: Rgb);

    /// One line of text.
    fn text(&mut self, label: &Label, place: Point, size: f32, anchor: Anchor);

    /// A border just outside `area`, so that it hides nothing inside.
    fn outline(&mut self, Area { x, y, w, h }: Area) {
        for (x, y, w, h) in [
            (x - 1.0, y - 1.0, w + 2.0, 1.0),
            (x - 1.0, y + h, w + 2.0, 1.0),
            (x - 1.0, y, 1.0, h),
            (x + w, y, 1.0, h),
        ] {
            self.rect(Area { x, y, w, h }, INK);
        }
    }
}

pub fn distance(a: Point, b: Point) -> f32 {
    (a.0 - b.0).hypot(a.1 - b.1)
}
