//! Gathers where many trajectories are at even times: for a row of stills, or for a film.

use super::brief::Brief;
use super::figure::{
    Cloud, Coloring, Figure, Ground, Label, Panel, Settled, digits_needed, film, rounded, typical_range,
};
use super::resolution::Tracer;
use super::{LeftOut, Picture, notation};
use crate::ensemble::{Chunk, Rerun, Sink};
use crate::error::Result;
use crate::problem::{Named, Status};
use crate::report::{Colormap, Sharing};

const MAX_TRAJECTORIES: usize = 10_000;
/// The frames are this many intervals apart in all, which the stills divide into thirds.
const INTERVALS: usize = 120;
const STILLS: usize = 4;
const FENCE: f64 = 3.0;
const MARGIN: f64 = 0.04;

pub struct SwarmSink<'p> {
    brief: Brief<'p>,
    axes: [&'p Named; 2],
    color: Option<&'p Named>,
    /// Each time, with the place and the shade of each trajectory that has lasted until then.
    frames: Vec<(f64, Vec<[f64; 3]>)>,
    drawn: usize,
    left_out: LeftOut,
}

impl<'p> SwarmSink<'p> {
    pub fn new(brief: Brief<'p>, axes: [&'p Named; 2], color: Option<&'p Named>) -> Self {
        Self { brief, axes, color, frames: Vec::new(), drawn: 0, left_out: LeftOut::default() }
    }

    pub fn rerun_for(brief: Brief) -> Rerun {
        Rerun::new(brief.spread(MAX_TRAJECTORIES), INTERVALS as f64)
    }

    /// With no points, but with limits that hold all the frames.
    fn blank(&self) -> Panel {
        let [x, y] = self.axes.map(|named| notation::formula(&named.name));
        let mut panel = self.brief.panel(x, y);
        let all = || self.frames.iter().flat_map(|(_, points)| points);
        for (side, axis) in panel.axes.iter_mut().enumerate() {
            let typical =
                typical_range(all().map(|point| (axis.spacing.position(point[side]), 1.0)).collect(), FENCE);
            let with_margin = |(low, high): (f64, f64)| {
                let margin = if high > low { MARGIN * (high - low) } else { 0.5 };
                (axis.spacing.value(low - margin), axis.spacing.value(high + margin))
            };
            axis.range = axis.range.or(typical.map(with_margin));
        }
        if let Some(color) = self.color {
            let problem = self.brief.problem;
            let moves = problem.graph.depends_on(&[color.expr], &problem.ode.components());
            let prefix = if moves { "initial " } else { "" };
            panel.shading = self.brief.shading(Label::from(prefix).then(notation::formula(&color.name)));
        }
        panel.add_notes([self.brief.share_drawn(self.drawn)].into_iter().chain(self.left_out.notes()));
        panel
    }

    fn frame(&self, blank: &Panel, position: usize) -> Panel {
        let mut cloud = Cloud::new(&blank.axes, Coloring::of(self.color.map(|_| &blank.shading)));
        let Some((time, points)) = self.frames.get(position) else { return blank.clone() };
        for &[x, y, shade] in points {
            cloud.add(x, y, blank.shading.reduced(shade));
        }
        let times: Vec<f64> = self.frames.iter().map(|&(time, _)| time).collect();
        let title = notation::column("t").then(" = ").then(rounded(*time, digits_needed(&times)));
        Panel { title, ground: Ground::Cloud(cloud), ..blank.clone() }
    }
}

impl Sink for SwarmSink<'_> {
    fn accept(&mut self, chunk: &Chunk) -> Result<()> {
        let mut tracer = Tracer::new(self.brief.problem, self.axes.into_iter().chain(self.color));
        for trajectory in 0..chunk.inputs.len() {
            if chunk.ends.status[trajectory] == Status::Infeasible {
                self.left_out.forbidden += 1;
                continue;
            }
            let trace = tracer.along(chunk, trajectory);
            let shade = trace.values.get(2).and_then(|values| values.first()).copied().unwrap_or(0.0);
            self.drawn += 1;
            for (row, &time) in trace.times.iter().enumerate() {
                if row == self.frames.len() {
                    self.frames.push((time, Vec::new()));
                }
                let point = [trace.values[0][row], trace.values[1][row], shade];
                self.frames[row].1.extend(point.iter().all(|value| value.is_finite()).then_some(point));
            }
        }
        Ok(())
    }
}

impl Picture for SwarmSink<'_> {
    fn draw(&mut self) -> Figure {
        let blank = self.blank();
        let last = self.frames.len().saturating_sub(1);
        let panels = (0..STILLS).map(|k| self.frame(&blank, k * last / (STILLS - 1))).collect();
        Figure { panels, columns: 2, sharing: Sharing::All, has_letters: true, ..Figure::default() }
    }

    fn film(&mut self, finish: &dyn Fn(Figure) -> Settled) -> Vec<u8> {
        let mut blank = self.blank();
        // Trajectories that end must not move the scale of those that go on.
        let shades = self.frames.iter().take(1).flat_map(|(_, points)| points).map(|point| (point[2], 1.0));
        let range = typical_range(shades.collect(), FENCE)
            .filter(|&(low, high)| low < high && (low > 0.0 || !blank.shading.log));
        if blank.shading.colormap != Colormap::Cyclic {
            blank.shading.range = blank.shading.range.or(range);
        }
        film(self.frames.len().max(1), |position| finish(self.frame(&blank, position).into()).without_notes())
    }
}
