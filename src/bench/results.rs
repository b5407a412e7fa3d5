//! What a benchmark found, as it is saved.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::backend::{DeviceInfo, DeviceKind};
use crate::document::Recipe;
use crate::ensemble::Device;
use crate::error::{Error, Result};
use crate::output::{Format, log_curves};
use crate::precision::Precision;
use crate::study::Study;

#[derive(Serialize, Deserialize)]
pub struct Results {
    pub version: String,
    /// The number of the fixed suite, or `None` for a user's study.
    pub suite: Option<u32>,
    /// The user's study, as run.
    pub study: Option<serde_json::Value>,
    pub cases: Vec<Case>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Measured,
    Skipped,
    Failed,
    Disagrees,
}

#[derive(Serialize, Deserialize)]
pub struct Case {
    /// As `--device` calls it.
    pub label: String,
    pub device: DeviceInfo,
    pub study: String,
    pub method: String,
    pub precision: String,
    pub verdict: Verdict,
    /// Why it was not measured, or has no error.
    pub reason: Option<String>,
    pub compile_seconds: f64,
    /// The median of the largest error in a trajectory's final state.
    pub error: Option<f64>,
    pub flops_per_step: usize,
    pub peak_flops: Option<f64>,
    /// The least size from which it is faster than the CPU.
    pub overtakes_cpu_at: Option<u64>,
    /// In growing order.
    pub sizes: Vec<Size>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Size {
    pub trajectories: u64,
    /// The median over the repeats, from inputs to results; then the least and the greatest.
    pub steps_per_second: f64,
    pub spread: [f64; 2],
    pub repeats: usize,
    /// These are of the median repeat. Rejected steps count towards the share.
    pub kernel_steps_per_second: f64,
    pub share_of_peak: Option<f64>,
    pub kernel_seconds: f64,
    pub transfer_seconds: f64,
    pub host_seconds: f64,
}

impl Case {
    /// With nothing measured yet.
    pub(super) fn new(
        label: &str,
        device: &Device,
        study: &Study,
        precision: Precision,
        peak_flops: Option<f64>,
    ) -> Self {
        Self {
            label: label.to_owned(),
            device: device.info(),
            study: study.recipe.name.clone(),
            method: study.problem.solver.method.name().to_owned(),
            precision: precision.name().to_owned(),
            verdict: Verdict::Measured,
            reason: None,
            compile_seconds: 0.0,
            error: None,
            flops_per_step: 0,
            peak_flops,
            overtakes_cpu_at: None,
            sizes: Vec::new(),
        }
    }

    pub fn work(&self) -> [&str; 3] {
        [&self.study, &self.method, &self.precision]
    }

    pub fn fastest(&self) -> Option<&Size> {
        self.sizes.iter().max_by(|a, b| a.steps_per_second.total_cmp(&b.steps_per_second))
    }
}

impl Results {
    pub fn read(path: &Path) -> Result<Self> {
        let refuse = |why: &dyn std::fmt::Display| {
            Error::Input(format!("{} is not a saved benchmark: {why}", path.display()))
        };
        serde_json::from_slice(&std::fs::read(path).map_err(|why| refuse(&why))?).map_err(|why| refuse(&why))
    }

    /// How another's study differs from this one's.
    pub fn changes(&self, other: &Self) -> Vec<String> {
        let recipe = |results: &Self| Recipe {
            name: String::new(),
            study: results.study.clone().unwrap_or_default(),
            files: Default::default(),
        };
        recipe(self).changes(&recipe(other))
    }

    pub(super) fn find_crossovers(&mut self) {
        for k in 0..self.cases.len() {
            self.cases[k].overtakes_cpu_at = self.crossover(&self.cases[k]);
        }
    }

    /// The least size from which a GPU's case is always faster than the CPU's.
    fn crossover(&self, case: &Case) -> Option<u64> {
        if case.device.kind != DeviceKind::Gpu {
            return None;
        }
        // The CPU serves f32x2 with f64.
        let work = case.work().map(|word| if word == "f32x2" { "f64" } else { word });
        let cpu = self.cases.iter().find(|cpu| cpu.device.kind == DeviceKind::Cpu && cpu.work() == work)?;
        let mut least = None;
        for size in case.sizes.iter().rev() {
            // Beyond its largest size, the CPU is taken to keep its best speed.
            let rival =
                cpu.sizes.iter().find(|rival| rival.trajectories == size.trajectories).or(cpu.fastest())?;
            if size.steps_per_second <= rival.steps_per_second {
                break;
            }
            least = Some(size.trajectories);
        }
        least
    }

    pub(super) fn draw(&self, study: &str, format: Format) -> Vec<u8> {
        let curve = |case: &Case| {
            let label = format!(
                "{}{}, {} in {}",
                case.label,
                if case.device.software { " (software)" } else { "" },
                case.method,
                case.precision
            );
            (label, case.sizes.iter().map(|size| (size.trajectories as f64, size.steps_per_second)).collect())
        };
        let curves = self
            .cases
            .iter()
            .filter(|case| case.study == study && !case.sizes.is_empty())
            .map(curve)
            .collect();
        log_curves(study, ["trajectories", "steps a second"], curves, format)
    }
}
