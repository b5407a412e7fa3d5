//! A problem goes in; a kernel comes out, with the means to fill its memory and read it back.
//!
//! A feature that a study does not use folds to nothing while the kernel is built.

mod adaptive;
mod blocks;
mod clock;
mod data;
mod events;
mod explicit;
mod formulas;
mod interpolant;
mod measures;
mod memory;
mod periodic;
mod projection;
mod scan;
mod symplectic;
mod time_loop;
mod trajectory;

use std::sync::OnceLock;

use memory::Memory;

use crate::error::{Error, Result};
use crate::kernel::{Builder, Kernel};
use crate::precision::Precision;
use crate::problem::Problem;

pub struct Lowered {
    pub kernel: Kernel,
    pub memory: Memory,
    digest: OnceLock<u32>,
}

impl Lowered {
    /// Tells this kernel from any other.
    pub fn digest(&self) -> u32 {
        *self.digest.get_or_init(|| crc32fast::hash(format!("{:?}", self.kernel).as_bytes()))
    }
}

pub fn lower(problem: &Problem, precision: Precision) -> Result<Lowered> {
    let builder = Builder::new(precision);
    let trajectory = trajectory::Trajectory::new(&builder, problem);
    let phases = trajectory.phases();
    if let Some(constant) = trajectory.formulas.unrepresentable.get() {
        return Err(Error::Input(format!(
            "the equations hold the number {constant:e}, which is outside the range of {}: \
             choose units that bring it nearer 1, or use `--precision f64`",
            precision.name()
        )));
    }
    Ok(Lowered { kernel: builder.finish(phases), memory: trajectory.memory(), digest: OnceLock::new() })
}
