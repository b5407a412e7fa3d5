//! Which of a problem's tables and columns a source has. A run folder from another version may lack some.

use super::Table;
use crate::problem::{Column, Problem};

/// By default it lets everything through. What it holds back enters no table, statistic or plot.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct ColumnFilter {
    omitted_tables: Vec<Table>,
    omitted_columns: Vec<(Table, String)>,
}

impl ColumnFilter {
    pub fn omit_table(&mut self, table: Table) {
        self.omitted_tables.push(table);
    }

    pub fn omit_column(&mut self, table: Table, name: String) {
        self.omitted_columns.push((table, name));
    }

    pub fn omits_nothing(&self) -> bool {
        self.omitted_tables.is_empty() && self.omitted_columns.is_empty()
    }

    pub fn has_table(&self, table: Table) -> bool {
        !self.omitted_tables.contains(&table)
    }

    pub fn has_column(&self, table: Table, name: &str) -> bool {
        !self.omitted_columns.iter().any(|(of_table, omitted)| *of_table == table && omitted == name)
    }

    /// The tables of the results. A run folder also has the hits of hidden events.
    pub fn tables(&self, problem: &Problem) -> Vec<Table> {
        let is_hidden = |table| matches!(table, Table::Hits(k) if !problem.events[k].has_table());
        Table::all(problem).into_iter().filter(|&table| self.has_table(table) && !is_hidden(table)).collect()
    }

    /// The columns of the result table.
    pub fn results(&self, problem: &Problem) -> Vec<(String, Column)> {
        problem.columns().into_iter().filter(|(name, _)| self.has_column(Table::Ends, name)).collect()
    }

    /// `items` has one for each column in the table's header. Returns those of the columns that are let through.
    pub fn apply<T>(&self, problem: &Problem, table: Table, items: Vec<T>) -> Vec<T> {
        if self.omitted_columns.is_empty() {
            return items;
        }
        let named = table.header(problem).into_iter().zip(items);
        named.filter(|(name, _)| self.has_column(table, name)).map(|(_, item)| item).collect()
    }
}
