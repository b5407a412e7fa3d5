//! One table of one part: a Parquet file that says what made it, and holds a checksum of each column.

use std::io::ErrorKind;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::is_of_run;
use crate::ensemble::DeviceStamp;
use crate::error::Result;
use crate::formats::{CellKind, Cells, METADATA, Parquet, PendingFile, TableFormat};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredColumn {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: CellKind,
}

/// Why a file cannot be read. Each holds the cause.
pub enum Defect {
    /// It does not hold this part's rows, so they are to be computed again.
    Damaged(String),
    /// It may well be sound, so it must be left alone.
    Unusable(String),
}

impl Defect {
    pub fn damaged(why: impl Into<String>) -> Self {
        Self::Damaged(why.into())
    }

    /// The same defect, with the file's name before the cause.
    pub fn of_file(self, path: &Path) -> Self {
        let located = |why: String| format!("{} cannot be read: {why}", path.display());
        match self {
            Self::Damaged(why) => Self::Damaged(located(why)),
            Self::Unusable(why) => Self::Unusable(located(why)),
        }
    }
}

pub type Read<T> = std::result::Result<T, Defect>;

/// What a file says of itself.
#[derive(Serialize, Deserialize)]
pub struct About {
    #[serde(flatten)]
    pub stamp: DeviceStamp,
    /// The manifest's digest.
    run: Option<u32>,
    pub rejected_steps: u64,
    /// For each column, the CRC-32 of its cells as f64. A word counts as its length.
    checksums: Vec<u32>,
}

fn checksum(values: impl Iterator<Item = f64>) -> u32 {
    let bytes: Vec<[u8; 8]> =
        values.map(|value| if value.is_nan() { [0xff; 8] } else { value.to_le_bytes() }).collect();
    crc32fast::hash(bytes.as_flattened())
}

fn checksum_of_words(codes: &[u32], words: &[String]) -> u32 {
    checksum(codes.iter().map(|&code| words[code as usize].len() as f64))
}

fn checksum_of_cells(cells: &Cells) -> u32 {
    match cells {
        Cells::Whole(values) => checksum(values.iter().map(|&value| value as f64)),
        Cells::Real(values) => checksum(values.iter().copied()),
        Cells::Label(codes, words) => checksum_of_words(codes, words),
    }
}

impl About {
    pub fn new(stamp: &DeviceStamp, digest: u32, rejected_steps: u64, cells: &[Cells]) -> Self {
        let checksums = cells.iter().map(checksum_of_cells).collect();
        Self { stamp: stamp.clone(), run: Some(digest), rejected_steps, checksums }
    }
}

/// Returns the file, ready to be published.
pub fn write(
    file: PendingFile,
    columns: &[StoredColumn],
    cells: &[Cells],
    about: &About,
) -> Result<PendingFile> {
    let header: Vec<String> = columns.iter().map(|column| column.name.clone()).collect();
    let mut writer = TableFormat::Parquet.writer(file, &header, cells)?;
    writer.write(cells)?;
    writer.finish(&serde_json::json!(about).to_string())
}

pub struct PartFile {
    parquet: Parquet,
    pub columns: Vec<StoredColumn>,
    pub about: About,
}

impl PartFile {
    /// The file must be of the run with this digest.
    pub fn open(path: &Path, digest: u32) -> Read<Self> {
        let bytes = std::fs::read(path).map_err(|why| match why.kind() {
            ErrorKind::NotFound => Defect::Damaged(why.to_string()),
            // A refusal or a network's failure says nothing against the file.
            _ => Defect::Unusable(why.to_string()),
        })?;
        let parquet = Parquet::new(bytes.into()).map_err(Defect::Damaged)?;
        let about: About = parquet
            .metadata(METADATA)
            .and_then(|text| serde_json::from_str(text).ok())
            .ok_or_else(|| Defect::damaged("it does not say what made it"))?;
        if !is_of_run(about.run, digest) {
            return Err(Defect::damaged("it is from another run"));
        }
        parquet.check_size().map_err(Defect::Unusable)?;
        let names = parquet.names.iter().cloned().enumerate();
        let columns = names.map(|(k, name)| StoredColumn { name, kind: parquet.kind(k) }).collect();
        Ok(Self { parquet, columns, about })
    }

    /// Whether every column matches its checksum.
    pub fn is_intact(&self) -> bool {
        let matches = |k: usize| match self.columns[k].kind {
            CellKind::Label => self.words_at(k).is_ok(),
            CellKind::Whole | CellKind::Real => self.numbers_at(k).is_ok(),
        };
        self.about.checksums.len() == self.columns.len() && (0..self.columns.len()).all(matches)
    }

    pub fn require_columns(&self, expected: &[StoredColumn]) -> Read<()> {
        if self.columns == expected {
            Ok(())
        } else if self.is_intact() {
            Err(Defect::Unusable("its columns are not those of the folder".to_owned()))
        } else {
            Err(Defect::damaged("its columns are damaged"))
        }
    }

    pub fn numbers(&self, name: &str) -> Read<Vec<f64>> {
        self.numbers_at(self.position(name)?)
    }

    /// Each cell's position among the `known` words.
    pub fn codes(&self, name: &str, known: &[String]) -> Read<Vec<u32>> {
        let (codes, words) = self.words_at(self.position(name)?)?;
        let known_codes: Vec<Option<usize>> =
            words.iter().map(|word| known.iter().position(|known| known == word)).collect();
        let translate = |code: u32| match known_codes[code as usize] {
            Some(known_code) => Ok(known_code as u32),
            None => Err(Defect::Unusable(format!(
                "its `{name}` holds the unknown word {:?}, from lagrangia {}",
                words[code as usize], self.about.stamp.version
            ))),
        };
        codes.into_iter().map(translate).collect()
    }

    fn position(&self, name: &str) -> Read<usize> {
        let position = self.columns.iter().position(|column| column.name == name);
        position.ok_or_else(|| Defect::Damaged(format!("it has no column `{name}`")))
    }

    fn numbers_at(&self, column: usize) -> Read<Vec<f64>> {
        let values = self.parquet.numbers(column).map_err(Defect::Damaged)?;
        self.verify(column, checksum(values.iter().copied()))?;
        Ok(values)
    }

    fn words_at(&self, column: usize) -> Read<(Vec<u32>, Vec<String>)> {
        let (codes, words) = self.parquet.words(column).map_err(Defect::Damaged)?;
        self.verify(column, checksum_of_words(&codes, &words))?;
        Ok((codes, words))
    }

    fn verify(&self, column: usize, checksum: u32) -> Read<()> {
        if self.about.checksums.get(column) == Some(&checksum) {
            return Ok(());
        }
        Err(Defect::Damaged(format!("its column `{}` is damaged", self.columns[column].name)))
    }
}
