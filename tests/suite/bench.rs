//! What `bench` reports. No speed is judged here.

use serde_json::Value;

use crate::harness::{
    DOUBLE_PENDULUM, OSCILLATOR, assert_close, assert_refused, flat, lagrangia, launch, number, this_binary,
};
use crate::pictures::Svg;
use crate::{Suite, check, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(
        suite,
        plain,
        the_suite_is_saved_drawn_and_compared,
        the_error_is_that_of_the_method,
        bad_files_are_refused,
        a_study_with_no_one_truth_has_no_best_setting
    );
    enrol!(suite, on["cpu", "gpu"], the_cheapest_setting_gives_run_its_error);
    enrol!(suite, plain, a_wrong_kernel_is_never_the_cheapest);
    enrol!(suite, on["gpu"], a_bad_device_gets_no_speed);
}

fn cases(summary: &Value) -> &[Value] {
    summary["cases"].as_array().unwrap()
}

fn the_suite_is_saved_drawn_and_compared() {
    let arguments = ["bench", "--device", "cpu", "--seconds", "1", "-o", "out.json", "-o", "out.svg"];
    let bench = lagrangia("", &arguments).ok();
    let summary = bench.summary();

    // Four systems, by two methods, in two precisions.
    assert_eq!(cases(&summary).len(), 16);
    for case in cases(&summary) {
        let size = &case["sizes"][0];
        let spread = flat(&size["spread"]);
        assert_eq!(case["verdict"], "measured", "{case}");
        assert!((spread[0]..=spread[1]).contains(&number(&size["steps_per_second"])), "{case}");
        assert!(number(&case["error"]) < 1e-2 && number(&size["share_of_peak"]) > 0.0, "{case}");
    }
    // Each of RK4's four stages takes 8 operations for Lorenz's equations, and the method adds at most 39.
    let lorenz = cases(&summary).iter().find(|case| case["study"] == "lorenz").unwrap();
    assert!((33.0..=71.0).contains(&number(&lorenz["flops_per_step"])), "{lorenz}");

    assert_eq!(bench.files().len(), 5);
    for system in ["pendulum", "double-pendulum", "lorenz", "six-joint-arm"] {
        let figure = Svg::parse(&bench.read(&format!("out.{system}.svg")));
        assert!(figure.has_text(system));
        for curve in ["rk4 in f32", "rk4 in f64", "tsit5 in f32", "tsit5 in f64"] {
            assert!(figure.has_text(&format!("cpu, {curve}")), "{system}: {curve}");
        }
        assert_eq!(figure.lines.len() + figure.dots.len(), 4, "{system}");
    }

    // In another file, case k is k + 2 times as fast, and the cases stand in the opposite order.
    let mut faster = summary.clone();
    let faster_cases = faster["cases"].as_array_mut().unwrap();
    for (case, factor) in faster_cases.iter_mut().zip(2..) {
        for size in case["sizes"].as_array_mut().unwrap() {
            size["steps_per_second"] = (number(&size["steps_per_second"]) * f64::from(factor)).into();
        }
    }
    faster_cases.reverse();
    std::fs::write(bench.folder.path().join("faster.json"), faster.to_string()).unwrap();
    let comparison = bench.then("bench --compare out.json faster.json").ok().stdout;
    for (case, factor) in cases(&summary).iter().zip(2..) {
        let work = ["study", "method", "precision"].map(|key| case[key].as_str().unwrap());
        let row = comparison.lines().find(|line| line.split_whitespace().take(3).eq(work));
        assert!(row.is_some_and(|row| row.ends_with(&format!(" ({factor}.00×)"))), "{work:?}\n{comparison}");
    }
}

fn bad_files_are_refused() {
    assert_refused(&lagrangia("", &["bench", "--compare", "study.toml"]), "not a saved benchmark");
    assert_refused(&lagrangia("", &["bench", "-o", "out.csv"]), "expected a name");
}

fn the_error_is_that_of_the_method() {
    // The midpoint rule turns an oscillator by 2 atan(h/2) in each step.
    let study = format!("{OSCILLATOR}[solver]\nmethod = 'midpoint'\ndt = 0.1\nuntil = 1\nprecision = 'f64'");
    let bench =
        lagrangia(study, &["bench", "study.toml", "--device", "cpu", "--seconds", "0.1", "-o", "out.json"])
            .ok();
    let expected = (20.0 * 0.05f64.atan()).cos() - 1f64.cos();
    assert_close(&[number(&cases(&bench.summary())[0]["error"])], &[expected], 1e-10);
}

