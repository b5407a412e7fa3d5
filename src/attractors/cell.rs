//! What the trajectories of one cell have in common: their parameters, their drive, and the size of each component.

use super::records::{Members, Records, SAMPLES};
use super::space::{Space, quantile};
use super::tracer::{Leg, Section, Tracer};
use super::{periods, scales};
use crate::error::Result;
use crate::expr::Evaluator;
use crate::problem::{AttractorSearch, Drive, DriveTest, Problem, Viewpoint};
use crate::sampling::spread;

/// The starts whose range is taken, and how many of them are followed through their transients.
const STARTS: usize = 16;
const TRANSIENTS: usize = 3;
/// A transient is looked at in this many rows over the run, and as often within the first of those, and so on.
const ROWS: usize = 64;
const ZOOMS: i32 = 3;
/// A component's scale is at least this share of its value.
const MIN_SCALE: f64 = 1e-5;

pub struct Cell {
    /// Those of one of its trajectories.
    pub inputs: Vec<f64>,
    /// The range that each component covers, from the starts on.
    pub scales: Vec<f64>,
    /// A state near the end of a trajectory that is special in no way.
    pub generic: Vec<f64>,
    pub drive: Drive,
    /// The study's `every`, if it has one.
    pub every: Option<f64>,
    /// A time after the transient, at the phase of the samples. Every leg begins then.
    pub time: f64,
    /// 1 forwards in time, and -1 backwards.
    pub direction: f64,
    /// The length of the run.
    pub duration: f64,
}

impl Cell {
    /// A tight leg from a state. `interval` is positive.
    pub fn leg(&self, state: &[f64], interval: f64, rows: usize, section: Option<Section>) -> Leg<'_> {
        Leg {
            inputs: &self.inputs,
            scales: Some(&self.scales),
            time: self.time,
            state: state.to_vec(),
            interval: self.direction * interval,
            rows,
            section,
            is_dithered: false,
        }
    }

    pub fn viewpoint(&self) -> Viewpoint<'_> {
        Viewpoint { time: self.time, state: &self.generic, inputs: &self.inputs }
    }

    pub fn period(&self) -> Option<f64> {
        if let Drive::Period(period) = self.drive { Some(period) } else { None }
    }
}

/// Whether some component moves one way through all of a trajectory's samples, and does not slow down.
pub fn is_running_away(space: &Space, records: &Records, position: u32) -> bool {
    let runs_away = |k: usize| {
        let step = |from: usize| records.sample(position, from + 1)[k] - records.sample(position, from)[k];
        let first = step(0);
        space.turns[k].is_none()
            && (1..SAMPLES - 1).all(|from| step(from) * first > 0.0)
            && step(SAMPLES - 2).abs() > 0.5 * first.abs()
    };
    (0..space.width()).any(runs_away)
}

pub struct CellReader<'a> {
    /// The run's problem, which gives the inputs.
    problem: &'a Problem,
    space: &'a Space,
    records: &'a Records<'a>,
    inputs: usize,
    /// Of the inputs: `start`, `until`, `every` or zero, and then the starts.
    times_and_starts: Evaluator,
    drive_test: DriveTest,
}

/// One trajectory as it began.
struct Start {
    position: u32,
    inputs: Vec<f64>,
    start: f64,
    until: f64,
    every: f64,
    state: Vec<f64>,
}

impl<'a> CellReader<'a> {
    /// `search` belongs to `bare`.
    pub fn new(
        problem: &'a Problem,
        bare: &Problem,
        search: &AttractorSearch,
        space: &'a Space,
        records: &'a Records,
    ) -> Self {
        let g = &*bare.graph;
        let mut outputs = vec![bare.solver.start, bare.solver.until];
        outputs.push(search.every.unwrap_or(g.number(0.0)));
        outputs.extend(&bare.ode.starts()[..space.width()]);
        let outputs = g.substitute_all(&outputs, &bare.ensemble.fixed);
        Self {
            problem,
            space,
            records,
            inputs: bare.ensemble.varied.len(),
            times_and_starts: Evaluator::new(g, &bare.ensemble.symbols(), &outputs),
            drive_test: DriveTest::new(bare),
        }
    }

