//! `diff`, the special functions, and signals as tables. Expected values are closed forms, or from `libm`.

use std::f64::consts::{FRAC_2_SQRT_PI, SQRT_2};

use crate::harness::{ALL, KERNELS, OSCILLATOR, TIGHT, assert_close, assert_refused, attempt, derived, run};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on KERNELS, special_functions_keep_their_digits);
    enrol!(
        suite,
        on ALL,
        special_functions_have_limits_and_derivatives,
        a_linear_table_has_kinks,
        a_held_table_has_steps,
        nothing_is_known_outside_a_table
    );
    enrol!(
        suite,
        plain,
        diff_follows_definitions_and_parameters,
        diff_stands_in_a_lagrangian,
        diff_refuses_what_it_cannot_know,
        own_names_keep_their_meaning,
        a_motion_may_rest_on_a_knot,
        a_twin_reads_a_table_at_its_own_place
    );
}

/// Each formula's value at x = 3 and x' = 5, in f64. `rest` has more sections.
fn values(formulas: &[&str], rest: &str) -> Vec<f64> {
    let measures: String =
        formulas.iter().enumerate().map(|(k, text)| format!("m{k} = \"{text}\"\n")).collect();
    let study = format!("{OSCILLATOR}x_dot = 5\n{TIGHT}0\n[measure]\n{measures}{rest}");
    let outcome = run(&study, "cpu", &["initial.x=3"]);
    (0..formulas.len()).map(|k| outcome.column(&format!("m{k}"))[0]).collect()
}

fn diff_follows_definitions_and_parameters() {
    let rest = "[parameters]\na = 2\nb = 'a^2'\nc = 'b*s'\ns = { values = [7] }\nslope = 'diff(b, a)'
        [define]\npsi = 'a*x^3'\n'f(u)' = 'diff(u^3, u)'\n'd(F, u)' = 'diff(F, u)'\n'cube(u)' = 'u^3'";
    let (formulas, exact): (Vec<&str>, Vec<f64>) = [
        ("diff(psi, x)", 54.0),
        ("diff(psi, x, 2)", 36.0),
        ("diff(psi, x, a)", 27.0),
        ("diff(diff(psi, a), x)", 27.0),
        ("diff(x*x'^2, x')", 30.0),
        ("diff(x*x'^2, x_dot, x)", 10.0),
        ("diff(psi, t)", 270.0),
        ("diff(c*x, a)", 84.0),
        ("diff(c*x, b)", 21.0),
        ("diff(c*x, s)", 12.0),
        ("slope", 4.0),
        ("f(2*x)", 108.0),
        ("f(x)", 27.0),
        ("f(2)", 12.0),
        ("d(psi, x)", 54.0),
        ("cube'(x) + cube''(1)", 33.0),
        ("diff(sin(x - 3)/(x - 3), x, 2)", -1.0 / 3.0),
        ("diff((1 - exp(-(a - 2)*x))/(a - 2), a)", -4.5),
    ]
    .into_iter()
    .unzip();
    assert_close(&values(&formulas, rest), &exact, 1e-12);
}

fn diff_stands_in_a_lagrangian() {
    // The potential is k² x², so x = cos(√2 k t).
    let study =
        "[system]\ncoordinates = ['x']\nlagrangian = \"x'^2/2 - diff(k^3*x^2/3, k)\"\n[parameters]\nk = 0.5
        [initial]\nx = 1\n[sensitivity]\nderivatives = ['k']\n[solver]\nuntil = 2";
    let outcome = run(study, "cpu", &[]);
    assert_close(
        &[outcome.column("x")[0], outcome.column("d_x_d_k")[0]],
        &[SQRT_2.cos(), -2.0 * SQRT_2 * SQRT_2.sin()],
        1e-4,
    );
}

fn diff_refuses_what_it_cannot_know() {
    let study = format!(
        "{OSCILLATOR}{TIGHT}1\n[parameters]\na = 2\n[define]\ny = '2*x'\n'f(u)' = 'diff(u*x, u)'
        [signals.U]\ntimes = [-2, 2]\nvalues = [0, 'a']\n[measure]\ntop = {{ max = 'a*x' }}"
    );
    for (setting, words) in [
        ("measure.m=diff(x^2, y)", "differentiates by a component of the state"),
        ("measure.m=diff(x^9, x, 5)", "from 1 to 4"),
        ("measure.m=f(x)", "also in this by itself"),
        ("measure.m=diff(top, a)", "use [sensitivity]"),
        ("measure.m=diff(U(x), a)", "samples are fixed numbers"),
        ("measure.m=besselj(0.5, x)", "a fixed whole number"),
        ("measure.m=besselj(x, x)", "a fixed whole number"),
        ("measure.m=U(3)", "3 is outside the table `U`"),
        ("measure.m=U(x, x)", "takes 1 argument"),
    ] {
        assert_refused(&attempt(&study, "cpu", &[setting]), words);
    }
}

