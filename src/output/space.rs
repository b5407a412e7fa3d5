//! Gathers three expressions along some trajectories' paths, to be drawn in space.

use super::brief::Brief;
use super::figure::{Figure, Ground, Label, Line, Space};
use super::iterates::Iterates;
use super::resolution::{Refinement, Tracer, range};
use super::{Picture, Sample, notation};
use crate::ensemble::{Chunk, Rerun, Sink};
use crate::error::Result;
use crate::report::SpacePlot;

/// The curves share this many points.
const MAX_POINTS: usize = 1_000_000;
/// A point is left out if it is this near to the last, as a share of the curve's extent.
const NEAR: f64 = 2e-3;

pub struct SpaceSink<'p> {
    brief: Brief<'p>,
    plot: &'p SpacePlot,
    curves: Vec<(Label, Vec<[f64; 3]>)>,
    is_cut_short: bool,
    refinement: Refinement,
    /// For a map, in place of the refinement.
    iterates: Option<Iterates>,
}

impl<'p> SpaceSink<'p> {
    pub fn new(brief: Brief<'p>, plot: &'p SpacePlot) -> Self {
        let iterates =
            brief.problem.is_map().then(|| Iterates::new(brief.problem, Sample::Paths.drawn_of(brief)));
        Self {
            brief,
            plot,
            curves: Vec::new(),
            is_cut_short: false,
            refinement: Refinement::default(),
            iterates,
        }
    }
}

impl Sink for SpaceSink<'_> {
    fn accept(&mut self, chunk: &Chunk) -> Result<()> {
        let mut tracer = Tracer::new(self.brief.problem, &self.plot.axes);
        let most = MAX_POINTS / Sample::Paths.drawn_of(self.brief);
        for trajectory in 0..chunk.inputs.len() {
            let trace = tracer.along(chunk, trajectory);
            match &mut self.iterates {
                Some(iterates) => iterates.note(self.brief.problem, chunk, trajectory),
                None => self.refinement.note(&mut tracer, chunk, trajectory, &trace),
            }
            let first = tracer.first_row_after(chunk, trajectory, &trace, self.plot.after);
            let near = [0, 1, 2].map(|k| NEAR * range(&trace.values[k][first..]));
            let mut points: Vec<[f64; 3]> =
                (first..trace.times.len()).map(|row| [0, 1, 2].map(|k| trace.values[k][row])).collect();
            if self.iterates.is_some() {
                points = points.into_iter().flat_map(|point| [point, [f64::NAN; 3]]).collect();
            }
            points.dedup_by(|point, kept| (0..3).all(|k| (point[k] - kept[k]).abs() <= near[k]));
            self.is_cut_short |= points.len() > most;
            points.truncate(most);
            self.curves.push((self.brief.label_of(chunk.inputs.indices[trajectory]), points));
        }
        Ok(())
    }

    fn rerun(&mut self) -> Option<Rerun> {
        let rerun = match &mut self.iterates {
            Some(iterates) => iterates.rerun()?,
            None => self.refinement.take(self.brief.problem)?,
        };
        self.curves.clear();
        self.is_cut_short = false;
        Some(rerun)
    }
}

impl Picture for SpaceSink<'_> {
    fn draw(&mut self) -> Figure {
        let [x, y, z] = self.plot.axes.each_ref().map(|named| notation::formula(&named.name));
        let mut panel = self.brief.panel(x, y);
        panel.add_notes([
            self.brief.share_drawn(self.curves.len()),
            self.iterates.as_ref().and_then(Iterates::caption),
            self.is_cut_short.then(|| "only the beginning of a long path is drawn".to_owned()),
        ]);
        let (labels, curves): (Vec<Label>, Vec<_>) = std::mem::take(&mut self.curves).into_iter().unzip();
        panel.lines = labels.into_iter().map(|label| Line { label, points: Vec::new() }).collect();
        let [x, y] = panel.axes.each_ref().map(|axis| axis.label.clone());
        let [azimuth, elevation] = self.plot.view;
        let is_equal = panel.is_equal.replace(false).unwrap_or(panel.has_like_axes);
        let labels = [x, y, notation::named(&self.plot.z_naming, z)];
        panel.ground = Ground::Space(Space {
            labels,
            azimuth,
            elevation,
            extents: Space::extents_of(&curves),
            curves,
            is_equal,
        });
        panel.into()
    }
}
