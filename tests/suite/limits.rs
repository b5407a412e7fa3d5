//! Formulas that read 0/0 or 0 × ∞ where the function is smooth.

use crate::harness::{ALL, TIGHT, assert_close, assert_refused, attempt, derived, run};
use crate::{Suite, enrol};

/// Each precision, and the error that it is allowed.
const PRECISIONS: [(&str, f64); 3] = [("f32", 2e-5), ("f32x2", 1e-10), ("f64", 1e-12)];

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on ALL, a_potential_has_its_force_and_stiffness, drag_has_tangents_from_rest, a_pendulum_with_drag_has_tangents_from_rest, a_true_pole_fails);
    enrol!(suite, plain, inputs_have_limits, a_smooth_well_conserves_energy, derive_prints_what_was_typed);
}

/// The value, the slope and the curvature of `formula` at each of `points`. A mass too heavy to move feels it as a potential.
fn jets(formula: &str, points: &[f64], device: &str, precision: &str) -> [Vec<f64>; 3] {
    let study = format!(
        "[system]\ncoordinates = ['x']\nkinetic = \"2^40*x'^2/2\"\npotential = '-f'\n[define]\nf = '{formula}'
        [initial]\nx = {{ values = {points:?} }}\n[measure]\nvalue = 'f'\nslope = \"2^40*x''\"
        [sensitivity]\nderivatives = ['x_start']
        [solver]\nmethod = 'rk4'\ndt = 1e-3\nuntil = 1e-3\nprecision = '{precision}'"
    );
    let outcome = run(&study, device, &[]);
    ["value", "slope", "d_slope_d_x_start"].map(|name| outcome.column(name))
}

fn a_potential_has_its_force_and_stiffness(device: &str) {
    // The series of x/(1 - exp(-x)) has the Bernoulli numbers.
    let near = [0.0, 1e-7, -1e-4, 0.01];
    let rate = [
        near.map(|x: f64| 1.0 + x / 2.0 + x * x / 12.0 - x.powi(4) / 720.0),
        near.map(|x: f64| 0.5 + x / 6.0 - x.powi(3) / 180.0 + x.powi(5) / 5040.0),
        near.map(|x: f64| 1.0 / 6.0 - x * x / 60.0 + x.powi(4) / 1008.0),
    ];
    let far = [-1000.0, -100.0, 0.0, 1000.0];
    let wall = [[0.0, 0.0, 2f64.ln() + 1.5, 1001.0], [0.0, 0.0, 0.75, 1.0], [0.0, 0.0, -1.75, 0.0]];
    for (precision, tolerance) in PRECISIONS {
        for (formula, points, expected) in
            [("x/(1 - exp(-x))", near, rate), ("log(1 + exp(x)) + 1/(1 + exp(-x)) + 1/cosh(x)^2", far, wall)]
        {
            for (got, expected) in jets(formula, &points, device, precision).iter().zip(expected) {
                assert_close(got, &expected, tolerance);
            }
        }
    }
}

fn drag_has_tangents_from_rest(device: &str) {
    // Under a unit pull, v = tanh(√c t)/√c. Here c = 1 and t = 1.
    let slope = (1f64.cosh().powi(-2) - 1f64.tanh()) / 2.0;
    for drag in [
        "forces = { x = \"-c*x'*v\", y = \"-v*c*y'\", z = \"-c*(v*z')\" }",
        "forces = { x = \"-c*v^2*x'/v\", y = \"-c*v^2*y'/v\", z = \"-c*v^2*z'/v\" }",
        "dissipation = 'c*v^3/3'",
        "dissipation = 'c*v^n/n'",
        "dissipation = \"c*(x'^2 + y'^2 + z'^2)^(n/2)/n\"",
    ] {
        for speed in ["sqrt(x'^2 + y'^2 + z'^2)", "hypot(x', y', z')"] {
            let study = format!(
                "[system]\ncoordinates = ['x', 'y', 'z']\nlagrangian = \"(x'^2 + y'^2 + z'^2)/2 + z\"\n{drag}
                [define]\nv = \"{speed}\"\n[parameters]\nc = 1\nn = 3\n[sensitivity]\nderivatives = ['c']{TIGHT}1"
            );
            assert_close(&run(&study, device, &[]).column("d_z_dot_d_c"), &[slope], 1e-9);
        }
    }
}

