//! Chunks go into a folder's parts, and come back as they were reported.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::discrete;
use super::part_file::{self, About, Defect, PartFile, Read, StoredColumn};
use super::schema::{SAMPLES, table_folder};
use super::{Folder, entries};
use crate::ensemble::{Archive, Checkpoints, Chunk, DeviceStamp, Selection, StoredPart};
use crate::error::{Error, Result};
use crate::formats::{CellKind, Cells, PendingFile, create_folder};
use crate::output::{Table, status_words, stopper_words};
use crate::problem::{Column, Ends, Problem, Rows, Status};

/// The files of a part that is computed again are moved here.
const DAMAGED: &str = "_damaged";

/// The parts of one pass over the ensemble.
pub struct Parts<'a> {
    folder: &'a Folder,
    root: PathBuf,
    problem: &'a Problem,
    selection: &'a Selection,
    /// The tables that both the folder and this pass have, with their columns in the folder. The ends are first.
    tables: Vec<(Table, &'a [StoredColumn])>,
    is_sample: bool,
    log: Mutex<PartLog>,
}

/// What a pass has met, by part.
#[derive(Default)]
pub struct PartLog {
    /// What made each part that was read or written.
    pub stamps: BTreeMap<u64, DeviceStamp>,
    /// What was wrong with each that could not be read.
    pub defects: BTreeMap<u64, String>,
}

fn other_trajectories() -> Defect {
    Defect::damaged("it holds other trajectories")
}

impl<'a> Parts<'a> {
    /// `sample` names a pass that was run for a plot; the run itself has no name.
    pub fn new(
        folder: &'a Folder,
        sample: Option<&str>,
        problem: &'a Problem,
        selection: &'a Selection,
    ) -> Self {
        let root = match sample {
            Some(name) => folder.path.join(SAMPLES).join(name),
            None => folder.path.clone(),
        };
        let mut tables = Vec::new();
        for table in Table::all(problem) {
            tables.extend(folder.schema.columns(problem, table).map(|columns| (table, columns)));
        }
        Self { folder, root, problem, selection, tables, is_sample: sample.is_some(), log: Mutex::default() }
    }

    /// Whether an earlier job left a part or a checkpoint of this selection.
    pub fn has_earlier_work(&self) -> bool {
        !self.present().is_empty() || self.checkpoints().is_some_and(|all| !all.is_empty())
    }

    /// The selection's parts that have a file, sound or not, in order. There can be too many to look for each.
    pub fn present(&self) -> Vec<u64> {
        let mut parts = Vec::new();
        for entry in entries(&self.root) {
            let path = entry.path();
            let number = path.file_stem().and_then(|stem| stem.to_str()?.strip_prefix("part-")?.parse().ok());
            if let Some(part) = number
                && part < self.selection.all_parts()
                && self.selection.shard.holds(part)
                && path == self.path(Table::Ends, part)
            {
                parts.push(part);
            }
        }
        parts.sort_unstable();
        parts
    }

    /// For a report, which goes on without a part that it cannot read. The log says why.
    pub fn read_if_possible(&self, part: u64) -> Option<Chunk> {
        Some(self.read_and_log(part).ok()??.chunk)
    }

    pub fn into_log(self) -> PartLog {
        self.log.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    fn log(&self) -> MutexGuard<'_, PartLog> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn path(&self, table: Table, part: u64) -> PathBuf {
        let is_result = table == Table::Ends && !self.is_sample;
        let extension = if is_result { "parquet" } else { self.folder.manifest.side_extension() };
        table_folder(&self.root, self.problem, table).join(format!("part-{part:08}.{extension}"))
    }

    /// `None` if the part is not there.
    fn read_and_log(&self, part: u64) -> Read<Option<StoredPart>> {
        if !self.has(part) {
            return Ok(None);
        }
        let outcome = self.read(part);
        match &outcome {
            Ok(stored) => drop(self.log().stamps.insert(part, stored.stamp.clone())),
            Err(Defect::Damaged(why) | Defect::Unusable(why)) => {
                drop(self.log().defects.insert(part, why.clone()))
            }
        }
        outcome.map(Some)
    }

