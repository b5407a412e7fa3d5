//! Reads and writes a part with the Parquet library alone, by the format in `docs/long-runs.md`.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use parquet::data_type::{ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::file::metadata::KeyValue;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::writer::SerializedFileWriter;
use parquet::record::Field;
use parquet::schema::parser::parse_message_type;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub name: String,
    /// As the manifest names it.
    pub kind: &'static str,
    pub cells: Vec<Field>,
}

pub struct ParquetTable {
    pub columns: Vec<Column>,
    pub about: Value,
}

impl Column {
    fn checksum(&self) -> u32 {
        let bytes = |cell: &Field| match cell {
            Field::Long(value) => (*value as f64).to_le_bytes(),
            Field::Double(value) => value.to_le_bytes(),
            Field::Str(word) => (word.len() as f64).to_le_bytes(),
            _ if self.kind == "word" => 0f64.to_le_bytes(),
            _ => [0xff; 8],
        };
        crc32fast::hash(&self.cells.iter().flat_map(bytes).collect::<Vec<_>>())
    }

    fn declaration(&self) -> String {
        match self.kind {
            "integer" => format!("required int64 {};", self.name),
            "number" => format!("optional double {};", self.name),
            _ => format!("optional binary {} (STRING);", self.name),
        }
    }
}

impl ParquetTable {
    pub fn read(path: &Path) -> Self {
        let reader = SerializedFileReader::new(File::open(path).unwrap()).unwrap();
        let file = reader.metadata().file_metadata();
        let about = file.key_value_metadata().unwrap().iter().find(|entry| entry.key == "lagrangia").unwrap();
        let mut columns = Vec::new();
        for column in file.schema_descr().columns() {
            let kind = match column.physical_type() {
                parquet::basic::Type::INT64 => "integer",
                parquet::basic::Type::DOUBLE => "number",
                _ => "word",
            };
            columns.push(Column { name: column.name().to_owned(), kind, cells: Vec::new() });
        }
        for row in reader.get_row_iter(None).unwrap() {
            for (column, (_, cell)) in columns.iter_mut().zip(row.unwrap().get_column_iter()) {
                column.cells.push(cell.clone());
            }
        }
        Self { columns, about: serde_json::from_str(about.value.as_ref().unwrap()).unwrap() }
    }

    /// With the checksums of the cells as they now are.
    pub fn write(mut self, path: &Path) {
        self.about["checksums"] = self.columns.iter().map(Column::checksum).collect();
        let fields: String = self.columns.iter().map(Column::declaration).collect();
        let schema = Arc::new(parse_message_type(&format!("message schema {{ {fields} }}")).unwrap());
        let mut writer =
            SerializedFileWriter::new(File::create(path).unwrap(), schema, Arc::default()).unwrap();
        let mut group = writer.next_row_group().unwrap();
        for column in &self.columns {
            let mut integers = Vec::new();
            let mut numbers = Vec::new();
            let mut words = Vec::new();
            for cell in &column.cells {
                match cell {
                    Field::Long(value) => integers.push(*value),
                    Field::Double(value) => numbers.push(*value),
                    Field::Str(word) => words.push(ByteArray::from(word.as_str())),
                    _ => {}
                }
            }
            let levels: Vec<i16> = column.cells.iter().map(|cell| i16::from(*cell != Field::Null)).collect();
            let mut out = group.next_column().unwrap().unwrap();
            let written = match column.kind {
                "integer" => out.typed::<Int64Type>().write_batch(&integers, None, None),
                "number" => out.typed::<DoubleType>().write_batch(&numbers, Some(&levels), None),
                _ => out.typed::<ByteArrayType>().write_batch(&words, Some(&levels), None),
            };
            written.unwrap();
            out.close().unwrap();
        }
        group.close().unwrap();
        writer.append_key_value_metadata(KeyValue::new("lagrangia".to_owned(), self.about.to_string()));
        writer.close().unwrap();
    }

    pub fn names(&self) -> Vec<&str> {
        self.columns.iter().map(|column| column.name.as_str()).collect()
    }

    pub fn column(&mut self, name: &str) -> &mut Column {
        self.columns.iter_mut().find(|column| column.name == name).unwrap()
    }

    /// Adds a column that has this cell in every row.
    pub fn add(&mut self, name: &str, kind: &'static str, cell: Field) {
        let cells = vec![cell; self.columns[0].cells.len()];
        self.columns.push(Column { name: name.to_owned(), kind, cells });
    }
}
