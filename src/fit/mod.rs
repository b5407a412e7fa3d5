//! Fits a study's unknowns to recordings, with no first guess. `docs/fitting.md` describes the method.

mod triangle;

mod mesh;
mod sensors;
mod windows;

mod inversion;
mod legs;
mod shooting;

mod minimise;
mod objective;
mod step;

mod guesses;
mod mending;
mod polish;
mod search;

mod assessment;
mod combinations;
mod lines;
mod outliers;
mod residuals;
mod starts;
mod uncertainty;
mod warnings;
mod witness;

mod attempts;
mod kernels;

use std::time::Instant;

use crate::backend::Progress;
use crate::ensemble::{Device, Engine};
use crate::error::Result;
use crate::flow::Workers;
use crate::measurements::{Estimate, Fit, Verdict};
use crate::precision::Precision;
use crate::study::Study;
use assessment::Assessed;
use attempts::{Job, Minimum, Tally};
use legs::LegProblem;
use mesh::Mesh;
use objective::Setting;
use polish::Polisher;
use sensors::Profiles;
use shooting::Shooter;
use witness::Witness;

/// The share of the work that is done once the best minimum is known.
const SEARCHED: f64 = 0.95;

pub fn estimate(study: &Study, fit: &Fit, workers: &Workers) -> Result<Estimate> {
    let began = Instant::now();
    let model = study.fit_model(fit, Precision::F64)?;
    let legs = LegProblem::new(&model, fit);
    let narrow = match workers.precision {
        Precision::F64 => None,
        precision => Some(LegProblem::new(&study.fit_model(fit, precision)?, fit)),
    };
    let profiles = Profiles::new(fit, &model);
    let mesh = Mesh::new(&profiles, f64::INFINITY);
    let turns: Vec<Option<f64>> = legs.variables.iter().map(|&k| profiles.turns[k]).collect();
    let setting = Setting { unknowns: &fit.unknowns, profiles: &profiles.sensors, turns: &turns };
    let rough_legs = narrow.as_ref().unwrap_or(&legs);
    let job = Job { fit, legs: &legs, rough_legs, setting, seed: study.problem.ensemble.seed, workers };
    let mut tally = Tally::default();
    let mut minimum = job.best_minimum(&mesh, &mut tally)?;
    let finer;
    if let Some(line) = job.line_to_follow(&minimum.in_pieces) {
        finer = Mesh::new(&profiles, line.period);
        minimum = job.at_line(&finer, line, minimum, &mut tally)?;
    }
    let Minimum { in_pieces, mut polisher, kernels } = minimum;

    let progress = workers.progress;
    let finishing = |_| progress(SEARCHED);
    let whole = join(&in_pieces, &mut polisher, &finishing)?;
    let assessed = whole.as_ref().unwrap_or(&in_pieces);
    let objective = polisher.objective(&assessed.polished);
    let guess = assessed.polished.best();
    if assessed.verdict == Verdict::Fitted && !matches!(workers.host, Device::Reference) {
        let specification = kernels.fine(guess);
        let reference =
            Shooter::new(&legs, &specification, &|problem| Engine::new(problem, &Device::Reference))?;
        let mut witness = Witness {
            host: &mut polisher.shooter,
            reference,
            sensors: &fit.sensors,
            sizes: &specification.sizes,
        };
        witness.confirm(&objective, guess, &finishing)?;
    }

    let free = legs.free_variables(fit);
    let mut estimate = Estimate {
        verdict: assessed.verdict,
        parameters: assessed.parameters(fit),
        correlations: assessed.uncertainty.correlations(),
        rank: assessed.uncertainty.rank(),
        combinations: assessed.combinations(fit, &in_pieces),
        starts: assessed.starts(fit, &free),
        draws: assessed.draws(fit, &free),
        sensors: assessed.sensor_fits(fit),
        widening: assessed.widening(),
        pieces: assessed.polished.pieces(),
        other_minima: in_pieces.other_minima(),
        guesses: tally.guesses,
        failed_guesses: tally.failed,
        residuals: assessed.residuals.clone(),
        curves: kernels.curves(&objective, guess, &workers.host, &finishing)?,
        seconds: began.elapsed().as_secs_f64(),
        warnings: Vec::new(),
    };
    estimate.warnings = warnings::all(fit, &profiles.sensors, assessed, &estimate);
    Ok(estimate)
}

/// The same minimum as one trajectory for each recording, if that is a fit too.
fn join(in_pieces: &Assessed, polisher: &mut Polisher, progress: Progress) -> Result<Option<Assessed>> {
    if in_pieces.verdict == Verdict::Unexplained {
        return Ok(None);
    }
    let Some(whole) = polisher.joined(&in_pieces.polished, progress)? else { return Ok(None) };
    Ok(Assessed::new(whole, polisher, progress)?.filter(|whole| whole.verdict == Verdict::Fitted))
}