fn a_bad_device_gets_no_speed(_: &str) {
    let scene = lagrangia(format!("{DOUBLE_PENDULUM}[solver]\nuntil = 1"), &["--version"]);
    for (variable, fault, status, verdicts) in [
        (crate::faults::FAULT, "idle", 0, ["failed", "measured"]),
        (crate::check::FAULT, "gravity", 3, ["disagrees", "disagrees"]),
    ] {
        let faulty = this_binary(variable, fault);
        let bench = scene.then_with(faulty, "bench study.toml --device gpu,cpu --seconds 0.1 -o out.json");
        assert_eq!(bench.status, status, "{}", bench.stderr);
        let summary = bench.summary();
        assert_eq!(cases(&summary).len(), verdicts.len(), "{summary}");
        for (case, verdict) in cases(&summary).iter().zip(verdicts) {
            let has_speed = !case["sizes"].as_array().unwrap().is_empty();
            assert!(case["verdict"] == verdict && has_speed == (verdict == "measured"), "{case}");
        }
    }
}

fn the_cheapest_setting_gives_run_its_error(device: &str) {
    // The length varies, so a fixed step must be an expression.
    let study = format!(
        "{OSCILLATOR}[parameters]\nT = {{ values = [3] }}\n[solver]\nmethod = 'rk4'\ndt = 0.5\nuntil = '2*T'"
    );
    let line = format!(
        "bench study.toml --device {device} --precision f64 --error 1e-5 --seconds 600 -o out.json -o out.svg"
    );
    let bench = lagrangia(&study, &line.split(' ').collect::<Vec<_>>()).ok();
    let summary = bench.summary();
    let curves = summary["curves"].as_array().unwrap();
    let points: Vec<&Value> = curves.iter().flat_map(|curve| curve["points"].as_array().unwrap()).collect();
    let flags = |point: &Value| -> Vec<String> { serde_json::from_value(point["flags"].clone()).unwrap() };

    let sufficient = points.iter().filter(|point| number(&point["error"]) <= 1e-5);
    let cheapest = sufficient.min_by(|a, b| number(&a["seconds"]).total_cmp(&number(&b["seconds"]))).unwrap();
    assert_eq!(bench.stdout.lines().last().unwrap().replace('"', ""), flags(cheapest).join(" "));
    assert_eq!(curves.len(), 3);
    assert_eq!([0, 1, 2].map(|k| number(&curves[1]["points"][k]["rtol"])), [1e-3, 3e-4, 1e-4]);
    for point in curves.iter().map(|curve| &curve["points"][2]).chain([*cheapest]) {
        let flags = flags(point);
        let arguments: Vec<&str> = ["run", "study.toml", "-o", "out.json"]
            .into_iter()
            .chain(flags.iter().map(String::as_str))
            .collect();
        let statistics = &lagrangia(&study, &arguments).ok().summary()["statistics"];
        let errors = [("x", 6f64.cos()), ("x_dot", -6f64.sin())]
            .map(|(name, exact)| (number(&statistics[name]["mean"]) - exact).abs());
        assert_close(&[number(&point["error"])], &[errors[0].max(errors[1])], 1e-12);
    }
}

fn a_wrong_kernel_is_never_the_cheapest() {
    let study = format!("{DOUBLE_PENDULUM}[solver]\nuntil = 1");
    let arguments = ["bench", "study.toml", "--device", "cpu", "--error", "1", "--seconds", "1"];
    let outcome = launch(this_binary(check::FAULT, "division"), study, &arguments);
    assert!(
        outcome.status == 3 && !outcome.stdout.contains("cheapest"),
        "{}{}",
        outcome.stdout,
        outcome.stderr
    );
}

fn a_study_with_no_one_truth_has_no_best_setting() {
    for (arguments, words) in [
        ("standard-map", "a map has no method"),
        ("kramers", "with noise"),
        ("lorenz --set solver.until=100", "use an earlier `solver.until`"),
    ] {
        let line = format!("bench {arguments} --work-precision --device cpu");
        assert_refused(&lagrangia("", &line.split(' ').collect::<Vec<_>>()), words);
    }
}
