//! Where a pass's chunks come from: from devices, from a folder, or from devices where the folder lacks them.

use std::time::{Duration, Instant};

use super::passes::Pass;
use super::summary::{Provenance, Seconds};
use crate::backend::Progress;
use crate::check::{self, Check};
use crate::ensemble::{Archive, Engine, Maker, Sink, Work};
use crate::error::{Error, Result};
use crate::folder::{Folder, Parts, Record, Seen};

/// A job that fills a folder follows its sample for at most this long, or this share of its own time.
/// Otherwise a few very long trajectories, which checkpoints carry past a time limit, could never be checked within it.
const CHECK_IN_A_FOLDER: (Duration, f64) = (Duration::from_secs(2), 0.05);
/// A replay is checked as closely as a run of this many seconds.
const REPLAY_SECONDS: f64 = 60.0;

fn merged(pass: &Pass, checks: impl Iterator<Item = Check>) -> Option<Check> {
    let (problem, solver) = (&pass.problem, &pass.problem.solver);
    let direction = || {
        problem.evaluate(problem.graph.sub(solver.until, solver.start), &problem.inputs(vec![0]))[0].signum()
    };
    checks.reduce(|a, b| a.merge(b, direction()))
}

/// Runs of consecutive numbers, as in `3, 7 to 12`.
fn listed(ranges: &[[u64; 2]]) -> String {
    let shown = ranges
        .iter()
        .take(12)
        .map(|&[first, last]| if first == last { first.to_string() } else { format!("{first} to {last}") });
    shown.chain((ranges.len() > 12).then(|| "and more".to_owned())).collect::<Vec<_>>().join(", ")
}

impl Provenance {
    /// Adds what a folder knows of the parts that were used.
    fn add_parts(&mut self, pass: &Pass, folder: &Folder, parts: Parts) {
        let (Seen { made, damage }, records) = (parts.into_seen(), folder.records());
        let vouches = |record: &Record, (part, maker): &(u64, Maker)| {
            record.shard.count > 0 && record.shard.holds(*part) && record.models.contains(&maker.model())
        };
        let mut models: Vec<String> = self.makers.iter().map(Maker::model).collect();
        for (_, maker) in &made {
            if !models.contains(&maker.model()) {
                models.push(maker.model());
                self.makers.push(maker.clone());
            }
        }
        self.warnings.extend(damage.iter().take(3).cloned());
        self.warnings
            .extend((damage.len() > 3).then(|| format!("{} more parts cannot be read", damage.len() - 3)));
        if pass.name.is_none() {
            let unchecked =
                made.iter().filter(|&part| !records.iter().any(|record| vouches(record, part))).count();
            self.warnings.extend((unchecked > 0).then(|| format!("{unchecked} parts are unchecked: the job that made them must run to its end, on its kind of device")));
            let relevant = records.iter().filter(|record| made.iter().any(|part| vouches(record, part)));
            self.check = merged(pass, relevant.map(|record| record.check.clone())).or(self.check.take());
            self.is_partly_checked = unchecked > 0;
        }
    }
}

