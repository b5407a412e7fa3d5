//! `[equilibria]`, against closed forms.

use std::f64::consts::{FRAC_PI_2, PI};

use lagrangia::{Options, Study};

use crate::harness::{ALL, Outcome, assert_close, assert_refused, attempt, lagrangia, run};
use crate::orbits::assert_warns;
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on ALL, lorenz_has_a_pitchfork_and_two_hopf_points);
    enrol!(
        suite,
        plain,
        a_branch_goes_round_its_folds,
        units_do_not_matter,
        a_slow_rate_shows_beside_a_fast_one
    );
    enrol!(suite, plain, angles_come_round_and_centres_are_stable, a_constraint_has_no_eigenvalue);
    enrol!(
        suite,
        plain,
        an_exponential_makes_no_false_roots,
        two_frequencies_meet_at_flutter,
        a_momentum_is_held,
        a_total_is_held,
        a_continuum_is_said,
        a_bead_on_a_hoop_forks
    );
    enrol!(suite, plain, switches_are_told_apart, each_mode_has_its_own, what_is_no_equilibrium_is_left_out);
    enrol!(suite, plain, bad_requests_are_refused, a_folder_and_a_program_have_the_equilibria);
}

pub const LORENZ: &str = "[system]\nrates = { x = '10*(y - x)', y = 'x*(rho - z) - y', z = 'x*y - 8/3*z' }
    [parameters]\nrho = 28\n[initial]\nx = 1\ny = 1\nz = 1\n[solver]\nuntil = 5\n[equilibria]\n";
pub const PENDULUM: &str = "[system]\ncoordinates = ['q']\nlagrangian = \"q'^2/2 + cos(q)\"
    [initial]\nq = 0.5\n[solver]\nuntil = 10\n[equilibria]\n";

fn found(outcome: &Outcome, column: &str) -> Vec<f64> {
    outcome.numbers("out.equilibria.csv", column)
}

#[track_caller]
fn assert_kinds(outcome: &Outcome, kinds: &[&str]) {
    assert_eq!(outcome.table("out.equilibria.csv")["kind"], kinds, "{}", outcome.read("out.equilibria.csv"));
}

#[track_caller]
fn assert_bifurcations(outcome: &Outcome, name: &str, kinds: &[&str], values: &[f64], tolerance: f64) {
    let file = "out.equilibrium_bifurcations.csv";
    assert_eq!(outcome.table(file)["kind"], kinds, "{}", outcome.read(file));
    assert_close(&outcome.numbers(file, name), values, tolerance);
    assert!(!outcome.stderr.contains("some branches"), "{}", outcome.stderr);
}

fn with_rates(rates: &str, rest: &str) -> Outcome {
    run(&format!("[system]\nrates = {{ {rates} }}\n{rest}\n[equilibria]\n"), "cpu", &[])
}

fn lorenz_has_a_pitchfork_and_two_hopf_points(device: &str) {
    let outcome = run(LORENZ, device, &["parameters.rho={ values = [0.5, 10, 28] }"]);
    assert_kinds(&outcome, &["node", "focus", "saddle", "focus", "saddle", "saddle", "saddle"]);
    let [near, far] = [24f64.sqrt(), 72f64.sqrt()];
    assert_close(&found(&outcome, "x"), &[0.0, -near, 0.0, near, -far, 0.0, far], 1e-13);
    assert_eq!(found(&outcome, "stable"), [1.0, 1.0, 0.0, 1.0, 0.0, 0.0, 0.0]);
    assert_eq!(found(&outcome, "unstable_directions"), [0.0, 0.0, 1.0, 0.0, 2.0, 1.0, 2.0]);
    assert_close(&found(&outcome, "eigenvalue_1_re")[5..6], &[(1201f64.sqrt() - 11.0) / 2.0], 1e-12);

    let hopf = 470.0 / 19.0;
    assert_bifurcations(&outcome, "rho", &["branch", "hopf", "hopf"], &[1.0, hopf, hopf], 1e-8);
    let frequency = (8.0 / 3.0 * (10.0 + hopf)).sqrt();
    assert_close(
        &outcome.numbers("out.equilibrium_bifurcations.csv", "frequency")[1..],
        &[frequency; 2],
        1e-8,
    );
    assert_eq!(outcome.summary()["equilibria"]["bifurcations"][1]["kind"], "hopf");
    assert!(outcome.stdout.contains("24.736842") || outcome.stderr.contains("24.736842"));
}

