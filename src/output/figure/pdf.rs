//! A canvas that writes PDF. Text stays text, in a subset of its font.

use std::collections::BTreeMap;
use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use pdf_writer::types::{CidFontType, FontFlags, LineCapStyle, LineJoinStyle, SystemInfo, UnicodeCmap};
use pdf_writer::{Content, Filter, Finish, Name, Rect, Ref, Str, TextStr};
use subsetter::GlyphRemapper;

use super::canvas::{Anchor, Area, Canvas, INK, Image, Page, Point, Rgb};
use super::font::Font;
use super::label::{Face, Label};
use super::text::{self, Run};
use crate::formats::pictures::STUDY_FILE;

const FONT_NAMES: [Name; 2] = [Name(b"Upright"), Name(b"Italic")];
const IDENTITY: SystemInfo =
    SystemInfo { registry: Str(b"Adobe"), ordering: Str(b"Identity"), supplement: 0 };
/// PDF measures glyphs in thousandths of an em.
const PER_EM: f32 = 1000.0;

/// The glyphs that the page uses of one font.
#[derive(Default)]
struct Subset {
    numbers: GlyphRemapper,
    /// By a glyph's new number: the text that it stands for.
    texts: BTreeMap<u16, String>,
}

pub struct Pdf {
    file: pdf_writer::Pdf,
    last_id: Ref,
    page: Page,
    content: Content,
    images: Vec<Ref>,
    /// Upright and italic.
    subsets: [Subset; 2],
}

fn deflated(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("memory can be written")
}

/// Two decimals keep the file small.
fn short(length: f32) -> f32 {
    (100.0 * length).round() / 100.0
}

fn shares(color: Rgb) -> [f32; 3] {
    color.map(|part| (f32::from(part) / 0.255).round() / 1000.0)
}

fn image_name(position: usize) -> String {
    format!("Image{position}")
}

impl Pdf {
    pub fn new(page: Page) -> Self {
        let mut content = Content::new();
        content.transform([page.points, 0.0, 0.0, -page.points, 0.0, page.height * page.points]);
        content.set_line_cap(LineCapStyle::RoundCap).set_line_join(LineJoinStyle::RoundJoin);
        let file = pdf_writer::Pdf::new();
        Self { file, last_id: Ref::new(1), page, content, images: Vec::new(), subsets: Default::default() }
    }

    fn trace(&mut self, points: &[Point]) {
        for (k, &(x, y)) in points.iter().enumerate() {
            if k == 0 {
                self.content.move_to(short(x), short(y));
            } else {
                self.content.line_to(short(x), short(y));
            }
        }
    }

    fn set_fill(&mut self, color: Rgb) {
        let [red, green, blue] = shares(color);
        self.content.set_fill_rgb(red, green, blue);
    }

    fn show(&mut self, run: &Run) {
        let style = usize::from(run.face.is_italic);
        let subset = &mut self.subsets[style];
        self.content.set_font(FONT_NAMES[style], run.em);
        let mut pen = 0.0;
        for (k, glyph) in run.glyphs.iter().enumerate() {
            let number = subset.numbers.remap(glyph.id);
            // A letter and its accent share a cluster, and each stands for its own character.
            let siblings = run.glyphs[..k].iter().filter(|other| other.cluster == glyph.cluster).count();
            let later =
                run.glyphs.iter().map(|other| other.cluster).filter(|&cluster| cluster > glyph.cluster);
            let characters =
                run.text[glyph.cluster..later.min().unwrap_or(run.text.len())].chars().skip(siblings);
            let has_follower = run.glyphs.get(k + 1).is_some_and(|next| next.cluster == glyph.cluster);
            let text = characters.take(if has_follower { 1 } else { usize::MAX }).collect();
            subset.texts.entry(number).or_insert(text);
            self.content.set_rise(short(run.rise + glyph.y * run.em));
            self.content
                .show_positioned()
                .items()
                .adjust(((pen - glyph.x) * PER_EM).round())
                .show(Str(&number.to_be_bytes()));
            pen = glyph.x + Font::of(run.face).advance(glyph.id);
        }
    }

