#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let study = b"system = { coordinates = ['x'], lagrangian = \"x'^2 - k*x^2\" }
        parameters.k = 1\nsolver.until = 1\nensemble.table = 'file'";
    drop(lagrangia::internals::Study::confined(study, "ensemble.table", bytes));
});
