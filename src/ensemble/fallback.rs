//! With `auto`, a GPU that cannot be opened, fails its probe or does not compile the kernel gives way to the CPU.

use super::device::check_fits_a_gpu;
use super::{Device, DeviceChoice, Engine, KeptPrograms, Tamper};
use crate::error::{Error, Result};
use crate::problem::Problem;

/// An engine on each of the devices that `choice` selected. If the CPU took over, its stamp says why.
pub fn open_engines(
    problem: &Problem,
    choice: &DeviceChoice,
    devices: &[Device],
    tamper: Tamper,
    kept: Option<&KeptPrograms>,
) -> Result<Vec<Engine>> {
    // The devices may have been selected for the same system without its tangent vectors.
    let devices = if *choice == DeviceChoice::Auto && check_fits_a_gpu(problem).is_err() {
        &[Device::Cpu]
    } else {
        devices
    };
    Engine::on_each(problem, devices, tamper, kept).or_else(|error| fall_back(error, problem, choice, tamper))
}

/// The engines that replace those which failed to open, or else the error.
pub(super) fn fall_back(
    error: Error,
    problem: &Problem,
    choice: &DeviceChoice,
    tamper: Tamper,
) -> Result<Vec<Engine>> {
    let (DeviceChoice::Auto, Some(fault)) = (choice, error.device_fault()) else { return Err(error) };
    let warning = format!(
        "the CPU took over, because {}; `lagrangia devices --test` makes a report to send us",
        fault.brief()
    );
    let mut engines = Engine::on_each(problem, &[Device::Cpu], tamper, None)?;
    engines[0].warnings.push(warning.clone());
    engines[0].stamp.fallback = Some(warning);
    Ok(engines)
}
