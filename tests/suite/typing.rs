//! What people type: families, functions, `use`, pasted text, and mistakes in each.

use crate::harness::{ALL, TIGHT, among, assert_close, assert_refused, attempt, derived, flat, run};
use crate::{Suite, enrol};

const SPRINGS: &str = "[system]\ncoordinates = ['x[1..N]']\nparticles = [{ for = 'i in 1..N', mass = 'm[i]', position = ['x[i]'] }]
    potential = 'sum(spring(if(i > 1, x[i - 1], 0), x[i]) for i in 1..N)'
    [define]\n'spring(a, b)' = 'k*(b - a)^2/2'
    [parameters]\nN = 3\nk = 2\n'm[1..N]' = [1, 2, 4]
    [initial]\n'x[i in 1..N]' = 'i^2'\n\"x[1..N]'\" = 1\nx2_dot = 5\n[solver]\nuntil = 1\n";

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, plain, families_are_written_out, pasted_forms_mean_the_same, a_study_builds_on_another);
    enrol!(suite, plain, mistakes_point_inside, limits_refuse_at_once, bodies_are_checked);
    enrol!(suite, on ALL, inverse_hyperbolic_functions_keep_their_digits, sinc_and_its_like_are_smooth_at_zero);
    enrol!(suite, plain, a_studys_own_names_come_first, subs_differentiates_by_an_argument);
}

fn families_are_written_out() {
    let document = derived(SPRINGS, &[]);
    assert_eq!(document["coordinates"], serde_json::json!(["x1", "x2", "x3"]));
    assert_close(&flat(&document["at_start"]["accelerations"]), &[4.0, 2.0, -2.5], 1e-14);
    assert_close(&flat(&document["at_start"]["momenta"]), &[1.0, 10.0, 4.0], 0.0);
    let flags = ["--set", "parameters.N=4", "--set", "parameters.m[1..N]=1", "--set", "parameters.m4=7"];
    assert_close(
        &flat(&derived(SPRINGS, &flags)["at_start"]["accelerations"]),
        &[4.0, 4.0, 4.0, -2.0],
        1e-14,
    );
    let rods = derived(
        SPRINGS,
        &[
            "--set",
            "system.constraints=x[i + 1] - x[i] = 2*i + 1 for i in 1..N - 1",
            "--set",
            "initial.x2_dot=1",
        ],
    );
    assert_close(&flat(&rods["at_start"]["accelerations"]), &[-2.0 / 7.0; 3], 1e-14);
    assert!(!run(SPRINGS, "cpu", &[]).stderr.contains("warning"));
}

fn pasted_forms_mean_the_same() {
    // At the start θ₁ = 0.5, its velocity is 2 and its acceleration -0.5.
    let forms = [
        ("θ₁(t).diff(t) + sp.Derivative(θ₁(t), t)", 4.0),
        ("diff(θ₁, t, 2) + diff(θ₁, t, t) + θ₁_ddot + θ₁″", -2.0),
        ("sin²(θ₁) + cos(θ₁)^{2}", 1.0),
        ("θ₁'(t) + 1_000*sin(30 degrees)/500", 3.0),
        ("[e + 1]*sp.Rational(1, 2)", 2.0),
        ("log(np.e) + np.power(2, 3) + √(16) + log10(100)", 15.0),
        ("sec(θ₁)^2 - 1/cot(θ₁)^2 + np.deg2rad(180)/π", 2.0),
        ("product(i + j for i in 1..2, j in i..2) + sum(i for i in 1..0)", 24.0),
        ("sech(θ₁)^2 + 1/coth(θ₁)^2 + csch(θ₁)*sinh(θ₁) + np.arcsinh(sinh(θ₁))", 2.5),
        ("sin(acsc(2)) + cos(asec(2)) + cosh(asech(θ₁)) + sinh(acsch(θ₁)) + tanh(acoth(2))", 5.5),
        ("acot(2*θ₁)/pi + 10*acot(-2*θ₁)/pi + 100*acot(θ₁ - 0.5)/pi", 47.75),
        ("pi*np.sinc(θ₁) + numpy.sinc(1) + sp.sinc(θ₁)/sin(θ₁) + sinc(0)", 5.0),
        ("Heaviside(θ₁) + 2*heaviside(-θ₁) + 4*heaviside(0)", 3.0),
        ("drive(2*t + 3) + (drive(t)*θ₁)' + gate(θ₁ > 0)", 9.0 + 7.0),
    ];
    let measures: String =
        forms.iter().zip(0..).map(|((text, _), k)| format!("m{k} = \"{text}\"\n")).collect();
    let study = format!(
        "[system]\ncoordinates = ['θ₁']\nlagrangian = \"θ₁'^2/2 - θ₁^2/2\"\n[define]\n'drive(t)' = 't^2'\n'gate(on)' = 'if(on, 7, 8)'
        [parameters]\ne = 3\n[initial]\n'θ₁' = 0.5\n'θ₁_dot' = 2\n[measure]\n{measures}{TIGHT}0"
    );
    let outcome = run(&study, "cpu", &[]);
    let got: Vec<f64> = (0..forms.len()).map(|k| outcome.column(&format!("m{k}"))[0]).collect();
    assert_close(&got, &forms.map(|(_, value)| value), 1e-13);
}

