//! The GPU back end: a kernel is printed as WGSL and run through wgpu on Vulkan, Metal or DX12.

mod adapter;
mod buffers;
mod capacity;
mod compile;
pub mod conformance;
mod context;
mod convert;
mod memory;
mod names;
mod probe;
mod program;
mod reduce;
mod stepping;
mod transfer;
mod wgsl;

pub use adapter::{Adapter, NO_ADAPTER};
#[cfg(feature = "internals")]
pub use compile::SIMULATED_COMPILER;
pub use compile::simulates_a_card;
pub use context::Gpu;
pub use convert::Given;
pub use program::GpuProgram;
pub use stepping::Saboteur;
pub use wgsl::{ExactOperations, print};
#[cfg(feature = "internals")]
pub use {buffers::Shape, capacity::Room};
