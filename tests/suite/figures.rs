//! Figures for print: panels, layers, scales, labels, sizes and formats, read back and compared with closed forms.

mod kinds;
mod layout;
mod scales;

use crate::Suite;
use crate::enrol;
use crate::harness::{Outcome, among, assert_close, assert_refused, lagrangia};
use crate::pictures::{Point, Svg};

pub fn enrol(suite: &mut Suite) {
    enrol!(
        suite,
        plain,
        each_value_gets_a_panel_of_its_own_rows,
        panels_keep_their_own_findings_and_share_their_bins,
        a_zoom_has_its_own_axes_and_a_box_on_its_parent,
        layers_lie_where_their_formulas_say,
        points_come_from_a_file_with_their_bars,
        every_format_carries_its_study,
        a_report_redraws_with_other_settings,
        impossible_figures_are_refused
    );
    kinds::enrol(suite);
    layout::enrol(suite);
    scales::enrol(suite);
}

/// x = c + k t until t = 2, over a grid of k and c.
pub const RAMPS: &str = "[system]\nrates = { x = 'k' }
    [parameters]\nk = { from = 1, to = 3, points = 21 }\nc = { from = 10, to = 20, points = 11 }
    [initial]\nx = 'c'\n[solver]\nuntil = 2\nprecision = 'f64'\n[events.tick]\nevery = 0.5\nrecord = 2\n";

pub fn drawn(study: &str, keys: &str, outputs: &str) -> Outcome {
    let line = format!("run study.toml --device cpu {outputs}");
    lagrangia(format!("{study}\n[[plot]]\n{keys}"), &line.split(' ').collect::<Vec<_>>()).ok()
}

pub fn svg(study: &str, keys: &str) -> Svg {
    Svg::parse(&drawn(study, keys, "-o out.svg").read("out.svg"))
}

pub fn viridis(share: f64) -> Vec<f64> {
    colorous::VIRIDIS.eval_continuous(share).as_array().map(f64::from).into()
}

fn each_value_gets_a_panel_of_its_own_rows() {
    let study = RAMPS.replace("[initial]\nx = 'c'", "e = { values = [0, 100] }\n[initial]\nx = 'c + e'");
    let maps = svg(&study, "kind = 'map'\ncolor = 'x'\neach = 'e'");
    assert!(maps.has_text("(a) e = 0") && maps.has_text("(b) e = 100"));
    // Two maps and one colour bar, from 12 to 126.
    assert_eq!(maps.images.len(), 3);
    for (image, e) in maps.images.iter().zip([0.0, 100.0]) {
        assert_close(&image.at_shares((0.5, 0.5)).map(f64::from), &viridis((19.0 + e - 12.0) / 114.0), 1.0);
    }
    assert_eq!(maps.count_of("c"), 1, "the panels share their vertical axis");

    let keys = "each = 'e'\ncolumns = 1\ny = 'x'\n";
    let paths = svg(&study, &format!("kind = 'path'\n{keys}"));
    assert!(paths.lines.len() == 32 && paths.has_text("16 of 231 trajectories"));
    let hits = svg(&study, &format!("kind = 'section'\nx = 'k'\n{keys}"));
    assert_eq!(hits.dots.len(), 2 * 2 * 231);
    let mut sums = [0.0; 2];
    for (panel, dots) in hits.dots.chunks(2 * 231).enumerate() {
        let (_, top) = hits.frames[panel].0;
        sums[panel] = dots.iter().map(|dot| dot.1 - top).sum::<f64>() / dots.len() as f64;
    }
    // On one scale from 10.5 to 123, with 4% free at each end.
    assert_close(&[(sums[0] - sums[1]) / hits.frames[0].1.1], &[0.92 * 100.0 / 112.5], 1e-3);
}

fn panels_keep_their_own_findings_and_share_their_bins() {
    // The equilibria are at x = -a, 0 and a.
    let wells = "[system]\nrates = { x = 'x*(a^2 - x^2)', y = '-y' }\n[parameters]\na = { values = [1, 2] }
        [initial]\nx = { values = [-3, 0.1, 3] }\ny = 1\n[solver]\nuntil = 5\n[equilibria]";
    let figure = svg(wells, "kind = 'path'\nx = 'x'\ny = 'y'\neach = 'a'\ncolumns = 1");
    let mut marks: Vec<f64> = figure.polygons[..8]
        .iter()
        .map(|square| figure.to_data(&[(square[0].0.midpoint(square[2].0), 0.0)])[0].0)
        .collect();
    marks.chunks_mut(4).for_each(|panel| panel.sort_by(f64::total_cmp));
    // An open mark is two squares.
    assert_close(&marks, &[-1.0, 0.0, 0.0, 1.0, -2.0, 0.0, 0.0, 2.0], 0.01);

    let spreads = "[system]\nrates = { x = 0 }\n[parameters]\ns = { values = [1, 4] }\nu = { from = 0, to = 1, points = 400 }
        [initial]\nx = 's*u'\n[solver]\nuntil = 1";
    let figure = svg(spreads, "kind = 'histogram'\nx = 'x'\nbins = 8\neach = 's'");
    let counts = [0, 1].map(|panel| figure.to_data(&figure.polygons[panel])[0].1);
    assert_close(&counts, &[200.0, 50.0], 0.5);

    let zoomed = svg(RAMPS, "kind = 'scatter'\nx = 'k'\ny = 'x'\npanel = [{}, { y_range = [12, 13] }]");
    assert!(zoomed.dots.len() > 231);
}

