//! Writes CSV, with numbers that read back exactly. Names are identifiers, so none needs quoting or reads as a formula.

use std::ops::Range;

use rayon::prelude::*;

use crate::error::Result;
use crate::formats::{Cells, PendingFile, Writer};

/// The cells that one thread prints at a time.
const PIECE: usize = 1 << 15;
/// The pieces that are printed before any is written.
const PIECES_AT_ONCE: usize = 32;

pub struct CsvWriter(PendingFile);

fn print_header(header: &[String]) -> Vec<u8> {
    (header.join(",") + "\n").into_bytes()
}

/// A buffer that spells a finite number with the fewest digits that read back exactly.
trait Speller: Default {
    fn spell(&mut self, value: f64) -> &str;
}

impl Speller for ryu::Buffer {
    fn spell(&mut self, value: f64) -> &str {
        self.format_finite(value)
    }
}

/// Rust's own spelling, which is slower. It has `1e-5` where `ryu` has `0.00001`.
impl Speller for String {
    fn spell(&mut self, value: f64) -> &str {
        *self = format!("{value:?}");
        self
    }
}

fn print_rows<S: Speller>(block: &[Cells], rows: Range<usize>) -> Vec<u8> {
    let mut text = Vec::with_capacity(20 * rows.len() * block.len());
    let mut whole = itoa::Buffer::new();
    let mut real = S::default();
    for row in rows {
        for cells in block {
            let cell = match cells {
                Cells::Whole(values) => whole.format(values[row]),
                Cells::Real(values) if values[row].is_nan() => "",
                Cells::Real(values) => real.spell(values[row]),
                Cells::Label(codes, words) => &words[codes[row] as usize],
            };
            text.extend_from_slice(cell.as_bytes());
            text.push(b',');
        }
        text.pop();
        text.push(b'\n');
    }
    text
}

/// Columns of equal length as a whole file in memory. Run folders know such a file by its bytes, so its
/// spelling of numbers must not change.
pub fn reals_to_bytes(header: &[String], columns: &[Vec<f64>]) -> Vec<u8> {
    let block: Vec<Cells> = columns.iter().map(Cells::real).collect();
    [print_header(header), print_rows::<String>(&block, 0..block[0].rows())].concat()
}

impl CsvWriter {
    pub fn new(mut file: PendingFile, header: &[String]) -> Result<Self> {
        file.write(&print_header(header))?;
        Ok(Self(file))
    }
}

impl Writer for CsvWriter {
    fn write(&mut self, block: &[Cells]) -> Result<()> {
        let rows = block[0].rows();
        let piece_rows = PIECE.div_ceil(block.len());
        let print_piece =
            |&first: &usize| print_rows::<ryu::Buffer>(block, first..rows.min(first + piece_rows));
        let first_rows: Vec<usize> = (0..rows).step_by(piece_rows).collect();
        for first_rows in first_rows.chunks(PIECES_AT_ONCE) {
            let texts: Vec<Vec<u8>> = first_rows.par_iter().map(print_piece).collect();
            for text in texts {
                self.0.write(&text)?;
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>, _: &str) -> Result<PendingFile> {
        Ok(self.0)
    }
}
