//! CSV, with numbers that read back exactly. Names are identifiers, so none needs quoting or reads as a formula.

use rayon::prelude::*;

use super::{Cells, PendingFile, Writer};
use crate::error::Result;

/// The cells that one thread prints at a time.
const PIECE: usize = 1 << 15;

pub struct CsvWriter(PendingFile);

impl CsvWriter {
    pub fn new(mut file: PendingFile, header: &[String]) -> Result<Self> {
        file.write((header.join(",") + "\n").as_bytes())?;
        Ok(Self(file))
    }
}

fn print(block: &[Cells], rows: &[usize]) -> Vec<u8> {
    let (mut text, mut whole, mut real) =
        (Vec::with_capacity(20 * PIECE), itoa::Buffer::new(), ryu::Buffer::new());
    for &row in rows {
        for cells in block {
            let cell = match cells {
                Cells::Whole(values) => whole.format(values[row]),
                Cells::Real(values) if values[row].is_nan() => "",
                Cells::Real(values) => real.format_finite(values[row]),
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

impl Writer for CsvWriter {
    fn write(&mut self, block: &[Cells]) -> Result<()> {
        let (rows, piece) = ((0..block[0].rows()).collect::<Vec<_>>(), PIECE.div_ceil(block.len()));
        for rows in rows.chunks(32 * piece) {
            let texts: Vec<Vec<u8>> = rows.par_chunks(piece).map(|rows| print(block, rows)).collect();
            texts.iter().try_for_each(|text| self.0.write(text))?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>, _: &str) -> Result<PendingFile> {
        Ok(self.0)
    }
}
