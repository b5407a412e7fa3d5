//! Reductions over time. Integrals ride along as extra components of the state, so they share its
//! method and its error control. Extremes are found by the search inside each step.

use super::clock::{Feeds, Stored};
use super::formulas::Point;
use super::trajectory::Trajectory;
use crate::kernel::{Builder, Storage, Term, Type, Var};
use crate::problem::{Problem, Reduction};

pub struct MeasureVariables<'b> {
    pub after: Option<Stored<'b>>,
    pub value: Var<'b>,
    /// What an integral has gained lately. Small additions to a large total would be rounded
    /// away, and unlike a compensated sum this survives any optimiser.
    pub recent: Option<Var<'b>>,
}

impl<'b> MeasureVariables<'b> {
    pub fn new(b: &'b Builder, problem: &Problem, feeds: &Feeds<'b>, k: usize) -> Self {
        let measure = &problem.measures[k];
        let carried =
            |suffix: &str| b.variable(&format!("{}_{suffix}", measure.name), Type::Real, Storage::Carried);
        Self {
            after: measure
                .after
                .map(|_| feeds.instant(&format!("{}_after", measure.name), move |s| s.measures_after[k])),
            value: carried("value"),
            recent: measure.reduction.is_integral().then(|| carried("recent")),
        }
    }
}

impl<'b> Trajectory<'b> {
    fn integrals(&self) -> impl Iterator<Item = (&MeasureVariables<'b>, Var<'b>)> {
        self.measures.iter().filter_map(|measure| Some((measure, measure.recent?)))
    }

    pub fn has_begun(&self, after: Option<Stored<'b>>) -> Term<'b> {
        after.map_or(self.b.truth(true), |after| self.has_reached(after.get()))
    }

    /// The state and the integrals, from which a step sets out.
    pub fn origin(&self) -> Vec<Term<'b>> {
        self.current().into_iter().chain(self.integrals().map(|(_, recent)| recent.get())).collect()
    }

    /// What each component of the origin leaves out of its true size.
    pub fn integral_totals(&self) -> Vec<Term<'b>> {
        let totals = self.integrals().map(|(measure, _)| measure.value.get());
        self.state.iter().map(|_| self.b.real(0.0)).chain(totals).collect()
    }

    /// Zeroes the integrands whose time has not come. Steps land on those times.
    pub fn gated(&self, mut rates: Vec<Term<'b>>) -> Vec<Term<'b>> {
        for (rate, (measure, _)) in rates[self.state.len()..].iter_mut().zip(self.integrals()) {
            *rate = self.has_begun(measure.after).select(*rate, 0.0);
        }
        rates
    }

    pub fn commit_integrals(&self, y: &[Term<'b>]) {
        for ((measure, recent), &gained) in self.integrals().zip(&y[self.state.len()..]) {
            let total = measure.value.get();
            let is_large = (gained.abs() * 1024.0).gt(total.abs());
            measure.value.set(is_large.select(total + gained, total));
            recent.set(is_large.select(gained.like(0.0), gained));
        }
    }

    /// A value that is not a number spoils the measure for good, rather than being passed over.
    pub fn note_extreme(&self, k: usize, value: Term<'b>, is_first: Term<'b>, at: &Point<'b>) {
        let best = self.measures[k].value;
        let is_better = is_first | value.gt(best.get()) | !value.is_finite();
        best.set(is_better.select(value, best.get()));
        let followers = || {
            self.problem.measures.iter().enumerate().filter(|(_, m)| m.reduction == Reduction::AtExtreme(k))
        };
        let outputs: Vec<_> =
            followers().map(|(i, measure)| (measure.name.clone(), self.measured[i])).collect();
        if !outputs.is_empty() {
            self.b.when(is_better, || {
                let values = self.evaluate(("at_extreme", "What is kept beside an extreme."), &outputs, at);
                followers().zip(values).for_each(|((i, _), value)| self.measures[i].value.set(value));
            });
        }
    }

    /// Looks at the extremes between steps: at the start, when a window opens, and after a jump.
    pub fn observe_extremes(&self, at: &Point<'b>, may_open: bool) {
        let extremes = &self.watchlist.extremes;
        if extremes.is_empty() {
            return;
        }
        let outputs: Vec<_> = extremes
            .iter()
            .map(|(k, watched)| (self.problem.measures[*k].name.clone(), watched.value))
            .collect();
        let values = self.evaluate(("extremes", "What the measures keep the largest of."), &outputs, at);
        for (&(k, _), value) in extremes.iter().zip(values) {
            let (now, zero) = (self.now.get(), self.b.int(0));
            let opening = self.measures[k]
                .after
                .map_or(super::clock::Instant { tick: zero, fraction: self.b.real(0.0) }, Stored::get);
            self.note_extreme(k, value, now.since(opening).le(self.tie()) & may_open, at);
        }
    }

    pub fn measure_at_end(&self) {
        let ends = || {
            self.problem
                .measures
                .iter()
                .enumerate()
                .filter(|(_, measure)| measure.reduction == Reduction::End)
        };
        let outputs: Vec<_> = ends().map(|(k, measure)| (measure.name.clone(), self.measured[k])).collect();
        if !outputs.is_empty() {
            let values = self.evaluate(
                ("final_measures", "What is measured where a trajectory ends."),
                &outputs,
                &self.here(),
            );
            ends().zip(values).for_each(|((k, _), value)| self.measures[k].value.set(value));
        }
    }
}
