//! Tables as CSV, with numbers that read back exactly. Names are identifiers, so nothing needs quoting.

use super::PendingFile;
use crate::ensemble::{Chunk, Sink};
use crate::error::Result;
use crate::expr::Evaluator;
use crate::problem::{Column, Problem};
use crate::sampling::Ensemble;

/// Text is written out whenever this much has gathered.
const BUFFER: usize = 1 << 20;

struct Writer {
    file: PendingFile,
    text: Vec<u8>,
}

impl Writer {
    fn new(mut file: PendingFile, header: &[String]) -> Result<Self> {
        file.write((header.join(",") + "\n").as_bytes())?;
        Ok(Self { file, text: Vec::new() })
    }

    fn word(&mut self, word: &str) {
        self.text.extend_from_slice(word.as_bytes());
        self.text.push(b',');
    }

    fn whole(&mut self, number: u64) {
        self.word(itoa::Buffer::new().format(number));
    }

    fn number(&mut self, number: f64) {
        if number.is_finite() { self.word(ryu::Buffer::new().format_finite(number)) } else { self.word("") }
    }

    fn end_row(&mut self) -> Result<()> {
        self.text.pop();
        self.text.push(b'\n');
        if self.text.len() >= BUFFER { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let outcome = self.file.write(&self.text);
        self.text.clear();
        outcome
    }
}

/// A row for each trajectory.
pub struct EndsCsv<'p> {
    problem: &'p Problem,
    columns: Vec<Column>,
    writer: Writer,
}

impl<'p> EndsCsv<'p> {
    pub fn new(problem: &'p Problem, file: PendingFile) -> Result<Self> {
        let (names, columns): (Vec<_>, _) = problem.columns().into_iter().unzip();
        Ok(Self { problem, columns, writer: Writer::new(file, &names)? })
    }

    pub fn finish(self) -> PendingFile {
        self.writer.file
    }
}

impl Sink for EndsCsv<'_> {
    fn accept(&mut self, Chunk { inputs, ends }: &Chunk) -> Result<()> {
        let writer = &mut self.writer;
        for row in 0..inputs.len() {
            for column in &self.columns {
                match column {
                    Column::Index => writer.whole(inputs.indices[row]),
                    Column::Sample => writer.whole(self.problem.ensemble.sample(inputs.indices[row])),
                    Column::Status => writer.word(ends.status[row].name()),
                    Column::StoppedBy => writer
                        .word(ends.stopped_by[row].map_or("", |k| &self.problem.events[k as usize].name)),
                    Column::Steps | Column::Count(_) => writer.whole(column.values(inputs, ends)[row] as u64),
                    _ => writer.number(column.values(inputs, ends)[row]),
                }
            }
            writer.end_row()?;
        }
        writer.flush()
    }
}

/// A row for each recorded hit of an event, or else for each saved point of the paths.
pub struct RowsCsv {
    event: Option<usize>,
    own: usize,
    ensemble: Ensemble,
    columns: Evaluator,
    writer: Writer,
}

impl RowsCsv {
    pub fn new(problem: &Problem, event: Option<usize>, file: PendingFile) -> Result<Self> {
        let recorded = event.map(|k| &problem.events[k]);
        let columns = problem.row_evaluator(recorded.map_or(&problem.path_columns, |event| &event.columns));
        let (own, ensemble) = (problem.companions.own, problem.ensemble.clone());
        Ok(Self { event, own, ensemble, columns, writer: Writer::new(file, &problem.row_columns(recorded))? })
    }

    pub fn finish(self) -> PendingFile {
        self.writer.file
    }
}

impl Sink for RowsCsv {
    fn accept(&mut self, Chunk { inputs, ends }: &Chunk) -> Result<()> {
        let (rows, writer) = (self.event.map_or(&ends.paths, |k| &ends.events[k].records), &mut self.writer);
        for trajectory in 0..inputs.len() {
            let given = inputs.row(trajectory);
            for (row, hit) in rows.of(trajectory).chunks(1 + ends.state.len()).zip(1..) {
                writer.whole(inputs.indices[trajectory]);
                self.ensemble
                    .samples
                    .inspect(|_| writer.whole(self.ensemble.sample(inputs.indices[trajectory])));
                given[..self.ensemble.shown().len()].iter().for_each(|&value| writer.number(value));
                self.event.inspect(|_| writer.whole(hit));
                self.columns.evaluate(&[row, &given].concat());
                row[..=self.own]
                    .iter()
                    .copied()
                    .chain(self.columns.outputs())
                    .for_each(|value| writer.number(value));
                writer.end_row()?;
            }
        }
        writer.flush()
    }
}
