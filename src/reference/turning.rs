//! Finds where the watched quantities turn inside a step. The work grows in proportion to their number.

use super::Reference;
use super::steps::Step;

/// Whose rate it is.
#[derive(Clone, Copy, PartialEq)]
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

impl Rate {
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
    fn bisect_turns(&mut self, step: &mut Step, low: f64, high: f64, rates: Vec<Rate>, stops: &mut Vec<f64>) {
        let mut pending = vec![(low, high, 0, rates)];
        while let Some((low, high, depth, rates)) = pending.pop() {
            if rates.is_empty() {
                continue;
            }
            if depth == f64::MANTISSA_DIGITS {
                stops.push(high);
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
    }

    /// Adds the points between `stops` at which a rate changes sign, and returns whether there were any.
    pub(super) fn add_turning_points(&mut self, step: &mut Step, stops: &mut Vec<f64>) -> bool {
        let known = stops.clone();
        let mut start = 0.0;
        let mut earlier = self.turning_rates(step, 0.0);
        for &end in &known {
            let later = self.turning_rates(step, end);
            let mut turned = Vec::new();
            for (&(rate, before), &(_, after)) in earlier.iter().zip(&later) {
                if before != 0.0 && rate.has_turned(after) {
                    turned.push(rate);
                }
            }
            self.bisect_turns(step, start, end, turned, stops);
            start = end;
            earlier = later;
        }
        stops.sort_by(f64::total_cmp);
        stops.len() > known.len()
    }
}
