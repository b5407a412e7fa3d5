//! Why a job could not be done.

use std::cell::Cell;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use crate::terminal::printable;

/// Why a job could not be done. Each message names the place, the cause and any remedy.
///
/// A message may quote a file. It prints with any control character spelt out, as in `\u001b`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Error {
    /// The study or the arguments are at fault; nothing has been written.
    Input(String),
    /// The disk or the run itself failed.
    Run(String),
    /// A graphics adapter failed.
    Device(DeviceFault),
    /// A graphics adapter ran out of memory.
    DeviceMemory(DeviceFault),
    /// Another process is filling this shard of a run folder. The same call can succeed once that process has ended.
    #[non_exhaustive]
    ShardBusy {
        /// The run folder.
        folder: PathBuf,
        /// The shard's number, from 0.
        index: u64,
        /// The number of shards.
        count: u64,
    },
    /// The device disagrees with the f64 reference, so its results cannot be trusted. Any files were written.
    Disagrees(String),
    /// The user asked to stop.
    Interrupted,
}

/// The outcome of anything that can fail.
pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Input(message) | Error::Run(message) | Error::Disagrees(message) => {
                f.write_str(&printable(message))
            }
            Error::Device(fault) | Error::DeviceMemory(fault) => fault.fmt(f),
            Error::ShardBusy { folder, index, count } => {
                write!(
                    f,
                    "another process is filling shard {index}/{count} of {}",
                    printable(&folder.to_string_lossy())
                )
            }
            Error::Interrupted => f.write_str("interrupted"),
        }
    }
}

impl std::error::Error for Error {}

impl Error {
    pub(crate) fn device_fault(&self) -> Option<&DeviceFault> {
        match self {
            Error::Device(fault) | Error::DeviceMemory(fault) => Some(fault),
            _ => None,
        }
    }

    /// The message for a list of failures, where a device's fault takes one line.
    pub(crate) fn brief(&self) -> String {
        self.device_fault().map_or_else(|| self.to_string(), DeviceFault::brief)
    }
}

/// What went wrong on a graphics adapter. It prints as the cause, followed by any advice.
#[derive(Clone, Debug)]
pub struct DeviceFault {
    cause: String,
    advice: Option<&'static str>,
    /// How often the work was tried.
    tries: usize,
}

impl DeviceFault {
    /// The most characters in [`Self::brief`], less the dots that mark a cut.
    const MAX_BRIEF: usize = 500;

    pub(crate) fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), advice: None, tries: 1 }
    }

    pub(crate) fn with_advice(self, advice: &'static str) -> Self {
        Self { advice: Some(advice), ..self }
    }

    pub(crate) fn after_tries(self, tries: usize) -> Self {
        Self { tries, ..self }
    }

    /// The adapter's name and what it did, with the driver's own words.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// The cause on one line. A shader compiler's log can run to pages, most of them warnings, which are left out.
    pub(crate) fn brief(&self) -> String {
        let mut words = Vec::new();
        for (k, line) in self.cause.lines().enumerate() {
            if k == 0 || !line.contains("warning") {
                words.extend(line.split_whitespace());
            }
        }
        let line = words.join(" ");
        match line.char_indices().nth(Self::MAX_BRIEF) {
            Some((end, _)) => format!("{}...", &line[..end]),
            None => line,
        }
    }
}

impl fmt::Display for DeviceFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.tries > 1 {
            write!(f, "after {} tries, ", self.tries)?;
        }
        f.write_str(&printable(&self.cause))?;
        match self.advice {
            Some(advice) => write!(f, "; {advice}"),
            None => Ok(()),
        }
    }
}

/// Runs another crate's code that may panic on a lost device, a damaged file or an odd shape. `None` if it did.
pub(crate) fn contained<T>(work: impl FnOnce() -> T) -> Option<T> {
    thread_local!(static IS_EXPECTED: Cell<bool> = const { Cell::new(false) });
    static QUIET: std::sync::Once = std::sync::Once::new();
    QUIET.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if !IS_EXPECTED.get() {
                report(panic)
            }
        }));
    });
    let was_expected = IS_EXPECTED.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(work));
    IS_EXPECTED.set(was_expected);
    outcome.ok()
}