fn a_zoom_has_its_own_axes_and_a_box_on_its_parent() {
    let study = "[system]\nrates = { x = 0, y = 0 }\n[solver]\nuntil = 1\n[initial]\nx = '5 + u/zoom'\ny = 'v/zoom'
        [parameters]\nu = { from = -1, to = 1, points = 101 }\nzoom = { values = [1, 10] }\nv = { from = -1, to = 1, points = 101 }";
    let figure = svg(study, "kind = 'map'\neach = 'zoom'\nx = 'x'\ny = 'y'\ncolor = 'x'");
    assert!(figure.has_text("4.0") && figure.has_text("4.95") && figure.count_of("initial y") == 2);
    let ((left, _), (width, _)) = figure.frames[0];
    let shares: Vec<f64> = figure.lines[1].iter().map(|corner| (corner.0 - left) / width).collect();
    assert_close(&shares, &[0.45, 0.55, 0.55, 0.45, 0.45], 1e-3);
}

fn layers_lie_where_their_formulas_say() {
    let keys = "kind = 'map'\ncolor = 'x'\n[[plot.layer]]\ncolor = 'white'\n";
    // Over a map, `x` is its start.
    let circle =
        svg(RAMPS, &format!("{keys}contour = '(k - 2)^2 + ((x - 15)/5)^2'\nlevels = 0.64\nlabel = 'ring'"));
    assert!(circle.lines.len() == 1 && circle.has_text("ring"));
    let points = circle.to_data(&circle.lines[0]);
    assert!(points.len() > 500 && points[0] == points[points.len() - 1]);
    for (k, c) in points {
        assert_close(&[(k - 2.0).hypot((c - 15.0) / 5.0)], &[0.8], 1e-3);
    }
    let poles = svg(RAMPS, &format!("{keys}y = '15 + 0.5/(k - 2.0001)'"));
    assert_eq!(poles.lines.len(), 2);
    for (k, c) in poles.lines.iter().flat_map(|line| poles.to_data(line)) {
        assert_close(&[(c - 15.0) * (k - 2.0001)], &[0.5], 2e-3);
    }
    let contour_of_poles = svg(RAMPS, &format!("{keys}contour = '1/(k - 2.0001) - 2'"));
    assert_eq!(contour_of_poles.lines.len(), 1);
    assert_eq!(
        svg(RAMPS, &format!("{keys}contour = 'mod(k, 2) - 1.5'")).lines.len(),
        1,
        "a jump is no contour"
    );
}

fn points_come_from_a_file_with_their_bars() {
    let plot = "[[plot]]\nkind = 'scatter'\nx = 'k'\ny = 'x'\nlayer = { file = 'lab.csv', x = 'slope', y = 'end', y_error = 'sd' }";
    let files = [
        ("study.toml", format!("{RAMPS}{plot}")),
        ("lab.csv", "slope (m/s);end;sd\r\n1,5;20;2\r\n2;;1\r\n2,5;30;0,5\r\n".to_owned()),
    ];
    let figure = Svg::parse(
        &among(&files, &["run", "study.toml", "--device", "cpu", "-o", "out.svg"]).ok().read("out.svg"),
    );
    let flat = |points: &[Point]| {
        figure.to_data(points).into_iter().flat_map(<[f64; 2]>::from).collect::<Vec<f64>>()
    };
    assert_close(&flat(&figure.dots[231..]), &[1.5, 20.0, 2.5, 30.0], 0.01);
    assert_close(&flat(&figure.lines.concat()), &[1.5, 18.0, 1.5, 22.0, 2.5, 29.5, 2.5, 30.5], 0.01);
}

/// A refusal in a folder that holds earlier results.
#[track_caller]
fn assert_fails(outcome: &Outcome, words: &str) {
    assert!(outcome.status == 2 && outcome.stderr.contains(words), "{}", outcome.stderr);
}

