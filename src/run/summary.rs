//! What a run found, and how far to trust it.

use serde_json::{Map, Value, json};

use crate::analysis::{ColumnStatistics, PERCENTILES, Tally, interval};
use crate::check::{Check, Convergence, Horizon};
use crate::ensemble::{Maker, Shard};
use crate::precision::Precision;
use crate::problem::methods::Method;
use crate::problem::{Column, Measure, Problem, Reduction, Status, Stepping};
use crate::study::Study;

#[derive(Clone, Default, serde::Serialize)]
pub struct Seconds {
    pub derive: f64,
    pub compile: f64,
    pub integrate: f64,
    pub check: f64,
    pub write: f64,
}

/// What made a pass's chunks, and what is known of them.
#[derive(Clone)]
pub struct Provenance {
    pub makers: Vec<Maker>,
    pub precision: Precision,
    /// `None` if nothing was checked.
    pub check: Option<Check>,
    pub is_partly_checked: bool,
    /// Whether some of the steps were taken before, so that `seconds` gives no speed.
    pub is_resumed: bool,
    pub seconds: Seconds,
    pub shard: Shard,
    /// The trajectories whose statistics a GPU made.
    pub reduced_on_device: u64,
    /// The first and the last index of each stretch that a folder lacks.
    pub missing: Vec<[u64; 2]>,
    pub warnings: Vec<String>,
}

impl Provenance {
    pub fn disagreement(&self) -> Option<String> {
        let how = self.check.as_ref()?.disagreement.as_ref()?;
        Some(format!(
            "the device disagrees with the reference, so do not trust these results. In {how}. Try another `--device`, or a smaller `dt` or `max_dt`"
        ))
    }
}

pub struct Summary {
    pub provenance: Provenance,
    seed: u64,
    pub method: Method,
    pub tally: Tally,
    pub statistics: Vec<ColumnStatistics>,
    /// Each conserved quantity's largest change over a trajectory, if any succeeded.
    pub drifts: Vec<(String, Option<f64>)>,
    /// Each event's name, the share of trajectories that it hit and, for random draws, its interval.
    pub events: Vec<(String, f64, Option<[f64; 2]>)>,
    /// Whether the trajectories are draws from one distribution, so that errors of sampling mean something.
    pub is_sample: bool,
    /// How many trajectories were rerun more tightly, and what that showed.
    pub convergence: Option<(usize, Vec<Convergence>)>,
    pub warnings: Vec<String>,
    study: Value,
}

fn remedy(status: Status, is_adaptive: bool) -> &'static str {
    match status {
        Status::Diverged if is_adaptive => {
            "the state overflowed or left a function's domain; end them first with an event; f64 has the widest range"
        }
        Status::Diverged => {
            "the state overflowed or left a function's domain; try a smaller `dt`, or end them first with an event"
        }
        Status::Singular => {
            "the mass matrix is singular there; start away from that pose, or choose other coordinates"
        }
        Status::Stalled if is_adaptive => {
            "the step vanished, `max_steps` ran out or impacts chattered; raise `max_steps`, smooth a force that jumps (tanh for sign), or stop at the chatter"
        }
        Status::Stalled => {
            "`max_steps` ran out, an implicit solve failed or impacts chattered; raise `max_steps`, lower `dt`, or stop at the chatter"
        }
        _ => "there is no such start",
    }
}

/// JSON's readers take whole numbers only up to 64 bits.
fn count(whole: u128) -> Value {
    u64::try_from(whole).map_or_else(|_| json!(whole as f64), Value::from)
}

