//! A [`Document`] goes in; a [`Problem`] and a [`Report`] come out, or an error that names the place and the cause.
//!
//! `stages` reads a study in five steps. Each stage calls readers in `sections`, which
//! read expressions through a `scope`.

mod defaults;

mod scope;

mod sections;

mod settings;

mod resolution;

mod consistency;

mod stages;
mod text_migration;

mod changes;
mod editing;
mod fit_model;
mod fitted;
mod found;
mod open_motion;
mod operating_point;
mod relocation;
mod row_expression;
mod rows;

mod earlier_reading;
mod migration;
mod parquet_migration;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

pub use defaults::atol as default_atol;
pub use earlier_reading::EarlierReading;
pub use editing::{InputKind, StatedInput};
pub use fit_model::FitModel;
pub use migration::{READING, first_reading};
pub use open_motion::{Followed, OpenMotion};
pub use operating_point::OperatingPoint;
pub use resolution::{precision_warnings, why_table_unresolved, why_unresolved};
pub use rows::Rows;
pub use sections::recordings::given as given_recordings;
pub use settings::{LeftOut, Settings};

use crate::document::{
    Arrays, Document, Family, Files, Item, NamedColumns, Origin, Override, Packed, Recipe, Sequences,
    families, file_label,
};
use crate::error::{Error, Result};
use crate::expr::{Expr, with_large_stack};
use crate::measurements::{Estimate, Fit};
use crate::precision::Precision;
use crate::problem::Problem;
use crate::report::Report;
use sections::batches::BatchedSignal;
use sections::table::Tabled;
use stages::Reading;

/// The sections whose entries give their names, and their order, to columns of the results.
const COLUMN_SECTIONS: [&str; 3] = ["measure", "events", "parameters"];
/// The sections that change no row, so that they may differ when a run folder is resumed or reported.
pub const REDRAWN_SECTIONS: [&str; 1] = ["plot"];

/// The file that holds a program's arrays in a run folder.
const ARRAYS_FILE: &str = "arrays.csv";

#[derive(Clone)]
pub struct Study {
    /// What its output files are called by default, the study with its overrides, and its files.
    pub recipe: Arc<Recipe>,
    /// The same study with its places, to be changed and read again.
    root: Arc<Item>,
    /// See [`Reading::tabled_root`].
    tabled_root: Arc<Item>,
    /// The files that it was read from.
    pub files_read: BTreeMap<PathBuf, Bytes>,
    /// The ensemble's table, if a program gave it.
    arrays: Option<Arrays>,
    /// The entry that each column of [`GivenColumns::table`] gave, or `None` if the column was skipped.
    table_entries: Vec<Option<String>>,
    /// See [`Reading::table`].
    table: Arc<Vec<Vec<f64>>>,
    pub problem: Problem,
    /// The same without its measures, tangent vectors and twin.
    pub bare: Problem,
    /// See [`Reading::definitions`].
    pub definitions: Arc<[(String, Expr)]>,
    /// See [`Reading::signal_values`].
    pub signal_values: Arc<NamedColumns>,
    pub batched_signals: Vec<BatchedSignal>,
    pub fit: Option<Arc<Fit>>,
    /// `None` until the fit has been made. Until then the table has the study's own values of the unknowns.
    pub estimate: Option<Arc<Estimate>>,
    pub report: Report,
    pub warnings: Vec<String>,
    pub left_out: LeftOut,
    /// `None` until a run has settled what is left out. Until then the problem has the plain defaults.
    pub settings: Option<Settings>,
}

/// The columns that a program gives as the ensemble's table.
#[derive(Default)]
pub struct GivenColumns {
    /// Named after the entries of the document that have an array's mark. A later one replaces an earlier.
    pub marked: NamedColumns,
    /// Named as a file's columns are. They get their marks when the study is read.
    pub table: NamedColumns,
}

impl Study {
    /// A study file or a bundled study.
    pub fn load(wanted: &Path, overrides: &[Override]) -> Result<Self> {
        Self::read(&Origin::Named(wanted.to_owned()), overrides, GivenColumns::default())
    }

    pub fn read(origin: &Origin, overrides: &[Override], given: GivenColumns) -> Result<Self> {
        with_large_stack(|| Self::from_document(Document::open(origin, overrides)?, given))
    }

    /// Any bytes as a study, which can read no file but the one that `key = "file"` names.
    #[cfg(feature = "internals")]
    pub fn confined(study: &[u8], key: &str, file: &[u8]) -> Result<Self> {
        with_large_stack(|| {
            Self::from_document(Document::confined(study, key, file)?, GivenColumns::default())
        })
    }

