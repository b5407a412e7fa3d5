//! Systems of hundreds of components, against closed forms and published values, and the limits on their size.

use std::f64::consts::PI;

use crate::harness::{ALL, assert_close, assert_refused, attempt, derived, lagrangia, number, run};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on ["cpu", "reference"], a_banded_mass_matrix_is_solved, a_wide_spectrum_is_that_of_the_matrix);
    enrol!(suite, on ALL, the_largest_system_for_a_gpu_runs);
    enrol!(suite, plain, the_longest_chain_needs_no_settings, a_mean_field_locks_its_oscillators);
    enrol!(suite, plain, a_wide_flow_has_its_jacobian_and_derivatives, a_chain_of_rods_holds_its_weight);
    enrol!(suite, plain, a_long_ring_has_its_normal_modes, what_is_too_large_is_refused);
    enrol!(suite, plain, the_energy_of_the_fput_chain_returns);
}

/// Masses between two walls, at rest in one normal mode.
const CHAIN: &str = r#"
[system]
coordinates = ["x[1..N]"]
kinetic = "sum(x[i]'^2/2 for i in 1..N)"
potential = "sum(k*(if(i < N, x[i + 1], 0) - if(i > 0, x[i], 0))^2/2 for i in 0..N)"
[parameters]
N = 500
k = 1
[initial]
"x[i in 1..N]" = "sin(37*pi*i/(N + 1))"
[solver]
until = 10
"#;

/// The phase from one mass of that mode to the next.
fn wavenumber(masses: u32) -> f64 {
    37.0 * PI / f64::from(masses + 1)
}

/// Diffusion with decay. Its eigenvalues are `-1 - 2 D (1 - cos(j π/(N + 1)))`.
const DIFFUSION: &str = r#"
[system.rates]
"u[i in 1..N]" = "D*(if(i > 1, u[i - 1], 0) - 2*u[i] + if(i < N, u[i + 1], 0)) - u[i]"
[parameters]
N = 24
D = 2
[initial]
"u[i in 1..N]" = "sin(pi*i/(N + 1))"
[solver]
method = "rk4"
precision = "f64"
dt = 0.02
until = 1
"#;

fn diffusion_rate(mode: u32) -> f64 {
    -1.0 - 4.0 * (1.0 - (f64::from(mode) * PI / 25.0).cos())
}

fn the_longest_chain_needs_no_settings() {
    let outcome = run(&format!("{CHAIN}[events.node]\ncrossing = 'x500'"), "cpu", &[]);
    let frequency = 2.0 * (wavenumber(500) / 2.0).sin();
    for mass in [1, 250, 500] {
        let exact = (wavenumber(500) * f64::from(mass)).sin() * (10.0 * frequency).cos();
        assert_close(&outcome.column(&format!("x{mass}")), &[exact], 1e-4);
    }
    assert_close(&outcome.column("node_time"), &[PI / 2.0 / frequency], 1e-3);
    assert_close(&outcome.column("energy_drift"), &[0.0], 1e-3);
    assert_eq!(outcome.summary()["check"]["agrees"], true);
}

fn the_largest_system_for_a_gpu_runs(device: &str) {
    let outcome = run(CHAIN, device, &["parameters.N=120", "solver.dt=0.05", "solver.precision=f32"]);
    let exact = wavenumber(120).sin() * (20.0 * (wavenumber(120) / 2.0).sin()).cos();
    assert_close(&outcome.column("x1"), &[exact], 1e-4);
}

/// Linear finite elements for a string: ω² = 6 (1 - cos κ)/(2 + cos κ).
fn a_banded_mass_matrix_is_solved(device: &str) {
    let kinetic = "system.kinetic=sum(x[i]'^2/3 + if(i < N, x[i]'*x[i + 1]'/6, 0) for i in 1..N)";
    let outcome =
        run(CHAIN, device, &["parameters.N=130", kinetic, "solver.dt=0.02", "solver.precision=f64"]);
    let cosine = wavenumber(130).cos();
    let frequency = (6.0 * (1.0 - cosine) / (2.0 + cosine)).sqrt();
    assert_close(&outcome.column("x1"), &[wavenumber(130).sin() * (10.0 * frequency).cos()], 1e-7);
}

