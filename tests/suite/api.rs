//! The Rust interface, against closed forms and against the command line.

use std::f64::consts::PI;

use lagrangia::{Error, Format, ImageFormat, Options, Solution, Study, StudyBuilder, Value};

use crate::harness::{ALL, KERNELS, assert_close, number, run};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on ALL, a_model_follows_new_rows);
    enrol!(suite, on KERNELS, results_are_the_command_lines, a_models_first_values_cost_later_ones_no_digits, a_model_makes_room_for_longer_paths);
    enrol!(suite, plain, mistakes_name_their_place, edits_replace_rows, a_packed_study_needs_no_files);
    enrol!(suite, plain, a_packed_solution_keeps_its_rows, expressions_are_evaluated_on_paths_and_hits);
    enrol!(suite, plain, shards_fill_a_folder_that_opens, markdown_keeps_names_as_text);
}

fn spring() -> StudyBuilder {
    let system = Study::builder().coordinates(["x"]).lagrangian("x'^2/2 - k*x^2/2").parameter("k", 1);
    system
        .initial("x", 1)
        .until(2)
        .set("solver.precision", "f64")
        .set("solver.rtol", 1e-11)
        .set("solver.atol", 1e-11)
}

fn a_packed_solution_keeps_its_rows() {
    let solution = rich().run(&Options::default().device("cpu")).unwrap();
    let mut bytes = solution.to_bytes();
    let unpacked = Solution::from_bytes(&bytes).unwrap();
    assert_eq!(unpacked.summary().to_json(), solution.summary().to_json());
    assert_eq!(
        unpacked.paths().unwrap().numbers("x").unwrap(),
        solution.paths().unwrap().numbers("x").unwrap()
    );

    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    assert!(matches!(Solution::from_bytes(&bytes), Err(Error::Input(why)) if why.contains("is damaged")));
}

fn expressions_are_evaluated_on_paths_and_hits() {
    let study = spring().parameter("k", 4).set("output.save_every", 1);
    let study =
        study.event("centre", Value::table().with("crossing", "x").with("record", 1)).build().unwrap();
    let solution = study.run(&Options::default().device("cpu")).unwrap();
    let accelerations = [0.0, 2.0, 4.0].map(|phase: f64| -4.0 * phase.cos());
    assert_close(&solution.evaluate_on_paths("x''").unwrap(), &accelerations, 1e-8);
    assert_close(&solution.evaluate_on_hits("centre", "kinetic()").unwrap(), &[2.0], 1e-8);
    assert!(solution.evaluate_on_hits("center", "x").unwrap_err().to_string().contains("did you mean"));
}

fn rich() -> Study {
    let plot = |kind: &str| Value::table().with("kind", kind).with("name", kind).with("y", "x");
    spring()
        .parameter("k", Value::grid(1, 4, 7))
        .initial("x'", Value::normal(0.0, 0.1))
        .set("ensemble.samples", 5)
        .set("output.save_every", 0.25)
        .event("centre", Value::table().with("crossing", "x").with("record", 2))
        .plot(plot("path"))
        .plot(plot("band"))
        .build()
        .unwrap()
}

fn cpu() -> Options {
    Options::default().device("cpu")
}

fn results_are_the_command_lines(device: &str) {
    let study = rich();
    let typed =
        run(&study.to_toml(), device, &[]).then(&format!("run study.toml --device {device} -o out.png")).ok();
    let solution = study.run(&Options::default().device(device)).unwrap();
    let folder = typed.folder.path();
    assert_eq!(solution.ends().numbers("x").unwrap(), typed.column("x"));
    assert_eq!(solution.paths().unwrap().numbers("x").unwrap(), typed.numbers("out.paths.csv", "x"));
    assert_eq!(solution.hits("centre").unwrap().numbers("t").unwrap(), typed.numbers("out.centre.csv", "t"));
    let sd = number(&typed.summary()["statistics"]["x"]["sd"]);
    assert_eq!(solution.summary().number("statistics.x.sd"), Some(sd));
    assert_eq!(solution.save(folder.join("kept.csv")).unwrap().len(), 4);
    assert_eq!(typed.read("kept.csv"), typed.read("out.csv"));
    assert_eq!(solution.plots(), ["path", "band"]);
    for plot in solution.plots() {
        let drawn = std::fs::read(folder.join(format!("out.{plot}.png"))).unwrap();
        assert!(solution.draw(plot, ImageFormat::Png).unwrap() == drawn, "{plot}");
    }
    let shape: Vec<_> = study.axes().into_iter().map(|axis| (axis.name, axis.points)).collect();
    assert_eq!(shape, [("k".to_owned(), 7), ("sample".to_owned(), 5)]);
}

