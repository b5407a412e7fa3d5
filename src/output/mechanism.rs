//! Gathers where a mechanism's points are along one path, to animate it.

use super::figure::Animation;
use super::resolution::{Refinement, Tracer};
use crate::ensemble::{Chunk, Rerun, Sink};
use crate::error::{Error, Result};
use crate::problem::{Named, Problem};
use crate::report::Landmark;

/// Frames a unit of time, which plays a study in seconds at its own speed; and the least and the most.
const FRAMES: (f64, usize, usize) = (25.0, 50, 400);
/// A rerun saves no more rows than this, which is over 300 for each frame.
const MAX_INTERVALS: f64 = 130_003.0;

pub struct MechanismSink<'p> {
    problem: &'p Problem,
    skeleton: &'p [Landmark],
    rows: Vec<Pose>,
    refinement: Refinement,
}

/// A time, and the origin followed by the skeleton's points.
pub type Pose = (f64, Vec<[f64; 3]>);

/// The three coordinates of each point in turn.
pub fn coordinates(skeleton: &[Landmark]) -> Vec<Named> {
    skeleton.iter().flat_map(|point| Named::all("", &point.position)).collect()
}

/// `None` if a point has no place. `values` are those of the [`coordinates`] at each row.
pub fn pose(time: f64, values: &[Vec<f64>], row: usize) -> Option<Pose> {
    let mut all = vec![0.0; 3];
    all.extend(values.iter().map(|part| part[row]));
    all.iter().all(|value| value.is_finite()).then(|| (time, all.as_chunks().0.to_vec()))
}

/// A study names no rods, so a point is joined to the latest earlier one that it keeps its distance from.
pub fn rods(skeleton: &[Landmark], rows: &[Pose]) -> Vec<[usize; 2]> {
    let is_rigid = |a: usize, b: usize| {
        let lengths = || {
            rows.iter().map(|(_, points)| (0..3).map(|i| (points[a][i] - points[b][i]).powi(2)).sum::<f64>())
        };
        lengths().fold(f64::INFINITY, f64::min) > 0.998 * lengths().fold(0.0, f64::max)
    };
    let rod = |(k, point): (usize, &Landmark)| {
        let parent = point.parent.map(|parent| parent + 1);
        Some([parent.or_else(|| (0..=k).rfind(|&other| is_rigid(other, k + 1)))?, k + 1])
    };
    skeleton.iter().enumerate().filter_map(rod).collect()
}

/// Each row's points in the plane of the picture.
pub fn projected(rows: &[Pose]) -> Vec<Vec<(f64, f64)>> {
    let is_flat = |axis: usize| rows.iter().flat_map(|(_, points)| points).all(|point| point[axis] == 0.0);
    // In space, z is up, and the view is from a little above and to one side.
    let view = if is_flat(2) {
        [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]
    } else if is_flat(1) {
        [[1.0, 0.0, 0.0], [0.0, 0.0, 1.0]]
    } else {
        [[0.866, 0.5, 0.0], [-0.171, 0.296, 0.94]]
    };
    let project = |point: &[f64; 3]| view.map(|axis| (0..3).map(|i| axis[i] * point[i]).sum::<f64>()).into();
    rows.iter().map(|(_, points)| points.iter().map(project).collect()).collect()
}

impl<'p> MechanismSink<'p> {
    pub fn new(problem: &'p Problem, skeleton: &'p [Landmark]) -> Result<Self> {
        if skeleton.is_empty() {
            return Err(Error::Input(
                "an animation shows particles, bodies or links, and the study has none with a position"
                    .to_owned(),
            ));
        }
        Ok(Self { problem, skeleton, rows: Vec::new(), refinement: Refinement::default() })
    }

    pub fn gif(&self) -> Vec<u8> {
        let span =
            self.rows.first().zip(self.rows.last()).map_or(0.0, |(first, last)| (last.0 - first.0).abs());
        let count = ((FRAMES.0 * span) as usize).clamp(FRAMES.1, FRAMES.2).min(self.rows.len());
        let frame = |k: usize| {
            let row = k * (self.rows.len() - 1) / (count - 1).max(1);
            let (time, _) = self.rows[row];
            (format!("t = {}", format!("{time:.3e}").parse().unwrap_or(time)), row)
        };
        let frames = (0..count).map(frame).collect();
        Animation { rows: projected(&self.rows), frames, rods: rods(self.skeleton, &self.rows) }.gif()
    }
}

impl Sink for MechanismSink<'_> {
    fn accept(&mut self, chunk: &Chunk) -> Result<()> {
        let mut tracer = Tracer::new(self.problem, &coordinates(self.skeleton));
        let trace = tracer.along(chunk, 0);
        self.refinement.note(&mut tracer, chunk, 0, &trace);
        self.rows
            .extend(trace.times.iter().enumerate().filter_map(|(row, &time)| pose(time, &trace.values, row)));
        Ok(())
    }

    fn rerun(&mut self) -> Option<Rerun> {
        let rerun = self.refinement.take(self.problem)?;
        if self.rows.len() as f64 >= MAX_INTERVALS {
            return None;
        }
        self.rows.clear();
        Some(Rerun { intervals: rerun.intervals.min(MAX_INTERVALS), ..rerun })
    }
}
