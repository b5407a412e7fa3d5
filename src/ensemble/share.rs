//! Shares a selection's parts among engines, and hands the chunks to the sinks in the order of their indices.

use std::iter::Peekable;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Instant;

use super::resident::{Brief, MAX_PIECE, Piece, Wanted};
use super::witness::MAX_WITNESSES;
use super::{Checkpoints, Chunk, Engine, Maker, Selection, Sink, Statistics, Watch, Witness};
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
    /// Whether the run is to be checked.
    pub checks: bool,
    /// Hears the share of the selection that is done.
    pub progress: Progress<'a>,
}

#[derive(Default)]
pub struct Shared {
    /// A spread sample, for the check.
    pub witnesses: Vec<Witness>,
    /// The trajectories that devices reduced, and how a reduction differed from the host's, if one did.
    pub reduced: u64,
    pub disagreement: Option<String>,
    /// Until the last chunk was made. The sinks' work overlaps that, but for the last chunks.
    pub seconds: f64,
    /// From then until the sinks had taken all.
    pub writing_seconds: f64,
}

/// A chunk's pieces, and then `None` to say that they were all.
type Made = Option<(Piece, Maker)>;

struct Queue<'a, Parts: Iterator<Item = u64>> {
    work: &'a Work<'a>,
    wanted: Wanted<'a>,
    /// The parts to come, and where the sinks learn which chunk is next. That is bounded, which bounds the memory.
    pending: Mutex<(Peekable<Parts>, mpsc::SyncSender<mpsc::Receiver<Made>>)>,
    /// No chunk is larger, so that every device gets one.
    fair_share: u64,
    is_abandoned: AtomicBool,
    /// In 1024ths of a trajectory.
    done: AtomicU64,
}

impl Work<'_> {
    fn is_stored(&self, part: u64) -> bool {
        self.archive.is_some_and(|archive| archive.has(part))
    }

    /// How many parts a checkpoint that begins with this one holds. `None` if they have all been stored since,
    /// or are more trajectories than an engine can resume.
    fn checkpointed_parts(&self, first: u64, max_resumed: usize) -> Option<u64> {
        let saved = self.archive?.checkpoints()?.count_from(self.selection.indices(first).next()?)?;
        let parts = saved.div_ceil(self.selection.part_size).max(1);
        let last = first.saturating_add((parts - 1).saturating_mul(self.selection.shard.count));
        (saved <= max_resumed as u64 && !self.is_stored(last)).then_some(parts)
    }

    /// Hands on the trajectories of some parts, in order. Each is in the archive before any sink sees it.
    fn make(
        &self,
        engine: &mut Engine,
        parts: &[u64],
        wanted: Wanted,
        progress: Progress,
        mut send: impl FnMut(Piece, &Maker) -> Result<()>,
    ) -> Result<()> {
        let indices = self.selection.runs(parts);
        let maker = engine.maker.clone();
        let Some(archive) = self.archive else {
            return engine.stream(self.problem, &indices, wanted, &Watch::new(progress), &mut |piece| {
                send(piece, &maker)
            });
        };
        if let &[only] = parts
            && let Some((stored, maker)) = archive.load(only)
        {
            return send(Piece::Rows(Box::new(stored)), &maker);
        }
        let part_size = self.selection.part_size as usize;
        let mut unkept: Option<Box<Chunk>> = None;
        let mut kept = 0;
        let watch = Watch { checkpoints: archive.checkpoints(), ..Watch::new(progress) };
        engine.stream(self.problem, &indices, wanted, &watch, &mut |piece| {
            let Piece::Rows(mut chunk) = piece else { unreachable!("an archive wants rows") };
            if let Some(mut earlier) = unkept.take() {
                earlier.accept(&chunk)?;
                chunk = earlier;
            }
            let through = kept + chunk.inputs.len();
            if through % part_size != 0 && through < indices.len() {
                unkept = Some(chunk);
                return Ok(());
            }
            archive.keep(&parts[kept / part_size..through.div_ceil(part_size)], &chunk, &maker)?;
            kept = through;
            send(Piece::Rows(chunk), &maker)
        })?;
        if let Some(checkpoints) = watch.checkpoints {
            checkpoints.discard(&indices);
        }
        Ok(())
    }
}

impl<Parts: Iterator<Item = u64> + Send> Queue<'_, Parts> {
    /// The parts of a checkpoint, or one stored part, or as many others as suit the engine.
    fn take(&self, chunk_size: usize, max_resumed: usize) -> Option<(Vec<u64>, mpsc::SyncSender<Made>)> {
        let work = self.work;
        let (parts, order) = &mut *self.pending.lock().unwrap_or_else(PoisonError::into_inner);
        let mut taken = vec![parts.next()?];
        if let Some(count) = work.checkpointed_parts(taken[0], max_resumed) {
            taken.extend(parts.take(count as usize - 1));
        } else if !work.is_stored(taken[0]) {
            let part_size = work.selection.part_size;
            let most = (chunk_size as u64 / part_size).min(self.fair_share.div_ceil(part_size));
            let unstored = std::iter::from_fn(|| parts.next_if(|&part| !work.is_stored(part)));
            taken.extend(unstored.take(most.saturating_sub(1) as usize));
        }
        // One piece and the end fit, so that a chunk can be made before the sinks come to it.
        let (sender, receiver) = mpsc::sync_channel(2);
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
        let Work { selection, progress, .. } = *self.work;
        while let Some((parts, sender)) = self.take(engine.chunk_size(self.wanted), engine.max_resumed()) {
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
            // Finished work still reaches the archive when the sinks have stopped listening.
            self.work.make(engine, &parts, self.wanted, &report, |piece, maker| {
                drop(sender.send(Some((piece, maker.clone()))));
                Ok(())
            })?;
            drop(sender.send(None));
            report(selection.runs(&parts).len() as f64)?;
        }
        Ok(())
    }
}

