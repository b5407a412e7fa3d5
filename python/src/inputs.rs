//! The values of a study's inputs, which Python holds against what SymPy's symbols assume.

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::processes::in_any_process;
use crate::studies::Study;
use crate::work::raised;

#[pyfunction]
pub fn input_names(study: &Study) -> Vec<String> {
    study.0.input_names()
}

/// As f64.
#[pyfunction]
pub fn input_values<'py>(py: Python<'py>, study: &Study, name: &str) -> PyResult<Bound<'py, PyBytes>> {
    let values = py.detach(|| in_any_process(|| study.0.input_values(name))).map_err(raised)?;
    let bytes: Vec<u8> = values.into_iter().flat_map(f64::to_ne_bytes).collect();
    Ok(PyBytes::new(py, &bytes))
}
