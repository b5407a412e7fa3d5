//! The summary as a `.json` output holds it. `docs/results.md` lists the keys.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::Summary;
use crate::analysis::{ColumnStatistics, PERCENTILES, SobolSums};
use crate::attractors::Attractors;
use crate::check::{Check, Convergence, Horizon};
use crate::problem::Status;
use crate::rare::Estimate;
use crate::report::Report;
use crate::run::stale::SideTables;

/// A sweep may have millions, which belong in the table.
const MAX_LISTED_ATTRACTORS: usize = 1000;

/// JSON's readers take whole numbers only up to 64 bits.
fn large_count(count: u128) -> Value {
    u64::try_from(count).map_or_else(|_| json!(count as f64), Value::from)
}

pub(super) fn object<K: ToString>(entries: impl IntoIterator<Item = (K, Value)>) -> Value {
    Value::Object(entries.into_iter().map(|(key, value)| (key.to_string(), value)).collect())
}

fn sobol_indices(sums: &SobolSums) -> Value {
    let mut inputs = Map::new();
    for indices in sums.indices() {
        let entry = json!({
            "first": indices.first.value,
            "total": indices.total.value,
            "first_interval": indices.first.interval(),
            "total_interval": indices.total.interval(),
            "samples": sums.samples,
            "left_out": sums.left_out,
        });
        inputs.insert(indices.input, entry);
    }
    Value::Object(inputs)
}

fn convergence(convergence: &Convergence) -> Value {
    let mut columns = Map::new();
    for column in &convergence.columns {
        let entry = json!({
            "values": column.values_have_converged(),
            "distribution": column.distribution_has_converged(),
            "agreeing": column.agreeing,
            "distance": column.distance,
            "allowed_distance": column.allowed_distance,
        });
        columns.insert(column.name.clone(), entry);
    }
    json!({ "trajectories": convergence.trajectories, "columns": columns })
}

fn rare(estimate: &Estimate) -> Value {
    json!({
        "when": estimate.when,
        "probability": estimate.probability,
        "is_upper_bound": estimate.is_upper_bound,
        "interval": estimate.interval,
        "trajectories": estimate.trajectories,
        "levels": estimate.levels,
        "failed": estimate.failed,
        "infeasible": estimate.infeasible,
        "empty": estimate.empty,
        "precision": estimate.precision.name(),
        "tail_agrees": estimate.tail_agrees,
    })
}

fn attractors(attractors: &Attractors) -> Value {
    let mut found = Vec::new();
    for attractor in attractors.all.iter().take(MAX_LISTED_ATTRACTORS) {
        found.push(json!({
            "parameters": object(attractors.swept_names.iter().zip(attractor.swept.iter().map(|&value| json!(value)))),
            "attractor": attractor.number,
            "kind": attractor.kind.name(),
            "period": attractor.period,
            "fraction": attractor.fraction,
            "fraction_error": attractor.fraction_error,
        }));
    }
    json!({ "count": attractors.all.len(), "unsettled": attractors.unsettled, "stopped": attractors.stopped, "labels": attractors.label_check, "found": found })
}

impl Summary {
    pub fn to_json(&self) -> Value {
        let mut whole = self.findings();
        whole["study"] = self.recipe.study.clone();
        whole
    }

    /// The same as text. It does not copy the study, which may list a million numbers.
    pub fn to_json_text(&self) -> String {
        self.to_json_text_with(&SideTables::default())
    }

