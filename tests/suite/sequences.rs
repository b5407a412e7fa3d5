//! Signals with a sequence for each trajectory, against closed forms and against signals that all trajectories share.

use lagrangia::{Array, Error, Options, Solution, Study, StudyBuilder, Value};

use crate::harness::{ALL, KERNELS, assert_close};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on ALL, each_interpolation_has_its_integral, sequences_pair_up_with_rows_under_axes_and_samples);
    enrol!(suite, on KERNELS, later_batches_of_any_size_use_the_first_kernel, sequences_serve_as_targets_and_starts);
    enrol!(suite, on ALL, every_sequence_meets_the_same_paths_of_noise);
    enrol!(suite, plain, the_pilot_serves_faint_and_strong_sequences, a_batch_of_zeros_promises_nothing);
    enrol!(suite, plain, sequences_go_wherever_the_study_does, a_solution_keeps_its_own_sequences);
    enrol!(suite, plain, members_of_a_family_take_sequences, bad_sequences_are_refused);
    enrol!(suite, on ALL, each_row_may_have_a_table_of_its_own);
    enrol!(suite, plain, rows_that_f32_cannot_tell_apart_get_a_warning);
}

const TIMES: [f64; 6] = [0.0, 0.1, 0.35, 0.5, 0.8, 1.0];

fn on(device: &str) -> Options {
    Options::default().device(device)
}

fn ends(solution: &Solution, name: &str) -> Vec<f64> {
    let table = solution.ends();
    match table.integers(name) {
        Ok(counts) => counts.iter().map(|&count| count as f64).collect(),
        Err(_) => table.numbers(name).unwrap().to_vec(),
    }
}

/// Each size times `shape`, at the times.
fn scaled(sizes: &[f64], shape: impl Fn(f64) -> f64) -> Vec<f64> {
    sizes.iter().flat_map(|size| TIMES.map(|t| size * shape(t))).collect()
}

fn random(rows: usize, seed: u64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..rows * TIMES.len()).map(|_| 2.0 * random.f64() - 1.0).collect()
}

fn trapezoids(sequences: &[f64]) -> Vec<f64> {
    let area = |u: &[f64]| (1..u.len()).map(|k| (u[k - 1] + u[k]) / 2.0 * (TIMES[k] - TIMES[k - 1])).sum();
    sequences.chunks(TIMES.len()).map(area).collect()
}

/// x is the integral of u.
fn integrator() -> StudyBuilder {
    Study::builder().set("system.rates.x", "u").signal("u", TIMES, [0; 6]).until(1)
}

fn each_interpolation_has_its_integral(device: &str) {
    let mut study = Study::builder().until(1);
    for (name, interpolation) in [("a", "held"), ("b", "linear"), ("c", "cubic"), ("d", "cubic-from-rest")] {
        study =
            study.signal(name, TIMES, [0; 6]).set(&format!("signals.{name}.interpolation"), interpolation);
        study = study.set(&format!("system.rates.{name}_sum"), name);
    }
    let study = study.measure("c_slope", "c'").measure("c_peak", Value::table().with("max", "c"));
    let mut model = study.build().unwrap().compile(&on(device)).unwrap();
    for (seed, sizes) in [[1.0, 2.0, 3.0], [2.5, 1.5, 0.5]].iter().enumerate() {
        let noise = random(3, seed as u64);
        let solution = model.run_checked([
            ("a", Array::sequences(6, noise.clone())),
            ("b", Array::sequences(6, noise.clone())),
            ("c", Array::sequences(6, scaled(sizes, |t| t - t.powi(3)))),
            ("d", Array::sequences(6, scaled(sizes, |t| 3.0 * t * t - 2.0 * t.powi(3)))),
        ]);
        let solution = solution.unwrap();
        assert_eq!(solution.summary().agrees(), Some(true));
        let rectangles = |u: &[f64]| (1..6).map(|k| u[k - 1] * (TIMES[k] - TIMES[k - 1])).sum();
        assert_close(&ends(&solution, "a_sum"), &noise.chunks(6).map(rectangles).collect::<Vec<f64>>(), 1e-5);
        assert_close(&ends(&solution, "b_sum"), &trapezoids(&noise), 1e-5);
        assert_close(&ends(&solution, "c_sum"), &sizes.map(|size| size / 4.0), 1e-5);
        assert_close(&ends(&solution, "d_sum"), &sizes.map(|size| size / 2.0), 1e-5);
        assert_close(&ends(&solution, "c_slope"), &sizes.map(|size| -2.0 * size), 1e-4);
        assert_close(&ends(&solution, "c_peak"), &sizes.map(|size| size * 2.0 / 27f64.sqrt()), 1e-5);
    }
}

