//! The kinds of motion and of sensor that a fit must serve.

use std::f64::consts::{PI, TAU};

use super::{
    SPRING, assert_finds, attempt, attempt_among, csv, fitted, integrated, noisy, spring, spring_data, times,
};
use crate::harness::{ALL, number};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on ALL, every_device_finds_the_same_minimum);
    enrol!(
        suite,
        plain,
        data_without_noise_give_the_values_to_nine_digits,
        units_do_not_matter,
        an_observation_may_be_any_expression,
        a_wrapped_angle_is_unwrapped,
        a_constrained_pendulum_is_fitted,
        recordings_share_the_unknowns_and_have_their_own_starts,
        each_recording_is_driven_by_its_own_signal,
        chaos_is_fitted_from_one_component,
        a_hidden_mirror_image_is_mended,
        a_frequency_is_found_in_wide_bounds,
        a_bouncing_ball_gives_its_restitution,
        dry_friction_is_found,
        stiff_equations_are_fitted,
        a_sampled_controller_is_shot_from_the_start
    );
}

const PENDULUM: &str =
    "[system]\ncoordinates = ['x']\nlagrangian = \"x'^2/2 + 9.81/l*cos(x)\"\ndissipation = \"c*x'^2/2\"
[parameters]\nl = 2\nc = 1
[fit]\ndata = 'data.csv'\nobserve = { a = 'x' }\nunknown = { l = [0.1, 2], c = [0, 1] }\n";
const PENDULUM_TRUTH: [(&str, f64); 2] = [("l", 0.75), ("c", 0.12)];
const LORENZ: &str = "[system]\nrates = { x = 's*(y - x)', y = 'x*(r - z) - y', z = 'x*y - b*z' }\n[parameters]\ns = 1\nr = 1\nb = 1
[fit]\ndata = 'data.csv'\nobserve = { a = 'x' }\nunknown = { s = [1, 50], r = [1, 100], b = [0.1, 10] }\n";
const LORENZ_TRUTH: [(&str, f64); 3] = [("s", 10.0), ("r", 28.0), ("b", 8.0 / 3.0)];

fn pendulum(start: [f64; 2], t: &[f64]) -> [Vec<f64>; 2] {
    integrated(|_, [x, v]| [v, -9.81 / 0.75 * x.sin() - 0.12 * v], start, t)
}

fn lorenz(t: &[f64]) -> [Vec<f64>; 3] {
    integrated(
        |_, [x, y, z]| [10.0 * (y - x), x * (28.0 - z) - y, x * y - 8.0 / 3.0 * z],
        [-5.0, -7.0, 20.0],
        t,
    )
}

fn every_device_finds_the_same_minimum(device: &str) {
    let data = spring_data(0.02, 1);
    let expected = fitted(SPRING, &data, &[]);
    let outcome =
        attempt_among(SPRING, &[("data.csv", &data)], device, &["fit.guesses=8", "ensemble.seed=3"]).ok();
    let summary = outcome.summary();
    assert_finds(&summary["fit"], &[("k", 4.0), ("c", 0.2)], 0.02);
    for name in ["k", "c"] {
        let [own, other] = [&summary["fit"], &expected].map(|fit| number(&fit["parameters"][name]["value"]));
        assert!(
            (own - other).abs() < 0.02 * number(&expected["parameters"][name]["error"]),
            "{own} against {other}"
        );
    }
    // The trajectory that runs afterwards is the fitted one.
    assert_eq!(summary["check"]["agrees"], true);
    let model = outcome.numbers("out.residuals.csv", "model");
    assert!((outcome.column("x")[0] - model[model.len() - 1]).abs() < 1e-3);
}

fn data_without_noise_give_the_values_to_nine_digits() {
    let fit = fitted(SPRING, &spring_data(0.0, 0), &[]);
    assert!((number(&fit["parameters"]["k"]["value"]) - 4.0).abs() < 4e-9, "{fit}");
    assert!((number(&fit["starts"][0]["x_dot"]["value"]) + 0.1).abs() < 1e-8, "{fit}");
    assert_eq!(fit["rank"], 2);
}

