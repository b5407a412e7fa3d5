//! Reads a plot back as a person would: its marks, its labels, and its scales from the ticks.

use std::collections::BTreeMap;

use base64::Engine;
use quick_xml::events::{BytesStart, Event};
use skrifa::MetadataProvider;
use skrifa::instance::{LocationRef, Size};

pub type Point = (f64, f64);
pub type Rgb = [u8; 3];

pub fn is_grey([red, green, blue]: Rgb) -> bool {
    red == green && green == blue
}

pub struct Png {
    width: usize,
    height: usize,
    pixels: Vec<Rgb>,
}

impl Png {
    pub fn decode(bytes: &[u8]) -> Self {
        let mut reader = png::Decoder::new(std::io::Cursor::new(bytes)).read_info().unwrap();
        let mut samples = vec![0; reader.output_buffer_size().unwrap()];
        let info = reader.next_frame(&mut samples).unwrap();
        let pixels = samples.chunks(info.color_type.samples()).map(|pixel| [pixel[0], pixel[1], pixel[2]]);
        Self { width: info.width as usize, height: info.height as usize, pixels: pixels.collect() }
    }

    pub fn color_at(&self, (x, y): Point) -> Rgb {
        assert!((0.0..self.width as f64).contains(&x) && (0.0..self.height as f64).contains(&y));
        self.pixels[y as usize * self.width + x as usize]
    }

    /// Whether any pixel passes the test, within `reach` pixels to each side of a place.
    pub fn any_within(&self, (x, y): Point, reach: i32, test: impl Fn(Rgb) -> bool) -> bool {
        let offsets = || (-reach..=reach).map(f64::from);
        offsets().any(|dx| offsets().any(|dy| test(self.color_at((x + dx, y + dy)))))
    }
}

/// A PNG that an SVG embeds, and stretches over an area.
pub struct Image {
    corner: Point,
    size: Point,
    png: Png,
}

impl Image {
    pub fn color_at(&self, (x, y): Point) -> Rgb {
        let column = (x - self.corner.0) / self.size.0 * self.png.width as f64;
        let row = (y - self.corner.1) / self.size.1 * self.png.height as f64;
        self.png.color_at((column, row))
    }

    /// At these shares of its width and height, from the bottom left.
    pub fn at_shares(&self, (across, up): Point) -> Rgb {
        self.png.color_at((across * self.png.width as f64, (1.0 - up) * self.png.height as f64))
    }
}

struct Text {
    content: String,
    place: Point,
    anchor: String,
    font_size: f64,
    is_upward: bool,
    /// The last colour that filled a rectangle before this text. For an entry of a legend, that is its swatch.
    swatch: Option<Rgb>,
}

/// All places are in pixels, from the top left.
#[derive(Default)]
pub struct Svg {
    pub size: Point,
    /// The corner and the size of each panel.
    pub frames: Vec<(Point, Point)>,
    pub dots: Vec<Point>,
    pub dot_colors: Vec<Rgb>,
    pub lines: Vec<Vec<Point>>,
    pub polygons: Vec<Vec<Point>>,
    pub images: Vec<Image>,
    texts: Vec<Text>,
}

fn attributes(element: &BytesStart) -> BTreeMap<String, String> {
    let mut found = BTreeMap::new();
    for attribute in element.attributes() {
        let attribute = attribute.unwrap();
        found.insert(attribute.key.as_ref().to_owned(), attribute.value.into_owned());
    }
    found
}

fn finite(text: &str) -> f64 {
    let number: f64 = text.parse().unwrap();
    assert!(number.is_finite(), "an SVG holds {text}");
    number
}

/// The points of a list such as `1,2 3,4`.
fn points(list: &str) -> Vec<Point> {
    let pairs = list.split_whitespace().map(|pair| pair.split_once(',').unwrap());
    pairs.map(|(x, y)| (finite(x), finite(y))).collect()
}

/// The number of a label such as `−0.5` or `3π/2`.
fn tick_value(label: &str) -> Option<f64> {
    let label = label.replace('−', "-");
    let Some((above, below)) = label.split_once('π') else { return label.parse().ok() };
    let above: f64 =
        if above.trim_start_matches('-').is_empty() { format!("{above}1") } else { above.to_owned() }
            .parse()
            .ok()?;
    Some(
        above * std::f64::consts::PI
            / below.strip_prefix('/').map_or(Some(1.0), |below| below.parse().ok())?,
    )
}

/// The colour of `#rrggbb`.
fn color(hex: &str) -> Option<Rgb> {
    let [_, red, green, blue] = u32::from_str_radix(hex.strip_prefix('#')?, 16).ok()?.to_be_bytes();
    Some([red, green, blue])
}

