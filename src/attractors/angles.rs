//! Finds the components that count modulo a turn.

use std::f64::consts::TAU;

use crate::expr::{Expr, ExprMap, ExprSet, Graph, Node, Unary};
use crate::problem::{Problem, Trigger};

/// How some formulas read their symbols.
#[derive(Default)]
struct Uses {
    /// The multiples of each symbol that are terms of the argument of a sine, a cosine or a tangent.
    multiples: ExprMap<Vec<f64>>,
    /// The symbols that are read in any other way.
    direct: ExprSet,
}

impl Uses {
    fn add(&mut self, g: &Graph, roots: &[Expr]) {
        let mut seen = ExprSet::default();
        let mut pending = roots.to_vec();
        while let Some(e) = pending.pop() {
            if !seen.insert(e) {
                continue;
            }
            match g.node(e) {
                Node::Symbol(_) => drop(self.direct.insert(e)),
                Node::Unary(Unary::Sin | Unary::Cos | Unary::Tan, argument) => {
                    self.add_terms(g, argument, 1.0, &mut pending);
                }
                node => pending.extend(node.operands()),
            }
        }
    }

    /// Notes the multiples of symbols in `factor * sum`, and leaves its other terms in `pending`.
    fn add_terms(&mut self, g: &Graph, sum: Expr, factor: f64, pending: &mut Vec<Expr>) {
        use crate::expr::Binary::{Add, Div, Mul, Sub};
        let mut terms = vec![(sum, factor)];
        while let Some((term, factor)) = terms.pop() {
            match g.node(term) {
                Node::Symbol(_) => self.multiples.entry(term).or_default().push(factor.abs()),
                Node::Unary(Unary::Neg, a) => terms.push((a, factor)),
                Node::Binary(Add | Sub, a, b) => terms.extend([(a, factor), (b, factor)]),
                // The graph puts a number first in a product.
                Node::Binary(Mul, a, b) => match g.value(a) {
                    Some(multiple) => terms.push((b, factor * multiple)),
                    None => pending.push(term),
                },
                Node::Binary(Div, a, b) => match g.value(b) {
                    Some(divisor) => terms.push((a, factor / divisor)),
                    None => pending.push(term),
                },
                _ => pending.push(term),
            }
        }
    }

    /// 2π if all multiples are small whole numbers. Otherwise the period of the smallest, if the rest are its harmonics.
    fn turn(&self, symbol: Expr) -> Option<f64> {
        let multiples = self.multiples.get(&symbol).filter(|_| !self.direct.contains(&symbol))?;
        let least = multiples.iter().copied().reduce(f64::min)?;
        // A large whole number is a wavenumber, and its component a length.
        let base =
            if least <= 16.0 && multiples.iter().all(|&multiple| is_whole(multiple)) { 1.0 } else { least };
        multiples.iter().all(|multiple| is_whole(multiple / base)).then_some(TAU / base)
    }
}

pub fn is_whole(ratio: f64) -> bool {
    (ratio - ratio.round()).abs() <= 1e-9 * ratio.abs()
}

/// For each own component, the length of a turn if the equations and the events see it only through sines and cosines.
/// `declared` are components that are angles even if nothing reads them.
pub fn turns(problem: &Problem, declared: &[usize]) -> Vec<Option<f64>> {
    let g = &*problem.graph;
    let components = problem.ode.own_components();
    let mut uses = Uses::default();
    uses.add(g, &problem.laws_of_motion()[components.len()..]);
    uses.add(g, &problem.typed_rates());
    for event in problem.events.iter().filter(|event| event.role.is_reported()) {
        let mut formulas = event.formulas();
        if let Trigger::Crossing { value, modulo: Some(modulo), .. } = event.trigger
            && let Some(modulo) = g.value(problem.fold(modulo))
            && is_whole(TAU / modulo)
        {
            // A crossing that comes again with every turn reads its value as a sine would.
            formulas.pop();
            formulas.push(g.unary(Unary::Sin, value));
        }
        uses.add(g, &g.substitute_all(&formulas, &problem.ensemble.fixed));
    }
    let turn = |(k, symbol): (usize, &Expr)| {
        let is_unread = !uses.direct.contains(symbol) && !uses.multiples.contains_key(symbol);
        if is_unread && declared.contains(&k) { Some(TAU) } else { uses.turn(*symbol) }
    };
    components.iter().enumerate().map(turn).collect()
}
