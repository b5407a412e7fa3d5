//! The columns of the table that has a row for each cell.

use super::{Column, Problem};
use crate::expr::Expr;
use crate::sampling::Source;

/// What is made of a column's values over a cell's samples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    Mean,
    Sd,
    /// Of the mean.
    Error,
}

impl Statistic {
    pub const ALL: [Self; 3] = [Self::Mean, Self::Sd, Self::Error];

    /// What follows the column's name.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Mean => "_mean",
            Self::Sd => "_sd",
            Self::Error => "_error",
        }
    }
}

pub struct CellColumns {
    /// The name and the position of each input that all samples of a cell share.
    pub swept: Vec<(String, usize)>,
    /// The other numeric columns.
    pub averaged: Vec<(String, Column)>,
}

impl CellColumns {
    /// `results` are columns of the result table.
    pub fn new(problem: &Problem, results: Vec<(String, Column)>) -> Self {
        let varied = &problem.ensemble.varied;
        let drawn = varied.iter().filter(|input| matches!(input.source, Source::Draw(_)));
        let drawn: Vec<Expr> = drawn.map(|input| input.symbol).collect();
        let is_swept = |k: usize| match varied[k].source {
            Source::Draw(_) | Source::Carried { .. } => false,
            Source::Derived(e) => !problem.graph.depends_on(&[e], &drawn),
            _ => true,
        };
        let mut columns = Self { swept: Vec::new(), averaged: Vec::new() };
        for (name, column) in results {
            match column {
                Column::Input(k) if is_swept(k) => columns.swept.push((name, k)),
                _ if column.is_numeric() => columns.averaged.push((name, column)),
                _ => {}
            }
        }
        columns
    }

    pub fn header(&self) -> Vec<String> {
        let mut names: Vec<String> = self.swept.iter().map(|(name, _)| name.clone()).collect();
        names.extend(["count".to_owned(), "failed".to_owned()]);
        for (name, _) in &self.averaged {
            names.extend(Statistic::ALL.map(|statistic| format!("{name}{}", statistic.suffix())));
        }
        names
    }
}
