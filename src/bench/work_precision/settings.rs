//! The solver settings that a study is tried with, each as the flags that would give it to `run`.

use serde_json::Value;

use crate::document::Override;
use crate::error::Result;
use crate::precision::Precision;
use crate::problem::methods::Method;
use crate::study::Study;

const LOOSEST_RTOL: f64 = 1e-3;
/// Rounded to one digit, a quotient by this turns 10 into 3, and 3 into 1.
const HALF_DECADE: f64 = 3.1;
/// The keys that one kind of step has and the other refuses, and those that are to follow `rtol`.
const NOT_FOR_ADAPTIVE: [&str; 2] = ["dt", "atol"];
const NOT_FOR_FIXED: [&str; 4] = ["rtol", "atol", "max_dt", "max_steps"];

#[derive(Clone, Copy)]
pub enum Accuracy {
    Rtol(f64),
    /// Over the whole run.
    Steps(u64),
}

#[derive(Clone, Copy)]
pub struct Setting {
    pub method: Method,
    pub precision: Precision,
    pub accuracy: Accuracy,
}

fn one_digit(value: f64) -> f64 {
    format!("{value:.0e}").parse().unwrap_or(value)
}

/// A key of `[solver]` as it would stand in an expression.
fn written(study: &Study, key: &str) -> Option<String> {
    match study.recipe.study["solver"].get(key)? {
        Value::String(text) => Some(format!("({})", text.split_whitespace().collect::<Vec<_>>().join(" "))),
        number => Some(number.to_string()),
    }
}

impl Setting {
    /// `steps` is about as few as could follow the motion.
    pub fn loosest(method: Method, precision: Precision, steps: u64) -> Self {
        let accuracy = match method.error_power() {
            Some(_) => Accuracy::Rtol(LOOSEST_RTOL),
            None => Accuracy::Steps(steps.next_power_of_two()),
        };
        Self { method, precision, accuracy }
    }

    /// With twice the steps, or the next tolerance of 1e-3, 3e-4, 1e-4 and so on. `None` past what the precision reaches.
    pub fn tighter(self) -> Option<Self> {
        let accuracy = match self.accuracy {
            Accuracy::Steps(steps) => Accuracy::Steps(2 * steps),
            Accuracy::Rtol(rtol) => Accuracy::Rtol(
                Some(one_digit(rtol / HALF_DECADE)).filter(|&rtol| self.precision.reaches(rtol))?,
            ),
        };
        Some(Self { accuracy, ..self })
    }

    fn overrides(self, study: &Study) -> Vec<Override> {
        let (refused, own) = match self.accuracy {
            Accuracy::Rtol(rtol) => (&NOT_FOR_ADAPTIVE[..], format!("rtol={rtol:e}")),
            Accuracy::Steps(steps) => {
                let until = written(study, "until").unwrap_or_default();
                let start = written(study, "start").unwrap_or("0".to_owned());
                let problem = &study.problem;
                let length = problem.graph.sub(problem.solver.until, problem.solver.start);
                let dt = match problem.graph.value(problem.fold(length)) {
                    Some(length) => format!("{:e}", length.abs() / steps as f64),
                    None => format!("abs({until} - {start})/{steps}"),
                };
                (&NOT_FOR_FIXED[..], format!("dt={dt}"))
            }
        };
        let stated = refused.iter().filter(|key| written(study, key).is_some());
        let sets =
            [format!("method={}", self.method.name()), format!("precision={}", self.precision.name()), own];
        let unsets = stated.map(|key| Override::Unset(format!("solver.{key}")));
        unsets.chain(sets.map(|set| Override::Set(format!("solver.{set}")))).collect()
    }

    pub fn applied_to(self, study: &Study) -> Result<Study> {
        study.changed(&self.overrides(study), Default::default())
    }

    pub fn flags(self, study: &Study) -> Vec<String> {
        let flag = |change| match change {
            Override::Set(text) => vec!["--set".to_owned(), text],
            Override::Unset(key) => vec!["--unset".to_owned(), key],
            _ => Vec::new(),
        };
        self.overrides(study).into_iter().flat_map(flag).collect()
    }
}