/// Each of the `terms` at each of the `values` of `x`, which moves at unit speed.
fn tabulated(device: &str, precision: &str, values: &[f64], terms: &[&str]) -> Vec<Vec<f64>> {
    let mut study = format!(
        "[system]\ncoordinates = ['x']\nkinetic = \"x'^2\"\n[initial]\nx = {{ values = {values:?} }}\nx_dot = 1
        [solver]\nmethod = 'rk4'\ndt = 1\nuntil = 0\nprecision = '{precision}'\n[measure]\n"
    );
    for (k, term) in terms.iter().enumerate() {
        study += &format!("m{k} = \"{term}\"\n");
    }
    let outcome = run(&study, device, &[]);
    (0..terms.len()).map(|k| outcome.column(&format!("m{k}"))).collect()
}

fn inverse_hyperbolic_functions_keep_their_digits(device: &str) {
    type Formula = fn(f64) -> f64;
    // Each value is exact in f32.
    let tiny = 2f64.powi(-60);
    let huge = 2f64.powi(100);
    let gap = 2f64.powi(-22);
    let cases: [(&str, &[f64], Formula, Formula); 3] = [
        ("asinh", &[-huge, -2e9, -5e8, -3.0, -tiny, 0.25, 0.375, huge], libm::asinh, |x| {
            x.hypot(1.0).recip()
        }),
        ("acosh", &[1.0 + gap, 1.0625, 1.125, 3.0, 5e8, 2e9, huge], libm::acosh, |x| {
            (x * x - 1.0).sqrt().recip()
        }),
        ("atanh", &[gap - 1.0, -0.5, -tiny, 0.125, 0.25, 1.0 - gap], libm::atanh, |x| (1.0 - x * x).recip()),
    ];
    for (precision, tolerance) in [("f32", 1e-6), ("f64", 1e-14)] {
        for (name, values, function, slope) in cases {
            let found =
                tabulated(device, precision, values, &[&format!("{name}(x)"), &format!("{name}(x)'")]);
            for (k, &x) in values.iter().enumerate() {
                assert_close(&[found[0][k] / function(x), found[1][k] / slope(x)], &[1.0, 1.0], tolerance);
            }
        }
    }
    let outside = tabulated(device, "f64", &[-2e9, -2.0, -1.0001], &["acosh(x)", "atanh(x)", "acosh(-1/x)"]);
    assert!(outside.concat().iter().all(|value| value.is_nan()), "{outside:?}");
}

