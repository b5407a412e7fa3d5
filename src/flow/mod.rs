//! The flow as a batched function: starts and parameters go in, ends and their Jacobians come out, on any device.

mod build;

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use crate::backend::Progress;
use crate::ensemble::{Device, Engine};
use crate::error::Result;
use crate::expr::Evaluator;
use crate::precision::Precision;
use crate::problem::{Ends, Problem, Scheduler, Status};
use crate::sampling::Inputs;
use crate::study::OpenMotion;

/// The legs that are stepped together hold at most this many numbers.
const MAX_NUMBERS: usize = 1 << 24;

/// Where a search's work is done.
pub struct Workers<'a> {
    /// Compiles a problem for the run's device, which does the rough work.
    pub open: &'a dyn Fn(&Problem) -> Result<Engine>,
    /// The precision of the rough work.
    pub precision: Precision,
    /// It polishes what has been found, in f64.
    pub host: Device,
    pub progress: Progress<'a>,
}

/// Where a leg ends.
#[derive(Clone, Copy)]
pub enum Ending {
    /// After its duration.
    Time,
    /// At this many more hits of the event that it starts on.
    ///
    /// The state at a crossing is the one before the event's `set`, so it lies on the surface. The state at an `every` is
    /// the one after all that happens at that instant. Either is all that the next leg needs.
    Hit { event: usize, count: u32 },
}

/// What a flow computes. It is compiled for this.
#[derive(Clone)]
pub struct Specification {
    pub ending: Ending,
    /// The components of the start, and then the parameters, that the Jacobian has a column for.
    pub by_components: Vec<usize>,
    pub by_parameters: Vec<usize>,
    /// The typical size of each component, and then of a change in each of `by_parameters`.
    pub sizes: Vec<f64>,
    pub rtol: f64,
    /// Whether the path is saved, and in how many intervals of the leg's duration.
    pub intervals: Option<u32>,
}

/// One piece of a trajectory. It begins at the study's starting time.
pub struct Leg {
    /// The system's own components.
    pub state: Vec<f64>,
    /// The values of [`OpenMotion::parameters`].
    pub parameters: Vec<f64>,
    /// How long it lasts, which may be negative; or how long it may wait for a crossing. An `every` has its own period.
    pub duration: f64,
    /// A crossing this soon is the one that the leg starts on.
    pub blind_time: f64,
}

/// Where a leg has ended.
pub struct Arrival {
    pub duration: f64,
    pub state: DVector<f64>,
    /// A row for each component of `state`. It allows for the end coming sooner or later.
    pub jacobian: DMatrix<f64>,
    /// The state as the event records it at the last hit, if the flow has no Jacobian.
    pub recorded: Vec<f64>,
    /// Each row is the time and then the state.
    pub path: Vec<Vec<f64>>,
}

pub struct Flow {
    problem: Problem,
    engine: Engine,
    /// The event at which a leg must stop, if any.
    stop: Option<usize>,
    /// The event whose last record is the state at the hit, if it records.
    recorder: Option<usize>,
    /// The Jacobian, column by column, from what [`Problem::end_symbols`] lists.
    jacobian: Evaluator,
    columns: usize,
    /// A row of the problem's table that can be run.
    sound_row: Vec<f64>,
}

impl Flow {
    /// `open` compiles a problem for the device.
    pub fn new(
        motion: &OpenMotion,
        specification: &Specification,
        open: &dyn Fn(&Problem) -> Result<Engine>,
    ) -> Result<Self> {
        let build::Built { problem, stop, recorder, jacobian } = build::build(motion, specification);
        Ok(Self {
            engine: open(&problem)?,
            jacobian: Evaluator::new(&problem.graph, &problem.end_symbols(), &jacobian),
            columns: specification.by_components.len() + specification.by_parameters.len(),
            sound_row: problem.ensemble.table.iter().map(|column| column[0]).collect(),
            problem,
            stop,
            recorder,
        })
    }

