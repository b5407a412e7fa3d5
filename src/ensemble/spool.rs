//! Keeps a pass's chunks in a temporary file, for sinks that need something of the whole ensemble first.

use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use bytemuck::Pod;
use tempfile::SpooledTempFile;

use super::{Chunk, Sink};
use crate::error::{Error, Result};
use crate::problem::{Ends, Problem, Rows, Status};

/// Fewer bytes than this stay in memory.
const MAX_IN_MEMORY: usize = 1 << 25;

pub struct Spool<'p> {
    problem: &'p Problem,
    file: BufWriter<SpooledTempFile>,
    chunks: usize,
}

fn fault(why: io::Error) -> Error {
    let folder = std::env::temp_dir();
    Error::Run(format!("cannot keep the rows in {}: {why}; set TMPDIR to another folder", folder.display()))
}

fn write<T: Pod>(file: &mut impl Write, values: &[T]) -> io::Result<()> {
    file.write_all(&values.len().to_ne_bytes())?;
    file.write_all(bytemuck::cast_slice(values))
}

fn read<T: Pod>(file: &mut impl Read) -> io::Result<Vec<T>> {
    let mut length = [0; size_of::<usize>()];
    file.read_exact(&mut length)?;
    let mut values = vec![T::zeroed(); usize::from_ne_bytes(length)];
    file.read_exact(bytemuck::cast_slice_mut(&mut values))?;
    Ok(values)
}

fn write_rows(file: &mut impl Write, rows: &Rows) -> io::Result<()> {
    write(file, &rows.ends)?;
    write(file, &rows.values)
}

fn read_rows(file: &mut impl Read) -> io::Result<Rows> {
    Ok(Rows { ends: read(file)?, values: read(file)? })
}

impl<'p> Spool<'p> {
    pub fn new(problem: &'p Problem) -> Self {
        Self { problem, file: BufWriter::new(SpooledTempFile::new(MAX_IN_MEMORY)), chunks: 0 }
    }

    /// Gives the chunks back in order. They lack the hits of hidden events.
    pub fn replay(self, mut receive: impl FnMut(Chunk) -> Result<()>) -> Result<()> {
        let mut file = self.file.into_inner().map_err(|unwritten| fault(unwritten.into_error()))?;
        file.rewind().map_err(fault)?;
        let mut file = BufReader::new(file);
        for _ in 0..self.chunks {
            receive(read_chunk(self.problem, &mut file).map_err(fault)?)?;
        }
        Ok(())
    }
}

/// In this machine's byte order, and without the hits of hidden events.
pub fn write_chunk(
    problem: &Problem,
    file: &mut impl Write,
    Chunk { inputs, ends }: &Chunk,
) -> io::Result<()> {
    write(file, &inputs.indices)?;
    write(file, &ends.status.iter().map(|&status| status as u8).collect::<Vec<_>>())?;
    write(file, &ends.stopped_by.iter().map(|event| event.map_or(0, |k| k + 1)).collect::<Vec<_>>())?;
    write(file, &ends.rejected)?;
    let columns = inputs.columns.iter().chain([&ends.time, &ends.steps]);
    for column in columns.chain(&ends.state).chain(&ends.measures) {
        write(file, column)?;
    }
    for (event, hits) in problem.events.iter().zip(&ends.events) {
        for column in [&hits.count, &hits.first, &hits.last] {
            write(file, column)?;
        }
        if event.has_table() {
            write_rows(file, &hits.records)?;
        }
    }
    write_rows(file, &ends.paths)
}

pub fn read_chunk(problem: &Problem, file: &mut impl Read) -> io::Result<Chunk> {
    let mut chunk = Chunk::empty(problem);
    chunk.inputs.indices = read(file)?;
    let Ends { status, stopped_by, time, steps, rejected, state, events, measures, paths } = &mut chunk.ends;
    *status = read::<u8>(file)?.into_iter().map(|code| Status::from_code(code.into())).collect();
    *stopped_by = read::<u32>(file)?.into_iter().map(|code| code.checked_sub(1)).collect();
    *rejected = read(file)?;
    for column in chunk.inputs.columns.iter_mut().chain([time, steps]).chain(state).chain(measures) {
        *column = read(file)?;
    }
    for (event, hits) in problem.events.iter().zip(events) {
        for column in [&mut hits.count, &mut hits.first, &mut hits.last] {
            *column = read(file)?;
        }
        if event.has_table() {
            hits.records = read_rows(file)?;
        }
    }
    *paths = read_rows(file)?;
    Ok(chunk)
}

impl Sink for Spool<'_> {
    fn accept(&mut self, chunk: &Chunk) -> Result<()> {
        self.chunks += 1;
        write_chunk(self.problem, &mut self.file, chunk).map_err(fault)
    }
}
