//! A run whose rows stay in memory, and then serve as a source for its files and plots.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::integration::Integration;
use super::outputs::Outputs;
use super::pictures::add_to_sinks;
use super::plan::{Pass, Plan, Sample, Uses};
use super::provenance::Provenance;
use super::source::{Sinks, Source};
use super::stored::{self, StoredRun};
use super::{Devices, Request, Summary};
use crate::backend::Progress;
use crate::ensemble::{Chunk, DeviceChoice, Sink};
use crate::error::{Error, Result};
use crate::output::{Format, PlotData, Settled};
use crate::study::Study;

pub struct InMemoryRun {
    pub plan: Plan,
    pub rows: Arc<Chunk>,
    pub provenance: Provenance,
    /// How to integrate a sample that a plot needs.
    pub(super) request: Request,
    /// The samples that plots have needed so far.
    pub(super) samples: Arc<Mutex<HashMap<Sample, Chunk>>>,
    summary: OnceLock<Arc<Summary>>,
}

/// An empty chunk for a pass's rows. Running out of memory would end the caller's whole process, so the allocator is
/// asked first.
fn with_room(Pass { problem, selection, .. }: &Pass) -> Result<Chunk> {
    let numbers = problem.columns().len()
        + problem.ode.layout().len()
        + problem.ensemble.varied.len()
        + problem.kept_numbers();
    let bytes = selection.count() as f64 * (numbers * size_of::<f64>()) as f64;
    let mut probe = Vec::<u8>::new();
    if std::hint::black_box(&mut probe).try_reserve_exact(bytes as usize).is_err() {
        return Err(Error::Input(format!(
            "these results need about {:.0} GB, more than there is memory for: use `run_to` or `report`, which write to files",
            bytes / 1e9
        )));
    }
    Ok(Chunk::empty(problem))
}

impl InMemoryRun {
    pub(super) fn new(plan: Plan, rows: Chunk, provenance: Provenance, request: Request) -> Self {
        Self {
            plan,
            rows: Arc::new(rows),
            provenance,
            request,
            samples: Arc::default(),
            summary: OnceLock::new(),
        }
    }

    /// Runs a settled study as the devices' request says. If they have compiled it before, this is a repeat, which is checked
    /// only if the caller `insists`.
    pub fn integrate(
        study: &Arc<Study>,
        devices: &mut Devices,
        insists: bool,
        progress: Progress,
    ) -> Result<Self> {
        let request = devices.request.clone();
        let plan = Plan::new(study.clone(), request.index, request.shard, Uses::TABLES)?;
        let mut rows = with_room(&plan.main)?;
        let is_repeat = devices.is_compiled_for(&plan.main.problem);
        let mut source = Integration::new(study, devices, None, progress);
        source.settings.checks = insists || (request.checks && !is_repeat);
        source.settings.converges = request.converge && (insists || !is_repeat);
        if is_repeat {
            // A repeat's statistics wait until they are asked for; a first run's overlap its integration.
            let provenance = plan.feed(&mut source, Sinks::only(None, &mut rows))?;
            return Ok(Self::new(plan, rows, provenance, request));
        }
        let summary = plan.execute(&mut source, Outputs::in_memory(&mut rows))?.summary;
        let provenance = summary.provenance.clone();
        Ok(Self { summary: Arc::new(summary).into(), ..Self::new(plan, rows, provenance, request) })
    }

    /// Loads a run folder, with those of its samples that are whole.
    pub fn open(path: &Path, request: Request, progress: Progress) -> Result<Self> {
        let (folder, plan) = stored::open(path, &[])?;
        let mut source = StoredRun { folder: &folder, request: &request, progress };
        let mut rows = with_room(&plan.main)?;
        let provenance = plan.feed(&mut source, Sinks::only(None, &mut rows))?;
        let mut samples = HashMap::new();
        for sample in Sample::ALL {
            let Some(pass) = plan.sample_pass(sample) else { continue };
            let mut chunk = Chunk::empty(&pass.problem);
            if source.supply(&pass, &mut [&mut chunk])?.missing.is_empty() {
                samples.insert(sample, chunk);
            }
        }
        Ok(Self { samples: Arc::new(samples.into()), ..Self::new(plan, rows, provenance, request) })
    }

