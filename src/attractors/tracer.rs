//! Follows the motion from any states, in f64 on the CPU, and records it at regular times and on a section.

use std::f64::consts::TAU;
use std::sync::Arc;

use super::space::{Space, States};
use super::surface;
use crate::backend::Progress;
use crate::ensemble::{Device, Engine};
use crate::error::Result;
use crate::expr::{Expr, Unary};
use crate::precision::Precision;
use crate::problem::{Direction, Event, Problem, Role, Solver, Status, Stepping, Trigger};
use crate::sampling::{Ensemble, Source, Varied};

const RTOL: f64 = 1e-10;
/// As a share of a component's scale.
const ATOL: f64 = 1e-12;
/// A kernel serves the legs whose scales are within this factor of its own.
const SCALE_FACTOR: f64 = 256.0;
const MAX_STEPS: u32 = 1 << 23;
/// The most numbers that the legs of one batch record.
const MAX_NUMBERS: usize = 1 << 21;

/// The states in which a component has this value.
#[derive(Clone, Copy)]
pub struct Section {
    pub component: usize,
    pub level: f64,
}

/// A stretch of motion to be followed.
#[derive(Clone)]
pub struct Leg<'a> {
    pub inputs: &'a [f64],
    /// The size of each component, for a tight run. `None` asks for the study's own solver.
    pub scales: Option<&'a [f64]>,
    pub time: f64,
    pub state: Vec<f64>,
    /// The time between rows. It is negative if the study runs backwards.
    pub interval: f64,
    pub rows: usize,
    pub section: Option<Section>,
    /// Whether a map's last digits are stirred, so that they never run out.
    pub is_dithered: bool,
}

impl Leg<'_> {
    fn until(&self) -> f64 {
        self.time + self.rows as f64 * self.interval
    }

    /// Whether the clock can tell its end from its start, and its state is one.
    fn is_sound(&self) -> bool {
        (self.until() - self.time).is_normal() && self.state.iter().all(|value| value.is_finite())
    }
}

pub struct Track {
    /// The start is not among them, and the last is the end.
    pub rows: States,
    /// The first crossings of the section, in either direction.
    pub hits: States,
    pub hit_times: Vec<f64>,
    /// How many crossings there were in all.
    pub crossings: f64,
}

/// A kernel for the legs of one kind.
struct Compiled {
    max_rows: usize,
    has_section: bool,
    is_dithered: bool,
    scales: Option<Vec<f64>>,
    problem: Problem,
    engine: Engine,
}

/// Legs of a similar length share a kernel.
fn max_rows(leg: &Leg) -> usize {
    if leg.rows == 1 { 1 } else { leg.rows.next_power_of_two().max(256) }
}

impl Compiled {
    fn serves(&self, leg: &Leg) -> bool {
        let is_near = |(own, wanted): (&f64, &f64)| (own / wanted).max(wanted / own) <= SCALE_FACTOR;
        let has_scales = match (&self.scales, leg.scales) {
            (Some(own), Some(wanted)) => own.iter().zip(wanted).all(is_near),
            (own, wanted) => own.is_none() && wanted.is_none(),
        };
        self.max_rows == max_rows(leg)
            && self.is_dithered == leg.is_dithered
            && self.has_section == leg.section.is_some()
            && has_scales
    }
}

pub struct Tracer<'a> {
    space: &'a Space,
    /// Its ensemble is a table with a row for each leg: the study's inputs, the state, and what [`Self::row`] adds.
    template: Problem,
    interval: Expr,
    /// Zero on the section.
    height: Expr,
    compiled: Vec<Compiled>,
    progress: Progress<'a>,
}

fn add_column(problem: &mut Problem, name: &str) -> Expr {
    let symbol = problem.graph.symbol(name);
    let varied = &mut problem.ensemble.varied;
    varied.push(Varied {
        name: name.to_owned(),
        symbol,
        source: Source::Column(varied.len()),
        is_shown: false,
    });
    symbol
}

