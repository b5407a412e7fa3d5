//! A problem made ready on one device: inputs in, ends out, whatever the device does meanwhile.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Checkpoints, Device, Maker, plain};
use crate::backend::gpu::Saboteur;
use crate::backend::{Program, Progress, fitting_in_memory};
use crate::error::{Error, Result};
use crate::kernel::Kernel;
use crate::lower::{DeviceConversions, Lowered, lower};
use crate::precision::Precision;
use crate::problem::{Ends, Problem, Scheduler, Snapshot};
use crate::sampling::Inputs;

/// The wait before each new try of a chunk. A driver takes a few seconds to reset.
const WAITS: [Duration; 3] = [Duration::ZERO, Duration::from_secs(1), Duration::from_secs(4)];

/// Tests plant faults with it: in a kernel and in a device's conversions before they are compiled, and in dispatches.
#[derive(Clone, Copy, Default)]
pub struct Tamper {
    pub kernel: Option<fn(&mut Kernel)>,
    pub conversions: Option<fn(&mut DeviceConversions)>,
    pub dispatch: Option<Saboteur>,
}

/// How often a batch has been tried again.
#[derive(Default)]
pub(super) struct Retries(usize);

/// Seconds, by what they went on.
#[derive(Clone, Copy, Default)]
pub struct Spent {
    pub derive: f64,
    pub compile: f64,
    pub transfer: f64,
    pub kernel: f64,
}

/// Its methods take the problem that it was made for, or that problem with another table.
pub struct Engine {
    device: Device,
    /// `None` for the reference.
    pub(super) lowered: Option<Arc<Lowered>>,
    /// `None` also after a fault, until the device is opened again.
    pub(super) program: Option<Box<dyn Program>>,
    pub(super) tamper: Tamper,
    /// The share of their usual length that dispatches have since the last fault.
    dispatch_scale: f64,
    /// Whether a GPU may make inputs and statistics, and whether it has been tried at that.
    pub(super) converts: bool,
    pub(super) has_rehearsed: bool,
    /// Whether the device's next reduction is compared with the host's.
    pub(super) must_vouch: bool,
    /// The lists that the device was last given. Their memory is used again.
    pub(super) entries: Vec<f64>,
    /// The most trajectories that it steps at once.
    pub capacity: usize,
    pub maker: Maker,
    pub precision: Precision,
    pub spent: Spent,
    /// The faults that it has got over.
    pub warnings: Vec<String>,
}

/// What is done while trajectories run.
#[derive(Clone, Copy)]
pub struct Watch<'a> {
    pub progress: Progress<'a>,
    /// The ascending numbers of attempted steps after which to take snapshots.
    pub pauses: &'a [u64],
    /// The first pause after this is the last, and the trajectories are left there.
    pub deadline: Option<Instant>,
    pub checkpoints: Option<&'a Checkpoints>,
}

impl<'a> Watch<'a> {
    pub fn new(progress: Progress<'a>) -> Self {
        Self { progress, pauses: &[], deadline: None, checkpoints: None }
    }
}

/// Each trajectory's snapshot after each of several numbers of attempted steps, and how they ended.
#[derive(Default)]
pub struct Trace {
    pub snapshots: Vec<Vec<(u64, Snapshot)>>,
    pub ends: Ends,
}

/// A hash of what a batch's memory depends on.
pub(super) fn origin<'a>(
    lowered: &Lowered,
    maker: &Maker,
    inputs: impl IntoIterator<Item = &'a Vec<f64>>,
) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(lowered.digest());
    hasher.update(maker.model().as_bytes());
    for column in inputs {
        hasher.update(bytemuck::cast_slice(column));
    }
    hasher.finalize()
}

pub(super) fn timed<T>(seconds: &mut f64, work: impl FnOnce() -> T) -> T {
    let (began, outcome) = (Instant::now(), work());
    *seconds += began.elapsed().as_secs_f64();
    outcome
}

impl Engine {
    pub fn new(problem: &Problem, device: &Device) -> Result<Self> {
        Ok(Self::on_each(problem, std::slice::from_ref(device), Tamper::default())?.remove(0))
    }

