//! The equations of motion as text, in the user's names.

use crate::expr::{Expr, Printer, Simplifier};
use crate::mechanics::{Equations, System};
use crate::problem::Problem;

pub fn derivation(problem: &Problem) -> String {
    let (g, system) = (&*problem.graph, &problem.system);
    let state = &system.state;
    let name = |symbol: Expr| g.name(symbol).unwrap_or_default();
    let accelerations: Vec<Expr> = state.coordinates.iter().map(|&q| g.symbol(&(name(q) + "''"))).collect();
    let moving = state.moving().into_iter().chain(accelerations.iter().copied()).collect();
    let (mut closed, mut opened) =
        (Simplifier::new(g, &moving), Simplifier::new(g, &moving).opening(&state.velocities));
    let [kinetic, potential, lagrangian] =
        [system.kinetic, system.potential, system.lagrangian].map(|e| closed.readable(e));
    let equations = Equations::derive(
        g,
        &System { lagrangian, forces: vec![g.number(0.0); accelerations.len()], ..system.clone() },
    );
    let inertia = |row: &Vec<Expr>| g.sum(row.iter().zip(&accelerations).map(|(&m, &a)| g.mul(m, a)));
    let sides: Vec<Expr> = equations
        .mass
        .iter()
        .zip(&equations.force)
        .map(|(row, &f)| opened.readable(g.sub(inertia(row), f)))
        .collect();

    let printer =
        Printer::new(g, &[&[kinetic, potential][..], &sides, &system.forces, &system.rates].concat());
    let mut sections: Vec<(&str, Vec<String>)> = Vec::new();
    if !sides.is_empty() {
        let energies = vec![
            format!("T = {}", printer.text(kinetic)),
            format!("V = {}", printer.text(potential)),
            "L = T - V".to_owned(),
        ];
        let equation = |i: usize| {
            format!(
                "{}: {} = {}",
                name(state.coordinates[i]),
                printer.text(sides[i]),
                printer.text(system.forces[i])
            )
        };
        sections.extend([
            ("Energies", energies),
            ("Equations of motion", (0..sides.len()).map(equation).collect()),
        ]);
    }
    let rates = state
        .first_order
        .iter()
        .zip(&system.rates)
        .map(|(&z, &rate)| format!("{}' = {}", name(z), printer.text(rate)));
    sections.push(("First-order states", rates.collect()));
    sections.push((
        "where",
        printer.intermediates.iter().map(|(name, text)| format!("{name} = {text}")).collect(),
    ));
    sections.retain(|(_, lines)| !lines.is_empty());
    sections
        .iter()
        .map(|(title, lines)| format!("{title}\n  {}\n", lines.join("\n  ")))
        .collect::<Vec<_>>()
        .join("\n")
}
