//! How long are single trajectories right? The reference integrates them from the start, tightly.

use std::time::Instant;

use rayon::prelude::*;

use super::rerun::DeviceTrajectory;
use crate::precision::Precision;
use crate::problem::{Problem, Snapshot};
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
enum Fate {
    Following,
    Faithful,
    Departed,
    /// The reference cannot go on.
    Unknown,
}

struct Follower<'a> {
    trajectory: &'a DeviceTrajectory<'a>,
    reference: Reference<'a>,
    allowance: Vec<f64>,
    /// The start of each component that the reference has not moved, and the size of the state.
    resting: Vec<Option<f64>>,
    largest: f64,
    rounding: f64,
    next: usize,
    /// The elapsed time up to which the device is known to be right.
    right_until: f64,
    fate: Fate,
}

/// For each component; and the largest value of any.
fn allowance(trajectory: &DeviceTrajectory, start: &[f64], precision: Precision) -> (Vec<f64>, f64) {
    let values =
        |i: usize| trajectory.snapshots.iter().map(move |(_, snapshot)| snapshot.state[i]).chain([start[i]]);
    let largest = (0..start.len()).flat_map(values).fold(0.0, |largest, value| value.abs().max(largest));
    let component = |i: usize| {
        let (low, high) =
            (values(i).fold(f64::INFINITY, f64::min), values(i).fold(f64::NEG_INFINITY, f64::max));
        // A component that barely moves has no range to speak of, and is held to its rounding.
        (TOLERANCE * (high - low))
            .max(64.0 * precision.rounding() * low.abs().max(high.abs()))
            .max(1e-12 * largest)
    };
    ((0..start.len()).map(component).collect(), largest)
}

impl Follower<'_> {
    /// Compares at the device's snapshots, up to an elapsed time.
    fn follow(&mut self, problem: &Problem, until: f64, deadline: Instant) {
        let impacts = |snapshot: &Snapshot| -> u32 {
            problem
                .events
                .iter()
                .zip(&snapshot.events)
                .filter(|(event, _)| !event.set.is_empty())
                .map(|(_, hits)| hits.count)
                .sum()
        };
        let slack = TOLERANCE * self.trajectory.schedule.duration;
        while self.fate == Fate::Following {
            let Some((_, device)) =
                self.trajectory.snapshots.get(self.next).filter(|(_, snapshot)| snapshot.elapsed <= until)
            else {
                return;
            };
            let reference = &mut self.reference;
            let tie = 1e-12 * self.trajectory.schedule.duration;
            while !reference.now.status.has_ended() {
                // A snapshot is often taken at an impact, which the reference may meet a moment later.
                let is_behind = impacts(&reference.now) < impacts(device)
                    && reference.now.elapsed >= device.elapsed - tie;
                let goal = device.elapsed + if is_behind { slack } else { 0.0 };
                if reference.now.elapsed >= goal - tie {
                    break;
                }
                if Instant::now() > deadline {
                    return;
                }
                reference.attempt(goal, None);
            }
            let on_time = (reference.now.elapsed - device.elapsed).abs() <= slack;
            let mut is_close = true;
            for (k, (exact, got)) in
                reference.now.state.iter().zip(&device.state).take(self.allowance.len()).enumerate()
            {
                // What a controller holds perfectly still has no range but the device's own rounding errors.
                self.resting[k].take_if(|start| (exact - *start).abs() > 1e-11 * self.largest);
                let floor = self.resting[k].map_or(0.0, |_| self.rounding.sqrt() * self.largest);
                is_close &= (exact - got).abs() <= self.allowance[k].max(floor);
            }
            self.next += 1;
            self.fate = match (on_time && is_close, device.status.has_ended()) {
                // A failure is reported as such, and says nothing about accuracy.
                _ if device.status.has_failed() => Fate::Faithful,
                (true, true) => Fate::Faithful,
                (true, false) => Fate::Following,
                (false, _) if reference.now.status.has_failed() && on_time => Fate::Unknown,
                (false, _) => Fate::Departed,
            };
            if matches!(self.fate, Fate::Following | Fate::Faithful) {
                self.right_until = device.elapsed;
            }
        }
    }
}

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
    let (reference, mut scheduler) =
        (Reference::new(&tight, Precision::F64), crate::problem::Scheduler::new(&tight));
    let mut followers: Vec<Follower> = Vec::new();
    for trajectory in trajectories {
        let mut reference = reference.clone();
        reference.take_up(&trajectory.inputs, &scheduler.schedule(&trajectory.inputs).ok()?, None);
        let (allowance, largest) =
            allowance(trajectory, &reference.now.state[problem.ode.layout().own()], precision);
        let resting = reference.now.state.iter().copied().map(Some).collect();
        reference.begin();
        followers.push(Follower {
            trajectory,
            reference,
            allowance,
            resting,
            largest,
            rounding: precision.rounding(),
            next: 0,
            right_until: 0.0,
            fate: Fate::Following,
        });
    }
    let longest =
        trajectories.iter().max_by(|a, b| a.schedule.duration.total_cmp(&b.schedule.duration))?.schedule;
    let may_depart = trajectories.len() / 10;
    // All advance together, so that whatever the budget reaches is a bound for the whole sample.
    let shares =
        (6..20).rev().map(|k| 0.5f64.powi(k)).chain((1..32).map(|k| f64::from(k) / 32.0)).chain([2.0]);
    for share in shares {
        followers
            .par_iter_mut()
            .for_each(|follower| follower.follow(problem, share * longest.duration, deadline));
        if followers.iter().filter(|follower| follower.fate == Fate::Departed).count() > may_depart
            || Instant::now() > deadline
        {
            break;
        }
    }
    let departed = followers.iter().filter(|follower| follower.fate == Fate::Departed).count();
    // Once the search has ended in departures, those still following are right for longer than that.
    followers.retain(|follower| {
        follower.fate != Fate::Faithful && (departed <= may_depart || follower.fate == Fate::Departed)
    });
    followers.sort_by(|a, b| a.right_until.total_cmp(&b.right_until));
    Some(match followers.get(may_depart) {
        None => Horizon::Whole(longest.time(longest.duration)),
        Some(follower) if departed > may_depart => {
            Horizon::Ends(follower.trajectory.schedule.time(follower.right_until))
        }
        Some(follower) => Horizon::AtLeast(follower.trajectory.schedule.time(follower.right_until)),
    })
}
