//! What `bench` reports. No speed is judged here.

use std::process::Command;

use serde_json::Value;

use crate::harness::{DOUBLE_PENDULUM, OSCILLATOR, assert_refused, flat, lagrangia};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, plain, the_suite_is_saved_drawn_and_compared, the_error_is_that_of_the_method);
    enrol!(suite, on["gpu"], a_bad_device_gets_no_speed);
}

fn cases(summary: &Value) -> &[Value] {
    summary["cases"].as_array().unwrap()
}

fn the_suite_is_saved_drawn_and_compared() {
    let bench =
        lagrangia("", &["bench", "--device", "cpu", "--seconds", "1", "-o", "out.json", "-o", "out.svg"])
            .ok();
    let summary = bench.summary();
    assert_eq!((cases(&summary).len(), bench.files().len()), (16, 5));
    for case in cases(&summary) {
        let size = &case["sizes"][0];
        let [speed, spread] = ["steps_per_second", "spread"].map(|key| flat(&size[key]));
        assert!(case["verdict"] == "measured" && (spread[0]..=spread[1]).contains(&speed[0]), "{case}");
        assert!(flat(&case["error"])[0] < 1e-2 && flat(&size["share_of_peak"])[0] > 0.0, "{case}");
    }
    // Each stage of Lorenz's equations is 8 operations, and RK4 adds 39.
    assert_eq!(cases(&summary).iter().find(|case| case["study"] == "lorenz").unwrap()["flops_per_step"], 71);
    assert_eq!(bench.then("bench --compare out.json out.json").ok().stdout.matches("(1.00×)").count(), 16);
    assert_refused(&lagrangia("", &["bench", "--compare", "study.toml"]), "not a saved benchmark");
    assert_refused(&lagrangia("", &["bench", "-o", "out.csv"]), "expected a name");
}

fn the_error_is_that_of_the_method() {
    // The midpoint rule turns an oscillator by 2 atan(h/2) in each step.
    let study = format!("{OSCILLATOR}[solver]\nmethod = 'midpoint'\ndt = 0.1\nuntil = 1\nprecision = 'f64'");
    let bench =
        lagrangia(study, &["bench", "study.toml", "--device", "cpu", "--seconds", "0.1", "-o", "out.json"])
            .ok();
    let expected = (20.0 * 0.05f64.atan()).cos() - 1f64.cos();
    assert!((flat(&cases(&bench.summary())[0]["error"])[0] - expected).abs() < 1e-10);
}

fn a_bad_device_gets_no_speed(_: &str) {
    let scene = lagrangia(format!("{DOUBLE_PENDULUM}[solver]\nuntil = 1"), &["--version"]);
    for (variable, fault, status, verdicts) in [
        (crate::faults::FAULT, "idle", 0, ["failed", "measured"]),
        (crate::check::FAULT, "gravity", 3, ["disagrees", "disagrees"]),
    ] {
        let mut faulty = Command::new(std::env::current_exe().unwrap());
        faulty.env(variable, fault);
        let bench = scene.then_with(faulty, "bench study.toml --device gpu,cpu --seconds 0.1 -o out.json");
        assert_eq!(bench.status, status, "{}", bench.stderr);
        for (case, verdict) in cases(&bench.summary()).iter().zip(verdicts) {
            assert!(
                case["verdict"] == verdict && case["sizes"][0].is_null() == (verdict != "measured"),
                "{case}"
            );
        }
    }
}
