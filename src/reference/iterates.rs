//! Iterates a map, in the order that `problem/iterated.rs` describes.

use super::Reference;
use crate::problem::{Direction, Status, Trigger};

impl Reference<'_> {
    pub(super) fn begin_iterating(&mut self) {
        for hits in &mut self.now.events {
            hits.side = 0.0;
        }
        self.take_sides(&self.now.state.clone());
        self.observe_iterate();
        self.conclude();
    }

    /// `origin` and the result hold the state, and then the measures' sums.
    pub(super) fn next_iterate(&mut self, origin: &[f64]) -> Result<Vec<f64>, Status> {
        let mut next = self.rates(0.0, origin)?;
        for k in self.now.state.len()..next.len() {
            next[k] += origin[k];
        }
        Ok(next)
    }

    pub(super) fn iterate(&mut self) {
        let step = self.step(1.0);
        if let Some(status) = step.failure {
            self.now.status = status;
        } else {
            let mut y = self.model.perturbed(&step.result);
            self.now.elapsed += 1.0;
            self.project(self.now.elapsed, &mut y);
            let (state, sums) = y.split_at(self.now.state.len());
            self.now.state.copy_from_slice(state);
            for (k, &sum) in self.integrals().zip(sums) {
                self.now.measures[k] = sum;
            }
            self.observe_iterate();
        }
        self.conclude();
    }

    fn observe_iterate(&mut self) {
        let elapsed = self.now.elapsed;
        let mut y = self.now.state.clone();
        if self.problem.saving.is_some()
            && self.now.saved < self.schedule().saved_rows()
            && self.schedule().saved_elapsed(self.now.saved) <= elapsed
        {
            self.save_row(&y);
        }
        self.observe_extremes(elapsed, &y, true);
        self.jumped = false;
        for k in 0..self.problem.events.len() {
            if self.is_triggered(k, &y) {
                self.fire(k, elapsed, &mut y, false);
            }
        }
        if self.jumped {
            self.observe_extremes(elapsed, &y, false);
            self.take_sides(&y);
        }
        self.now.state = y;
        if self.is_running() && elapsed >= self.schedule().duration {
            self.now.status = if self.schedule().truncated { Status::Stalled } else { Status::Finished };
        }
    }

    /// `None` for an `every`. Noise must not move a side off its whole number.
    fn side_of(&mut self, event: usize, y: &[f64]) -> Option<f64> {
        let formula = self.model.formulas.sides[event]?;
        Some(self.model.evaluate(formula, self.time(self.now.elapsed), y)[0].round())
    }

    fn take_sides(&mut self, y: &[f64]) {
        for (k, event) in self.problem.events.iter().enumerate() {
            let Some(side) = self.side_of(k, y) else { continue };
            let still_holds = self.now.events[k].side.min(side);
            self.now.events[k].side =
                if matches!(event.trigger, Trigger::When(_)) { still_holds } else { side };
        }
    }

    /// Also notes the event's present side, or its next period.
    fn is_triggered(&mut self, k: usize, y: &[f64]) -> bool {
        let Some(side) = self.side_of(k, y) else {
            let periods = self.schedule().periods[k];
            let next = self.now.events[k].next;
            let is_due = next <= periods.last && self.schedule().nth(&periods, next) <= self.now.elapsed;
            self.now.events[k].next += u32::from(is_due);
            return is_due;
        };
        let has_begun = self.has_begun(k);
        let last_seen = &mut self.now.events[k].side;
        let Trigger::Crossing { modulo, direction, .. } = self.problem.events[k].trigger else {
            let held = *last_seen > 0.0;
            *last_seen = if has_begun { side } else { 0.0 };
            return *last_seen > 0.0 && !held;
        };
        if modulo.is_none() && side == 0.0 {
            return false;
        }
        let old = std::mem::replace(last_seen, side);
        let had_side = modulo.is_some() || old != 0.0;
        let counts = match direction {
            Direction::Up => side > old,
            Direction::Down => side < old,
            Direction::Both => (side - old).abs() > 0.0,
        };
        has_begun && had_side && counts
    }
}
