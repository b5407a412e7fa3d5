//! Which device a run gets.

use std::str::FromStr;

use crate::backend::gpu::{Adapter, NO_ADAPTER};
use crate::backend::{DeviceInfo, DeviceKind, cpu};
use crate::error::{Error, Result};
use crate::precision::Precision;

#[derive(Clone, Debug, PartialEq)]
pub enum DeviceChoice {
    Auto,
    /// The best adapter, or the one with this number or this in its name.
    Gpu(Option<String>),
    Cpu,
    Reference,
}

impl FromStr for DeviceChoice {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        match (text, text.strip_prefix("gpu:")) {
            ("auto", _) => Ok(Self::Auto),
            ("gpu", _) => Ok(Self::Gpu(None)),
            ("cpu", _) => Ok(Self::Cpu),
            ("reference", _) => Ok(Self::Reference),
            (_, Some(which)) if !which.is_empty() && which != "all" => Ok(Self::Gpu(Some(which.to_owned()))),
            _ => Err("expected auto, gpu, gpu:NUMBER, gpu:NAME, cpu or reference".to_owned()),
        }
    }
}

#[derive(Clone)]
pub enum Device {
    Gpu(Adapter),
    Cpu,
    Reference,
}

impl Device {
    pub fn select(choice: &DeviceChoice, precision: Precision) -> Result<Self> {
        let which = match choice {
            DeviceChoice::Cpu => return Ok(Self::Cpu),
            DeviceChoice::Reference => return Ok(Self::Reference),
            DeviceChoice::Auto => {
                let hardware = Adapter::all()
                    .into_iter()
                    .find(|adapter| !adapter.info().software && adapter.offers(precision));
                return Ok(hardware.map_or(Self::Cpu, Self::Gpu));
            }
            DeviceChoice::Gpu(which) => which,
        };
        let adapters = Adapter::all();
        let found = match which.as_ref().map(|which| (which.parse::<usize>(), which)) {
            _ if adapters.is_empty() => return Err(Error::Run(NO_ADAPTER.to_owned())),
            None => adapters.first(),
            Some((Ok(number), _)) if number < adapters.len() => adapters.get(number),
            // A number such as 4090 is part of a name; a single digit is not.
            Some((Ok(0..10), _)) => None,
            Some((_, name)) => adapters
                .iter()
                .find(|adapter| adapter.info().name.to_lowercase().contains(&name.to_lowercase())),
        };
        let adapter = found.ok_or_else(|| {
            let listed: Vec<String> = adapters
                .iter()
                .enumerate()
                .map(|(k, adapter)| format!("gpu:{k} ({})", adapter.info().name))
                .collect();
            Error::Input(format!(
                "no adapter matches `gpu:{}`; there are {}",
                which.as_deref().unwrap_or(""),
                listed.join(", ")
            ))
        })?;
        if !adapter.offers(precision) {
            let name = adapter.info().name;
            return Err(Error::Input(format!(
                "{name} has no f64: use `--precision f32x2` for about 14 digits, or `--device cpu`"
            )));
        }
        Ok(Self::Gpu(adapter.clone()))
    }

    /// The precision that it uses when asked for one; never a lower one.
    pub fn serves(&self, precision: Precision) -> Precision {
        match (self, precision) {
            (Self::Reference, _) | (Self::Cpu, Precision::F32x2) => Precision::F64,
            _ => precision,
        }
    }

    pub fn info(&self) -> DeviceInfo {
        match self {
            Self::Gpu(adapter) => adapter.info(),
            Self::Cpu => cpu::info(),
            Self::Reference => DeviceInfo {
                name: "reference".into(),
                kind: DeviceKind::Reference,
                software: false,
                driver: "plain f64".into(),
            },
        }
    }
}
