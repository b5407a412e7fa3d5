//! Joins everything: a study, devices and some file names go in; files and a summary come out.

mod memory;
mod outputs;
mod passes;
mod search;
pub mod self_test;
mod summary;
mod supply;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use memory::{Kept, Runner};
pub use outputs::{beside, has_extension, picture_format};
pub use search::find_trajectory;
pub use summary::Summary;

use crate::analysis::Tally;
use crate::backend::Progress;
use crate::backend::gpu::{self, ExactOperations, Gpu};
use crate::check;
use crate::ensemble::{Device, DeviceChoice, Engine, Shard, Sink, Tamper, open_engines};
use crate::error::{Error, Result};
use crate::folder::{Folder, Manifest};
use crate::lower::lower;
use crate::precision::Precision;
use crate::problem::Problem;
use crate::report::{PlotKind, Report};
use crate::study::{Origin, Override, Study, precision_warnings};
use outputs::{Outputs, table_format};
use passes::Pass;
use summary::Provenance;

#[derive(Clone)]
pub struct Request {
    pub device: DeviceChoice,
    pub outputs: Vec<PathBuf>,
    /// Whether a run with no `outputs` writes its summary and plots to the current folder.
    pub has_usual_outputs: bool,
    pub checks: bool,
    /// Replays this one trajectory instead of running all.
    pub index: Option<u64>,
    /// Whether to rerun a sample more tightly, and compare.
    pub converge: bool,
    pub shard: Shard,
    /// The most trajectories that a device steps at once.
    pub chunk: usize,
    /// The time between a run folder's checkpoints.
    pub checkpoint: Duration,
    /// Hears why the CPU takes over from a GPU, before the run starts.
    pub on_fallback: fn(&str),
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
            converge: false,
            shard: Shard::WHOLE,
            chunk: usize::MAX,
            checkpoint: Duration::from_secs(30),
            on_fallback: |_| {},
            tamper: Tamper::default(),
        }
    }
}

impl Request {
    fn engines(&self, problem: &Problem, devices: &[Device]) -> Result<Vec<Engine>> {
        let mut engines = open_engines(problem, &self.device, devices, self.tamper)?;
        if let Some(line) = &engines[0].maker.fallback {
            (self.on_fallback)(line);
        }
        engines.iter_mut().for_each(|engine| engine.capacity = engine.capacity.min(self.chunk));
        Ok(engines)
    }

    fn stated(&self, study: &Study) -> Result<(Problem, Report)> {
        match self.index {
            Some(index) => passes::replayed(&study.problem, study.report.clone(), index),
            None => Ok((study.problem.clone(), study.report.clone())),
        }
    }

    pub fn folder(&self) -> Option<&PathBuf> {
        self.outputs.iter().find(|path| Folder::is_meant(path))
    }
}

/// The summary and the plots. Nobody asked for a picture by name, so one that cannot be drawn is dropped.
fn usual_outputs(stem: &Path, report: &mut Report, warnings: &mut Vec<String>) -> Vec<PathBuf> {
    report.plots.retain(|plot| match &plot.kind {
        PlotKind::Map(map) => {
            map.axes.as_ref().map_err(|why| warnings.push(format!("a plot is left out. {why}"))).is_ok()
        }
        _ => true,
    });
    let extensions = ["json"].into_iter().chain(report.plots.first().map(|_| "png"));
    extensions.map(|extension| [stem.as_os_str(), extension.as_ref()].join(".".as_ref()).into()).collect()
}

/// Gives a pass's chunks to the sinks.
type Supplier<'a> = &'a mut dyn FnMut(&Pass, &mut [&mut dyn Sink]) -> Result<Provenance>;

