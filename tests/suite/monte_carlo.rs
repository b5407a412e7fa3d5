//! Samplers, statistics and their intervals, against known distributions.

use serde_json::Value;

use crate::harness::{
    ALL, DOUBLE_PENDULUM, assert_close, assert_refused, attempt, flat, lagrangia, number, run,
};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, plain, a_grid_does_not_narrow_intervals, indices_ignore_scale_and_empty_cells);
    enrol!(suite, on ALL, a_hit_counts_though_its_trajectory_fails);
    enrol!(suite, plain, errors_have_no_indices, small_real_variations_keep_their_indices);
    enrol!(
        suite,
        plain,
        intervals_cover_at_their_stated_rate,
        even_samplers_beat_random_ones,
        inputs_are_correlated_as_asked
    );
    enrol!(
        suite,
        plain,
        failures_are_counted_and_left_out,
        chaos_converges_only_in_distribution,
        bad_ensembles_are_refused
    );
}

/// Of the variance of y, a has 1/7 alone and 4/7 in all.
const PRODUCT: &str = "[system]\nrates = { x = 0 }\n[parameters]\na = { uniform = [-1, 1] }\nb = { uniform = [-1, 1] }\nc = { uniform = [-1, 1] }
    [measure]\ny = 'a + 3*a*b + sqrt(3)*c'\n[events.high]\nwhen = 'a > 0.6'\n[ensemble]\nsamples = 500\n[solver]\nmethod = 'rk4'\ndt = 1\nuntil = 0\n";

fn summary(study: &str, flags: &[&str]) -> Value {
    let outcome =
        lagrangia(study, &[&["run", "study.toml", "-o", "out.json", "--device", "cpu"], flags].concat());
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    outcome.summary()
}

fn intervals_cover_at_their_stated_rate() {
    let mut covered = [0; 4];
    for seed in 0..300 {
        let found = summary(
            PRODUCT,
            &["--set", "sensitivity.sobol=['y']", "--set", &format!("ensemble.seed={seed}")],
        );
        let indices = &found["sobol"]["y"]["a"];
        let y = &found["statistics"]["y"];
        let mean = y["mean"].as_f64().unwrap();
        let reach = 1.96 * y["standard_error"].as_f64().unwrap();
        let intervals = [
            flat(&indices["first_interval"]),
            flat(&indices["total_interval"]),
            flat(&found["events"]["high"]["interval"]),
            vec![mean - reach, mean + reach],
        ];
        for ((count, interval), truth) in
            covered.iter_mut().zip(intervals).zip([1.0 / 7.0, 4.0 / 7.0, 0.2, 0.0])
        {
            *count += u32::from((interval[0]..interval[1]).contains(&truth));
        }
    }
    // 285 are expected, with a standard deviation of 3.8.
    assert!(covered.iter().all(|count| (274..=296).contains(count)), "{covered:?}");
}

fn even_samplers_beat_random_ones() {
    for sampler in ["sobol", "lhs"] {
        let found = summary(
            PRODUCT,
            &["--set", &format!("ensemble.sampler={sampler}"), "--set", "ensemble.samples=4096"],
        );
        // Random draws would miss by about 0.009.
        assert_close(&flat(&found["statistics"]["a"]["mean"]), &[0.0], 1e-4);
        assert_close(
            &flat(&found["statistics"]["a"]["percentiles"]),
            &[-0.98, -0.9, -0.5, 0.5, 0.9, 0.98],
            1e-3,
        );
    }
}

fn inputs_are_correlated_as_asked() {
    let normal = PRODUCT
        .replace("uniform = [-1, 1]", "normal = [0, 1]")
        .replace("y = ", "ab = 'a*b'\nbc = 'b*c'\nac = 'a*c'\nbb = 'b^2'\ny = ");
    let found = summary(
        &normal,
        &[
            "--set",
            "ensemble={ samples = 65536, sampler = 'sobol', correlations = [['b', 'a', 0.7], ['b', 'c', -0.4]] }",
        ],
    );
    let means = ["ab", "bc", "ac", "bb"].map(|name| found["statistics"][name]["mean"].as_f64().unwrap());
    assert_close(&means, &[0.7, -0.4, 0.0, 1.0], 2e-3);
}

