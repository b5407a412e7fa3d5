//! Fits, judged by the values that made their data. Those data come from closed forms, or from equations written out here.

mod inputs;
mod misses;
mod outputs;
mod systems;
mod trust;

use serde_json::Value;

use crate::Suite;
use crate::harness::{Outcome, among, number};

pub fn enrol(suite: &mut Suite) {
    inputs::enrol(suite);
    misses::enrol(suite);
    outputs::enrol(suite);
    systems::enrol(suite);
    trust::enrol(suite);
}

/// x = e^(-ct/2) cos(ωt) in `data.csv`, with k = 4 and c = 0.2.
pub const SPRING: &str =
    "[system]\ncoordinates = ['x']\nlagrangian = \"x'^2/2 - k*x^2/2\"\ndissipation = \"c*x'^2/2\"
[parameters]\nk = 20\nc = 1
[fit]\ndata = 'data.csv'\nobserve = { height = 'x' }\nunknown = { k = [0.1, 50], c = [0, 2] }\n";
/// Enough for these small problems.
const FEW_GUESSES: &str = "fit.guesses=48";

pub fn spring(t: f64) -> f64 {
    (-0.1 * t).exp() * (3.99f64.sqrt() * t).cos()
}

pub fn times(until: f64, step: f64) -> Vec<f64> {
    (0..=(until / step).round() as u32).map(|k| f64::from(k) * step).collect()
}

/// By the transform of Box and Muller.
pub fn noisy(values: impl IntoIterator<Item = f64>, sigma: f64, seed: u64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut normal =
        || (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos();
    values.into_iter().map(|value| value + sigma * normal()).collect()
}

/// NaN is an empty cell.
pub fn csv(header: &str, columns: &[&[f64]]) -> String {
    let mut text = format!("{header}\n");
    for row in 0..columns[0].len() {
        let cells: Vec<String> =
            columns.iter().map(|column| column[row].to_string().replace("NaN", "")).collect();
        text += &(cells.join(",") + "\n");
    }
    text
}

pub fn spring_data(sigma: f64, seed: u64) -> String {
    let t = times(12.0, 0.05);
    csv("t,height", &[&t, &noisy(t.iter().map(|&t| spring(t)), sigma, seed)])
}

/// Each component at each time, by the classical Runge-Kutta method with 40 steps between two times.
pub fn integrated<const N: usize>(
    rates: impl Fn(f64, [f64; N]) -> [f64; N],
    start: [f64; N],
    times: &[f64],
) -> [Vec<f64>; N] {
    let moved = |y: [f64; N], slope: [f64; N], h: f64| std::array::from_fn(|k| y[k] + h * slope[k]);
    let mut y = start;
    let mut columns = start.map(|value| vec![value]);
    for pair in times.windows(2) {
        let h = (pair[1] - pair[0]) / 40.0;
        for step in 0..40 {
            let t = pair[0] + f64::from(step) * h;
            let a = rates(t, y);
            let b = rates(t + h / 2.0, moved(y, a, h / 2.0));
            let c = rates(t + h / 2.0, moved(y, b, h / 2.0));
            let d = rates(t + h, moved(y, c, h));
            y = std::array::from_fn(|k| y[k] + h * (a[k] + 2.0 * b[k] + 2.0 * c[k] + d[k]) / 6.0);
        }
        for (column, value) in columns.iter_mut().zip(y) {
            column.push(value);
        }
    }
    columns
}

/// Runs a study beside its files, whatever comes of it.
pub fn attempt_among(study: &str, files: &[(&str, &str)], device: &str, settings: &[&str]) -> Outcome {
    let mut arguments = vec!["run", "study.toml", "-o", "out.csv", "-o", "out.json", "--device", device];
    arguments.extend([FEW_GUESSES].iter().chain(settings).flat_map(|setting| ["--set", setting]));
    among(&[&[("study.toml", study)], files].concat(), &arguments)
}

pub fn attempt(study: &str, data: &str, settings: &[&str]) -> Outcome {
    attempt_among(study, &[("data.csv", data)], "cpu", settings)
}

/// The summary's `fit`, of a run that must succeed.
#[track_caller]
pub fn fitted(study: &str, data: &str, settings: &[&str]) -> Value {
    attempt(study, data, settings).ok().summary()["fit"].clone()
}

/// Each unknown is within four of its errors of the truth, and those errors are below this share of it.
#[track_caller]
pub fn assert_finds(fit: &Value, truths: &[(&str, f64)], share: f64) {
    assert_eq!(fit["status"], "fitted");
    for (name, truth) in truths {
        let [value, error] = ["value", "error"].map(|key| number(&fit["parameters"][name][key]));
        assert!(
            (value - truth).abs() <= 4.0 * error && error <= share * truth.abs(),
            "{name} = {value} ± {error}, not {truth}"
        );
    }
}
