//! Runs the ensemble's trajectories again, and keeps their hits.

use super::conserved::Conserved;
use super::extents::{Track, extent};
use super::frame::Frame;
use crate::backend::Progress;
use crate::continuation::Cycle;
use crate::ensemble::{Chunk, Engine};
use crate::error::Result;
use crate::flow::Workers;
use crate::problem::{Ends, Event, Postprocessing, Problem, Saving, Status, Trigger};
use crate::sampling::Inputs;
use crate::study::OpenMotion;

/// The trajectories that show how large the motion is, and how often it hits.
const SAMPLE: usize = 64;
/// The intervals in their paths. It is no whole number, so that the rows do not keep step with a drive.
const INTERVALS: f64 = 211.37;
/// All hits together have at most this many numbers, and those of one run of the engine the second.
const MAX_NUMBERS: usize = 1 << 25;
const MAX_NUMBERS_AT_ONCE: usize = 1 << 22;
/// A hit this many sizes from the origin is on its way to infinity.
const FAR: f64 = 1e6;

pub struct Seeds {
    /// The hits of each trajectory that has two or more, as a chain that does not close.
    pub chains: Vec<Cycle>,
    pub hits: u64,
    /// The trajectories that were run, and all that there are.
    pub trajectories: [u64; 2],
}

impl Seeds {
    pub fn has_returns(&self) -> bool {
        !self.chains.is_empty()
    }

    /// `stated` is the study's own problem.
    pub fn gather(
        stated: &Problem,
        motion: &OpenMotion,
        event: usize,
        workers: &Workers,
        progress: Progress,
    ) -> Result<(Frame, Self)> {
        let sample = Sample::run(stated, workers, progress)?;
        let mut frame = Frame::new(motion, &sample.extents());
        let width = stated.ode.layout().len() + 2;
        let most_hits = sample.ends.events[event].count.iter().copied().fold(0.0, f64::max) as usize;
        let room = (most_hits + most_hits / 4 + 16).min(MAX_NUMBERS_AT_ONCE / width);
        let indices = stated.ensemble.independent_spread(MAX_NUMBERS / (room * width));

        let (problem, recorder) = recording(stated, event, room);
        let mut engine = (workers.open)(&problem)?;
        let mut conserved = Conserved::new(motion);
        let all = stated.ensemble.trajectories() / stated.ensemble.design.rows()
            * stated.ensemble.design.rows().min(2);
        let mut seeds = Self { chains: Vec::new(), hits: 0, trajectories: [indices.len() as u64, all] };
        for indices in indices.chunks(MAX_NUMBERS_AT_ONCE / (room * width)) {
            let Chunk { inputs, ends } = engine.rows(&problem, indices, progress)?;
            let starts = starts(&problem, &inputs);
            for (row, start) in
                starts.iter().enumerate().filter(|&(row, _)| ends.status[row] != Status::Infeasible)
            {
                let mut rows: Vec<&[f64]> = ends.events[recorder].records.of(row).chunks(width - 1).collect();
                seeds.hits += rows.len() as u64;
                if matches!(stated.events[event].trigger, Trigger::Every(_))
                    && stated.events[event].after.is_none()
                {
                    rows.insert(0, start);
                }
                let parameters = motion.parameters_in(&problem.ensemble, &inputs, row);
                let levels = conserved.values(&start[1..], &parameters);
                let setting = frame.setting(parameters, levels);
                seeds.chains.extend(chain(&frame, setting, &rows));
            }
        }
        Ok((frame, seeds))
    }
}

/// Each trajectory's starting time and state.
pub fn starts(problem: &Problem, inputs: &Inputs) -> Vec<Vec<f64>> {
    let roots = [&[problem.solver.start], &problem.ode.starts()[problem.ode.layout().own()]].concat();
    let columns = problem.ensemble.evaluate_all(&problem.graph, &roots, inputs);
    (0..inputs.len()).map(|row| columns.iter().map(|column| column[row]).collect()).collect()
}

/// `rows` have a time and a state. The chain ends where the trajectory escapes, or chatters.
fn chain(frame: &Frame, setting: usize, rows: &[&[f64]]) -> Option<Cycle> {
    let is_near = |row: &[f64]| frame.free.iter().all(|&k| row[1 + k].abs() < FAR * frame.sizes[k]);
    let steps = rows.windows(2).take_while(|pair| pair[1][0] > pair[0][0] && is_near(pair[1]));
    let mut durations: Vec<f64> = steps.map(|pair| pair[1][0] - pair[0][0]).collect();
    durations.push(*durations.last()?);
    let states: Vec<&[f64]> = rows[..durations.len()].iter().map(|row| &row[1..]).collect();
    Some(frame.cycle(setting, &states, durations))
}

/// The same trajectories, with nothing measured, saved or recorded.
fn unobserved(stated: &Problem) -> Problem {
    let mut problem = Problem {
        measures: Vec::new(),
        postprocessing: Postprocessing::default(),
        saving: None,
        ..stated.clone()
    };
    for event in &mut problem.events {
        event.record = 0;
    }
    problem
}

/// The problem that records the hits as a flow's legs begin with them, and the position of the event that does so.
fn recording(stated: &Problem, event: usize, room: usize) -> (Problem, usize) {
    let mut problem = unobserved(stated);
    let section = &problem.events[event];
    let mut recorder = event;
    if matches!(section.trigger, Trigger::Every(_)) && problem.has_impacts() {
        let last =
            Event { name: format!("{}_over", section.name), set: Vec::new(), stop: None, ..section.clone() };
        recorder = problem.events.len();
        problem.events.push(last);
    }
    problem.events[recorder].record = room;
    (problem, recorder)
}

/// Some trajectories with their paths.
pub struct Sample {
    ends: Ends,
    components: usize,
}

impl Sample {
    pub fn run(stated: &Problem, workers: &Workers, progress: Progress) -> Result<Self> {
        let g = &*stated.graph;
        let duration = g.abs(g.sub(stated.solver.until, stated.solver.start));
        let interval = g.add(g.div(duration, g.number(INTERVALS)), g.number(f64::MIN_POSITIVE));
        let problem = Problem { saving: Some(Saving::Every(interval)), ..unobserved(stated) };
        let inputs = problem.inputs(problem.ensemble.independent_spread(SAMPLE));
        let ends = Engine::new(&problem, &workers.host)?.integrate(&problem, &inputs, progress)?;
        Ok(Self { ends, components: problem.ode.layout().own().len() })
    }

    /// The own components in each saved row.
    pub fn states(&self) -> Vec<Vec<f64>> {
        let width = 1 + self.ends.state.len();
        let rows = (0..self.ends.status.len()).flat_map(|row| self.ends.paths.of(row).chunks(width));
        let states = rows.map(|saved| saved[1..=self.components].to_vec());
        states.filter(|state| state.iter().all(|value| value.is_finite())).collect()
    }

    /// How far each own component moves.
    pub fn extents(&self) -> Vec<f64> {
        let ends = &self.ends;
        let width = 1 + ends.state.len();
        let track = |k: usize, row: usize| {
            let saved = ends.paths.of(row).chunks(width).map(|saved| saved[1 + k]);
            let values = saved.chain([ends.state[k][row]]).filter(|value| value.is_finite()).collect();
            Track { values, has_failed: ends.status[row].has_failed() }
        };
        let tracks = |k: usize| (0..ends.status.len()).map(|row| track(k, row)).collect::<Vec<_>>();
        (0..self.components).map(|k| extent(&tracks(k))).collect()
    }
}
