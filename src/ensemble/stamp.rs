//! The record of what computed some trajectories.

use serde::{Deserialize, Serialize};

use super::Device;
use crate::backend::{DeviceInfo, DeviceKind};

/// The version of the numerics. Raise it with any change that can alter a bit of a row, for the same study on the
/// same model of device. Run folders then tell the older rows from the newer ones.
pub const NUMERICS: u32 = 6;

/// The version of the numerics in a file that states none.
pub fn first_numerics() -> u32 {
    1
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeviceStamp {
    pub version: String,
    #[serde(default = "first_numerics")]
    pub numerics: u32,
    pub device: DeviceInfo,
    /// Why the CPU took over from a GPU, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<String>,
}

impl DeviceStamp {
    pub fn new(device: &Device) -> Self {
        Self {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            numerics: NUMERICS,
            device: device.info(),
            fallback: None,
        }
    }

    /// Whether both were made on one model of device, by whatever version.
    pub fn has_device_of(&self, other: &Self) -> bool {
        Self { device: self.device.clone(), ..other.clone() }.model() == other.model()
    }

    /// Stamps with the same model get the same bits. The CPU's name is left out, since it counts threads.
    ///
    /// Run folders store this text with each check, so a stored stamp must always give the same text.
    pub fn model(&self) -> String {
        let name = if self.device.kind == DeviceKind::Gpu { &self.device.name } else { "" };
        let model = format!("{} {name} {}", self.version, self.device.driver);
        if self.numerics == first_numerics() { model } else { format!("{model}, numerics {}", self.numerics) }
    }
}
