//! A kernel on an adapter, and the batch that it holds.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::buffers::{Buffers, Shape};
use super::capacity::{Capacity, Room};
use super::convert::{Converter, Given};
use super::reduce::Reducer;
use super::stepping::{Course, Outcome, Saboteur, Stepper};
use super::transfer::Channel;
use super::{ExactOperations, Gpu, wgsl};
use crate::accumulate::Reduced;
use crate::backend::{Batch, Program, Progress};
use crate::error::{Error, Result};
use crate::kernel::conversion::Conversion;
use crate::kernel::{Kernel, Layout, Type};
use crate::precision::Precision;

/// A checkpoint passes through the host in pieces of this many words.
const PIECE_WORDS: usize = 1 << 22;

/// Where the batch came from, for starting it over.
enum Origin {
    /// The rows of reals, and those of integers.
    Fields([Vec<u32>; 2]),
    Filled(Conversion),
    /// The file is not held open, since Windows could then not replace it. A later checkpoint serves as well.
    Saved(PathBuf),
}

pub struct GpuProgram {
    gpu: Gpu,
    shape: Shape,
    capacity: Capacity,
    stepper: Stepper,
    buffers: Option<Buffers>,
    origin: Origin,
    course: Course,
    channel: Channel,
    converter: Converter,
    reducer: Reducer,
}

impl GpuProgram {
    pub fn new(gpu: &Gpu, kernel: &Kernel, exact: ExactOperations) -> Result<Self> {
        let shape = Shape::new(kernel);
        let capacity = capacity_of(gpu, &shape)?;
        let operations: usize =
            kernel.phases.iter().map(|phase| kernel.size(&kernel.functions[phase.0].body)).sum();
        let size = operations.max(1) * if kernel.precision == Precision::F32 { 1 } else { 32 };
        let source = wgsl::print_with_banks(kernel, exact, capacity.banks);
        let mut program = Self::with(gpu, shape, capacity, Stepper::new(gpu, &source, capacity.banks, size)?);
        // Some drivers compile only at the first dispatch. This one finds its trajectory ended.
        let mut idle = vec![vec![0.0]; kernel.layout.fields.len()];
        idle[Layout::PROGRESS][0] = Layout::ENDED.into();
        program.load(idle)?;
        program.advance(1, &|_| Ok(()))?;
        Ok(program)
    }

    fn with(gpu: &Gpu, shape: Shape, capacity: Capacity, stepper: Stepper) -> Self {
        Self {
            gpu: gpu.clone(),
            shape,
            capacity,
            stepper,
            buffers: None,
            origin: Origin::Fields(Default::default()),
            course: Course::new(gpu),
            channel: Channel::new(),
            converter: Converter::new(gpu),
            reducer: Reducer::new(gpu),
        }
    }

    /// `dispatch_scale` is the share of their usual length that dispatches aim at.
    pub fn configure_dispatches(&mut self, dispatch_scale: f64, saboteur: Option<Saboteur>) {
        self.stepper.dispatch_scale = dispatch_scale;
        self.stepper.saboteur = saboteur;
    }

    /// Whether its device is lost, or has had any other fault.
    pub fn has_failed(&self) -> bool {
        self.gpu.check().is_err()
    }

    fn buffers(&self) -> &Buffers {
        self.buffers.as_ref().expect("a batch is loaded")
    }

    fn make_room(&mut self, trajectories: usize) -> Result<()> {
        // The old buffers go first, since the device may not hold both.
        self.buffers.take_if(|buffers| buffers.room < trajectories);
        let make = || Buffers::new(&self.gpu, &self.shape, trajectories, self.capacity.banks);
        let buffers = self.buffers.get_or_insert_with(make);
        buffers.trajectories = trajectories;
        self.gpu.check()?;
        let after_rows = 4 * self.shape.field_words(Type::Real) * trajectories;
        self.gpu.queue.write_buffer(
            &buffers.reals,
            after_rows as u64,
            bytemuck::cast_slice(&self.shape.encoded_data()),
        );
        self.gpu.check()
    }

