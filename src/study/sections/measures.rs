//! `[measure]`, and the drifts of conserved quantities, which are measured unasked.

use super::column_formulas::Postponed;
use crate::document::Item;
use crate::error::Result;
use crate::expr::{Expr, Graph, Unary};
use crate::problem::{Measure, Problem, Reduction};
use crate::study::scope::{Scope, check_name};

/// Each measure along the way is evaluated in every stage of a step, and takes up to 200 kB to compile.
const MAX_ACCUMULATED: usize = 2000;

/// A kind of measure, as in `peak = { max = "x" }`.
struct Kind {
    key: &'static str,
    reduction: Reduction,
    /// What is accumulated, from the expression that the study gives.
    accumulated: fn(&Graph, Expr) -> Expr,
}

/// To add a kind of measure, add it here.
const KINDS: [Kind; 5] = [
    Kind { key: "max", reduction: Reduction::Max, accumulated: |_, e| e },
    Kind { key: "min", reduction: Reduction::Min, accumulated: |g, e| g.neg(e) },
    Kind { key: "mean", reduction: Reduction::Mean, accumulated: |_, e| e },
    Kind { key: "rms", reduction: Reduction::Rms, accumulated: |g, e| g.power(e, 2) },
    Kind { key: "integral", reduction: Reduction::Integral, accumulated: |_, e| e },
];

/// Also returns the plain measures that cannot be read yet, since they may use other result columns.
pub fn read<'d>(scope: Scope, root: &'d Item) -> Result<(Vec<Measure>, Vec<Postponed<'d>>)> {
    let items = root.section("measure")?;
    if let Some(item) = items.iter().filter(|item| item.is_table()).nth(MAX_ACCUMULATED) {
        let keys = KINDS.map(|kind| kind.key).join(", ");
        return Err(
            item.error(format!("a study has at most {MAX_ACCUMULATED} measures along the way ({keys})"))
        );
    }
    let mut measures = Vec::new();
    let mut postponed = Vec::new();
    for item in items {
        check_name(&item.name, item)?;
        if item.is_table() {
            measures.push(along_the_way(scope, item)?);
            continue;
        }
        let hit_counts = scope.symbols.hit_counts();
        // Any other mistake in it is found again when the columns are known.
        let expr = scope.number(item).unwrap_or_else(|_| {
            scope.symbols.restore_hit_counts(hit_counts);
            postponed.push(Postponed { measure: measures.len(), item });
            scope.graph.number(0.0)
        });
        measures.push(Measure::new(item.name.clone(), Reduction::End, expr));
    }
    Ok((measures, postponed))
}

pub fn along_the_way(scope: Scope, item: &Item) -> Result<Measure> {
    let name = item.name.clone();
    let keys = KINDS.map(|kind| kind.key);
    let entry = item.allow(&[&keys[..], &["after"]].concat())?.exactly_one(&keys)?;
    let kind = KINDS.iter().find(|kind| kind.key == entry.name).expect("the entry has one of these keys");
    let expr = (kind.accumulated)(scope.graph, scope.number(entry)?);
    let after = item.optional("after", |item| scope.constant(item))?;
    Ok(Measure { after, ..Measure::new(name, kind.reduction, expr) })
}

/// Each quantity that the motion conserves, with its name.
pub fn conserved_quantities(scope: Scope, problem: &Problem) -> Vec<(String, Expr)> {
    if problem.is_map() {
        return Vec::new();
    }
    let g = scope.graph;
    let system = problem.ode.system();
    let folded = problem.folded_system();
    let mut quantities = Vec::new();
    if folded.conserves_energy(g) {
        quantities.push(("energy".to_owned(), system.energy(g)));
    }
    for k in folded.conserved_momenta(g) {
        let name = &scope.state_names().generalized_coordinates()[k].name;
        quantities.push((format!("momentum_{name}"), system.momentum(g, k)));
    }
    quantities
}

/// The name of each such quantity, with a measure of how far it ends from its starting value.
pub fn drifts(scope: Scope, problem: &Problem) -> Vec<(String, Measure)> {
    let g = scope.graph;
    let at_start = scope.at_start(problem.ode.starts(), problem.solver.start);
    let drift = |(name, quantity): (String, Expr)| {
        let expr = g.unary(Unary::Abs, g.sub(quantity, g.substitute(quantity, &at_start)));
        let measure = Measure::new(format!("{name}_drift"), Reduction::End, expr);
        (name, measure)
    };
    conserved_quantities(scope, problem).into_iter().map(drift).collect()
}
