//! Reduces columns on the device to what the accumulators take. Every pass must account for every value.
//!
//! The places of words here are those that `shaders/reduce` states.

use super::Gpu;
use super::convert::Columns;
use super::transfer::{Channel, Growing, Words};
use super::wgsl::{self, Reduction};
use crate::accumulate::{CellRun, Contents, Counts, OCTAVES, Reduced, Sum, Survey};
use crate::error::Result;

/// The rows that an invocation gathers.
const TILE: usize = 64;
/// The class, the steps and the rejected steps come before the sketched columns.
const COUNTED_COLUMNS: usize = 3;
const HEADER: usize = 64;
const RECORD_WORDS: usize = 16;
const RUN_WORDS: usize = 8;
/// A table of octaves is copied once for this many rows, up to `MAX_COPIES` times.
const ROWS_PER_COPY: usize = 1 << 16;
const MAX_COPIES: usize = 8;

pub struct Reducer {
    job: wgpu::Buffer,
    counts: Growing,
    work: Growing,
    plans: Growing,
    channel: Channel,
}

/// Where an octave's values are put, from this word on.
#[derive(Clone, Copy)]
enum Plan {
    /// They are all equal.
    Nowhere,
    Listed(usize),
    Binned {
        place: usize,
        shift: u32,
    },
}

fn wide(words: &[u32]) -> u128 {
    words.iter().rev().fold(0, |total, &word| total << 32 | u128::from(word))
}

fn read_counts(words: &[u32]) -> Counts {
    let mut counts = Counts { steps: wide(&words[4..8]), rejected: wide(&words[8..12]), ..Counts::default() };
    for (class, &[count, first]) in words[12..].as_chunks().0.iter().take(Counts::CLASSES).enumerate() {
        if count > 0 {
            counts.add(class, count.into(), (!first).into());
        }
    }
    counts
}

fn read_surveys(table: &[u32]) -> Vec<Survey> {
    let records = table.as_chunks::<RECORD_WORDS>().0.iter().zip(0..);
    let survey = |(record, octave): (&[u32; RECORD_WORDS], u16)| Survey {
        octave,
        count: record[0].into(),
        least: u64::from(!record[1]) << 20 | u64::from(!record[3] & 0xf_ffff),
        greatest: u64::from(record[2]) << 20 | u64::from(record[4]),
        used: wide(&record[5..7]) as u64,
        sum: wide(&record[7..11]),
        squares: wide(&record[11..15]),
        square_carries: 0,
    };
    records.filter(|(record, _)| record[0] > 0).map(survey).collect()
}

fn read_run(&[cell, class, count, top, a, b, c, d]: &[u32; RUN_WORDS]) -> CellRun {
    match count {
        1 => CellRun::One { cell, class, value: bytemuck::cast([a, b]) },
        _ => CellRun::Many {
            cell,
            class,
            count,
            sum: Sum { top, digits: [a, b, c, d].map(|word| (word as i32).into()) },
        },
    }
}

/// Gives each octave whichever of bins and a list is smaller, from the word `size` on.
fn plan(surveys: &[Survey], is_exact: bool, size: &mut usize) -> Vec<Plan> {
    // One octave gets bins if it can at all, so that a small block tries what a large one uses.
    let fullest = surveys.iter().map(|survey| survey.count).max();
    let fullest = surveys.iter().position(|survey| Some(survey.count) == fullest);
    let mut plans = Vec::new();
    for (k, survey) in surveys.iter().enumerate() {
        let shift = survey.sufficient_shift(is_exact);
        let (plan, words) =
            match shift.filter(|&shift| survey.bins(shift) <= 2 * survey.count || Some(k) == fullest) {
                _ if survey.least == survey.greatest => (Plan::Nowhere, 0),
                Some(shift) => (Plan::Binned { place: *size, shift }, survey.bins(shift)),
                None => (Plan::Listed(*size), 1 + 2 * survey.count),
            };
        plans.push(plan);
        *size += words as usize;
    }
    plans
}

