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

    /// Two identical cards differ in their place on the bus.
    pub fn is(&self, other: &Self) -> bool {
        self.inner.get_info() == other.inner.get_info()
    }

    /// The same adapter, found anew: after a driver's reset the old handle may be dead.
    pub fn again(&self) -> Self {
        let twins: Vec<Self> = Self::all().into_iter().filter(|other| other.is(self)).collect();
        <[Self; 1]>::try_from(twins).map_or_else(|_| self.clone(), |[only]| only)
    }

    /// Each card once, however many APIs and drivers show it. Software counts only where there is no card.
    pub fn distinct(adapters: Vec<Self>) -> Vec<Self> {
        let infos: Vec<_> = adapters.iter().map(|adapter| adapter.inner.get_info()).collect();
        distinct(&infos).into_iter().map(|k| adapters[k].clone()).collect()
    }

    pub fn offers(&self, precision: Precision) -> bool {
        precision != Precision::F64 || self.inner.features().contains(wgpu::Features::SHADER_F64)
    }
}

fn distinct(infos: &[wgpu::AdapterInfo]) -> Vec<usize> {
    let is_card = |info: &wgpu::AdapterInfo| info.device_type != wgpu::DeviceType::Cpu;
    // One driver shows each card once, so the first to show a model speaks for all cards of that model.
    let is_first = |info: &wgpu::AdapterInfo| {
        let first = infos.iter().find(|other| (other.vendor, other.device) == (info.vendor, info.device));
        first.is_some_and(|first| (first.backend, &first.driver) == (info.backend, &info.driver))
    };
    (0..infos.len())
        .filter(|&k| is_first(&infos[k]) && (is_card(&infos[k]) || !infos.iter().any(is_card)))
        .collect()
}

#[cfg(test)]
mod tests {
    use wgpu::Backend::{Dx12, Vulkan};
    use wgpu::DeviceType::{Cpu, DiscreteGpu};

    #[test]
    fn a_card_counts_once() {
        let shown = [
            (1, Vulkan, "a"),
            (1, Vulkan, "a"),
            (1, Vulkan, "b"),
            (1, Dx12, "a"),
            (1, Dx12, "a"),
            (2, Dx12, "c"),
            (0, Vulkan, "d"),
        ];
        let infos = shown.map(|(device, backend, driver)| wgpu::AdapterInfo {
            device,
            driver: driver.to_owned(),
            ..wgpu::AdapterInfo::new(if device == 0 { Cpu } else { DiscreteGpu }, backend)
        });
        assert_eq!(super::distinct(&infos), [0, 1, 5]);
        assert_eq!(super::distinct(&infos[6..]), [0]);
    }
}
