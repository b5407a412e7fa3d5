//! The findings that only pictures read. A run folder stores them, so that any plot can be drawn later.

use super::paths::Path;
use super::tables::{KINDS, add_state};
use super::{Orbit, Section};
use crate::continuation::{Bifurcation, Diagram};
use crate::expr::{Evaluator, Expr};
use crate::output::Finding;
use crate::problem::Topology;
use crate::report::Report;
use crate::sampling::Source;
use crate::study::OpenMotion;

/// A column for each angle, with the start of its circle and then its period. `None` if there is no angle.
pub fn angles(motion: &OpenMotion) -> Option<Finding> {
    let mut table = Finding::default();
    for (name, topology) in motion.problem.state_names().iter().zip(&motion.topologies) {
        if let Topology::Circle { low, period } = *topology {
            table.add_numbers(name, [low, period]);
        }
    }
    table.is_sound().then_some(table)
}

/// A column for each input that the parameters decide, with a row for each set of `parameters`.
pub fn inputs(motion: &OpenMotion, parameters: &[Vec<f64>]) -> Finding {
    let g = &*motion.problem.graph;
    let symbols = motion.parameter_symbols();
    let mut table = Finding::default();
    for input in &motion.problem.ensemble.varied {
        let formula = motion.in_parameters(&[input.symbol]);
        let is_known = |symbol: &Expr| symbols.contains(symbol);
        if !matches!(input.source, Source::Shift) && g.symbols_in(&formula).iter().all(is_known) {
            let mut evaluator = Evaluator::new(g, &symbols, &formula);
            let value = |parameters: &Vec<f64>| {
                evaluator.evaluate(parameters);
                evaluator.output(0)
            };
            table.add_numbers(&input.name, parameters.iter().map(value));
        }
    }
    table
}

pub fn orbit_inputs<'a>(section: &Section, orbits: impl Iterator<Item = &'a Orbit> + Clone) -> Finding {
    let parameters: Vec<_> = orbits.clone().map(|orbit| section.frame.parameters(&orbit.cycle)).collect();
    let mut table = inputs(section.motion, &parameters);
    table.add_numbers(Report::PERIOD, orbits.map(|orbit| orbit.cycle.period()));
    table
}

/// The inputs at each point of each branch, and the kind of bifurcation that happens there.
pub fn branch_inputs(section: &Section, branches: &[Vec<Orbit>], diagram: &Diagram) -> Finding {
    let mut codes: Vec<Vec<usize>> = branches.iter().map(|points| vec![KINDS.len(); points.len()]).collect();
    for Bifurcation { kind, branch, point } in &diagram.bifurcations {
        let is_there = |orbit: &Orbit| {
            orbit.cycle.parameter == point.cycle.parameter && orbit.cycle.nodes == point.cycle.nodes
        };
        let code = KINDS.iter().position(|(_, listed)| listed == kind);
        if let (Some(position), Some(code)) = (branches[*branch].iter().position(is_there), code) {
            codes[*branch][position] = code;
        }
    }
    let words: Vec<&str> = KINDS.iter().map(|&(word, _)| word).chain([""]).collect();
    let mut table = orbit_inputs(section, branches.iter().flatten());
    table.add_words(Report::BIFURCATION, &words, codes.concat());
    table
}

/// The state at each hit of each point of each branch. `orbit` counts the rows of the table of branches.
pub fn branch_hits(section: &Section, branches: &[Vec<Orbit>]) -> Finding {
    let points = || branches.iter().flatten();
    let hits: Vec<_> = points().flat_map(|orbit| (0..orbit.cycle.len()).map(move |k| (orbit, k))).collect();
    let mut table = Finding::default();
    table.add_integers(
        "orbit",
        (1..).zip(points()).flat_map(|(number, orbit)| vec![number; orbit.cycle.len()]),
    );
    add_state(&mut table, section, &hits);
    table
}

pub fn orbit_paths(section: &Section, paths: &[Path]) -> Finding {
    let problem = &section.motion.problem;
    let mut table = Finding::default();
    table.add_integers("orbit", paths.iter().flat_map(|path| vec![path.orbit + 1; path.states.len()]));
    for (k, name) in problem.state_names()[problem.ode.layout().own()].iter().enumerate() {
        let states = paths.iter().flat_map(|path| &path.states);
        table.add_numbers(name, states.map(|state| section.frame.shown(k, state[k])));
    }
    table
}
