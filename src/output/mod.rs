//! Chunks go in; tables and pictures come out, each file whole or not at all.

mod csv;
mod figure;
mod file;
mod map;
mod paths;

pub use csv::{EndsCsv, RowsCsv};
pub use file::PendingFile;
pub use map::MapSink;
pub use paths::PathSink;
