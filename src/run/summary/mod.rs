//! What a run found, and how far to trust it.

mod choice;
mod equilibria;
mod fit;
mod json;
mod warnings;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use choice::SolverChoice;

use super::plan::Plan;
use super::provenance::Provenance;
use crate::analysis::{ColumnStatistics, Series, Tally, interval};
use crate::document::Recipe;
use crate::error::{Error, Result};
use crate::measurements::Estimate;
use crate::problem::Column;
use crate::report::Report;

/// The share of the trajectories that met an event.
pub struct EventShare {
    pub name: String,
    pub probability: f64,
    /// The 95% interval, if the trajectories are random draws.
    pub interval: Option<[f64; 2]>,
    /// How many trajectories the probability is a share of.
    pub trajectories: u64,
}

/// A conserved quantity's largest change over a trajectory.
pub struct Drift {
    pub name: String,
    /// `None` if no trajectory succeeded.
    pub largest: Option<f64>,
    /// The same as a share of the quantity's scale, which the check finds.
    pub relative: Option<f64>,
}

/// The periodic orbits that have one number of hits.
#[derive(serde::Serialize)]
pub struct OrbitCount {
    pub hits: usize,
    pub orbits: usize,
    pub stable: usize,
    /// The shortest and the longest.
    pub periods: [f64; 2],
}

pub struct Summary {
    pub provenance: Provenance,
    seed: u64,
    pub solver: SolverChoice,
    pub tally: Tally,
    pub statistics: Vec<ColumnStatistics>,
    pub drifts: Vec<Drift>,
    pub events: Vec<EventShare>,
    /// Whether the trajectories are draws from one distribution, so that errors of sampling mean something.
    pub is_sample: bool,
    /// The parameter that orbits were followed along.
    pub followed: Option<String>,
    /// The same for equilibria.
    pub equilibria_followed: Option<String>,
    pub warnings: Vec<String>,
    /// Why some pictures were not written. All other files were.
    pub(super) picture_fault: Option<Error>,
    recipe: Arc<Recipe>,
}

impl Summary {
    pub(super) fn new(plan: &Plan, mut tally: Tally, provenance: Provenance) -> Self {
        let problem = &plan.main.problem;
        tally.finish();
        let statistics = tally.columns();
        let is_sample = problem.ensemble.is_one_population() && tally.counted() > 1;
        let mut drifts = Vec::new();
        for (name, measure) in &problem.conserved {
            let column = statistics.iter().find(|column| column.column == Column::Measure(*measure));
            let largest = column.and_then(|column| Some(column.spread.as_ref()?.max));
            let scales = provenance.check.as_ref().map(|check| &check.accuracy.drift_scales);
            let scale = scales.and_then(|scales| scales.get(&problem.measures[*measure].name));
            let relative = largest.zip(scale).map(|(largest, scale)| largest / scale);
            drifts.push(Drift { name: name.clone(), largest, relative });
        }
        let mut events = Vec::new();
        for (k, event) in problem.events.iter().enumerate() {
            let Some(hits) = tally.hits(k) else { continue };
            let trajectories = tally.exposed(k);
            events.push(EventShare {
                name: event.name.clone(),
                probability: hits as f64 / trajectories as f64,
                interval: (problem.ensemble.is_one_population() && trajectories > 1)
                    .then(|| interval(hits, trajectories, tally.gain(Series::Hit(k)))),
                trajectories,
            });
        }
        Self {
            warnings: warnings::all(plan, &tally, &statistics, &drifts, &provenance),
            provenance,
            seed: problem.ensemble.seed,
            solver: SolverChoice::new(&plan.study),
            tally,
            statistics,
            drifts,
            events,
            is_sample,
            followed: plan
                .report
                .orbits
                .as_ref()
                .and_then(|search| Some(search.follow.as_ref()?.name.clone())),
            equilibria_followed: plan
                .report
                .equilibria
                .as_ref()
                .and_then(|search| Some(search.follow.as_ref()?.name.clone())),
            picture_fault: None,
            recipe: plan.study.recipe.clone(),
        }
    }

    /// In rising order of the hits.
    pub fn orbit_counts(&self) -> Vec<OrbitCount> {
        let Some(table) = self.provenance.finding(Report::ORBITS) else { return Vec::new() };
        let mut counts = BTreeMap::new();
        for ((hits, period), stable) in
            table.numbers("hits").into_iter().zip(table.numbers("period")).zip(table.numbers("stable"))
        {
            let hits = hits as usize;
            let count =
                counts.entry(hits).or_insert(OrbitCount { hits, orbits: 0, stable: 0, periods: [period; 2] });
            count.orbits += 1;
            count.stable += stable as usize;
            count.periods = [count.periods[0].min(period), count.periods[1].max(period)];
        }
        counts.into_values().collect()
    }

    /// What the study's fit found, if it has one.
    pub fn estimate(&self) -> Option<&Estimate> {
        self.provenance.fitted.as_ref().map(|fitted| &*fitted.estimate)
    }

    /// Fails if a picture that was asked for has not been written.
    pub fn require_pictures(&self) -> Result<()> {
        self.picture_fault.clone().map_or(Ok(()), Err)
    }

    /// How far from a tight run's value nine in ten of the check's sample are.
    pub fn solver_error(&self, column: &ColumnStatistics) -> Option<f64> {
        self.provenance.check.as_ref()?.accuracy.errors.get(&column.name).copied()
    }

    /// The standard error of a column's mean, if the trajectories are random draws.
    pub fn standard_error(&self, column: &ColumnStatistics) -> Option<f64> {
        let spread = column.spread.as_ref()?;
        let worth = spread.count as f64 * self.tally.gain(Series::Column(column.column));
        self.is_sample.then_some(spread.sd? / worth.sqrt())
    }
}
