//! Turns Ctrl-C, SIGTERM and a hang-up into a request to stop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// `timeout` signals the process and then its group, so a Ctrl-C this soon after the first is the same request.
const REPEAT_WINDOW: Duration = Duration::from_millis(500);

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Ordering::Relaxed)
}

/// A signal lets a run save its work and remove its drafts. Only a second Ctrl-C does not wait for that.
pub fn listen() {
    let mut first: Option<Instant> = None;
    drop(ctrlc::set_handler(move || {
        IS_INTERRUPTED.store(true, Ordering::Relaxed);
        if first.get_or_insert_with(Instant::now).elapsed() > REPEAT_WINDOW {
            std::process::exit(super::INTERRUPTED.into());
        }
    }));
    #[cfg(unix)]
    unix::listen();
}

/// A write past the limit on a file's size then fails with a message, where SIGXFSZ would kill the process.
pub fn survive_file_size_limit() {
    #[cfg(unix)]
    unix::ignore(libc::SIGXFSZ);
}

#[cfg(unix)]
#[allow(unsafe_code)]
mod unix {
    use super::{IS_INTERRUPTED, Ordering};

    fn is_ignored(signal: libc::c_int) -> bool {
        // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only reads the current one.
        unsafe {
            let mut current: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut current) == 0
                && current.sa_sigaction == libc::SIG_IGN
        }
    }

    /// Schedulers, `timeout` and closing terminals repeat these signals, so a second is no reason to hurry.
    extern "C" fn stop(_: libc::c_int) {
        IS_INTERRUPTED.store(true, Ordering::Relaxed);
    }

    pub fn listen() {
        let stop: extern "C" fn(libc::c_int) = stop;
        // SAFETY: the handler only stores to an atomic.
        unsafe { libc::signal(libc::SIGTERM, stop as libc::sighandler_t) };
        // `nohup` has SIGHUP ignored.
        if !is_ignored(libc::SIGHUP) {
            // SAFETY: as above.
            unsafe { libc::signal(libc::SIGHUP, stop as libc::sighandler_t) };
        }
    }

    pub fn ignore(signal: libc::c_int) {
        // SAFETY: it installs no handler.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
}
