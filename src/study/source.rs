//! A study's text, and errors that point into it.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::bundled;
use super::files::{Files, LARGEST_FILE};
use crate::error::{Error, Result};
use crate::formats::FormatError;
use crate::formats::text::{self, REPLACEMENT, REPLACEMENT_ADVICE};

/// How much of a long line is shown on each side of a mistake.
const CONTEXT: usize = 60;

#[derive(Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
    /// The file that it was read from, if any.
    pub path: Option<PathBuf>,
}

impl Source {
    pub fn unsaved(name: &str, text: &str) -> Self {
        Self { name: name.to_owned(), text: text.to_owned(), path: None }
    }

    /// A study by its path or, if there is no such file, by the name that it is bundled under.
    pub fn find(path: &Path, name: &str, files: &mut Files) -> Result<Self> {
        match bundled(name) {
            Ok(text) if !path.is_file() => Ok(Self::unsaved(name, text)),
            Err(hint) if !path.exists() => {
                Err(Error::Input(format!("there is no file or bundled study `{}`{hint}", path.display())))
            }
            _ => Self::decode(path, &files.read(path, LARGEST_FILE)?, &mut files.warnings),
        }
    }

    /// Where a path that is written in this text leads. A study saved on Windows may hold backslashes.
    pub fn beside(&self, written: &str) -> PathBuf {
        let folder = self.path.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        let (exact, portable) = (folder.join(written), folder.join(written.replace('\\', "/")));
        if !exact.exists() && portable.exists() { portable } else { exact }
    }

    /// A byte that is not UTF-8 gets a warning here, and an error where a name or a number holds it.
    pub fn decode(path: &Path, bytes: &[u8], warnings: &mut Vec<String>) -> Result<Self> {
        let name = path.display().to_string();
        let source = Self { name, path: Some(path.to_owned()), text: text::decode(bytes) };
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
        self.around().0.matches('\n').count() + 1
    }

    /// The text before the place, and from it on.
    fn around(&self) -> (&str, &str) {
        let text = &self.source.text;
        text.split_at(
            (0..=self.span.start.min(text.len())).rfind(|&at| text.is_char_boundary(at)).unwrap_or(0),
        )
    }

    /// The message after the file, line and column, above the line itself with the place marked.
    pub fn describe(&self, message: &str) -> String {
        let (before, after) = self.around();
        let left: Vec<char> = before.rsplit('\n').next().unwrap_or("").chars().collect();
        let right = after.split('\n').next().unwrap_or("");
        let printable = |c: char| if c.is_control() { ' ' } else { c };
        let shown_left = &left[left.len().saturating_sub(CONTEXT)..];
        let shown: String =
            shown_left.iter().copied().chain(right.chars().take(CONTEXT + 20)).map(printable).collect();
        let width =
            right.char_indices().take_while(|&(at, _)| at < self.span.len()).count().clamp(1, CONTEXT);
        let (name, line, column) = (&self.source.name, self.line(), left.len() + 1);
        let is_garbled = message.contains(REPLACEMENT) || shown.contains(REPLACEMENT);
        let advice = if is_garbled { format!(" ({REPLACEMENT_ADVICE})") } else { String::new() };
        format!(
            "{name}:{line}:{column}: {message}{advice}\n    {shown}\n    {}{}",
            " ".repeat(shown_left.len()),
            "^".repeat(width)
        )
    }

    pub fn error(&self, message: &str) -> Error {
        Error::Input(self.describe(message))
    }

    /// The place of some bytes of the string that is written here, with its quotes and escapes.
    pub fn within(&self, string: &str, span: &Range<usize>) -> Place {
        let written = self.source.text.get(self.span.clone()).unwrap_or("");
        // Without escapes the string stands there as it is. With them, the whole will do.
        match written.find(string).filter(|_| !string.is_empty()) {
            Some(at) => Place {
                span: self.span.start + at + span.start..self.span.start + at + span.end,
                ..self.clone()
            },
            None => self.clone(),
        }
    }
}
