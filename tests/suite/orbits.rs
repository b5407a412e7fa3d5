//! `[orbits]`, against closed forms and published counts.

use std::f64::consts::{PI, TAU};

use lagrangia::{Options, Study};

use crate::harness::{ALL, Outcome, assert_close, assert_refused, attempt, lagrangia, run};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on ALL, a_cycle_is_found_in_any_units, the_logistic_map_has_all_its_orbits);
    enrol!(suite, on ALL, a_kick_after_the_strobe_counts, a_constrained_pendulum_keeps_its_energy);
    enrol!(
        suite,
        plain,
        the_henon_map_has_its_published_counts,
        angles_of_a_map_come_round,
        a_length_under_a_sine_comes_round,
        a_cyclic_coordinate_need_not_return,
        a_family_is_not_unstable
    );
    enrol!(
        suite,
        plain,
        a_condition_fires_once_in_each_turn,
        a_relay_and_a_mode_oscillate,
        a_sampled_loop_has_its_poles
    );
    enrol!(suite, plain, a_stiff_cycle_is_found, each_cell_has_its_orbits, a_missed_reset_is_not_reported);
    enrol!(
        suite,
        plain,
        escapes_and_far_starts_make_no_false_orbits,
        a_far_switch_is_seen,
        what_is_not_found_is_said,
        bad_searches_are_refused,
        a_folder_and_a_program_have_the_orbits
    );
}

/// The circle of radius √mu, once round in 2π, with the multiplier exp(-4π mu).
pub const HOPF: &str = "[system]\nrates = { x = 'mu*x - y - x*(x^2 + y^2)', y = 'x + mu*y - y*(x^2 + y^2)' }
    [parameters]\nmu = 0.25\n[initial]\nx = { values = [0.1, 1] }\n[solver]\nuntil = 30
    [events.section]\ncrossing = 'y'\ndirection = 'up'\n[orbits]\nevent = 'section'\nup_to = 2\n";
pub const LOGISTIC: &str = "[system]\nmap = { x = 'r*x*(1 - x)' }\n[parameters]\nr = 4
    [initial]\nx = { values = [0.11, 0.23, 0.37] }\n[solver]\nuntil = 300
    [events.step]\nevery = 1\n[orbits]\nevent = 'step'\nup_to = 6\n";
const DRIVEN: &str = "[system]\ncoordinates = ['x']\nlagrangian = \"x'^2/2 - x^2/2\"\nforces = { x = \"1e-12*cos(w*t) - x'\" }
    [parameters]\nw = 2\n[solver]\nuntil = 20\n[events.strobe]\nevery = '2*pi/w'\n[orbits]\nevent = 'strobe'\nup_to = 1\n";

pub fn orbits(outcome: &Outcome, column: &str) -> Vec<f64> {
    outcome.numbers("out.orbits.csv", column)
}

#[track_caller]
pub fn assert_warns(outcome: &Outcome, words: &str) {
    assert!(outcome.stderr.contains(words), "expected {words:?}: {}", outcome.stderr);
}

/// The period of a pendulum with g = l = 1, by the arithmetic-geometric mean.
pub fn pendulum_period(amplitude: f64) -> f64 {
    let means =
        (0..8).fold([1.0, (amplitude / 2.0).cos()], |[a, b]: [f64; 2], _| [a.midpoint(b), (a * b).sqrt()]);
    TAU / means[0]
}

