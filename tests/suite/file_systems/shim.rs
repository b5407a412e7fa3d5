//! A library to preload, which makes the local disk behave as the network file systems named in `SHIM` do.
//!
//! `tests/suite/file_systems.rs` compiles it with `rustc`. It is no module of the suite.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::io::Write;
use std::sync::atomic::{AtomicU32, Ordering};

const EBADF: c_int = 9;
const EXDEV: c_int = 18;
const EINVAL: c_int = 22;
const ENOLCK: c_int = 37;
const F_GETFL: c_int = 3;
const O_ACCMODE: c_int = 3;
const RTLD_NEXT: *mut c_void = usize::MAX as *mut c_void;

unsafe extern "C" {
    fn __errno_location() -> *mut c_int;
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    fn fcntl(descriptor: c_int, command: c_int, ...) -> c_int;
}

fn has(quirk: &str) -> bool {
    std::env::var("SHIM").is_ok_and(|quirks| quirks.split(',').any(|one| one == quirk))
}

fn fail(error: c_int) -> c_int {
    unsafe { *__errno_location() = error };
    -1
}

/// The C library's own function, which must have the type `F`.
unsafe fn real<F>(name: &CStr) -> F {
    unsafe { std::mem::transmute_copy(&dlsym(RTLD_NEXT, name.as_ptr())) }
}

fn log(line: String) {
    let mut file = std::fs::File::options().append(true).create(true).open("shim.log").unwrap();
    file.write_all(format!("{line}\n").as_bytes()).unwrap();
}

#[unsafe(no_mangle)]
unsafe extern "C" fn flock(descriptor: c_int, operation: c_int) -> c_int {
    if has("local-locks") {
        // Every process is as if alone on its node.
        0
    } else if has("no-locks") {
        fail(ENOLCK)
    } else if has("nfs-locks") && unsafe { fcntl(descriptor, F_GETFL) } & O_ACCMODE == 0 {
        fail(EBADF)
    } else {
        unsafe { real::<extern "C" fn(c_int, c_int) -> c_int>(c"flock")(descriptor, operation) }
    }
}

type Linkat = extern "C" fn(c_int, *const c_char, c_int, *const c_char, c_int) -> c_int;

#[unsafe(no_mangle)]
unsafe extern "C" fn linkat(
    from: c_int,
    old: *const c_char,
    to: c_int,
    new: *const c_char,
    flags: c_int,
) -> c_int {
    if has("no-links") {
        log("refused a link".to_owned());
        return fail(EXDEV);
    }
    unsafe { real::<Linkat>(c"linkat")(from, old, to, new, flags) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fsync(descriptor: c_int) -> c_int {
    let path = std::fs::read_link(format!("/proc/self/fd/{descriptor}")).unwrap();
    if has("stalled") && path.parent().unwrap().ends_with("0-of-1") && path.is_file() {
        log("stalled".to_owned());
        loop {
            std::thread::park();
        }
    }
    if path.is_dir() && has("no-folder-sync") {
        return fail(EINVAL);
    }
    if path.is_dir() && has("log-syncs") {
        for entry in path.read_dir().unwrap().flatten() {
            log(entry.path().display().to_string());
        }
    }
    unsafe { real::<extern "C" fn(c_int) -> c_int>(c"fsync")(descriptor) }
}

type Statx = extern "C" fn(c_int, *const c_char, c_int, c_uint, *mut c_void) -> c_int;

#[unsafe(no_mangle)]
unsafe extern "C" fn statx(
    at: c_int,
    path: *const c_char,
    flags: c_int,
    mask: c_uint,
    out: *mut c_void,
) -> c_int {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    if CALLS.fetch_add(1, Ordering::Relaxed) == 100_000 && has("few-lookups") {
        eprintln!("too many files were looked up");
        std::process::exit(99);
    }
    unsafe { real::<Statx>(c"statx")(at, path, flags, mask, out) }
}
