//! Gathers an expression along many paths that were saved at the same times, for its percentiles.
//!
//! If those times are too far apart, a few trajectories are run again as probes, with very many rows. The probes show
//! how often all must be saved, and where the expression is so fast that only its envelope can be drawn.

use super::brief::Brief;
use super::figure::{Figure, Fill, Line, PALETTE, Panel, extent};
use super::resolution::{Need, TOLERANCE, Tracer, range};
use super::{LeftOut, Picture, notation};
use crate::ensemble::{Chunk, Rerun, Sink};
use crate::error::Result;
use crate::problem::Named;

const PERCENTS: [u8; 7] = [1, 5, 25, 50, 75, 95, 99];
const MEDIAN: usize = 3;
/// The most times at which every trajectory's value is held: 64 MB for 2,000 trajectories.
const MAX_TIMES: usize = 4096;
/// Trajectories that all end early may have more intervals than that in the whole run.
const MAX_INTERVALS: f64 = 16_384.0;
/// The plot is cut into this many buckets of about six pixels. One that holds a whole period shows only its envelope.
const BUCKETS: usize = 160;
/// How many intervals are tried for the one that shows an envelope best.
const CANDIDATES: usize = 32;

/// A trajectory that is in the band.
struct Member {
    index: u64,
    /// How many were saved of it, which tells how long it lasted.
    rows: usize,
    steps: f64,
    is_resolved: bool,
}

enum Stage {
    /// The rows that the run saved for bands are coming in.
    Saved,
    Probing {
        rerun: Rerun,
        probes: Vec<Vec<f64>>,
    },
    Final,
}

pub struct BandSink<'p> {
    brief: Brief<'p>,
    y: &'p Named,
    /// Each time, with the finite values there.
    times: Vec<(f64, Vec<f64>)>,
    members: Vec<Member>,
    left_out: LeftOut,
    stage: Stage,
    need: Need,
    /// For each bucket of times, whether to draw the envelope.
    is_fast: Vec<bool>,
    /// The times in a bucket.
    bucket: usize,
}

/// Whether lines through every `stride`th value miss none by more than `allowed`.
fn follows(values: &[f64], stride: usize, allowed: f64) -> bool {
    let covered = values.len().saturating_sub(1) / stride * stride;
    !values[..covered].iter().enumerate().any(|(k, value)| {
        let before = k - k % stride;
        let share = (k - before) as f64 / stride as f64;
        (values[before] + share * (values[before + stride] - values[before]) - value).abs() > allowed
    })
}

/// Whether the values rise and fall, by more than `allowed`, through more than a period. One hump travels at most twice its range.
fn oscillates(values: &[f64], allowed: f64) -> bool {
    let travel: f64 = values.windows(2).map(|pair| (pair[1] - pair[0]).abs()).sum();
    range(values) > allowed && travel > 2.1 * range(values)
}

/// The share of the buckets' ranges that is lost by taking only every `stride`th value.
fn envelope_loss(values: &[f64], stride: usize, bucket: usize) -> f64 {
    let mut whole = 0.0;
    let mut kept = 0.0;
    for bucket in values.chunks(bucket) {
        whole += range(bucket);
        kept += extent(bucket.iter().copied().step_by(stride)).map_or(0.0, |(low, high)| high - low);
    }
    if whole > 0.0 { 1.0 - kept / whole } else { 0.0 }
}

/// Between neighbours, as NumPy has it.
fn percentile(sorted: &[f64], percent: u8) -> f64 {
    let position = f64::from(percent) / 100.0 * (sorted.len() - 1) as f64;
    let below = sorted[position as usize];
    let above = sorted[position.ceil() as usize];
    (1.0 - position.fract()) * below + position.fract() * above
}

/// At each time that has a value.
fn percentiles(times: &[(f64, Vec<f64>)], percent: u8) -> impl Iterator<Item = (f64, f64)> {
    let valued = times.iter().filter(|(_, sorted)| !sorted.is_empty());
    valued.map(move |(time, sorted)| (*time, percentile(sorted, percent)))
}

