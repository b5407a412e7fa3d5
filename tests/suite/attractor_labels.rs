//! The settings that a study leaves out must get single values of `attractor` right.

use lagrangia::Options;

use crate::attractors::{TABLE, WELLS, kinds, opened};
use crate::harness::{KERNELS, Outcome, number, run};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on KERNELS, labels_hold_after_a_chaotic_transient);
    enrol!(suite, plain, labels_hold_beside_named_settings, labels_hold_in_every_kind_of_flow);
    enrol!(suite, plain, sound_labels_keep_cheap_settings, labels_that_no_setting_holds_get_a_warning);
    enrol!(suite, plain, a_model_judges_the_labels_of_each_call);
}

/// Duffing's two wells, each with a cycle, after a chaotic transient.
const DUFFING: &str =
    "[system]\nrates = { x = 'v', v = 'x - x^3 - 0.25*v + F*cos(t)' }\n[parameters]\nF = 0.25
    [solver]\nuntil = '160*pi'\n[attractors]\nafter = '120*pi'\nevery = '2*pi'\n";
const GRID: &str =
    "[initial]\nx = { from = -2, to = 2, points = 24 }\nv = { from = -2, to = 2, points = 24 }\n";
/// The sign of x at the end of each, by Taylor series of order 25 in 80-bit numbers, with 64 steps to a period. With 48
/// steps, one of them differs. With SciPy's DOP853 at an rtol of 3e-14, seven do.
const TRUE_WELLS: &str = "
    -++--+---+-++--+----+--+ ++--+-++-----++-++--++-- -++-+++--+------++++-+-+ -+-++++++----++-+-+-+--+
    --+++-++--+++++--+--+++- ++++-++++-+-+-++++--+--- +++---+-+-------+--+++-+ -+++++++-+---+++---++---
    --+++---+-----++-+-+--+- -+-++++-+---+-+-++++-++- ++--+--+---++----++-++++ ++--+--+----+--+++++---+
    +++++----+--+--+++---+-+ +--+-+--+-+---++++-+++-- -++------++++--+-+---+++ --++--+++----+--------+-
    ------+++++--+-+++-+-+-+ ----+-++-++++++--+-+-+++ ------++-+++++-++--+-+++ ----+-++++++++--+---+++-
    ---+-+--+++++------++--- -+-+-++-+-----++-+++++++ -+-+--++----+--+--+++++- ++--+-+---++++++++++-+++";
const LORENZ: &str = "[system]\nrates = { x = '10*(y - x)', y = 'x*(r - z) - y', z = 'x*y - 8/3*z' }
    [parameters]\nr = 28\n[initial]\nx = { from = -12, to = 12, points = 16 }\ny = { from = -11, to = 13, points = 16 }
    z = 23\n[solver]\nuntil = 400\n[attractors]\nafter = 300\n";
const TIGHT: [&str; 3] = ["solver.precision=f64", "solver.method=dop853", "solver.rtol=1e-13"];

fn duffing(device: &str, settings: &[&str]) -> Outcome {
    run(&format!("{DUFFING}{GRID}"), device, settings)
}

/// The well that each label stands for, or 0 where there is none. The numbers themselves swap with nearly equal shares.
fn wells(outcome: &Outcome) -> Vec<i32> {
    let points = outcome.numbers(TABLE, "x");
    let well = |&label: &f64| if label.is_nan() { 0 } else { points[label as usize - 1].signum() as i32 };
    outcome.column("attractor").iter().map(well).collect()
}

fn share_agreeing<T: PartialEq>(found: &[T], expected: &[T]) -> f64 {
    assert_eq!(found.len(), expected.len());
    found.iter().zip(expected).filter(|(found, expected)| found == expected).count() as f64
        / found.len() as f64
}

fn true_wells() -> Vec<i32> {
    let signs = TRUE_WELLS.chars().filter(|sign| !sign.is_whitespace());
    signs.map(|sign| if sign == '+' { 1 } else { -1 }).collect()
}

fn share_right(outcome: &Outcome) -> f64 {
    share_agreeing(&wells(outcome), &true_wells())
}

fn labels_hold_after_a_chaotic_transient(device: &str) {
    let outcome = duffing(device, &[]);
    let share = share_right(&outcome);
    assert!(share >= 0.98, "{share}: {}", outcome.stdout);
    assert!(outcome.stdout.contains("`attractor` is wrong for"), "{}", outcome.stdout);
}

