//! Searches the ensemble for the rare trajectories that a sample misses, such as a near pass of gimbal lock.
//!
//! Trouble shows as many steps, or as an outcome that the sample lacks: a failure or, among failures, a survivor. Both are cheap to see, since they need no baseline.

use super::subject::Subject;
use super::trial::{Lane, Trial};
use crate::backend::Progress;
use crate::ensemble::{Device, Engine, Watch};
use crate::error::Result;
use crate::problem::{Problem, Status};
use crate::sampling::spread;

/// The first look takes this share of the ensemble or this many operations, whichever is more.
const SCREENED_SHARE: f64 = 1.0 / 128.0;
const SCREENING_OPERATIONS: f64 = 2e8;
const MAX_SCREENED: f64 = 2048.0;
/// Each later look takes this many points along an axis, in a window that narrows by the second factor.
const LINE_POINTS: u64 = 16;
const NARROWING: u64 = 6;
/// A trajectory is an outlier if it takes this many times the steps of any in the sample.
const OUTLYING: f64 = 1.25;
/// None is followed for more than this many times those steps.
const MAX_FOLLOWED: f64 = 8.0;
const MAX_OUTLIERS: usize = 4;

struct Search<'a> {
    problem: &'a Problem,
    engine: Engine,
    max_attempts: u64,
    /// Whether some trajectory of the sample succeeds, and whether some fails.
    has_success: bool,
    has_failure: bool,
    /// Each trajectory that has been run, with its attempts.
    seen: Vec<(u64, f64)>,
    progress: Progress<'a>,
}

impl Search<'_> {
    fn look_at(&mut self, indices: Vec<u64>) -> Result<()> {
        let inputs = self.problem.inputs(indices);
        let watch =
            Watch { pauses: &[self.max_attempts], is_enough: Some(&|_| true), ..Watch::new(self.progress) };
        let ends = self.engine.trace(self.problem, &inputs, &watch)?.ends;
        for (row, &index) in inputs.indices.iter().enumerate() {
            let attempts = match ends.status[row] {
                Status::Infeasible => 0.0,
                status if status.has_failed() && self.has_failure => 0.0,
                Status::Finished | Status::Stopped if self.has_success => {
                    ends.steps[row] + f64::from(ends.rejected[row])
                }
                _ => self.max_attempts as f64,
            };
            self.seen.push((index, attempts));
        }
        self.seen.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        self.seen.dedup();
        Ok(())
    }

    /// Climbs towards more steps along each axis in turn, until the window is one point wide.
    fn climb(&mut self) -> Result<()> {
        let ensemble = &self.problem.ensemble;
        let mut reaches: Vec<u64> = ensemble.axes.iter().map(|axis| axis.points()).collect();
        while reaches.iter().any(|&reach| reach > 0) {
            for (k, reach) in reaches.iter_mut().enumerate().filter(|(_, reach)| **reach > 0) {
                let (worst, _) = self.seen[0];
                let stride = ensemble.stride(k);
                let points = ensemble.axes[k].points();
                let centre = worst / stride % points;
                let first = centre.saturating_sub(*reach);
                let count = (centre + *reach + 1).min(points) - first;
                let line = spread(count, LINE_POINTS as usize).into_iter();
                self.look_at(line.map(|point| worst - centre * stride + (first + point) * stride).collect())?;
                *reach = if count <= LINE_POINTS { 0 } else { *reach / NARROWING };
            }
        }
        Ok(())
    }
}

/// `problem` is the subject's with the settings that were right for `trial`, and with the study's whole ensemble.
pub fn find(subject: &Subject, problem: &Problem, trial: &Trial, progress: Progress) -> Result<Vec<u64>> {
    let has_success = trial.lanes.iter().any(Lane::has_succeeded);
    let has_failure =
        trial.lanes.iter().any(|lane| lane.status.has_failed() && lane.status != Status::Infeasible);
    let sound = trial.lanes.iter().filter(|lane| lane.has_succeeded() || !has_success);
    let longest = sound.map(|lane| lane.attempts).fold(1.0, f64::max);
    let engine = Engine::new(problem, &Device::Cpu)?;
    let total = problem.ensemble.trajectories();
    let affordable = SCREENING_OPERATIONS / (longest * engine.flops_per_step() as f64);
    let count = affordable.max(SCREENED_SHARE * total as f64).min(MAX_SCREENED) as usize;
    if count <= subject.indices.len() {
        return Ok(Vec::new());
    }
    let max_attempts = (MAX_FOLLOWED * longest) as u64;
    let mut search =
        Search { problem, engine, max_attempts, has_success, has_failure, seen: Vec::new(), progress };
    search.look_at(spread(total, count))?;
    if (count as u64) < total {
        search.climb()?;
    }
    let outliers = search.seen.iter().take_while(|&&(_, attempts)| attempts > OUTLYING * longest);
    let new = outliers.map(|&(index, _)| index).filter(|index| !subject.indices.contains(index));
    Ok(new.take(MAX_OUTLIERS).collect())
}