fn units_do_not_matter() {
    let expected = fitted(SPRING, &spring_data(0.02, 1), &[]);
    for (time, length) in [(1e-6, 1e-9), (1e5, 1e8)] {
        let t = times(12.0, 0.05);
        let heights: Vec<f64> =
            noisy(t.iter().map(|&t| spring(t)), 0.02, 1).iter().map(|x| length * x).collect();
        let data = csv("t,height", &[&t.iter().map(|t| time * t).collect::<Vec<_>>(), &heights]);
        let bounds = format!(
            "fit.unknown={{ k = [{:e}, {:e}], c = [0, {:e}] }}",
            0.1 / (time * time),
            50.0 / (time * time),
            2.0 / time
        );
        let fit = fitted(SPRING, &data, &[&bounds]);
        for (name, unit) in [("k", time * time), ("c", time)] {
            for key in ["value", "error"] {
                let ratio =
                    unit * number(&fit["parameters"][name][key]) / number(&expected["parameters"][name][key]);
                assert!((ratio - 1.0).abs() < 1e-3, "{name} {key}: {ratio}");
            }
        }
    }
}

fn an_observation_may_be_any_expression() {
    let t = times(10.0, 0.04);
    let [x, v] = pendulum([1.0, 0.4], &t);
    let readings: [(&str, Vec<f64>, f64); 3] = [
        ("l*sin(x)", x.iter().map(|x| 0.75 * x.sin()).collect(), 0.005),
        ("x' + 0.3", v.iter().map(|v| v + 0.3).collect(), 0.03),
        ("x''", x.iter().zip(&v).map(|(x, v)| -9.81 / 0.75 * x.sin() - 0.12 * v).collect(), 0.1),
    ];
    for (expression, values, sigma) in readings {
        let data = csv("t,a", &[&t, &noisy(values, sigma, 2)]);
        assert_finds(
            &fitted(PENDULUM, &data, &[&format!("fit.observe.a=\"{expression}\"")]),
            &PENDULUM_TRUTH,
            0.02,
        );
    }
}

fn a_wrapped_angle_is_unwrapped() {
    let t = times(10.0, 0.04);
    let [x, _] = pendulum([0.0, 11.0], &t);
    let wrapped: Vec<f64> = noisy(x, 0.02, 3).iter().map(|x| (x + PI).rem_euclid(TAU) - PI).collect();
    let outcome = attempt(PENDULUM, &csv("t,a", &[&t, &wrapped]), &[]).ok();
    assert_finds(&outcome.summary()["fit"], &PENDULUM_TRUTH, 0.01);
    assert!(outcome.stderr.contains("taken for a wrapped angle"), "{}", outcome.stderr);
}

fn a_constrained_pendulum_is_fitted() {
    let study = "[system]\ncoordinates = ['x', 'y']\nlagrangian = \"(x'^2 + y'^2)/2 - 9.81*y\"
        dissipation = \"c*(x'^2 + y'^2)/2\"\nconstraints = ['x^2 + y^2 = l^2']\n[parameters]\nl = 2\nc = 1
        [fit]\ndata = 'data.csv'\nobserve = { a = 'x' }\nunknown = { l = [0.1, 2], c = [0, 1] }";
    let t = times(8.0, 0.04);
    let [angle, _] = pendulum([1.0, 0.4], &t);
    let data = csv("t,a", &[&t, &noisy(angle.iter().map(|x| 0.75 * x.sin()), 0.005, 4)]);
    let outcome = attempt(study, &data, &[]).ok();
    assert_finds(&outcome.summary()["fit"], &PENDULUM_TRUTH, 0.02);
    assert_eq!(outcome.statuses(), ["finished"]);
    crate::harness::assert_refused(&attempt(study, &data, &["initial.x=0.6"]), "give both, or neither");

    // The fitted study draws lengths and starts, and every start is put on its own circle.
    let drawn = outcome
        .then("run study.toml --device cpu --set fit.guesses=16 -o fitted.toml")
        .ok()
        .then("run fitted.toml --device cpu -o out.csv --set ensemble.samples=40")
        .ok();
    assert_eq!(drawn.statuses(), ["finished"; 40]);
    assert!(drawn.read("fitted.toml").contains("project_starts = true"));
    let lengths = drawn.column("l");
    assert!(lengths.iter().any(|&length| length != lengths[0]));
    let radii: Vec<f64> = drawn.column("x").iter().zip(drawn.column("y")).map(|(x, y)| x.hypot(y)).collect();
    crate::harness::assert_close(&radii, &lengths, 1e-5);
}

