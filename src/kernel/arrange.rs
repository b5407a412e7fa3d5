//! Orders a kernel's operations for a shader compiler, which mostly keeps the order that it is given.

use super::pairing::pair_sines;
use super::{FunctionId, Kernel};

/// The same operations on the same operands, in another order.
pub fn arranged_for_shaders(kernel: &Kernel) -> Kernel {
    let mut kernel = kernel.clone();
    let formulas: Vec<FunctionId> = (0..kernel.functions.len())
        .filter(|&k| !kernel.functions[k].results.is_empty())
        .map(FunctionId)
        .collect();
    pair_sines(&mut kernel, &formulas);
    kernel
}
