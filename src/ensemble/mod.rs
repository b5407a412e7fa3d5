//! Cuts an ensemble into chunks, runs each on a device, hands it to the sinks, and checks a sample.
//! It never holds the whole ensemble.

mod agreement;
mod check;
mod device;
mod engine;
mod horizon;

use std::sync::mpsc;
use std::time::Instant;

pub use check::Check;
pub use device::{Device, DeviceChoice};
pub use engine::{Engine, Tamper};
pub use horizon::Horizon;

use crate::backend::Progress;
use crate::error::Result;
use crate::problem::{Ends, Problem};
use crate::sampling::Inputs;

/// Consecutive trajectories of a run: what they were given, and how they ended.
pub struct Chunk {
    pub inputs: Inputs,
    pub ends: Ends,
}

impl Chunk {
    /// Whether each trajectory may enter a statistic or a picture as an ordinary value.
    pub fn counts(&self, ensemble: &crate::sampling::Ensemble) -> Vec<bool> {
        let rows = self.inputs.indices.iter().zip(&self.ends.status);
        rows.map(|(&index, status)| !status.has_failed() && ensemble.is_independent(index)).collect()
    }
}

/// Receives the chunks in order.
pub trait Sink: Send {
    fn accept(&mut self, chunk: &Chunk) -> Result<()>;
}

pub struct Outcome {
    pub check: Check,
    pub integrate_seconds: f64,
    pub check_seconds: f64,
    /// The time that the sinks took after the last step; the rest of their work overlaps it.
    pub drain_seconds: f64,
}

/// Runs the trajectories with these indices, or else all.
pub fn run(
    problem: &Problem,
    engine: &mut Engine,
    only: Option<&[u64]>,
    sinks: &mut [&mut dyn Sink],
    progress: Progress,
) -> Result<Outcome> {
    let total = only.map_or(problem.ensemble.trajectories(), |indices| indices.len() as u64);
    let picks = only.map_or_else(
        || problem.ensemble.spread(check::SAMPLE),
        |indices| indices.iter().copied().take(check::SAMPLE).collect(),
    );
    let (began, capacity, mut fingerprints) = (Instant::now(), engine.capacity() as u64, Vec::new());
    let integrate_seconds = std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::sync_channel::<Chunk>(1);
        let consumer = scope.spawn(move || {
            receiver
                .into_iter()
                .try_for_each(|chunk| sinks.iter_mut().try_for_each(|sink| sink.accept(&chunk)))
        });
        for first in (0..total).step_by(capacity as usize) {
            let positions = first..total.min(first + capacity);
            let inputs = problem.inputs(
                positions
                    .map(|position| only.map_or(position, |indices| indices[position as usize]))
                    .collect(),
            );
            let ends = engine.integrate(&inputs, &|done| progress(first as f64 + done))?;
            fingerprints.extend(
                picks
                    .iter()
                    .filter_map(|pick| inputs.indices.binary_search(pick).ok())
                    .map(|row| ends.fingerprint(row)),
            );
            // The consumer hangs up only with an error, which joining returns.
            if sender.send(Chunk { inputs, ends }).is_err() {
                break;
            }
        }
        let seconds = began.elapsed().as_secs_f64();
        drop(sender);
        consumer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map(|()| seconds)
    })?;
    let (drain_seconds, checking) = (began.elapsed().as_secs_f64() - integrate_seconds, Instant::now());
    let check =
        check::check(problem, engine, &problem.inputs(picks), &fingerprints, integrate_seconds, &|_| {
            progress(total as f64)
        })?;
    Ok(Outcome { check, integrate_seconds, check_seconds: checking.elapsed().as_secs_f64(), drain_seconds })
}
