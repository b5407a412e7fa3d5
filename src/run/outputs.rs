//! The files that a run is asked for, opened before the work and published after it.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::ensemble::Sink;
use crate::error::{Error, Result};
use crate::folder::Folder;
use crate::formats::{PendingFile, TableFormat};
use crate::output::{Format, MechanismSink, Picture, Table, TableSink, picture};
use crate::problem::Problem;
use crate::report::{Plot, PlotKind, Report};
use crate::study::Study;

/// What a table carries of the summary, or is accompanied by.
const ABOUT: [&str; 7] = ["version", "devices", "precision", "seed", "shard", "missing", "study"];

#[derive(Default)]
pub struct Outputs<'p> {
    tables: Vec<TableSink<'p>>,
    pictures: Vec<(&'p Plot, Box<dyn Picture + 'p>, Format, PendingFile)>,
    animations: Vec<(MechanismSink<'p>, PendingFile)>,
    summaries: Vec<PendingFile>,
    /// A CSV cannot say what made it, so one that has no summary gets a file for that.
    companions: Vec<PendingFile>,
}

pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

pub fn picture_format(path: &Path) -> Option<Format> {
    [("png", Format::Png), ("svg", Format::Svg)]
        .into_iter()
        .find(|(extension, _)| has_extension(path, extension))
        .map(|(_, format)| format)
}

pub fn table_format(path: &Path) -> Option<TableFormat> {
    let formats = [("csv", TableFormat::Csv), ("parquet", TableFormat::Parquet), ("npz", TableFormat::Npz)];
    formats.into_iter().find(|(extension, _)| has_extension(path, extension)).map(|(_, format)| format)
}

/// `out.csv` and `paths` give `out.paths.csv`.
pub fn beside(path: &Path, name: &str) -> PathBuf {
    path.with_extension(format!("{name}.{}", path.extension().unwrap_or_default().to_string_lossy()))
}

impl<'p> Outputs<'p> {
    /// No output may replace one of the study's files, or stand among a folder's parts.
    pub fn open(
        problem: &'p Problem,
        report: &'p Report,
        wanted: &[PathBuf],
        study: &Study,
        folder: Option<&Folder>,
    ) -> Result<Self> {
        let identity = |path: &Path| {
            let in_folder = || {
                Ok::<_, std::io::Error>(
                    std::path::absolute(path)?
                        .parent()
                        .unwrap_or(path)
                        .canonicalize()?
                        .join(path.file_name().unwrap_or_default()),
                )
            };
            path.canonicalize().or_else(|_| in_folder()).unwrap_or_else(|_| path.to_owned())
        };
        let (mut outputs, mut taken) =
            (Self::default(), study.paths.iter().map(|path| identity(path)).collect::<Vec<_>>());
        // A study from a folder knows its files only by their contents.
        let is_input = |path: &Path| {
            let length = path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len());
            let mut alike = study
                .recipe
                .files
                .values()
                .filter(|bytes| study.paths.is_empty() && Some(bytes.len() as u64) == length);
            alike.any(|bytes| std::fs::read(path).is_ok_and(|contents| contents == *bytes))
        };
        let mut create = |path: &Path| {
            let within = folder.filter(|folder| identity(path).starts_with(identity(&folder.path)));
            if taken.contains(&identity(path)) || is_input(path) {
                return Err(Error::Input(format!(
                    "{} would overwrite the study, one of its files or another output",
                    path.display()
                )));
            } else if within.is_some()
                && !path.file_name().unwrap_or_default().to_string_lossy().starts_with("_report")
            {
                return Err(Error::Input(format!(
                    "{} would be taken for a part of the run folder: put it outside",
                    path.display()
                )));
            }
            taken.push(identity(path));
            within.map_or_else(|| PendingFile::create(path), |folder| folder.draft(path))
        };
        for path in wanted {
            if has_extension(path, "json") {
                outputs.summaries.push(create(path)?);
            } else if let Some(format) = table_format(path) {
                for table in Table::all(problem) {
                    let file = create(&table.name(problem).map_or(path.clone(), |name| beside(path, name)))?;
                    outputs.tables.push(TableSink::new(problem, table, format, file)?);
                }
                // One that an earlier run left must not speak for this table.
                let about = path.with_extension("about.json");
                if format == TableFormat::Csv
                    && (!wanted.contains(&path.with_extension("json")) || about.is_file())
                {
                    outputs.companions.push(create(&about)?);
                }
            } else if has_extension(path, "gif") {
                outputs.animations.push((MechanismSink::new(problem, &report.skeleton)?, create(path)?));
            } else if Folder::is_meant(path) {
                return Err(Error::Input(format!(
                    "cannot write {}: only a run fills a run folder",
                    path.display()
                )));
            } else if picture_format(path).is_none() {
                return Err(Error::Input(format!(
                    "cannot tell what to write to {}: expected a name ending in .csv, .parquet, .npz, .json, .png, .svg or .gif, or in / for a run folder",
                    path.display()
                )));
            } else if report.plots.is_empty() {
                return Err(Error::Input(format!(
                    "there is nothing to draw in {}: the study has no [[plot]]",
                    path.display()
                )));
            }
            for (plot, format) in report.plots.iter().filter_map(|plot| Some((plot, picture_format(path)?))) {
                let file =
                    create(&if report.plots.len() == 1 { path.clone() } else { beside(path, &plot.name) })?;
                outputs.pictures.push((plot, picture(problem, plot)?, format, file));
            }
        }
        Ok(outputs)
    }

    /// The sinks that take every trajectory, those that draw a few paths, and those that draw bands.
    pub fn sinks(&mut self) -> [Vec<&mut dyn Sink>; 3] {
        let tables = self.tables.iter_mut().map(|sink| sink as &mut dyn Sink);
        let animations = self.animations.iter_mut().map(|(sink, _)| sink as &mut dyn Sink);
        let mut sinks = [tables.collect(), animations.collect(), Vec::new()];
        for (plot, sink, ..) in &mut self.pictures {
            let group = match plot.kind {
                PlotKind::Path(_) => 1,
                PlotKind::Band(_) => 2,
                _ => 0,
            };
            sinks[group].push(&mut **sink as &mut dyn Sink);
        }
        sinks
    }

    /// `summary` is asked for again at the end, since it reports how long the writing took.
    pub fn publish(self, mut summary: impl FnMut() -> Value) -> Result<Vec<PathBuf>> {
        let whole = summary();
        let about = Value::Object(ABOUT.iter().map(|&key| (key.to_owned(), whole[key].clone())).collect());
        let mut files = self
            .tables
            .into_iter()
            .map(|table| table.writer.finish(&about.to_string()))
            .collect::<Result<Vec<_>>>()?;
        let pictures =
            self.pictures.into_iter().map(|(plot, mut sink, format, file)| (sink.draw(plot, format), file));
        let animations = self.animations.into_iter().map(|(sink, file)| (sink.gif(), file));
        let companions = self.companions.into_iter().map(|file| (format!("{about:#}\n").into_bytes(), file));
        let summaries =
            self.summaries.into_iter().map(|file| (format!("{:#}\n", summary()).into_bytes(), file));
        for (bytes, mut file) in pictures.chain(animations).chain(companions).chain(summaries) {
            file.write(&bytes)?;
            files.push(file);
        }
        PendingFile::publish(files)
    }
}
