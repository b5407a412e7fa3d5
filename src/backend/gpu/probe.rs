//! Measures a device's wide arithmetic before any result depends on it.
//!
//! Drivers may optimise f32x2's error terms away, and Vulkan promises only f32 accuracy for f64.

use super::{ExactOperations, Gpu, GpuProgram};
use crate::backend::Program;
use crate::error::{Error, Result};
use crate::kernel::{Builder, Kernel, Layout, Storage, Type};
use crate::precision::Precision;

const SAMPLES: usize = 512;
/// In rounding errors of the precision.
const ALLOWED_ERROR: f64 = 4.0;

/// Fields 1 and 2 are the operands, and the rest are the results.
fn kernel(precision: Precision) -> Kernel {
    let b = Builder::new(precision);
    let [x, y] = ["x", "y"].map(|name| b.variable(name, Type::Real, Storage::Input));
    let probe = b.procedure(("probe", "Each operation once."), || {
        let (x, y) = (x.get(), y.get());
        for value in [x + y, x - y, x * y, x * y + x, x / y, x.abs().sqrt()] {
            b.variable("result", Type::Real, Storage::Carried).set(value);
        }
        b.progress().set(Layout::ENDED);
    });
    b.finish(vec![probe])
}

/// The exact results, each with the size that its error is relative to.
fn expected(x: f64, y: f64) -> [(f64, f64); 6] {
    let own = |value: f64| (value, value.abs());
    [
        own(x + y),
        own(x - y),
        own(x * y),
        (x.mul_add(y, x), (x * y).abs() + x.abs()),
        own(x / y),
        own(x.abs().sqrt()),
    ]
}

impl Gpu {
    /// The largest error of the basic operations, in rounding errors of the precision.
    pub fn arithmetic_error(&self, precision: Precision, exact: ExactOperations) -> Result<f64> {
        let mut random = fastrand::Rng::with_seed(0);
        let mut draw = || (2.0 * random.f64() - 1.0) * 2f64.powi(random.i32(-20..=20));
        let x: Vec<f64> = (0..SAMPLES).map(|_| precision.round(draw())).collect();
        // Every fourth pair nearly cancels.
        let partner = |(i, x): (usize, &f64)| if i % 4 == 0 { -x * (1.0 + 1e-7 * draw()) } else { draw() };
        let y: Vec<f64> = x.iter().enumerate().map(partner).map(|y| precision.round(y)).collect();

        let kernel = kernel(precision);
        let mut fields = vec![vec![0.0; SAMPLES]; kernel.layout.fields.len()];
        (fields[1], fields[2]) = (x.clone(), y.clone());
        let mut program = GpuProgram::new(self, &kernel, exact)?;
        program.load(fields)?;
        program.advance(1, &|_| Ok(()))?;
        let fields = program.peek()?;
        let errors = (0..SAMPLES).flat_map(|i| {
            let results = expected(x[i], y[i]).into_iter().zip(&fields[3..]);
            results
                .map(move |((value, size), column)| (column[i] - value).abs() / size.max(f64::MIN_POSITIVE))
        });
        Ok(errors.map(|e| if e.is_nan() { f64::INFINITY } else { e }).fold(0.0, f64::max)
            / precision.rounding())
    }

    /// The fastest arithmetic that delivers the precision's digits on this device.
    pub fn probe(&self, precision: Precision) -> Result<ExactOperations> {
        let candidates = match precision {
            Precision::F32 => return Ok(ExactOperations::SAFEST),
            Precision::F64 => &[ExactOperations::SAFEST][..],
            Precision::F32x2 => &ExactOperations::ALL,
        };
        let mut error = 0.0;
        for &exact in candidates {
            error = self.arithmetic_error(precision, exact)?;
            if error <= ALLOWED_ERROR {
                return Ok(exact);
            }
        }
        Err(Error::Run(format!(
            "{} does not deliver the digits of {}: its arithmetic is off by {:.1e}; use `--device cpu`",
            self.info.name,
            precision.name(),
            error * precision.rounding()
        )))
    }
}
