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
        let mut tally = Tally::new(problem, self.columns.results(problem), &self.report);
        let mut sinks = outputs.sinks();
        sinks.of(None).push(&mut tally);
        let mut provenance = self.feed_main(source, &mut sinks)?;
        // The rows are all there, so nothing that only pictures need may cost the other files.
        let sample_fault = self.feed_samples(source, sinks, &mut provenance).err();
        let mut summary = Summary::new(self, tally, provenance);
        let mut pictures = std::mem::take(&mut outputs.pictures);
        pictures.add_findings(&summary.provenance);
        let mut written = outputs.publish(&mut summary)?;
        if let Some(cause) = sample_fault {
            pictures.abandon(cause);
        }
        written.extend(pictures.publish());
        summary.picture_fault = pictures.fault;
        Ok(Outcome { summary, written })
    }

    /// The first half of [`Self::execute`], for a caller that wants no summary: the main pass, then the samples.
    pub fn feed(&self, source: &mut dyn Source, mut sinks: Sinks) -> Result<Provenance> {
        let mut provenance = self.feed_main(source, &mut sinks)?;
        self.feed_samples(source, sinks, &mut provenance)?;
        Ok(provenance)
    }

    fn feed_main(&self, source: &mut dyn Source, sinks: &mut Sinks) -> Result<Provenance> {
        if self.main_has_drawn_paths() {
            let drawing_paths = std::mem::take(sinks.of(Some(Sample::Paths)));
            sinks.of(None).extend(drawing_paths);
        }
        let mut provenance = match &self.report.attractors {
            Some(search) if !source.has_attractors() => {
                self.feed_with_attractors(search, source, sinks.of(None))?
            }
            _ => source.supply(&self.main, sinks.of(None))?,
        };
        provenance.add_fit(&self.study);
        Ok(provenance)
    }

    /// The passes and reruns that only pictures need.
    fn feed_samples(
        &self,
        source: &mut dyn Source,
        mut sinks: Sinks,
        provenance: &mut Provenance,
    ) -> Result<()> {
        let began = Instant::now();
        for sample in Sample::ALL {
            let is_wanted = source.stores_samples() || !sinks.of(Some(sample)).is_empty();
            if is_wanted && let Some(pass) = self.sample_pass(sample) {
                provenance.add_sample(source.supply(&pass, sinks.of(pass.sample))?);
            }
        }
        self.rerun_for_pictures(&mut sinks, provenance, source)?;
        provenance.seconds.write += began.elapsed().as_secs_f64();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::super::integration::Integration;
    use super::super::plan::{Pass, Uses};
    use super::super::{Devices, Request, Settled};
    use super::*;
    use crate::document::Origin;
    use crate::ensemble::{DeviceChoice, Shard, Sink};
    use crate::error::Error;
    use crate::study::Study;

    /// A device that fails once the main pass is over.
    struct Failing<'a>(Integration<'a>);

    impl Source for Failing<'_> {
        fn supply(&mut self, pass: &Pass, sinks: &mut [&mut dyn Sink]) -> Result<Provenance> {
            if pass.is_main() { self.0.supply(pass, sinks) } else { Err(Error::Run("lost".to_owned())) }
        }
    }

    #[test]
    fn a_failed_sample_costs_only_its_own_pictures() {
        let text = "[system]\nrates = { x = '-x' }\n[initial]\nx = { from = 1, to = 2, points = 20 }\n[solver]\nuntil = 1
            [[plot]]\nkind = 'band'\ny = 'x'\n[[plot]]\nkind = 'histogram'\nx = 'x'";
        let study = Arc::new(Study::read(&Origin::Text(text.to_owned()), &[], Default::default()).unwrap());
        let request = Request { device: DeviceChoice::Cpu, ..Request::default() };
        let settled = Settled::by_pilot(&study, &request.device, &|_| Ok(())).unwrap();
        let (study, mut devices) = Devices::for_study(&request, settled).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        let files = ["out.csv", "out.json", "out.svg"].map(at);
        let plan = Plan::new(study, None, Shard::WHOLE, Uses::of(&files)).unwrap();
        let mut source = Failing(Integration::new(&plan.study, &mut devices, None, &|_| Ok(())));

        let outcome = plan.execute(&mut source, Outputs::open(&plan, &files, None).unwrap()).unwrap();
        assert_eq!(outcome.written, ["out.csv", "out.json", "out.plot2.svg"].map(at));
        assert_eq!(folder.path().read_dir().unwrap().count(), 3);
        assert!(outcome.summary.require_pictures().unwrap_err().to_string().ends_with("lost"));
    }
}