fn failures_are_counted_and_left_out() {
    let study = "[system]\nrates = { x = 'sqrt(a)' }\n[parameters]\na = { values = [-1, 0, 1, 4] }\n[solver]\nuntil = 1\n[events.far]\nwhen = 'x > 0.5'";
    let found = run(study, "cpu", &[]).summary();
    let time = &found["statistics"]["far_time"];
    assert_close(&flat(&time["left_out_because"]), &[1.0, 1.0, 0.0], 0.0);
    assert_close(
        &[flat(&time["mean"]), flat(&found["events"]["far"]["probability"])].concat(),
        &[0.375, 2.0 / 3.0],
        1e-6,
    );
}

fn chaos_converges_only_in_distribution() {
    let study = format!("{DOUBLE_PENDULUM}[solver]\nmethod = 'rk4'\ndt = 0.005\nuntil = 1");
    let verdict = |setting: &str| {
        let found = summary(
            &study,
            &["--converge", "--set", "initial.a={ from = 2, to = 3, points = 200 }", "--set", setting],
        );
        ["values", "distribution"].map(|key| found["convergence"]["columns"]["b_dot"][key].as_bool().unwrap())
    };
    assert_eq!(verdict("solver.until=1"), [true, true]);
    assert_eq!(verdict("solver.until=30"), [false, true]);
    assert_eq!(verdict("solver={ method = 'rk4', dt = 0.1, until = 30 }"), [false, false]);
}

fn bad_ensembles_are_refused() {
    for (setting, words) in [
        ("parameters.a={ normal = [0, -1] }", "an sd of zero or more"),
        ("sensitivity.sobol=['z']", "no numeric column `z`"),
        ("ensemble.correlations=[['a', 'b', 0.9], ['b', 'c', 0.9], ['a', 'c', -0.9]]", "no inputs can have"),
    ] {
        assert_refused(&attempt(PRODUCT, "cpu", &[setting]), words);
    }
}

fn a_grid_does_not_narrow_intervals() {
    let [alone, gridded] =
        ["initial.x=0", "initial.x={ from = 0, to = 1, points = 9 }"].map(|setting| {
            flat(
                &summary(PRODUCT, &["--set", "sensitivity.sobol=['y']", "--set", setting])["sobol"]["y"]["a"]
                    ["total_interval"],
            )
        });
    assert_close(&gridded, &alone, 1e-9);
}

fn indices_ignore_scale_and_empty_cells() {
    let interval = |y: &str, cells: &str| {
        let settings = [&format!("measure.y={y}"), &format!("parameters.k={{ values = {cells} }}")];
        let flags = ["--precision", "f64", "--set", settings[0], "--set", settings[1]];
        let found = summary(
            &format!("{PRODUCT}[sensitivity]\nsobol = ['y']").replace("a = {", "k = 1\na = {"),
            &flags,
        );
        [0, 1].map(|end| found["sobol"]["y"]["a"]["first_interval"][end].as_f64().unwrap())
    };
    let plain = interval("k*(a + 3*a*b + c)", "[1]");
    for cells in ["[1e100]", "[1e-100]"] {
        assert_close(&interval("k*(a + 3*a*b + c)", cells), &plain, 1e-9);
    }
    assert_close(&interval("sqrt(k)*(a + 3*a*b + c)", "[-2, 1, -1]"), &plain, 1e-9);
}

/// x = a/(1 - |a| t) runs away by t = 1 if |a| > 1, and passes 50 on its way. A start with a = -3 is infeasible.
pub const RUNAWAY: &str = "[system]\nrates = { x = 'x*abs(x) + 0*b' }
    [parameters]\na = { values = [-3, -2, -0.5, 0.2, 0.5, 2, 4, 5, 8] }\nb = 'sqrt(a + 2.5)'\n[initial]\nx = 'a'
    [solver]\nuntil = 1\n[events.right]\nwhen = 'x > 50'\n[events.left]\nwhen = 'x < -50'\n";

