//! Pictures of motions that are faster than their saved rows, or than their pixels.

use std::f64::consts::TAU;

use crate::harness::{ALL, KERNELS, Outcome, assert_close, lagrangia};
use crate::pictures::{Png, Point, Svg, is_grey};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on ALL, a_fast_path_fills_its_envelope);
    enrol!(suite, on KERNELS, narrow_peaks_all_reach_their_height);
    enrol!(suite, plain, a_run_that_stops_early_is_resolved);
    enrol!(suite, plain, save_every_sets_only_the_table, a_fast_expression_of_a_slow_state_is_resolved);
    enrol!(suite, plain, a_phase_plane_keeps_to_its_orbit, a_band_follows_every_period);
    enrol!(suite, plain, a_faster_band_shows_its_envelope, a_report_and_a_replay_draw_the_same_path);
    enrol!(
        suite,
        plain,
        an_animation_blurs_what_its_frames_miss,
        the_bundled_section_keeps_its_whirling_hits
    );
}

/// x = exp(-t/40) cos(2 pi 50.1 t). At 4,000 rows in 80 s, that looks like a wave of 0.1 Hz.
const SPRING: &str =
    "[system]\nrates = { x = 'w*y - x/40', y = '-w*x - y/40' }\n[parameters]\nw = '2*pi*50.1'
    [initial]\nx = 1\n[solver]\nmethod = 'dop853'\nprecision = 'f64'\nrtol = 1e-7\nuntil = 80\n";
const PATH: &str = "[[plot]]\nkind = 'path'\ny = 'x'\n";

fn decay(t: f64) -> f64 {
    (-t / 40.0).exp()
}

fn draw(study: &str, device: &str) -> Outcome {
    let line = format!("run study.toml -o out.svg -o out.png -o out.csv --device {device}");
    lagrangia(study, &line.split(' ').collect::<Vec<_>>()).ok()
}

/// In each of 200 stretches of the run, the points must reach from -height to height.
#[track_caller]
fn assert_fills(points: &[Point], until: f64, height: impl Fn(f64) -> f64, tolerance: f64) {
    for k in 0..200 {
        let stretch = until * f64::from(k) / 200.0..until * f64::from(k + 1) / 200.0;
        let heights = || points.iter().filter(|(t, _)| stretch.contains(t)).map(|&(_, y)| y);
        let reach = [heights().fold(f64::MAX, f64::min), heights().fold(f64::MIN, f64::max)];
        assert_close(&reach, &[-height(stretch.start), height(stretch.start)], tolerance);
    }
}

fn a_fast_path_fills_its_envelope(device: &str) {
    let outcome = draw(&format!("{SPRING}{PATH}"), device);
    let svg = Svg::parse(&outcome.read("out.svg"));
    assert!(svg.lines[0].len() < 10_000);
    assert_fills(&svg.to_data(&svg.lines[0]), 80.0, decay, 0.01);
    let png = Png::decode(&std::fs::read(outcome.folder.path().join("out.png")).unwrap());
    for t in (1..80).map(f64::from) {
        let is_inked = |share: f64| !is_grey(png.color_at(svg.to_pixels((t, share * decay(t)))));
        assert!([-0.9, -0.3, 0.3, 0.9].map(is_inked) == [true; 4], "at t = {t}");
    }
    assert_eq!(outcome.numbers("out.paths.csv", "t").len(), 4001);
}

fn save_every_sets_only_the_table() {
    // Every row is at the top of a swing.
    let outcome = draw(&format!("{SPRING}[output]\nsave_every = 10\n{PATH}"), "cpu");
    let tops: Vec<f64> = (0..=8).map(|k| decay(10.0 * f64::from(k))).collect();
    assert_close(&outcome.numbers("out.paths.csv", "x"), &tops, 2e-3);
    let svg = Svg::parse(&outcome.read("out.svg"));
    assert_fills(&svg.to_data(&svg.lines[0]), 80.0, decay, 0.01);
}

fn a_fast_expression_of_a_slow_state_is_resolved() {
    let study = "[system]\nrates = { x = '-x/40' }\n[initial]\nx = 1\n[solver]\nuntil = 80
        [[plot]]\nkind = 'path'\ny = 'x*cos(2*pi*50*t)'";
    let svg = Svg::parse(&draw(study, "cpu").read("out.svg"));
    assert_fills(&svg.to_data(&svg.lines[0]), 80.0, decay, 0.02);
}

fn a_run_that_stops_early_is_resolved() {
    let study = SPRING.replace("until = 80", "until = 1e7") + "[events.end]\nwhen = 't > 8'\nstop = true\n";
    for kind in ["path", "band"] {
        let svg = Svg::parse(&draw(&format!("{study}{}", PATH.replace("path", kind)), "cpu").read("out.svg"));
        assert_fills(&svg.to_data(&svg.lines[0]), 8.0, decay, 0.05);
    }
}