fn a_cycle_is_found_in_any_units(device: &str) {
    // x in units of 1e-6, y of 1e3, and time of 1e-9.
    let odd = "[system]\nrates = { x = '1e3*(u/4 - v - u*s)', y = '1e12*(u + v/4 - v*s)' }
        [define]\nu = 'x*1e6'\nv = 'y/1e3'\ns = 'u^2 + v^2'\n[initial]\nx = { values = [1e-7, 1e-6] }\n[solver]\nuntil = 3e-8
        [events.section]\ncrossing = 'y'\ndirection = 'up'\n[orbits]\nevent = 'section'\nup_to = 2\n";
    for (study, length, time) in [(HOPF, 1.0, 1.0), (odd, 1e-6, 1e-9)] {
        let outcome = run(study, device, &[]);
        assert_eq!((orbits(&outcome, "hits"), orbits(&outcome, "stable")), (vec![1.0], vec![1.0]));
        let found = [orbits(&outcome, "x")[0] / length, orbits(&outcome, "period")[0] / time];
        assert_close(&found, &[0.5, TAU], 1e-10);
        assert_close(&orbits(&outcome, "multiplier_1_re"), &[(-PI).exp()], 1e-10);
        assert!(!outcome.table("out.orbits.csv").contains_key("multiplier_2_re"));
    }
}

/// At r = 4 there is an orbit for each aperiodic binary necklace, and its multiplier is ±2ⁿ but for that of x = 0.
fn the_logistic_map_has_all_its_orbits(device: &str) {
    let outcome = run(LOGISTIC, device, &[]);
    let counts: Vec<_> =
        outcome.summary()["orbits"].as_array().unwrap().iter().map(|row| row["orbits"].clone()).collect();
    assert_eq!(counts, [2, 1, 2, 3, 6, 9]);
    let moduli: Vec<f64> =
        orbits(&outcome, "multiplier_1_re").iter().map(|value| value.abs().log2()).collect();
    assert_close(&moduli[1..], &orbits(&outcome, "period")[1..], 1e-10);
    assert_close(&orbits(&outcome, "x")[..3], &[0.0, 0.75, (5.0 - 5f64.sqrt()) / 8.0], 1e-12);
    assert_eq!(outcome.numbers("out.orbit_hits.csv", "x").len(), 106);
}

/// Grassberger, Kantz and Moenig, J. Phys. A 22 (1989) 5217. One of the two fixed points lies outside the attractor.
fn the_henon_map_has_its_published_counts() {
    let study = "[system]\nmap = { x = '1 - 1.4*x^2 + y', y = '0.3*x' }\n[initial]\nx = { from = 0, to = 0.1, points = 8 }
        [solver]\nuntil = 4000\n[events.step]\nevery = 1\n[orbits]\nevent = 'step'\nup_to = 14\n";
    let hits = orbits(&run(study, "cpu", &[]), "hits");
    let counts: Vec<usize> =
        (1..=14).map(|length| hits.iter().filter(|&&hits| hits == length as f64).count()).collect();
    assert_eq!(counts, [2, 1, 0, 1, 0, 2, 4, 7, 6, 10, 14, 19, 32, 44]);
}

/// x decays, and gains 1 in each period. Just before that it is 1/(e - 1).
fn a_kick_after_the_strobe_counts(device: &str) {
    let study = "[system]\nrates = { x = '-x' }\n[solver]\nuntil = 5\n[events.strobe]\nevery = 1
        [events.kick]\nevery = 1\nset = { x = 'x + 1' }\n[orbits]\nevent = 'strobe'\nup_to = 2\n";
    for event in ["orbits.event='strobe'", "orbits.event='kick'"] {
        let outcome = run(study, device, &[event]);
        assert_close(&orbits(&outcome, "x"), &[1.0 / 1f64.exp_m1()], 1e-9);
        assert_close(&orbits(&outcome, "multiplier_1_re"), &[(-1f64).exp()], 1e-10);
    }
}

fn a_constrained_pendulum_keeps_its_energy(device: &str) {
    let study = "[system]\ncoordinates = ['x', 'y']\nlagrangian = \"(x'^2 + y'^2)/2 - y\"\nconstraints = ['x^2 + y^2 = 1']
        [parameters]\na = { values = [0.5, 2] }\n[initial]\nx = 'sin(a)'\ny = '-cos(a)'\n[solver]\nuntil = 25
        [events.bottom]\ncrossing = 'x'\ndirection = 'up'\n[orbits]\nevent = 'bottom'\nup_to = 2\n";
    let outcome = run(study, device, &[]);
    assert_close(&orbits(&outcome, "period"), &[0.5, 2.0].map(pendulum_period), 1e-10);
    assert_eq!(orbits(&outcome, "stable"), [1.0, 1.0]);
    assert!(!outcome.table("out.orbits.csv").contains_key("multiplier_1_re"));
}

