//! Controllers, recorded signals and random inputs.

use crate::harness::{ALL, Outcome, TIGHT, among, assert_close, assert_refused, attempt, run};
use crate::{Suite, enrol};

/// A mass that hangs in a gravity of 10.
const HOIST: &str = "[system]\ncoordinates = ['x']\ngravity = [-10]\nparticles = [{ mass = 'm', position = ['x'] }]\n[parameters]\nm = 2\n";
const ARM: &str = "[system]\njoints = [{ for = 'i in 1..4', name = 'q', dh = { a = 0.3, alpha = 'i' }, mass = 1, inertia = [0.1, 0.1, 0.1] }]\n";

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on ALL, computed_torque_makes_errors_linear, samples_are_held, a_switch_on_a_sample_is_seen_by_it, signals_interpolate, noise_is_seeded_and_normal);
    enrol!(
        suite,
        plain,
        the_model_is_nominal,
        a_derivative_leaves_the_model_alone,
        the_model_has_no_contacts,
        limits_saturate,
        inverse_dynamics_gives_the_torque,
        controller_mistakes
    );
    enrol!(
        suite,
        plain,
        signal_files_are_read_as_saved,
        draws_depend_on_seed_name_and_sample,
        bounds_truncate
    );
}

fn computed_torque_makes_errors_linear(device: &str) {
    // With a true model, each error is critically damped, whatever the others do.
    let study = format!(
        "{ARM}[controller]\nkind = 'computed-torque'\nkp = 9\nkd = 6\ntarget = {{ 'q[i in 1..4]' = 'cos(i*t)' }}
        [measure]\n'e[i in 1..4]' = 'target(q[i]) - q[i]'{TIGHT}1"
    );
    let outcome = run(&study, device, &[]);
    assert_close(
        &["e1", "e2", "e3", "e4"].map(|name| outcome.column(name)[0]),
        &[4.0 * (-3f64).exp(); 4],
        1e-9,
    );
}

fn the_model_is_nominal() {
    let study =
        format!("{HOIST}[controller]\nkind = 'pd+gravity'\nkp = 100\nkd = 30\ntarget = {{ x = 1 }}{TIGHT}20");
    let settled = |settings: &[&str]| run(&study, "cpu", settings);
    assert_close(&settled(&[]).column("x"), &[1.0], 1e-9);
    assert_close(&settled(&["controller.kind=pd"]).column("x"), &[0.8], 1e-9);
    let swept = "parameters.m={ values = [1, 3] }";
    assert_refused(&attempt(&study, "cpu", &[swept]), "`m` varies and enters the controller's model");
    assert_close(&settled(&[swept, "controller.model.m=2"]).column("x"), &[1.1, 0.9], 1e-9);
    assert_close(&settled(&[swept, "controller.model.m=m"]).column("x"), &[1.0, 1.0], 1e-9);
    let drawn =
        settled(&["parameters={ m = '2*half', half = { uniform = [0.5, 2] } }", "ensemble.samples=5"]);
    assert_close(
        &drawn.column("x"),
        &drawn.column("m").iter().map(|m| 1.0 - (m - 2.5) / 10.0).collect::<Vec<_>>(),
        1e-9,
    );
}

fn a_derivative_leaves_the_model_alone() {
    // At rest x = 1 - 10 (m - believed m)/stiffness.
    let study = format!(
        "{HOIST}[controller]\nkind = 'pd+gravity'\nkp = 100\nkd = 30\ntarget = {{ x = 1 }}\n[sensitivity]\nderivatives = ['m']{TIGHT}20"
    );
    let slope =
        |input: &str, settings: &[&str]| run(&study, "cpu", settings).column(&format!("d_x_d_{input}"));
    assert_close(&slope("m", &[]), &[-0.1], 1e-9);
    assert_close(&slope("m", &["controller.period=0.01"]), &[-0.1], 1e-9);
    assert_close(&slope("m", &["controller.kind=computed-torque"]), &[-0.05], 1e-9);
    assert_close(&slope("m", &["controller.model.m=m"]), &[0.0], 1e-9);
    assert_close(&slope("m", &["controller.model.m=m/2"]), &[-0.05], 1e-9);
    assert_close(
        &slope("m", &["parameters.m={ values = [1, 3] }", "controller.model.m=2"]),
        &[-0.1; 2],
        1e-9,
    );
    let follows = "parameters={ m = '2*half', half = 1 }";
    assert_close(&slope("m", &[follows]), &[-0.1], 1e-9);
    assert_close(&slope("half", &[follows, "sensitivity.derivatives=['half']"]), &[-0.2], 1e-9);
}

