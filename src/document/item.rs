//! One value of a study, with its key and its location; and the messages that point to it.

use std::path::PathBuf;
use std::sync::Arc;

use super::numbers::{MIN_NUMBERS, Numbers};
use super::{Literal, Place, Source};
use crate::error::{Error, Result};
use crate::expr::{Graph, Resolver, Scope, Syntax, TextError, Typed, normalize, parse};
use crate::hint::Hint;

#[derive(Clone, Debug)]
pub enum Value {
    Bool(bool),
    /// Always finite.
    Number(f64),
    Text(String),
    Array(Vec<Item>),
    /// A long array of plain numbers. Readers see it as any other array.
    Numbers(Numbers),
    Table(Vec<Item>),
}

/// How an item came into its study.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Provenance {
    Own,
    /// An entry of a section of the study that `use` names.
    Inherited,
    Override,
}

#[derive(Clone, Debug)]
pub(super) enum Location {
    /// In a file or a flag.
    Written { key: Place, value: Place },
    /// A program gave it to this study as a value, so only its key says where it is.
    Built(Arc<Source>),
}

#[derive(Clone, Debug)]
pub struct Item {
    /// The dotted path to it, such as `system.particles[2].mass`.
    pub key: String,
    /// The last name in that path.
    pub name: String,
    pub value: Value,
    /// The counters of the families that it is a member of, with their values.
    pub counters: Vec<(String, i64)>,
    pub provenance: Provenance,
    pub(super) location: Location,
}

pub fn joined(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.to_owned() } else { format!("{parent}.{name}") }
}

/// The key of an array's item. `position` counts from 0, and keys from 1.
pub(super) fn numbered(array: &str, position: usize) -> String {
    format!("{array}[{}]", position + 1)
}

/// Making items.
impl Item {
    pub(super) fn at(location: Location, key: String, name: &str, value: Value) -> Self {
        Self {
            key,
            name: name.to_owned(),
            value,
            counters: Vec::new(),
            provenance: Provenance::Own,
            location,
        }
    }

    /// An item whose key and value are both at one place in a text.
    pub fn new(key: String, name: &str, place: Place, value: Value) -> Self {
        Self::at(Location::Written { key: place.clone(), value: place }, key, name, value)
    }

    pub(super) fn from_literal(
        location: &Location,
        key: String,
        name: &str,
        literal: &Literal,
    ) -> Result<Self> {
        let value = match literal {
            Literal::Bool(truth) => Value::Bool(*truth),
            Literal::Number(number) if number.is_finite() => Value::Number(*number),
            Literal::Number(number) => {
                return Err(Error::Input(format!("`{key}` holds {number}: expected a finite number")));
            }
            Literal::Text(text) => Value::Text(text.clone()),
            Literal::Array(literals)
                if literals.len() >= MIN_NUMBERS && literals.iter().all(|item| item.finite().is_some()) =>
            {
                Value::Numbers(Numbers::new(
                    literals.iter().filter_map(Literal::finite).collect(),
                    Vec::new(),
                ))
            }
            Literal::Array(literals) => {
                let mut items = Vec::new();
                for (position, literal) in literals.iter().enumerate() {
                    items.push(Self::from_literal(location, numbered(&key, position), name, literal)?);
                }
                Value::Array(items)
            }
            Literal::Table(literals) => {
                let mut entries = Vec::new();
                for (name, literal) in literals {
                    let name = normalize(name);
                    entries.push(Self::from_literal(location, joined(&key, &name), &name, literal)?);
                }
                Value::Table(entries)
            }
        };
        Ok(Self::at(location.clone(), key, name, value))
    }

    pub(super) fn built_root(study: Arc<Source>, sections: &Literal) -> Result<Self> {
        Self::from_literal(&Location::Built(study), String::new(), "", sections)
    }

    /// An argument that a program gives beside this study. Messages about it name only `key`.
    pub fn argument(&self, key: &str, literal: &Literal) -> Result<Self> {
        Self::from_literal(&Location::Built(self.source().clone()), key.to_owned(), key, literal)
    }

