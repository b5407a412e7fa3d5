//! What this crate's own tests and benchmarks reach in for. It may change in any release.

pub use crate::backend::cpu::{COMPILED_BATCHES, INTERPRETED_BATCHES};
pub use crate::backend::gpu::{
    Adapter, ExactOperations, Gpu, Room, SIMULATED_COMPILER, Shape, conformance::support_shaders,
};
pub use crate::cli::main as command_line;
pub use crate::document::{BUNDLED, Override};
pub use crate::ensemble::{Chunk, Device, Engine, Tamper, Watch};
pub use crate::kernel::conversion::{Conversion, Node};
pub use crate::kernel::{Kernel, Op, Operator, Type};
pub use crate::lower::{DeviceConversions, lower};
pub use crate::precision::Precision;
pub use crate::problem::Problem;
pub use crate::problem::methods::Method;
pub use crate::study::Study;
