//! Runs whose results stay in memory.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::outputs::Outputs;
use super::passes::{self, Pass};
use super::summary::Provenance;
use super::{Request, Summary, gather, refuse_animation, reopen, supply};
use crate::analysis::Tally;
use crate::backend::Progress;
use crate::check::{self, Convergence};
use crate::ensemble::{Chunk, Device, Engine, Sink};
use crate::error::{Error, Result};
use crate::folder::Folder;
use crate::output::{Format, picture};
use crate::problem::Problem;
use crate::report::{PlotKind, Report};
use crate::study::{Study, precision_warnings};

/// Keeps its engines from run to run, so its studies may differ only in their tables' rows.
pub struct Runner {
    request: Request,
    engines: Vec<Engine>,
    /// The rows of a path that the engines have room for.
    saved_rows: usize,
}

pub struct Kept {
    pub study: Arc<Study>,
    pub report: Report,
    pub chunk: Arc<Chunk>,
    pub provenance: Provenance,
    request: Request,
    main: Pass,
    convergence: Option<(usize, Vec<Convergence>)>,
    summary: OnceLock<Arc<Summary>>,
    /// The passes that plots have needed, by name.
    samples: Arc<Mutex<HashMap<&'static str, Chunk>>>,
}

/// Running out of memory would end the caller's whole process, so the allocator is asked first.
fn with_room(Pass { problem, selection, .. }: &Pass) -> Result<Chunk> {
    let each = 8
        * (problem.columns().len()
            + problem.ode.layout().len()
            + problem.ensemble.varied.len()
            + problem.kept_numbers());
    let bytes = selection.count() as f64 * each as f64;
    let mut probe = Vec::<u8>::new();
    match std::hint::black_box(&mut probe).try_reserve_exact(bytes as usize) {
        Ok(()) => Ok(Chunk::empty(problem)),
        Err(_) => Err(Error::Input(format!(
            "these results need about {:.0} GB, more than there is memory for: use `run_to` or `report`, which write to files",
            bytes / 1e9
        ))),
    }
}

impl Runner {
    pub fn new(request: Request) -> Self {
        Self { request, engines: Vec::new(), saved_rows: 0 }
    }

    /// Only a run that had to compile is checked, unless the caller `insists`.
    pub fn run(&mut self, study: &Arc<Study>, insists: bool, progress: Progress) -> Result<Kept> {
        let (request, (stated, report)) = (&self.request, self.request.stated(study)?);
        let mut main = Pass::main(&stated, request.index, passes::saves_paths(&stated, &report, true, false));
        main.selection.shard = request.shard;
        let (mut chunk, saved_rows) = (with_room(&main)?, main.problem.saved_rows());
        let is_first = self.engines.is_empty() || saved_rows > self.saved_rows;
        if is_first {
            let devices = Device::select(&request.device, stated.solver.precision)?;
            (self.engines, self.saved_rows) = (request.engines(&main.problem, &devices)?, saved_rows);
        }
        let checks = insists || (is_first && request.checks);
        // A repeat's statistics wait until they are asked for; a first run's overlap its integration.
        let mut tally = is_first.then(|| Tally::new(&main.problem, &report.sobol));
        let mut sinks: Vec<&mut dyn Sink> = vec![&mut chunk];
        sinks.extend(tally.as_mut().map(|tally| tally as &mut dyn Sink));
        let provenance = supply::integrate(&main, &mut self.engines, None, (&mut sinks, checks), progress)?;
        let compare =
            || check::compare(&main.problem, &mut self.engines[0], request.index, &|_| progress(1.0));
        let convergence = (request.converge && (is_first || insists)).then(compare).transpose()?;
        let kept = Kept {
            convergence,
            ..Kept::new(study.clone(), report, request.clone(), main, chunk, provenance)
        };
        tally.map(|tally| kept.summary.set(kept.summarise(tally)));
        Ok(kept)
    }
}

impl Kept {
    fn new(
        study: Arc<Study>,
        report: Report,
        request: Request,
        main: Pass,
        chunk: Chunk,
        provenance: Provenance,
    ) -> Self {
        let (chunk, summary, samples) = (Arc::new(chunk), OnceLock::new(), Arc::default());
        Self { study, report, chunk, provenance, request, main, convergence: None, summary, samples }
    }

