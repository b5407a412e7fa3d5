//! The answer to one call: messages that the page reads as they come. When the page stops reading, the work stops.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use bytes::Bytes;
use serde_json::{Value, json};
use tokio::sync::mpsc::Sender;

use crate::error::{Error, Result};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// The lengths of both parts as little-endian u32, then the header as JSON, then the payload.
pub fn message(header: &Value, payload: &[u8]) -> Bytes {
    let header = header.to_string();
    let lengths = [header.len(), payload.len()].map(|length| (length as u32).to_le_bytes());
    [lengths.as_flattened(), header.as_bytes(), payload].concat().into()
}

pub fn little_endian(numbers: impl IntoIterator<Item = f64>) -> Vec<u8> {
    numbers.into_iter().flat_map(f64::to_le_bytes).collect()
}

pub struct Reply {
    sender: Sender<Bytes>,
    last_progress: Mutex<Instant>,
}

impl Reply {
    pub fn new(sender: Sender<Bytes>) -> Self {
        Self { sender, last_progress: Mutex::new(Instant::now()) }
    }

    pub fn send(&self, message: Bytes) -> Result<()> {
        self.sender.blocking_send(message).map_err(|_| Error::Interrupted)
    }

    pub fn say(&self, header: &Value) -> Result<()> {
        self.send(message(header, &[]))
    }

    pub fn require_reader(&self) -> Result<()> {
        if self.sender.is_closed() { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Now and then, sends the share of the work that is done, after whatever `also` sends.
    pub fn progress(&self, share: f64, also: impl FnOnce() -> Result<()>) -> Result<()> {
        self.require_reader()?;
        let Ok(mut last) = self.last_progress.try_lock() else { return Ok(()) };
        if last.elapsed() < PROGRESS_INTERVAL {
            return Ok(());
        }
        also()?;
        *last = Instant::now();
        self.say(&json!({ "kind": "progress", "share": share }))
    }
}
