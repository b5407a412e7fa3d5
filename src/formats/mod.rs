//! File formats: bytes to plain data, and back. Nothing here knows of studies or of physics.
//!
//! Text, CSV, Parquet and URDF are read. CSV, Parquet and npz are written, each into a [`PendingFile`].

pub mod csv;
mod drafts;
mod file;
mod inspect;
mod npz;
mod parquet;
pub mod pictures;
mod table;
pub mod text;
pub mod urdf;
mod xml;

use std::ops::Range;

pub use self::parquet::{MAX_CELLS, METADATA, Parquet};
pub use file::{PendingFile, create_folder};
pub use inspect::{Fingerprint, TableHeader};
pub use table::{CellKind, Cells, TableFormat, Writer};

/// A mistake in a file's text. The caller knows the file's name, and shows the line.
#[derive(Debug)]
pub struct FormatError {
    /// Bytes of the decoded text.
    pub span: Range<usize>,
    pub message: String,
}

impl FormatError {
    fn new(span: &Range<usize>, message: impl Into<String>) -> Self {
        Self { span: span.clone(), message: message.into() }
    }
}