fn a_pendulum_with_drag_has_tangents_from_rest(device: &str) {
    // The simplifier multiplies this drag out, and the length of the path has a speed on its own.
    let study = format!(
        "[system]\ncoordinates = ['a', 'b']\ngravity = [0, -9.81]\nparticles = [{{ mass = 1, position = ['sin(a)', '-cos(a)'] }},
        {{ mass = 1, position = ['x', 'y'], force = [\"-c*x'*v\", \"-c*v*y'\"] }}]
        [define]\nx = 'sin(a) + sin(b)'\ny = '-cos(a) - cos(b)'\nv = \"sqrt(x'^2 + y'^2)\"\n[parameters]\nc = 0.3
        [initial]\na = 1\n[measure]\npath = {{ integral = 'v' }}{TIGHT}0.5"
    );
    let neighbours = run(&study, "cpu", &["parameters.c={ values = [0.2999, 0.3001] }"]);
    let outcome = run(&study, device, &["sensitivity.derivatives=['c']"]);
    for name in ["b", "path"] {
        let ends = neighbours.column(name);
        assert_close(&outcome.column(&format!("d_{name}_d_c")), &[(ends[1] - ends[0]) / 2e-4], 1e-7);
    }
}

fn a_true_pole_fails(device: &str) {
    let study =
        "[system]\nrates = { y = 'sin(k)/k^2' }\n[parameters]\nk = { values = [0, 1] }\n[solver]\nuntil = 1";
    let statuses = attempt(study, device, &[]).statuses();
    assert!(statuses[0] != "finished" && statuses[1] == "finished", "{statuses:?}");
    assert_refused(&attempt(study, device, &["parameters.k=0"]), "not a finite number");
}

fn inputs_have_limits() {
    let study = format!(
        "[system]\nrates = {{ V = '0', n = '0', m = '0', y = '(1 - exp(-k*t))/k' }}
        [define]\n'alpha(V)' = '0.01*(V + 55)/(1 - exp(-(V + 55)/10))'\n[parameters]\nk = 0\nrest = -55\np = 'alpha(rest)'
        [initial]\nV = -55\nn = 'alpha(V)'\nm = 'alpha(-55)'\n[measure]\nq = 'p'{TIGHT}2"
    );
    for settings in [&[][..], &["parameters.k=1e-13"], &["parameters.rest={ values = [-55] }"]] {
        let outcome = run(&study, "cpu", settings);
        assert_close(&["n", "m", "q", "y"].map(|name| outcome.column(name)[0]), &[0.1, 0.1, 0.1, 2.0], 1e-11);
    }
    let outcome = run(&study, "cpu", &["sensitivity.derivatives=['k', 'rest']"]);
    assert_close(
        &[outcome.column("d_y_d_k")[0], outcome.column("d_q_d_rest")[0]],
        &[-4.0 / 3.0, 0.005],
        1e-11,
    );
}

const WELL: &str =
    "[system]\ncoordinates = ['x']\nkinetic = \"x'^2/2\"\npotential = '1/(1 + exp(-x)) - 5*sin(x)/x'
    [initial]\nx = 0\nx_dot = 2.5\n";

fn a_smooth_well_conserves_energy() {
    assert_close(&run(&format!("{WELL}{TIGHT}20"), "cpu", &[]).column("energy_drift"), &[0.0], 1e-9);
}

fn derive_prints_what_was_typed() {
    let text = derived(&format!("{WELL}{TIGHT}1"), &[]).to_string();
    assert!(text.contains("sin(x)/x") && text.contains("exp(-x)") && !text.contains("if("), "{text}");
}