    /// Returns the font's object.
    fn embed(&mut self, font: &Font, subset: &Subset) -> Ref {
        let [whole, glyphs, descriptor, program, characters] = [(); 5].map(|()| self.last_id.bump());
        // The six capitals mark a subset, and must differ between subsets that meet in one document.
        let old_numbers: Vec<u8> = subset.numbers.remapped_gids().flat_map(u16::to_be_bytes).collect();
        let hash = crc32fast::hash(&old_numbers);
        let tag: String = (0..6).map(|k| char::from(b'A' + (hash / 26u32.pow(k) % 26) as u8)).collect();
        let name = format!("{tag}+{}", font.name);
        let name = Name(name.as_bytes());
        self.file
            .type0_font(whole)
            .base_font(name)
            .encoding_predefined(Name(b"Identity-H"))
            .descendant_font(glyphs)
            .to_unicode(characters);

        let mut dictionary = self.file.cid_font(glyphs);
        dictionary
            .subtype(CidFontType::Type2)
            .base_font(name)
            .system_info(IDENTITY)
            .font_descriptor(descriptor);
        dictionary.cid_to_gid_map_predefined(Name(b"Identity"));
        dictionary
            .widths()
            .consecutive(0, subset.numbers.remapped_gids().map(|glyph| font.advance(glyph) * PER_EM));
        dictionary.finish();

        let scale = PER_EM / font.units_per_em;
        let bounds = font.whole.bounds.unwrap_or_default().scale(scale);
        self.file
            .font_descriptor(descriptor)
            .name(name)
            .flags(FontFlags::SYMBOLIC)
            .bbox(Rect::new(bounds.x_min, bounds.y_min, bounds.x_max, bounds.y_max))
            .italic_angle(font.whole.italic_angle)
            .ascent(font.whole.ascent * scale)
            .descent(font.whole.descent * scale)
            .cap_height(font.whole.cap_height.unwrap_or(font.whole.ascent) * scale)
            .stem_v(80.0)
            .font_file2(program);
        let data = subsetter::subset(font.data, 0, &subset.numbers).expect("the embedded font is valid");
        self.file
            .stream(program, &deflated(&data))
            .filter(Filter::FlateDecode)
            .pair(Name(b"Length1"), data.len() as i32);

        let mut map = UnicodeCmap::new(Name(b"Characters"), IDENTITY);
        for (&number, text) in subset.texts.iter().filter(|(_, text)| !text.is_empty()) {
            map.pair_with_multiple(number, text.chars());
        }
        self.file.cmap(characters, &map.finish());
        whole
    }

    pub fn finish(mut self, study: Option<&str>) -> Vec<u8> {
        let [catalog, pages, page, content, attachment, text] = [(); 6].map(|()| self.last_id.bump());
        let mut fonts = Vec::new();
        for (style, subset) in std::mem::take(&mut self.subsets).iter().enumerate() {
            if !subset.texts.is_empty() {
                let font = Font::of(Face { is_italic: style == 1, ..Face::default() });
                fonts.push((FONT_NAMES[style], self.embed(font, subset)));
            }
        }
        let Self { mut file, page: size, .. } = self;
        file.stream(content, &deflated(&self.content.finish())).filter(Filter::FlateDecode);
        file.pages(pages).kids([page]).count(1);
        let mut sheet = file.page(page);
        sheet.parent(pages).contents(content);
        sheet.media_box(Rect::new(0.0, 0.0, size.width * size.points, size.height * size.points));
        let mut resources = sheet.resources();
        resources.fonts().pairs(fonts);
        let mut images = resources.x_objects();
        for (position, &image) in self.images.iter().enumerate() {
            images.pair(Name(image_name(position).as_bytes()), image);
        }
        images.finish();
        resources.finish();
        sheet.finish();

        let mut root = file.catalog(catalog);
        root.pages(pages);
        if study.is_some() {
            root.names().embedded_files().names().insert(Str(STUDY_FILE.as_bytes()), attachment);
        }
        root.finish();
        if let Some(study) = study {
            file.file_spec(attachment)
                .path(Str(STUDY_FILE.as_bytes()))
                .unic_file(TextStr(STUDY_FILE))
                .embedded_file(text);
            file.embedded_file(text, study.as_bytes());
        }
        file.finish()
    }
}

impl Canvas for Pdf {
    fn rect(&mut self, Area { x, y, w, h }: Area, color: Rgb) {
        self.set_fill(color);
        self.content.rect(short(x), short(y), short(w), short(h)).fill_nonzero();
    }

    fn image(&mut self, Area { x, y, w, h }: Area, image: &Image) {
        let id = self.last_id.bump();
        let samples = deflated(image.pixels.as_flattened());
        let mut object = self.file.image_xobject(id, &samples);
        object.filter(Filter::FlateDecode);
        object.width(image.columns as i32).height(image.rows as i32).bits_per_component(8).interpolate(false);
        object.color_space().device_rgb();
        let name = image_name(self.images.len());
        self.content
            .save_state()
            .transform([w, 0.0, 0.0, -h, x, y + h])
            .x_object(Name(name.as_bytes()))
            .restore_state();
        self.images.push(id);
    }

    fn polygon(&mut self, points: &[Point], color: Rgb) {
        self.set_fill(color);
        self.trace(points);
        self.content.fill_nonzero();
    }

    /// A line of no length is drawn as its round ends.
    fn dot(&mut self, center: Point, radius: f32, color: Rgb) {
        self.polyline(&[center, center], short(2.0 * radius), color);
    }

    fn polyline(&mut self, points: &[Point], width: f32, color: Rgb) {
        let [red, green, blue] = shares(color);
        self.content.set_stroke_rgb(red, green, blue).set_line_width(width);
        self.trace(points);
        self.content.stroke();
    }

    fn text(&mut self, label: &Label, (x, y): Point, size: f32, anchor: Anchor) {
        let (runs, width) = text::layout(label, size);
        let baseline = text::baseline(size);
        self.set_fill(INK);
        self.content.begin_text();
        for run in runs {
            let along = run.start - anchor.share() * width;
            self.content.set_text_matrix(match anchor {
                Anchor::Upward => [0.0, -1.0, -1.0, 0.0, x + baseline, y - along],
                _ => [1.0, 0.0, 0.0, -1.0, x + along, y + baseline],
            });
            self.show(&run);
        }
        self.content.end_text();
    }
}
