//! Reads flat columns of a Parquet file.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, Type};
use parquet::column::page::PageReader;
use parquet::column::reader::{get_column_reader, get_typed_column_reader};
use parquet::data_type::{ByteArrayType, DataType};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;
use rustc_hash::FxHashMap;

use super::notes::RangeIndex;
use super::zstd::ZstdPages;
use crate::error::contained;
use crate::formats::CellKind;

/// The most cells that are read from one file. A small file can claim any number.
pub const MAX_CELLS: usize = 1 << 27;
/// The rows that are decoded at a time.
const BATCH: usize = 1 << 14;

/// A file in memory. Each error is a cause, which the caller puts after the file's name.
pub struct Parquet {
    pub(super) bytes: Arc<Bytes>,
    pub(super) footer: ParquetMetaData,
    /// The stored columns, and then pandas' range index if it has a name of its own.
    pub names: Vec<String>,
    range_index: Option<RangeIndex>,
    pub rows: usize,
}

/// The library panics on some damaged files.
fn guarded<T>(read: impl FnOnce() -> ParquetResult<T>) -> Result<T, String> {
    contained(read)
        .ok_or("it is damaged")?
        .map_err(|why| format!("it is damaged, or is not Parquet that can be read ({why})"))
}

impl Parquet {
    pub fn new(bytes: Bytes) -> Result<Self, String> {
        let footer = guarded(|| ParquetMetaDataReader::new().parse_and_finish(&bytes))?;
        let file = footer.file_metadata();
        let names: Vec<String> =
            file.schema_descr().columns().iter().map(|column| column.path().string()).collect();
        let rows = usize::try_from(file.num_rows()).unwrap_or(usize::MAX);
        let mut file = Self { bytes: Arc::new(bytes), footer, names, range_index: None, rows };
        let index = file.metadata("pandas").and_then(RangeIndex::named_in);
        if let Some(index) = index.filter(|index| !file.names.contains(&index.name)) {
            file.names.push(index.name.clone());
            file.range_index = Some(index);
        }
        Ok(file)
    }

    /// Call this before reading a column.
    pub fn check_size(&self) -> Result<(), String> {
        if self.rows.saturating_mul(self.names.len().max(1)) > MAX_CELLS {
            return Err(format!("it has more than {MAX_CELLS} cells"));
        }
        Ok(())
    }

    pub fn metadata(&self, key: &str) -> Option<&str> {
        let entries = self.footer.file_metadata().key_value_metadata()?;
        entries.iter().find(|entry| entry.key == key)?.value.as_deref()
    }

    /// The range that stands for this column, if it is not stored.
    pub(super) fn range_index(&self, column: usize) -> Option<&RangeIndex> {
        self.range_index.as_ref().filter(|_| column + 1 == self.names.len())
    }

    /// Each cell's position in a list of the column's words, and that list. An empty cell is "", which is first.
    pub fn words(&self, column: usize) -> Result<(Vec<u32>, Vec<String>), String> {
        let mut words = vec![String::new()];
        let mut known = FxHashMap::from_iter([(Vec::new(), 0)]);
        let codes = self.read::<ByteArrayType, _>(column, 0, |word| {
            if let Some(&code) = known.get(word.data()) {
                return code;
            }
            let code = words.len() as u32;
            words.push(String::from_utf8_lossy(word.data()).into_owned());
            known.insert(word.data().to_vec(), code);
            code
        })?;
        Ok((codes, words))
    }

    /// The kind of cells that are written as a column of this type.
    pub fn kind(&self, column: usize) -> CellKind {
        if self.range_index(column).is_some() {
            return CellKind::Whole;
        }
        match self.schema(column).physical_type() {
            Type::BYTE_ARRAY => CellKind::Label,
            Type::INT32 | Type::INT64 => CellKind::Whole,
            _ => CellKind::Real,
        }
    }

    pub(super) fn schema(&self, column: usize) -> ColumnDescPtr {
        self.footer.file_metadata().schema_descr().column(column)
    }

    fn pages(&self, group: &RowGroupMetaData, column: usize) -> ParquetResult<Box<dyn PageReader>> {
        let chunk = group.column(column);
        let rows = usize::try_from(group.num_rows())?;
        Ok(match chunk.compression() {
            Compression::ZSTD(_) => Box::new(ZstdPages::new(self.bytes.clone(), chunk, rows)?),
            _ => Box::new(SerializedPageReader::new(self.bytes.clone(), chunk, rows, None)?),
        })
    }

    pub(super) fn read<T: DataType, V: Copy>(
        &self,
        column: usize,
        empty: V,
        mut convert: impl FnMut(&T::T) -> V,
    ) -> Result<Vec<V>, String> {
        let is_lzo = |group: &RowGroupMetaData| {
            group.columns().get(column).is_some_and(|chunk| chunk.compression() == Compression::LZO)
        };
        if self.footer.row_groups().iter().any(is_lzo) {
            return Err(
                "it is compressed with LZO: save it with snappy, gzip, Brotli, LZ4 or zstd".to_owned()
            );
        }
        let mut cells = Vec::new();
        // A definition level for each cell, if some may be empty, and a value for each that is not.
        let mut levels = Vec::new();
        let mut values = Vec::new();
        guarded(|| {
            for group in self.footer.row_groups() {
                let reader = get_column_reader(self.schema(column), self.pages(group, column)?);
                let mut reader = get_typed_column_reader::<T>(reader);
                while cells.len() <= self.rows {
                    levels.clear();
                    values.clear();
                    let (rows, ..) = reader.read_records(BATCH, Some(&mut levels), None, &mut values)?;
                    if rows == 0 {
                        break;
                    }
                    let mut present = values.iter().map(&mut convert);
                    if levels.len() <= values.len() {
                        cells.extend(present);
                    } else {
                        for &level in &levels {
                            cells.push(if level > 0 { present.next().unwrap_or(empty) } else { empty });
                        }
                    }
                }
            }
            Ok(())
        })?;
        if cells.len() != self.rows {
            return Err("it is damaged: its columns differ in length".to_owned());
        }
        Ok(cells)
    }
}
