//! Tries one search after another, until a minimum leaves nothing but noise.

use super::assessment::Assessed;
use super::guesses::{self, NodeFiller};
use super::kernels::Kernels;
use super::objective::{Guess, Setting};
use super::polish::Polisher;
use super::search::Search;
use super::shooting::Shooter;
use crate::ensemble::{Device, Engine};
use crate::error::{Error, Result};
use crate::flow::Workers;
use crate::measurements::Verdict;

/// The guesses of one search, unless the study says otherwise. The reference is far slower than a kernel.
const GUESSES: usize = 512;
const GUESSES_ON_REFERENCE: usize = 32;
/// The last search has this many times as many.
const LAST_TRY: usize = 4;
/// The guesses that show which kernel the search needs.
const TRIALS: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Attempt {
    ShortSegments,
    GrowingHorizon,
    /// The first again, with more guesses.
    Last,
}

/// In order, each with the shares of the whole work that are done when it begins and ends.
const ATTEMPTS: [(Attempt, [f64; 2]); 3] = [
    (Attempt::ShortSegments, [0.0, 0.5]),
    (Attempt::GrowingHorizon, [0.55, 0.75]),
    (Attempt::Last, [0.8, 0.9]),
];

pub struct Minimum<'a> {
    pub in_pieces: Assessed,
    /// The one that has polished it.
    pub polisher: Polisher<'a>,
    pub guesses: usize,
    pub failed_guesses: usize,
}

impl Attempt {
    fn is_needed(self, best: Option<&Assessed>, is_restartable: bool) -> bool {
        match self {
            Self::ShortSegments => is_restartable,
            Self::GrowingHorizon => best.is_none_or(|best| !best.is_final()),
            Self::Last => best.is_none_or(|best| best.verdict != Verdict::Fitted),
        }
    }
}

pub fn best_minimum<'a>(
    kernels: &mut Kernels<'a>,
    setting: Setting<'a>,
    filler: NodeFiller<'a>,
    seed: u64,
    workers: &Workers,
) -> Result<Minimum<'a>> {
    let Kernels { fit, legs, mesh, .. } = *kernels;
    let progress = workers.progress;
    let is_restartable = legs.is_restartable;
    let mut random = fastrand::Rng::with_seed(seed);
    let trials = guesses::draw(&fit.unknowns, TRIALS, &kernels.variable_sizes, &mut random);
    let shooter = kernels.rough(&filler, &trials, workers)?;
    let sensors = fit.sensors.iter().zip(setting.profiles);
    let sigmas = sensors.map(|(sensor, profile)| sensor.sigma.unwrap_or(profile.noise)).collect();
    let mut search = Search { setting, filler, shooter, sigmas, random, is_restartable, tried: 0, failed: 0 };
    let usual = if matches!(workers.host, Device::Reference) { GUESSES_ON_REFERENCE } else { GUESSES };

    let mut best: Option<(Assessed, Polisher)> = None;
    let mut known: Vec<Guess> = Vec::new();
    for (attempt, [from, to]) in ATTEMPTS {
        if !attempt.is_needed(best.as_ref().map(|(assessed, _)| assessed), is_restartable) {
            continue;
        }
        let count = fit.guesses.unwrap_or(usual) * if attempt == Attempt::Last { LAST_TRY } else { 1 };
        let guesses = guesses::draw(&fit.unknowns, count, &kernels.variable_sizes, &mut search.random);
        let searching = |share: f64| progress(from + share * (to - from));
        let found = if attempt == Attempt::GrowingHorizon || !is_restartable {
            search.by_growing_horizon(guesses, &searching)?
        } else {
            search.by_short_segments(guesses, &searching)?
        };
        let finalists = search.finalists([found, known.clone()].concat());
        if finalists.iter().all(|guess| search.is_among(guess, &known)) {
            continue;
        }
        known = finalists;

        let polishing = |_| progress(to);
        let shooter =
            Shooter::new(legs, &kernels.fine(&known[0]), &|problem| Engine::new(problem, &workers.host))?;
        let mut polisher = Polisher { fit, setting, mesh, shooter, is_restartable };
        let Some(polished) = polisher.in_pieces(&known, &polishing)? else { continue };
        let Some(assessed) = Assessed::new(polished, &mut polisher, &polishing)? else { continue };
        if best.as_ref().is_none_or(|(best, _)| assessed.is_better_than(best, fit)) {
            best = Some((assessed, polisher));
        }
    }
    let Some((in_pieces, polisher)) = best else {
        return Err(Error::Run(format!(
            "the trajectories of all {} guesses failed, so there is no fit: check that the model runs with the study's own values, \
             and narrow the bounds",
            search.tried
        )));
    };
    Ok(Minimum { in_pieces, polisher, guesses: search.tried, failed_guesses: search.failed })
}
