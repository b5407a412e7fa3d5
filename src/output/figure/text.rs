//! Typesetting: a string goes in; its glyphs, its width, or a version that fits a given width comes out.

use skrifa::GlyphId;

use super::font::FONT;

/// More characters than any figure has room for; bounds the work on a runaway label.
const MAX_CHARACTERS: usize = 400;

/// Each glyph with its distance from the start of the line, and the width of the line.
pub fn layout(text: &str, size: f32) -> (Vec<(GlyphId, f32)>, f32) {
    let mut glyphs: Vec<(GlyphId, f32)> = Vec::new();
    let mut pen = 0.0;
    for c in text.chars().take(MAX_CHARACTERS) {
        let id = FONT.glyph(if c.is_control() { ' ' } else { c });
        if let Some(&(before, _)) = glyphs.last() {
            pen += FONT.kerning(before, id, size);
        }
        glyphs.push((id, pen));
        pen += FONT.advance(id, size);
    }
    (glyphs, pen)
}

pub fn width(text: &str, size: f32) -> f32 {
    layout(text, size).1
}

/// Text and size that fit `room`: first smaller type, then an ellipsis in the middle, because the end of a
/// label often holds its unit.
pub fn fit(text: &str, size: f32, room: f32) -> (String, f32) {
    let size = (size * 0.999 * room / width(text, size).max(1.0)).clamp(0.7 * size, size);
    let chars: Vec<char> = text.chars().collect();
    if chars.len() <= MAX_CHARACTERS && width(text, size) <= room {
        return (text.to_owned(), size);
    }
    for kept in (0..chars.len().min(MAX_CHARACTERS) / 2).rev() {
        let shortened = String::from_iter([&chars[..kept], &['…'], &chars[chars.len() - kept..]].concat());
        if width(&shortened, size) <= room {
            return (shortened, size);
        }
    }
    (String::new(), size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_text_keeps_both_ends() {
        assert_eq!(fit("θ₁", 24.0, 300.0), ("θ₁".to_owned(), 24.0));
        let (text, size) = fit(&format!("angle {} [rad]", "é".repeat(5000)), 24.0, 300.0);
        assert!(text.starts_with("angle") && text.contains('…') && text.ends_with("[rad]"));
        assert!(width(&text, size) <= 300.0);
    }

    #[test]
    fn control_characters_are_spaces() {
        assert_eq!(layout("a\n\0b", 20.0), layout("a  b", 20.0));
    }
}
