//! `output.save_at` and `output.derivatives`, against closed forms.

use crate::harness::{ALL, OSCILLATOR, TIGHT, assert_close, assert_refused, attempt, run};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(
        suite,
        on ALL,
        rows_are_at_the_listed_times,
        a_long_run_in_f32_has_its_rows_at_exact_instants,
        each_trajectory_saves_the_times_that_it_reaches,
        a_run_may_go_backwards,
        a_map_saves_listed_iterates,
        derivatives_pass_through_an_impact
    );
    enrol!(
        suite,
        plain,
        a_folder_keeps_the_derivatives,
        pictures_do_not_depend_on_the_listed_times,
        mistakes_are_refused
    );
}

const PATHS: &str = "out.paths.csv";
const TIMES: [f64; 5] = [0.3, 0.31, 1.0, 2.713, 4.0];
const SAVE_AT: &str = "output.save_at=[0.3, 0.31, 1, 2.713, 4]";

fn rows_are_at_the_listed_times(device: &str) {
    for solver in [
        "until = 4",
        "until = 4\nmethod = 'rk4'\ndt = 0.01",
        "until = 4\nmethod = 'gauss4'\ndt = 0.02",
        "until = 4\nmethod = 'rodas5p'",
    ] {
        let outcome = run(&format!("{OSCILLATOR}[solver]\n{solver}"), device, &[SAVE_AT]);
        assert_eq!(outcome.numbers(PATHS, "t"), TIMES);
        assert_close(&outcome.numbers(PATHS, "x"), &TIMES.map(f64::cos), 1e-4);
        assert_eq!(outcome.summary()["check"]["agrees"], true);
    }
}

fn a_long_run_in_f32_has_its_rows_at_exact_instants(device: &str) {
    let study = format!("{OSCILLATOR}[solver]\nuntil = 2000\nprecision = 'f32'\nmethod = 'rk4'\ndt = 0.125");
    let listed = run(&study, device, &["output.save_at=[0, 999.9, 1999.8]"]);
    let even = run(&study, device, &["output.save_every=999.9"]);
    assert_close(&listed.numbers(PATHS, "x"), &even.numbers(PATHS, "x"), 1e-6);
    assert_eq!(listed.summary()["check"]["agrees"], true);
}

fn each_trajectory_saves_the_times_that_it_reaches(device: &str) {
    let study = format!("{OSCILLATOR}[parameters]\nT = {{ values = [0.1, 1, 5] }}\n[solver]\nuntil = 'T'");
    let outcome = run(&study, device, &[SAVE_AT, "events.late={ when = 't > 3', stop = true }"]);
    let expected = [&TIMES[..3], &TIMES[..4]].concat();
    assert_eq!(outcome.numbers(PATHS, "t"), expected);
    assert_eq!(outcome.numbers(PATHS, "index"), [1.0, 1.0, 1.0, 2.0, 2.0, 2.0, 2.0]);
    assert_close(&outcome.numbers(PATHS, "x"), &expected.iter().map(|t| t.cos()).collect::<Vec<_>>(), 1e-6);
    assert_eq!(outcome.summary()["check"]["agrees"], true);
}

fn a_run_may_go_backwards(device: &str) {
    for start in ["4", "{ values = [4] }"] {
        let study = format!("{OSCILLATOR}[parameters]\nT = {start}{TIGHT}0\nstart = 'T'");
        let outcome = run(&study, device, &["output.save_at=[4, 2.5, 0.1]"]);
        assert_eq!(outcome.numbers(PATHS, "t"), [4.0, 2.5, 0.1]);
        assert_close(&outcome.numbers(PATHS, "x"), &[0.0, 1.5, 3.9].map(f64::cos), 1e-9);
    }
}

fn a_map_saves_listed_iterates(device: &str) {
    for until in ["20", "{ values = [20] }"] {
        let study = format!(
            "[system]\nmap = {{ x = 'r*x' }}\n[parameters]\nr = 0.5\nN = {until}\n[initial]\nx = 1\n[solver]\nuntil = 'N'"
        );
        let settings =
            ["output={ save_at = [0, 3, 20], derivatives = true }", "sensitivity.derivatives=['r']"];
        let outcome = run(&study, device, &settings);
        assert_close(&outcome.numbers(PATHS, "x"), &[1.0, 0.125, 0.5f64.powi(20)], 1e-15);
        assert_close(&outcome.numbers(PATHS, "d_x_d_r"), &[0.0, 0.75, 20.0 * 0.5f64.powi(19)], 1e-15);
    }
}

/// It falls from 1 at g = 2, so it lands at t = 1. After that y = 2e(t - 1) - (t - 1)².
const BALL: &str =
    "[system]\ncoordinates = ['y']\nlagrangian = \"y'^2/2 - 2*y\"\n[parameters]\ne = 0.8\n[initial]\ny = 1
[events.bounce]\ncrossing = 'y'\ndirection = 'down'\nset = { y_dot = \"-e*y'\" }
[sensitivity]\nderivatives = ['e', 'y_start']
[output]\nsave_at = [0.5, 1.5]\nderivatives = true\ncolumns = { twice = 'e*y' }";

fn derivatives_pass_through_an_impact(device: &str) {
    let outcome = run(&format!("{BALL}{TIGHT}2"), device, &[]);
    assert_close(&outcome.numbers(PATHS, "d_y_d_e"), &[0.0, 1.0], 1e-8);
    // From the height h it lands at √h with the speed 2√h.
    assert_close(&outcome.numbers(PATHS, "d_y_d_y_start"), &[1.0, 0.8 * 0.5 - 0.8 + 0.5], 1e-8);
    assert_close(&outcome.numbers(PATHS, "d_twice_d_e"), &[0.75, 0.55 + 0.8], 1e-8);
}

fn a_folder_keeps_the_derivatives() {
    let direct = run(&format!("{BALL}{TIGHT}2"), "cpu", &[]);
    let expected = direct.take_results();
    direct.then("run study.toml --device cpu -o run/").ok();
    assert_eq!(direct.then("report run -o out.csv -o out.json").ok().results(), expected);
}

fn pictures_do_not_depend_on_the_listed_times() {
    let study = format!("{OSCILLATOR}{TIGHT}4\n[[plot]]\nkind = 'path'\ny = 'x'\ncarry_study = false");
    let outcome = run(&study, "cpu", &[]);
    for command in ["run", "replay"] {
        let draw = |flags: &str| {
            outcome
                .then(&format!("{command} study.toml --device cpu -o out.csv -o out.svg {flags}"))
                .ok()
                .read("out.svg")
        };
        assert_eq!(draw(""), draw("--set output.save_at=[1,2]"));
        assert_eq!(outcome.numbers(PATHS, "t"), [1.0, 2.0]);
    }
}

fn mistakes_are_refused() {
    let study = format!("{OSCILLATOR}[parameters]\nT = 4\n[solver]\nuntil = 'T'");
    for (settings, words) in [
        (&["output.save_at=[1, 3, 2]"][..], "must be in order, each once, but 2 follows 3"),
        (&["output.save_at=[]"], "at least one time"),
        (&["output.save_at=[1, 5]"], "5 is not between"),
        (&["output.save_at=[-1, 1]"], "-1 is not between"),
        (&[SAVE_AT, "output.save_every=1"], "in place of `save_every`"),
        (&[SAVE_AT, "output.derivatives=true"], "name the inputs"),
        (&[SAVE_AT, "parameters.T={ values = [4, 5] }", "solver.precision=f32"], "f32 cannot place"),
    ] {
        assert_refused(&attempt(&study, "cpu", settings), words);
    }
}
