//! Events and measures against closed forms.

use std::f64::consts::{FRAC_PI_2, PI};

use crate::harness::{ALL, KERNELS, OSCILLATOR, assert_close, lagrangia, run};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on ALL, a_window_inside_one_step_is_found, chatter_stalls_above_the_floor, directions_follow_time_backwards);
    enrol!(suite, on ALL, kicks_and_jumps, an_elastic_ball_keeps_its_energy, long_steps_miss_nothing_brief, measures_are_accurate_in_free_fall, a_long_mean_does_not_drift);
    enrol!(suite, on KERNELS, large_conditions_are_searched_alike);
}

const BALL: &str = "[system]\ncoordinates = ['y']\nlagrangian = \"y'^2/2 - y\"\n";

fn a_window_inside_one_step_is_found(device: &str) {
    let study = format!("{OSCILLATOR}[solver]\nmethod = 'rk4'\ndt = 0.05\nuntil = 4
        [events.window]\nwhen = 'abs(x - 0.5) < 0.0005 or t > 99'\n[events.graze]\nwhen = 'x < -0.99999'\nstop = true");
    let outcome = run(&study, device, &[]);
    assert_eq!(outcome.column("window_count"), [1.0]);
    assert_close(&outcome.column("window_time"), &[0.5005f64.acos()], 1e-5);
    assert_close(&outcome.column("t"), &[(-0.99999f64).acos()], 3e-4);
}

fn chatter_stalls_above_the_floor(device: &str) {
    let study = format!("{BALL}[parameters]\ne = {{ values = [0, 0.5, 0.8, 1] }}\nlevel = {{ values = [0, 3] }}
        [initial]\ny = 'level + 0.5'\n[solver]\nuntil = 10.5\n[output]\nsave_every = 0.01\n[measure]\nlowest = {{ min = 'y - level' }}
        [events.floor]\nset = {{ y_dot = \"-e*y'\" }}");
    let triggers = [
        &["events.floor.crossing=y - level", "events.floor.direction=down"][..],
        &["events.floor.when=y < level"],
    ];
    for (trigger, solver) in
        triggers.into_iter().zip([&["solver.method=tsit5"][..], &["solver.method=rk4", "solver.dt=0.03"]])
    {
        let outcome = run(&study, device, &[trigger, solver].concat());
        assert_eq!(outcome.statuses(), [["stalled"; 6].as_slice(), &["finished"; 2]].concat());
        // The bounces add up to (1 + e)/(1 - e) of the first fall.
        assert_close(&outcome.column("t"), &[1.0, 1.0, 3.0, 3.0, 9.0, 9.0, 10.5, 10.5], 0.05);
        assert_close(&outcome.column("lowest"), &[0.0; 8], 1e-5);
        assert_eq!(outcome.column("floor_count")[6..], [5.0, 5.0]);
    }
}

fn directions_follow_time_backwards(device: &str) {
    let study = format!(
        "{OSCILLATOR}[solver]\nuntil = -9\n[events.rising]\ncrossing = 'x'\ndirection = 'up'\nrecord = 5\ncolumns = {{ twice = \"2*x'\" }}"
    );
    let outcome = run(&study, device, &[]);
    assert_close(&outcome.numbers("out.rising.csv", "t"), &[-FRAC_PI_2, -2.5 * PI], 1e-5);
    assert_close(&outcome.numbers("out.rising.csv", "twice"), &[2.0, 2.0], 1e-4);
}

fn kicks_and_jumps(device: &str) {
    let study = "[system]\nrates = { x = '1', n = '0', m = '0' }\n[solver]\nuntil = 2.1
        [events.reset]\ncrossing = 'x - 0.5'\nset = { x = '-0.125' }
        [events.zero]\ncrossing = 'x'
        [events.swap]\nevery = 0.7\nset = { n = 'm + 1', m = 'n' }
        [events.third]\nwhen = 'n > 1.5'";
    let outcome = run(study, device, &[]);
    let ends = ["x", "n", "m", "reset_count", "zero_count", "swap_count", "third_time"]
        .map(|name| outcome.column(name)[0]);
    assert_close(&ends, &[0.225, 2.0, 1.0, 3.0, 3.0, 3.0, 2.1], 1e-5);
}

fn measures_are_accurate_in_free_fall(device: &str) {
    let study = format!("{BALL}[initial]\ny_dot = 30\n[solver]\nmethod = 'dop853'\nprecision = 'f64'\nrtol = 1e-11\nuntil = 50
        [measure]\napex = {{ max = 'y' }}\nwave = {{ max = \"sin(9*y') - y'^2/1000\" }}
        area = {{ integral = \"cos(y')\" }}\nlate = {{ max = 'y', after = 40 }}\nspeed = {{ rms = \"y'\", after = 30 }}");
    let outcome = run(&study, device, &[]);
    let peak = (0..200_000)
        .map(|k| 0.1 + 5e-7 * f64::from(k))
        .map(|v| (9.0 * v).sin() - v * v / 1000.0)
        .fold(0.0, f64::max);
    let measures = ["apex", "wave", "area", "late", "speed"].map(|name| outcome.column(name)[0]);
    assert_close(&measures, &[450.0, peak, 30f64.sin() + 20f64.sin(), 400.0, (400f64 / 3.0).sqrt()], 1e-8);
}

fn a_long_mean_does_not_drift(device: &str) {
    let study = "[system]\nrates = { x = '0' }\n[initial]\nx = 1\n[solver]\nmethod = 'rk4'\ndt = 0.001\nuntil = 300\n[measure]\nlevel = { mean = 'x' }";
    assert_close(&run(study, device, &[]).column("level"), &[1.0], 2e-5);
}

/// Free fall is a parabola, which the method and its interpolant follow exactly at any tolerance. So the energy
/// changes only by rounding, unless a bounce is placed above or below the floor.
fn an_elastic_ball_keeps_its_energy(device: &str) {
    // It first lands at t = 1, and then at intervals of 2.
    let study = format!(
        "{BALL}[initial]\ny = 0.5\n[solver]\nuntil = 1000\nrtol = 1e-6\n[measure]\nenergy = 'energy()'
        [events.floor]\ncrossing = 'y'\ndirection = 'down'\nset = {{ y_dot = \"-y'\" }}"
    );
    let energy = 0.5;
    let flights = 500.0;
    for (precision, rounding) in [("f32", f64::from(f32::EPSILON) / 2.0), ("f64", f64::EPSILON / 2.0)] {
        let outcome = run(&study, device, &[&format!("solver.precision={precision}")]);
        assert_eq!(outcome.column("floor_count"), [flights]);
        // Each flight gets the 64 rounding errors that the check allows one stretch.
        assert_close(&outcome.column("energy"), &[energy], flights * 64.0 * rounding * energy);
    }
}

fn long_steps_miss_nothing_brief(device: &str) {
    let study = "[system]\nrates = { x = '1', pulse = 'if(5 < t < 5.1, 10, 0)' }\n[solver]\nuntil = 100\nprecision = 'f64'
        [events.clauses]\nwhen = '(x > 20 and x < 20.01) or (x > 20.1 and x < 20.11)'
        [events.nearest]\nwhen = 'min(abs(x - 30), abs(x - 30.3)) < 0.01'
        [measure]\npeak = { max = '1/(1 + 1e4*(x - 60)^2)' }";
    let outcome = run(study, device, &[]);
    let got = ["pulse", "clauses_count", "nearest_count", "peak"].map(|name| outcome.column(name)[0]);
    assert_close(&got, &[1.0, 2.0, 2.0, 1.0], 1e-7);
    assert_close(
        &run(study, device, &["system.rates.pulse=if(5 < x < 5.1, 10, 0)"]).column("pulse"),
        &[1.0],
        1e-7,
    );
}

/// A kernel has another form of the search for when what it watches is large.
fn large_conditions_are_searched_alike(device: &str) {
    let study = format!(
        "{OSCILLATOR}[define]\npadded = 'x + 1e-20*sum(atan(x + j) for j in 1..16)'\n[solver]\nuntil = 4
        [measure]\nlowest = {{ min = 'padded' }}
        [events.window]\nwhen = 'abs(padded - 0.5) < 0.0005'
        [events.wall]\ncrossing = 'padded + 0.5'\ndirection = 'down'\nset = {{ x_dot = \"-x'\" }}"
    );
    assert_eq!(lagrangia(&study, &["shader", "study.toml"]).stdout.matches("= watch(").count(), 1);
    for solver in [&["solver.method=tsit5"][..], &["solver.method=rk4", "solver.dt=0.05"]] {
        let outcome = run(&study, device, solver);
        let got = ["window_count", "window_time", "wall_count", "wall_time", "lowest", "x"]
            .map(|name| outcome.column(name)[0]);
        // The wall mirrors the motion in time.
        let wall_time = 2.0 * PI / 3.0;
        let expected = [2.0, 0.5005f64.acos(), 1.0, wall_time, -0.5, (2.0 * wall_time - 4.0).cos()];
        assert_close(&got, &expected, 1e-5);
    }
}