impl Summary {
    pub fn new(study: &Study, problem: &Problem, mut tally: Tally, provenance: Provenance) -> Self {
        let mut warnings = Vec::new();
        // Each pass of a run may tell of a fallback, and so do the parts of a folder.
        let fallbacks = provenance.makers.iter().filter_map(|maker| maker.fallback.as_ref());
        for warning in fallbacks.chain(&provenance.warnings) {
            if !warnings.contains(warning) {
                warnings.push(warning.clone());
            }
        }
        let (statistics, solver) = (tally.columns(), &problem.solver);
        for status in Status::ENDS.into_iter().filter(|status| status.has_failed()) {
            if let Some(first) = tally.first(status) {
                let cause = (status == Status::Infeasible).then(|| problem.why_infeasible(first)).flatten();
                let why = cause.unwrap_or(remedy(status, solver.is_adaptive()).to_owned());
                let (count, all) = (tally.count(status), tally.trajectories());
                warnings.push(format!(
                    "{count} of {all} trajectories ended as {}, the first at index {first}: {why}",
                    status.name()
                ));
            }
        }
        for column in &statistics {
            let Column::Measure(k) = column.column else { continue };
            let worst = column.spread.as_ref().map_or(0.0, |spread| spread.max);
            if column.name == Measure::TARGET_ERROR && worst > 0.01 {
                warnings.push(format!(
                    "the motion ends up to {worst:.2e} from its target, so the torques are not the target's: \
                     give the target a continuous velocity, remove any `limit` or `period`, or lower `dt`"
                ));
            }
            let missing = tally.counted() - column.spread.as_ref().map_or(0, |spread| spread.count);
            if missing > 0 {
                let early = if problem.measures[k].reduction == Reduction::End {
                    ""
                } else {
                    ", or they ended before it began"
                };
                warnings.push(format!(
                    "`{}` is empty for {missing} trajectories: it is not a finite number there{early}",
                    column.name
                ));
            }
        }
        if matches!(solver.stepping, Stepping::Adaptive { max_dt: None, .. }) && problem.switches().has_others
        {
            let risk = "the equations or an integrand hold a condition, and a step can pass over a brief spell of it";
            warnings.push(format!("{risk}: set `max_dt` to a fraction of the shortest spell"));
        }
        // Shear carries a tangent's rounding errors along the orbit, where they grow faster than it does.
        let has_megno =
            problem.postprocessing.formulas.iter().any(|&(k, _)| problem.measures[k].name == "megno");
        if has_megno
            && provenance.precision == Precision::F32
            && tally.steps() > 250_000 * u128::from(tally.trajectories())
        {
            warnings.push("over this many steps, rounding in f32 raises `megno` on regular orbits: use `--precision f64`".to_owned());
        }
        if let Method::Symplectic(method) = solver.method {
            if study.bare.has_impacts() {
                warnings.push(format!(
                    "impacts or a controller's samples change the state, so {} is not symplectic here",
                    method.name
                ));
            } else if !problem.ode.system().constraints.is_empty() {
                warnings.push(format!(
                    "constraints are held by projection, so {} is not symplectic here",
                    method.name
                ));
            } else if !study.bare.folded_system().is_hamiltonian(&problem.graph) {
                warnings.push(format!(
                    "the system has forces or rates outside its Lagrangian, so {} is not symplectic here",
                    method.name
                ));
            }
        }
        let drift = |(name, k): &(String, usize)| {
            let column = statistics.iter().find(|column| column.column == Column::Measure(*k));
            (name.clone(), column.and_then(|column| Some(column.spread.as_ref()?.max)))
        };
        let is_sample = problem.ensemble.is_one_population() && tally.counted() > 1;
        let events = problem
            .events
            .iter()
            .zip((0..).map(|k| tally.hits(k)))
            .filter(|(event, _)| event.role.is_reported());
        let events = events.map(|(event, hit)| {
            (
                event.name.clone(),
                hit as f64 / tally.counted() as f64,
                is_sample.then(|| interval(hit, tally.counted())),
            )
        });
        for sums in tally.sobol.iter().filter(|sums| sums.left_out > 0) {
            let (name, count) = (&sums.name, sums.left_out);
            warnings.push(format!("the Sobol indices of `{name}` leave out {count} samples in which a row failed or has no value, which biases them"));
        }
        Self {
            events: events.collect(),
            is_sample,
            convergence: None,
            drifts: problem.conserved.iter().map(drift).collect(),
            provenance,
            seed: problem.ensemble.seed,
            method: solver.method,
            tally,
            statistics,
            warnings,
            study: study.recipe.study.clone(),
        }
    }

