//! Rewrites a stored study's text tables, so that today's rules find the rows and columns that the first rules found.

use bytes::Bytes;

use super::sections::{time_column, timed_file};
use crate::document::{Recipe, file_label};
use crate::formats::csv::Sheet;
use crate::formats::text::decode;

/// The first rules skipped every line that began with `#`, and any table above the header. They read totals as rows,
/// and took whole seconds without their nanoseconds.
pub fn as_first_read(mut recipe: Recipe) -> Recipe {
    // The names of the inputs are not known yet, but the study mentions each.
    let study = recipe.study.to_string();
    if let Some(file) = recipe.study["ensemble"]["table"].as_str()
        && let Some(bytes) = recipe.files.get_mut(&file_label("ensemble.table", file))
        && !bytes.starts_with(b"PAR1")
    {
        let is_mentioned = |name: &str| {
            let name = name.trim_end_matches("_start").trim_end_matches("_dot").trim_end_matches('\'');
            name.starts_with(char::is_alphabetic) && study.split('"').any(|text| text == name)
        };
        restore_rows(bytes, |name| name == "status" || is_mentioned(name));
    }
    for (name, signal) in recipe.study["signals"].as_object().into_iter().flatten() {
        let Some(file) = signal["file"].as_str() else { continue };
        let Some(bytes) = recipe.files.get_mut(&file_label(&format!("signals.{name}.file"), file)) else {
            continue;
        };
        let names = ["column", "time"].map(|key| signal[key].as_str().unwrap_or(name).to_owned());
        let is_wanted = |name: &str| timed_file::is_wanted(name, &[&names[0], &names[1]]);
        restore_rows(bytes, is_wanted);
        let mut text = decode(bytes).to_string();
        let sheet = Sheet::new(&text, is_wanted);
        let header = sheet.header().to_vec();
        let heading = sheet.header_span();
        // Under another name, a column of nanoseconds is added to nothing.
        let fractions = (0..header.len()).filter_map(|k| time_column::fraction_of(&header, k));
        for fraction in
            fractions.map(|fraction| &header[fraction.column]).filter(|name| !names.contains(name))
        {
            if let Some(at) = text[heading.clone()].rfind(fraction.as_str()) {
                let start = heading.start + at;
                text.replace_range(start..start + fraction.len(), &"_".repeat(fraction.len()));
                *bytes = text.clone().into();
            }
        }
    }
    recipe
}

fn restore_rows(bytes: &mut Bytes, is_wanted: impl Fn(&str) -> bool) {
    let text = decode(bytes);
    if let Some(plain) = Sheet::new(&text, is_wanted).without_doubtful_lines() {
        *bytes = plain.into();
    }
}
