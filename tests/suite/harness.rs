//! Runs the binary in a scratch folder, and reads what it wrote.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use serde_json::Value;
use tempfile::TempDir;

pub const ALL: [&str; 3] = ["cpu", "gpu", "reference"];
pub const KERNELS: [&str; 2] = ["cpu", "gpu"];

/// With its default start, x = cos(t).
pub const OSCILLATOR: &str =
    "[system]\ncoordinates = ['x']\nlagrangian = \"x'^2/2 - x^2/2\"\n[initial]\nx = 1\n";
/// A solver that is right to about 1e-10. `until` is to follow.
pub const TIGHT: &str =
    "\n[solver]\nmethod = 'dop853'\nprecision = 'f64'\nrtol = 1e-12\natol = 1e-12\nuntil = ";
pub const DOUBLE_PENDULUM: &str = "[system]\ncoordinates = ['a', 'b']\ngravity = [0, -9.81]\nparticles = [
    { mass = 1, position = ['sin(a)', '-cos(a)'] }, { mass = 1, position = ['sin(a) + sin(b)', '-cos(a) - cos(b)'] }]
    [initial]\na = { values = [0.5, 1.5, 2.0] }\nb = { values = [-1, 2] }\n";

pub struct Outcome {
    pub folder: Arc<TempDir>,
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn launch(command: Command, study: impl AsRef<[u8]>, arguments: &[&str]) -> Outcome {
    launch_among(command, &[("study.toml", study.as_ref())], arguments)
}

/// Runs the binary in a folder that holds these files.
pub fn among(files: &[(&str, impl AsRef<[u8]>)], arguments: &[&str]) -> Outcome {
    launch_among(product(), files, arguments)
}

fn launch_among(mut command: Command, files: &[(&str, impl AsRef<[u8]>)], arguments: &[&str]) -> Outcome {
    let folder = TempDir::new().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    finish(command.args(arguments), Arc::new(folder))
}

fn finish(command: &mut Command, folder: Arc<TempDir>) -> Outcome {
    let output = command.current_dir(folder.path()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome {
        folder,
        status: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

/// `LAGRANGIA_TEST_RUNNER` names an emulator, for a binary that was built for another processor.
fn command_for(binary: &Path) -> Command {
    let Some(runner) = std::env::var_os("LAGRANGIA_TEST_RUNNER") else { return Command::new(binary) };
    let mut command = Command::new(runner);
    command.arg(binary);
    command
}

pub fn product() -> Command {
    command_for(env!("CARGO_BIN_EXE_lagrangia").as_ref())
}

/// The test binary itself, with one of the variables that make `main` act as an altered product.
pub fn this_binary(variable: &str, value: &str) -> Command {
    let mut command = command_for(&std::env::current_exe().unwrap());
    command.env(variable, value);
    command
}

pub fn lagrangia(study: impl AsRef<[u8]>, arguments: &[&str]) -> Outcome {
    launch(product(), study, arguments)
}

/// Runs a study with some keys set, whatever comes of it.
pub fn attempt(study: &str, device: &str, settings: &[&str]) -> Outcome {
    let mut arguments = vec!["run", "study.toml", "-o", "out.csv", "-o", "out.json", "--device", device];
    arguments.extend(settings.iter().flat_map(|setting| ["--set", setting]));
    lagrangia(study, &arguments)
}

#[track_caller]
pub fn run(study: &str, device: &str, settings: &[&str]) -> Outcome {
    let outcome = attempt(study, device, settings);
    assert_eq!(outcome.status, 0, "{settings:?}: {}", outcome.stderr);
    outcome
}

/// A bundled study with a small ensemble.
pub fn shrunk(study: &str) -> String {
    let mut study =
        study.replace("100_000", "100").replace("20_000", "100").replace("16384", "32").replace("1500", "15");
    for points in [1024, 512, 400, 256, 192, 128] {
        study = study.replace(&format!("points = {points}"), "points = 24");
    }
    study
}

/// `derive --format json` with some more flags.
#[track_caller]
pub fn derived(study: &str, flags: &[&str]) -> Value {
    let outcome = lagrangia(study, &[&["derive", "study.toml", "--format", "json"], flags].concat());
    assert_eq!(outcome.status, 0, "{study}\n{}", outcome.stderr);
    serde_json::from_str(&outcome.stdout).unwrap()
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    let Some(number) = value.as_f64() else { panic!("{value} is no number") };
    number
}

/// Every number in a JSON value, in order.
pub fn flat(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(items) => items.iter().flat_map(flat).collect(),
        Value::Object(entries) => entries.values().flat_map(flat).collect(),
        single => vec![number(single)],
    }
}

#[track_caller]
pub fn assert_refused(outcome: &Outcome, words: &str) {
    let wrote = outcome.files().iter().any(|file| file.starts_with("out."));
    assert!(
        outcome.status == 2 && outcome.stderr.contains(words) && !wrote,
        "expected {words:?}: {}",
        outcome.stderr
    );
}

impl Outcome {
    /// Another command in the same folder. Its arguments hold no spaces.
    pub fn then(&self, line: &str) -> Self {
        self.then_with(product(), line)
    }

    pub fn then_with(&self, mut command: Command, line: &str) -> Self {
        finish(command.args(line.split_whitespace()), self.folder.clone())
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.status, 0, "{}", self.stderr);
        self
    }

    /// The tables named `out`, and all of the summary that is a result.
    pub fn results(&self) -> (Vec<String>, Vec<Value>) {
        let tables =
            self.files().into_iter().filter(|name| name.starts_with("out.") && name.ends_with(".csv"));
        let summary = self.summary();
        let keys =
            ["trajectories", "steps", "rejected_steps", "status", "statistics", "events", "sobol", "drift"];
        // Indexing would give null for a missing key, and two runs would agree on that.
        let values = keys.map(|key| summary.get(key).expect(key).clone());
        (tables.map(|name| self.read(&name)).collect(), values.into())
    }

    /// Returns `results` and deletes their files, so that the next run in this folder cannot be judged by them.
    pub fn take_results(&self) -> (Vec<String>, Vec<Value>) {
        let results = self.results();
        for name in self.files().iter().filter(|name| name.starts_with("out.")) {
            std::fs::remove_file(self.folder.path().join(name)).unwrap();
        }
        results
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    pub fn table(&self, name: &str) -> BTreeMap<String, Vec<String>> {
        let text = self.read(name);
        let rows: Vec<Vec<&str>> = text.lines().map(|line| line.split(',').collect()).collect();
        let column = |(k, name): (usize, &&str)| {
            (name.to_string(), rows[1..].iter().map(|row| row[k].to_owned()).collect())
        };
        rows[0].iter().enumerate().map(column).collect()
    }

    /// An empty cell is NaN.
    pub fn numbers(&self, file: &str, column: &str) -> Vec<f64> {
        self.table(file)[column]
            .iter()
            .map(|cell| if cell.is_empty() { f64::NAN } else { cell.parse().unwrap() })
            .collect()
    }

    pub fn column(&self, name: &str) -> Vec<f64> {
        self.numbers("out.csv", name)
    }

    pub fn statuses(&self) -> Vec<String> {
        self.table("out.csv")["status"].clone()
    }

    pub fn summary(&self) -> Value {
        serde_json::from_str(&self.read("out.json")).unwrap()
    }

    /// The files beside the study, sorted.
    pub fn files(&self) -> Vec<String> {
        let names = std::fs::read_dir(self.folder.path())
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names: Vec<String> = names.filter(|name| name != "study.toml").collect();
        names.sort();
        names
    }
}

#[track_caller]
pub fn assert_close(got: &[f64], expected: &[f64], tolerance: f64) {
    assert!(!expected.is_empty(), "there is nothing to compare");
    let close =
        got.len() == expected.len() && got.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(close, "got {got:?}, expected {expected:?} within {tolerance:e}");
}