fn later_batches_of_any_size_use_the_first_kernel(device: &str) {
    let study = integrator().signal("shared", [0, 1], [0, 2]).set("system.rates.x", "u + shared");
    let study = study.set("solver.precision", "f32").set("solver.method", "rk4").set("solver.dt", 0.125);
    let mut model = study.build().unwrap().compile(&on(device)).unwrap();
    // From 1,024 trajectories a GPU makes its own inputs, with a shader that the first call compiles.
    for (call, rows) in [1100, 1, 2500, 40, 2500].into_iter().enumerate() {
        let sequences = random(rows, call as u64);
        let start = 10f64.powi(-(call as i32));
        let solution =
            model.run([("u", Array::sequences(6, sequences.clone())), ("x", [start].into())]).unwrap();
        let exact: Vec<f64> = trapezoids(&sequences).iter().map(|area| start + area + 1.0).collect();
        assert_close(&ends(&solution, "x"), &exact, 1e-5);
        assert_eq!(solution.summary().agrees(), (call == 0).then_some(true));
        assert_eq!(solution.summary().number("seconds.compile") == Some(0.0), call > 0);
    }
}

fn sequences_pair_up_with_rows_under_axes_and_samples(device: &str) {
    let pendulum = Study::builder()
        .coordinates(["x"])
        .lagrangian("x'^2/2 + k*cos(x)")
        .set("system.forces.x", "20*u + bias - 0.5*sign(x')")
        .parameter("k", Value::values([1, 9]))
        .initial("x'", Value::normal(1.0, 0.1))
        .set("ensemble.samples", 2)
        .event(
            "wall",
            Value::table().with("when", "x > 0.3").with("set", Value::table().with("x_dot", "-x'")),
        )
        .event("push", Value::table().with("crossing", "u"))
        .measure("effort", Value::table().with("integral", "u^2"))
        .set("solver.precision", "f64")
        .set("solver.rtol", 1e-10)
        .set("solver.atol", 1e-10)
        .until(1);
    let sequences = random(3, 7);
    let starts = [0.0, 0.1, 0.2];
    let batch = pendulum.clone().signal("u", TIMES, Value::sequences(6, sequences.clone()));
    let batch =
        batch.signal("bias", [0, 1], Value::sequences(2, [1.0, -1.0])).initial("x", Value::rows(starts));
    let together = batch.build().unwrap().run(&on(device)).unwrap();
    assert_eq!(together.summary().agrees(), Some(true));
    assert!(ends(&together, "wall_count").iter().any(|&hits| hits > 0.0));
    for (row, sequence) in sequences.chunks(6).enumerate() {
        let alone = pendulum.clone().signal("u", TIMES, sequence.to_vec()).signal("bias", [0, 1], [1, -1]);
        let alone =
            alone.initial("x", starts[row]).build().unwrap().run(&on("reference").check(false)).unwrap();
        for name in ["x", "x_dot", "effort", "wall_count", "push_count"] {
            let column = ends(&together, name);
            assert_close(&[0, 1, 6, 7].map(|k| column[k + 2 * row]), &ends(&alone, name), 1e-7);
        }
    }
}

fn every_sequence_meets_the_same_paths_of_noise(device: &str) {
    let study =
        integrator().set("system.rates.x", "u + xi").set("system.rates.w", "xi").set("noise.xi", "white");
    let study = study.set("solver.dt", 0.05).set("ensemble.samples", 2).build().unwrap();
    let mut model = study.compile(&on(device)).unwrap();
    for seed in 0..2 {
        let sequences = random(3, seed);
        let solution = model.run_checked([("u", Array::sequences(6, sequences.clone()))]).unwrap();
        let wiener = ends(&solution, "w");
        assert_ne!(wiener[0], wiener[1]);
        let exact: Vec<f64> =
            trapezoids(&sequences).iter().flat_map(|area| [area + wiener[0], area + wiener[1]]).collect();
        assert_close(&ends(&solution, "x"), &exact, 1e-5);
    }
}

