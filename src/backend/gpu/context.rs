//! An open device, on which every failure becomes an error instead of a panic.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::Adapter;
use super::wgsl::WORKGROUP_SIZE;
use crate::backend::DeviceInfo;
use crate::error::{DeviceFault, Error, Result};

/// Names the gigabytes that a run may use on each adapter.
const MEMORY_VARIABLE: &str = "LAGRANGIA_GPU_MEMORY";
/// A software adapter gains nothing from more, and with this its tables fit in one buffer.
const SOFTWARE_MEMORY: u64 = 416 << 20;
/// For a driver that does not say.
const ASSUMED_MEMORY: u64 = 1 << 30;

#[derive(Clone)]
pub struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub info: DeviceInfo,
    /// The bytes that a run may use.
    pub memory: u64,
    /// By source and entry point.
    pipelines: Arc<Mutex<HashMap<(String, &'static str), wgpu::ComputePipeline>>>,
    /// The first thing that went wrong, from which the rest follow, and whether it was a lack of memory.
    fault: Arc<OnceLock<(String, bool)>>,
}

fn note(fault: &OnceLock<(String, bool)>, error: &wgpu::Error) {
    drop(fault.set((error.to_string(), matches!(error, wgpu::Error::OutOfMemory { .. }))));
}

/// wgpu gives a device up when it lacks memory for anything but a new buffer, such as an upload. Only its words say so.
fn note_loss(fault: &OnceLock<(String, bool)>, why: &str) {
    drop(fault.set((format!("the device was lost ({why})"), why.eq_ignore_ascii_case("out of memory"))));
}

fn usable_memory(adapter: &Adapter) -> Result<u64> {
    if let Some(text) = std::env::var_os(MEMORY_VARIABLE).filter(|text| !text.is_empty()) {
        let gigabytes = text.to_str().and_then(|text| text.trim().parse::<f64>().ok());
        return gigabytes
            .filter(|gigabytes| (0.01..1e6).contains(gigabytes))
            .map(|gigabytes| (gigabytes * 1e9) as u64)
            .ok_or_else(|| {
                Error::Input(format!(
                    "{MEMORY_VARIABLE} is {text:?}: expected a number of gigabytes, at least 0.01, as in 4"
                ))
            });
    }
    Ok(match (adapter.inner.get_info().device_type, adapter.memory()) {
        (wgpu::DeviceType::Cpu, _) => SOFTWARE_MEMORY,
        (_, None) => ASSUMED_MEMORY,
        // What is free changes while a run lasts, and before it is resumed.
        (wgpu::DeviceType::DiscreteGpu, Some(bytes)) => bytes / 10 * 9,
        // The host needs the same memory.
        (_, Some(bytes)) => bytes / 2,
    })
}

impl Gpu {
    pub fn open(adapter: &Adapter) -> Result<Self> {
        let info = adapter.info();
        let memory = usable_memory(adapter)?;
        let request = adapter.inner.request_device(&wgpu::DeviceDescriptor {
            required_features: adapter.inner.features() & wgpu::Features::SHADER_F64,
            required_limits: adapter.inner.limits(),
            ..Default::default()
        });
        let (device, queue) = pollster::block_on(request).map_err(|why| {
            let fault = DeviceFault::new(format!("cannot open {}: {why}", info.name));
            Error::Device(fault.with_advice("try `--device cpu`"))
        })?;
        let gpu = Self { device, queue, info, memory, pipelines: Arc::default(), fault: Arc::default() };
        let on_error = gpu.fault.clone();
        let on_loss = gpu.fault.clone();
        gpu.device.on_uncaptured_error(Arc::new(move |error| note(&on_error, &error)));
        gpu.device.set_device_lost_callback(move |_, why| note_loss(&on_loss, &why));
        Ok(gpu)
    }

    /// Acts as if the driver had lost the device for this reason.
    #[cfg(feature = "internals")]
    pub fn suffer_loss(&self, why: &str) {
        note_loss(&self.fault, why);
        self.device.destroy();
    }

