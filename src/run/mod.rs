//! Joins everything: a study and a source of rows go in; files and a summary come out.
//!
//! Every run is a [`Plan`], a [`Source`](source::Source) and some [`Outputs`], and [`Plan::execute`] is the one place
//! where they meet. The entry points differ only in how they choose the three.
//!
//! | Entry point | Source | Outputs |
//! | --- | --- | --- |
//! | [`run`] | Devices, and a run folder where it has the parts | Files |
//! | [`report`] | A run folder | Files |
//! | [`live`] | Devices | Figures and paths in memory |
//! | [`InMemoryRun::integrate`] | Devices | Memory |
//! | [`InMemoryRun::open`] | A run folder | Memory |
//! | [`InMemoryRun::unpack`] | Bytes | Memory |
//! | [`InMemoryRun::save`] | Memory | Files |

mod attractors;
mod devices;
mod execute;
mod fit;
mod integration;
pub mod live;
mod memory;
mod outputs;
mod packed;
mod pictures;
mod plan;
mod provenance;
mod rare;
mod search;
pub mod self_test;
mod settle;
mod source;
mod stale;
mod stored;
mod summary;
mod survey;
mod workers;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use devices::{Devices, shader};
pub use execute::Outcome;
pub use memory::InMemoryRun;
pub use outputs::{OutputKind, beside};
pub use search::find_trajectory;
pub use settle::{Settled, wide_format};
pub use summary::Summary;
pub use survey::Survey;

use crate::backend::Progress;
use crate::document::{Origin, Override};
use crate::ensemble::{DeviceChoice, KeptPrograms, Shard, Tamper};
use crate::error::{Error, Result};
use crate::folder::{Folder, Manifest, REPORT, refuse_file_in_a_folder, resolved};
use crate::sampling::Found;
use crate::study::Study;
use integration::Integration;
use outputs::Outputs;
use plan::{Plan, Uses};
use stored::StoredRun;

#[derive(Clone)]
pub struct Request {
    pub device: DeviceChoice,
    pub outputs: Vec<PathBuf>,
    /// Whether a run with no `outputs` writes its summary and plots to the current folder.
    pub has_usual_outputs: bool,
    pub checks: bool,
    /// Replays this one trajectory instead of running all.
    pub index: Option<u64>,
    /// What that trajectory has in place of the ensemble's draws, if `[rare]` found it.
    pub found: Option<Arc<Found>>,
    /// Whether to rerun a sample more tightly, and compare.
    pub converge: bool,
    pub shard: Shard,
    /// Whether a run folder that is read must have all its parts.
    pub must_be_whole: bool,
    /// The most trajectories that a device steps at once.
    pub chunk: usize,
    /// The time between a run folder's checkpoints.
    pub checkpoint: Duration,
    /// Hears the warnings that should not wait for the end of a long run. The summary has them too.
    pub on_early_warning: fn(&str),
    /// Where to look for a kernel before compiling it.
    pub programs: Option<Arc<KeptPrograms>>,
    pub tamper: Tamper,
}

impl Default for Request {
    fn default() -> Self {
        Self {
            device: DeviceChoice::Auto,
            outputs: Vec::new(),
            has_usual_outputs: true,
            checks: true,
            index: None,
            found: None,
            converge: false,
            shard: Shard::WHOLE,
            must_be_whole: false,
            chunk: usize::MAX,
            checkpoint: Duration::from_secs(30),
            on_early_warning: |_| {},
            programs: None,
            tamper: Tamper::default(),
        }
    }
}

impl Request {
    /// The first output that is a run folder.
    pub fn folder(&self) -> Option<&PathBuf> {
        self.outputs.iter().find(|path| Folder::is_meant(path))
    }

    /// The run folder, if there is one, and the other outputs, none of which may be among its parts.
    fn folder_and_files(&self) -> Result<(Option<&PathBuf>, Vec<PathBuf>)> {
        let (folders, files): (Vec<_>, Vec<_>) = self.outputs.iter().partition(|path| Folder::is_meant(path));
        let max_folders = if self.index.is_some() { 0 } else { 1 };
        if folders.len() > max_folders {
            return Err(Error::Input(format!(
                "cannot fill {}: a run has at most one folder, and a replay none",
                folders[0].display()
            )));
        }
        let folder = folders.first().copied();
        for file in &files {
            refuse_file_in_a_folder(file, folder.map(PathBuf::as_path))?;
        }
        Ok((folder, files.into_iter().cloned().collect()))
    }

    fn wants_usual_outputs(&self) -> bool {
        self.outputs.is_empty() && self.has_usual_outputs
    }

    /// The name of the usual outputs, less their extensions.
    fn usual_stem(&self, study: &Study) -> PathBuf {
        let mut stem = study.recipe.name.clone();
        if self.found.is_some() {
            stem += "-rare";
        }
        if let Some(index) = self.index {
            stem += &format!("-{index}");
        }
        if self.shard.count > 1 {
            stem += &format!("-{}-of-{}", self.shard.index, self.shard.count);
        }
        stem.into()
    }
}

