//! Chunks that stay on a GPU: it works out their inputs from their indices, and reduces them if no rows are wanted.

use std::ops::Range;
use std::time::Duration;

use super::engine::{Engine, Retries, Watch, timed};
use super::{Chunk, Statistics};
use crate::accumulate::Reduced;
use crate::backend::gpu::{Given, GpuProgram};
use crate::backend::{DeviceKind, Program, fitting_in_memory};
use crate::error::{Error, Result};
use crate::kernel::conversion::Conversion;
use crate::lower::{DeviceConversions, Lowered};
use crate::problem::Problem;
use crate::sampling::Indices;

/// For fewer trajectories, the host's work is less than that of compiling more shaders.
const WORTH_CONVERTING: usize = 1 << 10;
/// Each sketch takes half a megabyte or more on the device, in one buffer.
const MAX_SKETCHES: usize = 200;
/// Rows come back in pieces of at most this many.
pub const MAX_PIECE: usize = 1 << 16;
/// The trajectories that the check reduces on both the device and the host.
const VOUCHING_BLOCK: usize = 1 << 12;

/// What the sinks want, if none of them wants rows.
pub struct Brief {
    /// Each sink's statistics, still empty.
    blanks: Vec<Statistics>,
    is_exact: Vec<bool>,
    /// The indices whose rows the check wants.
    picks: Vec<u64>,
}

#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// Where it can, a piece ends at a multiple of this many.
    Rows(usize),
    Statistics(&'a Brief),
}

/// The next trajectories of a chunk.
pub enum Piece {
    Rows(Box<Chunk>),
    Reduced(Box<Reduction>),
}

pub struct Reduction {
    pub trajectories: usize,
    pub reduced: Reduced,
    /// A chunk of one row for each pick.
    pub picked: Vec<Chunk>,
    /// How the device's reduction of a block differs from the host's.
    pub disagreement: Option<String>,
}

impl Brief {
    /// `None` if only the host can work these statistics out.
    pub fn new(problem: &Problem, blanks: Vec<Statistics>, picks: Vec<u64>) -> Option<Self> {
        let is_exact: Vec<bool> =
            blanks.iter().flat_map(|blank| &blank.columns).map(|(_, sketch)| sketch.is_exact).collect();
        let needs_host = !problem.postprocessing.formulas.is_empty() || problem.ensemble.has_dependent_rows();
        (!needs_host && is_exact.len() <= MAX_SKETCHES).then_some(Self { blanks, is_exact, picks })
    }
}

/// A batch on the device.
struct Resident<'a> {
    problem: &'a Problem,
    lowered: &'a Lowered,
    program: &'a mut GpuProgram,
    indices: Indices,
}

impl Resident<'_> {
    fn fill(&mut self, conversions: &DeviceConversions, entries: &mut Vec<f64>) -> Result<()> {
        let lists = &conversions.lists;
        lists.write(self.problem, &self.indices, entries);
        let list_spans = lists.lists.iter().map(|list| list.span).collect();
        self.program.fill(
            &conversions.fill,
            &Given { indices: &self.indices, spans: &lists.spans, list_spans, entries },
        )
    }

    fn rows(&mut self, lanes: Range<usize>) -> Result<Chunk> {
        let inputs = self.problem.inputs(self.indices.slice(lanes.clone()).to_vec());
        let batch = self.program.unload(lanes)?;
        Ok(Chunk { ends: self.lowered.ends(self.problem, &inputs, &batch.fields, &batch.tables), inputs })
    }

    /// Reduces a block from the middle of these lanes on the device and on the host, and says how the two differ.
    fn vouch(&mut self, finish: &Conversion, brief: &Brief, lanes: &Range<usize>) -> Result<Option<String>> {
        let count = lanes.len().min(VOUCHING_BLOCK).min(fitting_in_memory(&self.lowered.kernel.layout));
        let first = lanes.start + (lanes.len() - count) / 2;
        let mut from_device = brief.blanks.clone();
        Statistics::merge(
            &mut from_device,
            &self.program.reduce(finish, first..first + count, &brief.is_exact)?,
        );
        let chunk = self.rows(first..first + count)?;
        let difference = brief.blanks.iter().zip(&from_device).find_map(|(blank, from_device)| {
            let mut from_rows = blank.clone();
            from_rows.add(&self.problem.ensemble, &chunk);
            from_rows.difference(from_device, self.problem)
        });
        let (first, last) = (chunk.inputs.indices[0], chunk.inputs.indices[count - 1]);
        Ok(difference.map(|what| {
            format!("for trajectories {first} to {last}, the device's {what} differ from those of their rows")
        }))
    }

    fn reduce(
        &mut self,
        finish: &Conversion,
        brief: &Brief,
        lanes: Range<usize>,
        vouches: bool,
    ) -> Result<Reduction> {
        let reduced = self.program.reduce(finish, lanes.clone(), &brief.is_exact)?;
        let mut picked = Vec::new();
        for &pick in &brief.picks {
            if let Some(lane) = self.indices.position(pick).filter(|lane| lanes.contains(lane)) {
                picked.push(self.rows(lane..lane + 1)?);
            }
        }
        let disagreement = if vouches { self.vouch(finish, brief, &lanes)? } else { None };
        Ok(Reduction { trajectories: lanes.len(), reduced, picked, disagreement })
    }
}

