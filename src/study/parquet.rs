//! Reads flat columns of a Parquet file.

use bytes::Bytes;
use parquet::basic::{ConvertedType, LogicalType, Type};
use parquet::column::reader::get_typed_column_reader;
use parquet::data_type::{BoolType, ByteArrayType, DataType, DoubleType, FloatType, Int32Type, Int64Type};
use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::error::contained;

/// The most cells that are read from one file. A small file can claim any number.
pub const MOST_CELLS: usize = 1 << 27;

pub struct Parquet {
    reader: SerializedFileReader<Bytes>,
    pub names: Vec<String>,
    pub rows: usize,
}

fn guarded<T>(read: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T, String> {
    contained(read)
        .ok_or("it is damaged")?
        .map_err(|why| format!("it is damaged, or is not Parquet that can be read ({why})"))
}

impl Parquet {
    pub fn new(bytes: Bytes) -> Result<Self, String> {
        let reader = guarded(|| SerializedFileReader::new(bytes))?;
        let file = reader.metadata().file_metadata();
        let names: Vec<String> =
            file.schema_descr().columns().iter().map(|column| column.path().string()).collect();
        let rows = usize::try_from(file.num_rows())
            .ok()
            .filter(|rows| rows.saturating_mul(names.len().max(1)) <= MOST_CELLS);
        Ok(Self { rows: rows.ok_or(format!("it has more than {MOST_CELLS} cells"))?, names, reader })
    }

    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.reader
            .metadata()
            .file_metadata()
            .key_value_metadata()?
            .iter()
            .find(|entry| entry.key == key)?
            .value
            .as_deref()
    }

    /// pandas stores an index of evenly spaced whole numbers only as its name, its start and its step.
    pub fn pandas_range(&self) -> Option<(String, [f64; 2])> {
        let range =
            &serde_json::from_str::<serde_json::Value>(self.metadata("pandas")?).ok()?["index_columns"][0];
        Some((range["name"].as_str()?.to_owned(), [range["start"].as_f64()?, range["step"].as_f64()?]))
    }

    fn read<T: DataType, V: Copy>(
        &self,
        k: usize,
        null: V,
        convert: impl Fn(&T::T) -> V,
    ) -> Result<Vec<V>, String> {
        let cells = guarded(|| {
            let (mut cells, mut levels, mut values) = (Vec::new(), Vec::new(), Vec::new());
            for group in 0..self.reader.num_row_groups() {
                let mut reader =
                    get_typed_column_reader::<T>(self.reader.get_row_group(group)?.get_column_reader(k)?);
                while cells.len() <= self.rows
                    && reader.read_records(1 << 14, Some(&mut levels), None, &mut values)?.0 > 0
                {
                    let mut present = values.iter().map(&convert);
                    if levels.len() <= values.len() {
                        cells.extend(present);
                    } else {
                        cells.extend(
                            levels
                                .iter()
                                .map(|&level| if level > 0 { present.next().unwrap_or(null) } else { null }),
                        );
                    }
                    levels.clear();
                    values.clear();
                }
            }
            Ok(cells)
        })?;
        if cells.len() == self.rows {
            Ok(cells)
        } else {
            Err("it is damaged: its columns differ in length".to_owned())
        }
    }

    /// An empty cell is NaN.
    pub fn numbers(&self, k: usize) -> Result<Vec<f64>, String> {
        use ConvertedType::*;
        let (column, empty) = (self.reader.metadata().file_metadata().schema_descr().column(k), f64::NAN);
        let is_unsigned = matches!(column.converted_type(), UINT_8 | UINT_16 | UINT_32 | UINT_64);
        let is_plain = matches!(column.logical_type_ref(), None | Some(LogicalType::Integer(_)))
            && (is_unsigned || matches!(column.converted_type(), NONE | INT_8 | INT_16 | INT_32 | INT_64))
            && column.path().parts().len() == 1
            && column.max_rep_level() == 0;
        match Some(column.physical_type()).filter(|_| is_plain) {
            Some(Type::DOUBLE) => self.read::<DoubleType, _>(k, empty, |&x| x),
            Some(Type::FLOAT) => self.read::<FloatType, _>(k, empty, |&x| x.into()),
            Some(Type::BOOLEAN) => self.read::<BoolType, _>(k, empty, |&x| x.into()),
            Some(Type::INT32) => self
                .read::<Int32Type, _>(k, empty, |&x| if is_unsigned { (x as u32).into() } else { x.into() }),
            Some(Type::INT64) => {
                self.read::<Int64Type, _>(k, empty, |&x| if is_unsigned { x as u64 as f64 } else { x as f64 })
            }
            _ => Err(format!("column `{}` does not hold plain numbers", self.names[k])),
        }
    }

    /// Each cell's position among `known`, in which an empty cell is "".
    pub fn labels(&self, k: usize, known: &[String]) -> Result<Vec<u32>, String> {
        let position =
            |bytes: &[u8]| known.iter().position(|label| label.as_bytes() == bytes).map(|k| k as u32);
        let codes = self.read::<ByteArrayType, _>(k, position(b""), |label| position(label.data()))?;
        codes
            .into_iter()
            .collect::<Option<_>>()
            .ok_or_else(|| format!("column `{}` holds an unknown word", self.names[k]))
    }
}
