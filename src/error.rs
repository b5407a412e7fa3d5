//! Why a command could not do its job.

use std::fmt;

#[derive(Clone, Debug)]
pub enum Error {
    /// The study or the arguments are at fault; nothing has been written.
    Input(String),
    /// The device, the disk or the run itself failed.
    Run(String),
    /// The user asked to stop.
    Interrupted,
}

pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Input(message) | Error::Run(message) => f.write_str(message),
            Error::Interrupted => f.write_str("interrupted; nothing was written"),
        }
    }
}

impl std::error::Error for Error {}