fn own_names_keep_their_meaning() {
    let rest = "[parameters]\nerfc = 4\n[define]\n'erf(u)' = '2*u'\n'besselj(u)' = '3*u'
        [signals.floor]\ntimes = [0, 9]\nvalues = [7, 7]\n[signals.potential]\ntimes = [0, 9]\nvalues = [0, 18]";
    let formulas =
        ["erf(x) + besselj(x) + erfc", "builtin.erf(x)", "floor(x) + floor", "potential(x) + potential()"];
    assert_close(&values(&formulas, rest), &[19.0, libm::erf(3.0), 10.0, 10.5], 1e-12);
}

fn special_functions_keep_their_digits(device: &str) {
    let orders = [0, 1, -3, 8, 21, 100];
    let mut arguments =
        vec![0.0, 1.0 / 1024.0, 9.875, 10.0, 19.875, 20.0, 29.875, 30.0, 99.875, 100.0, 1000.0];
    arguments.extend((-40..140).map(|k| f64::from(k) * 0.8125));
    let measures: String =
        orders.iter().enumerate().map(|(k, n)| format!("J{k} = 'besselj({n}, x)'\n")).collect();
    for (precision, rounding, smallest) in
        [("f32", 6e-8, 1e-30), ("f32x2", 4e-15, 1e-24), ("f64", 1.2e-16, 1e-290)]
    {
        let study = format!(
            "[system]\nrates = {{ x = 0 }}\n[initial]\nx = {{ values = {arguments:?} }}\n[solver]\nuntil = 1\nmethod = 'rk4'\ndt = 1
            precision = '{precision}'\n[measure]\nrise = 'erf(x)'\ntail = 'erfc(x)'\n{measures}"
        );
        let outcome = run(&study, device, &[]);
        let compare = |column: &str, exact: &dyn Fn(f64) -> f64, slope: &dyn Fn(f64) -> f64| {
            for (got, &x) in outcome.column(column).into_iter().zip(&arguments) {
                let allowed = 32.0 * rounding * (exact(x).abs() + (x * slope(x)).abs()) + smallest;
                assert!(
                    (got - exact(x)).abs() <= allowed,
                    "{column} at {x} in {precision}: {got} for {}",
                    exact(x)
                );
            }
        };
        compare("rise", &libm::erf, &|_| 0.0);
        compare("tail", &libm::erfc, &|_| 0.0);
        for (k, n) in orders.into_iter().enumerate() {
            compare(&format!("J{k}"), &|x| libm::jn(n, x), &|x| {
                (libm::jn(n - 1, x) - libm::jn(n + 1, x)) / 2.0
            });
        }
    }
}

fn special_functions_have_limits_and_derivatives(device: &str) {
    let study = "[system]\nrates = { x = 0, y = 0 }\n[initial]\nx = { values = [0, 2] }\n[solver]\nuntil = 1\n[measure]
        cloud = 'erf(x)/x'\nairy = '2*besselj(1, x)/x'\ndrum = 'diff(besselj(0, hypot(x, y)), x, 2)'\nbell = \"erfc'(x)\"
        bessel = 'x^2*diff(besselj(2, x), x, 2) + x*diff(besselj(2, x), x) + (x^2 - 4)*besselj(2, x)'";
    let outcome = run(study, device, &[]);
    for (column, exact) in [
        ("cloud", [FRAC_2_SQRT_PI, libm::erf(2.0) / 2.0]),
        ("airy", [1.0, libm::j1(2.0)]),
        ("drum", [-0.5, libm::j1(2.0) / 2.0 - libm::j0(2.0)]),
        ("bell", [-FRAC_2_SQRT_PI, -FRAC_2_SQRT_PI * (-4f64).exp()]),
        ("bessel", [0.0; 2]),
    ] {
        assert_close(&outcome.column(column), &exact, 1e-5);
    }
    assert_eq!(
        derived(study, &["--set", "system.rates.x=besselj(-1, x) + erf(y)"])["rates"]["x"],
        "erf(y) - besselj(1, x)"
    );
}

