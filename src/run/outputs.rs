//! Where a run's results go. Files are opened before the work and published after it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde_json::{Value, json};

use super::pictures::Pictures;
use super::plan::Plan;
use super::provenance::Provenance;
use super::source::Sinks;
use super::stale::{self, SideTables};
use super::summary::Summary;
use crate::ensemble::Chunk;
use crate::error::{Error, Result};
use crate::folder::{Folder, refuse_file_in_a_folder, resolved};
use crate::formats::{Fingerprint, PendingFile, TableFormat};
use crate::output::{CellSink, CellTable, Format, MechanismSink, Table, TableSink};
use crate::report::{Plot, Report};
use crate::study::Study;

/// The part of the summary that says what made a table. The table carries it, or is accompanied by it.
fn about(summary: &Summary) -> Value {
    const KEYS: [&str; 7] = ["version", "devices", "precision", "seed", "shard", "missing", "study"];
    let whole = summary.to_json();
    Value::Object(KEYS.iter().map(|&key| (key.to_owned(), whole[key].clone())).collect())
}

/// What a file's extension asks for.
#[derive(Clone, Copy)]
pub enum OutputKind {
    Table(TableFormat),
    Summary,
    Picture(Format),
    Animation,
    FittedStudy,
}

const EXTENSIONS: [(&str, OutputKind); 9] = [
    ("csv", OutputKind::Table(TableFormat::Csv)),
    ("parquet", OutputKind::Table(TableFormat::Parquet)),
    ("npz", OutputKind::Table(TableFormat::Npz)),
    ("json", OutputKind::Summary),
    ("png", OutputKind::Picture(Format::Png)),
    ("svg", OutputKind::Picture(Format::Svg)),
    ("pdf", OutputKind::Picture(Format::Pdf)),
    ("gif", OutputKind::Animation),
    ("toml", OutputKind::FittedStudy),
];

impl OutputKind {
    pub fn of(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        EXTENSIONS.iter().find(|(known, _)| extension.eq_ignore_ascii_case(known)).map(|&(_, kind)| kind)
    }

    fn require(path: &Path) -> Result<Self> {
        if let Some(kind) = Self::of(path) {
            return Ok(kind);
        }
        if Folder::is_meant(path) {
            return Err(Error::Input(format!(
                "cannot write {}: only a run fills a run folder",
                path.display()
            )));
        }
        let [others @ .., last] = EXTENSIONS.map(|(extension, _)| format!(".{extension}"));
        Err(Error::Input(format!(
            "cannot tell what to write to {}: expected a name ending in {} or {last}, or in / for a run folder",
            path.display(),
            others.join(", ")
        )))
    }
}

/// `out.csv` and `paths` give `out.paths.csv`.
pub fn beside(path: &Path, name: &str) -> PathBuf {
    path.with_extension(format!("{name}.{}", path.extension().unwrap_or_default().to_string_lossy()))
}

/// Creates files, none of which may replace one of the study's or another output, or stand among a folder's parts.
struct FileGuard<'a> {
    study: &'a Study,
    folder: Option<&'a Folder>,
    /// Resolved paths.
    taken: Vec<PathBuf>,
}

impl FileGuard<'_> {
    /// A study that came from a run folder knows its files only by their contents.
    fn holds_an_input(&self, path: &Path) -> bool {
        let Ok(file) = path.metadata() else { return false };
        if !self.study.files_read.is_empty() || !file.is_file() {
            return false;
        }
        let mut of_its_length =
            self.study.recipe.files.values().filter(|input| input.len() as u64 == file.len());
        of_its_length.any(|input| std::fs::read(path).is_ok_and(|contents| contents == *input))
    }

    fn is_taken(&self, path: &Path) -> bool {
        self.taken.contains(&resolved(path)) || self.holds_an_input(path)
    }

    fn create(&mut self, path: &Path) -> Result<PendingFile> {
        if self.is_taken(path) {
            return Err(Error::Input(format!(
                "{} would overwrite the study, one of its files or another output",
                path.display()
            )));
        }
        refuse_file_in_a_folder(path, None)?;
        let target = resolved(path);
        let enclosing = self.folder.filter(|folder| target.starts_with(resolved(&folder.path)));
        self.taken.push(target);
        match enclosing {
            Some(folder) => folder.draft(path),
            None => PendingFile::create(path),
        }
    }
}

