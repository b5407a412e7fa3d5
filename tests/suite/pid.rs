//! A controller's integral action, with anti-windup, and its delay.
//!
//! The values for sliding are from SciPy's DOP853 at 1e-12, with each joint's modes and their ends written out by hand.

use lagrangia::{Options, StudyBuilder};

use crate::harness::{ALL, Outcome, TIGHT, assert_close, assert_refused, attempt, number, run};
use crate::{Suite, enrol};

/// Its demand slides along the limit for 20 s, and then twice more: along the lower end, and along the upper.
const SLIDER: &str = "[system]\ncoordinates = ['x']\nkinetic = \"x'^2/2\"\nforces = { x = \"-4*x'\" }
[parameters]\nki = 2\nL = 2\ngoal = 10
[controller]\nkind = 'pd'\nkp = 0.1\nkd = 0.5\nki = 'ki'\nlimit = 'L'\ntarget = { x = 'goal' }\n";
const SLIDER_STATE: [&str; 3] = ["x", "x_dot", "x_integral"];
const SLIDER_AT_30: [f64; 3] = [10.02781993825, 0.49904603103, 1.12330626008];
const SLIDING_TIME: f64 = 22.15398946969;

const ARM: &str = "[system]\ngravity = [0, -9.81, 0]\njoints = [
  { name = 'a', axis = [0, 0, 1], mass = 2, center = [0.25, 0, 0], inertia = [0.05, 0.05, 0.05], damping = 4 },
  { name = 'b', axis = [0, 0, 1], xyz = [0.5, 0, 0], mass = 1, center = [0.2, 0, 0], inertia = [0.02, 0.02, 0.02], damping = 1 }]
[controller]\nkind = 'pd'\nkp = 4\nkd = 1\nki = 30\nlimit = { a = 14, b = 2.5 }\ntarget = { a = 1.2, b = -1.5 }\n";
const ARM_COLUMNS: [&str; 6] =
    ["a", "b", "a_integral", "b_integral", "a_demand_stuck_time", "b_demand_stuck_time"];

/// Two free masses of 2. Only x has an integral.
const SAMPLED: &str = "[system]\ncoordinates = ['x', 'y']\nkinetic = \"x'^2 + y'^2\"
[parameters]\nd = { values = [0, 1, 3] }
[controller]\nkind = 'computed-torque'\nkp = 6\nkd = 3\nki = { x = 5 }\nlimit = 4\nlaw = { x = '0.5*t' }\ntarget = { x = 1, y = -1 }
period = 0.05\ndelay = 'd'\n";

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on ALL, a_demand_slides_along_its_limit, coupled_demands_slide, a_sampled_loop_is_the_textbooks);
    enrol!(
        suite,
        plain,
        every_kind_slides,
        a_blocked_motor_does_not_wind_up,
        derivatives_pass_through_sliding
    );
    enrol!(
        suite,
        plain,
        multipliers_count_the_integral_and_the_delay,
        the_integral_is_of_what_the_sensor_reads
    );
    enrol!(suite, plain, a_model_fails_a_delay_that_its_queue_cannot_hold, pid_mistakes);
    enrol!(suite, plain, a_search_reaches_delays_that_no_ordinary_draw_has);
}

fn first_row(outcome: &Outcome, names: &[&str]) -> Vec<f64> {
    names.iter().map(|name| outcome.column(name)[0]).collect()
}

fn a_demand_slides_along_its_limit(device: &str) {
    let measures =
        "[measure]\nbeyond = { integral = 'abs(demand(x)) > L' }\nat = { integral = 'abs(torque(x)) >= L' }";
    let outcome = run(&format!("{SLIDER}{measures}{TIGHT}30"), device, &[]);
    assert_close(&first_row(&outcome, &SLIDER_STATE), &SLIDER_AT_30, 1e-8);
    let times = first_row(&outcome, &["x_demand_stuck_time", "at", "beyond"]);
    assert_close(&times, &[SLIDING_TIME, SLIDING_TIME, 0.0], 1e-6);
    for method in ["", "method = 'rk4'\ndt = 0.05"] {
        let outcome = run(&format!("{SLIDER}[solver]\nuntil = 30\n{method}"), device, &[]);
        assert_close(&first_row(&outcome, &SLIDER_STATE), &SLIDER_AT_30, 2e-4);
        assert!(outcome.column("steps")[0] <= 600.0, "chatter would take far more steps");
    }
}

/// Under computed torque, each integral moves both demands.
fn coupled_demands_slide(device: &str) {
    let settings =
        ["controller.kind=computed-torque", "controller.kp=20", "controller.kd=6", "controller.ki=200"];
    let outcome = run(&format!("{ARM}{TIGHT}3"), device, &settings);
    let expected =
        [1.14738211704, -1.34838282518, 0.04554598096, 0.09947191336, 0.39001865058, 0.00720404843];
    assert_close(&first_row(&outcome, &ARM_COLUMNS), &expected, 1e-7);
}

