//! What a folder's run is. It is written once, by the first job.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{cannot_write, write_whole};
use crate::error::{Error, Result};
use crate::study::Recipe;

const NAME: &str = "_manifest.json";
const FORMAT: u64 = 1;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    format: u64,
    version: String,
    name: String,
    /// As the devices serve it.
    pub precision: String,
    seed: u64,
    pub trajectories: u64,
    pub part_size: u64,
    /// Whether the parts come with their paths.
    pub paths: bool,
    pub warnings: Vec<String>,
    study: Value,
    /// The copy of each file that the study names.
    files: BTreeMap<String, String>,
    #[serde(skip)]
    contents: BTreeMap<String, bytes::Bytes>,
}

fn copy_name(bytes: &[u8]) -> String {
    format!("_inputs/{:08x}-{}", crc32fast::hash(bytes), bytes.len())
}

impl Manifest {
    pub fn new(study: &crate::study::Study, precision: &str, part_size: u64, paths: bool) -> Self {
        let (recipe, ensemble) = (study.whole_recipe(), &study.problem.ensemble);
        Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            name: recipe.name,
            precision: precision.to_owned(),
            seed: ensemble.seed,
            trajectories: ensemble.trajectories(),
            part_size,
            paths,
            warnings: study.warnings.clone(),
            study: recipe.study,
            files: recipe.files.iter().map(|(label, bytes)| (label.clone(), copy_name(bytes))).collect(),
            contents: recipe.files,
        }
    }

    pub fn recipe(&self) -> Recipe {
        // The name goes into the names of files.
        let name =
            Path::new(&self.name).file_name().unwrap_or("study".as_ref()).to_string_lossy().into_owned();
        Recipe { name, study: self.study.clone(), files: self.contents.clone() }
    }

    /// Tells this run's parts and checks from those of another that were copied in or left behind.
    pub(super) fn digest(&self) -> u32 {
        let results: Vec<_> =
            self.study.as_object().into_iter().flatten().filter(|(name, _)| *name != "plot").collect();
        crc32fast::hash(json!([results, self.files, self.precision]).to_string().as_bytes())
    }

    pub fn exists(folder: &Path) -> bool {
        folder.join(NAME).exists()
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let refuse = |name: &str, why: &dyn std::fmt::Display| {
            Error::Input(format!("cannot open the run folder {}: {name}: {why}", folder.display()))
        };
        let bytes = std::fs::read(folder.join(NAME)).map_err(|why| refuse(NAME, &why))?;
        let json: Value = serde_json::from_slice(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes))
            .map_err(|why| refuse(NAME, &why))?;
        if let Some(format) = json["format"].as_u64().filter(|&format| format > FORMAT) {
            return Err(refuse(
                NAME,
                &format!("it has format {format}, from lagrangia {}; upgrade to open it", json["version"]),
            ));
        }
        let mut manifest: Self = serde_json::from_value(json).map_err(|why| refuse(NAME, &why))?;
        if !(1..=1 << 24).contains(&manifest.part_size) {
            return Err(refuse(NAME, &"`part_size` is impossible"));
        }
        for (label, name) in &manifest.files {
            let bytes =
                std::fs::read(folder.join("_inputs").join(Path::new(name).file_name().unwrap_or_default()))
                    .map_err(|why| refuse(name, &why))?;
            if copy_name(&bytes) != *name {
                return Err(refuse(name, &format!("this copy of {label} has been changed")));
            }
            manifest.contents.insert(label.clone(), bytes.into());
        }
        Ok(manifest)
    }

    pub(super) fn write_if_first(&self, folder: &Path, drafts: &Path) -> Result<()> {
        if Self::exists(folder) {
            return Ok(());
        }
        self.contents
            .values()
            .try_for_each(|bytes| write_whole(drafts, &folder.join(copy_name(bytes)), bytes))?;
        let write = || {
            let mut draft = tempfile::Builder::new()
                .prefix(".")
                .make_in(drafts, |path| std::fs::File::create_new(path))?;
            draft.write_all(format!("{:#}\n", json!(self)).as_bytes())?;
            draft.as_file().sync_all()?;
            draft
                .persist_noclobber(folder.join(NAME))
                .map(drop)
                .or_else(|why| if Self::exists(folder) { Ok(()) } else { Err(why.error) })
        };
        write().map_err(|why| cannot_write(folder, why))
    }

    /// Refuses a run whose rows would not belong with the folder's.
    pub(super) fn admit(&self, new: &Self, folder: &Path) -> Result<()> {
        let mut changes = self.recipe().changes(&new.recipe());
        if changes.is_empty() && self.precision != new.precision {
            changes.push(format!(
                "its device worked in {}, and this one would work in {}",
                self.precision, new.precision
            ));
        }
        match &changes[..] {
            [] => Ok(()),
            _ => Err(Error::Input(format!(
                "{} holds another run; use a new folder, or undo these changes:\n    {}",
                folder.display(),
                changes.join("\n    ")
            ))),
        }
    }
}
