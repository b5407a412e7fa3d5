//! Text in which each character has a face, so that it can hold mathematics. A string is never read as markup.

use serde::Serialize;

/// More characters than a figure has room for. It bounds the work on a runaway label.
const MAX_CHARACTERS: usize = 400;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    #[default]
    Base,
    Subscript,
    Superscript,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Face {
    pub is_italic: bool,
    pub level: Level,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Label(pub(super) Vec<(char, Face)>);

impl Label {
    pub fn new(text: &str, face: Face) -> Self {
        let printable =
            |c: char| if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') { ' ' } else { c };
        Self(text.chars().map(|c| (printable(c), face)).collect()).bounded()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn then(mut self, more: impl Into<Self>) -> Self {
        self.0.extend(more.into().0);
        self.bounded()
    }

    pub fn joined(parts: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        let parts = parts.into_iter().filter(|part| !part.is_empty());
        parts.reduce(|all, part| all.then(separator).then(part)).unwrap_or_default()
    }

    /// The same at another level.
    pub fn at(mut self, level: Level) -> Self {
        for (_, face) in &mut self.0 {
            face.level = level;
        }
        self
    }

    pub fn has_scripts(&self) -> bool {
        self.0.iter().any(|(_, face)| face.level != Level::Base)
    }

    /// Its stretches of one face.
    pub fn spans(&self) -> Vec<(String, Face)> {
        let runs = self.0.chunk_by(|a, b| a.1 == b.1);
        runs.map(|run| (run.iter().map(|&(c, _)| c).collect(), run[0].1)).collect()
    }

    /// With this many characters from each end, since the end of a label often holds its unit.
    pub(super) fn shortened(&self, kept: usize) -> Self {
        Self([&self.0[..kept], &[('…', Face::default())], &self.0[self.0.len() - kept..]].concat())
    }

    fn bounded(self) -> Self {
        if self.0.len() > MAX_CHARACTERS { self.shortened(MAX_CHARACTERS / 2 - 1) } else { self }
    }
}

/// A count with the words that suit it.
pub fn counted(count: u64, one: &str, several: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { several })
}

impl From<&str> for Label {
    fn from(text: &str) -> Self {
        Self::new(text, Face::default())
    }
}

impl From<String> for Label {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}
