//! The lines along which a formula has one value, by marching squares; and the plot that has only those.

use std::collections::BTreeMap;
use std::f64::consts::PI;

use super::Picture;
use super::brief::Brief;
use super::figure::{Figure, Label, Line, extent};
use super::layers::BREAK;
use super::notation;
use crate::ensemble::{Chunk, Sink, Statistics};
use crate::error::Result;
use crate::expr::{Evaluator, Graph};
use crate::problem::Named;
use crate::report::{Levels, PlaneFormula};

/// Along each side. The count is odd, so that a line of symmetry is among them.
const NODES: usize = 301;
const HALVINGS: usize = 16;

/// A formula's values on a grid.
pub struct Field {
    evaluator: Evaluator,
    /// Across and up.
    nodes: [Vec<f64>; 2],
    /// Row by row.
    values: Vec<f64>,
}

/// Two neighbouring nodes, the lesser first.
type Edge = [usize; 2];

impl Field {
    /// `value_at` gives the value at a share of the way along one side.
    pub fn new(g: &Graph, formula: PlaneFormula, value_at: impl Fn(usize, f64) -> f64) -> Self {
        let nodes =
            [0, 1].map(|side| (0..NODES).map(|k| value_at(side, k as f64 / (NODES - 1) as f64)).collect());
        let mut field = Self {
            evaluator: Evaluator::new(g, &formula.variables, &[formula.expr]),
            nodes,
            values: Vec::new(),
        };
        field.values = (0..NODES * NODES).map(|node| field.at(field.place(node))).collect();
        field
    }

    fn place(&self, node: usize) -> [f64; 2] {
        [self.nodes[0][node % NODES], self.nodes[1][node / NODES]]
    }

    fn at(&mut self, point: [f64; 2]) -> f64 {
        self.evaluator.evaluate(&point);
        self.evaluator.output(0)
    }

    /// Where the level lies on an edge. It has no place if the formula passes it by a jump or through a pole, where the step
    /// across it does not shrink with the distance.
    fn crossing(&mut self, edge: Edge, level: f64) -> (f64, f64) {
        let mut ends = edge.map(|node| (self.place(node), self.values[node]));
        let mut steps = [0.0; HALVINGS];
        for step in &mut steps {
            let middle = [0, 1].map(|side| ends[0].0[side].midpoint(ends[1].0[side]));
            let value = self.at(middle);
            ends[usize::from((value > level) != (ends[0].1 > level))] = (middle, value);
            *step = (ends[1].1 - ends[0].1).abs();
        }
        let is_rounding = steps[HALVINGS - 1] <= 1e-14 * level.abs();
        if steps[HALVINGS - 1] < 0.25 * steps[HALVINGS / 4] || is_rounding { ends[0].0.into() } else { BREAK }
    }

    /// For each edge that the level crosses, the edges that its line goes on to.
    fn links(&self, level: f64) -> BTreeMap<Edge, Vec<Edge>> {
        let mut links: BTreeMap<Edge, Vec<Edge>> = BTreeMap::new();
        let is_above = |node: usize| self.values[node] > level;
        for first in (0..NODES * (NODES - 1)).filter(|node| node % NODES < NODES - 1) {
            let corners = [first, first + 1, first + NODES + 1, first + NODES];
            if corners.iter().all(|&node| is_above(node) == is_above(first))
                || corners.iter().any(|&node| self.values[node].is_nan())
            {
                continue;
            }
            let sides = (0..4).map(|k| [corners[k], corners[(k + 1) % 4]]);
            let mut crossed: Vec<Edge> = sides
                .filter(|&[a, b]| is_above(a) != is_above(b))
                .map(|[a, b]| [a.min(b), a.max(b)])
                .collect();
            // At a saddle, the value in the middle says which corners are joined.
            let middle = corners.iter().map(|&node| self.values[node] / 4.0).sum::<f64>();
            if crossed.len() == 4 && (middle > level) != is_above(first) {
                crossed.rotate_left(1);
            }
            for pair in crossed.chunks(2) {
                links.entry(pair[0]).or_default().push(pair[1]);
                links.entry(pair[1]).or_default().push(pair[0]);
            }
        }
        links
    }

