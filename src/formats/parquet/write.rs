//! Parquet. Results hardly compress, so only counts and words are packed.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::Arc;

use parquet::basic::{Encoding, LogicalType, Repetition, Type as Physical};
use parquet::column::writer::{ColumnCloseResult, get_column_writer, get_typed_column_writer};
use parquet::data_type::Int64Type;
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, ColumnPath, Type};
use rayon::prelude::*;

use super::pages;
use crate::error::Result;
use crate::formats::{Cells, PendingFile, Writer};

/// The key of the file's metadata that says what made it.
pub const METADATA: &str = "lagrangia";

pub struct ParquetWriter {
    file: PendingFile,
    writer: SerializedFileWriter<BufWriter<File>>,
}

fn open(
    file: File,
    header: &[String],
    kinds: &[Cells],
) -> ParquetResult<SerializedFileWriter<BufWriter<File>>> {
    let mut properties = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true)
        .set_write_batch_size(1 << 13);
    let mut fields = Vec::new();
    for (name, kind) in header.iter().zip(kinds) {
        let field = |physical| Type::primitive_type_builder(name, physical);
        let field = match kind {
            Cells::Real(_) => field(Physical::DOUBLE),
            Cells::Whole(_) => {
                let path = ColumnPath::new(vec![name.clone()]);
                properties = properties.set_column_encoding(path, Encoding::DELTA_BINARY_PACKED);
                field(Physical::INT64).with_repetition(Repetition::REQUIRED)
            }
            Cells::Label(..) => field(Physical::BYTE_ARRAY).with_logical_type(Some(LogicalType::String)),
        };
        fields.push(Arc::new(field.build()?));
    }
    SerializedFileWriter::new(
        // The library would write 8 KiB at a time.
        BufWriter::with_capacity(1 << 19, file),
        Arc::new(Type::group_type_builder("schema").with_fields(fields).build()?),
        Arc::new(properties.build()),
    )
}

fn encode(
    cells: &Cells,
    column: ColumnDescPtr,
    properties: WriterPropertiesPtr,
) -> ParquetResult<(bytes::Bytes, ColumnCloseResult)> {
    let values = match cells {
        Cells::Real(values) => return pages::chunk(pages::of_reals(values), values.len(), column),
        Cells::Label(codes, words) => {
            return pages::chunk(pages::of_labels(codes, words), codes.len(), column);
        }
        Cells::Whole(values) => values,
    };
    let mut bytes = TrackedWrite::new(Vec::new());
    let writer = get_column_writer(column, properties, Box::new(SerializedPageWriter::new(&mut bytes)));
    let mut writer = get_typed_column_writer::<Int64Type>(writer);
    writer.write_batch(values, None, None)?;
    let closed = writer.close()?;
    Ok((bytes.into_inner()?.into(), closed))
}

impl ParquetWriter {
    pub fn new(file: PendingFile, header: &[String], kinds: &[Cells]) -> Result<Self> {
        let writer =
            open(file.handle()?, header, kinds).map_err(|why| PendingFile::error(&file.path, why))?;
        Ok(Self { file, writer })
    }

    /// Encodes the block's columns in parallel, and appends them as one row group.
    fn add_group(&mut self, block: &[Cells]) -> ParquetResult<()> {
        let properties = self.writer.properties();
        let chunks = block
            .par_iter()
            .zip(self.writer.schema_descr().columns())
            .map(|(cells, column)| encode(cells, column.clone(), properties.clone()))
            .collect::<ParquetResult<Vec<_>>>()?;
        let mut group = self.writer.next_row_group()?;
        for (bytes, closed) in chunks {
            group.append_column(&bytes, closed)?;
        }
        group.close()?;
        Ok(())
    }
}

impl Writer for ParquetWriter {
    fn write(&mut self, block: &[Cells]) -> Result<()> {
        if block[0].rows() == 0 {
            Ok(())
        } else {
            self.add_group(block).map_err(|why| PendingFile::error(&self.file.path, why))
        }
    }

    fn finish(mut self: Box<Self>, about: &str) -> Result<PendingFile> {
        self.writer.append_key_value_metadata(KeyValue::new(METADATA.to_owned(), about.to_owned()));
        let flushed = self.writer.into_inner().and_then(|mut file| Ok(file.flush()?));
        flushed.map_err(|why| PendingFile::error(&self.file.path, why))?;
        Ok(self.file)
    }
}
