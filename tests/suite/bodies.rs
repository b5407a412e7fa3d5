//! Rigid bodies, quaternions, probes and starts at an energy, against closed forms.

use std::f64::consts::PI;

use crate::harness::{ALL, TIGHT, assert_close, attempt, derived, flat, run};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on ALL, a_quaternion_passes_where_euler_angles_lock, a_free_symmetric_top_precesses, probes_of_an_oscillator);
    enrol!(
        suite,
        plain,
        a_top_moves_alike_in_both_attitudes,
        torques_do_virtual_work,
        a_tensor_is_its_principal_moments_turned
    );
    enrol!(suite, on ALL, quadratic_drag_starts_from_rest, a_mass_matrix_may_have_a_zero_diagonal);
    enrol!(suite, plain, starts_at_an_energy, drifts_are_reported);
}

fn a_quaternion_passes_where_euler_angles_lock(device: &str) {
    // From the pole, the body turns end over end about x, through both poles.
    let euler = "[system]\ncoordinates = ['phi', 'theta', 'psi']
        bodies = [{ inertia = [1, 2, 2.5], rotation = [['z', 'phi'], ['x', 'theta'], ['z', 'psi']] }]
        [initial]\ntheta_dot = 2\n[solver]\nuntil = 4";
    assert_eq!(attempt(euler, device, &[]).statuses(), ["singular"]);
    let free =
        "[system]\nbodies = [{ name = 'b', inertia = [1, 2, 2.5], quaternion = 'e', start_spin = [2, 0, 0] }]
        [solver]\nuntil = 4\n[measure]\nup = 'rotation(b, 3, 3)'\nside = 'rotation(b, 2, 3)'";
    let outcome = run(free, device, &[]);
    let got = ["e0", "e1", "up", "side"].map(|name| outcome.column(name)[0]);
    assert_close(&got, &[4f64.cos(), 4f64.sin(), 8f64.cos(), -8f64.sin()], 2e-5);
}

fn a_free_symmetric_top_precesses(device: &str) {
    // In the body, the angular velocity circles at (I3 - I1)/I1 times the spin; in space, L stands still.
    let study = format!(
        "[system]\nbodies = [{{ name = 'b', inertia = [2, 2, 3], quaternion = 'e', start_spin = [1, 0, 4] }}]
        [measure]\nx = 'spin_x(b)'\ny = 'spin_y(b)'\nlength = 'sum(e[i]^2 for i in 0..3)'
        'L[i in 1..3]' = '2*spin_x(b)*rotation(b, i, 1) + 2*spin_y(b)*rotation(b, i, 2) + 3*spin_z(b)*rotation(b, i, 3)'{TIGHT}5"
    );
    let outcome = run(&study, device, &[]);
    let got = ["x", "y", "length", "L1", "L2", "L3"].map(|name| outcome.column(name)[0]);
    assert_close(&got, &[10f64.cos(), 10f64.sin(), 1.0, 2.0, 0.0, 12.0], 1e-9);
}

fn a_top_moves_alike_in_both_attitudes() {
    // The expected values are those of the case `top`, from SymPy and SciPy.
    let study = format!(
        "[system]\ngravity = [0, 0, -9.81]\n[[system.bodies]]\nname = 'top'\nmass = 0.5\nquaternion = 'e'
        position = ['0.04*rotation(top, 1, 3)', '0.04*rotation(top, 2, 3)', '0.04*rotation(top, 3, 3)']
        inertia = [0.002, 0.002, 0.0008]\nstart_rotation = [['x', 0.5]]\nstart_spin = [0, 0, 60]
        [measure]\ntheta = 'acos(link_z(top)/0.04)'\nphi = 'atan2(link_x(top), -link_y(top))'{TIGHT}0.5"
    );
    let outcome = run(&study, "cpu", &[]);
    assert_close(
        &["theta", "phi"].map(|name| outcome.column(name)[0]),
        &[0.5971503773167777, 2.7332103179556277],
        1e-8,
    );
}

