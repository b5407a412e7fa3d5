//! Runs conversions on the device, so that a batch's fields and its result columns are made there.

use std::ops::Range;

use super::Gpu;
use super::buffers::{Buffers, Shape};
use super::transfer::{Channel, Growing, Uploader};
use super::wgsl::conversion::{Destination, Leaves, print};
use crate::error::Result;
use crate::kernel::conversion::Conversion;
use crate::sampling::{Indices, Span};

/// What a device needs to find each lane's inputs.
pub struct Given<'a> {
    /// Each lane's index.
    pub indices: &'a Indices,
    pub spans: &'a [Span],
    /// For each list, the position of its span.
    pub list_spans: Vec<usize>,
    /// The lists end to end, each with an entry for each of its span's `digits`.
    pub entries: &'a [f64],
}

/// Columns of f64 on the device, end to end.
pub struct Columns {
    pub buffer: wgpu::Buffer,
    pub count: usize,
    pub length: usize,
}

pub struct Converter {
    indices: Indices,
    leaves: Leaves,
    job: wgpu::Buffer,
    places: Growing,
    lists: Growing,
    columns: Growing,
    receipt: Growing,
    channel: Channel,
    uploader: Uploader,
}

/// As `convert/entry.wgsl` reads them.
fn places(given: &Given) -> Vec<u32> {
    let saturated = |count: u64| u32::try_from(count).unwrap_or(u32::MAX);
    let mut first_lanes = Vec::new();
    let mut windows = Vec::new();
    let mut lanes = 0;
    let mut entries_by_span = vec![0; given.spans.len()];
    for run in given.indices.runs() {
        first_lanes.push(lanes as u32);
        lanes += run.end - run.start;
        for (span, entries) in given.spans.iter().zip(&mut entries_by_span) {
            let window = span.window(run);
            windows
                .extend([window.head, span.stride, span.period, span.period - window.first].map(saturated));
            windows.extend(bytemuck::cast::<f64, [u32; 2]>(window.first as f64));
            windows.push(*entries);
            *entries += window.length as u32;
        }
    }
    let mut offset = 0;
    let mut places = Vec::new();
    for &span in &given.list_spans {
        places.push(offset);
        offset += entries_by_span[span];
    }
    [places, first_lanes, windows].concat()
}

impl Converter {
    pub fn new(gpu: &Gpu) -> Self {
        Self {
            indices: Indices::default(),
            leaves: Leaves::default(),
            job: gpu.uniform(),
            places: Growing::storage(),
            lists: Growing::storage(),
            columns: Growing::storage(),
            receipt: Growing::storage(),
            channel: Channel::new(),
            uploader: Uploader::new(gpu),
        }
    }

    pub fn indices(&self) -> &Indices {
        &self.indices
    }

    pub fn upload(&mut self, gpu: &Gpu, given: &Given) -> Result<()> {
        self.indices = given.indices.clone();
        self.leaves = Leaves { spans: given.spans.len(), list_spans: given.list_spans.clone() };
        self.places.filled(gpu, &places(given));
        let lists = self.lists.holding(gpu, 2 * given.entries.len());
        gpu.check()?;
        self.uploader.write(gpu, &lists, bytemuck::cast_slice(given.entries))
    }

    fn run(&mut self, gpu: &Gpu, buffers: &Buffers, source: &str, lanes: Range<usize>) -> Result<()> {
        let pipeline = gpu.pipeline(source, "main", 6)?;
        let job =
            [buffers.trajectories, lanes.start, lanes.len(), self.indices.runs().len(), 0].map(|n| n as u32);
        gpu.queue.write_buffer(&self.job, 0, bytemuck::cast_slice(&job));
        let [places, lists, columns] =
            [&mut self.places, &mut self.lists, &mut self.columns].map(|kept| kept.holding(gpu, 0));
        let receipt = self.receipt.filled(gpu, &[0]);
        let mut commands = gpu.commands();
        let bound = [&self.job, &buffers.reals, &buffers.ints, &places, &lists, &columns, &receipt];
        gpu.dispatch(&mut commands, &pipeline, &bound, [lanes.len(), 1, 1]);
        let converted =
            self.channel.send(gpu, commands, &[(&receipt, 0..1)])?.receive(gpu, |words| words[0])?;
        if converted as usize == lanes.len() { Ok(()) } else { Err(gpu.did_not_run()) }
    }

    pub fn fill(
        &mut self,
        gpu: &Gpu,
        shape: &Shape,
        buffers: &Buffers,
        conversion: &Conversion,
    ) -> Result<()> {
        let source = print(conversion, shape, &self.leaves, Destination::Fields);
        self.run(gpu, buffers, &source, 0..buffers.trajectories)
    }

    pub fn finish(
        &mut self,
        gpu: &Gpu,
        shape: &Shape,
        buffers: &Buffers,
        conversion: &Conversion,
        lanes: Range<usize>,
    ) -> Result<Columns> {
        let count = conversion.outputs.len();
        let length = lanes.len();
        let buffer = self.columns.holding(gpu, 2 * count * length);
        self.run(gpu, buffers, &print(conversion, shape, &self.leaves, Destination::Columns), lanes)?;
        Ok(Columns { buffer, count, length })
    }
}
