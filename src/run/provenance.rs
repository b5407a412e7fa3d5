//! What made a pass's chunks, and how far they were checked.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::plan::Pass;
use crate::attractors::Attractors;
use crate::check::{Check, Convergence};
use crate::ensemble::{DeviceStamp, Shard};
use crate::error::{Error, Result};
use crate::folder::{Folder, PartLog};
use crate::output::{Drawing, Finding, Findings, Fitted, fit_tables};
use crate::precision::Precision;
use crate::rare::Estimate;
use crate::report::Report;
use crate::study::Study;

/// The most damaged parts that warnings name.
const MAX_NAMED_PARTS: usize = 3;

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Seconds {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fit: Option<f64>,
    pub pilot: f64,
    pub derive: f64,
    pub compile: f64,
    pub integrate: f64,
    pub check: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rare: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub orbits: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attractors: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub equilibria: Option<f64>,
    pub write: f64,
}

/// What is shared behind an `Arc` is not serialised with it: `packed.rs` stores those fields itself.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Provenance {
    pub stamps: Vec<DeviceStamp>,
    pub precision: Precision,
    /// `None` if nothing was checked.
    pub check: Option<Check>,
    pub is_partly_checked: bool,
    /// What a tighter rerun of a sample showed, if there was one.
    pub convergence: Option<Convergence>,
    /// What the search for a rare event found, if there was one.
    #[serde(skip)]
    pub rare: Option<Arc<Estimate>>,
    /// What the other searches found.
    #[serde(skip)]
    pub findings: Arc<Findings>,
    /// What the study's fit found. The findings have the same as tables.
    #[serde(skip)]
    pub fitted: Option<Fitted>,
    /// What the trajectories have settled on, if the study asks. The findings have the same as a table.
    #[serde(skip)]
    pub attractors: Option<Arc<Attractors>>,
    /// Whether some of the steps were taken before, so that `seconds` gives no speed.
    pub is_resumed: bool,
    pub seconds: Seconds,
    pub shard: Shard,
    /// The trajectories whose statistics a GPU made.
    pub reduced_on_device: u64,
    /// The first and the last index of each range that a folder lacks.
    pub missing: Vec<[u64; 2]>,
    pub warnings: Vec<String>,
}

impl Provenance {
    pub fn new(precision: Precision, shard: Shard) -> Self {
        Self {
            stamps: Vec::new(),
            precision,
            check: None,
            is_partly_checked: false,
            convergence: None,
            rare: None,
            findings: Arc::default(),
            fitted: None,
            attractors: None,
            is_resumed: false,
            seconds: Seconds::default(),
            shard,
            reduced_on_device: 0,
            missing: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// One of the tables of [`Report::finding_names`], if its search has been made.
    pub fn finding(&self, name: &str) -> Option<&Finding> {
        match &self.rare {
            Some(estimate) if name == Report::RARE => Some(&estimate.rows),
            _ => self.findings.get(name),
        }
    }

    pub fn add_findings(&mut self, findings: Findings) {
        Arc::make_mut(&mut self.findings).merge(findings);
    }

    /// Takes on the study's fit, if it has one that this lacks.
    pub(super) fn add_fit(&mut self, study: &Study) {
        if let (Some(fit), Some(estimate), None) = (&study.fit, &study.estimate, &self.fitted) {
            self.add_findings(fit_tables(fit, estimate));
            self.seconds.fit = Some(estimate.seconds);
            self.fitted = Some(Fitted { fit: fit.clone(), estimate: estimate.clone() });
        }
    }

    /// Tells a plot's pictures what the searches found.
    pub(super) fn show_in(&self, drawing: &mut Drawing) {
        for (_, picture) in &mut drawing.pictures {
            if let Some(estimate) = &self.rare {
                picture.add_rare(&estimate.when, &estimate.rows);
            }
            if let Some(fitted) = &self.fitted {
                picture.add_fit(fitted);
            }
            picture.add_findings(&self.findings);
        }
    }

    /// An error if the check found that a device disagrees with the reference.
    pub fn require_agreement(&self) -> Result<()> {
        match self.check.as_ref().and_then(|check| check.disagreement.as_ref()) {
            Some(how) => Err(Error::Disagrees(format!(
                "the device disagrees with the reference, so do not trust these results. In {how}. \
                 Try another `--device`, or a smaller `dt` or `max_dt`"
            ))),
            None => Ok(()),
        }
    }

    /// A sample that was run again for a plot can speak against the run, but vouches for nothing.
    pub(super) fn add_sample(&mut self, sample: Self) {
        self.warnings.extend(sample.warnings);
        if let (Some(check), Some(of_sample)) = (&mut self.check, sample.check) {
            check.add_disagreement(of_sample.disagreement);
        }
    }

    /// Adds what a folder knows of the parts that a pass read or wrote.
    pub(super) fn add_parts(&mut self, pass: &Pass, folder: &Folder, log: PartLog, wants_check: bool) {
        let mut models: Vec<String> = self.stamps.iter().map(DeviceStamp::model).collect();
        for stamp in log.stamps.values() {
            let model = stamp.model();
            if !models.contains(&model) {
                models.push(model);
                self.stamps.push(stamp.clone());
            }
        }
        let repair = |part: &u64| {
            if log.stamps.contains_key(part) {
                "; it has been computed again, and the old files are in _damaged/"
            } else {
                ""
            }
        };
        for (part, defect) in log.defects.iter().take(MAX_NAMED_PARTS) {
            self.warnings.push(format!("{defect}{}", repair(part)));
        }
        if log.defects.len() > MAX_NAMED_PARTS {
            self.warnings
                .push(format!("{} more parts could not be read", log.defects.len() - MAX_NAMED_PARTS));
        }
        if pass.is_main() {
            self.warnings.extend(mixed_numerics(&log));
            self.add_stored_checks(pass, folder, &log, wants_check);
            self.rare = folder.stored_rare().filter(|_| pass.selection.shard.index == 0).map(Arc::new);
            if pass.selection.shard.index == 0 {
                self.add_findings(folder.stored_findings());
            }
        }
    }

    fn add_stored_checks(&mut self, pass: &Pass, folder: &Folder, log: &PartLog, wants_check: bool) {
        let mut records = folder.check_records();
        records.retain(|record| log.stamps.iter().any(|(&part, stamp)| record.covers(part, stamp)));
        let is_checked = |part: u64, stamp| records.iter().any(|record| record.covers(part, stamp));
        let unchecked = log.stamps.iter().filter(|&(&part, stamp)| !is_checked(part, stamp)).count();
        self.is_partly_checked |= unchecked > 0;
        if unchecked > 0 && wants_check {
            self.warnings.push(format!(
                "{unchecked} parts are unchecked: the job that made them must run to its end, with its version of \
                 lagrangia and on its kind of device"
            ));
        }
        if !records.is_empty() {
            self.check = Check::worst(&pass.problem, records.into_iter().map(|record| record.check));
        }
    }
}

/// A warning, if the parts were not all made by one version of the numerics.
fn mixed_numerics(log: &PartLog) -> Option<String> {
    let mut counts = BTreeMap::<u32, u64>::new();
    for stamp in log.stamps.values() {
        *counts.entry(stamp.numerics).or_default() += 1;
    }
    if counts.len() < 2 {
        return None;
    }
    let shares: Vec<String> =
        counts.iter().map(|(numerics, parts)| format!("{parts} from version {numerics}")).collect();
    Some(format!(
        "these results mix parts from different versions of the numerics ({}), so they may differ from a single run's; \
         a new folder avoids that",
        shares.join(", ")
    ))
}
