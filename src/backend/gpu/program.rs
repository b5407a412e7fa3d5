//! Runs a kernel in short dispatches, and believes only receipts that prove each one ran to its end.

use std::time::{Duration, Instant};

use super::buffers::{BINDINGS, Buffers, DISPATCH, INTS, LANES, REALS, RECEIPTS, Shape, TABLES};
use super::wgsl::WORKGROUP_SIZE;
use super::{ExactOperations, Gpu, print};
use crate::backend::{Batch, Program, Progress, fitting_in_memory};
use crate::error::{Error, Result};
use crate::kernel::{Kernel, Layout, Type};
use crate::precision::Precision;

/// Far inside any watchdog, the strictest of which allows 640 ms, yet long enough to hide the round trip.
const DISPATCH_TIME: Duration = Duration::from_millis(50);
/// Nothing watches a software adapter, and loading its state again costs more.
const SOFTWARE_DISPATCH_TIME: Duration = Duration::from_millis(750);
/// While trajectories are ending, a dispatch aims to see this share of them end, so that few lanes idle.
const ENDING_SHARE: f64 = 0.125;
/// Operations in a first dispatch; the slowest hardware does them in a few hundredths of a second.
const FIRST_WORK: usize = 1 << 31;
const MOST_TRAJECTORIES: usize = 1 << 20;
/// Older Mesa software drivers end all of an invocation's loops after 65,535 rounds in total.
const SOFTWARE_MOST_STEPS: u32 = 1 << 12;
const MOST_STEPS: u32 = 1 << 20;

/// What `entry.wgsl` writes above the progress when its last loop ran in full.
const FULL_ROUNDS: u32 = 3;

/// For tests: hears of each dispatch's trajectories and steps, and says whether to run it.
pub type Saboteur = fn(&Gpu, usize, u32) -> bool;

#[derive(Clone)]
pub struct GpuProgram {
    gpu: Gpu,
    pipeline: wgpu::ComputePipeline,
    shape: Shape,
    /// The kernel's operations, roughly per step.
    size: usize,
    buffers: Option<Buffers>,
    /// The batch as it was loaded, and the steps that it has had since, for starting over.
    loaded: Vec<u32>,
    steps_taken: u64,
    /// The trajectories that have not been seen to end. Only they get an invocation.
    lanes: Vec<u32>,
    most_steps: u32,
    serial: u32,
    /// The share of the usual length that dispatches aim at.
    pub brevity: f64,
    pub saboteur: Option<Saboteur>,
}

impl GpuProgram {
    pub fn new(gpu: &Gpu, kernel: &Kernel, exact: ExactOperations) -> Result<Self> {
        let device = &gpu.device;
        let source = wgpu::ShaderSource::Wgsl(print(kernel, exact).into());
        let module = device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
        let messages = pollster::block_on(module.get_compilation_info()).messages;
        if let Some(fault) = messages.iter().find(|m| m.message_type == wgpu::CompilationMessageType::Error) {
            return Err(gpu.error(&fault.message));
        }
        let group = Buffers::layout(gpu);
        let layout =
            wgpu::PipelineLayoutDescriptor { bind_group_layouts: &[Some(&group)], ..Default::default() };
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&device.create_pipeline_layout(&layout)),
            module: &module,
            entry_point: Some("main"),
            compilation_options: Default::default(),
            cache: None,
        });
        gpu.check()?;
        let operations: usize =
            kernel.phases.iter().map(|phase| kernel.size(&kernel.functions[phase.0].body)).sum();
        let mut program = Self {
            gpu: gpu.clone(),
            pipeline,
            shape: Shape::new(kernel),
            size: operations.max(1) * if kernel.precision == Precision::F32 { 1 } else { 32 },
            buffers: None,
            loaded: Vec::new(),
            steps_taken: 0,
            lanes: Vec::new(),
            most_steps: if gpu.info.software { SOFTWARE_MOST_STEPS } else { MOST_STEPS },
            serial: 0,
            brevity: 1.0,
            saboteur: None,
        };
        if program.capacity() == 0 {
            return Err(gpu.error("one trajectory's saved rows do not fit in its largest buffer"));
        }
        // Some drivers compile only at the first dispatch. This one finds its trajectory ended.
        let mut idle = vec![vec![0.0]; kernel.layout.fields.len()];
        idle[Layout::PROGRESS][0] = Layout::ENDED.into();
        program.load(idle)?;
        program.dispatch(1)?;
        Ok(program)
    }

    fn buffers(&self) -> &Buffers {
        self.buffers.as_ref().expect("a batch is loaded")
    }

    fn upload(&mut self) -> Result<()> {
        (self.steps_taken, self.lanes) = (0, (0..self.buffers().trajectories as u32).collect());
        self.buffers().write(&self.gpu, &self.loaded)
    }

    fn download(&self, buffer: usize, length: usize) -> Result<Vec<Vec<f64>>> {
        self.buffers().read(&self.gpu, buffer, |bytes| self.shape.decode(buffer, bytes, length))
    }

    /// Returns the sum of the running trajectories' progress, or `None` if the driver cut a loop short.
    fn dispatch(&mut self, steps: u32) -> Result<Option<u64>> {
        self.serial = self.serial % 255 + 1;
        let (gpu, buffers, serial, running) = (&self.gpu, self.buffers(), self.serial, self.lanes.len());
        let parameters = [buffers.trajectories as u32, running as u32, steps, serial, 0];
        gpu.queue.write_buffer(&buffers.storage[DISPATCH], 0, bytemuck::cast_slice(&parameters));
        if running < buffers.trajectories {
            gpu.queue.write_buffer(&buffers.storage[LANES], 0, bytemuck::cast_slice(&self.lanes));
        }
        let mut commands = gpu.device.create_command_encoder(&Default::default());
        if self.saboteur.is_none_or(|saboteur| saboteur(gpu, buffers.trajectories, steps)) {
            let mut pass = commands.begin_compute_pass(&Default::default());
            pass.set_pipeline(&self.pipeline);
            pass.set_bind_group(0, &buffers.bindings, &[]);
            pass.dispatch_workgroups(running.div_ceil(WORKGROUP_SIZE) as u32, 1, 1);
        }
        let receipts: Vec<u32> = gpu.finish_and_read(
            commands,
            (&buffers.storage[RECEIPTS], 4 * running),
            &buffers.staging,
            bytemuck::pod_collect_to_vec,
        )?;
        if receipts.iter().any(|receipt| receipt >> 24 != serial) {
            return Err(gpu.error("a dispatch was reported as done but did not run"));
        } else if receipts.iter().any(|receipt| receipt >> 20 & 0xf != FULL_ROUNDS) {
            return Ok(None);
        }
        let (mut progress, mut sum) = (receipts.iter().map(|receipt| receipt & 0xf_ffff), 0);
        self.lanes.retain(|_| {
            progress
                .next()
                .filter(|&done| done < Layout::ENDED as u32)
                .map(|done| sum += u64::from(done))
                .is_some()
        });
        Ok(Some(sum))
    }
}

