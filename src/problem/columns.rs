//! The columns of the result table.

use super::{Ends, Event, Named, Problem};
use crate::expr::Evaluator;
use crate::sampling::Inputs;

/// The numbers are positions in the problem's lists.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Column {
    Index,
    Sample,
    Input(usize),
    Status,
    Time,
    Steps,
    State(usize),
    StoppedBy,
    Count(usize),
    FirstHit(usize),
    LastHit(usize),
    Measure(usize),
}

impl Column {
    /// Whether it holds a quantity, rather than a label.
    pub fn is_numeric(self) -> bool {
        !matches!(self, Column::Index | Column::Sample | Column::Status | Column::StoppedBy)
    }

    /// Empty unless the column is numeric.
    pub fn values<'a>(self, inputs: &'a Inputs, ends: &'a Ends) -> &'a [f64] {
        match self {
            Column::Index | Column::Sample | Column::Status | Column::StoppedBy => &[],
            Column::Input(k) => &inputs.columns[k],
            Column::Time => &ends.time,
            Column::Steps => &ends.steps,
            Column::State(k) => &ends.state[k],
            Column::Count(k) => &ends.events[k].count,
            Column::FirstHit(k) => &ends.events[k].first,
            Column::LastHit(k) => &ends.events[k].last,
            Column::Measure(k) => &ends.measures[k],
        }
    }
}

impl Problem {
    pub fn columns(&self) -> Vec<(String, Column)> {
        let plain = |name: &str, column| (name.to_owned(), column);
        let mut columns = vec![plain("index", Column::Index)];
        columns.extend(self.ensemble.samples.map(|_| plain("sample", Column::Sample)));
        let varied = self.ensemble.shown().iter().enumerate();
        columns.extend(varied.map(|(k, input)| plain(&input.name, Column::Input(k))));
        columns.extend([
            plain("status", Column::Status),
            plain("t", Column::Time),
            plain("steps", Column::Steps),
        ]);
        columns
            .extend(self.state_names().into_iter().take(self.companions.own).zip((0..).map(Column::State)));
        let stated = || self.events.iter().enumerate().filter(|(_, event)| !event.is_built_in);
        if stated().next().is_some() {
            columns.push(plain("stopped_by", Column::StoppedBy));
        }
        for (k, event) in stated() {
            let parts = [
                ("count", Column::Count(k)),
                ("time", Column::FirstHit(k)),
                ("last_time", Column::LastHit(k)),
            ];
            columns.extend(parts.map(|(suffix, column)| (format!("{}_{suffix}", event.name), column)));
        }
        columns.extend(
            self.measures
                .iter()
                .enumerate()
                .filter(|(_, m)| m.is_shown)
                .map(|(k, m)| plain(&m.name, Column::Measure(k))),
        );
        columns
    }

    /// The columns of an event's recorded hits, or else of the saved paths.
    pub fn row_columns(&self, event: Option<&Event>) -> Vec<String> {
        let mut names = vec!["index".to_owned()];
        names.extend(self.ensemble.samples.map(|_| "sample".to_owned()));
        names.extend(self.ensemble.shown().iter().map(|input| input.name.clone()));
        names.extend(event.map(|_| "hit".to_owned()));
        names.push("t".to_owned());
        names.extend(self.state_names().into_iter().take(self.companions.own));
        names.extend(
            event.map_or(&self.path_columns, |event| &event.columns).iter().map(|column| column.name.clone()),
        );
        names
    }

    /// Evaluates expressions at a saved row (the time and the state) followed by the inputs.
    pub fn row_evaluator<'n>(&self, named: impl IntoIterator<Item = &'n Named>) -> Evaluator {
        let state = &self.system.state;
        let symbols = [vec![state.time], state.components(), self.ensemble.symbols()].concat();
        let outputs: Vec<_> = named.into_iter().map(|named| self.fold(named.expr)).collect();
        Evaluator::new(&self.graph, &symbols, &outputs)
    }
}