    pub fn to_json(&self) -> Value {
        let (provenance, tally, check) = (&self.provenance, &self.tally, self.provenance.check.as_ref());
        let column = |column: &ColumnStatistics| {
            let spread = column.spread.as_ref();
            let count = spread.map_or(0, |spread| spread.count);
            let statistics = json!({
                "count": count,
                "left_out": tally.trajectories() - count,
                "left_out_because": {
                    "failed": tally.independent() - tally.counted(),
                    "empty": tally.counted() - count,
                    "dependent": tally.trajectories() - tally.independent(),
                },
                "standard_error": spread.and_then(|spread| spread.sd).filter(|_| self.is_sample).map(|sd| sd / (count as f64).sqrt()),
                "percentiles": PERCENTILES.iter().zip(column.percentiles).map(|(percent, found)| (percent.to_string(), json!(found.map(|(value, _)| value)))).collect::<Map<_, _>>(),
                "percentile_error": column.percentiles.iter().flatten().map(|&(_, error)| error).reduce(f64::max),
                "mean": spread.map(|spread| spread.mean),
                "sd": spread.and_then(|spread| spread.sd),
                "min": spread.map(|spread| spread.min),
                "median": column.median.map(|(median, _)| median),
                "median_error": column.median.map(|(_, error)| error),
                "max": spread.map(|spread| spread.max),
            });
            (column.name.clone(), statistics)
        };
        let event = |(name, probability, interval): &(String, f64, Option<[f64; 2]>)| {
            (
                name.clone(),
                json!({ "probability": probability, "interval": interval, "trajectories": tally.counted() }),
            )
        };
        let sobol = tally.sobol.iter().map(|sums| {
            let inputs = sums.indices().into_iter().map(|input| {
                let [first, total] = [input.first, input.total].map(|share| [share.value - share.reach, share.value + share.reach]);
                let indices = json!({ "first": input.first.value, "total": input.total.value, "first_interval": first, "total_interval": total, "samples": sums.samples, "left_out": sums.left_out });
                (input.input, indices)
            });
            (sums.name.clone(), Value::Object(inputs.collect()))
        });
        let verdict = |column: &Convergence| {
            let found = json!({ "values": column.of_values(), "distribution": column.of_distribution(), "agreeing": column.agreeing, "distance": column.distance, "allowed_distance": column.allowed_distance });
            (column.name.clone(), found)
        };
        let convergence = self.convergence.as_ref().map(|(count, columns)| json!({ "trajectories": count, "columns": columns.iter().map(verdict).collect::<Map<_, _>>() }));
        let (horizon, disagreement) =
            (check.and_then(|check| check.horizon), check.and_then(|check| check.disagreement.as_ref()));
        json!({
            "version": env!("CARGO_PKG_VERSION"),
            "devices": provenance.makers.iter().map(|maker| &maker.device).collect::<Vec<_>>(),
            "precision": provenance.precision.name(),
            "seed": self.seed,
            "shard": provenance.shard,
            "resumed": provenance.is_resumed,
            "missing": provenance.missing,
            "method": self.method.name(),
            "trajectories": tally.trajectories(),
            "steps": count(tally.steps()),
            "rejected_steps": count(tally.rejected()),
            "reduced_on_device": provenance.reduced_on_device,
            "status": Status::ENDS.iter().map(|&status| (status.name().to_owned(), tally.count(status).into())).collect::<Map<_, _>>(),
            "seconds": provenance.seconds,
            "check": {
                "agrees": check.filter(|_| disagreement.is_some() || !provenance.is_partly_checked).map(|_| disagreement.is_none()),
                "disagreement": disagreement,
                "trajectories": check.map_or(0, |check| check.trajectories),
                "stretches": check.map_or(0, |check| check.stretches),
                "skipped": check.map_or(0, |check| check.skipped),
                "horizon": horizon.map(Horizon::time),
                "horizon_is_lower_bound": matches!(horizon, Some(Horizon::AtLeast(_))),
            },
            "drift": self.drifts.iter().map(|(name, drift)| (name.clone(), json!(drift))).collect::<Map<_, _>>(),
            "statistics": self.statistics.iter().map(column).collect::<Map<_, _>>(),
            "events": self.events.iter().map(event).collect::<Map<_, _>>(),
            "sobol": sobol.collect::<Map<_, _>>(),
            "convergence": convergence,
            "warnings": self.warnings,
            "study": self.study,
        })
    }
}