fn labels_hold_beside_named_settings() {
    assert!(share_right(&duffing("cpu", &["solver.precision=f32"])) < 0.9);
    for named in ["solver.precision=f64", "solver.method=tsit5", "solver.dt=pi/1000"] {
        let share = share_right(&duffing("cpu", &[named]));
        assert!(share >= 0.98, "{named}: {share}");
    }
    let summary = duffing("cpu", &["solver.rtol=1e-6"]).summary();
    assert!(summary["precision"] == "f64" && summary["solver"]["rtol"] == 1e-6, "{summary}");

    // The tightest rows take more steps than this.
    let limited = duffing("cpu", &["solver.max_steps=4000"]);
    assert_eq!(limited.summary()["precision"], "f64");
    assert!(limited.statuses().iter().all(|status| status == "finished"));
}

fn labels_hold_in_every_kind_of_flow() {
    // Rössler's chaos beside the wells makes two chaotic attractors.
    let rossler = ["system.rates.a=-b - c", "system.rates.b=a + 0.2*b", "system.rates.c=0.2 + c*(a - 5.7)"];
    let chaotic = duffing("cpu", &rossler);
    assert_eq!(kinds(&chaotic), ["chaotic"; 2]);
    assert!(share_right(&chaotic) >= 0.98, "{}", chaotic.stdout);

    let duffing = format!("{DUFFING}{GRID}");
    let wall = ["events.wall={when='x > 1.5 and v > 0',set={v='-0.9*v'}}", "parameters.F=0.24"];
    for (study, settings) in [(LORENZ, &["parameters.r=20"][..]), (&duffing, &wall)] {
        let chosen = run(study, "cpu", settings);
        let tight = run(study, "cpu", &[settings, &TIGHT].concat());
        assert_eq!(kinds(&chosen).len(), 2, "{settings:?}");
        let share = share_agreeing(&wells(&chosen), &wells(&tight));
        assert!(share >= 0.98, "{settings:?}: {share}: {}", chosen.stdout);
    }

    let sweep = ["parameters.F={values=[0.1,0.25]}", "initial.x={from=-2,to=2,points=8}"];
    let signs = |outcome: Outcome| outcome.column("x").iter().map(|&x| x > 0.0).collect::<Vec<bool>>();
    let tight = signs(run(&duffing, "cpu", &[&sweep[..], &TIGHT].concat()));
    assert!(share_agreeing(&signs(run(&duffing, "cpu", &sweep)), &tight) >= 0.98);
}

fn sound_labels_keep_cheap_settings() {
    for study in [WELLS, LORENZ] {
        let summary = run(study, "cpu", &[]).summary();
        assert_eq!(summary["precision"], "f32");
        assert_eq!(summary["attractors"]["labels"]["agreeing"], 1.0);
    }
}

/// At F = 0.3 the chaos lasts and joins the wells, so the chain's second point starts anywhere.
fn labels_that_no_setting_holds_get_a_warning() {
    let outcome =
        duffing("cpu", &["parameters.F={values=[0.3,0.25],carry=true}", "initial.x={values=[-1,0.5]}"]);
    assert_eq!(number(&outcome.summary()["solver"]["rtol"]), 1e-14);
    assert!(outcome.stderr.contains("no setting mends this"), "{}", outcome.stderr);
}

/// The first call's starts have about the range of the second call's, but settle soon.
fn a_model_judges_the_labels_of_each_call() {
    let mut model = opened(DUFFING).compile(&Options::default().device("cpu")).unwrap();
    let axis = |k: u32| f64::from(k) * (4.0 / 23.0) - 2.0;
    let x: Vec<f64> = (0..576).map(|k| axis(k / 24)).collect();
    let v: Vec<f64> = (0..576).map(|k| axis(k % 24)).collect();
    model.run([("x", vec![-0.7, 1.26, 0.3]), ("v", vec![0.06, -0.1, 0.8])]).unwrap();
    let solution = model.run([("x", x), ("v", v)]).unwrap();
    let found: Vec<i32> = solution.ends().numbers("x").unwrap().iter().map(|x| x.signum() as i32).collect();
    assert!(share_agreeing(&found, &true_wells()) >= 0.98);
}