impl<'a> Tracer<'a> {
    /// `bare` has been read in f64, and `settled` is the solver that the run had.
    pub fn new(bare: &Problem, settled: &Solver, space: &'a Space, progress: Progress<'a>) -> Self {
        let g = &*bare.graph;
        let mut problem = bare.clone();
        let Ensemble { varied, fixed, unshifted, .. } = problem.ensemble;
        problem.ensemble = Ensemble { varied, fixed, unshifted, ..Ensemble::default() };
        for (k, input) in problem.ensemble.varied.iter_mut().enumerate() {
            if !matches!(input.source, Source::Shift) {
                input.source = Source::Column(k);
            }
        }
        problem.requirements.clear();
        problem.recordings.clear();
        // A `stop` may read the time, as a timeout does, and says nothing of the motion.
        problem.events.retain(Event::is_impact);
        for event in &mut problem.events {
            event.record = 0;
            event.stop = None;
            // A controller takes no sample at the end of a run, but the next leg begins with one taken.
            event.role = Role::User;
        }
        let state: Vec<Expr> =
            (0..space.width()).map(|k| add_column(&mut problem, &format!("leg_start_{k}"))).collect();
        problem.solver.start = add_column(&mut problem, "leg_start");
        problem.solver.until = add_column(&mut problem, "leg_until");
        let interval = add_column(&mut problem, "leg_interval");
        let chosen = add_column(&mut problem, "section_component");
        let level = add_column(&mut problem, "section_level");
        let components = problem.ode.components();
        let has_begun = g.is_nonzero(g.sub(problem.ode.time(), problem.solver.start));
        for event in problem.events.iter_mut().filter(|event| bare.is_timed_impact(event)) {
            // A `when` that holds at the start of a leg has fired before.
            for (k, value) in &mut event.set {
                *value = g.select(has_begun, *value, components[*k]);
            }
        }
        surface::start_from(&mut problem, &state);
        let mut heights = Vec::new();
        for (k, component) in problem.ode.own_components().into_iter().enumerate() {
            let gap = g.sub(component, level);
            let height = space.turns[k].map_or(gap, |turn| g.unary(Unary::Sin, g.scale(TAU / turn, gap)));
            let is_chosen = g.less(g.abs(g.sub(chosen, g.number(k as f64))), g.number(0.5));
            heights.push(g.select(is_chosen, height, g.number(0.0)));
        }

        let solver = &mut problem.solver;
        solver.precision = Precision::F64;
        solver.method = settled.method;
        solver.unstable_rate = settled.unstable_rate;
        solver.max_steps = settled.max_steps;
        solver.scales = settled.scales.iter().copied().take(space.width()).collect();
        solver.angles =
            (0..space.width()).filter(|&k| space.turns[k] == Some(TAU) && !space.is_map).collect();
        if let (
            Stepping::Adaptive { rtol, atol, .. },
            &Stepping::Adaptive { rtol: own_rtol, atol: own_atol, .. },
        ) = (&mut solver.stepping, &settled.stepping)
        {
            *rtol = own_rtol;
            *atol = own_atol;
        }
        Self { space, template: problem, interval, height: g.sum(heights), compiled: Vec::new(), progress }
    }

    /// `None` for a leg that failed.
    pub fn run(&mut self, legs: &[Leg]) -> Result<Vec<Option<Track>>> {
        let mut by_kernel: Vec<Vec<usize>> = Vec::new();
        for (k, leg) in legs.iter().enumerate().filter(|(_, leg)| leg.is_sound()) {
            let kernel = match self.compiled.iter().position(|compiled| compiled.serves(leg)) {
                Some(known) => known,
                None => self.compile(leg)?,
            };
            by_kernel.resize_with(by_kernel.len().max(kernel + 1), Vec::new);
            by_kernel[kernel].push(k);
        }
        let mut tracks: Vec<Option<Track>> = legs.iter().map(|_| None).collect();
        for (kernel, positions) in by_kernel.iter().enumerate() {
            let numbers = (self.compiled[kernel].max_rows + 8) * (self.space.width() + 2);
            for batch in positions.chunks((MAX_NUMBERS / numbers).max(2)) {
                let found = self.run_batch(kernel, &batch.iter().map(|&k| &legs[k]).collect::<Vec<_>>())?;
                for (&k, track) in batch.iter().zip(found) {
                    tracks[k] = track;
                }
            }
        }
        Ok(tracks)
    }

