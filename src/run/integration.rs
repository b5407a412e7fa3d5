//! Devices as a source: they integrate a pass, or the parts of it that a folder lacks, and are then checked.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use super::plan::{Pass, Sample};
use super::provenance::Provenance;
use super::source::Source;
use super::{Devices, rare};
use crate::backend::Progress;
use crate::check::{self, Assessment, Budget, Check};
use crate::ensemble::{Archive, DeviceStamp, Engine, Job, JobOutcome, KeptPrograms, Sink};
use crate::error::Result;
use crate::flow::Workers;
use crate::folder::{Folder, Parts};
use crate::pilot::{Evidence, MIN_OPERATIONS};
use crate::report::Report;
use crate::study::Study;
use crate::{equilibria, orbits};

/// A job that fills a folder follows the check's sample for at most this long. Otherwise a few very long trajectories,
/// which checkpoints carry past a time limit, could never be checked within it.
const FOLDER_CHECK_SECONDS: f64 = 2.0;
/// A run of over this many seconds follows it only for this share of its time. That binds where the sample is most
/// of the ensemble.
const LONG_RUN_SECONDS: f64 = 2.0;
const LONG_RUN_SHARE: f64 = 0.025;
/// The horizon's tight run may take this share of the run's operations on a vector of 8 trajectories. Since it is
/// in f64, that is about 5% of the run's work.
const HORIZON_SHARE: f64 = 1.0 / 320.0;
/// A replay's tight run may take this many operations: about a second.
const REPLAY_OPERATIONS: f64 = 16.0 * MIN_OPERATIONS;
/// A replay is checked as closely as a run of this many seconds.
const REPLAY_SECONDS: f64 = 60.0;

pub struct Integration<'a> {
    devices: &'a mut Devices,
    pub settings: Settings<'a>,
}

#[derive(Clone, Copy)]
pub struct Settings<'a> {
    study: &'a Study,
    pub checks: bool,
    pub converges: bool,
    folder: Option<&'a Folder>,
    progress: Progress<'a>,
}

impl<'a> Integration<'a> {
    /// It checks and tests convergence as the devices' request says.
    pub fn new(
        study: &'a Study,
        devices: &'a mut Devices,
        folder: Option<&'a Folder>,
        progress: Progress<'a>,
    ) -> Self {
        let request = &devices.request;
        let settings =
            Settings { study, checks: request.checks, converges: request.converge, folder, progress };
        Self { devices, settings }
    }
}

impl Source for Integration<'_> {
    fn supply(&mut self, pass: &Pass, sinks: &mut [&mut dyn Sink]) -> Result<Provenance> {
        let settings = self.settings;
        if !pass.is_main() {
            // Only the main pass moves the bar, but all work must hear an interruption.
            let finished = |_| (settings.progress)(1.0);
            let mut engines = self.devices.sample_engines(&pass.problem)?;
            return Settings { progress: &finished, ..settings }.integrate(pass, &mut engines, sinks, None);
        }
        let replayed = self.devices.request.index;
        let pilot_seconds = std::mem::take(&mut self.devices.pilot_seconds);
        let evidence = self.devices.evidence.take();
        let is_searching = replayed.is_none() && pass.selection.shard.index == 0;
        let condition = settings.study.report.rare.as_ref().filter(|_| is_searching);
        let orbit_search = settings.study.report.orbits.as_ref().filter(|_| is_searching);
        let equilibrium_search = settings.study.report.equilibria.as_ref().filter(|_| is_searching);
        let has_search = condition.is_some() || orbit_search.is_some() || equilibrium_search.is_some();
        let ensemble_share = if has_search { rare::ENSEMBLE_SHARE } else { 1.0 };
        let of_ensemble = |share: f64| (settings.progress)(ensemble_share * share);
        let finished = |_| of_ensemble(1.0);
        let engines = self.devices.engines(&pass.problem)?;
        let mut provenance =
            Settings { progress: &of_ensemble, ..settings }.integrate(pass, engines, sinks, evidence)?;
        provenance.seconds.pilot = pilot_seconds;
        if settings.converges {
            let began = Instant::now();
            provenance.convergence =
                Some(check::converge(settings.study, &pass.problem, &mut engines[0], replayed, &finished)?);
            provenance.seconds.check += began.elapsed().as_secs_f64();
        }
        // A run folder may have the estimate already.
        if let Some(condition) = condition.filter(|_| provenance.rare.is_none()) {
            let began = Instant::now();
            let left_out = settings.study.left_out;
            let estimate = self.devices.search(&pass.problem, condition, left_out, settings.progress)?;
            if let Some(folder) = settings.folder {
                folder.store_rare(&estimate)?;
            }
            provenance.rare = Some(estimate.into());
            provenance.seconds.rare = Some(began.elapsed().as_secs_f64());
        }
        if let Some(search) = orbit_search.filter(|_| provenance.finding(Report::ORBITS).is_none()) {
            let began = Instant::now();
            let of_search = |share: f64| (settings.progress)(ensemble_share + (1.0 - ensemble_share) * share);
            let find = |workers: &Workers| orbits::find(settings.study, search, workers);
            provenance.add_findings(self.devices.with_workers(&settings.study.problem, &of_search, find)?);
            of_search(1.0)?;
            if let Some(folder) = settings.folder {
                folder.store_findings(&provenance.findings)?;
            }
            provenance.seconds.orbits = Some(began.elapsed().as_secs_f64());
        }
        if let Some(search) = equilibrium_search.filter(|_| provenance.finding(Report::EQUILIBRIA).is_none())
        {
            let began = Instant::now();
            let done = if condition.is_some() || orbit_search.is_some() { 1.0 } else { ensemble_share };
            let of_search = |share: f64| (settings.progress)(done + (1.0 - done) * share);
            let find = |workers: &Workers| equilibria::find(settings.study, search, workers);
            provenance.add_findings(self.devices.with_workers(&settings.study.problem, &of_search, find)?);
            of_search(1.0)?;
            if let Some(folder) = settings.folder {
                folder.store_findings(&provenance.findings)?;
            }
            provenance.seconds.equilibria = Some(began.elapsed().as_secs_f64());
        }
        Ok(provenance)
    }

    fn progress(&self) -> Progress<'_> {
        self.settings.progress
    }

    fn programs(&self) -> Option<&KeptPrograms> {
        self.devices.request.programs.as_deref()
    }

    fn stores_samples(&self) -> bool {
        self.settings.folder.is_some() && self.devices.request.shard.index == 0
    }
}

