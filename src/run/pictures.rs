//! A run's pictures. They are drawn after all its other files have their names, so that none can cost those.

use std::path::PathBuf;

use super::plan::Sample;
use super::provenance::Provenance;
use super::source::Sinks;
use crate::error::{Error, Result, contained};
use crate::formats::PendingFile;
use crate::output::{Format, MechanismSink, Picture};
use crate::report::Plot;

enum Drawing<'p> {
    Plot { plot: &'p Plot, picture: Box<dyn Picture + 'p>, format: Format },
    Animation(MechanismSink<'p>),
}

impl Drawing<'_> {
    /// `None` if it draws the whole ensemble.
    fn sample(&self) -> Option<Sample> {
        match self {
            Self::Plot { plot, .. } => Sample::for_plot(plot),
            Self::Animation(_) => Some(Sample::Paths),
        }
    }

    fn write(self, mut file: PendingFile) -> Result<Vec<PathBuf>> {
        let drawn = contained(|| match self {
            Self::Plot { plot, mut picture, format } => picture.draw(plot, format),
            Self::Animation(animation) => animation.gif(),
        });
        let Some(bytes) = drawn else {
            return Err(PendingFile::error(&file.path, "drawing it failed, which is a bug in lagrangia"));
        };
        file.write(&bytes)?;
        PendingFile::publish(vec![file])
    }
}

#[derive(Default)]
pub struct Pictures<'p> {
    pending: Vec<(Drawing<'p>, PendingFile)>,
    /// The first thing that went wrong.
    pub fault: Option<Error>,
}

impl<'p> Pictures<'p> {
    pub fn add_plot(
        &mut self,
        plot: &'p Plot,
        picture: Box<dyn Picture + 'p>,
        format: Format,
        file: PendingFile,
    ) {
        self.pending.push((Drawing::Plot { plot, picture, format }, file));
    }

    pub fn add_animation(&mut self, animation: MechanismSink<'p>, file: PendingFile) {
        self.pending.push((Drawing::Animation(animation), file));
    }

    pub fn add_sinks<'s>(&'s mut self, sinks: &mut Sinks<'s>) {
        for (drawing, _) in &mut self.pending {
            let sinks = sinks.of(drawing.sample());
            match drawing {
                Drawing::Plot { picture, .. } => sinks.push(&mut **picture),
                Drawing::Animation(animation) => sinks.push(animation),
            }
        }
    }

    pub fn add_findings(&mut self, provenance: &Provenance) {
        for (drawing, _) in &mut self.pending {
            if let Drawing::Plot { picture, .. } = drawing {
                provenance.show_in(&mut **picture);
            }
        }
    }

    /// Gives up the pictures of paths, which could not be run. After an interruption it gives up all.
    pub fn abandon(&mut self, cause: Error) {
        if let Error::Interrupted = cause {
            self.pending.clear();
            self.fault = Some(cause);
        } else {
            self.pending.retain(|(drawing, _)| drawing.sample().is_none());
            self.fault = Some(Error::Run(format!("cannot run the paths that are to be drawn: {cause}")));
        }
    }

    /// Draws one picture at a time, and frees its memory. Returns the files that were written.
    pub fn publish(&mut self) -> Vec<PathBuf> {
        let mut written = Vec::new();
        for (drawing, file) in self.pending.drain(..) {
            match drawing.write(file) {
                Ok(paths) => written.extend(paths),
                Err(fault) => self.fault = self.fault.take().or(Some(fault)),
            }
        }
        written
    }
}
