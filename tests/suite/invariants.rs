//! What mechanics promises of any system, tried on random ones.

use fastrand::Rng;

use crate::harness::{TIGHT, assert_close, derived, flat, run};
use crate::{Suite, enrol};

const SYSTEMS: u64 = 12;

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, plain, matrices_have_their_structure, coordinates_and_gauge_change_no_motion);
}

/// A smooth function of a, b and c.
fn smooth(random: &mut Rng) -> String {
    let mut term = || {
        let [x, y] = [(); 2].map(|()| ["a", "b", "c"][random.usize(..3)]);
        let form =
            ["sin(X)", "cos(X + Y)", "X*sin(Y)", "cos(X)*cos(Y)", "X*Y", "atan(X - 2*Y)"][random.usize(..6)];
        format!("{:.2}*{}", 0.1 + 0.4 * random.f64(), form.replace('X', x).replace('Y', y))
    };
    format!("{} - {}", term(), term())
}

/// Three particles and a body, placed by a, b and c.
fn masses(random: &mut Rng) -> String {
    let particles = ["a", "b", "c"].map(|q| {
        format!(
            "{{ mass = {}, position = ['{q}', '{}', '{}'] }}",
            random.u8(1..4),
            smooth(random),
            smooth(random)
        )
    });
    let [x, y, z, turn, tilt] = [(); 5].map(|()| smooth(random));
    format!(
        "gravity = [0, 0, -3]\nparticles = [{}]\npotential = '{}'
        bodies = [{{ mass = 1, position = ['{x}', '{y}', '{z}'], inertia = [1, 2, 2.5], rotation = [['z', '{turn}'], ['y', '{tilt}']] }}]\n",
        particles.join(", "),
        smooth(random)
    )
}

fn start(names: [&str; 3], y: &[f64]) -> String {
    let lines: String =
        (0..3).map(|i| format!("{0} = {1}\n{0}_dot = {2}\n", names[i], y[i], y[3 + i])).collect();
    format!("[initial]\n{lines}")
}

fn matrices_have_their_structure() {
    for seed in 0..SYSTEMS {
        let mut random = Rng::with_seed(seed);
        let system = masses(&mut random);
        let y = [(); 6].map(|()| 2.0 * random.f64() - 1.0);
        let at = |time: f64| {
            let moved: Vec<f64> = (0..6).map(|i| y[i] + if i < 3 { time * y[3 + i] } else { 0.0 }).collect();
            let start = start(["a", "b", "c"], &moved);
            derived(&format!("[system]\ncoordinates = ['a', 'b', 'c']\n{system}{start}{TIGHT}1"), &[])["at_start"].clone()
        };
        let before = at(-1e-5);
        let now = at(0.0);
        let after = at(1e-5);
        let rate = |key: &str| {
            flat(&after[key]).iter().zip(flat(&before[key])).map(|(a, b)| (a - b) / 2e-5).collect::<Vec<_>>()
        };
        let [m, c, g, a] =
            ["mass_matrix", "coriolis_matrix", "gravity", "accelerations"].map(|key| flat(&now[key]));
        let transposed = |m: &[f64]| (0..9).map(|k| m[k % 3 * 3 + k / 3]).collect::<Vec<_>>();
        let times = |m: &[f64], v: &[f64]| {
            m.chunks(3).map(|row| (0..3).map(|j| row[j] * v[j]).sum()).collect::<Vec<f64>>()
        };

        assert_close(&m, &transposed(&m), 1e-14);
        let cofactor =
            |j: usize| m[3 + (j + 1) % 3] * m[6 + (j + 2) % 3] - m[3 + (j + 2) % 3] * m[6 + (j + 1) % 3];
        assert!(
            m[8] > 0.0 && cofactor(0) > 0.0 && (0..3).map(|j| m[j] * cofactor(j)).sum::<f64>() > 0.0,
            "{m:?}"
        );
        // M' - 2C is skew exactly when M' = C + Cᵀ.
        assert_close(
            &rate("mass_matrix"),
            &c.iter().zip(transposed(&c)).map(|(a, b)| a + b).collect::<Vec<_>>(),
            1e-7,
        );
        assert_close(&rate("potential"), &times(&g, &y[3..]), 1e-7);
        assert_close(&flat(&now["momenta"]), &times(&m, &y[3..]), 1e-12);
        let inertial = times(&m, &a);
        let turning = times(&c, &y[3..]);
        assert_close(&(0..3).map(|i| inertial[i] + turning[i] + g[i]).collect::<Vec<_>>(), &[0.0; 3], 1e-11);
    }
}

fn coordinates_and_gauge_change_no_motion() {
    for seed in 0..SYSTEMS {
        let mut random = Rng::with_seed(100 + seed);
        let system = masses(&mut random);
        let y = [(); 6].map(|()| 2.0 * random.f64() - 1.0);
        let ends = |coordinates: &str, rest: &str| {
            let study = format!(
                "[system]\ncoordinates = {coordinates}\n{system}{rest}\n[measure]\nA = 'a'\nB = 'b'\nC = \"c'\"{TIGHT}1"
            );
            let outcome = run(&study, "cpu", &[]);
            ["A", "B", "C"].map(|name| outcome.column(name)[0])
        };
        let plain = ends("['a', 'b', 'c']", &start(["a", "b", "c"], &y));
        let gauge =
            format!("lagrangian = \"(cos(t)*({}))'\"\n{}", smooth(&mut random), start(["a", "b", "c"], &y));
        assert_close(&ends("['a', 'b', 'c']", &gauge), &plain, 1e-9);

        // The new coordinates move with time, too.
        let new = [
            y[0],
            y[1] - y[0].sin(),
            y[2].asinh(),
            y[3],
            y[4] - y[0].cos() * y[3],
            y[5] / y[2].hypot(1.0) - 1.0,
        ];
        let change = format!(
            "[define]\na = 'u'\nb = 'v + sin(u)'\nc = 'sinh(w + t)'\n{}",
            start(["u", "v", "w"], &new)
        );
        assert_close(&ends("['u', 'v', 'w']", &change), &plain, 1e-9);
    }
}