    /// Returns the kernel's position.
    fn compile(&mut self, leg: &Leg) -> Result<usize> {
        let mut problem = self.template.clone();
        if let Some(scales) = leg.scales.filter(|_| !self.space.is_map) {
            let solver = &mut problem.solver;
            let max_dt = match solver.stepping {
                Stepping::Adaptive { max_dt, .. } => max_dt,
                Stepping::Fixed { .. } => None,
            };
            solver.method = solver.method.for_tight_run();
            solver.stepping = Stepping::Adaptive { rtol: RTOL, atol: ATOL, max_dt };
            solver.scales = scales.to_vec();
            solver.max_steps = Some(MAX_STEPS);
        }
        if leg.is_dithered {
            problem.dither_iterates();
        }
        let max_rows = max_rows(leg);
        problem.events.push(Event::sampler("_row", self.interval, max_rows));
        if leg.section.is_some() {
            let trigger = Trigger::Crossing { value: self.height, modulo: None, direction: Direction::Both };
            problem.events.push(Event { trigger, ..Event::sampler("_section", self.interval, max_rows) });
        }
        problem.ignore_laps();
        problem.freeze_switches(false);
        crate::variation::complete(&mut problem);
        problem.ensemble.table = Arc::new(self.row(leg).into_iter().map(|value| vec![value]).collect());
        let engine = Engine::new(&problem, &Device::Cpu)?;
        let scales = leg.scales.map(<[f64]>::to_vec);
        self.compiled.push(Compiled {
            max_rows,
            has_section: leg.section.is_some(),
            is_dithered: leg.is_dithered,
            scales,
            problem,
            engine,
        });
        Ok(self.compiled.len() - 1)
    }

    fn row(&self, leg: &Leg) -> Vec<f64> {
        let Section { component, level } = leg.section.unwrap_or(Section { component: 0, level: 0.0 });
        let until = leg.until();
        // The rows must divide the leg as it is after rounding.
        let interval = (until - leg.time).abs() / leg.rows as f64;
        [leg.inputs, &self.space.wrapped(&leg.state), &[leg.time, until, interval, component as f64, level]]
            .concat()
    }

    fn run_batch(&mut self, kernel: usize, legs: &[&Leg]) -> Result<Vec<Option<Track>>> {
        let mut table = vec![Vec::new(); self.row(legs[0]).len()];
        for leg in legs {
            for (column, value) in table.iter_mut().zip(self.row(leg)) {
                column.push(value);
            }
        }
        let Compiled { problem, engine, has_section, .. } = &mut self.compiled[kernel];
        problem.ensemble.table = Arc::new(table);
        let inputs = problem.inputs((0..legs.len() as u64).collect());
        let ends = engine.integrate(problem, &inputs, self.progress)?;

        let width = self.space.width();
        let row_length = 1 + ends.state.len();
        let states = |rows: &[f64]| States::new(width, rows.chunks(row_length).map(|row| &row[1..=width]));
        let sampler = self.template.events.len();
        let section = has_section.then(|| &ends.events[sampler + 1]);
        let mut tracks = Vec::new();
        for (k, leg) in legs.iter().enumerate() {
            let rows = states(ends.events[sampler].records.of(k));
            let hits = section.map_or(&[][..], |section| section.records.of(k));
            let is_whole = ends.status[k] == Status::Finished && rows.len() == leg.rows;
            tracks.push(is_whole.then(|| Track {
                rows,
                hits: states(hits),
                hit_times: hits.iter().copied().step_by(row_length).collect(),
                crossings: section.map_or(0.0, |section| section.count[k]),
            }));
        }
        Ok(tracks)
    }
}
