//! TOML text in, items out.
//!
//! This uses `toml`'s parser rather than `toml_edit`'s, which refuses a whole number beyond 2⁶³, such as a
//! planet's mass typed with all its zeros.

use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::item::{Item, Location, Value, joined, numbered};
use super::numbers::{MIN_NUMBERS, Numbers};
use super::{Place, Source};
use crate::error::Result;
use crate::expr::normalize;

/// A whole study.
pub fn study(source: Source) -> Result<Item> {
    let source = Arc::new(source);
    let table = DeTable::parse(&source.text).map_err(|error| {
        let place = Place { source: source.clone(), span: error.span().unwrap_or(0..0) };
        place.error(&format!("{}{}", error.message().trim_end(), advice(&place, error.message())))
    })?;
    let root = Spanned::new(0..0, DeValue::Table(table.into_inner()));
    convert(&root, &source, String::new(), "", Place { source: source.clone(), span: 0..0 })
}

/// A text that holds one value, as `--set` has after its `=`. What is not TOML is a string, so needs no quotes.
pub fn value(source: Source, key: String, name: &str, key_place: Place) -> Result<Item> {
    let source = Arc::new(source);
    match DeValue::parse(&source.text) {
        Ok(value) => convert(&value, &source, key, name, key_place),
        Err(_) => {
            let whole = Place { source: source.clone(), span: 0..source.text.len() };
            let location = Location::Written { key: key_place, value: whole };
            Ok(Item::at(location, key, name, Value::Text(source.text.clone())))
        }
    }
}

/// `None` unless it is a finite number.
fn number(parsed: &DeValue) -> Option<f64> {
    let number = match parsed {
        DeValue::Integer(whole) => i128::from_str_radix(whole.as_str(), whole.radix()).ok()? as f64,
        DeValue::Float(float) => float.as_str().parse().ok()?,
        _ => return None,
    };
    number.is_finite().then_some(number)
}

/// A signal's `origin` may be a stamp with more digits than an f64 holds. As text it keeps them, in run folders too.
fn is_long_origin(key: &str, digits: &str) -> bool {
    key.starts_with("signals.") && key.ends_with(".origin") && digits.len() > f64::DIGITS as usize
}

/// `None` unless the array is long, and holds only finite numbers.
fn numbers(array: &[Spanned<DeValue>]) -> Option<Numbers> {
    if array.len() < MIN_NUMBERS {
        return None;
    }
    let values = array.iter().map(|item| number(item.get_ref())).collect::<Option<_>>()?;
    Some(Numbers::new(values, array.iter().map(Spanned::span).collect()))
}

fn convert(
    parsed: &Spanned<DeValue>,
    source: &Arc<Source>,
    key: String,
    name: &str,
    key_place: Place,
) -> Result<Item> {
    let at = |span| Place { source: source.clone(), span };
    let place = at(parsed.span());
    let value = match parsed.get_ref() {
        DeValue::Boolean(truth) => Value::Bool(*truth),
        DeValue::String(text) => Value::Text(text.to_string()),
        DeValue::Integer(whole) if whole.radix() == 10 && is_long_origin(&key, whole.as_str()) => {
            Value::Text(whole.as_str().to_owned())
        }
        DeValue::Float(float) if is_long_origin(&key, float.as_str()) => {
            Value::Text(float.as_str().to_owned())
        }
        DeValue::Integer(_) | DeValue::Float(_) => match number(parsed.get_ref()) {
            Some(number) => Value::Number(number),
            None => return Err(place.error(&format!("{key}: expected a finite number"))),
        },
        DeValue::Datetime(_) => {
            return Err(place.error(&format!("{key}: expected a number, not a date or a time of day")));
        }
        DeValue::Array(array) => match numbers(array) {
            Some(numbers) => Value::Numbers(numbers),
            None => {
                let mut items = Vec::new();
                for (position, item) in array.iter().enumerate() {
                    items.push(convert(item, source, numbered(&key, position), name, at(item.span()))?);
                }
                Value::Array(items)
            }
        },
        DeValue::Table(table) => {
            let mut in_file_order: Vec<_> = table.iter().collect();
            in_file_order.sort_by_key(|(written, _)| written.span().start);
            let mut entries = Vec::new();
            for (written, entry) in in_file_order {
                let name = normalize(written.get_ref());
                entries.push(convert(entry, source, joined(&key, &name), &name, at(written.span()))?);
            }
            Value::Table(entries)
        }
    };
    Ok(Item::at(Location::Written { key: key_place, value: place }, key, name, value))
}

/// What people usually meant when TOML refuses their line.
fn advice(place: &Place, message: &str) -> &'static str {
    let line = place.source.text.lines().nth(place.line() - 1).unwrap_or("");
    let key = line.split('=').next().unwrap_or("");
    if message.contains("duplicate") {
        ""
    } else if line.contains(['“', '”', '‘']) {
        "; use straight quotes, \""
    } else if line.contains('\u{a0}') {
        "; this line holds a non-breaking space, so retype its spaces"
    } else if line.contains('=') && (!key.is_ascii() || key.contains(['\'', '(', '['])) {
        "; a key with other than ASCII letters, digits and _ goes in double quotes"
    } else if line.contains('=') && !line.contains(['"', '[', '{']) {
        "; an expression goes in double quotes, and a number is written like 0.5"
    } else {
        ""
    }
}
