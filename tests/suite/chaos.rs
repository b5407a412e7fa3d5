//! Indicators of chaos against closed forms and theorems.

use crate::harness::{ALL, DOUBLE_PENDULUM, OSCILLATOR, TIGHT, assert_close, assert_refused, attempt, run};
use crate::orbits::pendulum_period;
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, plain, a_sampled_loop_is_closed_from_the_start, a_long_regular_run_keeps_its_megno);
    enrol!(suite, on ALL, tangents_neither_overflow_nor_collapse, kicks_give_the_cat_maps_exponent, a_twin_parts_as_it_must);
    enrol!(suite, on ALL, a_vanished_tangent_leaves_empty_cells);
    enrol!(
        suite,
        plain,
        hamiltonian_exponents_pair_up,
        a_neutral_motion_does_not_read_as_unstable,
        bounces_pass_tangents_on,
        indicators_tell_order_from_chaos,
        impossible_requests_are_refused
    );
}

fn hamiltonian_exponents_pair_up() {
    let study = format!("{DOUBLE_PENDULUM}[chaos]\nlyapunov = 'all'{TIGHT}1000");
    let outcome =
        run(&study, "cpu", &["initial.a={ values = [2, 2.5] }", "solver.rtol=1e-9", "solver.atol=1e-9"]);
    let [first, second, third, fourth] = [1, 2, 3, 4].map(|k| outcome.column(&format!("lyapunov_{k}")));
    for k in 0..4 {
        assert!(first[k] > 0.5, "{first:?}");
        // What is left over falls as log(t)/t.
        assert_close(&[first[k] + fourth[k], second[k], third[k]], &[0.0; 3], 0.02);
    }
}

fn tangents_neither_overflow_nor_collapse(device: &str) {
    // The state rests, so only the tangents can keep the steps short. They change by e^600 and e^-1400.
    let study = "[system]\nrates = { x = '3*x + y', y = '-7*y' }\n[solver]\nuntil = 200\n[chaos]\nlyapunov = 2\nftle = true\nafter = 10";
    let outcome = run(study, device, &[]);
    assert_close(
        &["lyapunov_1", "lyapunov_2", "ftle"].map(|name| outcome.column(name)[0]),
        &[3.0, -7.0, 3.0],
        1e-3,
    );
}

