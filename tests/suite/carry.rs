//! Sweeps with `carry` against closed forms, and against one long run.

use std::f64::consts::PI;

use lagrangia::{Options, Study, Value};

use crate::harness::{ALL, Outcome, assert_close, assert_refused, attempt, number, run};
use crate::{Suite, enrol};

/// Each point multiplies x by exp(a*k). The carried axis lies between two others.
const GROWTH: &str = "[system]\nrates = { x = 'a*k*x' }\n[parameters]\nk = { values = [1, -2] }
    a = { from = 0.1, to = 0.7, points = 7, carry = true }\n[initial]\nx = { values = [1, 2, 3] }\n[solver]\nuntil = 1\n";

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on ALL, each_point_starts_where_the_last_ended, a_stop_is_carried_and_a_failure_starts_afresh);
    enrol!(
        suite,
        plain,
        rows_do_not_depend_on_the_cut,
        a_chain_of_equal_points_is_one_long_run,
        noise_is_new_at_each_point
    );
    enrol!(suite, on ALL, derivatives_follow_the_chain, derivatives_pass_a_stop_and_restart_after_a_failure);
    enrol!(
        suite,
        plain,
        derivatives_match_differences_of_whole_sweeps,
        derivatives_do_not_depend_on_the_cut,
        the_motion_outlasts_its_derivatives
    );
    enrol!(
        suite,
        plain,
        a_model_carries_each_row,
        what_cannot_be_carried_is_refused,
        orbits_are_sought_where_the_chain_went
    );
}

fn agrees(outcome: &Outcome) -> bool {
    outcome.summary()["check"]["agrees"] == true && outcome.summary()["warnings"] == serde_json::json!([])
}

fn each_point_starts_where_the_last_ended(device: &str) {
    let outcome = run(&format!("{GROWTH}[chaos]\nlyapunov = true"), device, &[]);
    let [k, a, first, start, end] = ["k", "a", "x_first", "x_start", "x"].map(|name| outcome.column(name));
    for row in 0..42 {
        let point = (row / 3 % 7) as f64;
        let exact = first[row] * (k[row] * 0.05 * (point + 1.0) * (point + 2.0)).exp();
        assert_close(&[end[row] / exact, outcome.column("lyapunov_1")[row]], &[1.0, k[row] * a[row]], 1e-4);
        assert_eq!(start[row], if point == 0.0 { first[row] } else { end[row - 3] });
    }
    assert!(agrees(&outcome), "{}", outcome.stderr);
}

fn a_stop_is_carried_and_a_failure_starts_afresh(device: &str) {
    let study = "[system]\nmap = { x = 'x + sqrt(a)' }\nmodes = ['resets']\n[parameters]\na = { values = [1, 9, 1, -1, 1], carry = true }
        [initial]\nx = 0.5\n[solver]\nuntil = 3\n[events.far]\nwhen = 'x > 8'\nset = { x = 'x - 8', resets = 'resets + 1' }\nstop = true";
    let outcome = run(study, device, &[]);
    assert_eq!(outcome.statuses(), ["finished", "stopped", "finished", "diverged", "finished"]);
    assert_eq!(outcome.column("x_start"), [0.5, 3.5, 1.5, 4.5, 0.5]);
    assert_eq!(outcome.column("resets"), [0.0, 1.0, 1.0, 1.0, 0.0]);
}

fn orbits_are_sought_where_the_chain_went() {
    // At a = 0 each whole number is a superstable fixed point, and only the chain comes near 3.
    let study = "[system]\nmap = { x = 'if(a > 0, 3.1, x - sin(2*pi*x)/(2*pi))' }\n[parameters]\na = { values = [1, 0], carry = true }
        [initial]\nx = 0.1\n[solver]\nuntil = 20\n[events.step]\nevery = 1\n[orbits]\nevent = 'step'\nup_to = 1";
    assert_close(&run(study, "cpu", &[]).numbers("out.orbits.csv", "x"), &[3.1, 3.0], 1e-9);
}

