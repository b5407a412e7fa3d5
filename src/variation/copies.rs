//! Copies of the state and their rates: the variational equations, and a twin's.

use crate::expr::{Expr, ExprMap, Graph};
use crate::mechanics::{Motion, State};
use crate::ode::{CopyKind, Ode, StateCopy};
use crate::problem::Problem;

/// A component that has been added to the state.
#[derive(Clone, Copy)]
pub struct Component {
    pub position: usize,
    pub symbol: Expr,
}

/// The component stands still until it is given a rate.
pub fn add_component(problem: &mut Problem, name: &str, start: Expr) -> Component {
    let symbol = problem.graph.symbol(name);
    let start = problem.ensemble.precompute(&problem.graph, &format!("{name}_start"), start);
    Component { position: problem.ode.add_component(&problem.graph, symbol, start), symbol }
}

/// Adds a copy of the system's own components, with these starts. [`complete`] gives it its rates.
pub fn add_copy(problem: &mut Problem, suffix: &str, starts: &[Expr], kind: CopyKind) -> StateCopy {
    let copy = StateCopy { first: problem.ode.layout().len(), kind };
    let own = problem.ode.own_components();
    for (component, &start) in own.into_iter().zip(starts) {
        let name = State::name_in_results(&problem.graph, component);
        add_component(problem, &format!("{name}_{suffix}"), start);
    }
    problem.ode.copies.push(copy.clone());
    copy
}

/// Adds a twin, with its rates. Returns the twin's symbol for each own component.
pub fn add_twin(problem: &mut Problem, starts: &[Expr]) -> ExprMap<Expr> {
    let twin = add_copy(problem, "twin", starts, CopyKind::Twin);
    complete(problem);
    along(&problem.ode, &twin)
}

/// The copy's symbol for each own component; and for a twin its modes, for a tangent vector the change in each input.
pub fn along(ode: &Ode, copy: &StateCopy) -> ExprMap<Expr> {
    let CopyKind::Tangent { input_changes } = &copy.kind else {
        return ode.to_twin().expect("the copy is the twin");
    };
    let mut changes: ExprMap<Expr> = ode.own_components().into_iter().zip(ode.components_of(copy)).collect();
    changes.extend(input_changes);
    changes
}

/// `first_order_rates`, with what the force laws add, and with each copy's rates made from the system's own.
///
/// A tangent vector's rate is the derivative of the own rates along it, `v' = J v`. The own rates are arguments so that
/// a kernel's tangents can be made from its simplified equations, and share their factors.
pub fn rates_with_copies(g: &Graph, ode: &Ode, motion: &Motion, first_order_rates: &[Expr]) -> Vec<Expr> {
    let layout = ode.layout();
    let mut rates = [
        &ode.system().state.velocities[..],
        &motion.accelerations,
        &motion.first_order_rates(first_order_rates),
    ]
    .concat();
    for copy in &ode.copies {
        let own_rates = &rates[layout.own()];
        let copy_rates = match copy.kind {
            CopyKind::Tangent { .. } => g.derivatives(own_rates, &along(ode, copy)),
            CopyKind::Twin => g.substitute_all(own_rates, &along(ode, copy)),
        };
        rates[copy.first..][layout.own()].copy_from_slice(&copy_rates);
    }
    rates[layout.first_order()].to_vec()
}

/// Gives the copies and the force laws' impulses their rates, from the equations as derived.
pub fn complete(problem: &mut Problem) {
    let g = &*problem.graph;
    let ode = &mut problem.ode;
    if ode.copies.is_empty() && ode.laws().is_empty() {
        return;
    }
    let rates = rates_with_copies(g, ode, ode.motion(g), ode.first_order_rates());
    let layout = ode.layout();
    for component in layout.own().end..layout.len() {
        ode.set_rate(component, rates[layout.first_order_position(component)]);
    }
}
