//! What is watched for, and what is measured, along each trajectory.

use std::sync::Arc;

use super::{ActiveSet, Named};
use crate::expr::{Expr, ExprMap, Graph};

/// Which crossings count, as time increases.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    Up,
    Down,
    Both,
}

#[derive(Clone, Debug)]
pub enum Trigger {
    /// A condition becomes true, or is true at the start.
    When(Expr),
    /// A value passes zero, or a multiple of `modulo`.
    Crossing { value: Expr, modulo: Option<Expr>, direction: Direction },
    /// Each whole period after the start.
    Every(Expr),
    /// A switch's argument leaves the range of its mode.
    Switch(Flip),
    /// The state or the modes have just jumped, or the trajectory starts.
    Jump(Arc<ActiveSet>),
}

/// What happens to the modes when switches have an `exit`.
#[derive(Clone, Debug)]
pub struct Flip {
    /// Symbols of the discrete state, and their new values.
    pub modes: Vec<(Expr, Expr)>,
    /// Whether the new branch drives an argument straight back: a sliding mode.
    pub slides: Expr,
    /// Whether a step in the Lagrangian reflects the motion, so that the modes stay.
    pub reflects: Expr,
    /// Whether only the samples of signals are passed. There are only so many, so they never chatter.
    pub is_sample: Expr,
    /// Whether the Lagrangian may jump. Each boundary then needs a flip of its own.
    pub has_corners: bool,
}

impl Flip {
    /// `slides`, `reflects` and `is_sample`, as numbers.
    pub fn indicators(&self, g: &Graph) -> [Expr; 3] {
        [self.slides, self.reflects, self.is_sample].map(|condition| g.indicator(condition))
    }
}

#[derive(Clone, Debug)]
pub struct Event {
    pub name: String,
    pub trigger: Trigger,
    /// A hit counts only where this holds. A `When` has it folded into its own condition.
    pub guard: Option<Expr>,
    pub after: Option<Expr>,
    /// The hit at which the trajectory ends.
    pub stop: Option<u32>,
    /// How many hits to keep the state of.
    pub record: usize,
    pub columns: Vec<Named>,
    /// State components and their new values, all evaluated before any is assigned.
    pub set: Vec<(usize, Expr)>,
    pub role: Role,
}

impl Event {
    /// Whether a hit can end a step early: by stopping the trajectory, or by changing its state.
    pub fn cuts_steps(&self) -> bool {
        self.stop.is_some() || self.is_impact()
    }

    /// Whether a hit changes the state or the modes.
    pub fn is_impact(&self) -> bool {
        !self.set.is_empty() || self.flip().is_some()
    }

    pub fn flip(&self) -> Option<&Flip> {
        match &self.trigger {
            Trigger::Switch(flip) => Some(flip),
            Trigger::When(_) | Trigger::Crossing { .. } | Trigger::Every(_) | Trigger::Jump(_) => None,
        }
    }

    /// Rewrites what decides whether the event is hit.
    pub fn substitute_in_conditions(&mut self, g: &Graph, replacements: &ExprMap<Expr>) {
        if let Trigger::When(watched) | Trigger::Crossing { value: watched, .. } = &mut self.trigger {
            *watched = g.substitute(*watched, replacements);
        }
        self.guard = self.guard.map(|guard| g.substitute(guard, replacements));
    }

    /// The key of the study that gives an `every` its period.
    pub fn period_key(&self) -> String {
        match self.role {
            Role::User | Role::Switch | Role::ActiveSet => format!("events.{}.every", self.name),
            Role::Controller => "controller.period".to_owned(),
            Role::Sampler => "attractors.after".to_owned(),
        }
    }
}

/// Whose event it is. Whatever depends on that is a method here, so that a new role has to answer each question.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// An entry of `[events]`.
    User,
    /// The clock of a sampled controller.
    Controller,
    /// The one event that flips all modes.
    Switch,
    /// The one event that applies the contacts' impulses, and finds which force laws are active.
    ActiveSet,
    /// It records states for the search for attractors, and changes nothing.
    Sampler,
}

impl Role {
    /// Whether the hits have columns in the results and a line in the summary.
    pub fn is_reported(self) -> bool {
        match self {
            Role::User => true,
            Role::Controller | Role::Switch | Role::ActiveSet | Role::Sampler => false,
        }
    }

    /// Whether the study states the event, rather than its equations implying it.
    pub fn is_stated(self) -> bool {
        match self {
            Role::User | Role::Controller => true,
            Role::Switch | Role::ActiveSet | Role::Sampler => false,
        }
    }

    /// Whether a period that falls on the end of the run fires. A controller's demand there would never be applied.
    pub fn fires_at_end(self) -> bool {
        match self {
            Role::User | Role::Switch | Role::ActiveSet | Role::Sampler => true,
            Role::Controller => false,
        }
    }

    /// Whether the event's `set` samples the state, into components that are held until the next hit.
    pub fn holds_samples(self) -> bool {
        match self {
            Role::User | Role::Switch | Role::ActiveSet | Role::Sampler => false,
            Role::Controller => true,
        }
    }

    /// Whether the event's `set` may move the state off the constraints.
    pub fn can_break_constraints(self) -> bool {
        match self {
            Role::User | Role::Switch => true,
            Role::Controller | Role::ActiveSet | Role::Sampler => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reduction {
    End,
    Max,
    Min,
    Mean,
    Rms,
    Integral,
    /// The value where the measure at this position has its extreme.
    AtExtreme(usize),
}

impl Reduction {
    pub fn is_extreme(self) -> bool {
        match self {
            Reduction::Max | Reduction::Min => true,
            Reduction::End
            | Reduction::Mean
            | Reduction::Rms
            | Reduction::Integral
            | Reduction::AtExtreme(_) => false,
        }
    }

    pub fn is_integral(self) -> bool {
        match self {
            Reduction::Mean | Reduction::Rms | Reduction::Integral => true,
            Reduction::End | Reduction::Max | Reduction::Min | Reduction::AtExtreme(_) => false,
        }
    }

    /// The result from what was accumulated over `window`, the signed time from `after` to the end.
    /// `window` is `None` if the trajectory ended before that time.
    pub fn finish(self, accumulated: f64, window: Option<f64>) -> f64 {
        match (self, window) {
            (Reduction::End | Reduction::AtExtreme(_), _)
            | (Reduction::Max | Reduction::Integral, Some(_)) => accumulated,
            (_, None) | (Reduction::Mean | Reduction::Rms, Some(0.0)) => f64::NAN,
            (Reduction::Min, _) => -accumulated,
            (Reduction::Mean, Some(window)) => accumulated / window,
            (Reduction::Rms, Some(window)) => (accumulated / window).abs().sqrt(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Measure {
    pub name: String,
    pub reduction: Reduction,
    /// What is accumulated: the square for `Rms`, and for `Min` the negative, whose largest is kept.
    pub expr: Expr,
    pub after: Option<Expr>,
    /// Whether it is a column, rather than a step towards one.
    pub is_shown: bool,
}

impl Measure {
    /// The name of the measure that inverse dynamics adds.
    pub const TARGET_ERROR: &str = "inverse_dynamics_error";

    pub fn new(name: String, reduction: Reduction, expr: Expr) -> Self {
        Self { name, reduction, expr, after: None, is_shown: true }
    }
}
