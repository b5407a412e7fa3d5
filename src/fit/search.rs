//! The global search: many guesses, of which the better go on for longer. It sees only a few means of each segment.

use super::guesses::NodeFiller;
use super::mending::Mender;
use super::mesh::{self, Segment};
use super::minimise::{Effort, Held, minimise};
use super::objective::{Guess, Objective, Setting, scale};
use super::shooting::Shooter;
use crate::backend::Progress;
use crate::error::Result;

/// The error that is allowed beside the noise, as a share of each sensor's spread. It covers the averaging and the
/// tolerance.
const SLACK: f64 = 0.02;
/// At first the nodes keep to the data, and the gaps take up a guess's errors. That leaves few false minima.
const LOOSE: f64 = 0.5;
const FIRM: f64 = 3.0;
/// The iterations of each round of the search from short segments, and the share of the guesses that begin it.
const ROUNDS: [(usize, usize); 3] = [(4, 1), (8, 4), (30, 16)];
/// A search over a growing horizon has this many legs for each of its first guesses, and keeps at least a few guesses.
const LEGS_PER_GUESS: usize = 6;
const MIN_KEPT: usize = 8;
/// The horizon grows by this factor, and by at least one segment.
const GROWTH: f64 = 1.3;
/// The most passes that mend the best guess.
const MENDINGS: usize = 4;
/// The most guesses that are polished.
const FINALISTS: usize = 6;
/// Guesses whose unknowns all differ by less than this share are one.
const SAME: f64 = 0.02;

fn effort(iterations: usize) -> Effort {
    Effort {
        iterations,
        damping: 1e-2,
        relative_gain: 1e-4,
        absolute_gain: 1e-3,
        approach: 0.9,
        held: Held::None,
    }
}

pub struct Search<'a> {
    pub setting: Setting<'a>,
    pub filler: NodeFiller<'a>,
    pub shooter: Shooter<'a>,
    pub sigmas: Vec<f64>,
    pub random: fastrand::Rng,
    pub is_restartable: bool,
    /// How many guesses have been tried, and how many of them failed at once.
    pub tried: usize,
    pub failed: usize,
}

