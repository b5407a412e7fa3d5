//! Runs a kernel in short dispatches, and believes only receipts that prove each one ran to its end.

use std::time::{Duration, Instant};

use wgpu::BufferUsages as Usage;

use super::wgsl::WORKGROUP_SIZE;
use super::{ExactOperations, Gpu, print};
use crate::backend::{Batch, Program, Progress, fitting_in_memory};
use crate::error::{Error, Result};
use crate::kernel::{Kernel, Layout, Type};
use crate::precision::{Precision, split};

/// Far inside any watchdog, the strictest of which allows 640 ms, yet long enough to hide the round trip.
const DISPATCH_TIME: Duration = Duration::from_millis(50);
/// Nothing watches a software adapter, and loading its state again costs more.
const SOFTWARE_DISPATCH_TIME: Duration = Duration::from_millis(750);
/// Operations in a first dispatch; the slowest hardware does them in a few hundredths of a second.
const FIRST_WORK: usize = 1 << 31;
const MOST_TRAJECTORIES: usize = 1 << 20;
/// Older Mesa software drivers end all of an invocation's loops after 65,535 rounds in total.
const SOFTWARE_MOST_STEPS: u32 = 1 << 12;
const MOST_STEPS: u32 = 1 << 20;

/// What `entry.wgsl` writes above the progress when its last loop ran in full.
const FULL_ROUNDS: u32 = 3;

struct Buffers {
    trajectories: usize,
    /// In the order of their bindings.
    storage: [wgpu::Buffer; 5],
    staging: wgpu::Buffer,
    bindings: wgpu::BindGroup,
}

const DISPATCH: usize = 0;
const REALS: usize = 1;
const INTS: usize = 2;
const TABLES: usize = 3;
const RECEIPTS: usize = 4;

pub struct GpuProgram {
    gpu: Gpu,
    pipeline: wgpu::ComputePipeline,
    layout: Layout,
    data: Vec<f64>,
    precision: Precision,
    /// The kernel's operations, roughly per step.
    size: usize,
    buffers: Option<Buffers>,
    /// The batch as it was loaded, and the steps that it has had since, for starting over.
    loaded: Vec<Vec<f64>>,
    steps_taken: u64,
    most_steps: u32,
    serial: u32,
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
        let entry = |binding: usize| {
            let storage = wgpu::BufferBindingType::Storage { read_only: false };
            let ty = if binding == DISPATCH { wgpu::BufferBindingType::Uniform } else { storage };
            wgpu::BindGroupLayoutEntry {
                binding: binding as u32,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
                count: None,
            }
        };
        let entries = [DISPATCH, REALS, INTS, TABLES, RECEIPTS].map(entry);
        let group = device
            .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries });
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
            layout: kernel.layout.clone(),
            data: kernel.data.clone(),
            precision: kernel.precision,
            size: operations.max(1) * if kernel.precision == Precision::F32 { 1 } else { 32 },
            buffers: None,
            loaded: Vec::new(),
            steps_taken: 0,
            most_steps: if gpu.info.software { SOFTWARE_MOST_STEPS } else { MOST_STEPS },
            serial: 0,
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

    fn real_bytes(&self) -> usize {
        if self.precision == Precision::F32 { 4 } else { 8 }
    }

    /// The bytes of each storage buffer that `trajectories` take.
    fn sizes(&self, trajectories: usize) -> [usize; 5] {
        let (layout, real) = (&self.layout, self.real_bytes());
        let each = [layout.rows(Type::Real) * real, layout.rows(Type::Int) * 4, layout.table * real, 4];
        let [reals, ints, tables, receipts] = each.map(|bytes| bytes * trajectories);
        [16, reals + self.data.len() * real, ints, tables, receipts]
    }

    fn allocate(&self, trajectories: usize) -> Buffers {
        let sizes = self.sizes(trajectories);
        let storage: [_; 5] = std::array::from_fn(|k| {
            let kind = if k == DISPATCH { Usage::UNIFORM } else { Usage::STORAGE | Usage::COPY_SRC };
            self.gpu.buffer(sizes[k], kind | Usage::COPY_DST)
        });
        let entries: [_; 5] = std::array::from_fn(|k| wgpu::BindGroupEntry {
            binding: k as u32,
            resource: storage[k].as_entire_binding(),
        });
        let layout = self.pipeline.get_bind_group_layout(0);
        let bindings = self.gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &layout,
            entries: &entries,
        });
        let staging =
            self.gpu.buffer(sizes.into_iter().max().unwrap_or(0), Usage::MAP_READ | Usage::COPY_DST);
        Buffers { trajectories, storage, staging, bindings }
    }

    fn buffers(&self) -> &Buffers {
        self.buffers.as_ref().expect("a batch is loaded")
    }

    fn upload(&mut self) -> Result<()> {
        let (mut reals, mut ints) = (Vec::<u32>::new(), Vec::<i32>::new());
        let columns = self.layout.fields.iter().map(|field| field.ty).zip(&self.loaded);
        for (ty, column) in columns.chain([(Type::Real, &self.data)]) {
            let column = column.iter().copied();
            match (ty, self.precision) {
                (Type::Real, Precision::F32) => reals.extend(column.map(|x| (x as f32).to_bits())),
                (Type::Real, Precision::F32x2) => {
                    reals.extend(column.flat_map(|x| split(x).map(f32::to_bits)))
                }
                (Type::Real, Precision::F64) => {
                    reals.extend(column.flat_map(bytemuck::cast::<f64, [u32; 2]>))
                }
                _ => ints.extend(column.map(|x| x as i32)),
            }
        }
        self.gpu.queue.write_buffer(&self.buffers().storage[REALS], 0, bytemuck::cast_slice(&reals));
        self.gpu.queue.write_buffer(&self.buffers().storage[INTS], 0, bytemuck::cast_slice(&ints));
        self.steps_taken = 0;
        self.gpu.check()
    }

    fn read<T>(
        &self,
        commands: wgpu::CommandEncoder,
        buffer: usize,
        read: impl FnOnce(&[u8]) -> T,
    ) -> Result<T> {
        let buffers = self.buffers();
        let source = (&buffers.storage[buffer], self.sizes(buffers.trajectories)[buffer]);
        self.gpu.finish_and_read(commands, source, &buffers.staging, read)
    }

    fn download(&self, buffer: usize) -> Result<Vec<f64>> {
        fn widen<T: bytemuck::Pod>(bytes: &[u8], value: impl Fn(T) -> f64) -> Vec<f64> {
            bytes.chunks_exact(size_of::<T>()).map(|word| value(bytemuck::pod_read_unaligned(word))).collect()
        }
        let commands = self.gpu.device.create_command_encoder(&Default::default());
        self.read(commands, buffer, |bytes| match self.precision {
            _ if buffer == INTS => widen::<i32>(bytes, f64::from),
            Precision::F32 => widen::<f32>(bytes, f64::from),
            Precision::F32x2 => widen(bytes, |[high, low]: [f32; 2]| f64::from(high) + f64::from(low)),
            Precision::F64 => widen::<f64>(bytes, |x| x),
        })
    }

    /// Returns the sum of the trajectories' progress, or `None` if the driver cut a loop short.
    fn dispatch(&mut self, steps: u32) -> Result<Option<u64>> {
        self.serial = self.serial % 255 + 1;
        let (buffers, serial) = (self.buffers(), self.serial);
        let parameters = [buffers.trajectories as u32, steps, serial, 0];
        self.gpu.queue.write_buffer(&buffers.storage[DISPATCH], 0, bytemuck::cast_slice(&parameters));
        let mut commands = self.gpu.device.create_command_encoder(&Default::default());
        let mut pass = commands.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &buffers.bindings, &[]);
        pass.dispatch_workgroups(buffers.trajectories.div_ceil(WORKGROUP_SIZE) as u32, 1, 1);
        drop(pass);
        let (ran, whole, progress) = self.read(commands, RECEIPTS, |bytes| {
            let receipts = bytes.chunks_exact(4).map(bytemuck::pod_read_unaligned::<u32>);
            receipts.fold((true, true, 0), |(ran, whole, sum), receipt| {
                let progress = u64::from(receipt & 0xf_ffff);
                (
                    ran & (receipt >> 24 == serial),
                    whole & (receipt >> 20 & 0xf == FULL_ROUNDS),
                    sum + progress,
                )
            })
        })?;
        if !ran {
            return Err(self.gpu.error("a dispatch was reported as done but did not run"));
        }
        Ok(whole.then_some(progress))
    }
}

