//! Joins everything: a study, a device and some file names go in; files and a summary come out.

mod convergence;
mod derivation;
mod outputs;
mod search;
mod summary;

use std::path::PathBuf;
use std::time::Instant;

pub use derivation::{Format, derivation};
pub use search::find_trajectory;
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
use outputs::{Outputs, has_extension, picture_format};

/// The most trajectories in a plot of paths; a larger ensemble shows a spread sample.
const MOST_PATHS_DRAWN: usize = 16;
/// The intervals in a path that is saved only because it is to be drawn or replayed.
const DEFAULT_INTERVALS: f64 = 4000.0;
/// The most trajectories behind a band, and the intervals at which they are saved.
const BAND: (usize, f64) = (2000, 200.0);

pub struct Request<'a> {
    pub device: DeviceChoice,
    /// With none, a run writes its summary and plots to the current folder.
    pub outputs: Vec<PathBuf>,
    /// Replays this one trajectory instead of running all.
    pub index: Option<u64>,
    /// Whether to rerun a sample more tightly, and compare.
    pub converge: bool,
    pub progress: Progress<'a>,
    pub tamper: Option<Tamper>,
}

/// The same problem, with its paths saved.
fn saving(problem: &Problem, intervals: f64) -> Problem {
    let (g, solver) = (&*problem.graph, &problem.solver);
    let duration = g.unary(Unary::Abs, g.sub(solver.until, solver.start));
    let interval = g.binary(Binary::Max, g.div(duration, g.number(intervals)), g.number(f64::MIN_POSITIVE));
    Problem { save_every: problem.save_every.or(Some(interval)), ..problem.clone() }
}

/// The problem as a replay runs it. A map means nothing for one trajectory, so it draws the path.
fn replayed(problem: &Problem, index: u64) -> Result<Problem> {
    let last = problem.ensemble.trajectories() - 1;
    if index > last {
        return Err(Error::Input(format!("there is no trajectory {index}: the indices go from 0 to {last}")));
    }
    let mut problem = saving(problem, DEFAULT_INTERVALS);
    problem.sobol.clear();
    problem.plots.retain(|plot| matches!(plot.kind, PlotKind::Path(_) | PlotKind::Hits { .. }));
    if problem.plots.is_empty() {
        let state = &problem.system.state;
        let named = |&expr: &_| Named { name: problem.graph.name(expr).unwrap_or_default(), expr };
        let plot = PathPlot {
            x: named(&state.time),
            y: problem
                .own_components()
                .iter()
                .filter(|part| !state.velocities.contains(part))
                .map(named)
                .collect(),
        };
        problem.plots.push(Plot {
            name: "path".to_owned(),
            title: None,
            kind: PlotKind::Path(plot),
            log: [false; 2],
        });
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
        _ => true,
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
    if asks_for("gif") && request.index.is_none() {
        return Err(Error::Input(
            "an animation shows one trajectory: ask `lagrangia replay` for it".to_owned(),
        ));
    }
    let draws = asks_for("gif") || wanted.iter().any(|path| picture_format(path).is_some());
    let has_path_plot =
        asks_for("gif") || problem.plots.iter().any(|plot| matches!(plot.kind, PlotKind::Path(_)));
    // Saving a large ensemble's paths only to draw a few would be wasteful, so those get a run of their own.
    let is_small = request.index.is_some() || problem.ensemble.trajectories() <= MOST_PATHS_DRAWN as u64;
    let drawn = (has_path_plot && draws && !is_small).then(|| saving(&problem, DEFAULT_INTERVALS));
    if has_path_plot && is_small && (draws || asks_for("csv")) {
        problem = saving(&problem, DEFAULT_INTERVALS);
    } else if !asks_for("csv") {
        problem.save_every = None;
    }

    let mut outputs = Outputs::open(&problem, &wanted, study.path.as_deref())?;
    let device = Device::select(&request.device, problem.solver.precision)?;
    let mut engine = Engine::new(&problem, &device, request.tamper)?;
    warnings.extend(precision_warnings(&problem, engine.precision));
    let mut tally = Tally::new(&problem);
    let [mut sinks, mut path_sinks, band_sinks] = outputs.sinks();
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
    let finished = |_| (request.progress)(problem.ensemble.trajectories() as f64);
    let banded =
        (!band_sinks.is_empty()).then(|| saving(&Problem { save_every: None, ..problem.clone() }, BAND.1));
    for (rerun, count, mut sinks) in [(drawn, MOST_PATHS_DRAWN, path_sinks), (banded, BAND.0, band_sinks)] {
        let Some(rerun) = &rerun else { continue };
        let (sample, mut engine) =
            (rerun.ensemble.independent_spread(count), Engine::new(rerun, &device, request.tamper)?);
        let paths = ensemble::run(rerun, &mut engine, Some(&sample), &mut sinks, &finished)?;
        outcome.check.disagreement = outcome.check.disagreement.or(paths.check.disagreement);
    }
    let comparing = Instant::now();
    let convergence = request
        .converge
        .then(|| convergence::compare(&problem, &mut engine, request.index, &finished))
        .transpose()?;
    let (writing, compared) = (writing + comparing.elapsed(), comparing.elapsed().as_secs_f64());

    let seconds = Seconds {
        derive: engine.derive_seconds,
        compile: engine.compile_seconds,
        integrate: outcome.integrate_seconds,
        check: outcome.check_seconds + compared,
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
    summary.convergence = convergence;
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
