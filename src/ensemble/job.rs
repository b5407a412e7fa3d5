//! One pass over a selection of trajectories: engines or an archive make the chunks, and the sinks get them in order.

use std::time::Instant;

use super::queue::{Chunks, Message, Queue, joined};
use super::resident::WantedStatistics;
use super::stream::{Demand, MAX_PIECE, Piece, Wanted};
use super::witness::MAX_WITNESSES;
use super::{Checkpoints, Chunk, DeviceStamp, Engine, Selection, Sink, Statistics, Watch, Witness};
use crate::backend::Progress;
use crate::error::{Error, Result};
use crate::problem::Problem;

/// The sinks take a chunk of this many trajectories on two threads.
const MIN_SHARED_CHUNK: usize = 1 << 14;
/// A trajectory that saves this many numbers takes a large part of a chunk's memory, or more than all of it.
const LONG_PATH: usize = 1 << 20;
/// With this many measures, making a chunk's columns takes several times the memory of its fields.
const WIDE_ROW: usize = 1 << 12;

/// Where finished parts are kept.
pub trait Archive: Sync {
    /// Whether there is a file for the part, sound or not.
    fn has(&self, part: u64) -> bool;

    /// `None` if the part is missing or damaged, and so has to be computed.
    fn load(&self, part: u64) -> Result<Option<StoredPart>>;

    /// Stores the rows of `chunk` from `first_row` on as a part for which `load` gave `None`.
    fn store(&self, part: u64, chunk: &Chunk, first_row: usize, stamp: &DeviceStamp) -> Result<()>;

    fn checkpoints(&self) -> Option<&Checkpoints>;
}

pub struct StoredPart {
    pub chunk: Chunk,
    pub stamp: DeviceStamp,
    /// Whether the archive has every column. The cells of one that it lacks are NaN.
    pub has_all_columns: bool,
}

pub struct StampedPiece {
    piece: Piece,
    stamp: DeviceStamp,
    has_all_columns: bool,
}

impl StampedPiece {
    fn computed(piece: Piece, stamp: &DeviceStamp) -> Self {
        Self { piece, stamp: stamp.clone(), has_all_columns: true }
    }

    fn stored(StoredPart { chunk, stamp, has_all_columns }: StoredPart) -> Self {
        Self { piece: Piece::Rows(Box::new(chunk)), stamp, has_all_columns }
    }
}

type SendPiece<'a> = &'a mut dyn FnMut(StampedPiece) -> Result<()>;

pub struct Job<'a> {
    pub problem: &'a Problem,
    pub selection: &'a Selection,
    pub archive: Option<&'a dyn Archive>,
    /// Whether the run is to be checked.
    pub checks: bool,
    /// Hears the share of the selection that is done.
    pub progress: Progress<'a>,
}

#[derive(Default)]
pub struct JobOutcome {
    /// A spread sample, for the check.
    pub witnesses: Vec<Witness>,
    /// The trajectories whose statistics a GPU made.
    pub reduced_on_device: u64,
    /// How a GPU's statistics differed from the host's, if they did.
    pub disagreement: Option<String>,
    /// Until the last chunk was made. The sinks' work overlaps that, but for the last chunks.
    pub seconds: f64,
    /// From then until the sinks had taken all.
    pub writing_seconds: f64,
}