fn open_cells(plan: &Plan, path: &Path, format: TableFormat, guard: &mut FileGuard) -> Result<CellSink> {
    CellSink::new(CellTable::new(&plan.main.problem, &plan.columns), format, guard.create(path)?)
}

/// Whether a name such as `out.cells.csv` asks for the cells with no result table, which may be far larger.
fn is_for_cells_alone(plan: &Plan, path: &Path) -> bool {
    plan.report.has_cells && path.with_extension("").extension().is_some_and(|name| name == CellTable::NAME)
}

/// The file for a table that a search makes.
struct FindingFile {
    name: &'static str,
    format: TableFormat,
    file: PendingFile,
}

impl FindingFile {
    /// The table that a name such as `out.orbits.csv` asks for, with no result table. Rare rows are a result table's.
    fn wanted_alone(plan: &Plan, path: &Path) -> Option<&'static str> {
        let inner = path.with_extension("");
        let is_named = |&name: &&str| name != Report::RARE && inner.extension() == Some(name.as_ref());
        plan.finding_names().into_iter().find(is_named)
    }

    fn write(self, provenance: &Provenance, about: &Value) -> Result<PendingFile> {
        let table = provenance.finding(self.name).expect("the other files have been given up");
        table.write(self.format, self.file, &about.to_string())
    }
}

/// A result table, and the tables of paths, hits and cells beside it.
struct TableSet<'p> {
    path: PathBuf,
    format: TableFormat,
    ends: TableSink<'p>,
    /// Each with its name.
    sides: Vec<(&'p str, TableSink<'p>)>,
    findings: Vec<FindingFile>,
    cells: Option<CellSink>,
    /// A CSV cannot say what made it, so one that has no summary gets a file for that.
    about_file: Option<PendingFile>,
}

impl<'p> TableSet<'p> {
    fn open(plan: &'p Plan, path: &Path, format: TableFormat, guard: &mut FileGuard) -> Result<Self> {
        let problem = &plan.main.problem;
        let ends = TableSink::new(problem, &plan.columns, Table::Ends, format, guard.create(path)?)?;
        let mut sides = Vec::new();
        for table in plan.columns.tables(problem) {
            if let Some(name) = table.name(problem) {
                let file = guard.create(&beside(path, name))?;
                sides.push((name, TableSink::new(problem, &plan.columns, table, format, file)?));
            }
        }
        let mut findings = Vec::new();
        for name in plan.finding_names() {
            findings.push(FindingFile { name, format, file: guard.create(&beside(path, name))? });
        }
        let mut cells = None;
        if plan.report.has_cells {
            cells = Some(open_cells(plan, &beside(path, CellTable::NAME), format, guard)?);
        }
        Ok(Self { path: path.to_owned(), format, ends, sides, findings, cells, about_file: None })
    }

    /// Adds its files to `files`, ready to be published.
    fn finish(
        self,
        mut about: Value,
        provenance: &Provenance,
        files: &mut Vec<PendingFile>,
    ) -> Result<SideTables> {
        let mut record = SideTables::default();
        let first = files.len();
        for (name, side) in self.sides {
            let file = side.finish(&about.to_string())?;
            record.side_tables.insert(name.to_owned(), Fingerprint::of_draft(&file)?);
            files.push(file);
        }
        for finding in self.findings {
            let name = finding.name.to_owned();
            let file = finding.write(provenance, &about)?;
            record.side_tables.insert(name, Fingerprint::of_draft(&file)?);
            files.push(file);
        }
        if let Some(cells) = self.cells {
            let file = cells.finish(&about.to_string())?;
            record.side_tables.insert(CellTable::NAME.to_owned(), Fingerprint::of_draft(&file)?);
            files.push(file);
        }
        if !record.side_tables.is_empty() {
            about["side_tables"] = json!(record.side_tables);
        }
        files.insert(first, self.ends.finish(&about.to_string())?);
        if let Some(mut file) = self.about_file {
            file.write(format!("{about:#}\n").as_bytes())?;
            files.push(file);
        }
        Ok(record)
    }
}

