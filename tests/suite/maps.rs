//! Iterated maps against direct iteration, closed forms and published values.

use std::f64::consts::LN_2;

use crate::harness::{
    ALL, KERNELS, Outcome, assert_close, assert_refused, attempt, derived, flat, lagrangia, number, run,
};
use crate::{Suite, enrol};

const LOGISTIC: &str = "[system]\nmap = { x = 'r*x*(1 - x)' }\n[parameters]\nr = 4\n[initial]\nx = 0.3\n[solver]\nuntil = 20000\n";
const HENON: &str = "[system]\nmap = { x = '1 - a*x^2 + y', y = 'b*x' }\n[parameters]\na = 1.4\nb = 0.3\n[solver]\nuntil = 9\n";

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on ALL, whole_numbers_are_iterated_exactly, events_and_measures_count_the_stated_iterates);
    enrol!(suite, on ALL, indicators_match_closed_forms, derivatives_follow_the_iterates, noise_is_new_in_each_iteration);
    enrol!(suite, on KERNELS, false_cycles_are_avoided_or_reported);
    enrol!(suite, plain, a_singular_jacobian_gives_no_false_exponent, fixed_points_have_their_multipliers);
    enrol!(
        suite,
        plain,
        folders_replays_and_pictures_hold_the_same_iterates,
        what_belongs_to_a_flow_is_refused
    );
}

fn first(outcome: &Outcome, names: &[&str]) -> Vec<f64> {
    names.iter().map(|name| outcome.column(name)[0]).collect()
}

fn warnings(outcome: &Outcome) -> String {
    outcome.summary()["warnings"].to_string()
}

fn whole_numbers_are_iterated_exactly(device: &str) {
    // Collatz's map takes 111 steps from 27 to 1, and peaks at 9232. The others are a swap, a count and a clock.
    let study = "[system.map]\nn = 'if(mod(n, 2) < 1, n/2, 3*n + 1)'\na = 'b'\nb = 'a'\nq = 'floor(49*(t + 1)/49)'\nc = 'c + (mod(t, 3) < 1)'
        [initial]\nn = 27\na = 1e20\nb = 1\n[solver]\nuntil = 1000\n[events.one]\nwhen = 'n < 2'\nstop = true\n[measure]\npeak = { max = 'n' }";
    let outcome = run(study, device, &[]);
    assert_eq!(
        first(&outcome, &["t", "steps", "peak", "a", "b", "q", "c"]),
        [111.0, 111.0, 9232.0, 1.0, 1e20, 111.0, 37.0]
    );
    assert_eq!(outcome.summary()["check"]["agrees"], true);

    let ring = "[system.map]\n'x[i in 1..4]' = 'x[mod(i, 4) + 1]'\n[initial]\n'x[i in 1..4]' = 'i'\n[solver]\nstart = 5\nuntil = 10";
    assert_eq!(first(&run(ring, device, &[]), &["x1", "x2", "x3", "x4"]), [2.0, 3.0, 4.0, 1.0]);

    let blown = attempt("[system]\nmap = { x = 'x^2' }\n[initial]\nx = 2\n[solver]\nuntil = 50", device, &[]);
    assert_eq!(
        (blown.statuses(), first(&blown, &["t", "x"])),
        (vec!["diverged".to_owned()], vec![9.0, 2f64.powi(512)])
    );
}

fn events_and_measures_count_the_stated_iterates(device: &str) {
    // From t = 0, x is 0 1 2 3 4, is reset to 0 at t = 4, and goes on 1 2 3 4 (0) 1 2.
    let study = "[system]\nmap = { x = 'x + 1' }\n[parameters]\nn = { values = [10, 0] }\n[solver]\nuntil = 'n'\n[output]\nsave_every = 2
        [events.up]\ncrossing = 'x - 2'\ndirection = 'up'\n[events.turns]\ncrossing = 't - 0.5'\nmodulo = 3
        [events.reset]\nwhen = 'x > 3'\nset = { x = 0 }\nrecord = 5\n[events.low]\nwhen = 'x < 2'\nafter = 1
        [events.third]\nevery = 3\nafter = 3\nif = 'x > 1'
        [measure]\nsum = { integral = 'x' }\nmean = { mean = 'x', after = 6.5 }\nrms = { rms = 'x' }\ntop = { max = 'x' }\nleast = { min = 'x', after = 9 }";
    let outcome = run(study, device, &[]);
    let counts = [
        "up_count",
        "up_time",
        "turns_count",
        "reset_count",
        "low_count",
        "low_time",
        "third_count",
        "third_time",
    ];
    assert_eq!(first(&outcome, &counts), [2.0, 3.0, 4.0, 2.0, 3.0, 1.0, 1.0, 6.0]);
    let measures = first(&outcome, &["x", "sum", "mean", "rms", "top", "least"]);
    assert_close(&measures, &[2.0, 13.0, 4.0 / 3.0, 2.9f64.sqrt(), 4.0, 1.0], 1e-14);
    assert_eq!(outcome.numbers("out.paths.csv", "x"), [0.0, 2.0, 4.0, 2.0, 4.0, 2.0, 0.0]);
    assert_eq!(outcome.numbers("out.reset.csv", "t"), [4.0, 8.0]);
    assert_eq!(outcome.statuses(), ["finished"; 2]);
}

