//! `[attractors]` with awkward drives and scales, contacts, constraints and controllers.

use std::f64::consts::{PI, TAU};

use crate::attractors::{
    LOGISTIC, TABLE, WELLS, assert_all_settled, assert_none_settled, kinds, particle, periods,
};
use crate::harness::{ALL, assert_close, assert_refused, attempt, run};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on ALL, impulses_may_come_at_the_phase_of_the_start, a_sampled_controller_is_a_drive);
    enrol!(suite, plain, a_drive_has_its_least_period, a_narrow_pulse_is_a_drive, a_wavenumber_may_be_swept);
    enrol!(
        suite,
        plain,
        rounding_makes_no_attractor,
        wide_starts_merge_no_attractors,
        escapes_are_counted_apart
    );
    enrol!(
        suite,
        plain,
        a_ball_bounces_or_rides_on_a_table,
        a_rod_is_a_constraint,
        a_fast_clock_leaves_one_rest
    );
}

/// A damped oscillator under a drive, with `every` at 2π.
fn driven(drive: &str) -> String {
    particle("x^2/2", &format!("{drive} - 0.5*x'")) + "every = '2*pi'\n"
}

fn a_drive_has_its_least_period() {
    let sweep = driven("cos(w*t)") + "[parameters]\nw = { values = [1, 9, 11, 12] }";
    assert_close(&periods(&run(&sweep, "cpu", &[])), &[1.0, 9.0, 11.0, 12.0].map(|w| TAU / w), 1e-12);
    for (drive, period) in [
        ("abs(sin(t))", PI),
        ("sign(sin(6*t))", TAU / 6.0),
        ("10*(mod(t, pi/2) < 0.001)", PI / 2.0),
        // The pulse lies between the phases at which the equations are compared.
        ("cos(2*t) + 10*(mod(t, 2*pi) < 0.01)", TAU),
    ] {
        let outcome = run(&driven(drive), "cpu", &[]);
        assert_close(&periods(&outcome), &[period], 1e-12);
        assert_all_settled(&outcome);
    }
}

fn a_narrow_pulse_is_a_drive() {
    let study = driven("F*(mod(t, 2*pi) < 0.1)") + "[parameters]\nF = { values = [0, 10] }";
    let outcome = run(&study, "cpu", &["initial.x={values=[0,1]}"]);
    assert_eq!(periods(&outcome), [0.0, TAU]);

    // With no width it leaves Van der Pol's oscillator its own period.
    let study = driven("(1.5 - x^2)*x' + (mod(t, 2*pi) < w)") + "[parameters]\nw = { values = [0] }";
    assert_close(&periods(&run(&study, "cpu", &[])), &[6.663_286_859_3], 1e-7);
}

/// A leak of rate 1 that gains 1 in each period T has e^-s/(1 - e^-T) at the time s after a gain.
fn impulses_may_come_at_the_phase_of_the_start(device: &str) {
    let leak = "[parameters]\nT = { values = [0.7, 1, 2.1] }\n[initial]\nx = { values = [0, 3] }
        [solver]\nuntil = 42\n[attractors]\nafter = 21\nevery = 'T'\n[system]\n";
    let impulses = "rates = { x = 'diff(floor(t/T), t) - x' }\n";
    let event = "rates = { x = '-x' }\n[events.gain]\nwhen = 'sin(2*pi*t/T) > 0'\nset = { x = 'x + 1' }";
    let times = [0.7, 1.0, 2.1];
    for system in [impulses, event] {
        let outcome = run(&format!("{leak}{system}"), device, &[]);
        assert_close(&periods(&outcome), &times, 1e-6);
        let levels = times.map(|period: f64| (-0.0382 * period).exp() / (1.0 - (-period).exp()));
        assert_close(&outcome.numbers(TABLE, "x"), &levels, 1e-4);
        assert_all_settled(&outcome);
    }
    let kicked = attempt(&format!("{leak}{impulses}"), device, &["events.kick={every='T',set={x='x/2'}}"]);
    assert_refused(&kicked, "jumps at given times");
}

/// A wavenumber of 2 has two wells in a turn of 2π, as it has when it is fixed.
fn a_wavenumber_may_be_swept() {
    let study = particle("-cos(k*x)", "-0.5*x'") + "[parameters]\nk = { values = [1, 1.5, 2] }";
    let outcome = run(&study, "cpu", &["initial.x={from=0.1,to=20,points=12}"]);
    assert_eq!(outcome.numbers(TABLE, "k"), [1.0, 1.5, 2.0, 2.0]);
    assert_all_settled(&outcome);
}

fn rounding_makes_no_attractor() {
    for next in ["2*min(x, 1 - x)", "mod(2*x, 1)"] {
        assert_none_settled(&run(&LOGISTIC.replace("r*x*(1 - x)", next), "cpu", &[]), "a cycle that repels");
    }
    assert_eq!(
        kinds(&run(&LOGISTIC.replace("r*x*(1 - x)", "1.9999999999*min(x, 1 - x)"), "cpu", &[])),
        ["chaotic"]
    );
}

