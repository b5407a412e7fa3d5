//! Gives the search for periodic orbits its devices.

use super::Devices;
use crate::backend::Progress;
use crate::ensemble::Device;
use crate::error::Result;
use crate::orbits::{self, Workers};
use crate::output::Findings;
use crate::precision::Precision;
use crate::problem::Problem;
use crate::report::OrbitSearch;
use crate::study::Study;

impl Devices {
    /// On the first device.
    pub(super) fn find_orbits(
        &self,
        study: &Study,
        search: &OrbitSearch,
        progress: Progress,
    ) -> Result<Findings> {
        let open = |problem: &Problem| Ok(self.sample_engines(problem)?.remove(0));
        let (host, precision) = match self.first() {
            Device::Gpu(_) => (Device::Cpu, study.problem.solver.precision),
            other => (other.clone(), Precision::F64),
        };
        orbits::find(study, search, &Workers { open: &open, precision, host, progress })
    }
}