fn a_branch_goes_round_its_folds() {
    let study = "[system]\nrates = { x = 'p + x - x^3' }\n[parameters]\np = -1\n[solver]\nuntil = 5
        [equilibria]\nfollow = { p = [-1, 1] }\n";
    let outcome = run(study, "cpu", &[]);
    let fold = 2.0 / 27f64.sqrt();
    assert_bifurcations(&outcome, "p", &["fold"; 2], &[-fold, fold], 1e-10);
    let column = |name| outcome.numbers("out.equilibrium_branches.csv", name);
    for ((p, x), stable) in column("p").into_iter().zip(column("x")).zip(column("stable")) {
        assert!((p + x - x.powi(3)).abs() < 1e-10);
        assert!(stable == f64::from(3.0 * x * x > 1.0) || (3.0 * x * x - 1.0).abs() < 1e-5);
    }
    let unfollowed = run(study, "cpu", &["parameters.p={ values = [0, 1] }", "equilibria.follow=false"]);
    assert_kinds(&unfollowed, &["node"; 4]);
    assert!(!unfollowed.files().iter().any(|file| file.contains("branches")));
}

/// The Brusselator with a = 2 has its Hopf point at b = 5, with the frequency 2.
fn units_do_not_matter() {
    let rates = "x = '1e3*(2 - (b*1e7 + 1)*u + u^2*v)', y = '1e14*(b*1e7*u - u^2*v)'";
    let outcome = with_rates(
        rates,
        "[define]\nu = 'x*1e6'\nv = 'y/1e5'\n[parameters]\nb = { values = [2e-7, 6e-7] }
        [initial]\nx = 1e-6\ny = 1e5\n[solver]\nuntil = 1e-8",
    );
    assert_kinds(&outcome, &["focus"; 2]);
    assert_close(&found(&outcome, "y"), &[1e5, 3e5], 1e-8);
    assert_bifurcations(&outcome, "b", &["hopf"], &[5e-7], 1e-15);
    assert_close(&outcome.numbers("out.equilibrium_bifurcations.csv", "frequency"), &[2e9], 1e3);
}

fn a_slow_rate_shows_beside_a_fast_one() {
    let rates = "x = 'mu*z - y - x^3', y = 'x + mu*y', z = '1e9*(x - z)'";
    let rest = "[parameters]\nmu = { values = [-1e-3, 1e-3] }\n[initial]\nx = 0.01
        [solver]\nuntil = 5\nmethod = 'rodas5p'";
    let outcome = with_rates(rates, rest);
    let at_origin = |name| -> Vec<f64> {
        let rows = found(&outcome, "x").into_iter().zip(found(&outcome, name));
        rows.filter(|&(x, _)| x == 0.0).map(|(_, value)| value).collect()
    };
    assert_eq!(at_origin("stable"), [1.0, 0.0]);
    assert_close(&at_origin("eigenvalue_1_re"), &[-1e-3, 1e-3], 1e-11);
    assert_bifurcations(&outcome, "mu", &["hopf"], &[0.0], 1e-10);
}