    fn read(&self, part: u64) -> Read<StoredPart> {
        let (_, columns) = self.tables[0];
        let mut stored = self.read_file(Table::Ends, columns, part, |file| self.ends(file, part))?;
        let Chunk { inputs, ends } = &mut stored.chunk;
        for &(table, columns) in &self.tables[1..] {
            let rows = self.read_file(table, columns, part, |file| {
                // Two jobs that race to store a part can each name some of its files.
                if !file.about.stamp.has_device_of(&stored.stamp) {
                    return Err(Defect::damaged("it is from another device than the part's results"));
                }
                self.rows(file, table, &inputs.indices)
            })?;
            match table {
                Table::Hits(k) => ends.events[k].records = rows,
                _ => ends.paths = rows,
            }
        }
        Ok(stored)
    }

    fn read_file<T>(
        &self,
        table: Table,
        columns: &[StoredColumn],
        part: u64,
        decode: impl FnOnce(&PartFile) -> Read<T>,
    ) -> Read<T> {
        let path = self.path(table, part);
        let decoded = PartFile::open(&path, self.folder.digest).and_then(|file| {
            file.require_columns(columns)?;
            decode(&file)
        });
        decoded.map_err(|defect| defect.of_file(&path))
    }

    /// A column that the folder lacks comes back as NaN.
    fn ends(&self, file: &PartFile, part: u64) -> Read<StoredPart> {
        let problem = self.problem;
        let mut inputs = problem.inputs(self.selection.indices(part).collect());
        if !file.numbers("index")?.into_iter().eq(inputs.indices.iter().map(|&index| index as f64)) {
            return Err(other_trajectories());
        }
        let mut ends = Ends::blank(problem, inputs.len());
        // Only the part's total is stored, so it is shared out evenly.
        let count = inputs.len() as u64;
        ends.rejected = (0..count).map(|row| ((file.about.rejected_steps + row) / count) as u32).collect();
        for (name, column) in self.folder.columns.results(problem) {
            match column {
                Column::Status => {
                    let codes = file.codes(&name, &status_words())?;
                    ends.status = codes.into_iter().map(|code| Status::ENDS[code as usize]).collect();
                }
                Column::StoppedBy => {
                    let codes = file.codes(&name, &stopper_words(problem))?;
                    ends.stopped_by = codes.into_iter().map(|code| code.checked_sub(1)).collect();
                }
                _ => {
                    if let Some(values) = column.values_mut(&mut inputs, &mut ends) {
                        *values = file.numbers(&name)?;
                    }
                }
            }
        }
        problem.ensemble.follow_starts(&problem.graph, &mut inputs);
        let has_all_columns = self.folder.columns.omits_nothing();
        Ok(StoredPart { chunk: Chunk { inputs, ends }, stamp: file.about.stamp.clone(), has_all_columns })
    }

    /// The time and the state of each row. Tangent vectors come back as NaN, unless they are columns.
    fn rows(&self, file: &PartFile, table: Table, indices: &[u64]) -> Read<Rows> {
        let mut names = self.problem.state_names();
        names.insert(0, "t".to_owned());
        let mut columns: Vec<Option<Vec<f64>>> = Vec::new();
        for (k, name) in names.iter().enumerate() {
            let is_stored = k <= self.problem.row_components() && self.folder.columns.has_column(table, name);
            columns.push(if is_stored { Some(file.numbers(name)?) } else { None });
        }
        if table == Table::Paths {
            let components = self.problem.ode.components();
            for column in &self.problem.path_columns {
                if let Some(k) = components.iter().position(|&component| component == column.expr)
                    && columns[1 + k].is_none()
                    && self.folder.columns.has_column(table, &column.name)
                {
                    columns[1 + k] = Some(file.numbers(&column.name)?);
                }
            }
        }
        let mut lacks_modes = false;
        for (name, component) in discrete::columns(self.problem) {
            if file.columns.iter().any(|column| column.name == name) {
                columns[1 + component] = Some(file.numbers(&name)?);
            } else {
                lacks_modes = true;
            }
        }
        let cells_of = |row: usize| {
            columns.iter().map(move |column| column.as_ref().map_or(f64::NAN, |values| values[row]))
        };
        let owners = file.numbers("index")?;
        let mut rows = Rows::default();
        let mut first = 0;
        for &index in indices {
            let end = first + owners[first..].iter().take_while(|&&owner| owner == index as f64).count();
            let mut values: Vec<f64> = (first..end).flat_map(cells_of).collect();
            if lacks_modes {
                discrete::restore_modes(self.problem, index, &mut values);
            }
            rows.push_trajectory(values);
            first = end;
        }
        if first == owners.len() { Ok(rows) } else { Err(other_trajectories()) }
    }