/// A chunk on its way, of which the first `delivered` trajectories have been handed on.
struct Delivery<'a> {
    problem: &'a Problem,
    indices: &'a Indices,
    wanted: Wanted<'a>,
    deliver: &'a mut dyn FnMut(Piece) -> Result<()>,
    delivered: usize,
}

impl Engine {
    fn is_resident(&self, trajectories: usize) -> bool {
        let is_large = trajectories >= WORTH_CONVERTING || trajectories > self.fitting_on_host();
        self.maker.device.kind == DeviceKind::Gpu && self.converts && is_large
    }

    /// How many trajectories to ask `stream` for at once.
    pub fn chunk_size(&self, wanted: Wanted) -> usize {
        if self.maker.device.kind != DeviceKind::Gpu || !self.converts {
            return self.capacity.min(self.fitting_on_host());
        }
        // Smaller chunks reach the disk sooner, and a software adapter is as busy with them.
        self.capacity.min(match (wanted, self.maker.device.software) {
            (Wanted::Rows(_), true) => 1 << 16,
            (Wanted::Rows(_), false) | (Wanted::Statistics(_), true) => 1 << 20,
            (Wanted::Statistics(_), false) => usize::MAX,
        })
    }

    /// The most trajectories in a checkpoint that it can go on from.
    pub fn max_resumed(&mut self) -> usize {
        match self.program.as_mut().and_then(|program| program.on_gpu()).filter(|_| self.converts) {
            Some(program) if program.capacity() == self.capacity => program.max_resumed(),
            Some(_) => self.capacity,
            None => self.capacity.min(self.fitting_on_host()),
        }
    }

    fn conversions(&self, problem: &Problem, wanted: Wanted) -> DeviceConversions {
        let memory = &self.lowered.as_ref().expect("a GPU has a kernel").memory;
        let mut conversions = match wanted {
            Wanted::Rows(_) => DeviceConversions::for_rows(memory, problem),
            Wanted::Statistics(Brief { blanks, .. }) => {
                let columns: Vec<_> =
                    blanks.iter().flat_map(|blank| &blank.columns).map(|(column, _)| *column).collect();
                let grids: Vec<_> =
                    blanks.iter().flat_map(|blank| &blank.grids).map(|(grid, _)| grid).collect();
                DeviceConversions::for_statistics(memory, problem, &columns, &grids)
            }
        };
        if let Some(tamper) = self.tamper.conversions {
            tamper(&mut conversions);
        }
        conversions
    }

