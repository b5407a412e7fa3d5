//! Finds the components that count modulo a turn.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use super::{Problem, Trigger, is_whole};
use crate::expr::{Binary, Expr, ExprMap, ExprSet, Graph, Node, Unary};

/// A sum, taken apart.
#[derive(Default)]
struct Terms {
    /// The symbols that it has constant multiples of, with the size of each multiple.
    multiples: ExprMap<f64>,
    others: Vec<Expr>,
}

impl Terms {
    fn of(g: &Graph, sum: Expr) -> Self {
        let mut terms = Self::default();
        // A node is younger than its operands, so its factor is complete when it is taken.
        let mut factors = BTreeMap::from([(sum, 1.0)]);
        while let Some((term, factor)) = factors.pop_last() {
            let mut add = |part: Expr, multiple: f64| *factors.entry(part).or_default() += factor * multiple;
            match g.node(term) {
                Node::Symbol(_) if factor != 0.0 => drop(terms.multiples.insert(term, f64::abs(factor))),
                Node::Symbol(_) | Node::Number(_) => {}
                Node::Unary(Unary::Neg, a) => add(a, -1.0),
                Node::Binary(op @ (Binary::Add | Binary::Sub), a, b) => {
                    add(a, 1.0);
                    add(b, if op == Binary::Add { 1.0 } else { -1.0 });
                }
                // The graph puts a number first in a product.
                Node::Binary(Binary::Mul, a, b) => match g.value(a) {
                    Some(multiple) => add(b, multiple),
                    None => terms.others.push(term),
                },
                Node::Binary(Binary::Div, a, b) => match g.value(b) {
                    Some(divisor) => add(a, divisor.recip()),
                    None => terms.others.push(term),
                },
                _ => terms.others.push(term),
            }
        }
        terms
    }
}

/// How some formulas read their symbols.
#[derive(Default)]
struct Uses {
    /// The multiples of each symbol that are terms of the argument of a sine, a cosine or a tangent.
    multiples: ExprMap<Vec<f64>>,
    /// The symbols that are read in any other way.
    direct: ExprSet,
    seen: ExprSet,
}

impl Uses {
    fn add(&mut self, g: &Graph, roots: &[Expr]) {
        let mut pending = roots.to_vec();
        while let Some(e) = pending.pop() {
            if !self.seen.insert(e) {
                continue;
            }
            match g.node(e) {
                Node::Symbol(_) => drop(self.direct.insert(e)),
                Node::Unary(Unary::Sin | Unary::Cos | Unary::Tan, argument) => {
                    let terms = Terms::of(g, argument);
                    for (symbol, multiple) in terms.multiples {
                        self.multiples.entry(symbol).or_default().push(multiple);
                    }
                    pending.extend(terms.others);
                }
                node => pending.extend(node.operands()),
            }
        }
    }

    /// `stated` is a turn that the study gives the symbol. Otherwise it is 2π if all multiples are small whole numbers,
    /// or else the period of the smallest. The others must be its harmonics.
    fn turn(&self, symbol: Expr, stated: Option<f64>) -> Option<f64> {
        if self.direct.contains(&symbol) {
            return None;
        }
        let Some(multiples) = self.multiples.get(&symbol) else { return stated };
        let least = multiples.iter().copied().reduce(f64::min)?;
        // A large whole number is a wavenumber, and its component a length.
        let plain = (least <= 16.0).then_some(TAU);
        let fits = |turn: &f64| multiples.iter().all(|multiple| is_whole(multiple * turn / TAU));
        [stated, plain, Some(TAU / least)].into_iter().flatten().find(fits)
    }
}

/// A formula without a `mod` or a `wrap` around it, and the modulus of that.
pub fn unwrapped(g: &Graph, next: Expr) -> (Expr, Option<f64>) {
    match g.node(next) {
        Node::Binary(Binary::Mod, inner, modulus) if g.value(modulus).is_some() => {
            (inner, g.value(modulus).map(f64::abs))
        }
        Node::Binary(Binary::Sub, inner, laps) => match g.node(laps) {
            Node::Binary(Binary::Mul, turn, floor)
                if g.value(turn) == Some(TAU) && matches!(g.node(floor), Node::Unary(Unary::Floor, _)) =>
            {
                (inner, Some(TAU))
            }
            _ => (next, None),
        },
        _ => (next, None),
    }
}

