//! With default settings, what is small beside the rest of a study is still right: an early hit in a long run, the end of
//! a decay, a faint motion in a sweep. Every expected value is a closed form.

use std::f64::consts::{LN_2, PI, TAU};

use crate::harness::{ALL, KERNELS, attempt, number, run};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on ALL, a_generous_until_changes_nothing, an_early_hit_is_timed_rightly);
    enrol!(suite, on KERNELS, a_drive_on_a_late_clock_keeps_its_phase, a_first_step_may_end_in_an_impact);
    enrol!(suite, plain, a_decay_is_followed_as_far_as_it_is_measured, faint_motions_are_right);
    enrol!(suite, plain, runaways_do_not_set_the_tolerance, sobol_indices_see_past_an_offset);
    enrol!(suite, plain, a_named_step_limit_bounds_the_choice, a_saddle_is_no_chaos);
    enrol!(suite, plain, a_spike_too_narrow_for_the_clock_gives_no_number, an_iterated_map_has_a_horizon);
}

fn flow(rates: &str, starts: &str, until: f64) -> String {
    format!("[system]\nrates = {{ {rates} }}\n[initial]\n{starts}\n[solver]\nuntil = {until:e}\n")
}

#[track_caller]
fn assert_relative(got: &[f64], exact: &[f64], tolerance: f64) {
    assert_eq!(got.len(), exact.len());
    for (got, exact) in got.iter().zip(exact) {
        assert!((got / exact - 1.0).abs() < tolerance, "{got:e} should be {exact:e}");
    }
}

fn a_generous_until_changes_nothing(device: &str) {
    let study = flow("n = '-n/tau'", "n = 1", 1e17)
        + "[parameters]\ntau = { values = [1e-6, 1, 1e12] }\n[events.half]\nwhen = 'n < 0.5'\nstop = true
        [measure]\nall = { mean = 'n' }\nlate = { max = 'n', after = 'tau/2' }";
    let outcome = run(&study, device, &[]);
    assert_relative(&outcome.column("t"), &[1e-6 * LN_2, LN_2, 1e12 * LN_2], 1e-4);
    assert_relative(&outcome.column("all"), &[0.5 / LN_2; 3], 1e-4);
    assert_relative(&outcome.column("late"), &[(-0.5f64).exp(); 3], 1e-4);
}

/// A universe of radiation, in SI units: a² grows in proportion to time.
fn an_early_hit_is_timed_rightly(device: &str) {
    let study = flow("a = '2e-20/a'", "a = 1e-10", 1e18) + "[events.nuclei]\ncrossing = 'a - 3e-9'";
    assert_relative(&run(&study, device, &[]).column("nuclei_time"), &[(9e-18 - 1e-20) / 4e-20], 1e-4);
}

fn a_drive_on_a_late_clock_keeps_its_phase(device: &str) {
    let study =
        flow("v = '100*(sin(2*pi*f*t + 1) - v)'", "", 1.7e9 + 1.0) + "start = 1.7e9\n[parameters]\nf = 50";
    let exact = (1f64.sin() - PI * 1f64.cos()) / (1.0 + PI * PI);
    for settings in
        [&[][..], &["solver.precision=f64"], &["solver.precision=f64", "parameters.f={ values = [50] }"]]
    {
        let outcome = run(&study, device, settings);
        assert_relative(&outcome.column("v"), &[exact], 1e-3);
        assert!(outcome.column("steps")[0] < 2e4, "{:?}", outcome.column("steps"));
    }
}

/// The check must not take the part of a step up to its impact for the whole of it.
fn a_first_step_may_end_in_an_impact(device: &str) {
    let study = flow("v = '(0.935 - v)/0.02'", "v = -0.065", 0.1)
        + "precision = 'f64'\n[events.spike]\nwhen = 'v > -0.05'\nset = { v = -0.065 }";
    let period = -0.02 * 0.985f64.ln();
    assert_eq!(run(&study, device, &[]).column("spike_count"), [(0.1 / period).floor()]);
}

fn a_decay_is_followed_as_far_as_it_is_measured() {
    let ringing = flow("x = '-x/4 - y', y = 'x - y/4'", "x = 1", 120.0);
    let outcome =
        run(&format!("{ringing}[measure]\nlate = {{ max = 'hypot(x, y)', after = 100 }}"), "cpu", &[]);
    assert_relative(&outcome.column("late"), &[(-25f64).exp()], 1e-3);
    let outcome = run(&format!("{ringing}[measure]\nlevel = 'log(hypot(x, y))'"), "cpu", &[]);
    assert_relative(&outcome.column("level"), &[-30.0], 1e-3);
    // An error that has settled is no reason to widen.
    let settled = flow("x = '1 - x'", "", 30.0) + "[measure]\nerror = { max = 'abs(x - 1)', after = 20 }";
    assert_eq!(run(&settled, "cpu", &[]).summary()["precision"], "f32");
    let at_rest =
        flow("x = 'v', v = '1 - x - v'", "", 100.0) + "[measure]\nspeed = { rms = 'v', after = 80 }";
    let summary = run(&at_rest, "cpu", &[]).summary();
    assert_eq!((&summary["precision"], &summary["warnings"]), (&"f32".into(), &serde_json::json!([])));
}

