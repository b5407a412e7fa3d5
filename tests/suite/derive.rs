//! `derive`: its three notations, and small motions against textbook frequencies.

use std::process::Command;

use lagrangia::internals::{BUNDLED, Precision, Study, lower};
use serde_json::Value;

use crate::harness::{assert_close, assert_refused, derived, flat, lagrangia, run, shrunk};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, plain, a_sweep_says_which_point_is_linearized);
    enrol!(
        suite,
        plain,
        it_reads_like_the_textbook,
        printed_equations_read_back,
        normal_modes,
        stability_verdicts
    );
    enrol!(suite, plain, smoothed_steps_conserve_nothing, operation_counts_stay_under_their_ceilings);
    let has_latex = std::env::var_os("LAGRANGIA_REQUIRE_LATEX").is_some()
        || Command::new("pdflatex").arg("-version").output().is_ok();
    suite.add_if("derive::the_latex_compiles".to_owned(), has_latex, the_latex_compiles);
}

fn bundled(name: &str) -> &'static str {
    BUNDLED.iter().find(|(known, _)| *known == name).unwrap().1
}

fn it_reads_like_the_textbook() {
    for (name, line) in [
        ("pendulum", "theta: m*l^2*theta'' + m*l*g*sin(theta) = 0"),
        ("pendulum", "T = 1/2*m*l^2*theta'^2\n"),
        (
            "double-pendulum",
            "(m1 + m2)*l1^2*theta1'' + m2*l1*l2*theta2''*cos(theta1 - theta2) + m2*l1*l2*theta2'^2*sin(theta1 - theta2)",
        ),
        ("two-link-arm", "M[1,1] = m2*l2^2 + (m1 + m2)*l1^2 + 2*m2*l1*l2*cos(elbow)\n"),
        (
            "two-link-arm",
            "(m2*l2^2 + m2*l1*l2*cos(elbow))*shoulder'' + m2*l2^2*elbow'' + m2*l1*l2*shoulder'^2*sin(elbow)",
        ),
        ("spinning-hoop", "T0 = 1/2*m*R^2*w^2*sin(theta)^2\n"),
        ("heavy-top", "Cyclic coordinates: phi, psi\n"),
        ("cartesian-pendulum", "Degrees of freedom: 1\n"),
        ("shaken-pivot", "Energy is not conserved\n"),
    ] {
        let text = lagrangia("", &["derive", name]).stdout;
        assert!(text.contains(line) && !text.contains("Intermediates"), "{line}\n{text}");
    }
    let latex = lagrangia("", &["derive", "pendulum", "--format", "latex"]).stdout;
    assert!(latex.contains(r"m l^{2} \ddot{\theta} + m l g \sin(\theta) = 0"), "{latex}");
}

/// Pasted into the study as a measure, the two sides of each equation are equal along the motion.
fn printed_equations_read_back() {
    for name in ["shaken-pivot", "heavy-top", "cart-pole", "chain", "cartesian-pendulum"] {
        let document = derived(bundled(name), &[]);
        let named = document["intermediates"].as_object().unwrap().iter();
        let mut settings: Vec<String> = named.map(|(name, text)| format!("define.{name}={text}")).collect();
        let gap = |equation: &Value| format!("abs({}))", equation.as_str().unwrap().replace(" = ", " - ("));
        let gaps: Vec<String> = document["equations"].as_array().unwrap().iter().map(gap).collect();
        settings.push(format!("measure.error={}", gaps.join(" + ").replace("lambda1", "multiplier(1)")));
        settings.extend(["solver.until=0.1", "solver.precision=f64"].map(String::from));
        let errors = run(
            &shrunk(bundled(name)),
            "reference",
            &settings.iter().map(String::as_str).collect::<Vec<_>>(),
        )
        .column("error");
        assert_close(&errors, &vec![0.0; errors.len()], 1e-10);
    }
}

fn the_latex_compiles() {
    let awkward = "[system]\ncoordinates = ['θ_1', 'x__y', 'é', '角', '_']
        rates = { lambda_max = 'if(é > 0 and not _ < 1, 1e-9, abs(角))^2' }
        kinetic = \"(θ_1'^2 + x__y'^2 + é'^2 + 角'^2 + _'^2)/2\"
        potential = 'sqrt(2 + sin(θ_1)^2)^é/floor(3.5 + x__y)^2 + atan2(_, 2)^3*min(角, 1)'\n[solver]\nuntil = 1";
    for (name, text) in BUNDLED.iter().copied().chain([("awkward", awkward)]) {
        let linearize = ["triple-pendulum", "heavy-top"].contains(&name).then_some("--linearize");
        let flags: Vec<&str> =
            ["derive", "study.toml", "--format", "latex"].into_iter().chain(linearize).collect();
        let outcome = lagrangia(text, &flags);
        assert_eq!(outcome.status, 0, "{name}: {}", outcome.stderr);
        std::fs::write(outcome.folder.path().join("out.tex"), &outcome.stdout).unwrap();
        let mut latex = Command::new("pdflatex");
        latex
            .args(["-interaction=nonstopmode", "-halt-on-error", "out.tex"])
            .current_dir(outcome.folder.path());
        let done = latex.output().unwrap();
        assert!(done.status.success(), "{name}: {}", String::from_utf8_lossy(&done.stdout));
    }
}