fn every_kind_slides() {
    let study = format!("{ARM}[solver]\nmethod = 'rk4'\ndt = 0.002\nprecision = 'f64'\nuntil = 3");
    for (kind, expected) in [
        ("pd", [1.33980619622, -1.58649437443, -0.53418941498, 0.02533513634, 1.5116243392, 0.27552267218]),
        (
            "pd+gravity",
            [0.65129390444, -1.52439245314, -0.05494922164, 0.01705675647, 0.59411057402, 0.33177900074],
        ),
    ] {
        let outcome = run(&study, "cpu", &[&format!("controller.kind={kind}")]);
        assert_close(&first_row(&outcome, &ARM_COLUMNS), &expected, 1e-4);
    }
}

fn a_blocked_motor_does_not_wind_up() {
    let study = format!("{SLIDER}[solver]\nuntil = 100");
    // At rest, kp e + ki I is the limit.
    let held = run(&study, "cpu", &["system.forces.x=-3*sign(x')"]);
    assert_close(&first_row(&held, &["x", "x_integral"]), &[0.0, 0.5], 1e-5);
    let sprung = run(&study, "cpu", &["system.forces.x=-4*x' - x", "controller.kd=0"]);
    assert_close(&first_row(&sprung, &["x", "x_integral"]), &[2.0, 0.6], 1e-4);
    // With no `ki` to hold it there, a demand that is exactly at its limit is not beyond it.
    let idle = run(
        &study,
        "cpu",
        &["system.forces.x=-3*sign(x')", "parameters.ki={ values = [0] }", "parameters.L=1"],
    );
    assert_close(&idle.column("x_integral"), &[1000.0], 1e-2);
}

/// Against central differences of SciPy's solution, after the second stretch of sliding.
fn derivatives_pass_through_sliding() {
    let outcome = run(&format!("{SLIDER}{TIGHT}27"), "cpu", &["sensitivity.derivatives=['ki', 'L', 'goal']"]);
    let slopes = first_row(&outcome, &["d_x_d_ki", "d_x_d_L", "d_x_d_goal", "d_x_integral_d_ki"]);
    assert_close(&slopes, &[-0.13697669, -2.29727801, 1.38354969, 1.39250972], 1e-6);
}

/// What a sample leaves of one coordinate of [`SAMPLED`].
struct Sample {
    position: f64,
    integral: f64,
    demand: f64,
    torque: f64,
}

fn sampled_by_hand(target: f64, ki: f64, ramp: f64, delay: usize) -> Vec<Sample> {
    let period = 0.05;
    let mut position = 0.0;
    let mut velocity = 0.0;
    let mut integral = 0.0;
    let mut samples: Vec<Sample> = Vec::new();
    for k in 0..40_usize {
        let error: f64 = target - position;
        let demand = 2.0 * (6.0 * error - 3.0 * velocity + ki * integral) + ramp * period * k as f64;
        if demand * error.signum() <= 4.0 {
            integral += period * error;
        }
        let arriving = if delay == 0 {
            demand
        } else {
            k.checked_sub(delay).map_or(0.0, |formed| samples[formed].demand)
        };
        let torque = arriving.clamp(-4.0, 4.0);
        samples.push(Sample { position, integral, demand, torque });
        position += period * (velocity + period * torque / 4.0);
        velocity += period * torque / 2.0;
    }
    samples
}

fn a_sampled_loop_is_the_textbooks(device: &str) {
    let saved = "[output]\nsave_every = 0.05\ncolumns = { formed = 'demand(x)', applied = 'torque(x)' }";
    let outcome = run(&format!("{SAMPLED}{saved}{TIGHT}1.97"), device, &[]);
    assert!(!outcome.table("out.csv").contains_key("y_integral"));
    let x: Vec<Sample> =
        [0, 1, 3].into_iter().flat_map(|delay| sampled_by_hand(1.0, 5.0, 0.5, delay)).collect();
    let y: Vec<Sample> =
        [0, 1, 3].into_iter().flat_map(|delay| sampled_by_hand(-1.0, 0.0, 0.0, delay)).collect();
    let compare = |name: &str, samples: &[Sample], read: fn(&Sample) -> f64| {
        assert_close(
            &outcome.numbers("out.paths.csv", name),
            &samples.iter().map(read).collect::<Vec<_>>(),
            1e-9,
        );
    };
    compare("x", &x, |sample| sample.position);
    compare("y", &y, |sample| sample.position);
    compare("x_integral", &x, |sample| sample.integral);
    compare("formed", &x, |sample| sample.demand);
    compare("applied", &x, |sample| sample.torque);
}

/// Against the eigenvalues of the loop's exact map from sample to sample, by SciPy.
fn multipliers_count_the_integral_and_the_delay() {
    let study = format!(
        "[system]\ncoordinates = ['x']\nkinetic = \"x'^2/2\"\nforces = {{ x = \"-0.5*x'\" }}\n[parameters]\nd = {{ values = [0, 1, 3] }}
        [controller]\nkind = 'pd'\nkp = 12\nkd = 5\nki = 9\nperiod = 0.04\ndelay = 'd'\ntarget = {{ x = 0 }}\n[chaos]\nfloquet = true{TIGHT}0.4"
    );
    assert_close(
        &run(&study, "cpu", &[]).column("floquet_radius"),
        &[0.506058538015, 0.428708733534, 0.514574101913],
        1e-9,
    );
    let spectrum = run(
        &study,
        "cpu",
        &["parameters.d=1", "chaos={ lyapunov = 'all', after = 4.02 }", "solver.until=24.02"],
    );
    assert_close(&spectrum.column("lyapunov_4"), &[-34.60136531], 0.05);
    assert_refused(&attempt(&study, "cpu", &["chaos.after=0.2"]), "count from the start");
}