/// Integrates a study into files and a run folder. `progress` hears the share of the work that is done.
pub fn run(study: &Arc<Study>, request: &Request, progress: Progress) -> Result<Outcome> {
    let (folder_path, mut files) = request.folder_and_files()?;
    let mut uses = Uses::of(&files);
    uses.tables |= folder_path.is_some();
    uses.pictures |= request.wants_usual_outputs();
    if study.fit.is_some() {
        // A name that would be refused must not cost the whole fit.
        let plan = Plan::new(study.clone(), request.index, request.shard, uses)?;
        drop(Outputs::open(&plan, &files, None)?);
    }
    let settled = match folder_path.filter(|path| Manifest::exists(path)) {
        Some(path) => as_recorded_in(path, study)?,
        None => Settled::by_pilot(study, &request.device, progress)?,
    };
    if settled.study.settings.as_ref().is_some_and(|settings| settings.is_slowed_by_stiffness) {
        (request.on_early_warning)(&settled.study.problem.solver.stiffness_warning());
    }
    let (settled, mut devices) = Devices::for_study(request, settled)?;
    let mut plan = Plan::new(settled, request.index, request.shard, uses)?;
    if request.wants_usual_outputs() {
        files = plan.usual_outputs(&request.usual_stem(study));
    }

    let mut folder = None;
    if let Some(path) = folder_path {
        // A refusal must leave no folder behind.
        drop(Outputs::open(&plan, &files, None)?);
        let filled = fill_folder(path, &mut plan, &mut devices);
        // Another job may have started the folder meanwhile, on a device whose wide format is not this one's.
        if Manifest::read(path).is_ok_and(|manifest| Some(manifest.settings()) != plan.study.settings) {
            drop(filled);
            return run(study, request, progress);
        }
        folder = Some(filled?);
        if request.shard == Shard::WHOLE {
            files.extend(plan.usual_outputs(&path.join(REPORT)));
        }
    }
    let outputs = Outputs::open(&plan, &files, folder.as_ref())?;
    let mut source = Integration::new(&plan.study, &mut devices, folder.as_ref(), progress);
    let mut outcome = plan.execute(&mut source, outputs)?;
    outcome.written.splice(..0, folder_path.cloned());
    Ok(outcome)
}

fn as_recorded_in(folder: &Path, study: &Study) -> Result<Settled> {
    let study = Manifest::read(folder)?.adopt(study, folder)?;
    Ok(Settled { study: Arc::new(study), evidence: None, seconds: 0.0 })
}

/// Reads a study for a run with these outputs. A run folder among them may have read its files by earlier rules.
pub fn read_for(outputs: &[PathBuf], origin: &Origin, overrides: &[Override]) -> Result<Study> {
    match outputs.iter().find(|path| Manifest::exists(path)) {
        Some(folder) => Manifest::read(folder)?.earlier_reading().read(origin, overrides),
        None => Study::read(origin, overrides, Default::default()),
    }
}

/// The study that a run folder stores.
pub fn study_in(folder: &Path) -> Result<Study> {
    let manifest = Manifest::read(folder)?;
    let mut study = Study::read(&Origin::Recipe(manifest.recipe()), &[], Default::default())?;
    study.warnings = manifest.warnings;
    Ok(study)
}

/// Settles the numerics for the machines that are to fill the request's run folder, and records them in it.
/// It refuses the request's files as a report would, and integrates nothing.
pub fn start_folder(study: &Study, request: &Request, surveys: &[Survey], progress: Progress) -> Result<()> {
    let (Some(path), files) = request.folder_and_files()? else {
        return Err(Error::Input("the outputs must have a run folder, such as `run/`".to_owned()));
    };
    let settled = if Manifest::exists(path) {
        as_recorded_in(path, study)?
    } else {
        Settled::for_machines(study, surveys, progress)?
    };
    let precision = survey::served_by_all(surveys, settled.study.problem.solver.precision)?;
    let plan = Plan::new(settled.study, None, Shard::WHOLE, Uses::TABLES)?;
    drop(Outputs::open(&plan, &files, None)?);
    let wanted = Manifest::new(&plan.study, &plan.main.problem, precision, plan.main.selection.part_size);
    Folder::start(path, &wanted).map(drop)
}

/// Starts or takes up a run folder, and fits the plan to it.
fn fill_folder(path: &Path, plan: &mut Plan, devices: &mut Devices) -> Result<Folder> {
    let problem = &plan.main.problem;
    // The manifest names the precision, which is known only once a device has taken the kernel.
    let precision = devices.engines(problem)?[0].precision;
    let wanted = Manifest::new(&plan.study, problem, precision, plan.main.selection.part_size);
    let request = &devices.request;
    let folder = Folder::fill(path, &wanted, problem, request.shard, request.checkpoint)?;
    for warning in &folder.warnings {
        (request.on_early_warning)(warning);
    }
    plan.fit_to(&folder);
    Ok(folder)
}

/// Summarises, exports and draws what a run folder holds. The request's devices and shard do not matter.
pub fn report(path: &Path, overrides: &[Override], request: &Request, progress: Progress) -> Result<Outcome> {
    let (folder, mut plan) = stored::open(path, overrides)?;
    let files = if request.wants_usual_outputs() {
        // A file of any other name in the folder would be taken for a part.
        let is_inside = resolved(Path::new(".")).starts_with(resolved(path));
        let stem = if is_inside { path.join(REPORT) } else { PathBuf::from(&plan.study.recipe.name) };
        plan.usual_outputs(&stem)
    } else {
        request.outputs.clone()
    };
    let outputs = Outputs::open(&plan, &files, Some(&folder))?;
    plan.execute(&mut StoredRun { folder: &folder, request, progress }, outputs)
}

/// Refuses now the files that a run or a report of this study would refuse. It leaves nothing behind.
pub fn check_files(study: &Arc<Study>, files: &[PathBuf]) -> Result<()> {
    let plan = Plan::new(study.clone(), None, Shard::WHOLE, Uses::of(files))?;
    Outputs::open(&plan, files, None).map(drop)
}
