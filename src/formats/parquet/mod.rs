//! Parquet files with flat columns.

mod migration;
mod notes;
mod numbers;
mod pages;
mod read;
#[cfg(test)]
mod tests;
mod write;
mod zstd;

pub use read::{MAX_CELLS, Parquet};
pub use write::{METADATA, ParquetWriter};
