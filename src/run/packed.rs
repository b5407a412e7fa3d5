//! A run in memory as bytes, to send to another process or to keep in a cache.
//!
//! They are a line that names the version, a header in CBOR (which, unlike JSON, has NaN and infinity), the study, the
//! rows, the rows of each sample, and a CRC-32 of all that. Only the version that wrote them reads them.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, PoisonError};

use serde::{Deserialize, Serialize};

use super::plan::{Plan, Sample, Uses};
use super::provenance::Provenance;
use super::{InMemoryRun, Request};
use crate::attractors::Attractors;
use crate::ensemble::{DeviceChoice, NUMERICS, Shard, read_chunk, write_chunk};
use crate::error::{Error, Result};
use crate::output::{ColumnFilter, Findings, Fitted};
use crate::problem::Problem;
use crate::sampling::Found;
use crate::study::{Settings, Study};
use crate::{measurements, rare};

const SIGNATURE: &str = "a solution of lagrangia ";
/// Raise it with any change to the header, to the types in it, or to how a chunk is written.
const FORMAT: u32 = 1;
const MAX_FIRST_LINE: usize = 100;

#[derive(Serialize, Deserialize)]
struct Header {
    study_length: usize,
    /// The files that the study was read from, which no output may replace.
    study_files: Vec<String>,
    settings: Settings,
    estimate: Option<measurements::Estimate>,
    found: Option<Found>,
    replayed: Option<u64>,
    shard: Shard,
    part_size: u64,
    saves_paths: bool,
    columns: ColumnFilter,
    warnings: Vec<String>,
    device: DeviceChoice,
    checks: bool,
    provenance: Provenance,
    rare: Option<rare::Estimate>,
    findings: Findings,
    attractors: Option<Attractors>,
    /// See [`chunk_shape`].
    shape: [usize; 4],
    /// The names of the samples whose rows follow the main pass's.
    samples: Vec<String>,
}

fn version() -> String {
    format!("{} (format {FORMAT}, numerics {NUMERICS})", env!("CARGO_PKG_VERSION"))
}

/// How many columns of each kind a chunk has. Its bytes do not say.
fn chunk_shape(problem: &Problem) -> [usize; 4] {
    [problem.ensemble.varied.len(), problem.ode.layout().len(), problem.events.len(), problem.measures.len()]
}

fn damaged(why: impl std::fmt::Display) -> Error {
    Error::Input(format!("this stored solution is damaged: {why}"))
}

/// What lies between the first line and the checksum, if both are right.
fn verified(bytes: &[u8]) -> Result<&[u8]> {
    let line_end = bytes.iter().take(MAX_FIRST_LINE).position(|&byte| byte == b'\n');
    let line = String::from_utf8_lossy(&bytes[..line_end.unwrap_or(0)]);
    let (Some(line_end), Some(writer)) = (line_end, line.strip_prefix(SIGNATURE)) else {
        return Err(damaged("it does not begin as one does"));
    };
    if writer != version() {
        return Err(Error::Input(format!(
            "this solution was stored by lagrangia {writer}, and this is {}: run its study again, or save its \
             tables with that version",
            version()
        )));
    }
    match bytes.split_last_chunk() {
        Some((covered, &sum)) if crc32fast::hash(covered) == u32::from_le_bytes(sum) => {
            covered.get(line_end + 1..).ok_or_else(|| damaged("it ends early"))
        }
        _ => Err(damaged("it is cut short, or has been changed")),
    }
}

impl Header {
    /// The study as it was run.
    fn settled_study(&self, bytes: &[u8]) -> Result<Study> {
        let mut study = Study::unpack(bytes)?;
        // Their names keep outputs from replacing them. The recipe has their contents.
        study.files_read =
            self.study_files.iter().map(|path| (PathBuf::from(path), Default::default())).collect();
        if let Some(estimate) = &self.estimate {
            study = study.with_estimate(Arc::new(estimate.clone()))?;
        }
        study = study.settled(self.settings.clone())?;
        Ok(match &self.found {
            Some(found) => study.at(&Arc::new(found.clone())),
            None => study,
        })
    }
}

