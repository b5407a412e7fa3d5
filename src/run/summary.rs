//! What a run found, and how far to trust it.

use serde_json::{Map, Value, json};

use crate::analysis::{ColumnStatistics, Tally};
use crate::backend::{DeviceInfo, DeviceKind};
use crate::ensemble::{Check, Horizon};
use crate::precision::Precision;
use crate::problem::methods::Method;
use crate::problem::{Column, Measure, Problem, Reduction, Status, Stepping};
use crate::study::Study;

pub struct Seconds {
    pub derive: f64,
    pub compile: f64,
    pub integrate: f64,
    pub check: f64,
    pub write: f64,
}

pub struct Summary {
    pub device: DeviceInfo,
    pub precision: Precision,
    pub method: Method,
    pub tally: Tally,
    pub statistics: Vec<ColumnStatistics>,
    /// Each conserved quantity's largest change over a trajectory, if any succeeded.
    pub drifts: Vec<(String, Option<f64>)>,
    pub check: Check,
    pub seconds: Seconds,
    pub warnings: Vec<String>,
    study: Value,
}

fn remedy(status: Status, is_adaptive: bool) -> &'static str {
    match status {
        Status::Diverged if is_adaptive => {
            "the state overflowed or left a function's domain; end them first with an event, or try `--precision f64`"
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

impl Summary {
    pub fn new(
        study: &Study,
        problem: &Problem,
        (device, precision): (DeviceInfo, Precision),
        mut tally: Tally,
        check: Check,
        seconds: Seconds,
        mut warnings: Vec<String>,
    ) -> Self {
        let (statistics, solver) = (tally.statistics(), &problem.solver);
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
            let missing = tally.succeeded() - column.spread.as_ref().map_or(0, |spread| spread.count);
            if missing > 0 {
                let early = if problem.measures[k].reduction == Reduction::End {
                    ""
                } else {
                    ", or they ended before it began"
                };
                warnings.push(format!(
                    "`{}` is empty for {missing} trajectories: it is not a number there{early}",
                    column.name
                ));
            }
        }
        if matches!(solver.stepping, Stepping::Adaptive { max_dt: None, .. }) && problem.switches().has_others
        {
            let risk = "the equations or an integrand hold a condition, and a step can pass over a brief spell of it";
            warnings.push(format!("{risk}: set `max_dt` to a fraction of the shortest spell"));
        }
        if let Method::Symplectic(method) = solver.method {
            if problem.has_impacts() {
                warnings.push(format!(
                    "impacts or a controller's samples change the state, so {} is not symplectic here",
                    method.name
                ));
            } else if !problem.system.constraints.is_empty() {
                warnings.push(format!(
                    "constraints are held by projection, so {} is not symplectic here",
                    method.name
                ));
            } else if !problem.folded_system().is_hamiltonian(&problem.graph) {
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
        Self {
            drifts: problem.conserved.iter().map(drift).collect(),
            device,
            precision,
            method: solver.method,
            tally,
            statistics,
            check,
            seconds,
            warnings,
            study: study.as_run.clone(),
        }
    }

    pub fn to_json(&self) -> Value {
        let (check, seconds, tally) = (&self.check, &self.seconds, &self.tally);
        let column = |column: &ColumnStatistics| {
            let spread = column.spread.as_ref();
            let count = spread.map_or(0, |spread| spread.count);
            let statistics = json!({
                "count": count,
                "left_out": tally.trajectories() - count,
                "mean": spread.map(|spread| spread.mean),
                "sd": spread.and_then(|spread| spread.sd),
                "min": spread.map(|spread| spread.min),
                "median": column.median.map(|(median, _)| median),
                "median_error": column.median.map(|(_, error)| error),
                "max": spread.map(|spread| spread.max),
            });
            (column.name.clone(), statistics)
        };
        let kind = match self.device.kind {
            DeviceKind::Gpu => "gpu",
            DeviceKind::Cpu => "cpu",
            DeviceKind::Reference => "reference",
        };
        json!({
            "version": env!("CARGO_PKG_VERSION"),
            "devices": [{ "name": self.device.name, "kind": kind, "software": self.device.software, "driver": self.device.driver }],
            "precision": self.precision.name(),
            "method": self.method.name(),
            "trajectories": tally.trajectories(),
            "steps": tally.steps,
            "rejected_steps": tally.rejected,
            "status": Status::ENDS.iter().map(|&status| (status.name().to_owned(), tally.count(status).into())).collect::<Map<_, _>>(),
            "seconds": {
                "derive": seconds.derive,
                "compile": seconds.compile,
                "integrate": seconds.integrate,
                "check": seconds.check,
                "write": seconds.write,
            },
            "check": {
                "agrees": check.disagreement.is_none(),
                "disagreement": check.disagreement,
                "trajectories": check.trajectories,
                "stretches": check.stretches,
                "skipped": check.skipped,
                "horizon": check.horizon.map(Horizon::time),
                "horizon_is_lower_bound": matches!(check.horizon, Some(Horizon::AtLeast(_))),
            },
            "drift": self.drifts.iter().map(|(name, drift)| (name.clone(), json!(drift))).collect::<Map<_, _>>(),
            "statistics": self.statistics.iter().map(column).collect::<Map<_, _>>(),
            "warnings": self.warnings,
            "study": self.study,
        })
    }
}
