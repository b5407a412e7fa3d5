//! What a derivation says, and in which order, whatever the notation.

use super::formulas::{Formulas, mode_names, shown_system};
use crate::expr::{Expr, latex_name};
use crate::mechanics::{Linearization, Stability};
use crate::problem::Problem;

pub enum Side {
    Formula(Expr),
    /// As text, and as LaTeX.
    Label(String, String),
}

pub enum Line {
    Note(String),
    /// The coordinate that it belongs to, if any, and the two sides.
    Equation(Option<String>, Side, Side),
    /// A matrix or a column, under its name.
    Matrix {
        name: &'static str,
        rows: Vec<Vec<Expr>>,
        is_symmetric: bool,
    },
}

pub type Section = (&'static str, Vec<Line>);

fn label(text: &str, latex: &str) -> Side {
    Side::Label(text.to_owned(), latex.to_owned())
}

pub fn defined(name: &str, e: Expr) -> Line {
    Line::Equation(None, label(name, &latex_name(name)), Side::Formula(e))
}

pub fn listed(names: &[String], positions: &[usize]) -> String {
    let chosen: Vec<&str> = positions.iter().map(|&k| names[k].as_str()).collect();
    if chosen.is_empty() { "none".to_owned() } else { chosen.join(", ") }
}

/// What the equations leave out: the impulse in the rate of each expression that may jump.
pub fn impulses(problem: &Problem) -> Option<Section> {
    let acting = problem.ode.impulses.iter().filter(|impulse| impulse.responses.is_some());
    let mut lines: Vec<Line> = acting.map(|impulse| defined("u", impulse.jumping)).collect();
    if lines.is_empty() {
        return None;
    }
    let note =
        "The equations hold the rate of each u. Where u jumps, that adds an impulse, which they do not show.";
    lines.insert(0, Line::Note(note.to_owned()));
    Some(("Impulses", lines))
}

/// What the symbols of white noise mean.
pub fn noise(problem: &Problem) -> Option<Section> {
    let names: Vec<String> =
        problem.noise.sources.iter().filter_map(|source| problem.graph.name(source.symbol)).collect();
    let note = format!(
        "White noise of unit intensity: {}. The equations are in Stratonovich's sense, with any drift that Ito's sense adds.",
        names.join(", ")
    );
    (!names.is_empty()).then(|| ("Noise", vec![Line::Note(note)]))
}

/// The one-sided constraints, whose forces the equations leave out.
pub fn contacts(problem: &Problem) -> Option<Section> {
    let inequalities = &problem.ode.system().inequalities;
    let note = "Each gap stays at 0 or above. While one is 0, it adds a force along its gradient, which the equations do not show.";
    let gaps = inequalities
        .iter()
        .enumerate()
        .map(|(k, inequality)| defined(&format!("gap{}", k + 1), inequality.gap));
    (!inequalities.is_empty())
        .then(|| ("Contacts", [Line::Note(note.to_owned())].into_iter().chain(gaps).collect()))
}

/// The rates of the states that follow the coordinates and their velocities or momenta; and the study's own modes.
pub fn first_order_and_modes(problem: &Problem) -> [Section; 2] {
    let system = shown_system(problem);
    let names = system.state.names(&problem.graph);
    let first = problem.ode.paired_layout().first_order().start;
    let rates = &system.rates[problem.ode.layout().first_order_position(first)..];
    let rates = names[first..].iter().zip(rates).map(|(z, &rate)| defined(&format!("{z}'"), rate));
    let modes = mode_names(problem);
    let note = Line::Note(format!("Constant between events: {}", modes.join(", ")));
    [("First-order states", rates.collect()), ("Modes", Vec::from_iter((!modes.is_empty()).then_some(note)))]
}

pub fn mechanics(problem: &Problem, f: &Formulas) -> Vec<Section> {
    let g = &*problem.graph;
    let system = shown_system(problem);
    let names = system.state.names(g);
    let n = f.mass.len();
    let [first_order, modes] = first_order_and_modes(problem);
    if n == 0 {
        return vec![first_order, modes];
    }
    let mut conserved: Vec<String> = f.conserved_momenta.iter().map(|&k| format!("p_{}", names[k])).collect();
    conserved.splice(..0, f.conserves_energy.then(|| "the energy function".to_owned()));
    let facts = [
        format!("Coordinates: {}", names[..n].join(", ")),
        format!("Degrees of freedom: {}", f.degrees_of_freedom),
        format!("Cyclic coordinates: {}", listed(&names, &f.cyclic)),
        format!(
            "Energy is {}conserved{}",
            if f.conserves_energy { "" } else { "not " },
            if f.conserves_energy && problem.has_impacts() { " between impacts" } else { "" }
        ),
        format!("Constants of the motion: {}", listed(&conserved, &Vec::from_iter(0..conserved.len()))),
    ];
    let mut energies = vec![defined("T", f.kinetic), defined("V", f.potential), defined("L", f.lagrangian)];
    let mut parts = match f.kinetic_parts {
        Some([_, one, none]) if g.is_zero(one) && g.is_zero(none) => {
            vec![Line::Note("T is all of degree 2: T2 = T, and T1 = T0 = 0.".to_owned())]
        }
        Some(parts) => ["T2", "T1", "T0"].into_iter().zip(parts).map(|(name, e)| defined(name, e)).collect(),
        None => vec![Line::Note("T is not quadratic in the velocities, so M depends on them.".to_owned())],
    };
    if f.conserves_energy && f.kinetic_parts.is_some_and(|[_, one, none]| !g.is_zero(one) || !g.is_zero(none))
    {
        parts.push(Line::Note("The conserved energy function is T2 - T0 + V, and not T + V.".to_owned()));
    }
    if g.reachable(&[f.lagrangian]).len() > 400 {
        energies[2] = Line::Equation(None, label("L", "L"), label("T - V", "T - V"));
    }
    let momentum = |(q, &p): (&String, &Expr)| {
        Line::Equation(None, label(&format!("p_{q}"), &format!("p_{{{}}}", latex_name(q))), Side::Formula(p))
    };
    let equation =
        |tag, &[left, right]: &[Expr; 2]| Line::Equation(tag, Side::Formula(left), Side::Formula(right));
    let constraint = |&[multiplier, value]: &[Expr; 2]| equation(g.name(multiplier), &[value, g.number(0.0)]);
    let column = |name, entries: &[Expr]| Line::Matrix {
        name,
        rows: entries.iter().map(|&e| vec![e]).collect(),
        is_symmetric: false,
    };
    let has_remainder = f.remainder.iter().any(|&e| !g.is_zero(e));
    let (remainder, upright) =
        if has_remainder { (" + remainder", " + \\text{remainder}") } else { ("", "") };
    let mut matrices = vec![
        Line::Equation(
            None,
            label(
                &format!("M q'' + C q' + G{remainder}"),
                &format!("M \\ddot{{q}} + C \\dot{{q}} + G{upright}"),
            ),
            if f.constraints.is_empty() {
                label("Q", "Q")
            } else {
                label("Q + constraint forces", "Q + \\text{constraint forces}")
            },
        ),
        Line::Matrix { name: "M", rows: f.mass.clone(), is_symmetric: true },
        Line::Matrix { name: "C", rows: f.coriolis.clone(), is_symmetric: false },
        column("G", &f.gravity),
    ];
    matrices.extend(
        has_remainder.then(|| column("remainder", &f.remainder)).into_iter().chain([column("Q", &f.forces)]),
    );
    vec![
        ("System", facts.map(Line::Note).into()),
        ("Energies", energies),
        ("Kinetic energy by degree in the velocities", parts),
        ("Momenta", names.iter().zip(&f.momenta).map(momentum).collect()),
        ("Constraints, by multiplier", f.constraints.iter().map(constraint).collect()),
        (
            "Equations of motion",
            names.iter().zip(&f.equations).map(|(q, sides)| equation(Some(q.clone()), sides)).collect(),
        ),
        ("Accelerations", f.solved.iter().map(|sides| equation(None, sides)).collect()),
        first_order,
        modes,
        ("Matrix form", matrices),
    ]
}

/// Six significant digits.
pub fn figure(value: f64) -> String {
    let rounded: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-4..1e7).contains(&rounded.abs()) {
        (rounded + 0.0).to_string()
    } else {
        format!("{rounded:e}")
    }
}

