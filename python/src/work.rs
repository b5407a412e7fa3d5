//! Does the engine's work on another thread, while Python runs its own threads and hears Ctrl-C.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use lagrangia::Error;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

use crate::processes::{in_any_process, require_threads};

pyo3::import_exception!(lagrangia._errors, InputError);
pyo3::import_exception!(lagrangia._errors, RunError);
pyo3::import_exception!(lagrangia._errors, DeviceError);
pyo3::import_exception!(lagrangia._errors, ShardBusyError);
pyo3::import_exception!(lagrangia._errors, DisagreementError);
pyo3::import_exception!(lagrangia._errors, InternalError);

const POLL: Duration = Duration::from_millis(50);
/// `timeout` signals the process and then its group, so a Ctrl-C this soon after the first is the same request.
const REPEAT_WINDOW: Duration = Duration::from_millis(500);

/// Where the latest panic was.
static PANIC_PLACE: Mutex<String> = Mutex::new(String::new());

pub fn raised(error: Error) -> PyErr {
    let (exception, message): (fn(String) -> PyErr, String) = match error {
        Error::Input(message) => (InputError::new_err, message),
        Error::Device(fault) | Error::DeviceMemory(fault) => (DeviceError::new_err, fault.to_string()),
        busy @ Error::ShardBusy { .. } => (ShardBusyError::new_err, busy.to_string()),
        Error::Disagrees(message) => (DisagreementError::new_err, message),
        other => (RunError::new_err, other.to_string()),
    };
    in_pythons_words(message).map_or_else(|failure| failure, exception)
}

fn in_pythons_words(message: String) -> PyResult<String> {
    Python::attach(|py| py.import("lagrangia._wording")?.call_method1("reworded", (message,))?.extract())
}

/// A panic becomes an `InternalError` that names its place, so it need not print. The hook is this library's alone.
pub fn silence_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map_or(String::new(), |place| format!(" (at {place})"));
        *PANIC_PLACE.lock().unwrap_or_else(PoisonError::into_inner) = place;
    }));
}

/// What passes between the work and the thread that waits for it.
#[derive(Default)]
pub struct Signals {
    /// The bits of the share that is done.
    share: AtomicU64,
    is_stopped: AtomicBool,
}

impl Signals {
    pub fn hear(&self, share: f64) -> ControlFlow<()> {
        // Positive numbers order as their bits do.
        self.share.fetch_max(share.abs().to_bits(), Relaxed);
        if self.is_stopped.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

#[pyclass(frozen, module = "lagrangia._native")]
pub struct Options {
    pub plain: lagrangia::Options,
    pub progress: Option<Py<PyAny>>,
}

#[pymethods]
impl Options {
    #[new]
    fn new(
        device: &str,
        check: bool,
        converge: bool,
        shard: (u32, u32),
        progress: Option<Py<PyAny>>,
    ) -> Self {
        let plain = lagrangia::Options::default().device(device).check(check).converge(converge);
        Self { plain: plain.shard(shard.0, shard.1), progress }
    }

    fn requiring_whole(&self, py: Python<'_>) -> Self {
        let progress = self.progress.as_ref().map(|progress| progress.clone_ref(py));
        Self { plain: self.plain.clone().require_whole(true), progress }
    }

    fn survey(&self, py: Python<'_>) -> PyResult<String> {
        self.watch(py, lagrangia::Options::survey)
    }
}

impl Options {
    pub fn watch<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&lagrangia::Options) -> lagrangia::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let options = self.plain.clone();
        wait(
            py,
            self.progress.as_ref(),
            move |signals| work(&options.progress(move |share| signals.hear(share))),
            true,
        )
    }
}

/// For work that tells of no progress.
pub fn quietly<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce() -> lagrangia::Result<T> + Send + 'static,
) -> PyResult<T> {
    wait(py, None, |_| work(), true)
}

/// The same for work that integrates nothing, which a forked process can do too.
pub fn without_integrating<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce() -> lagrangia::Result<T> + Send + 'static,
) -> PyResult<T> {
    wait_for_thread(py, None, |_| in_any_process(work), true)
}

/// After an exception the work is told to stop, and awaited, so that it can save what it has. After a second Ctrl-C
/// it is left to stop by itself.
pub fn wait<T: Send + 'static>(
    py: Python<'_>,
    progress: Option<&Py<PyAny>>,
    work: impl FnOnce(Arc<Signals>) -> lagrangia::Result<T> + Send + 'static,
    hears_signals: bool,
) -> PyResult<T> {
    require_threads()?;
    wait_for_thread(py, progress, work, hears_signals)
}

fn wait_for_thread<T: Send + 'static>(
    py: Python<'_>,
    progress: Option<&Py<PyAny>>,
    work: impl FnOnce(Arc<Signals>) -> lagrangia::Result<T> + Send + 'static,
    hears_signals: bool,
) -> PyResult<T> {
    let signals = Arc::new(Signals::default());
    let (sender, receiver) = mpsc::sync_channel(1);
    let shared = signals.clone();
    let receiver = Mutex::new(receiver);
    let mut exception = None;
    let mut stopped_at = Instant::now();
    let thread = std::thread::Builder::new().spawn(move || drop(sender.send(work(shared))));
    let thread = thread.map_err(|why| RunError::new_err(format!("cannot start a thread: {why}")))?;
    loop {
        match py.detach(|| receiver.lock().unwrap_or_else(PoisonError::into_inner).recv_timeout(POLL)) {
            Ok(outcome) => return exception.map_or_else(|| outcome.map_err(raised), Err),
            Err(mpsc::RecvTimeoutError::Timeout) if !hears_signals => {}
            Err(mpsc::RecvTimeoutError::Timeout) if exception.is_some() => {
                if let Err(again) = py.check_signals()
                    && again.is_instance_of::<PyKeyboardInterrupt>(py)
                    && stopped_at.elapsed() > REPEAT_WINDOW
                {
                    return Err(again);
                }
            }
            Err(mpsc::RecvTimeoutError::Timeout) => {
                let tell = |progress: &Py<PyAny>| {
                    progress.call1(py, (f64::from_bits(signals.share.load(Relaxed)),)).map(drop)
                };
                exception = py.check_signals().and_then(|()| progress.map_or(Ok(()), tell)).err();
                signals.is_stopped.store(exception.is_some(), Relaxed);
                stopped_at = Instant::now();
            }
            Err(mpsc::RecvTimeoutError::Disconnected) => {
                let panic = thread.join().err().unwrap_or_else(|| Box::new(()));
                let why = panic
                    .downcast_ref::<String>()
                    .map(String::as_str)
                    .or(panic.downcast_ref::<&str>().copied());
                return Err(InternalError::new_err(format!(
                    "a bug in lagrangia: {}{}",
                    why.unwrap_or("it panicked"),
                    PANIC_PLACE.lock().unwrap_or_else(PoisonError::into_inner)
                )));
            }
        }
    }
}