/// `None` unless it has all of the survey's values.
fn read_contents(survey: &Survey, plan: Plan, words: &[u32]) -> Option<Contents> {
    let count = survey.count as usize;
    match plan {
        Plan::Nowhere => Some(Contents::Binned { shift: 0, counts: vec![count as u32] }),
        Plan::Listed(place) => (words[place] as usize == count)
            .then(|| Contents::Listed(bytemuck::pod_collect_to_vec(&words[place + 1..][..2 * count]))),
        Plan::Binned { place, shift } => {
            let counts = words[place..][..survey.bins(shift) as usize].to_vec();
            let total: u64 = counts.iter().map(|&count| u64::from(count)).sum();
            (total == survey.count).then_some(Contents::Binned { shift, counts })
        }
    }
}

impl Reducer {
    pub fn new(gpu: &Gpu) -> Self {
        let [counts, work, plans] = [(); 3].map(|()| Growing::storage());
        Self { job: gpu.uniform(), counts, work, plans, channel: Channel::new() }
    }

    fn set_job(&self, gpu: &Gpu, job: [usize; 4]) {
        gpu.queue.write_buffer(&self.job, 0, bytemuck::cast_slice(&job.map(|number| number as u32)));
    }

    /// The first `words` of the work buffer, and commands that begin by clearing them.
    fn cleared(&mut self, gpu: &Gpu, words: usize) -> (wgpu::Buffer, wgpu::CommandEncoder) {
        let work = self.work.holding(gpu, words);
        let mut commands = gpu.commands();
        commands.clear_buffer(&work, 0, Some(4 * words as u64));
        (work, commands)
    }

    fn encode(
        &self,
        gpu: &Gpu,
        commands: &mut wgpu::CommandEncoder,
        reduction: Reduction,
        storage: &[&wgpu::Buffer],
        invocations: [usize; 3],
    ) -> Result<()> {
        let pipeline = gpu.pipeline(&wgsl::reduction(reduction), reduction.entry_point(), storage.len())?;
        gpu.dispatch(commands, &pipeline, &[&[&self.job], storage].concat(), invocations);
        Ok(())
    }

    /// The columns are those to count, then one for each of `is_exact`, then three for each set of cells.
    /// In the counts, `first` is a row.
    pub fn reduce(&mut self, gpu: &Gpu, columns: &Columns, is_exact: &[bool]) -> Result<Reduced> {
        let counts = self.count(gpu, columns)?;
        let mut sketches = Vec::new();
        if !is_exact.is_empty() {
            let surveys = self.survey(gpu, columns, is_exact.len())?;
            sketches = self.sort(gpu, columns, surveys, is_exact)?;
        }
        let grids = (COUNTED_COLUMNS + is_exact.len()..columns.count).step_by(3);
        let cells = grids.map(|first| self.gather(gpu, columns, first)).collect::<Result<_>>()?;
        Ok(Reduced { counts, sketches, cells })
    }

    fn count(&mut self, gpu: &Gpu, columns: &Columns) -> Result<Counts> {
        self.set_job(gpu, [columns.length, 0, 0, 0]);
        let work = self.counts.filled(gpu, &[0; HEADER]);
        let mut commands = gpu.commands();
        self.encode(gpu, &mut commands, Reduction::Count, &[&columns.buffer, &work], strided(columns, 1))?;
        let counts = self.channel.send(gpu, commands, &[(&work, 0..HEADER)])?.receive(gpu, read_counts)?;
        if counts.count.iter().sum::<u64>() == columns.length as u64 {
            Ok(counts)
        } else {
            Err(gpu.did_not_run())
        }
    }

    /// For each sketched column, the octaves that hold a finite value.
    fn survey(&mut self, gpu: &Gpu, columns: &Columns, sketches: usize) -> Result<Vec<Vec<Survey>>> {
        let copies = (columns.length / ROWS_PER_COPY).clamp(2, MAX_COPIES);
        let table = OCTAVES * RECORD_WORDS;
        self.set_job(gpu, [columns.length, COUNTED_COLUMNS, sketches, copies]);
        let (work, mut commands) = self.cleared(gpu, HEADER + copies * sketches * table);
        let storage = [&columns.buffer, &work];
        self.encode(gpu, &mut commands, Reduction::Survey, &storage, strided(columns, sketches))?;
        self.encode(gpu, &mut commands, Reduction::Fold, &storage, [OCTAVES, sketches, copies - 1])?;
        self.encode(gpu, &mut commands, Reduction::Refine, &storage, strided(columns, sketches))?;
        let pending = self.channel.send(gpu, commands, &[(&work, 0..HEADER + sketches * table)])?;
        let (refined, mut surveys): (u32, Vec<Vec<Survey>>) = pending
            .receive(gpu, |words| (words[1], words[HEADER..].chunks(table).map(read_surveys).collect()))?;
        let is_whole = |octaves: &Vec<Survey>| {
            octaves.iter().map(|survey| survey.count).sum::<u64>() == columns.length as u64
                && octaves.iter().all(|survey| survey.least <= survey.greatest)
        };
        if refined as usize != sketches * columns.length || !surveys.iter().all(is_whole) {
            return Err(gpu.did_not_run());
        }
        for octaves in &mut surveys {
            octaves.retain(|survey| survey.value(0).is_finite());
        }
        Ok(surveys)
    }