fn linearized(study: &str, settings: &[&str]) -> Value {
    let flags: Vec<&str> =
        settings.iter().flat_map(|setting| ["--set", setting]).chain(["--linearize"]).collect();
    derived(study, &flags)["linearization"].clone()
}

fn each(found: &Value, key: &str) -> Vec<f64> {
    found["modes"].as_array().unwrap().iter().flat_map(|mode| flat(&mode[key])).collect()
}

fn a_sweep_says_which_point_is_linearized() {
    let study = "[system]\ncoordinates = ['x']\nlagrangian = \"x'^2/2 - k*x^2/2\"
        [parameters]\nk = { values = [6.25, 1, 4] }\n[solver]\nuntil = 1";
    let found = linearized(study, &[]);
    assert_close(&[flat(&found["inputs"]["k"]), each(&found, "frequency")].concat(), &[6.25, 2.5], 1e-12);
    for format in ["text", "latex", "markdown"] {
        let arguments = ["derive", "study.toml", "--linearize", "--format", format];
        let printed = lagrangia(study, &arguments).ok().stdout;
        assert!(printed.contains("first trajectory of 3, with k = 6.25"), "{printed}");
    }
}

fn normal_modes() {
    let g = 9.81f64;
    let root = 2f64.sqrt();
    let double = linearized(bundled("double-pendulum"), &["initial.theta1=1.4", "initial.theta2=-0.3"]);
    assert_close(&flat(&double["equilibrium"]), &[0.0; 4], 1e-12);
    assert_close(&each(&double, "frequency"), &[(g * (2.0 - root)).sqrt(), (g * (2.0 + root)).sqrt()], 1e-10);
    assert_close(&each(&double, "shape"), &[1.0 / root, 1.0, -1.0 / root, 1.0], 1e-10);

    let hoop = linearized(bundled("spinning-hoop"), &[]);
    let cos = g / (0.3 * 64.0);
    assert_close(
        &[flat(&hoop["equilibrium"])[0], each(&hoop, "frequency")[0]],
        &[cos.acos(), 8.0 * cos.acos().sin()],
        1e-10,
    );
    assert_close(&each(&linearized(bundled("cartesian-pendulum"), &[]), "frequency"), &[g.sqrt()], 1e-10);

    // At its starting angular momentum, an orbit under 1/r^n wobbles about the circle at sqrt(3 - n) times its rate.
    let orbit = linearized(bundled("polar-particle"), &["parameters.n=2.5"]);
    let radius = 0.64f64.powi(2);
    assert_close(
        &[flat(&orbit["equilibrium"])[0], each(&orbit, "frequency")[0]],
        &[radius, 0.5f64.sqrt() * 0.8 / radius.powi(2)],
        1e-9,
    );

    let satellite = ["parameters.k=3.986e14", "parameters.n=2", "initial.r=7e6", "initial.phi_dot=1.08e-3"];
    let orbit = linearized(bundled("polar-particle"), &satellite);
    let radius = (49e12f64 * 1.08e-3).powi(2) / 3.986e14;
    let expected = [radius, (3.986e14 / radius.powi(3)).sqrt()];
    assert_close(
        &[flat(&orbit["equilibrium"])[0] / expected[0], each(&orbit, "frequency")[0] / expected[1]],
        &[1.0; 2],
        1e-9,
    );

    let isotropic = "[system]\ncoordinates = ['x', 'y']\nlagrangian = \"x'^2 + y'^2 - 4*(x^2 + y^2)\"\n[solver]\nuntil = 1";
    let repeated = linearized(isotropic, &[]);
    let shapes = each(&repeated, "shape");
    assert_close(&each(&repeated, "frequency"), &[2.0, 2.0], 1e-10);
    assert!((shapes[0] * shapes[3] - shapes[1] * shapes[2]).abs() > 0.5, "{shapes:?}");
}

