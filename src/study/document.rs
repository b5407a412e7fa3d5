//! A study as a tree in which every value knows its key and its place.

use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::source::{Place, Source};
use crate::error::{Error, Result};
use crate::expr::{Graph, Resolver, Scope, Syntax, TextError, Typed, normalize, parse};
use crate::hint::Hint;

#[derive(Clone, Debug)]
pub enum Value {
    Truth(bool),
    Number(f64),
    Text(String),
    Array(Vec<Item>),
    Table(Vec<Item>),
}

#[derive(Clone, Debug)]
pub struct Item {
    /// The dotted path to it, and that path's last part.
    pub key: String,
    pub name: String,
    pub key_place: Place,
    pub place: Place,
    pub value: Value,
    /// The counters of the families that it is a member of, with their values.
    pub counters: Vec<(String, i64)>,
    /// Whether it comes from the study named by `use`.
    pub is_inherited: bool,
}

pub fn joined(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.to_owned() } else { format!("{parent}.{name}") }
}

impl Item {
    pub fn new(key: String, name: &str, place: Place, value: Value) -> Self {
        let (name, key_place) = (name.to_owned(), place.clone());
        Self { key, name, key_place, place, value, counters: Vec::new(), is_inherited: false }
    }

    pub fn parse(source: Source) -> Result<Self> {
        let source = Arc::new(source);
        let place = |span| Place { source: source.clone(), span };
        let table = DeTable::parse(&source.text).map_err(|error| {
            let place = place(error.span().unwrap_or(0..0));
            place.error(&format!("{}{}", error.message().trim_end(), advice(&place, error.message())))
        })?;
        Self::convert(&Spanned::new(0..0, DeValue::Table(table.into_inner())), String::new(), "", place(0..0))
    }

    pub(super) fn convert(
        value: &Spanned<DeValue>,
        key: String,
        name: &str,
        key_place: Place,
    ) -> Result<Self> {
        let at = |span| Place { span, ..key_place.clone() };
        let place = at(value.span());
        let number = |parsed: Option<f64>| {
            parsed
                .filter(|x| x.is_finite())
                .map(Value::Number)
                .ok_or_else(|| place.error(&format!("{key}: expected a finite number")))
        };
        let value = match value.get_ref() {
            DeValue::Boolean(truth) => Value::Truth(*truth),
            DeValue::String(text) => Value::Text(text.to_string()),
            DeValue::Integer(whole) => {
                number(i128::from_str_radix(whole.as_str(), whole.radix()).ok().map(|n| n as f64))?
            }
            DeValue::Float(float) => number(float.as_str().parse().ok())?,
            DeValue::Datetime(_) => {
                return Err(place.error(&format!("{key}: expected a number, not a date or a time of day")));
            }
            DeValue::Array(items) => {
                let item = |(i, v): (usize, &Spanned<DeValue>)| {
                    Self::convert(v, format!("{key}[{}]", i + 1), name, at(v.span()))
                };
                Value::Array(items.iter().enumerate().map(item).collect::<Result<_>>()?)
            }
            DeValue::Table(table) => {
                let entry = |(k, v): (&Spanned<toml::de::DeString>, _)| {
                    let name = normalize(k.get_ref());
                    Self::convert(v, joined(&key, &name), &name, at(k.span()))
                };
                let mut entries: Vec<Item> = table.iter().map(entry).collect::<Result<_>>()?;
                entries.sort_by_key(|entry| entry.key_place.span.start);
                Value::Table(entries)
            }
        };
        Ok(Self { key_place, ..Self::new(key, name, place, value) })
    }

    /// A message after the key, and before the counters' values.
    fn labelled(&self, message: &str) -> String {
        let named = self.counters.iter().filter(|(name, _)| !name.is_empty());
        let values: Vec<String> = named.map(|(name, value)| format!("{name} = {value}")).collect();
        let which = if values.is_empty() { String::new() } else { format!(" (for {})", values.join(", ")) };
        if self.key.is_empty() { message.to_owned() } else { format!("{}: {message}{which}", self.key) }
    }

    pub fn describe(&self, message: &str) -> String {
        self.place.describe(&self.labelled(message))
    }

    /// A mistake inside its text.
    pub fn located(&self, error: &TextError) -> Error {
        self.place.within(self.text().unwrap_or(""), &error.span).error(&self.labelled(&error.message))
    }

    pub fn located_in_key(&self, error: &TextError) -> Error {
        self.key_place.within(&self.name, &error.span).error(&self.labelled(&error.message))
    }

