//! Joins everything: a study, a device and some file names go in; files and a summary come out.

mod derivation;
mod outputs;
mod summary;

use std::path::PathBuf;
use std::time::Instant;

pub use derivation::{Format, derivation};
pub use summary::{Seconds, Summary};

use crate::analysis::Tally;
use crate::backend::Progress;
use crate::backend::gpu::{self, ExactOperations, Gpu};
use crate::ensemble::{self, Device, DeviceChoice, Engine, Sink, Tamper};
use crate::error::{Error, Result};
use crate::expr::{Binary, Unary};
use crate::lower::lower;
use crate::precision::Precision;
use crate::problem::{Named, PathPlot, Plot, PlotKind, Problem};
use crate::study::{Study, precision_warnings};
use outputs::{Outputs, has_extension};

/// The most trajectories in a plot of paths; a larger ensemble shows a spread sample.
const MOST_PATHS_DRAWN: usize = 16;
/// The intervals in a path that is saved only because it is to be drawn or replayed.
const DEFAULT_INTERVALS: f64 = 4000.0;

pub struct Request<'a> {
    pub device: DeviceChoice,
    /// With none, a run writes its summary and plots to the current folder.
    pub outputs: Vec<PathBuf>,
    /// Replays this one trajectory instead of running all.
    pub index: Option<u64>,
    pub progress: Progress<'a>,
    pub tamper: Option<Tamper>,
}

/// The same problem, with its paths saved.
fn saving(problem: &Problem) -> Problem {
    let (g, solver) = (&*problem.graph, &problem.solver);
    let duration = g.unary(Unary::Abs, g.sub(solver.until, solver.start));
    let interval =
        g.binary(Binary::Max, g.div(duration, g.number(DEFAULT_INTERVALS)), g.number(f64::MIN_POSITIVE));
    Problem { save_every: problem.save_every.or(Some(interval)), ..problem.clone() }
}

/// The problem as a replay runs it. A map means nothing for one trajectory, so it draws the path.
fn replayed(problem: &Problem, index: u64) -> Result<Problem> {
    let last = problem.ensemble.trajectories() - 1;
    if index > last {
        return Err(Error::Input(format!("there is no trajectory {index}: the indices go from 0 to {last}")));
    }
    let mut problem = saving(problem);
    problem.plots.retain(|plot| matches!(plot.kind, PlotKind::Path(_)));
    if problem.plots.is_empty() {
        let state = &problem.system.state;
        let named = |&expr: &_| Named { name: problem.graph.name(expr).unwrap_or_default(), expr };
        let plot = PathPlot {
            x: named(&state.time),
            y: state.coordinates.iter().chain(&state.first_order).map(named).collect(),
        };
        problem.plots.push(Plot { name: "path".to_owned(), title: None, kind: PlotKind::Path(plot) });
    }
    Ok(problem)
}

fn default_outputs(
    study: &Study,
    problem: &mut Problem,
    index: Option<u64>,
    warnings: &mut Vec<String>,
) -> Vec<PathBuf> {
    // Nobody asked for a picture by name, so one that cannot be drawn need not stop the run.
    problem.plots.retain(|plot| match &plot.kind {
        PlotKind::Map(map) => {
            map.axes.as_ref().map_err(|why| warnings.push(format!("a plot is left out. {why}"))).is_ok()
        }
        PlotKind::Path(_) => true,
    });
    let stem = index.map_or(study.name.clone(), |index| format!("{}-{index}", study.name));
    let wanted = [("json", true), ("csv", index.is_some()), ("png", !problem.plots.is_empty())];
    wanted
        .into_iter()
        .filter(|(_, wanted)| *wanted)
        .map(|(extension, _)| format!("{stem}.{extension}").into())
        .collect()
}

pub fn run(study: &Study, request: Request) -> Result<(Summary, Vec<PathBuf>)> {
    let mut problem =
        request.index.map_or(Ok(study.problem.clone()), |index| replayed(&study.problem, index))?;
    let mut warnings = study.warnings.clone();
    let wanted = if request.outputs.is_empty() {
        default_outputs(study, &mut problem, request.index, &mut warnings)
    } else {
        request.outputs
    };
    let asks_for = |extension| wanted.iter().any(|path| has_extension(path, extension));
    let has_path_plot = problem.plots.iter().any(|plot| matches!(plot.kind, PlotKind::Path(_)));
    // Saving a large ensemble's paths only to draw a few would be wasteful, so those get a run of their own.
    let is_small = request.index.is_some() || problem.ensemble.trajectories() <= MOST_PATHS_DRAWN as u64;
    let drawn = (has_path_plot && asks_for("png") && !is_small).then(|| saving(&problem));
    if has_path_plot && is_small && (asks_for("png") || asks_for("csv")) {
        problem = saving(&problem);
    } else if !asks_for("csv") {
        problem.save_every = None;
    }

    let mut outputs = Outputs::open(&problem, &wanted, study.path.as_deref())?;
    let device = Device::select(&request.device, problem.solver.precision)?;
    let mut engine = Engine::new(&problem, &device, request.tamper)?;
    warnings.extend(precision_warnings(&problem, engine.precision));
    let mut tally = Tally::new(&problem);
    let [mut sinks, mut path_sinks] = outputs.sinks();
    sinks.push(&mut tally as &mut dyn Sink);
    if drawn.is_none() {
        sinks.append(&mut path_sinks);
    }
    let only = request.index.map(|index| [index]);
    let mut outcome = ensemble::run(
        &problem,
        &mut engine,
        only.as_ref().map(|only| &only[..]),
        &mut sinks,
        request.progress,
    )?;
    let writing = Instant::now();
    if let Some(drawn) = &drawn {
        let (sample, total) = (drawn.ensemble.spread(MOST_PATHS_DRAWN), drawn.ensemble.trajectories() as f64);
        let mut engine = Engine::new(drawn, &device, request.tamper)?;
        let paths = ensemble::run(drawn, &mut engine, Some(&sample), &mut path_sinks, &|_| {
            (request.progress)(total)
        })?;
        outcome.check.disagreement = outcome.check.disagreement.or(paths.check.disagreement);
    }

    let seconds = Seconds {
        derive: engine.derive_seconds,
        compile: engine.compile_seconds,
        integrate: outcome.integrate_seconds,
        check: outcome.check_seconds,
        write: outcome.drain_seconds,
    };
    let mut summary = Summary::new(
        study,
        &problem,
        (device.info(), engine.precision),
        tally,
        outcome.check,
        seconds,
        warnings,
    );
    let written = outputs.publish(|| {
        summary.seconds.write += writing.elapsed().as_secs_f64();
        format!("{:#}\n", summary.to_json())
    })?;
    Ok((summary, written))
}

/// The WGSL that a run would compile. Only f32x2's arithmetic depends on the adapter.
pub fn shader(problem: &Problem, choice: &DeviceChoice) -> Result<String> {
    let (precision, mut exact) = (problem.solver.precision, ExactOperations::SAFEST);
    if precision == Precision::F32x2
        && let Device::Gpu(adapter) = Device::select(choice, precision)?
    {
        exact = Gpu::open(&adapter)?.probe(precision)?;
    }
    Ok(gpu::print(&lower(problem, precision)?.kernel, exact))
}
