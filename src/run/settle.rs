//! Settles what a study leaves out, once, before anything is planned or compiled.

use std::sync::Arc;
use std::time::Instant;

use super::fit;
use super::survey::{Survey, served_by_all};
use crate::attractors::tighten_for_labels;
use crate::backend::Progress;
use crate::ensemble::{Device, DeviceChoice};
use crate::error::{Error, Result};
use crate::pilot::{self, Choice, Evidence};
use crate::precision::Precision;
use crate::study::{Settings, Study};

/// A study with a value for every setting.
pub struct Settled {
    pub study: Arc<Study>,
    /// What the pilot computed, if it ran.
    pub evidence: Option<Evidence>,
    pub seconds: f64,
}

impl Settled {
    /// By the pilot. Its choice does not depend on the devices, but for the format that serves as the wide one.
    pub fn by_pilot(study: &Study, devices: &DeviceChoice, progress: Progress) -> Result<Self> {
        let study = &*fit::with_estimate(study, devices, progress)?;
        let began = Instant::now();
        let devices = &devices.fitting(&study.problem)?;
        let choice = choose(study, progress)?;
        let mut settings = choice.settings.clone();
        if study.left_out.precision && settings.precision == Precision::F64 {
            settings.precision = wide_format(devices, &settings.reason, || choice.fits_f32x2(study))?;
        }
        let study = Arc::new(study.settled(settings)?);
        Ok(Self { study, evidence: choice.evidence, seconds: began.elapsed().as_secs_f64() })
    }

    /// By the pilot, for the devices of several machines. An open precision becomes one that they all serve alike.
    pub fn for_machines(study: &Study, surveys: &[Survey], progress: Progress) -> Result<Self> {
        let study = &*fit::with_estimate(study, &DeviceChoice::Cpu, progress)?;
        let choice = choose(study, progress)?;
        let mut settings = choice.settings.clone();
        if study.left_out.precision {
            let is_shared = |precision| served_by_all(surveys, precision).is_ok();
            if settings.precision == Precision::F32 && !is_shared(Precision::F32) {
                // The tolerance stays the one that the pilot tested.
                settings.rtol = Some(settings.rtol());
                settings.precision = Precision::F64;
                settings.reason += "; f64, because a worker's device has no f32";
            } else if settings.precision == Precision::F64
                && surveys.iter().any(|survey| survey.lacks_f64)
                && is_shared(Precision::F32x2)
                && choice.fits_f32x2(study)
            {
                settings.precision = Precision::F32x2;
            }
        }
        Self::as_recorded(study, settings)
    }

    pub fn as_recorded(study: &Study, settings: Settings) -> Result<Self> {
        Ok(Self { study: Arc::new(study.settled(settings)?), evidence: None, seconds: 0.0 })
    }
}

/// The pilot judges paths and columns, and the search for attractors then judges the labels.
fn choose(study: &Study, progress: Progress) -> Result<Choice> {
    let at_start = |_| progress(0.0);
    let mut choice = pilot::choose(study, &at_start)?;
    tighten_for_labels(study, &mut choice, &at_start)?;
    Ok(choice)
}

/// f64, unless the run is meant for a GPU that has none.
pub fn wide_format(choice: &DeviceChoice, reason: &str, fits_f32x2: impl Fn() -> bool) -> Result<Precision> {
    let devices = Device::select(choice, Precision::F32)?;
    let is_gpu = |device: &Device| matches!(device, Device::Gpu(_));
    let lacks_f64 =
        |device: &&Device| matches!(device, Device::Gpu(adapter) if !adapter.offers(Precision::F64));
    let Some(narrow) = devices.iter().find(lacks_f64) else { return Ok(Precision::F64) };
    if devices.iter().all(is_gpu) && fits_f32x2() {
        return Ok(Precision::F32x2);
    }
    // `auto` and `gpu:all` pass over such an adapter.
    match Device::select(choice, Precision::F64) {
        Ok(_) => Ok(Precision::F64),
        Err(_) => Err(Error::Input(format!(
            "this study needs f64 ({reason}), and {} has none: use `--device cpu`, or name a precision",
            narrow.info().name
        ))),
    }
}