impl<'a> Search<'a> {
    fn objective<'s>(&self, segments: &'s [Segment], coupling: f64) -> Objective<'s>
    where
        'a: 's,
    {
        let samples = &self.filler.mesh.coarse.samples;
        Objective {
            setting: self.setting,
            samples,
            segments,
            sigmas: self.sigmas.clone(),
            slack: SLACK,
            coupling,
        }
    }

    /// Whether a guess is at the place of a known one, and fits no better.
    pub fn is_among(&self, guess: &Guess, known: &[Guess]) -> bool {
        known
            .iter()
            .any(|old| self.is_same(old, guess) && old.cost.total() <= 1.05 * guess.cost.total() + 1.0)
    }

    pub fn is_same(&self, one: &Guess, other: &Guess) -> bool {
        let mut values = self.setting.unknowns.iter().zip(&one.parameters).zip(&other.parameters);
        values.all(|((unknown, &a), &b)| (a - b).abs() <= SAME * scale(unknown, a))
    }

    /// The best that differ, of guesses that are in order.
    fn distinct(&self, guesses: Vec<Guess>, count: usize) -> Vec<Guess> {
        let mut kept: Vec<Guess> = Vec::new();
        for guess in guesses {
            // Thousands of guesses are too far apart to be worth comparing.
            let is_new = count > 1024 || kept.iter().all(|better| !self.is_same(better, &guess));
            if kept.len() < count && is_new {
                kept.push(guess);
            }
        }
        kept
    }

    /// Those of some guesses on all the data that may fit as well as the best.
    pub fn finalists(&self, mut guesses: Vec<Guess>) -> Vec<Guess> {
        guesses.sort_by(|a, b| a.cost.total().total_cmp(&b.cost.total()));
        let best = guesses.first().map_or(0.0, |guess| guess.cost.total());
        guesses.retain(|guess| guess.cost.total() <= 1.5 * best + 25.0);
        self.distinct(guesses, FINALISTS)
    }

    /// The first of the coarse segments, as the motion allows them to be shot.
    fn horizon(&self, count: usize) -> Vec<Segment> {
        let segments = &self.filler.mesh.coarse.segments[..count];
        if self.is_restartable { mesh::cut_off(segments) } else { mesh::merged(segments) }
    }

    /// Finalists, from guesses that start afresh on every segment. `progress` hears the share that is done.
    pub fn by_short_segments(&mut self, mut guesses: Vec<Guess>, progress: Progress) -> Result<Vec<Guess>> {
        let all = &self.filler.mesh.coarse.segments;
        let searched = mesh::searched(all);
        let count = guesses.len();
        self.filler.fill(&mut guesses, &[], &searched, &mut self.shooter, &|_| progress(0.0))?;
        let objective = self.objective(&searched, LOOSE);
        for (round, (iterations, one_in)) in ROUNDS.into_iter().enumerate() {
            if round > 0 {
                guesses = self.distinct(guesses, (count / one_in).max(MIN_KEPT));
            }
            guesses = minimise(&objective, &guesses, effort(iterations), &mut self.shooter, &|_| {
                progress(0.3 * round as f64)
            })?;
            if round == 0 {
                self.count(count, guesses.len());
            }
        }
        let waiting = |_| progress(0.9);
        guesses = self.distinct(guesses, 2 * FINALISTS);
        guesses =
            minimise(&self.objective(&searched, FIRM), &guesses, effort(20), &mut self.shooter, &waiting)?;
        guesses = self.finalists(guesses);
        if searched.len() < all.len() {
            self.filler.fill(&mut guesses, &searched, all, &mut self.shooter, &waiting)?;
            guesses =
                minimise(&self.objective(all, LOOSE), &guesses, effort(10), &mut self.shooter, &waiting)?;
        }
        guesses = minimise(&self.objective(all, FIRM), &guesses, effort(30), &mut self.shooter, &waiting)?;
        self.mended_finalists(guesses, &waiting)
    }

    /// Minima from a few guesses that see all the data at once, as a weak oscillation needs. The unknown that sets its
    /// frequency is held until the others have found its phase, since it would wander off with them.
    pub fn on_all_segments(
        &mut self,
        mut guesses: Vec<Guess>,
        held: Held,
        progress: Progress,
    ) -> Result<Vec<Guess>> {
        let count = guesses.len();
        let segments = self.horizon(self.filler.mesh.coarse.segments.len());
        self.filler.fill(&mut guesses, &[], &segments, &mut self.shooter, progress)?;
        let objective = self.objective(&segments, FIRM);
        guesses = minimise(&objective, &guesses, Effort { held, ..effort(12) }, &mut self.shooter, progress)?;
        self.count(count, guesses.len());
        guesses = self.distinct(guesses, 2);
        minimise(&objective, &guesses, effort(30), &mut self.shooter, progress)
    }

    /// The finalists among guesses on all the segments, of which the best has been mended.
    fn mended_finalists(&mut self, mut guesses: Vec<Guess>, progress: Progress) -> Result<Vec<Guess>> {
        let objective = self.objective(&self.filler.mesh.coarse.segments, FIRM);
        for _ in 0..if self.is_restartable { MENDINGS } else { 0 } {
            let Some(best) = guesses.first_mut() else { break };
            let mut mender = Mender {
                filler: &self.filler,
                shooter: &mut self.shooter,
                random: &mut self.random,
                progress,
            };
            let Some(mended) = mender.mended(&objective, best)? else { break };
            match minimise(&objective, &[mended], effort(30), &mut self.shooter, progress)?.pop() {
                Some(mended) if mended.cost.total() < best.cost.total() => *best = mended,
                _ => break,
            }
        }
        Ok(self.finalists(guesses))
    }

    /// Finalists, from guesses that are fitted to the beginning of the data and then to ever more. That finds a drive's
    /// frequency, and serves a motion that cannot be restarted.
    pub fn by_growing_horizon(&mut self, mut guesses: Vec<Guess>, progress: Progress) -> Result<Vec<Guess>> {
        let total = self.filler.mesh.coarse.segments.len();
        let first_count = guesses.len();
        let mut known = Vec::new();
        let mut count = total.min(2);
        loop {
            let waiting = |_| progress((count as f64).ln() / (total as f64 + 1.0).ln());
            let segments = self.horizon(count);
            self.filler.fill(&mut guesses, &known, &segments, &mut self.shooter, &waiting)?;
            let iterations = if count == total { 30 } else { 6 };
            guesses = minimise(
                &self.objective(&segments, FIRM),
                &guesses,
                effort(iterations),
                &mut self.shooter,
                &waiting,
            )?;
            if known.is_empty() {
                self.count(first_count, guesses.len());
            }
            if count == total {
                return self.mended_finalists(guesses, &waiting);
            }
            count = ((GROWTH * count as f64) as usize).clamp(count + 1, total);
            guesses = self.distinct(guesses, (LEGS_PER_GUESS * first_count / count).max(MIN_KEPT));
            known = segments;
        }
    }

    fn count(&mut self, tried: usize, sound: usize) {
        self.tried += tried;
        self.failed += tried - sound;
    }
}