pub fn integrate(
    pass: &Pass,
    engines: &mut [Engine],
    folder: Option<&Folder>,
    (sinks, checks): (&mut [&mut dyn Sink], bool),
    progress: Progress,
) -> Result<Provenance> {
    let Pass { problem, selection, .. } = pass;
    let parts = folder.map(|folder| Parts::new(folder, pass.name, problem, selection));
    let is_resumed = parts.as_ref().is_some_and(|parts| {
        selection.parts().any(|part| parts.has(part))
            || parts.checkpoints().is_some_and(|saved| !saved.is_empty())
    });
    let shared = Work {
        problem,
        selection,
        archive: parts.as_ref().map(|parts| parts as &dyn Archive),
        checks,
        progress,
    }
    .run(engines, sinks)?;
    parts.as_ref().and_then(Archive::checkpoints).inspect(|checkpoints| checkpoints.clear());
    let checking = Instant::now();
    let seconds = if pass.name.is_none() && selection.is_listed() {
        shared.seconds.max(REPLAY_SECONDS)
    } else {
        shared.seconds
    };
    let check = |engine: &mut Engine| {
        let deadline = folder.map(|_| {
            Instant::now() + CHECK_IN_A_FOLDER.0.max(Duration::from_secs_f64(CHECK_IN_A_FOLDER.1 * seconds))
        });
        check::check(problem, engine, &shared.witnesses, (seconds, deadline), &|_| progress(1.0))
    };
    let mut verdicts = engines
        .iter_mut()
        .filter(|_| checks && selection.count() > 0)
        .map(check)
        .collect::<Result<Vec<_>>>()?;
    if let Some(verdict) = verdicts.first_mut() {
        verdict.disagreement = verdict.disagreement.take().or(shared.disagreement);
    }
    let spent: Vec<_> = engines.iter_mut().map(|engine| std::mem::take(&mut engine.spent)).collect();
    let mut warnings: Vec<String> =
        engines.iter_mut().flat_map(|engine| std::mem::take(&mut engine.warnings)).collect();
    warnings.sort();
    warnings.dedup();
    let mut provenance = Provenance {
        makers: engines.iter().map(|engine| engine.maker.clone()).collect(),
        precision: engines[0].precision,
        check: merged(pass, verdicts.into_iter()),
        seconds: Seconds {
            derive: spent.iter().map(|spent| spent.derive).sum(),
            compile: spent.iter().map(|spent| spent.compile).sum(),
            integrate: shared.seconds,
            check: checking.elapsed().as_secs_f64(),
            write: shared.writing_seconds,
        },
        shard: selection.shard,
        reduced_on_device: shared.reduced,
        is_partly_checked: false,
        is_resumed,
        missing: Vec::new(),
        warnings,
    };
    if let Some((folder, parts)) = folder.zip(parts) {
        // A sample that was run again for a plot can speak against the folder, but vouches for nothing.
        if let Some(check) =
            provenance.check.clone().filter(|check| pass.name.is_none() || check.disagreement.is_some())
        {
            folder.keep_record(
                selection.shard,
                provenance.makers.iter().map(Maker::model).collect(),
                check,
            )?;
        }
        provenance.add_parts(pass, folder, parts);
    }
    Ok(provenance)
}

/// Integrates nothing.
pub fn recall(
    pass: &Pass,
    folder: &Folder,
    sinks: &mut [&mut dyn Sink],
    progress: Progress,
) -> Result<Provenance> {
    let (selection, began, mut missing) = (&pass.selection, Instant::now(), Vec::<[u64; 2]>::new());
    let parts = Parts::new(folder, pass.name, &pass.problem, selection);
    for part in selection.parts() {
        progress(part as f64 / selection.all_parts() as f64)?;
        match (parts.load(part), missing.last_mut()) {
            (Some((chunk, _)), _) => sinks.iter_mut().try_for_each(|sink| sink.accept(&chunk))?,
            (None, Some([_, last])) if *last + 1 == part => *last = part,
            (None, _) => missing.push([part, part]),
        }
    }
    let precision = crate::precision::Precision::named(&folder.manifest.precision);
    let mut provenance = Provenance {
        makers: Vec::new(),
        precision: precision
            .ok_or_else(|| Error::Input(format!("{} has an unknown precision", folder.path.display())))?,
        check: None,
        seconds: Seconds { write: began.elapsed().as_secs_f64(), ..Seconds::default() },
        shard: selection.shard,
        reduced_on_device: 0,
        is_partly_checked: false,
        is_resumed: true,
        missing: missing
            .iter()
            .map(|&[first, last]| [selection.positions(first).start, selection.positions(last).end - 1])
            .collect(),
        warnings: Vec::new(),
    };
    provenance.add_parts(pass, folder, parts);
    let (count, all) =
        (missing.iter().map(|[first, last]| last - first + 1).sum::<u64>(), selection.all_parts());
    match pass.name {
        _ if count == 0 => {}
        Some(name) => provenance.warnings.push(format!("the plots of {name} lack trajectories that only `lagrangia run`, with such a plot, adds to the folder")),
        None if count == all => return Err(Error::Run(provenance.warnings.iter().fold(format!("{} holds no finished part: all {all} are missing", folder.path.display()), |text, why| text + "; " + why))),
        None => provenance.warnings.push(format!(
            "{count} of {all} parts are missing, so these results are incomplete: parts {}, which hold the indices {}",
            listed(&missing),
            listed(&provenance.missing)
        )),
    }
    Ok(provenance)
}
