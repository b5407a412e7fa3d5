//! What a run is to do: one pass over the ensemble, and passes over samples of it for some plots.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::OutputKind;
use super::provenance::Provenance;
use super::source::{Sinks, Source};
use crate::backend::DeviceKind;
use crate::ensemble::{Chunk, Device, DeviceChoice, Engine, Job, Rerun, Selection, Shard, Sink};
use crate::error::{Error, Result};
use crate::expr::{Binary, Unary};
use crate::folder::Folder;
pub use crate::output::Sample;
use crate::output::{ColumnFilter, Drawing, why_undrawable};
use crate::problem::{Named, Problem, Saving};
use crate::report::{PanelPlan, PathPlot, Plot, PlotKind, Report};
use crate::study::Study;

/// A path that is saved only to be drawn has at most these intervals, and the picture asks for more if it needs them.
/// The number is no whole one, so that the rows do not keep step with a round frequency.
const MAX_DRAWN_INTERVALS: f64 = 50_021.38;
/// How the name of a fit's study ends.
pub const FITTED_STUDY: &str = "fitted.toml";

/// Some trajectories of a problem, each integrated once.
pub struct Pass {
    /// `None` for the main pass.
    pub sample: Option<Sample>,
    pub problem: Problem,
    pub selection: Selection,
}

impl Pass {
    fn main(stated: &Problem, index: Option<u64>, shard: Shard, saves_paths: bool) -> Self {
        let problem =
            if saves_paths { with_paths(stated, Sample::Paths.intervals()) } else { without_paths(stated) };
        let mut selection = Selection::new(&problem, index.map(|index| vec![index]));
        selection.shard = shard;
        Self { sample: None, problem, selection }
    }

    pub fn is_main(&self) -> bool {
        self.sample.is_none()
    }
}

/// What the results are wanted for, which decides whether the main pass saves paths.
#[derive(Clone, Copy)]
pub struct Uses {
    pub tables: bool,
    pub pictures: bool,
}

impl Uses {
    pub const TABLES: Self = Self { tables: true, pictures: false };

    pub fn of(files: &[PathBuf]) -> Self {
        let kinds = || files.iter().filter_map(|path| OutputKind::of(path));
        Self {
            tables: kinds().any(|kind| matches!(kind, OutputKind::Table(_))),
            pictures: kinds().any(|kind| matches!(kind, OutputKind::Picture(_))),
        }
    }
}

pub struct Plan {
    pub study: Arc<Study>,
    /// The study's report, less what this run cannot give.
    pub report: Report,
    /// The trajectory that is replayed, if this is a replay.
    pub replayed: Option<u64>,
    pub main: Pass,
    /// The tables and columns that the source has.
    pub columns: ColumnFilter,
    /// What is known to be doubtful before any trajectory runs.
    pub warnings: Vec<String>,
    /// One plot that opts out keeps the study out of all pictures, and of those that replace them later.
    pub carries_study: bool,
}

impl Plan {
    pub fn new(study: Arc<Study>, replayed: Option<u64>, shard: Shard, uses: Uses) -> Result<Self> {
        let problem = &study.problem;
        let last = problem.ensemble.trajectories() - 1;
        if let Some(index) = replayed.filter(|&index| index > last) {
            return Err(Error::Input(format!(
                "there is no trajectory {index}: the indices go from 0 to {last}"
            )));
        }
        let report = report_for(&study, replayed, shard);
        let draws_every_path = is_small(problem) && Sample::Paths.is_drawn(&report);
        let saves_paths = replayed.is_some()
            || (draws_every_path && (uses.tables || uses.pictures))
            || (problem.saving.is_some() && uses.tables);
        let main = if saves_paths && !uses.tables && replayed.is_none() {
            Pass::main(&with_drawn_paths(problem), None, shard, true)
        } else {
            Pass::main(problem, replayed, shard, saves_paths)
        };
        let warnings = study.warnings.clone();
        let carries_study = study.report.carries_study();
        Ok(Self { study, report, replayed, main, columns: ColumnFilter::default(), warnings, carries_study })
    }

