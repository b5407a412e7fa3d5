//! The digits that each precision delivers.

use lagrangia::internals::{Adapter, ExactOperations, Gpu, Precision};

use crate::harness::{KERNELS, assert_close, attempt, run};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on KERNELS, functions_match_the_standard_library, a_drive_keeps_its_phase, a_winding_angle_keeps_its_digits);
    enrol!(suite, on KERNELS, nan_and_overflow_are_noticed, a_large_power_keeps_its_sign);
    suite.add(
        "precision::integer arithmetic delivers f32x2".to_owned(),
        true,
        integer_arithmetic_delivers_f32x2,
    );
    enrol!(suite, plain, what_f32_cannot_do_is_refused);
}

/// An expression, its value, and the least size that its error is judged against.
type Function = (&'static str, fn(f64) -> f64, f64);

const FUNCTIONS: [Function; 19] = [
    ("sin(64*x)", |x| (64.0 * x).sin(), 1.0),
    ("cos(64*x)", |x| (64.0 * x).cos(), 1.0),
    ("sin(x/1024)", |x| (x / 1024.0).sin(), 0.0),
    ("tan(x/4)", |x| (x / 4.0).tan(), 0.0),
    ("asin(x/4)", |x| (x / 4.0).asin(), 0.0),
    ("acos(x/4)", |x| (x / 4.0).acos(), 0.0),
    ("atan(4*x)", |x| (4.0 * x).atan(), 0.0),
    ("atan2(x, x - 1)", |x| x.atan2(x - 1.0), 0.0),
    ("sinh(2*x)", |x| (2.0 * x).sinh(), 0.0),
    ("cosh(2*x)", |x| (2.0 * x).cosh(), 0.0),
    ("tanh(x)", f64::tanh, 0.0),
    ("tanh(64*x)", |x| (64.0 * x).tanh(), 0.0),
    ("exp(8*x)", |x| (8.0 * x).exp(), 0.0),
    ("log(abs(x))", |x| x.abs().ln(), 0.0),
    ("sqrt(abs(x))", |x| x.abs().sqrt(), 0.0),
    ("abs(x)^0.75", |x| x.abs().powf(0.75), 1.0),
    ("x^floor(x)", |x| x.powf(x.floor()), 256.0),
    ("hypot(x, 3)", |x| x.hypot(3.0), 0.0),
    ("mod(x, -0.75)", |x| -(-x).rem_euclid(0.75), 1.0),
];

fn functions_match_the_standard_library(device: &str) {
    let measures: String =
        FUNCTIONS.iter().enumerate().map(|(k, (text, ..))| format!("f{k} = '{text}'\n")).collect();
    // Every x is a multiple of 2^-8, so all precisions are given the same number.
    let study = format!("[system]\nrates = {{ x = '0' }}\n[initial]\nx = {{ from = -3.99609375, to = 3.99609375, points = 1024 }}
        [solver]\nmethod = 'rk4'\ndt = 1\nuntil = 1\n[measure]\n{measures}");
    // The bits are stated here, so that the product does not set its own bound.
    for (precision, bits) in [("f32", 24), ("f32x2", 46), ("f64", 53)] {
        let rounding = 0.5f64.powi(bits);
        let outcome = run(&study, device, &[&format!("solver.precision={precision}")]);
        let table = outcome.table("out.csv");
        let inputs = outcome.column("x");
        assert_eq!(inputs.len(), 1024);
        for (k, (text, function, floor)) in FUNCTIONS.iter().enumerate() {
            for (&x, got) in inputs.iter().zip(&table[&format!("f{k}")]) {
                let error = (got.parse::<f64>().unwrap() - function(x)).abs() / function(x).abs().max(*floor);
                assert!(error <= 8.0 * rounding, "{text} at {x} in {precision} is off by {error:e}");
            }
        }
    }
}

fn nan_and_overflow_are_noticed(device: &str) {
    // The first trajectory is sound. A clamp that became a `min` would hide the second's NaN.
    for rate in ["sqrt(x)", "exp(sqrt(x))", "tanh(sqrt(x))", "hypot(1, sqrt(x))", "exp(-1000*x)"] {
        let study = format!(
            "[system]\nrates = {{ x = '{rate}' }}\n[initial]\nx = {{ values = [1, -1] }}
            [solver]\nmethod = 'rk4'\ndt = 0.01\nuntil = 0.1"
        );
        for precision in Precision::ALL.map(Precision::name) {
            let outcome = run(&study, device, &[&format!("solver.precision={precision}")]);
            assert_eq!(outcome.statuses(), ["finished", "diverged"], "{rate} in {precision}");
        }
    }
}

fn a_large_power_keeps_its_sign(device: &str) {
    let study =
        "[system]\nrates = { n = '0' }\n[initial]\nn = { values = [5000001, 5000002, -5000001, 16000001] }
        [solver]\nmethod = 'rk4'\ndt = 1\nuntil = 1\n[measure]\npower = '(-1)^n'";
    assert_eq!(run(study, device, &[]).column("power"), [-1.0, 1.0, -1.0, -1.0]);
}

fn a_drive_keeps_its_phase(device: &str) {
    // At t = 10^6, f32 cannot tell times 0.06 apart.
    let study = "[system]\nrates = { x = 'w*cos(w*t)' }\n[parameters]\nw = { values = [3.3, 7.1] }\n[solver]\nstart = 1e6\nuntil = 1000002";
    let expected = [3.3, 7.1].map(|w: f64| (w * 1_000_002.0).sin() - (w * 1e6).sin());
    assert_close(&run(study, device, &[]).column("x"), &expected, 1e-5);
    assert_close(&run(study, device, &["solver.method=rk4", "solver.dt=0.01"]).column("x"), &expected, 1e-5);
}

fn a_winding_angle_keeps_its_digits(device: &str) {
    let study = "[system]\ncoordinates = ['q']\nlagrangian = \"q'^2/2\"\n[initial]\nq = 1e6\nq_dot = 1
        [solver]\nmethod = 'rk4'\ndt = 0.01\nuntil = 20\nangles = ['q']\n[measure]\nheight = 'sin(q)'
        [events.turn]\ncrossing = 'q'\nmodulo = '2*pi'";
    let outcome = run(study, device, &[]);
    let first_turn = (-1e6f64).rem_euclid(std::f64::consts::TAU);
    let got = ["q", "height", "turn_time"].map(|name| outcome.column(name)[0]);
    assert_close(&got, &[1_000_020.0, 1_000_020f64.sin(), first_turn], 1e-4);
}

fn integer_arithmetic_delivers_f32x2() {
    let gpu = Gpu::open(&Adapter::all()[0]).unwrap();
    let failures = gpu.probe_failures(Precision::F32x2, ExactOperations::SAFEST).unwrap();
    assert!(failures.is_empty(), "{failures:?}");
}

fn what_f32_cannot_do_is_refused() {
    let study =
        "[system]\nrates = { x = 'k*x' }\n[parameters]\nk = 1\n[solver]\nuntil = 1\nprecision = 'f32'";
    for setting in ["solver.rtol=1e-9", "parameters.k=1e-50"] {
        let outcome = attempt(study, "cpu", &[setting]);
        assert!(
            outcome.status == 2 && outcome.stderr.contains("f64") && outcome.files().is_empty(),
            "{}",
            outcome.stderr
        );
    }
    assert!(
        run(study, "cpu", &["initial.x={ from = 1, to = 1.000000001, points = 3 }"])
            .stderr
            .contains("one number in f32")
    );
}
