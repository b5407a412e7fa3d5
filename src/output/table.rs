//! The tables of a run as columns of cells, and the sink that writes one to a file.

use std::ops::Range;

use crate::ensemble::{Chunk, Sink};
use crate::error::Result;
use crate::formats::{Cells, PendingFile, TableFormat, Writer};
use crate::problem::{Column, Problem, Rows, Status};

/// Saved and recorded rows are written in blocks of about this many.
const BLOCK: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq)]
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
        [Self::Ends].into_iter().chain(recorded).chain(problem.save_every.map(|_| Self::Paths)).collect()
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

    fn rows(self, chunk: &Chunk) -> &Rows {
        if let Self::Hits(k) = self { &chunk.ends.events[k].records } else { &chunk.ends.paths }
    }

    /// For some of a chunk's trajectories.
    pub fn cells<'c>(
        self,
        problem: &Problem,
        chunk @ Chunk { inputs, ends }: &'c Chunk,
        some: Range<usize>,
    ) -> Vec<Cells<'c>> {
        let (ensemble, indices) = (&problem.ensemble, &inputs.indices[some.clone()]);
        let cells = |(_, column): (String, Column)| match column {
            Column::Index => Cells::Whole(indices.iter().map(|&index| index as i64).collect()),
            Column::Sample => Cells::Whole(ensemble.span_of_samples().map(indices, |sample| sample as i64)),
            Column::Status => Cells::Label(
                ends.status[some.clone()]
                    .iter()
                    .map(|&status| status as u32 - Status::ENDS[0] as u32)
                    .collect(),
                Status::ENDS.map(|status| status.name().to_owned()).into(),
            ),
            Column::StoppedBy => Cells::Label(
                ends.stopped_by[some.clone()].iter().map(|event| event.map_or(0, |k| k + 1)).collect(),
                [String::new()]
                    .into_iter()
                    .chain(problem.events.iter().map(|event| event.name.clone()))
                    .collect(),
            ),
            Column::Steps | Column::Count(_) => Cells::Whole(
                column.values(inputs, ends)[some.clone()].iter().map(|&count| count as i64).collect(),
            ),
            _ => Cells::real(&column.values(inputs, ends)[some.clone()]),
        };
        let named = match self {
            Self::Ends => return problem.columns().into_iter().map(cells).collect(),
            Self::Paths => &problem.path_columns,
            Self::Hits(k) => &problem.events[k].columns,
        };
        let (mut evaluator, mut owners, mut hits) = (problem.row_evaluator(named), Vec::new(), Vec::new());
        let mut reals = vec![Vec::new(); 1 + problem.row_components() + named.len()];
        for trajectory in some {
            let given = inputs.row(trajectory);
            for (row, hit) in self.rows(chunk).of(trajectory).chunks(1 + ends.state.len()).zip(1..) {
                if !named.is_empty() {
                    evaluator.evaluate(&[row, &given].concat());
                }
                let values = row[..reals.len() - named.len()].iter().copied().chain(evaluator.outputs());
                reals.iter_mut().zip(values).for_each(|(column, value)| column.push(value));
                owners.push(trajectory);
                hits.push(hit);
            }
        }
        let whole = |of: &dyn Fn(u64) -> u64| {
            Cells::Whole(owners.iter().map(|&row| of(inputs.indices[row]) as i64).collect())
        };
        let mut cells = vec![whole(&|index| index)];
        cells.extend(ensemble.samples.map(|_| whole(&|index| ensemble.sample(index))));
        cells.extend(
            inputs.columns[..ensemble.shown().len()]
                .iter()
                .map(|column| Cells::real(owners.iter().map(|&row| column[row]).collect::<Vec<_>>())),
        );
        cells.extend((self != Self::Paths).then_some(Cells::Whole(hits)));
        cells.into_iter().chain(reals.into_iter().map(Cells::real)).collect()
    }
}

pub struct TableSink<'p> {
    problem: &'p Problem,
    table: Table,
    pub writer: Box<dyn Writer>,
}

impl<'p> TableSink<'p> {
    pub fn new(problem: &'p Problem, table: Table, format: TableFormat, file: PendingFile) -> Result<Self> {
        let empty = Chunk::empty(problem);
        let writer = format.writer(file, &table.header(problem), &table.cells(problem, &empty, 0..0))?;
        Ok(Self { problem, table, writer })
    }
}

impl Sink for TableSink<'_> {
    fn accept(&mut self, chunk: &Chunk) -> Result<()> {
        let (mut first, mut numbers) = (0, 0);
        for end in 1..=chunk.inputs.len() {
            numbers += if self.table == Table::Ends { 1 } else { self.table.rows(chunk).of(end - 1).len() };
            if end == chunk.inputs.len() || numbers >= BLOCK * (1 + chunk.ends.state.len()) {
                self.writer.write(&self.table.cells(self.problem, chunk, first..end))?;
                (first, numbers) = (end, 0);
            }
        }
        Ok(())
    }
}
