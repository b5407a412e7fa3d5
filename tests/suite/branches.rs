//! `orbits.follow`, against closed forms and published values.

use std::f64::consts::TAU;

use crate::harness::{ALL, Outcome, assert_close, assert_refused, attempt, run};
use crate::orbits::{HOPF, LOGISTIC, assert_warns, orbits, pendulum_period};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on ALL, the_logistic_map_doubles);
    enrol!(
        suite,
        plain,
        a_sweep_gives_each_branch_once,
        a_closed_branch_has_two_folds,
        a_pitchfork_is_found_from_its_side
    );
    enrol!(
        suite,
        plain,
        a_torus_is_born,
        the_energy_is_followed,
        a_cycle_ends_at_its_hopf_point,
        a_corner_is_said,
        a_narrow_window_has_its_points,
        a_pitchfork_is_listed_once,
        an_impact_passes_the_strobe,
        a_resonance_is_no_fold
    );
}

/// Strogatz, Nonlinear Dynamics and Chaos, section 10.2, and OEIS A086181 and A091517.
const DOUBLINGS: [f64; 4] = [3.0, 3.449_489_742_783_178, 3.544_090_359_551_923, 3.564_407_266_095_433];

#[track_caller]
fn assert_bifurcations(outcome: &Outcome, name: &str, kinds: &[&str], values: &[f64]) {
    assert_eq!(
        outcome.table("out.bifurcations.csv")["kind"],
        kinds,
        "{}",
        outcome.read("out.bifurcations.csv")
    );
    assert_close(&outcome.numbers("out.bifurcations.csv", name), values, 1e-8);
}

fn branch_count(outcome: &Outcome) -> f64 {
    outcome.numbers("out.branches.csv", "branch").into_iter().fold(0.0, f64::max)
}

fn with_map(map: &str, settings: &[&str]) -> Outcome {
    run(&LOGISTIC.replace("r*x*(1 - x)", map), "cpu", &[&["orbits.up_to=1"], settings].concat())
}

fn the_logistic_map_doubles(device: &str) {
    let outcome =
        run(LOGISTIC, device, &["parameters.r=2", "orbits.up_to=8", "orbits.follow={ r = [0.5, 3.568] }"]);
    let kinds = ["branch", "doubling", "doubling", "doubling", "doubling"];
    assert_bifurcations(&outcome, "r", &kinds, &[&[1.0], &DOUBLINGS[..]].concat());
    assert_eq!(outcome.numbers("out.bifurcations.csv", "hits"), [1.0, 1.0, 2.0, 4.0, 8.0]);
    assert_eq!(branch_count(&outcome), 5.0);
    assert!(!outcome.stderr.contains("some branches"), "{}", outcome.stderr);
}

fn a_sweep_gives_each_branch_once() {
    let sweep = "parameters.r={ from = 3.56, to = 2.9, points = 12 }";
    let outcome = run(LOGISTIC, "cpu", &[sweep, "orbits.up_to=4", "orbits.follow={ r = [2.9, 3.56] }"]);
    assert_bifurcations(&outcome, "r", &["doubling"; 3], &DOUBLINGS[..3]);
    assert_eq!(branch_count(&outcome), 4.0);
}

/// The fixed points lie on the circle x² + r² = 1.
fn a_closed_branch_has_two_folds() {
    let outcome = with_map("x - (x^2 + r^2 - 1)/4", &["parameters.r=0.1", "orbits.follow={ r = [-2, 2] }"]);
    assert_bifurcations(&outcome, "r", &["fold", "fold"], &[-1.0, 1.0]);
    assert_eq!(branch_count(&outcome), 1.0);
    let [x, r, stable] = ["x", "r", "stable"].map(|column| outcome.numbers("out.branches.csv", column));
    for k in 0..x.len() {
        assert!(
            (x[k].hypot(r[k]) - 1.0).abs() < 1e-10
                && (x[k].abs() < 1e-4 || (stable[k] == 1.0) == (x[k] > 0.0))
        );
    }
}

/// Only x = √(r - 1) is seeded.
fn a_pitchfork_is_found_from_its_side() {
    let outcome =
        with_map("r*x - x^3", &["parameters.r=1.25", "initial.x=0.5", "orbits.follow={ r = [0.5, 1.5] }"]);
    assert_eq!(orbits(&outcome, "x"), [0.5]);
    assert_bifurcations(&outcome, "r", &["branch"], &[1.0]);
    assert_eq!(branch_count(&outcome), 2.0);
    assert!(outcome.numbers("out.branches.csv", "x").iter().any(|x| (x + 0.5f64.sqrt()).abs() < 1e-10));
}

/// The delayed logistic map (Kuznetsov, Elements of Applied Bifurcation Theory, example 4.2).
fn a_torus_is_born() {
    let outcome = with_map("r*x*(1 - y)', y = 'x", &["parameters.r=1.8", "orbits.follow={ r = [1.5, 2.2] }"]);
    assert_bifurcations(&outcome, "r", &["torus"], &[2.0]);
}

