//! The explorer's server.

use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;

use crate::studies::Study;
use crate::work::{Options, quietly, raised};

#[pyclass(frozen, module = "lagrangia._native")]
pub struct Explorer {
    /// `None` once it has been stopped.
    server: Mutex<Option<lagrangia::Explorer>>,
    /// The process that has the server's threads.
    process: u32,
    #[pyo3(get)]
    address: String,
}

impl Explorer {
    fn end(&self) {
        let server = self.server.lock().unwrap_or_else(PoisonError::into_inner).take();
        if std::process::id() != self.process {
            // A forked process would wait for ever for threads that it does not have.
            std::mem::forget(server);
        }
    }
}

impl Drop for Explorer {
    fn drop(&mut self) {
        self.end();
    }
}

#[pymethods]
impl Explorer {
    #[new]
    fn new(py: Python<'_>, study: Option<&Study>, port: u16, options: &Options) -> PyResult<Self> {
        let study = study.map(|study| study.0.clone());
        let options = options.plain.clone();
        let server = quietly(py, move || lagrangia::Explorer::start(study.as_ref(), port, &options))?;
        Ok(Self { address: server.address(), process: std::process::id(), server: Mutex::new(Some(server)) })
    }

    fn open_browser(&self) -> PyResult<()> {
        let server = self.server.lock().unwrap_or_else(PoisonError::into_inner);
        server.as_ref().map_or(Ok(()), lagrangia::Explorer::open_browser).map_err(raised)
    }

    fn stop(&self, py: Python<'_>) {
        py.detach(|| self.end());
    }
}
