//! One more expression on the saved or recorded rows of a study that has been run.

use super::Study;
use super::sections::table::Tabled;
use super::stages::{self, Declarations, Dynamics, Inputs, Observers};
use crate::document::{Files, Item, Literal};
use crate::error::Result;
use crate::expr::{Expr, ExprMap, with_large_stack};
use crate::problem::Problem;

impl Study {
    /// Reads `text` as a column of the saved paths, or of this event's hits. Names resolve only while a study is being
    /// read, so it is read again: the expression is in the graph of the problem that is returned, whose rows are laid
    /// out as this study's.
    pub fn row_expression(&self, text: &str, event: Option<&str>) -> Result<(Problem, Expr)> {
        let item = self.root.argument("expression", &Literal::Text(text.to_owned()))?;
        let root = Item::clone(&self.tabled_root);
        let tabled = Tabled { root, columns: self.table.clone(), warnings: Vec::new() };
        let mut files = Files { contents: self.recipe.files.clone(), ..Files::default() };
        with_large_stack(|| {
            let declarations = Declarations::again(&self.root, tabled, &mut files)?;
            let mut declarations = stages::with_delay(declarations, &mut files)?;
            declarations.precision = Some(self.problem.solver.precision);
            let inputs = Inputs::read(&declarations, &mut files)?;
            let dynamics = Dynamics::read(&inputs)?;
            let observers = Observers::read(&dynamics)?;
            let expr = read(&observers, &item, event)?;
            Ok((observers.problem, expr))
        })
    }
}

fn read(observers: &Observers, item: &Item, event: Option<&str>) -> Result<Expr> {
    let scope = observers.scope().with_hit_counts();
    let g = scope.graph;
    let mut expr = scope.number(item)?;
    let components = observers.problem.ode.components();
    for (name, count) in scope.symbols.hit_counts() {
        if g.depends_on(&[expr], &[count]) && !components.contains(&count) {
            return Err(item.error(format!(
                "the run did not keep `{name}_count` along the way: use it in `output.columns`, and run again"
            )));
        }
        if event == Some(name.as_str()) {
            // A hit's row holds the count from before it, and the event's own `columns` count that hit too.
            expr = g.substitute(expr, &ExprMap::from_iter([(count, g.add(count, g.number(1.0)))]));
        }
    }
    Ok(expr)
}
