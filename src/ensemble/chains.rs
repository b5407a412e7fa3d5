//! Runs the chains of a carried axis side by side. Each *wave* takes every chain one point further.
//!
//! A chain goes on from where the job last left it, or else from its first point. A point's end depends only on its start, so
//! no row depends on how the ensemble is cut into chunks or shards.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use super::{Chunk, Engine, Sink};
use crate::backend::{DeviceKind, Progress};
use crate::error::Result;
use crate::problem::{Ends, HitTimes, Problem, Rows};
use crate::sampling::{Inputs, Span};

/// The most numbers that wait for the rows before them. A GPU needs far more chains at once than a CPU to be busy.
const MAX_WAITING_NUMBERS: usize = 1 << 22;
const MAX_WAITING_NUMBERS_FOR_GPU: usize = 1 << 26;
/// Rows are handed on in pieces of about this many at most.
const MAX_PIECE: usize = 1 << 16;

/// The next trajectory of a chain.
#[derive(Clone)]
struct Link {
    index: u64,
    /// The state, and then its derivatives by each input. `None` for the start in `[initial]`: at the first point, and after a failure.
    start: Option<Box<[f64]>>,
}

impl Link {
    fn after(problem: &Problem, span: Span, chunk: &Chunk, row: usize) -> Self {
        let end = chunk.ends.state[problem.ode.layout().own()].iter().map(|component| component[row]);
        let slopes = problem.postprocessing.state_derivatives.iter().map(|&k| chunk.ends.measures[k][row]);
        let start = (!chunk.ends.status[row].has_failed()).then(|| end.chain(slopes).collect());
        Self { index: chunk.inputs.indices[row] + span.stride, start }
    }
}

/// The index of the first point of a trajectory's chain.
fn head_of(span: Span, index: u64) -> u64 {
    index - index / span.stride % span.period * span.stride
}

/// Where a job has left the chains that it has begun and not finished, by their heads.
#[derive(Default)]
pub struct Frontier(Mutex<FxHashMap<u64, Link>>);

impl Frontier {
    fn links(&self) -> MutexGuard<'_, FxHashMap<u64, Link>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn leave(&self, span: Span, head: u64, next: Link) {
        if next.index == head + span.stride * span.period {
            self.links().remove(&head);
        } else {
            self.links().insert(head, next);
        }
    }

    /// Lets chains go on from rows that an earlier job made.
    pub(super) fn note(&self, problem: &Problem, chunk: &Chunk) {
        let Some(carry) = &problem.ensemble.carry else { return };
        let span = problem.ensemble.span_of_axis(carry.axis);
        for (row, &index) in chunk.inputs.indices.iter().enumerate() {
            self.leave(span, head_of(span, index), Link::after(problem, span, chunk, row));
        }
    }
}

struct Chain {
    head: u64,
    next: Link,
    /// The positions of its trajectories among those that are wanted, the latest first.
    wanted: Vec<usize>,
}

fn chains_of(span: Span, indices: &[u64], frontier: &Frontier) -> Vec<Chain> {
    let mut chains: Vec<Chain> = Vec::new();
    let mut by_head = FxHashMap::default();
    let mut links = frontier.links();
    for (position, &index) in indices.iter().enumerate() {
        let head = head_of(span, index);
        let k = *by_head.entry(head).or_insert(chains.len());
        if k == chains.len() {
            let left = links.remove(&head).filter(|link| link.index <= index);
            chains.push(Chain {
                head,
                next: left.unwrap_or(Link { index: head, start: None }),
                wanted: Vec::new(),
            });
        }
        chains[k].wanted.push(position);
    }
    for chain in &mut chains {
        chain.wanted.reverse();
    }
    chains
}

/// A row among several chunks.
#[derive(Clone, Copy)]
struct Place {
    chunk: usize,
    row: usize,
}

fn gathered(chunks: &[Chunk], places: &[Place]) -> Chunk {
    fn cells<T: Copy>(chunks: &[Chunk], places: &[Place], column: impl Fn(&Chunk) -> &[T]) -> Vec<T> {
        places.iter().map(|place| column(&chunks[place.chunk])[place.row]).collect()
    }
    let tables = |table: &dyn Fn(&Ends) -> &Rows| {
        let mut rows = Rows::default();
        for place in places {
            rows.push_trajectory(table(&chunks[place.chunk].ends).of(place.row).iter().copied());
        }
        rows
    };
    let Chunk { inputs, ends } = &chunks[0];
    let inputs = Inputs {
        indices: cells(chunks, places, |chunk| &chunk.inputs.indices),
        columns: (0..inputs.columns.len())
            .map(|k| cells(chunks, places, |chunk| &chunk.inputs.columns[k]))
            .collect(),
    };
    let hits = |k: usize| HitTimes {
        count: cells(chunks, places, |chunk| &chunk.ends.events[k].count),
        first: cells(chunks, places, |chunk| &chunk.ends.events[k].first),
        last: cells(chunks, places, |chunk| &chunk.ends.events[k].last),
        records: tables(&|ends| &ends.events[k].records),
    };
    let ends = Ends {
        status: cells(chunks, places, |chunk| &chunk.ends.status),
        stopped_by: cells(chunks, places, |chunk| &chunk.ends.stopped_by),
        time: cells(chunks, places, |chunk| &chunk.ends.time),
        steps: cells(chunks, places, |chunk| &chunk.ends.steps),
        rejected: cells(chunks, places, |chunk| &chunk.ends.rejected),
        state: (0..ends.state.len()).map(|k| cells(chunks, places, |chunk| &chunk.ends.state[k])).collect(),
        events: (0..ends.events.len()).map(hits).collect(),
        measures: (0..ends.measures.len())
            .map(|k| cells(chunks, places, |chunk| &chunk.ends.measures[k]))
            .collect(),
        paths: tables(&|ends| &ends.paths),
    };
    Chunk { inputs, ends }
}

