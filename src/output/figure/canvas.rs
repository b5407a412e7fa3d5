//! The drawing surface: shapes and text go in, a PNG or an SVG comes out. Nothing else knows about the rasteriser.

use super::font::FONT;
use super::svg::Svg;
use super::text;
use tiny_skia::{FillRule, LineCap, LineJoin, Paint, Path, PathBuilder, Pixmap, Stroke, Transform};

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

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Png,
    Svg,
}

#[derive(Clone)]
pub struct Canvas {
    /// If there is one, it takes the drawing in place of the pixels.
    svg: Option<Svg>,
    pixmap: Pixmap,
    /// Pixels per unit, so that a large picture keeps the proportions of a small one.
    zoom: f32,
}

impl Canvas {
    pub fn new(width: f32, height: f32, zoom: f32, format: Format) -> Self {
        let pixels = |units: f32| ((units * zoom).ceil() as u32).clamp(1, 1 << 14);
        let mut pixmap = Pixmap::new(pixels(width), pixels(height)).expect("the size is clamped");
        pixmap.data_mut().fill(255);
        Self { svg: (format == Format::Svg).then(|| Svg::new(width, height)), pixmap, zoom }
    }

    /// Fills `area`, snapped to whole pixels so that rules stay crisp.
    pub fn rect(&mut self, area: Area, color: Rgb) {
        match &mut self.svg {
            Some(svg) => svg.rect(area, color),
            None => self.image(area, 1, 1, |_, _| color),
        }
    }

    /// A border just outside `area`, so that it hides nothing inside.
    pub fn outline(&mut self, Area { x, y, w, h }: Area) {
        for (x, y, w, h) in [
            (x - 1.0, y - 1.0, w + 2.0, 1.0),
            (x - 1.0, y + h, w + 2.0, 1.0),
            (x - 1.0, y, 1.0, h),
            (x + w, y, 1.0, h),
        ] {
            self.rect(Area { x, y, w, h }, INK);
        }
    }

    /// Fills `area` with a grid of `color(column, row)`, row 0 at the bottom, without smoothing.
    pub fn image(&mut self, area: Area, columns: usize, rows: usize, color: impl Fn(usize, usize) -> Rgb) {
        if let Some(svg) = &mut self.svg {
            let mut rgb = Vec::with_capacity(3 * columns * rows);
            for row in (0..rows).rev() {
                for column in 0..columns {
                    rgb.extend(color(column, row));
                }
            }
            return svg.image(area, &encode(columns as u32, rows as u32, &rgb));
        }
        let [left, top, w, h] = [area.x, area.y, area.w, area.h].map(|v| (v * self.zoom).round() as usize);
        let stride = self.pixmap.width() as usize;
        let height = self.pixmap.height() as usize;
        let data = self.pixmap.data_mut();
        for j in 0..h.min(height.saturating_sub(top)) {
            let row = (h - 1 - j).saturating_mul(rows) / h;
            for i in 0..w.min(stride.saturating_sub(left)) {
                let at = 4 * ((top + j) * stride + left + i);
                data[at..at + 3].copy_from_slice(&color(i.saturating_mul(columns) / w, row));
            }
        }
    }

    pub fn polygon(&mut self, points: &[Point], color: Rgb) {
        match &mut self.svg {
            Some(svg) => svg.polygon(points, color),
            None => self.fill(path(points), color),
        }
    }

    pub fn dot(&mut self, (x, y): Point, radius: f32, color: Rgb) {
        match &mut self.svg {
            Some(svg) => svg.dot((x, y), radius, color),
            None => self.fill(PathBuilder::from_circle(x, y, radius), color),
        }
    }