impl Program for GpuProgram {
    fn capacity(&self) -> usize {
        let limits = self.gpu.device.limits();
        // Cells are numbered in u32.
        let largest =
            limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(1 << 31) as usize;
        let (shared, one) = (self.sizes(0), self.sizes(1));
        let fitting =
            (REALS..=RECEIPTS).map(|k| largest.saturating_sub(shared[k]) / (one[k] - shared[k]).max(1));
        let most = if self.gpu.info.software { MOST_TRAJECTORIES / 16 } else { MOST_TRAJECTORIES };
        // Even a single step of the whole batch must be a short dispatch.
        let brief = (64 * FIRST_WORK / self.size).max(WORKGROUP_SIZE);
        fitting.fold(fitting_in_memory(&self.layout).min(most).min(brief), usize::min)
    }

    fn load(&mut self, fields: Vec<Vec<f64>>) -> Result<()> {
        let trajectories = fields[0].len();
        if self.buffers.as_ref().is_none_or(|buffers| buffers.trajectories != trajectories) {
            self.buffers = Some(self.allocate(trajectories));
        }
        self.loaded = fields;
        self.upload()
    }

    fn advance(&mut self, steps: u64, progress: Progress) -> Result<()> {
        let (trajectories, goal) = (self.buffers().trajectories, self.steps_taken.saturating_add(steps));
        let target = if self.gpu.info.software { SOFTWARE_DISPATCH_TIME } else { DISPATCH_TIME };
        // A few trajectories leave a device idle, and are no faster than a few thousand.
        let mut pace = (FIRST_WORK / (self.size * trajectories.max(1 << 13))).max(1) as f64;
        while self.steps_taken < goal {
            let steps = (pace as u64).clamp(1, self.most_steps.into()).min(goal - self.steps_taken) as u32;
            let began = Instant::now();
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
            progress(done as f64 / f64::from(Layout::ENDED))?;
            if done == trajectories as u64 * Layout::ENDED as u64 {
                break;
            }
            pace = f64::from(steps) * target.div_duration_f64(began.elapsed()).min(8.0);
        }
        Ok(())
    }

    fn peek(&mut self) -> Result<Vec<Vec<f64>>> {
        let (reals, ints, n) = (self.download(REALS)?, self.download(INTS)?, self.buffers().trajectories);
        let rows = self
            .layout
            .fields
            .iter()
            .map(|field| (if field.ty == Type::Real { &reals } else { &ints }, field.row));
        Ok(rows.map(|(values, row)| values[row * n..][..n].to_vec()).collect())
    }

    fn unload(&mut self) -> Result<Batch> {
        self.loaded = Vec::new();
        Ok(Batch { fields: self.peek()?, tables: self.download(TABLES)? })
    }
}
