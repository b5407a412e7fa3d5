//! Shares a job's parts among engines, each on a thread of its own, and keeps their chunks in order.

use std::iter::Peekable;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Mutex, PoisonError};

use super::Engine;
use super::job::{Job, StampedPiece};
use super::stream::Demand;
use crate::error::{Error, Result};

/// Progress is counted in this many units to a trajectory.
const PROGRESS_UNITS: f64 = 1024.0;

/// What an engine's thread sends for one chunk.
pub enum Message {
    Piece(StampedPiece),
    /// A chunk whose channel closes without this has failed.
    End,
}

/// The channel of each chunk, in the order of their indices.
pub type Chunks = Receiver<Receiver<Message>>;

struct Pending<Parts: Iterator<Item = u64>> {
    parts: Peekable<Parts>,
    /// Tells the sinks which chunk is next. It is bounded, which bounds the memory.
    order: SyncSender<Receiver<Message>>,
}

pub struct Queue<'a, Parts: Iterator<Item = u64>> {
    job: &'a Job<'a>,
    demand: &'a Demand<'a>,
    pending: Mutex<Pending<Parts>>,
    /// No chunk is larger, so that every device gets one.
    fair_share: u64,
    is_abandoned: AtomicBool,
    /// In [`PROGRESS_UNITS`].
    done: AtomicU64,
}

impl<'a, Parts: Iterator<Item = u64> + Send> Queue<'a, Parts> {
    pub fn new(
        job: &'a Job<'a>,
        demand: &'a Demand<'a>,
        parts: Parts,
        devices: usize,
        max_in_flight: usize,
    ) -> (Self, Chunks) {
        let (order, chunks) = sync_channel(max_in_flight);
        let queue = Self {
            job,
            demand,
            pending: Mutex::new(Pending { parts: parts.peekable(), order }),
            fair_share: job.selection.count().div_ceil(devices as u64),
            is_abandoned: AtomicBool::new(false),
            done: AtomicU64::new(0),
        };
        (queue, chunks)
    }

    /// Keeps the engines busy until no part is left or one of them fails. Returns how each ended.
    pub fn serve_all<'e>(self, engines: impl Iterator<Item = &'e mut Engine>) -> Vec<Result<()>> {
        let serve = |engine| self.serve(engine).inspect_err(|_| self.is_abandoned.store(true, Relaxed));
        std::thread::scope(|scope| {
            let threads: Vec<_> = engines.map(|engine| scope.spawn(move || serve(engine))).collect();
            threads.into_iter().map(joined).collect()
        })
    }

    fn serve(&self, engine: &mut Engine) -> Result<()> {
        let selection = self.job.selection;
        while let Some((parts, sender)) = self.take(engine) {
            let reported = AtomicU64::new(0);
            let progress = |trajectories: f64| {
                let now = (trajectories * PROGRESS_UNITS) as u64;
                let more = now.saturating_sub(reported.fetch_max(now, Relaxed));
                let done = self.done.fetch_add(more, Relaxed) + more;
                (self.job.progress)(done as f64 / PROGRESS_UNITS / selection.count() as f64)?;
                if self.is_abandoned.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
            };
            progress(0.0)?;
            // Finished work still reaches the archive when the sinks have stopped listening.
            self.job.make_chunk(engine, self.demand, &parts, &progress, &mut |piece| {
                drop(sender.send(Message::Piece(piece)));
                Ok(())
            })?;
            drop(sender.send(Message::End));
            progress(selection.runs(&parts).len() as f64)?;
        }
        Ok(())
    }

    /// The parts of the next chunk: those of a checkpoint, or one stored part, or as many others as suit the engine.
    fn take(&self, engine: &mut Engine) -> Option<(Vec<u64>, SyncSender<Message>)> {
        let job = self.job;
        let Pending { parts, order } = &mut *self.pending.lock().unwrap_or_else(PoisonError::into_inner);
        let first = parts.next()?;
        let mut taken = vec![first];
        if let Some(count) = job.checkpointed_parts(first, engine.max_resumed()) {
            taken.extend(parts.take(count as usize - 1));
        } else if !job.is_stored(first) {
            let part_size = job.selection.part_size;
            let fitting = engine.rows_for_chains(job.problem, engine.chunk_size(&self.demand.wanted)) as u64
                / part_size;
            let max_parts = fitting.min(self.fair_share.div_ceil(part_size)) as usize;
            while taken.len() < max_parts
                && let Some(part) = parts.next_if(|&part| !job.is_stored(part))
            {
                taken.push(part);
            }
        }
        // One piece and the end fit, so that a chunk can be made before the sinks come to it.
        let (sender, receiver) = sync_channel(2);
        order.send(receiver).ok()?;
        Some((taken, sender))
    }
}

/// A thread's result. A panic in it goes on in this one.
pub fn joined<T>(thread: std::thread::ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