fn every_format_carries_its_study() {
    let keys = "kind = 'histogram'\nx = 'x'\ntitle = \"]]> </study> endstream é \\u0001 \\uffff\"";
    let first = drawn(RAMPS, keys, "--set solver.until=3 -o out.png -o out.svg -o out.pdf -o out.csv");
    let table = first.read("out.csv");
    std::fs::remove_file(first.folder.path().join("study.toml")).unwrap();
    for format in ["png", "svg", "pdf"] {
        let again = first.then(&format!("run out.{format} --device cpu -o again.csv -o again.{format}")).ok();
        let [original, copy] = ["out", "again"]
            .map(|name| std::fs::read(again.folder.path().join(format!("{name}.{format}"))).unwrap());
        assert!(again.read("again.csv") == table && original == copy, "{format}");
        std::fs::write(again.folder.path().join(format!("cut.{format}")), &original[..40]).unwrap();
        assert_fails(&first.then(&format!("run cut.{format}")), "carries no study");
    }
    assert!(first.then("run out.png --device cpu").ok().files().contains(&"out-again.png".to_owned()));
    assert_fails(&first.then("run out.png -o out.png --device cpu"), "would overwrite the study");
    let private = drawn(RAMPS, &format!("{keys}\ncarry_study = false"), "-o out.pdf");
    assert!(
        !private
            .then("replay study.toml --index 0 --device cpu -o one.svg")
            .ok()
            .read("one.svg")
            .contains("rates")
    );
    assert_fails(&private.then("run out.pdf"), "carries no study");
}

fn a_report_redraws_with_other_settings() {
    let first = drawn(RAMPS, "kind = 'map'\ncolor = 'x'", "-o run/");
    std::fs::write(first.folder.path().join("lab.csv"), "a,b\n2,15\n").unwrap();
    let settings =
        "--set plot.x_range=[1.5,2.5] --set plot.x_label=slope --set plot.layer={file='lab.csv',x='a',y='b'}";
    let figure = Svg::parse(&first.then(&format!("report run -o out.svg {settings}")).ok().read("out.svg"));
    let paths = first.then("report run -o paths.svg --set plot={kind='path',y='x'}").ok();
    assert!(
        Svg::parse(&paths.read("paths.svg")).lines.len() == 16 && !paths.stderr.contains("warning"),
        "{}",
        paths.stderr
    );
    assert!(figure.has_text("slope") && !figure.has_text("1.0"));
    assert_close(&<[f64; 2]>::from(figure.to_data(&figure.dots)[0]), &[2.0, 15.0], 0.01);
}

fn impossible_figures_are_refused() {
    let map = "kind = 'map'\ncolor = 'x'\n";
    let scatter = "kind = 'scatter'\nx = 'k'\ny = 'x'\n";
    for (keys, words) in [
        (format!("{map}width = 86"), "a length with its unit"),
        (format!("{map}width = '5000 mm'"), "at most 1200 mm"),
        (format!("{map}width = '20 mm'"), "needs at least 29 mm"),
        (format!("{map}width = '40 in'\ndpi = 600"), "lower `dpi`"),
        (format!("{map}x_range = [5, 6]"), "no cell in this range"),
        (format!("{map}x = 'k*c'"), "or a formula of one of them"),
        (format!("{map}center = 15\ncolormap = 'magma'"), "has a centre"),
        (format!("{map}layer = {{ y = 'c' }}"), "depends on `c`"),
        (format!("{map}layer = {{ x = [1, 2], y = [1, 2, 3] }}"), "has 3 numbers, and `x` has 2"),
        (format!("{map}layer = {{ file = 'absent.csv', x = 'a', y = 'b' }}"), "cannot read absent.csv"),
        (format!("{map}layer = {{ label = 'a' }}"), "a layer needs"),
        (format!("{map}each = 'k'"), "exactly two grid axes"),
        (format!("{scatter}layer = {{ contour = 'x - c' }}"), "depends on `c`"),
        (format!("{scatter}log = true"), "needs `color`"),
        (format!("{scatter}color = 'y'"), "no numeric column `y`"),
        (format!("{scatter}equal = true\nlog_x = true"), "linear axes"),
        (format!("{scatter}bins = 3\npanel = [{{}}]"), "unknown key"),
        ("kind = 'section'\nx = '-k'\ny = 'x'\nlog_x = true".to_owned(), "`x` has no positive value"),
        ("kind = 'convergence'\ny = 'x'".to_owned(), "cannot be followed in time"),
        ("kind = 'spectrum'\ny = 'x'\nx = 'k'".to_owned(), "give a second input to `each`"),
        ("kind = 'path'\ny = 'x'\nafter = 2".to_owned(), "nothing would be drawn"),
        ("kind = 'return'\ny = 'x'\nlag = 2".to_owned(), "at least 3"),
    ] {
        let outcome = lagrangia(
            format!("{RAMPS}[[plot]]\n{keys}"),
            &["run", "study.toml", "-o", "out.csv", "-o", "out.pdf"],
        );
        assert_refused(&outcome, words);
    }
}
