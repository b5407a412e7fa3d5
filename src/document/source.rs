//! A text that a study is read from, and messages that point into it.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::error::{Error, Result};
use crate::formats::FormatError;
use crate::formats::text::{self, REPLACEMENT, REPLACEMENT_ADVICE};
use crate::terminal::width;

/// How many characters of a long line are shown before a mistake, and marked in it.
const MAX_CONTEXT: usize = 60;

#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
    /// The file that it was read from, if any.
    pub path: Option<PathBuf>,
    /// The position of each line feed, found for the first message. A long study may have a warning on every line.
    pub(super) line_feeds: OnceLock<Vec<usize>>,
}

impl Source {
    pub fn unsaved(name: &str, text: &str) -> Self {
        Self { name: name.to_owned(), text: text.to_owned(), path: None, line_feeds: OnceLock::new() }
    }

    /// Another text in the same place, so that its paths lead to the same files.
    pub fn with_text(&self, text: &str) -> Self {
        Self { path: self.path.clone(), ..Self::unsaved(&self.name, text) }
    }

    /// Where a path that is written in this text leads. A study saved on Windows may hold backslashes.
    pub fn beside(&self, written: &str) -> PathBuf {
        let folder = self.path.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        let exact = folder.join(written);
        let portable = folder.join(written.replace('\\', "/"));
        if !exact.exists() && portable.exists() { portable } else { exact }
    }

    /// A byte that is not UTF-8 gets a warning here, and an error where a name or a number holds it.
    pub fn decode(path: &Path, bytes: &[u8], warnings: &mut Vec<String>) -> Result<Self> {
        let name = path.display().to_string();
        let source = Self {
            name,
            path: Some(path.to_owned()),
            text: text::decode(bytes),
            line_feeds: OnceLock::new(),
        };
        if let Err(error) = text::refuse_nul(&source.text) {
            return Err(Arc::new(source).located(error));
        }
        if let Some((before, _)) = source.text.split_once(REPLACEMENT) {
            let line = before.matches('\n').count() + 1;
            let name = &source.name;
            warnings.push(format!("{name}:{line}: a byte that is not UTF-8 was read as {REPLACEMENT}"));
        }
        Ok(source)
    }

    pub fn located(self: &Arc<Self>, error: FormatError) -> Error {
        Place { source: self.clone(), span: error.span }.error(&error.message)
    }
}

#[derive(Clone, Debug)]
pub struct Place {
    pub source: Arc<Source>,
    pub span: Range<usize>,
}

impl Place {
    pub fn line(&self) -> usize {
        let Source { text, line_feeds, .. } = &*self.source;
        let line_feeds = line_feeds.get_or_init(|| text.match_indices('\n').map(|(at, _)| at).collect());
        line_feeds.partition_point(|&at| at < self.span.start) + 1
    }

    /// The start of the span, or the nearest boundary between characters before it.
    fn start(&self) -> usize {
        let text = &self.source.text;
        (0..=self.span.start.min(text.len())).rfind(|&at| text.is_char_boundary(at)).unwrap_or(0)
    }

    /// The part of its line before the place, and the rest of that line.
    fn split_line(&self) -> (&str, &str) {
        let (before, after) = self.source.text.split_at(self.start());
        (before.rsplit('\n').next().unwrap_or(""), after.split('\n').next().unwrap_or(""))
    }

    /// Its line, and below that a mark under the place.
    pub(super) fn excerpt(&self) -> String {
        let (before, after) = self.split_line();
        let hidden = before.chars().count().saturating_sub(MAX_CONTEXT);
        let before: String = before.chars().skip(hidden).collect();
        let after: String = after.trim_end_matches('\r').chars().take(MAX_CONTEXT + 20).collect();
        let in_span = after.char_indices().take_while(|&(at, _)| at < self.span.len());
        let marked: String = in_span.take(MAX_CONTEXT).map(|(_, c)| c).collect();
        let [before, after, marked] = [before, after, marked].map(|text| text.replace('\t', " "));
        format!(
            "    {before}{after}\n    {}{}",
            " ".repeat(width(&before)),
            "^".repeat(width(&marked).max(1))
        )
    }

    /// The message after the file, line and column, above the excerpt.
    pub fn describe(&self, message: &str) -> String {
        let column = self.split_line().0.chars().count() + 1;
        let excerpt = self.excerpt();
        let is_garbled = message.contains(REPLACEMENT) || excerpt.contains(REPLACEMENT);
        let advice = if is_garbled { format!(" ({REPLACEMENT_ADVICE})") } else { String::new() };
        format!("{}:{}:{column}: {message}{advice}\n{excerpt}", self.source.name, self.line())
    }

    pub fn error(&self, message: &str) -> Error {
        Error::Input(self.describe(message))
    }

    /// The place of some bytes of the string that is written here, with its quotes and escapes.
    pub(super) fn within(&self, string: &str, span: &Range<usize>) -> Place {
        let written = self.source.text.get(self.span.clone()).unwrap_or("");
        // Without escapes the string stands there as it is. With them, the whole will do.
        match written.find(string) {
            Some(offset) if !string.is_empty() => {
                let start = self.span.start + offset;
                Place { source: self.source.clone(), span: start + span.start..start + span.end }
            }
            _ => self.clone(),
        }
    }
}
