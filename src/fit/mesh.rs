//! The recordings as multiple shooting sees them: rows of observations, shared out among segments that each begin at a node.

use std::ops::Range;
use std::sync::Arc;

use super::sensors::Profiles;
use super::windows::{self, Node};
use crate::measurements::Series;

/// The search sees a column's mean in each of this many parts of a segment.
const COARSE_ROWS: usize = 6;
/// It sees at most this many segments, in blocks of this many.
const SEARCHED_SEGMENTS: usize = 48;
const BLOCK: usize = 8;

#[derive(Clone)]
pub struct Segment {
    /// The position in [`Mesh::nodes`] of the node that it starts from.
    pub node: usize,
    pub recording: usize,
    /// Whether it starts the recording, so that `[initial]` holds.
    pub is_first: bool,
    /// Whether it should end where the next in its list starts.
    pub is_linked: bool,
    pub span: [f64; 2],
    /// Its rows of the [`Samples`].
    pub rows: Range<usize>,
}

/// The rows of all recordings, one after another.
pub struct Samples {
    pub times: Arc<[f64]>,
    /// Row by row, for each sensor: the mean of some observations, and how many those are.
    pub cells: Vec<(f64, u32)>,
}

/// Samples, with segments that cover them.
pub struct Grid {
    pub samples: Samples,
    /// One for each node. Those that a gap follows are not linked, and end at their last row.
    pub segments: Vec<Segment>,
}

pub struct Mesh {
    pub nodes: Vec<Node>,
    /// Every row.
    pub fine: Grid,
    /// A few means in each segment.
    pub coarse: Grid,
}

#[derive(Default)]
struct GridBuilder {
    times: Vec<f64>,
    cells: Vec<(f64, u32)>,
    segments: Vec<Segment>,
}

impl GridBuilder {
    fn add_rows(&mut self, series: &Series, segment: &Segment) {
        let first = self.times.len();
        for row in segment.rows.clone() {
            self.times.push(series.times[row]);
            self.cells
                .extend(series.values.iter().map(|values| (values[row], u32::from(!values[row].is_nan()))));
        }
        self.segments.push(Segment { rows: first..self.times.len(), ..segment.clone() });
    }

    /// Each sensor's observations are averaged with their own times, since sensors may miss different rows.
    fn add_means(&mut self, series: &Series, segment: &Segment) {
        let sensors = series.values.len();
        let [start, end] = segment.span;
        let part_of = |row: usize| {
            (COARSE_ROWS as f64 * (series.times[row] - start) / (end - start)).min(COARSE_ROWS as f64 - 1.0)
                as usize
        };
        let mut means: Vec<(f64, usize, (f64, u32))> = Vec::new();
        for (sensor, values) in series.values.iter().enumerate() {
            let present: Vec<usize> = segment.rows.clone().filter(|&row| !values[row].is_nan()).collect();
            for part in present.chunk_by(|&a, &b| part_of(a) == part_of(b)) {
                let count = part.len() as f64;
                let time = start + part.iter().map(|&row| series.times[row] - start).sum::<f64>() / count;
                let value = part.iter().map(|&row| values[row]).sum::<f64>() / count;
                means.push((time.min(end), sensor, (value, part.len() as u32)));
            }
        }
        means.sort_by(|a, b| a.0.total_cmp(&b.0));
        let first = self.times.len();
        for row in means.chunk_by(|a, b| a.0 == b.0) {
            self.times.push(row[0].0);
            let first_cell = self.cells.len();
            self.cells.resize(first_cell + sensors, (f64::NAN, 0));
            for &(_, sensor, cell) in row {
                self.cells[first_cell + sensor] = cell;
            }
        }
        self.segments.push(Segment { rows: first..self.times.len(), ..segment.clone() });
    }

    fn finish(self) -> Grid {
        Grid { samples: Samples { times: self.times.into(), cells: self.cells }, segments: self.segments }
    }
}

impl Mesh {
    /// Its segments resolve what the columns show, and any oscillation of this period.
    pub fn new(profiles: &Profiles, period: f64) -> Self {
        let mut all_nodes = Vec::new();
        let mut fine = GridBuilder::default();
        let mut coarse = GridBuilder::default();
        for (recording, series) in profiles.unwrapped.iter().enumerate() {
            let nodes = windows::nodes(series, &profiles.sensors, period);
            let first_row = |node: &Node| series.times.partition_point(|&time| time < node.time);
            for (k, node) in nodes.iter().enumerate() {
                let next = nodes.get(k + 1);
                let rows = first_row(node)..next.map_or(series.times.len(), first_row);
                let linked = next.filter(|next| !next.follows_gap);
                let end = linked.map_or_else(|| series.times[rows.end - 1], |next| next.time);
                let segment = Segment {
                    node: all_nodes.len() + k,
                    recording,
                    is_first: k == 0,
                    is_linked: linked.is_some(),
                    span: [node.time, end],
                    rows,
                };
                fine.add_rows(series, &segment);
                coarse.add_means(series, &segment);
            }
            all_nodes.extend(nodes);
        }
        Self { nodes: all_nodes, fine: fine.finish(), coarse: coarse.finish() }
    }

    /// The length of a typical segment.
    pub fn typical_length(&self) -> f64 {
        let mut lengths: Vec<f64> = self.fine.segments.iter().map(Segment::length).collect();
        lengths.sort_by(f64::total_cmp);
        lengths[lengths.len() / 2]
    }
}

impl Segment {
    pub fn length(&self) -> f64 {
        self.span[1] - self.span[0]
    }
}

/// Some consecutive segments, of which the last leads nowhere.
pub fn cut_off(segments: &[Segment]) -> Vec<Segment> {
    let mut segments = segments.to_vec();
    if let Some(last) = segments.last_mut() {
        last.is_linked = false;
    }
    segments
}

/// Blocks of segments from all over the recordings, or all the segments if they are few.
pub fn searched(segments: &[Segment]) -> Vec<Segment> {
    let blocks = SEARCHED_SEGMENTS / BLOCK;
    if segments.len() <= SEARCHED_SEGMENTS {
        return segments.to_vec();
    }
    let firsts = (0..blocks).map(|block| block * segments.len() / blocks);
    firsts.flat_map(|first| cut_off(&segments[first..first + BLOCK])).collect()
}

/// The same segments, linked across every gap and cut within a recording.
pub fn joined(segments: &[Segment]) -> Vec<Segment> {
    let mut joined = segments.to_vec();
    for (segment, next) in joined.iter_mut().zip(&segments[1..]) {
        if !next.is_first {
            segment.is_linked = true;
            segment.span[1] = next.span[0];
        }
    }
    joined
}

/// One segment in place of all those of each recording.
pub fn merged(segments: &[Segment]) -> Vec<Segment> {
    let merge = |run: &[Segment]| {
        let first = &run[0];
        let last = &run[run.len() - 1];
        Segment {
            is_linked: false,
            span: [first.span[0], last.span[1]],
            rows: first.rows.start..last.rows.end,
            ..first.clone()
        }
    };
    segments.chunk_by(|a, b| a.recording == b.recording).map(merge).collect()
}