fn the_model_has_no_contacts() {
    // The target is 1 below a floor that is as stiff as the controller.
    let study = "[system]\ncoordinates = ['x']\nkinetic = \"x'^2/2\"\npotential = '10*x + floor'
        [define]\nfloor = 'k*max(0, -x)^2/2'\n[parameters]\nk = 100
        [controller]\nkind = 'pd+gravity'\nkp = 100\nkd = 30\ntarget = { x = -1 }"
        .to_owned()
        + TIGHT
        + "20";
    let settled = |settings: &[&str]| run(&study, "cpu", settings).column("x");
    for spelling in [
        "10*x + floor",
        "(20*x + k*min(x, 0)^2)/2",
        "10*x + if(x < 0, k*x^2/2, 0)",
        "10*x + k*x*(x - abs(x))/4",
        "10*x + k*(x^2 - x*abs(x))/4",
        "-(-k*x^2*(x < 0)/2 - 10*x)",
    ] {
        assert_close(&settled(&[&format!("system.potential={spelling}")]), &[-0.5], 1e-8);
    }
    assert_close(
        &settled(&["system={ coordinates = ['x'], lagrangian = \"x'^2/2 - 10*x - floor\" }"]),
        &[-0.5],
        1e-8,
    );
    assert_close(&settled(&["controller.kind=computed-torque", "controller.period=0.01"]), &[-0.5], 1e-8);
    assert_close(&settled(&["parameters.k={ values = [100, 300] }"]), &[-0.5, -0.25], 1e-8);
    assert_close(&settled(&["controller.model_potential=10*x + floor"]), &[-1.0], 1e-8);
    assert_close(&settled(&["controller.model_potential=0"]), &[-0.55], 1e-8);
    assert_close(
        &settled(&["controller.model_potential=10*x + floor", "controller.model.k=50"]),
        &[-2.0 / 3.0],
        1e-8,
    );
    assert_refused(
        &attempt(&study, "cpu", &["controller.kind=pd", "controller.model_potential=0"]),
        "have a model",
    );
}

fn limits_saturate() {
    let study = format!(
        "{HOIST}[controller]\nkind = 'pd'\nkp = 100\nkd = 0\nlimit = 24\ntarget = {{ x = 10 }}\n[measure]\na = 'torque(x)'\nb = 'demand(x)'{TIGHT}1"
    );
    let outcome = run(&study, "cpu", &[]);
    assert_close(&["x", "a", "b"].map(|name| outcome.column(name)[0]), &[1.0, 24.0, 900.0], 1e-9);
}

fn samples_are_held(device: &str) {
    let study = format!(
        "{HOIST}[controller]\nlaw = {{ x = \"20 + 8*(1 - x) - 3*x'\" }}\nperiod = 0.3\n[measure]\nmost = {{ max = '-demand(x)' }}\n[solver]\nuntil = 1\n"
    );
    let mut x = 0.0;
    let mut v = 0.0;
    let mut least = f64::INFINITY;
    for step in [0.3, 0.3, 0.3, 0.1] {
        let a = (8.0 * (1.0 - x) - 3.0 * v) / 2.0;
        (x, v, least) = (x + v * step + a * step * step / 2.0, v + a * step, least.min(20.0 + 2.0 * a));
    }
    for settings in [&[][..], &["solver.method=rk4", "solver.dt=0.07"]] {
        let outcome = run(&study, device, settings);
        assert_close(&["x", "x_dot", "most"].map(|name| outcome.column(name)[0]), &[x, v, -least], 2e-5);
        assert!(!outcome.table("out.csv").contains_key("stopped_by"));
    }
}

fn a_switch_on_a_sample_is_seen_by_it(device: &str) {
    let study = "[system]\ncoordinates = ['x']\nkinetic = \"x'^2/2\"\n[signals.u]\ntimes = [0, 0.3, 0.6, 0.9, 1.2]\nvalues = [0, 1, 0, 5, 0]
        interpolation = 'held'\n[solver]\nuntil = 1.2";
    for (law, period, speed) in [
        ("t < 0.05", 0.01, 0.05),
        ("t < 0.9", 0.3, 0.9),
        ("t <= 0.07", 0.01, 0.08),
        ("u", 0.1, 1.8),
        ("mod(t, 0.2) < 0.1", 0.1, 0.6),
    ] {
        let outcome = run(study, device, &[&format!("controller={{ law.x = '{law}', period = {period} }}")]);
        assert_close(&outcome.column("x_dot"), &[speed], 1e-5);
    }
}

