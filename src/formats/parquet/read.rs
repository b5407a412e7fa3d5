//! Reads flat columns of a Parquet file.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, ConvertedType, LogicalType, Type};
use parquet::column::page::PageReader;
use parquet::column::reader::{get_column_reader, get_typed_column_reader};
use parquet::data_type::{BoolType, ByteArrayType, DataType, DoubleType, FloatType, Int32Type, Int64Type};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;
use rustc_hash::FxHashMap;

use super::zstd::ZstdPages;
use crate::error::contained;
use crate::formats::CellKind;

/// The most cells that are read from one file. A small file can claim any number.
pub const MAX_CELLS: usize = 1 << 27;
/// The rows that are decoded at a time.
const BATCH: usize = 1 << 14;

/// A file in memory. Each error is a cause, which the caller puts after the file's name.
pub struct Parquet {
    bytes: Arc<Bytes>,
    footer: ParquetMetaData,
    pub names: Vec<String>,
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
        Ok(Self { bytes: Arc::new(bytes), footer, names, rows })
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

    /// pandas stores an index of evenly spaced whole numbers only as its name, its start and its step.
    pub fn pandas_range(&self) -> Option<(String, [f64; 2])> {
        let pandas: serde_json::Value = serde_json::from_str(self.metadata("pandas")?).ok()?;
        let range = &pandas["index_columns"][0];
        Some((range["name"].as_str()?.to_owned(), [range["start"].as_f64()?, range["step"].as_f64()?]))
    }

    /// An empty cell is NaN.
    pub fn numbers(&self, column: usize) -> Result<Vec<f64>, String> {
        use ConvertedType::*;
        let schema = self.schema(column);
        let is_unsigned = matches!(schema.converted_type(), UINT_8 | UINT_16 | UINT_32 | UINT_64);
        let is_plain = matches!(schema.logical_type_ref(), None | Some(LogicalType::Integer(_)))
            && (is_unsigned || matches!(schema.converted_type(), NONE | INT_8 | INT_16 | INT_32 | INT_64))
            && schema.path().parts().len() == 1
            && schema.max_rep_level() == 0;
        let refusal = || format!("column `{}` does not hold plain numbers", self.names[column]);
        let empty = f64::NAN;
        match schema.physical_type() {
            _ if !is_plain => Err(refusal()),
            Type::DOUBLE => self.read::<DoubleType, _>(column, empty, |&x| x),
            Type::FLOAT => self.read::<FloatType, _>(column, empty, |&x| x.into()),
            Type::BOOLEAN => self.read::<BoolType, _>(column, empty, |&x| x.into()),
            Type::INT32 if is_unsigned => self.read::<Int32Type, _>(column, empty, |&x| (x as u32).into()),
            Type::INT32 => self.read::<Int32Type, _>(column, empty, |&x| x.into()),
            Type::INT64 if is_unsigned => self.read::<Int64Type, _>(column, empty, |&x| x as u64 as f64),
            Type::INT64 => self.read::<Int64Type, _>(column, empty, |&x| x as f64),
            _ => Err(refusal()),
        }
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
        match self.schema(column).physical_type() {
            Type::BYTE_ARRAY => CellKind::Label,
            Type::INT32 | Type::INT64 => CellKind::Whole,
            _ => CellKind::Real,
        }
    }

    fn schema(&self, column: usize) -> ColumnDescPtr {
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

    fn read<T: DataType, V: Copy>(
        &self,
        column: usize,
        empty: V,
        mut convert: impl FnMut(&T::T) -> V,
    ) -> Result<Vec<V>, String> {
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
