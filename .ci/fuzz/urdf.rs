#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let study = b"system.urdf = 'file'\nsolver.until = 1";
    drop(lagrangia::internals::Study::confined(study, "system.urdf", bytes));
});
