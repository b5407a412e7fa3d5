//! The embedded font: the glyph of a character, its spacing, and the pixels that it covers.
//!
//! A size is the height of a line, from the ascender to the descender.

use std::sync::LazyLock;

use ab_glyph_rasterizer::{Point, Rasterizer, point};
use skrifa::charmap::Charmap;
use skrifa::instance::{LocationRef, Size};
use skrifa::metrics::GlyphMetrics;
use skrifa::outline::{DrawSettings, OutlineGlyphCollection, OutlinePen};
use skrifa::raw::TableProvider;
use skrifa::raw::tables::kern::{Subtable0, SubtableKind};
use skrifa::{FontRef, GlyphId, MetadataProvider};

pub static FONT: LazyLock<Font> = LazyLock::new(|| Font::load().expect("the embedded font is valid"));

/// Its lengths are in the font's own units.
pub struct Font {
    glyphs: Charmap<'static>,
    metrics: GlyphMetrics<'static>,
    outlines: OutlineGlyphCollection<'static>,
    kerning_pairs: Subtable0<'static>,
    em: f32,
    line_height: f32,
}

impl Font {
    fn load() -> Option<Self> {
        let font = FontRef::new(dejavu::sans::regular()).ok()?;
        let SubtableKind::Format0(kerning_pairs) = font.kern().ok()?.subtables().next()?.ok()?.kind().ok()?
        else {
            return None;
        };
        let metrics = font.metrics(Size::unscaled(), LocationRef::default());
        Some(Self {
            glyphs: font.charmap(),
            metrics: font.glyph_metrics(Size::unscaled(), LocationRef::default()),
            outlines: font.outline_glyphs(),
            kerning_pairs,
            em: metrics.units_per_em.into(),
            line_height: metrics.ascent - metrics.descent,
        })
    }

    /// The size as SVG states it.
    pub fn em(&self, size: f32) -> f32 {
        size * self.em / self.line_height
    }

    /// An empty box, for a character that the font lacks.
    pub fn glyph(&self, character: char) -> GlyphId {
        self.glyphs.map(character).unwrap_or(GlyphId::NOTDEF)
    }

    pub fn advance(&self, glyph: GlyphId, size: f32) -> f32 {
        size / self.line_height * self.metrics.advance_width(glyph).unwrap_or(0.0)
    }

    pub fn kerning(&self, left: GlyphId, right: GlyphId, size: f32) -> f32 {
        size / self.line_height * self.kerning_pairs.kerning(left, right).unwrap_or(0) as f32
    }

    /// Calls `shade(x, y, coverage)` for each pixel in the glyph's box. y grows downwards.
    pub fn draw(&self, glyph: GlyphId, size: f32, origin: (f32, f32), mut shade: impl FnMut(i32, i32, f32)) {
        let (Some(outline), Some(bounds)) = (self.outlines.get(glyph), self.metrics.bounds(glyph)) else {
            return;
        };
        let scale = size / self.line_height;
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