fn noise_is_seeded_and_normal(device: &str) {
    // The speed is the sum of 25 independent draws of sd 0.2, so its sd is 1.
    let study = "[system]\ncoordinates = ['x', 'y']\nkinetic = \"(x'^2 + y'^2)/2\"\n[controller]\nlaw = { x = 'y' }\nperiod = 1\nnoise = { y = 0.2 }
        [ensemble]\nsamples = 4000\n[solver]\nmethod = 'rk4'\ndt = 1\nuntil = 25";
    let speeds = run(study, device, &[]).column("x_dot");
    let moment = |power: i32| speeds.iter().map(|v| v.powi(power)).sum::<f64>() / 4000.0;
    assert_close(&[moment(1), moment(2), moment(4) / 3.0], &[0.0, 1.0, 1.0], 0.1);
    assert_close(&run(study, "reference", &["ensemble.samples=10"]).column("x_dot"), &speeds[..10], 1e-5);
    assert!(
        (run(study, device, &["ensemble.samples=1", "ensemble.seed=1"]).column("x_dot")[0] - speeds[0]).abs()
            > 1e-3
    );
}

fn inverse_dynamics_gives_the_torque() {
    let study = format!(
        "[system]\njoints = [{{ name = 'a', axis = [0, 1, 0], mass = 'm', center = [0, 0, -1], damping = 3 }}]\n[parameters]\nm = {{ values = [1, 2] }}
        [controller]\nkind = 'inverse-dynamics'\ntarget = {{ a = '1 + t + t^2' }}\n[measure]\nneeded = 'torque(a)'{TIGHT}1"
    );
    assert_close(
        &run(&study, "cpu", &[]).column("needed"),
        &[1.0, 2.0].map(|m| m * (2.0 + 9.81 * 3f64.sin()) + 9.0),
        1e-9,
    );
    assert!(run(&study, "cpu", &["controller.target.a=min(t, 0.5)"]).stderr.contains("from its target"));
    assert_refused(
        &attempt(&study, "cpu", &["controller.target.a=u", "signals.u={ times = [0, 1], values = [0, 1] }"]),
        "needs accelerations",
    );
}

fn controller_mistakes() {
    let study = format!(
        "{ARM}[controller]\nkind = 'pd'\nkp = 1\nkd = 1\ntarget = {{ q1 = 0, q2 = 't' }}\n[solver]\nuntil = 1"
    );
    for (setting, words) in [
        ("controller.kp={ q1 = 1 }", "`kp` is missing for `q2`"),
        ("controller.target.q1=q2", "cannot depend on `q2`"),
        ("controller.period=0", "controller.period: must be positive"),
        ("controller.noise.q1=0.1", "needs a `period`"),
        ("controller.limit=-1", "a limit cannot be negative"),
        ("controller.kind=inverse-dynamics", "`q3` has none"),
        ("measure.e=target(q3)", "`q3` has no `target`"),
        ("measure.e=link_x(q9)", "no link or body `q9`"),
        ("system.lock.q7=0", "no joint `q7`"),
    ] {
        assert_refused(&attempt(&study, "cpu", &[setting]), words);
    }
}

fn signals_interpolate(device: &str) {
    // The samples are of t^3, which a cubic spline reproduces.
    let study = format!("[system]\nrates = {{ area = 'u' }}\n[signals.u]\ntimes = [0, 0.5, 2, 3, 4]\nvalues = [0, 0.125, 8, 27, 64]
        [measure]\nslope = \"u'\"\nlast = 'u(t)'{TIGHT}2.5");
    for (kind, expected) in
        [("held", [4.1875, 0.0, 8.0]), ("linear", [12.5, 19.0, 17.5]), ("cubic", [9.765625, 18.75, 15.625])]
    {
        let outcome = run(&study, device, &[&format!("signals.u.interpolation={kind}")]);
        assert_close(&["area", "slope", "last"].map(|name| outcome.column(name)[0]), &expected, 1e-8);
    }
    let rest = run(
        &study,
        device,
        &["signals.u={ times = [0, 5], values = [0, 1], interpolation = 'cubic-from-rest' }"],
    );
    assert_close(&[rest.column("slope")[0], rest.column("last")[0]], &[0.3, 0.5], 1e-12);
    assert_refused(
        &attempt(&study, device, &["solver.until=4.5"]),
        "signals.u: is recorded from t = 0 to 4, but the run goes from 0 to 4.5",
    );
}

