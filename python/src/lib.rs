//! Python values in, the Rust interface's results out. `python/lagrangia` gives them their manners.

#![deny(unsafe_code)]

mod explorer;
mod inputs;
mod processes;
mod results;
mod studies;
mod termination;
mod work;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::process::ExitCode;

    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        explorer::Explorer,
        inputs::{input_names, input_values},
        results::{Memory, Solution, Summary},
        studies::{Model, Study},
        work::Options,
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        super::processes::require_threads()?;
        super::work::silence_panics();
        module.add("VERSION", env!("CARGO_PKG_VERSION"))
    }

    /// The command handles its own signals.
    #[pyfunction]
    fn command_line(py: Python<'_>, arguments: Vec<OsString>) -> PyResult<u8> {
        let status = super::work::wait(py, None, move |_| Ok(lagrangia::command_line(arguments)), false)?;
        Ok((0..=u8::MAX).find(|&code| ExitCode::from(code) == status).unwrap_or(1))
    }

    /// No known input makes the engine panic, so the test of what happens then needs this.
    #[pyfunction]
    fn panic(py: Python<'_>) -> PyResult<()> {
        super::work::quietly(py, || panic!("asked to"))
    }
}
