//! What a folder's run is. It is written once, by the first job.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::schema::Schema;
use super::{WORK, draft_of};
use crate::document::Recipe;
use crate::ensemble::{NUMERICS, first_numerics};
use crate::error::{Error, Result};
use crate::formats::PendingFile;
use crate::measurements::Estimate;
use crate::precision::Precision;
use crate::problem::Problem;
use crate::study::{EarlierReading, READING, REDRAWN_SECTIONS, Settings, Study, first_reading};

const NAME: &str = "_manifest.json";
/// Raise it with any change that would make an older version misjudge a part: that version then refuses the folder.
/// Other columns and other numerics need no new format, since the manifest states them.
const FORMAT: u64 = 3;
const MAX_PART_SIZE: u64 = 1 << 24;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    format: u64,
    pub(super) version: String,
    /// The version of the numerics that the folder was started with. Each part states its own.
    #[serde(default = "first_numerics")]
    pub(super) numerics: u32,
    /// The version of the rules by which the study's text tables were read.
    #[serde(default = "first_reading")]
    reading: u32,
    name: String,
    /// As the devices serve it.
    pub(super) precision: String,
    /// What was chosen for the keys that the study leaves out. The first folders have none.
    #[serde(default)]
    solver: Option<Settings>,
    seed: u64,
    pub(super) trajectories: u64,
    pub part_size: u64,
    /// Whether the parts come with their paths.
    pub paths: bool,
    pub warnings: Vec<String>,
    study: Value,
    /// The copy of each file that the study names.
    files: BTreeMap<String, String>,
    /// `None` in format 1.
    pub(super) tables: Option<Schema>,
    /// What the study's fit found, which gives its trajectories their inputs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fit: Option<Estimate>,
    #[serde(skip)]
    contents: BTreeMap<String, bytes::Bytes>,
}

fn copy_name(bytes: &[u8]) -> String {
    format!("_inputs/{:08x}-{}", crc32fast::hash(bytes), bytes.len())
}

impl Manifest {
    /// `problem` is the study's as it is to run, with or without its paths.
    pub fn new(study: &Study, problem: &Problem, precision: Precision, part_size: u64) -> Self {
        let recipe = study.whole_recipe();
        let ensemble = &problem.ensemble;
        Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            numerics: NUMERICS,
            reading: READING,
            name: recipe.name,
            precision: precision.name().to_owned(),
            solver: study.settings.clone(),
            seed: ensemble.seed,
            trajectories: ensemble.trajectories(),
            part_size,
            paths: problem.saving.is_some(),
            warnings: study.warnings.clone(),
            study: recipe.study,
            files: recipe.files.iter().map(|(label, bytes)| (label.clone(), copy_name(bytes))).collect(),
            tables: Some(Schema::current(problem)),
            fit: study.estimate.as_deref().cloned(),
            contents: recipe.files,
        }
    }

    fn stored_recipe(&self) -> Recipe {
        // The name goes into the names of files.
        let name =
            Path::new(&self.name).file_name().unwrap_or("study".as_ref()).to_string_lossy().into_owned();
        Recipe { name, study: self.study.clone(), files: self.contents.clone() }
    }

    /// In the form that gives, by today's rules, the rows that the run began with.
    pub fn recipe(&self) -> Recipe {
        let recipe = self.stored_recipe();
        let recipe = if self.format == 1 { recipe.migrated_from_format_1() } else { recipe };
        recipe.migrated_from_reading(self.reading)
    }

    pub fn earlier_reading(&self) -> EarlierReading {
        if self.reading >= READING {
            return EarlierReading::default();
        }
        EarlierReading::between(&self.stored_recipe(), &self.recipe())
    }

    pub fn settings(&self) -> Settings {
        self.solver.clone().unwrap_or_else(|| Settings::of_stored(&self.study))
    }

    /// The study of a job that adds to the folder, read and settled as the folder's was. Another study is refused.
    pub fn adopt(&self, study: &Study, folder: &Path) -> Result<Study> {
        let reading = self.earlier_reading();
        let read_again = (!reading.is_like_todays()).then(|| reading.read_again(study)).transpose()?;
        let study = read_again.as_ref().unwrap_or(study);
        refuse_changes(&self.changes(&study.whole_recipe()), folder)?;
        self.settle(study)
    }

    /// The study with the folder's estimate and settings.
    pub fn settle(&self, study: &Study) -> Result<Study> {
        match (&study.fit, &self.fit) {
            (None, _) => study.settled(self.settings()),
            (_, Some(estimate)) => study.with_estimate(Arc::new(estimate.clone()))?.settled(self.settings()),
            (_, None) => Err(Error::Input(format!("the run folder's {NAME} has lost its fit"))),
        }
    }

    /// Tells this run's parts and checks from those of another that were copied in or left behind.
    pub(super) fn digest(&self) -> u32 {
        let results: Vec<_> = self
            .study
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| !REDRAWN_SECTIONS.contains(&name.as_str()))
            .collect();
        crc32fast::hash(json!([results, self.files, self.precision]).to_string().as_bytes())
    }

    pub fn exists(folder: &Path) -> bool {
        folder.join(NAME).exists()
    }

    /// Whether the folder is a run folder, sound or not. Other programs have files of this name too.
    pub(super) fn is_in(folder: &Path) -> bool {
        let file = folder.join(NAME);
        let names_parts = || std::fs::read_to_string(&file).is_ok_and(|text| text.contains("\"part_size\""));
        file.is_file() && (folder.join(WORK).is_dir() || names_parts())
    }

    /// The extension of every Parquet file but the result table's own parts.
    ///
    /// Dask and DuckDB read each `.parquet` file under a folder, at any depth, as rows of one table.
    pub(super) fn side_extension(&self) -> &'static str {
        if self.format < 3 { "parquet" } else { "pqt" }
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
        if !(1..=MAX_PART_SIZE).contains(&manifest.part_size) {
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
        for bytes in self.contents.values() {
            PendingFile::publish(vec![draft_of(drafts, &folder.join(copy_name(bytes)), bytes)?])?;
        }
        let text = format!("{:#}\n", json!(self));
        draft_of(drafts, &folder.join(NAME), text.as_bytes())?.publish_if_absent()
    }

    fn changes(&self, new: &Recipe) -> Vec<String> {
        self.recipe().changes_under(&self.settings(), new)
    }

    /// Refuses a run whose rows would not belong with the folder's.
    pub(super) fn admit(&self, new: &Self, folder: &Path) -> Result<()> {
        refuse_changes(&self.changes(&new.recipe()), folder)?;
        if self.precision != new.precision {
            return Err(Error::Input(format!(
                "cannot add to {}: its device worked in {}, and this one would work in {}. Use another device, \
                 or a new folder with a precision that all of its jobs' devices have",
                folder.display(),
                self.precision,
                new.precision
            )));
        }
        Ok(())
    }
}

fn refuse_changes(changes: &[String], folder: &Path) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    Err(Error::Input(format!(
        "{} holds another run; use a new folder, or undo these changes:\n    {}",
        folder.display(),
        changes.join("\n    ")
    )))
}
