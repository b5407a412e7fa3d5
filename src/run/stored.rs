//! A run folder as a source. It integrates nothing, and says which parts are missing.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use super::Request;
use super::plan::{Pass, Plan, Sample, Uses};
use super::provenance::Provenance;
use super::source::Source;
use crate::backend::Progress;
use crate::document::{Origin, Override};
use crate::ensemble::{Shard, Sink};
use crate::error::{Error, Result};
use crate::folder::{Folder, Manifest, Parts};
use crate::study::Study;

/// The most ranges of missing parts that a warning lists.
const MAX_LISTED_RANGES: usize = 12;

/// Opens a folder with its own copy of the study. The overrides may change only the plots.
pub fn open(path: &Path, overrides: &[Override]) -> Result<(Folder, Plan)> {
    let manifest = Manifest::read(path)?;
    let recipe = manifest.recipe();
    let mut study = Study::read(&Origin::Recipe(recipe.clone()), overrides, Default::default())?;
    if let Some(change) = recipe.changes_under(&manifest.settings(), &study.recipe).first() {
        return Err(Error::Input(format!(
            "a report integrates nothing, so only `plot` and `output.cells` can change; but {change}"
        )));
    }
    study.warnings.clone_from(&manifest.warnings);
    let study = manifest.settle(&study)?;
    let folder = Folder::open(path, manifest, &study.problem)?;
    let mut plan = Plan::new(Arc::new(study), None, Shard::WHOLE, Uses::TABLES)?;
    plan.fit_to(&folder);
    let stored = &recipe.study["plot"];
    let stored_plots = stored.as_array().map_or(std::slice::from_ref(stored), Vec::as_slice);
    plan.carries_study &= stored_plots.iter().all(|plot| plot["carry_study"] != false);
    Ok((folder, plan))
}

pub struct StoredRun<'a> {
    pub folder: &'a Folder,
    /// Says whether a missing part is an error, and whether a check is wanted.
    pub request: &'a Request,
    pub progress: Progress<'a>,
}

impl Source for StoredRun<'_> {
    fn supply(&mut self, pass: &Pass, sinks: &mut [&mut dyn Sink]) -> Result<Provenance> {
        let Pass { sample, problem, selection } = pass;
        let began = Instant::now();
        let parts = Parts::new(self.folder, sample.map(Sample::name), problem, selection);
        // The first and the last of each range of parts.
        let mut missing: Vec<[u64; 2]> = Vec::new();
        // All parts before this one have been read, or are listed as missing.
        let mut next = 0;
        for part in parts.present() {
            (self.progress)(if pass.is_main() { part as f64 / selection.all_parts() as f64 } else { 1.0 })?;
            let Some(chunk) = parts.read_if_possible(part) else { continue };
            for sink in &mut *sinks {
                sink.accept(&chunk)?;
            }
            if next < part {
                missing.push([next, part - 1]);
            }
            next = part + 1;
        }
        if next < selection.all_parts() {
            missing.push([next, selection.all_parts() - 1]);
        }

        let mut provenance = Provenance::new(self.folder.precision, selection.shard);
        provenance.is_resumed = true;
        provenance.seconds.write = began.elapsed().as_secs_f64();
        provenance.add_parts(pass, self.folder, parts.into_log(), self.request.checks);
        if !missing.is_empty() {
            self.note_missing(pass, &missing, &mut provenance)?;
        }
        Ok(provenance)
    }

    fn progress(&self) -> Progress<'_> {
        self.progress
    }
}

impl StoredRun<'_> {
    /// It is an error if the main pass has no part at all.
    fn note_missing(&self, pass: &Pass, missing: &[[u64; 2]], provenance: &mut Provenance) -> Result<()> {
        let selection = &pass.selection;
        for &[first, last] in missing {
            provenance.missing.push([selection.positions(first).start, selection.positions(last).end - 1]);
        }
        // A picture that gets no trajectory runs its own.
        if !pass.is_main() && missing == [[0, selection.all_parts() - 1]] {
            return Ok(());
        }
        if let Some(sample) = pass.sample {
            provenance.warnings.push(format!(
                "the plots of {} lack trajectories that only `lagrangia run`, with such a plot, adds to the folder",
                sample.name()
            ));
            return Ok(());
        }
        let count: u64 = missing.iter().map(|[first, last]| last - first + 1).sum();
        let all = selection.all_parts();
        if count == all {
            let path = self.folder.path.display();
            let mut reasons = vec![format!("{path} holds no finished part: all {all} are missing")];
            reasons.append(&mut provenance.warnings);
            return Err(Error::Run(reasons.join("; ")));
        }
        provenance.warnings.push(format!(
            "{count} of {all} parts are missing, so these results are incomplete: parts {}, which hold the indices {}",
            listed(missing),
            listed(&provenance.missing)
        ));
        if self.request.must_be_whole {
            return Err(Error::Run(provenance.warnings.join("; ")));
        }
        Ok(())
    }
}

/// Ranges of numbers, as in `3, 7 to 12`.
fn listed(ranges: &[[u64; 2]]) -> String {
    let mut items = Vec::new();
    for &[first, last] in ranges.iter().take(MAX_LISTED_RANGES) {
        items.push(if first == last { first.to_string() } else { format!("{first} to {last}") });
    }
    if ranges.len() > MAX_LISTED_RANGES {
        items.push("and more".to_owned());
    }
    items.join(", ")
}
