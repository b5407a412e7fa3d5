//! Where a sample of a study's trajectories truly ends, and how well that is known.

use super::settings::{Accuracy, Setting};
use crate::backend::Progress;
use crate::bench::measure::median;
use crate::ensemble::{Device, DeviceChoice, Engine};
use crate::error::{Error, Result};
use crate::precision::Precision;
use crate::problem::methods::Method;
use crate::problem::{Ends, Problem};
use crate::run::Settled;
use crate::sampling::spread;
use crate::study::Study;

const SAMPLE: usize = 63;
/// The truth's tolerance, and that of the run which shows how far it can be trusted.
const RTOLS: [f64; 2] = [1e-14, 1e-13];
const STIFF_RTOLS: [f64; 2] = [1e-12, 1e-11];
/// If those two runs differ by this share of the final states, they have parted, and no error has a meaning.
const PARTED: f64 = 0.01;

pub struct Truth {
    pub indices: Vec<u64>,
    ends: Ends,
    /// A smaller error cannot be told from the truth's own.
    pub resolution: f64,
    /// With a larger one, a run has not followed the motion.
    pub parted: f64,
}

impl Truth {
    /// `method` is the study's own.
    pub fn find(study: &Study, method: Method, progress: Progress) -> Result<Self> {
        let indices = spread(study.problem.ensemble.trajectories(), SAMPLE);
        let run = |rtol: f64| {
            let setting = Setting {
                method: method.for_tight_run(),
                precision: Precision::F64,
                accuracy: Accuracy::Rtol(rtol),
            };
            let settled = Settled::by_pilot(&setting.applied_to(study)?, &DeviceChoice::Cpu, progress)?;
            let problem = Problem { saving: None, ..settled.study.problem.clone() };
            Engine::new(&problem, &Device::Cpu)?.integrate(
                &problem,
                &problem.inputs(indices.clone()),
                progress,
            )
        };
        let [tightest, next] = if method.is_stiff() { STIFF_RTOLS } else { RTOLS }.map(run);
        let mut truth = Self { ends: tightest?, indices, resolution: 0.0, parted: 0.0 };
        let problem = &study.problem;
        let Some(size) = median(truth.of_each(problem, |k, row| truth.ends.state[k][row].abs())) else {
            return Err(Error::Run(
                "every sampled trajectory failed in a tight run, so no error is known".to_owned(),
            ));
        };
        let difference = truth.error(problem, &next?);
        // A motion that dies out is judged by its size at the start.
        let starts = problem.at_start(truth.indices[truth.indices.len() / 2]);
        let components = problem.ode.components();
        let size = problem.ode.layout().own().map(|k| starts[&components[k]].abs()).fold(size, f64::max);
        truth.parted = PARTED * size;
        if difference > truth.parted {
            return Err(Error::Input(
                "two tight runs of this study end apart, as chaos makes them, so no setting's error is known: use an earlier \
                 `solver.until`"
                    .to_owned(),
            ));
        }
        truth.resolution = difference.max(Precision::F64.rounding() * size);
        Ok(truth)
    }

    /// For each trajectory that truly has an end, the largest of `value` over its components.
    fn of_each(&self, problem: &Problem, value: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        let rows = (0..self.indices.len()).filter(|&row| !self.ends.status[row].has_failed());
        rows.map(|row| problem.ode.layout().own().map(|k| value(k, row)).fold(0.0, f64::max)).collect()
    }

    /// The median of the largest error in a final state. A trajectory that fails has an infinite one.
    pub fn error(&self, problem: &Problem, ends: &Ends) -> f64 {
        let error = |k: usize, row: usize| match ends.status[row].has_failed() {
            true => f64::INFINITY,
            false => (ends.state[k][row] - self.ends.state[k][row]).abs(),
        };
        median(self.of_each(problem, error)).unwrap_or(f64::INFINITY)
    }

    /// The steps of the median trajectory.
    pub fn steps(&self) -> u64 {
        median(self.ends.steps.clone()).unwrap_or(1.0) as u64
    }
}