    /// Takes on what a folder settled when it was started: the parts, the paths and the columns.
    pub fn fit_to(&mut self, folder: &Folder) {
        self.main = Pass::main(&self.study.problem, None, self.main.selection.shard, folder.manifest.paths);
        self.main.selection.part_size = folder.manifest.part_size;
        self.columns = folder.columns.clone();
        self.warnings.extend(folder.warnings.iter().cloned());
    }

    /// Takes on whether the rows that a run has already made come with their paths.
    pub(super) fn restore_paths(&mut self, saves_paths: bool) {
        self.main = Pass::main(&self.study.problem, self.replayed, self.main.selection.shard, saves_paths);
    }

    /// The same main pass for a study that differs only in its plots.
    pub fn with_plots_of(&self, study: Arc<Study>) -> Self {
        let saves_paths = self.main.problem.saving.is_some();
        // The plots' expressions are in the new study's graph, so its problem must evaluate them.
        let mut main = Pass::main(&study.problem, self.replayed, self.main.selection.shard, saves_paths);
        main.selection = self.main.selection.clone();
        let mut warnings = study.warnings.clone();
        for warning in &self.warnings {
            if !self.study.warnings.contains(warning) {
                warnings.push(warning.clone());
            }
        }
        let report = report_for(&study, self.replayed, main.selection.shard);
        let carries_study = self.carries_study && study.report.carries_study();
        Self {
            study,
            report,
            replayed: self.replayed,
            main,
            columns: self.columns.clone(),
            warnings,
            carries_study,
        }
    }

    /// The summary, the plots, the cells, what searches find, and a replay's table. Nobody asked for a picture by name, so one that cannot be drawn
    /// is dropped with a warning.
    pub fn usual_outputs(&mut self, stem: &Path) -> Vec<PathBuf> {
        self.drop_undrawable_plots();
        // A stem may hold dots of its own, which `with_extension` would cut at.
        let named = |extension: &str| [stem.as_os_str(), extension.as_ref()].join(OsStr::new(".")).into();
        let mut files = vec![named("json")];
        if !self.report.plots.is_empty() {
            files.push(named("png"));
        }
        if self.report.plots.iter().any(Plot::is_animated) {
            files.push(named("gif"));
        }
        if self.report.has_cells {
            files.push(named("cells.csv"));
        }
        for name in self.finding_names().into_iter().filter(|&name| name != Report::RARE) {
            files.push(named(&format!("{name}.csv")));
        }
        if self.report.has_fit {
            files.push(named(FITTED_STUDY));
        }
        if self.replayed.is_some() {
            files.push(named("csv"));
        }
        files
    }

    pub(super) fn drop_undrawable_plots(&mut self) {
        for plot in std::mem::take(&mut self.report.plots) {
            match why_undrawable(&self.main.problem, &self.columns, &plot) {
                Some(why) => self.warnings.push(format!("a plot is left out. {why}")),
                None => self.report.plots.push(plot),
            }
        }
    }

    pub fn drawing<'p>(&'p self, plot: &'p Plot) -> Result<Drawing<'p>> {
        Drawing::new(&self.main.problem, &self.columns, plot, self.replayed)
    }

    /// The text of the study, if its pictures are to carry it.
    pub fn carried_study(&self) -> Option<String> {
        self.carries_study.then(|| self.study.to_toml())
    }

    /// Whether the results include a rare event's. Shards do not share its search, which is the first one's.
    pub fn has_rare(&self) -> bool {
        self.report.rare.is_some() && self.main.selection.shard.index == 0
    }