fn angles_come_round_and_centres_are_stable() {
    let outcome = run(PENDULUM, "cpu", &["initial.q={ from = -20, to = 20, points = 41 }"]);
    assert_kinds(&outcome, &["saddle", "centre"]);
    assert_close(&found(&outcome, "q"), &[-PI, 0.0], 1e-14);

    let hamiltonian = "[system]\ncoordinates = ['q']\nmomenta = ['p']\nhamiltonian = 'p^2/2 - 4*cos(q)'
        [initial]\nq = 0.5\n[solver]\nuntil = 10\n[equilibria]\n";
    assert_close(&found(&run(hamiltonian, "cpu", &[]), "eigenvalue_1_re"), &[2.0, 0.0], 1e-12);

    let double = "[system]\ncoordinates = ['a', 'b']
        lagrangian = \"a'^2 + b'^2/2 + a'*b'*cos(a - b) + 2*cos(a) + cos(b)\"
        [initial]\na = 0.3\n[solver]\nuntil = 10\n[equilibria]\n";
    let outcome = run(double, "cpu", &[]);
    assert_kinds(&outcome, &["saddle", "saddle", "saddle", "centre"]);
    assert_eq!(found(&outcome, "unstable_directions"), [2.0, 1.0, 1.0, 0.0]);
    assert_close(&found(&outcome, "eigenvalue_1_im")[3..], &[(2.0 + 2f64.sqrt()).sqrt()], 1e-12);
    assert_eq!(found(&outcome, "eigenvalue_1_re")[3], 0.0);
}

fn a_constraint_has_no_eigenvalue() {
    let study = "[system]\ncoordinates = ['x', 'y']\nlagrangian = \"(x'^2 + y'^2)/2 - 4*y + f*x\"
        constraints = ['x^2 + y^2 = 1']\n[parameters]\nf = { values = [0, 3] }\n[initial]\nx = 1
        [solver]\nuntil = 5\n[equilibria]\n";
    let outcome = run(study, "cpu", &[]);
    assert_kinds(&outcome, &["centre", "saddle", "saddle", "centre"]);
    assert_close(&found(&outcome, "y"), &[-1.0, 1.0, 0.8, -0.8], 1e-14);
    assert_close(&found(&outcome, "eigenvalue_1_im"), &[2.0, 0.0, 0.0, 5f64.sqrt()], 1e-12);
    assert!(!outcome.table("out.equilibria.csv").contains_key("eigenvalue_3_re"));
    assert!(outcome.table("out.equilibrium_bifurcations.csv")["kind"].is_empty());
    assert_eq!(outcome.numbers("out.equilibrium_branches.csv", "branch").last(), Some(&2.0));
}

/// A circular orbit has the radius L², and the frequency 1/L³.
fn a_momentum_is_held() {
    let study = "[system]\ncoordinates = ['r', 'phi']\nlagrangian = \"(r'^2 + r^2*phi'^2)/2 + 1/r\"
        [initial]\nr = 1\nphi_dot = { values = [0.9, 1.2] }\n[solver]\nuntil = 10\n[equilibria]\n";
    let outcome = run(study, "cpu", &[]);
    assert_kinds(&outcome, &["centre"; 2]);
    assert_close(&found(&outcome, "r"), &[0.81, 1.44], 1e-12);
    assert_close(&found(&outcome, "eigenvalue_1_im"), &[0.9f64.powi(-3), 1.2f64.powi(-3)], 1e-11);
    assert!(found(&outcome, "phi").iter().all(|phi| phi.is_nan()));
}

/// 2A ⇌ B keeps A + 2B = 3, so A² = B has the roots 1 and -1.5.
fn a_total_is_held() {
    let rest = "[parameters]\ns = { values = [0.1, 0.7, 1.3] }\n[initial]\nA = '3 - 2*s'\nB = 's'\n[solver]\nuntil = 5";
    let outcome = with_rates("A = '2*(B - A^2)', B = 'A^2 - B'", rest);
    assert_close(&found(&outcome, "A"), &[-1.5, 1.0], 1e-12);
    assert_close(&found(&outcome, "eigenvalue_1_re"), &[5.0, -5.0], 1e-11);
}