    fn from_document(mut document: Document, given: GivenColumns) -> Result<Self> {
        let table_entries = stages::mark_columns(&mut document, &given.table)?;
        let arrays = marked_arrays(&document.root, given, &table_entries)?;
        let Reading {
            problem,
            bare,
            report,
            warnings,
            tabled_root,
            definitions,
            signal_values,
            batched_signals,
            table,
            fit,
        } = stages::read(&mut document, arrays.as_ref())?;
        let Document { name, root, mut files, .. } = document;
        // Sequences go when their mark does.
        let is_marked =
            |label: &str| batched_signals.iter().any(|signal| Sequences::label(&signal.name) == label);
        files.contents.retain(|label, _| !Sequences::is_label(label) || is_marked(label));
        // So do a program's recordings.
        let recordings = tabled_root.get("fit").map_or(&[][..], |fit| fit.list("data"));
        let is_named = |label: &str| {
            recordings.iter().any(|item| item.text().is_ok_and(|name| file_label(&item.key, name) == label))
        };
        files.contents.retain(|label, _| !label.starts_with("fit.data") || is_named(label));
        let study = Self {
            recipe: Arc::new(Recipe { name, study: root.to_literal().to_json(), files: files.contents }),
            left_out: LeftOut::of(&root),
            settings: None,
            root: Arc::new(root),
            tabled_root: Arc::new(tabled_root),
            files_read: files.read,
            arrays,
            table_entries,
            table,
            problem,
            bare,
            definitions: definitions.into(),
            signal_values: Arc::new(signal_values),
            batched_signals,
            fit,
            estimate: None,
            report,
            warnings,
        };
        if let Some(fit) = &study.fit {
            study.check_fit(fit)?;
        }
        if let Some(search) = &study.report.orbits {
            sections::orbits::check(&study, &study.tabled_root, search)?;
        }
        if let Some(search) = &study.report.equilibria {
            sections::equilibria::check(&study, &study.tabled_root, search)?;
        }
        Ok(study)
    }

    /// The study as naming this precision would make it, with a graph of its own. Some expressions hold the
    /// precision's rounding, so it is read again.
    pub fn read_in(&self, precision: Precision) -> Result<Self> {
        let columns = self.table.clone();
        let tabled = Tabled { root: Item::clone(&self.tabled_root), columns, warnings: Vec::new() };
        let mut files = Files { contents: self.recipe.files.clone(), ..Files::default() };
        let Reading { mut problem, mut bare, report, definitions, .. } =
            with_large_stack(|| stages::read_in(precision, &self.root, tabled, &mut files))?;
        problem.ensemble.carry.clone_from(&self.problem.ensemble.carry);
        bare.ensemble.carry.clone_from(&self.problem.ensemble.carry);
        let study =
            Self { problem, bare, definitions: definitions.into(), report, settings: None, ..self.clone() };
        Ok(match &self.problem.ensemble.found {
            Some(found) => study.at(found),
            None => study,
        })
    }

    /// The study with values for the keys that it leaves out.
    pub fn settled(&self, settings: Settings) -> Result<Self> {
        let is_read_anew = self.left_out.precision && settings.precision != self.problem.solver.precision;
        let mut study = if is_read_anew { self.read_in(settings.precision)? } else { self.clone() };
        let components = study.problem.ode.layout().len();
        settings.apply(self.left_out, &mut study.problem.solver, components)?;
        study.settings = Some(settings);
        Ok(study)
    }

    fn columns(&self) -> NamedColumns {
        self.arrays.as_ref().map(Arrays::to_columns).unwrap_or_default()
    }

    /// The study with more overrides and columns. No file is read a second time.
    pub fn changed(&self, overrides: &[Override], mut given: GivenColumns) -> Result<Self> {
        if overrides.iter().any(Override::is_of_use) {
            return Err(Error::Input("`system.use` cannot change once a study has been read".to_owned()));
        }
        given.marked.splice(..0, self.columns());
        with_large_stack(|| Self::from_document(self.document().overridden(overrides)?, given))
    }

    fn document(&self) -> Document {
        let files =
            Files { contents: self.recipe.files.clone(), read: self.files_read.clone(), ..Files::default() };
        Document::new(self.recipe.name.clone(), Item::clone(&self.root), files)
    }

    /// The recipe, with a program's arrays as one more file.
    pub fn whole_recipe(&self) -> Recipe {
        let mut recipe = Recipe::clone(&self.recipe);
        if let Some(arrays) = &self.arrays {
            recipe.study["ensemble"]["table"] = ARRAYS_FILE.into();
            recipe.files.insert(file_label("ensemble.table", ARRAYS_FILE), arrays.to_csv().into());
        }
        recipe
    }

    pub fn to_toml(&self) -> String {
        crate::document::to_toml(&self.root.to_literal())
    }

    /// The families that it has with these further overrides. It is not read again.
    pub fn families(&self, overrides: &[Override]) -> Result<Vec<Family>> {
        with_large_stack(|| families(&self.document().overridden(overrides)?.root))
    }

    pub fn pack(&self) -> Vec<u8> {
        Packed {
            recipe: Recipe::clone(&self.recipe),
            arrays: self.columns(),
            warnings: self.warnings.clone(),
        }
        .into_bytes()
    }

    pub fn unpack(bytes: &[u8]) -> Result<Self> {
        let Packed { recipe, arrays, warnings } = Packed::from_bytes(bytes)?;
        let study =
            Self::read(&Origin::Recipe(recipe), &[], GivenColumns { marked: arrays, table: Vec::new() })?;
        Ok(Self { warnings, ..study })
    }
}

/// The given columns that the study has marks for. `table_entries` names the entry of each of `given.table`.
fn marked_arrays(
    root: &Item,
    given: GivenColumns,
    table_entries: &[Option<String>],
) -> Result<Option<Arrays>> {
    let mut columns = given.marked;
    for (entry, (_, values)) in table_entries.iter().zip(given.table) {
        if let Some(entry) = entry {
            columns.push((entry.clone(), values));
        }
    }
    Arrays::marked(root, columns)
}