/// The fixed points at θ = 0 and π have the traces 2 ± K, and lie on the seam of the momentum.
fn angles_of_a_map_come_round() {
    let study =
        "[system]\nmap = { theta = 'mod(theta + p + sin(theta)/2, 2*pi)', p = 'mod(p + sin(theta)/2, 2*pi)' }
        [initial]\ntheta = { values = [0.3, 2, 4] }\np = { values = [0.2, 3, 6] }\n[solver]\nuntil = 30
        [events.step]\nevery = 1\n[orbits]\nevent = 'step'\nup_to = 2\n";
    let outcome = run(study, "cpu", &[]);
    assert_eq!(orbits(&outcome, "hits"), [1.0, 1.0, 2.0, 2.0]);
    assert_close(&orbits(&outcome, "theta")[..2], &[0.0, PI], 1e-12);
    assert_close(&orbits(&outcome, "multiplier_1_re")[..2], &[2.0, 0.75], 1e-12);
    assert_eq!(orbits(&outcome, "stable")[..2], [0.0, 1.0]);
}

/// Down a washboard of spacing 1, a turn takes 1/√(F² - 1). The same run finds that motion as its attractor.
fn a_length_under_a_sine_comes_round() {
    let study = "[system]\nrates = { x = '1.25 - sin(2*pi*x)', y = 'cos(2*pi*x) - y' }\n[solver]\nuntil = 60\n[attractors]\nafter = 30
        [events.top]\ncrossing = 'y'\ndirection = 'up'\n[orbits]\nevent = 'top'\nup_to = 2\n";
    let outcome = run(study, "cpu", &[]);
    assert_close(&orbits(&outcome, "period"), &[4.0 / 3.0], 1e-10);
    assert_close(&outcome.numbers("out.attractors.csv", "period"), &[4.0 / 3.0], 1e-6);
}

/// In any central field the radius repeats. With an extra inverse cube force, its period is still Kepler's.
fn a_cyclic_coordinate_need_not_return() {
    let study = "[system]\ncoordinates = ['r', 'phi']\nlagrangian = \"(r'^2 + r^2*phi'^2)/2 + 1/r + 0.05/r^2\"
        [initial]\nr = 1\nphi_dot = 1.2\n[solver]\nuntil = 40
        [events.pericentre]\ncrossing = \"r'\"\ndirection = 'up'\n[orbits]\nevent = 'pericentre'\nup_to = 2\n";
    let outcome = run(study, "cpu", &[]);
    assert_close(&orbits(&outcome, "period"), &[TAU * 0.66f64.powf(-1.5)], 1e-10);
    assert_eq!(outcome.table("out.orbits.csv")["phi"], [""]);
}

/// Written as rates, a pendulum beside an oscillator conserves what the study does not know of.
fn a_family_is_not_unstable() {
    let study = "[system]\nrates = { x = 'v', v = '-sin(x)' }\n[initial]\nx = 2.5\n[solver]\nuntil = '3*T'\nprecision = 'f64'
        [parameters]\nT = 1\n[events.strobe]\nevery = 'T'\n[orbits]\nevent = 'strobe'\nup_to = 1\n";
    let outcome = run(study, "cpu", &[&format!("parameters.T={}", pendulum_period(2.5))]);
    assert_warns(&outcome, "continuous families");
    let swings = orbits(&outcome, "x").into_iter().zip(orbits(&outcome, "stable"));
    let stable: Vec<f64> = swings.filter(|(x, _)| (x - 2.5).abs() < 1e-3).map(|(_, stable)| stable).collect();
    assert_eq!(stable, [1.0]);
}

