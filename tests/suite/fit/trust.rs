//! What a fit says of how far it can be trusted.

use lagrangia::{Options, Study};

use super::{SPRING, assert_finds, attempt, csv, fitted, integrated, noisy, spring, spring_data, times};
use crate::harness::{assert_close, number};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(
        suite,
        plain,
        a_linear_problem_has_the_errors_of_linear_regression,
        the_errors_cover_the_truth_as_often_as_they_should,
        a_stated_sigma_sets_the_errors_and_the_weights,
        what_the_data_determine_is_named,
        an_unknown_that_a_start_can_undo_is_undetermined,
        a_value_on_its_bound_is_marked,
        separate_minima_are_listed,
        correlated_residuals_widen_the_errors,
        heavy_noise_is_no_failure,
        a_wrong_model_is_never_a_result,
        chaos_that_the_model_cannot_follow_is_fitted_in_pieces
    );
}

/// y = a + bt - gt²/2 is linear in all three, so its estimate and errors have closed forms. On times that are symmetric about
/// their middle, the square less its mean is orthogonal to 1 and to t.
fn a_linear_problem_has_the_errors_of_linear_regression() {
    let t = times(2.0, 0.02);
    let y = noisy(t.iter().map(|t| 1.0 + 9.0 * t - 9.81 * t * t / 2.0), 0.03, 1);
    let count = t.len() as f64;
    let squares: Vec<f64> = t.iter().map(|t| -(t - 1.0).powi(2) / 2.0).collect();
    let mean = squares.iter().sum::<f64>() / count;
    let bases: [Vec<f64>; 3] = [
        squares.iter().map(|square| square - mean).collect(),
        vec![1.0; t.len()],
        t.iter().map(|t| t - 1.0).collect(),
    ];
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let explained: f64 = bases.iter().map(|basis| dot(basis, &y).powi(2) / dot(basis, basis)).sum();
    let variance = (dot(&y, &y) - explained) / (count - 3.0);

    let study = "[system]\ncoordinates = ['y']\nlagrangian = \"y'^2/2 - g*y\"\n[parameters]\ng = 1
        [fit]\ndata = 'data.csv'\nobserve = { a = 'y' }\nunknown = { g = [0, 30] }";
    let fit = fitted(study, &csv("t,a", &[&t, &y]), &[]);
    let [value, error] = ["value", "error"].map(|key| number(&fit["parameters"]["g"][key]));
    let norm = dot(&bases[0], &bases[0]);
    assert_close(&[value], &[dot(&bases[0], &y) / norm], 1e-6);
    assert_close(&[error / (variance / norm).sqrt()], &[1.0], 2e-3);
    // The speed at the start is the slope in the middle, and g more.
    let speed_error = (variance / dot(&bases[2], &bases[2]) + variance / norm).sqrt();
    assert_close(&[number(&fit["starts"][0]["y_dot"]["error"]) / speed_error], &[1.0], 2e-3);
}

/// Of 120 intervals that each cover with the chance 0.683, from 67 to 96 do in 997 of 1,000 such tests.
fn the_errors_cover_the_truth_as_often_as_they_should() {
    let t = times(8.0, 0.1);
    let mut covered = 0;
    for seed in 0..60 {
        let study = Study::builder()
            .coordinates(["x"])
            .equations(["x'' + c*x' + k*x = 0"])
            .parameter("k", 1)
            .parameter("c", 1)
            .recording([("t", t.clone()), ("a", noisy(t.iter().map(|&t| spring(t)), 0.05, seed))])
            .set("fit.observe.a", "x")
            .set("fit.unknown.k", [1, 10])
            .set("fit.unknown.c", [0, 1])
            .set("fit.guesses", 4);
        let solution = study.build().unwrap().run(&Options::default().device("cpu").check(false)).unwrap();
        let [values, errors] = ["value", "error"].map(|name| solution.fit().unwrap().numbers(name).unwrap());
        covered += [4.0, 0.2]
            .iter()
            .enumerate()
            .filter(|&(k, truth)| (values[k] - truth).abs() <= errors[k])
            .count();
    }
    assert!((67..=96).contains(&covered), "{covered} of 120");
}

