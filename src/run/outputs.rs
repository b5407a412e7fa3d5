//! The files that a run is asked for, opened before the work and published after it.

use std::path::{Path, PathBuf};

use crate::ensemble::Sink;
use crate::error::{Error, Result};
use crate::output::{EndsCsv, MapSink, PathSink, PendingFile, RowsCsv};
use crate::problem::{Plot, PlotKind, Problem};

#[derive(Default)]
pub struct Outputs<'p> {
    ends: Vec<EndsCsv<'p>>,
    rows: Vec<RowsCsv>,
    maps: Vec<(&'p Plot, MapSink<'p>, PendingFile)>,
    paths: Vec<(&'p Plot, PathSink<'p>, PendingFile)>,
    summaries: Vec<PendingFile>,
}

pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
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
            } else if !has_extension(path, "png") {
                return Err(Error::Input(format!(
                    "cannot tell what to write to {}: expected a name ending in .csv, .json or .png",
                    path.display()
                )));
            } else if problem.plots.is_empty() {
                return Err(Error::Input(format!(
                    "there is nothing to draw in {}: the study has no [[plot]]",
                    path.display()
                )));
            }
            for plot in problem.plots.iter().filter(|_| has_extension(path, "png")) {
                let file =
                    create(&if problem.plots.len() == 1 { path.clone() } else { beside(path, &plot.name) })?;
                match &plot.kind {
                    PlotKind::Map(map) => outputs.maps.push((plot, MapSink::new(problem, map)?, file)),
                    PlotKind::Path(lines) => outputs.paths.push((plot, PathSink::new(problem, lines), file)),
                }
            }
        }
        Ok(outputs)
    }

    /// The sinks that take every trajectory, and those that draw paths.
    pub fn sinks(&mut self) -> [Vec<&mut dyn Sink>; 2] {
        let ends = self.ends.iter_mut().map(|sink| sink as &mut dyn Sink);
        let rows = self.rows.iter_mut().map(|sink| sink as &mut dyn Sink);
        let maps = self.maps.iter_mut().map(|(_, sink, _)| sink as &mut dyn Sink);
        [
            ends.chain(rows).chain(maps).collect(),
            self.paths.iter_mut().map(|(_, sink, _)| sink as &mut dyn Sink).collect(),
        ]
    }

    /// Draws the pictures, and only then asks for the summary, which reports how long that took.
    pub fn publish(self, summary: impl FnOnce() -> String) -> Result<Vec<PathBuf>> {
        let mut files: Vec<PendingFile> = self
            .ends
            .into_iter()
            .map(EndsCsv::finish)
            .chain(self.rows.into_iter().map(RowsCsv::finish))
            .collect();
        let maps = self.maps.into_iter().map(|(plot, sink, file)| (sink.png(plot.title.clone()), file));
        for (png, mut file) in
            maps.chain(self.paths.into_iter().map(|(plot, sink, file)| (sink.png(plot.title.clone()), file)))
        {
            file.write(&png)?;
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