#[derive(Default)]
pub struct Outputs<'p> {
    /// Gets every row.
    memory: Option<&'p mut Chunk>,
    tables: Vec<TableSet<'p>>,
    /// The tables of cells that have no result table beside them.
    cells: Vec<CellSink>,
    /// The same for what searches find.
    findings: Vec<FindingFile>,
    pub(super) pictures: Pictures<'p>,
    summaries: Vec<PendingFile>,
    /// Each already has its text.
    fitted_studies: Vec<PendingFile>,
    warnings: Vec<String>,
    /// The files that this run reads or writes, by their resolved paths.
    in_use: Vec<PathBuf>,
}

impl<'p> Outputs<'p> {
    pub fn in_memory(rows: &'p mut Chunk) -> Self {
        Self { memory: Some(rows), ..Self::default() }
    }

    /// `folder` is the run folder that is being filled or read, if any.
    pub fn open(plan: &'p Plan, files: &[PathBuf], folder: Option<&Folder>) -> Result<Self> {
        let taken = plan.study.files_read.keys().map(|path| resolved(path)).collect();
        let mut guard = FileGuard { study: &plan.study, folder, taken };
        let mut outputs = Self::default();
        for path in files {
            match OutputKind::require(path)? {
                OutputKind::Summary => outputs.summaries.push(guard.create(path)?),
                OutputKind::Table(format) if is_for_cells_alone(plan, path) => {
                    outputs.cells.push(open_cells(plan, path, format, &mut guard)?);
                }
                OutputKind::Table(format) => {
                    if let Some(name) = FindingFile::wanted_alone(plan, path) {
                        outputs.findings.push(FindingFile { name, format, file: guard.create(path)? });
                        continue;
                    }
                    let mut tables = TableSet::open(plan, path, format, &mut guard)?;
                    // An about file that an earlier run left must not speak for this table.
                    let about = path.with_extension("about.json");
                    let has_summary = files.contains(&path.with_extension("json"));
                    if format == TableFormat::Csv && (!has_summary || about.is_file()) {
                        tables.about_file = Some(guard.create(&about)?);
                    }
                    outputs.tables.push(tables);
                }
                OutputKind::Picture(format) => outputs.open_pictures(plan, path, format, &mut guard)?,
                OutputKind::FittedStudy => outputs.open_fitted_study(plan, path, &mut guard)?,
                OutputKind::Animation if plan.replayed.is_none() => {
                    outputs.open_films(plan, path, &mut guard)?
                }
                OutputKind::Animation => {
                    let sink = MechanismSink::new(&plan.main.problem, &plan.report.skeleton)?;
                    outputs.pictures.add_mechanism(sink, guard.create(path)?);
                }
            }
        }
        for TableSet { path: table, format, .. } in &outputs.tables {
            for side in stale::side_files(table, *format) {
                if guard.holds_an_input(&side.path) {
                    guard.taken.push(resolved(&side.path));
                }
            }
        }
        outputs.in_use = guard.taken;
        Ok(outputs)
    }

    /// The side tables that would outlive the result tables that they belong to. A file that only has the name of one
    /// stays, with a warning.
    fn stale_tables(&self, warnings: &mut Vec<String>) -> Vec<PathBuf> {
        let mut stale = Vec::new();
        for TableSet { path: table, format, .. } in &self.tables {
            for side in stale::side_files(table, *format) {
                if self.in_use.contains(&resolved(&side.path)) {
                    continue;
                }
                if side.is_disposable() {
                    stale.push(side.path);
                } else {
                    warnings.push(format!(
                        "{} is not from this run, so it does not belong with {}",
                        side.path.display(),
                        table.display()
                    ));
                }
            }
        }
        stale
    }

    /// A fit that has failed has none.
    fn open_fitted_study(&mut self, plan: &Plan, path: &Path, guard: &mut FileGuard) -> Result<()> {
        if plan.study.fit.is_none() {
            return Err(Error::Input(format!(
                "cannot write {}: a .toml is the study that a fit makes, and this study has no [fit]",
                path.display()
            )));
        }
        let mut file = guard.create(path)?;
        if plan.study.estimate.as_ref().is_some_and(|estimate| estimate.is_fitted()) {
            let folder = resolved(path).parent().map(Path::to_owned).unwrap_or_default();
            file.write(plan.study.fitted_text(&folder)?.as_bytes())?;
            self.fitted_studies.push(file);
        } else if path.exists() {
            self.warnings
                .push(format!("{} is from an earlier run, since this one has no fit", path.display()));
        }
        Ok(())
    }

