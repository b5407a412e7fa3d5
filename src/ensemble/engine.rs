//! A problem made ready on one device: inputs in, ends out, whatever the device does meanwhile.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::checkpoint::{self, Checkpoints};
use super::{Device, Maker, plain};
use crate::backend::gpu::Saboteur;
use crate::backend::{Program, Progress};
use crate::error::{Error, Result};
use crate::kernel::Kernel;
use crate::lower::{Lowered, lower};
use crate::precision::Precision;
use crate::problem::{Ends, Problem, Schedules, Snapshot};
use crate::sampling::Inputs;

/// The wait before each new try of a chunk. A driver takes a few seconds to reset.
const WAITS: [Duration; 3] = [Duration::ZERO, Duration::from_secs(1), Duration::from_secs(4)];
/// Work that is quicker than this is quicker to redo than to save.
const WORTH_KEEPING: Duration = Duration::from_millis(20);

/// Tests plant faults with it: in a kernel before it is compiled, and in dispatches.
#[derive(Clone, Copy, Default)]
pub struct Tamper {
    pub kernel: Option<fn(&mut Kernel)>,
    pub dispatch: Option<Saboteur>,
}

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
    lowered: Option<Arc<Lowered>>,
    /// `None` also after a fault, until the device is opened again.
    program: Option<Box<dyn Program>>,
    saboteur: Option<Saboteur>,
    /// The share of their usual length that dispatches have since the last fault.
    brevity: f64,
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