fn wide_starts_merge_no_attractors() {
    let settings = ["initial.x={values=[-1e6,-0.5,0.5,1e6]}", "solver.precision=f64"];
    assert_close(&run(WELLS, "cpu", &settings).numbers(TABLE, "x"), &[-1.0, 1.0], 1e-6);

    // The circles with r² = 1 and 3 attract, and the samples nearly keep step with them.
    let rings = "[system]\nrates = { x = 'pull*x - y', y = 'pull*y + x' }
        [define]\ns = 'x^2 + y^2'\npull = '-(s - 1)*(s - 2)*(s - 3)/(1 + s^3)'
        [initial]\nx = { values = [0.5, 1.2, 2, 1e6] }\n[solver]\nuntil = 500\n[attractors]\nafter = 400";
    let outcome = run(rings, "cpu", &[]);
    assert_eq!(outcome.column("attractor"), [1.0, 1.0, 2.0, 2.0]);
    assert_close(&periods(&outcome), &[TAU; 2], 1e-7);

    // The velocity is as wide, and comes to nothing.
    let outcome = run(&particle("sqrt(1 + x^4) - x^2/2", "-x'"), "cpu", &settings);
    let depths: Vec<f64> = outcome.numbers(TABLE, "x").iter().map(|x| x.powi(4)).collect();
    assert_close(&depths, &[1.0 / 3.0; 2], 1e-6);
    assert_all_settled(&outcome);
}

fn escapes_are_counted_apart() {
    let outcome = run(WELLS, "cpu", &["events.out={when='x < 0',stop=true}"]);
    assert_eq!(outcome.summary()["attractors"]["stopped"], 120);
    assert_eq!(outcome.numbers(TABLE, "fraction"), [0.6]);
    assert_all_settled(&outcome);
    assert!(!outcome.stderr.contains("settled"), "{}", outcome.stderr);

    let outcome = run(WELLS, "cpu", &["events.late={when='t > 25',stop=true}"]);
    assert!(outcome.stderr.contains("has stopped every trajectory"), "{}", outcome.stderr);
}

/// To fly for one period, the ball must meet the table when that rises at π(1 - e)/(1 + e).
fn a_ball_bounces_or_rides_on_a_table() {
    let study = "[system]\ncoordinates = ['y']\nlagrangian = \"y'^2/2 - y\"
        constraints = [{ holds = 'y >= 0.37*sin(t)', restitution = 0.8 }]
        [initial]\ny = { values = [1.1, 1.12] }\ny_dot = { values = [-2.8, 0] }
        [solver]\nuntil = 900\n[attractors]\nafter = 700\nevery = '2*pi'";
    let outcome = run(study, "cpu", &[]);
    let phase = (PI / 9.0 / 0.37).acos();
    assert_eq!(periods(&outcome), [TAU; 2]);
    let height = 0.37 * phase.sin() + PI * phase - phase * phase / 2.0;
    assert_close(&outcome.numbers(TABLE, "y"), &[height, 0.0], 1e-5);
    assert_close(&outcome.numbers(TABLE, "y_dot"), &[phase - PI, 0.37], 1e-5);
    assert_all_settled(&outcome);
}

/// A pendulum under a torque rests at 30° or rotates, with the period that it has in terms of its angle.
fn a_rod_is_a_constraint() {
    let study = "[system]\ncoordinates = ['x', 'y']\nlagrangian = \"(x'^2 + y'^2)/2 - y\"\nconstraints = ['x^2 + y^2 = 1']
        forces = { x = \"-0.1*x' - 0.5*y\", y = \"-0.1*y' + 0.5*x\" }
        [initial]\ny = -1\nx_dot = { values = [0.3, 0.5, 5] }\n[solver]\nuntil = 400\n[attractors]\nafter = 300";
    let outcome = run(study, "cpu", &[]);
    let settings =
        ["initial.x=0", "initial.x_dot={values=[0.3,0.5,5]}", "solver.until=400", "attractors.after=300"];
    let by_angle = run(&particle("-cos(x)", "0.5 - 0.1*x'"), "cpu", &settings);
    assert_eq!(kinds(&outcome), ["fixed", "periodic"]);
    assert_close(&periods(&outcome), &periods(&by_angle), 1e-7);
    assert_close(&outcome.numbers(TABLE, "x")[..1], &[0.5], 1e-6);

    // Chaos on a sphere conserves the volume of the free directions.
    let sphere = "[system]\ncoordinates = ['x', 'y', 'z']\nconstraints = ['x^2 + y^2 + z^2 = 1']
        lagrangian = \"(x'^2 + y'^2 + z'^2)/2 - z - 3*x^2 - 2*x*y^2\"
        [initial]\nz = -1\nx_dot = 2.5\ny_dot = 1\n[solver]\nuntil = 100\n[attractors]\nafter = 50";
    assert_none_settled(&run(sphere, "cpu", &[]), "add damping");
}

fn a_sampled_controller_is_a_drive(device: &str) {
    let controller = "controller={kind='pd',kp=3,kd=1,target={x='sin(2*pi*t)'},period=0.125,delay=1}";
    let settings = [controller, "attractors.every=2", "solver.until=80", "attractors.after=64"];
    let outcome = run(&particle("x^2/2", "0"), device, &settings);
    assert_eq!(periods(&outcome), [1.0]);
    assert_all_settled(&outcome);
}

/// The spring and the controller share the distance as 1 to 3, whether or not that is sampled.
fn a_fast_clock_leaves_one_rest() {
    let settings =
        ["controller={kind='pd',kp=3,kd=1,target={x=1}}", "solver.until=30", "attractors.after=20"];
    for clock in [&[][..], &["controller.period=0.001", "attractors.every=0.001"]] {
        let outcome = run(&particle("x^2/2", "0"), "cpu", &[&settings, clock].concat());
        assert_eq!(kinds(&outcome), ["fixed"]);
        assert_close(&outcome.numbers(TABLE, "x"), &[0.75], 1e-6);
        assert_all_settled(&outcome);
    }
}
