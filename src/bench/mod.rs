//! Times studies on devices over growing ensembles. No speed is given without its error and its check.

mod peak;
mod results;
mod suite;

use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use results::{Case, Results, Verdict};

use crate::backend::Progress;
use crate::backend::gpu::Adapter;
use crate::check::{Budget, check};
use crate::ensemble::{Chunk, Device, DeviceChoice, Engine, Tamper, Witness};
use crate::error::{DeviceFault, Error, Result};
use crate::formats::PendingFile;
use crate::lower::lower;
use crate::precision::Precision;
use crate::problem::Problem;
use crate::run::{OutputKind, beside};
use crate::sampling::spread;
use crate::study::Study;
use results::Size;

const SMALLEST: u64 = 64;
const GROWTH: u64 = 4;
const LARGEST: u64 = 1 << 23;
const REPEATS: usize = 3;
/// The trajectories that are checked, and whose error is measured.
const SAMPLE: usize = 8;
/// A software adapter takes longer to compile a step of more operations in f32x2 than the whole suite should.
const LARGEST_IN_SOFTWARE: usize = 300;

pub struct Benchmark {
    /// `None` is the fixed suite.
    pub study: Option<Study>,
    /// `None` is every device.
    pub device: Option<DeviceChoice>,
    /// `None` is each one, or for a study its own.
    pub precision: Option<Precision>,
    pub seconds: f64,
    pub outputs: Vec<PathBuf>,
    pub tamper: Tamper,
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

/// `None` if the reference does not get there in its time, or no trajectory does.
fn error(
    problem: &Problem,
    Chunk { inputs, ends }: &Chunk,
    deadline: Instant,
    progress: Progress,
) -> Option<f64> {
    let (tight, in_time) = (problem.most_accurate(1e-13), |done| {
        if Instant::now() > deadline { Err(Error::Interrupted) } else { progress(done) }
    });
    let exact = Engine::new(&tight, &Device::Reference).ok()?.integrate(&tight, inputs, &in_time).ok()?;
    let rows =
        (0..inputs.len()).filter(|&row| !ends.status[row].has_failed() && !exact.status[row].has_failed());
    median(
        rows.map(|row| {
            problem
                .ode
                .layout()
                .own()
                .map(|k| (ends.state[k][row] - exact.state[k][row]).abs())
                .fold(0.0, f64::max)
        })
        .collect(),
    )
}

/// Also returns the seconds that the repeats took.
fn time(
    problem: &Problem,
    engine: &mut Engine,
    trajectories: u64,
    peak: Option<f64>,
    progress: Progress,
) -> Result<(Size, f64)> {
    // A small ensemble is repeated.
    let indices = spread(problem.ensemble.trajectories(), trajectories as usize);
    let indices: Vec<u64> = indices.into_iter().cycle().take(trajectories as usize).collect();
    let (mut repeats, mut total) = (Vec::new(), 0.0);
    for _ in 0..REPEATS {
        let (began, mut steps, mut rejected) = (Instant::now(), 0.0, 0.0);
        engine.spent = Default::default();
        for chunk in indices.chunks(engine.capacity) {
            let ends = engine.integrate(problem, &problem.inputs(chunk.to_vec()), progress)?;
            steps += ends.steps.iter().sum::<f64>();
            rejected += ends.rejected.iter().map(|&count| f64::from(count)).sum::<f64>();
        }
        let (seconds, spent) = (began.elapsed().as_secs_f64(), engine.spent);
        total += seconds;
        repeats.push(Size {
            trajectories,
            steps_per_second: steps / seconds,
            spread: [0.0; 2],
            repeats: REPEATS,
            kernel_steps_per_second: steps / spent.kernel,
            share_of_peak: peak
                .map(|peak| (steps + rejected) * engine.flops_per_step() as f64 / spent.kernel / peak),
            kernel_seconds: spent.kernel,
            transfer_seconds: spent.transfer,
            host_seconds: seconds - spent.kernel - spent.transfer,
        });
    }
    repeats.sort_by(|a, b| a.steps_per_second.total_cmp(&b.steps_per_second));
    Ok((
        Size {
            spread: [0, REPEATS - 1].map(|k| repeats[k].steps_per_second),
            ..repeats[REPEATS / 2].clone()
        },
        total,
    ))
}

impl Benchmark {
    /// Fills in the case. The ensemble grows while the next size fits in the budget.
    fn measure(
        &self,
        case: &mut Case,
        (problem, device): (&Problem, &Device),
        budget: f64,
        progress: Progress,
    ) -> Result<()> {
        let began = Instant::now();
        if self.study.is_none()
            && case.device.software
            && case.precision == Precision::F32x2.name()
            && lower(problem, Precision::F32)?.kernel.flops_per_step() > LARGEST_IN_SOFTWARE
        {
            (case.verdict, case.reason) =
                (Verdict::Skipped, Some("too slow to compile on a software adapter".to_owned()));
            return Ok(());
        }
        let engine = &mut Engine::on_each(problem, std::slice::from_ref(device), self.tamper)?.remove(0);
        (case.compile_seconds, case.flops_per_step) =
            (engine.spent.derive + engine.spent.compile, engine.flops_per_step());
        let inputs = problem.inputs(spread(problem.ensemble.trajectories(), SAMPLE));
        let sample = Chunk { ends: engine.integrate(problem, &inputs, progress)?, inputs };
        let witnesses: Vec<Witness> =
            (0..sample.inputs.len()).map(|row| Witness::new(problem, &sample, row, &engine.stamp)).collect();
        if let Some(how) = check(problem, engine, &witnesses, Budget::default(), progress)?.disagreement {
            (case.verdict, case.reason) = (Verdict::Disagrees, Some(how));
            return Ok(());
        } else if sample.ends.status.iter().all(|status| status.has_failed()) {
            return Err(Error::Run("every sampled trajectory failed".to_owned()));
        }
        case.error =
            error(problem, &sample, Instant::now() + Duration::from_secs_f64(budget.max(5.0)), progress);
        case.reason = case
            .error
            .is_none()
            .then(|| "the error is unknown: the reference did not get there in its time".to_owned());
        // However long that took, a quarter of the budget is left for timing.
        let mut left = (budget - began.elapsed().as_secs_f64()).max(budget / 4.0);
        for trajectories in std::iter::successors(Some(SMALLEST), |&size| {
            (size < LARGEST).then(|| LARGEST.min(GROWTH * size))
        }) {
            let (size, seconds) = time(problem, engine, trajectories, case.peak_flops, progress)?;
            // Until a device is full, more trajectories take hardly longer.
            let gain = case
                .sizes
                .last()
                .map_or(1.0, |last| (size.steps_per_second / last.steps_per_second).clamp(1.0, 2.0));
            case.sizes.push(size);
            left -= seconds;
            if seconds * GROWTH as f64 / gain > left {
                break;
            }
        }
        // A fault that the engine got over still spoils the timings.
        match engine.warnings.first() {
            Some(fault) => Err(Error::Device(DeviceFault::new(fault))),
            None => Ok(()),
        }
    }

