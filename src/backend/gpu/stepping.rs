//! Steps a batch in short dispatches, several in flight, and believes only receipts that prove each one ran to its end.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::Gpu;
use super::buffers::{Buffers, LANES_HEADER};
use super::transfer::{Channel, Pending};
use super::wgsl::{self, WORKGROUP_SIZE};
use crate::backend::Progress;
use crate::error::Result;
use crate::kernel::Layout;

/// While the host reads one dispatch's census, the device has the next to work on.
const IN_FLIGHT: usize = 2;
/// From a dispatch's submission to its census. That is far inside any watchdog, the strictest of which allows 640 ms.
const LATENCY: Duration = Duration::from_millis(100);
/// Nothing watches a software adapter, and loading its state again costs more.
const SOFTWARE_LATENCY: Duration = Duration::from_millis(1000);
/// While trajectories are ending, a dispatch aims to see this share of them end, so that few lanes idle.
const ENDING_SHARE: f64 = 0.125;
/// Operations in a first dispatch; the slowest hardware does them in a few hundredths of a second.
const FIRST_WORK: usize = 1 << 31;
/// Older Mesa software drivers end all of an invocation's loops after 65,535 rounds in total.
const SOFTWARE_MAX_STEPS: u32 = 1 << 12;
const MAX_STEPS: u32 = 1 << 20;
/// The receipts that an invocation of `census.wgsl` takes, and what it divides progress by.
const CENSUS_TILE: usize = 64;

/// For tests: hears of each dispatch's trajectories and steps, and says whether to run it.
pub type Saboteur = fn(&Gpu, usize, u32) -> bool;

/// A compiled kernel, and what has been learnt of its speed.
#[derive(Clone)]
pub struct Stepper {
    kernel: wgpu::ComputePipeline,
    census: wgpu::ComputePipeline,
    /// The kernel's operations, roughly per step.
    size: usize,
    max_steps: u32,
    /// The steps that suit a dispatch, and the most lanes that have been seen to take a dispatch's steps in full.
    learnt: Option<(f64, usize)>,
    /// The share of the usual length that dispatches aim at.
    pub dispatch_scale: f64,
    pub saboteur: Option<Saboteur>,
}

/// How far the loaded batch has been stepped.
pub struct Course {
    pub steps: u64,
    /// The lanes that had not ended at the last census.
    running: usize,
    /// Whether a census has listed them. Until then, all run.
    is_listed: bool,
    serial: u32,
    parameters: wgpu::Buffer,
    channels: [Channel; IN_FLIGHT],
}

struct Flight {
    census: Pending,
    steps: u32,
    submitted: Instant,
}

pub enum Outcome {
    Done,
    /// The driver cut a loop short in a dispatch of this many steps, so the state is spoilt.
    CutShort(u32),
}

impl Course {
    pub fn new(gpu: &Gpu) -> Self {
        let channels = [(); IN_FLIGHT].map(|()| Channel::new());
        Self { steps: 0, running: 0, is_listed: false, serial: 0, parameters: gpu.uniform(), channels }
    }

    pub fn start(&mut self, trajectories: usize) {
        self.steps = 0;
        self.running = trajectories;
        self.is_listed = false;
    }
}

impl Stepper {
    pub fn new(gpu: &Gpu, source: &str, banks: usize, size: usize) -> Result<Self> {
        Ok(Self {
            kernel: gpu.pipeline(source, "main", 4 + banks)?,
            census: gpu.pipeline(&wgsl::census(), "main", 3)?,
            size,
            max_steps: if gpu.info.software { SOFTWARE_MAX_STEPS } else { MAX_STEPS },
            learnt: None,
            dispatch_scale: 1.0,
            saboteur: None,
        })
    }

    /// The most trajectories for which a single step is still a short dispatch.
    pub fn max_trajectories(&self) -> usize {
        (64 * FIRST_WORK / self.size).max(WORKGROUP_SIZE)
    }

    fn opening_pace(&self, trajectories: usize) -> f64 {
        // A few trajectories leave a device idle, and are no faster than a few thousand.
        let cautious = self.dispatch_scale * (FIRST_WORK / (self.size * trajectories.max(1 << 13))) as f64;
        let learnt =
            self.learnt.map_or(0.0, |(steps, lanes)| steps * (lanes as f64 / trajectories as f64).min(1.0));
        cautious.max(learnt)
    }