fn uses_in_events(problem: &Problem) -> Uses {
    let g = &*problem.graph;
    let mut uses = Uses::default();
    for event in problem.events.iter().filter(|event| event.role.is_stated()) {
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
    uses
}

/// The positions of the inputs whose values could make more angles than those `known`, as a wavenumber's can.
pub fn inputs_of_turns(problem: &Problem, known: &[Option<f64>]) -> Vec<usize> {
    let g = &*problem.graph;
    let components = problem.ode.own_components();
    let others = (0..known.len()).filter(|&k| known[k].is_none()).map(|k| components[k]);
    let mut laws = problem.laws_of_motion();
    let mut moduli = Vec::new();
    for event in problem.events.iter().filter(|event| event.role.is_stated()) {
        laws.extend(event.formulas());
        if let Trigger::Crossing { modulo: Some(modulo), .. } = event.trigger {
            moduli.push(modulo);
        }
    }
    let moving = g.dependents(&laws, &others.collect());
    let is_periodic = |node: Node| {
        matches!(node, Node::Unary(Unary::Sin | Unary::Cos | Unary::Tan, _) | Node::Binary(Binary::Mod, ..))
    };
    let nodes = g.reachable(&laws).into_iter();
    let periodic: Vec<Expr> =
        nodes.filter(|&(e, node)| moving.contains(&e) && is_periodic(node)).map(|(e, _)| e).collect();
    // In a map, the factor with which an angle is passed on counts too.
    let deciding = if problem.is_map() && !periodic.is_empty() { laws } else { periodic };
    let used = g.symbols_in(&[deciding, moduli].concat());
    let varied = &problem.ensemble.varied;
    (0..varied.len()).filter(|&k| used.contains(&varied[k].symbol)).collect()
}

/// The components that are angles in radians, whatever the events do with them. Nothing is derived for this.
pub fn angles_as_typed(problem: &Problem) -> ExprSet {
    let g = &*problem.graph;
    let components = problem.ode.own_components();
    let mut uses = Uses::default();
    uses.add(g, &g.substitute_all(&problem.laws_of_motion(), &problem.ensemble.fixed));
    let all = if problem.is_map() {
        turns(problem)
    } else {
        components.iter().map(|&e| uses.turn(e, None)).collect()
    };
    components.into_iter().zip(all).filter(|&(_, turn)| turn == Some(TAU)).map(|(e, _)| e).collect()
}

/// For each own component, the length of a turn if the equations and the events see it only through sines and cosines.
/// One that `solver.angles` lists need not be read at all.
pub fn turns(problem: &Problem) -> Vec<Option<f64>> {
    let g = &*problem.graph;
    let components = problem.ode.own_components();
    let mut uses = uses_in_events(problem);
    uses.add(g, &problem.jump_formulas());
    if !problem.is_map() {
        uses.add(g, &problem.typed_rates());
        let turn = |k: usize| uses.turn(components[k], problem.solver.angles.contains(&k).then_some(TAU));
        return (0..components.len()).map(turn).collect();
    }

    // An angle may also be a term of a next value, if whole turns of the one make whole turns of the other.
    let (sums, moduli): (Vec<Expr>, Vec<Option<f64>>) =
        problem.typed_rates().into_iter().map(|next| unwrapped(g, next)).unzip();
    let sums: Vec<Terms> = sums.into_iter().map(|sum| Terms::of(g, sum)).collect();
    for terms in &sums {
        uses.add(g, &terms.others);
    }
    let mut turns: Vec<Option<f64>> =
        components.iter().zip(&moduli).map(|(&component, &modulus)| uses.turn(component, modulus)).collect();
    loop {
        let is_passed_on = |k: usize, turn: f64| {
            sums.iter().enumerate().all(|(j, terms)| match terms.multiples.get(&components[k]) {
                Some(multiple) => {
                    moduli[j].or(turns[j]).is_some_and(|other| is_whole(multiple * turn / other))
                }
                None => true,
            })
        };
        match (0..turns.len()).find(|&k| turns[k].is_some_and(|turn| !is_passed_on(k, turn))) {
            Some(k) => turns[k] = None,
            None => return turns,
        }
    }
}