fn rows_do_not_depend_on_the_cut() {
    let study = format!(
        "{GROWTH}[chaos]\ntwin = {{ x = 0.01 }}\n[output]\nsave_every = 0.5\ncolumns = {{ gain = 'x/x_start' }}\n[[plot]]\nkind = 'path'\ny = 'x'"
    );
    let whole = run(&study, "cpu", &[]);
    let expected = whole.take_results();
    let command = "run study.toml --device cpu -o out.csv -o out.json";
    assert_eq!(whole.then(&format!("{command} --chunk 2 -o paths.png")).ok().take_results(), expected);

    whole.then("run study.toml --device cpu -o run/ --shard 3/4").ok();
    whole.then("run study.toml --device cpu -o run/ --shard 0/4").ok();
    let resumed = whole.then(&format!("{command} -o run/")).ok();
    assert!(agrees(&resumed), "{}", resumed.stderr);
    assert_eq!(resumed.take_results(), expected);
    assert_eq!(whole.then("report run/ -o out.csv -o out.json").ok().results().0, expected.0);

    let replay = whole
        .then(
            "replay study.toml --device cpu --at k=-2 --at a=0.7 --at x=2 --converge -o one.csv -o one.json",
        )
        .ok();
    assert_eq!(replay.numbers("one.csv", "x"), [whole.column("x")[40]]);
    assert!(replay.stdout.contains("converged") && !replay.stdout.contains("NOT"), "{}", replay.stdout);
}

fn a_chain_of_equal_points_is_one_long_run() {
    let pendulum = "coordinates = ['x']\nlagrangian = \"x'^2/2 + cos(x)\"";
    let ball = "coordinates = ['x']\nlagrangian = \"x'^2/2 - x\"\nconstraints = [{ holds = 'x >= 0', restitution = 0.5 }]";
    let rod =
        "coordinates = ['x', 'y']\nlagrangian = \"(x'^2 + y'^2)/2 - y\"\nconstraints = ['x^2 + y^2 = 1']";
    let block = "coordinates = ['x']\nlagrangian = \"x'^2/2 - x^2/2\"\nforces = { x = \"-0.15*sign(x')\" }";
    let servo = "coordinates = ['x']\nlagrangian = \"x'^2/2\"\n[controller]\nkind = 'pd'\nkp = 2\nkd = 1\nki = 0.3\nperiod = 0.125\ndelay = 2\ntarget = { x = 0 }";
    for (system, start) in
        [(pendulum, "x_dot = { energy = 3 }"), (ball, ""), (rod, ""), (block, ""), (servo, "")]
    {
        let study = format!(
            "[system]\n{system}\n[initial]\nx = 1\n{start}\n[parameters]\nlength = 20\n[solver]\nuntil = 'length'"
        );
        let long = run(&study, "cpu", &["solver.precision='f64'"]);
        let chain =
            run(&study, "cpu", &["parameters.length={ from = 1, to = 1, points = 20, carry = true }"]);
        assert!(agrees(&chain) && chain.statuses() == ["finished"; 20], "{system}: {}", chain.stderr);
        assert_close(
            &["x", "x_dot"].map(|name| chain.column(name)[19]),
            &["x", "x_dot"].map(|name| long.column(name)[0]),
            1e-3,
        );
    }
}

fn noise_is_new_at_each_point() {
    // Brownian motion has the variance t. On one path over and over it would have t².
    let study = "[system]\nrates = { x = 'xi' }\n[noise]\nxi = 'white'\n[parameters]\nlength = { values = [1, 1, 1, 1], carry = true }
        [ensemble]\nsamples = 2000\n[solver]\nuntil = 'length'\ndt = 0.25\n[output]\ncells = true";
    let outcome = run(study, "cpu", &[]);
    assert_close(&outcome.numbers("out.cells.csv", "x_sd"), &[1.0, 2f64.sqrt(), 3f64.sqrt(), 2.0], 0.1);
    assert_close(&outcome.numbers("out.cells.csv", "x_start_sd"), &[0.0, 1.0, 2f64.sqrt(), 3f64.sqrt()], 0.1);
    assert_eq!(number(&outcome.summary()["trajectories"]), 8000.0);
}