fn faint_motions_are_right() {
    let swept = flow("x = 'v', v = '-400*x'", "x = 'a^3'", 20.0)
        + "[parameters]\na = { from = -1, to = 1, points = 400 }\n[measure]\nshare = 'x/a^3'";
    assert_relative(&run(&swept, "cpu", &[]).column("share"), &[400f64.cos(); 400], 2e-3);

    let beside = "[system]\ncoordinates = ['a', 'b']\nlagrangian = \"a'^2/2 + cos(a) + b'^2/2 + 2500*cos(b)\"
        [initial]\na = 1\nb = 1e-9\n[solver]\nuntil = 20";
    assert_relative(&run(beside, "cpu", &[]).column("b"), &[1e-9 * 1000f64.cos()], 2e-3);

    let rare = flow("x = '-x', p = 'q', q = 'if(abs(a - 0.37) < 0.005, 1e-14, 0) - 1e4*p'", "x = 1", 3.0)
        + "precision = 'f64'\n[parameters]\na = { from = 0, to = 1, points = 101 }";
    assert_relative(&run(&rare, "cpu", &[]).column("p")[37..38], &[1e-18 * (1.0 - 300f64.cos())], 1e-3);

    for (origin, size) in [(1.5e11, 1.0), (6.371e6, 4e-6)] {
        let far = flow(
            &format!("x = 'v', v = '{origin:e} - x'"),
            &format!("x = '{origin:e} + {size:e}'"),
            1.25 * TAU,
        );
        assert_relative(&run(&far, "cpu", &[]).column("v"), &[-size], 0.01);
    }
}

/// A cubic well holds a start at its bottom only if v² < 1/3.
fn runaways_do_not_set_the_tolerance() {
    let study = flow("x = 'v', v = 'x^2 - x'", "v = { from = -30, to = 33, points = 1000 }", 1000.0);
    let outcome = run(&study, "cpu", &[]);
    for (status, speed) in outcome.statuses().iter().zip(outcome.column("v_start")) {
        assert_eq!(status == "finished", speed * speed < 1.0 / 3.0, "from {speed}");
    }
}

fn sobol_indices_see_past_an_offset() {
    let study = flow("x = '-x'", "x = 1", 1.0)
        + "[parameters]\na = { uniform = [0, 2e-3] }\nb = { uniform = [0, 2e-3] }\n[measure]\nm = '1e4 + a + 0.2*b'
        [ensemble]\nsamples = 2048\n[sensitivity]\nsobol = ['m']";
    let summary = run(&study, "cpu", &[]).summary();
    let total = number(&summary["sobol"]["m"]["b"]["total"]);
    assert_relative(&[total], &[0.04 / 1.04], 0.1);
}

fn a_named_step_limit_bounds_the_choice() {
    let spring = flow("x = 'v', v = '-x'", "x = 1", 2000.0);
    let outcome = run(&format!("{spring}method = 'tsit5'\nmax_steps = 20000"), "cpu", &[]);
    assert_eq!(outcome.statuses(), ["finished"]);
    assert!(outcome.stdout.contains("within `max_steps`"), "{}", outcome.stdout);
    // Followed to its end, the pilot's sample would take hours.
    let endless =
        flow("x = 'v', v = '-x'", "x = { from = 1, to = 2, points = 512 }", 1e8) + "max_steps = 1000";
    assert_eq!(attempt(&endless, "cpu", &[]).statuses(), ["stalled"; 512]);
}

fn a_saddle_is_no_chaos() {
    let starts = "x = { from = 3.1405, to = 3.1415, points = 16 }";
    let alone = flow("x = 'v', v = '-sin(x)'", starts, 20.0) + "precision = 'f64'\nrtol = 1e-13";
    let exact = run(&alone, "cpu", &[]).column("x");
    for others in ["w = 'v^2'", "y = 'w', w = '1 - y'"] {
        let study = flow(&format!("x = 'v', v = '-sin(x)', {others}"), starts, 20.0);
        assert_relative(&run(&study, "cpu", &[]).column("x"), &exact, 1e-3);
    }
}

fn a_spike_too_narrow_for_the_clock_gives_no_number() {
    let study = flow("q = 'exp(-((t - 1e7)/s)^2)'", "", 3e7) + "[parameters]\ns = { values = [1e-6, 100] }";
    let outcome = run(&study, "cpu", &[]);
    assert_eq!(outcome.statuses(), ["stalled", "finished"]);
    assert_relative(&outcome.column("q")[1..], &[100.0 * PI.sqrt()], 1e-4);
}

/// The logistic map at 4 loses a bit with each iteration.
fn an_iterated_map_has_a_horizon() {
    let study = flow("x = '0'", "x = 0.3", 200.5)
        + "precision = 'f64'\n[events.next]\nevery = 1\nset = { x = '4*x*(1 - x)' }";
    let horizon = number(&run(&study, "cpu", &[]).summary()["check"]["horizon"]);
    assert!((35.0..53.0).contains(&horizon), "{horizon}");
}
