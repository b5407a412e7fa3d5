//! Reductions over time. Integrals ride along as extra components of the state, so they share its method and its error
//! control. Extremes are found by the search inside each step.

use super::clock::{Clock, Instant, ScheduledInstant};
use super::formulas::{Formulas, Point};
use super::host::Results;
use super::registry::Registry;
use crate::expr::Expr;
use crate::kernel::conversion::Double;
use crate::kernel::{Builder, Term, Type, Var};
use crate::problem::{Column, Named, Reduction, Watched};

struct MeasureVariables<'b> {
    /// The measure's name, and the cheapest form of its expression.
    named: Named,
    reduction: Reduction,
    after: Option<ScheduledInstant<'b>>,
    value: Var<'b>,
    /// What an integral has gained lately. Small additions to a large total would be rounded away, and unlike a
    /// compensated sum this survives any optimiser.
    recent: Option<Var<'b>>,
}

impl<'b> MeasureVariables<'b> {
    fn new(registry: &Registry<'b>, k: usize, expr: Expr) -> Self {
        let measure = &registry.problem.measures[k];
        let reduction = measure.reduction;
        let name = |suffix: &str| format!("{}_{suffix}", measure.name);
        let after = measure
            .after
            .map(|_| ScheduledInstant::new(registry, &name("after"), move |s| s.measures_after[k]));
        let value = registry.carried(&name("value"), Type::Real);
        let recent = reduction.is_integral().then(|| registry.carried(&name("recent"), Type::Real));

        let value_field = value.field();
        let recent_field = recent.map(Var::field);
        registry.on_snapshot(move |lane, snapshot| {
            snapshot.measures[k] =
                lane.value(value_field) + recent_field.map_or(0.0, |field| lane.value(field));
        });
        registry.output(Column::Measure(k), move |results| {
            let accumulated = results.field(value_field) + results.optional_field(recent_field);
            results.if_begun(column(results, k, reduction, accumulated))
        });
        Self { named: Named::new(&measure.name, expr), reduction, after, value, recent }
    }
}

/// The result of measure `k` from what it has accumulated, as `Reduction::finish` has it for the reference.
fn column<'c>(
    results: &Results<'_, 'c>,
    k: usize,
    reduction: Reduction,
    accumulated: Double<'c>,
) -> Double<'c> {
    let tie = results.elapsed() * 1e-12;
    let window = || results.elapsed() - results.scheduled(move |s| s.measures_after[k]);
    let mean = || {
        let window = window();
        window.gt(tie).select(accumulated / (results.direction * window), f64::NAN)
    };
    match reduction {
        Reduction::End | Reduction::AtExtreme(_) => accumulated,
        Reduction::Max | Reduction::Integral => window().ge(-tie).select(accumulated, f64::NAN),
        Reduction::Min => window().ge(-tie).select(-accumulated, f64::NAN),
        Reduction::Mean => mean(),
        Reduction::Rms => mean().abs().sqrt(),
    }
}

pub struct Measures<'b> {
    b: &'b Builder,
    clock: &'b Clock<'b>,
    formulas: &'b Formulas<'b>,
    all: Vec<MeasureVariables<'b>>,
}

impl<'b> Measures<'b> {
    /// `exprs` has the cheapest form of each measure's expression.
    pub fn new(
        registry: &Registry<'b>,
        clock: &'b Clock<'b>,
        formulas: &'b Formulas<'b>,
        exprs: &[Expr],
    ) -> Self {
        let all =
            exprs.iter().enumerate().map(|(k, &expr)| MeasureVariables::new(registry, k, expr)).collect();
        Self { b: registry.b, clock, formulas, all }
    }

