//! Turns Ctrl-C, SIGTERM and a hang-up into a request to stop.

use std::sync::atomic::{AtomicBool, Ordering};

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Ordering::Relaxed)
}

/// The first signal lets a run save its work and remove its drafts; a second does not wait for that.
pub fn listen() {
    #[cfg(unix)]
    let ignores_hang_ups = hang_up::is_ignored();
    drop(ctrlc::set_handler(|| {
        if IS_INTERRUPTED.swap(true, Ordering::Relaxed) {
            std::process::exit(super::INTERRUPTED.into());
        }
    }));
    #[cfg(unix)]
    hang_up::take_back(ignores_hang_ups);
}

/// `ctrlc` treats SIGHUP as Ctrl-C, even under `nohup`.
#[cfg(unix)]
#[allow(unsafe_code)]
mod hang_up {
    use super::{IS_INTERRUPTED, Ordering};

    pub fn is_ignored() -> bool {
        // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only reads the current one.
        unsafe {
            let mut current: libc::sigaction = std::mem::zeroed();
            libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut current) == 0
                && current.sa_sigaction == libc::SIG_IGN
        }
    }

    /// A closing terminal can send two, one from the shell and one from the kernel, so a second is no reason to hurry.
    extern "C" fn stop(_: libc::c_int) {
        IS_INTERRUPTED.store(true, Ordering::Relaxed);
    }

    pub fn take_back(is_ignored: bool) {
        let stop: extern "C" fn(libc::c_int) = stop;
        // SAFETY: the handler only stores to an atomic.
        unsafe {
            libc::signal(libc::SIGHUP, if is_ignored { libc::SIG_IGN } else { stop as libc::sighandler_t })
        };
    }
}
