//! Draws columns as they would be if the run ended at each time.

use super::brief::Brief;
use super::figure::{Figure, Label, Line, thinned};
use super::resolution::{Refinement, Tracer};
use super::{LeftOut, Picture, notation};
use crate::ensemble::{Chunk, Rerun, Sink};
use crate::error::Result;
use crate::problem::{Named, Reduction};
use crate::report::Running;

/// A curve begins after this share of its time. Until then it says little, and would set the limits.
const FIRST_SHARE: f64 = 1e-3;
const MAX_POINTS: usize = 50_000;

pub struct ConvergenceSink<'p> {
    brief: Brief<'p>,
    columns: &'p [Running],
    lines: Vec<Line>,
    left_out: LeftOut,
    /// `None` once the rows have been refined. Sharp peaks, which would ask for more, add little to a sum.
    refinement: Option<Refinement>,
}

impl<'p> ConvergenceSink<'p> {
    pub fn new(brief: Brief<'p>, columns: &'p [Running]) -> Self {
        Self {
            brief,
            columns,
            lines: Vec::new(),
            left_out: LeftOut::default(),
            refinement: Some(Refinement::default()),
        }
    }
}

/// The result at each of the times from `after` on. An integral is by the trapezoidal rule, or is a sum for a map.
fn accumulated(reduction: Reduction, rows: &[(f64, f64)], is_map: bool) -> Vec<(f64, f64)> {
    let Some(&(first, mut total)) = rows.first() else { return Vec::new() };
    if reduction.is_integral() {
        total = 0.0;
    }
    let step = |pair: &[(f64, f64)]| {
        let [(before, earlier), (time, value)] = [pair[0], pair[1]];
        total = match reduction {
            Reduction::Max | Reduction::Min => total.max(value),
            _ if reduction.is_integral() => {
                total + (time - before) * if is_map { value } else { earlier.midpoint(value) }
            }
            _ => value,
        };
        (time, reduction.finish(total, Some(time - first)))
    };
    rows.windows(2).map(step).collect()
}

impl Sink for ConvergenceSink<'_> {
    fn accept(&mut self, chunk: &Chunk) -> Result<()> {
        let problem = self.brief.problem;
        let named: Vec<Named> = self.columns.iter().map(|column| Named::new("", column.expr)).collect();
        let mut tracer = Tracer::new(problem, &named);
        for (trajectory, &status) in chunk.ends.status.iter().enumerate() {
            if status.has_failed() {
                self.left_out.add_failure(status);
                continue;
            }
            let trace = tracer.along(chunk, trajectory);
            if let Some(refinement) = &mut self.refinement {
                refinement.note(&mut tracer, chunk, trajectory, &trace);
            }
            let own = self.brief.label_of(chunk.inputs.indices[trajectory]);
            let end = chunk.ends.time[trajectory];
            for (column, values) in self.columns.iter().zip(&trace.values) {
                let first = tracer.first_row_after(chunk, trajectory, &trace, column.after);
                let rows: Vec<(f64, f64)> =
                    trace.times.iter().copied().zip(values.iter().copied()).skip(first).collect();
                let mut points = accumulated(column.reduction, &rows, problem.is_map());
                let began = rows.first().map_or(end, |&(time, _)| time);
                points.retain(|&(time, _)| {
                    (time - began).abs() >= FIRST_SHARE * (end - began).abs() && time != end
                });
                // The curve ends at the table's own number.
                points.push((end, column.field.1.values(&chunk.inputs, &chunk.ends)[trajectory]));
                let name =
                    if self.columns.len() > 1 { notation::column(&column.field.0) } else { Label::default() };
                let logs = self.brief.plan.axes.each_ref().map(|axis| axis.log);
                self.lines.push(Line {
                    label: Label::joined([name, own.clone()], ", "),
                    points: thinned(points, logs, MAX_POINTS),
                });
            }
        }
        Ok(())
    }

    fn rerun(&mut self) -> Option<Rerun> {
        let rerun = self.refinement.take()?.take(self.brief.problem)?;
        self.lines.clear();
        Some(rerun)
    }
}

impl Picture for ConvergenceSink<'_> {
    fn draw(&mut self) -> Figure {
        let names = self.columns.iter().map(|column| notation::column(&column.field.0));
        let mut panel = self.brief.panel(notation::column("t"), Label::joined(names, ", "));
        panel.add_notes([self.brief.share_drawn(self.lines.len() / self.columns.len())]);
        panel.add_notes(self.left_out.notes());
        panel.lines = std::mem::take(&mut self.lines);
        panel.into()
    }
}
