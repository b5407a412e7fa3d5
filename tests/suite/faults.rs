//! A device that is lost, runs out of memory or skips a dispatch.

use std::process::ExitCode;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use lagrangia::internals::{Gpu, Tamper, command_line};

use crate::harness::{DOUBLE_PENDULUM, Outcome, number, run, this_binary};
use crate::{Suite, enrol};

pub const FAULT: &str = "LAGRANGIA_TEST_DEVICE";

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on["gpu"], faults_change_no_bit_of_what_the_device_reduces);
    enrol!(suite, on["gpu"], passing_faults_change_no_bit, lasting_faults_end_with_finished_work_kept);
}

/// With [`FAULT`] set, this test binary is the product, on a device that has that fault.
pub fn act_on_a_failing_device() -> Option<ExitCode> {
    std::env::var_os(FAULT)?;
    Some(command_line(std::env::args_os(), Tamper { dispatch: Some(sabotage), ..Tamper::default() }))
}

/// Returns whether the dispatch is to run.
fn sabotage(gpu: &Gpu, trajectories: usize, steps: u32) -> bool {
    static DISPATCHES: AtomicU32 = AtomicU32::new(0);
    let fault = std::env::var(FAULT).unwrap();
    let count = DISPATCHES.fetch_add(1, Relaxed);
    let lack = wgpu::Error::OutOfMemory { source: "injected".into() };
    match fault.as_str() {
        "watchdog" if steps > 150 => gpu.device.destroy(),
        "dead" if count >= 9 => gpu.device.destroy(),
        "once" if count == 0 => gpu.device.destroy(),
        "small" if trajectories > 30 => gpu.suffer(&lack),
        "upload" if trajectories > 600 => gpu.suffer_loss("Out of memory"),
        "full" if count >= 9 => gpu.suffer(&lack),
        _ => {}
    }
    !(fault == "hiccup" && count == 0 || fault == "idle" && count >= 9)
}

fn study() -> String {
    let grid =
        DOUBLE_PENDULUM.replace("{ values = [0.5, 1.5, 2.0] }", "{ from = 0.1, to = 3, points = 500 }");
    format!("{grid}[solver]\nmethod = 'rk4'\ndt = 0.01\nuntil = 4")
}

fn suffer(scene: &Outcome, fault: &str, flags: &str) -> Outcome {
    scene.then_with(this_binary(FAULT, fault), &format!("run study.toml --device gpu --chunk 100 {flags}"))
}

fn passing_faults_change_no_bit(device: &str) {
    let plain = run(&study(), device, &[]);
    let expected = plain.take_results();
    for (fault, words) in [("watchdog", "shorter dispatches"), ("small", "halved"), ("hiccup", "did not run")]
    {
        let outcome = suffer(&plain, fault, "-o out.csv -o out.json").ok();
        assert!(outcome.stderr.contains(words), "{fault}: {}", outcome.stderr);
        assert!(outcome.take_results() == expected, "{fault}");
    }
}

fn faults_change_no_bit_of_what_the_device_reduces(device: &str) {
    let plain = run(&study().replace("points = 500", "points = 2000"), device, &[]);
    let (plain_tables, plain_summary) = plain.take_results();
    for (fault, words, wants_rows) in
        [("upload", "halved", false), ("hiccup", "did not run", false), ("upload", "halved", true)]
    {
        let rows = if wants_rows { "-o kept/ -o out.csv" } else { "" };
        let line = format!("run study.toml --device gpu --chunk 2000 -o out.json {rows}");
        let outcome = plain.then_with(this_binary(FAULT, fault), &line).ok();
        assert!(outcome.stderr.contains(words), "{fault}: {}", outcome.stderr);
        assert_eq!(outcome.summary()["reduced_on_device"], if wants_rows { 0 } else { 4000 });
        let (tables, summary) = outcome.take_results();
        assert_eq!(summary, plain_summary, "{fault}");
        if wants_rows {
            assert!(tables == plain_tables, "{fault}");
        }
    }
}

fn lasting_faults_end_with_finished_work_kept(device: &str) {
    let plain = run(&study(), device, &[]);
    let expected = plain.take_results();
    for fault in ["dead", "full", "idle"] {
        let failed = suffer(&plain, fault, &format!("-o {fault}/"));
        let is_clear = failed.stderr.contains("after 4 tries")
            && failed.stderr.contains("is kept")
            && !failed.stderr.contains("panic");
        assert!(failed.status == 1 && is_clear, "{fault}: {}", failed.stderr);
        let kept = plain.then(&format!("report {fault} -o out.json")).ok().summary();
        assert!(number(&kept["trajectories"]) >= 100.0, "{kept}");
        assert_eq!(kept["check"].get("agrees"), Some(&serde_json::Value::Null), "{kept}");
        let resumed = plain.then(&format!("run study.toml --device gpu -o {fault}/ -o out.csv -o out.json"));
        assert!(resumed.ok().take_results() == expected, "{fault}");
    }
}
