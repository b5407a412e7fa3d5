//! NumPy's `.npz`: an array for each column. Columns arrive side by side, so they wait in a scratch file.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use zip::write::{SimpleFileOptions, ZipWriter};

use super::{Cells, PendingFile, Writer};
use crate::error::Result;

/// No column can have this name.
pub(super) const ABOUT: &str = "about.json";
/// In bytes, as [`npy_header`] makes it.
pub(super) const NPY_HEADER_LENGTH: usize = 128;

struct Array {
    name: String,
    /// NumPy's name for the type.
    dtype: String,
    /// Each label as NumPy stores it. Empty for a column of numbers.
    words: Vec<Vec<u8>>,
    /// The bytes of the scratch file that hold its cells.
    pieces: Vec<Range<u64>>,
}

pub struct NpzWriter {
    file: PendingFile,
    scratch: File,
    arrays: Vec<Array>,
    rows: usize,
}

/// Padded with NULs to `length` characters.
fn utf32(text: &str, length: usize) -> Vec<u8> {
    let mut bytes: Vec<u8> = text.chars().flat_map(|c| u32::from(c).to_le_bytes()).collect();
    bytes.resize(4 * length, 0);
    bytes
}

/// Version 1.0 of the `.npy` format, whose data begins at a multiple of 64 bytes.
fn npy_header(dtype: &str, shape: &str) -> Vec<u8> {
    let fields = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({shape})}}");
    [&b"\x93NUMPY\x01\x00\x76\x00"[..], format!("{fields:117}\n").as_bytes()].concat()
}

impl Array {
    fn new(name: &str, kind: &Cells) -> Self {
        let (dtype, words) = match kind {
            Cells::Whole(_) => ("<i8".to_owned(), Vec::new()),
            Cells::Real(_) => ("<f8".to_owned(), Vec::new()),
            Cells::Label(_, words) => {
                let length = words.iter().map(|word| word.chars().count()).fold(1, usize::max);
                (format!("<U{length}"), words.iter().map(|word| utf32(word, length)).collect())
            }
        };
        Self { name: name.to_owned(), dtype, words, pieces: Vec::new() }
    }

    /// The words that these spilled codes stand for.
    fn spell(&self, codes: &[u8]) -> Vec<u8> {
        let (codes, _) = codes.as_chunks();
        let mut bytes = Vec::with_capacity(codes.len() * self.words[0].len());
        for &code in codes {
            bytes.extend_from_slice(&self.words[u32::from_ne_bytes(code) as usize]);
        }
        bytes
    }
}

impl NpzWriter {
    pub fn new(file: PendingFile, header: &[String], kinds: &[Cells]) -> Result<Self> {
        let arrays = header.iter().zip(kinds).map(|(name, kind)| Array::new(name, kind)).collect();
        Ok(Self { scratch: file.scratch()?, file, arrays, rows: 0 })
    }

    fn spill(&mut self, block: &[Cells]) -> io::Result<()> {
        for (array, cells) in self.arrays.iter_mut().zip(block) {
            let bytes: &[u8] = match cells {
                Cells::Whole(values) => bytemuck::cast_slice(values),
                Cells::Real(values) => bytemuck::cast_slice(values),
                Cells::Label(codes, _) => bytemuck::cast_slice(codes),
            };
            let start = self.scratch.stream_position()?;
            array.pieces.push(start..start + bytes.len() as u64);
            self.scratch.write_all(bytes)?;
        }
        self.rows += block[0].rows();
        Ok(())
    }

    fn pack(&mut self, handle: File, about: &str) -> io::Result<()> {
        let mut zip = ZipWriter::new(BufWriter::new(handle));
        let options = SimpleFileOptions::default().large_file(true);
        for array in &self.arrays {
            zip.start_file(format!("{}.npy", array.name), options)?;
            zip.write_all(&npy_header(&array.dtype, &format!("{},", self.rows)))?;
            for piece in &array.pieces {
                let mut bytes = vec![0; (piece.end - piece.start) as usize];
                self.scratch.seek(SeekFrom::Start(piece.start))?;
                self.scratch.read_exact(&mut bytes)?;
                if !array.words.is_empty() {
                    bytes = array.spell(&bytes);
                }
                zip.write_all(&bytes)?;
            }
        }
        let length = about.chars().count();
        zip.start_file(format!("{ABOUT}.npy"), options)?;
        zip.write_all(&npy_header(&format!("<U{length}"), ""))?;
        zip.write_all(&utf32(about, length))?;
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
