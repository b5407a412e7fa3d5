//! Rewrites a stored run's table, so that it gives the numbers that version 1 of the rules read from it.

use bytes::Bytes;
use parquet::file::metadata::{FileMetaData, KeyValue, ParquetMetaData, ParquetMetaDataWriter};

use super::Parquet;
use super::notes::Count;

impl Parquet {
    /// Version 1 read a count without its unit, and ran a range index on for as many rows as there were. `None` if
    /// that changes nothing. A range index is dropped unless its name `is_input`.
    pub fn as_first_read(&self, is_input: impl FnOnce(&str) -> bool) -> Option<Bytes> {
        let index = self.names.len().checked_sub(1).and_then(|last| self.range_index(last));
        let keeps_index = index.is_some_and(|index| is_input(&index.name));
        let stored = self.names.len() - usize::from(index.is_some());
        let has_units = (0..stored).any(|column| !matches!(self.count(column), Some(Count::Plain)));
        if !has_units && index.is_none_or(|index| keeps_index && index.has_length(self.rows)) {
            return None;
        }
        let note = index.filter(|_| keeps_index).map(|index| index.note_for(self.rows));
        let old = self.footer.file_metadata();
        let new = FileMetaData::new(
            old.version(),
            old.num_rows(),
            old.created_by().map(str::to_owned),
            note.map(|note| vec![KeyValue::new("pandas".to_owned(), note)]),
            old.schema_descr_ptr(),
            None,
        );
        // Readers take the last footer, and the pages stay where it says that they are.
        let mut bytes = self.bytes.to_vec();
        let footer = ParquetMetaData::new(new, self.footer.row_groups().to_vec());
        ParquetMetaDataWriter::new(&mut bytes, &footer).finish().ok()?;
        Some(bytes.into())
    }
}
