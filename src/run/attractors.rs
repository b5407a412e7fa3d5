//! A main pass whose sinks wait until the attractors of the whole ensemble are known.

use std::sync::Arc;
use std::time::Instant;

use super::plan::Plan;
use super::provenance::Provenance;
use super::source::Source;
use crate::attractors::{self, Records};
use crate::ensemble::{Sink, Spool};
use crate::error::Result;
use crate::output::Findings;
use crate::problem::AttractorSearch;
use crate::report::Report;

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
        let (attractors, labels) = attractors::find(&self.study, problem, &records, &finished)?;
        drop(records);
        let mut findings = Findings::default();
        findings.add(Report::ATTRACTORS, attractors.table(problem, search));
        findings.warnings.extend(attractors.warning.clone());
        provenance.add_findings(findings);
        provenance.attractors = Some(Arc::new(attractors));
        provenance.seconds.attractors = Some(began.elapsed().as_secs_f64());

        let began = Instant::now();
        let mut labels = labels.into_iter().map(|label| if label == 0 { f64::NAN } else { label.into() });
        spool.replay(|mut chunk| {
            finished(1.0)?;
            chunk.ends.measures[search.measure] = labels.by_ref().take(chunk.inputs.len()).collect();
            problem.renew_formulas_of(search.measure, &chunk.inputs, &mut chunk.ends);
            sinks.iter_mut().try_for_each(|sink| sink.accept(&chunk))
        })?;
        provenance.seconds.write += began.elapsed().as_secs_f64();
        Ok(provenance)
    }
}