impl InMemoryRun {
    pub fn pack(&self) -> Vec<u8> {
        let mut bytes = format!("{SIGNATURE}{}\n", version()).into_bytes();
        self.write(&mut bytes).expect("writing to memory cannot fail");
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    fn write(&self, bytes: &mut Vec<u8>) -> io::Result<()> {
        let Self { plan, provenance, .. } = self;
        let study = &plan.study;
        let problem = &plan.main.problem;
        let study_bytes = study.pack();
        let known = self.samples.lock().unwrap_or_else(PoisonError::into_inner);
        let samples: Vec<Sample> =
            Sample::ALL.into_iter().filter(|sample| known.contains_key(sample)).collect();
        let header = Header {
            study_length: study_bytes.len(),
            study_files: study.files_read.keys().map(|path| path.to_string_lossy().into_owned()).collect(),
            settings: study.settings.clone().expect("a study is settled before it runs"),
            estimate: study.estimate.as_deref().cloned(),
            found: self.request.found.as_deref().cloned(),
            replayed: plan.replayed,
            shard: plan.main.selection.shard,
            part_size: plan.main.selection.part_size,
            saves_paths: problem.saving.is_some(),
            columns: plan.columns.clone(),
            warnings: plan.warnings.clone(),
            device: self.request.device.clone(),
            checks: self.request.checks,
            provenance: provenance.clone(),
            rare: provenance.rare.as_deref().cloned(),
            findings: Findings::clone(&provenance.findings),
            attractors: provenance.attractors.as_deref().cloned(),
            shape: chunk_shape(problem),
            samples: samples.iter().map(|sample| sample.name().to_owned()).collect(),
        };
        ciborium::into_writer(&header, &mut *bytes).map_err(io::Error::other)?;
        bytes.extend(study_bytes);
        write_chunk(problem, bytes, &self.rows)?;
        for sample in samples {
            write_chunk(problem, bytes, &known[&sample])?;
        }
        Ok(())
    }

    /// It reads the study again, and integrates nothing.
    pub fn unpack(bytes: &[u8]) -> Result<Self> {
        let mut rest = verified(bytes)?;
        let header: Header = ciborium::from_reader(&mut rest).map_err(damaged)?;
        let study_bytes = rest.split_off(..header.study_length).ok_or_else(|| damaged("it ends early"))?;
        let study = Arc::new(header.settled_study(study_bytes)?);
        if chunk_shape(&study.problem) != header.shape {
            return Err(damaged("its rows do not fit its study"));
        }

        let mut plan = Plan::new(study.clone(), header.replayed, header.shard, Uses::TABLES)?;
        plan.restore_paths(header.saves_paths);
        plan.main.selection.part_size = header.part_size;
        plan.columns = header.columns;
        plan.warnings = header.warnings;
        let fit = study.fit.clone().zip(study.estimate.clone());
        let provenance = Provenance {
            rare: header.rare.map(Arc::new),
            findings: Arc::new(header.findings),
            fitted: fit.map(|(fit, estimate)| Fitted { fit, estimate }),
            attractors: header.attractors.map(Arc::new),
            ..header.provenance
        };
        let request = Request {
            device: header.device,
            checks: header.checks,
            index: header.replayed,
            found: header.found.map(Arc::new),
            shard: header.shard,
            has_usual_outputs: false,
            ..Request::default()
        };

        let rows = read_chunk(&study.problem, &mut rest).map_err(damaged)?;
        let run = Self::new(plan, rows, provenance, request);
        for sample in Sample::ALL {
            if header.samples.iter().any(|name| name == sample.name()) {
                let rows = read_chunk(&study.problem, &mut rest).map_err(damaged)?;
                run.samples.lock().unwrap_or_else(PoisonError::into_inner).insert(sample, rows);
            }
        }
        Ok(run)
    }
}