/// The radius shrinks by exp(-π/5) in a turn, and gains 1 as y comes to be positive, which it still is at the section.
fn a_condition_fires_once_in_each_turn() {
    let study =
        "[system]\nrates = { x = '-x/10 - y', y = 'x - y/10' }\n[initial]\ny = -1\n[solver]\nuntil = 30
        [events.push]\nwhen = 'y > 0'\nset = { x = 'x + 1' }\n[events.top]\ncrossing = 'x'\ndirection = 'down'
        [orbits]\nevent = 'top'\nup_to = 2\n";
    let outcome = run(study, "cpu", &[]);
    let decay = (-PI / 5.0).exp();
    assert_close(&orbits(&outcome, "y"), &[decay.powf(0.25) / (1.0 - decay)], 1e-10);
    assert_close(&orbits(&outcome, "multiplier_1_re"), &[decay], 1e-10);
}

fn a_relay_and_a_mode_oscillate() {
    // Each half swing is half a turn about ±1, in which the distance from there shrinks by q.
    let relay = "[system]\ncoordinates = ['x']\nlagrangian = \"x'^2/2 - 1.01*x^2/2\"\nforces = { x = \"1.01*sign(x') - 0.2*x'\" }
        [initial]\nx_dot = 1\n[solver]\nuntil = 40\n[events.top]\ncrossing = \"x'\"\ndirection = 'down'
        [orbits]\nevent = 'top'\nup_to = 2\n";
    let outcome = run(relay, "cpu", &[]);
    let q = (-0.1 * PI).exp();
    assert_close(&orbits(&outcome, "x"), &[(1.0 + q) / (1.0 - q)], 1e-10);
    assert_close(&orbits(&outcome, "multiplier_1_re"), &[q * q], 1e-9);

    let thermostat = "[system]\nrates = { T = '3*on - T' }\nmodes = ['on']\n[initial]\non = 1\n[solver]\nuntil = 8
        [events.hot]\ncrossing = 'T - 2'\ndirection = 'up'\nset = { on = 0 }\n[events.cold]\nwhen = 'T < 1'\nset = { on = 1 }
        [orbits]\nevent = 'hot'\nup_to = 2\n";
    let outcome = run(thermostat, "cpu", &[]);
    assert_close(&orbits(&outcome, "period"), &[4f64.ln()], 1e-10);
    assert_eq!(orbits(&outcome, "on"), [1.0]);
}

/// A free mass under a held demand: the closed loop has the trace 3/2 - kd and the determinant 3/2 - kd, for kp = h = 1.
fn a_sampled_loop_has_its_poles() {
    let study = "[system]\ncoordinates = ['x']\nkinetic = \"x'^2/2\"
        [controller]\nkind = 'pd'\nkp = 1\nkd = 1\ntarget = { x = 2 }\nperiod = 1
        [solver]\nuntil = 5\n[events.strobe]\nevery = 1\n[orbits]\nevent = 'strobe'\nup_to = 1\n";
    let outcome = run(study, "cpu", &[]);
    assert_close(&orbits(&outcome, "x"), &[2.0], 1e-10);
    let pole = [orbits(&outcome, "multiplier_1_re")[0], orbits(&outcome, "multiplier_1_im")[0]];
    assert_close(&pole, &[0.25, 7f64.sqrt() / 4.0], 1e-10);
    assert!(!outcome.table("out.orbits.csv").contains_key("multiplier_3_re"));
}

fn a_stiff_cycle_is_found() {
    let outcome = run(HOPF, "cpu", &["system.rates.z='1e6*(x - z)'", "solver.method='rodas5p'"]);
    assert_close(&orbits(&outcome, "period"), &[TAU], 1e-9);
    assert_close(&orbits(&outcome, "multiplier_1_re"), &[(-PI).exp()], 1e-8);
    assert_eq!(orbits(&outcome, "multiplier_2_re"), [0.0]);
}

