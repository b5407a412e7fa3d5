//! Typesetting: a label goes in; its glyphs, its width, or its lines within a given width come out.

use super::font::{Font, Glyph};
use super::label::{Face, Label, Level};

pub const TITLE_SIZE: f32 = 30.0;
pub const LABEL_SIZE: f32 = 28.0;
pub const TICK_SIZE: f32 = 24.0;
pub const NOTE_SIZE: f32 = 22.0;
/// From one line to the next, over the size. It leaves room for accents and subscripts.
const LEADING: f32 = 1.2;
const SCRIPT_SIZE: f32 = 0.72;

/// A stretch of one face.
pub struct Run {
    pub text: String,
    pub face: Face,
    /// The font's size, as SVG and PDF state it.
    pub em: f32,
    /// From the start of the line, and up from its baseline.
    pub start: f32,
    pub rise: f32,
    pub glyphs: Vec<Glyph>,
}

pub fn line_height(size: f32) -> f32 {
    (LEADING * size).ceil()
}

/// The size as SVG and PDF state it.
pub fn em(size: f32) -> f32 {
    Font::of(Face::default()).em(size)
}

/// From the middle of a line down to its baseline: half the height of a digit.
pub fn baseline(size: f32) -> f32 {
    0.31 * size
}

/// The runs of a line, and its width.
pub fn layout(label: &Label, size: f32) -> (Vec<Run>, f32) {
    let mut runs = Vec::new();
    let mut pen = 0.0;
    for (text, face) in label.spans() {
        let font = Font::of(face);
        let (scale, rise) = match face.level {
            Level::Base => (1.0, 0.0),
            Level::Subscript => (SCRIPT_SIZE, -0.14 * size),
            Level::Superscript => (SCRIPT_SIZE, 0.3 * size),
        };
        let em = font.em(scale * size);
        let (glyphs, advance) = font.shape(&text);
        runs.push(Run { text, face, em, start: pen, rise, glyphs });
        pen += advance * em;
    }
    (runs, pen)
}

pub fn width(label: &Label, size: f32) -> f32 {
    layout(label, size).1
}

/// The label on one line within `room`, with an ellipsis in the middle if it is too long.
pub fn fitted(label: &Label, size: f32, room: f32) -> Label {
    if width(label, size) <= room {
        return label.clone();
    }
    let counts: Vec<usize> = (0..label.0.len() / 2).collect();
    let fitting = counts.partition_point(|&kept| width(&label.shortened(kept), size) <= room);
    fitting.checked_sub(1).map(|kept| label.shortened(kept)).unwrap_or_default()
}

/// Its lines, none wider than `room`. They break at spaces, or else where they must.
pub fn wrapped(label: &Label, size: f32, room: f32) -> Vec<Label> {
    let mut lines = Vec::new();
    let mut rest = &label.0[..];
    while !rest.is_empty() {
        let fits = |count: usize| width(&Label(rest[..count].to_vec()), size) <= room;
        let mut count = rest.len();
        if !fits(count) {
            let counts: Vec<usize> = (1..rest.len()).collect();
            let most = counts.partition_point(|&count| fits(count)).max(1);
            count = (1..=most).rfind(|&k| rest.get(k).is_some_and(|&(c, _)| c == ' ')).unwrap_or(most);
        }
        lines.push(Label(rest[..count].to_vec()));
        let spaces = rest[count..].iter().take_while(|&&(c, _)| c == ' ').count();
        rest = &rest[count + spaces..];
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(label: &Label) -> String {
        label.0.iter().map(|&(c, _)| c).collect()
    }

    #[test]
    fn long_text_keeps_both_ends() {
        assert_eq!(fitted(&"θ₁".into(), 24.0, 300.0), "θ₁".into());
        let label = fitted(&format!("angle {} [rad]", "é".repeat(5000)).into(), 24.0, 300.0);
        let text = plain(&label);
        assert!(text.starts_with("angle") && text.contains('…') && text.ends_with("[rad]"));
        assert!(width(&label, 24.0) <= 300.0);
    }

    #[test]
    fn lines_break_at_spaces_and_lose_nothing() {
        let lines = wrapped(&"the time until a flip, in seconds".into(), 24.0, 170.0);
        assert!(lines.len() > 1 && lines.iter().all(|line| width(line, 24.0) <= 170.0));
        assert_eq!(
            lines.iter().map(plain).collect::<Vec<_>>().join(" "),
            "the time until a flip, in seconds"
        );
        assert_eq!(wrapped(&"mmm".into(), 24.0, 1.0).len(), 3);
    }

    #[test]
    fn control_characters_are_spaces() {
        assert_eq!(Label::from("a\n\0b"), Label::from("a  b"));
    }
}
