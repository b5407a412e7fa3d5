//! What comes of a fit: its tables, its picture, its study, and a run folder.

use std::ops::ControlFlow;

use lagrangia::{Error, ImageFormat, Options, Solution, Study, StudyBuilder, Value};

use super::{SPRING, attempt, noisy, spring, spring_data, times};
use crate::harness::{assert_close, number};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(
        suite,
        plain,
        the_residuals_are_those_of_the_fitted_solution,
        the_fitted_study_draws_from_the_estimate,
        a_fitted_study_holds_what_is_undetermined,
        a_run_folder_keeps_the_fit,
        names_of_columns_stay_text,
        a_program_gives_columns_and_gets_a_study,
        a_fit_can_be_interrupted
    );
}

fn the_residuals_are_those_of_the_fitted_solution() {
    let outcome = attempt(SPRING, &spring_data(0.02, 1), &[]).ok();
    assert_eq!(outcome.table("out.fit.csv")["name"], ["k", "c", "x_start", "x_dot_start"]);
    let [k, c, x, v] = outcome.numbers("out.fit.csv", "value")[..] else { panic!("four values") };
    let frequency = (k - c * c / 4.0).sqrt();
    let exact = |t: &f64| {
        let (sin, cos) = (frequency * t).sin_cos();
        (-c * t / 2.0).exp() * (x * cos + (v + c * x / 2.0) / frequency * sin)
    };
    let [t, observed, model, residual] =
        ["t", "observed", "model", "residual"].map(|name| outcome.numbers("out.residuals.csv", name));
    assert_close(&model, &t.iter().map(exact).collect::<Vec<_>>(), 1e-6);
    assert_close(&observed, &model.iter().zip(&residual).map(|(a, b)| a + b).collect::<Vec<_>>(), 1e-15);
    let rms = (residual.iter().map(|r| r * r).sum::<f64>() / t.len() as f64).sqrt();
    assert_close(&[number(&outcome.summary()["fit"]["rms"]["height"])], &[rms], 1e-12);
}

fn the_fitted_study_draws_from_the_estimate() {
    let first = attempt(SPRING, &spring_data(0.02, 2), &[]).ok();
    let fit = first.summary()["fit"].clone();
    first.then("run study.toml --device cpu --set fit.guesses=48").ok();
    for name in ["study.png", "study.fit.csv", "study.residuals.csv"] {
        assert!(first.files().contains(&name.to_owned()), "{name}");
    }
    let drawn = first
        .then("run study.fitted.toml --device cpu --set ensemble.samples=4000 -o out.csv -o out.png")
        .ok();
    let deviations = ["k", "c"].map(|name| {
        let [value, error] = ["value", "error"].map(|key| number(&fit["parameters"][name][key]));
        drawn.column(name).iter().map(|drawn| (drawn - value) / error).collect::<Vec<f64>>()
    });
    let moment = |i: usize, j: usize| {
        deviations[i].iter().zip(&deviations[j]).map(|(a, b)| a * b).sum::<f64>() / 4000.0
    };
    assert_close(
        &[moment(0, 0), moment(1, 1), moment(0, 1)],
        &[1.0, 1.0, number(&fit["correlations"]["k"]["c"])],
        0.08,
    );

    // Over the data, the mean variance of a least-squares prediction is the noise's, times the estimated numbers over the rows.
    let paths = first.then("run study.fitted.toml --device cpu --set output.save_every=0.05 -o out.csv").ok();
    let model = first.numbers("study.residuals.csv", "model");
    let x = paths.numbers("out.paths.csv", "x");
    let variance = x.iter().zip(model.iter().cycle()).map(|(x, model)| (x - model).powi(2)).sum::<f64>()
        / x.len() as f64;
    assert_close(&[variance / number(&fit["sigma"]["height"]).powi(2) * model.len() as f64], &[4.0], 0.4);
}

fn a_fitted_study_holds_what_is_undetermined() {
    let study = SPRING
        .replace("x'^2/2 - k", "m*x'^2/2 - k")
        .replace("c = 1\n", "c = 1\nm = 1\n")
        .replace("c = [0, 2]", "c = [0, 20], m = [0.1, 5]");
    let first = attempt(&study, &spring_data(0.02, 3), &[])
        .then("run study.toml --device cpu --set fit.guesses=48")
        .ok();
    let drawn = first.then("run study.fitted.toml --device cpu -o out.json").ok();
    let x = &drawn.summary()["statistics"]["x"];
    assert!(
        (number(&x["mean"]) - spring(12.0)).abs() < 0.01 && (0.001..0.006).contains(&number(&x["sd"])),
        "{x}"
    );
}

