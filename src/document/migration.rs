//! Brings the files of a study that was stored in format 1, packed or in a run folder, up to date.

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::Recipe;

impl Recipe {
    /// Format 1 read some text files in encodings that are no longer guessed. This recodes those as UTF-8.
    pub fn migrated_from_format_1(mut self) -> Self {
        for bytes in self.files.values_mut() {
            if let Some(encoding) = guessed_encoding(bytes) {
                *bytes = Bytes::from(encoding.decode(bytes).0.into_owned());
            }
        }
        self
    }
}

/// `None` for Parquet, and for text that reads today as it did then.
fn guessed_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    if bytes.starts_with(b"PAR1") || Encoding::for_bom(bytes).is_some() {
        return None;
    }
    match bytes {
        [1..=255, 0, ..] => Some(UTF_16LE),
        [0, 1..=255, ..] => Some(UTF_16BE),
        _ => std::str::from_utf8(bytes).is_err().then_some(WINDOWS_1252),
    }
}

#[cfg(test)]
mod tests {
    use crate::document::Packed;

    fn unpacked_file(format: u32, file: &[u8]) -> Vec<u8> {
        let header = serde_json::json!({
            "format": format, "name": "s", "study": {}, "warnings": [], "files": [["f", file.len()]], "columns": [],
        });
        let packed = Packed::from_bytes(&[format!("{header}\n").as_bytes(), file].concat()).unwrap();
        packed.recipe.files["f"].to_vec()
    }

    #[test]
    fn only_the_guessed_encodings_of_format_1_are_recoded() {
        for file in [&b"\xb5,k"[..], b"\xb5\0,\0k\0", b"\0\xb5\0,\0k"] {
            assert_eq!(unpacked_file(1, file), "µ,k".as_bytes());
            assert_eq!(unpacked_file(2, file), file);
        }
        for file in ["µ,k".as_bytes(), b"\xff\xfe\xb5\0", b"PAR1\xb5"] {
            assert_eq!(unpacked_file(1, file), file);
        }
    }
}
