//! The reference integrates some legs of a fit again, and must find the same readings and derivatives.

use super::legs::Leg;
use super::objective::{Guess, Objective};
use super::shooting::Shooter;
use crate::backend::Progress;
use crate::error::{Error, Result};
use crate::measurements::Sensor;
use crate::sampling::spread;

/// The legs that are compared, if they are segments of the typical length.
const SAMPLE: usize = 8;
/// Readings must agree within this share of the noise, and derivatives within this share of their largest.
const READINGS_AGREE: f64 = 0.05;
const SLOPES_AGREE: f64 = 1e-3;
/// A row may fall on either side of a jump, so this share of the rows may differ.
const EXCUSED: f64 = 0.05;

pub struct Witness<'w, 'a> {
    pub host: &'w mut Shooter<'a>,
    pub reference: Shooter<'a>,
    pub sensors: &'w [Sensor],
    /// A typical change of each variable and each unknown.
    pub sizes: &'w [f64],
}

impl Witness<'_, '_> {
    pub fn confirm(&mut self, objective: &Objective, guess: &Guess, progress: Progress) -> Result<()> {
        let all: Vec<Leg> = objective.legs(guess).collect();
        let count = if all.iter().any(|leg| leg.segment.is_linked) { SAMPLE } else { 1 };
        let legs: Vec<Leg> = spread(all.len() as u64, count).into_iter().map(|k| all[k as usize]).collect();
        let own = self.host.shoot(&legs, |_, shot| Some(shot), progress)?;
        let others = self.reference.shoot(&legs, |_, shot| Some(shot), progress)?;
        let mut compared = 0;
        let mut differences = Vec::new();
        for ((leg, own), other) in legs.iter().zip(own).zip(others) {
            let (Some(own), Some(other)) = (own, other) else {
                return Err(disagreement(&format!(
                    "the trajectory from t = {} fails on one of them",
                    leg.segment.span[0]
                )));
            };
            for (own, other) in
                objective.residuals(leg.segment, &own).zip(objective.residuals(leg.segment, &other))
            {
                let sigma = objective.sigmas[own.sensor];
                let profile = &objective.setting.profiles[own.sensor];
                let scaled = |slopes: &[f64]| {
                    slopes.iter().zip(self.sizes).map(|(slope, size)| slope * size).collect::<Vec<f64>>()
                };
                let [slopes, other_slopes] = [own.slopes, other.slopes].map(scaled);
                let largest = slopes.iter().fold(profile.spread, |largest, slope| largest.max(slope.abs()));
                let agrees = (own.value - other.value).abs() <= READINGS_AGREE * sigma + 1e-8 * largest
                    && slopes
                        .iter()
                        .zip(&other_slopes)
                        .all(|(own, other)| (own - other).abs() <= SLOPES_AGREE * largest);
                compared += 1;
                if !agrees {
                    differences.push((own.sensor, leg.segment.span[0]));
                }
            }
        }
        match differences.first() {
            Some(&(sensor, time)) if differences.len() as f64 > EXCUSED * f64::from(compared) + 1.0 => {
                Err(disagreement(&format!(
                    "`{}` or its derivatives differ after t = {time}, and in {} of {compared} observations",
                    self.sensors[sensor].name,
                    differences.len()
                )))
            }
            _ => Ok(()),
        }
    }
}

fn disagreement(how: &str) -> Error {
    Error::Disagrees(format!("the CPU disagrees with the reference, so there is no fit to trust: {how}"))
}
