//! `manifolds` of orbits and of equilibria, against closed forms and symmetries.

use std::collections::BTreeSet;
use std::f64::consts::PI;

use crate::equilibria::{LORENZ, PENDULUM};
use crate::harness::{Outcome, assert_refused, attempt, lagrangia, run};
use crate::orbits::assert_warns;
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, plain, a_separatrix_has_its_energy, a_surface_is_said_to_be_left_out);
    enrol!(suite, plain, a_map_has_a_parabola, a_reversible_map_has_mirror_images, no_chord_crosses_a_jump);
    enrol!(
        suite,
        plain,
        a_strobed_flow_has_its_separatrix,
        a_section_keeps_the_energy,
        a_kick_is_recorded_before_it_acts
    );
    enrol!(suite, plain, bad_manifolds_are_refused, pictures_show_equilibria_and_manifolds);
}

const ORBITS: &str = "out.manifolds.csv";
const EQUILIBRIA: &str = "out.equilibrium_manifolds.csv";
/// The error of a cubic through chords of 0.005 sizes that turn by 0.08 rad, for a size of 2 to 4.
const ON_CURVE: f64 = 1e-6;
const STEP: &str = "[events.step]\nevery = 1\nrecord = 20\n[orbits]\nevent = 'step'\nup_to = 1\nmanifolds = { length = 1 }\n";

/// The pieces of one side's manifolds, in two of the state's columns.
#[track_caller]
fn pieces(outcome: &Outcome, file: &str, side: &str, columns: [&str; 2]) -> Vec<Vec<[f64; 2]>> {
    let sides = &outcome.table(file)["manifold"];
    let [numbers, x, y] = ["piece", columns[0], columns[1]].map(|name| outcome.numbers(file, name));
    let rows: Vec<usize> = (0..sides.len()).filter(|&row| sides[row] == side).collect();
    assert!(rows.len() > 100, "{} rows: {}", rows.len(), outcome.stderr);
    let pieces = rows.chunk_by(|&a, &b| numbers[a] == numbers[b]);
    pieces.map(|piece| piece.iter().map(|&row| [x[row], y[row]]).collect()).collect()
}

#[track_caller]
fn assert_on(pieces: &[Vec<[f64; 2]>], equation: impl Fn(f64, f64) -> f64, tolerance: f64) {
    for &[x, y] in pieces.iter().flatten() {
        assert!(equation(x, y).abs() <= tolerance, "{} at {x}, {y}", equation(x, y));
    }
}

fn longest_chord(pieces: &[Vec<[f64; 2]>]) -> f64 {
    let chords = pieces.iter().flat_map(|piece| piece.windows(2));
    chords.map(|ends| (ends[1][0] - ends[0][0]).hypot(ends[1][1] - ends[0][1])).fold(0.0, f64::max)
}

fn distance([x, y]: [f64; 2], pieces: &[Vec<[f64; 2]>]) -> f64 {
    let to_chord = |ends: &[[f64; 2]]| {
        let [dx, dy] = [0, 1].map(|k| ends[1][k] - ends[0][k]);
        let [px, py] = [x - ends[0][0], y - ends[0][1]];
        let share = ((px * dx + py * dy) / (dx * dx + dy * dy)).clamp(0.0, 1.0);
        (px - share * dx).hypot(py - share * dy)
    };
    pieces.iter().flat_map(|piece| piece.windows(2)).map(to_chord).fold(f64::MAX, f64::min)
}

fn a_separatrix_has_its_energy() {
    // Time is in nanoseconds.
    let settings = [
        "equilibria.manifolds=true",
        "system.lagrangian=\"q'^2/2e18 + cos(q)\"",
        "solver.until=1e-8",
        "initial.q=3",
    ];
    let outcome = run(PENDULUM, "cpu", &settings);
    for side in ["stable", "unstable"] {
        let pieces = pieces(&outcome, EQUILIBRIA, side, ["q", "q_dot"]);
        assert_on(&pieces, |q, rate| rate * rate / 2e18 - q.cos() - 1.0, 1e-9);
        assert_eq!(pieces.len(), 2);
        for piece in pieces {
            let [first, last] = [piece[0][0], piece[piece.len() - 1][0]];
            assert!((last - first).abs() > 2.0 * PI - 0.01);
            assert_eq!((last - first) * piece[9][1] > 0.0, side == "unstable");
        }
    }
    assert!(!outcome.stderr.contains("some manifolds"), "{}", outcome.stderr);
}