    /// `None` for a leg that fails, is stopped by another event, or does not come to its hit in time.
    pub fn map(&mut self, legs: &[Leg], progress: Progress) -> Result<Vec<Option<Arrival>>> {
        let numbers = self.problem.ode.layout().len() + self.problem.kept_numbers();
        let mut arrivals = Vec::with_capacity(legs.len());
        for legs in legs.chunks((MAX_NUMBERS / numbers).max(1)) {
            let (inputs, is_sound) = self.inputs(legs);
            let ends = self.engine.integrate(&self.problem, &inputs, progress)?;
            let starts = self.problem.evaluate(self.problem.solver.start, &inputs);
            let columns = self.problem.end_columns(&inputs, &ends);
            let reader = Reader { stop: self.stop, recorder: self.recorder, ends: &ends, columns: &columns };
            let shape = [self.problem.ode.layout().own().len(), self.columns];
            let blank = &self.jacobian;
            arrivals.par_extend((0..legs.len()).into_par_iter().with_min_len(256).map_init(
                || blank.clone(),
                |jacobian, row| reader.arrival(row, starts[row], shape, jacobian).filter(|_| is_sound[row]),
            ));
            progress(0.0)?;
        }
        Ok(arrivals)
    }

    /// Also says which legs can be run at all. The others are replaced, since an engine trusts its schedules.
    fn inputs(&mut self, legs: &[Leg]) -> (Inputs, Vec<bool>) {
        let mut table = vec![Vec::with_capacity(legs.len()); self.sound_row.len()];
        let mut is_sound: Vec<bool> = Vec::with_capacity(legs.len());
        let mut has_schedule = true;
        for (k, leg) in legs.iter().enumerate() {
            let times = [leg.duration, leg.blind_time];
            let row = [&leg.parameters[..], &leg.state, &times].concat();
            let is_finite = row.iter().all(|value| value.is_finite());
            let is_known = k > 0 && is_sound[k - 1] && legs[k - 1].parameters == leg.parameters;
            if is_finite && !is_known {
                has_schedule = self.has_schedule(&row);
            }
            is_sound.push(is_finite && has_schedule);
            for (column, &value) in table.iter_mut().zip(if is_sound[k] { &row } else { &self.sound_row }) {
                column.push(value);
            }
        }
        self.problem.ensemble.table = Arc::new(table);
        (self.problem.inputs((0..legs.len() as u64).collect()), is_sound)
    }

    fn has_schedule(&mut self, row: &[f64]) -> bool {
        self.problem.ensemble.table = Arc::new(row.iter().map(|&value| vec![value]).collect());
        Scheduler::new(&self.problem).schedule(&self.problem.inputs(vec![0]).row(0)).is_ok()
    }
}

/// Makes arrivals from an engine's results.
struct Reader<'a> {
    stop: Option<usize>,
    recorder: Option<usize>,
    ends: &'a Ends,
    /// The values of [`Problem::end_symbols`].
    columns: &'a [&'a [f64]],
}

impl Reader<'_> {
    fn arrival(
        &self,
        row: usize,
        start: f64,
        shape: [usize; 2],
        jacobian: &mut Evaluator,
    ) -> Option<Arrival> {
        let ends = self.ends;
        let [components, columns] = shape;
        let has_arrived = match self.stop {
            Some(event) => ends.status[row] == Status::Stopped && ends.stopped_by[row] == Some(event as u32),
            None => ends.status[row] == Status::Finished,
        };
        let width = 1 + ends.state.len();
        let path = ends.paths.of(row).chunks(width).map(|saved| saved[..=components].to_vec()).collect();
        let mut state = DVector::from_fn(components, |k, _| ends.state[k][row]);
        let mut recorded = Vec::new();
        if let Some(event) = self.recorder {
            recorded = ends.events[event].records.of(row).chunks(width).last()?[1..=components].to_vec();
            if self.stop == Some(event) {
                state.copy_from_slice(&recorded);
            }
        }
        jacobian.evaluate(&self.columns.iter().map(|column| column[row]).collect::<Vec<_>>());
        let jacobian = DMatrix::from_iterator(components, columns, jacobian.outputs());
        let is_finite = state.iter().chain(&jacobian).all(|value| value.is_finite());
        let duration = ends.time[row] - start;
        (has_arrived && is_finite).then_some(Arrival { duration, state, jacobian, recorded, path })
    }
}
