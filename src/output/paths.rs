//! Gathers expressions along some trajectories' paths, to be drawn against one another.

use super::figure::{Format, Line, Lines, MAX_UNTHINNED, thinned};
use super::iterates::Iterates;
use super::overlay::Overlays;
use super::resolution::{Refinement, Tracer};
use super::{Findings, Picture, axes, joined};
use crate::ensemble::{Chunk, Rerun, Sink};
use crate::error::Result;
use crate::problem::Problem;
use crate::report::{PathPlot, Plot};
use crate::sampling::Source;

/// The most trajectories in a plot of paths; a larger ensemble shows a spread sample.
pub const MAX_PATHS_DRAWN: usize = 16;
/// The lines of a plot share this many points, which is enough to ink every pixel.
const MAX_POINTS: usize = 1_200_000;

pub struct PathSink<'p> {
    problem: &'p Problem,
    plot: &'p PathPlot,
    log: [bool; 2],
    lines: Vec<Line>,
    refinement: Refinement,
    /// For a map, in place of the refinement.
    iterates: Option<Iterates>,
    overlays: Overlays<'p>,
}

impl<'p> PathSink<'p> {
    pub fn new(problem: &'p Problem, plot: &'p PathPlot, log: [bool; 2], overlays: Overlays<'p>) -> Self {
        let paths = problem.ensemble.trajectories().min(MAX_PATHS_DRAWN as u64) as usize * plot.y.len();
        let iterates = problem.is_map().then(|| Iterates::new(problem, paths));
        Self { problem, plot, log, lines: Vec::new(), refinement: Refinement::default(), iterates, overlays }
    }
}

impl Picture for PathSink<'_> {
    fn add_findings(&mut self, findings: &Findings) {
        self.overlays.add_findings(findings, &self.plot.x, &self.plot.y[0]);
    }

    fn draw(&mut self, plot: &Plot, format: Format) -> Vec<u8> {
        let drawn = (self.lines.len() / self.plot.y.len()) as u64;
        let all = self.problem.ensemble.trajectories();
        let names: Vec<&str> = self.plot.y.iter().map(|y| y.name.as_str()).collect();
        let note = (drawn < all).then(|| format!("{drawn} of {all} trajectories"));
        let note = joined([note, self.iterates.as_ref().and_then(Iterates::caption)]);
        let figure = Lines {
            lines: std::mem::take(&mut self.lines),
            note,
            ..axes(plot, &self.plot.x.name, &names.join(", "))
        };
        self.overlays.draw_over(figure, format)
    }
}

impl Sink for PathSink<'_> {
    fn accept(&mut self, chunk: &Chunk) -> Result<()> {
        let Chunk { inputs, ends } = chunk;
        let mut tracer = Tracer::new(self.problem, [&self.plot.x].into_iter().chain(&self.plot.y));
        let trajectories = self.problem.ensemble.trajectories().min(MAX_PATHS_DRAWN as u64) as usize;
        let max_points = MAX_POINTS / (trajectories * self.plot.y.len());
        for trajectory in 0..inputs.len() {
            let given = inputs.row(trajectory);
            let status = ends.status[trajectory];
            let swept = self
                .problem
                .ensemble
                .varied
                .iter()
                .zip(&given)
                .filter(|(input, _)| matches!(input.source, Source::Axis(_)));
            let short = |value: f64| format!("{value:.6e}").parse().unwrap_or(value);
            let mut label: Vec<String> =
                swept.map(|(input, &value)| format!("{} = {:?}", input.name, short(value))).collect();
            let ensemble = &self.problem.ensemble;
            label.extend(
                ensemble.samples.map(|_| format!("sample {}", ensemble.sample(inputs.indices[trajectory]))),
            );
            label.extend(status.has_failed().then(|| status.name().to_owned()));
            self.overlays.note_rows(ends.paths.of(trajectory), 1 + ends.state.len());
            let mut trace = tracer.along(chunk, trajectory);
            match &mut self.iterates {
                Some(iterates) => iterates.note(self.problem, chunk, trajectory),
                None => self.refinement.note(&mut tracer, chunk, trajectory, &trace),
            }
            // Even a rerun's rows can be periods apart, and a line to the end would then cut across the orbit.
            let rows = trace.times.len();
            let is_strobed = rows > MAX_UNTHINNED && ends.steps[trajectory] > rows as f64;
            if !status.has_failed() && !is_strobed && self.iterates.is_none() {
                tracer.add_end(chunk, trajectory, &mut trace);
            }
            for (y, values) in self.plot.y.iter().zip(&trace.values[1..]) {
                let points = trace.values[0].iter().copied().zip(values.iter().copied()).collect();
                let parts: Vec<String> = (self.plot.y.len() > 1)
                    .then(|| y.name.clone())
                    .into_iter()
                    .chain(label.clone())
                    .collect();
                let points = match &self.iterates {
                    Some(iterates) => iterates.dots(points),
                    None => thinned(points, self.log, max_points),
                };
                self.lines.push(Line { label: parts.join(", "), points });
            }
        }
        Ok(())
    }

    fn rerun(&mut self) -> Option<Rerun> {
        let rerun = match &mut self.iterates {
            Some(iterates) => iterates.rerun()?,
            None => self.refinement.take(self.problem)?,
        };
        self.lines.clear();
        Some(rerun)
    }
}
