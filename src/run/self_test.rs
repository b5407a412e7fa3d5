//! The tests of `lagrangia devices --test`: a device against the host, in one precision.

use std::sync::Arc;

use super::Request;
use crate::backend::conformance::{self, Case, cases};
use crate::backend::cpu::CpuProgram;
use crate::backend::gpu::{self, ExactOperations, Gpu};
use crate::document::Origin;
use crate::ensemble::{Device, DeviceChoice};
use crate::error::Result;
use crate::precision::Precision;
use crate::study::Study;

/// A name, and a function that returns one line for each failure.
type Test = (&'static str, fn(&Subject) -> Result<Vec<String>>);

const TESTS: &[Test] = &[
    ("arithmetic", |subject| subject.compare(cases::ARITHMETIC)),
    ("chains of operations", |subject| subject.compare(cases::CHAINS)),
    ("NaN and overflow", |subject| subject.compare(cases::NOT_FINITE)),
    ("exact operations", |subject| subject.compare(cases::EXACT)),
    ("integers", |subject| subject.compare(cases::INTEGERS)),
    ("branches, loops and data", |subject| subject.compare(cases::CONTROL)),
    ("trigonometry", |subject| subject.compare(cases::TRIGONOMETRY)),
    ("inverse trigonometry", |subject| subject.compare(cases::INVERSE_TRIGONOMETRY)),
    ("exponentials", |subject| subject.compare(cases::EXPONENTIALS)),
    ("powers", |subject| subject.compare(cases::POWERS)),
    ("error functions", |subject| subject.compare(cases::ERROR_FUNCTIONS)),
    ("Bessel functions", |subject| subject.compare(cases::BESSEL_FUNCTIONS)),
    ("a checked run", checked_run),
];

/// Of what only a GPU does.
type GpuTest = (&'static str, fn(&Gpu, Precision) -> Result<Vec<String>>);

const GPU_TESTS: &[GpuTest] = &[
    ("conversions", gpu::conformance::arithmetic),
    ("indices", gpu::conformance::digits),
    ("reductions", gpu::conformance::reductions),
];

/// What is being tested.
struct Subject {
    choice: DeviceChoice,
    precision: Precision,
    /// The open device, and the version of the arithmetic that a run would use. `None` is the CPU.
    gpu: Option<(Gpu, ExactOperations)>,
}

impl Subject {
    fn open(device: &Device, choice: DeviceChoice, precision: Precision) -> Result<Self> {
        let Device::Gpu(adapter) = device else { return Ok(Self { choice, precision, gpu: None }) };
        let gpu = Gpu::open(adapter)?;
        let gpu = match gpu.probe(precision) {
            Ok(exact) => (gpu, exact),
            // The tests show the failure again, in more detail. An open device keeps its first fault.
            Err(_) => (Gpu::open(adapter)?, ExactOperations::SAFEST),
        };
        Ok(Self { choice, precision, gpu: Some(gpu) })
    }

    /// An error is one failure, after which the device is opened again for the next test.
    fn failures(&mut self, device: &Device, outcome: Result<Vec<String>>) -> Result<Vec<String>> {
        outcome.or_else(|error| {
            if let (Device::Gpu(adapter), Some((gpu, _))) = (device, &mut self.gpu) {
                *gpu = Gpu::open(&adapter.again())?;
            }
            Ok(vec![error.brief()])
        })
    }

    fn compare(&self, cases: &[Case]) -> Result<Vec<String>> {
        let failures = conformance::run(cases, self.precision, |kernel| match &self.gpu {
            Some((gpu, exact)) => Ok(Box::new(gpu.program(kernel, *exact)?)),
            None => Ok(Box::new(CpuProgram::new(kernel))),
        })?;
        Ok(failures.iter().map(ToString::to_string).collect())
    }
}

/// The whole path: the probe, the time loop, an event with its recorded rows, and the check.
fn checked_run(subject: &Subject) -> Result<Vec<String>> {
    let text = format!(
        "[system]\ncoordinates = ['x']\nlagrangian = \"x'^2/2 - x^2/2\"\n\
         [initial]\nx = {{ from = 1, to = 2, points = 100 }}\n\
         [events.centre]\ncrossing = 'x'\nrecord = 2\n\
         [solver]\nmethod = 'rk4'\ndt = 0.01\nuntil = 5\nprecision = '{}'",
        subject.precision.name()
    );
    let study = Arc::new(Study::read(&Origin::Text(text), &[], Default::default())?);
    let request = Request { device: subject.choice.clone(), has_usual_outputs: false, ..Request::default() };
    let summary = super::run(&study, &request, &|_| Ok(()))?.summary;
    let mut failures: Vec<String> =
        summary.provenance.check.iter().filter_map(|check| check.disagreement.clone()).collect();
    let mean = summary.to_json()["statistics"]["x"]["mean"].as_f64().unwrap_or(f64::NAN);
    let expected = 1.5 * 5f64.cos();
    if mean.is_nan() || (mean - expected).abs() > 1e-4 {
        failures.push(format!("the mean of x cos(5) over 1 <= x <= 2 is {mean}, expected {expected}"));
    }
    failures.extend(summary.warnings);
    Ok(failures)
}

pub struct Findings {
    /// On a GPU, the version of f32x2's arithmetic that was tested.
    pub exact: Option<ExactOperations>,
    /// Each test's name and failures.
    pub tests: Vec<(&'static str, Vec<String>)>,
}

/// Runs every test, whatever the earlier ones found. Only a device that cannot be opened is an error.
/// `choice` must select `device`.
pub fn test(device: &Device, choice: DeviceChoice, precision: Precision) -> Result<Findings> {
    let mut subject = Subject::open(device, choice, precision)?;
    let exact = subject.gpu.as_ref().filter(|_| precision == Precision::F32x2).map(|(_, exact)| *exact);
    let mut tests = Vec::new();
    for &(name, test) in TESTS {
        let outcome = test(&subject);
        tests.push((name, subject.failures(device, outcome)?));
    }
    for &(name, test) in GPU_TESTS {
        let Some((gpu, _)) = &subject.gpu else { break };
        let outcome = test(gpu, precision);
        tests.push((name, subject.failures(device, outcome)?));
    }
    Ok(Findings { exact, tests })
}
