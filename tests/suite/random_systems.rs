//! Seeded random mechanisms end alike on every device.

use crate::harness::{KERNELS, assert_close, run};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on KERNELS, random_systems_agree_with_the_reference);
}

/// Smooth, and with bounded values.
fn expression(random: &mut fastrand::Rng, names: &[&str], depth: u32) -> String {
    if depth == 0 {
        return format!("{:.2}*{}", random.f64() * 2.0 - 1.0, names[random.usize(..names.len())]);
    }
    let forms = [
        "sin(A + B)",
        "cos(A)*sin(B)",
        "tanh(A - B)",
        "atan(A*B)",
        "exp(-(A)^2)",
        "1/sqrt(1 + (A)^2 + (B)^2)",
        "log(2 + cos(A))",
        "sin(A)^2 + cos(B)^3",
    ];
    let form = forms[random.usize(..forms.len())];
    let [a, b] = [(); 2].map(|()| expression(random, names, depth - 1));
    form.replace('A', &a).replace('B', &b)
}

fn system(seed: u64) -> (String, &'static [&'static str]) {
    let random = &mut fastrand::Rng::with_seed(seed);
    let coordinates = &["x", "y", "z"][..random.usize(1..=3)];
    let names = [coordinates, &["t", "p"]].concat();
    let each = |form: &mut dyn FnMut(&str) -> String, between: &str| {
        coordinates.iter().map(|q| form(q)).collect::<Vec<_>>().join(between)
    };
    let kinetic = each(&mut |q| format!("{q}'^2/2 + {q}'*({})", expression(random, &names, 1)), " + ");
    let starts =
        each(&mut |q| format!("{q} = {:.2}\n{q}_dot = {:.2}", random.f64() - 0.5, random.f64() - 0.5), "\n");
    let [potential, across, up, force] = [2, 1, 2, 1].map(|depth| expression(random, &names, depth));
    let solver = [
        "method = 'rk4'\ndt = 0.005",
        "method = 'gauss4'\ndt = 0.01",
        "method = 'tsit5'",
        "method = 'dop853'",
    ][seed as usize % 4];
    let study = format!(
        "[system]\ncoordinates = {coordinates:?}\nlagrangian = \"{kinetic} - ({potential})\"\ngravity = [0, -1]\nforces = {{ x = '{force}' }}
        particles = [{{ mass = 'p', position = ['{across}', '{up}'] }}]\n[parameters]\np = {{ from = 0.5, to = 2, points = 5 }}
        [initial]\n{starts}\n[measure]\nlevel = {{ rms = 'x' }}\n[solver]\nuntil = 1.5\n{solver}"
    );
    (study, coordinates)
}

fn random_systems_agree_with_the_reference(device: &str) {
    for seed in 0..if device == "gpu" { 8 } else { 40 } {
        let (study, coordinates) = system(seed);
        let exact = run(
            &study,
            "reference",
            &["solver={ until = 1.5, method = 'dop853', precision = 'f64', rtol = 1e-12, atol = 1e-12 }"],
        );
        for (precision, tolerance) in [("f32", 1e-3), ("f64", 1e-6)] {
            let outcome = run(&study, device, &[&format!("solver.precision={precision}")]);
            for column in coordinates.iter().chain(&["x_dot", "level"]) {
                assert_close(&outcome.column(column), &exact.column(column), tolerance);
            }
        }
    }
}
