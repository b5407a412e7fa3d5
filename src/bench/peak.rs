//! A device's arithmetic peak, measured with a kernel of nothing but multiply-adds.

use std::time::Instant;

use crate::backend::Progress;
use crate::ensemble::Device;
use crate::error::Result;
use crate::kernel::{Builder, Kernel, Limit, Storage, Term, Type};
use crate::precision::Precision;

/// Independent chains, which hide each other's latency and still fit in registers.
const CHAINS: usize = 6;
/// A timing is believed once it is this many seconds long.
const LONG_ENOUGH: f64 = 0.1;

fn kernel(precision: Precision) -> Kernel {
    let b = Builder::new(precision);
    let chains = [(); CHAINS].map(|()| b.variable("x", Type::Real, Storage::Carried));
    let length = if precision == Precision::F32x2 { 2 } else { 32 };
    let spin = b.procedure("spin", "A recurrence that no compiler can shorten.", || {
        b.repeat(Limit::Dispatch, None, || {
            let mut values: [Term; CHAINS] = chains.map(|chain| chain.get());
            for _ in 0..length {
                values = values.map(|x| x * x + 0.125);
            }
            for (chain, value) in chains.iter().zip(values) {
                chain.set(value);
            }
        });
    });
    b.finish(vec![spin])
}

/// In floating-point operations a second.
pub fn peak(device: &Device, precision: Precision, progress: Progress) -> Result<f64> {
    let kernel = kernel(precision);
    let mut program = device.compile(&kernel, 1.0, None)?;
    let trajectories =
        if matches!(device, Device::Gpu(_)) && !device.info().software { program.capacity() } else { 4096 };
    program.load(vec![vec![0.0; trajectories]; kernel.layout.fields.len()])?;
    let mut steps = 4;
    let mut rates = Vec::new();
    while rates.len() < 3 {
        let began = Instant::now();
        program.advance(steps, progress)?;
        match began.elapsed().as_secs_f64() {
            seconds @ LONG_ENOUGH.. => {
                rates.push((kernel.flops_per_step() * trajectories) as f64 * steps as f64 / seconds)
            }
            _ => steps *= 2,
        }
    }
    Ok(rates.into_iter().fold(0.0, f64::max))
}
