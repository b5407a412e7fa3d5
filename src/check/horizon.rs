//! How long are single trajectories right? The reference integrates them from the start, tightly.

use std::time::Instant;

use rayon::prelude::*;

use super::rerun::DeviceTrajectory;
use crate::precision::Precision;
use crate::problem::{Problem, Schedule, Scheduler, Snapshot};
use crate::reference::Reference;

/// A trajectory is right while each component is within this share of its range.
const TOLERANCE: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Horizon {
    /// Nine in ten stay right to their ends, the latest of which is at this time.
    Whole(f64),
    /// Nine in ten stay right up to this time, and no longer.
    Ends(f64),
    /// The budget ran out at this time.
    AtLeast(f64),
}

impl Horizon {
    pub fn time(self) -> f64 {
        let (Horizon::Whole(time) | Horizon::Ends(time) | Horizon::AtLeast(time)) = self;
        time
    }

    /// The worse of two, in a run whose time goes in this direction.
    /// A departure that was seen says more than a lower bound that a busy machine cut short.
    pub(super) fn shorter(self, other: Self, direction: f64) -> Self {
        let rank = |horizon: Self| match horizon {
            Horizon::Ends(time) => (0, direction * time),
            Horizon::AtLeast(time) => (1, direction * time),
            Horizon::Whole(time) => (2, -direction * time),
        };
        if rank(other) < rank(self) { other } else { self }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    /// It is right so far, and there is more to compare.
    Pending,
    RightToEnd,
    Departed,
    ReferenceFailed,
}

/// One of the device's trajectories, with the tight reference that follows it.
struct Follower<'a> {
    trajectory: &'a DeviceTrajectory<'a>,
    reference: Reference<'a>,
    /// For each of the system's own components.
    allowance: Vec<f64>,
    /// The start of each component that the reference has not moved.
    resting: Vec<Option<f64>>,
    /// The largest magnitude of any component along the trajectory.
    largest: f64,
    rounding: f64,
    /// The next snapshot to compare.
    next: usize,
    /// The elapsed time up to which the device is known to be right.
    right_until: f64,
    outcome: Outcome,
}

/// The hits so far of the events that change the state.
fn impacts(problem: &Problem, snapshot: &Snapshot) -> u32 {
    let events = problem.events.iter().zip(&snapshot.events);
    events.filter(|(event, _)| !event.set.is_empty()).map(|(_, hits)| hits.count).sum()
}

impl<'a> Follower<'a> {
    /// `schedule` is the trajectory's in the reference's problem, and `precision` is the device's.
    fn new(
        problem: &Problem,
        trajectory: &'a DeviceTrajectory<'a>,
        mut reference: Reference<'a>,
        schedule: &Schedule,
        precision: Precision,
    ) -> Self {
        reference.take_up(&trajectory.inputs, schedule, None);
        let start = reference.now.state.clone();
        reference.begin();
        let rounding = precision.rounding();
        let mut ranges = Vec::new();
        for k in problem.ode.layout().own() {
            let values =
                || trajectory.snapshots.iter().map(|(_, snapshot)| snapshot.state[k]).chain([start[k]]);
            let low = values().fold(f64::INFINITY, f64::min);
            let high = values().fold(f64::NEG_INFINITY, f64::max);
            let magnitude = values().map(f64::abs).fold(0.0, f64::max);
            ranges.push((high - low, magnitude));
        }
        let largest = ranges.iter().map(|&(_, magnitude)| magnitude).fold(0.0, f64::max);
        let mut allowance = Vec::new();
        for (range, magnitude) in ranges {
            // A component that barely moves has no range to speak of, and is held to its rounding.
            allowance.push((TOLERANCE * range).max(64.0 * rounding * magnitude).max(1e-12 * largest));
        }
        Self {
            trajectory,
            reference,
            allowance,
            resting: start.into_iter().map(Some).collect(),
            largest,
            rounding,
            next: 0,
            right_until: 0.0,
            outcome: Outcome::Pending,
        }
    }

    /// How far apart in time the device and the reference may meet one event.
    fn slack(&self) -> f64 {
        TOLERANCE * self.trajectory.schedule.duration
    }

    /// Compares at the device's snapshots, up to an elapsed time.
    fn follow(&mut self, problem: &Problem, until: f64, deadline: Instant) {
        while self.outcome == Outcome::Pending {
            let Some((_, device)) = self.trajectory.snapshots.get(self.next) else { return };
            if device.elapsed > until || !self.catch_up(problem, device, deadline) {
                return;
            }
            self.next += 1;
            self.outcome = self.compare(device);
            if matches!(self.outcome, Outcome::Pending | Outcome::RightToEnd) {
                self.right_until = device.elapsed;
            }
        }
    }