impl<'p> BandSink<'p> {
    pub fn new(brief: Brief<'p>, y: &'p Named) -> Self {
        Self {
            brief,
            y,
            times: Vec::new(),
            members: Vec::new(),
            left_out: LeftOut::default(),
            stage: Stage::Saved,
            need: Need::default(),
            is_fast: Vec::new(),
            bucket: 1,
        }
    }

    /// The longest, and of those that are not resolved the first, the middle one and the one with most steps.
    fn probes(&self) -> Option<Rerun> {
        let unresolved: Vec<&Member> = self.members.iter().filter(|member| !member.is_resolved).collect();
        let busiest = unresolved.iter().max_by(|a, b| a.steps.total_cmp(&b.steps))?;
        let longest = self.members.iter().max_by_key(|member| member.rows)?;
        let chosen = [longest, busiest, unresolved[0], unresolved[unresolved.len() / 2]];
        let mut indices: Vec<u64> = chosen.iter().map(|member| member.index).collect();
        indices.sort_unstable();
        indices.dedup();
        Some(self.need.rerun(self.brief.problem, indices, MAX_INTERVALS))
    }

    /// How many of the probes' intervals to make into one of the band's. `None` if the saved rows will do.
    fn stride(&self, intervals: f64, probes: &[Vec<f64>], allowed: f64) -> Option<usize> {
        let rows = probes.iter().map(Vec::len).max()?;
        let least = rows.div_ceil(MAX_TIMES).max((intervals / MAX_INTERVALS).ceil() as usize);
        let saved = rows / self.times.len().saturating_sub(1).max(1);
        let mut stride = saved.min(rows / BUCKETS);
        while stride > least {
            if probes.iter().all(|values| follows(values, stride, allowed)) {
                return (stride < saved).then_some(stride);
            }
            stride /= 2;
        }
        // Times that keep step with the motion see only some of its phases.
        let bucket = rows.div_ceil(BUCKETS).max(1);
        let loss = |stride| probes.iter().map(|values| envelope_loss(values, stride, bucket)).sum::<f64>();
        let mut candidates: Vec<usize> =
            (0..CANDIDATES).map(|k| least + k * least / (4 * CANDIDATES)).collect();
        candidates.dedup();
        let losses = candidates.into_iter().map(|stride| (stride, loss(stride)));
        losses.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(stride, _)| stride)
    }

    fn find_fast_buckets(&mut self, probes: &[Vec<f64>], stride: usize, allowed: f64) {
        let rows = probes.iter().map(Vec::len).max().unwrap_or(0);
        self.bucket = rows.div_ceil(stride * BUCKETS).max(1);
        self.is_fast = vec![false; BUCKETS];
        for values in probes {
            for (is_fast, bucket) in self.is_fast.iter_mut().zip(values.chunks(self.bucket * stride)) {
                *is_fast |= oscillates(bucket, allowed);
            }
        }
    }

    /// A curve for each of `PERCENTS`. In a fast bucket, one below the median is at its least and one above at its
    /// greatest, and the median goes to and fro between its own extremes.
    fn curves(&mut self) -> [Vec<(f64, f64)>; 7] {
        let mut curves: [Vec<(f64, f64)>; 7] = Default::default();
        for (_, values) in &mut self.times {
            values.sort_unstable_by(f64::total_cmp);
        }
        let count = self.times.len();
        for (number, bucket) in self.times.chunks(self.bucket).enumerate() {
            // The last bucket may be too short to hold a period, so it looks back into the one before.
            let is_short = bucket.len() < self.bucket && number > 0;
            let window = if is_short { &self.times[count - self.bucket..] } else { bucket };
            let is_fast = self.is_fast.get(number - usize::from(is_short)) == Some(&true);
            for (rank, curve) in curves.iter_mut().enumerate() {
                let points = percentiles(bucket, PERCENTS[rank]);
                let extremes = extent(percentiles(window, PERCENTS[rank]).map(|(_, value)| value));
                let Some((low, high)) = extremes.filter(|_| is_fast) else {
                    curve.extend(points);
                    continue;
                };
                for (time, _) in points {
                    if rank <= MEDIAN {
                        curve.push((time, low));
                    }
                    if rank >= MEDIAN {
                        curve.push((time, high));
                    }
                }
            }
        }
        curves
    }
}

