//! Room for the recursion over syntax trees.

use crate::error::{Error, Result};

/// Several times what the deepest legal study needs in an unoptimised build. Only the pages that are used count.
const STACK_BYTES: usize = 64 << 20;

/// Runs work that parses or resolves expressions on a thread with a stack of known size. The deepest study needs
/// megabytes, which a caller's thread may not have: on Windows the main one has 1 MB.
pub fn with_large_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let no_thread = |why: &dyn std::fmt::Display| Error::Run(format!("cannot start a thread: {why}"));
    // If all of rayon's workers waited for plain threads, none would be left for the work's parallel loops.
    if rayon::current_thread_index().is_some() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).stack_size(STACK_BYTES).build();
        return pool.map_err(|why| no_thread(&why))?.install(work);
    }
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        thread.map_err(|why| no_thread(&why))?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::*;

    #[test]
    fn every_worker_of_rayon_can_wait_for_a_parallel_loop() {
        let sums = rayon::broadcast(|_| with_large_stack(|| Ok((1..=100).into_par_iter().sum::<u32>())));
        assert!(sums.into_iter().all(|sum| sum.unwrap() == 5050));
    }
}
