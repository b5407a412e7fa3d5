//! The embedded fonts: the glyphs of a text, their places, and the pixels that they cover.
//!
//! A size is the height of a line, from the ascender to the descender.

use std::sync::{LazyLock, Mutex, PoisonError};

use ab_glyph_rasterizer::{Point, Rasterizer, point};
use rustc_hash::FxHashMap;
use skrifa::instance::{LocationRef, Size};
use skrifa::metrics::{GlyphMetrics, Metrics};
use skrifa::outline::{DrawSettings, OutlineGlyphCollection, OutlinePen};
use skrifa::{FontRef, GlyphId, MetadataProvider};

use super::label::Face;

static UPRIGHT: LazyLock<Font> = LazyLock::new(|| Font::load("DejaVuSans", dejavu::sans::regular()));
static ITALIC: LazyLock<Font> = LazyLock::new(|| Font::load("DejaVuSans-Oblique", dejavu::sans::oblique()));
const MAX_REMEMBERED: usize = 4096;

#[derive(Clone)]
pub struct Glyph {
    pub id: u16,
    /// In ems from the start of the text, and up from its baseline.
    pub x: f32,
    pub y: f32,
    /// The byte of the text at which its characters begin.
    pub cluster: usize,
}

pub struct Font {
    pub name: &'static str,
    pub data: &'static [u8],
    /// In the font's own units.
    pub whole: Metrics,
    pub units_per_em: f32,
    shaped_font: harfrust::Font,
    metrics: GlyphMetrics<'static>,
    outlines: OutlineGlyphCollection<'static>,
    /// A layout measures the same ticks many times.
    shaped: Mutex<FxHashMap<String, (Vec<Glyph>, f32)>>,
}

impl Font {
    fn load(name: &'static str, data: &'static [u8]) -> Self {
        let font = FontRef::new(data).expect("the embedded font is valid");
        let whole = font.metrics(Size::unscaled(), LocationRef::default());
        Self {
            name,
            data,
            whole,
            units_per_em: whole.units_per_em.into(),
            shaped_font: harfrust::Font::new(data, 0).expect("the embedded font is valid"),
            metrics: font.glyph_metrics(Size::unscaled(), LocationRef::default()),
            outlines: font.outline_glyphs(),
            shaped: Mutex::default(),
        }
    }

    pub fn of(face: Face) -> &'static Self {
        if face.is_italic { &ITALIC } else { &UPRIGHT }
    }

    pub fn em(&self, size: f32) -> f32 {
        size * self.units_per_em / (self.whole.ascent - self.whole.descent)
    }

    /// In ems.
    pub fn advance(&self, glyph: u16) -> f32 {
        self.metrics.advance_width(glyph.into()).unwrap_or(0.0) / self.units_per_em
    }

    /// The glyphs, and their whole width in ems. A character that the font lacks is an empty box.
    pub fn shape(&self, text: &str) -> (Vec<Glyph>, f32) {
        let mut shaped = self.shaped.lock().unwrap_or_else(PoisonError::into_inner);
        if shaped.len() == MAX_REMEMBERED {
            shaped.clear();
        }
        shaped.entry(text.to_owned()).or_insert_with(|| self.shape_anew(text)).clone()
    }

    fn shape_anew(&self, text: &str) -> (Vec<Glyph>, f32) {
        let mut buffer = harfrust::Buffer::new();
        buffer.push_str(text);
        buffer.guess_segment_properties();
        // A ligature would keep a word from being found in a PDF.
        let features = [harfrust::Feature::new(harfrust::Tag::new(b"liga"), 0, ..)];
        let options = harfrust::ShapeOptions::new().features(&features);
        harfrust::shape(&harfrust::ShaperFont::new(&self.shaped_font), &mut buffer, options)
            .expect("the buffer holds text, and has its properties");
        let in_ems = |units: i32| units as f32 / self.units_per_em;
        let mut glyphs = Vec::new();
        let mut pen = 0;
        for (info, place) in buffer.glyph_infos().iter().zip(buffer.glyph_positions()) {
            glyphs.push(Glyph {
                id: info.glyph_id as u16,
                x: in_ems(pen + place.x_offset),
                y: in_ems(place.y_offset),
                cluster: info.cluster as usize,
            });
            pen += place.x_advance;
        }
        (glyphs, in_ems(pen))
    }

    /// Calls `shade(x, y, coverage)` for each pixel in the glyph's box. y grows downwards.
    pub fn draw(&self, glyph: u16, em: f32, origin: (f32, f32), mut shade: impl FnMut(i32, i32, f32)) {
        let glyph = GlyphId::from(glyph);
        let (Some(outline), Some(bounds)) = (self.outlines.get(glyph), self.metrics.bounds(glyph)) else {
            return;
        };
        let scale = em / self.units_per_em;
        let (x, y) = origin;
        // A spare pixel on each side holds an outline that strays from the box that the font states.
        let left = (x + bounds.x_min * scale).floor() - 1.0;
        let right = (x + bounds.x_max * scale).ceil() + 1.0;
        let top = (y - bounds.y_max * scale).floor() - 1.0;
        let bottom = (y - bounds.y_min * scale).ceil() + 1.0;
        let mut pen = Pen {
            rasterizer: Rasterizer::new((right - left) as usize, (bottom - top) as usize),
            scale,
            origin: point(x - left, y - top),
            contour_start: Point::default(),
            position: Point::default(),
        };
        if outline.draw(DrawSettings::unhinted(Size::unscaled(), LocationRef::default()), &mut pen).is_ok() {
            pen.rasterizer.for_each_pixel_2d(|column, row, coverage| {
                shade(left as i32 + column as i32, top as i32 + row as i32, coverage);
            });
        }
    }
}

/// Hands an outline to the rasteriser. Its points are in pixels from the corner of the glyph's box.
struct Pen {
    rasterizer: Rasterizer,
    scale: f32,
    origin: Point,
    contour_start: Point,
    position: Point,
}

impl Pen {
    fn in_pixels(&self, x: f32, y: f32) -> Point {
        self.origin + point(x * self.scale, -y * self.scale)
    }
}

impl OutlinePen for Pen {
    fn move_to(&mut self, x: f32, y: f32) {
        self.position = self.in_pixels(x, y);
        self.contour_start = self.position;
    }

    fn line_to(&mut self, x: f32, y: f32) {
        let end = self.in_pixels(x, y);
        self.rasterizer.draw_line(self.position, end);
        self.position = end;
    }

    fn quad_to(&mut self, control_x: f32, control_y: f32, x: f32, y: f32) {
        let end = self.in_pixels(x, y);
        self.rasterizer.draw_quad(self.position, self.in_pixels(control_x, control_y), end);
        self.position = end;
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        let end = self.in_pixels(x, y);
        self.rasterizer.draw_cubic(self.position, self.in_pixels(x1, y1), self.in_pixels(x2, y2), end);
        self.position = end;
    }

    fn close(&mut self) {
        self.rasterizer.draw_line(self.position, self.contour_start);
        self.position = self.contour_start;
    }
}