    /// A table's cells as the folder's columns: in their order, and empty in any that this version does not make.
    fn stored_cells<'c>(
        &self,
        table: Table,
        columns: &[StoredColumn],
        chunk: &'c Chunk,
        rows: Range<usize>,
    ) -> Result<Vec<Cells<'c>>> {
        let mut made = discrete::with_cells(self.problem, table, chunk, rows);
        let length = made[0].1.rows();
        let mut stored = Vec::new();
        for column in columns {
            match made.iter().position(|(name, cells)| *name == column.name && cells.kind() == column.kind) {
                Some(k) => stored.push(made.remove(k).1),
                None if column.kind == CellKind::Real => stored.push(Cells::real(vec![f64::NAN; length])),
                None => {
                    return Err(Error::Run(format!(
                        "cannot add to {}: this version does not make its column `{}`",
                        table_folder(&self.root, self.problem, table).display(),
                        column.name
                    )));
                }
            }
        }
        Ok(stored)
    }

    /// Moves a file out of a new one's way. What damage has spared, or what another run wrote, may still be wanted.
    fn set_aside(&self, path: &Path) -> Result<()> {
        let relative = path.strip_prefix(&self.folder.path).expect("a part is in its folder");
        let target = self.folder.path.join(DAMAGED).join(relative);
        // With a number for an extension, no reader of Parquet files takes it for a part.
        let mut numbered = (1u64..)
            .map(|k| PathBuf::from([target.as_os_str(), k.to_string().as_ref()].join(OsStr::new("."))));
        let free = numbered.find(|path| !path.exists()).expect("the numbers do not end");
        let moved = create_folder(target.parent().expect("it is in a folder"))
            .and_then(|()| std::fs::rename(path, &free));
        match moved {
            Err(why) if why.kind() != ErrorKind::NotFound => Err(PendingFile::error(&free, why)),
            _ => Ok(()),
        }
    }
}

impl Archive for Parts<'_> {
    fn has(&self, part: u64) -> bool {
        self.path(Table::Ends, part).exists()
    }

    fn load(&self, part: u64) -> Result<Option<StoredPart>> {
        match self.read_and_log(part) {
            Ok(stored) => Ok(stored),
            Err(Defect::Damaged(_)) => Ok(None),
            Err(Defect::Unusable(why)) => Err(Error::Run(format!(
                "{why}. It may be sound, so it is left as it is: move it out of the folder to have it computed again"
            ))),
        }
    }

    fn store(&self, part: u64, chunk: &Chunk, first_row: usize, stamp: &DeviceStamp) -> Result<()> {
        let positions = self.selection.positions(part);
        let rows = first_row..first_row + (positions.end - positions.start) as usize;
        let rejected_steps = chunk.ends.rejected[rows.clone()].iter().map(|&steps| u64::from(steps)).sum();
        let mut files = Vec::new();
        // The ends are published last, so that a part that is there has its other tables.
        for &(table, columns) in self.tables.iter().rev() {
            let cells = self.stored_cells(table, columns, chunk, rows.clone())?;
            let about = About::new(stamp, self.folder.digest, rejected_steps, &cells);
            files.push(part_file::write(
                self.folder.draft(&self.path(table, part))?,
                columns,
                &cells,
                &about,
            )?);
        }
        // Another job may have stored or mended the part while these files were written.
        let was_damaged = self.log().defects.contains_key(&part);
        let _lock = was_damaged.then(|| self.folder.lock_repairs());
        if was_damaged && self.has(part) && matches!(self.read(part), Err(Defect::Damaged(_))) {
            for &(table, _) in &self.tables {
                self.set_aside(&self.path(table, part))?;
            }
        }
        if !self.has(part) {
            self.folder.lay_tripwire()?;
            PendingFile::publish(files)?;
        }
        self.log().stamps.insert(part, stamp.clone());
        Ok(())
    }

    fn checkpoints(&self) -> Option<&Checkpoints> {
        let workspace = self.folder.workspace.as_ref()?;
        (!self.is_sample).then_some(&workspace.checkpoints)
    }
}