    fn sort(
        &mut self,
        gpu: &Gpu,
        columns: &Columns,
        surveys: Vec<Vec<Survey>>,
        is_exact: &[bool],
    ) -> Result<Vec<Vec<(Survey, Contents)>>> {
        let mut size = 0;
        let plans: Vec<Vec<Plan>> = surveys
            .iter()
            .zip(is_exact)
            .map(|(octaves, &is_exact)| plan(octaves, is_exact, &mut size))
            .collect();
        let mut table = vec![[0; 4]; surveys.len() * OCTAVES];
        for ((octaves, plans), table) in surveys.iter().zip(&plans).zip(table.chunks_mut(OCTAVES)) {
            for (survey, plan) in octaves.iter().zip(plans) {
                table[usize::from(survey.octave)] = match *plan {
                    Plan::Nowhere => [0; 4],
                    Plan::Listed(place) => [1, place as u32, 0, 0],
                    Plan::Binned { place, shift } => [2, place as u32, shift, (survey.least >> shift) as u32],
                };
            }
        }
        let table = self.plans.filled(gpu, table.as_flattened());
        let (work, mut commands) = self.cleared(gpu, size);
        let storage = [&columns.buffer, &work, &table];
        self.encode(gpu, &mut commands, Reduction::Sort, &storage, [columns.length, surveys.len(), 1])?;
        let sketches = self.channel.send(gpu, commands, &[(&work, 0..size)])?.receive(gpu, |words| {
            let octave = |(survey, plan): (Survey, Plan)| {
                read_contents(&survey, plan, words).map(|found| (survey, found))
            };
            let column = |(octaves, plans): (Vec<Survey>, Vec<Plan>)| {
                octaves.into_iter().zip(plans).map(octave).collect()
            };
            surveys.into_iter().zip(plans).map(column).collect::<Option<_>>()
        })?;
        sketches.ok_or_else(|| gpu.did_not_run())
    }

    fn gather(&mut self, gpu: &Gpu, columns: &Columns, first_column: usize) -> Result<Vec<CellRun>> {
        self.set_job(gpu, [columns.length, first_column, 0, 0]);
        let work = self.work.holding(gpu, RUN_WORDS * (1 + columns.length));
        let mut commands = gpu.commands();
        commands.clear_buffer(&work, 0, Some(4));
        let invocations = [columns.length.div_ceil(TILE), 1, 1];
        self.encode(gpu, &mut commands, Reduction::Cells, &[&columns.buffer, &work], invocations)?;
        let runs =
            self.channel.send(gpu, commands, &[(&work, 0..1)])?.receive(gpu, |words| words[0] as usize)?;
        let wanted: Words = (&work, RUN_WORDS..RUN_WORDS * (1 + runs.min(columns.length)));
        let runs = self.channel.fetch(gpu, &[wanted], |words| {
            let runs = words.as_chunks::<RUN_WORDS>().0;
            let total: usize = runs.iter().map(|run| run[2] as usize).sum();
            (total == columns.length).then(|| runs.iter().map(read_run).collect())
        })?;
        runs.ok_or_else(|| gpu.did_not_run())
    }
}

/// The invocations of a pass in which each workgroup takes a tile for each of its members.
fn strided(columns: &Columns, count: usize) -> [usize; 3] {
    [columns.length.div_ceil(wgsl::WORKGROUP_SIZE * TILE) * wgsl::WORKGROUP_SIZE, count, 1]
}