fn each_cell_has_its_orbits() {
    let outcome = run(HOPF, "cpu", &["parameters.mu={ values = [0.04, -0.1, 1] }"]);
    assert_eq!(orbits(&outcome, "mu"), [0.04, 1.0]);
    assert_close(&orbits(&outcome, "x"), &[0.2, 1.0], 1e-10);
}

/// A leg that stops at the section would miss the reset that is written after it, and find the cycle without that.
fn a_missed_reset_is_not_reported() {
    let reset = "events.reset={ crossing = 'y', direction = 'up', set = { x = '2*x' } }";
    let outcome = run(HOPF, "cpu", &[reset]);
    assert!(orbits(&outcome, "x").is_empty());
    assert_warns(&outcome, "name that one");
    // In u = 1/r², a turn takes u to 4 + (u - 4) exp(-π), and the reset to u/4.
    let decay = (-PI).exp();
    let outcome = run(HOPF, "cpu", &[reset, "orbits.event='reset'"]);
    assert_close(&orbits(&outcome, "x"), &[(4.0 * (1.0 - decay) / (1.0 - decay / 4.0)).powf(-0.5)], 1e-10);
}

fn escapes_and_far_starts_make_no_false_orbits() {
    let strobed = |system: &str, period: &str| {
        format!(
            "[system]\n{system}\n[solver]\nuntil = '10*{period}'\n[events.s]\nevery = '{period}'\n[orbits]\nevent = 's'\nup_to = 2\n"
        )
    };
    let tongue = strobed("coordinates = ['x']\nlagrangian = \"x'^2/2 - (1 + 0.4*cos(2*t))*x^2/2\"", "pi");
    assert_close(&orbits(&run(&tongue, "cpu", &["initial.x=1", "solver.until=300"]), "x"), &[0.0], 1e-10);
    let growing = strobed("coordinates = ['x']\nlagrangian = \"x'^2/2 + x^2/2 + x*cos(t)\"", "2*pi");
    assert_close(
        &orbits(&run(&growing, "cpu", &["initial.x={ values = [-1, -0.4, 1] }"]), "x"),
        &[-0.5],
        1e-10,
    );

    let henon = strobed("map = { x = '1 - 1.4*x^2 + y', y = '0.3*x' }", "1");
    let grid =
        ["initial.x={ from = -2, to = 2, points = 10 }", "initial.y={ from = -2, to = 2, points = 10 }"];
    for ending in ["solver.until=8", "events.far={ when = 'abs(x) > 1e6', stop = true }"] {
        let outcome = run(&henon, "cpu", &[grid[0], grid[1], ending]);
        let fixed = [-1.0, 1.0].map(|sign| (-0.7 + sign * 6.09f64.sqrt()) / 2.8);
        assert_eq!(
            (orbits(&outcome, "hits"), orbits(&outcome, "stable")),
            (vec![1.0, 1.0, 2.0], vec![0.0; 3])
        );
        assert_close(&orbits(&outcome, "x")[..2], &fixed, 1e-10);
    }
    let outcome = run(HOPF, "cpu", &["initial.x=1e5", "solver.until=60"]);
    assert_close(&orbits(&outcome, "x"), &[0.5], 1e-10);
}

