//! Mends the places where a guess's nodes have settled on the wrong branch.
//!
//! Where no sensor sees a component, a few segments may follow the data with another hidden motion than their neighbours do,
//! such as its mirror image. No small step undoes that. So a window moves along the recording from each such place, and
//! tries other nodes in it while the unknowns are held.

use super::guesses::NodeFiller;
use super::mesh::{self, Segment};
use super::minimise::{Effort, Held, minimise};
use super::objective::{Guess, Objective};
use super::shooting::Shooter;
use crate::backend::Progress;
use crate::error::Result;

/// A segment is suspect if it costs this many times the median, and this much more.
const SUSPECT: f64 = 3.0;
/// A window has this many segments before the suspect one, and from it on.
const BEFORE: usize = 3;
const FROM: usize = 4;
/// The tries from each node of a window. All but the first begin with a random change to that node.
const TRIES: usize = 8;
/// Other nodes must cost less than this share, to be taken.
const BETTER: f64 = 0.8;
const EFFORT: Effort = Effort {
    iterations: 12,
    damping: 1e-2,
    relative_gain: 1e-2,
    absolute_gain: 1e-2,
    approach: 1.0,
    held: Held::All,
};

pub struct Mender<'m, 'a> {
    pub filler: &'m NodeFiller<'a>,
    pub shooter: &'m mut Shooter<'a>,
    pub random: &'m mut fastrand::Rng,
    pub progress: Progress<'m>,
}

impl Mender<'_, '_> {
    /// `None` if no better nodes are found. The guess's cost must be that of this objective.
    pub fn mended(&mut self, objective: &Objective, guess: &Guess) -> Result<Option<Guess>> {
        let segments = objective.segments;
        let n = objective.variables();
        let mut costs = guess.cost.by_segment.clone();
        costs.sort_by(f64::total_cmp);
        let limit = SUSPECT * (costs[costs.len() / 2] + 1.0);
        let mut is_suspect: Vec<bool> = guess.cost.by_segment.iter().map(|&cost| cost > limit).collect();
        let mut mended = guess.clone();
        let mut has_changed = false;
        let mut k = 0;
        while k < segments.len() {
            if !is_suspect[k] {
                k += 1;
                continue;
            }
            let first =
                k - (k.saturating_sub(BEFORE)..k).rev().take_while(|&j| segments[j].is_linked).count();
            let end = k + 1 + (k..k + FROM - 1).take_while(|&j| segments[j].is_linked).count();
            let window = mesh::cut_off(&segments[first..end]);
            let within = Guess { nodes: mended.nodes[first * n..end * n].to_vec(), ..guess.clone() };
            let is_anchored = first > 0 && segments[first - 1].is_linked;
            if let Some(better) =
                self.better(&Objective { segments: &window, ..objective.clone() }, within, is_anchored)?
            {
                mended.nodes[first * n..end * n].copy_from_slice(&better.nodes);
                // What follows may not fit the new nodes.
                is_suspect[end - 1] = segments[end - 1].is_linked;
                has_changed = true;
            }
            k += 2.min((end - 1 - k).max(1));
        }
        Ok(has_changed.then_some(mended))
    }

    /// `is_anchored` says that the first node must stay on the branch of those before the window.
    fn better(&mut self, objective: &Objective, within: Guess, is_anchored: bool) -> Result<Option<Guess>> {
        let window: &[Segment] = objective.segments;
        let n = objective.variables();
        let size = |variable: usize| {
            let values = || within.nodes.iter().skip(variable).step_by(n).copied();
            let range = values().fold(f64::MIN, f64::max) - values().fold(f64::MAX, f64::min);
            objective.setting.turns[variable].unwrap_or(range.max(0.1 * within.nodes[variable].abs()))
        };
        let mut tries = Vec::new();
        for last_kept in 0..window.len() {
            let kept = Guess { nodes: within.nodes[..(last_kept + 1) * n].to_vec(), ..within.clone() };
            let mut guesses = vec![kept; if is_anchored && last_kept == 0 { 1 } else { TRIES }];
            for guess in &mut guesses[1..] {
                for (variable, value) in guess.nodes[last_kept * n..].iter_mut().enumerate() {
                    *value += size(variable) * (2.0 * self.random.f64() - 1.0);
                }
                self.filler.correct(guess, last_kept, &window[last_kept]);
            }
            self.filler.fill(&mut guesses, &window[..=last_kept], window, self.shooter, self.progress)?;
            tries.append(&mut guesses);
        }
        let before = minimise(objective, &[within], EFFORT, self.shooter, self.progress)?;
        let allowed = before.first().map_or(f64::INFINITY, |guess| BETTER * guess.cost.total());
        let tried = minimise(objective, &tries, EFFORT, self.shooter, self.progress)?;
        Ok(tried.into_iter().next().filter(|best| best.cost.total() < allowed))
    }
}