fn recordings_share_the_unknowns_and_have_their_own_starts() {
    let t = times(4.0, 0.04);
    let late: Vec<f64> = t.iter().map(|t| t + 100.0).collect();
    let first = csv("t,a", &[&t, &noisy(pendulum([1.0, 0.0], &t)[0].clone(), 0.01, 5)]);
    let second =
        csv("a,time", &[&noisy(pendulum([-2.0, 0.0], &t)[0].iter().map(|x| x + 0.25), 0.01, 6), &late]);
    let settings = [
        "fit.data=['a.csv', 'b.csv']",
        "fit.observe.a=x + if(recording > 1, offset, 0)",
        "fit.unknown.offset=[-1, 1]",
        "initial.x_dot=0",
    ];
    let study = PENDULUM.replace("c = 1\n", "c = 1\noffset = 0\n");
    let outcome = attempt_among(&study, &[("a.csv", &first), ("b.csv", &second)], "cpu", &settings).ok();
    assert_finds(&outcome.summary()["fit"], &[("l", 0.75), ("c", 0.12), ("offset", 0.25)], 0.02);
    crate::harness::assert_close(&outcome.column("x_start"), &[1.0, -2.0], 0.01);
    assert_eq!(outcome.column("t"), [4.0, 104.0]);
}

fn each_recording_is_driven_by_its_own_signal() {
    let study =
        "[system]\ncoordinates = ['x']\nlagrangian = \"m*x'^2/2 + 3*cos(x)\"\nforces = { x = \"u - c*x'\" }
        [parameters]\nm = 5\nc = 0\n[signals]\nu = { file = 'a.csv', column = 'torque' }
        [fit]\ndata = ['a.csv', 'b.csv']\nobserve = { a = 'x' }\nunknown = { m = [0.1, 5], c = [0, 3] }";
    let t = times(6.0, 0.05);
    let recording = |slope: f64, seed: u64| {
        // The corner is on a sample, so linear interpolation is exact.
        let torque = |t: f64| slope * (t - 2.0).abs() - 1.0;
        let [x, _] = integrated(|t, [x, v]| [v, (torque(t) - 0.4 * v - 3.0 * x.sin()) / 0.7], [0.2, 0.0], &t);
        csv("t,torque,a", &[&t, &t.iter().map(|&t| torque(t)).collect::<Vec<_>>(), &noisy(x, 0.005, seed)])
    };
    let files = [("a.csv", &recording(0.8, 7)[..]), ("b.csv", &recording(-0.3, 8)[..])];
    for settings in [&[][..], &["signals.u={ column = 'torque' }"]] {
        let outcome = attempt_among(study, &files, "cpu", settings).ok();
        assert_finds(&outcome.summary()["fit"], &[("m", 0.7), ("c", 0.4)], 0.01);
        // The fitted study, written elsewhere, finds the first recording's torque.
        std::fs::create_dir(outcome.folder.path().join("elsewhere")).unwrap();
        outcome.then("run study.toml --device cpu --set fit.guesses=16 -o elsewhere/fitted.toml").ok();
        let prediction = outcome.then("run elsewhere/fitted.toml --device cpu -o out.json").ok();
        assert!(
            (number(&prediction.summary()["statistics"]["x"]["mean"]) - outcome.column("x")[0]).abs() < 1e-3
        );
    }
}

fn chaos_is_fitted_from_one_component() {
    // An error grows by 1e12 over this time.
    let t = times(30.0, 0.02);
    let [x, ..] = lorenz(&t);
    let fit = fitted(LORENZ, &csv("t,a", &[&t, &noisy(x, 0.3, 9)]), &[]);
    assert_finds(&fit, &LORENZ_TRUTH, 0.01);
    assert_eq!(fit["pieces"], 1);
    assert!((number(&fit["rms"]["a"]) / 0.3 - 1.0).abs() < 0.06);
}

/// z is the same on both wings, so nodes that are far apart may take either.
fn a_hidden_mirror_image_is_mended() {
    let t = times(30.0, 0.02);
    let [.., z] = lorenz(&t);
    let fit = fitted(LORENZ, &csv("t,a", &[&t, &noisy(z, 0.3, 10)]), &["fit.observe.a=z", "fit.guesses=128"]);
    assert_finds(&fit, &LORENZ_TRUTH, 0.01);
    assert!((number(&fit["rms"]["a"]) / 0.3 - 1.0).abs() < 0.06);
}

fn a_frequency_is_found_in_wide_bounds() {
    let study = "[system]\ncoordinates = ['x']\nequations = [\"x'' + 0.2*x' - x + x^3 = F*cos(w*t)\"]\n[parameters]\nF = 1\nw = 4
        [fit]\ndata = 'data.csv'\nobserve = { a = 'x' }\nunknown = { F = [0, 2], w = [0.1, 5] }";
    let t = times(80.0, 0.1);
    let [x, _] =
        integrated(|t, [x, v]| [v, x - x.powi(3) - 0.2 * v + 0.3 * (1.13 * t).cos()], [1.0, 0.0], &t);
    assert_finds(
        &fitted(study, &csv("t,a", &[&t, &noisy(x, 0.02, 11)]), &[]),
        &[("F", 0.3), ("w", 1.13)],
        0.01,
    );
}

