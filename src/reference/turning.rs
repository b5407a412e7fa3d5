//! Finds where the watched quantities turn inside a step. The work grows in proportion to their number.

use std::collections::BTreeSet;

use super::Reference;
use super::steps::Step;

/// Whose rate it is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Switches,
    Surface(usize),
    Extremes,
}

/// One of an owner's rates, with its sign at the start of the interval that is searched.
#[derive(Clone, Copy)]
struct Rate {
    owner: Owner,
    position: usize,
    sign: f64,
}

/// A rate, and the bits of the fraction of the step at which it turns.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Turn(Owner, usize, u64);

impl Rate {
    fn turn_at(self, s: f64) -> Turn {
        Turn(self.owner, self.position, s.to_bits())
    }

    fn has_turned(self, value: f64) -> bool {
        self.sign * value <= 0.0
    }
}

impl Reference<'_> {
    /// At the point that was entered last.
    fn rates_of(&mut self, owner: Owner, elapsed: f64, y: &[f64]) -> Vec<f64> {
        match owner {
            Owner::Switches => self.model.switches(self.time(elapsed), y).1,
            Owner::Surface(surface) => self.surface_state(surface, elapsed, y).turning_rates,
            Owner::Extremes if self.watchlist.extremes.is_empty() => Vec::new(),
            Owner::Extremes => {
                self.model.measures(self.time(elapsed), y).split_off(self.problem.measures.len())
            }
        }
    }

    /// Every rate at a fraction of the step, with its value. Those of one owner stand together.
    fn turning_rates(&mut self, step: &mut Step, s: f64) -> Vec<(Rate, f64)> {
        let (elapsed, y) = self.enter(step, s);
        let surfaces = (0..self.watchlist.surfaces.len()).map(Owner::Surface);
        let mut rates = Vec::new();
        for owner in surfaces.chain([Owner::Switches, Owner::Extremes]) {
            for (position, value) in self.rates_of(owner, elapsed, &y).into_iter().enumerate() {
                rates.push((Rate { owner, position, sign: value.signum() }, value));
            }
        }
        rates
    }

    /// Bisects for all of `rates`, each of which has turned by `high`. Rates share a reading until it parts them.
    fn bisect_turns(&mut self, step: &mut Step, low: f64, high: f64, rates: Vec<Rate>) -> Vec<Turn> {
        // A switch's gap is smooth, so half the digits of the place give all those of its value.
        let gap_digits = self.precision.bits() / 2 + 2;
        let digits =
            |rate: &Rate| if rate.owner == Owner::Switches { gap_digits } else { f64::MANTISSA_DIGITS };
        let mut turns = Vec::new();
        let mut pending = vec![(low, high, 0, rates)];
        while let Some((low, high, depth, mut rates)) = pending.pop() {
            turns.extend(rates.extract_if(.., |rate| digits(rate) == depth).map(|rate| rate.turn_at(high)));
            if rates.is_empty() {
                continue;
            }
            let middle = 0.5 * (low + high);
            let (elapsed, y) = self.enter(step, middle);
            let mut sooner = Vec::new();
            let mut later = Vec::new();
            for owned in rates.chunk_by(|a, b| a.owner == b.owner) {
                let values = self.rates_of(owned[0].owner, elapsed, &y);
                for &rate in owned {
                    if rate.has_turned(values[rate.position]) { sooner.push(rate) } else { later.push(rate) }
                }
            }
            pending.extend([(low, middle, depth + 1, sooner), (middle, high, depth + 1, later)]);
        }
        turns
    }

    /// The places between `stops` at which a rate changes sign. Those that are `known` are not sought again.
    fn turns_between(&mut self, step: &mut Step, stops: &[f64], known: &BTreeSet<Turn>) -> Vec<Turn> {
        let mut turns = Vec::new();
        let mut start = 0.0;
        let mut earlier = self.turning_rates(step, 0.0);
        for &end in stops {
            let later = self.turning_rates(step, end);
            let mut turned = Vec::new();
            for (&(rate, before), &(_, after)) in earlier.iter().zip(&later) {
                if before != 0.0 && rate.has_turned(after) && !known.contains(&rate.turn_at(end)) {
                    turned.push(rate);
                }
            }
            turns.extend(self.bisect_turns(step, start, end, turned));
            start = end;
            earlier = later;
        }
        turns
    }

    /// Adds the turning points between `stops`, and leaves those in order.
    pub(super) fn add_turning_points(&mut self, step: &mut Step, stops: &mut Vec<f64>) {
        let mut known = BTreeSet::new();
        // A turning point of one quantity can part two of another, so look again between those found.
        for _ in 0..2 {
            let turns = self.turns_between(step, stops, &known);
            if turns.is_empty() {
                return;
            }
            stops.extend(turns.iter().map(|&Turn(_, _, bits)| f64::from_bits(bits)));
            stops.sort_by(f64::total_cmp);
            stops.dedup();
            known.extend(turns);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::Origin;
    use crate::precision::Precision;
    use crate::problem::Schedules;
    use crate::study::Study;

    /// For an oscillator among this many levels, which all turn with it, and of which it crosses ten.
    fn evaluations(events: u32) -> usize {
        let mut text =
            "[system]\nrates = { x = 'v', v = '-x' }\n[initial]\nx = 0.95\n[solver]\nuntil = 7\n".to_owned();
        for k in 0..events {
            text += &format!("[events.e{k}]\ncrossing = 'x - {k}/10'\n");
        }
        let problem = Study::read(&Origin::Text(text), &[], Default::default()).unwrap().problem;
        let inputs = problem.inputs(vec![0]);
        let mut reference = Reference::new(&problem, Precision::F64);
        reference.take_up(&inputs.row(0), Schedules::new(&problem, &inputs).of(0), None);
        while !reference.now.status.has_ended() {
            reference.attempt(f64::INFINITY, None);
        }
        assert!((reference.now.events[5].first - (0.5f64 / 0.95).acos()).abs() < 1e-4);
        assert!(reference.now.events.iter().skip(10).all(|hits| hits.count == 0));
        reference.trace().evaluations
    }

    #[test]
    fn the_work_is_linear_in_the_events() {
        let [few, many] = [20, 160].map(evaluations);
        assert!(many <= 8 * few, "{few}, then {many}");
    }
}
