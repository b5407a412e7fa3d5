//! Memory that holds machine code and may be run.

#![allow(unsafe_code)]

pub use mapping::Executable;

/// Makes new code visible to instruction fetch on all cores. Arm's instruction cache does not watch writes.
#[cfg(all(target_arch = "aarch64", any(target_os = "linux", target_os = "macos", target_os = "windows")))]
fn flush_instruction_cache(code: &[u8]) -> bool {
    let range = code.as_ptr_range();
    // SAFETY: the range is mapped, and flushing changes nothing in it.
    unsafe { clear_cache::clear_cache(range.start, range.end) }
}

/// x86 needs no flush. Elsewhere we know of no way to do one.
#[cfg(not(all(
    target_arch = "aarch64",
    any(target_os = "linux", target_os = "macos", target_os = "windows")
)))]
fn flush_instruction_cache(_: &[u8]) -> bool {
    cfg!(target_arch = "x86_64")
}

#[cfg(not(all(target_arch = "aarch64", target_os = "macos")))]
mod mapping {
    use memmap2::{Mmap, MmapMut};

    /// Pages that were written, and then made executable and read-only.
    pub struct Executable(Mmap);

    impl Executable {
        /// `None` if the system refuses.
        pub fn new(code: &[u8]) -> Option<Self> {
            let mut pages = MmapMut::map_anon(code.len()).ok()?;
            pages.copy_from_slice(code);
            let pages = pages.make_exec().ok()?;
            super::flush_instruction_cache(&pages).then_some(Self(pages))
        }

        pub(super) fn start(&self) -> *const u8 {
            self.0.as_ptr()
        }
    }
}

/// Under Apple's hardened runtime, `mprotect` succeeds and running the pages then kills the process
/// (LuaJIT/LuaJIT#1334). A mapping with `MAP_JIT` either works or is refused.
#[cfg(all(target_arch = "aarch64", target_os = "macos"))]
mod mapping {
    /// Pages that a thread may write only between two calls of `pthread_jit_write_protect_np`.
    pub struct Executable {
        start: *mut libc::c_void,
        length: usize,
    }

    // SAFETY: the pages belong to this value, and nothing writes them after `new`.
    unsafe impl Send for Executable {}
    // SAFETY: as for `Send`.
    unsafe impl Sync for Executable {}

    impl Executable {
        /// `None` if the system refuses.
        pub fn new(code: &[u8]) -> Option<Self> {
            let access = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
            let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_JIT;
            // SAFETY: with no address given, the mapping replaces nothing.
            let start = unsafe { libc::mmap(std::ptr::null_mut(), code.len(), access, flags, -1, 0) };
            if start == libc::MAP_FAILED {
                return None;
            }
            let pages = Self { start, length: code.len() };
            // SAFETY: the mapping is as long as the code, and this thread may write it between the two calls.
            let written = unsafe {
                libc::pthread_jit_write_protect_np(0);
                std::ptr::copy_nonoverlapping(code.as_ptr(), start.cast(), code.len());
                libc::pthread_jit_write_protect_np(1);
                std::slice::from_raw_parts(pages.start(), code.len())
            };
            super::flush_instruction_cache(written).then_some(pages)
        }

        pub(super) fn start(&self) -> *const u8 {
            self.start.cast()
        }
    }

    impl Drop for Executable {
        fn drop(&mut self) {
            // SAFETY: `new` mapped these pages, and whoever runs them borrows this value.
            unsafe { libc::munmap(self.start, self.length) };
        }
    }
}

impl Executable {
    /// The address of the code, for the calling thread to run.
    pub fn entry(&self) -> *const u8 {
        // The flush does not reach what another core has already fetched, so each core discards its own.
        #[cfg(target_arch = "aarch64")]
        // SAFETY: a barrier changes no register and no memory.
        unsafe {
            std::arch::asm!("isb", options(nostack, preserves_flags))
        };
        self.start()
    }
}
