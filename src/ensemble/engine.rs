//! A problem made ready on one device: inputs in, ends out, whatever the device does meanwhile.

use std::sync::Arc;
use std::time::Instant;

use super::device::check_fits_a_gpu;
use super::{Checkpoints, Device, DeviceStamp, KeptPrograms, plain};
use crate::backend::gpu::Saboteur;
use crate::backend::{Program, Progress, fitting_in_memory};
use crate::error::Result;
use crate::kernel::Kernel;
use crate::lower::{DeviceConversions, Lowered, SharedBatch, lower};
use crate::precision::Precision;
use crate::problem::{Ends, Problem, Scheduler, Snapshot};
use crate::sampling::Inputs;

/// Tests plant faults with it: in a kernel and in a device's conversions before they are compiled, and in dispatches.
#[derive(Clone, Copy, Default)]
pub struct Tamper {
    pub kernel: Option<fn(&mut Kernel)>,
    pub conversions: Option<fn(&mut DeviceConversions)>,
    pub dispatch: Option<Saboteur>,
}

/// Seconds, by what they went on.
#[derive(Clone, Copy, Default)]
pub struct Timings {
    pub derive: f64,
    pub compile: f64,
    pub transfer: f64,
    pub kernel: f64,
}

/// The methods take the problem that the engine was made for, or that problem with another table and batch.
pub struct Engine {
    pub(super) device: Device,
    /// `None` for the reference.
    pub(super) lowered: Option<Arc<Lowered>>,
    /// `None` also after a fault, until the device is opened again.
    pub(super) program: Option<Box<dyn Program>>,
    /// The batch that the program holds, if its kernel reads one.
    batch: Option<SharedBatch>,
    pub(super) tamper: Tamper,
    /// The share of their usual length that dispatches have since the last fault.
    pub(super) dispatch_scale: f64,
    /// Whether a GPU may make inputs and statistics.
    pub(super) converts_on_device: bool,
    /// Whether the shaders for that have been compiled and tried.
    pub(super) is_warm: bool,
    /// Whether the device's next reduction is compared with the host's.
    pub(super) verifies_next_reduction: bool,
    /// The lists of inputs that the device was last given. Their memory is used again.
    pub(super) list_entries: Vec<f64>,
    /// The most trajectories that the device steps at once.
    pub capacity: usize,
    pub stamp: DeviceStamp,
    pub precision: Precision,
    pub spent: Timings,
    /// The faults that the engine has got over.
    pub warnings: Vec<String>,
}

type IsEnough<'a> = &'a (dyn Fn(&[Vec<(u64, Snapshot)>]) -> bool + Sync);

/// What is done while trajectories run.
#[derive(Clone, Copy)]
pub struct Watch<'a> {
    pub progress: Progress<'a>,
    /// The ascending numbers of attempted steps after which to take snapshots.
    pub pauses: &'a [u64],
    /// Hears each trajectory's snapshots at each pause. Once it says yes, the trajectories are left there.
    pub is_enough: Option<IsEnough<'a>>,
    pub checkpoints: Option<&'a Checkpoints>,
}

impl<'a> Watch<'a> {
    pub fn new(progress: Progress<'a>) -> Self {
        Self { progress, pauses: &[], is_enough: None, checkpoints: None }
    }
}

/// Each trajectory's snapshot after each of several numbers of attempted steps, and how they ended.
#[derive(Default)]
pub struct Trace {
    pub snapshots: Vec<Vec<(u64, Snapshot)>>,
    pub ends: Ends,
}

/// A hash of what a batch's memory depends on: the kernel, the model of device and the inputs.
pub(super) fn checkpoint_key<'a>(
    lowered: &Lowered,
    stamp: &DeviceStamp,
    inputs: impl IntoIterator<Item = &'a Vec<f64>>,
) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(lowered.digest());
    hasher.update(stamp.model().as_bytes());
    for column in inputs {
        hasher.update(bytemuck::cast_slice(column));
    }
    hasher.finalize()
}

pub(super) fn timed<T>(seconds: &mut f64, work: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    let outcome = work();
    *seconds += began.elapsed().as_secs_f64();
    outcome
}

impl Engine {
    pub fn new(problem: &Problem, device: &Device) -> Result<Self> {
        Self::reusing(problem, device, None)
    }

    pub fn reusing(problem: &Problem, device: &Device, kept: Option<&KeptPrograms>) -> Result<Self> {
        Ok(Self::on_each(problem, std::slice::from_ref(device), Tamper::default(), kept)?.remove(0))
    }

    /// The devices serve one precision, and share one kernel.
    pub fn on_each(
        problem: &Problem,
        devices: &[Device],
        tamper: Tamper,
        kept: Option<&KeptPrograms>,
    ) -> Result<Vec<Self>> {
        let precision = devices[0].serves(problem.solver.precision);
        if devices.iter().any(|device| matches!(device, Device::Gpu(_))) {
            check_fits_a_gpu(problem)?;
        }
        let mut shared: Option<Arc<Lowered>> = None;
        let mut engines = Vec::new();
        for device in devices {
            let mut engine = Self::unopened(device, precision, tamper);
            if matches!(device, Device::Reference) {
                engine.capacity = plain::capacity(problem);
            } else {
                if shared.is_none() {
                    let mut lowered = timed(&mut engine.spent.derive, || lower(problem, precision))?;
                    if let Some(tamper) = tamper.kernel {
                        tamper(&mut lowered.kernel);
                    }
                    shared = Some(Arc::new(lowered));
                }
                engine.lowered = shared.clone();
                match kept {
                    // Two cards of one model could not be told apart.
                    Some(kept) if devices.len() == 1 => engine.compile_unless_kept(kept)?,
                    _ => engine.compile()?,
                }
            }
            engines.push(engine);
        }
        Ok(engines)
    }

