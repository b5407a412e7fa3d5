//! Derivatives against closed forms, and against differences of plain runs.

use crate::harness::{ALL, OSCILLATOR, TIGHT, assert_close, assert_refused, attempt, run};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on ALL, a_stop_moves_with_the_inputs);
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
    let exact = run(&study, "cpu", &["sensitivity.derivatives=['g', 'e', 'T']"]);
    for (input, value) in [("g", 4.0), ("e", 0.8), ("T", 3.1)] {
        let near = run(
            &study,
            "cpu",
            &[&format!("parameters.{input}={{ values = [{}, {}] }}", value - 1e-5, value + 1e-5)],
        );
        for output in ["y", "y_dot", "end", "top", "fastest", "path", "level", "speed"] {
            let (values, got) = (near.column(output), exact.column(&format!("d_{output}_d_{input}"))[0]);
            let difference = (values[1] - values[0]) / 2e-5;
            assert!((got - difference).abs() < 1e-5, "{output} by {input}: {got} and {difference}");
        }
    }
}

fn unknown_inputs_are_refused() {
    let study = format!("{OSCILLATOR}{TIGHT}1");
    assert_refused(&attempt(&study, "cpu", &["sensitivity.derivatives=['x']"]), "did you mean `x_start`?");
    assert_refused(&attempt(&study, "cpu", &["sensitivity.sobol=['x']"]), "there are none");
}
