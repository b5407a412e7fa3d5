//! Spectra, return maps, paths in space, contours, converging columns and ensembles.

use std::f64::consts::TAU;

use super::{RAMPS, drawn, svg};
use crate::harness::{ALL, assert_close, lagrangia};
use crate::pictures::{Point, Svg};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on ALL, a_spectrum_has_its_lines_and_their_power, a_mean_and_an_exponent_converge);
    enrol!(
        suite,
        plain,
        spectra_along_a_sweep_follow_the_frequency,
        a_spectrum_has_no_aliases,
        a_return_map_is_the_map,
        a_helix_from_above_is_a_circle,
        contours_of_the_energy_keep_it,
        an_ensemble_moves_in_stills_and_in_a_film,
        a_path_begins_after_its_transient
    );
}

/// x = cos(2 pi f t).
const TONE: &str =
    "[system]\nrates = { x = '2*pi*f*y', y = '-2*pi*f*x' }\n[parameters]\nf = 1.5\n[initial]\nx = 1
    [solver]\nmethod = 'rk4'\ndt = 0.01\nuntil = 40\n";

fn svg_on(device: &str, study: &str) -> Svg {
    Svg::parse(
        &lagrangia(study, &["run", "study.toml", "--device", device, "-o", "out.svg"]).ok().read("out.svg"),
    )
}

fn a_spectrum_has_its_lines_and_their_power(device: &str) {
    // 2 x^2 is 1 + cos(2 pi 3 t). A cosine of the amplitude a has the power a^2/2.
    let figure =
        svg_on(device, &format!("{TONE}[[plot]]\nkind = 'spectrum'\ny = '2*x + 2*x^2'\nlog_y = false"));
    let points = figure.to_data(&figure.lines[0]);
    for (frequency, power) in [(1.5, 2.0), (3.0, 0.5)] {
        let near: Vec<Point> =
            points.iter().copied().filter(|point| (point.0 - frequency).abs() < 0.4).collect();
        let area: f64 =
            near.windows(2).map(|pair| (pair[1].0 - pair[0].0) * pair[0].1.midpoint(pair[1].1)).sum();
        let peak = near.iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
        assert_close(&[peak.0, area], &[frequency, power], 0.01);
    }
}

fn spectra_along_a_sweep_follow_the_frequency() {
    let study = TONE.replace("f = 1.5", "f = { from = 1, to = 2, points = 11 }");
    for (per, frequency) in [("", (|f| f) as fn(f64) -> f64), ("per = '2*f'", |_| 0.5)] {
        let figure = svg(&study, &format!("kind = 'spectrum'\nx = 'f'\ny = 'x'\ny_range = [0, 3]\n{per}"));
        for f in [1.0, 1.3, 2.0] {
            let brightness = |k: &u32| {
                figure.images[0]
                    .color_at(figure.to_pixels((f, f64::from(*k) / 200.0)))
                    .map(u32::from)
                    .iter()
                    .sum::<u32>()
            };
            assert_close(
                &[f64::from((1..600).max_by_key(brightness).unwrap()) / 200.0],
                &[frequency(f)],
                0.015,
            );
        }
    }
}

fn a_spectrum_has_no_aliases() {
    let peak_of = |study: &str, keys: &str| {
        let figure = svg(study, &format!("kind = 'spectrum'\nlog_y = false\n{keys}"));
        let points = figure.to_data(&figure.lines[0]);
        (points.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0, figure)
    };
    // A steady rotation takes a few steps, however fast it is. At 512, each of the first rows is at one phase.
    for frequency in [512.0, 777.0] {
        let rotor =
            format!("[system]\nrates = {{ a = '2*pi*{frequency}' }}\n[solver]\nuntil = 8\nprecision = 'f64'");
        let (peak, figure) =
            peak_of(&rotor, "y = 'sin(a + 1)'\nlayer = { y = 'frequency/1000', color = 'white' }");
        assert_close(&[peak], &[frequency], 0.5);
        for (x, y) in figure.to_data(&figure.lines[1]) {
            assert_close(&[y], &[x / 1000.0], 1e-3);
        }
    }
    // Only the iterates after the transient need rows.
    let flips = "[system]\nmap = { x = '-y', y = 'x' }\n[initial]\nx = 1\n[solver]\nuntil = 2e6";
    assert_close(&[peak_of(flips, "y = 'x'\nafter = 1.999e6").0], &[0.25], 1e-3);
    assert!(
        peak_of(flips, "y = 'x + mod(t, 3)'")
            .1
            .has_note("some frequencies may be aliases: the run is too long for its fastest motion")
    );
}

fn a_return_map_is_the_map() {
    let study = "[system]\nmap = { x = '3.9*x*(1 - x)' }\n[initial]\nx = 0.3\n[solver]\nuntil = 200\nprecision = 'f64'
        [events.next]\nevery = 1\nrecord = 200";
    let next = |x: f64| 3.9 * x * (1.0 - x);
    for lag in [1, 2] {
        let figure = svg(study, &format!("kind = 'return'\ny = 'x'\nlag = {lag}"));
        assert!(figure.dots.len() == 200 - lag && figure.has_text(&format!("xn+{lag}")));
        for (x, y) in figure.to_data(&figure.dots) {
            assert_close(&[y], &[if lag == 1 { next(x) } else { next(next(x)) }], 2e-3);
        }
    }
}

