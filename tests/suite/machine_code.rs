//! The CPU's machine code gives the same tables as its interpreter, with each instruction set.

use std::process::ExitCode;
use std::sync::atomic::Ordering::Relaxed;

use lagrangia::internals::{BUNDLED, COMPILED_BATCHES, INTERPRETED_BATCHES, Tamper, command_line};

use crate::Suite;
use crate::harness::{launch, shrunk, this_binary};

const COUNT_BATCHES: &str = "LAGRANGIA_TEST_COUNT_BATCHES";
const INTERPRET: &str = "LAGRANGIA_INTERPRET";
const NO_AVX512: &str = "LAGRANGIA_NO_AVX512";

pub fn enrol(suite: &mut Suite) {
    let functions = ("functions", include_str!("../cases/solver/functions.toml"));
    for (name, study) in BUNDLED.iter().copied().chain([functions]) {
        suite.add_if(
            format!("machine_code_matches_the_interpreter for {name}"),
            !instruction_sets().is_empty(),
            move || machine_code_matches_the_interpreter(study),
        );
    }
}

/// This processor's instruction sets, each with the variable that selects it. The test asks the processor
/// and not the product, so that a product that wrongly keeps to its interpreter fails.
fn instruction_sets() -> Vec<(&'static str, Option<&'static str>)> {
    let mut sets = Vec::new();
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        sets.push(("AVX2", Some(NO_AVX512)));
        if is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512dq") {
            sets.push(("AVX-512", None));
        }
    }
    if cfg!(target_arch = "aarch64") {
        sets.push(("NEON", None));
    }
    sets
}

/// With [`COUNT_BATCHES`] set, this test binary is the product, and ends by printing what advanced its batches.
pub fn act_and_count_batches() -> Option<ExitCode> {
    std::env::var_os(COUNT_BATCHES)?;
    let status = command_line(std::env::args_os(), Tamper::default());
    println!("{} {}", COMPILED_BATCHES.load(Relaxed), INTERPRETED_BATCHES.load(Relaxed));
    Some(status)
}

struct CpuRun {
    tables: Vec<String>,
    driver: String,
    compiled_batches: u64,
    interpreted_batches: u64,
}

fn run_on_cpu(study: &str, precision: &str, variable: Option<&str>) -> CpuRun {
    let mut command = this_binary(COUNT_BATCHES, "1");
    command.env_remove(INTERPRET).env_remove(NO_AVX512);
    if let Some(variable) = variable {
        command.env(variable, "1");
    }
    let line = format!("run study.toml --device cpu --precision {precision} -o out.csv -o out.json");
    let outcome = launch(command, study, &line.split(' ').collect::<Vec<_>>()).ok();
    assert!(!outcome.statuses().is_empty());
    let (tables, _) = outcome.results();
    let (compiled, interpreted) = outcome.stdout.lines().last().unwrap().split_once(' ').unwrap();
    CpuRun {
        // The sign of a zero may differ.
        tables: tables.iter().map(|table| table.replace("-0.0,", "0.0,")).collect(),
        driver: outcome.summary()["devices"][0]["driver"].as_str().unwrap().to_owned(),
        compiled_batches: compiled.parse().unwrap(),
        interpreted_batches: interpreted.parse().unwrap(),
    }
}

fn machine_code_matches_the_interpreter(study: &str) {
    let study = shrunk(study).replace("points = 24", "points = 7");
    // f32 cannot reach these tolerances.
    let study = study.replace("rtol = 1e-12", "").replace("rtol = 1e-8", "");
    // A search would run the same kernel again, fifty thousand times.
    let study = study.replace("[rare]\nwhen = \"capsize_count > 0\"", "");
    let study = study.replace("up_to = 16", "up_to = 2").replace("up_to = 6", "up_to = 2");
    for precision in ["f32", "f64"] {
        let interpreter = run_on_cpu(&study, precision, Some(INTERPRET));
        assert!(interpreter.interpreted_batches > 0 && interpreter.compiled_batches == 0);
        for (instruction_set, variable) in instruction_sets() {
            let native = run_on_cpu(&study, precision, variable);
            assert!(
                native.compiled_batches > 0 && native.interpreted_batches == 0,
                "{instruction_set} in {precision} fell back to the interpreter"
            );
            assert_eq!(native.driver, instruction_set);
            assert!(
                native.tables == interpreter.tables,
                "{instruction_set} in {precision} gives other tables"
            );
        }
    }
}
