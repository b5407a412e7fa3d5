//! `[attractors]`, against closed forms, published values and symmetries.

use std::f64::consts::{PI, TAU};

use lagrangia::{ImageFormat, Options, Study};

use crate::harness::{ALL, KERNELS, Outcome, assert_close, assert_refused, attempt, number, run};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on ALL, nested_cycles_differ, impacts_have_their_period);
    enrol!(suite, on KERNELS, units_do_not_matter, periods_are_least_and_mirror_images_differ);
    enrol!(
        suite,
        plain,
        the_logistic_map_doubles_into_chaos,
        a_slow_doubling_is_no_torus,
        circle_maps_lock_or_wander
    );
    enrol!(
        suite,
        plain,
        chaotic_attractors_coexist,
        a_chaotic_transient_is_no_attractor,
        what_has_not_settled_is_empty
    );
    enrol!(
        suite,
        plain,
        a_drive_may_vanish_or_leave_a_point_at_rest,
        angles_count_modulo_a_turn,
        a_hamiltonian_may_have_a_tabulated_potential,
        friction_sticks_and_slips
    );
    enrol!(suite, plain, tori_near_resonances_are_found, labels_are_compared_with_a_tighter_run);
    enrol!(suite, plain, basins_are_measured_and_drawn, folders_and_shards_give_the_same_numbers);
    enrol!(
        suite,
        plain,
        other_columns_stand_beside_it,
        tables_and_models_have_cells,
        a_carried_sweep_shows_hysteresis,
        bad_searches_are_refused
    );
}

pub const TABLE: &str = "out.attractors.csv";

/// x settles on the root that has its sign: 1 or -1.
pub const WELLS: &str = "[system]\nrates = { x = 'a*x - x^3', y = '-y' }\n[parameters]\na = 1
    [initial]\nx = { from = -1.15, to = 1.75, points = 30 }\ny = { from = -1, to = 1, points = 10 }
    [solver]\nuntil = 30\n[attractors]\nafter = 20\n";
pub const LOGISTIC: &str = "[system]\nmap = { x = 'r*x*(1 - x)' }\n[parameters]\nr = 4
    [initial]\nx = { from = 0.11, to = 0.93, points = 6 }\n[solver]\nuntil = 4000\n[attractors]\nafter = 2000\n";
const LORENZ: &str = "[system]\nrates = { x = '10*(y - x)', y = 'x*(r - z) - y', z = 'x*y - 8/3*z' }
    [initial]\nx = { from = -12, to = 12, points = 6 }\ny = { from = -11, to = 13, points = 6 }\nz = 23
    [parameters]\nr = 28\n[solver]\nuntil = 800\n[attractors]\nafter = 500\n";

/// A unit mass in a potential, under a force.
pub fn particle(potential: &str, force: &str) -> String {
    format!(
        "[system]\ncoordinates = ['x']\nkinetic = \"x'^2/2\"\npotential = '{potential}'\nforces = {{ x = \"{force}\" }}
        [initial]\nx = {{ from = 0.3, to = 2, points = 3 }}\nx_dot = {{ values = [-1, 0.5] }}
        [solver]\nuntil = 200\n[attractors]\nafter = 100\n"
    )
}

pub fn opened(text: &str) -> Study {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("study.toml");
    std::fs::write(&path, text).unwrap();
    Study::open(path).unwrap()
}

pub fn kinds(outcome: &Outcome) -> Vec<String> {
    outcome.table(TABLE)["kind"].clone()
}

/// Zero where there is none.
pub fn periods(outcome: &Outcome) -> Vec<f64> {
    outcome.numbers(TABLE, "period").into_iter().map(|period| period.max(0.0)).collect()
}

#[track_caller]
pub fn assert_all_settled(outcome: &Outcome) {
    assert_eq!(outcome.summary()["attractors"]["unsettled"], 0, "{}", outcome.stderr);
}