fn a_hit_counts_though_its_trajectory_fails(device: &str) {
    let outcome = run(RUNAWAY, device, &[]);
    let found = outcome.summary();
    assert_eq!([&found["status"]["finished"], &found["status"]["infeasible"]], [3, 1]);
    for (event, hits) in [("right", 4.0), ("left", 1.0)] {
        assert_eq!(found["events"][event]["probability"], hits / 8.0);
        assert_eq!(found["events"][event]["trajectories"], 8);
        assert_eq!(found["statistics"][format!("{event}_count")]["mean"], hits / 8.0);
        let time = &found["statistics"][format!("{event}_time")];
        assert_close(&flat(&time["left_out_because"]), &[1.0, 8.0 - hits, 0.0], 0.0);
    }
    let mean_time = (1.0 / 2.0 + 1.0 / 4.0 + 1.0 / 5.0 + 1.0 / 8.0) / 4.0 - 1.0 / 50.0;
    assert_close(&[number(&found["statistics"]["right_time"]["mean"])], &[mean_time], 1e-4);
    assert_eq!(found["statistics"]["x"]["count"], 3);

    outcome.then(&format!("run study.toml -o parts/ --device {device}")).ok();
    let reported = outcome.then("report parts -o out.json").ok().summary();
    assert_eq!([&reported["events"], &reported["statistics"]], [&found["events"], &found["statistics"]]);
}

/// The total index of k for each of some measures of a spring with x = cos(k t), whose energy is 1/2.
fn total_indices(measures: &[&str], solver: &str) -> Vec<Option<f64>> {
    let names: Vec<String> = (0..measures.len()).map(|k| format!("m{k}")).collect();
    let entries: String =
        names.iter().zip(measures).map(|(name, text)| format!("{name} = {text}\n")).collect();
    let study = format!(
        "[system]\nrates = {{ x = 'k*y', y = '-k*x', far = 'k + 2*j', faint = '-(3 + k/1000)*faint' }}
        [parameters]\nj = {{ uniform = [0.5, 1] }}\nk = {{ uniform = [1, 3] }}\n[initial]\nx = 1\nfar = 1e5\nfaint = 1
        [ensemble]\nsamples = 512\nsampler = 'sobol'\n[solver]\nuntil = 20\n{solver}
        [measure]\n{entries}[sensitivity]\nsobol = {names:?}"
    );
    let found = summary(&study, &[]);
    names.iter().map(|name| found["sobol"][name]["k"]["total"].as_f64()).collect()
}

const SOLVERS: [&str; 4] = [
    "",
    "precision = 'f64'",
    "precision = 'f64'\nrtol = 1e-4",
    "precision = 'f64'\nmethod = 'rk4'\ndt = 0.025",
];

fn errors_have_no_indices() {
    let constants = [
        "'(x^2 + y^2)/2'",
        "'1e-12*(x^2 + y^2 - 1)'",
        "'x - cos(k*t)'",
        "'sin(k)^2 + cos(k)^2 - 1'",
        "{ max = 'x^2 + y^2' }",
    ];
    for solver in SOLVERS {
        assert_eq!(total_indices(&constants, solver), [None; 5], "{solver}");
    }
}

fn small_real_variations_keep_their_indices() {
    let varying = ["'far'", "'1e6 + k + 2*j'", "'1e-20*(k + 2*j)'", "'x^2 + y^2 + (k + 2*j)/20'"];
    for solver in SOLVERS {
        let found: Vec<f64> = total_indices(&varying, solver).into_iter().flatten().collect();
        // k has a variance of 1/3, and 2j of 1/12.
        assert_close(&found, &[0.8; 4], 0.03);
    }
    // A fixed step follows a decay to 1e-26, which is far below any tolerance of the rerun.
    assert_close(&[total_indices(&["'faint'"], SOLVERS[3])[0].unwrap()], &[1.0], 0.03);
}
