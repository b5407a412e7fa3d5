//! Searches one accepted step for events and extremes: first every turning point, however far from
//! a surface, and then the changes of side between them.

use super::Reference;
use super::events::SurfaceState;
use super::steps::Step;
use crate::problem::control::MAX_TRANSITIONS;
use crate::problem::{Contact, Direction, Status, Trigger, margins};

/// The first point in `low..=high` that is past something, given that `high` is.
fn bisect(mut low: f64, mut high: f64, mut is_past: impl FnMut(f64) -> bool) -> f64 {
    for _ in 0..f64::MANTISSA_DIGITS {
        let middle = 0.5 * (low + high);
        if is_past(middle) {
            high = middle;
        } else {
            low = middle;
        }
    }
    high
}

/// A point inside a step.
struct Reading {
    elapsed: f64,
    y: Vec<f64>,
    surfaces: Vec<SurfaceState>,
}

impl Reference<'_> {
    /// Reads a fraction of the step.
    fn look(&mut self, step: &mut Step, s: f64) -> Reading {
        let elapsed = self.now.elapsed + s * step.length;
        let (y, slope) = self.inside(step, s);
        self.model.set_slopes(step.size, &slope);
        let surfaces = self.surface_states(elapsed, &y);
        Reading { elapsed, y, surfaces }
    }

    fn turning_rates(&mut self, step: &mut Step, s: f64) -> Vec<f64> {
        let Reading { elapsed, y, surfaces: states } = self.look(step, s);
        let mut rates: Vec<f64> = states.into_iter().flat_map(|state| state.turning_rates).collect();
        if !self.watchlist.extremes.is_empty() {
            rates.extend(&self.model.measures(self.time(elapsed), &y)[self.problem.measures.len()..]);
        }
        rates
    }

    fn has_changed(&self, surface: usize, state: &SurfaceState) -> bool {
        let hits = &self.now.events[self.event_of(surface)];
        let gap = hits.side - state.side;
        let on_its_way = hits.contact == Contact::Leaving && gap * state.rate > 0.0;
        gap.abs() > 0.0 && !on_its_way && hits.contact != Contact::Starting
    }

    fn any_change(&mut self, step: &mut Step, s: f64) -> bool {
        self.look(step, s).surfaces.iter().enumerate().any(|(i, state)| self.has_changed(i, state))
    }

    fn depart(&mut self, step: &mut Step, piece: f64) {
        if self.now.events.iter().all(|hits| matches!(hits.contact, Contact::Free | Contact::Leaving)) {
            return;
        }
        let here = self.look(step, 0.0).surfaces;
        let ahead = self.look(step, piece).surfaces;
        for (i, (here, ahead)) in here.iter().zip(ahead).enumerate() {
            let event = self.event_of(i);
            let hits = &mut self.now.events[event];
            let heading = match hits.contact {
                Contact::Free | Contact::Leaving => continue,
                _ if here.rate.abs() > margins::AT_REST * here.rate_noise => here.rate,
                Contact::Starting => ahead.margin - here.margin,
                Contact::Struck => 0.0,
            };
            if heading.abs() > 0.0 {
                hits.side = here.level - f64::from(heading < 0.0);
            }
            if heading.abs() > 0.0 || hits.contact == Contact::Struck {
                hits.contact = Contact::Leaving;
            }
        }
    }

    /// Adds the points between `stops` at which a rate changes sign, and returns whether there were any.
    fn add_turning_points(&mut self, step: &mut Step, stops: &mut Vec<f64>) -> bool {
        let known = stops.clone();
        let mut start = 0.0;
        let mut earlier = self.turning_rates(step, 0.0);
        for &end in &known {
            let later = self.turning_rates(step, end);
            for k in (0..later.len()).filter(|&k| earlier[k] != 0.0 && earlier[k].signum() * later[k] <= 0.0)
            {
                stops.push(bisect(start, end, |s| {
                    earlier[k].signum() * self.turning_rates(step, s)[k] <= 0.0
                }));
            }
            start = end;
            earlier = later;
        }
        stops.sort_by(f64::total_cmp);
        stops.len() > known.len()
    }

    /// Returns the fraction of the step that is taken, and the state there.
    pub(super) fn scan(&mut self, step: &mut Step) -> (f64, Vec<f64>) {
        let pieces = self.problem.solver.method.pieces();
        let piece = f64::from(pieces).recip();
        self.depart(step, piece);
        let mut stops: Vec<f64> = (1..=pieces).map(|k| f64::from(k) * piece).collect();
        // A turning point of one quantity can part two of another, so look again between those found.
        if self.add_turning_points(step, &mut stops) {
            self.add_turning_points(step, &mut stops);
        }
        stops.extend(self.model.random_fractions());
        stops.sort_by(f64::total_cmp);
        let mut cursor = 0.0;
        let mut transitions = 0;
        for stop in stops {
            while self.any_change(step, stop) {
                transitions += 1;
                if transitions > MAX_TRANSITIONS {
                    self.now.status = Status::Stalled;
                    return (1.0, step.result.clone());
                }
                cursor = bisect(cursor, stop, |s| self.any_change(step, s));
                let y = self.cross(step, cursor);
                if self.jumped || !self.is_running() {
                    return (cursor, y);
                }
            }
            cursor = stop;
            self.pass(step, stop);
        }
        (1.0, step.result.clone())
    }

    /// Notes the extremes at a point, and the surfaces that have been left behind.
    fn pass(&mut self, step: &mut Step, s: f64) -> Vec<SurfaceState> {
        let Reading { elapsed, y, surfaces: states } = self.look(step, s);
        self.observe_extremes(elapsed, &y, false);
        for (i, state) in states.iter().enumerate() {
            let event = self.event_of(i);
            let hits = &mut self.now.events[event];
            if hits.contact == Contact::Leaving && hits.side == state.side {
                hits.contact = Contact::Free;
            }
        }
        states
    }

    /// Takes the new sides at a point and fires their events. Returns the state after any impacts.
    fn cross(&mut self, step: &mut Step, s: f64) -> Vec<f64> {
        let states = self.pass(step, s);
        // A device places the hit only to within its rounding of the step.
        let s = s + self.model.fraction_error();
        let Reading { elapsed, mut y, surfaces: before } = self.look(step, s);
        let mut struck = vec![None; states.len()];
        for (i, state) in states.iter().enumerate() {
            if !self.has_changed(i, state) {
                continue;
            }
            let k = self.event_of(i);
            let event = &self.problem.events[k];
            let old = self.now.events[k].clone();
            self.now.events[k].side = state.side;
            self.now.events[k].contact = Contact::Free;
            let never_left = old.contact == Contact::Leaving;
            let speed = state.rate.abs();
            struck[i] = (never_left || speed > 0.0).then_some(old.side);
            let rises = (state.side - old.side) * step.size > 0.0;
            let counts = match event.trigger {
                Trigger::Crossing { direction, .. } => {
                    direction == Direction::Both || rises == (direction == Direction::Up)
                }
                _ => state.side > old.side,
            };
            let height = speed * (elapsed - old.last) / step.length;
            let is_low =
                speed > 0.0 && height <= margins::CHATTER * (state.noise + speed * self.precision.rounding());
            if counts && self.has_begun(k) {
                let is_chatter = !event.set.is_empty() && old.count > 0 && (never_left || is_low);
                self.fire(k, elapsed, &mut y, is_chatter);
            }
        }
        if self.jumped {
            self.after_jump(elapsed, &y, &before, &struck);
        }
        y
    }
}
