//! The devices that a request selects, and their engines.

use std::sync::Arc;

use super::{Request, Settled};
use crate::backend::gpu::{self, ExactOperations, Gpu};
use crate::ensemble::{Device, DeviceChoice, Engine, open_engines};
use crate::error::Result;
use crate::lower::lower;
use crate::pilot::Evidence;
use crate::precision::Precision;
use crate::problem::Problem;
use crate::study::Study;

/// The engines of the main pass are kept from run to run, so the problems that they serve may differ only in the
/// rows of their tables and in saving paths.
pub struct Devices {
    pub(super) request: Request,
    devices: Vec<Device>,
    engines: Vec<Engine>,
    /// The rows of a path that the engines have room for. `None` if they save no paths.
    path_rows: Option<usize>,
    /// What the pilot computed for the next run, which its check takes.
    pub(super) evidence: Option<Evidence>,
    pub(super) pilot_seconds: f64,
}

fn path_rows(problem: &Problem) -> Option<usize> {
    problem.saving.as_ref().map(|_| problem.saved_rows())
}

impl Devices {
    /// Nothing is opened or compiled yet.
    pub fn select(request: &Request, problem: &Problem) -> Result<Self> {
        let devices = Device::select(&request.device.fitting(problem)?, problem.solver.precision)?;
        Ok(Self {
            request: request.clone(),
            devices,
            engines: Vec::new(),
            path_rows: None,
            evidence: None,
            pilot_seconds: 0.0,
        })
    }

    /// The devices for a settled study, and the study that they are to run.
    pub fn for_study(request: &Request, mut settled: Settled) -> Result<(Arc<Study>, Self)> {
        // The search had the settings that suit the study's own draws, but the pilot's runs are of other trajectories.
        if let Some(found) = &request.found {
            settled.study = Arc::new(Study::clone(&settled.study).at(found));
            settled.evidence = None;
        }
        let devices = Self::select(request, &settled.study.problem)?;
        Ok((settled.study, Self { evidence: settled.evidence, pilot_seconds: settled.seconds, ..devices }))
    }

    pub(super) fn first(&self) -> &Device {
        &self.devices[0]
    }

    /// Whether there are engines that serve this problem with no new kernel.
    pub(super) fn is_compiled_for(&self, problem: &Problem) -> bool {
        let paths_fit = match (path_rows(problem), self.path_rows) {
            (Some(needed), Some(room)) => needed <= room,
            (needed, room) => needed == room,
        };
        !self.engines.is_empty() && paths_fit
    }

    /// An engine on each device, for the main pass.
    pub(super) fn engines(&mut self, problem: &Problem) -> Result<&mut [Engine]> {
        if !self.is_compiled_for(problem) {
            self.engines = self.open(problem, &self.devices)?;
            self.path_rows = path_rows(problem);
        }
        Ok(&mut self.engines)
    }

    /// A new engine on the first device, for a sample.
    pub(super) fn sample_engines(&self, problem: &Problem) -> Result<Vec<Engine>> {
        self.open(problem, &self.devices[..1])
    }

    fn open(&self, problem: &Problem, devices: &[Device]) -> Result<Vec<Engine>> {
        let Request { device, tamper, programs, .. } = &self.request;
        let mut engines = open_engines(problem, device, devices, *tamper, programs.as_deref())?;
        if let Some(warning) = &engines[0].stamp.fallback {
            (self.request.on_early_warning)(warning);
        }
        for engine in &mut engines {
            engine.capacity = engine.capacity.min(self.request.chunk);
        }
        Ok(engines)
    }
}

/// The WGSL that a run would compile. Only f32x2's arithmetic depends on the adapter.
pub fn shader(study: &Study, choice: &DeviceChoice) -> Result<String> {
    let problem = &Settled::by_pilot(study, choice, &|_| Ok(()))?.study.problem;
    let precision = problem.solver.precision;
    let mut exact = ExactOperations::SAFEST;
    if precision == Precision::F32x2
        && let Device::Gpu(adapter) = &Device::select(choice, precision)?[0]
    {
        exact = Gpu::open(adapter)?.probe(precision)?;
    }
    Ok(gpu::print(&lower(problem, precision)?.kernel, exact))
}
