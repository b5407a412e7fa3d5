//! One trajectory's path as plain columns, for a page to play.

use super::iterates::Iterates;
use super::mechanism::{self, Pose};
use super::resolution::Tracer;
use super::{Table, notation};
use crate::ensemble::{Chunk, Rerun, Sink};
use crate::error::Result;
use crate::formats::Cells;
use crate::problem::{Named, Problem};
use crate::report::Landmark;

/// A rerun saves at most this many intervals, and this many numbers.
const MAX_INTERVALS: f64 = 200_003.0;
const MAX_NUMBERS: usize = 1 << 21;

pub struct Path {
    /// The trajectory's row of the result table.
    pub results: Vec<(String, serde_json::Value)>,
    /// The state components, each with its label.
    pub names: Vec<(String, serde_json::Value)>,
    /// How many of them are coordinates. Their velocities follow.
    pub coordinates: usize,
    /// The times, each component, and then x and y of each point of the mechanism. Its first point is the origin.
    pub columns: Vec<Vec<f64>>,
    pub rods: Vec<[usize; 2]>,
    /// Whether the rows are a map's iterates, which no line joins.
    pub is_discrete: bool,
    /// What the rows leave out.
    pub caution: Option<String>,
}

pub struct ReplaySink<'p> {
    problem: &'p Problem,
    skeleton: &'p [Landmark],
    show: &'p (dyn Fn(Path) -> Result<()> + Sync),
    rerun: Option<Rerun>,
    /// Those of the first rows, since a rerun may be shortened. `None` until those have come.
    results: Option<Vec<(String, serde_json::Value)>>,
    /// What a rerun of a map leaves out.
    cut: Option<String>,
}

fn results(problem: &Problem, chunk: &Chunk) -> Vec<(String, serde_json::Value)> {
    let values = Table::Ends.cells(problem, chunk, 0..1).into_iter().map(|cells| match cells {
        Cells::Whole(numbers) => numbers[0].into(),
        Cells::Real(numbers) => numbers[0].into(),
        Cells::Label(codes, words) => words[codes[0] as usize].clone().into(),
    });
    Table::Ends.header(problem).into_iter().zip(values).collect()
}

impl<'p> ReplaySink<'p> {
    pub fn new(
        problem: &'p Problem,
        skeleton: &'p [Landmark],
        show: &'p (dyn Fn(Path) -> Result<()> + Sync),
    ) -> Self {
        Self { problem, skeleton, show, rerun: None, results: None, cut: None }
    }

    /// The columns of the mechanism's points, and its rods.
    fn mechanism(&self, times: &[f64], values: &[Vec<f64>]) -> (Vec<Vec<f64>>, Vec<[usize; 2]>) {
        let placed =
            (0..times.len()).filter_map(|row| Some((row, mechanism::pose(times[row], values, row)?)));
        let (rows, poses): (Vec<usize>, Vec<Pose>) = placed.unzip();
        if self.skeleton.is_empty() || poses.is_empty() {
            return Default::default();
        }
        let mut columns = vec![vec![f64::NAN; times.len()]; 2 * (1 + self.skeleton.len())];
        for (row, points) in rows.into_iter().zip(mechanism::projected(&poses)) {
            for (column, value) in columns.iter_mut().zip(points.into_iter().flat_map(<[f64; 2]>::from)) {
                column[row] = value;
            }
        }
        (columns, mechanism::rods(self.skeleton, &poses))
    }
}

impl Sink for ReplaySink<'_> {
    fn accept(&mut self, chunk: &Chunk) -> Result<()> {
        let problem = self.problem;
        let layout = problem.ode.layout();
        let names: Vec<String> = problem.state_names().into_iter().take(layout.own().len()).collect();
        let mut traced = Named::all("", &problem.ode.components()[..names.len()]);
        traced.extend(mechanism::coordinates(self.skeleton));
        let mut tracer = Tracer::new(problem, &traced);
        let mut trace = tracer.along(chunk, 0);
        let is_first = self.results.is_none();
        let mut caution = None;
        if problem.is_map() {
            let mut iterates = Iterates::new(problem, 1);
            iterates.note(problem, chunk, 0);
            if is_first {
                self.rerun = iterates.rerun();
                self.cut = self.rerun.as_ref().and(iterates.caption());
            }
            caution = if self.rerun.is_some() {
                Some("some iterates are left out".to_owned())
            } else {
                self.cut.clone()
            };
        } else if !tracer.resolves(chunk, 0, &trace) {
            let most = MAX_INTERVALS.min((MAX_NUMBERS / (1 + traced.len().max(layout.len()))) as f64);
            let wanted =
                tracer.need(chunk, 0, &trace).rerun(problem, chunk.inputs.indices.clone(), f64::INFINITY);
            // The fraction keeps the rows out of step with a round frequency.
            let intervals = wanted.intervals.min(most + wanted.intervals.fract());
            if is_first && intervals > trace.times.len() as f64 {
                self.rerun = Some(Rerun { intervals, ..wanted });
            }
            if chunk.ends.steps[0] > trace.times.len() as f64 {
                caution =
                    Some("there are more steps than rows, so the lines may miss fast motion".to_owned());
            }
        }
        let has_whole_run = is_first || self.cut.is_none();
        if has_whole_run
            && !chunk.ends.status[0].has_failed()
            && trace.times.last() != Some(&chunk.ends.time[0])
        {
            tracer.add_end(chunk, 0, &mut trace);
        }

        let (points, rods) = self.mechanism(&trace.times, &trace.values.split_off(names.len()));
        let labelled = |name: String| {
            let label = serde_json::json!(notation::column(&name).spans());
            (name, label)
        };
        (self.show)(Path {
            results: self.results.get_or_insert_with(|| results(problem, chunk)).clone(),
            names: names.into_iter().map(labelled).collect(),
            coordinates: layout.coordinates().len(),
            columns: [vec![trace.times], trace.values, points].concat(),
            rods,
            is_discrete: problem.is_map(),
            caution,
        })
    }

    fn rerun(&mut self) -> Option<Rerun> {
        self.rerun.take()
    }
}
