//! Gathers points for scatter plots, sections, bifurcation diagrams and return maps.

use super::brief::Brief;
use super::figure::{
    Cloud, Coloring, Face, Figure, Ground, Label, Layer, Level, Line, PALETTE, Panel, Spacing, Style,
};
use super::layers::BREAK;
use super::overlay::Overlays;
use super::{Finding, Findings, LeftOut, Picture, notation};
use crate::ensemble::{Chunk, Sink};
use crate::error::Result;
use crate::problem::{Column, Named, Status};
use crate::report::{Field, HitSource, PlotKind, Tint};
use crate::sampling::Source;

/// The points of a sweep that show how it is spaced.
const SPACING_POINTS: u64 = 64;

pub struct PointSink<'p> {
    brief: Brief<'p>,
    panel: Panel,
    cloud: Cloud,
    left_out: LeftOut,
    /// The least and the greatest value across.
    extent: (f64, f64),
    /// The trajectories that met a rare condition, and that condition.
    rare: Option<(Line, String)>,
    overlays: Overlays<'p>,
}

/// An expression at the hit with this number.
fn at_hit(named: &Named, lag: usize) -> Label {
    let label = notation::formula(&named.name);
    let number = Label::new("n", Face { is_italic: true, level: Level::Base }).then(if lag > 0 {
        format!("+{lag}")
    } else {
        String::new()
    });
    let is_plain = crate::expr::is_name(named.name.trim_end_matches('\'')) && !label.has_scripts();
    if is_plain { label.then(number.at(Level::Subscript)) } else { label.then(" at hit ").then(number) }
}

impl<'p> PointSink<'p> {
    pub fn new(brief: Brief<'p>) -> Self {
        let tint = |source: &HitSource| match source.color.as_ref()? {
            Tint::Formula(named) => Some(notation::formula(&named.name)),
            Tint::Column((name, _)) => Some(notation::column(name)),
        };
        let (x, y, color) = match &brief.plan.kind {
            PlotKind::Hits { source, x, y } => {
                (notation::formula(&x.name), notation::formula(&y.name), tint(source))
            }
            PlotKind::Return { source, y, lag } => (at_hit(y, 0), at_hit(y, *lag), tint(source)),
            PlotKind::Scatter { x, y, color } => (
                notation::column(&x.0),
                notation::column(&y.0),
                color.as_ref().map(|field| notation::column(&field.0)),
            ),
            _ => unreachable!("the other kinds have sinks of their own"),
        };
        let mut panel = brief.panel(x, y);
        let shading = color.map(|label| brief.shading(label));
        let cloud = Cloud::new(&panel.axes, Coloring::of(shading.as_ref()));
        panel.shading = shading.unwrap_or_default();
        let extent = (f64::INFINITY, f64::NEG_INFINITY);
        let mut sink = Self {
            brief,
            panel,
            cloud,
            left_out: LeftOut::default(),
            extent,
            rare: None,
            overlays: Overlays::new(brief),
        };
        sink.note_sweep();
        sink
    }

    /// Tells the cloud if x is a formula of one axis of the grid, and of nothing else that varies in the panel.
    fn note_sweep(&mut self) {
        let problem = self.brief.problem;
        let ensemble = &problem.ensemble;
        let x = match &self.brief.plan.kind {
            PlotKind::Hits { x, .. } => x.expr,
            &PlotKind::Scatter { x: (_, Column::Input(k)), .. } => ensemble.varied[k].symbol,
            _ => return,
        };
        let axis_of = |symbol| match ensemble.varied.iter().find(|input| input.symbol == symbol)?.source {
            Source::Axis(axis) => Some(axis),
            _ => None,
        };
        let used = problem.graph.symbols_in(&ensemble.in_independents(&problem.graph, &[x]));
        let mut axes: Vec<Option<usize>> = used.into_iter().map(axis_of).collect();
        axes.retain(|&axis| self.brief.plan.slice.is_none_or(|slice| Some(slice.axis) != axis));
        let [Some(axis)] = axes[..] else { return };
        let span = ensemble.span_of_axis(axis);
        let stride = (span.period / SPACING_POINTS).max(1) as usize;
        let at = |points: &mut dyn Iterator<Item = u64>| {
            problem.evaluate(
                x,
                &problem.inputs(points.map(|point| self.brief.first_index() + point * span.stride).collect()),
            )
        };
        if span.period > 1 {
            let ends = at(&mut [0, span.period - 1].into_iter());
            self.cloud.set_sweep(
                &Spacing::fitting(at(&mut (0..span.period).step_by(stride))),
                [ends[0], ends[1]],
                span.period as usize,
            );
        }
    }

    fn add(&mut self, x: f64, y: f64, shade: f64) {
        if x.is_finite() && y.is_finite() && shade.is_finite() && (shade > 0.0 || !self.panel.shading.log) {
            self.extent = (self.extent.0.min(x), self.extent.1.max(x));
            self.cloud.add(x, y, self.panel.shading.reduced(shade));
        } else {
            self.left_out.others += 1;
        }
    }

