//! The two ends of a pass: where its chunks come from, and where they go.

use super::plan::{Pass, Sample};
use super::provenance::Provenance;
use crate::backend::Progress;
use crate::ensemble::{KeptPrograms, Sink};
use crate::error::Result;

/// Devices, a run folder or memory.
pub trait Source {
    /// Gives a pass's chunks to the sinks, in order.
    fn supply(&mut self, pass: &Pass, sinks: &mut [&mut dyn Sink]) -> Result<Provenance>;

    /// Whether it keeps the samples for later plots, and so wants them run even if nothing draws them now.
    fn stores_samples(&self) -> bool {
        false
    }

    /// Whether its rows already have their attractors, if the study wants those.
    fn has_attractors(&self) -> bool {
        false
    }

    /// Work that follows a pass reports to this, and so hears an interruption.
    fn progress(&self) -> Progress<'_> {
        &|_| Ok(())
    }

    /// Where such work looks for a kernel before compiling it.
    fn programs(&self) -> Option<&KeptPrograms> {
        None
    }
}

/// The sinks of a run, by the pass that feeds them.
#[derive(Default)]
pub struct Sinks<'a> {
    main: Vec<&'a mut dyn Sink>,
    paths: Vec<&'a mut dyn Sink>,
    bands: Vec<&'a mut dyn Sink>,
}

impl<'a> Sinks<'a> {
    /// For a sink of a sample, or else of the main pass.
    pub fn only(sample: Option<Sample>, sink: &'a mut dyn Sink) -> Self {
        let mut sinks = Self::default();
        sinks.of(sample).push(sink);
        sinks
    }

    /// Those of a sample, or else of the main pass.
    pub fn of(&mut self, sample: Option<Sample>) -> &mut Vec<&'a mut dyn Sink> {
        match sample {
            None => &mut self.main,
            Some(Sample::Paths) => &mut self.paths,
            Some(Sample::Bands) => &mut self.bands,
        }
    }
}