/// Oscillators at ±0.3 lock where sin 2θ = 0.6/K, and the order parameter is then cos θ.
fn a_mean_field_locks_its_oscillators() {
    let study = r#"
        system.rates."a[i in 1..N]" = "0.3*(-1)^i + S*cos(a[i]) - C*sin(a[i])"
        define = { S = "sum(sin(a[j]) for j in 1..N)/N", C = "sum(cos(a[j]) for j in 1..N)/N" }
        parameters.N = 200
        initial."a[i in 1..N]" = "sin(i)"
        solver.until = 40
        measure.order = "hypot(S, C)"
    "#;
    assert_close(&run(study, "cpu", &[]).column("order"), &[(0.6f64.asin() / 2.0).cos()], 1e-4);
}

/// So many vectors are orthogonalised in a loop.
fn a_wide_spectrum_is_that_of_the_matrix(device: &str) {
    let outcome = run(
        DIFFUSION,
        device,
        &["chaos={ lyapunov = 'all', after = 80 }", "solver.until=81", "solver.dt=0.1"],
    );
    for mode in 1..=24 {
        // What one step of RK4 multiplies the mode by.
        let z = 0.1 * diffusion_rate(mode);
        let factor = 1.0 + z + z * z / 2.0 + z.powi(3) / 6.0 + z.powi(4) / 24.0;
        assert_close(&outcome.column(&format!("lyapunov_{mode}")), &[factor.ln() / 0.1], 1e-3);
    }
}

fn a_wide_flow_has_its_jacobian_and_derivatives() {
    let outcome = run(DIFFUSION, "cpu", &["chaos={ ftle = true, floquet = true }"]);
    let rate = diffusion_rate(1);
    assert_close(&outcome.column("ftle"), &[rate], 1e-7);
    assert_close(&outcome.column("floquet_radius"), &[rate.exp()], 1e-7);

    let outcome = run(
        CHAIN,
        "cpu",
        &["parameters.N=150", "sensitivity.derivatives=['k']", "solver.dt=0.02", "solver.precision=f64"],
    );
    let phase = 20.0 * (wavenumber(150) / 2.0).sin();
    assert_close(&outcome.column("d_x1_d_k"), &[-wavenumber(150).sin() * phase.sin() * phase / 2.0], 1e-6);
}

/// Each rod carries all the masses below it.
fn a_chain_of_rods_holds_its_weight() {
    let study = r#"
        [system]
        coordinates = ["x[1..N]", "y[1..N]"]
        gravity = [0, -2]
        particles = [{ for = "i in 1..N", mass = 1, position = ["x[i]", "y[i]"] }]
        constraints = ["hypot(x[i] - if(i > 1, x[i - 1], 0), y[i] - if(i > 1, y[i - 1], 0)) = 1 for i in 1..N"]
        [parameters]
        N = 64
        [initial]
        "y[i in 1..N]" = "-i"
        [solver]
        until = 0.1
        dt = 0.01
        precision = "f64"
        [measure]
        top = "multiplier(1)"
        middle = "multiplier(40)"
    "#;
    let outcome = run(study, "cpu", &[]);
    assert_close(&[outcome.column("top")[0].abs(), outcome.column("middle")[0].abs()], &[128.0, 50.0], 1e-8);
}

