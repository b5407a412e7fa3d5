//! How many trajectories a device takes at once, by its memory and its largest buffer.

use super::Gpu;
use super::buffers::Shape;
use crate::kernel::Type;

/// A dispatch has at most 65,535 workgroups. The largest cards run about 2¹⁸ lanes at once.
const MAX_TRAJECTORIES: usize = 1 << 21;
/// With the other buffers, this many make the eight that every device can bind.
const MAX_BANKS: usize = 4;
/// Left for lists, reductions and transfers.
const WORKING_BYTES: usize = 288 << 20;

/// In bytes.
#[derive(Clone, Copy)]
pub struct Room {
    pub memory: usize,
    pub largest_buffer: usize,
}

#[derive(Clone, Copy)]
pub struct Capacity {
    pub trajectories: usize,
    /// Up to a quarter more, as far as those buffers allow.
    pub resumed: usize,
    /// The buffers that their tables take.
    pub banks: usize,
    /// Whether there is room for a second batch.
    pub holds_two: bool,
}

impl Room {
    pub fn of(gpu: &Gpu) -> Self {
        let limits = gpu.device.limits();
        // Shaders number a buffer's bytes in u32.
        let largest_buffer = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(1 << 31);
        Self {
            memory: usize::try_from(gpu.memory).unwrap_or(usize::MAX),
            largest_buffer: largest_buffer as usize,
        }
    }

    fn working_bytes(self) -> usize {
        WORKING_BYTES.min(self.memory / 4 * 3)
    }

    /// The bytes of each buffer of lists or of columns.
    pub fn working_buffer(self) -> usize {
        (self.working_bytes() / 3).min(self.largest_buffer / 4 * 3)
    }

    pub fn capacity(self, shape: &Shape) -> Capacity {
        let [reals, ints] = [Type::Real, Type::Int].map(|ty| 4 * shape.field_words(ty));
        let table = 4 * shape.table_words();
        let data = 4 * shape.data_words();
        let fitting = |bytes: usize, each: usize| bytes.checked_div(each).unwrap_or(MAX_TRAJECTORIES);
        // A receipt, and a place in each of two lists.
        let each = reals + ints + table + 12;
        let in_memory = fitting((self.memory - self.working_bytes()).saturating_sub(data), each);
        let in_bank = fitting(self.largest_buffer, table);
        let in_buffers = MAX_TRAJECTORIES
            .min(fitting(self.largest_buffer.saturating_sub(data), reals))
            .min(fitting(self.largest_buffer, ints))
            .min(MAX_BANKS * in_bank);
        let resumed = in_buffers.min(in_memory.max(1).saturating_add(in_memory / 4));
        let trajectories = resumed.min(in_memory.max(1));
        let banks = trajectories.div_ceil(in_bank.max(1)).max(1);
        Capacity {
            trajectories,
            resumed: resumed.min(banks * in_bank),
            banks,
            holds_two: 2 * trajectories <= in_memory,
        }
    }
}
