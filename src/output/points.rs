//! Gathers points for scatter plots, sections and bifurcation diagrams.

use super::figure::{Format, Line, Lines, PALETTE};
use super::overlay::Overlays;
use super::{Finding, Findings, Picture, axes, joined, left_out};
use crate::ensemble::{Chunk, Sink};
use crate::error::Result;
use crate::problem::{Column, Problem};
use crate::report::{Plot, PlotKind};

/// Beyond this, a random half is dropped each time, which bounds the memory and keeps the shape.
const MAX_POINTS: usize = 1 << 22;

pub struct PointSink<'p> {
    problem: &'p Problem,
    kind: &'p PlotKind,
    points: Vec<(f64, f64, u32)>,
    halvings: u32,
    random: fastrand::Rng,
    missing: u64,
    /// The trajectories that met a rare condition, which is its label.
    rare: Option<Line>,
    overlays: Overlays<'p>,
}

impl<'p> PointSink<'p> {
    pub fn new(problem: &'p Problem, kind: &'p PlotKind, overlays: Overlays<'p>) -> Self {
        Self {
            problem,
            kind,
            points: Vec::new(),
            halvings: 0,
            random: fastrand::Rng::with_seed(0),
            missing: 0,
            rare: None,
            overlays,
        }
    }

    fn add(&mut self, x: f64, y: f64, group: u32) {
        if !(x.is_finite() && y.is_finite()) {
            self.missing += 1;
        } else if self.random.u64(..).trailing_zeros() >= self.halvings {
            self.points.push((x, y, group));
        }
        if self.points.len() == MAX_POINTS {
            self.points.retain(|_| self.random.bool());
            self.halvings += 1;
        }
    }
}

impl Sink for PointSink<'_> {
    fn accept(&mut self, chunk @ Chunk { inputs, ends }: &Chunk) -> Result<()> {
        let ensemble = &self.problem.ensemble;
        let mut counts = chunk.counts(&self.problem.ensemble);
        if let PlotKind::Scatter { x, y } = self.kind {
            // An event's hit stands against an input, whatever became of the trajectory later.
            for (row, counts) in counts.iter_mut().enumerate() {
                let outlasts = [x.1, y.1].map(|column| chunk.counts_in(column, row));
                let is_input = [x.1, y.1].map(|column| matches!(column, Column::Input(_)));
                let is_known = (outlasts[0] && (outlasts[1] || is_input[1])) || (is_input[0] && outlasts[1]);
                *counts = is_known && ensemble.is_independent(inputs.indices[row]);
            }
        }
        self.missing += inputs
            .indices
            .iter()
            .zip(&counts)
            .filter(|&(&index, &counts)| !counts && ensemble.is_independent(index))
            .count() as u64;
        let rows = (0..inputs.len()).filter(|&row| counts[row]);
        match self.kind {
            PlotKind::Hits { event, x, y } => {
                let mut evaluator = self.problem.row_evaluator([x, y]);
                // Against an input, each trajectory has a column of its own, and needs no colour.
                let is_coloured = !ensemble.symbols().contains(&x.expr);
                for row in rows {
                    let given = inputs.row(row);
                    let group = inputs.indices[row] as u32 * u32::from(is_coloured);
                    let hits = ends.events[*event].records.of(row);
                    self.overlays.note_rows(hits, 1 + ends.state.len());
                    for hit in hits.chunks(1 + ends.state.len()) {
                        evaluator.evaluate(&[hit, &given].concat());
                        self.add(evaluator.output(0), evaluator.output(1), group);
                    }
                }
            }
            PlotKind::Scatter { x, y } => {
                rows.for_each(|row| self.add(x.1.values(inputs, ends)[row], y.1.values(inputs, ends)[row], 0))
            }
            _ => unreachable!("these have sinks of their own"),
        }
        Ok(())
    }
}

impl Picture for PointSink<'_> {
    fn add_rare(&mut self, when: &str, rows: &Finding) {
        let PlotKind::Scatter { x, y } = self.kind else { return };
        let points = rows.numbers(&x.0).into_iter().zip(rows.numbers(&y.0));
        let apart: Vec<(f64, f64)> = points.flat_map(|point| [point, (f64::NAN, f64::NAN)]).collect();
        self.rare = (!apart.is_empty()).then(|| Line { label: when.to_owned(), points: apart });
    }

    fn add_findings(&mut self, findings: &Findings) {
        if let PlotKind::Hits { x, y, .. } = self.kind {
            self.overlays.add_findings(findings, x, y);
        }
    }

    fn draw(&mut self, plot: &Plot, format: Format) -> Vec<u8> {
        let mut figure = match self.kind {
            PlotKind::Hits { x, y, .. } => {
                Lines { cloud: std::mem::take(&mut self.points), ..axes(plot, &x.name, &y.name) }
            }
            PlotKind::Scatter { x, y } => {
                Lines { cloud: std::mem::take(&mut self.points), ..axes(plot, &x.0, &y.0) }
            }
            _ => unreachable!("these have sinks of their own"),
        };
        let thinned = (self.halvings > 0)
            .then(|| format!("from a random 1 in {} of the points", 1u64 << self.halvings));
        let rare = self
            .rare
            .as_ref()
            .map(|line| format!("the orange points are from the search for {}", line.label));
        figure.note = joined([rare, thinned, left_out(self.missing)]);
        figure.lines.extend(self.rare.take());
        figure.ink = Some(PALETTE[1]);
        self.overlays.draw_over(figure, format)
    }
}