    pub fn recall(path: &Path, request: Request, progress: Progress) -> Result<Self> {
        let folder = Folder::read(path)?;
        let (study, main) = reopen(&folder, &[])?;
        let (mut chunk, mut samples) = (with_room(&main)?, HashMap::new());
        let provenance = supply::recall(&main, &folder, &mut [&mut chunk], progress)?;
        for pass in main.for_plots(&study.problem, &study.report).into_iter().flatten() {
            let mut sample = Chunk::empty(&pass.problem);
            let is_whole =
                supply::recall(&pass, &folder, &mut [&mut sample], &|_| progress(1.0))?.missing.is_empty();
            samples.extend(pass.name.filter(|_| is_whole).zip(Some(sample)));
        }
        Ok(Self {
            samples: Arc::new(samples.into()),
            ..Self::new(Arc::new(study.clone()), study.report, request, main, chunk, provenance)
        })
    }

    pub fn problem(&self) -> &Problem {
        &self.main.problem
    }

    fn summarise(&self, tally: Tally) -> Arc<Summary> {
        let mut summary = Summary::new(&self.study, self.problem(), tally, self.provenance.clone());
        let rounding = precision_warnings(self.problem(), self.provenance.precision);
        summary.warnings.splice(..0, self.study.warnings.iter().cloned().chain(rounding));
        summary.convergence.clone_from(&self.convergence);
        Arc::new(summary)
    }

    pub fn summary(&self) -> &Arc<Summary> {
        self.summary.get_or_init(|| {
            let mut tally = Tally::new(self.problem(), &self.report.sobol);
            tally.accept(&self.chunk).expect("counting cannot fail");
            self.summarise(tally)
        })
    }

    /// `study` may differ from its own only in its plots.
    pub fn with_plots_of(&self, study: Arc<Study>) -> Result<Self> {
        let (stated, report) = self.request.stated(&study)?;
        let mut main = Pass::main(&stated, self.request.index, self.problem().save_every.is_some());
        main.selection = self.main.selection.clone();
        Ok(Self {
            study,
            report,
            main,
            chunk: self.chunk.clone(),
            provenance: self.provenance.clone(),
            request: self.request.clone(),
            convergence: self.convergence.clone(),
            summary: OnceLock::new(),
            samples: self.samples.clone(),
        })
    }

    fn supply(&self, pass: &Pass, sinks: &mut [&mut dyn Sink]) -> Result<()> {
        let Some(name) = pass.name else {
            return sinks.iter_mut().try_for_each(|sink| sink.accept(&self.chunk));
        };
        let mut samples = self.samples.lock().unwrap_or_else(PoisonError::into_inner);
        if !samples.contains_key(name) {
            let (problem, mut sample) = (&pass.problem, Chunk::empty(&pass.problem));
            let devices = Device::select(&self.request.device, problem.solver.precision)?;
            let engines = &mut self.request.engines(problem, &devices[..1])?;
            let made =
                supply::integrate(pass, engines, None, (&mut [&mut sample], self.request.checks), &|_| {
                    Ok(())
                })?;
            made.disagreement().map_or(Ok(()), |how| Err(Error::Disagrees(how)))?;
            samples.insert(name, sample);
        }
        sinks.iter_mut().try_for_each(|sink| sink.accept(&samples[name]))
    }

    pub fn draw(&self, plot: usize, format: Format) -> Result<Vec<u8>> {
        let (plot, [paths, bands]) = (
            &self.report.plots[plot],
            self.main.for_plots(&self.request.stated(&self.study)?.0, &self.report),
        );
        let pass = match plot.kind {
            PlotKind::Path(_) => paths,
            PlotKind::Band(_) => bands,
            _ => None,
        };
        let mut sink = picture(self.problem(), plot)?;
        self.supply(pass.as_ref().unwrap_or(&self.main), &mut [&mut *sink as &mut dyn Sink])?;
        Ok(sink.draw(plot, format))
    }

    pub fn save(&self, path: PathBuf) -> Result<Vec<PathBuf>> {
        let (wanted, stated) = ([path], self.request.stated(&self.study)?.0);
        self.request.index.map_or_else(|| refuse_animation(&wanted), |_| Ok(()))?;
        let mut outputs = Outputs::open(self.problem(), &self.report, &wanted, &self.study, None)?;
        let mut supply = |pass: &Pass, sinks: &mut [&mut dyn Sink]| {
            self.supply(pass, sinks).map(|()| self.provenance.clone())
        };
        gather(&self.study, &stated, &self.report, &self.main, &mut outputs, false, &mut supply)?;
        outputs.publish(|| self.summary().to_json())
    }
}
