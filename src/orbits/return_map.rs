//! The map from one hit of the event to the next, as equations for continuation.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::Section;
use super::conserved::{Conserved, LegMap};
use super::frame::Frame;
use crate::backend::Progress;
use crate::continuation::{Cycle, Equations, Linearisation, Solution, Space, Spectrum, multipliers};
use crate::ensemble::Engine;
use crate::error::Result;
use crate::expr::Evaluator;
use crate::flow::{Arrival, Ending, Flow, Leg, Specification};
use crate::precision::Precision;
use crate::problem::{Problem, Trigger};

/// A leg waits this many times as long as its crossing is expected to take.
const MAX_WAIT: f64 = 4.0;
/// A motion whose speed would carry it less than this far in its period is an equilibrium on the surface.
const AT_REST: f64 = 1e-5;

/// An impact within this share of a period from a hit is what has stopped a branch.
const BESIDE_HIT: f64 = 3e-3;

#[derive(Clone, Copy, PartialEq)]
pub enum Grade {
    /// For telling orbits apart, from guesses that may be well off the surface.
    Rough,
    Fine,
    /// Fine, and with the derivative by the followed parameter.
    Followed,
}

impl Grade {
    /// The tolerance of steps, and the error that a leg then has.
    fn tolerances(self, problem: &Problem) -> [f64; 2] {
        let precision = problem.solver.precision;
        match self {
            _ if precision == Precision::F32 => [1e-6, 1e-5],
            Self::Rough if problem.is_map() => [1e-10; 2],
            _ if problem.is_map() => [1e-14; 2],
            Self::Rough => [1e-7, 3e-7],
            _ if problem.solver.method.is_stiff() => [1e-11, 1e-10],
            _ => [1e-13, 1e-12],
        }
    }

    /// The share of a leg in which a crossing is taken for the one that it starts on.
    fn blind_share(self) -> f64 {
        if self == Self::Rough { 0.02 } else { 1e-3 }
    }
}

impl Section<'_> {
    /// Whether the hits lie on a surface, which the motion passes through.
    pub fn has_surface(&self) -> bool {
        let problem = &self.motion.problem;
        !problem.is_map() && matches!(problem.events[self.event].trigger, Trigger::Crossing { .. })
    }

    /// How many multipliers an orbit has, if nothing is conserved.
    fn dimension(&self) -> usize {
        self.frame.free.len().saturating_sub(self.motion.dependent + usize::from(self.has_surface()))
    }

    /// A leg from each node, which may wait for `hits` hits.
    pub fn legs(&self, cycles: &[&Cycle], hits: u32, blind_share: f64) -> Vec<Leg> {
        let blind_share = if self.has_surface() { blind_share } else { 0.0 };
        let of_cycle = |&cycle: &&Cycle| {
            let parameters = self.frame.parameters(cycle);
            let longest = cycle.durations.iter().copied().fold(0.0, f64::max);
            let leg = |node: usize| Leg {
                state: self.frame.state(cycle, node),
                parameters: parameters.clone(),
                duration: MAX_WAIT * f64::from(hits) * longest,
                blind_time: blind_share * cycle.durations[node],
            };
            (0..cycle.len()).map(leg).collect::<Vec<_>>()
        };
        cycles.par_iter().with_min_len(64).flat_map_iter(of_cycle).collect()
    }
}

/// Each cycle with the arrivals of its own legs.
pub fn by_cycle<'a>(
    cycles: &[&'a Cycle],
    mut arrivals: &'a [Option<Arrival>],
) -> Vec<(&'a Cycle, &'a [Option<Arrival>])> {
    let own = |&cycle: &&'a Cycle| (cycle, arrivals.split_off(..cycle.len()).expect("a leg for each node"));
    cycles.iter().map(own).collect()
}

pub struct ReturnMap<'a> {
    section: &'a Section<'a>,
    grade: Grade,
    accuracy: f64,
    flow: Flow,
    /// The flow for a given time, if a branch's impacts can pass the instant of an `every`.
    timed_flow: Option<Flow>,
    conserved: Conserved,
    /// The rate of each free component, from the state and the parameters. `None` unless there is a surface.
    rates: Option<Evaluator>,
    progress: Progress<'a>,
}

impl<'a> ReturnMap<'a> {
    pub fn new(
        section: &'a Section<'a>,
        grade: Grade,
        open: &dyn Fn(&Problem) -> Result<Engine>,
        progress: Progress<'a>,
    ) -> Result<Self> {
        let Section { motion, frame, event } = *section;
        let [rtol, accuracy] = grade.tolerances(&motion.problem);
        let followed = motion.followed.filter(|_| grade == Grade::Followed);
        let specification = Specification {
            ending: Ending::Hit { event, count: 1 },
            by_components: frame.free.clone(),
            by_parameters: followed.iter().map(|followed| followed.position).collect(),
            sizes: frame.sizes.iter().copied().chain(followed.map(|_| frame.followed_width())).collect(),
            rtol,
            intervals: None,
        };
        let mut timed_flow = None;
        if grade == Grade::Followed
            && motion.has_jumps()
            && !section.has_surface()
            && !motion.problem.is_map()
        {
            let timed = Specification {
                ending: Ending::Time,
                by_components: Vec::new(),
                by_parameters: Vec::new(),
                ..specification.clone()
            };
            timed_flow = Some(Flow::new(motion, &timed, open)?);
        }
        Ok(Self {
            timed_flow,
            flow: Flow::new(motion, &specification, open)?,
            conserved: Conserved::new(motion),
            rates: section.has_surface().then(|| motion.rates_of(&frame.free)),
            section,
            grade,
            accuracy,
            progress,
        })
    }