fn torques_do_virtual_work() {
    // In z-x-z angles, phi turns about the world's z, theta about the line of nodes, and psi about the body's z.
    let forces = |torque: &str| {
        let study = format!(
            "[system]\ncoordinates = ['phi', 'theta', 'psi']
            bodies = [{{ inertia = [1, 2, 2], rotation = [['z', 'phi'], ['x', 'theta'], ['z', 'psi']], {torque} }}]
            [initial]\nphi = 0.3\ntheta = 0.7\npsi = 1.1{TIGHT}1"
        );
        flat(&derived(&study, &[])["at_start"]["forces"])
    };
    assert_close(
        &forces("torque = [1, 0, 2]"),
        &[2.0, 0.3f64.cos(), 0.7f64.sin() * 0.3f64.sin() + 2.0 * 0.7f64.cos()],
        1e-14,
    );
    assert_close(&forces("body_torque = [0, 0, 1]"), &[0.7f64.cos(), 0.0, 1.0], 1e-14);
    let planar = format!("[system]\ncoordinates = ['a']
        bodies = [{{ mass = 2, position = ['3*a'], force = [1], angle = '-2*a', inertia = 0.5, torque = 5 }}]{TIGHT}1");
    assert_close(
        &flat(&derived(&planar, &[])["at_start"]["accelerations"]),
        &[(3.0 - 10.0) / (18.0 + 2.0)],
        1e-14,
    );
}

fn a_tensor_is_its_principal_moments_turned() {
    let mass = |last: &str, inertia: &str| {
        let study = format!(
            "[system]\ncoordinates = ['a', 'b']\nbodies = [{{ rotation = [['y', 'a'], ['x', 'b']{last}], inertia = {inertia} }}]
            [initial]\nb = 0.4{TIGHT}1"
        );
        flat(&derived(&study, &[])["at_start"]["mass_matrix"])
    };
    assert_close(
        &mass("", "[[2, -1, 0], [-1, 2, 0], [0, 0, 3]]"),
        &mass(", ['z', '45 deg']", "[1, 3, 3]"),
        1e-14,
    );
}

fn probes_of_an_oscillator(device: &str) {
    // x = cos(2t), with m = 3.
    let study = format!(
        "[system]\ncoordinates = ['x']\nlagrangian = \"3*x'^2/2 - 6*x^2\"\n[initial]\nx = 1
        [events.turn]\ncrossing = \"x''\"
        [measure]\naction = {{ integral = 'lagrangian()' }}\nT = 'kinetic()'\nV = 'potential()'\np = 'momentum(x)'
        a = \"x''\"\njerk = \"x'''\"\npeak = {{ max = 'x_ddot' }}{TIGHT}2"
    );
    let outcome = run(&study, device, &[]);
    let (sin, cos) = 4f64.sin_cos();
    let got = ["action", "T", "V", "p", "a", "jerk", "peak", "turn_time"].map(|name| outcome.column(name)[0]);
    let expected = [
        -1.5 * 8f64.sin(),
        6.0 * sin * sin,
        6.0 * cos * cos,
        -6.0 * sin,
        -4.0 * cos,
        8.0 * sin,
        4.0,
        PI / 4.0,
    ];
    assert_close(&got, &expected, 1e-9);
}

fn quadratic_drag_starts_from_rest(device: &str) {
    for speed in ["hypot(x', y')", "sqrt(x'^2 + y'^2)"] {
        let study = format!(
            "[system]\ncoordinates = ['x', 'y']\nlagrangian = \"(x'^2 + y'^2)/2 - 4*y\"\ndissipation = \"{speed}^3/3\"{TIGHT}1"
        );
        assert_close(&run(&study, device, &[]).column("y_dot"), &[-2.0 * 2f64.tanh()], 1e-9);
    }
}

fn a_mass_matrix_may_have_a_zero_diagonal(device: &str) {
    let study = format!(
        "[system]\ncoordinates = ['x', 'y']\nlagrangian = \"x'*y' - x*y\"\n[initial]\nx = 1\ny_dot = 2{TIGHT}1"
    );
    let outcome = run(&study, device, &[]);
    assert_close(&[outcome.column("x")[0], outcome.column("y")[0]], &[1f64.cos(), 2.0 * 1f64.sin()], 1e-9);
}

fn starts_at_an_energy() {
    let study = format!(
        "[system]\ncoordinates = ['x', 'y']\nlagrangian = \"x'^2/2 + x'*y'/2 + y'^2/2 - x^2\"
        [parameters]\nE = {{ values = [0.5, 1.375, 2.5] }}
        [initial]\nx = 1\nx_dot = 1\ny_dot = {{ energy = 'E' }}{TIGHT}0"
    );
    // E = (y'^2 + y' + 3)/2, which is least at y' = -1/2.
    let outcome = run(&study, "cpu", &[]);
    assert_eq!(outcome.statuses(), ["infeasible", "finished", "finished"]);
    assert!(outcome.stderr.contains("no `y_dot` gives the energy 0.5"), "{}", outcome.stderr);
    assert_close(&outcome.column("y_dot_start")[1..], &[-0.5, 1.0], 1e-14);
    assert_close(&run(&study, "cpu", &["initial.y_dot.root=smaller"]).column("y_dot")[2..], &[-2.0], 1e-14);
    let alone = attempt(&study, "cpu", &["parameters.E=0"]);
    assert_eq!((alone.status, alone.statuses()), (1, vec!["infeasible".to_owned()]));

    // E = 1/sqrt(1 - v^2)
    let relativistic = [
        "system.lagrangian=-sqrt(1 - x'^2 - y'^2)",
        "initial.x_dot=0",
        "parameters.E={ values = [0.5, 1, 1.25, 1000] }",
    ];
    let outcome = run(&study, "cpu", &relativistic);
    assert_eq!(outcome.statuses()[0], "infeasible");
    assert_close(&outcome.column("y_dot")[1..], &[0.0, 0.6, (1.0 - 1e-6f64).sqrt()], 1e-12);
}

fn drifts_are_reported() {
    let study = "[system]\nuse = 'spherical-pendulum'\n[initial]\ntheta = 1\nphi_dot = 2
        [solver]\nuntil = 3\n[measure]\np = 'momentum(phi)'";
    let outcome = run(study, "cpu", &["solver.rtol=1e-3"]);
    let drift = (outcome.column("p")[0] - 0.1 * 1f64.sin().powi(2)).abs();
    assert!(drift > 1e-6 && outcome.stdout.contains("momentum_phi within"));
    assert_close(&flat(&outcome.summary()["drift"]), &[outcome.column("energy_drift")[0], drift], 1e-7);
    let damped = run(study, "cpu", &["system.dissipation=theta'^2"]).summary();
    assert!(damped["drift"].as_object().unwrap().keys().eq(["momentum_phi"]));
}