fn a_model_follows_new_rows(device: &str) {
    let mut model = spring().build().unwrap().compile(&Options::default().device(device)).unwrap();
    for (call, (k, rows)) in [(4.0, 3), (0.25, 70), (9.0, 1)].into_iter().enumerate() {
        let starts: Vec<f64> = (1..=rows).map(f64::from).collect();
        let solution = model.run([("k", vec![k]), ("x", starts.clone())]).unwrap();
        let exact: Vec<f64> = starts.iter().map(|x| x * (2.0 * f64::sqrt(k)).cos()).collect();
        assert_close(solution.ends().numbers("x").unwrap(), &exact, 1e-7);
        assert_eq!(solution.summary().agrees(), (call == 0).then_some(true));
    }
    assert_eq!(model.run_checked([("k", [1.0]), ("x", [1.0])]).unwrap().summary().agrees(), Some(true));
    let other_names = model.run([("x'", [1.0])]).unwrap();
    assert_close(other_names.ends().numbers("x").unwrap(), &[2f64.cos() + 2f64.sin()], 1e-8);
}

fn a_models_first_values_cost_later_ones_no_digits(device: &str) {
    let still = Study::builder().set("system.rates.x", 0).initial("x", 1e-3).parameter("a", 2).until(1);
    let study = still.measure("gap", "(a - cos(x))^2 + sin(x)^2").build().unwrap();
    let mut model = study.compile(&Options::default().device(device)).unwrap();
    model.run([("a", [3.0])]).unwrap();
    assert_close(model.run([("a", [1.001])]).unwrap().ends().numbers("gap").unwrap(), &[2.001e-6], 1e-9);
}

fn a_model_makes_room_for_longer_paths(device: &str) {
    let study = spring().parameter("end", 1).until("end").set("output.save_every", PI).build().unwrap();
    let mut model = study.compile(&Options::default().device(device)).unwrap();
    for turns in [1, 5, 2] {
        let solution = model.run([("end", [f64::from(turns) * PI])]).unwrap();
        let exact: Vec<f64> = (0..=turns).map(|k| (-1f64).powi(k)).collect();
        assert_close(solution.paths().unwrap().numbers("x").unwrap(), &exact, 1e-8);
    }
    assert!(matches!(model.run([("end", [1e12])]), Err(Error::Input(why)) if why.contains("save_every")));
}

#[track_caller]
fn refused<T: std::fmt::Debug>(outcome: lagrangia::Result<T>, words: &str) {
    assert!(matches!(&outcome, Err(Error::Input(why)) if why.contains(words)), "{words}: {outcome:?}");
}

fn mistakes_name_their_place() {
    refused(spring().parameter("k", f64::NAN).build(), "`parameters.k` holds NaN");
    refused(spring().parameter("k", Value::rows([1.0, f64::INFINITY])).build(), "`k` is inf at position 1");
    refused(spring().until(Value::rows([1.0])).build(), "`solver.until` cannot hold rows");
    refused(spring().set("solver.untill", 1).build(), "did you mean `until`");
    refused(spring().table([("y", [1.0])]).build(), "`y`, is neither");
    refused(spring().initial("k", Value::rows([1.0])).build(), "initial.k");
    refused(spring().initial("x'", Value::rows([1.0])).initial("xdot", 1).build(), "twice");
    refused(Study::open("pendulun"), "did you mean `pendulum`");
    refused(Study::from_bytes(&rich().to_bytes()[..40]), "not a whole study");
    let study = spring().build().unwrap();
    refused(study.edit().parameter("kk", 1).build(), "did you mean `k`");
    refused(study.run(&Options::default().device("tpu")), "invalid device `tpu`");
    refused(study.run(&cpu().shard(2, 2)), "invalid shard");
    refused(study.replay(1, &cpu()), "no trajectory 1");
    let vast = study.edit().initial("x", Value::grid(0, 1, 1_000_000_000_000)).build().unwrap();
    refused(vast.run(&cpu()), "more than there is memory for");
    let mut model = study.compile(&cpu()).unwrap();
    refused(model.run([("k", vec![1.0; 2]), ("x", vec![1.0; 3])]), "`k` has 2 values, but `x` has 3");
    let solution = study.run(&cpu()).unwrap();
    refused(solution.ends().numbers("x_dt"), "did you mean `x_dot`");
    refused(solution.ends().numbers("status"), "does not hold numbers");
    refused(solution.paths(), "save_every");
    refused(solution.hits("centre"), "the study has none");
}

