#![no_main]

use lagrangia::{Format, Study};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let system = Study::builder().coordinates(["x", "y"]).lagrangian("x'^2 + y'^2 - k*x*y").parameter("k", 2);
    let system = system.set("define.\"f(a, b)\"", "a*b + k").until(1);
    drop(system.clone().measure("m", text).build());
    drop(system.set("system.potential", text).build().and_then(|study| study.equations(Format::Latex)));
});