fn stability_verdicts() {
    let pendulum = bundled("pendulum");
    assert_eq!(linearized(pendulum, &[])["stability"], "neutral");
    let inverted = linearized(pendulum, &["initial.theta=1.7"]);
    assert_eq!(inverted["stability"], "unstable");
    assert_close(&each(&inverted, "growth"), &[9.81f64.sqrt(), -9.81f64.sqrt()], 1e-10);
    let damped = linearized(pendulum, &["system.dissipation=theta'^2/2"]);
    assert_eq!(damped["stability"], "asymptotic");
    assert_close(
        &[each(&damped, "growth"), each(&damped, "frequency")].concat(),
        &[-0.5, 9.56f64.sqrt()],
        1e-10,
    );
    assert_eq!(
        linearized(pendulum, &["parameters.g=0", "system.potential=theta^4"])["stability"],
        "undecided"
    );
    assert_refused(&lagrangia("", &["derive", "shaken-pivot", "--linearize"]), "depend on t");
    assert_refused(&lagrangia("", &["derive", "bouncing-ball", "--linearize"]), "no equilibrium");
}

fn smoothed_steps_conserve_nothing() {
    for (potential, cyclic, conserves) in [
        ("(2 + tanh(100*(t - 5)))*x^2", 0, false),
        ("tanh(x - 500)", 0, true),
        ("sqrt(x^2) - x", 0, true),
        ("t", 1, false),
    ] {
        let document = derived(
            &format!(
                "[system]\ncoordinates = ['x']\nlagrangian = \"x'^2 - ({potential})\"\n[solver]\nuntil = 1"
            ),
            &[],
        );
        assert!(
            document["cyclic"].as_array().unwrap().len() == cyclic
                && document["conserves_energy"] == conserves,
            "{potential}"
        );
    }
}

/// The most operations in each bundled study's accelerations, in f32. Sines and cosines count in full.
const MAX_OPERATIONS: &[(&str, usize)] = &[
    ("mass-spring", 2),
    ("pendulum", 18),
    ("double-pendulum", 51),
    ("two-link-arm", 59),
    ("lorenz", 7),
    ("duffing-hysteresis", 24),
    ("standard-map", 56),
    ("oregonator", 11),
    ("fput", 306),
    ("kramers", 6),
    ("stochastic-resonance", 25),
    ("stick-slip", 37),
    ("grazing", 32),
    ("limp-arm", 142),
    ("bouncing-ball", 0),
    ("polar-particle", 144),
    ("spherical-pendulum", 28),
    ("bead-on-wire", 30),
    ("spinning-hoop", 19),
    ("shaken-pivot", 37),
    ("elastic-pendulum", 30),
    ("triple-pendulum", 100),
    ("chain", 990),
    ("heavy-top", 44),
    ("tumbling-body", 213),
    ("cart-pole", 38),
    ("cartesian-pendulum", 17),
    ("six-joint-arm", 1160),
    ("seven-joint-arm", 1239),
    ("pid-arm", 320),
    ("capsize", 23),
    ("scara", 61),
    ("acrobot", 66),
    ("lyapunov-map", 79),
    ("butterfly", 130),
    ("poincare", 51),
    ("henon-heiles", 32),
    ("driven-pendulum", 38),
    ("pendulum-doublings", 38),
    ("lorenz-orbits", 7),
    ("magnetic-pendulum", 46),
    ("coexisting-attractors", 30),
    ("kapitza", 42),
    ("arm-sensitivity", 1153),
    ("flip-zooms", 51),
    ("four-energies", 21),
    ("doubling-exponent", 41),
    ("doubling-spectra", 38),
    ("kapitza-theory", 45),
    ("arm-error", 127),
    ("lorenz-cloud", 7),
];

/// A slower right-hand side shows here without a stopwatch. A faster one passes, and may lower its ceiling.
fn operation_counts_stay_under_their_ceilings() {
    let mut over = Vec::new();
    for (name, _) in BUNDLED {
        let Some(&(_, ceiling)) = MAX_OPERATIONS.iter().find(|(listed, _)| listed == name) else {
            panic!("{name} needs an entry in MAX_OPERATIONS")
        };
        let problem = Study::load(name.as_ref(), &[]).unwrap().problem;
        let kernel =
            lower(&problem, if problem.is_map() { Precision::F64 } else { Precision::F32 }).unwrap().kernel;
        let function = kernel.functions.iter().find(|function| function.name == "accelerations").unwrap();
        let count = kernel.size(&function.body);
        if count > ceiling {
            over.push(format!("{name} takes {count} operations, and its ceiling is {ceiling}"));
        }
        assert!(count > 0 || ceiling == 0, "nothing was counted for {name}");
    }
    assert!(over.is_empty(), "{over:#?}");
}