fn edits_replace_rows() {
    let rows = spring()
        .parameter("k", Value::rows([1.0, 4.0]))
        .initial("x_dot", Value::rows([0.0, 2.0]))
        .build()
        .unwrap();
    let ends = |study: Study| study.run(&cpu()).unwrap().ends().numbers("x").unwrap().to_vec();
    assert_close(&ends(rows.clone()), &[2f64.cos(), 4f64.cos() + 4f64.sin()], 1e-8);
    assert_close(&ends(rows.edit().initial("x'", 0).build().unwrap()), &[2f64.cos(), 4f64.cos()], 1e-8);
    assert_close(&ends(rows.edit().initial("x'", 0).parameter("k", 9).build().unwrap()), &[6f64.cos()], 1e-8);
    assert_close(&ends(rows.edit().unset("initial.x_dot").build().unwrap()), &[2f64.cos(), 4f64.cos()], 1e-8);
    let swapped = rows.edit().table([("k", [4.0, 1.0])]).build().unwrap();
    assert_close(&ends(swapped), &[4f64.cos(), 2f64.cos() + 2.0 * 2f64.sin()], 1e-8);
    assert_close(
        &ends(spring().table([("k", [4.0, 9.0])]).build().unwrap()),
        &[4f64.cos(), 6f64.cos()],
        1e-8,
    );
    let added = spring().build().unwrap().edit().parameter("k_start", Value::rows([0.0, 3.0]));
    let added = added.lagrangian("x'^2 - (k + k_start)*x^2").build().unwrap();
    assert_close(&ends(added), &[2f64.cos(), 4f64.cos()], 1e-8);
}

fn a_packed_study_needs_no_files() {
    let folder = tempfile::tempdir().unwrap();
    let signal = folder.path().join("push.csv");
    std::fs::write(&signal, "t,push\n0,0\n2,2\n").unwrap();
    let study = spring().set("signals.push.file", signal.to_str().unwrap()).set("system.forces.x", "push");
    let study = study.initial("x", Value::rows([0.0, 1.0])).build().unwrap();
    drop(folder);
    let copy = Study::from_bytes(&study.to_bytes()).unwrap().edit().until(1).build().unwrap();
    let exact = [1.0 - 1f64.sin(), 1.0 - 1f64.sin() + 1f64.cos()];
    assert_close(copy.run(&cpu()).unwrap().ends().numbers("x").unwrap(), &exact, 1e-8);
}

fn shards_fill_a_folder_that_opens() {
    let study = rich();
    let folder = tempfile::tempdir().unwrap();
    study.run_to([folder.path()], &cpu().shard(0, 2)).unwrap();
    let half = Solution::open(folder.path(), &cpu()).unwrap();
    assert!(
        half.ends().rows() == 18 && half.summary().warnings().iter().any(|why| why.contains("are missing"))
    );
    study.run_to([folder.path()], &cpu().shard(1, 2)).unwrap();
    let opened = Solution::open(folder.path(), &cpu()).unwrap();
    let direct = study.run(&cpu()).unwrap();
    assert_eq!(opened.paths().unwrap().numbers("x").unwrap(), direct.paths().unwrap().numbers("x").unwrap());
    assert_eq!(
        opened.draw("band", ImageFormat::Svg).unwrap(),
        direct.draw("band", ImageFormat::Svg).unwrap()
    );
    let reported = lagrangia::report(folder.path(), [""; 0], &cpu()).unwrap();
    assert_eq!((reported.agrees(), reported.number("trajectories")), (Some(true), Some(35.0)));
}

fn markdown_keeps_names_as_text() {
    let study = Study::builder().coordinates(["_a_"]).lagrangian("_a_'^2").until(1).build().unwrap();
    let page = study.equations(Format::Markdown).unwrap();
    assert!(page.contains("&#95;a&#95;") && page.contains("$$ L = "), "{page}");
}