fn sinc_and_its_like_are_smooth_at_zero(device: &str) {
    let terms = ["sinc(x)", "sinc(x)'", "asinh(x)/x", "(x - asinh(x))/x^3", "(atanh(x) - x)/x^3"];
    let found = tabulated(device, "f64", &[0.0, -1e-9, 0.5, 0.75], &terms);
    for (k, x) in [0.0, -1e-9].into_iter().enumerate() {
        let values: Vec<f64> = found.iter().map(|column| column[k]).collect();
        assert_close(&values, &[1.0, -x / 3.0, 1.0, 1.0 / 6.0, 1.0 / 3.0], 1e-14);
    }
    for (k, x) in [(2, 0.5f64), (3, 0.75)] {
        let values: Vec<f64> = found.iter().map(|column| column[k]).collect();
        let sinc = x.sin() / x;
        let cube = x.powi(3);
        let expected =
            [sinc, (x.cos() - sinc) / x, x.asinh() / x, (x - x.asinh()) / cube, (x.atanh() - x) / cube];
        assert_close(&values, &expected, 1e-13);
    }
}

fn a_studys_own_names_come_first() {
    let study = format!(
        "[system]\nrates = {{ acosh = 0 }}\n[parameters]\nsech = 2\n[define]\n'sinc(u)' = '3*u'\n'asinh(u, v)' = 'u - v'
        heaviside = 5\n[initial]\nacosh = 7\n[measure]\nm = 'sech + sinc(1) + np.sinc(1) + asinh(4, 3) + heaviside(t) + acosh(t)'{TIGHT}0"
    );
    assert_eq!(run(&study, "cpu", &[]).column("m"), [21.0]);
}

fn subs_differentiates_by_an_argument() {
    let terms =
        ["Subs(diff(u^4*x, u, 2), u, x + 1)", "Subs(diff(u^3, u), u, x)'", "Subs(diff(sinc(u), u, u), u, 0)"];
    assert_close(&tabulated("cpu", "f64", &[2.0], &terms).concat(), &[216.0, 12.0, -1.0 / 3.0], 1e-14);
    for (term, words) in [
        ("diff(x^2, 2*x)", "differentiates by a component of the state"),
        ("Subs(x^2, x, 1)", "a name that the study does not use"),
        ("Subs(diff(u*t, u, t, t), u, 1)", "by one variable"),
    ] {
        let study = format!("[system]\nrates = {{ x = '{term}' }}{TIGHT}1");
        assert_refused(&attempt(&study, "cpu", &[]), words);
    }
}

fn a_study_builds_on_another() {
    let base =
        "[system]\ncoordinates = ['x', 'y']\nkinetic = \"m*(x'^2 + y'^2)/2\"\nforces = { x = 'F', y = 1 }
        [define]\nF = 'k'\n[parameters]\nm = 2\nk = { values = [1, 2] }\nspare = 1\n[initial]\nx = 9";
    let middle = "[system]\nuse = 'base.toml'\nforces.y = 6\n[parameters]\nm = 3";
    let attempt = |study: &str, flags: &[&str]| {
        let study = format!("[system]\nuse = 'parts/middle.toml'\n{study}{TIGHT}2");
        let files = [("study.toml", &*study), ("parts/middle.toml", middle), ("parts/base.toml", base)];
        among(&files, &[&["run", "study.toml", "--device", "cpu", "-o", "out.csv"], flags].concat())
    };
    let outcome = attempt("[parameters]\nk = { from = 3, to = 6, points = 2 }", &[]);
    assert_close(&[outcome.column("x"), outcome.column("y")].concat(), &[2.0, 4.0, 4.0, 4.0], 1e-10);
    assert!(!outcome.stderr.contains("warning"));
    assert_close(&attempt("", &["--set", "parameters.k=9"]).column("x"), &[6.0], 1e-10);
    assert_refused(&attempt("", &[]), "base.toml:9:1: `k` varies");
    assert_refused(&attempt("", &["--set", "system.use=pendulm"]), "did you mean `pendulum`?");
    let circle = among(&[("study.toml", "[system]\nuse = './study.toml'")], &["derive", "study.toml"]);
    assert_refused(&circle, "in a circle");
}

