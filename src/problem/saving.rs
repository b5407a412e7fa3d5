//! When the rows of a path are saved.

use std::ops::Range;
use std::sync::Arc;

use crate::expr::Expr;

#[derive(Clone, Debug)]
pub enum Saving {
    /// At the start, and at each multiple of this interval after it.
    Every(Expr),
    /// Those rows of `Every` that are at or after a time, such as the end of a transient.
    EveryAfter {
        interval: Expr,
        after: Expr,
    },
    At(ListedTimes),
}

#[derive(Clone, Debug)]
pub struct ListedTimes {
    pub times: Arc<[f64]>,
    /// The position of a trajectory's first time, and the position after its last. Without it, a trajectory saves all the
    /// times that its run covers. The times that one trajectory saves must be in ascending order.
    pub window: Option<[Expr; 2]>,
}

/// The listed times that one trajectory saves.
#[derive(Clone, Debug)]
pub struct ListedRows {
    pub times: Arc<[f64]>,
    pub positions: Range<usize>,
}

impl Saving {
    pub fn interval(&self) -> Option<Expr> {
        match self {
            Self::Every(interval) | Self::EveryAfter { interval, .. } => Some(*interval),
            Self::At(_) => None,
        }
    }

    pub fn after(&self) -> Option<Expr> {
        match self {
            Self::EveryAfter { after, .. } => Some(*after),
            Self::Every(_) | Self::At(_) => None,
        }
    }

    pub fn listed(&self) -> Option<&ListedTimes> {
        match self {
            Self::Every(_) | Self::EveryAfter { .. } => None,
            Self::At(listed) => Some(listed),
        }
    }

    /// What a trajectory's rows follow from, beside its start and its end.
    pub(super) fn expressions(&self) -> Vec<Expr> {
        match self {
            Self::Every(interval) => vec![*interval],
            Self::EveryAfter { interval, after } => vec![*interval, *after],
            Self::At(listed) => listed.window.into_iter().flatten().collect(),
        }
    }
}

impl ListedTimes {
    /// The positions of the times between two, in either order. A time that only rounding puts outside is among them.
    pub fn between(&self, start: f64, until: f64) -> Range<usize> {
        let slack = 1e-12 * (until - start).abs() + 4.0 * f64::EPSILON * start.abs().max(until.abs());
        let first = self.times.partition_point(|&time| time < start.min(until) - slack);
        first..self.times.partition_point(|&time| time <= start.max(until) + slack)
    }
}