    pub fn polyline(&mut self, points: &[Point], width: f32, color: Rgb) {
        if let Some(svg) = &mut self.svg {
            return svg.polyline(points, width, color);
        }
        if width * self.zoom <= 1.0 {
            for ends in points.windows(2) {
                self.hairline(ends[0], ends[1], color);
            }
            return;
        }
        let stroke =
            Stroke { width, line_cap: LineCap::Round, line_join: LineJoin::Round, ..Stroke::default() };
        let paint = paint(color);
        let transform = Transform::from_scale(self.zoom, self.zoom);
        // Filling a self-crossing outline takes quadratic time, so long curves go in pieces.
        const PIECE: usize = 64;
        for start in (0..points.len()).step_by(PIECE) {
            if let Some(path) = path(&points[start..points.len().min(start + PIECE + 1)]) {
                self.pixmap.stroke_path(&path, &paint, &stroke, transform, None);
            }
        }
    }

    /// One line of text, made to fit within `room`.
    pub fn text(&mut self, text: &str, (x, y): Point, size: f32, anchor: Anchor, room: f32) {
        let (text, size) = text::fit(text, size, room);
        if let Some(svg) = &mut self.svg {
            return svg.text(&text, (x, y), size, anchor);
        }
        let size = size * self.zoom;
        let (glyphs, width) = text::layout(&text, size);
        let start = match anchor {
            Anchor::Start => 0.0,
            Anchor::Middle | Anchor::Upward => (-width / 2.0).round(),
            Anchor::End => -width.round(),
        };
        // Half the height of a digit; a baseline on a whole pixel keeps horizontal strokes sharp.
        let baseline = (0.31 * size).round();
        let x = (x * self.zoom).round() as i32;
        let y = (y * self.zoom).round() as i32;
        for (id, pen) in glyphs {
            FONT.draw(id, size, (start + pen, baseline), |along, across, coverage| match anchor {
                Anchor::Upward => self.blend(x + across, y - along, coverage, INK),
                _ => self.blend(x + along, y + across, coverage, INK),
            });
        }
    }

    /// Row by row from the top. Every pixel is opaque, so premultiplied and plain colours agree.
    pub fn pixels(&self) -> impl Iterator<Item = Rgb> {
        self.pixmap.pixels().iter().map(|p| [p.red(), p.green(), p.blue()])
    }

    pub fn finish(self) -> Vec<u8> {
        if let Some(svg) = self.svg {
            return svg.finish();
        }
        let rgb: Vec<u8> = self.pixels().flatten().collect();
        encode(self.pixmap.width(), self.pixmap.height(), &rgb)
    }

    fn fill(&mut self, path: Option<Path>, color: Rgb) {
        if let Some(path) = path {
            let transform = Transform::from_scale(self.zoom, self.zoom);
            self.pixmap.fill_path(&path, &paint(color), FillRule::Winding, transform, None);
        }
    }

    /// Wu's line, many times faster than the general rasteriser on a dense tangle of segments.
    fn hairline(&mut self, from: Point, to: Point, color: Rgb) {
        let steep = (to.1 - from.1).abs() > (to.0 - from.0).abs();
        // In pixels, with the longer direction first.
        let [a, b] = [from, to].map(|(x, y)| {
            if steep { (y * self.zoom, x * self.zoom) } else { (x * self.zoom, y * self.zoom) }
        });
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

fn encode(width: u32, height: u32, rgb: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width, height);
    encoder.set_color(png::ColorType::Rgb);
    // On a large map of noise, squeezing harder takes seconds and gains little.
    encoder.set_compression(if rgb.len() > 8 << 20 {
        png::Compression::Fast
    } else {
        png::Compression::Balanced
    });
    let mut writer = encoder.write_header().expect("memory can be written");
    writer.write_image_data(rgb).expect("the pixels fill the image");
    writer.finish().expect("memory can be written");
    bytes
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

/// The width and the pixels of a PNG that a canvas wrote.
#[cfg(test)]
pub fn decode(bytes: &[u8]) -> (usize, Vec<Rgb>) {
    let mut reader = png::Decoder::new(std::io::Cursor::new(bytes)).read_info().unwrap();
    let mut data = vec![0; reader.output_buffer_size().unwrap()];
    let info = reader.next_frame(&mut data).unwrap();
    (info.width as usize, data.chunks_exact(3).map(|p| [p[0], p[1], p[2]]).collect())
}
