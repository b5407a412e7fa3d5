//! A study as the explorer was given it, and the file that its text may be saved to.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use crate::document::{Files, MAX_TEXT_BYTES, Origin, Source, bundled};
use crate::error::{Error, Result};
use crate::formats::PendingFile;
use crate::formats::pictures::is_picture;
use crate::formats::text::decode;
use crate::study::Study;

pub struct Original {
    pub study: Arc<Study>,
    /// What the editor starts with.
    pub text: String,
    pub file: Option<StudyFile>,
}

pub struct StudyFile {
    /// As the user named it.
    pub name: String,
    path: PathBuf,
    /// Held while it is compared and replaced, since two pages may save at once.
    saving: Mutex<()>,
}

impl Original {
    pub fn new(study: Arc<Study>) -> Self {
        let source = study.source().clone();
        // With overrides, or from a program, the study is no longer what its text says.
        let is_as_written =
            study.read_edited(&source.text, &[]).is_ok_and(|read| read.recipe.study == study.recipe.study);
        if is_as_written {
            Self { study, text: source.text.clone(), file: StudyFile::of(&source) }
        } else {
            Self { text: study.to_toml(), study, file: None }
        }
    }

    /// A file of that name plays no part.
    pub fn bundled(name: &str) -> Result<Self> {
        let text = bundled(name)
            .map_err(|hint| Error::Input(format!("there is no bundled study `{name}`{hint}")))?;
        let files = Files { is_confined: true, ..Files::default() };
        let origin = Origin::Edited { name: name.to_owned(), source: Source::unsaved(name, text), files };
        let study = Arc::new(Study::read(&origin, &[], Default::default())?);
        Ok(Self { study, text: text.to_owned(), file: None })
    }
}

/// What the page keeps in place of a whole text, to tell later whether the file still has that.
pub fn checksum(text: &str) -> u32 {
    crc32fast::hash(text.as_bytes())
}

impl StudyFile {
    fn of(source: &Source) -> Option<Self> {
        let path = std::path::absolute(source.path.as_ref().filter(|path| !is_picture(path))?).ok()?;
        let file = Self { name: source.name.clone(), path, saving: Mutex::default() };
        (file.text()? == source.text).then_some(file)
    }

    /// `None` unless it is a plain file of UTF-8 text, since saving would spoil any other.
    fn written(&self) -> Option<String> {
        self.path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_TEXT_BYTES)?;
        std::fs::read_to_string(&self.path).ok()
    }

    /// What it holds now.
    pub fn text(&self) -> Option<String> {
        self.written().map(|written| decode(written.as_bytes()))
    }

    /// `base` is the checksum of the text that the edit began from. The file keeps its kind of line ending.
    pub fn save(&self, text: &str, base: u32) -> Result<()> {
        let _saving = self.saving.lock().unwrap_or_else(PoisonError::into_inner);
        let written = self.written().unwrap_or_default();
        if self.path.exists() && checksum(&decode(written.as_bytes())) != base {
            return Err(Error::Input(format!(
                "{} has changed since this edit began, so it was not replaced: download the text, or revert to the file",
                self.name
            )));
        }
        let ending = if written.contains("\r\n") { "\r\n" } else { "\n" };
        let mut file = PendingFile::create(&self.path)?;
        file.write(text.replace('\n', ending).as_bytes())?;
        PendingFile::publish(vec![file]).map(drop)
    }
}
