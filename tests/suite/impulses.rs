//! The time derivative of a jump is an impulse. Every expected value is a closed form.

use crate::harness::{ALL, assert_close, attempt, lagrangia, run};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(
        suite,
        on ALL,
        a_damper_passes_on_a_step,
        a_filter_feels_each_jump,
        impulses_reach_derivatives_and_twins,
        what_is_continuous_has_no_impulse,
        an_impulse_with_no_finite_effect_gives_no_number
    );
    enrol!(suite, plain, derive_says_what_its_equations_leave_out);
}

/// A mass of 2 that a damper of 3 ties to a base. The text goes on in `[solver]`.
fn on_a_base(base: &str) -> String {
    format!(
        "[system]\ncoordinates = ['x']\nlagrangian = \"x'^2\"\ndissipation = \"3*(x' - u')^2/2\"
        [define]\nu = '{base}'\n[parameters]\nheight = 0.5\nwhen = 1\n[solver]\nuntil = 2\n"
    )
}

/// A high-pass filter. The text goes on in `[solver]`.
fn filter(input: &str) -> String {
    format!("[system]\nrates = {{ y = \"{input} - y\" }}\n[solver]\nuntil = 2.5\n")
}

fn a_damper_passes_on_a_step(device: &str) {
    for solver in ["", "method = 'rk4'\ndt = 0.03", "method = 'gauss4'\ndt = 0.03"] {
        let outcome = run(&(on_a_base("height*(t > when)") + solver), device, &[]);
        let left = (-1.5f64).exp();
        assert_close(
            &[outcome.column("x")[0], outcome.column("x_dot")[0]],
            &[0.5 * (1.0 - left), 0.75 * left],
            1e-5,
        );
    }
}

fn a_filter_feels_each_jump(device: &str) {
    let since = |time: f64| (time - 2.5).exp();
    let samples = "[signals.u]\ntimes = [0, 1, 2, 3]\nvalues = [0, 1, 3, 3]\n";
    for (input, rest, exact) in [
        ("floor(t)'", String::new(), since(1.0) + since(2.0)),
        ("(mod(t, 2) < 1)'", String::new(), since(2.0) - since(1.0)),
        ("mod(t, 2)'", String::new(), 1.0 - since(0.0) - 2.0 * since(2.0)),
        ("mod(pi*t, 2*pi)'/pi", String::new(), 1.0 - since(0.0) - 2.0 * since(2.0)),
        ("clamp((t > 1)', -3, 3) + tanh((t > 2)') + 1", String::new(), 1.0 - since(0.0)),
        ("abs(t - 1)''", String::new(), 2.0 * since(1.0)),
        ("u'", format!("{samples}interpolation = 'held'"), since(1.0) + 2.0 * since(2.0)),
        ("u''", samples.to_owned(), since(1.0) - 2.0 * since(2.0)),
    ] {
        assert_close(&run(&(filter(input) + &rest), device, &[]).column("y"), &[exact], 1e-5);
    }
}

fn impulses_reach_derivatives_and_twins(device: &str) {
    let study = on_a_base("height*(t > when)");
    let left = (-1.5f64).exp();
    let outcome = run(&format!("{study}[sensitivity]\nderivatives = ['height', 'when']"), device, &[]);
    let slopes = [outcome.column("d_x_d_height")[0], outcome.column("d_x_d_when")[0]];
    assert_close(&slopes, &[1.0 - left, -0.75 * left], 1e-5);
    let outcome = run(&format!("{study}[chaos]\ntwin = {{ x = 0.25 }}"), device, &[]);
    assert_close(&outcome.column("separation"), &[0.25], 1e-5);
}

fn what_is_continuous_has_no_impulse(device: &str) {
    let smooth = 1.0 - (-2.5f64).exp();
    for input in ["wrap(3*t)'/3", "atan2(sin(3*t), cos(3*t))'/3"] {
        assert_close(&run(&filter(input), device, &[]).column("y"), &[smooth], 1e-5);
    }
    // A free particle stays where it is, so its coordinate undoes the shift of its frame.
    for (shift, last) in [
        ("if(t > 1, sin(5*(t - 1)), 0)", 10f64.sin()),
        ("if(t < 1, (1 - cos(3.14159*t))/2, 1)", 1.0),
        ("if(t < 1.1, 1 - 3*(t/1.1)^2 + 2*(t/1.1)^3, 0)", -1.0),
    ] {
        let study = format!(
            "[system]\ncoordinates = ['x']\nparticles = [{{ mass = 1, position = ['x + {shift}'] }}]\n[solver]\nuntil = 3"
        );
        for precision in ["solver.precision=f32", "solver.precision=f64"] {
            assert_close(&run(&study, device, &[precision]).column("x"), &[-last], 1e-4);
        }
    }
}

fn an_impulse_with_no_finite_effect_gives_no_number(device: &str) {
    let teleported = "[system]\ncoordinates = ['x']\nparticles = [{ mass = 1, position = ['x + (t > 1)'] }]\n[solver]\nuntil = 2";
    let discharged = filter("-y*(1 + (t > 1))'/(1 + (t > 1)) + 1");
    let staged = "[system]\ncoordinates = ['x']\nlagrangian = \"m*x'^2/2\"\nforces = { x = \"m'*x'\" }
        [define]\nm = 'if(t < 1, 10, 1)'\n[initial]\nx_dot = 1\n[solver]\nuntil = 2";
    for study in
        [teleported.to_owned(), staged.to_owned(), filter("(t > 1)'^2"), filter("(t > 1)''"), discharged]
    {
        let outcome = attempt(&study, device, &[]);
        assert_eq!(outcome.statuses(), ["diverged"], "{study}");
        assert_close(&outcome.column("t"), &[1.0], 1e-5);
        assert!(outcome.stderr.contains("short ramp"), "{}", outcome.stderr);
    }
}

fn derive_says_what_its_equations_leave_out() {
    let printed = |base: &str| lagrangia(on_a_base(base), &["derive", "study.toml"]).ok().stdout;
    assert!(printed("height*(t > when)").contains("adds an impulse"));
    assert!(!printed("height*sin(when*t)").contains("impulse"));
}
