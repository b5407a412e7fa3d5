//! A problem made ready on one device: inputs in, ends out.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use rayon::prelude::*;

use super::Device;
use crate::backend::cpu::CpuProgram;
use crate::backend::gpu::{Gpu, GpuProgram};
use crate::backend::{Program, Progress};
use crate::error::Result;
use crate::kernel::Kernel;
use crate::lower::{Lowered, Memory, lower};
use crate::precision::Precision;
use crate::problem::{Ends, Problem, Scheduler, Schedules, Snapshot, Status};
use crate::reference::Reference;
use crate::sampling::Inputs;

/// Changes a kernel before it is compiled. Tests plant faults with it.
pub type Tamper = fn(&mut Kernel);

enum Stepper<'p> {
    Compiled(Box<dyn Program>, Memory),
    Plain(Reference<'p>),
}

pub struct Engine<'p> {
    problem: &'p Problem,
    stepper: Stepper<'p>,
    pub precision: Precision,
    pub derive_seconds: f64,
    pub compile_seconds: f64,
}

/// Each trajectory's snapshot after each of several numbers of attempted steps, and how they ended.
pub struct Trace {
    pub snapshots: Vec<Vec<(u64, Snapshot)>>,
    pub ends: Ends,
}

impl<'p> Engine<'p> {
    pub fn new(problem: &'p Problem, device: &Device, tamper: Option<Tamper>) -> Result<Self> {
        let (precision, began) = (device.serves(problem.solver.precision), Instant::now());
        let (stepper, derive_seconds) = if let Device::Reference = device {
            (Stepper::Plain(Reference::new(problem, precision)), began.elapsed().as_secs_f64())
        } else {
            let Lowered { mut kernel, memory } = lower(problem, precision)?;
            tamper.inspect(|tamper| tamper(&mut kernel));
            let derive_seconds = began.elapsed().as_secs_f64();
            let program: Box<dyn Program> = match device {
                Device::Gpu(adapter) => {
                    let gpu = Gpu::open(adapter)?;
                    Box::new(GpuProgram::new(&gpu, &kernel, gpu.probe(precision)?)?)
                }
                _ => Box::new(CpuProgram::new(&kernel)),
            };
            (Stepper::Compiled(program, memory), derive_seconds)
        };
        Ok(Self {
            problem,
            stepper,
            precision,
            derive_seconds,
            compile_seconds: began.elapsed().as_secs_f64() - derive_seconds,
        })
    }

    pub fn capacity(&self) -> usize {
        match &self.stepper {
            Stepper::Compiled(program, _) => program.capacity(),
            Stepper::Plain(_) => {
                let saved = Scheduler::new(self.problem)
                    .all()
                    .filter_map(|(_, s)| Some(s.ok()?.saves.last as usize))
                    .max()
                    .unwrap_or(0);
                let rows = saved + self.problem.events.iter().map(|event| event.record).sum::<usize>();
                ((1 << 22) / ((rows + 1) * (self.problem.starts.len() + 1))).clamp(1, 1 << 14)
            }
        }
    }

    pub fn integrate(&mut self, inputs: &Inputs, progress: Progress) -> Result<Ends> {
        Ok(self.trace(inputs, &[], progress)?.ends)
    }

    /// Integrates to the end, pausing after each of these ascending numbers of attempted steps.
    pub fn trace(&mut self, inputs: &Inputs, pauses: &[u64], progress: Progress) -> Result<Trace> {
        let mut trace = self.step(inputs, pauses, progress)?;
        self.problem.finish(inputs, &mut trace.ends);
        Ok(trace)
    }

    fn step(&mut self, inputs: &Inputs, pauses: &[u64], progress: Progress) -> Result<Trace> {
        let (problem, schedules) = (self.problem, Schedules::new(self.problem, inputs));
        let (program, memory) = match &mut self.stepper {
            Stepper::Compiled(program, memory) => (program, &*memory),
            Stepper::Plain(reference) => {
                return trace_plainly(problem, reference, (inputs, &schedules), pauses, progress);
            }
        };
        program.load(memory.fill(problem, inputs, &schedules))?;
        let (mut snapshots, mut taken) =
            (vec![Vec::new(); if pauses.is_empty() { 0 } else { inputs.len() }], 0);
        for &pause in pauses {
            program.advance(pause - std::mem::replace(&mut taken, pause), progress)?;
            let fields = program.peek()?;
            for (i, snapshots) in snapshots.iter_mut().enumerate() {
                keep(snapshots, pause, memory.snapshot(problem, &fields, i, schedules.of(i)));
            }
            if snapshots.iter().all(|snapshots| has_ended(snapshots)) {
                break;
            }
        }
        program.advance(u64::MAX, progress)?;
        let batch = program.unload()?;
        Ok(Trace { snapshots, ends: memory.ends(problem, &schedules, &batch.fields, &batch.tables) })
    }
}

fn has_ended(snapshots: &[(u64, Snapshot)]) -> bool {
    snapshots.last().is_some_and(|(_, snapshot)| snapshot.status.has_ended())
}

fn keep(snapshots: &mut Vec<(u64, Snapshot)>, pause: u64, snapshot: Snapshot) {
    if !has_ended(snapshots) {
        snapshots.push((pause, snapshot));
    }
}

fn trace_plainly(
    problem: &Problem,
    reference: &Reference,
    (inputs, schedules): (&Inputs, &Schedules),
    pauses: &[u64],
    progress: Progress,
) -> Result<Trace> {
    let done = AtomicUsize::new(0);
    let one = |reference: &mut Reference, i: usize| {
        reference.take_up(&inputs.row(i), schedules.of(i), None);
        if !schedules.feasible[i] {
            reference.now.status = Status::Infeasible;
        }
        let (mut snapshots, mut pauses) = (Vec::new(), pauses.iter().peekable());
        for attempts in 1u64.. {
            reference.attempt(f64::INFINITY, None);
            let has_ended = reference.now.status.has_ended();
            if let Some(&pause) = pauses.next_if(|&&pause| pause == attempts || has_ended) {
                snapshots.push((pause, reference.now.clone()));
            }
            if has_ended || attempts % 4096 == 0 {
                progress(done.fetch_add(usize::from(has_ended), Ordering::Relaxed) as f64)?;
            }
            if has_ended {
                break;
            }
        }
        Ok((
            snapshots,
            reference.now.clone(),
            std::mem::take(&mut reference.path),
            std::mem::take(&mut reference.records),
        ))
    };
    let results: Vec<_> =
        (0..inputs.len()).into_par_iter().map_init(|| reference.clone(), one).collect::<Result<_>>()?;
    let mut trace = Trace { snapshots: Vec::new(), ends: Ends::new(problem, inputs.len()) };
    for (i, (snapshots, end, path, records)) in results.into_iter().enumerate() {
        trace.snapshots.push(snapshots);
        trace.ends.push(problem, schedules.of(i), &end);
        trace.ends.paths.push_trajectory(path);
        trace
            .ends
            .events
            .iter_mut()
            .zip(records)
            .for_each(|(event, rows)| event.records.push_trajectory(rows));
    }
    Ok(trace)
}
