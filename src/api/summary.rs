//! What a run found, and how far to trust it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Options;
use crate::error::Result;
use crate::{run, text};

/// A run's statistics, check and warnings. It prints as the command line shows it.
///
/// ```
/// use lagrangia::{Options, Study};
///
/// let summary = Study::open("pendulum")?.run(&Options::default())?.summary();
/// assert_eq!(summary.agrees(), Some(true));
/// assert_eq!(summary.number("status.diverged"), Some(0.0));
/// println!("{summary}");
/// # Ok::<(), lagrangia::Error>(())
/// ```
#[derive(Clone)]
pub struct Summary(pub(super) Arc<run::Summary>);

impl Summary {
    pub(super) fn trusted(summary: run::Summary) -> Result<Self> {
        summary.provenance.require_agreement()?;
        summary.require_pictures()?;
        Ok(Self(Arc::new(summary)))
    }

    /// Whether the device agrees with the f64 reference; `None` unless all of the run was checked.
    pub fn agrees(&self) -> Option<bool> {
        self.0.to_json()["check"]["agrees"].as_bool()
    }

    /// The time up to which nine in ten trajectories stay within 1% of a tight run, or a lower bound on it.
    pub fn horizon(&self) -> Option<f64> {
        self.number("check.horizon")
    }

    /// A number of [the JSON](Self::to_json) by its dotted key, such as `statistics.theta.mean`.
    pub fn number(&self, key: &str) -> Option<f64> {
        self.0.to_json().pointer(&format!("/{}", key.replace('.', "/")))?.as_f64()
    }

    /// What a user should be told: failed trajectories, a precision that is too low, missing parts.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// The cells that it prints, by table and row. The first table has a label and a fact in each row, and the others
    /// begin with a header.
    pub fn tables(&self) -> Vec<Vec<Vec<String>>> {
        text::summary_tables(&self.0)
    }

    /// All of it, as a `.json` output holds it.
    pub fn to_json(&self) -> String {
        self.0.to_json_text()
    }
}

impl std::fmt::Display for Summary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&text::summary(&self.0))
    }
}

impl std::fmt::Debug for Summary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.to_json())
    }
}

/// Summarises a run folder and writes the outputs, if any, without integrating or holding its rows in memory.
pub fn report(
    folder: impl AsRef<Path>,
    outputs: impl IntoIterator<Item = impl Into<PathBuf>>,
    options: &Options,
) -> Result<Summary> {
    let outputs = outputs.into_iter().map(Into::into).collect();
    let request = run::Request {
        outputs,
        has_usual_outputs: false,
        must_be_whole: options.must_be_whole,
        checks: options.checks,
        ..run::Request::default()
    };
    Summary::trusted(run::report(folder.as_ref(), &[], &request, &|share| options.tell(share))?.summary)
}
