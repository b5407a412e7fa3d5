//! `--set` and `--unset`, applied to the document before anything reads it.

use std::sync::Arc;

use toml::de::DeValue;

use super::document::{Item, Value};
use super::families::may_hold;
use super::source::{Place, Source};
use crate::error::Result;
use crate::expr::normalize;
use crate::hint::Hint;

/// What messages call the place of a change that no flag made.
pub const FROM_A_PROGRAM: &str = "change";

#[derive(Clone, Debug)]
pub enum Override {
    /// `KEY=VALUE`
    Set(String),
    Unset(String),
    /// The same from a program, which may also add a parameter that the study then uses.
    Put(String),
    Remove(String),
}

/// A dotted key's parts. Dots inside quotes or brackets, as in `x[1..N]`, divide nothing.
pub fn key_parts(key: &str) -> Vec<String> {
    let (mut is_quoted, mut is_bracketed) = (false, false);
    let divides = |c: char| {
        is_quoted ^= c == '"';
        is_bracketed = c == '[' || (is_bracketed && c != ']');
        c == '.' && !is_quoted && !is_bracketed
    };
    key.split(divides).map(|name| normalize(name.trim().trim_matches('"'))).collect()
}

impl Override {
    /// `None` removes the key.
    pub fn new(key: &str, value: Option<&serde_json::Value>) -> Self {
        value.map_or(Self::Remove(key.to_owned()), |value| {
            Self::Put(format!("{key}={}", super::recipe::inline(value)))
        })
    }

    /// Whether it changes which study is built on, and so must come before that is read.
    pub fn is_of_use(&self) -> bool {
        let (Self::Set(text) | Self::Unset(text) | Self::Put(text) | Self::Remove(text)) = self;
        key_parts(text.split('=').next().unwrap_or("")) == ["system", "use"]
    }

    pub fn apply(&self, document: &mut Item) -> Result<()> {
        let (flag, text) = match self {
            Override::Set(text) => ("--set", text),
            Override::Unset(text) => ("--unset", text),
            Override::Put(text) | Override::Remove(text) => (FROM_A_PROGRAM, text),
        };
        let removes = matches!(self, Override::Unset(_) | Override::Remove(_));
        // A path given here is relative to the study, like one written in it.
        let path = document.place.source.path.clone();
        let whole = |text: &str| Place {
            source: Arc::new(Source { path: path.clone(), ..Source::unsaved(flag, text) }),
            span: 0..text.len(),
        };
        let place = whole(text);
        let (key, written) = match removes {
            true => (text.as_str(), ""),
            false => {
                text.split_once('=').ok_or_else(|| place.error("expected KEY=VALUE, as in solver.until=5"))?
            }
        };
        let names = key_parts(key);
        let (key, last) = (names.join("."), names.len() - 1);
        let mut item = document;
        for (depth, name) in names.iter().enumerate() {
            // A lone entry of an array of tables, such as the only plot, needs no number.
            if matches!(&item.value, Value::Array(items) if items.len() == 1 && name.parse::<usize>().is_err())
            {
                let Value::Array(items) = &mut item.value else { unreachable!("matched above") };
                item = &mut items[0];
            }
            let parent = item.key.clone();
            let (items, found) = match &mut item.value {
                Value::Table(entries) => {
                    let found = entries
                        .iter()
                        .position(|entry| entry.name.replace('\'', "_dot") == name.replace('\'', "_dot"));
                    (entries, found)
                }
                Value::Array(items) => {
                    let number =
                        name.parse::<usize>().ok().filter(|number| (1..=items.len()).contains(number));
                    let number = number.ok_or_else(|| {
                        place.error(&format!(
                            "`{parent}` is an array: expected a number from 1 to {}",
                            items.len()
                        ))
                    })?;
                    (items, Some(number - 1))
                }
                _ => return Err(place.error(&format!("`{parent}` is a single value, so it has no `{name}`"))),
            };
            let must_exist = removes
                || (flag != FROM_A_PROGRAM
                    && names[0] == "parameters"
                    && depth == 1
                    && !items.iter().any(|item| may_hold(&item.name, name)));
            if found.is_none() && must_exist {
                let hint = Hint::nearest(name, items.iter().map(|item| &item.name));
                return Err(place.error(&format!("the study has no `{}`{hint}", names[..=depth].join("."))));
            }
            let blank =
                || Item::new(names[..=depth].join("."), name, place.clone(), Value::Table(Vec::new()));
            let position = found.unwrap_or_else(|| {
                items.push(blank());
                items.len() - 1
            });
            if depth == last {
                let (written, literal) = (written.trim(), whole(written.trim()));
                match (removes, DeValue::parse(written)) {
                    (true, _) => drop(items.remove(position)),
                    (_, Ok(value)) => {
                        items[position] =
                            Item { key_place: place, ..Item::convert(&value, key, name, literal)? }
                    }
                    (_, Err(_)) => {
                        items[position] =
                            Item { place: literal, value: Value::Text(written.into()), ..blank() }
                    }
                }
                break;
            }
            item = &mut items[position];
        }
        Ok(())
    }
}