fn a_bouncing_ball_gives_its_restitution() {
    let height = |mut t: f64| {
        let mut speed = (2.0f64 * 9.81 * 2.0).sqrt();
        t += speed / 9.81;
        while t > 2.0 * speed / 9.81 {
            t -= 2.0 * speed / 9.81;
            speed *= 0.8;
        }
        speed * t - 9.81 * t * t / 2.0
    };
    let t = times(3.5, 0.01);
    let data = csv("t,a", &[&t, &noisy(t.iter().map(|&t| height(t)), 0.005, 12)]);
    let study = "[system]\ncoordinates = ['y']\nlagrangian = \"y'^2/2 - g*y\"\n[parameters]\ng = 25\ne = 0.3
        [fit]\ndata = 'data.csv'\nobserve = { a = 'y' }\nunknown = { g = [1, 30], e = [0.1, 1] }";
    for floor in [
        "events.bounce={ crossing = 'y', direction = 'down', set = { y_dot = \"-e*y'\" } }",
        "system.constraints=[{ holds = 'y >= 0', restitution = 'e' }]",
    ] {
        assert_finds(&fitted(study, &data, &[floor]), &[("g", 9.81), ("e", 0.8)], 0.002);
    }
}

fn dry_friction_is_found() {
    // Each half swing is about a centre that is mu/k to one side, until the seventh ends within that.
    let position = |t: f64| {
        let swings = (2.0 * t / PI).floor().min(7.0);
        let side = if swings % 2.0 == 0.0 { 1.0 } else { -1.0 };
        let amplitude = 1.0 - 0.15 * swings;
        if swings == 7.0 { side * amplitude } else { (amplitude - 0.075) * (2.0 * t).cos() + side * 0.075 }
    };
    let t = times(14.0, 0.04);
    let study = "[system]\ncoordinates = ['x']\nlagrangian = \"x'^2/2 - k*x^2/2\"\nforces = { x = \"-mu*sign(x')\" }
        [parameters]\nk = 20\nmu = 2\n[fit]\ndata = 'data.csv'\nobserve = { a = 'x' }\nunknown = { k = [0.1, 20], mu = [0, 2] }";
    let data = csv("t,a", &[&t, &noisy(t.iter().map(|&t| position(t)), 0.005, 13)]);
    assert_finds(&fitted(study, &data, &[]), &[("k", 4.0), ("mu", 0.3)], 0.005);
}

fn stiff_equations_are_fitted() {
    // y follows x within a microsecond.
    let study = "[system]\nrates = { x = '-k*x', y = '1e6*(a*x - y)' }\n[parameters]\nk = 5\na = 5\n[initial]\nx = 1\ny = 'a'
        [fit]\ndata = 'data.csv'\nobserve = { a = 'y' }\nunknown = { k = [0.01, 10], a = [0.1, 10] }";
    let t = times(5.0, 0.05);
    let data = csv("t,a", &[&t, &noisy(t.iter().map(|t| 2.0 * (-0.7 * t).exp()), 0.005, 14)]);
    assert_finds(&fitted(study, &data, &[]), &[("k", 0.7), ("a", 2.0)], 0.005);
}

fn a_sampled_controller_is_shot_from_the_start() {
    // The demand -4x - v is held for 0.1, under which a free mass moves along parabolas.
    let t = times(8.0, 0.1);
    let mut state = [1.0, 0.0];
    let mut positions = Vec::new();
    for _ in &t {
        positions.push(state[0]);
        let acceleration = (-4.0 * state[0] - state[1]) / 1.7;
        state = [state[0] + 0.1 * state[1] + 0.005 * acceleration, state[1] + 0.1 * acceleration];
    }
    let study = "[system]\ncoordinates = ['x']\nlagrangian = \"m*x'^2/2\"\n[parameters]\nm = 9
        [controller]\nkind = 'pd'\ntarget = { x = 0 }\nkp = 4\nkd = 1\nperiod = 0.1
        [fit]\ndata = 'data.csv'\nobserve = { a = 'x' }\nunknown = { m = [0.1, 10] }";
    assert_finds(&fitted(study, &csv("t,a", &[&t, &noisy(positions, 0.005, 15)]), &[]), &[("m", 1.7)], 0.005);
}
