//! A canvas of pixels. Nothing else knows about the rasteriser.

use rayon::prelude::*;
use tiny_skia::{FillRule, LineCap, LineJoin, Paint, Path, PathBuilder, Pixmap, Rect, Stroke, Transform};

use super::canvas::{Anchor, Area, Canvas, INK, Image, Point, Rgb};
use super::font::Font;
use super::label::Label;
use super::text;

pub const MAX_SIDE: u32 = 1 << 14;
/// Cells at least this many pixels wide differ too little in width to beat with the pixels.
const WIDE_CELL: usize = 4;

#[derive(Clone)]
pub struct Pixels {
    pixmap: Pixmap,
    /// The point at its top left corner.
    corner: Point,
    /// Pixels per unit.
    zoom: f32,
}

/// For each pixel along one side: the cells that it covers, each with its share.
fn coverage(cells: usize, pixels: usize) -> Vec<Vec<(usize, f32)>> {
    let ratio = cells as f64 / pixels as f64;
    let of_pixel = |pixel: usize| {
        if pixels.is_multiple_of(cells) || pixels >= WIDE_CELL * cells {
            return vec![(((pixel as f64 + 0.5) * ratio) as usize, 1.0)];
        }
        let from = pixel as f64 * ratio;
        let to = from + ratio;
        let share = |cell: usize| ((to.min(cell as f64 + 1.0) - from.max(cell as f64)) / ratio) as f32;
        (from as usize..cells.min(to.ceil() as usize)).map(|cell| (cell, share(cell))).collect()
    };
    (0..pixels).map(of_pixel).collect()
}

impl Pixels {
    pub fn new(area: Area, zoom: f32) -> Self {
        let pixels = |units: f32| ((units * zoom).round() as u32).clamp(1, MAX_SIDE);
        let mut pixmap = Pixmap::new(pixels(area.w), pixels(area.h)).expect("the size is clamped");
        pixmap.data_mut().fill(255);
        Self { pixmap, corner: (area.x, area.y), zoom }
    }

    /// Every pixel is opaque, so premultiplied and plain colours agree.
    pub fn to_image(&self) -> Image {
        Image {
            columns: self.pixmap.width() as usize,
            rows: self.pixmap.height() as usize,
            pixels: self.pixmap.data().as_chunks().0.iter().map(|&[r, g, b, _]| [r, g, b]).collect(),
        }
    }

    fn in_pixels(&self, (x, y): Point) -> Point {
        ((x - self.corner.0) * self.zoom, (y - self.corner.1) * self.zoom)
    }

    fn transform(&self) -> Transform {
        Transform::from_scale(self.zoom, self.zoom).pre_translate(-self.corner.0, -self.corner.1)
    }

    fn fill(&mut self, path: Option<Path>, color: Rgb) {
        if let Some(path) = path {
            self.pixmap.fill_path(&path, &paint(color), FillRule::Winding, self.transform(), None);
        }
    }

    /// Wu's line, many times faster than the general rasteriser on a dense tangle of segments.
    fn hairline(&mut self, from: Point, to: Point, color: Rgb) {
        let steep = (to.1 - from.1).abs() > (to.0 - from.0).abs();
        // In pixels, with the longer direction first.
        let [a, b] =
            [from, to].map(|point| self.in_pixels(point)).map(|(x, y)| if steep { (y, x) } else { (x, y) });
        let slope = (b.1 - a.1) / (b.0 - a.0);
        for along in (a.0.min(b.0) + 0.5) as u16..(a.0.max(b.0) + 0.5) as u16 {
            let across = a.1 + slope * (f32::from(along) + 0.5 - a.0) - 0.5;
            let along = i32::from(along);
            let near = i32::from(across as u16);
            let share = across - near as f32;
            for (across, coverage) in [(near, 1.0 - share), (near + 1, share)] {
                let (x, y) = if steep { (across, along) } else { (along, across) };
                self.blend(x, y, coverage, color);
            }
        }
    }

    #[inline]
    fn blend(&mut self, x: i32, y: i32, coverage: f32, color: Rgb) {
        let width = self.pixmap.width() as i32;
        let height = self.pixmap.height() as i32;
        if (0..width).contains(&x) && (0..height).contains(&y) {
            let at = 4 * (y * width + x) as usize;
            let alpha = u32::from((coverage * 255.0 + 0.5) as u8);
            for (old, ink) in self.pixmap.data_mut()[at..at + 3].iter_mut().zip(color) {
                *old = ((u32::from(*old) * (255 - alpha) + u32::from(ink) * alpha + 127) / 255) as u8;
            }
        }
    }
}

