//! Systems that are stated as a Hamiltonian. Every expected value is a closed form.

use std::f64::consts::SQRT_2;

use crate::harness::{
    ALL, TIGHT, assert_close, assert_refused, attempt, derived, flat, lagrangia, number, run,
};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(
        suite,
        on ALL,
        an_oscillator_has_events_measures_and_derivatives,
        forces_add_to_the_momenta,
        a_step_refracts_or_reflects
    );
    enrol!(
        suite,
        plain,
        a_family_keeps_its_normal_mode,
        a_solved_start_has_its_derivatives,
        dry_friction_sticks,
        gauss_methods_say_when_they_are_not_symplectic,
        derive_gives_hamiltons_equations,
        what_cannot_combine_is_refused
    );
}

/// The text goes on in `[system]`.
fn system(hamiltonian: &str) -> String {
    format!("[system]\ncoordinates = ['q']\nmomenta = ['p']\nhamiltonian = \"{hamiltonian}\"\n")
}

fn an_oscillator_has_events_measures_and_derivatives(device: &str) {
    // q = sin(w t) with w = sqrt(k/m) = 2.
    let study = system("p^2/(2*m) + k*q^2/2")
        + "[parameters]\nm = 3\nk = 12\nE = 6\n[initial]\np = { energy = 'E' }\n[solver]\nuntil = 1
        [events.turn]\ncrossing = \"q'\"\n[sensitivity]\nderivatives = ['E']
        [measure]\nspeed = \"q'\"\npull = \"p'\"\nbend = \"q''\"\naction = { integral = 'lagrangian()' }\nH = 'energy()'";
    let outcome = run(&study, device, &[]);
    let (sin, cos) = 2f64.sin_cos();
    for (column, exact) in [
        ("q", sin),
        ("p", 6.0 * cos),
        ("speed", 2.0 * cos),
        ("pull", -12.0 * sin),
        ("bend", -4.0 * sin),
        ("action", 1.5 * 4f64.sin()),
        ("H", 6.0),
        ("energy_drift", 0.0),
        ("turn_time", std::f64::consts::FRAC_PI_4),
        ("d_q_d_E", sin / 12.0),
    ] {
        assert_close(&outcome.column(column), &[exact], 2e-4);
    }
}

fn forces_add_to_the_momenta(device: &str) {
    // The drag makes p decay as exp(-t/2), so the exponents are 0 and -1/2.
    let study = system("p^2/4")
        + "forces = { q = \"-q'\" }\nrates = { heat = \"q'^2\" }\n[initial]\np = 2\n[solver]\nuntil = 2";
    let outcome = run(&study, device, &["chaos.lyapunov=3"]);
    let left = (-1f64).exp();
    assert_close(&[outcome.column("q")[0], outcome.column("p")[0]], &[2.0 - 2.0 * left, 2.0 * left], 1e-4);
    assert_close(&outcome.column("heat"), &[1.0 - left * left], 1e-4);
    let sum: f64 = (1..=3).map(|k| outcome.column(&format!("lyapunov_{k}"))[0]).sum();
    assert_close(&[sum], &[-0.5], 1e-4);
    assert!(!outcome.table("out.csv").contains_key("energy_drift"));
}

fn a_step_refracts_or_reflects(device: &str) {
    let rest =
        "[initial]\np = { values = [1, 2] }\n[sensitivity]\nderivatives = ['p_start']\n[solver]\nuntil = 2\n";
    let outcome = run(&(system("p^2/2 + (q > 1)") + rest), device, &[]);
    assert_close(&outcome.column("p"), &[-1.0, SQRT_2], 1e-4);
    assert_close(&outcome.column("q"), &[0.0, 1.0 + 1.5 * SQRT_2], 1e-4);
    assert_close(&outcome.column("d_q_d_p_start"), &[-2.0, 1.75 * SQRT_2], 1e-3);

    // A mass that is switched in time keeps its momentum.
    let outcome = run(&(system("p^2/if(t < 1, 2, 4)") + rest), device, &[]);
    assert_close(&outcome.column("q"), &[1.5, 3.0], 1e-4);

    // No closed form serves these steps, and they are not ignored.
    for hamiltonian in ["sqrt(1 + p^2) + 0.1*(q > 0.5)", "p^2/2 + q + (p < 0.5)"] {
        let outcome = attempt(&(system(hamiltonian) + rest), device, &[]);
        assert_eq!(outcome.statuses(), ["diverged"; 2]);
        assert!(outcome.stderr.contains("H is quadratic in the momenta"), "{}", outcome.stderr);
    }
}

fn a_family_keeps_its_normal_mode() {
    let study = "[system]\ncoordinates = ['q[1..N]']\nmomenta = 'p[1..N]'
        hamiltonian = 'sum(p[i]^2/2 for i in 1..N) + sum((if(i < N, q[i + 1], 0) - if(i > 0, q[i], 0))^2/2 for i in 0..N)'
        [parameters]\nN = 5\n[initial]\n'q[i in 1..N]' = 'sin(pi*i/3)'\n[solver]\nuntil = 3";
    // The second of five modes has the frequency 2 sin(π/6).
    let outcome = run(study, "cpu", &[]);
    let height = 0.75f64.sqrt();
    assert_close(
        &[outcome.column("q1")[0], outcome.column("p4")[0]],
        &[height * 3f64.cos(), height * 3f64.sin()],
        1e-4,
    );
}