impl Job<'_> {
    /// The sinks must have been given nothing yet.
    pub fn run(&self, engines: &mut [Engine], sinks: &mut [&mut dyn Sink]) -> Result<JobOutcome> {
        let count = self.selection.count();
        let sampled = if self.checks { self.selection.spread(MAX_WITNESSES) } else { Vec::new() };
        let demand = Demand::new(self.problem, self.wanted_by(sinks, &sampled));
        for engine in &mut *engines {
            engine.warm_up(&demand, count)?;
            engine.verifies_next_reduction = self.checks;
        }
        let capacity: u64 = engines.iter().map(|engine| engine.chunk_size(&demand.wanted) as u64).sum();
        let is_one_piece = matches!(demand.wanted, Wanted::Statistics(_)) || count <= MAX_PIECE as u64;
        let is_one_chunk = self.archive.is_none() && (1..=capacity).contains(&count);

        let began = Instant::now();
        let mut consumer =
            Consumer { problem: self.problem, sampled: &sampled, sinks, outcome: JobOutcome::default() };
        let serial_chunk = self.serial_chunk(engines, capacity);
        let made = match (engines, serial_chunk) {
            // A chunk goes on from those before it, so one engine makes them all in turn.
            (engines, _) if self.problem.ensemble.carry.is_some() => {
                self.run_on_threads(&mut engines[..1], false, &demand, &mut consumer)?
            }
            ([engine], Some(size)) => self.run_inline(engine, &demand, size, &mut consumer)?,
            // Nothing can overlap, and threads would only add to the cost of a small run.
            ([engine], None) if is_one_chunk && is_one_piece => {
                self.run_inline(engine, &demand, u64::MAX, &mut consumer)?
            }
            (engines, _) => self.run_on_threads(engines, count > capacity, &demand, &mut consumer)?,
        };
        let seconds = (made - began).as_secs_f64();
        Ok(JobOutcome { seconds, writing_seconds: made.elapsed().as_secs_f64(), ..consumer.outcome })
    }

    /// The size of a chunk, if trajectories take so much of the host's memory that chunks are to be made one at a time.
    /// Overlapping them holds up to five.
    fn serial_chunk(&self, engines: &[Engine], capacity: u64) -> Option<u64> {
        if self.archive.is_some() || engines[0].can_be_resident() {
            None
        } else if self.problem.measures.len() >= WIDE_ROW {
            Some(capacity / 4)
        } else {
            (self.problem.kept_numbers() >= LONG_PATH).then_some(capacity)
        }
    }

    /// Statistics, if a device could make all that the sinks gather; or else rows.
    fn wanted_by(&self, sinks: &mut [&mut dyn Sink], sampled: &[u64]) -> Wanted {
        let blanks: Option<Vec<_>> = sinks.iter_mut().map(|sink| sink.statistics().cloned()).collect();
        if self.archive.is_none()
            && self.problem.ensemble.carry.is_none()
            && let Some(blanks) = blanks
            && let Some(statistics) = WantedStatistics::new(self.problem, blanks, sampled.to_vec())
        {
            return Wanted::Statistics(statistics);
        }
        Wanted::Rows { part_size: self.selection.part_size as usize }
    }

    /// Makes one chunk after another on this thread. Returns when the last piece was made.
    fn run_inline(
        &self,
        engine: &mut Engine,
        demand: &Demand,
        chunk_size: u64,
        consumer: &mut Consumer,
    ) -> Result<Instant> {
        let count = self.selection.count() as f64;
        let parts_in_chunk = (chunk_size / self.selection.part_size).max(1) as usize;
        let mut parts = self.selection.parts().peekable();
        let mut done = 0.0;
        let mut made = Instant::now();
        while parts.peek().is_some() {
            let taken: Vec<u64> = parts.by_ref().take(parts_in_chunk).collect();
            let progress = |trajectories: f64| (self.progress)((done + trajectories) / count);
            progress(0.0)?;
            self.make_chunk(engine, demand, &taken, &progress, &mut |piece| {
                made = Instant::now();
                consumer.receive(piece)
            })?;
            done += self.selection.runs(&taken).len() as f64;
        }
        (self.progress)(1.0)?;
        Ok(made)
    }

    /// Returns when the last piece was made. With `overlaps`, a device that has the memory gets a second engine.
    fn run_on_threads(
        &self,
        engines: &mut [Engine],
        overlaps: bool,
        demand: &Demand,
        consumer: &mut Consumer,
    ) -> Result<Instant> {
        let mut siblings = Vec::new();
        if overlaps {
            for engine in engines.iter().filter(|engine| !engine.has_bulky_chunks()) {
                siblings.extend(engine.sibling(engine.chunk_size(&demand.wanted)));
            }
        }
        let max_in_flight = engines.len() + siblings.len();
        let (queue, chunks) = Queue::new(self, demand, self.selection.parts(), engines.len(), max_in_flight);
        let (outcomes, made) = std::thread::scope(|scope| {
            let receiving = scope.spawn(|| consumer.receive_all(chunks));
            let mut outcomes = queue.serve_all(engines.iter_mut().chain(&mut siblings));
            let made = Instant::now();
            outcomes.push(joined(receiving));
            (outcomes, made)
        });
        engines[0].warnings.extend(siblings.into_iter().flat_map(|sibling| sibling.warnings));
        // After one thread fails, the others end as interrupted, which is not the cause.
        let errors = outcomes.into_iter().filter_map(Result::err);
        match errors.min_by_key(|error| matches!(error, Error::Interrupted)) {
            Some(cause) => Err(cause),
            None => Ok(made),
        }
    }

    pub(super) fn is_stored(&self, part: u64) -> bool {
        self.archive.is_some_and(|archive| archive.has(part))
    }

    /// How many parts a checkpoint that begins with this one holds. `None` if they have all been stored since,
    /// or are more trajectories than an engine can resume.
    pub(super) fn checkpointed_parts(&self, first: u64, max_resumed: usize) -> Option<u64> {
        let saved = self.archive?.checkpoints()?.count_from(self.selection.indices(first).next()?)?;
        let parts = saved.div_ceil(self.selection.part_size).max(1);
        let last = first.saturating_add((parts - 1).saturating_mul(self.selection.shard.count));
        (saved <= max_resumed as u64 && !self.is_stored(last)).then_some(parts)
    }

    /// Sends the trajectories of some parts, in order. Each is in the archive before any sink sees it.
    pub(super) fn make_chunk(
        &self,
        engine: &mut Engine,
        demand: &Demand,
        parts: &[u64],
        progress: Progress,
        send: SendPiece,
    ) -> Result<()> {
        let indices = self.selection.runs(parts);
        let stamp = engine.stamp.clone();
        let Some(archive) = self.archive else {
            let mut deliver = |piece| send(StampedPiece::computed(piece, &stamp));
            return engine.stream(demand, &indices, &Watch::new(progress), &mut deliver);
        };
        if let &[only] = parts
            && let Some(stored) = archive.load(only)?
        {
            demand.frontier.note(self.problem, &stored.chunk);
            return send(StampedPiece::stored(stored));
        }
        let part_size = self.selection.part_size as usize;
        // Rows wait here until they end with a whole part.
        let mut waiting: Option<Box<Chunk>> = None;
        let mut stored_rows = 0;
        let watch = Watch { checkpoints: archive.checkpoints(), ..Watch::new(progress) };
        engine.stream(demand, &indices, &watch, &mut |piece| {
            let Piece::Rows(mut chunk) = piece else { unreachable!("an archive wants rows") };
            if let Some(mut earlier) = waiting.take() {
                earlier.accept(&chunk)?;
                chunk = earlier;
            }
            let end = stored_rows + chunk.inputs.len();
            if end % part_size != 0 && end < indices.len() {
                waiting = Some(chunk);
                return Ok(());
            }
            let whole_parts = &parts[stored_rows / part_size..end.div_ceil(part_size)];
            stored_rows = end;
            self.store_and_send(archive, whole_parts, chunk, &stamp, send)
        })?;
        if let Some(checkpoints) = watch.checkpoints {
            checkpoints.discard(&indices);
        }
        Ok(())
    }

    /// A checkpoint's chunk can span parts that are stored already, and another job can store one at any time.
    /// A sound part always stands, so the sinks then get the archive's rows in place of the chunk's.
    fn store_and_send(
        &self,
        archive: &dyn Archive,
        parts: &[u64],
        chunk: Box<Chunk>,
        stamp: &DeviceStamp,
        send: SendPiece,
    ) -> Result<()> {
        let mut are_all_new = true;
        for (k, &part) in parts.iter().enumerate() {
            if archive.load(part)?.is_some() {
                are_all_new = false;
            } else {
                archive.store(part, &chunk, k * self.selection.part_size as usize, stamp)?;
            }
        }
        if are_all_new {
            return send(StampedPiece::computed(Piece::Rows(chunk), stamp));
        }
        for &part in parts {
            let Some(stored) = archive.load(part)? else {
                return Err(Error::Run(format!("part {part} of the run folder was lost during the run")));
            };
            send(StampedPiece::stored(stored))?;
        }
        Ok(())
    }
}

