//! A main pass whose sinks wait until the attractors of the whole ensemble are known.

use std::sync::Arc;
use std::time::Instant;

use super::plan::Plan;
use super::provenance::Provenance;
use super::source::Source;
use crate::attractors::{self, Labelling, Records, Reruns};
use crate::backend::Progress;
use crate::check::{Comparison, tightened};
use crate::ensemble::{Chunk, Device, Engine, Sink, Spool};
use crate::error::Result;
use crate::output::Findings;
use crate::precision::Precision;
use crate::problem::{AttractorSearch, Problem, Scheduler, Stepping};
use crate::report::Report;
use crate::sampling::spread;
use crate::study::Study;

/// The check reruns one trajectory in this many, within these limits.
const TRAJECTORIES_PER_RERUN: usize = 24;
const MIN_RERUNS: usize = 8;
const MAX_RERUNS: usize = 64;

/// Fills in the column `attractor`, and the measures that are made from it.
fn fill_in(problem: &Problem, search: &AttractorSearch, chunk: &mut Chunk, labels: &[u16]) {
    let cell = |&label: &u16| if label == 0 { f64::NAN } else { label.into() };
    chunk.ends.measures[search.measure] = labels.iter().map(cell).collect();
    problem.renew_formulas_of(search.measure, &chunk.inputs, &mut chunk.ends);
}

/// The positions of the trajectories to rerun, among `count`.
fn rerun_positions(study: &Study, provenance: &Provenance, count: usize) -> Vec<u32> {
    let wanted = match &provenance.convergence {
        Some(convergence) => convergence.trajectories,
        None if provenance.check.is_none() => return Vec::new(),
        // The pilot takes its tightest setting untested, and has spent more than this on the others.
        None if study.left_out.precision || study.left_out.rtol => MAX_RERUNS,
        // A point of a carried axis needs all the points before it, and so much of the run.
        None if study.problem.ensemble.carry.is_some() => return Vec::new(),
        None => (count / TRAJECTORIES_PER_RERUN).clamp(MIN_RERUNS, MAX_RERUNS),
    };
    let mut positions: Vec<u32> = spread(count as u64, wanted).into_iter().map(|k| k as u32).collect();
    positions.sort_unstable();
    positions
}

fn rerun(tight: &Problem, indices: &[u64], progress: Progress) -> Result<Chunk> {
    let mut rows = Chunk::empty(tight);
    if !indices.is_empty() {
        let mut engine = Engine::new(tight, &Device::Cpu)?;
        for batch in indices.chunks(engine.capacity) {
            rows.accept(&engine.rows(tight, batch, progress)?)?;
        }
    }
    Ok(rows)
}

fn remedies(problem: &Problem, precision: Precision) -> Vec<&'static str> {
    let mut remedies = Vec::new();
    if precision != Precision::F64 {
        remedies.push("use `--precision f64`");
    }
    match problem.solver.stepping {
        Stepping::Adaptive { rtol, .. } if rtol > Precision::F64.min_rtol() => remedies.push("lower `rtol`"),
        Stepping::Fixed { .. } if !problem.is_map() => remedies.push("lower `dt`"),
        _ => {}
    }
    remedies
}

impl Plan {
    /// Gives the sinks the main pass's chunks, with their column `attractor` filled in.
    pub(super) fn feed_with_attractors(
        &self,
        search: &AttractorSearch,
        source: &mut dyn Source,
        sinks: &mut [&mut dyn Sink],
    ) -> Result<Provenance> {
        let problem = &self.main.problem;
        let mut records = Records::new(problem, search, self.main.selection.count())?;
        let mut spool = Spool::new(problem);
        let mut provenance = source.supply(&self.main, &mut [&mut records, &mut spool])?;

        let began = Instant::now();
        let progress = source.progress();
        let finished = |_| progress(1.0);
        let tight = self.tight_problem()?;
        let mut positions = rerun_positions(&self.study, &provenance, records.indices.len());
        if Scheduler::new(&tight).all().any(|(_, schedule)| schedule.is_err()) {
            positions.clear();
        }
        let indices: Vec<u64> = positions.iter().map(|&k| records.indices[k as usize]).collect();
        let mut tight_rows = rerun(&tight, &indices, &finished)?;
        let mut tight_records = Records::new(&tight, search, indices.len() as u64)?;
        tight_records.accept(&tight_rows)?;
        provenance.seconds.check += began.elapsed().as_secs_f64();

        let began = Instant::now();
        let reruns = Reruns { positions: &positions, records: &tight_records };
        let Labelling { attractors, labels, rerun_labels } =
            attractors::find(&self.study, problem, &records, &reruns, &finished)?;
        drop(records);
        let mut findings = Findings::default();
        findings.add(Report::ATTRACTORS, attractors.table(problem, search));
        findings.warnings.extend(attractors.warning.clone());
        let remedies = remedies(problem, provenance.precision);
        findings.warnings.extend(attractors.label_check.and_then(|check| check.warning(&remedies)));
        provenance.add_findings(findings);
        provenance.attractors = Some(Arc::new(attractors));
        provenance.seconds.attractors = Some(began.elapsed().as_secs_f64());

        let began = Instant::now();
        let measures = problem.measures_with_those_made_from(search.measure);
        let mut sampled = vec![Vec::new(); measures.len()];
        let mut waiting = positions.iter().map(|&position| position as usize).peekable();
        let mut first = 0;
        spool.replay(|mut chunk| {
            finished(1.0)?;
            let end = first + chunk.inputs.len();
            fill_in(problem, search, &mut chunk, &labels[first..end]);
            while let Some(position) = waiting.next_if(|&position| position < end) {
                for (values, &k) in sampled.iter_mut().zip(&measures) {
                    values.push(chunk.ends.measures[k][position - first]);
                }
            }
            first = end;
            sinks.iter_mut().try_for_each(|sink| sink.accept(&chunk))
        })?;
        provenance.seconds.write += began.elapsed().as_secs_f64();

        if let Some(convergence) = &mut provenance.convergence {
            fill_in(&tight, search, &mut tight_rows, &rerun_labels);
            let is_diagnostic = problem.diagnostic_measures();
            for (loose, k) in sampled.iter().zip(measures) {
                let again = &tight_rows.ends.measures[k];
                // Two empty columns show nothing.
                if is_diagnostic[k] || loose.iter().chain(again).all(|value| value.is_nan()) {
                    continue;
                }
                let name = problem.measures[k].name.clone();
                convergence.columns.push(if k == search.measure {
                    Comparison::of_labels(name, loose, again)
                } else {
                    Comparison::new(name, loose, again, provenance.precision.rounding(), 0.0)
                });
            }
        }
        Ok(provenance)
    }

    /// As `--converge` tightens it, but on a graph of its own, so that the run's kernels stay as they are.
    fn tight_problem(&self) -> Result<Problem> {
        let mut problem = self.study.read_in(Precision::F64)?.problem;
        if let Some(settings) = &self.study.settings {
            let components = problem.ode.layout().len();
            settings.apply(self.study.left_out, &mut problem.solver, components)?;
        }
        Ok(tightened(&problem))
    }
}
