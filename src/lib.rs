//! From a Lagrangian to a checked ensemble of trajectories, on any GPU or on the CPU.
//!
//! The interface is the `lagrangia` command and its study files; [`command_line`] is that command.

#![deny(unsafe_code)]

// In order of dependence: each module uses only those above it.
mod error;

mod precision;

mod expr;

mod mechanics;

mod sampling;

mod problem;

mod variation;

mod study;

mod reference;

mod kernel;

mod lower;

mod backend;

mod ensemble;

mod analysis;

mod output;

mod folder;

mod run;

mod cli;

#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;

/// Runs the `lagrangia` command. The arguments begin with the program's name.
pub fn command_line(arguments: impl IntoIterator<Item = std::ffi::OsString>) -> std::process::ExitCode {
    cli::main(arguments, ensemble::Tamper::default())
}