fn kicks_give_the_cat_maps_exponent(device: &str) {
    let study = "[system]\ncoordinates = ['x']\nlagrangian = \"x'^2/2\"\n[solver]\nuntil = 60\n[chaos]\nlyapunov = 2\nafter = 20
        [events.kick]\nevery = 1\nset = { x_dot = \"x' + x\" }";
    let outcome = run(study, device, &[]);
    let exponent = ((3.0 + 5f64.sqrt()) / 2.0).ln();
    assert_close(
        &["lyapunov_1", "lyapunov_2"].map(|name| outcome.column(name)[0]),
        &[exponent, -exponent],
        1e-4,
    );
}

/// A frictionless swing's multipliers are 1 twice, and those of a stable Mathieu equation lie on the unit circle.
fn a_neutral_motion_does_not_read_as_unstable() {
    let swing = format!(
        "{}[chaos]\nfloquet = true\n[solver]\nuntil = {}",
        OSCILLATOR.replace("- x^2/2", "+ cos(x)"),
        pendulum_period(1.0)
    );
    let mathieu = "[system]\ncoordinates = ['x']\nlagrangian = \"x'^2/2 - (a + cos(t)/50)*x^2/2\"
        [parameters]\na = { from = 0.35, to = 0.85, points = 50 }\n[chaos]\nfloquet = true\n[solver]\nuntil = '2*pi'";
    for study in [&swing, mathieu] {
        for settings in [&[][..], &["solver.precision=f64"]] {
            let radii = run(study, "cpu", settings).column("floquet_radius");
            assert!(radii.iter().all(|radius| (0.9999..=1.0).contains(radius)), "{radii:?}");
        }
    }
    // Inside the first tongue the growth is πε in a period, to first order in the drive ε.
    let tongue = run(&mathieu.replace("/50", "/5000"), "cpu", &["parameters.a=0.25", "solver.precision=f64"]);
    assert_close(&tongue.column("floquet_radius"), &[1.0 + std::f64::consts::PI / 5000.0], 2e-6);
}

fn bounces_pass_tangents_on() {
    // An elastic bounce is a mirror: an oscillator against a wall at its centre stretches nothing.
    let wall = "[events.wall]\ncrossing = 'x'\ndirection = 'down'\nset = { x_dot = \"-e*x'\" }\n[parameters]\ne = { values = [1, 0.5] }";
    let outcome = run(&format!("{OSCILLATOR}{wall}\n[chaos]\nfloquet = true{TIGHT}'3*pi'"), "cpu", &[]);
    // An inelastic one scales the whole motion, and its neighbours, by e.
    assert_close(&outcome.column("floquet_radius"), &[1.0, 0.125], 1e-6);
}

fn a_twin_parts_as_it_must(device: &str) {
    let study = "[system]\ncoordinates = ['x']\nlagrangian = \"x'^2/2 + x^2/2\"\n[initial]\nx = 1\n[chaos]\ntwin = { x = 1e-3 }\n[measure]\nother = 'twin(x)'";
    let outcome = run(&format!("{study}{TIGHT}2"), device, &[]);
    assert_close(&outcome.column("separation"), &[1e-3 * 4f64.cosh().sqrt()], 1e-10);
    assert_close(&outcome.column("other"), &[1.001 * 2f64.cosh()], 1e-10);
}

fn indicators_tell_order_from_chaos() {
    // A regular and a chaotic orbit of Hénon and Heiles (Skokos and others, J. Phys. A 37, 2004).
    let study = "[system]\ncoordinates = ['x', 'y']\nlagrangian = \"(x'^2 + y'^2 - x^2 - y^2)/2 - x^2*y + y^3/3\"
        [initial]\ny = { values = [0.1, -0.25] }\nx_dot = { energy = 0.125 }\n[chaos]\nmegno = true\nsali = true\ngali = 2";
    let outcome = run(&format!("{study}{TIGHT}2000"), "cpu", &[]);
    let [megno, sali, gali] = ["megno", "sali", "gali"].map(|name| outcome.column(name));
    assert!((1.7..2.3).contains(&megno[0]) && megno[1] > 10.0, "{megno:?}");
    assert!(sali[0] > 1e-3 && sali[1] < 1e-10, "{sali:?}");
    // The area between two unit vectors is half the product of their sum and their difference.
    assert_close(&gali[..1], &[sali[0] * (4.0 - sali[0] * sali[0]).sqrt() / 2.0], 1e-9);
}

fn impossible_requests_are_refused() {
    for (setting, words) in [
        ("chaos.lyapunov=3", "from 1 to 2"),
        ("chaos.after=2", "none of the run"),
        ("chaos.twin={ y = 1 }", "not part of the state"),
    ] {
        assert_refused(
            &attempt(&format!("{OSCILLATOR}[chaos]\nlyapunov = 1{TIGHT}1"), "cpu", &[setting]),
            words,
        );
    }
    let line = "[system]\nrates = { x = 1 }\n[solver]\nuntil = 1\n[chaos]\ngali = 'all'";
    assert_refused(&attempt(line, "cpu", &[]), "too few dimensions");
}

fn a_sampled_loop_is_closed_from_the_start() {
    // Over one period h, the map's determinant is 1 - kd h + kp h²/2, and its multipliers are a complex pair.
    let study = "[system]\ncoordinates = ['x']\nlagrangian = \"x'^2/2\"\n[chaos]\nfloquet = true
        [controller]\nkind = 'pd'\nkp = 40\nkd = 1\ntarget = { x = 0 }\nperiod = 0.2\n[solver]\nuntil = 0.2";
    for settings in [&[][..], &["solver.until=0.6", "chaos.after=0.4"]] {
        assert_close(&run(study, "cpu", settings).column("floquet_radius"), &[1.6f64.sqrt()], 1e-5);
    }
}

fn a_long_regular_run_keeps_its_megno() {
    let study = OSCILLATOR.replace("- x^2/2", "+ cos(x)")
        + "[chaos]\nmegno = true\n[solver]\nmethod = 'rk4'\ndt = 0.05\nuntil = 2e5";
    assert_close(&run(&study, "cpu", &[]).column("megno"), &[2.0], 0.05);
    assert!(run(&study, "cpu", &["solver.precision=f32"]).stderr.contains("rounding in f32 raises `megno`"));
}

fn a_vanished_tangent_leaves_empty_cells(device: &str) {
    let study = "[system]\nrates = { x = '-x', y = '-y', z = '-z' }\n[solver]\nuntil = 10\n[chaos]\nlyapunov = 3\nmegno = true
        sali = true\nafter = 2\n[events.reset]\nevery = 1\nset = { y = 0, z = 0 }";
    assert_close(&run(study, device, &[]).column("lyapunov_1"), &[-1.0], 1e-4);
    let outcome = run(study, device, &["events.reset.set.x=1"]);
    assert!(["lyapunov_1", "megno", "sali"].iter().all(|name| outcome.column(name)[0].is_nan()));
    assert!(outcome.stderr.contains("`lyapunov_1` is empty") && !outcome.stderr.contains("diverged"));
}
