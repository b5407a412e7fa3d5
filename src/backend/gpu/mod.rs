//! The GPU back end: a kernel is printed as WGSL and run through wgpu on Vulkan, Metal or DX12.

mod adapter;
mod buffers;
mod context;
mod memory;
mod names;
mod probe;
mod program;
mod wgsl;

pub use adapter::{Adapter, NO_ADAPTER};
pub use context::Gpu;
pub use program::{GpuProgram, Saboteur};
pub use wgsl::{ExactOperations, print};