    /// Steps the reference to the time of a snapshot. Returns false if the deadline came first.
    fn catch_up(&mut self, problem: &Problem, device: &Snapshot, deadline: Instant) -> bool {
        let slack = self.slack();
        let tie = 1e-12 * self.trajectory.schedule.duration;
        let reference = &mut self.reference;
        while !reference.now.status.has_ended() {
            // A snapshot is often taken at an impact, which the reference may meet a moment later.
            let lacks_an_impact = impacts(problem, &reference.now) < impacts(problem, device)
                && reference.now.elapsed >= device.elapsed - tie;
            let goal = if lacks_an_impact { device.elapsed + slack } else { device.elapsed };
            if reference.now.elapsed >= goal - tie {
                break;
            }
            if Instant::now() > deadline {
                return false;
            }
            reference.attempt(goal, None);
        }
        true
    }

    fn compare(&mut self, device: &Snapshot) -> Outcome {
        // A failure is reported as such, and says nothing about accuracy.
        if device.status.has_failed() {
            return Outcome::RightToEnd;
        }
        let exact = &self.reference.now;
        let is_on_time = (exact.elapsed - device.elapsed).abs() <= self.slack();
        let mut is_close = true;
        for (k, &allowance) in self.allowance.iter().enumerate() {
            // What a controller holds perfectly still has no range but the device's own rounding errors.
            self.resting[k].take_if(|start| (exact.state[k] - *start).abs() > 1e-11 * self.largest);
            let floor = if self.resting[k].is_some() { self.rounding.sqrt() * self.largest } else { 0.0 };
            is_close &= (exact.state[k] - device.state[k]).abs() <= allowance.max(floor);
        }
        if is_on_time && is_close {
            if device.status.has_ended() { Outcome::RightToEnd } else { Outcome::Pending }
        } else if is_on_time && exact.status.has_failed() {
            Outcome::ReferenceFailed
        } else {
            Outcome::Departed
        }
    }
}

fn departures(followers: &[Follower]) -> usize {
    followers.iter().filter(|follower| follower.outcome == Outcome::Departed).count()
}

/// The shares of the longest trajectory that all are followed to, round by round: doubling at first, then evenly.
fn rounds() -> impl Iterator<Item = f64> {
    let doubling = (6..20).rev().map(|k| 0.5f64.powi(k));
    let even = (1..32).map(|k| f64::from(k) / 32.0);
    // The last is well past the end, whatever the rounding.
    doubling.chain(even).chain([2.0])
}

/// `None` if every trajectory failed.
pub fn find(
    problem: &Problem,
    precision: Precision,
    trajectories: &[DeviceTrajectory],
    deadline: Instant,
) -> Option<Horizon> {
    if trajectories.iter().all(|trajectory| trajectory.ends.status[trajectory.row].has_failed()) {
        return None;
    }
    let tight = problem.most_accurate(if precision == Precision::F32 { 1e-10 } else { 1e-13 });
    let reference = Reference::new(&tight, Precision::F64);
    let mut scheduler = Scheduler::new(&tight);
    let mut followers = Vec::new();
    for trajectory in trajectories {
        let schedule = scheduler.schedule(&trajectory.inputs).ok()?;
        followers.push(Follower::new(problem, trajectory, reference.clone(), &schedule, precision));
    }
    let schedules = trajectories.iter().map(|trajectory| trajectory.schedule);
    let longest = schedules.max_by(|a, b| a.duration.total_cmp(&b.duration))?;
    let may_depart = trajectories.len() / 10;
    // All advance together, so that whatever the budget reaches is a bound for the whole sample.
    for share in rounds() {
        followers
            .par_iter_mut()
            .for_each(|follower| follower.follow(problem, share * longest.duration, deadline));
        if departures(&followers) > may_depart || Instant::now() > deadline {
            break;
        }
    }
    let has_ended = departures(&followers) > may_depart;
    if has_ended {
        // Those that are still pending are right for longer than these.
        followers.retain(|follower| follower.outcome == Outcome::Departed);
    } else {
        followers.retain(|follower| follower.outcome != Outcome::RightToEnd);
    }
    followers.sort_by(|a, b| a.right_until.total_cmp(&b.right_until));
    let Some(decisive) = followers.get(may_depart) else {
        return Some(Horizon::Whole(longest.time(longest.duration)));
    };
    let time = decisive.trajectory.schedule.time(decisive.right_until);
    Some(if has_ended { Horizon::Ends(time) } else { Horizon::AtLeast(time) })
}
