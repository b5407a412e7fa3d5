//! Why a job could not be done.

use std::cell::Cell;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Why a job could not be done. Each message names the place, the cause and any remedy.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Error {
    /// The study or the arguments are at fault; nothing has been written.
    Input(String),
    /// The disk or the run itself failed.
    Run(String),
    /// A graphics adapter failed.
    Device(String),
    /// A graphics adapter ran out of memory.
    DeviceMemory(String),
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
            Error::Input(message)
            | Error::Run(message)
            | Error::Device(message)
            | Error::Disagrees(message)
            | Error::DeviceMemory(message) => f.write_str(message),
            Error::Interrupted => f.write_str("interrupted"),
        }
    }
}

impl std::error::Error for Error {}

/// Runs another crate's code that may panic on a lost device or a damaged file. `None` if it did.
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