    /// Each device with its label, and its studies by precision.
    fn plan(&self) -> Result<Vec<(String, Device, Vec<Study>)>> {
        let (adapters, mut plan) = (Adapter::all(), Vec::new());
        let devices = match &self.device {
            Some(choice) => Device::select(choice, Precision::F32)?,
            None => Adapter::distinct(adapters.clone())
                .into_iter()
                .map(Device::Gpu)
                .chain([Device::Cpu])
                .collect(),
        };
        for device in devices {
            let (label, offers): (String, &dyn Fn(Precision) -> bool) = match &device {
                Device::Gpu(adapter) => (
                    format!("gpu:{}", adapters.iter().position(|other| other.is(adapter)).unwrap_or(0)),
                    &|precision| adapter.offers(precision),
                ),
                Device::Cpu => ("cpu".to_owned(), &|precision| device.serves(precision) == precision),
                Device::Reference => ("reference".to_owned(), &|precision| precision == Precision::F64),
            };
            match &self.study {
                Some(study) => plan.push((label, device.clone(), vec![study.clone()])),
                None => {
                    for precision in Precision::ALL.into_iter().filter(|&precision| {
                        self.precision.map_or(offers(precision), |only| only == precision)
                    }) {
                        plan.push((label.clone(), device.clone(), suite::studies(precision)?));
                    }
                }
            }
        }
        Ok(plan)
    }