/// At rho = 10 each arm of the origin's unstable manifold ends at the focus on its own side.
fn a_surface_is_said_to_be_left_out() {
    let outcome = run(LORENZ, "cpu", &["parameters.rho=10", "equilibria.manifolds={ length = 20 }"]);
    let arms = pieces(&outcome, EQUILIBRIA, "unstable", ["x", "z"]);
    for (arm, sign) in arms.iter().zip([1.0, -1.0]) {
        let [x, z] = arm[arm.len() - 1];
        assert!((x - sign * 24f64.sqrt()).hypot(z - 9.0) < 0.01, "{x}, {z}");
    }
    assert_warns(&outcome, "more than one dimension are not computed (the stable one of equilibrium 2)");
}

/// With u = x and v = y - x², the map is linear. A shear then bends the other axis too.
fn a_map_has_a_parabola() {
    for [grows, shrinks] in [[2.0, 0.4], [-1.5, -0.3]] {
        let study = format!(
            "[system]\nmap = {{ x = 'a + b^2', y = 'b' }}
            [define]\nu = 'x - y^2'\nv = 'y - u^2'\na = '{grows}*u'\nb = '{shrinks}*v + a^2'
            [initial]\nx = {{ values = [-0.5, -0.01, 0.5] }}\ny = {{ values = [-0.5, 0.01, 0.5] }}\n[solver]\nuntil = 2\n{STEP}"
        );
        let outcome = run(&study, "cpu", &[]);
        assert_on(&pieces(&outcome, ORBITS, "stable", ["x", "y"]), |x, y| x - y * y, ON_CURVE);
        assert_on(
            &pieces(&outcome, ORBITS, "unstable", ["x", "y"]),
            |x, y| y - (x - y * y).powi(2),
            ON_CURVE,
        );
        assert_eq!(outcome.table(ORBITS)["arm"].iter().collect::<BTreeSet<_>>().len(), 2);
    }
}

/// Exchanging x and y reverses the map. Its orbit of two hits, (-3, 1) and (1, -3), has negative multipliers.
fn a_reversible_map_has_mirror_images() {
    let study = format!(
        "[system]\nmap = {{ x = 'y', y = 'y^2 - 7 - x' }}\n[initial]\nx = {{ values = [-3, 1] }}\ny = {{ values = [-3, 1] }}
        [solver]\nuntil = 2\n{STEP}"
    );
    let found = run(&study, "cpu", &["orbits.up_to=2", "orbits.manifolds=false"]);
    let number = 1 + found.numbers("out.orbits.csv", "hits").iter().position(|&hits| hits == 2.0).unwrap();
    let of_length = |length: f64| {
        run(
            &study,
            "cpu",
            &["orbits.up_to=2", &format!("orbits.manifolds={{ of = {number}, length = {length} }}")],
        )
    };
    let stable = pieces(&of_length(0.6), ORBITS, "stable", ["y", "x"]);
    let unstable = pieces(&of_length(3.0), ORBITS, "unstable", ["x", "y"]);
    assert_eq!([stable.len(), unstable.len()], [4, 4]);
    for &point in stable.iter().flatten() {
        assert!(distance(point, &unstable) < 2e-3, "{point:?}");
    }
}

/// The unstable manifold of the origin is cut at x = 1, and goes on from (-2, 1) along y = 1.
fn no_chord_crosses_a_jump() {
    let study = format!(
        "[system]\nmap = {{ x = '2*x - 4*(x > 1)', y = 'y/3 + (x > 1)' }}
        [initial]\nx = {{ values = [-0.2, 0.01, 0.2] }}\ny = {{ values = [-1, 1] }}\n[solver]\nuntil = 2\n{STEP}"
    );
    let outcome = run(&study, "cpu", &["orbits.manifolds={ length = 4, of = 1 }"]);
    let unstable = pieces(&outcome, ORBITS, "unstable", ["x", "y"]);
    assert!(longest_chord(&unstable) < 0.1);
    assert!(distance([1.999, 0.0], &unstable).max(distance([-1.999, 1.0], &unstable)) < 1e-9);
}

fn a_strobed_flow_has_its_separatrix() {
    let study = format!(
        "[system]\nrates = {{ x = 'y', y = 'x - x^3' }}\n[initial]\nx = {{ values = [-1.5, 0.01] }}\n[solver]\nuntil = 8\n{STEP}"
    );
    let outcome = run(&study, "cpu", &[]);
    for side in ["stable", "unstable"] {
        assert_on(&pieces(&outcome, ORBITS, side, ["x", "y"]), |x, y| y * y - x * x + x.powi(4) / 2.0, 1e-6);
    }
}