    /// Puts the batch at its origin.
    fn start(&mut self) -> Result<()> {
        let buffers = self.buffers.as_ref().expect("a batch is loaded");
        let all = 0..buffers.trajectories;
        self.course.start(all.len());
        match &self.origin {
            Origin::Fields(rows) => {
                for (buffer, words) in [&buffers.reals, &buffers.ints].into_iter().zip(rows) {
                    self.gpu.queue.write_buffer(buffer, 0, bytemuck::cast_slice(words));
                }
            }
            Origin::Filled(conversion) => self.converter.fill(&self.gpu, &self.shape, buffers, conversion)?,
            Origin::Saved(path) => {
                let unreadable = |why: std::io::Error| Error::Run(format!("cannot read a checkpoint: {why}"));
                let mut file = File::open(path).map_err(unreadable)?;
                for (buffer, words) in in_pieces(buffers.words_of(&self.shape, &all)) {
                    let mut bytes = vec![0; 4 * words.len()];
                    file.read_exact(&mut bytes).map_err(unreadable)?;
                    self.gpu.queue.write_buffer(buffer, 4 * words.start as u64, &bytes);
                    // wgpu holds each upload in memory of its own until a submission has finished.
                    self.channel.fetch(&self.gpu, &[], |_| ())?;
                }
            }
        }
        self.gpu.check()
    }

    /// The most trajectories that it takes from a checkpoint, which may have been made when more memory was free.
    pub fn max_resumed(&self) -> usize {
        self.capacity.resumed.min(self.stepper.max_trajectories())
    }

    /// The most entries that the lists of a batch may have.
    pub fn max_entries(&self) -> usize {
        Room::of(&self.gpu).working_buffer() / 8
    }

    /// Loads a batch whose fields the device works out. They are the conversion's outputs.
    pub fn fill(&mut self, conversion: &Conversion, given: &Given) -> Result<()> {
        self.make_room(given.indices.len())?;
        self.converter.upload(&self.gpu, given)?;
        self.origin = Origin::Filled(conversion.clone());
        self.start()
    }

    /// The most lanes that `reduce` takes at once.
    pub fn max_reduced(&self, finish: &Conversion) -> usize {
        (self.max_entries() / finish.outputs.len()).max(1)
    }

    /// Reduces some lanes of a batch that was filled. `finish` gives the columns that `Reducer::reduce` takes.
    pub fn reduce(&mut self, finish: &Conversion, lanes: Range<usize>, is_exact: &[bool]) -> Result<Reduced> {
        let buffers = self.buffers.as_ref().expect("a batch is loaded");
        let columns = self.converter.finish(&self.gpu, &self.shape, buffers, finish, lanes.clone())?;
        let mut reduced = self.reducer.reduce(&self.gpu, &columns, is_exact)?;
        for first in reduced.counts.first.iter_mut().flatten() {
            *first = self.converter.indices().at(lanes.start + *first as usize);
        }
        Ok(reduced)
    }

    /// A conversion's outputs for all lanes of a batch that was filled.
    pub fn convert(&mut self, conversion: &Conversion) -> Result<Vec<Vec<f64>>> {
        let buffers = self.buffers.as_ref().expect("a batch is loaded");
        let columns =
            self.converter.finish(&self.gpu, &self.shape, buffers, conversion, 0..buffers.trajectories)?;
        self.channel.fetch(&self.gpu, &[(&columns.buffer, 0..2 * columns.count * columns.length)], |words| {
            words.chunks(2 * columns.length).map(bytemuck::pod_collect_to_vec).collect()
        })
    }
}

fn capacity_of(gpu: &Gpu, shape: &Shape) -> Result<Capacity> {
    let room = Room::of(gpu);
    if 4 * (shape.data_words() + shape.field_words(Type::Real)) > room.largest_buffer {
        return Err(Error::Run(format!(
            "the signals' samples do not fit in the largest buffer of {}; give fewer, or use `--device cpu`",
            gpu.info.name
        )));
    }
    let capacity = room.capacity(shape);
    if capacity.trajectories == 0 {
        return Err(gpu.error("one trajectory's saved rows do not fit in its largest buffer"));
    }
    Ok(capacity)
}