fn signal_files_are_read_as_saved() {
    let attempt = |csv: &str| -> Outcome {
        let study =
            format!("[system]\nrates = {{ area = 'force' }}\n[signals.force]\nfile = 'drive.csv'{TIGHT}2");
        among(
            &[("study.toml", &*study), ("drive.csv", csv)],
            &["run", "study.toml", "-o", "out.csv", "--device", "cpu"],
        )
    };
    for csv in [
        "t,force\n0,1\n0.5,2.5\n2,1\n",
        "\u{feff}\"t\",\"note, long\",\"force\",\r\n0,,1,\r\n0.5,\"a, b\",\"2.5\",\r\n2,,1,\r\n,,,\r\n\r\n",
        "sep=;\nt;force\n0;1\n0,5;2,5\n2;1",
        "# logged\n# t force\n0.0e+00  1\n5.0e-01  2.5\n2.0e+00  1\n",
        "row,Force,Time (s)\n0,1,0\n1,2.5,0.5\n2,1,2\n",
        ",t,force\n0,0,1\n1,0.5,2.5\n2,2,1\n",
        "t\tforce\n0\t1\n0.5\t2.5\n2\t1\n",
    ] {
        let outcome = attempt(csv);
        assert_eq!(outcome.status, 0, "{csv}: {}", outcome.stderr);
        assert_close(&outcome.column("area"), &[3.5], 1e-9);
    }
    for (csv, words) in [
        ("t,force\n0,1\n1,\n2,1", "drive.csv:3:1: row 3, column `force`: the cell is empty"),
        ("t,force\n0,1\n2,1\n2,3", "drive.csv:4:1: times must increase"),
        ("t,force\n0,1\n0,5,2,5\n2,1", "it has 4 cells"),
        ("t,forse\n0,1\n2,1", "did you mean `forse`?"),
        ("t;force\n0;1,250\n2;999.5", "both commas and points"),
        ("t,force\n1e15,1\n1000000000000001,1", "cannot tell this signal's times apart"),
        ("t,force\n", "at least two samples"),
    ] {
        assert_refused(&attempt(csv), words);
    }
}

fn draws_depend_on_seed_name_and_sample() {
    let study = format!(
        "{HOIST}[initial]\nx = {{ uniform = [0, 1] }}\n[ensemble]\nsamples = 50\n[solver]\nuntil = 0"
    );
    let plain = run(&study, "cpu", &[]).column("x_start");
    let gridded = run(
        &study,
        "reference",
        &["parameters.m={ values = [1, 2] }", "initial.x_dot={ uniform = [0, 1] }", "ensemble.samples=3"],
    );
    assert_eq!(gridded.column("x_start"), [&plain[..3], &plain[..3]].concat());
    assert_eq!(
        [gridded.column("sample"), gridded.column("m")],
        [[0.0, 1.0, 2.0, 0.0, 1.0, 2.0], [1.0, 1.0, 1.0, 2.0, 2.0, 2.0]]
    );
    assert_ne!(gridded.column("x_dot_start"), gridded.column("x_start"));
    assert_ne!(run(&study, "cpu", &["ensemble.seed=1"]).column("x_start"), plain);
    let outcome = run(&study, "cpu", &["parameters.m={ normal = [0.5, 1] }"]);
    let negative: Vec<bool> = outcome.column("m").iter().map(|&m| m < 0.0).collect();
    assert!(
        negative.contains(&true)
            && outcome.statuses().iter().map(|status| status == "infeasible").eq(negative)
    );
    assert_refused(&attempt(&study, "cpu", &["ensemble={}"]), "say how many to draw");
}

fn bounds_truncate() {
    // The half-normal's mean is sqrt(2/pi). The others are from SciPy's truncnorm, and by hand.
    let study = "[system]\nrates = { x = 'a + b + c + d' }\n[parameters]\na = { normal = [0, 1], min = 0 }\nb = { normal = [0, 1], min = 9 }
        c = { triangular = [0, 1, 4], max = 1 }\nd = { lognormal = { median = 2, sigma = 0 } }\n[ensemble]\nsamples = 200000\n[solver]\nuntil = 0";
    let statistics = run(study, "cpu", &[]).summary()["statistics"].clone();
    let means = ["a", "b", "c", "d"].map(|name| statistics[name]["mean"].as_f64().unwrap());
    assert_close(&means, &[0.7978845608, 9.1085231050, 2.0 / 3.0, 2.0], 5e-3);
    assert!(statistics["a"]["min"].as_f64().unwrap() > 0.0);
    assert_refused(&attempt(study, "cpu", &["parameters.c.min=2"]), "leave nothing");
}
