//! The names of drafts, and the removal of those that killed processes left.
//!
//! A free lock does not show that a draft is abandoned, because locks can be local to a node, as with Lustre's
//! `localflock` and NFS's `local_lock`. So a draft's name also says which node and process write it.

use std::fs::{DirEntry, File};
use std::path::Path;
use std::time::Duration;

/// The start of every draft's name.
pub const PREFIX: &str = ".lagrangia-";
/// Another node's draft counts as abandoned once it has not been written to for this long.
const MAX_IDLE: Duration = Duration::from_secs(7 * 24 * 3600);

/// The part of a draft's name that follows the file's hash: `@NODE@PROCESS@`.
pub fn this_owner() -> String {
    format!("@{:08x}@{}@", this_node(), std::process::id())
}

#[cfg(unix)]
fn this_node() -> u32 {
    crc32fast::hash(rustix::system::uname().nodename().to_bytes())
}

#[cfg(not(unix))]
fn this_node() -> u32 {
    crc32fast::hash(std::env::var_os("COMPUTERNAME").unwrap_or_default().as_encoded_bytes())
}

#[cfg(unix)]
fn is_running(process: u32) -> bool {
    use rustix::process::{Pid, test_kill_process};
    let pid = i32::try_from(process).ok().and_then(Pid::from_raw);
    pid.is_some_and(|pid| test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
}

/// Windows' locks hold across nodes, so they suffice.
#[cfg(not(unix))]
fn is_running(_: u32) -> bool {
    false
}

/// Whether a process may be writing the draft even if its lock is free.
fn may_have_an_owner(draft: &DirEntry) -> bool {
    let name = draft.file_name().to_string_lossy().into_owned();
    let [_, node, process, _] = name.split('@').collect::<Vec<_>>()[..] else { return false };
    if u32::from_str_radix(node, 16) == Ok(this_node()) {
        // In a container, each run can have the same process id.
        return process.parse().is_ok_and(|process| process != std::process::id() && is_running(process));
    }
    let idle = draft.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
    idle.is_none_or(|idle| idle < MAX_IDLE)
}

/// Removes the abandoned drafts whose names begin so.
pub fn remove_abandoned(folder: &Path, prefix: &str) {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        if !entry.file_name().to_string_lossy().starts_with(prefix) || may_have_an_owner(&entry) {
            continue;
        }
        // NFS gives an exclusive lock only through a descriptor that is open for writing.
        if File::options().write(true).open(entry.path()).is_ok_and(|file| file.try_lock().is_ok()) {
            drop(std::fs::remove_file(entry.path()));
        }
    }
}