    /// Its lines at one level, each followed by a break.
    pub fn contour(&mut self, level: f64) -> Vec<(f64, f64)> {
        let mut links = self.links(level);
        // Lines that have ends are followed from one of those, and then the closed ones from anywhere.
        let mut starts: Vec<Edge> = links.keys().copied().collect();
        starts.sort_by_key(|edge| links[edge].len());
        let mut points = Vec::new();
        for mut edge in starts {
            if links[&edge].is_empty() {
                continue;
            }
            points.push(self.crossing(edge, level));
            while let Some(next) = links.get_mut(&edge).and_then(Vec::pop) {
                links.entry(next).or_default().retain(|&other| other != edge);
                points.push(self.crossing(next, level));
                edge = next;
            }
            points.push(BREAK);
        }
        points
    }

    /// About `count` round values, evenly spaced in themselves or in their logarithms.
    fn round_levels(&self, count: usize, log: bool, range: Option<(f64, f64)>) -> Vec<f64> {
        let mut values: Vec<f64> =
            self.values.iter().map(|&value| if log { value.log10() } else { value }).collect();
        values.retain(|value| value.is_finite());
        values.sort_by(f64::total_cmp);
        // A pole must not take all the levels.
        let inner = &values[values.len() / 100..values.len() - values.len() / 100];
        let stated = range.map(|(low, high)| if log { (low.log10(), high.log10()) } else { (low, high) });
        let Some((low, high)) =
            stated.or(extent(inner.iter().copied())).filter(|(low, high)| (high - low).is_normal())
        else {
            return Vec::new();
        };
        let wanted = (high - low) / count as f64;
        let power = 10f64.powf(wanted.log10().floor());
        let miss = |step: &f64| (step / wanted).ln().abs();
        let step = [1.0, 2.0, 2.5, 5.0, 10.0]
            .map(|multiple| multiple * power)
            .into_iter()
            .min_by(|a, b| miss(a).total_cmp(&miss(b)))
            .unwrap_or(power);
        let first = (low / step).ceil();
        let levels = (0..2 * count).map(|k| (first + k as f64) * step).take_while(|&level| level <= high);
        levels.map(|level| if log { 10f64.powf(level) } else { level }).collect()
    }
}

pub struct ContourPicture<'p> {
    brief: Brief<'p>,
    axes: [&'p Named; 2],
    name: &'p str,
    formula: PlaneFormula,
    levels: &'p Levels,
    /// It needs no rows.
    idle: Statistics,
}

impl<'p> ContourPicture<'p> {
    pub fn new(
        brief: Brief<'p>,
        axes: [&'p Named; 2],
        name: &'p str,
        formula: PlaneFormula,
        levels: &'p Levels,
    ) -> Self {
        Self { brief, axes, name, formula, levels, idle: Statistics::default() }
    }
}

impl Sink for ContourPicture<'_> {
    fn accept(&mut self, _: &Chunk) -> Result<()> {
        Ok(())
    }

    fn statistics(&mut self) -> Option<&mut Statistics> {
        Some(&mut self.idle)
    }
}

impl Picture for ContourPicture<'_> {
    fn draw(&mut self) -> Figure {
        let [x, y] = self.axes.map(|named| notation::formula(&named.name));
        let mut panel = self.brief.panel(x, y);
        panel.shading = self.brief.shading(notation::formula(self.name));
        let ranges = panel.axes.each_mut().map(|axis| *axis.range.get_or_insert((-PI, PI)));
        let value_at = |side: usize, share: f64| {
            let spacing = &panel.axes[side].spacing;
            let [first, last] = <[f64; 2]>::from(ranges[side]).map(|end| spacing.position(end));
            spacing.value(first + share * (last - first))
        };
        let mut field = Field::new(&self.brief.problem.graph, self.formula, value_at);
        panel.levels = match self.levels {
            Levels::Listed(levels) => levels.clone(),
            &Levels::Count(count) => field.round_levels(count, panel.shading.log, panel.shading.range),
        };
        panel.lines = panel
            .levels
            .iter()
            .map(|&level| Line { label: Label::default(), points: field.contour(level) })
            .collect();
        let is_empty = panel.lines.iter().all(|line| line.points.is_empty());
        panel.add_notes([is_empty.then(|| "no contour lies within the axes".to_owned())]);
        panel.into()
    }
}