fn a_stated_sigma_sets_the_errors_and_the_weights() {
    let data = spring_data(0.02, 2);
    let error = |fit: &serde_json::Value| number(&fit["parameters"]["k"]["error"]);
    let estimated = fitted(SPRING, &data, &[]);
    let stated = fitted(SPRING, &data, &["fit.sigma.height=0.06"]);
    assert_close(
        &[error(&stated) / error(&estimated)],
        &[0.06 / number(&estimated["sigma"]["height"])],
        0.01,
    );
    assert_eq!(stated["widening"], 1.0);
    let understated = attempt(SPRING, &data, &["fit.sigma.height=0.005"]).ok();
    assert!(understated.stderr.contains("times its `sigma`"), "{}", understated.stderr);
    assert_close(
        &[number(&understated.summary()["fit"]["parameters"]["k"]["widened_error"]) / error(&estimated)],
        &[1.0],
        0.02,
    );

    // A second sensor that is 50 times worse must not spoil the first.
    let t = times(12.0, 0.05);
    let [good, poor] =
        [(0.002, 3), (0.1, 4)].map(|(sigma, seed)| noisy(t.iter().map(|&t| spring(t)), sigma, seed));
    let both = fitted(SPRING, &csv("t,height,poor", &[&t, &good, &poor]), &["fit.observe.poor=x"]);
    let alone = fitted(SPRING, &csv("t,height", &[&t, &good]), &[]);
    assert_close(&[error(&both) / error(&alone), number(&both["sigma"]["poor"]) / 0.1], &[1.0, 1.0], 0.12);
}

fn what_the_data_determine_is_named() {
    let data = spring_data(0.02, 5);
    let study =
        SPRING.replace("c = 1\n", "c = 1\nm = 1\n").replace("c = [0, 2]", "c = [0.01, 2], m = [0.05, 3]");
    for (change, formulas, values) in [
        ("system.lagrangian=m*x'^2/2 - k*x^2/2", &["c/k", "m/k"][..], &[0.05, 0.25][..]),
        ("system.lagrangian=x'^2/2 - k/m^2*x^2/2", &["m/k^(1/2)"], &[0.5]),
        ("system.lagrangian=x'^2/2 - (k + 2*m)*x^2/2", &["0.5*k + m"], &[2.0]),
    ] {
        let outcome = attempt(&study, &data, &[change]).ok();
        let fit = &outcome.summary()["fit"];
        assert_eq!(fit["rank"], 2, "{fit}");
        assert!(
            fit["parameters"]["m"]["error"].is_null() && fit["parameters"]["k"]["error"].is_null(),
            "{fit}"
        );
        assert!(outcome.stderr.contains(&format!("only {}", formulas[0])), "{}", outcome.stderr);
        for (k, (formula, value)) in formulas.iter().zip(values).enumerate() {
            let found = &fit["combinations"][k];
            assert!(found["formula"] == *formula && found["is_local"] == false, "{fit}");
            assert!((number(&found["value"]) - value).abs() < 4.0 * number(&found["error"]), "{fit}");
        }
    }
}

fn an_unknown_that_a_start_can_undo_is_undetermined() {
    let study = SPRING.replace("c = 1\n", "c = 1\ngain = 1\n");
    let settings = ["fit.observe.height=gain*x", "fit.unknown.gain=[0.1, 10]"];
    let fit = fitted(&study, &spring_data(0.02, 6), &settings);
    assert_finds(&fit, &[("k", 4.0), ("c", 0.2)], 0.02);
    assert!(
        fit["rank"] == 2
            && fit["parameters"]["gain"]["error"].is_null()
            && fit["starts"][0]["x"]["error"].is_null(),
        "{fit}"
    );
    let known_start = fitted(&study, &spring_data(0.02, 6), &[settings[0], settings[1], "initial.x=0.5"]);
    assert_finds(&known_start, &[("gain", 2.0)], 0.01);
}

fn a_value_on_its_bound_is_marked() {
    let outcome = attempt(SPRING, &spring_data(0.02, 7), &["fit.unknown.c=[0, 0.19]"]).ok();
    let parameters = &outcome.summary()["fit"]["parameters"];
    assert!(
        parameters["c"]["value"] == 0.19
            && parameters["c"]["on_bound"] == true
            && parameters["k"]["on_bound"] == false
    );
    assert!(outcome.stderr.contains("`c` sits on its bound 0.19"), "{}", outcome.stderr);
}

