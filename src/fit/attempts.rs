//! Tries one search after another, until a minimum leaves nothing but noise.

use super::assessment::Assessed;
use super::guesses::{self, NodeFiller};
use super::inversion::Inversion;
use super::kernels::Kernels;
use super::legs::LegProblem;
use super::lines::Line;
use super::mesh::Mesh;
use super::minimise::Held;
use super::objective::{Guess, Setting};
use super::polish::Polisher;
use super::search::Search;
use super::shooting::Shooter;
use super::warnings;
use crate::backend::Progress;
use crate::ensemble::{Device, Engine};
use crate::error::{Error, Result};
use crate::flow::Workers;
use crate::measurements::{Fit, Verdict};

/// The guesses of one search, unless the study says otherwise. The reference is far slower than a kernel.
const GUESSES: usize = 512;
const GUESSES_ON_REFERENCE: usize = 32;
/// The last search has this many times as many.
const LAST_TRY: usize = 4;
/// The guesses that show which kernel the search needs.
const TRIALS: usize = 16;
/// A search at a line has this many legs for each guess of an ordinary search, and these guesses for each value it tries.
const LEGS_AT_A_LINE: usize = 32;
const GUESSES_PER_VALUE: [usize; 2] = [8, 16];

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
const AT_A_LINE: f64 = 0.92;

/// What all the searches share.
pub struct Job<'a> {
    pub fit: &'a Fit,
    pub legs: &'a LegProblem,
    /// The same in the precision of the search.
    pub rough_legs: &'a LegProblem,
    pub setting: Setting<'a>,
    pub seed: u64,
    pub workers: &'a Workers<'a>,
}

/// A minimum in pieces, with the polisher that has reached it.
pub struct Minimum<'a> {
    pub in_pieces: Assessed,
    pub polisher: Polisher<'a>,
    pub kernels: Kernels<'a>,
}

/// How many guesses have been tried, and how many of them failed at once.
#[derive(Default)]
pub struct Tally {
    pub guesses: usize,
    pub failed: usize,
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

impl Tally {
    fn add(&mut self, search: &Search) {
        self.guesses += search.tried;
        self.failed += search.failed;
    }
}

impl<'a> Job<'a> {
    fn guesses(&self) -> usize {
        let is_reference = matches!(self.workers.host, Device::Reference);
        self.fit.guesses.unwrap_or(if is_reference { GUESSES_ON_REFERENCE } else { GUESSES })
    }

    fn search(&self, mesh: &'a Mesh) -> Result<(Search<'a>, Kernels<'a>)> {
        let &Self { fit, legs, setting, .. } = self;
        let filler = NodeFiller { mesh, inversion: Inversion::new(legs, setting.profiles) };
        let mut kernels = Kernels::new(fit, legs, self.rough_legs, &filler);
        let mut random = fastrand::Rng::with_seed(self.seed);
        let trials = guesses::draw(&fit.unknowns, TRIALS, &kernels.variable_sizes, &mut random);
        let shooter = kernels.rough(&filler, &trials, self.workers)?;
        let sensors = fit.sensors.iter().zip(setting.profiles);
        let sigmas = sensors.map(|(sensor, profile)| sensor.sigma.unwrap_or(profile.noise)).collect();
        let is_restartable = legs.is_restartable;
        Ok((
            Search { setting, filler, shooter, sigmas, random, is_restartable, tried: 0, failed: 0 },
            kernels,
        ))
    }

    /// `None` if the trajectories of all the finalists fail.
    fn polished(
        &self,
        kernels: &Kernels<'a>,
        finalists: &[Guess],
        progress: Progress,
    ) -> Result<Option<Minimum<'a>>> {
        let &Self { fit, legs, setting, .. } = self;
        let open = |problem: &_| Engine::new(problem, &self.workers.host);
        let shooter = Shooter::new(legs, &kernels.fine(&finalists[0]), &open)?;
        let mut polisher =
            Polisher { fit, setting, mesh: kernels.mesh, shooter, is_restartable: legs.is_restartable };
        let Some(polished) = polisher.in_pieces(finalists, progress)? else { return Ok(None) };
        let assessed = Assessed::new(polished, &mut polisher, progress)?;
        Ok(assessed.map(|in_pieces| Minimum { in_pieces, polisher, kernels: kernels.clone() }))
    }

