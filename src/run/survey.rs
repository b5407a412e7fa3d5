//! What the devices of several machines can serve, and the one precision that a run which they share gets.

use serde::{Deserialize, Serialize};

use crate::ensemble::{Device, DeviceChoice};
use crate::error::{Error, Result};
use crate::precision::Precision;

/// What one machine makes of a choice of devices.
#[derive(Clone, Serialize, Deserialize)]
pub struct Survey {
    /// The names of the devices that it gives f32.
    names: String,
    /// Whether one of those is a GPU without f64.
    pub(super) lacks_f64: bool,
    /// Each precision that it can be asked for, and the one that it then works in.
    served: Vec<[Precision; 2]>,
}

impl Survey {
    pub fn of(choice: &DeviceChoice) -> Result<Self> {
        let devices = Device::select(choice, Precision::F32).or_else(|refusal| {
            // Devices that differ in f32 may agree in f64.
            Device::select(choice, Precision::F64).map_err(|_| refusal)
        })?;
        let names: Vec<String> = devices.iter().map(|device| device.info().name).collect();
        let lacks_f64 = |device: &Device| matches!(device, Device::Gpu(gpu) if !gpu.offers(Precision::F64));
        let mut served = Vec::new();
        for asked in [Precision::F32, Precision::F32x2, Precision::F64] {
            if let Ok(devices) = Device::select(choice, asked) {
                served.push([asked, devices[0].serves(asked)]);
            }
        }
        Ok(Self { names: names.join(", "), lacks_f64: devices.iter().any(lacks_f64), served })
    }

    fn serves(&self, asked: Precision) -> Option<Precision> {
        self.served.iter().find(|pair| pair[0] == asked).map(|pair| pair[1])
    }
}

/// The precision that every machine works in when asked for this one. It is an error if they differ.
pub fn served_by_all(surveys: &[Survey], asked: Precision) -> Result<Precision> {
    let first = surveys.first().map_or(Some(asked), |survey| survey.serves(asked));
    if let Some(served) = first
        && surveys.iter().all(|survey| survey.serves(asked) == first)
    {
        return Ok(served);
    }
    let mut answers = Vec::new();
    for survey in surveys {
        answers.push(match survey.serves(asked) {
            Some(served) => format!("{} would work in {}", survey.names, served.name()),
            None => format!("{} cannot", survey.names),
        });
    }
    answers.sort();
    answers.dedup();
    Err(Error::Input(format!(
        "the workers' devices cannot all serve {} alike ({}): choose other devices, or name another precision",
        asked.name(),
        answers.join("; ")
    )))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::Origin;
    use crate::run::Settled;
    use crate::study::Study;
    use Precision::{F32, F32x2, F64};

    fn machine(names: &str, lacks_f64: bool, served: &[Precision]) -> Survey {
        Survey { names: names.to_owned(), lacks_f64, served: served.iter().map(|&one| [one, one]).collect() }
    }

    #[test]
    fn a_wide_run_gets_the_format_that_all_machines_have() {
        let text = "system.rates.x = '-x/3'\ninitial.x = 1\nsolver = { until = 1, rtol = 1e-9 }";
        let study = Study::read(&Origin::Text(text.to_owned()), &[], Default::default()).unwrap();
        let cpu = Survey::of(&DeviceChoice::Cpu).unwrap();
        let card = machine("card", false, &[F32, F32x2, F64]);
        let laptop = machine("laptop", true, &[F32, F32x2]);
        let laptop_or_its_cpu = machine("laptop", true, &[F32, F32x2, F64]);
        let served = |surveys: [&Survey; 2]| {
            let surveys = surveys.map(Survey::clone);
            let settled = Settled::for_machines(&study, &surveys, &|_| Ok(())).unwrap();
            served_by_all(&surveys, settled.study.problem.solver.precision)
        };
        assert_eq!(served([&card, &cpu]).unwrap(), F64);
        assert_eq!(served([&card, &laptop]).unwrap(), F32x2);
        assert_eq!(served([&laptop_or_its_cpu, &laptop_or_its_cpu]).unwrap(), F32x2);
        assert_eq!(served([&laptop_or_its_cpu, &cpu]).unwrap(), F64);
        assert!(served([&laptop, &cpu]).unwrap_err().to_string().contains("laptop cannot"));
    }
}
