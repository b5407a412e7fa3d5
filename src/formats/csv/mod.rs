//! Tables of numbers in text.

mod body;
mod cell;
mod layout;
mod read;
mod split;
mod summary;
#[cfg(test)]
mod tests;
mod units;
mod write;

pub use body::Sampling;
pub use cell::{Stamp, split_unit};
pub use read::Sheet;
pub(super) use write::CsvWriter;
pub use write::reals_to_bytes;