    /// Each point has `x` at one hit and `y` at the hit that is `lag` later.
    fn add_hits(
        &mut self,
        chunk: &Chunk,
        rows: &[usize],
        source: &HitSource,
        [x, y]: [&Named; 2],
        lag: usize,
    ) {
        let Chunk { inputs, ends } = chunk;
        let problem = self.brief.problem;
        let formula = if let Some(Tint::Formula(named)) = &source.color { Some(named) } else { None };
        let mut evaluator = problem.row_evaluator([x, y].into_iter().chain(formula));
        // Against an input, each trajectory has a column of its own, and needs no colour.
        let is_grouped = !problem.ensemble.symbols().contains(&x.expr);
        let width = 1 + ends.state.len();
        let mut values: Vec<[f64; 3]> = Vec::new();
        for &row in rows {
            let mut arguments = [vec![0.0; width], inputs.row(row)].concat();
            let shade = match &source.color {
                Some(Tint::Column((_, column))) => column.values(inputs, ends)[row],
                _ if is_grouped => self.brief.position_of(inputs.indices[row]) as f64,
                _ => 0.0,
            };
            let hits = ends.events[source.event].records.of(row);
            self.overlays.note_rows(hits, width);
            values.clear();
            for hit in hits.chunks(width) {
                arguments[..width].copy_from_slice(hit);
                evaluator.evaluate(&arguments);
                values.push([
                    evaluator.output(0),
                    evaluator.output(1),
                    if formula.is_some() { evaluator.output(2) } else { shade },
                ]);
            }
            for (&[x, _, shade], &[_, y, _]) in values.iter().zip(values.iter().skip(lag)) {
                self.add(x, y, shade);
            }
        }
    }
}

/// Whether a trajectory has a point in a scatter plot. An event's hit stands against an input, whatever became of the
/// trajectory later.
fn is_known(chunk: &Chunk, row: usize, fields: [&Field; 2]) -> bool {
    let outlasts = fields.map(|field| chunk.counts_in(field.1, row));
    let is_input = fields.map(|field| matches!(field.1, Column::Input(_)));
    (outlasts[0] && (outlasts[1] || is_input[1])) || (is_input[0] && outlasts[1])
}

impl Sink for PointSink<'_> {
    fn accept(&mut self, chunk @ Chunk { inputs, ends }: &Chunk) -> Result<()> {
        let kind = &self.brief.plan.kind;
        let mut rows = Vec::new();
        for row in
            (0..inputs.len()).filter(|&row| self.brief.problem.ensemble.is_independent(inputs.indices[row]))
        {
            match (kind, ends.status[row]) {
                (_, Status::Infeasible) => self.left_out.forbidden += 1,
                (PlotKind::Scatter { x, y, .. }, _) if is_known(chunk, row, [x, y]) => rows.push(row),
                (PlotKind::Hits { .. } | PlotKind::Return { .. }, status) if !status.has_failed() => {
                    rows.push(row)
                }
                _ => self.left_out.others += 1,
            }
        }
        match kind {
            PlotKind::Hits { source, x, y } => self.add_hits(chunk, &rows, source, [x, y], 0),
            PlotKind::Return { source, y, lag } => self.add_hits(chunk, &rows, source, [y, y], *lag),
            PlotKind::Scatter { x, y, color } => {
                for row in rows {
                    let value = |field: &Field| field.1.values(inputs, ends)[row];
                    self.add(value(x), value(y), color.as_ref().map_or(0.0, value));
                }
            }
            _ => unreachable!("the other kinds have sinks of their own"),
        }
        Ok(())
    }
}

impl Picture for PointSink<'_> {
    fn add_rare(&mut self, when: &str, rows: &Finding) {
        let PlotKind::Scatter { x, y, .. } = &self.brief.plan.kind else { return };
        let is_own = self.brief.owner_of_rows(rows);
        let points = rows.numbers(&x.0).into_iter().zip(rows.numbers(&y.0)).enumerate();
        let apart: Vec<(f64, f64)> =
            points.filter(|&(row, _)| is_own(row)).flat_map(|(_, point)| [point, BREAK]).collect();
        self.rare =
            (!apart.is_empty()).then(|| (Line { label: Label::default(), points: apart }, when.to_owned()));
    }

    fn add_findings(&mut self, findings: &Findings) {
        if let PlotKind::Hits { x, y, .. } = &self.brief.plan.kind {
            self.overlays.add_findings(findings, x, y);
        }
    }

    fn draw(&mut self) -> Figure {
        let mut panel = std::mem::take(&mut self.panel);
        let kind = &self.brief.plan.kind;
        if let PlotKind::Hits { source, .. } | PlotKind::Return { source, .. } = kind {
            let [before, formula, after] = &source.condition;
            panel.notes.extend(
                (!formula.is_empty()).then(|| {
                    Label::from(before.as_str()).then(notation::formula(formula)).then(after.as_str())
                }),
            );
            panel.notes.extend(self.brief.energy());
        }
        if let (PlotKind::Return { .. }, (low, high)) = (kind, self.extent) {
            panel.layers.layers.push(Layer {
                style: Style::Dashed,
                color: [150; 3],
                points: vec![(low, low), (high, high)],
            });
        }
        if let Some((line, when)) = self.rare.take() {
            panel.add_notes([Some(format!("the orange points are from the search for {when}"))]);
            panel.lines.push(line);
        }
        panel.add_notes(self.left_out.notes());
        panel.ink = Some(PALETTE[1]);
        let empty = Cloud::new(&panel.axes, Coloring::Groups);
        panel.ground = Ground::Cloud(std::mem::replace(&mut self.cloud, empty));
        self.overlays.draw_over(panel)
    }
}
