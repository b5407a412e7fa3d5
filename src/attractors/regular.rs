//! Fixed points and cycles: whether a motion repeats, its least period, and whether it attracts its neighbours.

use super::cell::Cell;
use super::probe::{Found, Probe, Probing, SHORT};
use super::shape::Shape;
use super::space::{Space, States};
use super::tracer::{Leg, Track};
use super::{Doubt, Kind};
use crate::error::Result;

/// A motion repeats once it returns within this share of each component's scale...
const CONVERGED: f64 = 1e-7;
/// ...and within this share of the spread of its returns.
const CONVERGED_IN_SPREAD: f64 = 1e-5;
/// Returns that are closer than this share of their spread are one. With a multiplier near -1, every second return
/// converges long before every return does, and would pass for twice the period.
const DISTINCT: f64 = 1e-4;
/// A component's unit is at least this share of its scale, however little of that the attractor covers.
const MIN_UNIT: f64 = 0.25;
/// A neighbour starts this many units away, and must come back to within `RETURNED`.
const KICK: f64 = 1e-4;
const RETURNED: f64 = 2e-6;
/// One that ends this far away has been repelled.
const REPELLED: f64 = 100.0 * KICK;
/// How many long legs it has for that, after a short one.
const LONG_TRIES: usize = 2;
/// A cycle is drawn with this many rows for each crossing of the section, and a drive's period with `PHASES`.
const ROWS_PER_HIT: usize = 512;
const PHASES: usize = 15;

/// The states to which a motion returns: at the phase of the drive, or on the section.
pub struct Repetition {
    returns: States,
    /// `None` for a point of rest without a drive.
    period: Option<f64>,
}

/// How the end of a track repeats, if it does.
pub fn repetition(space: &Space, cell: &Cell, track: &Track) -> Option<Repetition> {
    let scales = &cell.scales;
    let width = space.width();
    if space.diameter(track.rows.tail(track.rows.len() / 4), scales) < CONVERGED {
        return Some(Repetition { returns: States::new(width, track.rows.tail(1)), period: cell.period() });
    }
    let returns = if cell.period().is_some() { &track.rows } else { &track.hits };
    let count = returns.len();
    if count < 4 {
        return None;
    }
    let repeats = |lag: usize, length: usize, limit: f64| {
        (count - length..count).all(|k| space.distance(returns.get(k), returns.get(k - lag), scales) <= limit)
    };
    // The hits of a sawtooth are all the same, so their spread says nothing.
    let spread_of = if cell.period().is_some() { returns } else { &track.rows };
    let spread = space.diameter(spread_of.tail(spread_of.len() / 2), scales);
    let limit = CONVERGED.min(CONVERGED_IN_SPREAD * spread);
    let lag = (1..=count / 4).find(|&lag| repeats(lag, lag.max(2), limit))?;
    let least =
        (1..=lag).find(|&part| lag % part == 0 && repeats(part, lag, limit.max(DISTINCT * spread)))?;
    let period = match cell.period() {
        Some(period) => least as f64 * period,
        None => {
            (track.hit_times[count - 1] - track.hit_times[count - 1 - lag]).abs() * least as f64 / lag as f64
        }
    };
    Some(Repetition { returns: States::new(width, returns.tail(least)), period: Some(period) })
}

/// A motion that repeats, and the two neighbours that are to come back to it.
struct Candidate {
    /// Its position among the probes.
    probe: usize,
    found: Found,
    /// How many returns it has in a period.
    returns: usize,
    is_on_section: bool,
    /// Its own state, and then those of the neighbours.
    states: [Vec<f64>; 3],
}

impl Candidate {
    /// `drawing` follows the motion for a period, of its own or of the drive.
    fn new(
        space: &Space,
        cell: &Cell,
        probe: usize,
        repetition: Repetition,
        drawing: Option<&States>,
    ) -> Self {
        let Repetition { returns, period } = repetition;
        let states = || returns.all().chain(drawing.into_iter().flat_map(States::all));
        let extents = space.extents(states());
        let units: Vec<f64> =
            extents.iter().zip(&cell.scales).map(|(a, scale)| a.max(MIN_UNIT * scale)).collect();
        let is_fixed = returns.len() == 1 && space.diameter(states(), &cell.scales) < 10.0 * CONVERGED;
        let curve = drawing.filter(|_| cell.period().is_none());
        // A state on the section may lie on the surface of an impact too.
        let point = space.wrapped(curve.map_or(returns.last(), |curve| curve.get(curve.len() * 3 / 8)));
        let states = [0.0, KICK, -KICK].map(|size| space.nudged(&point, size, &units));
        let found = Found {
            kind: if is_fixed { Kind::Fixed } else { Kind::Periodic },
            period: period.filter(|_| !is_fixed).unwrap_or(f64::NAN),
            point,
            interval: f64::NAN,
            shape: match curve {
                Some(curve) => Shape::curve(space, curve, units),
                None => Shape::points(space, &returns, units),
            },
        };
        Self { probe, found, returns: returns.len(), is_on_section: curve.is_some(), states }
    }