    /// Has messages about the items of bundled studies name only their keys, since a program's author never sees that text.
    pub(super) fn forget_bundled_places(&mut self) {
        if self.source().path.is_none() {
            self.location = Location::Built(self.source().clone());
        }
        if let Value::Table(items) | Value::Array(items) = &mut self.value {
            for item in items {
                item.forget_bundled_places();
            }
        }
    }

    pub fn to_literal(&self) -> Literal {
        match &self.value {
            Value::Bool(truth) => Literal::Bool(*truth),
            Value::Number(number) => Literal::Number(*number),
            Value::Text(text) => Literal::Text(text.clone()),
            Value::Array(items) => Literal::Array(items.iter().map(Item::to_literal).collect()),
            Value::Numbers(numbers) => {
                Literal::Array(numbers.values.iter().copied().map(Literal::Number).collect())
            }
            Value::Table(entries) => {
                Literal::Table(entries.iter().map(|entry| (entry.name.clone(), entry.to_literal())).collect())
            }
        }
    }

    /// The same item with another value. Messages about that still point here.
    pub fn with_value(&self, value: Value) -> Self {
        Self {
            counters: self.counters.clone(),
            provenance: self.provenance,
            ..Self::at(self.location.clone(), self.key.clone(), &self.name, value)
        }
    }

    /// Removes a table's entry, and returns it.
    pub(super) fn take(&mut self, name: &str) -> Option<Item> {
        let Value::Table(entries) = &mut self.value else { return None };
        let position = entries.iter().position(|entry| entry.name == name)?;
        Some(entries.remove(position))
    }

    /// Sets `section.name` of a study, in place of the first entry that `is_replaced` accepts, which it returns.
    /// Messages about the new entry point to `cause` if there is one, and else name only its key.
    pub fn restate(
        &mut self,
        section: &str,
        name: &str,
        value: &Literal,
        cause: Option<&Item>,
        is_replaced: impl Fn(&Item) -> bool,
    ) -> Result<Option<Item>> {
        let location = match cause {
            Some(item) => item.location.clone(),
            None => Location::Built(self.source().clone()),
        };
        let entry = Self::from_literal(&location, joined(section, name), name, value)?;
        let entries = self.section_mut(section, location)?;
        if let Some(old) = entries.iter_mut().find(|item| is_replaced(item)) {
            return Ok(Some(std::mem::replace(old, entry)));
        }
        entries.push(entry);
        Ok(None)
    }

    /// Adds a section to a study that has none of its name.
    pub fn add_section(&mut self, name: &str, value: &Literal) -> Result<()> {
        let section =
            Self::from_literal(&Location::Built(self.source().clone()), name.to_owned(), name, value)?;
        self.entries_mut()?.push(section);
        Ok(())
    }

    /// Adds an entry to a section of a study, unless that has one of its name.
    pub fn add_default(&mut self, section: &str, entry: &Item) -> Result<()> {
        let entries = self.section_mut(section, entry.location.clone())?;
        if entries.iter().all(|stated| stated.name != entry.name) {
            entries.push(entry.clone());
        }
        Ok(())
    }

    /// The entries of a study's section. If that is missing, it is added at `location`.
    fn section_mut(&mut self, section: &str, location: Location) -> Result<&mut Vec<Item>> {
        let sections = self.entries_mut()?;
        let position = sections.iter().position(|item| item.name == section).unwrap_or(sections.len());
        if position == sections.len() {
            sections.push(Self::at(location, section.to_owned(), section, Value::Table(Vec::new())));
        }
        sections[position].entries_mut()
    }

    pub(super) fn entries_mut(&mut self) -> Result<&mut Vec<Item>> {
        self.entries()?;
        let Value::Table(entries) = &mut self.value else { unreachable!("`entries` accepts only a table") };
        Ok(entries)
    }
}

/// Messages.
impl Item {
    /// The text that it was written in, or the study that a program gave it to.
    pub fn source(&self) -> &Arc<Source> {
        match &self.location {
            Location::Written { value, .. } => &value.source,
            Location::Built(study) => study,
        }
    }

