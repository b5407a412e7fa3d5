//! A derivation for programs: the formulas as text, and their values at the first trajectory's start.

use serde_json::{Map, Value, json};

use super::formulas::{Formulas, mode_names, shown_system};
use crate::expr::{Expr, Notation, Printer};
use crate::mechanics::{Linearization, Stability};
use crate::problem::Problem;

pub fn document(problem: &Problem, f: &Formulas) -> Value {
    let g = &*problem.graph;
    let system = shown_system(problem);
    let names = system.state.names(g);
    let n = f.mass.len();
    let energies =
        [f.kinetic, f.potential, f.lagrangian].into_iter().chain(f.kinetic_parts.into_iter().flatten());
    let gaps: Vec<Expr> = system.inequalities.iter().map(|inequality| inequality.gap).collect();
    let roots = [
        energies.collect(),
        f.equations.concat(),
        f.constraints.concat(),
        gaps.clone(),
        f.mass.concat(),
        f.coriolis.concat(),
        [&f.momenta[..], &f.gravity, &f.remainder, &f.forces, &system.rates].concat(),
    ];
    let printer = Printer::new(g, &roots.concat(), Notation::Text);
    let text = |e: Expr| printer.text(e);
    let texts = |parts: &[Expr]| parts.iter().map(|&e| text(e)).collect::<Vec<_>>();
    let chosen = |positions: &[usize]| positions.iter().map(|&k| &names[k]).collect::<Vec<_>>();
    let constraint = |&[multiplier, value]: &[Expr; 2]| json!({ "multiplier": text(multiplier), "equation": format!("{} = 0", text(value)) });
    let mut document = json!({
        "coordinates": names[..n],
        "degrees_of_freedom": f.degrees_of_freedom,
        "cyclic": chosen(&f.cyclic),
        "conserved_momenta": chosen(&f.conserved_momenta),
        "conserves_energy": f.conserves_energy,
        "kinetic": text(f.kinetic),
        "potential": text(f.potential),
        "lagrangian": text(f.lagrangian),
        "kinetic_parts": f.kinetic_parts.map(|[two, one, none]| json!({ "T2": text(two), "T1": text(one), "T0": text(none) })),
        "momenta": texts(&f.momenta),
        "equations": f.equations.iter().map(|sides| texts(sides).join(" = ")).collect::<Vec<_>>(),
        "constraints": f.constraints.iter().map(constraint).collect::<Vec<_>>(),
        "modes": mode_names(problem),
        "gaps": texts(&gaps),
        "rates": names[problem.ode.layout().first_order().start..].iter().cloned().zip(texts(&system.rates).into_iter().map(Value::from)).collect::<Map<_, _>>(),
        "mass_matrix": f.mass.iter().map(|row| texts(row)).collect::<Vec<_>>(),
        "coriolis_matrix": f.coriolis.iter().map(|row| texts(row)).collect::<Vec<_>>(),
        "gravity": texts(&f.gravity),
        "remainder": texts(&f.remainder),
        "forces": texts(&f.forces),
        "intermediates": printer.intermediates.iter().map(|(name, text)| (name.clone(), json!(text))).collect::<Map<_, _>>(),
        "at_start": at_start(problem, f),
    });
    if problem.is_map() {
        document["map"] = std::mem::replace(&mut document["rates"], json!({}));
        document["conserves_energy"] = false.into();
    }
    document
}

fn at_start(problem: &Problem, f: &Formulas) -> Value {
    let g = &*problem.graph;
    let system = problem.ode.system();
    let point = problem.at_start(0);
    let values = |parts: &[Expr]| {
        g.values_at(parts, |symbol| point[&symbol]).iter().map(|x| x + 0.0).collect::<Vec<_>>()
    };
    let matrix =
        |rows: &[Vec<Expr>]| json!(values(&rows.concat()).chunks(rows.len().max(1)).collect::<Vec<_>>());
    let equations = problem.ode.equations(g);
    let motion = problem.ode.motion(g);
    let held: Vec<Expr> =
        (0..f.mass.len()).map(|i| equations.constraints.force(g, &motion.multipliers, i)).collect();
    let energies = values(&[system.kinetic, system.potential, system.lagrangian, system.energy(g)]);
    json!({
        "kinetic": energies[0],
        "potential": energies[1],
        "lagrangian": energies[2],
        "energy": energies[3],
        "momenta": values(&f.momenta),
        "mass_matrix": matrix(&f.mass),
        "coriolis_matrix": matrix(&f.coriolis),
        "gravity": values(&f.gravity),
        "forces": values(&f.forces),
        "accelerations": values(&motion.accelerations),
        "remainder": values(&f.remainder.iter().zip(&held).map(|(&rest, &force)| g.sub(rest, force)).collect::<Vec<_>>()),
        "multipliers": values(&system.multipliers(g, &motion.multipliers)),
        "constraint_forces": values(&held),
    })
}

pub fn small_motions(problem: &Problem, found: &Linearization) -> Value {
    let names = shown_system(problem).state.names(&problem.graph);
    let layout = problem.ode.paired_layout();
    let by_name = |values: Vec<f64>| {
        names[layout.coordinates()]
            .iter()
            .chain(&names[layout.first_order().start..])
            .cloned()
            .zip(values.into_iter().map(Value::from))
            .collect::<Map<_, _>>()
    };
    let modes = found.modes.iter().map(|mode| {
        let (amplitudes, phases) = mode.shape.iter().copied().unzip();
        json!({ "frequency": mode.frequency, "growth": mode.growth, "shape": by_name(amplitudes), "phase": by_name(phases) })
    });
    json!({
        "equilibrium": names.iter().cloned().zip(found.state.iter().map(|&value| json!(value))).collect::<Map<_, _>>(),
        "held_momenta": found.ignorable.iter().map(|&k| &names[k]).collect::<Vec<_>>(),
        "stability": match found.stability {
            Stability::Asymptotic => "asymptotic",
            Stability::Neutral => "neutral",
            Stability::Undecided => "undecided",
            Stability::Unstable => "unstable",
        },
        "modes": modes.collect::<Vec<_>>(),
        "jacobian": found.jacobian,
    })
}
