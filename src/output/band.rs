//! Gathers an expression along many paths that were saved at the same times, for its percentiles.

use super::figure::{Fill, Format, Line, Lines, PALETTE};
use super::{Picture, axes, left_out};
use crate::accumulate::Sketch;
use crate::ensemble::{Chunk, Sink};
use crate::error::Result;
use crate::problem::{Named, Problem};
use crate::report::Plot;

pub struct BandSink<'p> {
    problem: &'p Problem,
    y: &'p Named,
    times: Vec<(f64, Sketch)>,
    drawn: u64,
    failed: u64,
}

impl<'p> BandSink<'p> {
    pub fn new(problem: &'p Problem, y: &'p Named) -> Self {
        Self { problem, y, times: Vec::new(), drawn: 0, failed: 0 }
    }
}

impl Sink for BandSink<'_> {
    fn accept(&mut self, Chunk { inputs, ends }: &Chunk) -> Result<()> {
        let mut evaluator = self.problem.row_evaluator([self.y]);
        for trajectory in 0..inputs.len() {
            if ends.status[trajectory].has_failed() {
                self.failed += 1;
                continue;
            }
            let given = inputs.row(trajectory);
            for (k, row) in ends.paths.of(trajectory).chunks(1 + ends.state.len()).enumerate() {
                if k == self.times.len() {
                    self.times.push((row[0], Sketch::new(true)));
                }
                evaluator.evaluate(&[row, &given].concat());
                self.times[k].1.extend(&[evaluator.output(0)]);
            }
            self.drawn += 1;
        }
        Ok(())
    }
}

impl Picture for BandSink<'_> {
    fn draw(&mut self, plot: &Plot, format: Format) -> Vec<u8> {
        let mut curve = |percent: u8| -> Vec<(f64, f64)> {
            self.times
                .iter_mut()
                .filter_map(|(time, values)| Some((*time, values.quantile(f64::from(percent) / 100.0)?.0)))
                .collect()
        };
        // On a logarithmic scale, a band that reaches zero goes to the bottom of the picture.
        let values = [1, 5, 25, 50, 75, 95, 99].into_iter().flat_map(&mut curve).map(|(_, value)| value);
        let floor =
            values.filter(|&value| value > 0.0 && plot.log[1]).reduce(f64::min).unwrap_or(f64::NEG_INFINITY);
        let fills =
            [(1, [222, 235, 247]), (5, [189, 215, 238]), (25, [130, 180, 220])].map(|(percent, color)| {
                let outline = curve(percent)
                    .into_iter()
                    .chain(curve(100 - percent).into_iter().rev())
                    .map(|(t, y)| (t, y.max(floor)))
                    .collect();
                Fill { label: format!("{percent}% to {}%", 100 - percent), color, polygons: vec![outline] }
            });
        let lines = vec![Line { label: "median".to_owned(), points: curve(50) }];
        let extent = format!(
            "{} of {} trajectories, each until it ends",
            self.drawn,
            self.problem.ensemble.trajectories()
        );
        let note = Some(left_out(self.failed).map_or(extent.clone(), |failed| format!("{extent}; {failed}")));
        Lines { lines, fills: fills.into(), ink: Some(PALETTE[0]), note, ..axes(plot, "t", &self.y.name) }
            .draw(format)
    }
}