    pub fn best_minimum(&self, mesh: &'a Mesh, tally: &mut Tally) -> Result<Minimum<'a>> {
        let progress = self.workers.progress;
        let is_restartable = self.legs.is_restartable;
        let (mut search, kernels) = self.search(mesh)?;
        let mut best: Option<Minimum> = None;
        let mut known: Vec<Guess> = Vec::new();
        for (attempt, [from, to]) in ATTEMPTS {
            if !attempt.is_needed(best.as_ref().map(|best| &best.in_pieces), is_restartable) {
                continue;
            }
            let count = self.guesses() * if attempt == Attempt::Last { LAST_TRY } else { 1 };
            let guesses =
                guesses::draw(&self.fit.unknowns, count, &kernels.variable_sizes, &mut search.random);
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
            let Some(minimum) = self.polished(&kernels, &known, &|_| progress(to))? else { continue };
            if best.as_ref().is_none_or(|best| minimum.in_pieces.is_better_than(&best.in_pieces, self.fit)) {
                best = Some(minimum);
            }
        }
        tally.add(&search);
        best.ok_or_else(|| Error::Run(warnings::of_no_trajectory(self.fit, tally.guesses)))
    }

    /// The line in a minimum's residuals, if a search could explain it. A real motion leaves lines in its correlated residuals
    /// that no values would remove, so those are followed only for a drive.
    pub fn line_to_follow(&self, minimum: &Assessed) -> Option<Line> {
        let line = minimum.line?;
        let is_in_noise = minimum.sensors[line.sensor].correlation_time == 1.0;
        let has_values = !line.values_of(&self.fit.unknowns).is_empty();
        (minimum.verdict != Verdict::Fitted || (has_values && (is_in_noise || self.legs.is_driven())))
            .then_some(line)
    }

    /// The better of a minimum and of what is found on a mesh that resolves the line in its residuals.
    pub fn at_line(
        &self,
        mesh: &'a Mesh,
        line: Line,
        known: Minimum<'a>,
        tally: &mut Tally,
    ) -> Result<Minimum<'a>> {
        let progress = self.workers.progress;
        let waiting = |_| progress(AT_A_LINE);
        let unknowns = &self.fit.unknowns;
        let (mut search, kernels) = self.search(mesh)?;
        let best = known.in_pieces.polished.best();
        let values = line.values_of(unknowns);
        let legs = LEGS_AT_A_LINE * self.guesses();
        let [least, most] = GUESSES_PER_VALUE;
        let count = (legs / (mesh.coarse.segments.len() * values.len()).max(1)).clamp(least, most);
        let unchanged = guesses::crossed(best, best, &mut search.random);
        let mut found = search.on_all_segments(vec![unchanged], Held::None, &waiting)?;
        for (unknown, value) in values {
            let mut guesses = guesses::draw(unknowns, count, &kernels.variable_sizes, &mut search.random);
            for guess in &mut guesses {
                *guess = guesses::crossed(best, guess, &mut search.random);
                guess.parameters[unknown] = value;
            }
            found.extend(search.on_all_segments(guesses, Held::One(unknown), &waiting)?);
        }
        let is_fitted = known.in_pieces.verdict == Verdict::Fitted;
        if !is_fitted {
            let guesses =
                guesses::draw(unknowns, self.guesses(), &kernels.variable_sizes, &mut search.random);
            found.extend(search.by_growing_horizon(guesses, &waiting)?);
        }
        tally.add(&search);
        let finalists = search.finalists(found);
        if finalists.first().is_none_or(|guess| is_fitted && search.is_same(guess, best)) {
            return Ok(known);
        }
        let minimum = self.polished(&kernels, &finalists, &waiting)?;
        Ok(minimum
            .filter(|minimum| minimum.in_pieces.is_better_than(&known.in_pieces, self.fit))
            .unwrap_or(known))
    }
}
