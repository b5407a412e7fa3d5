//! Second-order equations of motion as they stand. Every expected value is a closed form.

use crate::harness::{ALL, assert_close, assert_refused, attempt, derived, flat, number, run};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on ALL, a_damped_oscillator_decays, rows_are_exchanged_as_the_matrix_turns, dry_friction_sticks);
    enrol!(
        suite,
        plain,
        a_family_may_be_coupled_through_its_accelerations,
        noise_and_impulses_act_through_the_mass,
        derive_gives_the_matrix_form,
        mistakes_are_refused
    );
}

/// The text goes on in `[system]`.
fn system(coordinates: &str, equations: &str) -> String {
    format!("[system]\ncoordinates = [{coordinates}]\nequations = {equations}\n")
}

fn a_damped_oscillator_decays(device: &str) {
    // x = exp(-t) sin(2 t), and z is its integral.
    let study = system("'x'", "\"inertia + 2*m*x' + 5*m*x\"")
        + "rates = { z = 'x' }\n[define]\ninertia = \"m*x''\"\n[parameters]\nm = 1e-20\n[initial]\nx_dot = 2
        [solver]\nuntil = 2\n[measure]\na = 'inertia/m'\n[events.zero]\ncrossing = 'x'\ndirection = 'down'
        [sensitivity]\nderivatives = ['x_dot_start']";
    let outcome = run(&study, device, &[]);
    let [sin, cos] = [4f64.sin(), 4f64.cos()].map(|wave| wave * (-2f64).exp());
    for (column, exact) in [
        ("x", sin),
        ("z", (2.0 - sin - 2.0 * cos) / 5.0),
        ("a", -3.0 * sin - 4.0 * cos),
        ("zero_time", std::f64::consts::FRAC_PI_2),
        ("d_x_d_x_dot_start", sin / 2.0),
    ] {
        assert_close(&outcome.column(column), &[exact], 1e-4);
    }
}

fn rows_are_exchanged_as_the_matrix_turns(device: &str) {
    // x'' = -x and y'' = -4 y, mixed by a rotation, so that every entry passes through zero. One equation is in other units.
    let equations = "[\"1e9*(sin(a)*(x'' + x) + cos(a)*(y'' + 4*y))\", \"cos(a)*x'' - sin(a)*y'' = 4*y*sin(a) - x*cos(a)\"]";
    let study = system("'x', 'y'", equations)
        + "[define]\na = 't + x - 1'\n[initial]\nx = 1\ny_dot = 2\n[solver]\nuntil = 6";
    let outcome = run(&study, device, &["sensitivity.derivatives=['x_start']"]);
    assert_close(&[outcome.column("x")[0], outcome.column("y")[0]], &[6f64.cos(), 12f64.sin()], 2e-4);
    assert_close(
        &[outcome.column("d_x_d_x_start")[0], outcome.column("d_y_d_x_start")[0]],
        &[6f64.cos(), 0.0],
        2e-4,
    );
    assert!(!outcome.table("out.csv").keys().any(|column| column.ends_with("_drift")));
}

fn dry_friction_sticks(device: &str) {
    // Each half swing loses 2 × 0.3 of its amplitude. The second coordinate follows the first's acceleration.
    let equations = "[\"y'' = 3*x''\", \"2*x'' + 0.3*sign(x') + x = 0\"]";
    let outcome =
        run(&(system("'x', 'y'", equations) + "[initial]\nx = 1\n[solver]\nuntil = 12"), device, &[]);
    let end = ["x", "x_dot", "y"].map(|column| outcome.column(column)[0]);
    assert_close(&end, &[-0.2, 0.0, -3.6], 1e-3);
}

fn a_family_may_be_coupled_through_its_accelerations() {
    let equations = "[\"x[i]'' = 2*x[i - 1]'' for i in 2..N\", \"x[1]'' = 1\"]";
    let outcome =
        run(&(system("'x[1..N]'", equations) + "[parameters]\nN = 6\n[solver]\nuntil = 2"), "cpu", &[]);
    assert_close(&outcome.column("x6"), &[64.0], 1e-3);
}

fn noise_and_impulses_act_through_the_mass() {
    // The velocity's variance tends to σ²/(2 m c) = 1/4.
    let study = system("'x'", "\"2*x'' + 4*x' = 2*xi\"")
        + "[noise]\nxi = 'white'\n[ensemble]\nsamples = 2000\n[solver]\nuntil = 3\ndt = 0.05";
    let speeds = run(&study, "cpu", &[]).column("x_dot");
    assert_close(&[speeds.iter().map(|v| v * v).sum::<f64>() / 2000.0], &[0.25], 0.03);

    let kicked = system("'x'", "\"2*x'' = (t > 1)'\"") + "[solver]\nuntil = 3";
    assert_close(&run(&kicked, "cpu", &[]).column("x"), &[1.0], 1e-5);
}

fn derive_gives_the_matrix_form() {
    let study = system("'x', 'y'", "[\"2*y'' + 8*y\", \"x'' + 3*y'' = -9*x\"]")
        + "[initial]\nx = 1\ny = 1\n[solver]\nuntil = 1";
    let found = derived(&study, &["--linearize"]);
    assert_eq!(found["equations"][0], "2*y'' + 8*y = 0");
    assert_close(&flat(&found["at_start"]["mass_matrix"]), &[0.0, 2.0, 1.0, 3.0], 0.0);
    assert_close(&flat(&found["at_start"]["accelerations"]), &[3.0, -4.0], 1e-14);
    let frequencies = [0, 1].map(|k| number(&found["linearization"]["modes"][k]["frequency"]));
    assert_close(&frequencies, &[2.0, 3.0], 1e-9);
}

fn mistakes_are_refused() {
    let attempted = |equations: &str, settings: &[&str]| {
        attempt(&(system("'x', 'y'", equations) + "[solver]\nuntil = 1"), "cpu", settings)
    };
    for (equations, words) in [
        ("\"x'' = 1\"", "each coordinate needs one equation"),
        ("[\"x''*y'' = 1\", \"y'' = 1\"]", "must be linear in the accelerations"),
        ("[\"abs(x'') = 1\", \"y'' = 1\"]", "must be linear in the accelerations"),
        ("[\"x' = y\", \"y'' = 1\"]", "holds no acceleration"),
        ("[\"x''' = 1\", \"y'' = 1\"]", "of second order"),
        ("[\"x'' = y\", \"x'' = 1\"]", "do not determine `y''`"),
        ("[\"0.1*x'' + 0.7*y'' = 1\", \"0.3*x'' + 2.1*y''\"]", "do not determine `y''`"),
        ("[\"x*x'' + y*y'' = 1\", \"x^2*x'' + x*y*y''\"]", "do not determine `y''`"),
        ("[\"x'' = y'' = 1\", \"y''\"]", "has one `=`"),
    ] {
        assert_refused(&attempted(equations, &[]), words);
    }
    for (setting, words) in [
        ("system.forces.x=1", "`forces` cannot stand beside `equations`"),
        ("system.kinetic=x'^2", "`kinetic` cannot stand beside `equations`"),
        ("controller.law.x=1", "`controller` cannot stand beside `equations`"),
        ("measure.E=energy()", "`equations` have no Lagrangian"),
        ("initial.x_dot={ energy = 1 }", "no energy to start from"),
    ] {
        assert_refused(&attempted("[\"x''\", \"y''\"]", &[setting]), words);
    }
}
