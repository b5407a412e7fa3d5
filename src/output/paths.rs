//! Gathers expressions along some trajectories' paths, to be drawn against one another.

use super::brief::Brief;
use super::figure::{Figure, Label, Line, MAX_UNTHINNED, Panel, thinned};
use super::iterates::Iterates;
use super::layers::BREAK;
use super::overlay::Overlays;
use super::resolution::{Refinement, Tracer};
use super::{Findings, Picture, Sample, notation};
use crate::ensemble::{Chunk, Rerun, Sink};
use crate::error::Result;
use crate::problem::Status;
use crate::report::{AxisChoice, PathPlot};

/// The lines of a plot share this many points, which is enough to ink every pixel.
const MAX_POINTS: usize = 1_200_000;

pub struct PathSink<'p> {
    brief: Brief<'p>,
    plot: &'p PathPlot,
    lines: Vec<Line>,
    refinement: Refinement,
    /// For a map, in place of the refinement.
    iterates: Option<Iterates>,
    overlays: Overlays<'p>,
}

impl<'p> PathSink<'p> {
    pub fn new(brief: Brief<'p>, plot: &'p PathPlot) -> Self {
        let paths = Sample::Paths.drawn_of(brief) * plot.y.len();
        let iterates = brief.problem.is_map().then(|| Iterates::new(brief.problem, paths));
        Self {
            brief,
            plot,
            lines: Vec::new(),
            refinement: Refinement::default(),
            iterates,
            overlays: Overlays::new(brief),
        }
    }
}

/// Without the stretches that lie beyond a stated range, so that thinning keeps the detail of the rest.
fn within(points: Vec<(f64, f64)>, axes: &[AxisChoice; 2]) -> Vec<(f64, f64)> {
    if axes.iter().all(|axis| axis.range.is_none()) {
        return points;
    }
    let is_far = |around: &[(f64, f64)]| {
        let values = |side: usize| around.iter().map(move |&(x, y)| [x, y][side]);
        let is_beyond = |side: usize, (low, high): (f64, f64)| {
            values(side).all(|value| value < low) || values(side).all(|value| value > high)
        };
        (0..2).any(|side| axes[side].range.is_some_and(|range| is_beyond(side, range)))
    };
    let shown = |k: usize| {
        if is_far(&points[k.saturating_sub(1)..points.len().min(k + 2)]) { BREAK } else { points[k] }
    };
    let mut kept: Vec<(f64, f64)> = (0..points.len()).map(shown).collect();
    kept.dedup_by(|a, b| a.0.is_nan() && b.0.is_nan());
    kept
}

impl Picture for PathSink<'_> {
    fn add_findings(&mut self, findings: &Findings) {
        self.overlays.add_findings(findings, &self.plot.x, &self.plot.y[0]);
    }

    fn draw(&mut self) -> Figure {
        let names = Label::joined(self.plot.y.iter().map(|y| notation::formula(&y.name)), ", ");
        let mut panel = self.brief.panel(notation::formula(&self.plot.x.name), names);
        panel.add_notes([
            self.brief.share_drawn(self.lines.len() / self.plot.y.len()),
            self.iterates.as_ref().and_then(Iterates::caption),
        ]);
        self.overlays.draw_over(Panel { lines: std::mem::take(&mut self.lines), ..panel })
    }
}

impl Sink for PathSink<'_> {
    fn accept(&mut self, chunk: &Chunk) -> Result<()> {
        let Chunk { inputs, ends } = chunk;
        let Brief { problem, plan, .. } = self.brief;
        let mut tracer = Tracer::new(problem, [&self.plot.x].into_iter().chain(&self.plot.y));
        let max_points = MAX_POINTS / (Sample::Paths.drawn_of(self.brief) * self.plot.y.len());
        for trajectory in 0..inputs.len() {
            let status = ends.status[trajectory];
            let fate = match status {
                Status::Infeasible => "forbidden start",
                _ if status.has_failed() => status.name(),
                _ => "",
            };
            let own = Label::joined([self.brief.label_of(inputs.indices[trajectory]), fate.into()], ", ");
            self.overlays.note_rows(ends.paths.of(trajectory), 1 + ends.state.len());
            let mut trace = tracer.along(chunk, trajectory);
            match &mut self.iterates {
                Some(iterates) => iterates.note(problem, chunk, trajectory),
                None => self.refinement.note(&mut tracer, chunk, trajectory, &trace),
            }
            // Even a rerun's rows can be periods apart, and a line to the end would then cut across the orbit.
            let rows = trace.times.len();
            let is_strobed = rows > MAX_UNTHINNED && ends.steps[trajectory] > rows as f64;
            if !status.has_failed() && !is_strobed && self.iterates.is_none() {
                tracer.add_end(chunk, trajectory, &mut trace);
            }
            let first = tracer.first_row_after(chunk, trajectory, &trace, self.plot.after);
            for (y, values) in self.plot.y.iter().zip(&trace.values[1..]) {
                let points =
                    trace.values[0].iter().copied().zip(values.iter().copied()).skip(first).collect();
                let name = if self.plot.y.len() > 1 { notation::formula(&y.name) } else { Label::default() };
                let points = match &self.iterates {
                    Some(iterates) => iterates.dots(points),
                    None => thinned(
                        within(points, &plan.axes),
                        plan.axes.each_ref().map(|axis| axis.log),
                        max_points,
                    ),
                };
                self.lines.push(Line { label: Label::joined([name, own.clone()], ", "), points });
            }
        }
        Ok(())
    }

    fn rerun(&mut self) -> Option<Rerun> {
        let rerun = match &mut self.iterates {
            Some(iterates) => iterates.rerun()?,
            None => self.refinement.take(self.brief.problem)?,
        };
        self.lines.clear();
        Some(rerun)
    }
}