fn a_continuum_is_said() {
    let rest = "[initial]\nS = 0.99\nI = 0.01\n[solver]\nuntil = 20";
    let outcome = with_rates("S = '-3*S*I', I = '3*S*I - I', R = 'I'", rest);
    assert_kinds(&outcome, &["continuum"; 8]);
    assert_close(&found(&outcome, "I"), &[0.0; 8], 1e-14);
    assert_warns(&outcome, "form a continuum");

    let outcome = with_rates("x = '-(x^3 - 3*x^2 + 3*x - 1)'", "[solver]\nuntil = 5");
    assert_kinds(&outcome, &["degenerate"]);
    assert_close(&found(&outcome, "x"), &[1.0], 1e-4);
    assert!(found(&outcome, "stable")[0].is_nan());
}

fn a_bead_on_a_hoop_forks() {
    let settings = ["system.lagrangian=\"(q'^2 + (w*sin(q))^2)/2 + cos(q)\""];
    let outcome = run(&format!("{PENDULUM}[parameters]\nw = {{ values = [0.5, 1, 2] }}\n"), "cpu", &settings);
    assert_kinds(
        &outcome,
        &["saddle", "centre", "saddle", "degenerate", "saddle", "centre", "saddle", "centre"],
    );
    assert_close(&found(&outcome, "q")[7..], &[FRAC_PI_2 - 0.25f64.asin()], 1e-13);
    assert_bifurcations(&outcome, "w", &["branch"], &[1.0], 1e-7);
}

fn switches_are_told_apart() {
    let spring = |force: &str| {
        let force = format!("system.forces.q=\"{force}\"");
        run(PENDULUM, "cpu", &["system.lagrangian=\"(q'^2 - q^2)/2\"", &force])
    };
    assert_kinds(&spring("-q'*abs(q')"), &["centre"]);
    let kinked = spring("-max(q, 0)");
    assert_kinds(&kinked, &["switch"]);
    assert_warns(&kinked, "no eigenvalues");
    let on_belt = spring("-0.3*sign(q' - 2) - q'");
    assert_close(&found(&on_belt, "q"), &[0.3], 1e-14);
    assert_warns(&on_belt, "friction sticks");
    let limited = run(PENDULUM, "cpu", &["system.constraints=['cos(q) >= 0']"]);
    assert_kinds(&limited, &["centre"]);
}

fn each_mode_has_its_own() {
    let study = "[system]\nrates = { T = '10*on - T' }\nmodes = ['on']\n[initial]\nT = 5\n[solver]\nuntil = 5
        [events.cold]\nwhen = 'T < 4'\nset = { on = 1 }\n[events.hot]\nwhen = 'T > 6'\nset = { on = 0 }\n[equilibria]\n";
    let outcome = run(study, "cpu", &[]);
    assert_eq!(found(&outcome, "T"), [0.0, 10.0]);
    assert_eq!(found(&outcome, "on"), [0.0, 1.0]);
    assert_warns(&outcome, "`events.cold.set`");
}

fn what_is_no_equilibrium_is_left_out() {
    for rate in ["exp(-x)", "1 - tanh(x)", "1/(1 + x^2)", "1e-12 + sin(x)^2", "exp(-x^2)", "1"] {
        let outcome = with_rates(&format!("x = '{rate}'"), "[solver]\nuntil = 5");
        assert_kinds(&outcome, &[]);
        assert_warns(&outcome, "no equilibrium was found");
    }
    let escaping = with_rates("x = 'x*tanh(x) - tanh(1)'", "[initial]\nx = 2\n[solver]\nuntil = 60");
    assert_close(&found(&escaping, "x"), &[-1.0, 1.0], 1e-14);
}

