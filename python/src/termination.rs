//! Puts off the death that SIGTERM or SIGHUP brings, until the runs in progress have saved their work.
//!
//! Python's own handlers can be set only from the main thread, and Dask's workers run their tasks on others.
//! A signal that the program handles or ignores is left to it.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError};

/// The signal that has been put off, or 0.
static PENDING: AtomicI32 = AtomicI32::new(0);
/// The number of [`Reprieve`]s.
static RUNS: Mutex<usize> = Mutex::new(0);
static ALL_ENDED: Condvar = Condvar::new();

pub fn is_requested() -> bool {
    PENDING.load(Relaxed) != 0
}

/// While any exists, the signals only set [`is_requested`]. Dropping the last one delivers them.
pub struct Reprieve;

impl Reprieve {
    pub fn begin() -> Self {
        let mut runs = RUNS.lock().unwrap_or_else(PoisonError::into_inner);
        *runs += 1;
        #[cfg(unix)]
        unix::catch();
        Self
    }
}

impl Drop for Reprieve {
    fn drop(&mut self) {
        let mut runs = RUNS.lock().unwrap_or_else(PoisonError::into_inner);
        *runs -= 1;
        if *runs == 0 {
            #[cfg(unix)]
            unix::release();
            ALL_ENDED.notify_all();
        }
        // A caller that heard of the interruption now would take it for a failure of the run.
        drop(ALL_ENDED.wait_while(runs, |_| is_requested()));
    }
}

#[cfg(unix)]
#[allow(unsafe_code)]
mod unix {
    use std::sync::atomic::AtomicU32;

    use libc::{SIG_DFL, c_int, sighandler_t};

    use super::{PENDING, Relaxed};

    const SIGNALS: [c_int; 2] = [libc::SIGTERM, libc::SIGHUP];
    /// The process that set the handler. One that is forked from it inherits the handler, but no run.
    static OWNER: AtomicU32 = AtomicU32::new(0);

    fn deliver(signal: c_int) {
        // SAFETY: both calls are async-signal-safe, and take no pointer.
        unsafe { libc::kill(libc::getpid(), signal) };
    }

    extern "C" fn put_off(signal: c_int) {
        if OWNER.load(Relaxed) == std::process::id() {
            PENDING.store(signal, Relaxed);
        } else {
            replace(signal, handler(), SIG_DFL);
            deliver(signal);
        }
    }

    fn handler() -> sighandler_t {
        put_off as extern "C" fn(c_int) as sighandler_t
    }

    /// Changes nothing unless the signal's handler is `old`.
    fn replace(signal: c_int, old: sighandler_t, new: sighandler_t) {
        // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only reads the current one.
        // `put_off` uses only atomics and async-signal-safe calls.
        unsafe {
            let mut current: libc::sigaction = std::mem::zeroed();
            if libc::sigaction(signal, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == old {
                libc::signal(signal, new);
            }
        }
    }

    pub fn catch() {
        OWNER.store(std::process::id(), Relaxed);
        for signal in SIGNALS {
            replace(signal, SIG_DFL, handler());
        }
    }

    pub fn release() {
        for signal in SIGNALS {
            replace(signal, handler(), SIG_DFL);
        }
        match PENDING.swap(0, Relaxed) {
            0 => {}
            signal => deliver(signal),
        }
    }
}
