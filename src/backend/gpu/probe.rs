//! Tests at start-up what WGSL does not promise, before any result depends on it.
//!
//! A driver may fold the test for NaN, leave `fma` unfused or optimise f32x2's error terms away, and Vulkan promises
//! only f32 accuracy for f64.

use std::sync::{Mutex, PoisonError};

use super::{ExactOperations, Gpu};
use crate::backend::DeviceInfo;
use crate::backend::conformance::{self, Failure, cases};
use crate::error::Result;
use crate::precision::Precision;

/// The probes that have passed in this process. One model with one driver has one compiler.
static PASSED: Mutex<Vec<(DeviceInfo, Precision, ExactOperations)>> = Mutex::new(Vec::new());

impl Gpu {
    /// What the device gets wrong with this version of the arithmetic. It takes one small kernel.
    pub fn probe_failures(&self, precision: Precision, exact: ExactOperations) -> Result<Vec<Failure>> {
        let mut cases = [cases::ARITHMETIC, cases::NOT_FINITE].concat();
        if precision == Precision::F32x2 {
            cases.extend(cases::CHAINS);
        }
        conformance::run(&cases, precision, |kernel| Ok(Box::new(self.program(kernel, exact)?)))
    }

    /// The fastest version of the arithmetic that passes on this device.
    pub fn probe(&self, precision: Precision) -> Result<ExactOperations> {
        let mut passed = PASSED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = passed.iter().find(|known| known.0 == self.info && known.1 == precision) {
            return Ok(known.2);
        }
        let candidates: &[ExactOperations] =
            if precision == Precision::F32x2 { &ExactOperations::ALL } else { &[ExactOperations::SAFEST] };
        let mut failures = Vec::new();
        for &exact in candidates {
            failures = self.probe_failures(precision, exact)?;
            if failures.is_empty() {
                passed.push((self.info.clone(), precision, exact));
                return Ok(exact);
            }
        }
        Err(self.error(format!("in {}, {}", precision.name(), failures[0])))
    }
}