impl Svg {
    /// Fails on XML that is not well formed, and on any element that a plot has no use for, such as a script.
    pub fn parse(source: &str) -> Self {
        let mut svg = Self::default();
        let mut reader = quick_xml::Reader::from_str(source);
        let mut swatch = None;
        let mut rectangles: Vec<(Point, Point)> = Vec::new();
        loop {
            let element = match reader.read_event().unwrap() {
                Event::Start(element) | Event::Empty(element) => element,
                Event::Eof => return svg,
                _ => continue,
            };
            let attributes = attributes(&element);
            let pair = |x: &str, y: &str| (finite(&attributes[x]), finite(&attributes[y]));
            match element.name().as_ref() {
                "svg" => {
                    let numbers: Vec<f64> = attributes["viewBox"].split(' ').map(finite).collect();
                    svg.size = (numbers[2], numbers[3]);
                }
                "metadata" => drop(reader.read_to_end(element.name()).unwrap()),
                "rect" if !attributes.contains_key("x") => {}
                "rect" => {
                    swatch = color(&attributes["fill"]).filter(|&fill| !is_grey(fill)).or(swatch);
                    rectangles.push((pair("x", "y"), pair("width", "height")));
                    // An outline is four rules: above, below, to the left and to the right. A bar's or a swatch's is narrow.
                    if let [.., (_, (width, 1.0)), (_, (_, 1.0)), ((x, y), (1.0, height)), (_, (1.0, _))] =
                        rectangles[..]
                        && width > 40.0
                        && height > 10.0
                    {
                        svg.frames.push(((x + 1.0, y), (width - 2.0, height)));
                    }
                }
                "circle" => {
                    svg.dots.push(pair("cx", "cy"));
                    svg.dot_colors.push(color(&attributes["fill"]).unwrap());
                }
                "polyline" => svg.lines.push(points(&attributes["points"])),
                "polygon" => svg.polygons.push(points(&attributes["points"])),
                "image" => {
                    let data = attributes["xlink:href"].strip_prefix("data:image/png;base64,").unwrap();
                    let png = Png::decode(&base64::engine::general_purpose::STANDARD.decode(data).unwrap());
                    svg.images.push(Image { corner: pair("x", "y"), size: pair("width", "height"), png });
                }
                "text" => {
                    // The transform begins with `translate(x y)`.
                    let words: Vec<&str> = attributes["transform"].split(['(', ' ', ')']).collect();
                    let spans =
                        reader.read_text(element.name()).unwrap().into_inner().replace("</tspan>", "");
                    let mut parts = spans.split("<tspan ");
                    let first = parts.next().into_iter();
                    let escaped: String =
                        first.chain(parts.map(|part| part.split_once('>').unwrap().1)).collect();
                    assert!(!escaped.contains('<'), "markup inside a text: {escaped}");
                    svg.texts.push(Text {
                        content: quick_xml::escape::unescape(&escaped).unwrap().into_owned(),
                        place: (finite(words[1]), finite(words[2])),
                        anchor: attributes["text-anchor"].clone(),
                        font_size: finite(&attributes["font-size"]),
                        is_upward: attributes["transform"].contains("rotate(-90)"),
                        swatch,
                    });
                }
                other => panic!("an SVG holds <{other}>"),
            }
        }
    }

    pub fn has_text(&self, content: &str) -> bool {
        self.texts.iter().any(|text| text.content == content)
    }

    /// Notes share a line.
    pub fn has_note(&self, note: &str) -> bool {
        self.texts.iter().any(|text| text.content.split("; ").any(|part| part == note))
    }

    pub fn count_of(&self, content: &str) -> usize {
        self.texts.iter().filter(|text| text.content == content).count()
    }

    pub fn font_size_of(&self, content: &str) -> f64 {
        self.text(content).font_size
    }

    /// Each text with its left, top, right and bottom, by the widths of its letters in the font.
    pub fn text_boxes(&self) -> Vec<(&str, [f64; 4])> {
        let font = skrifa::FontRef::new(dejavu::sans::regular()).unwrap();
        let metrics = font.glyph_metrics(Size::new(1.0), LocationRef::default());
        let mut boxes = Vec::new();
        for text in &self.texts {
            let advances = text.content.chars().filter_map(|c| metrics.advance_width(font.charmap().map(c)?));
            // Kerning and subscripts make a text a little shorter than this sum.
            let length = 0.97 * text.font_size * f64::from(advances.sum::<f32>());
            let before = length
                * match text.anchor.as_str() {
                    "start" => 0.0,
                    "middle" => 0.5,
                    _ => 1.0,
                };
            let (x, y) = text.place;
            let half = text.font_size / 2.0;
            let level = [x - before, y - half, x - before + length, y + half];
            boxes.push((
                &*text.content,
                if text.is_upward { [x - half, y - before, x + half, y + before] } else { level },
            ));
        }
        boxes
    }

    fn text(&self, content: &str) -> &Text {
        let found = self.texts.iter().find(|text| text.content == content);
        found.unwrap_or_else(|| panic!("the SVG has no text {content:?}"))
    }

    pub fn place_of(&self, content: &str) -> Point {
        self.text(content).place
    }

    pub fn legend_color(&self, label: &str) -> Rgb {
        self.text(label).swatch.unwrap()
    }

    /// Where a value lies on a linear axis, judged by the first and the last number that has this anchor.
    fn along_axis(&self, anchor: &str, value: f64) -> Point {
        let labels = self.texts.iter().filter(|text| text.anchor == anchor);
        let ticks: Vec<(f64, Point)> =
            labels.filter_map(|text| Some((tick_value(&text.content)?, text.place))).collect();
        let [(first, from), .., (last, to)] = ticks[..] else { panic!("an axis has fewer than two ticks") };
        let share = (value - first) / (last - first);
        (from.0 + share * (to.0 - from.0), from.1 + share * (to.1 - from.1))
    }

    pub fn x_to_pixels(&self, x: f64) -> f64 {
        self.along_axis("middle", x).0
    }

    /// A shape's vertices in the units of the axes.
    pub fn to_data(&self, shape: &[Point]) -> Vec<Point> {
        let origin = self.to_pixels((0.0, 0.0));
        let unit = self.to_pixels((1.0, 1.0));
        let unscaled = |value: f64, origin: f64, unit: f64| (value - origin) / (unit - origin);
        shape.iter().map(|&(x, y)| (unscaled(x, origin.0, unit.0), unscaled(y, origin.1, unit.1))).collect()
    }

    pub fn to_pixels(&self, (x, y): Point) -> Point {
        (self.x_to_pixels(x), self.along_axis("end", y).1)
    }
}
