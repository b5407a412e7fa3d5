//! A canvas that writes SVG. Text stays text, and images are embedded as PNG.

use base64::Engine;
use quick_xml::escape::escape;

use super::canvas::{Anchor, Area, Canvas, INK, Image, Page, Point, Rgb};
use super::label::Label;
use super::text;
use crate::formats::pictures::{png, svg_metadata};

pub struct Svg(String);

pub fn hex([r, g, b]: Rgb) -> String {
    format!("#{r:02x}{g:02x}{b:02x}")
}

fn listed(points: &[Point]) -> String {
    points.iter().map(|(x, y)| format!("{x:.2},{y:.2}")).collect::<Vec<_>>().join(" ")
}

fn placed(Area { x, y, w, h }: Area) -> String {
    format!(r#"x="{x:.2}" y="{y:.2}" width="{w:.2}" height="{h:.2}""#)
}

impl Svg {
    /// With `is_in_points` it states its size on paper, and otherwise in pixels.
    pub fn new(page: Page, is_in_points: bool, study: Option<&str>) -> Self {
        let Page { width, height, points, .. } = page;
        let in_units = format!(r#"width="{width:.2}" height="{height:.2}""#);
        let on_paper = format!(r#"width="{:.2}pt" height="{:.2}pt""#, width * points, height * points);
        let size = if is_in_points { &on_paper } else { &in_units };
        let metadata = study.map(svg_metadata).unwrap_or_default();
        Self(format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" xmlns:xlink=\"http://www.w3.org/1999/xlink\" {size} \
             viewBox=\"0 0 {width:.2} {height:.2}\" font-family=\"DejaVu Sans, Verdana, sans-serif\">\n\
             {metadata}<rect {in_units} fill=\"white\"/>\n"
        ))
    }

    fn add(&mut self, element: String) {
        self.0.push_str(&element);
        self.0.push('\n');
    }

    pub fn finish(self) -> Vec<u8> {
        (self.0 + "</svg>\n").into_bytes()
    }
}

impl Canvas for Svg {
    fn rect(&mut self, area: Area, color: Rgb) {
        self.add(format!(r#"<rect {} fill="{}"/>"#, placed(area), hex(color)));
    }

    fn image(&mut self, area: Area, image: &Image) {
        let data =
            base64::engine::general_purpose::STANDARD.encode(png(image.columns, &image.pixels, None, None));
        let crisp =
            r#"preserveAspectRatio="none" image-rendering="optimizeSpeed" style="image-rendering:pixelated""#;
        self.add(format!(r#"<image {} {crisp} xlink:href="data:image/png;base64,{data}"/>"#, placed(area)));
    }

    fn polygon(&mut self, points: &[Point], color: Rgb) {
        self.add(format!(r#"<polygon points="{}" fill="{}"/>"#, listed(points), hex(color)));
    }

    fn dot(&mut self, (x, y): Point, radius: f32, color: Rgb) {
        self.add(format!(r#"<circle cx="{x:.2}" cy="{y:.2}" r="{radius:.2}" fill="{}"/>"#, hex(color)));
    }

    fn polyline(&mut self, points: &[Point], width: f32, color: Rgb) {
        let style = r#"fill="none" stroke-linecap="round" stroke-linejoin="round""#;
        self.add(format!(
            r#"<polyline points="{}" {style} stroke="{}" stroke-width="{width}"/>"#,
            listed(points),
            hex(color)
        ));
    }

    fn text(&mut self, label: &Label, (x, y): Point, size: f32, anchor: Anchor) {
        if label.is_empty() {
            return;
        }
        let (side, turn) = match anchor {
            Anchor::Start => ("start", 0),
            Anchor::Middle => ("middle", 0),
            Anchor::End => ("end", 0),
            Anchor::Upward => ("middle", -90),
        };
        let em = text::em(size);
        let mut content = String::new();
        let mut rise = 0.0;
        for run in text::layout(label, size).0 {
            let text = escape(&run.text);
            if run.face == Default::default() && rise == 0.0 {
                content += &text;
                continue;
            }
            let slant = if run.face.is_italic { r#" font-style="italic""# } else { "" };
            content += &format!(
                r#"<tspan dy="{:.2}" font-size="{:.2}"{slant}>{text}</tspan>"#,
                rise - run.rise,
                run.em
            );
            rise = run.rise;
        }
        let place =
            format!(r#"transform="translate({x:.2} {y:.2}) rotate({turn})" y="{:.2}""#, text::baseline(size));
        self.add(format!(
            r#"<text {place} font-size="{em:.2}" text-anchor="{side}" fill="{}" xml:space="preserve">{content}</text>"#,
            hex(INK)
        ));
    }
}
