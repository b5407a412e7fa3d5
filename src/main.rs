fn main() -> std::process::ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    keep_freed_memory();
    lagrangia::command_line(std::env::args_os())
}

/// Each chunk takes and frees megabytes. By default glibc gives those back to the kernel, and the page faults
/// then cost as much as a short trajectory.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn keep_freed_memory() {
    // SAFETY: no other thread exists yet. A value that glibc refuses changes nothing.
    unsafe {
        // The most that glibc allows. A larger block is still mapped by itself, and unmapped when it is freed.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 1 << 30);
    }
}