    fn submit(&self, gpu: &Gpu, buffers: &mut Buffers, course: &mut Course, steps: u32) -> Result<Flight> {
        // Receipts have eight bits for it, and new ones hold zero. The channels take turns by it.
        course.serial = course.serial % 254 + 1;
        let parameters = [
            buffers.trajectories as u32,
            course.is_listed.into(),
            steps,
            course.serial,
            0,
            buffers.bank_size as u32,
        ];
        gpu.queue.write_buffer(&course.parameters, 0, bytemuck::cast_slice(&parameters));
        let [lanes, next_lanes] = &buffers.lanes;
        let mut commands = gpu.commands();
        commands.clear_buffer(next_lanes, 0, Some(4 * LANES_HEADER as u64));
        if self.saboteur.is_none_or(|saboteur| saboteur(gpu, buffers.trajectories, steps)) {
            let mut bound = vec![&course.parameters, &buffers.reals, &buffers.ints, &buffers.receipts, lanes];
            bound.extend(&buffers.banks);
            gpu.dispatch(&mut commands, &self.kernel, &bound, [course.running, 1, 1]);
        }
        let bound = [&course.parameters, &buffers.receipts, lanes, next_lanes];
        gpu.dispatch(&mut commands, &self.census, &bound, [course.running.div_ceil(CENSUS_TILE), 1, 1]);
        let submitted = Instant::now();
        let channel = &mut course.channels[course.serial as usize % IN_FLIGHT];
        let census = channel.send(gpu, commands, &[(next_lanes, 0..LANES_HEADER)])?;
        buffers.lanes.swap(0, 1);
        course.is_listed = true;
        course.steps += u64::from(steps);
        Ok(Flight { census, steps, submitted })
    }

    /// The steps for the next dispatch, after one that left `survivors` of `running` lanes.
    fn pace_after(&mut self, steps: u32, room: f64, running: usize, survivors: usize) -> f64 {
        let ended = 1.0 - survivors as f64 / running as f64;
        let pace = f64::from(steps) * (ENDING_SHARE / ended).clamp(room / 16.0, room).min(8.0);
        if survivors > 0 && self.learnt.is_none_or(|(_, lanes)| survivors >= lanes) {
            self.learnt = Some((pace, survivors));
        }
        pace
    }

    /// Until each lane has attempted `goal` steps in all, or has ended. No dispatch is in flight afterwards.
    pub fn advance(
        &mut self,
        gpu: &Gpu,
        buffers: &mut Buffers,
        course: &mut Course,
        goal: u64,
        progress: Progress,
    ) -> Result<Outcome> {
        let latency = if gpu.info.software { SOFTWARE_LATENCY } else { LATENCY }.mul_f64(self.dispatch_scale);
        let max_steps = (f64::from(self.max_steps) * self.dispatch_scale).max(1.0);
        let mut pace = self.opening_pace(buffers.trajectories);
        let mut flights = VecDeque::new();
        let mut heard = Ok(());
        loop {
            while heard.is_ok() && course.running > 0 && course.steps < goal && flights.len() < IN_FLIGHT {
                let steps = (pace.clamp(1.0, max_steps) as u64).min(goal - course.steps) as u32;
                flights.push_back(self.submit(gpu, buffers, course, steps)?);
            }
            let Some(Flight { census, steps, submitted }) = flights.pop_front() else {
                return heard.map(|()| Outcome::Done);
            };
            let [survivors, fresh, cut_short, partial] =
                census.receive(gpu, |words| std::array::from_fn(|k| words[k] as usize))?;
            if fresh != course.running {
                return Err(gpu.did_not_run());
            } else if cut_short > 0 {
                for flight in flights {
                    flight.census.receive(gpu, |_| ())?;
                }
                self.max_steps = steps.div_ceil(4);
                return Ok(Outcome::CutShort(steps));
            } else if course.running > 0 {
                // The time since submission includes the wait in the queue, so it never flatters the device.
                let room = latency.div_duration_f64(submitted.elapsed());
                pace = self.pace_after(steps, room, course.running, survivors);
                course.running = survivors;
            }
            let partial = (partial * CENSUS_TILE) as f64 / f64::from(Layout::ENDED);
            heard = heard.and_then(|()| progress((buffers.trajectories - survivors) as f64 + partial));
        }
    }
}