/// A component is read by a switch, however far from 1 that is.
fn a_far_switch_is_seen() {
    let backlash = "[system]\ncoordinates = ['x']\nlagrangian = \"x'^2/2 - max(abs(x) - L, 0)^2/2\"
        forces = { x = \"1.5*L*cos(t) - 0.2*x'\" }\n[parameters]\nL = 1\n[solver]\nuntil = 100
        [events.s]\nevery = '2*pi'\n[orbits]\nevent = 's'\nup_to = 1\n";
    let [near, far] = ["parameters.L=1", "parameters.L=1000"].map(|size| run(backlash, "cpu", &[size]));
    assert_close(
        &orbits(&far, "x"),
        &orbits(&near, "x").iter().map(|x| 1000.0 * x).collect::<Vec<_>>(),
        1e-9,
    );
    // The multipliers' product is the contraction of areas.
    let pole = [orbits(&far, "multiplier_1_re")[0], orbits(&far, "multiplier_1_im")[0]];
    assert_close(&[pole[0].hypot(pole[1])], &[(-0.2 * PI).exp()], 1e-9);
}

fn what_is_not_found_is_said() {
    for (setting, words) in [
        ("events.section.crossing='y - 5'", "`section` was never hit"),
        ("solver.until=7", "no trajectory hit `section` twice"),
        ("parameters.mu=-0.1", "no periodic orbit of up to 2 hits"),
    ] {
        let outcome = run(HOPF, "cpu", &[setting]);
        assert_warns(&outcome, words);
        assert!(outcome.read("out.orbits.csv").starts_with("orbit,hits,period,x,y,stable"));
        assert_eq!((orbits(&outcome, "x").len(), outcome.column("x").len()), (0, 2));
    }
}

fn bad_searches_are_refused() {
    let timed = "events.kick={ every = 1, set = { x = 'x + 1' } }";
    for (study, setting, words) in [
        (HOPF, "orbits.event='sectoin'", "did you mean `section`"),
        (HOPF, "orbits.up_to=0", "up_to"),
        (HOPF, "events.section={ when = 'y > 0' }", "`crossing` or `every`"),
        (HOPF, "system.rates.z='1e-9*sin(t) - z'", "depends on `t`"),
        (HOPF, timed, "`events.kick.every` drives the motion"),
        (HOPF, "events.section.if='section_count < 3'", "count of hits"),
        (HOPF, "solver.until=-3", "goes forwards"),
        (HOPF, "system.rates.period='-period'", "rename the study's `period`"),
        (HOPF, "events.orbits={ every = 1, record = 2 }", "two files would be named `orbits`"),
        (HOPF, "orbits.follow={ nu = [0, 1] }", "`nu` is not a parameter"),
        (HOPF, "orbits.follow={ mu = [1, 2] }", "begin at mu = 0.25"),
        (HOPF, "orbits.follow={ mu = [1, 1] }", "two different ends"),
        (DRIVEN, "events.strobe.every=3.1416", "do not repeat after `events.strobe.every`"),
        (LOGISTIC, "system.map.x='x + r'", "nothing can return"),
        (HOPF, "system.rates.z='if(mod(t, 5) > 4.99, 1, 0) - z'", "depends on `t`"),
        (DRIVEN, "system.rates.z='(z > 50)*cos(t) - z'", "do not repeat"),
        (DRIVEN, timed, "whole multiple of `events.kick.every`"),
    ] {
        assert_refused(&attempt(study, "cpu", &[setting]), words);
    }
    let followed = ["events.strobe.every='pi'", "orbits.follow={ w = [1, 3] }"];
    assert_refused(&attempt(DRIVEN, "cpu", &followed), "at any `w`");
    let noisy = ["noise.xi='white'", "system.rates.z='xi - z'", "solver.dt=0.1", "ensemble.samples=2"];
    assert_refused(&attempt(HOPF, "cpu", &noisy), "no periodic orbits");
}

fn a_folder_and_a_program_have_the_orbits() {
    let filled =
        lagrangia(HOPF, &["run", "study.toml", "--device", "cpu", "-o", "run/", "-o", "out.orbits.csv"]).ok();
    assert_close(&orbits(&filled, "x"), &[0.5], 1e-10);
    assert!(!filled.files().contains(&"out.csv".to_owned()));
    let reported = filled.then("report run -o again.csv").ok();
    assert_eq!(reported.read("again.orbits.csv"), filled.read("out.orbits.csv"));

    let solution =
        Study::open(filled.folder.path().join("study.toml")).unwrap().run(&Options::default()).unwrap();
    assert_close(solution.orbits().unwrap().numbers("period").unwrap(), &[TAU], 1e-10);
    assert_eq!(solution.orbit_hits().unwrap().integers("orbit").unwrap(), [1]);
    assert!(solution.branches().unwrap_err().to_string().contains("orbits.follow"));
}
