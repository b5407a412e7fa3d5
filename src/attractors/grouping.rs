//! Sorts a cell's trajectories among its attractors. One that fits no known attractor is probed, and each attractor that a
//! probe finds is compared with all. So the work is the number of trajectories times the number of attractors.

use rayon::prelude::*;

use super::cell::{Cell, is_running_away};
use super::probe::{Found, SHORT, Verdict};
use super::records::{Members, Records};
use super::reruns::Reruns;
use super::space::Space;
use super::tracer::{Leg, Track};
use super::{Doubt, Doubts, Kind};
use crate::problem::Drive;

pub const MAX_ATTRACTORS: usize = 1000;
/// A trajectory that ends further than this from a point or a cycle may be on another one close by, until a probe
/// has shown that the run's errors, or its transients, are so large.
const FIRST_SLACK: f64 = 3e-5;
/// The same for a cloud, as a share of its reach.
const FIRST_CLOUD_SLACK: f64 = 0.5;
/// A probe vouches for trajectories that are this many times as far off as its own.
const SLACK_FACTOR: f64 = 4.0;
/// A chaotic set is a transient if this share of its trajectories leave it, and at least `MIN_LEAVERS`.
const MAX_LEAVING_SHARE: f64 = 0.05;
const MIN_LEAVERS: usize = 3;
/// A trajectory has escaped if none of this many last rows is on the set.
const ESCAPED_ROWS: usize = 32;
/// A thread takes at least this many trajectories.
const BLOCK: usize = 512;

struct Known {
    found: Found,
    /// The position of the first entry for the same attractor. A later probe may cover more of a chaotic one.
    first: usize,
    slack: f64,
    /// Whether a trajectory that started on it has left it for good.
    leaks: bool,
    /// Whether a trajectory with very regular samples has proved to be on it.
    may_look_regular: bool,
}

impl Known {
    fn admits(&self, fit: Fit) -> bool {
        self.may_look_regular || !fit.is_too_regular
    }
}

/// The nearest of the known attractors that a trajectory has settled on.
#[derive(Clone, Copy)]
struct Fit {
    known: u32,
    distance: f32,
    /// Whether its samples are too regular for a cloud. It then counts only once a probe has vouched for such samples.
    is_too_regular: bool,
}

pub struct Grouping<'a> {
    space: &'a Space,
    records: &'a Records<'a>,
    pub cell: &'a Cell,
    members: &'a [u32],
    known: Vec<Known>,
    /// For each member.
    fits: Vec<Option<Fit>>,
    /// The members that have not been looked at, the next one last.
    queue: Vec<u32>,
    /// What may still be spent on probes that find nothing new, in short legs.
    budget: usize,
    doubts: Doubts,
}

/// An attractor with the positions of its trajectories.
pub struct Basin {
    pub kind: Kind,
    pub period: f64,
    pub point: Vec<f64>,
    pub positions: Vec<u32>,
    /// The positions of the reruns that have settled on it.
    pub reruns: Vec<u32>,
}

