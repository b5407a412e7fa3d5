//! The components that the equations take sines of.

use crate::expr::{Expr, ExprSet, Node, Unary};
use crate::problem::Problem;

#[derive(Clone, Default)]
pub struct Angles {
    /// The components of which a whole multiple is in some argument, so that whole turns can be taken out.
    pub periodic: Vec<usize>,
    /// Those of them whose motion depends on another of them.
    pub coupled: Vec<usize>,
    /// Components of which another multiple is in some argument, each with that multiple.
    pub others: Vec<(usize, f64)>,
}

impl Angles {
    pub fn of(problem: &Problem, rates: &[Expr]) -> Self {
        let g = &*problem.graph;
        let components = &problem.ode.components()[..problem.row_components()];
        let mut roots = rates.to_vec();
        roots.extend(problem.measures.iter().map(|measure| problem.fold(measure.expr)));
        let mut arguments = ExprSet::default();
        let mut angles = Self::default();
        for (_, node) in g.reachable(&roots) {
            let Node::Unary(Unary::Sin | Unary::Cos | Unary::Tan, argument) = node else { continue };
            if !arguments.insert(argument) {
                continue;
            }
            for symbol in g.outer_symbols(argument) {
                let Some(k) = components.iter().position(|&component| component == symbol) else { continue };
                match g.linear_coefficient(argument, symbol).and_then(|multiple| g.value(multiple)) {
                    // A large whole number is a wavenumber, and its component a length.
                    Some(multiple) if multiple.fract() == 0.0 && (1.0..=16.0).contains(&multiple.abs()) => {
                        angles.periodic.push(k);
                    }
                    Some(multiple) => angles.others.push((k, multiple.abs())),
                    None => {}
                }
            }
        }
        angles.periodic.sort_unstable();
        angles.periodic.dedup();
        let coordinates = problem.ode.layout().coordinates();
        let velocity_of = |k: usize| if coordinates.contains(&k) { k + coordinates.len() } else { k };
        for &k in &angles.periodic {
            let used = g.symbols_in(&[rates[velocity_of(k)]]);
            let is_used = |other: usize| {
                used.contains(&components[other]) || used.contains(&components[velocity_of(other)])
            };
            if angles.periodic.iter().any(|&other| other != k && is_used(other)) {
                angles.coupled.push(k);
            }
        }
        angles
    }
}
