//! Finds the graphics adapters.

use crate::backend::{DeviceInfo, DeviceKind};
use crate::precision::Precision;

pub const NO_ADAPTER: &str = "no graphics adapter was found. Install the card's driver, with Vulkan on \
    Linux. Without a card, `apt install mesa-vulkan-drivers libvulkan1` gives a software adapter, and \
    `--device cpu` needs nothing";

#[derive(Clone)]
pub struct Adapter {
    pub(super) inner: wgpu::Adapter,
    identity: Box<Identity>,
}

/// What tells an adapter from the others. The description alone does not: Metal gives no place on the bus, and on
/// DX12 every card of one model gets the first one's.
#[derive(Clone, Debug, PartialEq)]
struct Identity {
    info: wgpu::AdapterInfo,
    /// Its place among the adapters with this description, in the driver's order.
    twin: usize,
    /// How many those are. If one of them has gone, no place means what it meant before.
    twins: usize,
}

fn identities(infos: &[wgpu::AdapterInfo]) -> Vec<Identity> {
    let identity = |(k, info): (usize, &wgpu::AdapterInfo)| {
        let alike = |among: &[wgpu::AdapterInfo]| among.iter().filter(|&other| other == info).count();
        Identity { info: info.clone(), twin: alike(&infos[..k]), twins: alike(infos) }
    };
    infos.iter().enumerate().map(identity).collect()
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
        let infos: Vec<_> = found.iter().map(wgpu::Adapter::get_info).collect();
        found
            .into_iter()
            .zip(identities(&infos))
            .map(|(inner, identity)| Adapter { inner, identity: Box::new(identity) })
            .collect()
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

    /// The bytes of device memory that a run may plan on, if the driver says. For an integrated GPU or a software
    /// adapter they are the host's.
    pub fn memory(&self) -> Option<u64> {
        super::memory::budget(&self.inner)
    }

    pub fn is(&self, other: &Self) -> bool {
        self.identity == other.identity
    }

    /// The same adapter, found anew: after a driver's reset the old handle may be dead.
    pub fn again(&self) -> Self {
        Self::all().into_iter().find(|other| other.is(self)).unwrap_or_else(|| self.clone())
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

/// Only Vulkan's place on the bus is the card's own.
fn bus_id(info: &wgpu::AdapterInfo) -> Option<&str> {
    Some(info.device_pci_bus_id.as_str()).filter(|id| info.backend == wgpu::Backend::Vulkan && !id.is_empty())
}

fn may_be_one_card(a: &wgpu::AdapterInfo, b: &wgpu::AdapterInfo) -> bool {
    if (a.vendor, a.device) != (b.vendor, b.device) {
        return false;
    }
    match (bus_id(a), bus_id(b)) {
        (Some(a), Some(b)) => a == b,
        // One driver shows each card once, so the first to show a model speaks for all cards of that model.
        _ => (a.backend, &a.driver) != (b.backend, &b.driver),
    }
}

fn distinct(infos: &[wgpu::AdapterInfo]) -> Vec<usize> {
    let is_card = |info: &wgpu::AdapterInfo| info.device_type != wgpu::DeviceType::Cpu;
    let has_card = infos.iter().any(is_card);
    let mut kept: Vec<usize> = Vec::new();
    for (k, info) in infos.iter().enumerate() {
        let is_repeat = kept.iter().any(|&earlier| may_be_one_card(&infos[earlier], info));
        if !is_repeat && (is_card(info) || !has_card) {
            kept.push(k);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use wgpu::Backend::{self, Dx12, Metal, Vulkan};
    use wgpu::DeviceType::{Cpu, DiscreteGpu};

    use super::{distinct, identities};

    /// Model 0 is software.
    fn shown(model: u32, backend: Backend, driver: &str, bus: &str) -> wgpu::AdapterInfo {
        wgpu::AdapterInfo {
            device: model,
            driver: driver.to_owned(),
            device_pci_bus_id: bus.to_owned(),
            ..wgpu::AdapterInfo::new(if model == 0 { Cpu } else { DiscreteGpu }, backend)
        }
    }

    #[test]
    fn a_card_counts_once() {
        let [first, second] = ["01:00.0", "02:00.0"].map(|bus| shown(1, Vulkan, "a", bus));
        let on_dx12 = shown(1, Dx12, "a", "01:00.0");
        let software = shown(0, Vulkan, "d", "");
        let [by_a, by_b] = ["a", "b"].map(|driver| shown(1, Vulkan, driver, ""));
        let cases: [(&[&wgpu::AdapterInfo], &[usize]); 9] = [
            (&[&first, &on_dx12, &software], &[0]),
            (&[&on_dx12, &on_dx12], &[0, 1]),
            (&[&first, &second, &on_dx12, &on_dx12], &[0, 1]),
            (&[&first, &on_dx12, &shown(2, Dx12, "c", "03:00.0")], &[0, 2]),
            // A driver that is installed twice, a second driver, and a second card with a driver of its own.
            (&[&first, &first, &shown(1, Vulkan, "b", "01:00.0")], &[0]),
            (&[&first, &shown(1, Vulkan, "b", "02:00.0")], &[0, 1]),
            (&[&by_a, &by_b, &by_a, &by_b], &[0, 2]),
            (&[&shown(1, Metal, "", ""), &shown(1, Metal, "", "")], &[0, 1]),
            (&[&software], &[0]),
        ];
        for (infos, cards) in cases {
            let infos: Vec<_> = infos.iter().map(|&info| info.clone()).collect();
            assert_eq!(distinct(&infos), cards, "{infos:?}");
        }
    }

    #[test]
    fn twins_that_share_a_bus_id_are_told_apart_and_found_again() {
        let twin = shown(1, Dx12, "a", "01:00.0");
        let other = shown(2, Dx12, "a", "03:00.0");
        let before = identities(&[twin.clone(), twin.clone()]);
        assert_ne!(before[0], before[1]);
        assert_eq!(identities(&[other, twin.clone(), twin.clone()])[1..], before);
        // The survivor could be either, and two engines must not end up on it.
        assert!(!before.contains(&identities(&[twin])[0]));
    }
}
