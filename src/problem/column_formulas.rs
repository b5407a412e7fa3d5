//! Columns from columns: expressions that the host evaluates, in f64, once the other results of a trajectory are known.

use super::{Column, Ends, Measure, Problem, Reduction, Status};
use crate::expr::{Binary, Evaluator, Expr, ExprMap, ExprSet, Graph, Node, Unary};
use crate::sampling::Inputs;

/// An expression of result columns, the inputs, and the time and the state at the end.
#[derive(Clone, Debug)]
pub struct ColumnFormula {
    pub expr: Expr,
    /// The columns that it needs, each with its symbol. It is empty wherever one of them is.
    pub columns: Vec<(Column, Expr)>,
}

/// `c`, if `e` is the number that is 1 where `c` holds and 0 elsewhere.
fn indicated_condition(g: &Graph, e: Expr) -> Option<Expr> {
    let Node::Select(condition, then, otherwise) = g.node(e) else { return None };
    (g.value(then) == Some(1.0) && g.is_zero(otherwise)).then_some(condition)
}

/// A comparison of an indicator with a number, such as `(x > 1) > 0.5`, as a condition with no indicator.
fn without_indicator(g: &Graph, e: Expr) -> Option<Expr> {
    let Node::Binary(op @ (Binary::Less | Binary::LessEqual), a, b) = g.node(e) else { return None };
    let (condition, outcomes) = match (indicated_condition(g, a), indicated_condition(g, b)) {
        (Some(condition), _) => (condition, g.value(b).map(|b| [op.apply(0.0, b), op.apply(1.0, b)])?),
        (_, Some(condition)) => (condition, g.value(a).map(|a| [op.apply(a, 0.0), op.apply(a, 1.0)])?),
        _ => return None,
    };
    Some(match outcomes {
        [0.0, 1.0] => condition,
        [1.0, 0.0] => g.not(condition),
        [always, _] => g.number(always),
    })
}

impl Problem {
    /// The formula of the measure at this position, if it is made from other columns.
    pub fn column_formula(&self, measure: usize) -> Option<&ColumnFormula> {
        let formulas = &self.postprocessing.column_formulas;
        formulas.get(*self.postprocessing.formula_positions.get(&measure)?).map(|(_, formula)| formula)
    }

    /// Has the host fill in a measure. The formula may use only measures that have been given theirs before.
    pub fn set_column_formula(&mut self, measure: usize, formula: ColumnFormula) {
        let post = &mut self.postprocessing;
        post.formula_positions.insert(measure, post.column_formulas.len());
        post.column_formulas.push((measure, formula));
    }

    /// The measures that are made from this one, in the order in which they are evaluated.
    pub fn measures_made_from(&self, measure: usize) -> Vec<usize> {
        let mut made = Vec::new();
        for (k, formula) in &self.postprocessing.column_formulas {
            let is_changed = |&(column, _): &(Column, Expr)| matches!(column, Column::Measure(used) if used == measure || made.contains(&used));
            if formula.columns.iter().any(is_changed) {
                made.push(*k);
            }
        }
        made
    }

    /// A measure, and then those that are made from it.
    pub fn measures_with_those_made_from(&self, measure: usize) -> Vec<usize> {
        [vec![measure], self.measures_made_from(measure)].concat()
    }

    /// Evaluates the measures that are made from this one again, once it has other values.
    pub fn renew_formulas_of(&self, measure: usize, inputs: &Inputs, ends: &mut Ends) {
        for k in self.measures_made_from(measure) {
            let formula = self.column_formula(k).expect("it is made from a column");
            ends.measures[k] = self.evaluate_formula(formula, inputs, ends);
        }
    }

    /// What a plain measure stands for: its formula, or its expression of the end state.
    pub(super) fn definition(&self, measure: usize) -> Option<ColumnFormula> {
        let Measure { reduction, expr, .. } = self.measures[measure];
        match self.column_formula(measure) {
            Some(formula) => Some(formula.clone()),
            None => (reduction == Reduction::End).then(|| ColumnFormula { expr, columns: Vec::new() }),
        }
    }

    /// Whether a measure is a condition, and so 1 or 0.
    pub fn is_condition(&self, measure: usize) -> bool {
        self.definition(measure)
            .is_some_and(|formula| indicated_condition(&self.graph, formula.expr).is_some())
    }

