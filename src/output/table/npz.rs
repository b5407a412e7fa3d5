//! NumPy's `.npz`: an array for each column. Columns arrive side by side, so they wait in a scratch file.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use zip::write::{SimpleFileOptions, ZipWriter};

use super::{Cells, PendingFile, Writer};
use crate::error::Result;

/// No column can have this name.
const ABOUT: &str = "about.json";

struct Array {
    name: String,
    /// NumPy's name for the type.
    kind: String,
    /// Each label as NumPy stores it.
    words: Vec<Vec<u8>>,
    /// The offset and the length of each piece in the scratch file.
    pieces: Vec<(u64, usize)>,
}

pub struct NpzWriter {
    file: PendingFile,
    scratch: File,
    arrays: Vec<Array>,
    rows: usize,
}

fn utf32(text: &str, length: usize) -> Vec<u8> {
    text.chars().map(u32::from).chain(std::iter::repeat(0)).take(length).flat_map(u32::to_le_bytes).collect()
}

/// Version 1.0 of the `.npy` format, whose data begins at a multiple of 64 bytes.
fn heading(kind: &str, shape: &str) -> Vec<u8> {
    let fields = format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': ({shape})}}");
    [&b"\x93NUMPY\x01\x00\x76\x00"[..], format!("{fields:117}\n").as_bytes()].concat()
}

impl NpzWriter {
    pub fn new(file: PendingFile, header: Vec<String>, kinds: &[Cells]) -> Result<Self> {
        let array = |(name, kind): (String, &Cells)| {
            let (kind, words) = match kind {
                Cells::Whole(_) => ("<i8".to_owned(), Vec::new()),
                Cells::Real(_) => ("<f8".to_owned(), Vec::new()),
                Cells::Label(_, words) => {
                    let length = words.iter().map(|word| word.chars().count()).fold(1, usize::max);
                    (format!("<U{length}"), words.iter().map(|word| utf32(word, length)).collect())
                }
            };
            Array { name, kind, words, pieces: Vec::new() }
        };
        Ok(Self {
            scratch: file.scratch()?,
            file,
            arrays: header.into_iter().zip(kinds).map(array).collect(),
            rows: 0,
        })
    }

    fn spill(&mut self, block: &[Cells]) -> io::Result<()> {
        for (array, cells) in self.arrays.iter_mut().zip(block) {
            let bytes: &[u8] = match cells {
                Cells::Whole(values) => bytemuck::cast_slice(values),
                Cells::Real(values) => bytemuck::cast_slice(values),
                Cells::Label(codes, _) => bytemuck::cast_slice(codes),
            };
            array.pieces.push((self.scratch.stream_position()?, bytes.len()));
            self.scratch.write_all(bytes)?;
        }
        self.rows += block[0].rows();
        Ok(())
    }

    fn pack(&mut self, handle: File, about: &str) -> io::Result<()> {
        let (mut zip, options) =
            (ZipWriter::new(BufWriter::new(handle)), SimpleFileOptions::default().large_file(true));
        for array in &self.arrays {
            zip.start_file(format!("{}.npy", array.name), options)?;
            zip.write_all(&heading(&array.kind, &format!("{},", self.rows)))?;
            for &(offset, length) in &array.pieces {
                let mut bytes = vec![0; length];
                self.scratch.seek(SeekFrom::Start(offset))?;
                self.scratch.read_exact(&mut bytes)?;
                if !array.words.is_empty() {
                    bytes = bytes
                        .as_chunks()
                        .0
                        .iter()
                        .map(|&code| &array.words[u32::from_ne_bytes(code) as usize][..])
                        .collect::<Vec<_>>()
                        .concat();
                }
                zip.write_all(&bytes)?;
            }
        }
        let length = about.chars().count();
        zip.start_file(format!("{ABOUT}.npy"), options)?;
        zip.write_all(&[heading(&format!("<U{length}"), ""), utf32(about, length)].concat())?;
        zip.finish()?.flush()
    }
}

impl Writer for NpzWriter {
    fn write(&mut self, block: &[Cells]) -> Result<()> {
        self.spill(block).map_err(|why| PendingFile::error(&self.file.path, why))
    }

    fn finish(mut self: Box<Self>, about: &str) -> Result<PendingFile> {
        self.pack(self.file.handle()?, about).map_err(|why| PendingFile::error(&self.file.path, why))?;
        Ok(self.file)
    }
}