    /// The devices serve one precision, and share one kernel.
    pub fn on_each(problem: &Problem, devices: &[Device], tamper: Tamper) -> Result<Vec<Self>> {
        let (precision, mut shared) = (devices[0].serves(problem.solver.precision), None);
        let open = |device: &Device| {
            let (mut spent, is_plain) = (Spent::default(), matches!(device, Device::Reference));
            if shared.is_none() && !is_plain {
                let mut lowered = timed(&mut spent.derive, || lower(problem, precision))?;
                tamper.kernel.inspect(|tamper| tamper(&mut lowered.kernel));
                shared = Some(Arc::new(lowered));
            }
            let mut engine = Self {
                device: device.clone(),
                lowered: shared.clone().filter(|_| !is_plain),
                program: None,
                tamper,
                dispatch_scale: 1.0,
                converts: true,
                has_rehearsed: false,
                must_vouch: false,
                entries: Vec::new(),
                capacity: if is_plain {
                    ((1 << 22) / (problem.kept_numbers() + 1)).clamp(1, 1 << 14)
                } else {
                    usize::MAX
                },
                maker: Maker::new(device),
                precision,
                spent,
                warnings: Vec::new(),
            };
            engine.compile().map(|()| engine)
        };
        devices.iter().map(open).collect()
    }

    pub(super) fn compile(&mut self) -> Result<()> {
        let (Some(lowered), None) = (&self.lowered, &self.program) else { return Ok(()) };
        let began = Instant::now();
        let program = self.device.compile(&lowered.kernel, self.dispatch_scale, self.tamper.dispatch)?;
        self.spent.compile += began.elapsed().as_secs_f64();
        (self.capacity, self.program) = (self.capacity.min(program.capacity()), Some(program));
        Ok(())
    }

    /// Of one step; zero for the reference.
    pub fn flops_per_step(&self) -> usize {
        self.lowered.as_ref().map_or(0, |lowered| lowered.kernel.flops_per_step())
    }

    /// How many trajectories' memory the host holds at once.
    pub(super) fn fitting_on_host(&self) -> usize {
        self.lowered.as_ref().map_or(usize::MAX, |lowered| fitting_in_memory(&lowered.kernel.layout))
    }

    /// Another on the same device, which keeps that busy while this one's chunk is made ready or read.
    /// `None` if the device does not hold two chunks of this size.
    pub fn sibling(&self, trajectories: usize) -> Option<Self> {
        Some(Self {
            device: self.device.clone(),
            lowered: self.lowered.clone(),
            program: Some(self.program.as_ref()?.sibling(trajectories)?),
            maker: self.maker.clone(),
            spent: Spent::default(),
            warnings: Vec::new(),
            entries: Vec::new(),
            ..*self
        })
    }

    pub fn integrate(&mut self, problem: &Problem, inputs: &Inputs, progress: Progress) -> Result<Ends> {
        Ok(self.trace(problem, inputs, &Watch::new(progress))?.ends)
    }

    /// Takes any number of trajectories, whose fields the host makes and reads.
    pub fn trace(&mut self, problem: &Problem, inputs: &Inputs, watch: &Watch) -> Result<Trace> {
        let mut whole = Trace::default();
        let mut retries = Retries::default();
        while let first = whole.ends.status.len()
            && first < inputs.len()
        {
            let count = self.capacity.min(self.fitting_on_host()).min(inputs.len() - first);
            let part = (count < inputs.len()).then(|| inputs.slice(first..first + count));
            let progress = |done: f64| (watch.progress)(first as f64 + done);
            let watch = Watch { progress: &progress, ..*watch };
            let has_more = first + count < inputs.len();
            match self
                .compile()
                .and_then(|()| self.step(problem, part.as_ref().unwrap_or(inputs), has_more, &watch))
            {
                Ok(trace) => {
                    whole.snapshots.extend(trace.snapshots);
                    whole.ends.append(trace.ends);
                    retries = Retries::default();
                }
                Err(error) => self.recover(error, count, &mut retries)?,
            }
        }
        Ok(whole)
    }