    /// The tables that this run's searches make. Shards do not share a search, which is the first one's.
    pub fn finding_names(&self) -> Vec<&'static str> {
        if self.main.selection.shard.index == 0 { self.report.finding_names() } else { Vec::new() }
    }

    /// Whether the main pass has exactly the paths that a plot of paths shows.
    pub fn main_has_drawn_paths(&self) -> bool {
        self.main.problem.saves_whole_paths() && (is_small(&self.main.problem) || self.replayed.is_some())
    }

    /// `None` if no plot needs the sample, or if the main pass serves.
    pub fn sample_pass(&self, sample: Sample) -> Option<Pass> {
        // A replay may be animated, whatever its plots.
        let is_replayed_path = self.replayed.is_some() && sample == Sample::Paths;
        if !sample.is_drawn(&self.report) && !is_replayed_path {
            return None;
        }
        let stated = &self.study.problem;
        let problem = match sample {
            Sample::Paths if self.main_has_drawn_paths() => return None,
            Sample::Paths => with_drawn_paths(stated),
            Sample::Bands => with_paths(&without_paths(stated), sample.intervals()),
        };
        let indices = match self.replayed {
            Some(index) => vec![index],
            None => problem.ensemble.independent_spread(sample.trajectories()),
        };
        let selection = Selection::new(&problem, Some(indices));
        Some(Pass { sample: Some(sample), problem, selection: selection.in_few_parts() })
    }

    /// Runs trajectories again for the pictures whose saved rows were too far apart to show the motion.
    ///
    /// Saving does not change a path, so on the device that made the rows these are the paths that were checked.
    pub(super) fn rerun_for_pictures(
        &self,
        sinks: &mut Sinks,
        provenance: &Provenance,
        source: &dyn Source,
    ) -> Result<()> {
        for sample in [None, Some(Sample::Paths), Some(Sample::Bands)] {
            let sinks = sinks.of(sample);
            let mut wanted: Vec<Option<Rerun>> = sinks.iter_mut().map(|sink| sink.rerun()).collect();
            while let Some(rerun) = wanted.iter().flatten().next().cloned() {
                let sharing: Vec<bool> = wanted.iter().map(|own| own.as_ref() == Some(&rerun)).collect();
                let mut fed: Vec<&mut dyn Sink> = Vec::new();
                for (sink, _) in sinks.iter_mut().zip(&sharing).filter(|(_, shares)| **shares) {
                    fed.push(&mut **sink);
                }
                self.rerun(rerun, &mut fed, provenance, source)?;
                for k in (0..sinks.len()).filter(|&k| sharing[k]) {
                    wanted[k] = sinks[k].rerun();
                }
            }
        }
        Ok(())
    }

    fn rerun(
        &self,
        rerun: Rerun,
        sinks: &mut [&mut dyn Sink],
        provenance: &Provenance,
        source: &dyn Source,
    ) -> Result<()> {
        let mut problem = without_paths(&self.main.problem);
        let g = &*self.main.problem.graph;
        let progress = source.progress();
        let finished = |_| progress(1.0);
        let device = device_of(provenance);
        problem.solver.precision = provenance.precision;
        if rerun.share < 1.0 && problem.ensemble.carry.is_some() {
            // Shortened points would hand on other states.
            let inputs = Engine::new(&problem, &device)?.rows(&problem, &rerun.indices, &finished)?.inputs;
            problem.ensemble.know_starts((0..inputs.len()).map(|row| (inputs.indices[row], inputs.row(row))));
        }
        if rerun.share < 1.0 {
            let solver = &mut problem.solver;
            solver.until = g.add(solver.start, g.scale(rerun.share, g.sub(solver.until, solver.start)));
        }
        let mut problem = with_paths(&problem, rerun.intervals);
        if let Some((interval, after)) = problem.save_interval().zip(rerun.after) {
            problem.saving = Some(Saving::EveryAfter { interval, after });
        }
        let integrate = |device: Device, indices: &[u64], sinks: &mut [&mut dyn Sink]| {
            let selection = Selection::new(&problem, Some(indices.to_vec()));
            let job = Job {
                problem: &problem,
                selection: &selection,
                archive: None,
                checks: false,
                progress: &finished,
            };
            job.run(&mut [Engine::reusing(&problem, &device, source.programs())?], sinks).map(drop)
        };

        let is_gpu = matches!(device, Device::Gpu(_));
        let mut delivered = Delivered(0);
        let mut counted: Vec<&mut dyn Sink> = vec![&mut delivered];
        for sink in &mut *sinks {
            counted.push(&mut **sink);
        }
        match integrate(device, &rerun.indices, &mut counted) {
            // Some drivers limit a shader's loops, and one long step may now hold very many rows.
            Err(error) if is_gpu && !matches!(error, Error::Interrupted) => {
                integrate(Device::Cpu, &rerun.indices[delivered.0..], sinks)
            }
            outcome => outcome,
        }
    }
}

/// Counts the trajectories that the sinks have been given.
struct Delivered(usize);

