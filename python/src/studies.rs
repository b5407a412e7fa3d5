//! Studies and models.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use lagrangia::{Array, Format, StateSpace, StudyBuilder, Value};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyInt, PyList, PyString, PyTuple};

use crate::results::{Solution, Summary};
use crate::termination::{self, Reprieve};
use crate::work::{Options, Signals, raised, wait, without_integrating};

type Columns<'py> = Vec<(String, Bound<'py, PyBytes>)>;
/// Each may have the length of its sequences, which are then one after another.
type Arrays<'py> = Vec<(String, Bound<'py, PyBytes>, Option<usize>)>;
type Changes<'py> = Vec<(String, Option<Bound<'py, PyAny>>)>;
/// The fields of each `Family`, in their order.
type Families = Vec<(String, Vec<Vec<i64>>, Option<&'static str>)>;
type Matrix = Vec<Vec<f64>>;
/// The fields of a `StateSpace`, in their order.
type Matrices = (Vec<String>, Vec<String>, Vec<f64>, Vec<f64>, Matrix, Matrix);

fn numbers(bytes: &Bound<'_, PyBytes>) -> Vec<f64> {
    bytes.as_bytes().as_chunks().0.iter().map(|&bytes| f64::from_ne_bytes(bytes)).collect()
}

fn owned(columns: Columns<'_>) -> Vec<(String, Vec<f64>)> {
    columns.into_iter().map(|(name, bytes)| (name, numbers(&bytes))).collect()
}

fn array(bytes: &Bound<'_, PyBytes>, samples: Option<usize>) -> Array {
    match samples {
        Some(samples) => Array::sequences(samples, numbers(bytes)),
        None => numbers(bytes).into(),
    }
}

/// `bytes` are rows of f64. In a tuple with a length, they are a signal's sequences.
fn value(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    if let Ok(entries) = object.cast::<PyDict>() {
        entries.iter().try_fold(Value::table(), |table, (key, entry)| {
            Ok(table.with(&key.extract::<String>()?, value(&entry)?))
        })
    } else if let Ok(items) = object.cast::<PyList>() {
        items.iter().map(|item| value(&item)).collect()
    } else if let Ok(bytes) = object.cast::<PyBytes>() {
        Ok(Value::rows(numbers(bytes)))
    } else if object.is_instance_of::<PyTuple>() {
        let (bytes, samples): (Bound<'_, PyBytes>, usize) = object.extract()?;
        Ok(Value::sequences(samples, numbers(&bytes)))
    } else if object.is_instance_of::<PyString>() {
        object.extract::<String>().map(Value::from)
    } else if object.is_instance_of::<PyBool>() {
        object.extract::<bool>().map(Value::from)
    } else if let (true, Ok(whole)) = (object.is_instance_of::<PyInt>(), object.extract::<i64>()) {
        Ok(whole.into())
    } else {
        object.extract::<f64>().map(Value::from)
    }
}

pub fn values(objects: &[Bound<'_, PyAny>]) -> PyResult<Vec<Value>> {
    objects.iter().map(value).collect()
}

fn builder(base: Option<Bound<'_, PyAny>>, changes: Changes<'_>) -> PyResult<StudyBuilder> {
    let mut builder = match &base {
        None => lagrangia::Study::builder(),
        Some(base) => match base.cast::<Study>() {
            Ok(study) => study.get().0.edit(),
            Err(_) => StudyBuilder::open(base.extract::<PathBuf>()?),
        },
    };
    for (key, change) in changes {
        builder = match change {
            Some(object) => builder.set(&key, value(&object)?),
            None => builder.unset(&key),
        };
    }
    Ok(builder)
}

#[pyclass(frozen, module = "lagrangia._native")]
pub struct Study(pub lagrangia::Study);

#[pymethods]
impl Study {
    /// `base` is a study, a path or nothing. A change to `None` removes its key.
    #[new]
    fn new(
        py: Python<'_>,
        base: Option<Bound<'_, PyAny>>,
        changes: Changes<'_>,
        table: Columns<'_>,
        recordings: Vec<Columns<'_>>,
    ) -> PyResult<Self> {
        let mut builder = builder(base, changes)?;
        for columns in recordings {
            builder = builder.recording(owned(columns));
        }
        let builder = builder.table(owned(table));
        without_integrating(py, || builder.build()).map(Self)
    }

    /// Those that `Study(base, changes, ...)` would have.
    #[staticmethod]
    fn families(py: Python<'_>, base: Option<Bound<'_, PyAny>>, changes: Changes<'_>) -> PyResult<Families> {
        let builder = builder(base, changes)?;
        let families = without_integrating(py, || builder.families())?;
        Ok(families.into_iter().map(|family| (family.name, family.indices, family.section)).collect())
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        let bytes = bytes.to_vec();
        without_integrating(py, move || lagrangia::Study::from_bytes(&bytes)).map(Self)
    }

    #[staticmethod]
    fn from_folder(py: Python<'_>, folder: PathBuf) -> PyResult<Self> {
        without_integrating(py, || lagrangia::Study::from_folder(folder)).map(Self)
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    fn to_toml(&self) -> String {
        self.0.to_toml()
    }

    fn to_json(&self) -> String {
        self.0.to_json()
    }

    fn trajectories(&self) -> u64 {
        self.0.trajectories()
    }

    fn function_names(&self) -> Vec<String> {
        self.0.function_names()
    }

    fn warnings(&self) -> Vec<String> {
        self.0.warnings().to_vec()
    }

    fn axes(&self) -> Vec<(String, u64, Option<Vec<f64>>)> {
        self.0.axes().into_iter().map(|axis| (axis.name, axis.points, axis.values)).collect()
    }

    fn equations(&self, py: Python<'_>, format: &str, linearize: bool) -> PyResult<String> {
        let study = self.0.clone();
        let format = format.parse::<Format>().map_err(raised)?;
        without_integrating(
            py,
            move || if linearize { study.linearized(format) } else { study.equations(format) },
        )
    }

    fn state_space(&self, py: Python<'_>, inputs: Vec<String>, at: Vec<(String, f64)>) -> PyResult<Matrices> {
        let study = self.0.clone();
        let StateSpace { states, inputs, state, rates, a, b, .. } = without_integrating(py, move || {
            let inputs: Vec<&str> = inputs.iter().map(String::as_str).collect();
            let at: Vec<(&str, f64)> = at.iter().map(|(name, value)| (name.as_str(), *value)).collect();
            study.state_space(&inputs, &at)
        })?;
        Ok((states, inputs, state, rates, a, b))
    }

    fn run(&self, py: Python<'_>, index: Option<u64>, options: &Options) -> PyResult<Solution> {
        let study = self.0.clone();
        let run =
            move |options: &_| index.map_or_else(|| study.run(options), |index| study.replay(index, options));
        options.watch(py, run).map(Solution::new)
    }

    fn replay_rare(
        &self,
        py: Python<'_>,
        table: PathBuf,
        index: u64,
        options: &Options,
    ) -> PyResult<Solution> {
        let study = self.0.clone();
        options.watch(py, move |options| study.replay_rare(table, index, options)).map(Solution::new)
    }

    fn run_to(&self, py: Python<'_>, outputs: Vec<PathBuf>, options: &Options) -> PyResult<Summary> {
        let study = self.0.clone();
        let plain = options.plain.clone();
        let run = move |signals: Arc<Signals>| {
            let _reprieve = Reprieve::begin();
            let hear = move |share| {
                if termination::is_requested() { ControlFlow::Break(()) } else { signals.hear(share) }
            };
            study.run_to(outputs, &plain.progress(hear))
        };
        wait(py, options.progress.as_ref(), run, true).map(Summary)
    }

    fn start_folder(
        &self,
        py: Python<'_>,
        outputs: Vec<PathBuf>,
        surveys: Vec<String>,
        options: &Options,
    ) -> PyResult<()> {
        let study = self.0.clone();
        options.watch(py, move |options| study.start_folder(outputs, &surveys, options))
    }

    fn compile(&self, options: &Options) -> PyResult<Model> {
        let listener = Arc::new(Mutex::new(Arc::<Signals>::default()));
        let current = listener.clone();
        let hear = move |share| current.lock().unwrap_or_else(PoisonError::into_inner).hear(share);
        let model = self.0.compile(&options.plain.clone().progress(hear)).map_err(raised)?;
        Ok(Model { model: Arc::new(model.into()), listener })
    }
}

#[pyclass(frozen, module = "lagrangia._native")]
pub struct Model {
    model: Arc<Mutex<lagrangia::Model>>,
    /// The signals of the call that has the model.
    listener: Arc<Mutex<Arc<Signals>>>,
}

#[pymethods]
impl Model {
    fn run(
        &self,
        py: Python<'_>,
        arrays: Arrays<'_>,
        check: bool,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Solution> {
        let model = self.model.clone();
        let listener = self.listener.clone();
        let columns: Vec<(String, Array)> =
            arrays.into_iter().map(|(name, bytes, samples)| (name, array(&bytes, samples))).collect();
        let run = move |signals| {
            let mut model = model.lock().unwrap_or_else(PoisonError::into_inner);
            *listener.lock().unwrap_or_else(PoisonError::into_inner) = signals;
            if check { model.run_checked(columns) } else { model.run(columns) }
        };
        wait(py, progress.as_ref(), run, true).map(Solution::new)
    }
}
