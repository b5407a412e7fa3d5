//! The files that a run is asked for, opened before the work and published after it.

use std::path::{Path, PathBuf};

use crate::ensemble::Sink;
use crate::error::{Error, Result};
use crate::output::{EndsCsv, Format, MechanismSink, PendingFile, Picture, RowsCsv, picture};
use crate::problem::{Plot, PlotKind, Problem};

#[derive(Default)]
pub struct Outputs<'p> {
    ends: Vec<EndsCsv<'p>>,
    rows: Vec<RowsCsv>,
    pictures: Vec<(&'p Plot, Box<dyn Picture + 'p>, Format, PendingFile)>,
    animations: Vec<(MechanismSink<'p>, PendingFile)>,
    summaries: Vec<PendingFile>,
}

pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

pub fn picture_format(path: &Path) -> Option<Format> {
    [("png", Format::Png), ("svg", Format::Svg)]
        .into_iter()
        .find(|(extension, _)| has_extension(path, extension))
        .map(|(_, format)| format)
}

/// `out.csv` and `paths` give `out.paths.csv`.
fn beside(path: &Path, name: &str) -> PathBuf {
    path.with_extension(format!("{name}.{}", path.extension().unwrap_or_default().to_string_lossy()))
}

impl<'p> Outputs<'p> {
    /// `study` is the file that no output may replace.
    pub fn open(problem: &'p Problem, wanted: &[PathBuf], study: Option<&Path>) -> Result<Self> {
        let (mut outputs, mut taken) = (Self::default(), Vec::new());
        let identity = |path: &Path| {
            path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.to_owned())
        };
        let mut create = |path: &Path| {
            if study.is_some_and(|study| identity(study) == identity(path)) || taken.contains(&identity(path))
            {
                return Err(Error::Input(format!(
                    "{} would overwrite the study or another output",
                    path.display()
                )));
            }
            taken.push(identity(path));
            PendingFile::create(path)
        };
        for path in wanted {
            if has_extension(path, "json") {
                outputs.summaries.push(create(path)?);
            } else if has_extension(path, "csv") {
                outputs.ends.push(EndsCsv::new(problem, create(path)?)?);
                let recorded = problem.events.iter().enumerate().filter(|(_, event)| event.record > 0);
                for (event, name) in recorded
                    .map(|(k, event)| (Some(k), event.name.as_str()))
                    .chain(problem.save_every.map(|_| (None, "paths")))
                {
                    outputs.rows.push(RowsCsv::new(problem, event, create(&beside(path, name))?)?);
                }
            } else if has_extension(path, "gif") {
                outputs.animations.push((MechanismSink::new(problem)?, create(path)?));
            } else if picture_format(path).is_none() {
                return Err(Error::Input(format!(
                    "cannot tell what to write to {}: expected a name ending in .csv, .json, .png or .svg",
                    path.display()
                )));
            } else if problem.plots.is_empty() {
                return Err(Error::Input(format!(
                    "there is nothing to draw in {}: the study has no [[plot]]",
                    path.display()
                )));
            }
            for (plot, format) in problem.plots.iter().filter_map(|plot| Some((plot, picture_format(path)?)))
            {
                let file =
                    create(&if problem.plots.len() == 1 { path.clone() } else { beside(path, &plot.name) })?;
                outputs.pictures.push((plot, picture(problem, plot)?, format, file));
            }
        }
        Ok(outputs)
    }

    /// The sinks that take every trajectory, those that draw a few paths, and those that draw bands.
    pub fn sinks(&mut self) -> [Vec<&mut dyn Sink>; 3] {
        let ends = self.ends.iter_mut().map(|sink| sink as &mut dyn Sink);
        let rows = self.rows.iter_mut().map(|sink| sink as &mut dyn Sink);
        let animations = self.animations.iter_mut().map(|(sink, _)| sink as &mut dyn Sink);
        let mut sinks = [ends.chain(rows).collect(), animations.collect(), Vec::new()];
        for (plot, sink, ..) in &mut self.pictures {
            let group = match plot.kind {
                PlotKind::Path(_) => 1,
                PlotKind::Band(_) => 2,
                _ => 0,
            };
            sinks[group].push(&mut **sink as &mut dyn Sink);
        }
        sinks
    }

    /// Draws the pictures, and only then asks for the summary, which reports how long that took.
    pub fn publish(self, summary: impl FnOnce() -> String) -> Result<Vec<PathBuf>> {
        let mut files: Vec<PendingFile> = self
            .ends
            .into_iter()
            .map(EndsCsv::finish)
            .chain(self.rows.into_iter().map(RowsCsv::finish))
            .collect();
        let pictures =
            self.pictures.into_iter().map(|(plot, mut sink, format, file)| (sink.draw(plot, format), file));
        for (bytes, mut file) in
            pictures.chain(self.animations.into_iter().map(|(sink, file)| (sink.gif(), file)))
        {
            file.write(&bytes)?;
            files.push(file);
        }
        let summary = summary();
        for mut file in self.summaries {
            file.write(summary.as_bytes())?;
            files.push(file);
        }
        PendingFile::publish(files)
    }
}
