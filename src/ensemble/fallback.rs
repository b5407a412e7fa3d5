//! With `auto`, a GPU that cannot be opened, fails its probe or does not compile the kernel gives way to the CPU.

use super::{Device, DeviceChoice, Engine, Tamper};
use crate::error::{Error, Result};
use crate::problem::Problem;

const LONGEST_CAUSE: usize = 500;

/// An engine on each of the devices that `choice` selected. If the CPU took over, its maker says why.
pub fn open_engines(
    problem: &Problem,
    choice: &DeviceChoice,
    devices: &[Device],
    tamper: Tamper,
) -> Result<Vec<Engine>> {
    match Engine::on_each(problem, devices, tamper) {
        Err(Error::Device(why) | Error::DeviceMemory(why)) if *choice == DeviceChoice::Auto => {
            let line = format!(
                "the CPU took over, because {}; `lagrangia devices --test` makes a report to send us",
                cause(&why)
            );
            let mut engines = Engine::on_each(problem, &[Device::Cpu], tamper)?;
            engines[0].warnings.push(line.clone());
            engines[0].maker.fallback = Some(line);
            Ok(engines)
        }
        outcome => outcome,
    }
}

/// A device's error on one line, without its closing advice or a compiler's warnings.
pub fn cause(message: &str) -> String {
    let message = message.rsplit_once(';').map_or(message, |(cause, _)| cause);
    let mut lines = message.lines();
    let first = lines.next();
    let kept = first.into_iter().chain(lines.filter(|line| !line.contains("warning")));
    let line = kept.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(LONGEST_CAUSE) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line,
    }
}
