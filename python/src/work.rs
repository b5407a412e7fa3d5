//! Does the engine's work on another thread, while Python runs its own threads and hears Ctrl-C.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use lagrangia::Error;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

pyo3::import_exception!(lagrangia._errors, InputError);
pyo3::import_exception!(lagrangia._errors, RunError);
pyo3::import_exception!(lagrangia._errors, DeviceError);
pyo3::import_exception!(lagrangia._errors, ShardBusyError);
pyo3::import_exception!(lagrangia._errors, DisagreementError);
pyo3::import_exception!(lagrangia._errors, InternalError);

const POLL: Duration = Duration::from_millis(50);
/// `timeout` signals the process and then its group, so a Ctrl-C this soon after the first is the same request.
const REPEAT_WINDOW: Duration = Duration::from_millis(500);

pub fn raised(error: Error) -> PyErr {
    match error {
        Error::Input(message) => InputError::new_err(message),
        Error::Device(fault) | Error::DeviceMemory(fault) => DeviceError::new_err(fault.to_string()),
        busy @ Error::ShardBusy { .. } => ShardBusyError::new_err(busy.to_string()),
        Error::Disagrees(message) => DisagreementError::new_err(message),
        other => RunError::new_err(other.to_string()),
    }
}

/// A forked process inherits a pool of threads without the threads, and would wait for them for ever.
pub fn own_threads() -> PyResult<()> {
    static OWNER: AtomicU32 = AtomicU32::new(0);
    let owner = OWNER.load(Relaxed);
    let this = std::process::id();
    if owner != 0 && owner != this && rayon::ThreadPoolBuilder::new().build_global().is_err() {
        return Err(RunError::new_err(
            "this process was forked from one that had run a study: start it with \
             multiprocessing.get_context(\"spawn\") instead",
        ));
    }
    OWNER.store(this, Relaxed);
    Ok(())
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

/// After an exception the work is told to stop, and awaited, so that it can save what it has. After a second Ctrl-C
/// it is left to stop by itself.
pub fn wait<T: Send + 'static>(
    py: Python<'_>,
    progress: Option<&Py<PyAny>>,
    work: impl FnOnce(Arc<Signals>) -> lagrangia::Result<T> + Send + 'static,
    hears_signals: bool,
) -> PyResult<T> {
    own_threads()?;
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
                    "a bug in lagrangia: {}",
                    why.unwrap_or("it panicked")
                )));
            }
        }
    }
}
