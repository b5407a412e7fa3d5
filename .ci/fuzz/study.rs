#![no_main]

use lagrangia::internals::{Study, lower};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(Study { problem, .. }) = Study::confined(bytes, "ensemble.table", b"x\n1\n2\n") {
        drop(lower(&problem, problem.solver.precision));
    }
});
