//! Scales that follow from what is shown, and dense points.

use std::f64::consts::PI;

use super::{RAMPS, drawn, svg, viridis};
use crate::harness::assert_close;
use crate::pictures::{Png, Svg};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(
        suite,
        plain,
        an_exponent_diverges_about_zero,
        an_angle_is_cyclic_and_ticked_in_pi,
        outliers_set_no_limits,
        lengths_get_equal_scales,
        a_section_says_its_energy_and_takes_a_colour,
        a_periodic_branch_is_bold_and_a_sweep_has_no_stripes,
        millions_of_points_are_all_counted
    );
}

fn an_exponent_diverges_about_zero() {
    let study = "[system]\nrates = { x = 'k*x + 0*c' }\n[solver]\nuntil = 5\n[chaos]\nlyapunov = 1
        [parameters]\nk = { from = -3, to = 1, points = 41 }\nc = { values = [1, 2] }";
    let figure = svg(study, "kind = 'map'\ncolor = 'lyapunov_1'");
    for (k, share) in [(-3.0, 1.0), (-1.5, 0.75), (0.0, 0.5), (0.5, 0.25), (1.0, 0.0)] {
        let expected = colorous::RED_BLUE.eval_continuous(share).as_array().map(f64::from);
        assert_close(&figure.images[0].color_at(figure.to_pixels((k, 1.0))).map(f64::from), &expected, 2.0);
    }
}

fn an_angle_is_cyclic_and_ticked_in_pi() {
    let study = "[system]\nrates = { a = 'w', b = 'sin(a)' }\n[solver]\nuntil = 1\nprecision = 'f64'
        [parameters]\nw = { values = [0, 1, '2*pi', 7] }\n[initial]\na = { from = '-pi', to = 'pi', points = 64 }";
    let figure = svg(study, "kind = 'map'\nx = 'a'\ncolor = 'a'");
    assert!(figure.count_of("−π/2") == 2 && figure.count_of("π") == 2);
    let color = |row: f64, angle: f64| {
        figure.images[0].at_shares((0.5 + angle / (2.0 * PI), (row + 0.5) / 4.0)).map(f64::from)
    };
    for angle in [-2.0, 0.3, 1.0] {
        assert_close(&color(2.0, angle), &color(0.0, angle), 2.0);
        assert_ne!(color(1.0, angle), color(0.0, angle));
    }
    // Angles on both sides of the seam have a mean of 0, which none of them is near.
    let seam = "[system]\nrates = { a = 0, b = 'sin(a)' }\n[initial]\na = { uniform = [3.1, 3.18] }\n[ensemble]\nsamples = 60000
        [solver]\nuntil = 2\n[events.tick]\nevery = 1\nrecord = 2";
    let dense = svg(seam, "kind = 'section'\nx = 't'\ny = '2*t'\ncolor = 'a'");
    let (x, y) = dense.to_pixels((1.0, 2.0));
    assert!(dense.images[0].color_at((x, y)).iter().all(|&part| part < 90));
    assert!(
        !svg(study, "kind = 'map'\nx = 'a'\ncolor = 'a'\nx_ticks = 'numbers'\ncolormap = 'viridis'")
            .has_text("π")
    );
}

fn outliers_set_no_limits() {
    let study = format!("{RAMPS}[measure]\nm = 'if(k > 2.95 and c > 19.5, 1e30, c)'");
    let map = svg(&study, "kind = 'map'\ncolor = 'm'");
    assert_close(&map.images[0].color_at(map.to_pixels((3.0, 13.0))).map(f64::from), &viridis(0.3), 1.0);
    assert_eq!(map.polygons.len(), 1, "the bar has a pointed end");
    let scatter = svg(&study, "kind = 'scatter'\nx = 'k'\ny = 'm'");
    assert!(scatter.dots.len() == 230 && scatter.has_text("1 point lies beyond the axes"));
    assert!(svg(&study, "kind = 'histogram'\nx = 'm'").has_text("1 value lies beyond the axis"));
}

fn lengths_get_equal_scales() {
    let study = "[system]\ncoordinates = ['x', 'y']\nlagrangian = \"(x'^2 + y'^2 - x^2 - y^2)/2\"
        [initial]\nx = 3\ny_dot = 1\n[solver]\nuntil = 7";
    let ratio = |keys: &str| {
        let figure = svg(study, &format!("kind = 'path'\nx = 'x'\n{keys}"));
        let [origin, unit] = [0.0, 1.0].map(|value| figure.to_pixels((value, value)));
        (unit.0 - origin.0) / (origin.1 - unit.1)
    };
    assert_close(&[ratio("y = 'y'"), ratio("y = \"y'\"\nequal = true")], &[1.0, 1.0], 2e-3);
    assert!(ratio("y = \"y'\"") < 0.7 && ratio("y = 'y'\nequal = false") < 0.7);
}

