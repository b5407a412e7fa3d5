//! What a run found, and how far to trust it.

mod json;
mod warnings;

use serde_json::Value;

use super::plan::Plan;
use super::provenance::Provenance;
use crate::analysis::{ColumnStatistics, Tally, interval};
use crate::problem::Column;
use crate::problem::methods::Method;

/// The share of the trajectories that met an event.
pub struct EventShare {
    pub name: String,
    pub probability: f64,
    /// The 95% interval, if the trajectories are random draws.
    pub interval: Option<[f64; 2]>,
    /// How many trajectories the probability is a share of.
    pub trajectories: u64,
}

pub struct Summary {
    pub provenance: Provenance,
    seed: u64,
    pub method: Method,
    pub tally: Tally,
    pub statistics: Vec<ColumnStatistics>,
    /// Each conserved quantity's largest change over a trajectory, if any succeeded.
    pub drifts: Vec<(String, Option<f64>)>,
    pub events: Vec<EventShare>,
    /// Whether the trajectories are draws from one distribution, so that errors of sampling mean something.
    pub is_sample: bool,
    pub warnings: Vec<String>,
    study: Value,
}

impl Summary {
    pub(super) fn new(plan: &Plan, mut tally: Tally, provenance: Provenance) -> Self {
        let problem = &plan.main.problem;
        let statistics = tally.columns();
        let is_sample = problem.ensemble.is_one_population() && tally.counted() > 1;
        let mut drifts = Vec::new();
        for (name, measure) in &problem.conserved {
            let column = statistics.iter().find(|column| column.column == Column::Measure(*measure));
            drifts.push((name.clone(), column.and_then(|column| Some(column.spread.as_ref()?.max))));
        }
        let mut events = Vec::new();
        for (k, event) in problem.events.iter().enumerate() {
            let Some(hits) = tally.hits(k) else { continue };
            let trajectories = tally.exposed(k);
            events.push(EventShare {
                name: event.name.clone(),
                probability: hits as f64 / trajectories as f64,
                interval: (problem.ensemble.is_one_population() && trajectories > 1)
                    .then(|| interval(hits, trajectories)),
                trajectories,
            });
        }
        Self {
            warnings: warnings::all(plan, &tally, &statistics, &provenance),
            provenance,
            seed: problem.ensemble.seed,
            method: problem.solver.method,
            tally,
            statistics,
            drifts,
            events,
            is_sample,
            study: plan.study.recipe.study.clone(),
        }
    }

    /// The standard error of a column's mean, if the trajectories are random draws.
    pub fn standard_error(&self, column: &ColumnStatistics) -> Option<f64> {
        let spread = column.spread.as_ref()?;
        self.is_sample.then_some(spread.sd? / (spread.count as f64).sqrt())
    }
}
