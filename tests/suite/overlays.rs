//! Orbits and branches are drawn where closed forms put them, over pale data.

use std::f64::consts::{PI, TAU};

use lagrangia::{ImageFormat, Options, Study, Value};

use crate::harness::{Outcome, assert_close, assert_refused, lagrangia, run};
use crate::orbits::{HOPF, LOGISTIC};
use crate::pictures::{Png, Point, Svg, is_grey};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, plain, hits_are_filled_if_stable, a_path_closes_over_pale_trajectories);
    enrol!(
        suite,
        plain,
        no_chord_crosses_an_impact,
        angles_meet_their_data,
        a_far_orbit_leaves_the_axes_alone
    );
    enrol!(suite, plain, branches_are_dashed_if_unstable, each_point_of_a_branch_has_its_own_parameters);
    enrol!(suite, plain, a_folder_and_a_program_draw_orbits, impossible_overlays_are_refused);
    enrol!(suite, plain, the_bundled_pendulum_has_feigenbaums_ratio, the_bundled_lorenz_orbits_are_all_there);
}

const PALE: &str = "#c4c4c4";
const WHITE: [u8; 3] = [255; 3];

/// One plot in both formats. The SVG lacks the pale data.
struct Figure {
    source: String,
    svg: Svg,
    png: Png,
}

impl Figure {
    fn draw(study: &str, keys: &str) -> Self {
        let arguments = ["run", "study.toml", "-o", "out.png", "-o", "out.svg", "--device", "cpu"];
        Self::of(&lagrangia(format!("{study}\n[[plot]]\n{keys}"), &arguments).ok())
    }

    fn of(outcome: &Outcome) -> Self {
        let source = outcome.read("out.svg");
        let strong: Vec<&str> = source.lines().filter(|line| !line.contains(PALE)).collect();
        let png = Png::decode(&std::fs::read(outcome.folder.path().join("out.png")).unwrap());
        Self { svg: Svg::parse(&strong.join("\n")), png, source }
    }

    /// The length of each line that passes within a pixel of this point of the data.
    fn lines_through(&self, data: Point) -> Vec<f64> {
        let (x, y) = self.svg.to_pixels(data);
        let length = |ends: &[Point]| (ends[1].0 - ends[0].0).hypot(ends[1].1 - ends[0].1);
        let is_near = |ends: &[Point]| {
            let [(a, b), (c, d)] = [ends[0], ends[1]];
            let share = (((x - a) * (c - a) + (y - b) * (d - b)) / length(ends).powi(2)).clamp(0.0, 1.0);
            (a + share * (c - a) - x).hypot(b + share * (d - b) - y) <= 1.0
        };
        let near = self.svg.lines.iter().filter(|line| line.windows(2).any(is_near));
        near.map(|line| line.windows(2).map(length).sum()).collect()
    }

    #[track_caller]
    fn assert_solid(&self, data: Point) {
        assert!(self.lines_through(data).iter().any(|&length| length > 30.0), "no solid line at {data:?}");
        assert!(self.png.any_within(self.svg.to_pixels(data), 2, |color| !is_grey(color)), "{data:?}");
    }

    fn has_dot(&self, data: Point) -> bool {
        let (x, y) = self.svg.to_pixels(data);
        self.svg.dots.iter().any(|dot| (dot.0 - x).hypot(dot.1 - y) <= 1.0)
    }

    fn color_at(&self, data: Point) -> [u8; 3] {
        self.png.color_at(self.svg.to_pixels(data))
    }

    /// In pixels.
    fn longest_chord(&self) -> f64 {
        let chords = self.svg.lines.iter().flat_map(|line| line.windows(2));
        chords.map(|ends| (ends[1].0 - ends[0].0).hypot(ends[1].1 - ends[0].1)).fold(0.0, f64::max)
    }
}

fn logistic(r: &str) -> String {
    let study = LOGISTIC.replace("r = 4", &format!("r = {r}")).replace("up_to = 6", "up_to = 2");
    study.replace("every = 1", "every = 1\nrecord = 40").replace("until = 300", "until = 40")
}

/// The logistic map's orbit of two hits.
fn two_cycle(r: f64) -> [f64; 2] {
    [-1.0, 1.0].map(|sign| (r + 1.0 + sign * ((r - 3.0) * (r + 1.0)).sqrt()) / (2.0 * r))
}

fn hits_are_filled_if_stable() {
    let keys = "kind = 'section'\nx = 'x'\ny = 'r*x*(1 - x)'\n";
    let figure = Figure::draw(&logistic("3.2"), keys);
    let fixed = 1.0 - 1.0 / 3.2;
    let [low, high] = two_cycle(3.2);
    assert!(figure.has_dot((fixed, fixed)));
    assert_eq!(figure.color_at((fixed, fixed)), WHITE);
    assert!(!is_grey(figure.color_at((low, high))));
    assert_eq!(figure.color_at((low, high)), figure.color_at((high, low)));
    assert!(["1 hit", "2 hits", "stable", "unstable"].iter().all(|label| figure.svg.has_text(label)));
    assert!(figure.source.contains(PALE));

    let short = Figure::draw(&logistic("3.2"), &format!("{keys}up_to = 1"));
    assert!(short.has_dot((fixed, fixed)) && is_grey(short.color_at((low, high))));
    let plain = Figure::draw(&logistic("3.2"), &format!("{keys}orbits = false"));
    assert!(!plain.source.contains(PALE) && !plain.svg.has_text("stable"));
    let absent = Figure::draw(&logistic("3.2"), &format!("{keys}orbits = [9]"));
    assert!(absent.svg.has_note("there is no orbit 9"));
}

