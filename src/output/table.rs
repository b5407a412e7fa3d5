//! The tables of a run as columns of cells, and the sink that writes one to a file.

use std::ops::Range;

use super::ColumnFilter;
use crate::ensemble::{Chunk, Sink};
use crate::error::Result;
use crate::expr::Expr;
use crate::formats::{Cells, PendingFile, TableFormat, Writer};
use crate::problem::{Column, Named, Problem, Rows, Status};

/// Saved and recorded rows are written in blocks of about this many.
const BLOCK: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Table {
    /// A row for each trajectory.
    Ends,
    Paths,
    /// The recorded hits of an event.
    Hits(usize),
}

impl Table {
    pub fn all(problem: &Problem) -> Vec<Self> {
        let recorded = (0..problem.events.len()).filter(|&k| problem.events[k].record > 0).map(Self::Hits);
        [Self::Ends].into_iter().chain(recorded).chain(problem.saving.as_ref().map(|_| Self::Paths)).collect()
    }

    /// What tells its file from that of the ends.
    pub fn name(self, problem: &Problem) -> Option<&str> {
        match self {
            Self::Ends => None,
            Self::Paths => Some("paths"),
            Self::Hits(k) => Some(&problem.events[k].name),
        }
    }

    pub fn header(self, problem: &Problem) -> Vec<String> {
        match self {
            Self::Ends => problem.columns().into_iter().map(|(name, _)| name).collect(),
            Self::Paths => problem.row_columns(None),
            Self::Hits(k) => problem.row_columns(Some(&problem.events[k])),
        }
    }

    pub fn rows(self, chunk: &Chunk) -> &Rows {
        if let Self::Hits(k) = self { &chunk.ends.events[k].records } else { &chunk.ends.paths }
    }

    /// An expression's value at each saved or recorded row of a chunk.
    pub fn evaluate(self, problem: &Problem, chunk: &Chunk, expr: Expr) -> Vec<f64> {
        let mut evaluator = problem.row_evaluator([&Named::new("", expr)]);
        let width = 1 + chunk.ends.state.len();
        let mut values = Vec::with_capacity(self.rows(chunk).values.len() / width);
        for trajectory in 0..chunk.inputs.len() {
            let mut point = [vec![0.0; width], chunk.inputs.row(trajectory)].concat();
            for row in self.rows(chunk).of(trajectory).chunks(width) {
                point[..width].copy_from_slice(row);
                evaluator.evaluate(&point);
                values.push(evaluator.output(0));
            }
        }
        values
    }

    /// The columns of [`Self::header`], for some of a chunk's trajectories.
    pub fn cells<'c>(self, problem: &Problem, chunk: &'c Chunk, some: Range<usize>) -> Vec<Cells<'c>> {
        match self {
            Self::Ends => {
                let columns = problem.columns().into_iter();
                columns.map(|(_, column)| result_cells(problem, chunk, column, some.clone())).collect()
            }
            Self::Paths => self.row_cells(problem, chunk, &problem.path_columns, some),
            Self::Hits(k) => self.row_cells(problem, chunk, &problem.events[k].columns, some),
        }
    }

    /// For saved paths or recorded hits. `derived` are the columns that are worked out from each row.
    fn row_cells(
        self,
        problem: &Problem,
        chunk: &Chunk,
        derived: &[Named],
        some: Range<usize>,
    ) -> Vec<Cells<'static>> {
        let Chunk { inputs, ends } = chunk;
        let ensemble = &problem.ensemble;
        let mut evaluator = problem.row_evaluator(derived);
        let time_and_state = 1 + problem.row_components();
        let mut numbers = vec![Vec::new(); time_and_state + derived.len()];
        // For each row, its trajectory's position in the chunk, and its own number from 1.
        let mut owners = Vec::new();
        let mut ordinals = Vec::new();
        for trajectory in some {
            let given = inputs.row(trajectory);
            for (row, ordinal) in self.rows(chunk).of(trajectory).chunks(1 + ends.state.len()).zip(1..) {
                if !derived.is_empty() {
                    evaluator.evaluate(&[row, &given].concat());
                }
                let values = row[..time_and_state].iter().copied().chain(evaluator.outputs());
                for (column, value) in numbers.iter_mut().zip(values) {
                    column.push(value);
                }
                owners.push(trajectory);
                ordinals.push(ordinal);
            }
        }
        let indices = || owners.iter().map(|&owner| inputs.indices[owner]);
        let mut cells = vec![Cells::Whole(indices().map(|index| index as i64).collect())];
        if ensemble.samples.is_some() {
            cells.push(Cells::Whole(indices().map(|index| ensemble.sample(index) as i64).collect()));
        }
        for input in &inputs.columns[..ensemble.shown().len()] {
            cells.push(Cells::real(owners.iter().map(|&owner| input[owner]).collect::<Vec<_>>()));
        }
        if self != Self::Paths {
            cells.push(Cells::Whole(ordinals));
        }
        cells.extend(numbers.into_iter().map(Cells::real));
        cells
    }
}