    /// Acts as if the driver had reported this.
    #[cfg(feature = "internals")]
    pub fn suffer(&self, error: &wgpu::Error) {
        note(&self.fault, error);
    }

    fn described(&self, why: impl std::fmt::Display) -> DeviceFault {
        DeviceFault::new(format!("{} failed: {why}", self.info.name))
            .with_advice("`--device cpu` does not use it")
    }

    pub(super) fn error(&self, why: impl std::fmt::Display) -> Error {
        Error::Device(self.described(why))
    }

    pub(super) fn did_not_run(&self) -> Error {
        self.error("a dispatch was reported as done but did not run")
    }

    pub(super) fn check(&self) -> Result<()> {
        match self.fault.get() {
            None => Ok(()),
            Some((why, true)) => Err(Error::DeviceMemory(self.described(why))),
            Some((why, false)) => Err(self.error(why)),
        }
    }

    pub(super) fn buffer(&self, bytes: usize, usage: wgpu::BufferUsages) -> wgpu::Buffer {
        // An empty binding is invalid.
        let size = bytes.max(16) as u64;
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        })
    }

    /// For a few words of parameters.
    pub(super) fn uniform(&self) -> wgpu::Buffer {
        self.buffer(32, wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST)
    }

    pub(super) fn commands(&self) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }

    /// The shader binds a uniform buffer, and then this many storage buffers. Each is compiled once.
    pub(super) fn pipeline(
        &self,
        source: &str,
        entry_point: &'static str,
        storage: usize,
    ) -> Result<wgpu::ComputePipeline> {
        let mut pipelines = self.pipelines.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (source.to_owned(), entry_point);
        if let Some(pipeline) = pipelines.get(&key) {
            return Ok(pipeline.clone());
        }
        let pipeline = self.guarded(|| self.compile(source, entry_point, storage))?;
        pipelines.insert(key, pipeline.clone());
        Ok(pipeline)
    }

    fn compile(&self, source: &str, entry_point: &str, storage: usize) -> Result<wgpu::ComputePipeline> {
        let source = wgpu::ShaderSource::Wgsl(source.into());
        let module = self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
        let messages = pollster::block_on(module.get_compilation_info()).messages;
        if let Some(fault) = messages.iter().find(|m| m.message_type == wgpu::CompilationMessageType::Error) {
            return Err(self.error(&fault.message));
        }
        let entry = |binding: u32| {
            let storage = wgpu::BufferBindingType::Storage { read_only: false };
            let ty = if binding == 0 { wgpu::BufferBindingType::Uniform } else { storage };
            wgpu::BindGroupLayoutEntry {
                binding,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
                count: None,
            }
        };
        let entries: Vec<_> = (0..=storage as u32).map(entry).collect();
        let group = self
            .device
            .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries });
        let layout =
            wgpu::PipelineLayoutDescriptor { bind_group_layouts: &[Some(&group)], ..Default::default() };
        let pipeline = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&self.device.create_pipeline_layout(&layout)),
            module: &module,
            entry_point: Some(entry_point),
            compilation_options: Default::default(),
            cache: None,
        });
        self.check().map(|()| pipeline)
    }

    /// Adds a pass with at least this many invocations along each dimension.
    pub(super) fn dispatch(
        &self,
        commands: &mut wgpu::CommandEncoder,
        pipeline: &wgpu::ComputePipeline,
        bound: &[&wgpu::Buffer],
        [x, y, z]: [usize; 3],
    ) {
        let entries: Vec<_> = (0..)
            .zip(bound)
            .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() })
            .collect();
        let layout = &pipeline.get_bind_group_layout(0);
        let group = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries: &entries,
        });
        let mut pass = commands.begin_compute_pass(&Default::default());
        pass.set_pipeline(pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.dispatch_workgroups(x.div_ceil(WORKGROUP_SIZE) as u32, y as u32, z as u32);
    }
}
