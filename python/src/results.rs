//! Solutions and summaries.

use std::path::PathBuf;
use std::sync::Arc;

use lagrangia::{Column, ImageFormat, Table};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyDict};

use crate::processes::in_any_process;
use crate::studies::{Study, values};
use crate::work::{Options, quietly, raised, without_integrating};

#[pyclass(frozen, module = "lagrangia._native")]
pub struct Summary(pub lagrangia::Summary);

#[pymethods]
impl Summary {
    #[staticmethod]
    fn report(py: Python<'_>, folder: PathBuf, outputs: Vec<PathBuf>, options: &Options) -> PyResult<Self> {
        options.watch(py, |options| lagrangia::report(folder, outputs, options)).map(Self)
    }

    fn to_json(&self) -> String {
        self.0.to_json()
    }

    fn to_text(&self) -> String {
        self.0.to_string()
    }

    fn tables(&self) -> Vec<Vec<Vec<String>>> {
        self.0.tables()
    }
}

/// A column, which NumPy reads where it lies.
#[pyclass(frozen, module = "lagrangia._native")]
pub struct Memory {
    /// A solution never changes, so the address holds for as long as this does.
    _owner: Arc<lagrangia::Solution>,
    address: usize,
    length: usize,
    kind: &'static str,
}

#[pymethods]
impl Memory {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let interface = PyDict::new(py);
        let is_read_only = true;
        interface.set_item("version", 3)?;
        interface.set_item("shape", (self.length,))?;
        interface.set_item(
            "typestr",
            format!("{}{}", if cfg!(target_endian = "big") { '>' } else { '<' }, self.kind),
        )?;
        interface.set_item("data", (self.address, is_read_only))?;
        Ok(interface)
    }
}

/// The name of the method that gives a table and, for `"hits"`, the event.
type Which = (String, String);

fn table<'s>(solution: &'s lagrangia::Solution, (kind, event): &Which) -> lagrangia::Result<&'s Table> {
    match kind.as_str() {
        "paths" => solution.paths(),
        "rare" => solution.rare(),
        "orbits" => solution.orbits(),
        "orbit_hits" => solution.orbit_hits(),
        "branches" => solution.branches(),
        "bifurcations" => solution.bifurcations(),
        "attractors" => solution.attractors(),
        "equilibria" => solution.equilibria(),
        "equilibrium_branches" => solution.equilibrium_branches(),
        "equilibrium_bifurcations" => solution.equilibrium_bifurcations(),
        "manifolds" => solution.manifolds(),
        "equilibrium_manifolds" => solution.equilibrium_manifolds(),
        "fit" => solution.fit(),
        "residuals" => solution.residuals(),
        "cells" => solution.cells(),
        "hits" => solution.hits(event),
        _ => Ok(solution.ends()),
    }
}

#[pyclass(frozen, module = "lagrangia._native")]
pub struct Solution(Arc<lagrangia::Solution>);

impl Solution {
    pub fn new(solution: lagrangia::Solution) -> Self {
        Self(Arc::new(solution))
    }
}

#[pymethods]
impl Solution {
    #[staticmethod]
    fn open(py: Python<'_>, folder: PathBuf, options: &Options) -> PyResult<Self> {
        options.watch(py, |options| lagrangia::Solution::open(folder, options)).map(Self::new)
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        let bytes = bytes.to_vec();
        without_integrating(py, move || lagrangia::Solution::from_bytes(&bytes)).map(Self::new)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &py.detach(|| self.0.to_bytes()))
    }

    fn study(&self) -> Study {
        Study(self.0.study())
    }

    fn fitted(&self, py: Python<'_>) -> PyResult<Study> {
        let solution = self.0.clone();
        without_integrating(py, move || solution.fitted()).map(Study)
    }

    fn summary(&self, py: Python<'_>) -> PyResult<Summary> {
        let solution = self.0.clone();
        without_integrating(py, move || Ok(solution.summary())).map(Summary)
    }

    fn failures(&self) -> usize {
        self.0.failures()
    }

    fn names(&self, py: Python<'_>, which: Which) -> PyResult<Vec<String>> {
        // A table is made when it is first asked for, on all cores.
        py.detach(|| in_any_process(|| Ok(table(&self.0, &which)?.names().to_vec()))).map_err(raised)
    }

    /// As f64, on the hits of an event or else on the paths.
    fn evaluate<'py>(
        &self,
        py: Python<'py>,
        event: Option<String>,
        expression: String,
    ) -> PyResult<Bound<'py, PyByteArray>> {
        let solution = self.0.clone();
        let values = without_integrating(py, move || match event {
            Some(event) => solution.evaluate_on_hits(&event, &expression),
            None => solution.evaluate_on_paths(&expression),
        })?;
        Ok(PyByteArray::new(py, &values.into_iter().flat_map(f64::to_ne_bytes).collect::<Vec<u8>>()))
    }

    /// With the words that its codes stand for, if it holds labels.
    fn column(&self, which: Which, name: &str) -> PyResult<(Memory, Option<Vec<String>>)> {
        let (address, length, kind, words) =
            match table(&self.0, &which).and_then(|table| table.column(name)).map_err(raised)? {
                Column::Numbers(values) => (values.as_ptr().expose_provenance(), values.len(), "f8", None),
                Column::Integers(values) => (values.as_ptr().expose_provenance(), values.len(), "i8", None),
                Column::Labels { codes, words } => {
                    (codes.as_ptr().expose_provenance(), codes.len(), "u4", Some(words.to_vec()))
                }
                other => unreachable!("both halves are built together, and {other:?} has no NumPy type"),
            };
        Ok((Memory { _owner: self.0.clone(), address, length, kind }, words))
    }

    fn plots(&self) -> Vec<&str> {
        self.0.plots()
    }

    fn with_plots(&self, py: Python<'_>, plots: Vec<Bound<'_, PyAny>>) -> PyResult<Self> {
        let solution = self.0.clone();
        let plots = values(&plots)?;
        quietly(py, move || solution.with_plots(plots)).map(Self::new)
    }

    fn with_changed_plot(&self, py: Python<'_>, position: usize, keys: Bound<'_, PyDict>) -> PyResult<Self> {
        let solution = self.0.clone();
        let mut changes = Vec::new();
        for (key, entry) in keys.iter() {
            let value = if entry.is_none() { None } else { values(&[entry])?.pop() };
            changes.push((key.extract()?, value));
        }
        quietly(py, move || solution.with_changed_plot(position, changes)).map(Self::new)
    }

    /// `extension` is that of the format's files.
    fn draw(&self, py: Python<'_>, plot: String, extension: &str) -> PyResult<Vec<u8>> {
        let solution = self.0.clone();
        let format = match extension {
            "svg" => ImageFormat::Svg,
            "pdf" => ImageFormat::Pdf,
            _ => ImageFormat::Png,
        };
        quietly(py, move || solution.draw(&plot, format))
    }

    /// JSON, and the f64 that it refers to.
    fn plot_data(&self, py: Python<'_>, plot: String) -> PyResult<(String, Vec<u8>)> {
        let solution = self.0.clone();
        let (description, numbers) = quietly(py, move || solution.plot_data(&plot))?;
        Ok((description, numbers.into_iter().flat_map(f64::to_ne_bytes).collect()))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<Vec<PathBuf>> {
        let solution = self.0.clone();
        quietly(py, move || solution.save(path))
    }
}
