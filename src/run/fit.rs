//! Makes a study's fit, before anything else is settled.

use std::borrow::Cow;
use std::sync::Arc;

use super::settle::wide_format;
use super::{Devices, Request};
use crate::backend::Progress;
use crate::ensemble::DeviceChoice;
use crate::error::Result;
use crate::fit;
use crate::study::Study;

/// The share of a run's progress that its fit takes.
const SHARE: f64 = 0.98;

/// The study with its estimate, if it has a fit. An estimate that it has already is kept.
pub fn with_estimate<'s>(
    study: &'s Study,
    choice: &DeviceChoice,
    progress: Progress,
) -> Result<Cow<'s, Study>> {
    let Some(stated) = study.fit.as_ref().filter(|_| study.estimate.is_none()) else {
        return Ok(Cow::Borrowed(study));
    };
    // The search's kernel has a tangent vector for each start and each unknown, which the study's own has not.
    let tangents = stated.unknowns.len() + study.problem.ode.layout().own().len();
    let choice = choice.fitting_with_copies(&study.problem, tangents)?;
    let mut problem = study.problem.clone();
    if study.left_out.precision {
        problem.solver.precision = wide_format(&choice, "for a fit", || true)?;
    }
    let devices = Devices::select(&Request { device: choice, ..Request::default() }, &problem)?;
    let of_fit = |share: f64| progress(SHARE * share);
    let estimate =
        devices.with_workers(&problem, &of_fit, |workers| fit::estimate(study, stated, workers))?;
    study.with_estimate(Arc::new(estimate)).map(Cow::Owned)
}