/// The words of `status`, in the order of [`Status::ENDS`].
pub fn status_words() -> Vec<String> {
    Status::ENDS.map(|status| status.name().to_owned()).into()
}

/// The words of `stopped_by`: an empty one, and then each event's name.
pub fn stopper_words(problem: &Problem) -> Vec<String> {
    let mut words = vec![String::new()];
    words.extend(problem.events.iter().map(|event| event.name.clone()));
    words
}

/// One column of the result table.
fn result_cells<'c>(problem: &Problem, chunk: &'c Chunk, column: Column, some: Range<usize>) -> Cells<'c> {
    let Chunk { inputs, ends } = chunk;
    let indices = &inputs.indices[some.clone()];
    match column {
        Column::Index => Cells::Whole(indices.iter().map(|&index| index as i64).collect()),
        Column::Sample => Cells::Whole(problem.ensemble.samples_of(indices, |sample| sample as i64)),
        Column::Status => {
            let codes = ends.status[some].iter().map(|&status| status as u32 - Status::ENDS[0] as u32);
            Cells::Label(codes.collect(), status_words())
        }
        Column::StoppedBy => {
            let codes = ends.stopped_by[some].iter().map(|event| event.map_or(0, |k| k + 1));
            Cells::Label(codes.collect(), stopper_words(problem))
        }
        Column::Steps | Column::Count(_) => {
            Cells::Whole(column.values(inputs, ends)[some].iter().map(|&count| count as i64).collect())
        }
        _ => Cells::real(&column.values(inputs, ends)[some]),
    }
}

pub struct TableSink<'p> {
    problem: &'p Problem,
    columns: &'p ColumnFilter,
    table: Table,
    writer: Box<dyn Writer>,
}

impl<'p> TableSink<'p> {
    pub fn new(
        problem: &'p Problem,
        columns: &'p ColumnFilter,
        table: Table,
        format: TableFormat,
        file: PendingFile,
    ) -> Result<Self> {
        let header = columns.apply(problem, table, table.header(problem));
        let empty = Chunk::empty(problem);
        let kinds = columns.apply(problem, table, table.cells(problem, &empty, 0..0));
        Ok(Self { problem, columns, table, writer: format.writer(file, &header, &kinds)? })
    }

    /// `about` is JSON that says what made the table. Returns the file, ready to be published.
    pub fn finish(self, about: &str) -> Result<PendingFile> {
        self.writer.finish(about)
    }
}

impl Sink for TableSink<'_> {
    fn accept(&mut self, chunk: &Chunk) -> Result<()> {
        let block_numbers = BLOCK * (1 + chunk.ends.state.len());
        let mut first = 0;
        let mut numbers = 0;
        for end in 1..=chunk.inputs.len() {
            numbers += if self.table == Table::Ends { 1 } else { self.table.rows(chunk).of(end - 1).len() };
            if end == chunk.inputs.len() || numbers >= block_numbers {
                let cells = self.table.cells(self.problem, chunk, first..end);
                self.writer.write(&self.columns.apply(self.problem, self.table, cells))?;
                first = end;
                numbers = 0;
            }
        }
        Ok(())
    }
}
