//! Which device a run gets.

use std::str::FromStr;

use crate::backend::gpu::{Adapter, Gpu, NO_ADAPTER, Saboteur, simulates_a_card};
use crate::backend::{DeviceInfo, DeviceKind, Program, cpu};
use crate::error::{Error, Result};
use crate::kernel::Kernel;
use crate::precision::Precision;
use crate::problem::Problem;

/// One invocation holds a trajectory's whole state, and its stages. WGSL promises it only 8 KB of variables, and the time
/// that a driver takes to compile it grows faster than its size.
const MAX_GPU_COMPONENTS: usize = 240;

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum DeviceChoice {
    Auto,
    /// The best adapter, or the one with this number or this in its name.
    Gpu(Option<String>),
    AllGpus,
    Cpu,
    Reference,
    Several(Vec<DeviceChoice>),
}

impl FromStr for DeviceChoice {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        if text.contains(',') {
            let choices = text.split(',').map(|one| one.trim().parse());
            return Ok(Self::Several(choices.collect::<std::result::Result<_, _>>()?));
        }
        match text {
            "auto" => Ok(Self::Auto),
            "gpu" => Ok(Self::Gpu(None)),
            "gpu:all" => Ok(Self::AllGpus),
            "cpu" => Ok(Self::Cpu),
            "reference" => Ok(Self::Reference),
            _ => match text.strip_prefix("gpu:") {
                Some(which) if !which.is_empty() => Ok(Self::Gpu(Some(which.to_owned()))),
                _ => Err("expected auto, gpu, gpu:NUMBER, gpu:NAME, gpu:all, cpu or reference".to_owned()),
            },
        }
    }
}

impl DeviceChoice {
    /// The choice for one problem. If that is too large for a GPU, `auto` becomes the CPU and a GPU is refused.
    pub fn fitting(&self, problem: &Problem) -> Result<Self> {
        self.fitting_with_copies(problem, problem.ode.copies.len())
    }

    /// The same for a problem that is to have this many copies of its state.
    pub fn fitting_with_copies(&self, problem: &Problem, copies: usize) -> Result<Self> {
        match self {
            Self::Auto if check_width(problem, copies).is_err() => Ok(Self::Cpu),
            Self::Auto | Self::Cpu | Self::Reference => Ok(self.clone()),
            Self::Gpu(_) | Self::AllGpus => check_width(problem, copies).map(|()| self.clone()),
            Self::Several(choices) => {
                let fitting = choices.iter().map(|choice| choice.fitting_with_copies(problem, copies));
                fitting.collect::<Result<_>>().map(Self::Several)
            }
        }
    }
}

pub(super) fn check_fits_a_gpu(problem: &Problem) -> Result<()> {
    check_width(problem, problem.ode.copies.len())
}

fn check_width(problem: &Problem, copies: usize) -> Result<()> {
    let width = (1 + copies) * problem.ode.layout().own().len();
    if width <= MAX_GPU_COMPONENTS {
        return Ok(());
    }
    let copies = if copies == 0 { "" } else { " with its tangent vectors and any twin" };
    Err(Error::Input(format!(
        "the system is too large for a GPU: it has {width} state components{copies}, and the most there is \
         {MAX_GPU_COMPONENTS}; use `--device cpu`"
    )))
}

#[derive(Clone)]
pub enum Device {
    Gpu(Adapter),
    Cpu,
    Reference,
}

impl Device {
    /// At least one device, and all serve the same precision.
    pub fn select(choice: &DeviceChoice, precision: Precision) -> Result<Vec<Self>> {
        let devices = match choice {
            DeviceChoice::Cpu => vec![Self::Cpu],
            DeviceChoice::Reference => vec![Self::Reference],
            DeviceChoice::Auto => {
                let hardware = Adapter::all().into_iter().find(|adapter| {
                    (!adapter.info().software || simulates_a_card()) && adapter.offers(precision)
                });
                vec![hardware.map_or(Self::Cpu, Self::Gpu)]
            }
            DeviceChoice::Gpu(which) => vec![Self::adapter(which.as_ref(), precision)?],
            DeviceChoice::AllGpus => {
                let mut adapters = Adapter::all();
                adapters.retain(|adapter| adapter.offers(precision));
                if adapters.is_empty() {
                    // This fails, and says why there is none.
                    vec![Self::adapter(None, precision)?]
                } else {
                    Adapter::distinct(adapters).into_iter().map(Self::Gpu).collect()
                }
            }
            DeviceChoice::Several(choices) => {
                let mut devices = Vec::new();
                for choice in choices {
                    devices.extend(Self::select(choice, precision)?);
                }
                devices
            }
        };
        if devices.iter().any(|device| device.serves(precision) != devices[0].serves(precision)) {
            return Err(Error::Input(format!(
                "these devices would serve {} with different precisions: use `--precision f64`",
                precision.name()
            )));
        }
        Ok(devices)
    }

    fn adapter(which: Option<&String>, precision: Precision) -> Result<Self> {
        let adapters = Adapter::all();
        if adapters.is_empty() {
            return Err(Error::Run(NO_ADAPTER.to_owned()));
        }
        let found = match which.map(|which| (which.parse::<usize>(), which)) {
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
                which.map_or("", String::as_str),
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

    /// An adapter's dispatches get `dispatch_scale` times their usual length.
    /// The reference runs no kernels, and leaves them to the CPU.
    pub fn compile(
        &self,
        kernel: &Kernel,
        dispatch_scale: f64,
        saboteur: Option<Saboteur>,
    ) -> Result<Box<dyn Program>> {
        let Self::Gpu(adapter) = self else { return Ok(Box::new(cpu::CpuProgram::new(kernel))) };
        let gpu = Gpu::open(adapter)?;
        let mut program = gpu.program(kernel, gpu.probe(kernel.precision)?)?;
        program.configure_dispatches(dispatch_scale, saboteur);
        Ok(Box::new(program))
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
