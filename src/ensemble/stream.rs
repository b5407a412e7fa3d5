//! Takes a chunk from its indices to its rows or statistics. On a GPU it stays on the device meanwhile.

use std::ops::Range;
use std::sync::OnceLock;
use std::time::Duration;

use super::Chunk;
use super::chains::{Frontier, Sweep};
use super::engine::{Engine, Watch, checkpoint_key, timed};
use super::resident::{Reduction, ResidentBatch, WantedStatistics};
use crate::backend::gpu::GpuProgram;
use crate::backend::{DeviceKind, Program};
use crate::error::{Error, Result};
use crate::lower::DeviceConversions;
use crate::problem::Problem;
use crate::sampling::Indices;

/// For fewer trajectories, the host's work is less than that of compiling more shaders.
const MIN_RESIDENT: usize = 1 << 10;
/// A trajectory that saves this many numbers needs memory mostly for those.
const BULKY_TABLE: usize = 256;
/// This many trajectories keep one of the CPU's threads busy.
const BUSY_THREAD: usize = 32;
/// Rows come back in pieces of at most this many.
pub const MAX_PIECE: usize = 1 << 16;
/// A reduction may send back a record for each trajectory in each map. Several maps share this many at once.
const MAX_CELL_RECORDS: usize = 1 << 20;

pub enum Wanted {
    /// Where it can, a piece ends at the end of a part.
    Rows {
        part_size: usize,
    },
    Statistics(WantedStatistics),
}

/// What one job asks of all its engines, for every chunk.
pub struct Demand<'a> {
    pub problem: &'a Problem,
    pub wanted: Wanted,
    /// Empty unless an axis is carried.
    pub frontier: Frontier,
    /// Built by the first engine that needs them. The engines of a job share one kernel, and so one layout.
    conversions: OnceLock<DeviceConversions>,
}

impl<'a> Demand<'a> {
    pub fn new(problem: &'a Problem, wanted: Wanted) -> Self {
        Self { problem, wanted, frontier: Frontier::default(), conversions: OnceLock::new() }
    }

    fn conversions(&self, engine: &Engine) -> &DeviceConversions {
        self.conversions.get_or_init(|| self.build_conversions(engine))
    }

    fn build_conversions(&self, engine: &Engine) -> DeviceConversions {
        let memory = &engine.lowered.as_ref().expect("a GPU has a kernel").memory;
        let mut conversions = match &self.wanted {
            Wanted::Rows { .. } => DeviceConversions::for_rows(memory, self.problem),
            Wanted::Statistics(WantedStatistics { blanks, .. }) => {
                let columns: Vec<_> =
                    blanks.iter().flat_map(|blank| &blank.columns).map(|(column, _)| *column).collect();
                let grids: Vec<_> =
                    blanks.iter().flat_map(|blank| &blank.grids).map(|(grid, _)| grid).collect();
                DeviceConversions::for_statistics(memory, self.problem, &columns, &grids)
            }
        };
        if let Some(tamper) = engine.tamper.conversions {
            tamper(&mut conversions);
        }
        conversions
    }
}

/// The next trajectories of a chunk.
pub enum Piece {
    Rows(Box<Chunk>),
    Reduced(Box<Reduction>),
}

/// A chunk on its way, of which the first `delivered` trajectories have been handed on.
struct Delivery<'a> {
    demand: &'a Demand<'a>,
    indices: &'a Indices,
    deliver: &'a mut dyn FnMut(Piece) -> Result<()>,
    delivered: usize,
}

fn on_gpu(program: &mut Option<Box<dyn Program>>) -> Option<&mut GpuProgram> {
    program.as_mut()?.on_gpu()
}

impl Engine {
    pub(super) fn can_be_resident(&self) -> bool {
        self.stamp.device.kind == DeviceKind::Gpu && self.converts_on_device
    }

    fn is_resident(&self, trajectories: usize) -> bool {
        self.can_be_resident() && (trajectories >= MIN_RESIDENT || trajectories > self.fitting_on_host())
    }