fn the_integral_is_of_what_the_sensor_reads() {
    let controller = "controller={ kind = 'pd', kp = 1, kd = 0, ki = 0, period = 0.1, noise = { x = 0.5 }, target = { x = 0 } }";
    let outcome = run(&format!("{SLIDER}{TIGHT}0.95"), "cpu", &[controller, "output.save_every=0.1"]);
    let errors = outcome.numbers("out.paths.csv", "x_demand");
    assert!(errors.iter().any(|error| error.abs() > 0.2));
    assert_close(&outcome.column("x_integral"), &[0.1 * errors.iter().sum::<f64>()], 1e-12);
}

fn a_model_fails_a_delay_that_its_queue_cannot_hold() {
    let folder = tempfile::TempDir::new().unwrap();
    let path = folder.path().join("loop.toml");
    std::fs::write(&path, format!("{SAMPLED}{TIGHT}1.95")).unwrap();
    let study = StudyBuilder::open(path).build().unwrap();
    let mut model = study.compile(&Options::default().device("cpu")).unwrap();
    model.run([("d", vec![0.0, 2.0])]).unwrap();
    let solution = model.run([("d", vec![1.0, 3.0, 0.5])]).unwrap();
    assert_close(
        &solution.ends().numbers("x").unwrap()[..1],
        &[sampled_by_hand(1.0, 5.0, 0.5, 1)[39].position],
        1e-9,
    );
    assert_eq!(solution.summary().number("status.infeasible"), Some(2.0));
}

fn a_search_reaches_delays_that_no_ordinary_draw_has() {
    // The mass is still at rest at the end exactly if its demands wait 7 samples or more.
    let study = "[system]\ncoordinates = ['x']\nkinetic = \"x'^2/2\"
[parameters]\nlag = { normal = [3, 1], min = 0 }\ncut = 'min(lag, 8)'\n[ensemble]\nsamples = 1000
[controller]\nlaw = { x = 1 }\nperiod = 0.01\ndelay = 'floor(cut)'
[solver]\nuntil = 0.065\nmethod = 'rk4'\ndt = 0.005\n[measure]\nlate = 'lag - 1000*x_dot'\n[rare]\nwhen = 'late > 7'";
    // SciPy's norm.sf(4) / norm.sf(-3).
    let exact = 3.1714e-5;
    for settings in [&[][..], &["controller.delay=floor(lag)", "parameters.lag.max=9"]] {
        let found = number(&run(study, "cpu", settings).summary()["rare"]["probability"]);
        assert!((0.5..2.0).contains(&(found / exact)), "{found}");
    }
    assert_refused(&attempt(study, "cpu", &["controller.delay=floor(lag)"]), "needs an upper bound");
}

fn pid_mistakes() {
    let continuous = format!("{SLIDER}[solver]\nuntil = 1");
    for (setting, words) in [
        ("controller.delay=1", "it needs a `period`"),
        ("controller.kind=inverse-dynamics", "no feedback to integrate"),
        ("controller={ ki = 1, law = { x = 1 } }", "`kind` is missing"),
        ("controller.ki={ z = 1 }", "`z` is not part of the state"),
        ("controller.ki=[1]", "a table by coordinate"),
        ("chaos.twin.x=0.1", "a twin cannot slide"),
    ] {
        assert_refused(&attempt(&continuous, "cpu", &[setting]), words);
    }
    let signed = attempt(&continuous, "cpu", &["system.forces.x=-sign(x')", "controller.law.x=0.5*sign(x')"]);
    assert!(signed.stderr.contains("the demand on `x` cannot slide"), "{}", signed.stderr);

    let sampled = format!("{SAMPLED}[solver]\nuntil = 1");
    for (setting, words) in [
        ("controller.delay=1.5", "expected a whole number of samples"),
        ("controller.delay=-1", "expected a whole number of samples"),
        ("controller.delay=d/2", "found 0.5 for trajectory 1"),
        ("controller.delay=floor(d - 1)", "`min = 0`"),
        ("chaos.lyapunov=2", "once for each delay"),
        ("chaos.ftle=true", "once for each delay"),
        ("controller.delay=t", "cannot depend on `t`"),
        ("controller.delay=1e15", "the longest `delay` here is 496"),
        ("sensitivity.derivatives=['d']", "no derivative by `d`"),
        ("initial.x_demand=1", "the controller sets this"),
        ("initial.x_due_0=1", "x_due_0"),
    ] {
        assert_refused(&attempt(&sampled, "cpu", &[setting]), words);
    }
}