/// Gives pieces to the sinks, and keeps what the check needs of them.
struct Consumer<'a, 's> {
    problem: &'a Problem,
    /// The indices of the check's sample.
    sampled: &'a [u64],
    sinks: &'a mut [&'s mut dyn Sink],
    outcome: JobOutcome,
}

impl Consumer<'_, '_> {
    /// A chunk that breaks off has failed, and its engine's thread says why.
    fn receive_all(&mut self, chunks: Chunks) -> Result<()> {
        for messages in chunks {
            loop {
                match messages.recv() {
                    Ok(Message::Piece(piece)) => self.receive(piece)?,
                    Ok(Message::End) => break,
                    Err(_) => return Ok(()),
                }
            }
        }
        Ok(())
    }

    fn receive(&mut self, StampedPiece { piece, stamp, has_all_columns }: StampedPiece) -> Result<()> {
        match piece {
            Piece::Rows(chunk) => {
                self.note_witnesses(&chunk, &stamp, has_all_columns);
                hand_over(&chunk, self.sinks)
            }
            Piece::Reduced(reduction) => {
                for chunk in &reduction.witnesses {
                    self.note_witnesses(chunk, &stamp, has_all_columns);
                }
                let statistics = self.sinks.iter_mut().filter_map(|sink| sink.statistics());
                Statistics::merge(statistics, &reduction.reduced);
                self.outcome.reduced_on_device += reduction.trajectories as u64;
                if self.outcome.disagreement.is_none() {
                    self.outcome.disagreement = reduction.disagreement;
                }
                Ok(())
            }
        }
    }

    fn note_witnesses(&mut self, chunk: &Chunk, stamp: &DeviceStamp, has_all_columns: bool) {
        for index in self.sampled {
            let Ok(row) = chunk.inputs.indices.binary_search(index) else { continue };
            let mut witness = Witness::new(self.problem, chunk, row, stamp);
            if !has_all_columns {
                witness.fingerprint = None;
            }
            self.outcome.witnesses.push(witness);
        }
    }
}

/// The sinks take a large chunk side by side, so that statistics do not wait for a disk.
fn hand_over(chunk: &Chunk, sinks: &mut [&mut dyn Sink]) -> Result<()> {
    match sinks {
        [first, others @ ..] if !others.is_empty() && chunk.inputs.len() >= MIN_SHARED_CHUNK => {
            std::thread::scope(|scope| {
                let others = scope.spawn(|| others.iter_mut().try_for_each(|sink| sink.accept(chunk)));
                first.accept(chunk).and(joined(others))
            })
        }
        _ => sinks.iter_mut().try_for_each(|sink| sink.accept(chunk)),
    }
}
