//! The host's side of a kernel's memory: from inputs to fields, and from fields to snapshots, rows and results.

mod conversions;
mod memory;
mod results;
mod sources;
mod ticks;

pub use conversions::{DeviceConversions, HostConversions};
pub use memory::{Arithmetic, InitialValue, InstantFields, Lane, Memory, Output, Table};
pub use results::Results;
pub use ticks::Ticks;
