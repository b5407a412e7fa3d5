//! The passes over the ensemble that a run makes: one over all of it, and over samples for some plots.

use crate::ensemble::Selection;
use crate::error::{Error, Result};
use crate::expr::{Binary, Unary};
use crate::problem::{Named, Problem};
use crate::report::{PathPlot, Plot, PlotKind, Report};

/// The most trajectories in a plot of paths; a larger ensemble shows a spread sample.
const MOST_PATHS_DRAWN: usize = 16;
/// The intervals in a path that is saved only because it is to be drawn or replayed.
const DEFAULT_INTERVALS: f64 = 4000.0;
/// The most trajectories behind a band, and the intervals at which they are saved.
const BAND: (usize, f64) = (2000, 200.0);

pub struct Pass {
    /// `None` for the main one.
    pub name: Option<&'static str>,
    pub problem: Problem,
    pub selection: Selection,
}

/// The same problem, with its paths saved.
fn saving(problem: &Problem, intervals: f64) -> Problem {
    let (g, solver) = (&*problem.graph, &problem.solver);
    let duration = g.unary(Unary::Abs, g.sub(solver.until, solver.start));
    let interval = g.binary(Binary::Max, g.div(duration, g.number(intervals)), g.number(f64::MIN_POSITIVE));
    Problem { save_every: problem.save_every.or(Some(interval)), ..problem.clone() }
}

/// The problem as a replay runs it. A map means nothing for one trajectory, so it draws the path.
pub fn replayed(problem: &Problem, mut report: Report, index: u64) -> Result<(Problem, Report)> {
    let last = problem.ensemble.trajectories() - 1;
    if index > last {
        return Err(Error::Input(format!("there is no trajectory {index}: the indices go from 0 to {last}")));
    }
    let problem = saving(problem, DEFAULT_INTERVALS);
    report.sobol.clear();
    report.plots.retain(|plot| matches!(plot.kind, PlotKind::Path(_) | PlotKind::Hits { .. }));
    if report.plots.is_empty() {
        let state = &problem.ode.system().state;
        let named = |&expr: &_| Named { name: problem.graph.name(expr).unwrap_or_default(), expr };
        let y = problem
            .ode
            .own_components()
            .iter()
            .filter(|part| !state.velocities.contains(part))
            .map(named)
            .collect();
        let kind = PlotKind::Path(PathPlot { x: named(&state.time), y });
        report.plots.push(Plot { name: "path".to_owned(), title: None, kind, log: [false; 2] });
    }
    Ok((problem, report))
}

fn has_plot(report: &Report, is_of_kind: fn(&PlotKind) -> bool) -> bool {
    report.plots.iter().any(|plot| is_of_kind(&plot.kind))
}

fn is_small(problem: &Problem) -> bool {
    problem.ensemble.trajectories() <= MOST_PATHS_DRAWN as u64
}

/// Whether the main pass saves paths, given whether tables and pictures are wanted.
pub fn saves_paths(problem: &Problem, report: &Report, tables: bool, pictures: bool) -> bool {
    let is_drawn = is_small(problem) && has_plot(report, |kind| matches!(kind, PlotKind::Path(_)));
    (is_drawn && (tables || pictures)) || (problem.save_every.is_some() && tables)
}

impl Pass {
    pub fn main(problem: &Problem, index: Option<u64>, saves_paths: bool) -> Self {
        let problem = if saves_paths {
            saving(problem, DEFAULT_INTERVALS)
        } else {
            Problem { save_every: None, ..problem.clone() }
        };
        Self { name: None, selection: Selection::new(&problem, index.map(|index| vec![index])), problem }
    }

    fn sample(name: &'static str, problem: Problem, count: usize) -> Self {
        let selection =
            Selection::new(&problem, Some(problem.ensemble.independent_spread(count))).in_few_parts();
        Self { name: Some(name), problem, selection }
    }

    /// For the plots of paths and for the bands, where this main pass does not serve them.
    /// Saving a large ensemble's paths only to draw a few would be wasteful.
    pub fn for_plots(&self, stated: &Problem, report: &Report) -> [Option<Self>; 2] {
        let is_served = self.problem.save_every.is_some() && (is_small(stated) || self.selection.is_listed());
        let paths = has_plot(report, |kind| matches!(kind, PlotKind::Path(_))) && !is_served;
        let bands = has_plot(report, |kind| matches!(kind, PlotKind::Band(_)));
        [
            paths.then(|| Self::sample("paths", saving(stated, DEFAULT_INTERVALS), MOST_PATHS_DRAWN)),
            bands.then(|| {
                Self::sample("bands", saving(&Problem { save_every: None, ..stated.clone() }, BAND.1), BAND.0)
            }),
        ]
    }
}
