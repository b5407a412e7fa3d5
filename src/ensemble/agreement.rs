//! Did the device do what it was told? The reference repeats a short stretch from the device's
//! state, with the device's steps.
//!
//! The allowance is measured, not assumed: the reference repeats the stretch again with every input
//! and operation wrong by [`MULTIPLE`] rounding errors, and the device may be as far off as that gets.

use super::check::Run;
use crate::problem::{Problem, Snapshot, Status};
use crate::reference::Reference;

pub const MULTIPLE: f64 = 64.0;
/// The most noisy repeats. They stop as soon as their spread covers the device.
const REPEATS: u64 = 32;
/// Past this a device may overflow on the way to a result that the reference still reaches.
const TAME: f64 = 1e7;

pub enum Verdict {
    Agrees,
    Skipped,
    Differs(String),
}

pub struct Stretch<'a> {
    pub problem: &'a Problem,
    pub run: &'a Run<'a>,
    /// `None` is the start.
    pub from: Option<&'a Snapshot>,
    pub to: &'a Snapshot,
    pub attempts: u64,
}

/// What a stretch produced: things that must be equal, and things that must be close.
struct Product {
    counts: Vec<u32>,
    quantities: Vec<f64>,
}

impl Stretch<'_> {
    fn product(&self, end: &Snapshot, error: f64, rows: Vec<f64>) -> Product {
        let mut counts =
            vec![end.status as u32, end.stopped_by.map_or(0, |k| k as u32 + 1), end.steps, end.saved];
        counts.extend(end.events.iter().map(|hits| hits.count));
        let mut quantities = [&end.state[..], &end.measures, &[end.elapsed, error]].concat();
        quantities.extend(end.events.iter().flat_map(|hits| [hits.first, hits.last]));
        quantities.extend(rows);
        Product { counts, quantities }
    }

    fn name_of(&self, quantity: usize) -> String {
        let problem = self.problem;
        let mut names = problem.state_names();
        names.extend(problem.measures.iter().map(|measure| measure.name.clone()));
        names.extend(["the elapsed time", "the step's error in tolerances"].map(String::from));
        names.extend(
            problem
                .events
                .iter()
                .flat_map(|event| ["time", "last_time"].map(|suffix| format!("{}_{suffix}", event.name))),
        );
        names.get(quantity).cloned().unwrap_or_else(|| "a saved or recorded value".to_owned())
    }

    fn by_device(&self) -> Product {
        let (ends, row, width) = (self.run.ends, self.run.row, 1 + self.to.state.len());
        let between = |rows: &[f64], first: u32, end: u32| {
            rows.iter().take(end as usize * width).skip(first as usize * width).copied().collect::<Vec<_>>()
        };
        let mut rows = between(ends.paths.of(row), self.from.map_or(0, |from| from.saved), self.to.saved);
        for (k, hits) in self.to.events.iter().enumerate() {
            rows.extend(between(
                ends.events[k].records.of(row),
                self.from.map_or(0, |from| from.events[k].count),
                hits.count,
            ));
        }
        self.product(self.to, 1.0, rows)
    }

    fn by_reference(&self, reference: &mut Reference) -> Product {
        let accepted = self.to.steps > self.from.map_or(0, |from| from.steps);
        reference.take_up(&self.run.inputs, self.run.schedule, self.from);
        if self.from.is_none() && self.problem.solver.is_adaptive() && !self.to.status.has_ended() {
            // The first step's size is a guess that rounding may change at will, so take the device's.
            reference.begin();
            reference.now.proposal = self.to.elapsed.max(reference.now.proposal * f64::from(!accepted));
        }
        (0..self.attempts).for_each(|_| reference.attempt(f64::INFINITY, Some(accepted)));
        let error =
            if accepted && reference.error.is_finite() { (reference.error / 2.0).max(1.0) } else { 1.0 };
        self.product(&reference.now, error, [reference.path.clone(), reference.records.concat()].concat())
    }

    pub fn verdict(&self, reference: &Reference) -> Verdict {
        let (precision, device) = (reference.precision, self.by_device());
        let size = MULTIPLE * precision.rounding();
        let mut plain = reference.clone();
        // Noise of size zero changes nothing, but has the branches traced.
        plain.add_noise(0.0, 0);
        let expected = self.by_reference(&mut plain);
        let floor = |value: &f64| size * value.abs() + 1024.0 * precision.smallest();
        let mut allowance: Vec<f64> = expected.quantities.iter().map(floor).collect();
        // Passing through zero, a component is still made of the larger numbers on either side.
        let (n, first_row) = (
            self.to.state.len(),
            expected.quantities.len() - plain.path.len() - plain.records.concat().len(),
        );
        for (k, allowed) in allowance.iter_mut().enumerate() {
            let component = if k < first_row { k } else { ((k - first_row) % (n + 1)).wrapping_sub(1) };
            let ends =
                [self.from, Some(self.to)].into_iter().flatten().filter_map(|end| end.state.get(component));
            *allowed = ends.fold(*allowed, |allowed, value| allowed.max(floor(value)));
        }
        let excess = |allowance: &[f64]| {
            let mut pairs = device.quantities.iter().zip(&expected.quantities).zip(allowance);
            // What is not a number is reported as such, and misleads no one.
            pairs.position(|((a, b), allowed)| a.is_finite() && b.is_finite() && (a - b).abs() > *allowed)
        };
        let same_counts = device.counts == expected.counts;
        let mut is_marginal = false;
        for seed in 1..=REPEATS {
            if same_counts && excess(&allowance).is_none() {
                return Verdict::Agrees;
            }
            let mut noisy = reference.clone();
            noisy.add_noise(size, seed);
            let other = self.by_reference(&mut noisy);
            is_marginal |=
                other.counts != expected.counts || noisy.trace().branches != plain.trace().branches;
            if other.counts == expected.counts {
                // Random looks come near a hidden extreme, but never reach it.
                let is_extreme = |k: usize| {
                    self.problem.measures.get(k.wrapping_sub(n)).is_some_and(|m| m.reduction.is_extreme())
                };
                let pairs = other.quantities.iter().zip(&expected.quantities).enumerate();
                let deviations =
                    pairs.map(|(k, (a, b))| (a - b).abs() * if is_extreme(k) { 2.0 } else { 1.0 } + floor(b));
                allowance
                    .iter_mut()
                    .zip(deviations)
                    .for_each(|(allowed, deviation)| *allowed = allowed.max(deviation));
            }
        }
        let (trace, status) = (plain.trace(), self.to.status);
        let may_fail = plain.now.status.has_failed()
            || status == Status::Stalled
            || (status.has_failed() && trace.largest_value > TAME);
        let place =
            format!("trajectory {} near t = {}", self.run.index, self.run.schedule.time(self.to.elapsed));
        match excess(&allowance).filter(|_| same_counts) {
            None if same_counts => Verdict::Agrees,
            // An angle with no digits left has no sine to agree on.
            _ if is_marginal || may_fail || trace.largest_angle * precision.rounding() > 0.01 => {
                Verdict::Skipped
            }
            Some(k) => Verdict::Differs(format!(
                "{place}: {} is {} on the device and {} in the reference, where rounding explains {:.1e}",
                self.name_of(k),
                device.quantities[k],
                expected.quantities[k],
                allowance[k]
            )),
            None => Verdict::Differs(format!(
                "{place}: the device and the reference differ in status ({}, {}), or in their counts of steps, rows or hits",
                status.name(),
                plain.now.status.name()
            )),
        }
    }
}
