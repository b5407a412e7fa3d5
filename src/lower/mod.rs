//! A problem goes in; a kernel comes out, with the means to fill its memory and read it back.
//!
//! A feature that a study does not use folds to nothing while the kernel is built.

mod adaptive;
mod blocks;
mod clock;
mod conversions;
mod data;
mod events;
mod explicit;
mod formulas;
mod interpolant;
mod measures;
mod memory;
mod periodic;
mod projection;
mod results;
mod scan;
mod sources;
mod symplectic;
mod time_loop;
mod trajectory;

use std::sync::OnceLock;

pub use conversions::DeviceConversions;
use conversions::HostConversions;
use memory::Memory;

use crate::error::{Error, Result};
use crate::kernel::{Builder, Kernel};
use crate::precision::Precision;
use crate::problem::{Ends, Problem};
use crate::sampling::Inputs;

pub struct Lowered {
    pub kernel: Kernel,
    pub memory: Memory,
    host: HostConversions,
    digest: OnceLock<u32>,
}

impl Lowered {
    /// The fields of trajectories at their start.
    pub fn fill(&self, problem: &Problem, inputs: &Inputs) -> Vec<Vec<f64>> {
        self.host.fill(problem, inputs)
    }

    /// How trajectories ended, from their fields and their tables.
    pub fn ends(&self, problem: &Problem, inputs: &Inputs, fields: &[Vec<f64>], tables: &[f64]) -> Ends {
        let mut ends = self.host.finish(&self.memory, problem, inputs, fields);
        if !tables.is_empty() {
            self.memory.read_tables(problem, inputs, fields, tables, &mut ends);
        }
        problem.postprocess(inputs, &mut ends);
        ends
    }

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
    let kernel = builder.finish(phases);
    let memory = trajectory.memory();
    Ok(Lowered { kernel, host: HostConversions::new(&memory, problem), memory, digest: OnceLock::new() })
}
