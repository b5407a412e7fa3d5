//! The public interface. Nothing else in the crate can be named from outside.

mod array;
mod builder;
#[cfg(feature = "explore")]
mod explorer;
mod expressions;
mod inputs;
mod model;
mod options;
mod solution;
mod study;
mod summary;
mod table;
mod value;

pub use array::Array;
pub use builder::StudyBuilder;
#[cfg(feature = "explore")]
pub use explorer::Explorer;
pub use model::Model;
pub use options::Options;
pub use solution::{ImageFormat, Solution};
pub use study::{Axis, Study};
pub use summary::{Summary, report};
pub use table::{Column, Table};
pub use value::Value;
