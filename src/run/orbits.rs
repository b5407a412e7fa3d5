//! Gives the searches for periodic orbits and for equilibria their devices.

use super::Devices;
use crate::backend::Progress;
use crate::ensemble::Device;
use crate::error::Result;
use crate::orbits::Workers;
use crate::output::Findings;
use crate::precision::Precision;
use crate::problem::Problem;
use crate::study::Study;

impl Devices {
    /// Runs a search on the first device.
    pub(super) fn with_workers(
        &self,
        study: &Study,
        progress: Progress,
        search: impl FnOnce(&Workers) -> Result<Findings>,
    ) -> Result<Findings> {
        let open = |problem: &Problem| Ok(self.sample_engines(problem)?.remove(0));
        let (host, precision) = match self.first() {
            Device::Gpu(_) => (Device::Cpu, study.problem.solver.precision),
            other => (other.clone(), Precision::F64),
        };
        search(&Workers { open: &open, precision, host, progress })
    }
}
