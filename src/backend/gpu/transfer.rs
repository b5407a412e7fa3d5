//! Submits commands, and brings words back from the device.

use std::ops::Range;
use std::sync::mpsc;
use std::time::Duration;

use wgpu::BufferUsages as Usage;

use super::Gpu;
use crate::error::{Result, contained};

/// Dispatches aim at a twentieth of a second, but a software adapter compiles in the first one.
const PATIENCE: Duration = Duration::from_secs(900);

/// Some of a buffer's words.
pub type Words<'a> = (&'a wgpu::Buffer, Range<usize>);

/// A buffer that is replaced when it is too small, and otherwise used again.
pub struct Growing {
    usage: Usage,
    buffer: Option<wgpu::Buffer>,
}

impl Growing {
    pub fn storage() -> Self {
        Self { usage: Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST, buffer: None }
    }

    pub fn holding(&mut self, gpu: &Gpu, words: usize) -> wgpu::Buffer {
        self.buffer.take_if(|buffer| buffer.size() < 4 * words as u64);
        self.buffer.get_or_insert_with(|| gpu.buffer(4 * words, self.usage)).clone()
    }

    pub fn filled(&mut self, gpu: &Gpu, words: &[u32]) -> wgpu::Buffer {
        let buffer = self.holding(gpu, words.len());
        gpu.queue.write_buffer(&buffer, 0, bytemuck::cast_slice(words));
        buffer
    }
}

/// Sends long lists through memory that is used again. A plain upload takes new memory, and faults in every page.
pub struct Uploader {
    belt: wgpu::util::StagingBelt,
    channel: Channel,
}

impl Uploader {
    pub fn new(gpu: &Gpu) -> Self {
        Self { belt: wgpu::util::StagingBelt::new(gpu.device.clone(), 1 << 16), channel: Channel::new() }
    }

    pub fn write(&mut self, gpu: &Gpu, target: &wgpu::Buffer, bytes: &[u8]) -> Result<()> {
        let Some(size) = wgpu::BufferSize::new(bytes.len() as u64) else { return Ok(()) };
        let mut commands = gpu.commands();
        // The belt panics if the device refuses its buffer.
        let written = contained(|| {
            self.belt.write_buffer(&mut commands, target, 0, size).copy_from_slice(bytes);
            self.belt.finish_and_recall_on_submit(&commands);
        });
        gpu.check()?;
        written.ok_or_else(|| gpu.error("the device was lost"))?;
        self.channel.send(gpu, commands, &[])?.receive(gpu, |_| ())
    }
}

/// Carries one submission's words at a time.
pub struct Channel {
    staging: Growing,
    /// Its word is copied last. Metal reports commands that it killed as done, and then the word is stale.
    stamp: Growing,
    serial: u32,
}

/// A submission whose words have not been read yet.
pub struct Pending {
    submission: Option<wgpu::SubmissionIndex>,
    staging: wgpu::Buffer,
    words: usize,
    serial: u32,
    mapped: mpsc::Receiver<std::result::Result<(), wgpu::BufferAsyncError>>,
}

impl Channel {
    pub fn new() -> Self {
        let staging = Growing { usage: Usage::MAP_READ | Usage::COPY_DST, buffer: None };
        Self { staging, stamp: Growing::storage(), serial: 0 }
    }

    /// Submits the commands, and after them copies of the wanted words, end to end.
    pub fn send(
        &mut self,
        gpu: &Gpu,
        mut commands: wgpu::CommandEncoder,
        wanted: &[Words],
    ) -> Result<Pending> {
        self.serial = self.serial.wrapping_add(1);
        let words: usize = wanted.iter().map(|(_, range)| range.len()).sum();
        let staging = self.staging.holding(gpu, words + 1);
        let stamp = self.stamp.filled(gpu, &[self.serial]);
        gpu.check()?;
        let mut offset = 0;
        for (source, range) in wanted.iter().chain([&(&stamp, 0..1)]).filter(|(_, range)| !range.is_empty()) {
            let bytes = 4 * range.len() as u64;
            commands.copy_buffer_to_buffer(source, 4 * range.start as u64, &staging, offset, bytes);
            offset += bytes;
        }
        let (sender, mapped) = mpsc::channel();
        // wgpu panics when it finds the device lost.
        let submission = contained(|| {
            let submission = gpu.queue.submit([commands.finish()]);
            staging.map_async(wgpu::MapMode::Read, ..offset, move |outcome| drop(sender.send(outcome)));
            submission
        });
        gpu.check()?;
        let submission = submission.ok_or_else(|| gpu.error("the device was lost"))?;
        Ok(Pending { submission, staging, words, serial: self.serial, mapped })
    }

    /// Reads words as they stand.
    pub fn fetch<T>(&mut self, gpu: &Gpu, wanted: &[Words], read: impl FnOnce(&[u32]) -> T) -> Result<T> {
        self.send(gpu, gpu.commands(), wanted)?.receive(gpu, read)
    }
}

impl Pending {
    /// Waits for the submission, and hands its words to `read`.
    pub fn receive<T>(self, gpu: &Gpu, read: impl FnOnce(&[u32]) -> T) -> Result<T> {
        let wait = wgpu::PollType::Wait { submission_index: self.submission, timeout: Some(PATIENCE) };
        let waited = contained(|| gpu.device.poll(wait));
        gpu.check()?;
        waited.ok_or_else(|| gpu.error("the device was lost"))?.map_err(|why| gpu.error(why))?;
        self.mapped.recv_timeout(PATIENCE).map_err(|why| gpu.error(why))?.map_err(|why| gpu.error(why))?;
        let view =
            self.staging.get_mapped_range(..4 * (self.words as u64 + 1)).map_err(|why| gpu.error(why))?;
        let (words, stamp) = bytemuck::cast_slice::<u8, u32>(&view).split_at(self.words);
        let value = (stamp == [self.serial]).then(|| read(words));
        drop(view);
        self.staging.unmap();
        value.ok_or_else(|| gpu.did_not_run())
    }
}