fn timed<T>(seconds: &mut f64, work: impl FnOnce() -> T) -> T {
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
                saboteur: tamper.dispatch,
                brevity: 1.0,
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

    fn compile(&mut self) -> Result<()> {
        let (Some(lowered), None) = (&self.lowered, &self.program) else { return Ok(()) };
        let began = Instant::now();
        let program = self.device.compile(&lowered.kernel, self.brevity, self.saboteur)?;
        self.spent.compile += began.elapsed().as_secs_f64();
        (self.capacity, self.program) = (self.capacity.min(program.capacity()), Some(program));
        Ok(())
    }

    /// Of one step; zero for the reference.
    pub fn flops_per_step(&self) -> usize {
        self.lowered.as_ref().map_or(0, |lowered| lowered.kernel.flops_per_step())
    }

    /// Another on the same device, which keeps that busy while this one's chunk is made ready or read.
    pub fn sibling(&self) -> Option<Self> {
        Some(Self {
            device: self.device.clone(),
            lowered: self.lowered.clone(),
            program: Some(self.program.as_ref()?.sibling()),
            maker: self.maker.clone(),
            spent: Spent::default(),
            warnings: Vec::new(),
            ..*self
        })
    }

    pub fn integrate(&mut self, problem: &Problem, inputs: &Inputs, progress: Progress) -> Result<Ends> {
        Ok(self.trace(problem, inputs, &Watch::new(progress))?.ends)
    }

    /// Takes any number of trajectories. After a fault it opens the device again, and asks less of it.
    pub fn trace(&mut self, problem: &Problem, inputs: &Inputs, watch: &Watch) -> Result<Trace> {
        let (mut whole, mut waits) = (Trace::default(), WAITS.iter());
        while let first = whole.ends.status.len()
            && first < inputs.len()
        {
            let count = self.capacity.min(inputs.len() - first);
            let part = (count < inputs.len()).then(|| inputs.slice(first..first + count));
            let progress = |done: f64| (watch.progress)(first as f64 + done);
            match self.compile().and_then(|()| {
                self.step(
                    problem,
                    (part.as_ref().unwrap_or(inputs), first + count < inputs.len()),
                    &Watch { progress: &progress, ..*watch },
                )
            }) {
                Ok(trace) => {
                    whole.snapshots.extend(trace.snapshots);
                    whole.ends.append(trace.ends);
                    waits = WAITS.iter();
                }
                Err(Error::DeviceMemory(why)) if count > 1 => {
                    self.capacity = count / 2;
                    self.give_up_device(&why, "its chunks were halved", Duration::ZERO);
                }
                Err(Error::Device(why) | Error::DeviceMemory(why)) => {
                    let wait = waits
                        .next()
                        .ok_or_else(|| Error::Device(format!("after {} tries, {why}", WAITS.len() + 1)))?;
                    self.brevity = (self.brevity / 4.0).max(1.0 / 64.0);
                    self.give_up_device(
                        &why,
                        "it was opened again, and its chunk redone with shorter dispatches",
                        *wait,
                    );
                }
                Err(other) => return Err(other),
            }
        }
        problem.finish(inputs, &mut whole.ends);
        Ok(whole)
    }

    fn give_up_device(&mut self, why: &str, remedy: &str, wait: Duration) {
        self.program = None;
        self.warnings.push(format!("{}; {remedy}", why.rsplit_once(';').map_or(why, |(cause, _)| cause)));
        std::thread::sleep(wait);
        if let Device::Gpu(adapter) = &mut self.device {
            *adapter = adapter.again();
        }
    }

    /// `has_more` says that these trajectories reach no folder until others have ended too.
    fn step(
        &mut self,
        problem: &Problem,
        (inputs, has_more): (&Inputs, bool),
        watch: &Watch,
    ) -> Result<Trace> {
        let (Some(lowered), Some(program)) = (&self.lowered, &mut self.program) else {
            return timed(&mut self.spent.kernel, || plain::trace(problem, inputs, watch));
        };
        let (memory, schedules) = (&lowered.memory, Schedules::new(problem, inputs));
        let fields = memory.fill(problem, inputs, &schedules);
        let keyed = watch.checkpoints.map(|checkpoints| {
            (
                checkpoints,
                checkpoint::key(lowered.digest() ^ crc32fast::hash(self.maker.model().as_bytes()), &fields),
            )
        });
        timed(&mut self.spent.transfer, || program.load(fields))?;
        let (mut snapshots, mut taken) =
            (vec![Vec::new(); if watch.pauses.is_empty() { 0 } else { inputs.len() }], 0);
        let has_ended = |snapshots: &Vec<(u64, Snapshot)>| {
            snapshots.last().is_some_and(|(_, last)| last.status.has_ended())
        };
        for &pause in watch.pauses {
            program.advance(pause - std::mem::replace(&mut taken, pause), watch.progress)?;
            let fields = program.peek()?;
            for (i, snapshots) in
                snapshots.iter_mut().enumerate().filter(|(_, snapshots)| !has_ended(snapshots))
            {
                snapshots.push((pause, memory.snapshot(problem, &fields, i, schedules.of(i))));
            }
            if snapshots.iter().all(has_ended)
                || watch.deadline.is_some_and(|deadline| Instant::now() > deadline)
            {
                break;
            }
        }
        timed(&mut self.spent.kernel, || match keyed {
            Some(keyed) => finish_with_checkpoints(&mut **program, (inputs, has_more), keyed, watch.progress),
            None if watch.deadline.is_none() => program.advance(u64::MAX, watch.progress),
            None => Ok(()),
        })?;
        let batch = timed(&mut self.spent.transfer, || program.unload())?;
        Ok(Trace { snapshots, ends: memory.ends(problem, &schedules, &batch.fields, &batch.tables) })
    }
}

/// Goes on from the last checkpoint, and writes another now and then, and when told to stop.
fn finish_with_checkpoints(
    program: &mut dyn Program,
    (inputs, has_more): (&Inputs, bool),
    (checkpoints, key): (&Checkpoints, u32),
    progress: Progress,
) -> Result<()> {
    checkpoints.read(inputs, key).map_or(Ok(()), |memory| program.restore(&memory))?;
    let began = Instant::now();
    loop {
        let (due, is_stopped) = (Instant::now() + checkpoints.interval, AtomicBool::new(false));
        let watch = |done: f64| {
            progress(done).inspect_err(|_| is_stopped.store(true, Ordering::Relaxed))?;
            if Instant::now() > due { Err(Error::Interrupted) } else { Ok(()) }
        };
        match program.advance(u64::MAX, &watch) {
            Err(Error::Interrupted) => checkpoints.write(inputs, key, &program.save()?)?,
            Ok(()) if has_more && began.elapsed() > WORTH_KEEPING => {
                return checkpoints.write(inputs, key, &program.save()?);
            }
            outcome => return outcome,
        }
        if is_stopped.into_inner() {
            return Err(Error::Interrupted);
        }
    }
}