fn a_section_says_its_energy_and_takes_a_colour() {
    let study = "[system]\ncoordinates = ['x', 'y']\nlagrangian = \"(x'^2 + y'^2 - x^2 - 2*y^2)/2\"\n[solver]\nuntil = 20
        [initial]\ny = { values = [0.1, 0.2, 9] }\nx_dot = { energy = 0.125 }\n[events.cut]\ncrossing = 'x'\ndirection = 'down'\nrecord = 2";
    let source = drawn(
        study,
        "kind = 'section'\nx = 'y'\ny = \"y'\"\ncolor = 'y_start'\nrange = [0.1, 0.3]",
        "-o out.svg",
    )
    .read("out.svg");
    let figure = Svg::parse(&source);
    assert!(
        figure.has_text("hits where x falls through 0; energy 0.125; 1 start is forbidden")
            && figure.has_text("y\u{307}")
    );
    assert_close(&figure.dot_colors[1].map(f64::from), &viridis(0.0), 1.0);
    assert_close(&figure.dot_colors[2].map(f64::from), &viridis(0.5), 1.0);
}

fn a_periodic_branch_is_bold_and_a_sweep_has_no_stripes() {
    // Below r = 1 every hit is at 0.5. Above it they fill the unit interval evenly.
    let study = "[system]\nmap = { x = 'if(r < 1, 0.5, mod(x + 0.6180339887, 1))' }\n[parameters]\nr = { from = 0, to = 2, points = 777 }
        [solver]\nuntil = 1597\nprecision = 'f64'\n[events.next]\nevery = 1\nrecord = 1597";
    let outcome = drawn(study, "kind = 'bifurcation'\ny = 'x'", "-o out.svg -o out.png");
    let figure = Svg::parse(&outcome.read("out.svg"));
    let png = Png::decode(&std::fs::read(outcome.folder.path().join("out.png")).unwrap());
    let darkness = |x: f64, y: f64| 765.0 - png.color_at((x, y)).map(f64::from).iter().sum::<f64>();
    let (x, y) = figure.to_pixels((0.5, 0.5));
    // It is three pixels thick, in the darkest colour.
    let darkest = 765.0
        - colorous::YELLOW_GREEN_BLUE.eval_continuous(1.0).as_array().map(f64::from).iter().sum::<f64>();
    assert_close(&[(-9..=9).map(|k| darkness(x, y + f64::from(k))).sum::<f64>() / darkest], &[3.0], 0.7);
    let [(left, top), (right, bottom)] = [(1.05, 0.9), (1.95, 0.1)].map(|point| figure.to_pixels(point));
    let column = |x: i32| {
        (top as i32..bottom as i32).map(|y| darkness(x.into(), y.into())).sum::<f64>() / (bottom - top)
    };
    let columns: Vec<f64> = (left as i32..right as i32).map(column).collect();
    assert!(columns[0] > 150.0 && columns[0] < 400.0);
    assert_close(&columns, &vec![columns[0]; columns.len()], 2.0);
}

fn millions_of_points_are_all_counted() {
    // The first million all lie near x = 0, so the grid must grow.
    let study = "[system]\nrates = { s = 0 }\n[initial]\ns = { from = 0, to = 1, points = 1500 }\n[solver]\nuntil = 1000
        [events.tick]\nevery = 1\nrecord = 1000";
    let keys = "kind = 'section'\nx = 'if(s < 0.8, s/100, 5*s - 4)'\ny = 'mod(t*0.618034 + 7*s, 1)*if(s < 0.8, 1, 5*s - 4)'";
    let outcome = drawn(study, keys, "-o out.svg -o out.pdf");
    let figure = Svg::parse(&outcome.read("out.svg"));
    let is_inked = |x: f64, y: f64| {
        (-3..=3)
            .any(|k| figure.images[0].color_at(figure.to_pixels((x + 1e-3 * f64::from(k), y))) != [255; 3])
    };
    assert!(is_inked(0.004, 0.9) && is_inked(0.9, 0.85) && is_inked(0.5, 0.1) && !is_inked(0.5, 0.6));
    assert!(figure.has_text("points in a cell") && figure.dots.is_empty());
    assert!(std::fs::metadata(outcome.folder.path().join("out.pdf")).unwrap().len() < 500_000);
}
