//! Text as a terminal may be given it. Names and messages quote files that anyone may have written.

use std::borrow::Cow;
use std::fmt::Write;

use unicode_width::UnicodeWidthStr;

/// Whether a terminal would obey the character, or reorder or break the line for it. A line feed is part of any message.
fn is_command(c: char) -> bool {
    let is_bidirectional =
        matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    (c.is_control() && c != '\n') || is_bidirectional || matches!(c, '\u{2028}' | '\u{2029}')
}

/// The text with such characters spelt as in `\u001b`, which JSON and TOML read back as the same character.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_command) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        if is_command(c) {
            write!(escaped, "\\u{:04x}", u32::from(c)).expect("a string can be written");
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

/// The columns that a line takes once it is printable.
pub fn width(line: &str) -> usize {
    printable(line).width()
}

/// Four significant digits.
pub fn brief(value: f64) -> String {
    let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-3..1e6).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_spelt_out_and_letters_are_kept() {
        assert_eq!(printable("\x1b[2J\r\u{9b}\u{202e}\x7f"), r"\u001b[2J\u000d\u009b\u202e\u007f");
        assert_eq!(printable("θ ± 角度\nC:\\runs"), "θ ± 角度\nC:\\runs");
        assert_eq!(["\x07", "角度", "e\u{301}"].map(width), [6, 4, 1]);
    }
}