    /// The same formula, with each measure that is a condition replaced by its own comparisons, to any depth.
    pub fn with_conditions_written_out(&self, formula: &ColumnFormula) -> ColumnFormula {
        let g = &*self.graph;
        let mut columns = formula.columns.clone();
        let mut listed: ExprSet = columns.iter().map(|&(_, symbol)| symbol).collect();
        let mut definitions = ExprMap::default();
        let mut next = 0;
        while let Some(&(column, symbol)) = columns.get(next) {
            next += 1;
            if let Column::Measure(k) = column
                && self.is_condition(k)
                && let Some(definition) = self.definition(k)
            {
                definitions.insert(symbol, definition.expr);
                columns.extend(definition.columns.into_iter().filter(|&(_, symbol)| listed.insert(symbol)));
            }
        }
        let mut expr = formula.expr;
        while g.symbols_in(&[expr]).iter().any(|symbol| definitions.contains_key(symbol)) {
            expr = g.substitute(expr, &definitions);
        }
        let expr = self.fold(expr);
        let mut rebuilt = ExprMap::default();
        for (e, node) in g.reachable(&[expr]) {
            let plain = if node.operands().next().is_some() { g.rebuild(node, |a| rebuilt[&a]) } else { e };
            rebuilt.insert(e, without_indicator(g, plain).unwrap_or(plain));
        }
        ColumnFormula { expr: rebuilt[&expr], columns }
    }

    /// The symbols of the time, the state and the inputs that a formula holds, and then those of its columns.
    pub fn operands(&self, formula: &ColumnFormula) -> Vec<(Column, Expr)> {
        let used: ExprSet = self.graph.symbols_in(&[formula.expr]).into_iter().collect();
        let mut operands = self.plain_operands();
        operands.retain(|(_, symbol)| used.contains(symbol));
        operands.extend(&formula.columns);
        operands
    }

    /// The columns of the time, the state and the inputs, each with its symbol.
    pub(super) fn plain_operands(&self) -> Vec<(Column, Expr)> {
        let mut operands = vec![(Column::Time, self.ode.time())];
        operands.extend((0..).map(Column::State).zip(self.ode.components()));
        operands.extend((0..).map(Column::Input).zip(self.ensemble.symbols()));
        operands
    }

    /// A formula's value for each trajectory: NaN where an operand is empty, even one in a branch that is not taken.
    pub fn evaluate_formula(&self, formula: &ColumnFormula, inputs: &Inputs, ends: &Ends) -> Vec<f64> {
        let operands = self.operands(formula);
        let symbols: Vec<Expr> = operands.iter().map(|&(_, symbol)| symbol).collect();
        let columns: Vec<&[f64]> = operands.iter().map(|(column, _)| column.values(inputs, ends)).collect();
        let mut evaluator = Evaluator::new(&self.graph, &symbols, &[self.fold(formula.expr)]);
        let mut point = vec![0.0; columns.len()];
        let mut results = vec![f64::NAN; inputs.len()];
        for (row, result) in results.iter_mut().enumerate() {
            for (value, column) in point.iter_mut().zip(&columns) {
                *value = column[row];
            }
            if ends.status[row] != Status::Infeasible && point.iter().all(|value| value.is_finite()) {
                evaluator.evaluate(&point);
                if evaluator.output(0).is_finite() {
                    *result = evaluator.output(0);
                }
            }
        }
        results
    }

    /// For each measure, whether it tells of the run rather than of the motion, so that no other run has the same
    /// value: a drift, the error of inverse dynamics, or what is made from those or from the count of steps.
    pub fn diagnostic_measures(&self) -> Vec<bool> {
        let mut flags: Vec<bool> = self.measures.iter().map(|m| m.name == Measure::TARGET_ERROR).collect();
        for &(_, drift) in &self.conserved {
            flags[drift] = true;
        }
        self.inherited(flags, |formula| formula.columns.iter().any(|&(column, _)| column == Column::Steps))
    }

    /// For each measure, whether it is made from columns and can jump as they change smoothly.
    pub fn jumping_measures(&self) -> Vec<bool> {
        let g = &*self.graph;
        let can_jump = |formula: &ColumnFormula| {
            let operands = self.operands(formula).into_iter();
            let results =
                operands.filter(|(column, _)| !matches!(column, Column::Input(_) | Column::Count(_)));
            let changing = g.dependents(&[formula.expr], &results.map(|(_, symbol)| symbol).collect());
            changing.iter().any(|&e| {
                matches!(
                    g.node(e),
                    Node::Binary(Binary::Less | Binary::LessEqual | Binary::Mod | Binary::Atan2, ..)
                        | Node::Unary(Unary::Sign | Unary::Floor, _)
                )
            })
        };
        self.inherited(vec![false; self.measures.len()], can_jump)
    }

    /// Sets the flag of each measure whose formula has a property, or uses a measure whose flag is set.
    fn inherited(&self, mut flags: Vec<bool>, has_property: impl Fn(&ColumnFormula) -> bool) -> Vec<bool> {
        for (measure, formula) in &self.postprocessing.column_formulas {
            let mut columns = formula.columns.iter();
            flags[*measure] = columns.any(|&(column, _)| matches!(column, Column::Measure(k) if flags[k]))
                || has_property(formula);
        }
        flags
    }
}
