//! Bytes to text.

use super::FormatError;

/// What stands in decoded text for a byte that is not UTF-8.
pub const REPLACEMENT: char = char::REPLACEMENT_CHARACTER;
/// For the end of a message about text that holds a [`REPLACEMENT`].
pub const REPLACEMENT_ADVICE: &str = "\u{fffd} stands for a byte that is not UTF-8: save the file as UTF-8";

/// Reads UTF-8, or UTF-16 after a byte-order mark, and ends each line with `\n`.
///
/// Any other byte becomes a [`REPLACEMENT`]. That is harmless in a remark, but a reader must refuse it in a name.
pub fn decode(bytes: &[u8]) -> String {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    // Some tools add a second mark, DOS ends a file with Ctrl-Z, and loggers pad one with NULs.
    let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\u{1a}', '\0']);
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.to_owned() }
}

/// Refuses a NUL in the first line that is not empty, since other messages would not show it. One further down,
/// as a logger may leave in a note, is for the reader to judge.
pub fn refuse_nul(text: &str) -> Result<(), FormatError> {
    let Some(at) = text.find('\0') else { return Ok(()) };
    if text[..at].trim_start_matches('\n').contains('\n') {
        return Ok(());
    }
    let message =
        "this is a NUL, so the file is not text, or is UTF-16 with no byte-order mark: save it as UTF-8 text";
    Err(FormatError::new(&(at..at + 1), message))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(to_bytes).collect()
    }

    #[test]
    fn marks_and_line_ends_are_honoured() {
        let marked = "\u{feff}θ\r\n1\r2\n";
        assert_eq!(decode(marked.as_bytes()), "θ\n1\n2\n");
        assert_eq!(decode(&utf16(marked, u16::to_le_bytes)), "θ\n1\n2\n");
        assert_eq!(decode(&utf16(marked, u16::to_be_bytes)), "θ\n1\n2\n");
        assert_eq!(decode(b"1\r\n\x1a\0\0"), "1\n");
    }

    #[test]
    fn a_stray_byte_spares_its_neighbours() {
        assert_eq!(decode(b"20\xb0,caf\xe9,1 \xce\xb8"), "20\u{fffd},caf\u{fffd},1 θ");
    }

    #[test]
    fn utf16_without_a_mark_is_refused() {
        for text in ["x,k\n", "\r\nθ,k\r\n"] {
            for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
                assert!(refuse_nul(&decode(&utf16(text, to_bytes))).unwrap_err().message.contains("UTF-16"));
            }
        }
        assert!(refuse_nul("x,note\n1,a\0b\n").is_ok());
    }
}