/// Its frequencies are sqrt(1 + 4 sin²(j π/N)), and all but two come twice.
fn a_long_ring_has_its_normal_modes() {
    let study = CHAIN.replace("N = 500", "N = 62").replace(
        "k*(if(i < N, x[i + 1], 0) - if(i > 0, x[i], 0))^2/2 for i in 0..N",
        "k*(x[mod(i, N) + 1] - x[i])^2/2 + x[i]^2/2 for i in 1..N",
    );
    let document = derived(&study, &["--linearize"]);
    let modes = document["linearization"]["modes"].as_array().unwrap();
    assert_eq!(modes.len(), 62);
    let mut shapes: Vec<Vec<[f64; 2]>> = Vec::new();
    for (k, mode) in (0u32..).zip(modes) {
        let square = 1.0 + 4.0 * (f64::from(k.div_ceil(2)) * PI / 62.0).sin().powi(2);
        assert_close(&[number(&mode["frequency"])], &[square.sqrt()], 1e-9);
        let part = |i: usize| {
            let name = format!("x{}", i % 62 + 1);
            let amplitude = number(&mode["shape"][&name]);
            let phase = number(&mode["phase"][&name]);
            [amplitude * phase.cos(), amplitude * phase.sin()]
        };
        for i in 1..=62 {
            let pull = [0, 1].map(|j| 3.0 * part(i)[j] - part(i - 1)[j] - part(i + 1)[j]);
            assert_close(&pull, &part(i).map(|x| square * x), 1e-6);
        }
        shapes.push((0..62).map(part).collect());
    }
    let difference = shapes[1].iter().zip(&shapes[2]).map(|(a, b)| (a[0] - b[0]).hypot(a[1] - b[1]));
    assert!(difference.fold(0.0, f64::max) > 0.5, "a repeated frequency has two shapes");
}

fn what_is_too_large_is_refused() {
    for (device, settings, words) in [
        (
            "gpu",
            &["parameters.N=121"][..],
            "too large for a GPU: it has 242 state components, and the most there is 240",
        ),
        (
            "cpu,gpu",
            &["parameters.N=61", "chaos.lyapunov=1"],
            "244 state components with its tangent vectors",
        ),
        ("cpu", &["parameters.N=50", "chaos.lyapunov=all"], "10300 components; the most is 10000"),
        (
            "cpu",
            &["parameters.N=129", "solver.method=rodas5p"],
            "258 state components, with any tangent vectors",
        ),
        (
            "cpu",
            &["parameters.N=101", "system.kinetic=sum(x[i]' for i in 1..N)^2"],
            "couple too many coordinates",
        ),
        (
            "cpu",
            &["parameters.N=20", "system.constraints=['x1 = x2']", "chaos.lyapunov=all"],
            "the most is 1000",
        ),
    ] {
        assert_refused(&attempt(CHAIN, device, settings), words);
    }
}

/// Fermi, Pasta and Ulam (1955) saw all but 3% of the energy return, after 157 periods.
/// They took leapfrog steps with h² = 1/8, which to second order take h²/12 times the stiffness from the mass matrix.
/// Without that, SciPy's DOP853 has 0.98118 return after 146.25 periods.
fn the_energy_of_the_fput_chain_returns() {
    let recurrence = |settings: &[&str]| {
        let outcome =
            lagrangia("", &[&["run", "fput", "--device", "cpu", "-o", "out.csv"], settings].concat()).ok();
        let periods = outcome.numbers("out.paths.csv", "periods");
        let shares = outcome.numbers("out.paths.csv", "first");
        assert!(shares.iter().any(|&share| share < 0.1), "the energy leaves the first mode");
        let late = periods.into_iter().zip(shares).filter(|&(periods, _)| periods > 100.0);
        late.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap()
    };
    let (periods, share) = recurrence(&[]);
    assert_close(&[periods, share], &[146.25, 0.98118], 1e-4);

    let leapfrog = "system.kinetic=sum(if(i < N, x[i]'^2/2, 0) - (if(i < N, x[i]', 0) - if(i > 1, x[i - 1]', 0))^2/192 for i in 1..N)";
    let (periods, share) = recurrence(&["--set", leapfrog]);
    assert!(
        (periods - 157.0).abs() < 1.0 && (0.97..0.99).contains(&share),
        "{share} after {periods} periods"
    );
}