fn bad_requests_are_refused() {
    for (setting, words) in [
        ("system.rates.w='1e-9*sin(t) - w'", "depend on `t`"),
        ("events.kick={ every = 1, set = { x = 'x + 1' } }", "`events.kick.every` changes the state"),
        ("system.rates.kind='-kind'", "rename the study's `kind`"),
        ("events.equilibria={ every = 1, record = 2 }", "two files would be named `equilibria`"),
        ("equilibria.follow={ rho = [0, 1] }", "begin at rho = 28"),
        ("equilibria.folow=false", "did you mean `follow`"),
    ] {
        assert_refused(&attempt(LORENZ, "cpu", &[setting]), words);
    }
    let noisy = ["noise.xi='white'", "system.rates.w='xi - w'", "solver.dt=0.01", "ensemble.samples=2"];
    assert_refused(&attempt(LORENZ, "cpu", &noisy), "noise has no equilibria");
    let sampled = "controller={ kind = 'pd', kp = 1, kd = 1, target = { q = 1 }, period = 0.1 }";
    assert_refused(&attempt(PENDULUM, "cpu", &[sampled]), "`controller.period`");
    let map = "[system]\nmap = { x = 'x/2' }\n[solver]\nuntil = 3\n[equilibria]\n";
    assert_refused(&attempt(map, "cpu", &[]), "use [orbits]");
}

fn a_folder_and_a_program_have_the_equilibria() {
    let filled =
        lagrangia(LORENZ, &["run", "study.toml", "--device", "cpu", "-o", "run/", "-o", "out.csv"]).ok();
    assert_close(&found(&filled, "z"), &[27.0, 0.0, 27.0], 1e-12);
    let reported = filled.then("report run -o again.csv").ok();
    assert_eq!(reported.read("again.equilibria.csv"), filled.read("out.equilibria.csv"));

    let solution =
        Study::open(filled.folder.path().join("study.toml")).unwrap().run(&Options::default()).unwrap();
    assert_eq!(solution.equilibria().unwrap().integers("equilibrium").unwrap(), [1, 2, 3]);
    assert!(solution.equilibrium_branches().unwrap_err().to_string().contains("equilibria.follow"));
}

/// The stirred reactor of Uppal, Ray and Poore (1974). Its equilibria have y = 14x/3, and D = x exp(-y)/(1 - x).
fn an_exponential_makes_no_false_roots() {
    let study = "[system]\nrates = { x = '-x + D*(1 - x)*exp(y)', y = '-3*y + 14*D*(1 - x)*exp(y)' }
        [parameters]\nD = { values = [0.1, 0.2, 0.3] }\n[solver]\nuntil = 20\n[equilibria]\n";
    let outcome = run(study, "cpu", &[]);
    assert_eq!(found(&outcome, "D"), [0.1, 0.1, 0.1, 0.2, 0.3]);
    let feeds: Vec<f64> =
        found(&outcome, "x").iter().map(|x| x * (-14.0 * x / 3.0).exp() / (1.0 - x)).collect();
    assert_close(&feeds, &found(&outcome, "D"), 1e-10);

    // With y = 35x, the hot equilibrium is itself swamped.
    let starts = ["initial.x={values=[0,1]}", "initial.y={values=[0,20,35]}", "solver.until=1e-3"];
    let stderr = run(&study.replace("14*", "105*"), "cpu", &starts).stderr;
    assert!(stderr.contains("were dropped") && stderr.contains("(D = 0.1, x = 1.0, y = 35.0)"), "{stderr}");
}

/// Under a circulatory force the squared frequencies are 5/2 ± √(9/4 - p²).
fn two_frequencies_meet_at_flutter() {
    let study = "[system]\ncoordinates = ['x', 'y']\nlagrangian = \"(x'^2 + y'^2 - x^2 - 4*y^2)/2\"\nforces = { x = 'p*y', y = '-p*x' }
        [parameters]\np = 1\n[initial]\nx = 1\n[solver]\nuntil = 5\n[equilibria]\nfollow = { p = [0.5, 1.9] }\n";
    let outcome = run(study, "cpu", &[]);
    let hopf =
        ["p", "frequency"].map(|column| outcome.numbers("out.equilibrium_bifurcations.csv", column)[0]);
    assert_close(&hopf, &[1.5, 2.5f64.sqrt()], 1e-6);
}