    /// Resolves expressions with its counters in force.
    pub fn resolver<'a>(&self, graph: &'a Graph, scope: &'a dyn Scope) -> Resolver<'a> {
        let binding =
            |(name, value): &(String, i64)| (name.clone(), Typed::number(graph.number(*value as f64)));
        Resolver::new(graph, scope, self.counters.iter().map(binding).collect())
    }

    pub fn syntax(&self) -> Result<Syntax> {
        match &self.value {
            Value::Number(number) => Ok(Syntax::number(*number)),
            Value::Text(text) => parse(text).map_err(|error| self.located(&error)),
            _ => Err(self.expected("a number, or an expression in quotes")),
        }
    }

    pub fn error(&self, message: impl AsRef<str>) -> Error {
        Error::Input(self.describe(message.as_ref()))
    }

    pub fn expected(&self, wanted: &str) -> Error {
        let found = match &self.value {
            Value::Truth(truth) => truth.to_string(),
            Value::Number(number) => number.to_string(),
            Value::Text(text) => format!("{:?}", text.chars().take(40).collect::<String>()),
            Value::Array(items) => format!("an array of {}", items.len()),
            Value::Table(_) => "a table".to_owned(),
        };
        self.error(format!("expected {wanted}, found {found}"))
    }

    pub fn entries(&self) -> Result<&[Item]> {
        if let Value::Table(entries) = &self.value { Ok(entries) } else { Err(self.expected("a table")) }
    }

    pub fn array(&self) -> Result<&[Item]> {
        if let Value::Array(items) = &self.value { Ok(items) } else { Err(self.expected("an array in [ ]")) }
    }

    /// An array's items, or the item by itself.
    pub fn one_or_many(&self) -> &[Item] {
        self.array().unwrap_or(std::slice::from_ref(self))
    }

    pub fn text(&self) -> Result<&str> {
        if let Value::Text(text) = &self.value { Ok(text) } else { Err(self.expected("a string in quotes")) }
    }

    pub fn get(&self, name: &str) -> Option<&Item> {
        self.entries().ok()?.iter().find(|entry| entry.name == name)
    }

    /// The items of an array that may be missing, or be one item by itself.
    pub fn list(&self, name: &str) -> &[Item] {
        self.get(name).map_or(&[], Item::one_or_many)
    }

    /// The entries of a table that may be missing.
    pub fn section(&self, name: &str) -> Result<&[Item]> {
        self.get(name).map_or(Ok(&[]), Item::entries)
    }

    pub fn require(&self, name: &str, example: &str) -> Result<&Item> {
        self.get(name).ok_or_else(|| self.error(format!("`{name}` is missing; add it, as in {example}")))
    }

    /// The one entry of a table that is among `keys`.
    pub fn exactly_one(&self, keys: &[&str]) -> Result<&Item> {
        match keys.iter().filter_map(|key| self.get(key)).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            _ => Err(self.error(format!("expected exactly one of {}", keys.join(", ")))),
        }
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool> {
        match self.get(name) {
            None => Ok(default),
            Some(Item { value: Value::Truth(truth), .. }) => Ok(*truth),
            Some(other) => Err(other.expected("true or false")),
        }
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let found = choices
            .iter()
            .find(|(name, _)| self.text().is_ok_and(|text| text.trim().eq_ignore_ascii_case(name)));
        let names = || choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        found.map(|&(_, choice)| choice).ok_or_else(|| self.expected(&format!("one of {}", names())))
    }

    /// A misspelt key must not be ignored.
    pub fn allow(&self, known: &[&str]) -> Result<&Self> {
        let Some(unknown) = self.entries()?.iter().find(|entry| !known.contains(&entry.name.as_str())) else {
            return Ok(self);
        };
        let hint = Hint::nearest(&unknown.name, known).or_list("expected one of", known);
        Err(unknown.key_place.error(&format!("unknown key `{}`{hint}", unknown.key)))
    }

    pub fn to_json(&self) -> serde_json::Value {
        match &self.value {
            Value::Truth(truth) => (*truth).into(),
            Value::Number(number) if number.fract() == 0.0 && number.abs() < 1e15 => (*number as i64).into(),
            Value::Number(number) => (*number).into(),
            Value::Text(text) => text.as_str().into(),
            Value::Array(items) => items.iter().map(Item::to_json).collect(),
            Value::Table(entries) => {
                serde_json::Value::Object(entries.iter().map(|e| (e.name.clone(), e.to_json())).collect())
            }
        }
    }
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
