//! `output.save_after`, against closed forms and against the rows of the whole path.

use crate::harness::{ALL, OSCILLATOR, Outcome, TIGHT, assert_close, assert_refused, attempt, run};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(
        suite,
        on ALL,
        the_rows_are_the_last_of_the_whole_path,
        each_trajectory_has_its_own_transient,
        a_backward_run_saves_from_that_time_down,
        a_map_saves_its_late_iterates,
        a_late_row_holds_the_demand_of_its_sample
    );
    enrol!(
        suite,
        plain,
        rows_that_are_left_out_cost_nothing,
        a_folder_and_a_replay_have_the_same_rows,
        pictures_show_the_whole_path,
        a_save_after_that_cannot_act_is_refused
    );
}

const PATHS: &str = "out.paths.csv";

#[track_caller]
fn assert_last_rows(late: &Outcome, whole: &Outcome, column: &str, count: usize) {
    let all = whole.numbers(PATHS, column);
    assert_eq!(late.numbers(PATHS, column), all[all.len() - count..]);
    assert_eq!(late.summary()["check"]["agrees"], true);
}

fn the_rows_are_the_last_of_the_whole_path(device: &str) {
    for solver in ["method = 'tsit5'\nprecision = 'f32'", "method = 'rk4'\ndt = 0.01\nprecision = 'f64'"] {
        let study = format!("{OSCILLATOR}[output]\nsave_every = 0.1\n[solver]\nuntil = 4\n{solver}");
        let whole = run(&study, device, &[]);
        // In f64, 2.3 is just under 23 intervals, and 0.1*3 just over 3.
        for (after, count) in [("2.3", 18), ("'0.1*3'", 38), ("2.35", 17), ("4", 1), ("-1", 41)] {
            let late = run(&study, device, &[&format!("output.save_after={after}")]);
            assert_last_rows(&late, &whole, "t", count);
            assert_last_rows(&late, &whole, "x", count);
        }
    }
}

fn each_trajectory_has_its_own_transient(device: &str) {
    let study = format!("{OSCILLATOR}[parameters]\nT = {{ values = [0, 1.5, 9, 3] }}{TIGHT}3");
    let outcome = run(&study, device, &["output={ save_every = 1, save_after = 'T' }"]);
    let times = [0.0, 1.0, 2.0, 3.0, 2.0, 3.0, 3.0];
    assert_eq!(outcome.numbers(PATHS, "t"), times);
    assert_eq!(outcome.numbers(PATHS, "index"), [0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 3.0]);
    assert_close(&outcome.numbers(PATHS, "x"), &times.map(f64::cos), 1e-9);
    assert_eq!(outcome.summary()["check"]["agrees"], true);
}

fn a_backward_run_saves_from_that_time_down(device: &str) {
    let study = format!("{OSCILLATOR}{TIGHT}0\nstart = 4");
    let outcome = run(&study, device, &["output={ save_every = 1, save_after = 1.5 }"]);
    assert_eq!(outcome.numbers(PATHS, "t"), [1.0, 0.0]);
    assert_close(&outcome.numbers(PATHS, "x"), &[3.0, 4.0].map(f64::cos), 1e-9);
}

fn a_map_saves_its_late_iterates(device: &str) {
    let study = "[system]\nmap = { x = 'x/2' }\n[initial]\nx = 1\n[solver]\nuntil = 10";
    let outcome = run(study, device, &["output={ save_every = 2, save_after = 5 }"]);
    assert_eq!(outcome.numbers(PATHS, "t"), [6.0, 8.0, 10.0]);
    assert_eq!(outcome.numbers(PATHS, "x"), [6, 8, 10].map(|n| 0.5f64.powi(n)));
    assert_eq!(outcome.summary()["check"]["agrees"], true);
}

fn a_late_row_holds_the_demand_of_its_sample(device: &str) {
    let study = format!(
        "{OSCILLATOR}[controller]\nlaw = {{ x = '-x' }}\nperiod = 0.5
        [output]\nsave_every = 0.5\ncolumns = {{ push = 'torque(x)' }}{TIGHT}2.25"
    );
    let late = run(&study, device, &["output.save_after=1"]);
    assert_last_rows(&late, &run(&study, device, &[]), "push", 3);
    let demands: Vec<f64> = late.numbers(PATHS, "x").iter().map(|x| -x).collect();
    assert_close(&late.numbers(PATHS, "push"), &demands, 1e-9);
}

fn rows_that_are_left_out_cost_nothing() {
    let study = format!("{OSCILLATOR}[output]\nsave_every = 1e-7{TIGHT}10");
    assert_refused(&attempt(&study, "cpu", &[]), "this keeps 100000000 rows");
    let outcome = run(&study, "cpu", &["output.save_after=9.99999995"]);
    assert_close(&outcome.numbers(PATHS, "x"), &[10f64.cos()], 1e-9);
}

fn a_folder_and_a_replay_have_the_same_rows() {
    let study = format!("{OSCILLATOR}[output]\nsave_every = 0.5\nsave_after = 3{TIGHT}4");
    let direct = run(&study, "cpu", &[]);
    assert_eq!(direct.numbers(PATHS, "t"), [3.0, 3.5, 4.0]);
    let expected = direct.read(PATHS);
    direct.then("run study.toml --device cpu -o run/").ok();
    assert_eq!(direct.then("report run -o stored.csv").ok().read("stored.paths.csv"), expected);
    assert_eq!(direct.then("replay study.toml --device cpu -o one.csv").ok().read("one.paths.csv"), expected);
}

fn pictures_show_the_whole_path() {
    let outcome = run(
        &format!("{OSCILLATOR}{TIGHT}4\n[[plot]]\nkind = 'path'\ny = 'x'\ncarry_study = false"),
        "cpu",
        &[],
    );
    for command in ["run study.toml -o out.csv", "run study.toml", "replay study.toml -o out.csv"] {
        let draw = |flags: &str| {
            outcome.then(&format!("{command} --device cpu -o out.svg {flags}")).ok().read("out.svg")
        };
        assert_eq!(draw(""), draw("--set output.save_every=1 --set output.save_after=3"));
    }
}

fn a_save_after_that_cannot_act_is_refused() {
    let study = format!("{OSCILLATOR}{TIGHT}4");
    for (output, words) in [
        ("save_after = 1", "so it needs that key"),
        ("save_after = 1, save_at = [2]", "so it needs that key"),
        ("save_after = 5, save_every = 1", "no row would be saved"),
        ("save_after = 3.5, save_every = 3", "no row would be saved"),
        ("save_after = 'x', save_every = 1", "cannot depend on `x`"),
    ] {
        assert_refused(&attempt(&study, "cpu", &[&format!("output={{ {output} }}")]), words);
    }
}