    /// The times at which measures begin. Steps must land on them.
    pub fn openings(&self) -> impl Iterator<Item = ScheduledInstant<'b>> {
        self.all.iter().filter_map(|measure| measure.after)
    }

    /// Whether nothing is measured but at the end.
    pub fn are_all_at_end(&self) -> bool {
        self.all.iter().all(|measure| measure.reduction == Reduction::End)
    }

    /// Each integral, with the variable for what it has gained lately.
    fn integrals(&self) -> impl Iterator<Item = (&MeasureVariables<'b>, Var<'b>)> {
        self.all.iter().filter_map(|measure| Some((measure, measure.recent?)))
    }

    pub fn integrands(&self) -> Vec<Named> {
        self.integrals().map(|(measure, _)| measure.named.clone()).collect()
    }

    /// The parts of the integrals that steps add to.
    pub fn recent_gains(&self) -> Vec<Term<'b>> {
        self.integrals().map(|(_, recent)| recent.get()).collect()
    }

    /// The rest of each integral.
    pub fn totals(&self) -> Vec<Term<'b>> {
        self.integrals().map(|(measure, _)| measure.value.get()).collect()
    }

    /// Zeroes the integrands whose `after` has not come.
    pub fn gate(&self, integrands: &mut [Term<'b>]) {
        for (integrand, (measure, _)) in integrands.iter_mut().zip(self.integrals()) {
            *integrand = self.clock.is_after(measure.after).select(*integrand, 0.0);
        }
    }

    /// Takes the recent gains from the result of a step, and adds to the totals those that are large enough.
    pub fn advance_to(&self, gains: &[Term<'b>]) {
        for ((measure, recent), &gain) in self.integrals().zip(gains) {
            let total = measure.value.get();
            let is_large = (gain.abs() * 1024.0).gt(total.abs());
            measure.value.set(is_large.select(total + gain, total));
            recent.set(is_large.select(gain.like(0.0), gain));
        }
    }

    /// Keeps `value` as the extreme of measure `k` if it is the first or the largest so far. A value that is not a
    /// number spoils the measure for good, rather than being passed over.
    pub fn note_extreme(&self, k: usize, value: Term<'b>, is_first: Term<'b>, at: &Point<'b>) {
        let best = self.all[k].value;
        let is_better = is_first | value.gt(best.get()) | !value.is_finite();
        best.set(is_better.select(value, best.get()));
        self.b.when(is_better, || {
            self.take_values(Reduction::AtExtreme(k), "at_extreme", "What is kept beside an extreme.", at);
        });
    }

    /// Looks at the extremes between steps: at the start, when an `after` comes, and after a jump. If `may_open`, a
    /// measure that begins now takes its first value.
    pub fn observe_extremes(&self, extremes: &[(usize, Watched)], at: &Point<'b>, may_open: Term<'b>) {
        if extremes.is_empty() {
            return;
        }
        let outputs: Vec<Named> =
            extremes.iter().map(|&(k, watched)| Named::new(&self.all[k].named.name, watched.value)).collect();
        let values =
            self.formulas.evaluate("extremes", "What the measures keep the largest of.", &outputs, at);
        let start = Instant { tick: self.b.int(0), fraction: self.b.real(0.0) };
        for (&(k, _), value) in extremes.iter().zip(values) {
            let now = self.clock.now.get();
            let opening = self.all[k].after.map_or(start, ScheduledInstant::get);
            self.note_extreme(k, value, now.since(opening).le(self.clock.tie()) & may_open, at);
        }
    }

    pub fn observe_end(&self, at: &Point<'b>) {
        self.take_values(Reduction::End, "final_measures", "What is measured where a trajectory ends.", at);
    }

    /// Gives every measure of one kind its expression's value.
    fn take_values(&self, reduction: Reduction, name: &str, purpose: &'static str, at: &Point<'b>) {
        let measures: Vec<_> = self.all.iter().filter(|measure| measure.reduction == reduction).collect();
        if measures.is_empty() {
            return;
        }
        let outputs: Vec<Named> = measures.iter().map(|measure| measure.named.clone()).collect();
        for (measure, value) in measures.iter().zip(self.formulas.evaluate(name, purpose, &outputs, at)) {
            measure.value.set(value);
        }
    }
}
