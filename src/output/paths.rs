//! Gathers expressions along some trajectories' paths, to be drawn against one another.

use super::figure::{Format, Line, Lines};
use super::{Picture, axes};
use crate::ensemble::{Chunk, Sink};
use crate::error::Result;
use crate::problem::Problem;
use crate::report::{PathPlot, Plot};
use crate::sampling::Source;

pub struct PathSink<'p> {
    problem: &'p Problem,
    plot: &'p PathPlot,
    lines: Vec<Line>,
}

impl<'p> PathSink<'p> {
    pub fn new(problem: &'p Problem, plot: &'p PathPlot) -> Self {
        Self { problem, plot, lines: Vec::new() }
    }
}

impl Picture for PathSink<'_> {
    fn draw(&mut self, plot: &Plot, format: Format) -> Vec<u8> {
        let drawn = (self.lines.len() / self.plot.y.len()) as u64;
        let all = self.problem.ensemble.trajectories();
        let names: Vec<&str> = self.plot.y.iter().map(|y| y.name.as_str()).collect();
        let note = (drawn < all).then(|| format!("{drawn} of {all} trajectories"));
        Lines {
            lines: std::mem::take(&mut self.lines),
            note,
            ..axes(plot, &self.plot.x.name, &names.join(", "))
        }
        .draw(format)
    }
}

impl Sink for PathSink<'_> {
    fn accept(&mut self, Chunk { inputs, ends }: &Chunk) -> Result<()> {
        let mut evaluator = self.problem.row_evaluator([&self.plot.x].into_iter().chain(&self.plot.y));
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
            // The path goes on from its last saved row to where the trajectory ended.
            let end: Vec<f64> = [ends.time[trajectory]]
                .into_iter()
                .chain(ends.state.iter().map(|column| column[trajectory]))
                .collect();
            for (k, y) in self.plot.y.iter().enumerate() {
                let rows = ends
                    .paths
                    .of(trajectory)
                    .chunks(end.len())
                    .chain((!status.has_failed()).then_some(&end[..]));
                let point = |row: &[f64]| {
                    evaluator.evaluate(&[row, &given].concat());
                    (evaluator.output(0), evaluator.output(1 + k))
                };
                let parts: Vec<String> = (self.plot.y.len() > 1)
                    .then(|| y.name.clone())
                    .into_iter()
                    .chain(label.clone())
                    .collect();
                self.lines.push(Line { label: parts.join(", "), points: rows.map(point).collect() });
            }
        }
        Ok(())
    }
}