    /// The line of its key, if it was written in a text.
    pub fn line(&self) -> Option<usize> {
        match &self.location {
            Location::Written { key, .. } => Some(key.line()),
            Location::Built(_) => None,
        }
    }

    /// A message after the key, and before the counters' values.
    fn labelled(&self, message: &str) -> String {
        if self.key.is_empty() {
            return message.to_owned();
        }
        let named = self.counters.iter().filter(|(name, _)| !name.is_empty());
        let values: Vec<String> = named.map(|(name, value)| format!("{name} = {value}")).collect();
        if values.is_empty() {
            format!("{}: {message}", self.key)
        } else {
            format!("{}: {message} (for {})", self.key, values.join(", "))
        }
    }

    /// A message about its value, with its key and its place.
    pub fn describe(&self, message: &str) -> String {
        match &self.location {
            Location::Written { value, .. } => value.describe(&self.labelled(message)),
            Location::Built(_) => self.labelled(message),
        }
    }

    /// A message that names the item in its own words, with the place of the key.
    pub fn describe_key(&self, message: &str) -> String {
        match &self.location {
            Location::Written { key, .. } => key.describe(message),
            Location::Built(_) => self.labelled(message),
        }
    }

    pub fn error(&self, message: impl AsRef<str>) -> Error {
        Error::Input(self.describe(message.as_ref()))
    }

    /// A mistake in its key.
    pub fn key_error(&self, message: impl AsRef<str>) -> Error {
        let message = format!("{}: {}", self.key, message.as_ref());
        match &self.location {
            Location::Written { key, .. } => key.error(&message),
            Location::Built(_) => Error::Input(message),
        }
    }

    /// A mistake inside its text.
    pub fn located(&self, error: &TextError) -> Error {
        let text = self.text().unwrap_or("");
        match &self.location {
            Location::Written { value, .. } => {
                value.within(text, &error.span).error(&self.labelled(&error.message))
            }
            Location::Built(_) => self.quoting(text, error),
        }
    }

    /// A mistake inside its name, which may be a family or a function's signature.
    pub fn located_in_key(&self, error: &TextError) -> Error {
        match &self.location {
            Location::Written { key, .. } => {
                key.within(&self.name, &error.span).error(&self.labelled(&error.message))
            }
            Location::Built(_) => self.quoting(&self.name, error),
        }
    }

    fn quoting(&self, text: &str, error: &TextError) -> Error {
        let place = Place { source: Arc::new(Source::unsaved(&self.key, text)), span: error.span.clone() };
        Error::Input(format!("{}\n{}", self.labelled(&error.message), place.excerpt()))
    }

    pub fn expected(&self, wanted: &str) -> Error {
        let found = match &self.value {
            Value::Bool(truth) => truth.to_string(),
            Value::Number(number) => number.to_string(),
            Value::Text(text) => format!("{:?}", text.chars().take(40).collect::<String>()),
            Value::Array(items) => format!("an array of {}", items.len()),
            Value::Numbers(numbers) => format!("an array of {}", numbers.values.len()),
            Value::Table(_) => "a table".to_owned(),
        };
        self.error(format!("expected {wanted}, found {found}"))
    }
}

/// Reading. A value of the wrong kind gives a located error.
impl Item {
    pub fn is_table(&self) -> bool {
        matches!(self.value, Value::Table(_))
    }

    pub fn is_array(&self) -> bool {
        matches!(self.value, Value::Array(_) | Value::Numbers(_))
    }

    pub fn is_text(&self, wanted: &str) -> bool {
        matches!(&self.value, Value::Text(text) if text == wanted)
    }

    pub fn entries(&self) -> Result<&[Item]> {
        if let Value::Table(entries) = &self.value { Ok(entries) } else { Err(self.expected("a table")) }
    }

    pub fn array(&self) -> Result<&[Item]> {
        if self.is_array() { Ok(self.one_or_many()) } else { Err(self.expected("an array in [ ]")) }
    }