impl<'a> Grouping<'a> {
    pub fn new(
        space: &'a Space,
        records: &'a Records,
        cell: &'a Cell,
        members: &'a Members,
        budget: usize,
    ) -> Self {
        let members = &members.finished;
        let mut queue: Vec<u32> = (0..members.len() as u32).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut queue);
        queue.sort_by_cached_key(|&member| !is_running_away(space, records, members[member as usize]));
        let mut doubts = Doubts::default();
        if cell.drive == Drive::Aperiodic {
            queue.clear();
            doubts.add(Doubt::Aperiodic, members.len() as f64);
        }
        Self {
            space,
            records,
            cell,
            members,
            known: Vec::new(),
            fits: vec![None; members.len()],
            queue,
            budget,
            doubts,
        }
    }

    pub fn position(&self, member: u32) -> u32 {
        self.members[member as usize]
    }

    /// Up to `count` members that should be probed next. None, once the search is over.
    pub fn take_doubtful(&mut self, count: usize) -> Vec<u32> {
        let mut taken = Vec::new();
        while taken.len() < count && self.budget > 0 && self.known.len() < MAX_ATTRACTORS {
            let Some(member) = self.queue.pop() else { break };
            let is_certain = |fit: Fit| {
                let known = &self.known[fit.known as usize];
                known.admits(fit) && f64::from(fit.distance) <= known.slack
            };
            if !self.fits[member as usize].is_some_and(is_certain) {
                taken.push(member);
            }
        }
        taken
    }

    pub fn hear(&mut self, member: u32, verdict: Verdict) {
        let known_before = self.known.len();
        let doubt = match verdict.outcome {
            Err(doubt) => doubt,
            Ok(found) => {
                let first = self.identify(found);
                match self.fits[member as usize] {
                    Some(fit) if self.known[fit.known as usize].first == first => {
                        let known = &mut self.known[fit.known as usize];
                        known.slack = known.slack.max(SLACK_FACTOR * f64::from(fit.distance));
                        known.may_look_regular |= fit.is_too_regular;
                        return;
                    }
                    _ => Doubt::Late,
                }
            }
        };
        if matches!(doubt, Doubt::Late | Doubt::NotAttracting | Doubt::Repelling) {
            // It only lies near whatever it fits.
            self.fits[member as usize] = None;
        }
        self.doubts.add(doubt, 1.0);
        if self.known.len() == known_before {
            self.budget = self.budget.saturating_sub(verdict.cost);
        }
    }

    /// The position of the first entry for this attractor. If it is new, or covers more, all members are compared with it.
    fn identify(&mut self, found: Found) -> usize {
        let space = self.space;
        if let Some(known) = self.known.iter().find(|known| known.found.shape.covers(space, &found.shape)) {
            return known.first;
        }
        let number = self.known.len();
        let mut parts = Vec::new();
        for known in self.known.iter().filter(|known| found.shape.covers(space, &known.found.shape)) {
            parts.push(known.first);
        }
        let first = parts.iter().copied().min().unwrap_or(number);
        for known in self.known.iter_mut().filter(|known| parts.contains(&known.first)) {
            known.first = first;
        }
        let compare = |point: &mut Vec<f64>, (fit, &position): (&mut Option<Fit>, &u32)| {
            if let Some(distance) = found.shape.fit(space, self.records, position, point)
                && fit.is_none_or(|best| (distance as f32) < best.distance)
            {
                let is_too_regular = found.shape.is_doubted_by(space, self.records, position);
                *fit = Some(Fit { known: number as u32, distance: distance as f32, is_too_regular });
            }
        };
        self.fits.par_iter_mut().zip(self.members).with_min_len(BLOCK).for_each_init(Vec::new, compare);
        let slack = found.shape.reach().map_or(FIRST_SLACK, |reach| FIRST_CLOUD_SLACK * reach);
        self.known.push(Known { found, first, slack, leaks: false, may_look_regular: false });
        first
    }

    /// The positions of the first entries of the chaotic sets.
    fn chaotic_sets(&self) -> Vec<usize> {
        (0..self.known.len())
            .filter(|&k| self.known[k].first == k && self.known[k].found.kind == Kind::Chaotic)
            .collect()
    }

    /// `count` legs from each chaotic set, each as long as a round of `long` rows.
    pub fn escape_legs(&self, count: usize, long: usize) -> Vec<Leg<'a>> {
        let mut legs = Vec::new();
        for k in self.chaotic_sets() {
            let Found { shape, interval, .. } = &self.known[k].found;
            // Nudged, or each would only repeat the probe. An odd stride keeps out of step with bands.
            let starts =
                shape.landmarks.all().take(count).map(|state| self.space.nudged(state, 1e-6, &shape.units));
            legs.extend(
                starts.map(|state| self.cell.leg(&state, interval * (long / SHORT + 1) as f64, SHORT, None)),
            );
        }
        legs
    }

    /// Takes the tracks of those legs.
    pub fn hear_escapes(&mut self, count: usize, tracks: &mut impl Iterator<Item = Option<Track>>) {
        for k in self.chaotic_sets() {
            let is_on_set = |state: &[f64]| {
                self.known
                    .iter()
                    .any(|known| known.first == k && known.found.shape.touches(self.space, state))
            };
            let has_left = |track: &Option<Track>| match track {
                Some(track) => !track.rows.tail(ESCAPED_ROWS).any(is_on_set),
                // Impacts may chatter, which ends a leg though it has gone nowhere.
                None => !self.space.has_impacts,
            };
            let escapes = tracks.take(count).filter(has_left).count();
            self.known[k].leaks = escapes > 0;
        }
    }

    /// The first entry of the attractor that a trajectory of another run has settled on.
    fn attractor_of(&self, records: &Records, position: u32) -> Option<usize> {
        let mut point = Vec::new();
        let fit = |known: &Known| known.found.shape.fit(self.space, records, position, &mut point);
        let fits =
            self.known.iter().map(fit).zip(&self.known).filter_map(|(fit, known)| fit.zip(Some(known)));
        let (_, nearest) = fits.min_by(|a, b| a.0.total_cmp(&b.0))?;
        let is_too_regular = nearest.found.shape.is_doubted_by(self.space, records, position);
        (nearest.may_look_regular || !is_too_regular).then_some(nearest.first)
    }

    /// The attractors in falling order of their shares, and why the other trajectories have none.
    pub fn finish(mut self, reruns: &Reruns) -> (Vec<Basin>, Doubts) {
        let mut rerun_positions = vec![Vec::new(); self.known.len()];
        for position in reruns.among(self.members) {
            if let Some(first) = self.attractor_of(reruns.records, position) {
                rerun_positions[first].push(position);
            }
        }
        let mut positions = vec![Vec::new(); self.known.len()];
        let mut unsettled = Vec::new();
        for (fit, &position) in self.fits.iter().zip(self.members) {
            match fit.filter(|&fit| self.known[fit.known as usize].admits(fit)) {
                Some(fit) => positions[self.known[fit.known as usize].first].push(position),
                None => unsettled.push(position),
            }
        }
        if self.known.len() >= MAX_ATTRACTORS {
            self.doubts = Doubts::default();
            self.doubts.add(Doubt::TooMany, 1.0);
        }
        let mut doubts = self.doubts.shared_among(unsettled.len());
        let mut basins = Vec::new();
        for ((known, positions), reruns) in self.known.into_iter().zip(positions).zip(rerun_positions) {
            let Known { found, leaks, .. } = known;
            let has_left = |&&position: &&u32| found.shape.is_left_by(self.space, self.records, position);
            let leavers =
                if found.kind == Kind::Chaotic { unsettled.par_iter().filter(has_left).count() } else { 0 };
            if leaks
                || (leavers >= MIN_LEAVERS && leavers as f64 > MAX_LEAVING_SHARE * positions.len() as f64)
            {
                doubts.add(Doubt::Transient, positions.len() as f64);
            } else if !positions.is_empty() {
                basins.push(Basin {
                    kind: found.kind,
                    period: found.period,
                    point: found.point,
                    positions,
                    reruns,
                });
            }
        }
        basins.sort_by_key(|basin| (std::cmp::Reverse(basin.positions.len()), basin.positions[0]));
        (basins, doubts)
    }
}