fn mistakes_point_inside() {
    for (old, new, words) in [
        ("k*(b - a)", "k*(b - aa)", "study.toml:6:26: define.spring(a, b): unknown name `aa`"),
        ("k*(b - a)^2/2", "spring(b, a)", "circle: spring needs spring"),
        ("x[i - 1], 0), x[i])", "x[i - 1], 0))", "`spring` takes 2 arguments, not 1"),
        ("sum(spring", "sum(sprng", "did you mean `spring`?"),
        ("['x[i]']", "['x[i + 1]']", "unknown name `x4`: did you mean `x1`? (for i = 3)"),
        ("['x[i]']", "['x[i/2]']", "expected a whole number, but this is 0.5"),
        ("N = 3", "N = { values = [2, 3] }", "cannot use a varied input"),
        ("[1, 2, 4]", "[1, 2]", "a value for each of 3 members"),
        ("[1, 2, 4]", "[1, -2, 4]", "a mass cannot be negative, but this is -2 (for i = 2)"),
        ("for = 'i in 1..N'", "for = 'i in N'", "expected a range"),
        ("k = 2", "k = '90/2 deg'", "add the brackets"),
        ("k = 2", "k = \"x1^2'\"", "a prime after a number"),
        ("k = 2", "k = 'sin^2(1)'", "sin(x)^2"),
        ("k = 2", "k = 'k = 2'", "only the right side"),
        ("k = 2", "k = 2\nx2 = 1", "`x2` is declared twice"),
        ("k = 2", "k = 2\nspring = 1", "`spring` is declared twice"),
        ("k*(b - a)^2/2", "x1_ddot", "for measures, events and saved columns"),
    ] {
        assert_refused(&attempt(&SPRINGS.replace(old, new), "cpu", &[]), words);
    }
}

fn limits_refuse_at_once() {
    let doubling: String = (1..60).map(|k| format!("'f{k}(a)' = 'f{0}(a) + f{0}(a + 1)'\n", k - 1)).collect();
    let nesting: String = (1..2000).map(|k| format!("'h{k}(a)' = 'h{}(a)'\n", k - 1)).collect();
    let study =
        SPRINGS.replace("[define]", &format!("[define]\n'f0(a)' = 'a'\n'h0(a)' = 'a'\n{doubling}{nesting}"));
    for (setting, words) in [
        ("parameters.N=1e12", "more than 10000 values"),
        ("system.potential=sum(i*j for i in 1..9000, j in 1..9000)", "more than 10000 values"),
        ("system.potential=f59(x1)", "more than 2000000 terms"),
        ("system.potential=h1999(x1)", "nested more than 640 deep"),
        ("system.coordinates=x[1..501]", "the most is 1000"),
    ] {
        assert_refused(&attempt(&study, "cpu", &[setting]), words);
    }
}

fn bodies_are_checked() {
    let study = |body: &str| {
        format!(
            "[system]\ncoordinates = ['a']\nbodies = [{{ {body} }}]
        [parameters]\nI = {{ values = [-1, 1] }}\n[solver]\nuntil = 1"
        )
    };
    for (body, words) in [
        ("angle = 'a', inertia = -1", "a moment of inertia cannot be negative"),
        ("angle = 'a', inertia = 0", "`a` has no inertia"),
        ("angle = 'a', rotation = [], inertia = 1", "exactly one of angle, rotation, quaternion"),
        ("angle = 'a', inertia = 1, mass = 1", "`position` is missing"),
        ("rotation = ['z', 'a'], inertia = [1, 1, 1]", "an axis and an angle"),
        ("rotation = [['z', 'a']], inertia = 1", "three principal moments"),
        ("rotation = [['z', 'a']], inertia = [[2, 1, 0], [0, 2, 0], [0, 0, 2]]", "symmetric"),
        ("angle = 'a', inertia = 1, start_spin = [0, 0, 1]", "goes with `quaternion`"),
    ] {
        assert_refused(&attempt(&study(body), "cpu", &[]), words);
    }
    let outcome = run(&study("rotation = [['z', 'a']], inertia = ['I', 1, 5]"), "cpu", &[]);
    assert_eq!(outcome.statuses(), ["infeasible", "finished"]);
    assert!(
        outcome.stderr.contains("exceeds the sum") && outcome.stderr.contains("inertia[1] is -1"),
        "{}",
        outcome.stderr
    );
}
