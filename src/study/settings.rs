//! The solver settings that a study leaves out, and the values that a run gives them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::defaults;
use super::sections::map;
use crate::document::Item;
use crate::error::{Error, Result};
use crate::precision::Precision;
use crate::problem::methods::Method;
use crate::problem::{Solver, Stepping};

/// Which keys of `[solver]` are open to choice. With a fixed step, only the precision and the angles can be.
#[derive(Clone, Copy, Debug)]
pub struct LeftOut {
    pub precision: bool,
    pub method: bool,
    pub rtol: bool,
    pub atol: bool,
    pub max_steps: bool,
    pub angles: bool,
}

impl LeftOut {
    /// Whether the pilot has more to choose than the angles.
    pub fn any(self) -> bool {
        self.precision || self.rtol || self.atol || self.max_steps
    }

    pub(super) fn of(root: &Item) -> Self {
        let lacks = |key: &str| root.get("solver").and_then(|table| table.get(key)).is_none();
        let is_flow = !map::is_stated(root);
        let is_adaptive = is_flow && lacks("dt");
        Self {
            precision: lacks("precision"),
            method: is_adaptive && lacks("method"),
            rtol: is_adaptive && lacks("rtol"),
            atol: is_adaptive && lacks("atol"),
            max_steps: is_adaptive && lacks("max_steps"),
            angles: is_flow && lacks("angles"),
        }
    }
}

/// Values for the keys that are left out. A key that the study names keeps the study's value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub precision: Precision,
    pub method: String,
    /// `None` is the loosest default of the precision.
    pub rtol: Option<f64>,
    /// The `atol` of each component, and then of each integral, is `rtol / 100` times two to this power.
    pub scale_exponents: Vec<i32>,
    pub max_steps: Option<u32>,
    /// The positions of the components that wind.
    pub angles: Vec<usize>,
    /// See [`Solver::unstable_rate`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unstable_rate: Option<f64>,
    /// Why these were chosen. Empty if no pilot chose them.
    pub reason: String,
    /// Whether the study names an explicit method, and the pilot found its sample stiff.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_slowed_by_stiffness: bool,
}

impl Settings {
    /// The first setting that the pilot tries, for components of size 1.
    pub fn plain(precision: Precision, method: &str) -> Self {
        Self {
            precision,
            method: method.to_owned(),
            rtol: None,
            scale_exponents: Vec::new(),
            max_steps: None,
            angles: Vec::new(),
            unstable_rate: None,
            reason: String::new(),
            is_slowed_by_stiffness: false,
        }
    }

    /// What a stored study ran with, if its run folder records no settings.
    pub fn of_stored(study: &Value) -> Self {
        let solver = &study["solver"];
        let precision = solver["precision"].as_str().and_then(Precision::named);
        let method = solver["method"].as_str().unwrap_or(defaults::METHOD.name());
        Self::plain(precision.unwrap_or(defaults::PRECISION), method)
    }

    pub fn rtol(&self) -> f64 {
        self.rtol.unwrap_or(defaults::rtol(self.precision))
    }

    pub fn is_tighter_than(&self, other: &Self) -> bool {
        let rank = |settings: &Self| (settings.precision.bits(), -settings.rtol());
        rank(self) > rank(other)
    }

    /// Settings that serve wherever either of two does. Scales that are nearly as small as the other's stay.
    pub fn covering(&self, other: &Self) -> Self {
        let mut settings = if other.is_tighter_than(self) { other.clone() } else { self.clone() };
        if let Some(stiff) = [self, other].into_iter().find(|it| it.method == Method::STIFF.name()) {
            settings.method.clone_from(&stiff.method);
            settings.reason.clone_from(&stiff.reason);
        }
        settings.is_slowed_by_stiffness = self.is_slowed_by_stiffness || other.is_slowed_by_stiffness;
        let exponent = |settings: &Self, k: usize| settings.scale_exponents.get(k).copied().unwrap_or(0);
        let components = 0..self.scale_exponents.len().max(other.scale_exponents.len());
        settings.scale_exponents = if components.clone().all(|k| exponent(self, k) <= exponent(other, k) + 4)
        {
            self.scale_exponents.clone()
        } else {
            components.map(|k| exponent(self, k).min(exponent(other, k))).collect()
        };
        settings.unstable_rate = self.unstable_rate.into_iter().chain(other.unstable_rate).reduce(f64::max);
        settings.max_steps = self.max_steps.max(other.max_steps);
        settings.angles = [&self.angles[..], &other.angles].concat();
        settings.angles.sort_unstable();
        settings.angles.dedup();
        settings
    }

    /// Sets all that is left out but the precision, which a study has to be read in.
    pub fn apply(&self, left_out: LeftOut, solver: &mut Solver, components: usize) -> Result<()> {
        let method = Method::ALL.into_iter().chain([Method::Map]).find(|method| method.name() == self.method);
        let method = method.filter(|method| !left_out.method || method.error_power().is_some());
        let is_sound = self.angles.iter().all(|&k| k < components)
            && self.angles.is_sorted_by(|a, b| a < b)
            && self.rtol() > 0.0
            && self.unstable_rate.is_none_or(|rate| rate > 0.0)
            && self.max_steps != Some(0);
        let (Some(method), true) = (method, is_sound) else {
            return Err(Error::Input("the recorded solver settings do not fit this study".to_owned()));
        };
        if left_out.method {
            solver.method = method;
        }
        solver.unstable_rate = self.unstable_rate;
        if let Stepping::Adaptive { rtol, atol, .. } = &mut solver.stepping {
            if left_out.rtol {
                *rtol = self.rtol();
            }
            if left_out.atol {
                *atol = defaults::atol(*rtol);
                solver.scales = self.scale_exponents.iter().map(|&exponent| 2f64.powi(exponent)).collect();
            }
        }
        if left_out.max_steps {
            solver.max_steps = self.max_steps;
        }
        if left_out.angles {
            solver.angles.clone_from(&self.angles);
        }
        Ok(())
    }
}