    /// Compiles the shaders that a run of this many trajectories needs beside its kernel, and tries each on one lane.
    /// If the device fails at that, the host does their work.
    pub fn rehearse(&mut self, problem: &Problem, trajectories: u64, wanted: Wanted) -> Result<()> {
        if self.has_rehearsed || !self.is_resident(trajectories.min(self.chunk_size(wanted) as u64) as usize)
        {
            return Ok(());
        }
        self.has_rehearsed = true;
        let conversions = self.conversions(problem, wanted);
        let (Some(lowered), Some(program)) =
            (&self.lowered, self.program.as_mut().and_then(|program| program.on_gpu()))
        else {
            return Ok(());
        };
        let mut batch = Resident { problem, lowered, program, indices: Indices::from_iter([0]) };
        let outcome = timed(&mut self.spent.compile, || {
            batch.fill(&conversions, &mut self.entries)?;
            match (&conversions.finish, wanted) {
                (Some(finish), Wanted::Statistics(brief)) => {
                    batch.program.reduce(finish, 0..1, &brief.is_exact).map(drop)
                }
                _ => Ok(()),
            }
        });
        match outcome {
            Err(Error::Device(why) | Error::DeviceMemory(why)) => {
                self.converts = false;
                self.give_up_device(
                    &why,
                    "the host made the inputs and the statistics instead",
                    Duration::ZERO,
                );
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Takes any number of trajectories to their ends, and hands them to `deliver` in order, in pieces.
    pub fn stream(
        &mut self,
        problem: &Problem,
        indices: &Indices,
        wanted: Wanted,
        watch: &Watch,
        deliver: &mut dyn FnMut(Piece) -> Result<()>,
    ) -> Result<()> {
        if !self.is_resident(indices.len()) {
            let inputs = problem.inputs(indices.to_vec());
            return deliver(Piece::Rows(Box::new(Chunk {
                ends: self.trace(problem, &inputs, watch)?.ends,
                inputs,
            })));
        }
        let conversions = self.conversions(problem, wanted);
        let mut delivery = Delivery { problem, indices, wanted, deliver, delivered: 0 };
        let mut retries = Retries::default();
        let mut first = 0;
        while first < indices.len() {
            let mut count = self.capacity;
            let outcome = self.compile().and_then(|()| {
                count = self.batch_size(&indices.slice(first..indices.len()), wanted, &conversions, watch);
                self.stream_batch(&mut delivery, first..first + count, &conversions, watch)
            });
            // A batch that is tried again keeps its start if it may have a checkpoint.
            if watch.checkpoints.is_none() || !matches!(outcome, Err(Error::Device(_))) {
                first = delivery.delivered;
            }
            match outcome {
                Ok(()) => retries = Retries::default(),
                Err(error) => self.recover(error, count, &mut retries)?,
            }
        }
        Ok(())
    }

    /// How many of these trajectories to step next: those of a checkpoint, or else as many as fit.
    fn batch_size(
        &mut self,
        rest: &Indices,
        wanted: Wanted,
        conversions: &DeviceConversions,
        watch: &Watch,
    ) -> usize {
        let saved = watch.checkpoints.and_then(|checkpoints| checkpoints.count_from(rest.at(0)));
        let resumable = 1..=self.max_resumed().min(rest.len());
        let saved = saved.map(|count| count as usize).filter(|count| resumable.contains(count));
        let mut count = saved.unwrap_or(self.capacity.min(rest.len()));
        let program =
            self.program.as_mut().and_then(|program| program.on_gpu()).expect("the kernel is compiled");
        while count > 1 && conversions.lists.entries(&rest.slice(0..count)) > program.max_entries() {
            count = count.div_ceil(2);
        }
        match wanted {
            // A resumed run looks for checkpoints where parts begin.
            Wanted::Rows(part) if (part..rest.len()).contains(&count) && Some(count) != saved => {
                count / part * part
            }
            _ => count,
        }
    }

    /// Steps the trajectories at these positions, and delivers those that have not been yet.
    fn stream_batch(
        &mut self,
        delivery: &mut Delivery,
        positions: Range<usize>,
        conversions: &DeviceConversions,
        watch: &Watch,
    ) -> Result<()> {
        let problem = delivery.problem;
        let (first, count) = (positions.start, positions.len());
        let fitting = self.fitting_on_host();
        let lowered = self.lowered.as_ref().expect("a GPU has a kernel");
        let program =
            self.program.as_mut().and_then(|program| program.on_gpu()).expect("the kernel is compiled");
        let mut batch =
            Resident { problem, lowered, program, indices: delivery.indices.slice(first..first + count) };
        timed(&mut self.spent.transfer, || batch.fill(conversions, &mut self.entries))?;

        let progress = |done: f64| (watch.progress)(first as f64 + done);
        timed(&mut self.spent.kernel, || match watch.checkpoints {
            None => batch.program.advance(u64::MAX, &progress),
            Some(checkpoints) => {
                let origin = super::engine::origin(lowered, &self.maker, [&self.entries]);
                let has_more = first + count < delivery.indices.len();
                checkpoints.of(&batch.indices, origin).finish(batch.program, has_more, &progress)
            }
        })?;

        while delivery.delivered < first + count {
            let lane = delivery.delivered - first;
            let (end, piece) = match (delivery.wanted, &conversions.finish) {
                (Wanted::Statistics(brief), Some(finish)) => {
                    let end = count.min(lane + batch.program.max_reduced(finish));
                    let reduction = timed(&mut self.spent.transfer, || {
                        batch.reduce(finish, brief, lane..end, self.must_vouch)
                    })?;
                    self.must_vouch = false;
                    (end, Piece::Reduced(Box::new(reduction)))
                }
                (wanted, _) => {
                    let multiple = if let Wanted::Rows(multiple) = wanted { multiple } else { 1 };
                    let size = (fitting.min(MAX_PIECE) / multiple).max(1) * multiple;
                    let end = count.min((delivery.delivered + 1).next_multiple_of(size) - first);
                    (end, Piece::Rows(Box::new(timed(&mut self.spent.transfer, || batch.rows(lane..end))?)))
                }
            };
            (delivery.deliver)(piece)?;
            delivery.delivered = first + end;
        }
        Ok(())
    }
}