    /// Whether saved rows and hits fill the memory that the CPU has for a chunk.
    pub(super) fn has_bulky_chunks(&self) -> bool {
        let layout = self.lowered.as_ref().map(|lowered| &lowered.kernel.layout);
        self.stamp.device.kind == DeviceKind::Cpu && layout.is_some_and(|layout| layout.table >= BULKY_TABLE)
    }

    /// How many trajectories to ask `stream` for at once.
    pub(super) fn chunk_size(&self, wanted: &Wanted) -> usize {
        if self.has_bulky_chunks() {
            // Several chunks are on their way at once, and a few trajectories keep a core busy.
            let busy = BUSY_THREAD * rayon::current_num_threads();
            return self.capacity.min(self.fitting_on_host()).min(busy.max(self.fitting_on_host() / 4));
        }
        if !self.can_be_resident() {
            return self.capacity.min(self.fitting_on_host());
        }
        // Smaller chunks reach the disk sooner, and a software adapter is as busy with them.
        self.capacity.min(match (wanted, self.stamp.device.software) {
            (Wanted::Rows { .. }, true) => 1 << 16,
            (Wanted::Rows { .. }, false) | (Wanted::Statistics(_), true) => 1 << 20,
            (Wanted::Statistics(_), false) => usize::MAX,
        })
    }

    /// The most trajectories in a checkpoint that this engine can go on from.
    pub(super) fn max_resumed(&mut self) -> usize {
        match on_gpu(&mut self.program) {
            Some(program) if self.converts_on_device => {
                if program.capacity() == self.capacity {
                    program.max_resumed()
                } else {
                    self.capacity
                }
            }
            _ => self.capacity.min(self.fitting_on_host()),
        }
    }