fn indicators_match_closed_forms(device: &str) {
    let cat = "[system]\nmap = { x = 'mod(2*x + y, 1)', y = 'mod(x + y, 1)' }\n[initial]\nx = 0.1234\ny = 0.4321\n[solver]\nuntil = 140
        [chaos]\nlyapunov = 'all'\nftle = true\nfloquet = true\nmegno = true\nsali = true\nafter = 40";
    let outcome = run(cat, device, &[]);
    let exponent = ((3.0 + 5f64.sqrt()) / 2.0).ln();
    // With a steady exponent, MEGNO at iterate n is (n + 1) times it.
    let expected = [exponent, -exponent, exponent, exponent * 103.0 / 2.0, 0.0];
    assert_close(&first(&outcome, &["lyapunov_1", "lyapunov_2", "ftle", "megno", "sali"]), &expected, 1e-9);
    assert_close(&[outcome.column("floquet_radius")[0].ln()], &[100.0 * exponent], 1e-9);

    let steep = "[system]\nmap = { x = '1e9*x', y = '1e-12*y' }\n[solver]\nuntil = 500\n[chaos]\nlyapunov = 'all'\nafter = 10";
    let outcome = run(steep, device, &["system.map.x='1e-3*x'"]);
    assert_close(&first(&outcome, &["lyapunov_1", "lyapunov_2"]), &[1e-3f64.ln(), 1e-12f64.ln()], 1e-7);
    assert_close(&run(steep, device, &["chaos.lyapunov=1"]).column("lyapunov_1"), &[1e9f64.ln()], 1e-9);

    let twin =
        run("[system]\nmap = { x = '3*x' }\n[solver]\nuntil = 10\n[chaos]\ntwin = { x = 1e-6 }", device, &[]);
    assert_close(&twin.column("separation"), &[0.059049], 1e-15);
}

fn a_singular_jacobian_gives_no_false_exponent() {
    let study = format!("{LOGISTIC}[chaos]\nlyapunov = true");
    // Rounding may leave the orbit a digit off its superstable point, with a slope of 2e-16.
    let exponent = run(&study, "cpu", &["parameters.r=2"]).column("lyapunov_1")[0];
    assert!(exponent.is_nan() || exponent < -30.0);
    let outcome = run(&study, "cpu", &["parameters.r=2", "initial.x=0.5"]);
    assert!(outcome.column("lyapunov_1")[0].is_nan() && warnings(&outcome).contains("minus infinity"));
    // A start on the critical point is forgotten with the transient. The multiplier at r = 2.8 is 2 - r.
    let outcome = run(&study, "cpu", &["parameters.r=2.8", "initial.x=0.5", "chaos.after=500"]);
    assert_close(&outcome.column("lyapunov_1"), &[0.8f64.ln()], 1e-12);

    let flat = "[system]\nmap = { x = '0.3*x + 0.1*y', y = '0.7*(0.3*x + 0.1*y)' }\n[solver]\nuntil = 99\n[chaos]\nlyapunov = 2\nafter = 9";
    let exponents = first(&run(flat, "cpu", &[]), &["lyapunov_1", "lyapunov_2"]);
    assert!((exponents[0] - 0.37f64.ln()).abs() < 1e-12 && exponents[1].is_nan(), "{exponents:?}");
}

fn derivatives_follow_the_iterates(device: &str) {
    // x = a^t, but that it is divided by 8 at t = 4.
    let study = "[system]\nmap = { x = 'a*x' }\n[parameters]\na = 2\nn = 6\n[initial]\nx = 1\n[solver]\nuntil = 'n'
        [events.cut]\nwhen = 'x > 10 and t < 5'\nset = { x = 'x/8' }\n[measure]\ntop = { max = 'x' }\nmean = { mean = 'x', after = 3.5 }
        [sensitivity]\nderivatives = ['a', 'x_start']";
    let outcome = run(study, device, &[]);
    let columns = ["x", "d_x_d_a", "d_x_d_x_start", "d_top_d_a", "d_mean_d_a"];
    assert_close(&first(&outcome, &columns), &[8.0, 24.0, 8.0, 32.0, 7.0], 1e-13);
    assert_refused(&attempt(study, device, &["sensitivity.derivatives=['n']"]), "counts a map's iterations");
}

fn noise_is_new_in_each_iteration(device: &str) {
    // An autoregression has the variance 1/(1 - 0.6²), and exp of a standard normal number the mean √e.
    let study = "[system]\nmap = { x = '0.6*x + xi', y = 'exp(xi)' }\n[noise]\nxi = 'white'\n[ensemble]\nsamples = 8\n[solver]\nuntil = 5000
        [measure]\nsquare = { mean = 'x^2' }\nmean = { mean = 'y' }";
    let summary = run(study, device, &[]).summary();
    let means = ["square", "mean"].map(|name| number(&summary["statistics"][name]["mean"]));
    assert_close(&means, &[1.5625, 0.5f64.exp()], 0.05);
    assert_eq!((&summary["check"]["agrees"], &summary["warnings"]), (&true.into(), &serde_json::json!([])));
}

