//! What a search could miss, and what could pass for noise.

use super::{SPRING, assert_finds, attempt, attempt_among, csv, fitted, noisy, spring, spring_data, times};
use crate::harness::{assert_close, number};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(
        suite,
        plain,
        a_drive_below_the_noise_is_found,
        an_oscillation_that_the_model_lacks_is_named,
        a_motion_with_under_three_samples_a_period_is_found,
        outliers_are_named,
        one_recording_that_does_not_fit_is_no_fit,
        narrow_bounds_do_not_hide_what_the_data_say
    );
}

/// The spring with a small oscillation beside it, half as large as the noise.
fn with_ripple(frequency: f64, seed: u64) -> String {
    let t = times(30.0, 0.05);
    let heights = t.iter().map(|&t| spring(t) + 0.025 * (frequency * t + 1.0).cos());
    csv("t,height", &[&t, &noisy(heights, 0.05, seed)])
}

fn a_drive_below_the_noise_is_found() {
    let study = SPRING.replace("c = 1\n", "c = 1\nF = 1\nf = 1\nphase = 1\n");
    let settings = [
        "system.forces.x=F*cos(2*pi*f*t + phase)",
        "fit.unknown={ k = [0.1, 50], c = [0, 2], F = [0, 20], f = [0.02, 5], phase = [-7, 7] }",
    ];
    for (seed, frequency) in [(1, 11.3), (2, 17.7), (3, 23.0)] {
        let fit = fitted(&study, &with_ripple(frequency, seed), &settings);
        assert_finds(&fit, &[("k", 4.0), ("f", frequency / std::f64::consts::TAU)], 0.005);
        assert_finds(&fit, &[("F", 0.025 * (frequency * frequency - 4.0))], 0.2);
    }
}

fn an_oscillation_that_the_model_lacks_is_named() {
    let outcome = attempt(SPRING, &with_ripple(17.7, 4), &[]).ok();
    assert_finds(&outcome.summary()["fit"], &[("k", 4.0), ("c", 0.2)], 0.03);
    assert!(
        outcome.stderr.contains("the residuals of `height` oscillate with the period 0.35"),
        "{}",
        outcome.stderr
    );
}

fn a_motion_with_under_three_samples_a_period_is_found() {
    let t = times(30.0, 0.1);
    // No unknown is the frequency, or its square.
    let settings = ["system.lagrangian=x'^2/2 - 20*k*x^2/2", "fit.unknown.k=[0.1, 45]"];
    for frequency in [22.0, 27.0] {
        let heights = noisy(t.iter().map(|t| (-0.05 * t).exp() * (frequency * t).cos()), 0.02, 5);
        let fit = fitted(SPRING, &csv("t,height", &[&t, &heights]), &settings);
        assert_finds(&fit, &[("k", (frequency * frequency + 0.0025) / 20.0), ("c", 0.1)], 0.02);
    }
}

fn outliers_are_named() {
    let t = times(12.0, 0.0625);
    for (value, status) in [(0.0, 0), (6.0, 1), (-999.0, 1)] {
        let mut heights = noisy(t.iter().map(|&t| spring(t)), 0.02, 6);
        heights[72] = value;
        let outcome = attempt(SPRING, &csv("t,height", &[&t, &heights]), &[]);
        let named = format!("has outliers, which least squares weighs above all else: {value} at t = 4.5.");
        assert!(outcome.stderr.contains(&named), "{}", outcome.stderr);
        assert!(outcome.status == status, "{}", outcome.stderr);
    }
}

fn one_recording_that_does_not_fit_is_no_fit() {
    // Its motion is so small that the residuals of both together pass.
    let t = times(12.0, 0.05);
    let other = csv("t,height", &[&t, &noisy(t.iter().map(|&t| 0.08 * (5.0 * t).cos()), 0.002, 7)]);
    let files = [("a.csv", &*spring_data(0.002, 8)), ("b.csv", &other)];
    let outcome = attempt_among(SPRING, &files, "cpu", &["fit.data=['a.csv', 'b.csv']"]);
    assert!(
        outcome.status == 1 && outcome.stderr.contains("misses `height` in recording 2"),
        "{}",
        outcome.stderr
    );
}

fn narrow_bounds_do_not_hide_what_the_data_say() {
    let data = spring_data(0.02, 9);
    let free = fitted(SPRING, &data, &[]);
    let outcome = attempt(SPRING, &data, &["fit.unknown.k=[3.9999, 4.0001]"]).ok();
    let [wide, narrow] =
        [&free, &outcome.summary()["fit"]].map(|fit| number(&fit["parameters"]["k"]["error"]));
    assert_close(&[narrow / wide], &[1.0], 0.02);
    assert!(outcome.stderr.contains("the bounds of `k` are narrower than its error"), "{}", outcome.stderr);
}
