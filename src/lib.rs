//! From a Lagrangian to a checked ensemble of trajectories, on any GPU or on the CPU.
//!
//! A [`Study`] says what the system is, which of its trajectories to integrate, and what to find out. It comes from
//! a [builder](StudyBuilder), a study file or a bundled name, all with the same keys. Running it gives a [`Solution`].
//!
//! ```
//! use lagrangia::{Options, Study, Value};
//!
//! // How does a pendulum's period grow with its amplitude?
//! let study = Study::builder()
//!     .coordinates(["theta"])
//!     .lagrangian("theta'^2/2 + cos(theta)")
//!     .initial("theta", Value::grid("1 deg", "90 deg", 90))
//!     .event("bottom", Value::table().with("crossing", "theta").with("stop", true))
//!     .measure("period", "4*t")
//!     .until(10)
//!     .build()?;
//!
//! let solution = study.run(&Options::default())?;
//! let periods = solution.ends().numbers("period")?;
//! assert!((periods[89] - 7.4163).abs() < 1e-3);
//! println!("{}", solution.summary());
//! # Ok::<(), lagrangia::Error>(())
//! ```
//!
//! | To | Use |
//! | --- | --- |
//! | Run many times with new parameters, starts and signals | [`Study::compile`] and [`Model`] |
//! | Run more than fits in memory, or resume a run | [`Study::run_to`], then [`report()`] or [`Solution::open`] |
//! | Share a run among machines | [`Study::to_bytes`] and [`Options::shard`] |
//! | See one trajectory's path | [`Study::replay`] |
//! | Zoom into a study in a browser | `Explorer`, with the default feature `explore` |
//! | Read the equations of motion | [`Study::equations`] |
//! | Get the matrices A and B about a state | [`Study::state_space`] |

#![deny(unsafe_code)]
// Earlier modules have parts that only the explorer calls.
#![cfg_attr(not(feature = "explore"), allow(dead_code, unused_imports))]
#![cfg_attr(not(feature = "internals"), deny(missing_docs))]

// In order of dependence: each module uses only those above it.
mod terminal;

mod error;

mod hint;

mod precision;

mod blocks;

mod formats;

mod accumulate;

mod expr;

mod document;

mod mechanics;

mod ode;

mod sampling;

mod measurements;

mod problem;

mod report;

mod variation;

mod study;

mod reference;

mod kernel;

mod lower;

mod backend;

mod ensemble;

mod flow;

mod continuation;

mod manifolds;

mod pilot;

mod check;

mod analysis;

mod output;

mod rare;

mod orbits;

mod equilibria;

mod attractors;

mod fit;

mod folder;

mod run;

mod derive;

mod bench;

mod text;

#[cfg(feature = "explore")]
mod explore;

mod api;

mod cli;

#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;

#[cfg(feature = "explore")]
pub use api::Explorer;
pub use api::{
    Array, Axis, Column, ImageFormat, Model, Options, Solution, Study, StudyBuilder, Summary, Table, Value,
    report,
};
pub use derive::{Format, StateSpace};
pub use document::Family;
pub use error::{DeviceFault, Error, Result};

/// Runs the `lagrangia` command. The arguments begin with the program's name.
pub fn command_line(arguments: impl IntoIterator<Item = std::ffi::OsString>) -> std::process::ExitCode {
    cli::main(arguments, ensemble::Tamper::default())
}