    /// How far a cycle would go in its period, at the greatest speed that it has at a hit. `None` if there is no surface.
    pub fn travel(&self, cycle: &Cycle) -> Option<f64> {
        Some(travel(self.section.frame, &mut self.rates.clone()?, cycle))
    }
}

fn travel(frame: &Frame, rates: &mut Evaluator, cycle: &Cycle) -> f64 {
    let parameters = frame.parameters(cycle);
    let mut speed: f64 = 0.0;
    for node in 0..cycle.len() {
        rates.evaluate(&[&frame.state(cycle, node)[..], &parameters].concat());
        speed = rates
            .outputs()
            .zip(&frame.free)
            .map(|(rate, &k)| rate.abs() / frame.sizes[k])
            .fold(speed, f64::max);
    }
    speed * cycle.period()
}

fn linearisation(
    section: &Section,
    conserved: &mut Conserved,
    cycle: &Cycle,
    arrivals: &[Option<Arrival>],
) -> Option<Linearisation> {
    let frame = section.frame;
    let Frame { free, sizes, .. } = frame;
    let n = free.len();
    let parameters = frame.parameters(cycle);
    let mut whole = Linearisation {
        residuals: DMatrix::zeros(n, cycle.len()),
        jacobians: Vec::with_capacity(cycle.len()),
        by_parameter: DMatrix::zeros(n, cycle.len()),
        durations: Vec::with_capacity(cycle.len()),
        dimension: section.dimension(),
    };
    for (node, arrival) in arrivals.iter().enumerate() {
        let Arrival { duration, state, jacobian, .. } = arrival.as_ref()?;
        let slope = |row: usize, column: usize| jacobian[(free[row], column)] / sizes[free[row]];
        let by_parameter =
            |row, _| if jacobian.ncols() > n { slope(row, n) * frame.followed_width() } else { 0.0 };
        let mut leg = LegMap {
            residual: frame.offset(state.as_slice(), cycle, (node + 1) % cycle.len())?,
            jacobian: DMatrix::from_fn(n, n, |row, column| slope(row, column) * sizes[free[column]]),
            by_parameter: DVector::from_fn(n, by_parameter),
        };
        let levels = &frame.settings[cycle.setting].levels;
        let held = conserved.hold(frame, state.as_slice(), &parameters, levels, &mut leg)?;
        whole.dimension = section.dimension().saturating_sub(held);
        whole.residuals.set_column(node, &leg.residual);
        whole.by_parameter.set_column(node, &leg.by_parameter);
        whole.jacobians.push(leg.jacobian);
        whole.durations.push(*duration);
    }
    Some(whole)
}

impl Equations for ReturnMap<'_> {
    fn space(&self) -> &Space {
        &self.section.frame.space
    }

    fn accuracy(&self) -> f64 {
        self.accuracy
    }

    fn linearise(&mut self, cycles: &[&Cycle]) -> Result<Vec<Option<Linearisation>>> {
        let section = self.section;
        let arrivals = self.flow.map(&section.legs(cycles, 1, self.grade.blind_share()), self.progress)?;
        let Self { conserved, rates, .. } = &*self;
        let linearisations = by_cycle(cycles, &arrivals).into_par_iter().with_min_len(64).map_init(
            || (conserved.clone(), rates.clone()),
            |(conserved, rates), (cycle, arrivals)| {
                let is_at_rest =
                    rates.as_mut().is_some_and(|rates| travel(section.frame, rates, cycle) < AT_REST);
                linearisation(section, conserved, cycle, arrivals).filter(|_| !is_at_rest)
            },
        );
        Ok(linearisations.collect())
    }

    /// The states a little after the hits, and those a little before them.
    fn across_jumps(&mut self, cycle: &Cycle) -> Result<Vec<Cycle>> {
        let Some(flow) = &mut self.timed_flow else { return Ok(Vec::new()) };
        let mut guesses = Vec::new();
        for share in [BESIDE_HIT, 1.0 - BESIDE_HIT] {
            let mut legs = self.section.legs(&[cycle], 1, 0.0);
            for leg in &mut legs {
                leg.duration = share * cycle.durations[0];
            }
            let arrivals: Option<Vec<Arrival>> = flow.map(&legs, self.progress)?.into_iter().collect();
            let Some(arrivals) = arrivals else { continue };
            let mut states: Vec<&[f64]> = arrivals.iter().map(|arrival| arrival.state.as_slice()).collect();
            states.rotate_right(share.round() as usize);
            let guess = self.section.frame.cycle(cycle.setting, &states, cycle.durations.clone());
            guesses.push(Cycle { parameter: cycle.parameter, ..guess });
        }
        Ok(guesses)
    }

    fn spectra(&self, solutions: &[&Solution]) -> Vec<Option<Spectrum>> {
        let accuracy = self.accuracy;
        let spectrum = |Solution { linearisation, .. }: &&Solution| {
            let values = multipliers(&linearisation.jacobians, linearisation.dimension, accuracy)?;
            Some(Spectrum { values, rate: None })
        };
        solutions.par_iter().with_min_len(16).map(spectrum).collect()
    }
}