#[track_caller]
pub fn assert_none_settled(outcome: &Outcome, advice: &str) {
    assert!(outcome.column("attractor").iter().all(|label| label.is_nan()) && kinds(outcome).is_empty());
    let stderr = &outcome.stderr;
    assert!(stderr.contains("most trajectories are unsettled") && stderr.contains(advice), "{stderr}");
}

/// The circles with r² = 1 and 1.2 attract, and that with 1.1 parts their basins.
fn nested_cycles_differ(device: &str) {
    let study = "[system]\nrates = { x = '-y - pull*x', y = 'x - pull*y' }
        [define]\ns = 'x^2 + y^2'\npull = '10*(s - 1)*(s - 1.1)*(s - 1.2)'
        [initial]\nx = { from = 0.8, to = 1.2, points = 9 }\n[solver]\nuntil = 80\n[attractors]\nafter = 50";
    let outcome = run(study, device, &[]);
    assert_eq!(outcome.column("attractor"), [1.0, 1.0, 1.0, 1.0, 1.0, 2.0, 2.0, 2.0, 2.0]);
    assert_close(&periods(&outcome), &[TAU; 2], 1e-7);
    assert_close(&outcome.numbers(TABLE, "fraction"), &[5.0 / 9.0, 4.0 / 9.0], 1e-15);
    assert_close(&outcome.numbers(TABLE, "fraction_error"), &[20f64.sqrt() / 27.0; 2], 1e-15);
    let points = outcome.numbers(TABLE, "x").into_iter().zip(outcome.numbers(TABLE, "y"));
    assert_close(&points.map(|(x, y)| x * x + y * y).collect::<Vec<_>>(), &[1.0, 1.2], 1e-5);
}

/// An integrate-and-fire neuron takes ln(I/(I - 1)) to reach its threshold.
fn impacts_have_their_period(device: &str) {
    let study = "[system]\nrates = { v = 'I - v' }\n[parameters]\nI = { values = [0.5, 1.5] }
        [initial]\nv = { from = 0, to = 0.9, points = 10 }\n[events.spike]\nwhen = 'v > 1'\nset = { v = 0 }
        [solver]\nuntil = 40\n[attractors]\nafter = 20";
    let outcome = run(study, device, &[]);
    assert_eq!(kinds(&outcome), ["fixed", "periodic"]);
    assert_close(&periods(&outcome), &[0.0, 3f64.ln()], 1e-8);
    assert_all_settled(&outcome);
}

/// The Lorenz system with x in millionths, y in thousands and time in nanoseconds. The period is SciPy's.
fn units_do_not_matter(device: &str) {
    let study = "[system]\nrates = { x = '1e10*(1e-9*y - x)', y = '1e9*(1e9*x*(r - z) - y)', z = '1e9*(1e3*x*y - 8/3*z)' }
        [parameters]\nr = { values = [10, 28, 350] }\n[initial]\nx = { values = [-7e-6, 7e-6] }\ny = { values = [-2e3, 2e3] }
        z = 5\n[solver]\nuntil = 150e-9\n[attractors]\nafter = 100e-9";
    let outcome = run(study, device, &[]);
    assert_eq!(kinds(&outcome), ["fixed", "fixed", "chaotic", "periodic"]);
    assert_eq!(outcome.numbers(TABLE, "fraction"), [0.5, 0.5, 1.0, 1.0]);
    assert_close(&periods(&outcome), &[0.0, 0.0, 0.0, 0.388_487_581_838e-9], 1e-17);
}