fn narrow_peaks_all_reach_their_height(device: &str) {
    // Each of the 80 peaks is a thousandth of a period wide.
    let study = "[system]\nrates = { x = 1 }\n[solver]\nprecision = 'f64'\nuntil = 80
        [[plot]]\nkind = 'path'\ny = 'exp(-(300*sin(pi*(x - 0.503)))^2)'";
    let svg = Svg::parse(&draw(study, device).read("out.svg"));
    let points = svg.to_data(&svg.lines[0]);
    for k in (0..80).map(f64::from) {
        let near = points.iter().filter(|(t, _)| (k..k + 1.0).contains(t));
        assert_close(&[near.map(|&(_, y)| y).fold(0.0, f64::max)], &[1.0], 0.01);
    }
}

fn a_phase_plane_keeps_to_its_orbit() {
    // The saved rows are half a turn apart, so lines between them would fill the disc.
    let circle = SPRING.replace(" - x/40", "").replace(" - y/40", "").replace("50.1", "25.1");
    let svg = Svg::parse(&draw(&format!("{circle}{PATH}x = 'y'"), "cpu").read("out.svg"));
    let mut is_visited = [false; 360];
    for line in &svg.lines {
        for ends in svg.to_data(line).windows(2) {
            let (x, y) = (ends[0].0.midpoint(ends[1].0), ends[0].1.midpoint(ends[1].1));
            assert_close(&[x.hypot(y)], &[1.0], 0.005);
            is_visited[(y.atan2(x).to_degrees() + 180.0) as usize % 360] = true;
        }
    }
    assert_eq!(is_visited, [true; 360]);
}

/// x = a sin(2 pi f t), with a from 1 to 2.
fn band(frequency: f64) -> Svg {
    let study = format!(
        "[system]\nrates = {{ x = 'a*w*cos(w*t)' }}\n[parameters]\nw = '2*pi*{frequency}'\na = {{ from = 1, to = 2, points = 21 }}
        [solver]\nmethod = 'dop853'\nprecision = 'f64'\nrtol = 1e-6\nuntil = 200\n[[plot]]\nkind = 'band'\ny = 'x'"
    );
    Svg::parse(&draw(&study, "cpu").read("out.svg"))
}

fn a_band_follows_every_period() {
    // The 200 intervals that a run saves cut these peaks off by up to a fifth.
    let svg = band(0.2);
    let median = svg.to_data(&svg.lines[0]);
    for ends in median.windows(2) {
        let (t, x) = (ends[0].0.midpoint(ends[1].0), ends[0].1.midpoint(ends[1].1));
        assert_close(&[x], &[1.5 * (TAU * 0.2 * t).sin()], 0.04);
    }
    assert!(median[median.len() - 1].0 > 199.5);
}

fn a_faster_band_shows_its_envelope() {
    // The first has a period for each interval that a run saves, and the second for each that a band can hold.
    for frequency in [1.0, 20.48] {
        let svg = band(frequency);
        assert_fills(&svg.to_data(&svg.lines[0]), 200.0, |_| 1.5, 0.06);
        for (polygon, height) in svg.polygons.iter().zip([1.99, 1.95, 1.75]) {
            assert_fills(&svg.to_data(polygon), 200.0, |_| height, 0.08);
        }
    }
}

fn a_report_and_a_replay_draw_the_same_path() {
    let direct = draw(&format!("{SPRING}{PATH}"), "cpu");
    direct.then("run study.toml -o parts/ --device cpu").ok();
    direct.then("report parts -o report.svg").ok();
    direct.then("replay study.toml -o replay.svg --device cpu").ok();
    assert!(direct.read("report.svg") == direct.read("out.svg"));
    assert!(direct.read("replay.svg") == direct.read("out.svg"));
}

fn an_animation_blurs_what_its_frames_miss() {
    // Every saved row has the particle at x = 1.
    let study = "[system]\ncoordinates = ['x']\nparticles = [{ mass = 1, position = ['x', 0] }]
        potential = '(2*pi*50*x)^2/2'\n[initial]\nx = 1\n[solver]\nprecision = 'f64'\nuntil = 1\n[output]\nsave_every = 0.02";
    let arguments = ["replay", "study.toml", "-o", "out.gif", "--device", "cpu"];
    let outcome = lagrangia(study, &arguments).ok();
    let file = std::fs::File::open(outcome.folder.path().join("out.gif")).unwrap();
    let mut gif = gif::Decoder::new(file).unwrap();
    let blank = gif.read_next_frame().unwrap().unwrap().buffer[0];
    let mut frames = 1;
    while let Some(frame) = gif.read_next_frame().unwrap() {
        // Four pixels above the line of motion, from one end of the swing to the other.
        assert!(frame.buffer[236 * 480..][35..445].iter().all(|&pixel| pixel != blank));
        frames += 1;
    }
    assert_eq!(frames, 50);
}

fn the_bundled_section_keeps_its_whirling_hits() {
    let line =
        "run poincare -o out.csv --device cpu --set initial.theta1_dot.energy=200 --set solver.until=60";
    let outcome = lagrangia("", &line.split(' ').collect::<Vec<_>>()).ok();
    // Each net turn of the upper arm takes it up through the vertical at least once.
    let turns: Vec<f64> = outcome.column("theta1").iter().map(|angle| (angle / TAU).floor()).collect();
    assert!(turns.iter().any(|&turns| turns > 20.0));
    assert!(outcome.column("section_count").iter().zip(&turns).all(|(hits, turns)| hits >= turns));
}
