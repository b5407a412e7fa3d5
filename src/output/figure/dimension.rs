//! One direction of a panel: what it shows, and where each value lies along it.
//!
//! A position is a value as the spacing spreads it out: the value itself, its logarithm, or its place in a list.

use super::label::Label;
use super::ticks::{Axis, Room, fraction};

/// An angle is ticked in multiples of π if its axis spans this many radians.
const ANGLE_SPANS: std::ops::Range<f64> = 2.4..200.0;

#[derive(Clone, Default, PartialEq)]
pub enum Spacing {
    #[default]
    Linear,
    /// Of values with this sign.
    Log(f64),
    /// These values, evenly spaced.
    Listed(Vec<f64>),
}

#[derive(Clone, Default, PartialEq)]
pub enum Ticks {
    #[default]
    Numbers,
    /// Multiples of π, if the axis spans about a turn or a few.
    Angles,
    MultiplesOfPi,
    /// For the values 0, 1, ...
    Names(Vec<Label>),
}

#[derive(Clone, Default)]
pub struct Dimension {
    pub label: Label,
    pub spacing: Spacing,
    pub ticks: Ticks,
    /// The values at its ends, if they are stated.
    pub range: Option<(f64, f64)>,
}

/// A dimension with its ends.
#[derive(Clone, PartialEq)]
pub struct View {
    pub(super) label: Label,
    pub(super) spacing: Spacing,
    pub(super) ticks: Ticks,
    /// Positions, of which the first may be the greater.
    pub(super) ends: (f64, f64),
    /// The share of the length, at each end, that lies beyond those.
    pub(super) inset: f64,
}

impl Spacing {
    pub fn of(log: bool) -> Self {
        if log { Self::Log(1.0) } else { Self::Linear }
    }

    /// The simplest spacing in which these values are evenly spaced.
    pub fn fitting(values: Vec<f64>) -> Self {
        let is_even = |spacing: &Self| {
            let [first, last] = [values[0], values[values.len() - 1]].map(|end| spacing.position(end));
            let steps = (values.len() - 1) as f64;
            let mut numbered = values.iter().enumerate();
            numbered.all(|(k, &value)| {
                (steps * fraction(spacing.position(value), first, last) - k as f64).abs() < 0.05
            })
        };
        [Self::Linear, Self::Log(values[0].signum())]
            .into_iter()
            .find(is_even)
            .unwrap_or(Self::Listed(values))
    }

    /// Not finite for a value that has no place.
    pub fn position(&self, value: f64) -> f64 {
        match self {
            Self::Linear => value,
            Self::Log(sign) => (sign * value).log10(),
            Self::Listed(values) => {
                let last = values.len().saturating_sub(2);
                let mut shares = values.windows(2).map(|pair| fraction(value, pair[0], pair[1])).enumerate();
                let is_near =
                    |&(k, share): &(usize, f64)| (share >= 0.0 || k == 0) && (share <= 1.0 || k == last);
                shares.find(is_near).map_or(f64::NAN, |(k, share)| k as f64 + share)
            }
        }
    }

    pub fn value(&self, position: f64) -> f64 {
        match self {
            Self::Linear => position,
            Self::Log(sign) => sign * 10f64.powf(position),
            Self::Listed(values) => {
                let k = (position as usize).min(values.len().saturating_sub(2));
                values[k] + (position - k as f64) * (values.get(k + 1).unwrap_or(&values[k]) - values[k])
            }
        }
    }
}

impl Dimension {
    pub(super) fn view(&self, ends: (f64, f64), inset: f64) -> View {
        View {
            label: self.label.clone(),
            spacing: self.spacing.clone(),
            ticks: self.ticks.clone(),
            ends,
            inset,
        }
    }

    /// The positions of its stated ends.
    pub(super) fn stated_ends(&self) -> Option<(f64, f64)> {
        let (low, high) = self.range?;
        Some((self.spacing.position(low), self.spacing.position(high)))
            .filter(|(low, high)| (high - low).is_finite())
    }
}

impl View {
    /// From 0 at the panel's left or bottom edge to 1 at the opposite one.
    pub(super) fn share_at(&self, position: f64) -> f64 {
        self.inset + fraction(position, self.ends.0, self.ends.1) * (1.0 - 2.0 * self.inset)
    }

    pub fn share(&self, value: f64) -> f64 {
        let position = self.spacing.position(value);
        if position.is_finite() { self.share_at(position) } else { f64::NAN }
    }

    pub(super) fn position_at(&self, share: f64) -> f64 {
        let (first, last) = self.ends;
        let between = (share - self.inset) / (1.0 - 2.0 * self.inset);
        first + between * (last - first)
    }

    pub fn value_at(&self, share: f64) -> f64 {
        self.spacing.value(self.position_at(share))
    }

    /// From edge to edge, in positions.
    pub(super) fn span(&self) -> f64 {
        (self.position_at(1.0) - self.position_at(0.0)).abs()
    }

    /// Whether its ticks are other than round numbers.
    pub(super) fn has_own_ticks(&self) -> bool {
        match (&self.spacing, &self.ticks) {
            (Spacing::Listed(_), _) | (_, Ticks::Names(_)) | (Spacing::Linear, Ticks::MultiplesOfPi) => true,
            (Spacing::Linear, Ticks::Angles) => ANGLE_SPANS.contains(&self.span()),
            _ => false,
        }
    }

    pub(super) fn axis(&self, length: f32, horizontal: bool) -> Axis {
        let room = Room { length, horizontal, inset: self.inset };
        let (first, last) = self.ends;
        match (&self.spacing, &self.ticks) {
            (Spacing::Listed(values), _) => {
                Axis::listed(&values[first.round() as usize..=last.round() as usize], room)
            }
            (_, Ticks::Names(names)) => Axis::named(names, first, last, room),
            (Spacing::Log(_), _) => Axis::log(self.spacing.value(first), self.spacing.value(last), room),
            _ => self
                .has_own_ticks()
                .then(|| Axis::angles(first, last, room))
                .flatten()
                .unwrap_or_else(|| Axis::linear(first, last, room)),
        }
    }
}
