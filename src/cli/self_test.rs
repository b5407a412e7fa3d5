//! The report of `lagrangia devices --test`.

use super::{FAILED, print};
use crate::backend::gpu::{Adapter, NO_ADAPTER};
use crate::ensemble::{Device, DeviceChoice};
use crate::error::{DeviceFault, Error, Result};
use crate::precision::Precision;
use crate::run::self_test::{self, Findings};
use crate::text;

/// Prints as it goes, so that a driver that crashes or hangs still leaves a report of where.
pub fn report(choice: Option<&DeviceChoice>) -> Result<u8> {
    let adapters = Adapter::all();
    let devices: Vec<Device> = match choice {
        Some(choice) => Device::select(choice, Precision::F32)?,
        None => adapters.iter().cloned().map(Device::Gpu).chain([Device::Cpu]).collect(),
    };
    if devices.iter().any(|device| matches!(device, Device::Reference)) {
        return Err(Error::Input("the reference runs no kernels: test `cpu` or a GPU".to_owned()));
    }
    let os = std::env::consts::OS;
    let arch = std::env::consts::ARCH;
    print(&format!("lagrangia {} on {os} {arch}\n", env!("CARGO_PKG_VERSION")))?;
    if choice.is_none() && adapters.is_empty() {
        print(&format!("{NO_ADAPTER}\n"))?;
    }
    let mut status = 0;
    for device in &devices {
        let (label, precisions): (String, Vec<Precision>) = match device {
            Device::Gpu(adapter) => {
                let number = adapters.iter().position(|other| other.is(adapter));
                let number = number.ok_or_else(|| {
                    Error::Device(DeviceFault::new("the adapters have changed").with_advice("try again"))
                })?;
                (format!("gpu:{number}"), Precision::ALL.into_iter().filter(|&p| adapter.offers(p)).collect())
            }
            _ => ("cpu".to_owned(), vec![Precision::F32, Precision::F64]),
        };
        print(&format!("\n{label}  {}\n", text::device(&device.info())))?;
        for precision in precisions {
            print(&format!("  {:7}", precision.name()))?;
            let (has_passed, lines) =
                match self_test::test(device, label.parse().map_err(Error::Input)?, precision) {
                    Ok(findings) => describe(&findings),
                    Err(error) => (false, format!("FAILED: {}\n", error.brief())),
                };
            print(&lines)?;
            if !has_passed {
                status = FAILED;
            }
        }
    }
    Ok(status)
}

/// Whether every test passed, and the lines that say so.
fn describe(Findings { exact, tests }: &Findings) -> (bool, String) {
    let failed = tests.iter().filter(|(_, failures)| !failures.is_empty()).count();
    let mut text = match failed {
        0 => format!("passed all {} tests", tests.len()),
        _ => format!("FAILED {failed} of {} tests", tests.len()),
    };
    if let Some(exact) = exact {
        let kind = |is_integer: bool| if is_integer { "integer" } else { "floating-point" };
        text +=
            &format!(", with {} sums and {} products", kind(exact.integer_sum), kind(exact.integer_product));
    }
    for (name, failures) in tests {
        for failure in failures {
            text += &format!("\n    {name}: {failure}");
        }
    }
    (failed == 0, text + "\n")
}