fn a_run_folder_keeps_the_fit() {
    let first = attempt(SPRING, &spring_data(0.02, 4), &[]).ok();
    let tables = first.take_results();
    let command = "run study.toml --device cpu --set fit.guesses=48 -o run/ -o out.json";
    let fit = first.then(command).ok().summary()["fit"].clone();
    let again = first.then(command).ok().summary();
    assert!(again["fit"] == fit && again["resumed"] == true, "{again}");
    std::fs::remove_file(first.folder.path().join("data.csv")).unwrap();
    let report = first.then("report run -o out.csv -o out.json -o out.svg -o out.toml").ok();
    assert_eq!(report.results(), tables);
    assert!(report.read("out.svg").contains("residual") && report.read("out.toml").contains("correlations"));
    let solution = Solution::open(first.folder.path().join("run"), &Options::default()).unwrap();
    assert_eq!(
        solution.fit().unwrap().numbers("value").unwrap()[0],
        number(&fit["parameters"]["k"]["value"])
    );

    let manifest = first.read("run/_manifest.json").replacen("\"residuals\": [", "\"residuals\": [[],", 1);
    std::fs::write(first.folder.path().join("run/_manifest.json"), manifest).unwrap();
    let damaged = first.then("report run");
    assert!(
        damaged.status == 2 && damaged.stderr.contains("the stored fit is damaged"),
        "{}",
        damaged.stderr
    );
}

fn names_of_columns_stay_text() {
    let data = spring_data(0.02, 5).replace("height", "\"=1+2,<b>\"");
    let outcome = attempt(&SPRING.replace("height", "'=1+2,<b>'"), &data, &[]).ok();
    assert_eq!(outcome.table("out.residuals.csv")["column"][0], "_1_2__b_");
    let picture =
        outcome.then("run study.toml --device cpu --set fit.guesses=16 -o out.svg").ok().read("out.svg");
    assert!(picture.contains("&lt;b&gt;") && !picture.contains("<b>"));
}

/// The spring, with a constant force as a column of its recording.
fn built() -> StudyBuilder {
    let t = times(12.0, 0.05);
    let mut heights = noisy(t.iter().map(|&t| spring(t) + 0.5), 0.02, 6);
    heights[7] = f64::NAN;
    Study::builder()
        .coordinates(["x"])
        .equations(["x'' + c*x' + k*x = push"])
        .parameter("k", 1)
        .parameter("c", 1)
        .set("signals.push", Value::table())
        .recording([("push", vec![2.0; t.len()]), ("t", t), ("height", heights)])
        .set("fit.observe.height", "x")
        .set("fit.unknown.k", [0.1, 50.0])
        .set("fit.unknown.c", [0, 2])
        .set("fit.guesses", 48)
}

fn a_program_gives_columns_and_gets_a_study() {
    let options = Options::default().device("cpu");
    let study = Study::from_bytes(&built().build().unwrap().to_bytes()).unwrap();
    let solution = study.run(&options).unwrap();
    assert_close(&solution.fit().unwrap().numbers("value").unwrap()[..2], &[4.0, 0.2], 0.02);
    assert_eq!(solution.residuals().unwrap().rows(), 240);
    assert!(solution.draw("fit", ImageFormat::Png).unwrap().starts_with(b"\x89PNG"));
    let redrawn =
        solution.with_plots([Value::table().with("kind", "fit").with("title", "A spring")]).unwrap();
    assert!(String::from_utf8(redrawn.draw("fit", ImageFormat::Svg).unwrap()).unwrap().contains("A spring"));

    let folder = tempfile::tempdir().unwrap();
    solution.save(folder.path().join("fitted.toml")).unwrap();
    for fitted in [solution.fitted().unwrap(), Study::open(folder.path().join("fitted.toml")).unwrap()] {
        let mean = fitted.run(&options).unwrap().summary().number("statistics.x.mean").unwrap();
        assert_close(&[mean], &[spring(12.0) + 0.5], 0.01);
    }
    let replayed = solution.study().replay(0, &options).unwrap();
    assert_eq!(replayed.ends().numbers("x").unwrap(), solution.ends().numbers("x").unwrap());
    let uneven = built().recording([("t", vec![0.0, 1.0]), ("height", vec![0.0])]).build().unwrap_err();
    assert!(uneven.to_string().contains("in recording 2, `height` has 1 values"), "{uneven}");
}

fn a_fit_can_be_interrupted() {
    let stop_midway = |share: f64| {
        if (0.1..0.9).contains(&share) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let outcome = built().build().unwrap().run(&Options::default().device("cpu").progress(stop_midway));
    assert!(matches!(outcome, Err(Error::Interrupted)));
}
