//! A run's pictures. They are drawn after all its other files have their names, so that none can cost those.

use std::path::PathBuf;

use super::provenance::Provenance;
use super::source::Sinks;
use crate::error::{Error, Result, contained};
use crate::formats::PendingFile;
use crate::output::{Drawing, Format, MechanismSink, Sample};

enum Pending<'p> {
    /// With the text of the study, if its file is to carry that.
    Still(Drawing<'p>, Format, Option<String>),
    Film(Drawing<'p>),
    Mechanism(MechanismSink<'p>),
}

impl Pending<'_> {
    /// Whether it draws rows of the main pass alone.
    fn needs_no_paths(&self) -> bool {
        matches!(self, Self::Still(drawing, ..) if !drawing.plot.draws_paths())
    }

    fn write(self, mut file: PendingFile) -> Result<Vec<PathBuf>> {
        let drawn = contained(|| match self {
            Self::Still(drawing, format, study) => drawing.settle().draw(format, study.as_deref()),
            Self::Film(drawing) => drawing.film(),
            Self::Mechanism(mechanism) => mechanism.gif(),
        });
        let Some(bytes) = drawn else {
            return Err(PendingFile::error(&file.path, "drawing it failed, which is a bug in lagrangia"));
        };
        file.write(&bytes)?;
        PendingFile::publish(vec![file])
    }
}

pub fn add_to_sinks<'s>(drawing: &'s mut Drawing, sinks: &mut Sinks<'s>) {
    for (sample, picture) in &mut drawing.pictures {
        sinks.of(*sample).push(&mut **picture);
    }
}

#[derive(Default)]
pub struct Pictures<'p> {
    pending: Vec<(Pending<'p>, PendingFile)>,
    /// The first thing that went wrong.
    pub fault: Option<Error>,
}

impl<'p> Pictures<'p> {
    pub fn add_still(
        &mut self,
        drawing: Drawing<'p>,
        format: Format,
        study: Option<String>,
        file: PendingFile,
    ) {
        self.pending.push((Pending::Still(drawing, format, study), file));
    }

    pub fn add_film(&mut self, drawing: Drawing<'p>, file: PendingFile) {
        self.pending.push((Pending::Film(drawing), file));
    }

    pub fn add_mechanism(&mut self, mechanism: MechanismSink<'p>, file: PendingFile) {
        self.pending.push((Pending::Mechanism(mechanism), file));
    }

    pub fn add_sinks<'s>(&'s mut self, sinks: &mut Sinks<'s>) {
        for (pending, _) in &mut self.pending {
            match pending {
                Pending::Still(drawing, ..) | Pending::Film(drawing) => add_to_sinks(drawing, sinks),
                Pending::Mechanism(mechanism) => sinks.of(Some(Sample::Paths)).push(mechanism),
            }
        }
    }

    pub fn add_findings(&mut self, provenance: &Provenance) {
        for (pending, _) in &mut self.pending {
            if let Pending::Still(drawing, ..) | Pending::Film(drawing) = pending {
                provenance.show_in(drawing);
            }
        }
    }

    /// Gives up the pictures of paths, which could not be run. After an interruption it gives up all.
    pub fn abandon(&mut self, cause: Error) {
        if let Error::Interrupted = cause {
            self.pending.clear();
            self.fault = Some(cause);
        } else {
            self.pending.retain(|(pending, _)| pending.needs_no_paths());
            self.fault = Some(Error::Run(format!("cannot run the paths that are to be drawn: {cause}")));
        }
    }

    /// Draws one picture at a time, and frees its memory. Returns the files that were written.
    pub fn publish(&mut self) -> Vec<PathBuf> {
        let mut written = Vec::new();
        for (pending, file) in self.pending.drain(..) {
            match pending.write(file) {
                Ok(paths) => written.extend(paths),
                Err(fault) => self.fault = self.fault.take().or(Some(fault)),
            }
        }
        written
    }
}