/// An oscillator beside a double well: the manifolds are the well's separatrix, and the oscillator has the other energy.
fn a_section_keeps_the_energy() {
    let study = "[system]\ncoordinates = ['x', 'y']\nlagrangian = \"(x'^2 + y'^2 - 25*y^2 + x^2)/2 - x^4/4\"
        [initial]\nx = { values = [0.001, 1.45] }\ny_dot = 'sqrt(1 + x_start^2 - x_start^4/2)'\n[solver]\nuntil = 12
        [events.up]\ncrossing = 'y - 0.05*x^2'\ndirection = 'up'
        [orbits]\nevent = 'up'\nup_to = 1\nmanifolds = { length = 0.8 }\n";
    let outcome = run(study, "cpu", &[]);
    for side in ["stable", "unstable"] {
        let on = |columns, equation: fn(f64, f64) -> f64| {
            assert_on(&pieces(&outcome, ORBITS, side, columns), equation, 1e-6)
        };
        on(["x", "x_dot"], |x, rate| rate * rate - x * x + x.powi(4) / 2.0);
        on(["y", "y_dot"], |y, rate| rate * rate + 25.0 * y * y - 1.0);
        on(["x", "y"], |x, y| y - 0.05 * x * x);
    }
}

/// Just before each kick, the manifolds are y = λx for the roots of λ² + λ = 1. Just after, they are those of λ² - λ = 1.
fn a_kick_is_recorded_before_it_acts() {
    let study = format!(
        "[system]\nrates = {{ x = 'y', y = '0' }}\n[initial]\nx = {{ values = [-1, 1] }}\n[solver]\nuntil = 2.5\n{STEP}"
    );
    let outcome = run(&study, "cpu", &["events.step.set={ y = 'y + x' }"]);
    for (side, root) in [("stable", -5f64.sqrt()), ("unstable", 5f64.sqrt())] {
        assert_on(&pieces(&outcome, ORBITS, side, ["x", "y"]), |x, y| y - (root - 1.0) / 2.0 * x, 1e-8);
    }
}

fn bad_manifolds_are_refused() {
    for (setting, words) in [
        ("equilibria.manifolds=3", "true, false, or a table"),
        ("equilibria.manifolds={ length = 1e9 }", "up to 200"),
        ("equilibria.manifolds={ of = [] }", "1 to 16 saddles"),
        (
            "events.wall={ crossing = 'q', set = { q_dot = \"-q'\" } }",
            "`events.wall.set` makes the state jump",
        ),
        ("system.forces.q=\"-0.1*sign(q')\"", "cannot be run backwards"),
        ("plot=[{ kind = 'path', y = 'q', manifolds = true }]", "no manifolds can be drawn here"),
        ("plot=[{ kind = 'path', y = 'q', equilibria = true }]", "no time of its own"),
    ] {
        assert_refused(&attempt(&format!("{PENDULUM}manifolds = true\n"), "cpu", &[setting]), words);
    }
    assert_warns(&run(PENDULUM, "cpu", &["equilibria.manifolds={ of = 2 }"]), "belong to no saddle (2)");
}

fn pictures_show_equilibria_and_manifolds() {
    let drawn = |study: &str, words: &[&str]| {
        let filled = lagrangia(study, &["run", "study.toml", "--device", "cpu", "-o", "run/"]).ok();
        let picture = filled.then("report run -o out.svg").ok().read("out.svg");
        for word in words {
            assert!(picture.contains(word), "{word}");
        }
    };
    let path = "manifolds = true\n[output]\nsave_every = 0.1\n[[plot]]\nkind = 'path'\nx = 'q'\ny = \"q'\"\n";
    drawn(&format!("{PENDULUM}{path}"), &[">stable manifold", ">unstable manifold", ">unstable equilibrium"]);
    drawn(
        &format!("{LORENZ}follow = {{ rho = [0, 30] }}\n[[plot]]\nkind = 'branches'\ny = 'x'\n"),
        &[">hopf", ">branch"],
    );
    let map = "[system]\nmap = { x = '1 - 1.4*x^2 + y', y = '0.3*x' }\n[solver]\nuntil = 50\n";
    drawn(
        &format!("{map}{STEP}[[plot]]\nkind = 'section'\nx = 'x'\ny = 'y'\n"),
        &[">stable manifold", ">unstable manifold"],
    );
}
