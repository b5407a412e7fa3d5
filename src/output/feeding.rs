//! Gives a picture other rows than those of a whole pass: one slice of them, or those of its own reruns.

use super::figure::{Figure, Settled};
use super::{Finding, Findings, Fitted, Picture};
use crate::ensemble::{Chunk, Rerun, Sink, Statistics};
use crate::error::Result;
use crate::problem::{Ends, HitTimes, Rows};
use crate::sampling::{Inputs, Span};

enum Feed {
    /// The rows at this point of a span.
    Slice(Span, u64),
    /// None yet. A device may then keep its rows, and add to the empty statistics.
    Waiting(Rerun, Box<Statistics>),
    /// Those of a stored sample, or of this rerun if that has none.
    Expecting(Rerun),
    All,
}

pub struct Fed<'p> {
    picture: Box<dyn Picture + 'p>,
    feed: Feed,
}

fn selected(Chunk { inputs, ends }: &Chunk, rows: &[usize]) -> Chunk {
    fn of<T: Copy>(column: &[T], rows: &[usize]) -> Vec<T> {
        rows.iter().map_while(|&row| column.get(row).copied()).collect()
    }
    let columns = |all: &[Vec<f64>]| all.iter().map(|column| of(column, rows)).collect();
    let hits = |times: &HitTimes| {
        let mut records = Rows::default();
        for &row in rows {
            records.push_trajectory(times.records.of(row).iter().copied());
        }
        HitTimes {
            count: of(&times.count, rows),
            first: of(&times.first, rows),
            last: of(&times.last, rows),
            records,
        }
    };
    Chunk {
        inputs: Inputs { indices: of(&inputs.indices, rows), columns: columns(&inputs.columns) },
        ends: Ends {
            status: of(&ends.status, rows),
            stopped_by: of(&ends.stopped_by, rows),
            time: of(&ends.time, rows),
            steps: of(&ends.steps, rows),
            rejected: of(&ends.rejected, rows),
            state: columns(&ends.state),
            events: ends.events.iter().map(hits).collect(),
            measures: columns(&ends.measures),
            paths: Rows::default(),
        },
    }
}

impl<'p> Fed<'p> {
    /// The picture gets no paths.
    pub fn by_slice(picture: Box<dyn Picture + 'p>, span: Span, point: u64) -> Self {
        Self { picture, feed: Feed::Slice(span, point) }
    }

    pub fn by_sample(picture: Box<dyn Picture + 'p>, otherwise: Rerun) -> Self {
        Self { picture, feed: Feed::Expecting(otherwise) }
    }

    pub fn by_rerun(picture: Box<dyn Picture + 'p>, first: Rerun) -> Self {
        Self { picture, feed: Feed::Waiting(first, Box::default()) }
    }
}

impl Sink for Fed<'_> {
    fn accept(&mut self, chunk: &Chunk) -> Result<()> {
        match &self.feed {
            Feed::Slice(span, point) => {
                let is_own = |&row: &usize| chunk.inputs.indices[row] / span.stride % span.period == *point;
                let rows: Vec<usize> = (0..chunk.inputs.len()).filter(is_own).collect();
                if rows.is_empty() { Ok(()) } else { self.picture.accept(&selected(chunk, &rows)) }
            }
            Feed::Waiting(..) => Ok(()),
            Feed::Expecting(_) if chunk.inputs.len() == 0 => Ok(()),
            Feed::Expecting(_) | Feed::All => {
                self.feed = Feed::All;
                self.picture.accept(chunk)
            }
        }
    }

    fn statistics(&mut self) -> Option<&mut Statistics> {
        if let Feed::Waiting(_, statistics) = &mut self.feed { Some(statistics) } else { None }
    }

    fn rerun(&mut self) -> Option<Rerun> {
        match std::mem::replace(&mut self.feed, Feed::All) {
            Feed::Waiting(first, _) | Feed::Expecting(first) => Some(first),
            _ => self.picture.rerun(),
        }
    }
}

impl Picture for Fed<'_> {
    fn add_rare(&mut self, when: &str, rows: &Finding) {
        self.picture.add_rare(when, rows);
    }

    fn add_findings(&mut self, findings: &Findings) {
        self.picture.add_findings(findings);
    }

    fn add_fit(&mut self, fitted: &Fitted) {
        self.picture.add_fit(fitted);
    }

    fn share_range(&mut self, range: &mut Option<(f64, f64)>) {
        self.picture.share_range(range);
    }

    fn draw(&mut self) -> Figure {
        self.picture.draw()
    }

    fn film(&mut self, finish: &dyn Fn(Figure) -> Settled) -> Vec<u8> {
        self.picture.film(finish)
    }
}