fn false_cycles_are_avoided_or_reported(device: &str) {
    let study = format!("{LOGISTIC}[chaos]\nlyapunov = true\n[measure]\nmean = {{ mean = 'x' }}");
    let outcome = run(&study, device, &[]);
    assert_close(&first(&outcome, &["lyapunov_1", "mean"]), &[LN_2, 0.5], 0.01);
    assert_eq!(warnings(&outcome), "[]");
    // An error of 1e-16 doubles in each iteration.
    assert!((30.0..60.0).contains(&number(&outcome.summary()["check"]["horizon"])), "{}", outcome.stdout);

    assert!(warnings(&run(&study, device, &["solver.precision='f32'"])).contains("false, unstable cycle"));
    let tent = run(&study, device, &["system.map.x='1 - abs(1 - 2*x)'", "solver.until=300"]);
    assert!(warnings(&tent).contains("a fixed point") && number(&tent.summary()["check"]["horizon"]) < 60.0);
    // A stable cycle is true, and so is an unstable one that the start lies on.
    for setting in ["parameters.r=3.5", "initial.x=0.75"] {
        assert_eq!(warnings(&run(&study, device, &[setting])), "[]");
    }
}

fn fixed_points_have_their_multipliers() {
    let document = derived(HENON, &["--linearize"]);
    assert_eq!(document["map"]["y"], "b*x");
    let found = &document["linearization"];
    let x = (6.09f64.sqrt() - 0.7) / 2.8;
    let root = (1.96 * x * x + 0.3).sqrt();
    assert_close(&flat(&found["fixed_point"]), &[x, 0.3 * x], 1e-9);
    assert_close(&flat(&found["multipliers"]), &[-1.4 * x - root, 0.0, root - 1.4 * x, 0.0], 1e-9);
    assert_eq!(found["stability"], "unstable");
    let text =
        lagrangia(HENON, &["derive", "study.toml", "--linearize", "--set", "parameters.a=0.1"]).ok().stdout;
    assert!(text.contains("y(t + 1) = b*x") && text.contains("inside the unit circle"), "{text}");
}

fn folders_replays_and_pictures_hold_the_same_iterates() {
    let study = format!(
        "{HENON}[initial]\nx = {{ from = 0, to = 0.5, points = 40 }}\n[[plot]]\nkind = 'path'\nx = 'x'\ny = 'y'"
    );
    let whole = run(&study, "cpu", &[]);
    let expected = whole.column("x");
    for shard in 0..2 {
        whole.then(&format!("run study.toml --device cpu -o run/ --shard {shard}/2")).ok();
    }
    assert_eq!(whole.then("report run/ -o again.csv").ok().numbers("again.csv", "x"), expected);

    let replay = whole.then("replay study.toml --device cpu --index 0 -o one.csv -o one.svg").ok();
    let mut iterates = vec![0.0, 1.0];
    for n in 2..10 {
        iterates.push(1.0 - 1.4 * iterates[n - 1] * iterates[n - 1] + 0.3 * iterates[n - 2]);
    }
    assert_close(&replay.numbers("one.paths.csv", "x"), &iterates, 1e-13);
    assert_eq!(replay.read("one.svg").matches("<circle").count(), 10);

    let converged = |until: u32| {
        let line = format!("run study.toml --device cpu --converge --set solver.until={until} -o out.json");
        whole.then(&line).ok().summary()["convergence"]["columns"]["x"]["values"] == true
    };
    assert!(converged(9) && !converged(400));
}

fn what_belongs_to_a_flow_is_refused() {
    for (setting, words) in [
        ("solver.dt=1", "takes no `dt`"),
        ("solver.method='rk4'", "takes no `method`"),
        ("solver.rtol=1e-6", "takes no `rtol`"),
        ("solver.angles=['x']", "takes no `angles`"),
        ("system.lagrangian='x^2'", "cannot go with `lagrangian`"),
        ("system.rates.z=1", "cannot go with `rates`"),
        ("controller.kind='pd'", "takes no [controller]"),
        ("noise.xi={ time = 2 }", "a map's noise is"),
        ("solver.until=2.5", "must be a whole number, but is 2.5"),
        ("solver.until=-3", "cannot run backwards"),
        ("solver.until=1e10", "iterations; the most is"),
        ("output.save_every=0.5", "must be a whole number"),
        ("events.e={ every = 1.5 }", "must be a whole number"),
        ("events.e={ crossing = 'wrap(x)' }", "would pass for a crossing"),
        ("measure.speed=\"x'\"", "no time derivatives"),
    ] {
        assert_refused(&attempt(HENON, "cpu", &[setting]), words);
    }
}