    /// As the provenance of a CSV file.
    pub(in crate::run) fn to_json_text_with(&self, side_tables: &SideTables) -> String {
        #[derive(Serialize)]
        struct Whole<'a> {
            #[serde(flatten)]
            findings: Value,
            #[serde(flatten)]
            side_tables: &'a SideTables,
            study: &'a Value,
        }
        let whole = Whole { findings: self.findings(), side_tables, study: &self.recipe.study };
        serde_json::to_string_pretty(&whole).expect("all keys are strings")
    }

    /// All but the study.
    fn findings(&self) -> Value {
        let Self { provenance, tally, .. } = self;
        json!({
            "version": env!("CARGO_PKG_VERSION"),
            "devices": provenance.stamps.iter().map(|stamp| &stamp.device).collect::<Vec<_>>(),
            "precision": provenance.precision.name(),
            "seed": self.seed,
            "shard": provenance.shard,
            "resumed": provenance.is_resumed,
            "missing": provenance.missing,
            "method": self.solver.method,
            "solver": self.solver,
            "trajectories": tally.trajectories(),
            "steps": large_count(tally.steps()),
            "rejected_steps": large_count(tally.rejected()),
            "reduced_on_device": provenance.reduced_on_device,
            "status": object(Status::ENDS.map(|status| (status.name(), tally.count(status).into()))),
            "seconds": provenance.seconds,
            "check": self.check_json(),
            "drift": object(self.drifts.iter().map(|drift| (&drift.name, json!(drift.largest)))),
            "relative_drift": object(self.drifts.iter().map(|drift| (&drift.name, json!(drift.relative)))),
            "statistics": object(self.statistics.iter().map(|column| (&column.name, self.column_json(column)))),
            "events": self.events_json(),
            "sobol": object(tally.sobol.iter().map(|sums| (&sums.name, sobol_indices(sums)))),
            "rare": provenance.rare.as_deref().map(rare),
            "orbits": provenance.finding(Report::ORBITS).map(|_| self.orbit_counts()),
            "attractors": provenance.attractors.as_deref().map(attractors),
            "basins": provenance.attractors.as_ref().and_then(|attractors| attractors.basins),
            "equilibria": self.equilibria(),
            "fit": self.estimate().map(super::fit::to_json),
            "convergence": provenance.convergence.as_ref().map(convergence),
            "warnings": self.warnings,
        })
    }

    fn check_json(&self) -> Value {
        let check = self.provenance.check.as_ref();
        let horizon = check.and_then(|check| check.accuracy.horizon);
        let disagreement = check.and_then(|check| check.disagreement.as_ref());
        let agrees = if disagreement.is_some() {
            Some(false)
        } else if check.is_none_or(Check::is_inconclusive) || self.provenance.is_partly_checked {
            None
        } else {
            Some(true)
        };
        json!({
            "agrees": agrees,
            "disagreement": disagreement,
            "trajectories": check.map_or(0, |check| check.trajectories),
            "stretches": check.map_or(0, |check| check.stretches),
            "skipped": check.map_or(0, |check| check.skipped),
            "errors": check.map(|check| &check.accuracy.errors),
            "horizon": horizon.map(Horizon::time),
            "horizon_is_lower_bound": matches!(horizon, Some(Horizon::AtLeast(_))),
        })
    }

    fn column_json(&self, column: &ColumnStatistics) -> Value {
        let tally = &self.tally;
        let spread = column.spread.as_ref();
        let percentiles = column.percentiles.map(|found| json!(found.map(|(value, _)| value)));
        json!({
            "count": column.count(),
            "left_out": tally.trajectories() - column.count(),
            "left_out_because": {
                "failed": tally.independent() - tally.counted_in(column.column),
                "empty": tally.counted_in(column.column) - column.count(),
                "dependent": tally.trajectories() - tally.independent(),
            },
            "standard_error": self.standard_error(column),
            "percentiles": object(PERCENTILES.into_iter().zip(percentiles)),
            "percentile_error": column.percentiles.iter().flatten().map(|&(_, error)| error).reduce(f64::max),
            "mean": spread.map(|spread| spread.mean),
            "sd": spread.and_then(|spread| spread.sd),
            "min": spread.map(|spread| spread.min),
            "median": column.median.map(|(median, _)| median),
            "median_error": column.median.map(|(_, error)| error),
            "max": spread.map(|spread| spread.max),
        })
    }

    fn events_json(&self) -> Value {
        let mut events = Map::new();
        for event in &self.events {
            let entry = json!({
                "probability": event.probability,
                "interval": event.interval,
                "trajectories": event.trajectories,
            });
            events.insert(event.name.clone(), entry);
        }
        Value::Object(events)
    }
}