fn sequences_serve_as_targets_and_starts(device: &str) {
    let study =
        Study::builder().coordinates(["x"]).lagrangian("3*x'^2/2").signal("path", TIMES, [0; 6]).until(1);
    let study = study.set("signals.path.interpolation", "cubic").set("controller.kind", "inverse-dynamics");
    let study = study.set("controller.target.x", "path").measure("force", "torque(x)");
    let mut model = study.build().unwrap().compile(&on(device)).unwrap();
    for sizes in [[1.0, -2.0], [3.0, -1.0]] {
        let paths = scaled(&sizes, |t| 1.0 + t + t.powi(3));
        let solution = model.run([("path", Array::sequences(6, paths))]).unwrap();
        assert_close(&ends(&solution, "x_start"), &sizes, 1e-12);
        assert_close(&ends(&solution, "x"), &sizes.map(|size| 3.0 * size), 1e-4);
        assert_close(&ends(&solution, "force"), &sizes.map(|size| 18.0 * size), 1e-3);
    }
}

/// From rest, x'' + 400 x = a t gives x = a (t - sin(20 t)/20)/400.
fn the_pilot_serves_faint_and_strong_sequences() {
    let spring =
        Study::builder().coordinates(["x"]).lagrangian("x'^2/2 - 200*x^2").set("system.forces.x", "u");
    let mut model = spring.signal("u", TIMES, [0; 6]).until(1).build().unwrap().compile(&on("cpu")).unwrap();
    let mut mixed = vec![1e6; 300];
    mixed[137] = 1e-9;
    for sizes in [vec![1e6; 300], mixed] {
        let solution = model.run([("u", Array::sequences(6, scaled(&sizes, |t| t)))]).unwrap();
        let shares: Vec<f64> =
            ends(&solution, "x").iter().zip(&sizes).map(|(x, size)| 400.0 * x / size).collect();
        assert_close(&shares, &[1.0 - 20f64.sin() / 20.0; 300], 1e-3);
    }
}

fn a_batch_of_zeros_promises_nothing() {
    let cart = Study::builder().coordinates(["x"]).lagrangian("x'^2/2").set("system.forces.x", "u");
    let mut model = cart.signal("u", TIMES, [0; 6]).until(1).build().unwrap().compile(&on("cpu")).unwrap();
    let idle = model.run([("u", [0.0; 6])]).unwrap();
    assert!(!idle.ends().names().iter().any(|name| name.ends_with("_drift")));
    assert_close(&ends(&model.run([("u", [2.0; 6])]).unwrap(), "x"), &[1.0], 1e-5);
}

fn sequences_go_wherever_the_study_does() {
    let sequences = random(5, 1);
    let exact: Vec<f64> =
        trapezoids(&sequences).iter().zip(1..).map(|(area, x)| area + f64::from(x)).collect();
    let study = integrator().set("signals.u.values", Value::sequences(6, sequences));
    let study = study.initial("x", Value::rows([1.0, 2.0, 3.0, 4.0, 5.0])).build().unwrap();
    let copy = Study::from_bytes(&study.to_bytes()).unwrap().edit().measure("twice", "2*x").build().unwrap();
    assert_close(&ends(&copy.run(&on("cpu")).unwrap(), "x"), &exact, 1e-5);
    assert_close(&ends(&study.replay(3, &on("cpu")).unwrap(), "x"), &exact[3..4], 1e-5);

    let folder = tempfile::tempdir().unwrap();
    study.run_to([folder.path()], &on("cpu").shard(0, 2)).unwrap();
    let other = study.edit().set("signals.u.values", Value::sequences(6, random(5, 2))).build().unwrap();
    refused(other.run_to([folder.path()], &on("cpu")), "signals.u.values = array have changed");
    Study::from_folder(folder.path()).unwrap().run_to([folder.path()], &on("cpu")).unwrap();
    let whole = Solution::open(folder.path(), &on("cpu").require_whole(true)).unwrap();
    assert_close(&ends(&whole, "x"), &exact, 1e-5);

    let file = folder.path().join("typed.toml");
    std::fs::write(&file, study.edit().initial("x", 0).build().unwrap().to_toml()).unwrap();
    refused(Study::open(file), "this stands for an array that a program gave");
    let listed = study.edit().initial("x", 0).set("signals.u.values", [1; 6]).build().unwrap();
    assert_close(&ends(&listed.run(&on("cpu")).unwrap(), "x"), &[1.0], 1e-5);
}

fn a_solution_keeps_its_own_sequences() {
    let mut model = integrator().build().unwrap().compile(&on("cpu")).unwrap();
    let batches = [random(4, 1), random(4, 2), random(4, 3)];
    let solutions = batches.clone().map(|batch| model.run([("u", Array::sequences(6, batch))]).unwrap());
    for (solution, batch) in solutions.iter().zip(&batches) {
        let study = solution.study();
        assert_eq!(study.input_values("u").unwrap(), *batch);
        assert_close(&ends(&study.run(&on("reference")).unwrap(), "x"), &trapezoids(batch), 1e-5);
    }
}