    fn unopened(device: &Device, precision: Precision, tamper: Tamper) -> Self {
        Self {
            device: device.clone(),
            lowered: None,
            program: None,
            batch: None,
            tamper,
            dispatch_scale: 1.0,
            converts_on_device: true,
            is_warm: false,
            verifies_next_reduction: false,
            list_entries: Vec::new(),
            capacity: usize::MAX,
            stamp: DeviceStamp::new(device),
            precision,
            spent: Timings::default(),
            warnings: Vec::new(),
        }
    }

    /// Opens the device and compiles the kernel, unless that is done.
    pub(super) fn compile(&mut self) -> Result<()> {
        let (Some(lowered), None) = (&self.lowered, &self.program) else { return Ok(()) };
        let began = Instant::now();
        let program = self.device.compile(&lowered.kernel, self.dispatch_scale, self.tamper.dispatch)?;
        self.spent.compile += began.elapsed().as_secs_f64();
        self.take_up(program);
        Ok(())
    }

    fn take_up(&mut self, program: Box<dyn Program>) {
        self.capacity = self.capacity.min(program.capacity());
        self.program = Some(program);
        self.batch = self.lowered.as_ref().and_then(|lowered| lowered.batch.clone());
    }

    fn compile_unless_kept(&mut self, kept: &KeptPrograms) -> Result<()> {
        let Some(lowered) = self.lowered.clone() else { return Ok(()) };
        // A device's conversions hold the ends of the axes, so each run would compile its own.
        self.converts_on_device = false;
        if let Some(program) = kept.get(&self.stamp.device, &lowered.kernel) {
            self.take_up(program);
            return Ok(());
        }
        self.compile()?;
        if let Some(program) = &self.program {
            kept.add(&self.stamp.device, &lowered, &**program);
        }
        Ok(())
    }

    /// Gives the program the problem's batch, unless it has that.
    pub(super) fn supply_batch(&mut self, problem: &Problem) -> Result<()> {
        if let (Some(held), Some(program), Some(batch)) =
            (&mut self.batch, &mut self.program, problem.graph.batch())
            && !Arc::ptr_eq(&held.batch, batch)
        {
            let outcome =
                timed(&mut self.spent.transfer, || program.replace_data(held.position, &batch.values));
            if outcome.is_err() {
                self.program = None;
                return outcome;
            }
            held.batch = batch.clone();
            self.capacity = self.capacity.min(program.capacity());
        }
        Ok(())
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Of one step; zero for the reference.
    pub fn flops_per_step(&self) -> usize {
        self.lowered.as_ref().map_or(0, |lowered| lowered.kernel.flops_per_step())
    }

    /// How many trajectories' memory the host holds at once.
    pub(super) fn fitting_on_host(&self) -> usize {
        self.lowered.as_ref().map_or(usize::MAX, |lowered| fitting_in_memory(&lowered.kernel.layout))
    }

    /// A second engine on the same device, which keeps the device busy while this one's chunk is made ready or read.
    /// `None` if the device does not hold two chunks of this size.
    pub fn sibling(&self, trajectories: usize) -> Option<Self> {
        Some(Self {
            device: self.device.clone(),
            lowered: self.lowered.clone(),
            program: Some(self.program.as_ref()?.sibling(trajectories)?),
            batch: self.batch.clone(),
            stamp: self.stamp.clone(),
            spent: Timings::default(),
            warnings: Vec::new(),
            list_entries: Vec::new(),
            ..*self
        })
    }

    pub fn integrate(&mut self, problem: &Problem, inputs: &Inputs, progress: Progress) -> Result<Ends> {
        Ok(self.trace(problem, inputs, &Watch::new(progress))?.ends)
    }

    /// Takes any number of trajectories, whose fields the host makes and reads.
    pub fn trace(&mut self, problem: &Problem, inputs: &Inputs, watch: &Watch) -> Result<Trace> {
        let mut whole = Trace::default();
        while whole.ends.status.len() < inputs.len() {
            let first = whole.ends.status.len();
            let progress = |done: f64| (watch.progress)(first as f64 + done);
            let watch = Watch { progress: &progress, ..*watch };
            let batch = self.with_retries(problem, inputs.len() - first, |engine, count| {
                *count = engine.fitting_on_host().min(*count);
                if *count == inputs.len() {
                    return engine.step(problem, inputs, false, &watch);
                }
                let end = first + *count;
                engine.step(problem, &inputs.slice(first..end), end < inputs.len(), &watch)
            })?;
            whole.snapshots.extend(batch.snapshots);
            whole.ends.append(batch.ends);
        }
        Ok(whole)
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
            checkpoints
                .of(&inputs.indices.iter().copied().collect(), checkpoint_key(lowered, &self.stamp, &fields))
        });
        timed(&mut self.spent.transfer, || program.load(fields))?;
        let mut snapshots = Vec::new();
        if !watch.pauses.is_empty() {
            snapshots = take_snapshots(problem, lowered, &mut **program, inputs, watch)?;
        }
        timed(&mut self.spent.kernel, || match checkpoint {
            Some(checkpoint) => checkpoint.finish(&mut **program, has_more, watch.progress),
            None if watch.is_enough.is_none() => program.advance(u64::MAX, watch.progress),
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
        if all.iter().all(has_ended) || watch.is_enough.is_some_and(|is_enough| is_enough(&all)) {
            break;
        }
    }
    Ok(all)
}