/// The driven pendulum of Taylor's Classical Mechanics doubles at 1.0663, 1.0793, 1.0821 and 1.0827, and is chaotic from 1.0829.
fn periods_are_least_and_mirror_images_differ(device: &str) {
    let study = "[system]\ncoordinates = ['x']\nlagrangian = \"x'^2/2 + 9*pi^2*cos(x)\"
        forces = { x = \"9*pi^2*g*cos(2*pi*t) - 3*pi/2*x'\" }\n[parameters]\ng = { values = [1.078, 1.081, 1.0826, 1.0828, 1.083] }
        [initial]\nx = { values = [-1.6, 1.6] }\n[solver]\nuntil = 600\n[attractors]\nafter = 400\nevery = 1";
    let outcome = run(study, device, &[]);
    assert_eq!(periods(&outcome), [2.0, 2.0, 4.0, 4.0, 8.0, 8.0, 16.0, 16.0, 0.0, 0.0]);
    assert_eq!(kinds(&outcome)[8..], ["chaotic"; 2]);
    assert_all_settled(&outcome);
}

/// The doublings are at 3, 3.4495, 3.5441, 3.5644, 3.5688 and 3.56969, and accumulate at 3.569946. Period 3 begins at 1 + √8.
fn the_logistic_map_doubles_into_chaos() {
    let sweep = "parameters.r={values=[2.99,3.2,3.5,3.56,3.566,3.569,3.5698,3.57,3.6,3.83,3.8565,4]}";
    let outcome = run(LOGISTIC, "cpu", &[sweep]);
    assert_eq!(periods(&outcome), [0.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 0.0, 0.0, 3.0, 0.0, 0.0]);
    let kinds = kinds(&outcome);
    assert!(kinds[0] == "fixed" && [7, 8, 10, 11].iter().all(|&row| kinds[row] == "chaotic"), "{kinds:?}");
    assert_all_settled(&outcome);

    // At r = 4, the start 0.75 is an unstable fixed point inside the attractor.
    let labels = run(LOGISTIC, "cpu", &["initial.x={values=[0.3,0.75]}"]).column("attractor");
    assert!(labels[0] == 1.0 && labels[1].is_nan(), "{labels:?}");
}

fn a_slow_doubling_is_no_torus() {
    let sweep = "parameters.r={values=[3,3.4,3.44948,3.449489742783178,3.4495,3.54409,3.5441]}";
    let outcome = run(LOGISTIC, "cpu", &[sweep, "initial.x=0.3"]);
    assert!(
        periods(&outcome)[0] == 2.0 && kinds(&outcome).iter().all(|kind| kind == "periodic"),
        "{}",
        outcome.stdout
    );
    assert!(outcome.summary()["attractors"]["unsettled"].as_u64() > Some(0));
}

/// Below K = 1 there is no chaos. The tongue of rest reaches to K/2π, and 1/2 lies in that of period 2.
fn circle_maps_lock_or_wander() {
    for next in ["x + w - 0.8*sin(2*pi*x)/(2*pi)", "mod(x + w - 0.8*sin(2*pi*x)/(2*pi), 1)"] {
        let study =
            LOGISTIC.replace("r*x*(1 - x)", next).replace("r = 4", "w = { values = [0, 0.12, 0.5, 0.61] }");
        let outcome = run(&study, "cpu", &[]);
        assert_eq!(kinds(&outcome), ["fixed", "fixed", "periodic", "quasiperiodic"]);
        assert_eq!(periods(&outcome)[2], 2.0);
        assert_all_settled(&outcome);
    }
}

/// x → a x - x³ keeps the sign of x up to a = 3√3/2, so its chaotic attractors are mirror images until they merge there.
fn chaotic_attractors_coexist() {
    let study = LOGISTIC.replace("r*x*(1 - x)", "r*x - x^3");
    let outcome =
        run(&study, "cpu", &["parameters.r={values=[2.5,2.65]}", "initial.x={from=-0.95,to=1.45,points=25}"]);
    assert_eq!(kinds(&outcome), ["chaotic"; 3]);
    assert_eq!(outcome.column("attractor"), [&[2.0; 10][..], &[1.0; 40]].concat());
}

/// The Lorenz attractor is born at r = 24.06. Before that, chaos lasts long but ends at a point of rest.
fn a_chaotic_transient_is_no_attractor() {
    let before = run(LORENZ, "cpu", &["parameters.r=23.5"]);
    assert_eq!(kinds(&before), ["fixed"; 2]);
    assert!(before.stderr.contains("have not settled"), "{}", before.stderr);
    assert_eq!(kinds(&run(LORENZ, "cpu", &["parameters.r=24.3"])), ["chaotic", "fixed", "fixed"]);
}

fn what_has_not_settled_is_empty() {
    assert_none_settled(&run(&particle("x^2/2", "-0.01*x'"), "cpu", &[]), "raise `attractors.after`");
    assert_none_settled(&run(&particle("-cos(x)", "0"), "cpu", &[]), "add damping");
    assert_none_settled(&run(&particle("0", "-x'"), "cpu", &[]), "line of equilibria");
    assert_none_settled(&run(&particle("-x", "-x'"), "cpu", &[]), "grows without bound");
    let standard_map = "system.map={x='mod(x + p + 5*sin(x), 2*pi)',p='mod(p + 5*sin(x), 2*pi)'}";
    assert_none_settled(&run(LOGISTIC, "cpu", &[standard_map]), "conserves volume");

    let labels = run(WELLS, "cpu", &["initial.x={values=[-1,0,1]}", "initial.y=1"]).column("attractor");
    assert!(labels[0] == 1.0 && labels[1].is_nan() && labels[2] == 2.0, "the saddle attracts: {labels:?}");
}

fn a_drive_may_vanish_or_leave_a_point_at_rest() {
    // Van der Pol's own period is 6.6632868593 at μ = 1. `every` is twice what it need be.
    let settings = ["attractors.every=4*pi", "solver.until=400", "attractors.after=300"];
    let study = particle("x^2/2", "(1 - x^2)*x' + F*cos(t)") + "[parameters]\nF = { values = [0, 1] }";
    let outcome = run(&study, "cpu", &settings);
    assert_close(&periods(&outcome), &[6.663_286_859_3, TAU], 1e-7);

    // Kapitza's pendulum rests hanging or inverted while its pivot shakes.
    let shaken = particle("-cos(x)*(1 + 120*cos(20*t))", "-0.3*x'");
    let outcome = run(&shaken, "cpu", &["attractors.every=pi/10", "initial.x={values=[0.2,0.3,3]}"]);
    assert_eq!(kinds(&outcome), ["fixed"; 2]);
    assert_close(&outcome.numbers(TABLE, "x").iter().map(|x| x.abs()).collect::<Vec<_>>(), &[0.0, PI], 1e-6);
}

fn angles_count_modulo_a_turn() {
    let pendulum = particle("-cos(x)", "-0.5*x'");
    let starts = "initial.x={values=[0.1,6.3,12.6]}";
    assert_eq!(kinds(&run(&pendulum, "cpu", &[starts])), ["fixed"]);
    assert_eq!(
        kinds(&run(&pendulum, "cpu", &[starts, "events.top={crossing='x - pi',modulo='2*pi'}"])),
        ["fixed"]
    );
    assert_eq!(kinds(&run(&pendulum, "cpu", &[starts, "events.far={when='x > 100'}"])), ["fixed"; 3]);

    // A wheel under a torque of 1 and a drag of 1 turns once in 2π.
    let wheel = run(&particle("0", "1 - x'"), "cpu", &["solver.angles=['x']"]);
    assert_close(&periods(&wheel), &[TAU], 1e-7);
}

/// The double well (q² - 1)²/4, once as a formula and once as a table.
fn a_hamiltonian_may_have_a_tabulated_potential() {
    let points: Vec<f64> = (-60..=60).map(|k| f64::from(k) / 20.0).collect();
    let values: Vec<f64> = points.iter().map(|q| (q * q - 1.0).powi(2) / 4.0).collect();
    let table = format!("[signals.U]\ninterpolation = 'cubic'\ntimes = {points:?}\nvalues = {values:?}");
    for (potential, signals) in [("(q^2 - 1)^2/4", ""), ("U(q)", &table)] {
        let study = format!(
            "[system]\ncoordinates = ['q']\nmomenta = ['p']\nhamiltonian = 'p^2/2 + {potential}'\nforces = {{ q = '-p' }}
            [initial]\nq = {{ values = [-1.3, 0.5, 1.2] }}\n[solver]\nuntil = 60\n[attractors]\nafter = 40\n{signals}"
        );
        let outcome = run(&study, "cpu", &[]);
        assert_eq!(outcome.column("attractor"), [2.0, 1.0, 1.0]);
        assert_close(&outcome.numbers(TABLE, "q"), &[1.0, -1.0], 1e-3);
    }
}

/// A block on a belt. SciPy gives the time of its slip, and the belt then carries it back to x = 1.
fn friction_sticks_and_slips() {
    let outcome = run(&particle("x^2/2", "-sign(x' - 0.2)/(1 + abs(x' - 0.2))"), "cpu", &[]);
    assert_close(&periods(&outcome), &[9.230_770_458], 1e-6);
    assert_all_settled(&outcome);
}

/// The boundary is x = 0, which parts the third of six columns of boxes as 2 to 3.
fn basins_are_measured_and_drawn() {
    let outcome = run(WELLS, "cpu", &["plot=[{kind='map',color='attractor'}]"]);
    let basins = &outcome.summary()["basins"];
    let mixed = -0.4 * 0.4f64.ln() - 0.6 * 0.6f64.ln();
    assert_close(
        &[number(&basins["entropy"]), number(&basins["boundary_entropy"])],
        &[mixed / 6.0, mixed],
        1e-12,
    );
    // 10 of 560 pairs are uncertain at one cell, and 20 of 520 at two.
    assert_close(&[number(&basins["uncertainty_exponent"])], &[(2.0f64 * 560.0 / 520.0).log2()], 1e-12);
    assert!(outcome.stdout.contains("boundary entropy 0.673") && outcome.stdout.contains("fixed"));

    let plot = "[[plot]]\nkind = 'map'\ncolor = 'attractor'";
    let sweep = LOGISTIC.replace("r = 4", "r = { values = [2.5, 3, 3.2, 3.9, 4.5] }");
    let solution = opened(&format!("{sweep}{plot}")).run(&Options::default().device("cpu")).unwrap();
    let picture = String::from_utf8(solution.draw("attractor", ImageFormat::Svg).unwrap()).unwrap();
    for entry in ["fixed", "period 2", "chaotic", "unsettled", "failed"] {
        assert!(picture.contains(&format!(">{entry}<")), "the legend lacks {entry}");
    }
}

fn folders_and_shards_give_the_same_numbers() {
    let outcome = run(WELLS, "cpu", &[]);
    let whole = outcome.take_results();
    let files = "-o out.csv -o out.json";
    assert_eq!(
        outcome.then(&format!("run study.toml --device cpu --chunk 7 {files}")).ok().take_results(),
        whole
    );

    let shard = outcome.then("run study.toml --device cpu --shard 1/2 -o run/ -o half.csv").ok();
    assert!(shard.stderr.contains("a shard leaves `attractor` empty"), "{}", shard.stderr);
    assert!(shard.numbers("half.csv", "attractor").iter().all(|label| label.is_nan()));
    assert_eq!(
        outcome.then(&format!("run study.toml --device cpu -o run/ {files}")).ok().take_results(),
        whole
    );
    assert_eq!(outcome.then(&format!("report run/ {files}")).ok().take_results(), whole);

    let replay = outcome.then("replay study.toml --device cpu --index 3 -o one.csv").ok();
    assert!(replay.numbers("one.csv", "attractor")[0].is_nan() && !replay.stderr.contains("warning"));
    assert!(!replay.files().iter().any(|file| file.contains("_attractors") || file == "one.attractors.csv"));
}

fn other_columns_stand_beside_it() {
    let settings = [
        "measure.left=attractor > 1",
        "chaos.lyapunov=1",
        "sensitivity.derivatives=['a']",
        "output.save_every=15",
        "events.tick={every=10,record=2}",
    ];
    let outcome = run(WELLS, "cpu", &settings);
    let is_left: Vec<f64> = outcome.column("x_start").iter().map(|&x| f64::from(x < 0.0)).collect();
    assert_eq!(outcome.column("left"), is_left);
    assert_close(
        &outcome.column("d_x_d_a"),
        &is_left.iter().map(|left| 0.5 - left).collect::<Vec<_>>(),
        1e-4,
    );
    assert_eq!(outcome.numbers("out.paths.csv", "t"), [0.0, 15.0, 30.0].repeat(300));
    assert_close(&outcome.numbers("out.tick.csv", "t"), &[10.0, 20.0].repeat(300), 1e-6);
}

fn tables_and_models_have_cells() {
    let text = "[system]\nrates = { x = 'a*x - x^3' }\n[parameters]\na = 1\n[solver]\nuntil = 30\n[attractors]\nafter = 20";
    let mut model = opened(text).compile(&Options::default().device("cpu")).unwrap();
    for a in [4f64, 9.0] {
        let solution =
            model.run([("a", vec![1.0, a, 1.0, a, 1.0]), ("x", vec![-2.0, -1.0, 1.0, -3.0, 2.0])]).unwrap();
        let attractors = solution.attractors().unwrap();
        assert_eq!(solution.ends().numbers("attractor").unwrap(), [2.0, 1.0, 1.0, 1.0, 1.0]);
        assert_eq!(attractors.numbers("a").unwrap(), [1.0, 1.0, a]);
        assert_close(attractors.numbers("x").unwrap(), &[1.0, -1.0, -a.sqrt()], 1e-6);
    }
}

/// x' = h + x - x³ has two points of rest while |h| < 0.385, and a sweep stays on the branch that it came by.
fn a_carried_sweep_shows_hysteresis() {
    let study =
        "[system]\nrates = { x = 'h + x - x^3' }\n[parameters]\nh = { values = [-6, 0, 6, 0], carry = true }
        [initial]\nx = { values = [0.5, 1.5] }\n[solver]\nuntil = 30\n[attractors]\nafter = 20";
    let outcome = run(study, "cpu", &[]);
    assert_eq!(outcome.numbers(TABLE, "h"), [-6.0, 0.0, 0.0, 6.0]);
    assert_eq!(outcome.numbers(TABLE, "fraction"), [1.0, 0.5, 0.5, 1.0]);
    assert_close(&outcome.numbers(TABLE, "x"), &[-2.0, -1.0, 1.0, 2.0], 1e-6);
}

/// By SciPy, the forced van der Pol oscillator nearly repeats after 53 periods at w = 1.5, and after 569 at w = 2.
fn tori_near_resonances_are_found() {
    let van_der_pol = "[system]\nrates = { x = 'v', v = '(1 - x^2)*v - x + cos(w*t)' }
        [parameters]\nw = { values = [1.5, 2] }\n[initial]\nx = { values = [0.5, 3] }\nv = 0
        [solver]\nuntil = '300*2*pi/w'\n[attractors]\nafter = '200*2*pi/w'\nevery = '2*pi/w'";
    let outcome = run(van_der_pol, "cpu", &[]);
    assert_eq!(kinds(&outcome), ["quasiperiodic"; 2]);
    assert_all_settled(&outcome);

    // The turn is 20/53 and a slip. Where the sine outweighs the slip, the motion creeps towards a cycle.
    let circle = "[system]\nmap = { x = 'x + 2*pi*20/53 + slip + 2e-7*sin(53*x)', y = 'y/2 + sin(x)' }\n[parameters]\nslip = 4e-6
        [initial]\nx = { values = [0.03, 1] }\ny = 1\n[solver]\nuntil = 4000\n[attractors]\nafter = 2000";
    assert_eq!(kinds(&run(circle, "cpu", &[])), ["quasiperiodic"]);
    let locked = run(circle, "cpu", &["parameters.slip=1e-7"]);
    assert_eq!(locked.summary()["attractors"]["count"], 0);
}

/// Duffing's two wells after a chaotic transient: by SciPy, about one start in seven ends in the wrong one in f32.
fn labels_are_compared_with_a_tighter_run() {
    let converged = |study: &str| {
        let flags = ["run", "study.toml", "--device", "cpu", "--converge", "-o", "out.json"];
        let summary = crate::harness::lagrangia(study, &flags).ok().summary();
        let agreeing = |name: &str| number(&summary["convergence"]["columns"][name]["agreeing"]);
        [agreeing("attractor"), agreeing("second"), number(&summary["attractors"]["labels"]["agreeing"])]
    };
    let is_warned =
        |outcome: &Outcome| outcome.summary()["warnings"].to_string().contains("the same attractor");
    let measure = "[measure]\nsecond = 'attractor > 1'\n";
    let duffing = format!(
        "[system]\nrates = {{ x = 'v', v = 'x - x^3 - 0.25*v + 0.25*cos(t)' }}
        [initial]\nx = {{ from = -2, to = 2, points = 40 }}\nv = {{ from = -2, to = 2, points = 40 }}
        [solver]\nuntil = '160*pi'\nprecision = 'f32'\n[attractors]\nafter = '120*pi'\nevery = '2*pi'\n{measure}"
    );
    assert_close(&converged(&duffing), &[0.86; 3], 0.04);
    let plain = run(&duffing, "cpu", &[]);
    assert!(is_warned(&plain));
    let errors = &plain.summary()["check"]["errors"];
    assert!(errors["x"].is_number());
    assert!(errors["attractor"].is_null() && errors["second"].is_null());

    let wells = format!("{WELLS}{measure}");
    assert_eq!(converged(&wells), [1.0; 3]);
    assert!(!is_warned(&run(&wells, "cpu", &[])));
}

fn bad_searches_are_refused() {
    let driven = "system.rates.y=cos(t) - y";
    for (settings, words) in [
        (&["attractors.after=30"][..], "none of the run to judge"),
        (&["attractors.before=3"], "before"),
        (&[driven], "needs the period of the drive"),
        (&[driven, "attractors.every=6.28", "attractors.after=10"], "do not repeat after this time"),
        (&[driven, "attractors.every=2*pi"], "at least two such periods"),
        (&["attractors.every=0"], "a positive period"),
        (&["parameters.a={normal=[1,0.1]}", "ensemble.samples=2"], "`a` is drawn at random"),
        (&["measure.attractor=x"], "two columns would be named `attractor`"),
        (&["noise.w=white", "system.rates.y=w - y", "solver.dt=0.1", "ensemble.samples=2"], "with noise"),
        (&["plot=[{kind='map',color='attractor',log=true}]"], "no colour bar"),
    ] {
        assert_refused(&attempt(WELLS, "cpu", settings), words);
    }
    let namesake = WELLS.replace("a = 1", "period = { values = [1, 2] }\na = 'period'");
    assert_refused(&attempt(&namesake, "cpu", &[]), "rename that parameter");
    let sampled = "controller={kind='pd',kp=1,kd=1,target={x=0},period=0.1}";
    assert_refused(&attempt(&particle("x^2", "0"), "cpu", &[sampled]), "a sampled controller is a drive");
    let noisy = [sampled, "controller.noise={x=0.1}", "ensemble.samples=2", "attractors.every=0.1"];
    assert_refused(&attempt(&particle("x^2", "0"), "cpu", &noisy), "with noise");
}
