//! Derivatives against closed forms, and against differences of plain runs.

use crate::harness::{ALL, OSCILLATOR, TIGHT, assert_close, assert_refused, attempt, run};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, plain, edges_of_hits_and_windows);
    enrol!(suite, on ALL, a_stop_moves_with_the_inputs, an_event_is_as_late_as_the_impact_that_fires_it);
    enrol!(suite, plain, impacts_that_break_a_constraint_match_differences);
    enrol!(suite, plain, every_measure_matches_differences, unknown_inputs_are_refused);
}

const BALL: &str =
    "[system]\ncoordinates = ['y']\nlagrangian = \"y'^2/2 - g*y\"\n[initial]\ny = 2\n[parameters]\ng = 4\n";

fn a_stop_moves_with_the_inputs(device: &str) {
    // It lands at t = sqrt(2h/g), with the speed sqrt(2gh).
    let study = format!(
        "{BALL}[events.floor]\nwhen = 'y < 0'\nstop = true\n[sensitivity]\nderivatives = ['g', 'y_start']{TIGHT}5"
    );
    let outcome = run(&study, device, &[]);
    let got = ["t_d_g", "t_d_y_start", "y_d_g", "y_dot_d_g", "y_dot_d_y_start"]
        .map(|name| outcome.column(&format!("d_{name}"))[0]);
    assert_close(&got, &[-0.125, 0.25, 0.0, -0.5, -1.0], 1e-9);
}

fn every_measure_matches_differences() {
    let study = format!(
        "{BALL}e = 0.8\nT = 3.1\n[events.floor]\ncrossing = 'y - sin(3*t)/10'\ndirection = 'down'\nset = {{ y_dot = \"-e*y' + cos(3*t)/2\" }}
        [measure]\nend = 'g*y^2'\ntop = {{ max = 'y', after = 1.1 }}\nfastest = {{ min = \"y'\" }}\npath = {{ integral = \"y'*t\" }}
        level = {{ mean = 'y', after = 0.5 }}\nspeed = {{ rms = \"y'\" }}{TIGHT}'T'"
    );
    let outputs = ["y", "y_dot", "end", "top", "fastest", "path", "level", "speed"];
    assert_matches_differences(&study, &[("g", 4.0), ("e", 0.8), ("T", 3.1)], &outputs);
}

fn assert_matches_differences(study: &str, inputs: &[(&str, f64)], outputs: &[&str]) {
    let names: Vec<&str> = inputs.iter().map(|&(name, _)| name).collect();
    let exact = run(study, "cpu", &[&format!("sensitivity.derivatives={names:?}")]);
    for (input, value) in inputs {
        let near = run(
            study,
            "cpu",
            &[&format!("parameters.{input}={{ values = [{}, {}] }}", value - 1e-5, value + 1e-5)],
        );
        for output in outputs {
            let values = near.column(output);
            let got = exact.column(&format!("d_{output}_d_{input}"))[0];
            let difference = (values[1] - values[0]) / 2e-5;
            assert!((got - difference).abs() < 1e-5, "{output} by {input}: {got} and {difference}");
        }
    }
}

fn impacts_that_break_a_constraint_match_differences() {
    for set in ["x_dot = \"-x'\"", "x = 'x + 0.3', x_dot = \"-x'\""] {
        let study = format!(
            "[system]\ncoordinates = ['x', 'y']\ngravity = [0, -1]\nparticles = [{{ mass = 1, position = ['x', 'y'] }}]
            constraints = ['x^2 + y^2 = l^2']\n[parameters]\na = 1\nl = 1.1\n[initial]\nx = 'l*sin(a)'\ny = '-l*cos(a)'
            [events.wall]\ncrossing = 'x + 0.5'\ndirection = 'down'\nset = {{ {set} }}
            [measure]\nwork = {{ integral = \"y'^2\" }}{TIGHT}4"
        );
        assert_matches_differences(&study, &[("a", 1.0), ("l", 1.1)], &["x", "y", "x_dot", "y_dot", "work"]);
    }
}

fn an_event_is_as_late_as_the_impact_that_fires_it(device: &str) {
    // It ends at t = 1/v, whether the flag is left past the surface or on it.
    for condition in ["flag > 0.5", "flag >= 1"] {
        let study = format!(
            "[system]\nrates = {{ x = 'v', flag = 0 }}\n[parameters]\nv = 2\n[sensitivity]\nderivatives = ['v']
            [events.hit]\ncrossing = 'x - 1'\nset = {{ flag = 1 }}\n[events.end]\nwhen = '{condition}'\nstop = true
            [solver]\nuntil = 3"
        );
        let outcome = run(&study, device, &[]);
        assert_close(&["d_t_d_v", "d_x_d_v"].map(|name| outcome.column(name)[0]), &[-0.25, 0.0], 1e-5);
    }
    // An elastic bounce in two stages is that bounce.
    let columns = |events: &str| {
        let study = format!(
            "{BALL}[chaos]\nlyapunov = 2\nsali = true\nftle = true\n[sensitivity]\nderivatives = ['g']
            [events.floor]\ncrossing = 'y'\ndirection = 'down'\n{events}{TIGHT}50.5"
        );
        let outcome = run(&study, device, &[]);
        ["lyapunov_1", "lyapunov_2", "sali", "ftle", "d_y_d_g"].map(|name| outcome.column(name)[0])
    };
    let staged = "set = { y_dot = \"-2*y'\" }\n[events.cap]\nwhen = \"y' > 5\"\nset = { y_dot = \"y'/2\" }";
    assert_close(&columns(staged), &columns("set = { y_dot = \"-y'\" }"), 1e-7);
}

fn unknown_inputs_are_refused() {
    let study = format!("{OSCILLATOR}{TIGHT}1");
    assert_refused(&attempt(&study, "cpu", &["sensitivity.derivatives=['x']"]), "did you mean `x_start`?");
    assert_refused(&attempt(&study, "cpu", &["sensitivity.sobol=['x']"]), "there are none");
}

fn edges_of_hits_and_windows() {
    // The rebound is e sqrt(2gh), and it is no longer on the surface of a trigger that tests the velocity.
    let rebound = format!(
        "{BALL}[events.floor]\nwhen = \"y < 0 and y' < 0\"\nset = {{ y_dot = \"-y'/2\" }}\n[measure]\nup = {{ max = \"y'\" }}
        [sensitivity]\nderivatives = ['g', 'y_start']{TIGHT}1.5"
    );
    let outcome = run(&rebound, "cpu", &[]);
    assert_close(&["d_up_d_g", "d_up_d_y_start"].map(|name| outcome.column(name)[0]), &[0.25, 0.5], 1e-8);
    let late = "[system]\nrates = { x = '-k' }\n[parameters]\nk = 1\n[initial]\nx = 1\n[solver]\nuntil = 1000\n[sensitivity]\nderivatives = ['k']
        [events.empty]\nwhen = 'x < 0'\nafter = 1.001\nstop = true\n[measure]\nlevel = { mean = 'x', after = -1 }";
    let outcome = run(late, "cpu", &[]);
    assert_close(
        &["d_t_d_k", "d_x_d_k", "d_level_d_k"].map(|name| outcome.column(name)[0]),
        &[0.0, -1.001, -0.5005],
        1e-5,
    );
}