    /// A device's failure is noted in its cases, and the rest go on.
    pub fn run(&self, progress: Progress) -> Result<(Results, Vec<PathBuf>)> {
        let (plan, began, mut files) = (self.plan()?, Instant::now(), Vec::new());
        let mut names: Vec<&str> = plan[0].2.iter().map(|study| study.recipe.name.as_str()).collect();
        names.dedup();
        for path in &self.outputs {
            match OutputKind::of(path) {
                _ if self
                    .study
                    .iter()
                    .flat_map(|study| &study.paths)
                    .any(|input| input.canonicalize().ok() == path.canonicalize().ok()) =>
                {
                    return Err(Error::Input(format!(
                        "{} would overwrite the study or one of its files",
                        path.display()
                    )));
                }
                Some(OutputKind::Picture(format)) => {
                    for &name in &names {
                        files.push((
                            Some((name, format)),
                            PendingFile::create(&if names.len() > 1 {
                                beside(path, name)
                            } else {
                                path.clone()
                            })?,
                        ));
                    }
                }
                Some(OutputKind::Summary) => files.push((None, PendingFile::create(path)?)),
                _ => {
                    return Err(Error::Input(format!(
                        "cannot tell what to write to {}: expected a name ending in .json, .png or .svg",
                        path.display()
                    )));
                }
            }
        }
        let mut results = Results {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            suite: self.study.is_none().then_some(suite::NUMBER),
            study: self.study.as_ref().map(|study| study.recipe.study.clone()),
            cases: Vec::new(),
        };
        let count: usize = plan.iter().map(|(.., studies)| studies.len()).sum();
        for (label, device, studies) in &plan {
            let precision = device.serves(studies[0].problem.solver.precision);
            let peak = (!matches!(device, Device::Reference))
                .then(|| peak::peak(device, precision, &|_| progress(0.0)).ok())
                .flatten();
            for study in studies {
                let (problem, done) =
                    (&Problem { save_every: None, ..study.problem.clone() }, results.cases.len());
                let mut case = Case {
                    label: label.clone(),
                    device: device.info(),
                    study: study.recipe.name.clone(),
                    method: problem.solver.method.name().to_owned(),
                    precision: precision.name().to_owned(),
                    verdict: Verdict::Measured,
                    reason: None,
                    compile_seconds: 0.0,
                    error: None,
                    flops_per_step: 0,
                    peak_flops: peak,
                    overtakes_cpu_at: None,
                    sizes: Vec::new(),
                };
                let budget = ((self.seconds - began.elapsed().as_secs_f64()) / (count - done) as f64)
                    .max(self.seconds / count as f64 / 2.0);
                match self
                    .measure(&mut case, (problem, device), budget, &|_| progress(done as f64 / count as f64))
                {
                    Ok(()) => {}
                    Err(Error::Interrupted) => return Err(Error::Interrupted),
                    Err(why) => {
                        (case.verdict, case.reason, case.sizes) =
                            (Verdict::Failed, Some(why.to_string()), Vec::new())
                    }
                }
                results.cases.push(case);
            }
        }
        results.find_crossovers();
        for (picture, file) in &mut files {
            file.write(&picture.map_or_else(
                || format!("{:#}\n", serde_json::json!(results)).into_bytes(),
                |(name, format)| results.draw(name, format),
            ))?;
        }
        Ok((results, PendingFile::publish(files.into_iter().map(|(_, file)| file).collect())?))
    }
}
