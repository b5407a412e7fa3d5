//! How far single labels can be trusted: some trajectories are run again more tightly, and labelled by the same attractors.

use serde::{Deserialize, Serialize};

use super::records::Records;

/// A warning is due if less than this share of the labels hold.
const MIN_AGREEING: f64 = 0.99;

/// Some of a run's trajectories, from a tighter run.
pub struct Reruns<'a> {
    /// Their positions in the run's records, in ascending order.
    pub positions: &'a [u32],
    pub records: &'a Records<'a>,
}

impl Reruns<'_> {
    /// Those of a cell's trajectories that were rerun to their ends, by their positions among the reruns.
    pub(super) fn among(&self, members: &[u32]) -> Vec<u32> {
        let reruns = members.iter().filter_map(|position| self.positions.binary_search(position).ok());
        reruns.filter(|&k| !self.records.times[k].is_nan()).map(|k| k as u32).collect()
    }
}

/// Of the trajectories that were rerun and have an attractor in the run itself.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct LabelCheck {
    pub compared: usize,
    /// The share that reach the same attractor again.
    pub agreeing: f64,
}

impl LabelCheck {
    /// `None` if there is nothing to compare.
    pub(super) fn new(reruns: &Reruns, labels: &[u16], of_reruns: &[u16]) -> Option<Self> {
        let own = reruns.positions.iter().map(|&position| labels[position as usize]);
        let pairs = own.zip(of_reruns).filter(|&(label, _)| label > 0);
        let compared = pairs.clone().count();
        let same = pairs.filter(|&(label, &again)| label == again).count();
        (compared > 0).then(|| Self { compared, agreeing: same as f64 / compared as f64 })
    }

    /// `remedies` are the changes to the solver that are left to try.
    pub fn warning(&self, remedies: &[&str]) -> Option<String> {
        let remedy =
            if remedies.is_empty() { "no setting mends this".to_owned() } else { remedies.join(", and ") };
        (self.agreeing < MIN_AGREEING).then(|| {
            format!(
                "in a tighter run, {:.0} of {} sampled trajectories do not reach the same attractor, so single values of \
                 `attractor` are unreliable, though the basins' shares may be right: {remedy}. After a long chaotic \
                 transient, some differ at any setting",
                (1.0 - self.agreeing) * self.compared as f64,
                self.compared
            )
        })
    }
}