/// Feeds the outputs from the main pass, and from those that the plots need or that `keeps_samples` asks for.
fn gather(
    study: &Study,
    stated: &Problem,
    report: &Report,
    main: &Pass,
    outputs: &mut Outputs,
    keeps_samples: bool,
    supply: Supplier,
) -> Result<Summary> {
    let (mut tally, [mut sinks, mut path_sinks, band_sinks]) =
        (Tally::new(&main.problem, &report.sobol), outputs.sinks());
    let [paths, bands] = main.for_plots(stated, report);
    sinks.push(&mut tally as &mut dyn Sink);
    if paths.is_none() {
        sinks.append(&mut path_sinks);
    }
    let (mut provenance, drawing) = (supply(main, &mut sinks)?, Instant::now());
    for (pass, mut sinks) in [(paths, path_sinks), (bands, band_sinks)] {
        let Some(pass) = pass.filter(|_| keeps_samples || !sinks.is_empty()) else { continue };
        let sample = supply(&pass, &mut sinks)?;
        provenance.warnings.extend(sample.warnings);
        if let Some((check, other)) = provenance.check.as_mut().zip(sample.check) {
            check.disagreement = check.disagreement.take().or(other.disagreement);
        }
    }
    provenance.seconds.write += drawing.elapsed().as_secs_f64();
    Ok(Summary::new(study, &main.problem, tally, provenance))
}

fn publish(outputs: Outputs, mut summary: Summary) -> Result<(Summary, Vec<PathBuf>)> {
    let (writing, before) = (Instant::now(), summary.provenance.seconds.write);
    let written = outputs.publish(|| {
        summary.provenance.seconds.write = before + writing.elapsed().as_secs_f64();
        summary.to_json()
    })?;
    Ok((summary, written))
}

fn refuse_animation(wanted: &[PathBuf]) -> Result<()> {
    match wanted.iter().any(|path| has_extension(path, "gif")) {
        true => {
            Err(Error::Input("an animation shows one trajectory: ask `lagrangia replay` for it".to_owned()))
        }
        false => Ok(()),
    }
}

/// `progress` hears the share of the work that is done.
pub fn run(study: &Study, request: &Request, progress: Progress) -> Result<(Summary, Vec<PathBuf>)> {
    let (stated, mut report) = request.stated(study)?;
    let (folders, mut wanted): (Vec<_>, Vec<_>) =
        request.outputs.iter().cloned().partition(|path| Folder::is_meant(path));
    let (mut warnings, name) = (study.warnings.clone(), &study.recipe.name);
    if folders.len() > usize::from(request.index.is_none()) {
        return Err(Error::Input(format!(
            "cannot fill {}: a run has at most one folder, and a replay none",
            folders[0].display()
        )));
    } else if request.outputs.is_empty() && request.has_usual_outputs {
        let stem = request.index.map_or(name.clone(), |index| format!("{name}-{index}"));
        let stem = if request.shard.count > 1 {
            format!("{stem}-{}-of-{}", request.shard.index, request.shard.count)
        } else {
            stem
        };
        wanted = usual_outputs(stem.as_ref(), &mut report, &mut warnings);
        wanted.extend(request.index.map(|_| format!("{stem}.csv").into()));
    }
    request.index.map_or_else(|| refuse_animation(&wanted), |_| Ok(()))?;
    let tables = !folders.is_empty() || wanted.iter().any(|path| table_format(path).is_some());
    let pictures = wanted.iter().any(|path| picture_format(path).is_some());
    let mut main = Pass::main(
        &stated,
        request.index,
        request.index.is_some() || passes::saves_paths(&stated, &report, tables, pictures),
    );

    let devices = Device::select(&request.device, stated.solver.precision)?;
    let (mut folder, mut opened) = (None, None);
    if let Some(path) = folders.first() {
        // A refusal must leave no folder behind.
        drop(Outputs::open(&main.problem, &report, &wanted, study, None)?);
        // The manifest names the precision, which is known only once a device has taken the kernel.
        let engines = request.engines(&main.problem, &devices)?;
        let has_paths = main.problem.save_every.is_some();
        let manifest = Manifest::new(study, engines[0].precision.name(), main.selection.part_size, has_paths);
        let manifest =
            &folder.insert(Folder::fill(path, &manifest, request.shard, request.checkpoint)?).manifest;
        if request.shard == Shard::WHOLE {
            wanted.extend(usual_outputs(&path.join("_report"), &mut report, &mut warnings));
        }
        main = Pass::main(&stated, None, manifest.paths);
        main.selection.part_size = manifest.part_size;
        opened = (manifest.paths == has_paths).then_some(engines);
    }
    main.selection.shard = request.shard;
    if main.selection.count() == 0 {
        warnings.push(format!(
            "this shard has nothing to do: the run's last part is number {}",
            main.selection.all_parts() - 1
        ));
    }
    let mut outputs = Outputs::open(&main.problem, &report, &wanted, study, folder.as_ref())?;
    let mut engines = opened.map_or_else(|| request.engines(&main.problem, &devices), Ok)?;
    warnings.extend(precision_warnings(&main.problem, engines[0].precision));
    let finished = |_| progress(1.0);
    let mut supply = |pass: &Pass, sinks: &mut [&mut dyn Sink]| match pass.name {
        None => supply::integrate(pass, &mut engines, folder.as_ref(), (sinks, request.checks), progress),
        Some(_) => supply::integrate(
            pass,
            &mut request.engines(&pass.problem, &devices[..1])?,
            folder.as_ref(),
            (sinks, request.checks),
            &finished,
        ),
    };
    let mut summary = gather(
        study,
        &stated,
        &report,
        &main,
        &mut outputs,
        folder.is_some() && request.shard.index == 0,
        &mut supply,
    )?;
    summary.warnings.splice(..0, warnings);
    if request.converge {
        let comparing = Instant::now();
        summary.convergence = Some(check::compare(&main.problem, &mut engines[0], request.index, &finished)?);
        summary.provenance.seconds.check += comparing.elapsed().as_secs_f64();
    }
    let (summary, written) = publish(outputs, summary)?;
    Ok((summary, [folders, written].concat()))
}

