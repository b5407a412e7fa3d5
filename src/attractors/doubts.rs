//! Why trajectories have no attractor, and what to tell the user about it.

use std::collections::BTreeMap;

use super::grouping::MAX_ATTRACTORS;

/// A cause is named if it accounts for this share of the trajectories without an attractor.
const MIN_NAMED_SHARE: f64 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    Late,
    Restless,
    Resonant,
    Transient,
    Lost,
    NotAttracting,
    /// A cycle of a map.
    Repelling,
    Conservative,
    Aperiodic,
    TooMany,
}

impl Doubt {
    fn advice(self) -> String {
        let text = match self {
            Doubt::Late => {
                "they reach an attractor, but are not on it throughout the judged time: raise `attractors.after` and \
                 `solver.until`, or tighten the solver if it is coarse"
            }
            Doubt::Restless => {
                "they were still changing when followed much further: raise `attractors.after` and `solver.until`, \
                 leave out any component that grows without bound, or add damping if there is none"
            }
            Doubt::Resonant => {
                "they creep so slowly that a torus near a resonance cannot be told from the approach to a cycle: change \
                 a parameter slightly"
            }
            Doubt::Transient => {
                "they are on a chaotic transient, which others have left: raise `attractors.after` and `solver.until`"
            }
            Doubt::Lost => "they escape or fail when followed further: start them elsewhere",
            Doubt::NotAttracting => {
                "their motion attracts no neighbours, as on a saddle, on a line of equilibria or without damping: move \
                 the starts, add damping, or eliminate what is conserved"
            }
            Doubt::Repelling => {
                "they rest on a cycle that repels, where their starts or rounding have put them: move the starts, and \
                 for a slope of 2, which uses up the digits, write one such as 1.9999999999"
            }
            Doubt::Conservative => {
                "their motion conserves volume, so nothing attracts: add damping, or use [chaos]"
            }
            Doubt::Aperiodic => {
                "the equations do not repeat after `attractors.every`: give the exact period, as in \"2*pi/w\", and make \
                 the phase of any second drive a state"
            }
            Doubt::TooMany => {
                return format!(
                    "the search ends at {MAX_ATTRACTORS} attractors in a cell: narrow the starts"
                );
            }
        };
        text.to_owned()
    }
}

/// How many trajectories each doubt accounts for. Only some are probed, so the numbers are estimates.
#[derive(Clone, Default)]
pub struct Doubts(BTreeMap<Doubt, f64>);

impl Doubts {
    pub fn add(&mut self, doubt: Doubt, count: f64) {
        *self.0.entry(doubt).or_default() += count;
    }

    pub fn merge(&mut self, other: Self) {
        for (doubt, count) in other.0 {
            self.add(doubt, count);
        }
    }

    fn total(&self) -> f64 {
        self.0.values().sum()
    }

    /// The same proportions, of this many trajectories.
    pub fn shared_among(&self, count: usize) -> Self {
        Self(self.0.iter().map(|(&doubt, share)| (doubt, share / self.total() * count as f64)).collect())
    }

    /// `None` if all trajectories that ran to the end have settled.
    pub fn warning(&self, unsettled: u64, trajectories: u64) -> Option<String> {
        if unsettled == 0 {
            return None;
        }
        let mut causes: Vec<(Doubt, f64)> = self.0.iter().map(|(&doubt, &count)| (doubt, count)).collect();
        causes.retain(|&(_, count)| count > 0.0 && count >= MIN_NAMED_SHARE * self.total());
        causes.sort_by(|a, b| b.1.total_cmp(&a.1));
        let most = if 2 * unsettled > trajectories { "most trajectories are unsettled: " } else { "" };
        let mut warning =
            format!("{most}{unsettled} of {trajectories} trajectories have not settled on an attractor");
        for (rank, (doubt, _)) in causes.into_iter().enumerate() {
            warning += if rank == 0 { ". Mostly " } else { ". In other cases " };
            warning += &doubt.advice();
        }
        Some(warning)
    }
}
