//! Gathers columns' means along one axis of the grid.

use super::figure::{Format, Line, Lines};
use super::{Picture, axes, left_out};
use crate::ensemble::{Chunk, Sink};
use crate::error::Result;
use crate::problem::{Field, Plot, Problem};

/// A longer axis is averaged down to this many points.
const MOST_POINTS: u64 = 4096;

pub struct CurveSink<'p> {
    problem: &'p Problem,
    axis: usize,
    other: Option<usize>,
    y: &'p [Field],
    /// By column, by line and by point: the sum and the count.
    sums: Vec<Vec<Vec<(f64, u64)>>>,
    missing: u64,
}

impl<'p> CurveSink<'p> {
    pub fn new(problem: &'p Problem, (axis, other): (usize, Option<usize>), y: &'p [Field]) -> Self {
        let points = |k: usize| problem.ensemble.axes[k].points().min(MOST_POINTS) as usize;
        Self {
            problem,
            axis,
            other,
            y,
            sums: vec![vec![vec![(0.0, 0); points(axis)]; other.map_or(1, points)]; y.len()],
            missing: 0,
        }
    }
}

impl Sink for CurveSink<'_> {
    fn accept(&mut self, Chunk { inputs, ends }: &Chunk) -> Result<()> {
        let ensemble = &self.problem.ensemble;
        for (row, &index) in
            inputs.indices.iter().enumerate().filter(|&(_, &index)| ensemble.is_independent(index))
        {
            let place = |k: usize| {
                let points = ensemble.axes[k].points();
                (index / ensemble.stride(k) % points * points.min(MOST_POINTS) / points) as usize
            };
            for (sums, (_, column)) in self.sums.iter_mut().zip(self.y) {
                let (value, (sum, count)) = (
                    column.values(inputs, ends)[row],
                    &mut sums[self.other.map_or(0, place)][place(self.axis)],
                );
                if value.is_finite() && !ends.status[row].has_failed() {
                    (*sum, *count) = (*sum + value, *count + 1);
                } else {
                    self.missing += 1;
                }
            }
        }
        Ok(())
    }
}

impl Picture for CurveSink<'_> {
    fn draw(&mut self, plot: &Plot, format: Format) -> Vec<u8> {
        let (ensemble, mut lines) = (&self.problem.ensemble, Vec::new());
        let axis = &ensemble.axes[self.axis];
        for (sums, (name, _)) in self.sums.iter().zip(self.y) {
            for (line, sums) in sums.iter().enumerate() {
                let x = |k: usize| axis.value((2 * k as u64 + 1) * axis.points() / (2 * sums.len() as u64));
                let mut points: Vec<(f64, f64)> =
                    sums.iter().enumerate().map(|(k, &(sum, count))| (x(k), sum / count as f64)).collect();
                points.sort_by(|a, b| a.0.total_cmp(&b.0));
                let which = self.other.map(|k| {
                    format!("{} = {}", ensemble.axes[k].name, ensemble.axes[k].value(line as u64) as f32)
                });
                let parts: Vec<String> =
                    (self.y.len() > 1).then(|| name.clone()).into_iter().chain(which).collect();
                lines.push(Line { label: parts.join(", "), points });
            }
        }
        let names = self.y.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
        let label = if ensemble.samples.is_some() { format!("mean of {names}") } else { names };
        Lines { lines, note: left_out(self.missing), ..axes(plot, &axis.name, &label) }.draw(format)
    }
}
