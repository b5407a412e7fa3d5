//! The paths of the shortest orbits. Each leg starts afresh from its hit, so even a very unstable orbit closes.

use super::return_map::by_cycle;
use super::{Orbit, Section};
use crate::backend::Progress;
use crate::continuation::Cycle;
use crate::ensemble::{Device, Engine};
use crate::error::Result;
use crate::flow::{Arrival, Ending, Flow, Specification};
use crate::problem::Topology;

/// Paths are kept for this many orbits, as long as they have no more legs than one orbit may.
const MAX_ORBITS: usize = 32;
const MAX_LEGS: usize = 256;
/// The legs share this many saved numbers, and each has a number of intervals in the range.
const SAVED_NUMBERS: usize = 1 << 20;
const INTERVALS: [usize; 2] = [256, 1 << 15];
const RTOL: f64 = 1e-9;
const BLIND_SHARE: f64 = 1e-3;
/// A leg may take this many times as long as it is known to.
const MAX_WAIT: f64 = 1.01;
/// The states that are kept are this far apart, as a share of the leg's extent.
const SPACING: f64 = 0.015;
/// An interval holds an impact if the state moves this many times as fast as in a neighbouring one, and by `MIN_JUMP`.
const JUMP_RATIO: f64 = 3.0;
const MIN_JUMP: f64 = 0.003;

pub struct Path {
    /// Its position among the orbits.
    pub orbit: usize,
    /// The own components. They are NaN where the path breaks: after each leg, and at an impact.
    pub states: Vec<Vec<f64>>,
}

/// In the order of `orbits`.
pub fn of_shortest(
    section: &Section,
    orbits: &[Orbit],
    device: &Device,
    progress: Progress,
) -> Result<Vec<Path>> {
    let mut chosen: Vec<usize> = (0..orbits.len()).collect();
    chosen.sort_by(|&a, &b| orbits[a].cycle.period().total_cmp(&orbits[b].cycle.period()));
    chosen.truncate(MAX_ORBITS);
    let mut leg_count = 0;
    chosen.retain(|&k| {
        leg_count += orbits[k].cycle.len();
        leg_count <= MAX_LEGS
    });
    chosen.sort_unstable();
    if chosen.is_empty() {
        return Ok(Vec::new());
    }

    let cycles: Vec<&Cycle> = chosen.iter().map(|&k| &orbits[k].cycle).collect();
    let mut legs = section.legs(&cycles, 1, BLIND_SHARE);
    for (leg, duration) in legs.iter_mut().zip(cycles.iter().flat_map(|cycle| &cycle.durations)) {
        leg.duration = MAX_WAIT * duration;
    }
    let sizes = section.frame.sizes.clone();
    let intervals = (SAVED_NUMBERS / (legs.len() * (1 + sizes.len()))).clamp(INTERVALS[0], INTERVALS[1]);
    let specification = Specification {
        ending: Ending::Hit { event: section.event, count: 1 },
        by_components: Vec::new(),
        by_parameters: Vec::new(),
        sizes,
        rtol: RTOL,
        intervals: Some(intervals as u32),
    };
    let mut flow = Flow::new(section.motion, &specification, &|problem| Engine::new(problem, device))?;
    let arrivals = flow.map(&legs, progress)?;
    let mut paths = Vec::new();
    for (&orbit, (_, arrivals)) in chosen.iter().zip(by_cycle(&cycles, &arrivals)) {
        if arrivals.iter().all(Option::is_some) {
            let states = arrivals.iter().flatten().flat_map(|arrival| thinned(section, arrival)).collect();
            paths.push(Path { orbit, states });
        }
    }
    Ok(paths)
}

/// The states that draw a leg, with its breaks.
fn thinned(section: &Section, arrival: &Arrival) -> Vec<Vec<f64>> {
    let start = arrival.path.first().map_or(0.0, |row| row[0]);
    let mut rows: Vec<(f64, &[f64])> = arrival.path.iter().map(|row| (row[0] - start, &row[1..])).collect();
    rows.retain(|&(time, _)| time < (1.0 - 1e-7) * arrival.duration);
    rows.push((arrival.duration, &arrival.recorded));

    let scale = |&k: &usize| {
        let values = || rows.iter().map(|(_, state)| state[k]);
        let extent = values().fold(f64::MIN, f64::max) - values().fold(f64::MAX, f64::min);
        // Rounding is all that moves a component at rest.
        let extent = extent.max(1e-6 * section.frame.sizes[k]);
        match section.motion.topologies[k] {
            Topology::Circle { period, .. } => extent.min(period),
            _ => extent,
        }
    };
    let free = &section.frame.free;
    let scales: Vec<f64> = free.iter().map(scale).collect();
    let distance = |from: &[f64], to: &[f64]| {
        free.iter().zip(&scales).map(|(&k, scale)| (to[k] - from[k]).abs() / scale).fold(0.0, f64::max)
    };
    let speeds: Vec<f64> =
        rows.windows(2).map(|ends| distance(ends[0].1, ends[1].1) / (ends[1].0 - ends[0].0)).collect();
    let has_impacts = section.motion.problem.has_impacts();
    let is_jump = |interval: usize| {
        let neighbours = [interval.wrapping_sub(1), interval + 1].into_iter().filter_map(|k| speeds.get(k));
        let slowest = neighbours.copied().fold(f64::INFINITY, f64::min);
        let length = distance(rows[interval].1, rows[interval + 1].1);
        has_impacts && length > MIN_JUMP && speeds[interval] > JUMP_RATIO * slowest
    };

    let mut kept: Vec<Vec<f64>> = Vec::new();
    let mut last: Option<&[f64]> = None;
    for (k, &(_, state)) in rows.iter().enumerate() {
        let breaks = k + 1 == rows.len() || is_jump(k);
        if breaks || last.is_none_or(|last| distance(last, state) >= SPACING) {
            kept.push(state.to_vec());
            last = Some(state);
        }
        if breaks {
            kept.push(vec![f64::NAN; state.len()]);
            last = None;
        }
    }
    kept
}