fn members_of_a_family_take_sequences() {
    let study = Study::builder().set("system.rates.x", "u1 + u2").signal("u[1..2]", TIMES, [1; 6]).until(1);
    let mut model = study.build().unwrap().compile(&on("cpu")).unwrap();
    let solution = model.run([("u2", Array::sequences(6, scaled(&[2.0, 4.0], |t| t)))]).unwrap();
    assert_close(&ends(&solution, "x"), &[2.0, 3.0], 1e-5);
}

#[track_caller]
fn refused<T: std::fmt::Debug>(outcome: lagrangia::Result<T>, words: &str) {
    assert!(matches!(&outcome, Err(Error::Input(why)) if why.contains(words)), "{words}: {outcome:?}");
}

fn bad_sequences_are_refused() {
    let mut model = integrator().build().unwrap().compile(&on("cpu")).unwrap();
    let sound = || Array::sequences(6, random(3, 0));
    let mut holed = random(3, 0);
    holed[8] = f64::NAN;
    // A first call reads the study, and a later one does not.
    for _ in 0..2 {
        let mut call = |u: Array, x: &[f64]| model.run([("u", u), ("x", x.into())]);
        refused(call(Array::sequences(6, holed.clone()), &[0.0]), "`u` is NaN at sample 2 of sequence 1");
        refused(call(Array::sequences(3, random(3, 0)), &[0.0]), "(6, 3), but 6 times");
        refused(call(Array::sequences(4, random(3, 0)), &[0.0]), "not whole sequences of 4");
        refused(call(Array::sequences(0, random(3, 0)), &[0.0]), "not whole sequences of 0");
        refused(call(Array::sequences(6, []), &[0.0]), "`u` has no values");
        refused(call(random(3, 0).into(), &[0.0]), "(1, 18), but 6 times");
        refused(call(sound(), &[0.0; 2]), "`u` has 3 sequences, but the other arrays");
        call(sound(), &[0.0]).unwrap();
    }
    refused(model.run([("x", sound())]), "no signal of that name");
    refused(model.run([("u", sound()), ("u", sound())]), "twice");
    let given = || Value::sequences(6, random(3, 0));
    refused(integrator().signal("u", [0.0, 0.1, 0.1, 0.5, 0.8, 1.0], given()).build(), "times must increase");
    refused(integrator().signal("u", TIMES, given()).until(2).build(), "signals.u");
    refused(integrator().initial("x", given()).build(), "`initial.x` cannot hold sequences");
    let times: Vec<u32> = (0..=1024).collect();
    let long = integrator().signal("u", times, Value::sequences(1025, [0.0; 1025]));
    refused(long.initial("x", Value::rows([0.0; 20_000])).build(), "several batches");

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("u.csv");
    std::fs::write(&file, "t,u\n0,0\n2,2\n").unwrap();
    let recorded = integrator().set("signals.u", Value::table().with("file", file.to_str().unwrap()));
    refused(
        recorded.build().unwrap().compile(&on("cpu")).unwrap().run([("u", [1.0, 2.0])]),
        "must list its `times`",
    );
}

fn rows_that_f32_cannot_tell_apart_get_a_warning() {
    let collides = |sizes: &[f64], starts: Vec<f64>| {
        let values = Value::sequences(TIMES.len(), scaled(sizes, |_| 1.0));
        let builder = integrator().set("signals.u.values", values).set("solver.precision", "f32");
        let mut model = builder.build().unwrap().compile(&on("cpu")).unwrap();
        let solution = model.run([("x", starts)]).unwrap();
        solution.summary().warnings().iter().any(|warning| warning.contains("are the same in f32"))
    };
    assert!(collides(&[1.0, 1.0 + 1e-10], vec![1.0, 1.0]));
    assert!(collides(&[1.0, 1.0], vec![1.0, 1.0 + 1e-10]));
    assert!(!collides(&[1.0, -1.0], vec![1.0, 1.0 + 1e-10]));
    assert!(!collides(&[1.0, 1.0], vec![1.0, 1.0]));
}

fn each_row_may_have_a_table_of_its_own(device: &str) {
    // x' = k x
    let rates = [0.5, 2.0];
    let study = Study::builder().set("system.rates.x", "u(x)").initial("x", 0.05).until(1);
    let study = study.signal("u", TIMES, Value::sequences(TIMES.len(), scaled(&rates, |x| x)));
    let solution = study.build().unwrap().run(&on(device)).unwrap();
    assert_close(&ends(&solution, "x"), &rates.map(|k| 0.05 * k.exp()), 1e-5);
}