    /// Compiles the shaders that a job of this many trajectories needs beside its kernel, and tries each on one lane.
    /// If the device fails at that, the host does their work from then on.
    pub(super) fn warm_up(&mut self, demand: &Demand, trajectories: u64) -> Result<()> {
        let largest_chunk = trajectories.min(self.chunk_size(&demand.wanted) as u64) as usize;
        if self.is_warm || demand.problem.ensemble.carry.is_some() || !self.is_resident(largest_chunk) {
            return Ok(());
        }
        self.is_warm = true;
        let conversions = demand.conversions(self);
        let (Some(lowered), Some(program)) = (&self.lowered, on_gpu(&mut self.program)) else {
            return Ok(());
        };
        let indices = Indices::from_iter([0]);
        let mut batch = ResidentBatch { problem: demand.problem, lowered, program, indices };
        let outcome = timed(&mut self.spent.compile, || {
            batch.fill(conversions, &mut self.list_entries)?;
            if let (Some(finish), Wanted::Statistics(wanted)) = (&conversions.finish, &demand.wanted) {
                batch.program.reduce(finish, 0..1, &wanted.is_exact)?;
            }
            Ok(())
        });
        match outcome {
            Err(Error::Device(fault) | Error::DeviceMemory(fault)) => {
                self.converts_on_device = false;
                let remedy = "the host made the inputs and the statistics instead";
                self.close_device(&fault, remedy, Duration::ZERO);
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Takes any number of trajectories to their ends, and hands them to `deliver` in order, in pieces.
    pub(super) fn stream(
        &mut self,
        demand: &Demand,
        indices: &Indices,
        watch: &Watch,
        deliver: &mut dyn FnMut(Piece) -> Result<()>,
    ) -> Result<()> {
        if let (Some(_), &Wanted::Rows { part_size }) = (&demand.problem.ensemble.carry, &demand.wanted) {
            let Demand { problem, frontier, .. } = demand;
            let sweep =
                Sweep { problem, indices: &indices.to_vec(), frontier, part_size, progress: watch.progress };
            return self.sweep(&sweep, &mut |chunk| deliver(Piece::Rows(Box::new(chunk))));
        }
        if !self.is_resident(indices.len()) {
            let inputs = demand.problem.inputs(indices.to_vec());
            let ends = self.trace(demand.problem, &inputs, watch)?.ends;
            return deliver(Piece::Rows(Box::new(Chunk { inputs, ends })));
        }
        let mut delivery = Delivery { demand, indices, deliver, delivered: 0 };
        let mut first = 0;
        while first < indices.len() {
            self.with_retries(demand.problem, indices.len() - first, |engine, count| {
                *count = engine.batch_size(demand, &indices.slice(first..indices.len()), watch);
                let outcome = engine.stream_batch(&mut delivery, first..first + *count, watch);
                // A batch that is tried again keeps its start if it may have a checkpoint.
                let keeps_start = watch.checkpoints.is_some() && matches!(outcome, Err(Error::Device(_)));
                if !keeps_start {
                    first = delivery.delivered;
                }
                outcome
            })?;
        }
        Ok(())
    }

    /// How many of the remaining trajectories to step next: those of a checkpoint, or else as many as fit.
    fn batch_size(&mut self, demand: &Demand, remaining: &Indices, watch: &Watch) -> usize {
        let resumable = 1..=self.max_resumed().min(remaining.len());
        let saved = watch.checkpoints.and_then(|checkpoints| checkpoints.count_from(remaining.at(0)));
        let saved = saved.map(|count| count as usize).filter(|count| resumable.contains(count));
        let mut count = saved.unwrap_or(self.capacity.min(remaining.len()));
        let lists = &demand.conversions(self).lists;
        let max_entries = on_gpu(&mut self.program).expect("the kernel is compiled").max_entries();
        while count > 1 && lists.entries(&remaining.slice(0..count)) > max_entries {
            count = count.div_ceil(2);
        }
        // A resumed run looks for checkpoints where parts begin.
        if let Wanted::Rows { part_size } = demand.wanted
            && (part_size..remaining.len()).contains(&count)
            && Some(count) != saved
        {
            count -= count % part_size;
        }
        count
    }

    /// Steps the trajectories at these positions, and delivers those that have not been delivered yet.
    fn stream_batch(
        &mut self,
        delivery: &mut Delivery,
        positions: Range<usize>,
        watch: &Watch,
    ) -> Result<()> {
        let demand = delivery.demand;
        let conversions = demand.conversions(self);
        let max_piece = self.fitting_on_host().min(MAX_PIECE);
        let lowered = self.lowered.as_ref().expect("a GPU has a kernel");
        let program = on_gpu(&mut self.program).expect("the kernel is compiled");
        let indices = delivery.indices.slice(positions.clone());
        let mut batch = ResidentBatch { problem: demand.problem, lowered, program, indices };
        timed(&mut self.spent.transfer, || batch.fill(conversions, &mut self.list_entries))?;

        let first = positions.start;
        let progress = |done: f64| (watch.progress)(first as f64 + done);
        timed(&mut self.spent.kernel, || match watch.checkpoints {
            None => batch.program.advance(u64::MAX, &progress),
            Some(checkpoints) => {
                let key = checkpoint_key(lowered, &self.stamp, [&self.list_entries]);
                let has_more = positions.end < delivery.indices.len();
                checkpoints.of(&batch.indices, key).finish(batch.program, has_more, &progress)
            }
        })?;

        while delivery.delivered < positions.end {
            let lane = delivery.delivered - first;
            let end;
            let piece = match &demand.wanted {
                Wanted::Statistics(wanted) => {
                    let finish = conversions.finish.as_ref().expect("statistics have a finishing conversion");
                    let grids: usize = wanted.blanks.iter().map(|blank| blank.grids.len()).sum();
                    let max_lanes = if grids > 1 { MAX_CELL_RECORDS.div_ceil(grids) } else { usize::MAX };
                    end = positions.len().min(lane + batch.program.max_reduced(finish).min(max_lanes));
                    let reduction = timed(&mut self.spent.transfer, || {
                        batch.reduce(finish, wanted, lane..end, self.verifies_next_reduction)
                    })?;
                    self.verifies_next_reduction = false;
                    Piece::Reduced(Box::new(reduction))
                }
                Wanted::Rows { part_size } => {
                    let piece_size = (max_piece / part_size).max(1) * part_size;
                    end = positions.end.min((delivery.delivered + 1).next_multiple_of(piece_size)) - first;
                    Piece::Rows(Box::new(timed(&mut self.spent.transfer, || batch.rows(lane..end))?))
                }
            };
            (delivery.deliver)(piece)?;
            delivery.delivered = first + end;
        }
        Ok(())
    }
}
