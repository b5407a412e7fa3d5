//! The one orchestrator: it feeds the sinks from a source, summarises, and publishes the files.

use std::path::PathBuf;
use std::time::Instant;

use super::outputs::Outputs;
use super::plan::{Plan, Sample};
use super::provenance::Provenance;
use super::source::{Sinks, Source};
use super::summary::Summary;
use crate::analysis::Tally;
use crate::error::Result;

pub struct Outcome {
    pub summary: Summary,
    pub written: Vec<PathBuf>,
}

impl Plan {
    pub fn execute(&self, source: &mut dyn Source, mut outputs: Outputs) -> Result<Outcome> {
        let problem = &self.main.problem;
        let mut tally = Tally::new(problem, self.columns.results(problem), &self.report.sobol);
        let mut sinks = outputs.sinks();
        sinks.of(None).push(&mut tally);
        let provenance = self.feed(source, sinks)?;
        let mut summary = Summary::new(self, tally, provenance);
        let written = outputs.publish(&mut summary)?;
        Ok(Outcome { summary, written })
    }

    /// The first half of [`Self::execute`], for a caller that wants no summary: the main pass, then the samples.
    pub fn feed(&self, source: &mut dyn Source, mut sinks: Sinks) -> Result<Provenance> {
        if self.main_has_drawn_paths() {
            let drawing_paths = std::mem::take(sinks.of(Some(Sample::Paths)));
            sinks.of(None).extend(drawing_paths);
        }
        let mut samples = Vec::new();
        for sample in Sample::ALL {
            if source.stores_samples() || !sinks.of(Some(sample)).is_empty() {
                samples.extend(self.sample_pass(sample));
            }
        }

        let mut provenance = source.supply(&self.main, sinks.of(None))?;
        let began = Instant::now();
        for pass in &samples {
            provenance.add_sample(source.supply(pass, sinks.of(pass.sample))?);
        }
        self.rerun_for_pictures(&mut sinks, &provenance, source.progress())?;
        provenance.seconds.write += began.elapsed().as_secs_f64();
        Ok(provenance)
    }
}
