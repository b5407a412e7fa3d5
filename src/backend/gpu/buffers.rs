//! A batch's memory on the device, and its numbers as bytes.

use wgpu::BufferUsages as Usage;

use super::Gpu;
use crate::error::Result;
use crate::kernel::{Kernel, Layout, Type};
use crate::precision::{Precision, split};

/// The bindings of `entry.wgsl`.
pub const DISPATCH: usize = 0;
pub const REALS: usize = 1;
pub const INTS: usize = 2;
pub const TABLES: usize = 3;
pub const RECEIPTS: usize = 4;
pub const LANES: usize = 5;
pub const BINDINGS: usize = 6;

/// What a kernel keeps in memory.
#[derive(Clone)]
pub struct Shape {
    pub layout: Layout,
    data: Vec<f64>,
    precision: Precision,
}

impl Shape {
    pub fn new(kernel: &Kernel) -> Self {
        Self { layout: kernel.layout.clone(), data: kernel.data.clone(), precision: kernel.precision }
    }

    /// The bytes of each buffer that `trajectories` take.
    pub fn sizes(&self, trajectories: usize) -> [usize; BINDINGS] {
        let (layout, real) = (&self.layout, if self.precision == Precision::F32 { 4 } else { 8 });
        let each = [layout.rows(Type::Real) * real, layout.rows(Type::Int) * 4, layout.table * real, 4];
        let [reals, ints, tables, words] = each.map(|bytes| bytes * trajectories);
        [32, reals + self.data.len() * real, ints, tables, words, words]
    }

    /// The contents of the buffers of reals and of integers, one after the other.
    pub fn encode(&self, fields: &[Vec<f64>]) -> Vec<u32> {
        let of = |ty: Type| {
            self.layout
                .fields
                .iter()
                .zip(fields)
                .filter(move |(field, _)| field.ty == ty)
                .map(|(_, column)| column)
        };
        let mut words =
            Vec::with_capacity(self.sizes(fields[0].len())[REALS..=INTS].iter().sum::<usize>() / 4);
        for column in of(Type::Real).chain([&self.data]) {
            let column = column.iter().copied();
            match self.precision {
                Precision::F32 => words.extend(column.map(|x| (x as f32).to_bits())),
                Precision::F32x2 => words.extend(column.flat_map(|x| split(x).map(f32::to_bits))),
                Precision::F64 => words.extend(column.flat_map(bytemuck::cast::<f64, [u32; 2]>)),
            }
        }
        of(Type::Int).for_each(|column| words.extend(column.iter().map(|&x| x as i32 as u32)));
        words
    }

    /// A buffer's contents, cut into rows of this many numbers.
    pub fn decode(&self, buffer: usize, bytes: &[u8], length: usize) -> Vec<Vec<f64>> {
        fn widen<T: bytemuck::Pod>(bytes: &[u8], length: usize, value: impl Fn(T) -> f64) -> Vec<Vec<f64>> {
            let row = |row: &[u8]| {
                row.chunks_exact(size_of::<T>())
                    .map(|word| value(bytemuck::pod_read_unaligned(word)))
                    .collect()
            };
            bytes.chunks(length.max(1) * size_of::<T>()).map(row).collect()
        }
        match self.precision {
            _ if buffer == INTS => widen::<i32>(bytes, length, f64::from),
            Precision::F32 => widen::<f32>(bytes, length, f64::from),
            Precision::F32x2 => {
                widen(bytes, length, |[high, low]: [f32; 2]| f64::from(high) + f64::from(low))
            }
            Precision::F64 => widen::<f64>(bytes, length, |x| x),
        }
    }
}

#[derive(Clone)]
pub struct Buffers {
    pub trajectories: usize,
    pub sizes: [usize; BINDINGS],
    pub storage: [wgpu::Buffer; BINDINGS],
    pub staging: wgpu::Buffer,
    pub bindings: wgpu::BindGroup,
}

impl Buffers {
    pub fn layout(gpu: &Gpu) -> wgpu::BindGroupLayout {
        let entries: [_; BINDINGS] = std::array::from_fn(|binding| {
            let storage = wgpu::BufferBindingType::Storage { read_only: false };
            let ty = if binding == DISPATCH { wgpu::BufferBindingType::Uniform } else { storage };
            wgpu::BindGroupLayoutEntry {
                binding: binding as u32,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
                count: None,
            }
        });
        gpu.device
            .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries })
    }

    pub fn new(gpu: &Gpu, layout: &wgpu::BindGroupLayout, shape: &Shape, trajectories: usize) -> Self {
        let sizes = shape.sizes(trajectories);
        let storage: [_; BINDINGS] = std::array::from_fn(|k| {
            let kind = if k == DISPATCH { Usage::UNIFORM } else { Usage::STORAGE | Usage::COPY_SRC };
            gpu.buffer(sizes[k], kind | Usage::COPY_DST)
        });
        let entries: [_; BINDINGS] = std::array::from_fn(|k| wgpu::BindGroupEntry {
            binding: k as u32,
            resource: storage[k].as_entire_binding(),
        });
        let bindings = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries: &entries,
        });
        let staging = gpu.buffer(sizes.into_iter().max().unwrap_or(0), Usage::MAP_READ | Usage::COPY_DST);
        Self { trajectories, sizes, storage, staging, bindings }
    }

    /// Fills the buffers from that of reals on, as far as the words go.
    pub fn write(&self, gpu: &Gpu, words: &[u32]) -> Result<()> {
        let mut rest: &[u8] = bytemuck::cast_slice(words);
        for k in REALS..=TABLES {
            let bytes = rest.split_off(..self.sizes[k].min(rest.len())).unwrap_or_default();
            gpu.queue.write_buffer(&self.storage[k], 0, bytes);
        }
        gpu.check()
    }

    pub fn read<T>(&self, gpu: &Gpu, buffer: usize, read: impl FnOnce(&[u8]) -> T) -> Result<T> {
        let commands = gpu.device.create_command_encoder(&Default::default());
        gpu.finish_and_read(commands, (&self.storage[buffer], self.sizes[buffer]), &self.staging, read)
    }
}
