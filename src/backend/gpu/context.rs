//! An open device, on which every failure becomes an error instead of a panic.

use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use super::Adapter;
use crate::backend::DeviceInfo;
use crate::error::{Error, Result, contained};

/// Dispatches aim at a twentieth of a second, but a software adapter compiles in the first one.
const PATIENCE: Duration = Duration::from_secs(900);

#[derive(Clone)]
pub struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub info: DeviceInfo,
    /// The first thing that went wrong, from which the rest follow, and whether it was a lack of memory.
    fault: Arc<OnceLock<(String, bool)>>,
}

fn note(fault: &OnceLock<(String, bool)>, error: &wgpu::Error) {
    drop(fault.set((error.to_string(), matches!(error, wgpu::Error::OutOfMemory { .. }))));
}

impl Gpu {
    pub fn open(adapter: &Adapter) -> Result<Self> {
        let info = adapter.info();
        let request = adapter.inner.request_device(&wgpu::DeviceDescriptor {
            required_features: adapter.inner.features() & wgpu::Features::SHADER_F64,
            required_limits: adapter.inner.limits(),
            ..Default::default()
        });
        let (device, queue) = pollster::block_on(request)
            .map_err(|why| Error::Device(format!("cannot open {}: {why}; try `--device cpu`", info.name)))?;
        let gpu = Self { device, queue, info, fault: Arc::default() };
        let (on_error, on_loss) = (gpu.fault.clone(), gpu.fault.clone());
        gpu.device.on_uncaptured_error(Arc::new(move |error| note(&on_error, &error)));
        gpu.device.set_device_lost_callback(move |_, why| {
            drop(on_loss.set((format!("the device was lost ({why})"), false)))
        });
        Ok(gpu)
    }

    /// Acts as if the driver had reported this.
    #[cfg(feature = "internals")]
    pub fn suffer(&self, error: &wgpu::Error) {
        note(&self.fault, error);
    }

    fn message(&self, why: impl std::fmt::Display) -> String {
        format!("{} failed: {why}; `--device cpu` does not use it", self.info.name)
    }

    pub(super) fn error(&self, why: impl std::fmt::Display) -> Error {
        Error::Device(self.message(why))
    }

    pub(super) fn check(&self) -> Result<()> {
        match self.fault.get() {
            None => Ok(()),
            Some((why, true)) => Err(Error::DeviceMemory(self.message(why))),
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

    /// Submits the commands, then copies `bytes` of `source` through `staging` and hands them to `read`.
    pub(super) fn finish_and_read<T>(
        &self,
        mut commands: wgpu::CommandEncoder,
        (source, bytes): (&wgpu::Buffer, usize),
        staging: &wgpu::Buffer,
        read: impl FnOnce(&[u8]) -> T,
    ) -> Result<T> {
        if bytes == 0 {
            return Ok(read(&[]));
        }
        commands.copy_buffer_to_buffer(source, 0, staging, 0, bytes as u64);
        let (sender, receiver) = mpsc::channel();
        // wgpu panics when it finds the device lost.
        let waited = contained(|| {
            let submission_index = self.queue.submit([commands.finish()]);
            staging.map_async(wgpu::MapMode::Read, ..bytes as u64, move |outcome| drop(sender.send(outcome)));
            self.device.poll(wgpu::PollType::Wait { submission_index, timeout: Some(PATIENCE) })
        });
        self.check()?;
        waited.ok_or_else(|| self.error("the device was lost"))?.map_err(|why| self.error(why))?;
        receiver.recv_timeout(PATIENCE).map_err(|why| self.error(why))?.map_err(|why| self.error(why))?;
        let value = read(&staging.get_mapped_range(..bytes as u64).map_err(|why| self.error(why))?);
        staging.unmap();
        Ok(value)
    }
}
