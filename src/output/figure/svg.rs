//! A canvas's drawing as SVG. Text stays text, and grids of cells are embedded as PNG.

use base64::Engine;

use super::canvas::{Anchor, Area, INK, Point, Rgb};
use super::font::FONT;

#[derive(Clone)]
pub struct Svg(String);

fn hex([r, g, b]: Rgb) -> String {
    format!("#{r:02x}{g:02x}{b:02x}")
}

fn listed(points: &[Point]) -> String {
    points.iter().map(|(x, y)| format!("{x:.2},{y:.2}")).collect::<Vec<_>>().join(" ")
}

fn placed(Area { x, y, w, h }: Area) -> String {
    format!(r#"x="{x:.2}" y="{y:.2}" width="{w:.2}" height="{h:.2}""#)
}

impl Svg {
    pub fn new(width: f32, height: f32) -> Self {
        let size = format!(r#"width="{width:.0}" height="{height:.0}""#);
        Self(format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" xmlns:xlink=\"http://www.w3.org/1999/xlink\" {size} \
             viewBox=\"0 0 {width:.0} {height:.0}\" font-family=\"DejaVu Sans, Verdana, sans-serif\">\n<rect {size} fill=\"white\"/>\n"
        ))
    }

    fn add(&mut self, element: String) {
        self.0.push_str(&element);
        self.0.push('\n');
    }

    pub fn rect(&mut self, area: Area, color: Rgb) {
        self.add(format!(r#"<rect {} fill="{}"/>"#, placed(area), hex(color)));
    }

    pub fn image(&mut self, area: Area, png: &[u8]) {
        let data = base64::engine::general_purpose::STANDARD.encode(png);
        let crisp =
            r#"preserveAspectRatio="none" image-rendering="optimizeSpeed" style="image-rendering:pixelated""#;
        self.add(format!(r#"<image {} {crisp} xlink:href="data:image/png;base64,{data}"/>"#, placed(area)));
    }

    pub fn polygon(&mut self, points: &[Point], color: Rgb) {
        self.add(format!(r#"<polygon points="{}" fill="{}"/>"#, listed(points), hex(color)));
    }

    pub fn dot(&mut self, (x, y): Point, radius: f32, color: Rgb) {
        self.add(format!(r#"<circle cx="{x:.2}" cy="{y:.2}" r="{radius}" fill="{}"/>"#, hex(color)));
    }

    pub fn polyline(&mut self, points: &[Point], width: f32, color: Rgb) {
        let style = r#"fill="none" stroke-linecap="round" stroke-linejoin="round""#;
        self.add(format!(
            r#"<polyline points="{}" {style} stroke="{}" stroke-width="{width}"/>"#,
            listed(points),
            hex(color)
        ));
    }

    pub fn text(&mut self, text: &str, (x, y): Point, size: f32, anchor: Anchor) {
        let (side, turn) = match anchor {
            Anchor::Start => ("start", 0),
            Anchor::Middle => ("middle", 0),
            Anchor::End => ("end", 0),
            Anchor::Upward => ("middle", -90),
        };
        let em = FONT.em(size);
        let printable: String = text
            .chars()
            .map(|c| if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') { ' ' } else { c })
            .collect();
        if !printable.is_empty() {
            let place =
                format!(r#"transform="translate({x:.2} {y:.2}) rotate({turn})" y="{:.2}""#, 0.31 * size);
            self.add(format!(
                r#"<text {place} font-size="{em:.2}" text-anchor="{side}" fill="{}">{}</text>"#,
                hex(INK),
                quick_xml::escape::escape(&printable)
            ));
        }
    }

    pub fn finish(self) -> Vec<u8> {
        (self.0 + "</svg>\n").into_bytes()
    }
}
