//! Chunks go into a folder's Parquet parts, and come back as they were reported.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::Folder;
use crate::ensemble::{Archive, Checkpoints, Chunk, Maker, Selection};
use crate::error::Result;
use crate::formats::{Cells, METADATA, Parquet, ParquetWriter, PendingFile, Writer};
use crate::output::Table;
use crate::problem::{Column, Ends, Problem, Rows, Status};

/// What each file says of itself.
#[derive(Serialize, Deserialize)]
struct About {
    #[serde(flatten)]
    maker: Maker,
    run: Option<u32>,
    rejected_steps: u64,
    /// For each column, the CRC-32 of its cells as f64: a word counts as its length.
    checksums: Vec<u32>,
}

/// The parts of one pass over the ensemble.
pub struct Parts<'a> {
    folder: &'a Folder,
    root: PathBuf,
    problem: &'a Problem,
    selection: &'a Selection,
    has_checkpoints: bool,
    seen: Mutex<Seen>,
}

#[derive(Default)]
pub struct Seen {
    /// Each part that was read or written.
    pub made: Vec<(u64, Maker)>,
    /// What was wrong with those that could not be read.
    pub damage: Vec<String>,
}

fn checksum(values: impl Iterator<Item = f64>) -> u32 {
    let bytes: Vec<[u8; 8]> =
        values.map(|value| if value.is_nan() { [0xff; 8] } else { value.to_le_bytes() }).collect();
    crc32fast::hash(bytes.as_flattened())
}

fn lengths<'a>(codes: &'a [u32], words: &'a [String]) -> impl Iterator<Item = f64> + 'a {
    codes.iter().map(|&code| words[code as usize].len() as f64)
}

type Read<T> = std::result::Result<T, String>;

struct Stored(Parquet, About);

impl Stored {
    fn verified<T>(
        &self,
        name: &str,
        read: impl FnOnce(usize) -> Read<T>,
        sum: impl FnOnce(&T) -> u32,
    ) -> Read<T> {
        let k = self
            .0
            .names
            .iter()
            .position(|known| known == name)
            .ok_or(format!("it has no column `{name}`"))?;
        Some(read(k)?)
            .filter(|cells| self.1.checksums.get(k) == Some(&sum(cells)))
            .ok_or(format!("its column `{name}` is damaged"))
    }

    fn numbers(&self, name: &str) -> Read<Vec<f64>> {
        self.verified(name, |k| self.0.numbers(k), |values| checksum(values.iter().copied()))
    }

    fn labels(&self, name: &str, words: &[String]) -> Read<Vec<u32>> {
        self.verified(name, |k| self.0.labels(k, words), |codes| checksum(lengths(codes, words)))
    }
}

impl<'a> Parts<'a> {
    /// `pass` names a sample that was run again for a plot; the run itself has no name.
    pub fn new(
        folder: &'a Folder,
        pass: Option<&str>,
        problem: &'a Problem,
        selection: &'a Selection,
    ) -> Self {
        let root = pass.map_or(folder.path.clone(), |name| folder.path.join("_plots").join(name));
        Self { folder, root, problem, selection, has_checkpoints: pass.is_none(), seen: Mutex::default() }
    }

