//! The reference as a device.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::engine::{Trace, Watch};
use crate::error::Result;
use crate::precision::Precision;
use crate::problem::{Ends, Problem, Schedules, Status};
use crate::reference::Reference;
use crate::sampling::Inputs;

/// How many trajectories to give the reference at once.
pub fn capacity(problem: &Problem) -> usize {
    ((1 << 22) / (problem.kept_numbers() + 1)).clamp(1, 1 << 14)
}

pub fn trace(problem: &Problem, inputs: &Inputs, watch: &Watch) -> Result<Trace> {
    let Watch { pauses, progress, .. } = *watch;
    let reference = Reference::new(problem, Precision::F64);
    let schedules = Schedules::new(problem, inputs);
    let done = AtomicUsize::new(0);
    let one = |reference: &mut Reference, i: usize| {
        reference.take_up(&inputs.row(i), schedules.of(i), None);
        if !schedules.feasible[i] {
            reference.now.status = Status::Infeasible;
        }
        let mut snapshots = Vec::new();
        let mut pauses = pauses.iter().peekable();
        for attempts in 1u64.. {
            reference.attempt(f64::INFINITY, None);
            let has_ended = reference.now.status.has_ended();
            if let Some(&pause) = pauses.next_if(|&&pause| pause == attempts || has_ended) {
                snapshots.push((pause, reference.now.clone()));
            }
            if has_ended || attempts % 4096 == 0 {
                progress(done.fetch_add(usize::from(has_ended), Ordering::Relaxed) as f64)?;
            }
            if has_ended {
                break;
            }
        }
        Ok((
            snapshots,
            reference.now.clone(),
            std::mem::take(&mut reference.path),
            std::mem::take(&mut reference.records),
        ))
    };
    let results: Vec<_> =
        (0..inputs.len()).into_par_iter().map_init(|| reference.clone(), one).collect::<Result<_>>()?;
    let mut trace = Trace { snapshots: Vec::new(), ends: Ends::new(problem, inputs.len()) };
    for (i, (snapshots, end, path, records)) in results.into_iter().enumerate() {
        trace.snapshots.push(snapshots);
        trace.ends.push(problem, schedules.of(i), &end);
        trace.ends.paths.push_trajectory(path);
        for (event, rows) in trace.ends.events.iter_mut().zip(records) {
            event.records.push_trajectory(rows);
        }
    }
    Ok(trace)
}