impl Settings<'_> {
    fn integrate(
        &self,
        pass: &Pass,
        engines: &mut [Engine],
        sinks: &mut [&mut dyn Sink],
        evidence: Option<Evidence>,
    ) -> Result<Provenance> {
        let Pass { sample, problem, selection } = pass;
        let parts =
            self.folder.map(|folder| Parts::new(folder, sample.map(Sample::name), problem, selection));
        let mut provenance = Provenance::new(engines[0].precision, selection.shard);
        provenance.is_resumed = parts.as_ref().is_some_and(Parts::has_earlier_work);

        let archive = parts.as_ref().map(|parts| parts as &dyn Archive);
        let job = Job { problem, selection, archive, checks: self.checks, progress: self.progress };
        let outcome = job.run(engines, sinks)?;
        if let Some(checkpoints) = archive.and_then(Archive::checkpoints) {
            checkpoints.clear();
        }
        provenance.reduced_on_device = outcome.reduced_on_device;
        provenance.seconds.integrate = outcome.seconds;
        provenance.seconds.write = outcome.writing_seconds;

        if self.checks && selection.count() > 0 {
            let began = Instant::now();
            provenance.check = self.check_each(pass, engines, outcome, evidence)?;
            provenance.seconds.check = began.elapsed().as_secs_f64();
        }
        for engine in engines {
            let spent = std::mem::take(&mut engine.spent);
            provenance.seconds.derive += spent.derive;
            provenance.seconds.compile += spent.compile;
            provenance.warnings.append(&mut engine.warnings);
            provenance.stamps.push(engine.stamp.clone());
        }
        provenance.warnings.sort();
        provenance.warnings.dedup();

        if let (Some(folder), Some(parts)) = (self.folder, parts) {
            // A sample's check can speak against the folder, but vouches for nothing.
            if let Some(check) = &provenance.check
                && (pass.is_main() || check.disagreement.is_some())
            {
                let models = provenance.stamps.iter().map(DeviceStamp::model).collect();
                folder.store_check(selection.shard, models, check.clone())?;
            }
            provenance.add_parts(pass, folder, parts.into_log(), self.checks);
        }
        Ok(provenance)
    }

    /// Checks every engine on the job's sample, and returns the worst verdict.
    fn check_each(
        &self,
        pass: &Pass,
        engines: &mut [Engine],
        job: JobOutcome,
        mut evidence: Option<Evidence>,
    ) -> Result<Option<Check>> {
        let is_replay = pass.is_main() && pass.selection.is_listed();
        let run_seconds = if is_replay { job.seconds.max(REPLAY_SECONDS) } else { job.seconds };
        let rerun_seconds = if job.seconds > LONG_RUN_SECONDS && !is_replay {
            Some(LONG_RUN_SHARE * job.seconds)
        } else {
            self.folder.map(|_| FOLDER_CHECK_SECONDS)
        };
        let budget = Budget { run_seconds, rerun_limit: rerun_seconds.map(Duration::from_secs_f64) };
        let finished = |_| (self.progress)(1.0);
        // Along a carried axis, each point of the sample is judged from the start that it had. The pilot's had others.
        let mut problem = Cow::Borrowed(&pass.problem);
        let mut study = Cow::Borrowed(self.study);
        if problem.ensemble.carry.is_some() {
            let starts = job.witnesses.iter().map(|witness| (witness.index, witness.inputs.clone()));
            problem.to_mut().ensemble.know_starts(starts);
            study.to_mut().problem.ensemble.carry.clone_from(&problem.ensemble.carry);
            evidence = None;
        }
        let mut checks = Vec::new();
        for engine in &mut *engines {
            checks.push(check::check(&problem, engine, &job.witnesses, budget, &finished)?);
        }
        checks[0].add_disagreement(job.disagreement);
        if pass.is_main() {
            let attempts: f64 = job.witnesses.iter().map(|witness| witness.attempts as f64).sum();
            let steps = attempts / job.witnesses.len() as f64 * pass.selection.count() as f64;
            let least = if is_replay { REPLAY_OPERATIONS } else { MIN_OPERATIONS };
            let assessment = Assessment {
                study: &study,
                device: engines[0].device(),
                precision: engines[0].precision,
                witnesses: &job.witnesses,
                operations: least.max(HORIZON_SHARE * steps * engines[0].flops_per_step() as f64),
                progress: &finished,
            };
            checks[0].accuracy = assessment.run(evidence)?;
        }
        Ok(Check::worst(&pass.problem, checks))
    }
}