impl Canvas for Pixels {
    /// At a whole zoom it is snapped to the pixels, so that rules stay crisp. At any other they would be uneven.
    fn rect(&mut self, area: Area, color: Rgb) {
        if self.zoom.fract() == 0.0 {
            self.image(area, &Image { columns: 1, rows: 1, pixels: vec![color] });
        } else {
            self.fill(Rect::from_xywh(area.x, area.y, area.w, area.h).map(PathBuilder::from_rect), color);
        }
    }

    fn image(&mut self, area: Area, image: &Image) {
        let (left, top) = self.in_pixels((area.x, area.y));
        let (right, bottom) = self.in_pixels((area.x + area.w, area.y + area.h));
        let [left, top, right, bottom] = [left, top, right, bottom].map(|edge| edge.round() as usize);
        let across = coverage(image.columns, right - left);
        let down = coverage(image.rows, bottom - top);
        let stride = 4 * self.pixmap.width() as usize;
        let lines = self.pixmap.data_mut().par_chunks_mut(stride).skip(top).zip(&down);
        lines.with_min_len(64).for_each(|(line, rows)| {
            for (pixel, columns) in line.as_chunks_mut::<4>().0.iter_mut().skip(left).zip(&across) {
                let mut sum = [0.5; 3];
                for &(row, height) in rows {
                    for &(column, width) in columns {
                        for (sum, part) in sum.iter_mut().zip(image.pixels[row * image.columns + column]) {
                            *sum += width * height * f32::from(part);
                        }
                    }
                }
                pixel[..3].copy_from_slice(&sum.map(|part| part as u8));
            }
        });
    }

    fn polygon(&mut self, points: &[Point], color: Rgb) {
        self.fill(path(points), color);
    }

    fn dot(&mut self, (x, y): Point, radius: f32, color: Rgb) {
        self.fill(PathBuilder::from_circle(x, y, radius), color);
    }

    fn polyline(&mut self, points: &[Point], width: f32, color: Rgb) {
        if width <= 1.0 && self.zoom < 1.5 {
            for ends in points.windows(2) {
                self.hairline(ends[0], ends[1], color);
            }
            return;
        }
        let stroke =
            Stroke { width, line_cap: LineCap::Round, line_join: LineJoin::Round, ..Stroke::default() };
        let paint = paint(color);
        // Filling a self-crossing outline takes quadratic time, so long curves go in pieces.
        const PIECE: usize = 64;
        for start in (0..points.len()).step_by(PIECE) {
            if let Some(path) = path(&points[start..points.len().min(start + PIECE + 1)]) {
                self.pixmap.stroke_path(&path, &paint, &stroke, self.transform(), None);
            }
        }
    }

    fn text(&mut self, label: &Label, place: Point, size: f32, anchor: Anchor) {
        let size = size * self.zoom;
        let (runs, width) = text::layout(label, size);
        let start = -(anchor.share() * width).round();
        let (x, y) = self.in_pixels(place);
        let [x, y] = [x, y].map(|part| part.round() as i32);
        for run in runs {
            // A baseline on a whole pixel keeps horizontal strokes sharp.
            let baseline = (text::baseline(size) - run.rise).round();
            for glyph in run.glyphs {
                let origin = (start + run.start + glyph.x * run.em, baseline - glyph.y * run.em);
                Font::of(run.face).draw(glyph.id, run.em, origin, |along, across, coverage| match anchor {
                    Anchor::Upward => self.blend(x + across, y - along, coverage, INK),
                    _ => self.blend(x + along, y + across, coverage, INK),
                });
            }
        }
    }
}

fn paint([r, g, b]: Rgb) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color_rgba8(r, g, b, 255);
    paint
}

fn path(points: &[Point]) -> Option<Path> {
    let (&(x, y), rest) = points.split_first()?;
    let mut builder = PathBuilder::new();
    builder.move_to(x, y);
    for &(x, y) in rest {
        builder.line_to(x, y);
    }
    builder.finish()
}