    /// Each of `all` has a trajectory that finished.
    pub fn read(&mut self, all: &[&Members], tracer: &mut Tracer) -> Result<Vec<Cell>> {
        let starts: Vec<Vec<Start>> = all.iter().map(|members| self.starts(members)).collect();
        let followed = starts.iter().flat_map(|starts| starts.iter().take(TRANSIENTS));
        let legs: Vec<Leg> =
            followed.flat_map(|start| (0..ZOOMS).map(|zoom| transient(self.space, start, zoom))).collect();
        let mut tracks = tracer.run(&legs)?.into_iter();
        let mut cells = Vec::new();
        for starts in &starts {
            let mut ranges = Vec::new();
            for start in starts.iter().take(TRANSIENTS) {
                let own: Vec<_> = tracks.by_ref().take(ZOOMS as usize).flatten().collect();
                let rows = own.iter().flat_map(|track| track.rows.all());
                let states = rows.chain(self.records.samples(start.position)).chain([&start.state[..]]);
                ranges.push(self.space.extents(states));
            }
            cells.push(self.cell(starts, &ranges));
        }
        scales::narrow(self.space, self.records, all, &mut cells, tracer)?;
        for cell in &mut cells {
            cell.generic = self.space.nudged(&cell.generic, 0.01, &cell.scales);
            cell.drive = self.drive_test.drive(cell.every, cell.viewpoint());
            periods::shorten(self.space, cell, &mut self.drive_test, tracer)?;
        }
        Ok(cells)
    }

    /// Some trajectories from all over the cell. Those that run away come last, for their ranges mean nothing.
    fn starts(&mut self, members: &Members) -> Vec<Start> {
        let picks = spread(members.finished.len() as u64, STARTS);
        let mut positions: Vec<u32> = picks.into_iter().map(|k| members.finished[k as usize]).collect();
        let runs_away = |&position: &u32| is_running_away(self.space, self.records, position);
        if positions.iter().all(runs_away) {
            positions.extend(members.finished.iter().find(|position| !runs_away(position)));
        }
        if !positions.iter().all(runs_away) {
            positions.retain(|position| !runs_away(position));
        }
        positions.sort_unstable();
        let inputs =
            self.problem.inputs(positions.iter().map(|&k| self.records.indices[k as usize]).collect());
        let mut starts = Vec::new();
        for (row, position) in positions.into_iter().enumerate() {
            let inputs = inputs.row(row)[..self.inputs].to_vec();
            self.times_and_starts.evaluate(&inputs);
            let [start, until, every] = [0, 1, 2].map(|k| self.times_and_starts.output(k));
            let state = self.times_and_starts.outputs().skip(3).collect();
            starts.push(Start { position, inputs, start, until, every, state });
        }
        // The first few then come from the ends and the middle.
        if let [_, second, third, .., middle, _, _, _, last] = &mut starts[..] {
            std::mem::swap(second, last);
            std::mem::swap(third, middle);
        }
        starts
    }

    /// `ranges` has the extents of each transient that was followed. The drive is found once the scales are final.
    fn cell(&self, starts: &[Start], ranges: &[Vec<f64>]) -> Cell {
        let first = &starts[0];
        let settled = self.records.sample(first.position, SAMPLES - 1);
        let mut scales = self.space.extents(starts.iter().map(|start| &start.state[..]));
        for (k, scale) in scales.iter_mut().enumerate() {
            let ranges = || ranges.iter().map(|range| range[k]);
            let offset = self.space.turns[k].unwrap_or(settled[k].abs());
            let choices = [scale.max(quantile(ranges(), 0.5)), quantile(ranges(), 1.0), offset, 1.0];
            let range = choices.into_iter().find(|&range| range > 0.0 && range.is_finite()).unwrap_or(1.0);
            *scale = range.max(MIN_SCALE * offset);
        }
        let time = self.records.times[first.position as usize];
        let every = (first.every > 0.0).then_some(first.every);
        Cell {
            inputs: first.inputs.clone(),
            scales,
            generic: settled.to_vec(),
            drive: Drive::None,
            every,
            time,
            direction: (first.until - first.start).signum(),
            duration: (first.until - first.start).abs(),
        }
    }
}

/// The beginning of a trajectory, in rows that keep out of step with any round period.
fn transient<'s>(space: &Space, start: &'s Start, zoom: i32) -> Leg<'s> {
    let interval = (start.until - start.start) / (ROWS as f64 + 0.382).powi(zoom + 1);
    Leg {
        inputs: &start.inputs,
        scales: None,
        time: start.start,
        state: start.state.clone(),
        interval: if space.is_map { interval.floor().max(1.0) } else { interval },
        rows: ROWS,
        section: None,
        is_dithered: false,
    }
}