    fn open_pictures(
        &mut self,
        plan: &'p Plan,
        path: &Path,
        format: Format,
        guard: &mut FileGuard,
    ) -> Result<()> {
        let plots = &plan.report.plots;
        if plots.is_empty() {
            return Err(Error::Input(format!(
                "there is nothing to draw in {}: the study has no [[plot]]",
                path.display()
            )));
        }
        for plot in plots {
            let file =
                guard.create(&if plots.len() == 1 { path.to_owned() } else { beside(path, &plot.name) })?;
            self.pictures.add_still(plan.drawing(plot)?, format, plan.carried_study(), file);
        }
        Ok(())
    }

    fn open_films(&mut self, plan: &'p Plan, path: &Path, guard: &mut FileGuard) -> Result<()> {
        let plots: Vec<&Plot> = plan.report.plots.iter().filter(|plot| plot.is_animated()).collect();
        if plots.is_empty() {
            let why = "an animation shows one trajectory, or a plot of the kind \"ensemble\": add that, or ask `lagrangia replay` for it";
            return Err(Error::Input(why.to_owned()));
        }
        for plot in &plots {
            let file =
                guard.create(&if plots.len() == 1 { path.to_owned() } else { beside(path, &plot.name) })?;
            self.pictures.add_film(plan.drawing(plot)?, file);
        }
        Ok(())
    }

    pub fn sinks(&mut self) -> Sinks<'_> {
        let mut sinks = Sinks::default();
        if let Some(rows) = &mut self.memory {
            sinks.of(None).push(&mut **rows);
        }
        for tables in &mut self.tables {
            sinks.of(None).push(&mut tables.ends);
            for (_, side) in &mut tables.sides {
                sinks.of(None).push(side);
            }
            if let Some(cells) = &mut tables.cells {
                sinks.of(None).push(cells);
            }
        }
        for cells in &mut self.cells {
            sinks.of(None).push(cells);
        }
        self.pictures.add_sinks(&mut sinks);
        sinks
    }

    /// Finishes every file but the pictures, and then gives them all their names. The summary is told how long the writing took.
    pub fn publish(mut self, summary: &mut Summary) -> Result<Vec<PathBuf>> {
        let began = Instant::now();
        let beside_tables = self.tables.iter_mut().map(|tables| &mut tables.findings);
        for findings in beside_tables.chain([&mut self.findings]) {
            // A run folder's searches may not have been made yet.
            for unused in findings.extract_if(.., |file| summary.provenance.finding(file.name).is_none()) {
                self.in_use.retain(|path| *path != resolved(&unused.file.path));
            }
        }
        summary.warnings.append(&mut self.warnings);
        let stale = self.stale_tables(&mut summary.warnings);
        let has_tables = !(self.tables.is_empty() && self.cells.is_empty() && self.findings.is_empty());
        let about = if has_tables { about(summary) } else { Value::Null };
        let mut files = std::mem::take(&mut self.fitted_studies);
        // By the path of the summary that would be a CSV's provenance.
        let mut records = HashMap::new();
        for tables in self.tables {
            let summary_path =
                (tables.format == TableFormat::Csv).then(|| tables.path.with_extension("json"));
            let record = tables.finish(about.clone(), &summary.provenance, &mut files)?;
            records.extend(summary_path.map(|path| (path, record)));
        }
        for cells in self.cells {
            files.push(cells.finish(&about.to_string())?);
        }
        for finding in self.findings {
            files.push(finding.write(&summary.provenance, &about)?);
        }
        summary.provenance.seconds.write += began.elapsed().as_secs_f64();
        for mut file in self.summaries {
            let record = records.remove(&file.path).unwrap_or_default();
            file.write((summary.to_json_text_with(&record) + "\n").as_bytes())?;
            files.push(file);
        }
        let written = PendingFile::publish(files)?;
        for path in stale {
            if let Err(why) = std::fs::remove_file(&path)
                && path.exists()
            {
                summary.warnings.push(format!("cannot remove an earlier run's {}: {why}", path.display()));
            }
        }
        Ok(written)
    }
}
