//! What a study's settings cost, and what they give.

use serde::Serialize;

use crate::backend::DeviceInfo;
use crate::output::{Format, log_curves};

#[derive(Serialize)]
pub struct Tradeoffs {
    pub version: String,
    pub study: serde_json::Value,
    pub trajectories: u64,
    /// The least error that can be told. A point with a smaller one is given this.
    pub resolution: f64,
    pub curves: Vec<Curve>,
    /// The study as it stands, on each device.
    pub own: Vec<Curve>,
}

/// One method in one precision on one device, from its loosest setting on.
#[derive(Serialize)]
pub struct Curve {
    /// As `--device` calls it.
    pub label: String,
    pub device: DeviceInfo,
    pub method: &'static str,
    pub precision: &'static str,
    pub points: Vec<Point>,
    /// Why it ends early, if it does.
    pub reason: Option<String>,
    pub disagrees: bool,
}

#[derive(Serialize)]
pub struct Point {
    pub rtol: Option<f64>,
    /// Fixed steps over the whole run.
    pub steps: Option<u64>,
    /// The arguments that give `run` this setting.
    pub flags: Vec<String>,
    pub error: f64,
    /// For the whole ensemble, at the rate of the `timed` trajectories.
    pub seconds: f64,
    pub timed: u64,
}

impl Tradeoffs {
    /// The points that are more accurate than all faster ones, with the fastest first.
    pub fn front(&self) -> Vec<(&Curve, &Point)> {
        let sound = self.curves.iter().chain(&self.own).filter(|curve| !curve.disagrees);
        let mut all: Vec<_> =
            sound.flat_map(|curve| curve.points.iter().map(move |point| (curve, point))).collect();
        all.sort_by(|a, b| a.1.seconds.total_cmp(&b.1.seconds));
        let mut least = f64::INFINITY;
        all.retain(|(_, point)| {
            let is_better = point.error < least;
            least = least.min(point.error);
            is_better
        });
        all
    }

    pub fn cheapest(&self, error: f64) -> Option<(&Curve, &Point)> {
        self.front().into_iter().find(|(_, point)| point.error <= error)
    }

    pub(super) fn draw(&self, title: &str, format: Format) -> Vec<u8> {
        let has_one_device = self.curves.iter().all(|curve| curve.label == self.curves[0].label);
        let line = |curve: &Curve| {
            let software = if curve.device.software { " (software)" } else { "" };
            let device = if has_one_device && software.is_empty() {
                String::new()
            } else {
                format!("{}{software}, ", curve.label)
            };
            let points = curve.points.iter().map(|point| (point.error, point.seconds)).collect();
            (format!("{device}{} in {}", curve.method, curve.precision), points)
        };
        let drawn = self.curves.iter().filter(|curve| !curve.disagrees && !curve.points.is_empty());
        let seconds = format!("seconds for {} trajectories", self.trajectories);
        log_curves(title, ["median error of the final state", &seconds], drawn.map(line).collect(), format)
    }
}
