//! Calls the shader compilers, which are other people's code, so that they cannot end the process.

use super::{ExactOperations, Gpu, GpuProgram};
use crate::error::{Error, Result, contained};
use crate::kernel::Kernel;

/// Compilers recurse along chains of dependent operations, and Windows gives a main thread only 1 MB.
const STACK: usize = 64 << 20;

/// For tests: a software adapter passes for a card whose compiler does this to every kernel.
#[cfg(feature = "internals")]
pub static SIMULATED_COMPILER: std::sync::OnceLock<fn(&mut Kernel)> = std::sync::OnceLock::new();

/// Whether `auto` may take a software adapter.
pub fn simulates_a_card() -> bool {
    #[cfg(feature = "internals")]
    return SIMULATED_COMPILER.get().is_some();
    #[cfg(not(feature = "internals"))]
    false
}

impl Gpu {
    pub fn program(&self, kernel: &Kernel, exact: ExactOperations) -> Result<GpuProgram> {
        #[cfg(feature = "internals")]
        let miscompiled = SIMULATED_COMPILER.get().map(|miscompile| {
            let mut kernel = kernel.clone();
            miscompile(&mut kernel);
            kernel
        });
        #[cfg(feature = "internals")]
        let kernel = miscompiled.as_ref().unwrap_or(kernel);

        self.guarded(|| GpuProgram::new(self, kernel, exact))
    }

    /// Runs a compiler on a large stack, and turns its panic into an error.
    pub(super) fn guarded<T: Send>(&self, compile: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        std::thread::scope(|scope| {
            let compiler = std::thread::Builder::new()
                .stack_size(STACK)
                .spawn_scoped(scope, || contained(compile))
                .map_err(|why| Error::Run(format!("cannot start a thread: {why}")))?;
            compiler.join().ok().flatten().unwrap_or_else(|| Err(self.error("its shader compiler crashed")))
        })
    }
}