    fn legs<'c>(&self, space: &Space, probe: &Probe<'c>, rows: usize) -> [Leg<'c>; 3] {
        let cell = probe.cell;
        let interval = match cell.period() {
            // A fast drive, such as a controller's clock, says nothing of how long a neighbour takes.
            Some(period) if self.returns == 1 => {
                period * (cell.duration / SHORT as f64 / period).floor().max(1.0)
            }
            Some(period) => period,
            // There must be room for all the hits.
            None if self.is_on_section => 0.5 * self.found.period / self.returns as f64,
            None => probe.interval.max(cell.duration / SHORT as f64),
        };
        let section = probe.section.filter(|_| self.is_on_section);
        // A slope of 2 would bring a repelling cycle's neighbours back to it, once their digits had run out.
        let leg =
            |state: &Vec<f64>| Leg { is_dithered: space.is_map, ..cell.leg(state, interval, rows, section) };
        self.states.each_ref().map(leg)
    }

    /// Under a fast drive, a point seems to return well before it has arrived.
    fn move_to(&mut self, space: &Space, point: &[f64]) {
        let units = self.found.shape.units.clone();
        self.found.point = space.wrapped(point);
        self.found.shape = Shape::points(space, &States::new(space.width(), [point]), units);
    }

    /// Whether a neighbour has gone far from it.
    fn has_repelled(&self, space: &Space) -> bool {
        let neighbours = self.states[1..].iter().map(Vec::as_slice);
        self.found.shape.distances(space, neighbours).into_iter().any(|distance| distance > REPELLED)
    }

    /// Whether either neighbour has come back. The other may have started beyond a wall, or outside a function's domain.
    fn has_attracted(&self, space: &Space, tracks: &[Option<Track>]) -> bool {
        let returns = |k: usize| {
            tracks[k].as_ref().map(|track| if self.is_on_section { &track.hits } else { &track.rows })
        };
        let Some(own) = returns(0) else { return false };
        let is_within = |state: &[f64], limit: f64| {
            own.tail(self.returns).any(|other| space.distance(state, other, &self.found.shape.units) < limit)
        };
        // From an unstable motion, all three may go on to one attractor.
        let has_stayed =
            self.found.shape.distances(space, own.tail(1)).iter().any(|&distance| distance < KICK);
        has_stayed
            && [1, 2]
                .into_iter()
                .filter_map(returns)
                .any(|other| other.tail(1).any(|last| is_within(last, RETURNED)))
    }
}

impl Probing<'_, '_> {
    /// Draws each repeating motion, and tests that it attracts. Each comes with its position among the probes.
    pub fn confirm(
        &mut self,
        probes: &mut [Probe],
        repeating: Vec<(usize, Repetition)>,
    ) -> Result<Vec<(usize, std::result::Result<Found, Doubt>)>> {
        let mut legs = Vec::new();
        for (k, Repetition { returns, period }) in &repeating {
            let cell = probes[*k].cell;
            let Some(period) = period else { continue };
            let rows = match cell.period() {
                Some(iterations) if self.space.is_map => iterations as usize,
                Some(_) => PHASES,
                None => self.long.min(ROWS_PER_HIT * returns.len()),
            };
            legs.push(cell.leg(returns.last(), cell.period().unwrap_or(*period) / rows as f64, rows, None));
        }
        let mut drawings = self.tracer.run(&legs)?.into_iter();
        let mut outcomes = Vec::new();
        let mut candidates = Vec::new();
        for (k, repetition) in repeating {
            match repetition.period.and_then(|_| drawings.next()) {
                Some(None) => outcomes.push((k, Err(Doubt::Lost))),
                drawing => {
                    let rows = drawing.flatten().map(|track| track.rows);
                    candidates.push(Candidate::new(self.space, probes[k].cell, k, repetition, rows.as_ref()));
                }
            }
        }

        for rows in [SHORT].into_iter().chain([self.long; LONG_TRIES]) {
            let legs: Vec<Leg> =
                candidates.iter().flat_map(|it| it.legs(self.space, &probes[it.probe], rows)).collect();
            let tracks = self.tracer.run(&legs)?;
            for (mut candidate, tracks) in std::mem::take(&mut candidates).into_iter().zip(tracks.chunks(3)) {
                probes[candidate.probe].cost += rows / SHORT;
                if candidate.has_attracted(self.space, tracks) {
                    if let (1, false, Some(own)) = (candidate.returns, candidate.is_on_section, &tracks[0]) {
                        candidate.move_to(self.space, own.rows.last());
                    }
                    outcomes.push((candidate.probe, Ok(candidate.found)));
                    continue;
                }
                for (state, track) in candidate.states.iter_mut().zip(tracks) {
                    if let Some(track) = track {
                        *state = track.rows.last().to_vec();
                    }
                }
                candidates.push(candidate);
            }
        }
        for candidate in candidates {
            let is_repelling = self.space.is_map && candidate.has_repelled(self.space);
            outcomes.push((
                candidate.probe,
                Err(if is_repelling { Doubt::Repelling } else { Doubt::NotAttracting }),
            ));
        }
        Ok(outcomes)
    }
}
