//! Finds the graphics adapters.

use crate::backend::{DeviceInfo, DeviceKind};
use crate::precision::Precision;

pub const NO_ADAPTER: &str = "no graphics adapter was found. Install the card's driver, with Vulkan on \
    Linux. Without a card, `apt install mesa-vulkan-drivers libvulkan1` gives a software adapter, and \
    `--device cpu` needs nothing";

#[derive(Clone)]
pub struct Adapter {
    pub(super) inner: wgpu::Adapter,
}

impl Adapter {
    /// Every adapter that can run compute shaders, the best first.
    pub fn all() -> Vec<Adapter> {
        let mut options = wgpu::InstanceDescriptor::new_without_display_handle();
        // By default debug builds compile shaders differently, and could get different results.
        options.flags = wgpu::InstanceFlags::empty();
        let options = options.with_env();
        let backends = options.backends & wgpu::Backends::PRIMARY;
        let mut found = pollster::block_on(wgpu::Instance::new(options).enumerate_adapters(backends));
        found
            .retain(|a| a.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS));
        found.sort_by_key(|adapter| {
            let info = adapter.get_info();
            let kind = match info.device_type {
                wgpu::DeviceType::DiscreteGpu => 0,
                wgpu::DeviceType::IntegratedGpu => 1,
                wgpu::DeviceType::VirtualGpu | wgpu::DeviceType::Other => 2,
                wgpu::DeviceType::Cpu => 3,
            };
            // Only Vulkan offers f64.
            (kind, info.backend != wgpu::Backend::Vulkan)
        });
        found.into_iter().map(|inner| Adapter { inner }).collect()
    }

    pub fn info(&self) -> DeviceInfo {
        let info = self.inner.get_info();
        let api = match info.backend {
            wgpu::Backend::Metal => "Metal",
            wgpu::Backend::Dx12 => "DX12",
            _ => "Vulkan",
        };
        DeviceInfo {
            name: info.name,
            kind: DeviceKind::Gpu,
            software: info.device_type == wgpu::DeviceType::Cpu,
            driver: format!("{api} {} {}", info.driver, info.driver_info).trim_end().to_owned(),
        }
    }

    pub fn offers(&self, precision: Precision) -> bool {
        precision != Precision::F64 || self.inner.features().contains(wgpu::Features::SHADER_F64)
    }
}