    /// After a fault in a batch of `count` trajectories, makes ready to open the device again and ask less of it.
    pub(super) fn recover(&mut self, error: Error, count: usize, retries: &mut Retries) -> Result<()> {
        match error {
            Error::DeviceMemory(why) if count > 1 => {
                self.capacity = count / 2;
                self.give_up_device(&why, "its chunks were halved", Duration::ZERO);
            }
            Error::Device(why) | Error::DeviceMemory(why) => {
                let Some(&wait) = WAITS.get(retries.0) else {
                    return Err(Error::Device(format!("after {} tries, {why}", WAITS.len() + 1)));
                };
                retries.0 += 1;
                self.dispatch_scale = (self.dispatch_scale / 4.0).max(1.0 / 64.0);
                self.give_up_device(
                    &why,
                    "it was opened again, and its chunk redone with shorter dispatches",
                    wait,
                );
            }
            other => return Err(other),
        }
        Ok(())
    }

    pub(super) fn give_up_device(&mut self, why: &str, remedy: &str, wait: Duration) {
        self.program = None;
        self.warnings.push(format!("{}; {remedy}", why.rsplit_once(';').map_or(why, |(cause, _)| cause)));
        std::thread::sleep(wait);
        if let Device::Gpu(adapter) = &mut self.device {
            *adapter = adapter.again();
        }
    }

    /// `has_more` says that these trajectories reach no folder until others have ended too.
    fn step(&mut self, problem: &Problem, inputs: &Inputs, has_more: bool, watch: &Watch) -> Result<Trace> {
        let (Some(lowered), Some(program)) = (&self.lowered, &mut self.program) else {
            let mut trace = timed(&mut self.spent.kernel, || plain::trace(problem, inputs, watch))?;
            problem.postprocess(inputs, &mut trace.ends);
            return Ok(trace);
        };
        let fields = lowered.fill(problem, inputs);
        let checkpoint = watch.checkpoints.map(|checkpoints| {
            checkpoints.of(&inputs.indices.iter().copied().collect(), origin(lowered, &self.maker, &fields))
        });
        timed(&mut self.spent.transfer, || program.load(fields))?;
        let mut snapshots = Vec::new();
        if !watch.pauses.is_empty() {
            snapshots = take_snapshots(problem, lowered, &mut **program, inputs, watch)?;
        }
        timed(&mut self.spent.kernel, || match checkpoint {
            Some(checkpoint) => checkpoint.finish(&mut **program, has_more, watch.progress),
            None if watch.deadline.is_none() => program.advance(u64::MAX, watch.progress),
            None => Ok(()),
        })?;
        let batch = timed(&mut self.spent.transfer, || program.unload(0..inputs.len()))?;
        Ok(Trace { snapshots, ends: lowered.ends(problem, inputs, &batch.fields, &batch.tables) })
    }
}

/// Steps the loaded trajectories from pause to pause.
fn take_snapshots(
    problem: &Problem,
    lowered: &Lowered,
    program: &mut dyn Program,
    inputs: &Inputs,
    watch: &Watch,
) -> Result<Vec<Vec<(u64, Snapshot)>>> {
    let schedules = Scheduler::new(problem).of_rows(inputs, 0..inputs.len());
    let has_ended =
        |snapshots: &Vec<(u64, Snapshot)>| snapshots.last().is_some_and(|(_, last)| last.status.has_ended());
    let mut all = vec![Vec::new(); inputs.len()];
    let mut taken = 0;
    for &pause in watch.pauses {
        program.advance(pause - taken, watch.progress)?;
        taken = pause;
        let fields = program.peek()?;
        for (i, (snapshots, schedule)) in all.iter_mut().zip(schedules.iter().cycle()).enumerate() {
            if !has_ended(snapshots) {
                snapshots.push((pause, lowered.memory.snapshot(problem, &fields, i, schedule)));
            }
        }
        if all.iter().all(has_ended) || watch.deadline.is_some_and(|deadline| Instant::now() > deadline) {
            break;
        }
    }
    Ok(all)
}
