//! Chunks go in; tables and pictures come out, each file whole or not at all.

mod attractor_map;
mod band;
mod brief;
mod cells;
mod chart;
mod contours;
mod convergence;
mod curve;
mod drawing;
mod feeding;
mod figure;
mod filter;
mod finding;
mod fit;
mod histogram;
mod iterates;
mod layers;
mod map;
mod mechanism;
mod notation;
mod overlay;
mod paths;
mod periodogram;
mod points;
mod rare;
mod replay;
mod resolution;
mod sample;
mod sobol;
mod space;
mod spectrum;
mod swarm;
mod table;

pub use cells::{CellSink, CellTable};
pub use drawing::{Drawing, why_undrawable};
pub use figure::{Cell, Format, MapLegend, PlotData, Settled};
pub use filter::ColumnFilter;
pub use finding::{Finding, Findings};
pub use fit::{Fitted, fit_tables};
pub use mechanism::MechanismSink;
pub use rare::rare_rows;
pub use replay::{Path, ReplaySink};
pub use sample::Sample;
pub use table::{Table, TableSink, status_words, stopper_words};

use std::sync::Arc;

use crate::ensemble::{Sink, Statistics};
use crate::problem::{Column, Status};
use figure::{Dimension, Figure, Line, Panel, Spacing, counted};

/// Hears a map's lines in their order, with exact values: whether they are columns from the left, or else rows from the
/// bottom; and the cells of one.
pub type LineListener = Arc<dyn Fn(bool, &[Cell]) + Send + Sync>;

/// A sink that draws what it has gathered.
pub trait Picture: Sink {
    /// Hears, before it is drawn, which trajectories met a rare condition.
    fn add_rare(&mut self, _when: &str, _rows: &Finding) {}

    /// Hears, before it is drawn, what the run's other searches found.
    fn add_findings(&mut self, _findings: &Findings) {}

    /// Hears, before it is drawn, what the run's fit found.
    fn add_fit(&mut self, _fitted: &Fitted) {}

    /// Takes a listener before its first rows, if it is a map.
    fn tell_lines(&mut self, _listener: LineListener) {}

    /// Widens both `range` and that of its own bins to hold the two, if it has bins.
    fn share_range(&mut self, _range: &mut Option<(f64, f64)>) {}

    fn draw(&mut self) -> Figure;

    /// A GIF, of one frame unless the picture moves. `finish` makes a figure ready to be drawn.
    fn film(&mut self, finish: &dyn Fn(Figure) -> Settled) -> Vec<u8> {
        let still = self.draw();
        figure::film(1, |_| finish(still.clone()))
    }
}

/// Labelled curves on two logarithmic scales.
pub fn log_curves(
    title: &str,
    labels: [&str; 2],
    curves: Vec<(String, Vec<(f64, f64)>)>,
    format: Format,
) -> Vec<u8> {
    let lines = curves.into_iter().map(|(label, points)| Line { label: label.into(), points }).collect();
    let axes = labels.map(|label| Dimension {
        label: label.into(),
        spacing: Spacing::of(true),
        ..Dimension::default()
    });
    Figure::from(Panel { title: title.into(), axes, lines, ..Panel::default() }).settle().draw(format, None)
}

/// What a picture leaves out.
#[derive(Default)]
struct LeftOut {
    /// Starts that no trajectory can have, which are no failures.
    forbidden: u64,
    others: u64,
}

impl LeftOut {
    /// `count` includes the forbidden starts, once for each of `columns`.
    fn of(statistics: &Statistics, count: u64, columns: u64) -> Self {
        let forbidden = statistics.independent() - statistics.counted() - statistics.failed_under_way();
        Self { forbidden, others: count.saturating_sub(forbidden * columns) }
    }

    fn add_failure(&mut self, status: Status) {
        *if status == Status::Infeasible { &mut self.forbidden } else { &mut self.others } += 1;
    }

    fn notes(&self) -> [Option<String>; 2] {
        [
            (self.forbidden > 0).then(|| counted(self.forbidden, "start is", "starts are") + " forbidden"),
            (self.others > 0).then(|| {
                counted(self.others, "that failed or has no value is", "that failed or have no value are")
                    + " left out"
            }),
        ]
    }
}

/// Says that some of an event's counts were cut short, if the column is one.
fn cut_short(column: Column, statistics: &Statistics) -> Option<String> {
    let failed = statistics.failed_under_way();
    (matches!(column, Column::Count(_)) && failed > 0)
        .then(|| format!("{failed} count only until they failed"))
}

fn rectangle([left, right]: [f64; 2], [bottom, top]: [f64; 2]) -> Vec<(f64, f64)> {
    vec![(left, bottom), (right, bottom), (right, top), (left, top)]
}