fn a_path_closes_over_pale_trajectories() {
    let figure = Figure::draw(HOPF, "kind = 'path'\nx = 'x + 1'\ny = 'y + 4*mu'");
    for angle in (0..24).map(|k| TAU * f64::from(k) / 24.0) {
        figure.assert_solid((1.0 + 0.5 * angle.cos(), 1.0 + 0.5 * angle.sin()));
    }
    assert!(figure.svg.has_text("orbit 1, period 6.2832, stable") && figure.source.contains(PALE));
    assert!(!Figure::draw(HOPF, "kind = 'path'\ny = 'x'").source.contains(PALE));
}

fn no_chord_crosses_an_impact() {
    // The ball leaves the floor at the speed 2, whichever of the events the orbit is cut at.
    let ball =
        "[system]\ncoordinates = ['x']\nlagrangian = \"x'^2/2 - x\"\n[initial]\nx = 1\n[solver]\nuntil = 60
        [events.floor]\ncrossing = 'x'\ndirection = 'down'\nset = { x_dot = \"1 - x'/2\" }
        [events.top]\ncrossing = \"x'\"\ndirection = 'down'\n[orbits]\nup_to = 1\n";
    for event in ["floor", "top"] {
        let figure = Figure::draw(&format!("{ball}event = '{event}'"), "kind = 'path'\nx = 'x'\ny = \"x'\"");
        for speed in [-1.99, -1.0, 0.0, 1.0, 1.99] {
            figure.assert_solid((2.0 - speed * speed / 2.0, speed));
        }
        assert!(figure.longest_chord() < 50.0, "{event}: {}", figure.longest_chord());
    }
}

fn angles_meet_their_data() {
    // It turns for ever, with y = sin(a).
    let rotor =
        "[system]\nrates = { a = '1', y = 'cos(a) + sin(a) - y' }\n[initial]\ny = 0.5\n[solver]\nuntil = 40
        [events.turn]\ncrossing = 'sin(a - 1)'\ndirection = 'up'\n[orbits]\nevent = 'turn'\nup_to = 1\n";
    let figure = Figure::draw(rotor, "kind = 'path'\nx = 'wrap(a)'\ny = 'y'");
    for angle in [-3.0, -1.0, 0.5, 2.0, 3.0] {
        figure.assert_solid((angle, f64::sin(angle)));
    }
    assert!(figure.longest_chord() < 50.0);

    // It comes to rest three turns from zero.
    let resting = "[system]\nrates = { a = '-sin(a)', y = '1 - y' }\n[initial]\na = 20\n[solver]\nuntil = 10
        [events.tick]\nevery = 0.5\nrecord = 20\n[orbits]\nevent = 'tick'\nup_to = 1\n";
    assert!(Figure::draw(resting, "kind = 'section'\nx = 'a'\ny = 'y'").has_dot((6.0 * PI, 1.0)));
    assert!(Figure::draw(resting, "kind = 'section'\nx = 'wrap(a)'\ny = 'y'").has_dot((0.0, 1.0)));
}

fn a_far_orbit_leaves_the_axes_alone() {
    // The recorded hits are the first few, which are far from the fixed point at 1000.
    let study = "[system]\nmap = { x = '0.999*x + 1' }\n[initial]\nx = 1\n[solver]\nuntil = 9000
        [events.step]\nevery = 1\nrecord = 10\n[orbits]\nevent = 'step'\nup_to = 1\n";
    let figure = Figure::draw(study, "kind = 'section'\nx = 'x'\ny = 'x'");
    assert!(figure.svg.x_to_pixels(10.0) - figure.svg.x_to_pixels(2.0) > 500.0);
    assert!(figure.svg.has_note("some of what was found lies beyond the axes"));
}

fn branches_are_dashed_if_unstable() {
    let study = logistic("{ from = 2.6, to = 3.4, points = 6 }") + "follow = { r = [2.6, 3.4] }";
    let figure = Figure::draw(&study, "kind = 'bifurcation'\ny = 'x'");
    figure.assert_solid((2.8, 1.0 - 1.0 / 2.8));
    for x in two_cycle(3.3) {
        figure.assert_solid((3.3, x));
    }
    let places = (0..100).map(|k| 3.1 + 0.0029 * f64::from(k));
    let dashes: Vec<f64> = places.flat_map(|r| figure.lines_through((r, 1.0 - 1.0 / r))).collect();
    assert!((50..90).contains(&dashes.len()) && dashes.iter().all(|&length| length < 10.0), "{dashes:?}");
    assert!(
        figure.has_dot((3.0, 2.0 / 3.0)) && figure.svg.has_text("doubling") && !figure.svg.has_text("fold")
    );
}

fn each_point_of_a_branch_has_its_own_parameters() {
    // The radius is √mu, and the period is 2π.
    let study = HOPF.replace("mu = 0.25", "mu = 0.25\nradius = 'sqrt(mu)'") + "follow = { mu = [0.1, 1] }";
    let figure = Figure::draw(&study, "kind = 'branches'\ny = 'x*radius + mu'");
    for mu in [0.15, 0.5, 0.9] {
        figure.assert_solid((mu, 2.0 * mu));
    }
    let faster = study.replace("mu*x - y -", "mu*x - y/mu -").replace("'x + mu*y", "'x/mu + mu*y");
    let figure = Figure::draw(&faster, "kind = 'branches'\nx = 'radius'\ny = 'period'");
    for radius in [0.4, 0.7, 0.9] {
        figure.assert_solid((radius, TAU * radius * radius));
    }
}

fn a_folder_and_a_program_draw_orbits() {
    let study = format!("{HOPF}[[plot]]\nkind = 'path'\nx = 'x'\ny = 'y'");
    let filled =
        lagrangia(study, &["run", "study.toml", "--device", "cpu", "-o", "run/", "-o", "first.svg"]).ok();
    let reported = filled.then("report run -o out.svg -o out.png -o out.csv").ok();
    assert_eq!(reported.read("out.svg"), filled.read("first.svg"));
    Figure::of(&reported).assert_solid((0.3, 0.4));
    assert!(!reported.files().iter().any(|file| file.contains("orbit_paths") || file.contains("inputs")));

    let solution =
        Study::open(filled.folder.path().join("study.toml")).unwrap().run(&Options::default()).unwrap();
    let plot = Value::table().with("kind", "path").with("x", "y").with("y", "x");
    let drawn = solution.with_plots([plot]).unwrap().draw("plot1", ImageFormat::Svg).unwrap();
    assert!(Svg::parse(&String::from_utf8(drawn).unwrap()).has_text("orbit 1, period 6.2832, stable"));
}

fn impossible_overlays_are_refused() {
    let unsought = HOPF.split("[orbits]").next().unwrap();
    let followed = format!("{HOPF}follow = {{ mu = [0.1, 1] }}");
    let other = format!("{HOPF}[events.tick]\nevery = 1\nrecord = 3");
    for (study, keys, words) in [
        (unsought, "kind = 'path'\nx = 'x'\ny = 'y'\norbits = true", "has no [orbits]"),
        (HOPF, "kind = 'path'\ny = 'y'\norbits = [1]", "depends on the time"),
        (HOPF, "kind = 'path'\nx = 'x'\ny = ['x', 'y']\nup_to = 1", "one expression"),
        (HOPF, "kind = 'path'\nx = 'x'\ny = 'y'\norbits = []", "some numbers"),
        (HOPF, "kind = 'branches'\ny = 'x'", "needs `follow`"),
        (&followed, "kind = 'branches'\ny = 'x*t'", "depends on the time"),
        (&other, "kind = 'section'\nx = 'x'\ny = 'y'\norbits = true", "those of `section`"),
    ] {
        assert_refused(&lagrangia(format!("{study}\n[[plot]]\n{keys}"), &["run", "study.toml"]), words);
    }
}

fn the_bundled_pendulum_has_feigenbaums_ratio() {
    let study = lagrangia("", &["examples", "pendulum-doublings"]).stdout;
    let outcome = run(&study, "cpu", &[]);
    assert_eq!(outcome.numbers("out.bifurcations.csv", "hits"), [1.0, 2.0, 4.0, 8.0, 16.0]);
    let drives = outcome.numbers("out.bifurcations.csv", "gamma");
    // By Newton shooting with SciPy's DOP853.
    assert_close(&drives[..3], &[1.066_372_862_5, 1.079_313_905_9, 1.082_084_384_3], 1e-8);
    for drives in drives.windows(3) {
        let ratio = (drives[1] - drives[0]) / (drives[2] - drives[1]);
        assert!((ratio - 4.669_2).abs() < 0.01, "{ratio}");
        assert!(study.contains(&format!("{ratio:.3}")), "the study does not state {ratio}");
    }
}

fn the_bundled_lorenz_orbits_are_all_there() {
    let outcome = run(&lagrangia("", &["examples", "lorenz-orbits"]).stdout, "cpu", &[]);
    let hits = outcome.numbers("out.orbits.csv", "hits");
    let counts = [2.0, 3.0, 4.0, 5.0, 6.0].map(|length| hits.iter().filter(|&&hits| hits == length).count());
    // Viswanath, Nonlinearity 16 (2003) 1035.
    assert_eq!((counts, hits.len()), ([1, 2, 3, 6, 9], 21));
    assert_close(&outcome.numbers("out.orbits.csv", "period")[..1], &[1.558_652_210_716_2], 1e-9);
}
