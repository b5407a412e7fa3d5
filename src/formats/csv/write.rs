//! Writes CSV, with numbers that read back exactly. Names are identifiers, so none needs quoting or reads as a formula.

use std::io::Write;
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

/// Appends some rows of a block. `print_real` gets only finite numbers.
fn print_rows(
    text: &mut Vec<u8>,
    block: &[Cells],
    rows: Range<usize>,
    print_real: impl Fn(&mut Vec<u8>, f64),
) {
    let mut digits = itoa::Buffer::new();
    for row in rows {
        for cells in block {
            match cells {
                Cells::Whole(values) => text.extend_from_slice(digits.format(values[row]).as_bytes()),
                Cells::Real(values) if values[row].is_nan() => {}
                Cells::Real(values) => print_real(text, values[row]),
                Cells::Label(codes, words) => text.extend_from_slice(words[codes[row] as usize].as_bytes()),
            }
            text.push(b',');
        }
        text.pop();
        text.push(b'\n');
    }
}

/// Columns of equal length as a whole file in memory.
///
/// Run folders know such a file by its bytes. So the numbers keep Rust's own spelling, which has `1e-5`
/// where the faster printer of [`CsvWriter`] has `0.00001`.
pub fn reals_to_bytes(header: &[String], columns: &[Vec<f64>]) -> Vec<u8> {
    let block: Vec<Cells> = columns.iter().map(Cells::real).collect();
    let mut text = print_header(header);
    print_rows(&mut text, &block, 0..block[0].rows(), |text, value| {
        write!(text, "{value:?}").expect("memory can be written");
    });
    text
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
        let print_piece = |&first: &usize| {
            let mut text = Vec::with_capacity(20 * PIECE);
            print_rows(&mut text, block, first..rows.min(first + piece_rows), |text, value| {
                text.extend_from_slice(ryu::Buffer::new().format_finite(value).as_bytes());
            });
            text
        };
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