/// A unit mass in the potential `U(x)`. The text goes on in `[initial]`.
fn in_a_table(places: &str, values: &str, interpolation: &str) -> String {
    format!(
        "[system]\ncoordinates = ['x']\nkinetic = \"x'^2/2\"\npotential = 'U(x)'
        [signals.U]\ntimes = {places}\nvalues = {values}\ninterpolation = '{interpolation}'\n[initial]\n"
    )
}

fn a_linear_table_has_kinks(device: &str) {
    // In |x|, a motion from a reaches 0 at s = √(2a), and is then at (t - 2s)²/2 - a.
    let study = in_a_table("[-3, 0, 3]", "[3, 0, 3]", "linear")
        + "x = 2\n[sensitivity]\nderivatives = ['x_start']\n[measure]\nslope = \"U'(x)\"\n[solver]\nuntil = 5";
    let outcome = run(&study, device, &[]);
    let end =
        ["x", "x_dot", "d_x_d_x_start", "slope", "energy_drift"].map(|column| outcome.column(column)[0]);
    assert_close(&end, &[-1.5, 1.0, -2.0, -1.0, 0.0], 1e-4);
}

fn a_held_table_has_steps(device: &str) {
    let study =
        in_a_table("[-9, 1, 9]", "[0, 1, 1]", "held") + "x_dot = { values = [1, 2] }\n[solver]\nuntil = 2";
    let outcome = run(&study, device, &[]);
    assert_close(&outcome.column("x"), &[0.0, 1.0 + 1.5 * SQRT_2], 1e-4);
}

fn nothing_is_known_outside_a_table(device: &str) {
    for interpolation in ["held", "linear", "cubic"] {
        let study = in_a_table("[-1, 0, 1]", "[2, 2, 2]", interpolation)
            + "x = { values = [0, 0.5, 3] }\nx_dot = 0.25\n[measure]\nbeyond = 'U(x + 1)'\n[solver]\nuntil = 3";
        let outcome = attempt(&study, device, &[]);
        assert_eq!(outcome.statuses(), ["finished", "diverged", "diverged"], "{interpolation}");
        assert!(outcome.column("beyond")[0].is_nan());
        assert!(outcome.stderr.contains("left the table of `U`"), "{}", outcome.stderr);
        let outcome = run(&study, device, &["system.potential=U(clamp(x, -1, 1))"]);
        assert_close(&outcome.column("x"), &[0.75, 1.25, 3.75], 1e-5);
    }
    // A maximum would hide a NaN, but a branch that is not taken reads nothing.
    let study = in_a_table("[-1, 1]", "[2, 2]", "linear")
        + "x = { values = [0, 0.5, 3] }\nx_dot = 0.25\n[solver]\nuntil = 3";
    let outcome = attempt(&study, device, &["system.potential=max(U(x), 0)"]);
    assert_eq!(outcome.statuses(), ["finished", "diverged", "diverged"]);
    let outcome = run(&study, device, &["system.potential=if(x < 1, U(x), 2)"]);
    assert_close(&outcome.column("x"), &[0.75, 1.25, 3.75], 1e-5);
}

fn a_motion_may_rest_on_a_knot() {
    // The spline through a parabola is that parabola. With this damping the exponents are -1 and -2.
    let study = in_a_table("[0.1, 0.7, 1.1, 1.4, 2.1]", "[1, 0.16, 0, 0.09, 1]", "cubic")
        + "x = { values = [1.1, 0.7] }\n[chaos]\nlyapunov = 1\nafter = 40\n[solver]\nuntil = 80";
    let outcome = run(&study, "cpu", &["system.forces.x=-3*x'"]);
    assert_close(&outcome.column("x"), &[1.1; 2], 1e-5);
    assert_close(&outcome.column("lyapunov_1"), &[-1.0; 2], 1e-3);
    let outcome = run(&study, "cpu", &["chaos.after=1", "solver.until=2"]);
    assert_close(&outcome.column("x"), &[1.1, 1.1 - 0.4 * (2.0 * SQRT_2).cos()], 1e-4);
}

fn a_twin_reads_a_table_at_its_own_place() {
    let study = in_a_table("[-3, 0, 3]", "[3, 0, 3]", "linear")
        + "x = 2\n[chaos]\ntwin = { x = -4 }\n[measure]\nother = 'twin(x)'\n[solver]\nuntil = 5";
    let outcome = run(&study, "cpu", &[]);
    assert_close(&[outcome.column("x")[0], outcome.column("other")[0]], &[-1.5, 1.5], 1e-4);
}