fn dry_friction_sticks() {
    // Each half swing loses 2 × 0.3 of its amplitude.
    let study = system("p^2/4 + q^2/2")
        + "forces = { q = \"-0.3*sign(q')\" }\n[initial]\nq = 1\n[solver]\nuntil = 20";
    let outcome = run(&study, "cpu", &[]);
    assert_close(&[outcome.column("q")[0], outcome.column("p")[0]], &[-0.2, 0.0], 1e-4);
}

fn gauss_methods_say_when_they_are_not_symplectic() {
    let study =
        system("p^2/2 - cos(q)") + "[initial]\nq = 1\n[solver]\nmethod = 'gauss4'\ndt = 0.05\nuntil = 1";
    assert!(!run(&study, "cpu", &["system.forces.q=sin(t)"]).stderr.contains("symplectic"));
    assert!(run(&study, "cpu", &["system.forces.q=-p"]).stderr.contains("outside its Hamiltonian"));
}

fn derive_gives_hamiltons_equations() {
    let kepler = "[system]\ncoordinates = ['r', 'phi']\nmomenta = ['p', 'l']\nhamiltonian = 'p^2/2 + l^2/(2*r^2) - 1/r'
        [initial]\nr = 3\nl = 2\np = 0.1\n[solver]\nuntil = 1";
    let found = derived(kepler, &["--linearize"]);
    assert_eq!(found["equations"][0], "r' = p");
    assert_eq!(found["equations"][3], "l' = 0");
    assert_eq!([&found["cyclic"][0], &found["conserved_momenta"][0]], ["phi"; 2]);
    assert_eq!(found["conserves_energy"], true);
    assert_close(&flat(&found["at_start"]["momentum_rates"]), &[4.0 / 27.0 - 1.0 / 9.0, 0.0], 1e-14);
    // The circular orbit has r = l², and the radial frequency 1/l³.
    let small = &found["linearization"];
    assert_close(&flat(&small["equilibrium"]), &[4.0, 0.0, 0.0, 2.0], 1e-9);
    assert_close(&[number(&small["modes"][0]["frequency"])], &[0.125], 1e-9);
    assert!(
        lagrangia(kepler, &["derive", "study.toml", "--format", "latex"]).stdout.contains("\\dot{r} = p")
    );
    assert_close(&run(kepler, "cpu", &[]).column("momentum_phi_drift"), &[0.0], 0.0);
}

fn what_cannot_combine_is_refused() {
    let study = system("p^2/2 + q^2/2") + TIGHT + "1";
    for (setting, words) in [
        ("system.lagrangian=q'^2", "`lagrangian` cannot stand beside `hamiltonian`"),
        ("system.potential=q", "`potential` cannot stand beside `hamiltonian`"),
        ("system.urdf=arm.urdf", "`urdf` cannot stand beside `hamiltonian`"),
        ("system.constraints=q >= 0", "`constraints` cannot stand beside `hamiltonian`"),
        ("system.temperature=1", "`temperature` cannot stand beside `hamiltonian`"),
        ("controller.law.q=-q", "`controller` cannot stand beside `hamiltonian`"),
        ("system.momenta=['p', 's']", "each coordinate has one momentum"),
        ("system.hamiltonian=q'^2", "write this with the momenta"),
        ("system.forces.p=1", "acts on a coordinate"),
        ("system.forces.q=p'", "follows from the equations of motion"),
        ("measure.T=kinetic()", "a Hamiltonian has no `kinetic()`"),
        ("initial.q={ energy = 1 }", "sets a momentum"),
    ] {
        assert_refused(&attempt(&study, "cpu", &[setting]), words);
    }
    assert_refused(
        &attempt(&study.replace("hamiltonian", "lagrangian"), "cpu", &[]),
        "go with `hamiltonian`",
    );
}

/// A free relativistic particle has the speed √(1 - m²/E²), whether it is written with H or with L.
fn a_solved_start_has_its_derivatives() {
    for (system, start) in [
        ("momenta = ['p']\nhamiltonian = 'sqrt(m^2 + p^2)'", "p"),
        ("lagrangian = \"-m*sqrt(1 - x'^2)\"", "x_dot"),
    ] {
        let study = format!(
            "[system]\ncoordinates = ['x']\n{system}\n[parameters]\nm = 3\nE = 5\n[initial]\n{start} = {{ energy = 'E' }}
            [solver]\nuntil = 1\nprecision = 'f64'\n[sensitivity]\nderivatives = ['E', 'm']"
        );
        let outcome = run(&study, "cpu", &[]);
        let found = ["x", "d_x_d_E", "d_x_d_m"].map(|column| outcome.column(column)[0]);
        assert_close(&found, &[0.8, 0.09, -0.15], 1e-9);
    }
}