fn separate_minima_are_listed() {
    let settings = ["system.lagrangian=x'^2/2 - k^2*x^2/2", "fit.unknown.k=[-5, 5]"];
    let outcome = attempt(SPRING, &spring_data(0.02, 8), &settings).ok();
    let fit = &outcome.summary()["fit"];
    let [shown, other] = [&fit["parameters"]["k"]["value"], &fit["other_minima"][0]["k"]].map(number);
    assert_close(&[shown.min(other), shown.max(other)], &[-2.0, 2.0], 0.005);
    assert!(outcome.stderr.contains("a separate minimum fits as well"), "{}", outcome.stderr);
    let plain = attempt(SPRING, &spring_data(0.02, 8), &[]).ok();
    assert_eq!(plain.summary()["warnings"], serde_json::json!([]));
}

/// Noise in which each value keeps 0.8 of the last has an autocorrelation time of 1.8/0.2 = 9.
fn correlated_residuals_widen_the_errors() {
    let t = times(20.0, 0.0005);
    let mut memory = 0.0;
    let mut heights = Vec::new();
    for (&t, kick) in t.iter().zip(noisy(vec![0.0; t.len()], 0.01, 9)) {
        memory = 0.8 * memory + kick;
        heights.push(spring(t) + memory);
    }
    let outcome = attempt(SPRING, &csv("t,height", &[&t, &heights]), &[]).ok();
    assert_close(&[number(&outcome.summary()["fit"]["widening"])], &[3.0], 0.4);
    assert!(outcome.stderr.contains("so the plain errors are too small"), "{}", outcome.stderr);
}

fn heavy_noise_is_no_failure() {
    let t = times(12.0, 0.02);
    let data = csv("t,height", &[&t, &noisy(t.iter().map(|&t| spring(t)), 0.6, 10)]);
    assert_finds(&fitted(SPRING, &data, &[]), &[("k", 4.0)], 0.03);
}

fn a_wrong_model_is_never_a_result() {
    let t = times(12.0, 0.05);
    let pure_noise = csv("t,height", &[&t, &noisy(vec![0.0; t.len()], 1.0, 11)]);
    let signal = spring_data(0.02, 11);
    for (data, change) in
        [(&signal, "fit.unknown.k=[10, 50]"), (&signal, "initial.x=-3"), (&pure_noise, "fit.guesses=16")]
    {
        let outcome = attempt(SPRING, data, &[change]);
        assert!(
            outcome.status == 1 && outcome.stderr.contains("leaves the data unexplained"),
            "{}",
            outcome.stderr
        );
        let fit = &outcome.summary()["fit"];
        assert!(fit["status"] == "unexplained" && fit["parameters"]["k"]["value"].is_null(), "{fit}");
        assert!(outcome.column("k")[0].is_nan() && outcome.numbers("out.fit.csv", "value")[0].is_nan());
        assert_eq!(outcome.numbers("out.residuals.csv", "residual").len(), t.len());
    }
    let earlier = attempt(SPRING, &signal, &[]).then("run study.toml --device cpu --set fit.guesses=16").ok();
    let later = earlier.then("run study.toml --device cpu --set fit.guesses=16 --set initial.x=-3");
    assert!(later.stderr.contains("study.fitted.toml is from an earlier run"), "{}", later.stderr);
}

fn chaos_that_the_model_cannot_follow_is_fitted_in_pieces() {
    // The model lacks a small force, and the noise is far smaller than its effect.
    let t = times(40.0, 0.02);
    let rates = |t: f64, [x, y, z]: [f64; 3]| {
        [10.0 * (y - x), x * (28.0 - z) - y + 0.3 * (2.0 * t).sin(), x * y - 8.0 / 3.0 * z]
    };
    let [x, ..] = integrated(rates, [-5.0, -7.0, 20.0], &t);
    let study =
        "[system]\nrates = { x = '10*(y - x)', y = 'x*(r - z) - y', z = 'x*y - 8/3*z' }\n[parameters]\nr = 1
        [fit]\ndata = 'data.csv'\nobserve = { a = 'x' }\nunknown = { r = [1, 100] }";
    let outcome = attempt(study, &csv("t,a", &[&t, &noisy(x, 0.001, 12)]), &[]).ok();
    let fit = &outcome.summary()["fit"];
    assert_close(&[number(&fit["parameters"]["r"]["value"])], &[28.0], 0.1);
    assert!(number(&fit["pieces"]) > 1.0 && number(&fit["widening"]) > 2.0, "{fit}");
    assert!(outcome.stderr.contains("so the fit is in"), "{}", outcome.stderr);
}