impl Program for GpuProgram {
    fn capacity(&self) -> usize {
        let limits = self.gpu.device.limits();
        // Cells are numbered in u32.
        let largest =
            limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(1 << 31) as usize;
        let (shared, one) = (self.shape.sizes(0), self.shape.sizes(1));
        let fitting =
            (REALS..BINDINGS).map(|k| largest.saturating_sub(shared[k]) / (one[k] - shared[k]).max(1));
        let most = if self.gpu.info.software { MOST_TRAJECTORIES / 16 } else { MOST_TRAJECTORIES };
        // Even a single step of the whole batch must be a short dispatch.
        let brief = (64 * FIRST_WORK / self.size).max(WORKGROUP_SIZE);
        fitting.fold(fitting_in_memory(&self.shape.layout).min(most).min(brief), usize::min)
    }

    fn load(&mut self, fields: Vec<Vec<f64>>) -> Result<()> {
        let trajectories = fields[0].len();
        if self.buffers.as_ref().is_none_or(|buffers| buffers.trajectories != trajectories) {
            self.buffers = Some(Buffers::new(
                &self.gpu,
                &self.pipeline.get_bind_group_layout(0),
                &self.shape,
                trajectories,
            ));
        }
        self.loaded = self.shape.encode(&fields);
        self.upload()
    }

    fn advance(&mut self, steps: u64, progress: Progress) -> Result<()> {
        let (trajectories, goal) = (self.buffers().trajectories, self.steps_taken.saturating_add(steps));
        let target =
            if self.gpu.info.software { SOFTWARE_DISPATCH_TIME } else { DISPATCH_TIME }.mul_f64(self.brevity);
        // A few trajectories leave a device idle, and are no faster than a few thousand.
        let mut pace = self.brevity * (FIRST_WORK / (self.size * trajectories.max(1 << 13))) as f64;
        while self.steps_taken < goal && !self.lanes.is_empty() {
            let most = (f64::from(self.most_steps) * self.brevity).max(1.0);
            let steps = (pace.clamp(1.0, most) as u64).min(goal - self.steps_taken) as u32;
            let (began, running) = (Instant::now(), self.lanes.len());
            let Some(done) = self.dispatch(steps)? else {
                if steps == 1 {
                    return Err(Error::Run(format!(
                        "{} limits how long a shader may loop, and one step needs more; use `--device cpu`",
                        self.gpu.info.name
                    )));
                }
                // The state is spoilt. Results do not depend on where dispatches end, so start over.
                self.most_steps = steps.div_ceil(4);
                self.upload()?;
                continue;
            };
            self.steps_taken += u64::from(steps);
            progress((trajectories - self.lanes.len()) as f64 + done as f64 / f64::from(Layout::ENDED))?;
            let (room, ended) =
                (target.div_duration_f64(began.elapsed()), 1.0 - self.lanes.len() as f64 / running as f64);
            pace = f64::from(steps) * (ENDING_SHARE / ended).clamp(room / 16.0, room).min(8.0);
        }
        Ok(())
    }

    fn peek(&mut self) -> Result<Vec<Vec<f64>>> {
        let n = self.buffers().trajectories;
        let (mut reals, mut ints) = (self.download(REALS, n)?, self.download(INTS, n)?);
        let fields = self.shape.layout.fields.iter();
        Ok(fields
            .map(|field| {
                std::mem::take(&mut if field.ty == Type::Real { &mut reals } else { &mut ints }[field.row])
            })
            .collect())
    }

    fn unload(&mut self) -> Result<Batch> {
        self.loaded = Vec::new();
        let tables = self.download(TABLES, self.buffers().trajectories * self.shape.layout.table)?;
        Ok(Batch { fields: self.peek()?, tables: tables.into_iter().next().unwrap_or_default() })
    }

    fn save(&mut self) -> Result<Vec<u8>> {
        let mut saved = Vec::new();
        (REALS..=TABLES)
            .try_for_each(|k| self.buffers().read(&self.gpu, k, |bytes| saved.extend_from_slice(bytes)))?;
        Ok(saved)
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        self.loaded = bytemuck::pod_collect_to_vec(saved);
        self.upload()
    }

    fn sibling(&self) -> Box<dyn Program> {
        Box::new(Self { buffers: None, loaded: Vec::new(), ..self.clone() })
    }
}