/// A folder's study, with some changes to its plots, and its main pass.
fn reopen(folder: &Folder, overrides: &[Override]) -> Result<(Study, Pass)> {
    let (manifest, recipe) = (&folder.manifest, folder.manifest.recipe());
    let mut study = Study::read(&Origin::Recipe(recipe.clone()), overrides, Default::default())?;
    if let Some(change) = recipe.changes(&study.recipe).first() {
        return Err(Error::Input(format!(
            "a report integrates nothing, so only `plot` can change; but {change}"
        )));
    }
    study.warnings.clone_from(&manifest.warnings);
    let mut main = Pass::main(&study.problem, None, manifest.paths);
    main.selection.part_size = manifest.part_size;
    Ok((study, main))
}

/// Summarises, exports and draws what a run folder holds. `None` asks for the usual outputs.
pub fn report(
    path: &Path,
    overrides: &[Override],
    wanted: Option<&[PathBuf]>,
    progress: Progress,
) -> Result<(Summary, Vec<PathBuf>)> {
    refuse_animation(wanted.unwrap_or_default())?;
    let folder = Folder::read(path)?;
    let (mut study, main) = reopen(&folder, overrides)?;
    let wanted = wanted.map_or_else(
        || usual_outputs(study.recipe.name.as_ref(), &mut study.report, &mut study.warnings),
        Vec::from,
    );
    let mut outputs = Outputs::open(&main.problem, &study.report, &wanted, &study, Some(&folder))?;
    let mut summary =
        gather(&study, &study.problem, &study.report, &main, &mut outputs, false, &mut |pass, sinks| {
            supply::recall(pass, &folder, sinks, progress)
        })?;
    summary.warnings.splice(
        ..0,
        [study.warnings.clone(), precision_warnings(&main.problem, summary.provenance.precision)].concat(),
    );
    publish(outputs, summary)
}

/// The WGSL that a run would compile. Only f32x2's arithmetic depends on the adapter.
pub fn shader(problem: &Problem, choice: &DeviceChoice) -> Result<String> {
    let (precision, mut exact) = (problem.solver.precision, ExactOperations::SAFEST);
    if precision == Precision::F32x2
        && let Device::Gpu(adapter) = &Device::select(choice, precision)?[0]
    {
        exact = Gpu::open(adapter)?.probe(precision)?;
    }
    Ok(gpu::print(&lower(problem, precision)?.kernel, exact))
}
