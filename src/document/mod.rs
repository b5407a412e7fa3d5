//! A study as a tree of [`Item`]s, each of which knows its key and where it was written. Nothing here knows any physics.
//!
//! A file is parsed into the tree. Values from Rust or Python, and stored studies, are [`Literal`]s, which become
//! items directly. Then `use` and the overrides are applied, which gives a [`Document`].

mod arrays;
mod bundled;
mod constants;
mod families;
mod family_list;
mod files;
mod inheritance;
mod item;
mod literal;
mod migration;
mod numbers;
mod overrides;
mod parse;
mod recipe;
mod sequences;
mod source;
mod write;

use std::path::PathBuf;
use std::sync::Arc;

pub use arrays::{ARRAY_MARK, Arrays, NamedColumns};
pub use bundled::{BUNDLED, bundled, question};
pub use constants::{Constants, constant};
pub use families::{Expanded, expand_families};
pub use family_list::{Family, families};
pub use files::{Files, MAX_TEXT_BYTES, Rewrite, file_label};
pub use item::{Item, Provenance, Value, joined};
pub use literal::Literal;
pub use overrides::{Override, key_parts};
pub use recipe::{Packed, Recipe};
pub use sequences::Sequences;
pub use source::{Place, Source};
pub use write::{to_inline_toml, to_toml};

use crate::error::Result;
use crate::formats::pictures::is_picture;

/// The name of a study that has no file.
const UNNAMED: &str = "study";

/// Where a study comes from. Without a file of its own, its paths are relative to the current folder.
#[derive(Clone)]
pub enum Origin {
    /// A path, or else the name of a bundled study.
    Named(PathBuf),
    /// The same, named by a program.
    Opened(PathBuf),
    Text(String),
    /// A table of sections, from a program.
    Built(Literal),
    /// A stored study. It can read no file but those stored with it.
    Recipe(Recipe),
    /// Another text in place of a study's own. It can read no file but those that the study has.
    Edited {
        name: String,
        source: Source,
        files: Files,
    },
}

/// A study with its `use` and its overrides applied. Its families are not yet expanded.
pub struct Document {
    /// What its output files are called by default.
    pub name: String,
    /// The table of sections.
    pub root: Item,
    pub files: Files,
    /// The parameters that a program's overrides added to the study.
    pub added_parameters: Vec<String>,
}

impl Document {
    pub fn new(name: String, root: Item, files: Files) -> Self {
        Self { name, root, files, added_parameters: Vec::new() }
    }

    pub fn open(origin: &Origin, overrides: &[Override]) -> Result<Self> {
        let mut document = Self::load(origin)?.resolve(overrides)?;
        if matches!(origin, Origin::Opened(_) | Origin::Built(_)) {
            document.root.forget_bundled_places();
        }
        Ok(document)
    }

    /// Any bytes as a study, which can read no file but the one that `key = "file"` names.
    #[cfg(feature = "internals")]
    pub fn confined(study: &[u8], key: &str, file: &[u8]) -> Result<Self> {
        let mut files = Files::closed([(file_label(key, "file"), file.to_vec().into())].into());
        let root = parse::study(Source::decode(UNNAMED.as_ref(), study, &mut files.warnings)?)?;
        Self::new(UNNAMED.to_owned(), root, files).resolve(&[])
    }

    fn load(origin: &Origin) -> Result<Self> {
        let built =
            |name: &str, sections: &Literal| Item::built_root(Arc::new(Source::unsaved(name, "")), sections);
        Ok(match origin {
            Origin::Named(path) | Origin::Opened(path) => {
                let mut files = Files::default();
                let root = parse::study(files.study(path, &path.display().to_string())?)?;
                // The usual outputs of a picture's study must not replace that picture.
                let suffix = if is_picture(path) { "-again" } else { "" };
                Self::new(
                    format!("{}{suffix}", path.file_stem().unwrap_or_default().to_string_lossy()),
                    root,
                    files,
                )
            }
            Origin::Text(text) => {
                Self::new(UNNAMED.to_owned(), parse::study(Source::unsaved(UNNAMED, text))?, Files::default())
            }
            Origin::Built(sections) => {
                Self::new(UNNAMED.to_owned(), built(UNNAMED, sections)?, Files::default())
            }
            Origin::Recipe(recipe) => {
                let root = built(&recipe.name, &Literal::from_json(&recipe.study)?)?;
                Self::new(recipe.name.clone(), root, Files::closed(recipe.files.clone()))
            }
            Origin::Edited { name, source, files } => {
                Self::new(name.clone(), parse::study(source.clone())?, files.clone())
            }
        })
    }

    /// An override of `system.use` chooses the study to build on. All others act on the merged study.
    fn resolve(mut self, overrides: &[Override]) -> Result<Self> {
        for change in overrides.iter().filter(|change| change.is_of_use()) {
            change.apply(&mut self.root)?;
        }
        inheritance::inherit(&mut self.root, &mut self.files)?;
        self.overridden(overrides.iter().filter(|change| !change.is_of_use()))
    }

    /// Applies overrides in their order.
    pub fn overridden<'o>(mut self, overrides: impl IntoIterator<Item = &'o Override>) -> Result<Self> {
        for change in overrides {
            if let Override::Store { label, bytes } = change {
                self.files.contents.insert(label.clone(), bytes.clone());
                continue;
            }
            let count = self.root.section("parameters").map_or(0, <[Item]>::len);
            change.apply(&mut self.root)?;
            // A new entry goes to the end of its table.
            for item in self.root.section("parameters").unwrap_or_default().iter().skip(count) {
                if matches!(change, Override::Put { .. })
                    || overrides::may_be_link_draw(&self.root, &item.name)
                {
                    self.added_parameters.push(item.name.clone());
                }
            }
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests;