impl Sink for BandSink<'_> {
    fn accept(&mut self, chunk: &Chunk) -> Result<()> {
        let mut tracer = Tracer::new(self.brief.problem, [self.y]);
        for (trajectory, status) in chunk.ends.status.iter().enumerate() {
            if status.has_failed() {
                if matches!(self.stage, Stage::Saved) {
                    self.left_out.add_failure(*status);
                }
                continue;
            }
            let mut trace = tracer.along(chunk, trajectory);
            match &mut self.stage {
                Stage::Saved => {
                    // A map has no curve between its iterates to resolve.
                    let is_resolved =
                        self.brief.problem.is_map() || tracer.resolves(chunk, trajectory, &trace);
                    self.need.add(tracer.need(chunk, trajectory, &trace));
                    self.members.push(Member {
                        index: chunk.inputs.indices[trajectory],
                        rows: trace.times.len(),
                        steps: chunk.ends.steps[trajectory],
                        is_resolved,
                    });
                }
                Stage::Probing { probes, .. } => {
                    probes.append(&mut trace.values);
                    continue;
                }
                Stage::Final => {}
            }
            for (k, (&time, &value)) in trace.times.iter().zip(&trace.values[0]).enumerate() {
                if k == self.times.len() {
                    self.times.push((time, Vec::with_capacity(self.members.len())));
                }
                if value.is_finite() {
                    self.times[k].1.push(value);
                }
            }
        }
        Ok(())
    }

    fn rerun(&mut self) -> Option<Rerun> {
        match std::mem::replace(&mut self.stage, Stage::Final) {
            Stage::Saved => {
                let rerun = self.probes()?;
                self.stage = Stage::Probing { rerun: rerun.clone(), probes: Vec::new() };
                Some(rerun)
            }
            Stage::Probing { rerun, probes } => {
                let allowed = 2.0 * TOLERANCE * range(&probes.concat());
                let stride = self.stride(rerun.intervals, &probes, allowed)?;
                self.find_fast_buckets(&probes, stride, allowed);
                self.times.clear();
                let indices = self.members.iter().map(|member| member.index).collect();
                Some(Rerun { indices, intervals: rerun.intervals / stride as f64, ..rerun })
            }
            Stage::Final => None,
        }
    }
}

impl Picture for BandSink<'_> {
    fn draw(&mut self) -> Figure {
        let mut curves = self.curves();
        // On a logarithmic scale, a band that reaches zero goes to the bottom of the picture.
        let values = curves.iter().flatten().map(|&(_, value)| value);
        let floor = values
            .filter(|&value| value > 0.0 && self.brief.plan.axes[1].log)
            .reduce(f64::min)
            .unwrap_or(f64::NEG_INFINITY);
        let mut fills = Vec::new();
        for (rank, color) in [[222, 235, 247], [189, 215, 238], [130, 180, 220]].into_iter().enumerate() {
            let upper = &curves[PERCENTS.len() - 1 - rank];
            let outline = curves[rank].iter().chain(upper.iter().rev()).map(|&(t, y)| (t, y.max(floor)));
            let label = format!("{}% to {}%", PERCENTS[rank], 100 - PERCENTS[rank]);
            fills.push(Fill { label: label.into(), color, polygons: vec![outline.collect()], line: None });
        }
        let lines = vec![Line { label: "median".into(), points: std::mem::take(&mut curves[MEDIAN]) }];
        let all = self.brief.trajectories();
        let drawn = format!("{} of {all} trajectories, each until it ends", self.members.len());
        let envelopes =
            self.is_fast.contains(&true).then(|| "envelopes where the motion is too fast".to_owned());
        let blank = self.brief.panel(notation::column("t"), notation::formula(&self.y.name));
        let mut panel = Panel { lines, fills, ink: Some(PALETTE[0]), ..blank };
        panel.add_notes([Some(drawn)].into_iter().chain(self.left_out.notes()).chain([envelopes]));
        panel.into()
    }
}
