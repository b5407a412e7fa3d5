//! Shares a selection's parts among engines, and hands the chunks to the sinks in the order of their indices.

use std::iter::Peekable;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Instant;

use super::{Checkpoints, Chunk, Engine, Maker, Selection, Sink, Watch, Witness, check};
use crate::backend::Progress;
use crate::error::{Error, Result};
use crate::problem::Problem;

const WORTH_A_THREAD: usize = 1 << 14;

/// Where finished parts are kept.
pub trait Archive: Sync {
    fn has(&self, part: u64) -> bool;

    /// `None` if it is missing or damaged.
    fn load(&self, part: u64) -> Option<(Chunk, Maker)>;

    /// The chunk is these parts, one after another.
    fn keep(&self, parts: &[u64], chunk: &Chunk, maker: &Maker) -> Result<()>;

    fn checkpoints(&self) -> Option<&Checkpoints>;
}

pub struct Work<'a> {
    pub problem: &'a Problem,
    pub selection: &'a Selection,
    pub archive: Option<&'a dyn Archive>,
    /// Hears the share of the selection that is done.
    pub progress: Progress<'a>,
}

pub struct Shared {
    /// A spread sample, for the check.
    pub witnesses: Vec<Witness>,
    /// Until the last chunk was made. The sinks' work overlaps that, but for the last chunks.
    pub seconds: f64,
}

type Made = (Chunk, Maker);

struct Queue<'a, Parts: Iterator<Item = u64>> {
    work: &'a Work<'a>,
    /// The parts to come, and where the sinks learn which chunk is next. That is bounded, which bounds the memory.
    pending: Mutex<(Peekable<Parts>, mpsc::SyncSender<mpsc::Receiver<Made>>)>,
    /// No chunk is larger, so that every device gets one.
    fair_share: u64,
    is_abandoned: AtomicBool,
    /// In 1024ths of a trajectory.
    done: AtomicU64,
}

impl<Parts: Iterator<Item = u64> + Send> Queue<'_, Parts> {
    /// One stored part, or as many others as suit the engine.
    fn take(&self, capacity: usize) -> Option<(Vec<u64>, mpsc::SyncSender<Made>)> {
        let (Work { selection, archive, .. }, (parts, order)) =
            (self.work, &mut *self.pending.lock().unwrap_or_else(PoisonError::into_inner));
        let (mut taken, is_stored) =
            (vec![parts.next()?], |part: u64| archive.is_some_and(|archive| archive.has(part)));
        if !is_stored(taken[0]) {
            let saved = archive
                .and_then(|archive| archive.checkpoints()?.count_from(selection.indices(taken[0]).next()?));
            let most = saved
                .map_or(capacity as u64 / selection.part_size, |count| count.div_ceil(selection.part_size));
            let most =
                if saved.is_some() { most } else { most.min(self.fair_share.div_ceil(selection.part_size)) };
            taken.extend(
                std::iter::from_fn(|| parts.next_if(|&part| !is_stored(part)))
                    .take(most.saturating_sub(1) as usize),
            );
        }
        let (sender, receiver) = mpsc::sync_channel(1);
        order.send(receiver).ok().map(|()| (taken, sender))
    }

    fn serve_all<'e>(&self, engines: impl Iterator<Item = &'e mut Engine>) -> Vec<Result<()>> {
        let serve = |engine| self.serve(engine).inspect_err(|_| self.is_abandoned.store(true, Relaxed));
        std::thread::scope(|scope| {
            let threads: Vec<_> = engines.map(|engine| scope.spawn(move || serve(engine))).collect();
            threads.into_iter().map(joined).collect()
        })
    }

    fn serve(&self, engine: &mut Engine) -> Result<()> {
        let Work { problem, selection, archive, progress } = *self.work;
        while let Some((parts, sender)) = self.take(engine.capacity) {
            let reported = AtomicU64::new(0);
            let report = |trajectories: f64| {
                let now = (trajectories * 1024.0) as u64;
                let more = now.saturating_sub(reported.fetch_max(now, Relaxed));
                progress(
                    (self.done.fetch_add(more, Relaxed) + more) as f64 / 1024.0 / selection.count() as f64,
                )?;
                if self.is_abandoned.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
            };
            report(0.0)?;
            let made = match archive.filter(|_| parts.len() == 1).and_then(|archive| archive.load(parts[0])) {
                Some(stored) => stored,
                None => {
                    let inputs =
                        problem.inputs(parts.iter().flat_map(|&part| selection.indices(part)).collect());
                    let watch =
                        Watch { checkpoints: archive.and_then(Archive::checkpoints), ..Watch::new(&report) };
                    let chunk = Chunk { ends: engine.trace(problem, &inputs, &watch)?.ends, inputs };
                    archive.map_or(Ok(()), |archive| archive.keep(&parts, &chunk, &engine.maker))?;
                    watch.checkpoints.inspect(|checkpoints| checkpoints.discard(&chunk.inputs));
                    (chunk, engine.maker.clone())
                }
            };
            let count = made.0.inputs.len();
            drop(sender.send(made));
            report(count as f64)?;
        }
        Ok(())
    }
}