    /// Reads an array as numbers. Only what is not a plain number is given to `evaluate`.
    pub fn numbers(&self, evaluate: impl Fn(&Item) -> Result<f64>) -> Result<Vec<f64>> {
        // Adding zero turns -0 into 0, as an expression does.
        if let Value::Numbers(numbers) = &self.value {
            return Ok(numbers.values.iter().map(|number| number + 0.0).collect());
        }
        let read = |item: &Item| {
            if let Value::Number(number) = item.value { Ok(number + 0.0) } else { evaluate(item) }
        };
        self.array()?.iter().map(read).collect()
    }

    /// An array's items, or the item by itself.
    pub fn one_or_many(&self) -> &[Item] {
        match &self.value {
            Value::Array(items) => items,
            Value::Numbers(numbers) => numbers.items(self),
            _ => std::slice::from_ref(self),
        }
    }

    pub fn text(&self) -> Result<&str> {
        if let Value::Text(text) = &self.value { Ok(text) } else { Err(self.expected("a string in quotes")) }
    }

    /// Its text as a path, which is relative to the study that holds it.
    pub fn path(&self) -> Result<PathBuf> {
        Ok(self.source().beside(self.text()?))
    }

    pub fn syntax(&self) -> Result<Syntax> {
        match &self.value {
            Value::Number(number) => Ok(Syntax::number(*number)),
            Value::Text(text) => parse(text).map_err(|error| self.located(&error)),
            _ => Err(self.expected("a number, or an expression in quotes")),
        }
    }

    /// Resolves expressions with its counters in force.
    pub fn resolver<'a>(&self, graph: &'a Graph, scope: &'a dyn Scope) -> Resolver<'a> {
        let mut bindings = Vec::new();
        for (name, value) in &self.counters {
            bindings.push((name.clone(), Typed::number(graph.number(*value as f64))));
        }
        Resolver::new(graph, scope, bindings)
    }

    /// A table's entry. Anything but a table has none.
    pub fn get(&self, name: &str) -> Option<&Item> {
        let Value::Table(entries) = &self.value else { return None };
        entries.iter().find(|entry| entry.name == name)
    }

    /// Reads an entry, if it is there.
    pub fn optional<'i, T>(
        &'i self,
        name: &str,
        read: impl FnOnce(&'i Item) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(name).map(read).transpose()
    }

    pub fn require(&self, name: &str, example: &str) -> Result<&Item> {
        self.get(name).ok_or_else(|| self.error(format!("`{name}` is missing; add it, as in {example}")))
    }

    /// The items of an array that may be missing, or be one item by itself.
    pub fn list(&self, name: &str) -> &[Item] {
        self.get(name).map_or(&[], Item::one_or_many)
    }

    /// The entries of a table that may be missing.
    pub fn section(&self, name: &str) -> Result<&[Item]> {
        self.get(name).map_or(Ok(&[]), Item::entries)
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
            Some(Item { value: Value::Bool(truth), .. }) => Ok(*truth),
            Some(other) => Err(other.expected("true or false")),
        }
    }

    /// What its text stands for, in any case of letters.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        if let Value::Text(text) = &self.value
            && let Some(&(_, choice)) =
                choices.iter().find(|(name, _)| text.trim().eq_ignore_ascii_case(name))
        {
            return Ok(choice);
        }
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        Err(self.expected(&format!("one of {}", names.join(", "))))
    }

    /// The choice that an entry makes, or the default if the entry is missing.
    pub fn choice_or<T: Copy>(&self, name: &str, choices: &[(&str, T)], default: T) -> Result<T> {
        self.get(name).map_or(Ok(default), |item| item.choice(choices))
    }

    /// Refuses a table with any other key than these, since a misspelt key must not be ignored.
    pub fn allow(&self, known: &[&str]) -> Result<&Self> {
        let Some(unknown) = self.entries()?.iter().find(|entry| !known.contains(&entry.name.as_str())) else {
            return Ok(self);
        };
        let hint = Hint::nearest(&unknown.name, known).or_list("expected one of", known);
        let message = format!("unknown key `{}`{hint}", unknown.key);
        Err(match &unknown.location {
            Location::Written { key, .. } => key.error(&message),
            Location::Built(_) => Error::Input(message),
        })
    }
}
