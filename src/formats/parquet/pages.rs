//! Parquet's pages for reals and for labels.
//!
//! The library's own encoders visit each cell several times, and look each label up in a hash table. That took half
//! of a run that writes a table. The layouts are those of the format's `Encodings.md`.

use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

/// A page of reals then takes 1 MB, as the library's do.
const PAGE_ROWS: usize = 1 << 17;

/// ULEB128.
fn push_varint(bytes: &mut Vec<u8>, mut value: usize) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}

/// Which cells have a value: one run if all do, else a bit for each. Also returns whether all do.
fn definition_levels<T>(cells: &[T], is_present: impl Fn(&T) -> bool, room: usize) -> (Vec<u8>, bool) {
    let is_full = cells.iter().fold(true, |all, cell| all & is_present(cell));
    let mut bytes = Vec::with_capacity(16 + cells.len() / 8 + room);
    bytes.extend([0; 4]);
    if is_full {
        push_varint(&mut bytes, cells.len() << 1);
        bytes.push(1);
    } else {
        push_varint(&mut bytes, cells.len().div_ceil(8) << 1 | 1);
        let bits =
            |eight: &[T]| eight.iter().rev().fold(0, |bits, cell| bits << 1 | u8::from(is_present(cell)));
        bytes.extend(cells.chunks(8).map(bits));
    }
    let length = bytes.len() as u32 - 4;
    bytes[..4].copy_from_slice(&length.to_le_bytes());
    (bytes, is_full)
}

fn data_page(bytes: Vec<u8>, rows: usize, encoding: Encoding) -> Page {
    Page::DataPage {
        buf: bytes.into(),
        num_values: rows as u32,
        encoding,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    }
}

/// NaN is an empty cell.
pub fn of_reals(values: &[f64]) -> Vec<Page> {
    let page = |values: &[f64]| {
        let (mut bytes, is_full) = definition_levels(values, |value| !value.is_nan(), size_of_val(values));
        if is_full && cfg!(target_endian = "little") {
            bytes.extend_from_slice(bytemuck::cast_slice(values));
        } else {
            for value in values.iter().filter(|value| !value.is_nan()) {
                bytes.extend(value.to_le_bytes());
            }
        }
        data_page(bytes, values.len(), Encoding::PLAIN)
    };
    values.chunks(PAGE_ROWS).map(page).collect()
}

/// A dictionary of the words, and then runs of their positions in it. The word "" is an empty cell.
pub fn of_labels(codes: &[u32], words: &[String]) -> Vec<Page> {
    // Readers that make categories of the dictionary should find only the words that occur.
    let mut positions: Vec<Option<u32>> = vec![None; words.len()];
    let mut dictionary = Vec::new();
    let mut entries = 0;
    let width = words.len().next_power_of_two().ilog2().div_ceil(8).max(1) as usize;
    let empty = words.iter().position(String::is_empty).map_or(u32::MAX, |code| code as u32);
    let mut pages = Vec::new();
    for codes in codes.chunks(PAGE_ROWS) {
        let (mut bytes, _) = definition_levels(codes, |&code| code != empty, 0);
        bytes.push(8 * width as u8);
        for run in codes.chunk_by(|a, b| a == b).filter(|run| run[0] != empty) {
            let position = *positions[run[0] as usize].get_or_insert_with(|| {
                let word = &words[run[0] as usize];
                dictionary.extend((word.len() as u32).to_le_bytes());
                dictionary.extend(word.as_bytes());
                entries += 1;
                entries - 1
            });
            push_varint(&mut bytes, run.len() << 1);
            bytes.extend(&position.to_le_bytes()[..width]);
        }
        pages.push(data_page(bytes, codes.len(), Encoding::RLE_DICTIONARY));
    }
    let dictionary = Page::DictionaryPage {
        buf: dictionary.into(),
        num_values: entries,
        encoding: Encoding::PLAIN,
        is_sorted: false,
    };
    pages.insert(0, dictionary);
    pages
}

/// A column chunk of these pages, and what its row group must know of it.
pub fn chunk(
    pages: Vec<Page>,
    rows: usize,
    column: ColumnDescPtr,
) -> Result<(bytes::Bytes, ColumnCloseResult)> {
    let room: usize = pages.iter().map(|page| page.buffer().len() + 64).sum();
    let mut bytes = TrackedWrite::new(Vec::with_capacity(room));
    let mut encodings = vec![Encoding::PLAIN, Encoding::RLE];
    let mut dictionary_offset = None;
    let mut data_offset = None;
    let mut writer = SerializedPageWriter::new(&mut bytes);
    for page in pages {
        let is_dictionary = matches!(page, Page::DictionaryPage { .. });
        let size = page.buffer().len();
        let offset = writer.write_page(CompressedPage::new(page, size))?.offset as i64;
        if is_dictionary {
            dictionary_offset = Some(offset);
            encodings.push(Encoding::RLE_DICTIONARY);
        } else {
            data_offset.get_or_insert(offset);
        }
    }
    let size = bytes.bytes_written();
    let metadata = ColumnChunkMetaData::builder(column)
        .set_encodings(encodings)
        .set_num_values(rows as i64)
        .set_total_compressed_size(size as i64)
        .set_total_uncompressed_size(size as i64)
        .set_dictionary_page_offset(dictionary_offset)
        .set_data_page_offset(data_offset.unwrap_or(0))
        .build()?;
    let closed = ColumnCloseResult {
        bytes_written: size as u64,
        rows_written: rows as u64,
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    Ok((bytes.into_inner()?.into(), closed))
}
