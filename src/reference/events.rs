//! What an event does when it is hit, and the events that fall between steps.

use super::Reference;
use crate::problem::control::MAX_CASCADE;
use crate::problem::{Contact, Reduction, Status, Trigger, margins};

/// Where a state is, relative to a surface. Rates are along the slopes last set.
#[derive(Clone)]
pub struct Standing {
    pub margin: f64,
    pub rate: f64,
    pub side: f64,
    pub level: f64,
    /// The size of one rounding error in the margin, in the margin with time's, and in the rate.
    pub noise: f64,
    pub noise_with_time: f64,
    pub rate_noise: f64,
    pub turning_rates: Vec<f64>,
}

impl Reference<'_> {
    pub(super) fn event_of(&self, surface: usize) -> usize {
        self.watchlist.surfaces[surface].event
    }

    fn is_when(&self, event: usize) -> bool {
        matches!(self.problem.events[event].trigger, Trigger::When(_))
    }

    pub(super) fn has_begun(&self, event: usize) -> bool {
        self.has_reached(self.schedule().events_after[event])
    }

    pub(super) fn standing(&mut self, surface: usize, elapsed: f64, y: &[f64]) -> Standing {
        let (event, rounding) = (self.event_of(surface), self.precision.rounding());
        let v = self.model.surface(surface, self.now.events[event].side, self.time(elapsed), y);
        Standing {
            margin: v[0],
            rate: v[1],
            side: if self.is_when(event) && !self.has_begun(event) { -1.0 } else { v[2].round() },
            level: v[3],
            noise: v[4] * rounding,
            noise_with_time: (v[4] + v[5]) * rounding,
            rate_noise: v[6] * rounding,
            turning_rates: v[7..].to_vec(),
        }
    }

    pub(super) fn standings(&mut self, elapsed: f64, y: &[f64]) -> Vec<Standing> {
        (0..self.watchlist.surfaces.len()).map(|surface| self.standing(surface, elapsed, y)).collect()
    }

    pub(super) fn rebase(&mut self, surface: usize, standing: &Standing) {
        let event = self.event_of(surface);
        let on_surface =
            (standing.margin - standing.level).abs() <= margins::ON_SURFACE * standing.noise_with_time;
        let hits = &mut self.now.events[event];
        (hits.side, hits.contact) =
            if on_surface { (standing.level, Contact::Starting) } else { (standing.side, Contact::Free) };
    }

    pub(super) fn fire(&mut self, k: usize, elapsed: f64, y: &mut [f64], is_chatter: bool) {
        let (event, time) = (&self.problem.events[k], self.time(elapsed));
        if !self.is_running() || !self.model.guard(k, time, y) {
            return;
        }
        if is_chatter {
            self.now.status = Status::Stalled;
            return;
        }
        let hits = &mut self.now.events[k];
        hits.count += 1;
        (hits.first, hits.last) = (if hits.count == 1 { elapsed } else { hits.first }, elapsed);
        let count = hits.count;
        if count as usize <= event.record {
            let time = self.schedule().time(elapsed);
            self.records[k].push(time);
            self.records[k].extend(&y[..self.now.state.len()]);
        }
        if !event.set.is_empty() {
            let values = self.model.impact(k, time, y);
            if !values.iter().all(|value| value.is_finite()) {
                self.now.status = Status::Diverged;
                return;
            }
            event.set.iter().zip(values).for_each(|(&(i, _), value)| y[i] = value);
            self.now.impacts += 1;
            self.jumped = true;
        }
        if event.stop.is_some_and(|stop| count >= stop) {
            (self.now.status, self.now.stopped_by) = (Status::Stopped, Some(k));
        }
    }

    /// `struck` has the side from which each surface was just crossed, if it was.
    pub(super) fn after_jump(
        &mut self,
        elapsed: f64,
        y: &[f64],
        before: &[Standing],
        struck: &[Option<f64>],
    ) {
        for (i, (before, after)) in before.iter().zip(self.standings(elapsed, y)).enumerate() {
            let (event, band) = (self.event_of(i), margins::ON_SURFACE * before.noise_with_time);
            let stays = (after.margin - before.level).abs() <= (before.margin - before.level).abs() + band;
            if let Some(side) = struck.get(i).copied().flatten().filter(|_| stays) {
                (self.now.events[event].side, self.now.events[event].contact) = (side, Contact::Struck);
            } else if (after.margin - before.margin).abs() > band {
                self.now.events[event].contact = Contact::Free;
                if !self.is_when(event) {
                    self.rebase(i, &after);
                }
            }
        }
        self.observe_extremes(elapsed, y, false);
    }

    pub(super) fn observe_extremes(&mut self, elapsed: f64, y: &[f64], may_open: bool) {
        if self.watchlist.extremes.is_empty() {
            return;
        }
        let values = self.model.measures(self.time(elapsed), y);
        for &(k, _) in &self.watchlist.extremes {
            let opens = may_open && elapsed - self.schedule().measures_after[k] <= self.tie();
            if opens || values[k] > self.now.measures[k] || !values[k].is_finite() {
                let is_kept =
                    |&i: &usize| i == k || self.problem.measures[i].reduction == Reduction::AtExtreme(k);
                (0..self.problem.measures.len())
                    .filter(is_kept)
                    .for_each(|i| self.now.measures[i] = values[i]);
            }
        }
    }

    /// Fires the periods that are due and the conditions that hold, and notices the end.
    pub(super) fn settle(&mut self) {
        let (elapsed, mut y) = (self.now.elapsed, self.now.state.clone());
        self.observe_extremes(elapsed, &y, true);
        for round in 1.. {
            self.jumped = false;
            let standings = self.standings(elapsed, &y);
            for k in 0..self.problem.events.len() {
                let (periods, hits) = (self.schedule().periods[k], self.now.events[k].clone());
                if let Trigger::Every(_) = self.problem.events[k].trigger {
                    let due = self.schedule().nth(&periods, hits.next);
                    if hits.next <= periods.last && self.has_reached(due) {
                        self.now.events[k].next += 1;
                        self.fire(k, due, &mut y, false);
                    }
                } else if self.is_when(k) && hits.contact == Contact::Free {
                    let side = (0..standings.len())
                        .find(|&i| self.event_of(i) == k)
                        .map_or(hits.side, |i| standings[i].side);
                    self.now.events[k].side = side;
                    if side > hits.side {
                        self.fire(k, elapsed, &mut y, false);
                    }
                }
            }
            if self.jumped {
                self.project(elapsed, &mut y);
                self.after_jump(elapsed, &y, &standings, &[]);
            }
            if self.jumped && self.is_running() && round == MAX_CASCADE {
                self.now.status = Status::Stalled;
            }
            if !self.jumped || !self.is_running() {
                break;
            }
        }
        self.now.state = y;
        if self.is_running() && self.has_reached(self.schedule().duration) {
            self.now.elapsed = self.schedule().duration;
            self.now.status = if self.schedule().truncated { Status::Stalled } else { Status::Finished };
        }
    }
}