    /// The same rows, for a study that differs from this run's only in its plots.
    pub fn with_plots_of(&self, study: &Study) -> Result<Self> {
        let settings = self.plan.study.settings.clone().expect("a study is settled before it runs");
        let study = match &self.plan.study.estimate {
            Some(estimate) => study.with_estimate(estimate.clone())?.settled(settings)?,
            None => study.settled(settings)?,
        };
        Ok(Self {
            plan: self.plan.with_plots_of(Arc::new(study)),
            rows: self.rows.clone(),
            provenance: self.provenance.clone(),
            request: self.request.clone(),
            samples: self.samples.clone(),
            summary: OnceLock::new(),
        })
    }

    pub fn summary(&self) -> &Arc<Summary> {
        self.summary.get_or_init(|| {
            let outcome = self.plan.execute(&mut &*self, Outputs::default());
            let mut summary = outcome.expect("with no files and no plots, nothing can fail").summary;
            // The time that this takes is not the run's.
            summary.provenance.seconds = self.provenance.seconds.clone();
            Arc::new(summary)
        })
    }

    /// The plot at this position in the report.
    fn settled(&self, plot: usize) -> Result<Settled> {
        let mut drawing = self.plan.drawing(&self.plan.report.plots[plot])?;
        let mut sinks = Sinks::default();
        add_to_sinks(&mut drawing, &mut sinks);
        self.plan.feed(&mut &*self, sinks)?;
        self.provenance.show_in(&mut drawing);
        Ok(drawing.settle())
    }

    pub fn draw(&self, plot: usize, format: Format) -> Result<Vec<u8>> {
        Ok(self.settled(plot)?.draw(format, self.plan.carried_study().as_deref()))
    }

    pub fn plot_data(&self, plot: usize) -> Result<PlotData> {
        Ok(self.settled(plot)?.to_data())
    }

    /// Returns the files written.
    pub fn save(&self, path: PathBuf) -> Result<Vec<PathBuf>> {
        let outputs = Outputs::open(&self.plan, &[path], None)?;
        let outcome = self.plan.execute(&mut &*self, outputs)?;
        outcome.summary.require_pictures()?;
        Ok(outcome.written)
    }

    fn integrate_sample(&self, pass: &Pass) -> Result<Chunk> {
        // An unpacked run may be on a machine that lacks its device.
        let on_cpu = Request { device: DeviceChoice::Cpu, ..self.request.clone() };
        let mut devices = Devices::select(&self.request, &pass.problem)
            .or_else(|_| Devices::select(&on_cpu, &pass.problem))?;
        let mut chunk = Chunk::empty(&pass.problem);
        let mut source = Integration::new(&self.plan.study, &mut devices, None, &|_| Ok(()));
        source.supply(pass, &mut [&mut chunk])?.require_agreement()?;
        Ok(chunk)
    }
}

impl Source for &InMemoryRun {
    fn has_attractors(&self) -> bool {
        true
    }

    fn supply(&mut self, pass: &Pass, sinks: &mut [&mut dyn Sink]) -> Result<Provenance> {
        let mut give = |chunk: &Chunk| sinks.iter_mut().try_for_each(|sink| sink.accept(chunk));
        let Some(sample) = pass.sample else {
            give(&self.rows)?;
            return Ok(self.provenance.clone());
        };
        let mut samples = self.samples.lock().unwrap_or_else(PoisonError::into_inner);
        match samples.entry(sample) {
            Entry::Occupied(known) => give(known.get())?,
            Entry::Vacant(place) => give(place.insert(self.integrate_sample(pass)?))?,
        }
        Ok(Provenance::new(self.provenance.precision, pass.selection.shard))
    }
}
