//! Gives the searches for periodic orbits, for equilibria and for a fit their devices.

use super::Devices;
use crate::backend::Progress;
use crate::ensemble::Device;
use crate::error::Result;
use crate::flow::Workers;
use crate::precision::Precision;
use crate::problem::Problem;

impl Devices {
    /// Runs a search on the first device.
    pub(super) fn with_workers<T>(
        &self,
        stated: &Problem,
        progress: Progress,
        search: impl FnOnce(&Workers) -> Result<T>,
    ) -> Result<T> {
        let open = |problem: &Problem| Ok(self.sample_engines(problem)?.remove(0));
        let (host, precision) = match self.first() {
            Device::Gpu(_) => (Device::Cpu, stated.solver.precision),
            other => (other.clone(), Precision::F64),
        };
        search(&Workers { open: &open, precision, host, progress })
    }
}
