//! A study as the explorer was given it, and the file that its text may be saved to.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use crate::document::{Files, Origin, Source, bundled};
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
    /// Its bytes when it was last read or written.
    known: Mutex<Vec<u8>>,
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

impl StudyFile {
    /// `None` unless it is a plain file of UTF-8 text, since saving would spoil any other.
    fn of(source: &Source) -> Option<Self> {
        let path = source.path.as_ref().filter(|path| path.is_file() && !is_picture(path))?;
        let bytes = std::fs::read(path).ok()?;
        let is_whole = str::from_utf8(&bytes).is_ok() && decode(&bytes) == source.text;
        let path = std::path::absolute(path).ok()?;
        is_whole.then(|| Self { name: source.name.clone(), path, known: Mutex::new(bytes) })
    }

    /// What it holds, unless another program has changed it.
    pub fn text(&self) -> String {
        decode(&self.known.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// `replaced` is what the page takes the file to hold; another page may have saved since. The file keeps its kind of
    /// line ending.
    pub fn save(&self, text: &str, replaced: &str) -> Result<()> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if decode(&known) != replaced || std::fs::read(&self.path).is_ok_and(|bytes| bytes != *known) {
            return Err(Error::Input(format!(
                "{} has changed since this page read it, so it was not replaced: download the text instead",
                self.name
            )));
        }
        let ending = if known.windows(2).any(|pair| pair == b"\r\n") { "\r\n" } else { "\n" };
        let bytes = text.replace("\r\n", "\n").replace('\n', ending).into_bytes();
        let mut file = PendingFile::create(&self.path)?;
        file.write(&bytes)?;
        PendingFile::publish(vec![file])?;
        *known = bytes;
        Ok(())
    }
}