fn a_helix_from_above_is_a_circle() {
    let keys = "kind = 'path3d'\nx = 'x'\ny = 'y'\nz = 't'\nz_label = 'rise'\n";
    let curve = |view: &str| {
        let figure = svg(&TONE.replace("until = 40", "until = 2"), &format!("{keys}view = {view}"));
        (figure.lines.iter().max_by_key(|line| line.len()).unwrap().clone(), figure.has_text("rise"))
    };
    let (above, names_z) = curve("[-90, 90]");
    // It starts at x = 1, y = 0, and sets off to negative y, which is down.
    let (right, middle) = above[0];
    let radius = (right - above.iter().map(|point| point.0).fold(f64::MAX, f64::min)) / 2.0;
    assert!(radius > 200.0 && above[3].1 > middle && !names_z);
    for (x, y) in above {
        assert_close(&[(x - right + radius).hypot(y - middle)], &[radius], 0.5);
    }
    let (side, names_z) = curve("[-90, 0]");
    assert!(names_z && side.windows(2).all(|pair| pair[1].1 <= pair[0].1));
}

fn contours_of_the_energy_keep_it() {
    let study = "[system]\ncoordinates = ['a']\nlagrangian = \"a'^2/2 + cos(a)\"\n[solver]\nuntil = 1";
    let figure = svg(study, "kind = 'contour'\nx = 'a'\ny = \"a'\"\ny_range = [-3, 3]\nlevels = [0.5, 2]");
    // One loop, and a rotation in each direction.
    assert!(figure.lines.len() == 3 && figure.has_text("π/2") && figure.has_text("energy"));
    for (line, energy) in figure.lines.iter().zip([0.5, 2.0, 2.0]) {
        for (angle, speed) in figure.to_data(line) {
            assert_close(&[speed * speed / 2.0 - angle.cos()], &[energy], 2e-3);
        }
    }
}

fn a_mean_and_an_exponent_converge(device: &str) {
    // A shift of x grows by exp(t/2 + sin t), and the mean of cos t is sin(t)/t.
    let study = "[system]\nrates = { x = '(0.5 + cos(t))*x' }\n[solver]\nmethod = 'rk4'\ndt = 0.02\nuntil = 30\n[chaos]\nlyapunov = 1
        [measure]\nwave = { mean = 'cos(t)' }\n[[plot]]\nkind = 'convergence'\ny = ['lyapunov_1', 'wave']\nlog_x = false";
    let figure = svg_on(device, study);
    for (line, limit) in figure.lines.iter().zip([0.5, 0.0]) {
        let points = figure.to_data(line);
        assert!(points.len() > 500 && points[points.len() - 1].0 > 29.99);
        for (t, value) in points {
            assert_close(&[value], &[limit + t.sin() / t], 2e-3);
        }
    }
}

fn an_ensemble_moves_in_stills_and_in_a_film() {
    let outcome =
        drawn(RAMPS, "kind = 'ensemble'\nx = 'k'\ny = 'x'\ncolor = 'c'\ndpi = 50", "-o out.svg -o out.gif");
    let figure = Svg::parse(&outcome.read("out.svg"));
    assert!(figure.dots.len() == 4 * 231 && figure.has_text("(b) t = 0.6667"));
    for (panel, t) in [0.0, 2.0 / 3.0, 4.0 / 3.0, 2.0].into_iter().enumerate() {
        // The last trajectory has k = 3 and c = 20. The axis spans 10 to 26, and 4% more at each end.
        let ((_, top), (_, height)) = figure.frames[panel];
        let share = 1.0 - (figure.dots[231 * panel + 230].1 - top) / height;
        assert_close(&[9.36 + 17.28 * share], &[20.0 + 3.0 * t], 0.02);
    }
    let mut gif =
        gif::Decoder::new(std::fs::File::open(outcome.folder.path().join("out.gif")).unwrap()).unwrap();
    let frames: Vec<Vec<u8>> =
        std::iter::from_fn(|| Some(gif.read_next_frame().unwrap()?.buffer.to_vec())).collect();
    assert!(frames.len() == 121 && frames.windows(2).all(|pair| pair[0] != pair[1]));
}

fn a_path_begins_after_its_transient() {
    let figure = svg(TONE, "kind = 'path'\ny = 'x'\nafter = 39\ny_range = [-0.5, 2]");
    let points = figure.to_data(&figure.lines.concat());
    assert!(figure.lines.len() == 2 && points.len() > 50);
    for (t, x) in points {
        assert!(t > 38.999 && x > -0.501);
        assert_close(&[x], &[(TAU * 1.5 * t).cos()], 5e-3);
    }
}
