//! The plain entries of `[measure]` that use other result columns, and their derivatives by the chain rule.

use crate::document::Item;
use crate::error::Result;
use crate::expr::{Expr, ExprMap};
use crate::ode::CopyKind;
use crate::problem::{Column, ColumnFormula, Measure, Problem, Reduction};
use crate::study::scope::{ResultNames, Scope};

/// A measure whose place among the columns is kept until all other columns are known.
pub struct Postponed<'d> {
    pub measure: usize,
    pub item: &'d Item,
}

/// Gives each measure its formula. `inputs` are those that the problem is differentiated by. Returns the names of all
/// result columns.
pub fn add(
    scope: Scope,
    problem: &mut Problem,
    mut postponed: Vec<Postponed>,
    inputs: &[&str],
    warnings: &mut Vec<String>,
) -> Result<ResultNames> {
    let items: Vec<&Item> = postponed.iter().map(|entry| entry.item).collect();
    let mut names = ResultNames::new(problem, &items, inputs);
    for item in items {
        scope.with_results(&names).resolve_measure(item)?;
    }
    postponed.sort_by_key(|entry| names.rank(&entry.item.name));
    for Postponed { measure, item } in postponed {
        let with_results = scope.with_results(&names);
        let formula = with_results.column_formula(item, problem, with_results.number(item)?)?;
        problem.set_column_formula(measure, formula.clone());
        for (input, changes) in inputs.iter().zip(input_changes(problem)) {
            let chain_rule = ChainRule { scope, problem, names: &names, input };
            match chain_rule.derivative(measure, &formula, changes) {
                Ok(derivative) => {
                    let name = format!("d_{}_d_{input}", item.name);
                    let position = problem.measures.len();
                    problem.measures.push(Measure::new(
                        name.clone(),
                        Reduction::End,
                        scope.graph.number(0.0),
                    ));
                    problem.set_column_formula(position, derivative);
                    names.add_column(name, Column::Measure(position));
                }
                Err(lacking) => {
                    // Nobody expects second derivatives of a measure such as `k*d_x_d_k/x`.
                    let is_derivative = |input: &&str| lacking.ends_with(&format!("_d_{input}"));
                    if !inputs.iter().any(is_derivative) {
                        let why =
                            format!("`{}` gets no derivatives, because `{lacking}` has none", item.name);
                        warnings.push(item.describe(&why));
                    }
                    break;
                }
            }
        }
    }
    Ok(names)
}

/// For each input that is differentiated by, how all inputs change with it. Their tangent vectors come first.
fn input_changes(problem: &Problem) -> Vec<ExprMap<Expr>> {
    let mut all = Vec::new();
    for copy in &problem.ode.copies {
        if let CopyKind::Tangent { input_changes } = &copy.kind {
            all.push(input_changes.clone());
        }
    }
    all
}

struct ChainRule<'a> {
    scope: Scope<'a>,
    problem: &'a Problem,
    names: &'a ResultNames,
    input: &'a str,
}

impl ChainRule<'_> {
    /// `rates` has the changes of the inputs. An error names a column that has no derivative.
    fn derivative(
        &self,
        measure: usize,
        formula: &ColumnFormula,
        mut rates: ExprMap<Expr>,
    ) -> std::result::Result<ColumnFormula, String> {
        let g = self.scope.graph;
        let own_symbol = self.scope.result_symbol(&self.problem.measures[measure].name);
        let mut columns = formula.columns.clone();
        columns.push((Column::Measure(measure), own_symbol));
        let own_components = self.problem.ode.layout().own();
        for (column, symbol) in self.problem.operands(formula) {
            let name = match column {
                Column::State(k) if own_components.contains(&k) => self.problem.state_names().swap_remove(k),
                _ => g.name(symbol).unwrap_or_default(),
            };
            let derivative_name = format!("d_{name}_d_{}", self.input);
            let derivative = self.names.column(&derivative_name).filter(|&found| self.is_derivative(found));
            match (column, derivative) {
                // Counts and modes change only by jumps.
                (Column::Input(_) | Column::Count(_), _) => {}
                (Column::State(k), _) if !own_components.contains(&k) => {}
                // The time has a derivative only if the end can move.
                (Column::Time, None) => {}
                (_, None) if g.is_zero(g.partial(formula.expr, symbol)) => {}
                (_, None) => return Err(name),
                (_, Some(derivative)) => {
                    let rate = self.scope.result_symbol(&derivative_name);
                    rates.insert(symbol, rate);
                    if !columns.contains(&(derivative, rate)) {
                        columns.push((derivative, rate));
                    }
                }
            }
        }
        let expr =
            self.problem.ensemble.if_start_has_slopes(g, self.input, g.derivative(formula.expr, &rates));
        Ok(ColumnFormula { expr, columns })
    }

    /// A study may give a measure of its own the name of a derivative that does not exist.
    fn is_derivative(&self, column: Column) -> bool {
        matches!(column, Column::Measure(k) if !self.scope.symbols.is_measure(&self.problem.measures[k].name))
    }
}
