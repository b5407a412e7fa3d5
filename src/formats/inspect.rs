//! What a table on the disk says of itself, and whether it is as it was written.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use parquet::file::metadata::ParquetMetaDataReader;
use serde::{Deserialize, Serialize};
use zip::ZipArchive;

use super::{METADATA, PendingFile, TableFormat, npz};
use crate::error::{Result, contained};

/// In bytes. A file that is no table may have no line break.
const MAX_HEADER: u64 = 1 << 24;

/// Tells a file from an edited one.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    bytes: u64,
    crc32: u32,
}

impl Fingerprint {
    fn of(mut file: File) -> io::Result<Self> {
        file.rewind()?;
        let mut hasher = crc32fast::Hasher::new();
        let mut buffer = vec![0; 1 << 16];
        let mut bytes = 0;
        loop {
            let count = file.read(&mut buffer)?;
            if count == 0 {
                return Ok(Self { bytes, crc32: hasher.finalize() });
            }
            hasher.update(&buffer[..count]);
            bytes += count as u64;
        }
    }

    pub fn of_draft(file: &PendingFile) -> Result<Self> {
        Self::of(file.handle()?).map_err(|why| PendingFile::error(&file.path, why))
    }

    pub fn matches(self, path: &Path) -> bool {
        path.metadata().is_ok_and(|file| file.len() == self.bytes)
            && File::open(path).and_then(Self::of).is_ok_and(|found| found == self)
    }
}

pub struct TableHeader {
    pub columns: Vec<String>,
    /// The JSON that says what made the table. A CSV has none.
    pub about: Option<String>,
}

impl TableHeader {
    /// `None` unless it is a regular file that this format's writer could have made.
    pub fn read(path: &Path, format: TableFormat) -> Option<Self> {
        if !path.is_file() {
            return None;
        }
        let file = File::open(path).ok()?;
        match format {
            TableFormat::Csv => Self::of_csv(file),
            TableFormat::Parquet => contained(|| Self::of_parquet(&file))?,
            TableFormat::Npz => Self::of_npz(file),
        }
    }

    fn of_csv(file: File) -> Option<Self> {
        let line = BufReader::new(file.take(MAX_HEADER)).lines().next()?.ok()?;
        Some(Self { columns: line.split(',').map(str::to_owned).collect(), about: None })
    }

    fn of_parquet(file: &File) -> Option<Self> {
        let footer = ParquetMetaDataReader::new().parse_and_finish(file).ok()?;
        let metadata = footer.file_metadata();
        // A library that saves the table anew keeps its metadata, and adds its own.
        let [entry] = &metadata.key_value_metadata()?[..] else { return None };
        let about = entry.value.clone().filter(|_| entry.key == METADATA)?;
        let columns = metadata.schema_descr().columns().iter().map(|column| column.name().to_owned());
        Some(Self { columns: columns.collect(), about: Some(about) })
    }

    fn of_npz(file: File) -> Option<Self> {
        let mut zip = ZipArchive::new(BufReader::new(file)).ok()?;
        let mut columns = Vec::new();
        let mut about = None;
        for k in 0..zip.len() {
            let mut entry = zip.by_index(k).ok()?;
            let name = std::str::from_utf8(entry.name_raw()).ok()?.strip_suffix(".npy")?.to_owned();
            if name == npz::ABOUT {
                let mut bytes = Vec::new();
                entry.read_to_end(&mut bytes).ok()?;
                let (codes, _) = bytes.get(npz::NPY_HEADER_LENGTH..)?.as_chunks();
                about = codes.iter().map(|&code| char::from_u32(u32::from_le_bytes(code))).collect();
            } else {
                columns.push(name);
            }
        }
        Some(Self { columns, about: Some(about?) })
    }
}