fn the_energy_is_followed() {
    let study = "[system]\ncoordinates = ['x']\nlagrangian = \"x'^2/2 + cos(x)\"\n[parameters]\nE = 0\nA = 1.5
        [initial]\nx = 'A'\nx_dot = { energy = 'E' }\n[solver]\nuntil = 20
        [events.bottom]\ncrossing = 'x'\ndirection = 'up'\n[orbits]\nevent = 'bottom'\nup_to = 1\nfollow = { E = [-0.9, 0.9] }\n";
    let outcome = run(study, "cpu", &[]);
    let of_start = ["initial.x_dot=0", "orbits.follow={ A = [0.1, 3] }"];
    assert_refused(&attempt(study, "cpu", &of_start), "does not depend on `A`");
    let energies = outcome.numbers("out.branches.csv", "E");
    let periods: Vec<f64> = energies.iter().map(|energy| pendulum_period((-energy).acos())).collect();
    assert_close(&outcome.numbers("out.branches.csv", "period"), &periods, 1e-9);
    assert_eq!([energies[0], energies[energies.len() - 1]], [-0.9, 0.9]);
}

fn a_cycle_ends_at_its_hopf_point() {
    let outcome = run(HOPF, "cpu", &["orbits.follow={ mu = [-1, 1] }"]);
    assert_warns(&outcome, "Hopf point");
    let squares: Vec<f64> = outcome.numbers("out.branches.csv", "x").iter().map(|x| x * x).collect();
    assert_close(&squares, &outcome.numbers("out.branches.csv", "mu"), 1e-6);
    assert!(outcome.table("out.bifurcations.csv")["kind"].is_empty());
}

/// As r passes 0 the fixed point crosses the kink, and its multiplier jumps from 1/2 to -2.
fn a_corner_is_said() {
    let outcome =
        with_map("r + if(x < 0, x/2, -2*x)", &["parameters.r=-0.5", "orbits.follow={ r = [-1, 1] }"]);
    assert_warns(&outcome, "by a jump");
    assert!(outcome.table("out.bifurcations.csv")["kind"].is_empty());
    assert!(outcome.numbers("out.branches.csv", "x").iter().any(|x| (x - 1.0 / 3.0).abs() < 1e-10));
}

/// A ball that bounces once in each period of a table, with g = 1 and e = 1/2. The table must rise at 1/6 when it is hit, and
/// the orbit doubles where the table's acceleration there is -2(1 + e²)/(1 + e)². The fold is at phase 0, where the strobe is.
fn an_impact_passes_the_strobe() {
    let study = "[system]\ncoordinates = ['y']\nlagrangian = \"y'^2/2 - y\"
        constraints = [{ holds = 'y >= A*sin(2*pi*t)', restitution = 0.5 }]\n[parameters]\nA = 0.03
        [initial]\ny = { values = [0.29, 0.3] }\n[solver]\nuntil = 30\n[events.strobe]\nevery = 1
        [orbits]\nevent = 'strobe'\nup_to = 1\nfollow = { A = [0.026, 0.04] }\n";
    let fold = 1.0 / (6.0 * TAU);
    let doubling = fold.hypot(2.0 * 1.25 / (1.5 * TAU).powi(2));
    let outcome = run(study, "cpu", &[]);
    assert!(!outcome.table("out.orbits.csv").contains_key("y_start"));
    assert_warns(&outcome, "move `solver.start`");
    assert_bifurcations(&outcome, "A", &["doubling"], &[doubling]);
    assert_bifurcations(
        &run(study, "cpu", &["solver.start=0.4"]),
        "A",
        &["fold", "doubling"],
        &[fold, doubling],
    );
}

/// In the area-preserving Hénon map, two 4-cycles shrink onto the fixed point as r falls to 0.
fn a_resonance_is_no_fold() {
    let starts =
        ["initial.x={ from = -1, to = 1, points = 6 }", "initial.y={ from = -1, to = 1, points = 6 }"];
    let search =
        ["parameters.r=0.5", "solver.until=30", "orbits.up_to=4", "orbits.follow={ r = [-0.5, 0.9] }"];
    let outcome = with_map("y', y = 'r - x - y^2", &[&starts[..], &search].concat());
    assert!(outcome.numbers("out.branches.csv", "hits").contains(&4.0));
    let at_resonance = outcome.numbers("out.bifurcations.csv", "r").iter().filter(|r| r.abs() < 1e-3).count();
    assert_eq!(at_resonance, 0, "{}", outcome.read("out.bifurcations.csv"));
}

/// The fixed point 0 has the multiplier 1000 r, so it is stable only within one step of the branch.
fn a_narrow_window_has_its_points() {
    let outcome =
        with_map("1000*r*x", &["parameters.r=-0.5", "solver.until=2", "orbits.follow={ r = [-1, 1] }"]);
    assert_bifurcations(&outcome, "r", &["doubling", "branch"], &[-1e-3, 1e-3]);
    let rows = outcome
        .numbers("out.branches.csv", "r")
        .into_iter()
        .zip(outcome.numbers("out.branches.csv", "stable"));
    assert!(rows.filter(|&(r, stable)| r.abs() < 1e-3 && stable == 1.0).count() >= 2);
}

/// Shooting with SciPy puts the breaking of Duffing's symmetry at 2.16514179251.
fn a_pitchfork_is_listed_once() {
    let study = "[system]\nrates = { x = 'v', v = 'x - x^3 - 0.25*v + F*cos(t)' }\n[parameters]\nF = { from = 0.1, to = 6, points = 30 }
        [initial]\nx = 1\n[solver]\nuntil = '100*pi'\n[events.s]\nevery = '2*pi'\nafter = '60*pi'
        [orbits]\nevent = 's'\nup_to = 1\nfollow = { F = [0.1, 6] }\n";
    let mut values = run(study, "cpu", &[]).numbers("out.bifurcations.csv", "F");
    values.retain(|value| (2.0..2.5).contains(value));
    assert_close(&values, &[2.165_141_792_51], 1e-9);
}