fn a_model_carries_each_row() {
    let turns = Value::values([PI / 2.0, PI / 2.0]).with("carry", true);
    let study = Study::builder()
        .coordinates(["x"])
        .lagrangian("x'^2/2 - x^2/2")
        .parameter("length", turns)
        .until("length");
    let mut model = study.build().unwrap().compile(&Options::default()).unwrap();
    for size in [1.0, 1.5] {
        let solution = model.run([("x", vec![size, 2.0])]).unwrap();
        assert_close(solution.ends().numbers("x").unwrap(), &[0.0, 0.0, -size, -2.0], 1e-4);
    }
}

fn what_cannot_be_carried_is_refused() {
    for (setting, words) in [
        ("parameters.k.carry=true", "only one axis can have `carry`"),
        ("initial.x.carry=true", "for an axis of [parameters]"),
        ("parameters.k={ normal = [0, 1], carry = true }", "not for a distribution"),
        ("rare.when='x > 1'", "cannot go with `carry`"),
        ("solver.until='x_start'", "may depend on a start"),
    ] {
        assert_refused(&attempt(GROWTH, "cpu", &[setting]), words);
    }
    let rod = "[system]\ncoordinates = ['x', 'y']\nlagrangian = \"(x'^2 + y'^2)/2 - y\"\nconstraints = ['x^2 + y^2 = l^2']
        [parameters]\ns = { values = [1, 2], carry = true }\nl = '2*s'\n[initial]\nx = 'l'\n[solver]\nuntil = 1";
    assert_refused(&attempt(rod, "cpu", &[]), "a constraint changes along this axis");
}

const DERIVATIVES: &str = "[sensitivity]\nderivatives = ['k', 'a', 'x_start']\n";

fn derivatives_follow_the_chain(device: &str) {
    let outcome = run(&format!("{GROWTH}{DERIVATIVES}[measure]\ngain = 'x/x_start'"), device, &[]);
    let [k, a, first] = ["k", "a", "x_first"].map(|name| outcome.column(name));
    for row in 0..42 {
        let points = (row / 3 % 7 + 1) as f64;
        let sum = 0.05 * points * (points + 1.0);
        let x = first[row] * (k[row] * sum).exp();
        let shares = ["k", "a", "x_start"].map(|input| outcome.column(&format!("d_x_d_{input}"))[row] / x);
        assert_close(&shares, &[sum, k[row] * points, 1.0 / first[row]], 1e-3);
        assert_close(&[outcome.column("d_gain_d_k")[row]], &[a[row] * (k[row] * a[row]).exp()], 1e-3);
        let before = if points == 1.0 { 0.0 } else { outcome.column("d_x_d_a")[row - 3] };
        assert_eq!(outcome.column("d_x_start_d_a")[row], before);
    }
    assert!(agrees(&outcome), "{}", outcome.stderr);
}

fn derivatives_pass_a_stop_and_restart_after_a_failure(device: &str) {
    // The clock y reads (level - first x)/v at each stop.
    let study = "[system]\nrates = { x = 'v', y = 'sqrt(level)/sqrt(abs(level))' }
        [parameters]\nv = 2\nlevel = { values = [3, 5, -1, 4], carry = true }\n[initial]\nx = 'v/2'\n[solver]\nuntil = 10
        [events.there]\ncrossing = 'x - level'\nstop = true\n[sensitivity]\nderivatives = ['v', 'level', 'x_start']";
    let outcome = run(study, device, &[]);
    assert_ne!(outcome.statuses()[2], "stopped");
    for (name, exact) in [
        ("d_y_d_v", [-0.75, -1.25, -1.0]),
        ("d_y_d_level", [0.5, 0.5, 0.5]),
        ("d_y_d_x_start", [-0.5, -0.5, -0.5]),
        ("d_t_d_level", [0.5, 0.0, 0.5]),
        ("d_x_start_d_v", [0.5, 0.0, 0.5]),
    ] {
        assert_close(&[0, 1, 3].map(|row| outcome.column(name)[row]), &exact, 1e-4);
    }
}