impl Sink for Delivered {
    fn accept(&mut self, chunk: &Chunk) -> Result<()> {
        self.0 += chunk.inputs.len();
        Ok(())
    }
}

/// The device that made a run's rows. The CPU stands in for an adapter that this machine lacks.
fn device_of(provenance: &Provenance) -> Device {
    let Some(stamp) = provenance.stamps.first() else { return Device::Cpu };
    match stamp.device.kind {
        DeviceKind::Cpu => Device::Cpu,
        DeviceKind::Reference => Device::Reference,
        DeviceKind::Gpu => {
            let named = DeviceChoice::Gpu(Some(stamp.device.name.clone()));
            Device::select(&named, provenance.precision).map_or(Device::Cpu, |mut found| found.remove(0))
        }
    }
}

fn is_small(problem: &Problem) -> bool {
    problem.ensemble.trajectories() <= Sample::Paths.trajectories() as u64
}

fn without_paths(problem: &Problem) -> Problem {
    Problem { saving: None, ..problem.clone() }
}

/// The same problem with its paths saved: as often as it says, or else in this many intervals.
fn with_paths(problem: &Problem, intervals: f64) -> Problem {
    let g = &*problem.graph;
    let duration = g.unary(Unary::Abs, g.sub(problem.solver.until, problem.solver.start));
    let interval = g.binary(Binary::Max, g.div(duration, g.number(intervals)), g.number(f64::MIN_POSITIVE));
    Problem { saving: problem.saving.clone().or(Some(Saving::Every(interval))), ..problem.clone() }
}

/// The same problem with its paths saved for a picture, and for no table.
fn with_drawn_paths(problem: &Problem) -> Problem {
    if !problem.saves_whole_paths() {
        // Listed times need not show the motion, and `save_after` leaves out its beginning.
        with_paths(&without_paths(problem), Sample::Paths.intervals())
    } else if problem.saved_rows() as f64 > MAX_DRAWN_INTERVALS {
        with_paths(&without_paths(problem), MAX_DRAWN_INTERVALS)
    } else {
        with_paths(problem, Sample::Paths.intervals())
    }
}

/// Maps and statistics mean nothing for one trajectory, so a replay with no other plot draws its path.
fn report_for(study: &Study, replayed: Option<u64>, shard: Shard) -> Report {
    let mut report = study.report.clone();
    // Attractors are numbered over the whole ensemble.
    if replayed.is_some() || shard != Shard::WHOLE {
        report.attractors = None;
    }
    if let Some(index) = replayed {
        report.sobol.clear();
        report.rare = None;
        report.orbits = None;
        report.equilibria = None;
        report.has_cells = false;
        report.has_fit = false;
        for plot in &mut report.plots {
            plot.panels.retain(|panel| shows_one_trajectory(panel, &study.problem, index));
            plot.columns = plot.columns.min(plot.panels.len());
        }
        report.plots.retain(|plot| !plot.panels.is_empty());
        if report.plots.is_empty() {
            report.plots.push(default_path_plot(&study.problem));
        }
    }
    report
}

fn shows_one_trajectory(panel: &PanelPlan, problem: &Problem, index: u64) -> bool {
    let is_in_slice = panel.slice.is_none_or(|slice| {
        let span = problem.ensemble.span_of_axis(slice.axis);
        index / span.stride % span.period == slice.point
    });
    is_in_slice
        && match &panel.kind {
            PlotKind::Path(_)
            | PlotKind::Space(_)
            | PlotKind::Convergence(_)
            | PlotKind::Hits { .. }
            | PlotKind::Return { .. } => true,
            PlotKind::Spectrum(spectrum) => spectrum.along.is_none(),
            _ => false,
        }
}

/// Every component of the state but the velocities, against time.
fn default_path_plot(problem: &Problem) -> Plot {
    let state = &problem.ode.system().state;
    let named = |expr| Named { name: problem.graph.name(expr).unwrap_or_default(), expr };
    let components = problem.ode.own_components();
    let y = components.iter().copied().filter(|part| !state.velocities.contains(part)).map(named).collect();
    Plot::new("path".to_owned(), PlotKind::Path(PathPlot { x: named(state.time), y, after: None }))
}
