//! Forked processes. One inherits rayon's pool without its threads, and would wait for them for ever.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use lagrangia::Error;
use pyo3::prelude::*;

use crate::work::raised;

/// Whether the global pool works here. It does in a forked process only if the parent never started it.
fn has_global_pool() -> bool {
    static OWNER: AtomicU32 = AtomicU32::new(0);
    let owner = OWNER.load(Relaxed);
    let this = std::process::id();
    if owner != 0 && owner != this && rayon::ThreadPoolBuilder::new().build_global().is_err() {
        return false;
    }
    OWNER.store(this, Relaxed);
    true
}

/// For work that may integrate. That starts threads of its own, which use the global pool, and may open a graphics
/// driver, which no fork survives.
pub fn require_threads() -> PyResult<()> {
    if has_global_pool() {
        return Ok(());
    }
    Err(raised(Error::Run(
        "this process was forked from one that had run a study: start it with \
         multiprocessing.get_context(\"spawn\") instead"
            .to_owned(),
    )))
}

/// Does work that integrates nothing, if need be in a new pool.
///
/// Unpickling must be such work: an exception there ends a worker of `multiprocessing.Pool`, whose task then never returns.
pub fn in_any_process<T: Send>(work: impl FnOnce() -> lagrangia::Result<T> + Send) -> lagrangia::Result<T> {
    if has_global_pool() {
        return work();
    }
    let pool = rayon::ThreadPoolBuilder::new().build();
    pool.map_err(|why| Error::Run(format!("cannot start a thread: {why}")))?.install(work)
}