/// Gives pieces to the sinks, and keeps what the check needs of them.
struct Recipient<'a, 's> {
    problem: &'a Problem,
    picks: &'a [u64],
    sinks: &'a mut [&'s mut dyn Sink],
    shared: Shared,
}

impl Recipient<'_, '_> {
    fn note_witnesses(&mut self, chunk: &Chunk, maker: &Maker) {
        let rows = self.picks.iter().filter_map(|pick| chunk.inputs.indices.binary_search(pick).ok());
        self.shared.witnesses.extend(rows.map(|row| Witness::new(self.problem, chunk, row, maker)));
    }

    fn receive(&mut self, piece: Piece, maker: &Maker) -> Result<()> {
        match piece {
            Piece::Rows(chunk) => {
                self.note_witnesses(&chunk, maker);
                hand_over(&chunk, self.sinks)
            }
            Piece::Reduced(reduction) => {
                for chunk in &reduction.picked {
                    self.note_witnesses(chunk, maker);
                }
                Statistics::merge(
                    self.sinks.iter_mut().filter_map(|sink| sink.statistics()),
                    &reduction.reduced,
                );
                self.shared.reduced += reduction.trajectories as u64;
                self.shared.disagreement = self.shared.disagreement.take().or(reduction.disagreement);
                Ok(())
            }
        }
    }

    /// A chunk that breaks off has failed, and its engine's thread says why.
    fn receive_all(&mut self, chunks: mpsc::Receiver<mpsc::Receiver<Made>>) -> Result<()> {
        for pieces in chunks {
            loop {
                match pieces.recv() {
                    Ok(Some((piece, maker))) => self.receive(piece, &maker)?,
                    Ok(None) => break,
                    Err(mpsc::RecvError) => return Ok(()),
                }
            }
        }
        Ok(())
    }
}

impl Work<'_> {
    /// The sinks must have been given nothing yet.
    pub fn run(&self, engines: &mut [Engine], sinks: &mut [&mut dyn Sink]) -> Result<Shared> {
        let Work { problem, selection, .. } = *self;
        let picks = if self.checks { selection.spread(MAX_WITNESSES) } else { Vec::new() };
        let blanks = sinks.iter_mut().map(|sink| sink.statistics().cloned()).collect::<Option<Vec<_>>>();
        let brief = blanks
            .filter(|_| self.archive.is_none())
            .and_then(|blanks| Brief::new(problem, blanks, picks.clone()));
        let wanted = brief.as_ref().map_or(Wanted::Rows(selection.part_size as usize), Wanted::Statistics);
        for engine in &mut *engines {
            engine.rehearse(problem, selection.count(), wanted)?;
            engine.must_vouch = self.checks;
        }
        let began = Instant::now();
        let count = selection.count();
        let capacity: u64 = engines.iter().map(|engine| engine.chunk_size(wanted) as u64).sum();
        let mut recipient = Recipient { problem, picks: &picks, sinks, shared: Shared::default() };
        if let [engine] = engines
            && self.archive.is_none()
            && (1..=capacity).contains(&count)
            && (brief.is_some() || count <= MAX_PIECE as u64)
        {
            // Nothing can overlap, and threads would only add to the cost of a small run.
            let progress = |trajectories: f64| (self.progress)(trajectories / count as f64);
            progress(0.0)?;
            self.make(engine, &selection.parts().collect::<Vec<_>>(), wanted, &progress, |piece, maker| {
                recipient.shared.seconds = began.elapsed().as_secs_f64();
                recipient.receive(piece, maker)
            })?;
            recipient.shared.writing_seconds = began.elapsed().as_secs_f64() - recipient.shared.seconds;
            return progress(count as f64).map(|()| recipient.shared);
        }

        let mut siblings = Vec::new();
        if count > capacity {
            siblings.extend(engines.iter().filter_map(|engine| engine.sibling(engine.chunk_size(wanted))));
        }
        let (order, chunks) = mpsc::sync_channel(engines.len() + siblings.len());
        let queue = Queue {
            work: self,
            wanted,
            pending: Mutex::new((selection.parts().peekable(), order)),
            fair_share: count.div_ceil(engines.len() as u64),
            is_abandoned: AtomicBool::new(false),
            done: AtomicU64::new(0),
        };
        let (outcomes, seconds) = std::thread::scope(|scope| {
            let consumer = scope.spawn(|| recipient.receive_all(chunks));
            let outcomes = queue.serve_all(engines.iter_mut().chain(&mut siblings));
            let seconds = began.elapsed().as_secs_f64();
            drop(queue);
            ([outcomes, vec![joined(consumer)]].concat(), seconds)
        });
        engines[0].warnings.extend(siblings.into_iter().flat_map(|sibling| sibling.warnings));
        // The others were only told to stop.
        let cause = outcomes
            .into_iter()
            .filter_map(Result::err)
            .min_by_key(|error| matches!(error, Error::Interrupted));
        let writing_seconds = began.elapsed().as_secs_f64() - seconds;
        cause.map_or(Ok(Shared { seconds, writing_seconds, ..recipient.shared }), Err)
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