/// The inputs that differ between trajectories, each with its value in the first.
pub fn first_inputs(problem: &Problem) -> Vec<(String, f64)> {
    let names = problem.ensemble.shown().iter().map(|input| input.name.clone());
    names.zip(problem.inputs(vec![0]).row(0)).collect()
}

/// Which of the ensemble's points is linearized, in words. `None` if no input varies.
pub fn point_taken(problem: &Problem) -> Option<String> {
    let inputs = first_inputs(problem);
    let values: Vec<String> =
        inputs.iter().map(|(name, value)| format!("{name} = {}", figure(*value))).collect();
    let count = problem.ensemble.trajectories();
    (!values.is_empty()).then(|| format!("the first trajectory of {count}, with {}", values.join(", ")))
}

pub fn small_motions(problem: &Problem, found: &Linearization) -> Vec<Section> {
    let names = shown_system(problem).state.names(&problem.graph);
    let layout = problem.ode.paired_layout();
    let has_momenta = problem.ode.system().hamiltonian().is_some();
    let is_shown = |&k: &usize| {
        if layout.velocities().contains(&k) {
            has_momenta || found.ignorable.contains(&(k - layout.velocities().start))
        } else {
            !found.ignorable.contains(&k)
        }
    };
    let place: Vec<String> = (0..names.len())
        .filter(is_shown)
        .map(|k| format!("{} = {}", names[k], figure(found.state[k])))
        .collect();
    let verdict = match found.stability {
        Stability::Asymptotic => "Stable: every small motion decays.",
        Stability::Neutral => "Stable to first order: no small motion grows.",
        Stability::Undecided => "Undecided at first order: nothing grows, but a mode has no restoring force.",
        Stability::Unstable => "Unstable: a small motion grows.",
    };
    let mut equilibrium = vec![place.join(", "), verdict.to_owned()];
    if !found.ignorable.is_empty() {
        equilibrium.insert(
            1,
            format!("The momenta of these keep their starting values: {}.", listed(&names, &found.ignorable)),
        );
    }
    if let Some(point) = point_taken(problem) {
        equilibrium.insert(0, format!("For {point}."));
    }
    let mut modes = Vec::new();
    for (mode, number) in found.modes.iter().zip(1..) {
        let mut rates = Vec::new();
        if mode.frequency > 0.0 {
            rates.push(format!(
                "angular frequency {}, period {}",
                figure(mode.frequency),
                figure(std::f64::consts::TAU / mode.frequency)
            ));
        }
        if mode.growth != 0.0 || mode.frequency == 0.0 {
            rates.push(format!(
                "{} rate {}",
                if mode.growth < 0.0 { "decay" } else { "growth" },
                figure(mode.growth.abs())
            ));
        }
        let part = |(name, &(amplitude, phase)): (&String, &(f64, f64))| match phase {
            0.0 => format!("{name} {}", figure(amplitude)),
            _ => format!("{name} {} at {:.1} deg", figure(amplitude), phase.to_degrees()),
        };
        let shape: Vec<String> = names[layout.coordinates()]
            .iter()
            .chain(&names[layout.first_order().start..])
            .zip(&mode.shape)
            .map(part)
            .collect();
        modes.push(format!("{number}: {}; shape {}", rates.join(", "), shape.join(", ")));
    }
    [("Equilibrium nearest the start", equilibrium), ("Normal modes", modes)]
        .map(|(title, notes)| (title, notes.into_iter().map(Line::Note).collect()))
        .into()
}
