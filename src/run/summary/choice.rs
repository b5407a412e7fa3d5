//! The solver settings that a run had, and which of them were chosen for it.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::precision::Precision;
use crate::problem::Stepping;
use crate::study::Study;

#[derive(Serialize)]
pub struct SolverChoice {
    pub method: &'static str,
    /// These three are `None` for a fixed step.
    pub rtol: Option<f64>,
    /// For each of the system's own components.
    atol: Option<Map<String, Value>>,
    max_steps: Option<u32>,
    pub angles: Vec<String>,
    /// The keys of `[solver]` that the pilot chose.
    pub chosen: Vec<&'static str>,
    pub reason: Option<String>,
    /// The reference computes in f64, whatever this is.
    #[serde(skip)]
    pub precision: Precision,
    /// `None` if it varies.
    #[serde(skip)]
    pub start: Option<f64>,
}

impl SolverChoice {
    pub fn new(study: &Study) -> Self {
        let solver = &study.problem.solver;
        let names = study.problem.state_names();
        let rtol = match solver.stepping {
            Stepping::Adaptive { rtol, .. } => Some(rtol),
            Stepping::Fixed { .. } => None,
        };
        let atol =
            study.problem.ode.layout().own().map(|k| (names[k].clone(), solver.absolute_tolerance(k).into()));
        let reason = study
            .settings
            .as_ref()
            .map(|settings| settings.reason.clone())
            .filter(|reason| !reason.is_empty());
        let left_out = study.left_out;
        let keys = [
            ("precision", left_out.precision),
            ("method", left_out.method),
            ("rtol", left_out.rtol),
            ("atol", left_out.atol),
            ("max_steps", left_out.max_steps),
            ("angles", left_out.angles && !solver.angles.is_empty()),
        ];
        let chosen =
            keys.into_iter().filter(|&(_, is_chosen)| is_chosen && reason.is_some()).map(|(key, _)| key);
        Self {
            method: solver.method.name(),
            rtol,
            atol: rtol.map(|_| atol.collect()),
            max_steps: rtol.map(|_| solver.max_accepted()),
            angles: solver.angles.iter().map(|&k| names[k].clone()).collect(),
            chosen: chosen.collect(),
            reason,
            precision: solver.precision,
            start: study.problem.graph.value(study.problem.fold(solver.start)),
        }
    }
}
