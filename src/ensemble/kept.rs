//! Compiled programs that outlive their runs, for a caller whose studies often differ only in their inputs' values.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use crate::backend::{DeviceInfo, Program};
use crate::kernel::Kernel;
use crate::lower::Lowered;

struct Kept {
    device: DeviceInfo,
    lowered: Arc<Lowered>,
    /// It is never loaded, so it holds no batch's memory.
    program: Box<dyn Program>,
}

#[derive(Default)]
pub struct KeptPrograms {
    /// The one that was used longest ago comes first.
    all: Mutex<Vec<Kept>>,
    added: AtomicUsize,
}

fn is_same(one: &Kernel, other: &Kernel) -> bool {
    // Zeros of both signs are equal as numbers.
    one == other && one.data.iter().zip(&other.data).all(|(a, b)| a.to_bits() == b.to_bits())
}

impl KeptPrograms {
    const CAPACITY: usize = 16;

    pub fn added(&self) -> usize {
        self.added.load(Relaxed)
    }

    pub(super) fn get(&self, device: &DeviceInfo, kernel: &Kernel) -> Option<Box<dyn Program>> {
        let mut all = self.all.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain_mut(|kept| kept.program.on_gpu().is_none_or(|program| !program.has_failed()));
        let position =
            all.iter().position(|kept| kept.device == *device && is_same(&kept.lowered.kernel, kernel))?;
        all[position..].rotate_left(1);
        all.last()?.program.sibling(0)
    }

    pub(super) fn add(&self, device: &DeviceInfo, lowered: &Arc<Lowered>, program: &dyn Program) {
        let mut all = self.all.lock().unwrap_or_else(PoisonError::into_inner);
        self.added.fetch_add(1, Relaxed);
        if all.len() == Self::CAPACITY {
            all.remove(0);
        }
        all.extend(program.sibling(0).map(|program| Kept {
            device: device.clone(),
            lowered: lowered.clone(),
            program,
        }));
    }
}
