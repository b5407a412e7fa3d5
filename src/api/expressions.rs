//! Expressions on a solution's saved paths and recorded hits.

use super::Solution;
use crate::error::Result;
use crate::output;

impl Solution {
    /// An expression's value at each row of [`paths`](Self::paths), in f64. It may hold all that an entry of
    /// `output.columns` may, but for a count of hits that the study itself does not use.
    ///
    /// ```
    /// use lagrangia::{Options, Study};
    ///
    /// let spring = Study::builder().coordinates(["x"]).lagrangian("x'^2/2 - 2*x^2").initial("x", 1).until(3);
    /// let solution = spring.set("output.save_every", 1).build()?.run(&Options::default())?;
    /// let energies = solution.evaluate_on_paths("energy()")?;
    /// assert!(energies.len() == 4 && energies.iter().all(|energy| (energy - 2.0).abs() < 1e-3));
    /// # Ok::<(), lagrangia::Error>(())
    /// ```
    pub fn evaluate_on_paths(&self, expression: &str) -> Result<Vec<f64>> {
        self.paths()?;
        let (problem, expr) = self.run.plan.study.row_expression(expression, None)?;
        Ok(output::Table::Paths.evaluate(&problem, &self.run.rows, expr))
    }

    /// The same at each row of an event's [`hits`](Self::hits).
    pub fn evaluate_on_hits(&self, event: &str, expression: &str) -> Result<Vec<f64>> {
        self.hits(event)?;
        let (problem, expr) = self.run.plan.study.row_expression(expression, Some(event))?;
        let position = problem.events.iter().position(|known| known.name == event);
        let table = output::Table::Hits(position.expect("the event has a table of hits"));
        Ok(table.evaluate(&problem, &self.run.rows, expr))
    }
}