/// What is asked of the chains.
pub(super) struct Sweep<'a> {
    pub problem: &'a Problem,
    /// In ascending order.
    pub indices: &'a [u64],
    pub frontier: &'a Frontier,
    /// Each piece but the last has a multiple of this many rows.
    pub part_size: usize,
    pub progress: Progress<'a>,
}

impl Engine {
    /// The rows of these trajectories, which are in ascending order. Along a carried axis that takes the points before them too.
    pub fn rows(&mut self, problem: &Problem, indices: &[u64], progress: Progress) -> Result<Chunk> {
        let mut rows = Chunk::empty(problem);
        let sweep =
            Sweep { problem, indices, frontier: &Frontier::default(), part_size: usize::MAX, progress };
        self.sweep(&sweep, &mut |piece| rows.accept(&piece))?;
        Ok(rows)
    }

    /// How many consecutive trajectories hold `lanes` chains, or as many as memory allows.
    pub(super) fn rows_for_chains(&self, problem: &Problem, lanes: usize) -> usize {
        let ensemble = &problem.ensemble;
        let Some(carry) = ensemble.carry.as_ref().filter(|carry| ensemble.stride(carry.axis) < lanes as u64)
        else {
            return lanes;
        };
        let is_gpu = self.stamp.device.kind == DeviceKind::Gpu && !self.stamp.device.software;
        let max_numbers = if is_gpu { MAX_WAITING_NUMBERS_FOR_GPU } else { MAX_WAITING_NUMBERS };
        let numbers = problem.columns().len() + problem.ode.layout().len() + problem.kept_numbers();
        lanes
            .saturating_mul(ensemble.axes[carry.axis].points() as usize)
            .min(max_numbers / numbers)
            .max(lanes)
    }

    /// Hands the rows to `deliver` in order, as soon as all before them are there.
    pub(super) fn sweep(
        &mut self,
        sweep: &Sweep,
        deliver: &mut dyn FnMut(Chunk) -> Result<()>,
    ) -> Result<()> {
        let Sweep { problem, indices, frontier, part_size, progress } = *sweep;
        let ensemble = &problem.ensemble;
        let Some(carry) = ensemble.carry.as_ref().filter(|carry| carry.known.is_none()) else {
            let inputs = problem.inputs(indices.to_vec());
            return deliver(Chunk { ends: self.integrate(problem, &inputs, progress)?, inputs });
        };
        let span = ensemble.span_of_axis(carry.axis);
        let mut chains = chains_of(span, indices, frontier);
        let points = |chain: &Chain| (indices[chain.wanted[0]] - chain.next.index) / span.stride + 1;
        let weight = indices.len() as f64 / chains.iter().map(points).sum::<u64>() as f64;
        let mut done = 0.0;
        let mut waves = Vec::new();
        let mut places: Vec<Option<Place>> = vec![None; indices.len()];
        let mut ready = 0;
        let mut delivered = 0;
        while !chains.is_empty() {
            let mut inputs = problem.inputs(chains.iter().map(|chain| chain.next.index).collect());
            ensemble.set_starts(&problem.graph, &mut inputs, |row| chains[row].next.start.as_deref());
            let ends = self.integrate(problem, &inputs, &|more| progress(weight * (done + more)))?;
            let wave = Chunk { inputs, ends };
            done += chains.len() as f64;
            progress(weight * done)?;

            let mut kept = Vec::new();
            for (row, chain) in chains.iter_mut().enumerate() {
                if let Some(position) = chain.wanted.pop_if(|position| indices[*position] == chain.next.index)
                {
                    places[position] = Some(Place { chunk: waves.len(), row: kept.len() });
                    kept.push(Place { chunk: 0, row });
                }
                chain.next = Link::after(problem, span, &wave, row);
            }
            if kept.len() == chains.len() {
                waves.push(wave);
            } else if !kept.is_empty() {
                waves.push(gathered(&[wave], &kept));
            }
            for chain in chains.extract_if(.., |chain| chain.wanted.is_empty()) {
                frontier.leave(span, chain.head, chain.next);
            }

            ready += places[ready..].iter().take_while(|place| place.is_some()).count();
            let end = if ready == indices.len() { ready } else { ready - ready % part_size };
            for piece in places[delivered..end].chunks(MAX_PIECE.next_multiple_of(part_size)) {
                deliver(gathered(&waves, &piece.iter().copied().flatten().collect::<Vec<_>>()))?;
            }
            delivered = end;
        }
        Ok(())
    }
}