fn in_pieces(all: Vec<super::transfer::Words<'_>>) -> impl Iterator<Item = super::transfer::Words<'_>> {
    all.into_iter().flat_map(|(buffer, words)| {
        words
            .clone()
            .step_by(PIECE_WORDS)
            .map(move |first| (buffer, first..words.end.min(first + PIECE_WORDS)))
    })
}

impl Program for GpuProgram {
    fn capacity(&self) -> usize {
        self.capacity.trajectories.min(self.stepper.max_trajectories())
    }

    fn replace_data(&mut self, first: usize, values: &[f64]) -> Result<()> {
        let end = first + values.len();
        if end > self.shape.data.len() {
            self.shape.data.resize(end, 0.0);
            self.buffers = None;
            // The shader keeps its banks, which hold fewer tables as well as they held more.
            let lesser = capacity_of(&self.gpu, &self.shape)?;
            self.capacity = Capacity {
                trajectories: lesser.trajectories.min(self.capacity.trajectories),
                resumed: lesser.resumed.min(self.capacity.resumed),
                holds_two: lesser.holds_two,
                banks: self.capacity.banks,
            };
        }
        self.shape.data[first..end].copy_from_slice(values);
        Ok(())
    }

    fn load(&mut self, fields: Vec<Vec<f64>>) -> Result<()> {
        self.make_room(fields[0].len())?;
        self.origin = Origin::Fields([Type::Real, Type::Int].map(|ty| self.shape.encode(ty, &fields)));
        self.start()
    }

    fn advance(&mut self, steps: u64, progress: Progress) -> Result<()> {
        let goal = self.course.steps.saturating_add(steps);
        loop {
            let buffers = self.buffers.as_mut().expect("a batch is loaded");
            match self.stepper.advance(&self.gpu, buffers, &mut self.course, goal, progress)? {
                Outcome::Done => return Ok(()),
                Outcome::CutShort(1) => {
                    return Err(Error::Run(format!(
                        "{} limits how long a shader may loop, and one step needs more; use `--device cpu`",
                        self.gpu.info.name
                    )));
                }
                // Results do not depend on where dispatches end, so starting over changes nothing.
                Outcome::CutShort(_) => self.start()?,
            }
        }
    }

    fn peek(&mut self) -> Result<Vec<Vec<f64>>> {
        let all = 0..self.buffers().trajectories;
        let wanted = self.buffers.as_ref().expect("a batch is loaded").fields_of(&self.shape, &all);
        self.channel.fetch(&self.gpu, &wanted, |words| self.shape.decode_batch(words, all.len()).fields)
    }

    fn unload(&mut self, lanes: Range<usize>) -> Result<Batch> {
        let wanted = self.buffers.as_ref().expect("a batch is loaded").words_of(&self.shape, &lanes);
        self.channel.fetch(&self.gpu, &wanted, |words| self.shape.decode_batch(words, lanes.len()))
    }

    fn save(&mut self, write: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let buffers = self.buffers.as_ref().expect("a batch is loaded");
        for piece in in_pieces(buffers.words_of(&self.shape, &(0..buffers.trajectories))) {
            self.channel.fetch(&self.gpu, &[piece], |words| write(bytemuck::cast_slice(words)))??;
        }
        Ok(())
    }

    fn restore(&mut self, saved: &Path) -> Result<()> {
        self.origin = Origin::Saved(saved.to_owned());
        self.start()
    }

    fn sibling(&self, trajectories: usize) -> Option<Box<dyn Program>> {
        let is_room = self.capacity.holds_two || 2 * trajectories <= self.capacity.trajectories;
        is_room.then(|| {
            Box::new(Self::with(&self.gpu, self.shape.clone(), self.capacity, self.stepper.clone())) as _
        })
    }

    fn on_gpu(&mut self) -> Option<&mut GpuProgram> {
        Some(self)
    }
}