impl Work<'_> {
    pub fn run(&self, engines: &mut [Engine], sinks: &mut [&mut dyn Sink]) -> Result<Shared> {
        let (began, picks, mut witnesses) =
            (Instant::now(), self.selection.spread(check::SAMPLE), Vec::new());
        let (count, capacity) =
            (self.selection.count(), engines.iter().map(|engine| engine.capacity as u64).sum::<u64>());
        let mut siblings: Vec<Engine> =
            engines.iter().filter(|_| count > capacity).filter_map(Engine::sibling).collect();
        let (order, chunks) = mpsc::sync_channel(engines.len() + siblings.len());
        let queue = Queue {
            work: self,
            pending: Mutex::new((self.selection.parts().peekable(), order)),
            fair_share: count.div_ceil(engines.len() as u64),
            is_abandoned: AtomicBool::new(false),
            done: AtomicU64::new(0),
        };
        let deliver = |(chunk, maker): Made| {
            let rows = picks.iter().filter_map(|pick| chunk.inputs.indices.binary_search(pick).ok());
            witnesses.extend(rows.map(|row| Witness::new(self.problem, &chunk, row, &maker)));
            hand_over(&chunk, sinks)
        };
        // A chunk that never comes has failed, and its engine's thread says why.
        let consume = move || {
            chunks
                .into_iter()
                .map_while(|chunk: mpsc::Receiver<Made>| chunk.recv().ok())
                .try_for_each(deliver)
        };
        let is_one_chunk = engines.len() == 1
            && self.archive.is_none()
            && count.next_multiple_of(self.selection.part_size) <= capacity;
        let (outcomes, seconds) = if is_one_chunk {
            // Nothing can overlap, and threads would only add to the cost of a small run.
            let (made, seconds) = (queue.serve(&mut engines[0]), began.elapsed().as_secs_f64());
            drop(queue);
            (vec![made, consume()], seconds)
        } else {
            std::thread::scope(|scope| {
                let consumer = scope.spawn(consume);
                let outcomes = queue.serve_all(engines.iter_mut().chain(&mut siblings));
                let seconds = began.elapsed().as_secs_f64();
                drop(queue);
                ([outcomes, vec![joined(consumer)]].concat(), seconds)
            })
        };
        engines[0].warnings.extend(siblings.into_iter().flat_map(|sibling| sibling.warnings));
        // The others were only told to stop.
        let cause = outcomes
            .into_iter()
            .filter_map(Result::err)
            .min_by_key(|error| matches!(error, Error::Interrupted));
        cause.map_or(Ok(Shared { witnesses, seconds }), Err)
    }
}

/// The sinks take a large chunk side by side, so that statistics do not wait for a disk.
fn hand_over(chunk: &Chunk, sinks: &mut [&mut dyn Sink]) -> Result<()> {
    match sinks {
        [first, others @ ..] if !others.is_empty() && chunk.inputs.len() >= WORTH_A_THREAD => {
            std::thread::scope(|scope| {
                let others = scope.spawn(|| others.iter_mut().try_for_each(|sink| sink.accept(chunk)));
                first.accept(chunk).and(joined(others))
            })
        }
        _ => sinks.iter_mut().try_for_each(|sink| sink.accept(chunk)),
    }
}

fn joined<T>(thread: std::thread::ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
