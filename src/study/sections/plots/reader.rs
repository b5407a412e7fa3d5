//! What the keys of one panel name: columns, expressions, axes of the grid and events.

use super::Sources;
use super::quantities::Quantities;
use crate::document::{Item, Value};
use crate::error::Result;
use crate::expr::{Expr, normalize};
use crate::hint::Hint;
use crate::problem::{Column, Named, Problem, Statistic};
use crate::report::{CellField, Field, Slice};
use crate::sampling::{Axis, Source};
use crate::study::scope::Scope;

/// What all panels are read with.
#[derive(Clone, Copy)]
pub struct Shared<'a> {
    pub scope: Scope<'a>,
    pub root: &'a Item,
    pub sources: Sources<'a>,
    pub quantities: &'a Quantities<'a>,
}

/// Reads one panel.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub shared: Shared<'a>,
    pub table: &'a Item,
    pub slice: Option<Slice>,
}

/// The numeric column of the results that `item` names.
pub fn column(problem: &Problem, item: &Item) -> Result<Field> {
    let wanted = normalize(item.text()?).replace('\'', "_dot");
    let mut columns = problem.columns();
    columns.retain(|(_, column)| column.is_numeric());
    if let Some(found) = columns.iter().find(|(name, _)| *name == wanted) {
        return Ok(found.clone());
    }
    let known = columns.iter().map(|(name, _)| name);
    let hint = Hint::nearest(&wanted, known.clone()).or_list("there are", known);
    Err(item.error(format!("there is no numeric column `{wanted}`{hint}")))
}

/// A start's axis may be named without its `_start` or, with `carry`, its `_first`.
pub fn is_named(axis: &Axis, name: &str) -> bool {
    let name = name.replace('\'', "_dot");
    ["", "_start", "_first"].iter().any(|suffix| axis.name == format!("{name}{suffix}"))
}

pub fn at_least_one(item: &Item) -> Result<&[Item]> {
    match item.one_or_many() {
        [] => Err(item.expected("at least one")),
        items => Ok(items),
    }
}

impl<'a> Reader<'a> {
    pub fn scope(&self) -> Scope<'a> {
        self.shared.scope
    }

    pub fn problem(&self) -> &'a Problem {
        self.shared.sources.problem
    }

    pub fn required(&self, key: &str) -> Result<&'a Item> {
        self.table.require(key, &format!("{key} = \"...\""))
    }

    /// An expression, labelled with its own text.
    pub fn expression(&self, item: &Item) -> Result<Named> {
        let Value::Text(text) = &item.value else { return Err(item.expected("an expression in quotes")) };
        Ok(Named {
            name: text.split_whitespace().collect::<Vec<_>>().join(" "),
            expr: self.scope().number(item)?,
        })
    }

    pub fn expressions(&self, item: &Item) -> Result<Vec<Named>> {
        at_least_one(item)?.iter().map(|item| self.expression(item)).collect()
    }

    pub fn has_samples(&self) -> bool {
        self.problem().ensemble.draws() > 1
    }

    /// A column, or else a column's name with `_mean`, `_sd` or `_error`.
    pub fn cell_field(&self, item: &Item) -> Result<CellField> {
        let unknown = match column(self.problem(), item) {
            Ok((name, column)) => return Ok(CellField { name, column, statistic: Statistic::Mean }),
            Err(error) => error,
        };
        let name = normalize(item.text()?).replace('\'', "_dot");
        let columns = self.problem().columns();
        for statistic in Statistic::ALL {
            let stem = name.strip_suffix(statistic.suffix());
            let is_meant = |(known, column): &&Field| Some(known.as_str()) == stem && column.is_numeric();
            let Some(&(_, column)) = columns.iter().find(is_meant) else { continue };
            if statistic != Statistic::Mean && !self.has_samples() {
                return Err(
                    item.error(format!("`{name}` is over a cell's samples, so it needs `ensemble.samples`"))
                );
            }
            return Ok(CellField { name, column, statistic });
        }
        Err(unknown)
    }

    /// The symbol for a column, if it is an input, the time or a component of the state.
    pub fn symbol_of(&self, column: Column) -> Option<Expr> {
        let Problem { ode, ensemble, .. } = self.problem();
        match column {
            Column::Input(k) => Some(ensemble.varied[k].symbol),
            Column::State(k) => Some(ode.components()[k]),
            Column::Time => Some(ode.time()),
            _ => None,
        }
    }

    /// The input that varies along an axis of the grid.
    pub fn input_of(&self, axis: usize) -> Named {
        let mut inputs = self.problem().ensemble.varied.iter();
        let input = inputs
            .find(|input| matches!(input.source, Source::Axis(k) if k == axis))
            .expect("an axis is an input");
        Named::new(&input.name, input.symbol)
    }

    /// The positions of the axes along which the panel's trajectories differ.
    pub fn swept_axes(&self) -> Vec<usize> {
        let axes = &self.problem().ensemble.axes;
        (0..axes.len())
            .filter(|&k| axes[k].points() > 1 && self.slice.is_none_or(|slice| slice.axis != k))
            .collect()
    }

    fn longest_axis(&self, item: &Item) -> Result<usize> {
        let longest = self.swept_axes().into_iter().max_by_key(|&k| self.problem().ensemble.axes[k].points());
        longest.ok_or_else(|| item.error("this plot needs a swept input, and there is none"))
    }

    /// The one that `item` names.
    pub fn swept_axis(&self, item: &Item) -> Result<usize> {
        let axes = &self.problem().ensemble.axes;
        let longest = self.longest_axis(item)?;
        let name = item.text()?;
        let found = self.swept_axes().into_iter().find(|&k| is_named(&axes[k], name));
        found.ok_or_else(|| item.expected(&format!("a swept input, such as `{}`", axes[longest].name)))
    }

    /// The axis that `x` names, or else the longest.
    pub fn main_axis(&self) -> Result<usize> {
        self.table.get("x").map_or_else(|| self.longest_axis(self.table), |item| self.swept_axis(item))
    }

    /// A formula in the independent inputs, with the values that are the same throughout the panel as numbers.
    pub fn within_panel(&self, e: Expr) -> Expr {
        let Problem { graph: g, ensemble, .. } = self.problem();
        let mut known = ensemble.unshifted.clone();
        for (k, axis) in ensemble.axes.iter().enumerate() {
            let point = self.slice.filter(|slice| slice.axis == k).map(|slice| slice.point);
            known.extend(
                point
                    .or((axis.points() == 1).then_some(0))
                    .map(|point| (self.input_of(k).expr, g.number(axis.value(point)))),
            );
        }
        g.substitute(ensemble.in_independents(g, &[e])[0], &known)
    }

    /// The event that `event` names, or else the only one that is recorded.
    pub fn recorded_event(&self) -> Result<usize> {
        let events = self.problem().events.iter().enumerate().filter(|(_, event)| event.has_table());
        let choices: Vec<(&str, usize)> = events.map(|(k, event)| (event.name.as_str(), k)).collect();
        match choices[..] {
            [] => Err(self
                .table
                .error("this plot draws recorded hits, so an event needs `record`, as in record = 500")),
            [(_, only)] if self.table.get("event").is_none() => Ok(only),
            [(first, _), ..] => {
                self.table.require("event", &format!("event = \"{first}\""))?.choice(&choices)
            }
        }
    }
}