    pub fn into_seen(self) -> Seen {
        self.seen.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    fn path(&self, table: Table, part: u64) -> PathBuf {
        let folder = match table {
            Table::Ends => self.root.clone(),
            Table::Paths => self.root.join("_paths"),
            Table::Hits(k) => self.root.join("_hits").join(&self.problem.events[k].name),
        };
        folder.join(format!("part-{part:08}.parquet"))
    }

    fn write(
        &self,
        table: Table,
        part: u64,
        (chunk, some): (&Chunk, Range<usize>),
        maker: &Maker,
    ) -> Result<PendingFile> {
        let block = table.cells(self.problem, chunk, some.clone());
        let sum = |cells: &Cells| match cells {
            Cells::Whole(values) => checksum(values.iter().map(|&value| value as f64)),
            Cells::Real(values) => checksum(values.iter().copied()),
            Cells::Label(codes, words) => checksum(lengths(codes, words)),
        };
        let rejected_steps = chunk.ends.rejected[some].iter().map(|&steps| u64::from(steps)).sum();
        let about = About {
            maker: maker.clone(),
            run: Some(self.folder.digest),
            rejected_steps,
            checksums: block.iter().map(sum).collect(),
        };
        let mut writer = Box::new(ParquetWriter::new(
            self.folder.draft(&self.path(table, part))?,
            &table.header(self.problem),
            &block,
        )?);
        writer.write(&block)?;
        writer.finish(&serde_json::json!(about).to_string())
    }

    fn open(&self, table: Table, part: u64) -> Read<Stored> {
        let parquet =
            Parquet::new(std::fs::read(self.path(table, part)).map_err(|why| why.to_string())?.into())?;
        let about: About = parquet
            .metadata(METADATA)
            .and_then(|text| serde_json::from_str(text).ok())
            .ok_or("it does not say what made it")?;
        if self.folder.owns(about.run) {
            Ok(Stored(parquet, about))
        } else {
            Err("it is from another run".to_owned())
        }
    }

    /// Tangent vectors are not stored, and come back as NaN.
    fn rows(&self, table: Table, part: u64, indices: &[u64]) -> Read<Rows> {
        let (file, names) = (self.open(table, part)?, self.problem.state_names());
        let listed =
            ["t"].into_iter().chain(names[..self.problem.row_components()].iter().map(String::as_str));
        let (owners, columns) =
            (file.numbers("index")?, listed.map(|name| file.numbers(name)).collect::<Read<Vec<_>>>()?);
        let (mut rows, mut first, columns) = (Rows::default(), 0, &columns);
        for &index in indices {
            let end = first + owners[first..].iter().take_while(|&&owner| owner == index as f64).count();
            rows.push_trajectory((first..end).flat_map(|row| {
                (0..=names.len()).map(move |k| columns.get(k).map_or(f64::NAN, |column| column[row]))
            }));
            first = end;
        }
        if first == owners.len() { Ok(rows) } else { Err("it holds other trajectories".to_owned()) }
    }

    fn ends(&self, part: u64) -> Read<(Chunk, Maker)> {
        let (problem, file) = (self.problem, self.open(Table::Ends, part)?);
        let mut inputs = problem.inputs(self.selection.indices(part).collect());
        let (count, rejected) = (inputs.len(), file.1.rejected_steps);
        if !file.numbers("index")?.into_iter().eq(inputs.indices.iter().map(|&index| index as f64)) {
            return Err("it holds other trajectories".to_owned());
        }
        let (mut ends, empty) = (Ends::blank(problem, count), Chunk::empty(problem));
        ends.rejected = (0..count as u64).map(|row| ((rejected + row) / count as u64) as u32).collect();
        for ((name, column), kind) in
            problem.columns().into_iter().zip(Table::Ends.cells(problem, &empty, 0..0))
        {
            match (column, kind) {
                (Column::Status, Cells::Label(_, words)) => {
                    ends.status =
                        file.labels(&name, &words)?.into_iter().map(|k| Status::ENDS[k as usize]).collect()
                }
                (_, Cells::Label(_, words)) => {
                    ends.stopped_by =
                        file.labels(&name, &words)?.into_iter().map(|k| k.checked_sub(1)).collect()
                }
                _ => column
                    .values_mut(&mut inputs, &mut ends)
                    .map_or(Ok(()), |values| file.numbers(&name).map(|stored| *values = stored))?,
            }
        }
        Ok((Chunk { inputs, ends }, file.1.maker))
    }

    fn read(&self, part: u64) -> Read<(Chunk, Maker)> {
        let blame = |table: Table| {
            move |why: String| format!("{} cannot be read: {why}", self.path(table, part).display())
        };
        let (mut chunk, maker) = self.ends(part).map_err(blame(Table::Ends))?;
        for table in Table::all(self.problem) {
            let rows = match table {
                Table::Ends => continue,
                Table::Paths => &mut chunk.ends.paths,
                Table::Hits(k) => &mut chunk.ends.events[k].records,
            };
            *rows = self.rows(table, part, &chunk.inputs.indices).map_err(blame(table))?;
        }
        Ok((chunk, maker))
    }
}

impl Archive for Parts<'_> {
    fn has(&self, part: u64) -> bool {
        self.path(Table::Ends, part).exists()
    }

    fn load(&self, part: u64) -> Option<(Chunk, Maker)> {
        let (outcome, mut seen) = (
            self.has(part).then(|| self.read(part))?,
            self.seen.lock().unwrap_or_else(PoisonError::into_inner),
        );
        outcome
            .inspect(|(_, maker)| seen.made.push((part, maker.clone())))
            .map_err(|why| seen.damage.push(why))
            .ok()
    }

    fn keep(&self, parts: &[u64], chunk: &Chunk, maker: &Maker) -> Result<()> {
        for (&part, first) in parts.iter().zip((0..).step_by(self.selection.part_size as usize)) {
            let some = first..chunk.inputs.len().min(first + self.selection.part_size as usize);
            // The ends come last, so that a part that is there has its other tables.
            let files = Table::all(self.problem)
                .into_iter()
                .rev()
                .map(|table| self.write(table, part, (chunk, some.clone()), maker));
            PendingFile::publish(files.collect::<Result<_>>()?)?;
            self.seen.lock().unwrap_or_else(PoisonError::into_inner).made.push((part, maker.clone()));
        }
        Ok(())
    }

    fn checkpoints(&self) -> Option<&Checkpoints> {
        self.folder.work.as_ref().filter(|_| self.has_checkpoints).map(|(checkpoints, _)| checkpoints)
    }
}