fn derivatives_match_differences_of_whole_sweeps() {
    let driven =
        "coordinates = ['x']\nlagrangian = \"x'^2/2 - p*x^4\"\nforces = { x = \"cos(w*t) - 0.2*x'\" }";
    let ball = "coordinates = ['x']\nlagrangian = \"x'^2/2 - p*x\"\nconstraints = [{ holds = 'x >= 0', restitution = 0.5 }]";
    let rod =
        "coordinates = ['x', 'y']\nlagrangian = \"(x'^2 + y'^2)/2 - w*y\"\nconstraints = ['x^2 + y^2 = p^2']";
    let block = "coordinates = ['x']\nlagrangian = \"x'^2/2 - p*x^2/2\"\nforces = { x = \"-0.3*sign(x')\" }";
    let servo = "coordinates = ['x']\nlagrangian = \"p*x'^2/2\"\n[controller]\nkind = 'pd'\nkp = 2\nkd = 1\nki = 0.3\nperiod = 0.125\ndelay = 2\ntarget = { x = 0 }";
    let step = 1e-5;
    for system in [driven, ball, rod, block, servo] {
        let study = format!(
            "[system]\n{system}\n[parameters]\np = 1.1\nw = {{ values = [1.3, 0.9, 1.7, 1.2], carry = true }}\n[initial]\nx = 'p'
            [solver]\nuntil = '2/w'\nprecision = 'f64'\nrtol = 1e-11\natol = 1e-11\n[measure]\nlevel = 'x + x_start'"
        );
        let outcome = run(&study, "cpu", &["sensitivity.derivatives=['p', 'w']"]);
        assert!(agrees(&outcome), "{system}: {}", outcome.stderr);
        for input in ["p", "w"] {
            let [low, high] = [-step, step].map(|shift| {
                let setting = match input {
                    "p" => format!("parameters.p={}", 1.1 + shift),
                    _ => format!("parameters.w.values={:?}", [1.3, 0.9, 1.7, 1.2].map(|w| w + shift)),
                };
                run(&study, "reference", &[&setting])
            });
            for name in ["x", "x_dot", "level"] {
                let ends = low.column(name).into_iter().zip(high.column(name));
                let differences: Vec<f64> = ends.map(|(low, high)| (high - low) / (2.0 * step)).collect();
                assert_close(&outcome.column(&format!("d_{name}_d_{input}")), &differences, 1e-4);
            }
        }
    }
}

fn derivatives_do_not_depend_on_the_cut() {
    let whole = run(&format!("{GROWTH}precision = 'f32'\n{DERIVATIVES}"), "cpu", &[]);
    let last = whole.column("d_x_d_a")[40];
    let expected = whole.take_results();
    let command = "run study.toml --device cpu -o out.csv -o out.json";
    assert_eq!(whole.then(&format!("{command} --chunk 2")).ok().take_results(), expected);

    whole.then("run study.toml --device cpu -o run/ --shard 3/4").ok();
    whole.then("run study.toml --device cpu -o run/ --shard 0/4").ok();
    let resumed = whole.then(&format!("{command} -o run/")).ok();
    assert!(agrees(&resumed), "{}", resumed.stderr);
    assert_eq!(resumed.take_results(), expected);

    let replay = "replay study.toml --device cpu --at k=-2 --at a=0.7 --at x=2 --converge -o one.csv";
    assert_eq!(whole.then(replay).ok().numbers("one.csv", "d_x_d_a"), [last]);
}

fn the_motion_outlasts_its_derivatives() {
    // What white noise moves has no slope in time, so none by `length`.
    let study = "[system]\nrates = { x = 'b + xi' }\n[noise]\nxi = 'white'\n[parameters]\nb = 1\nlength = { values = [1, 1, 1], carry = true }
        [ensemble]\nsamples = 1\n[solver]\nuntil = 'length'\ndt = 0.25\n[measure]\nheight = 'b*length'
        [sensitivity]\nderivatives = ['length', 'b']";
    let outcome = run(study, "cpu", &[]);
    assert_eq!(outcome.statuses(), ["finished"; 3]);
    assert_eq!(outcome.column("x_start")[1..], outcome.column("x")[..2]);
    assert!(outcome.column("d_x_d_length").iter().all(|value| value.is_nan()));
    assert!(outcome.column("d_height_d_length")[1].is_nan());
    assert_close(&outcome.column("d_x_d_b"), &[1.0, 2.0, 3.0], 1e-5);
    assert_eq!(outcome.summary()["check"]["agrees"], true);
    assert!(outcome.stderr.contains("`d_x_d_length` is empty for 3"), "{}", outcome.stderr);
}
