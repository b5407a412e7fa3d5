//! Chunks go in; tables and pictures come out, each file whole or not at all.

mod attractor_map;
mod band;
mod cells;
mod chart;
mod curve;
mod figure;
mod filter;
mod finding;
mod fit;
mod histogram;
mod iterates;
mod map;
mod mechanism;
mod overlay;
mod paths;
mod points;
mod rare;
mod resolution;
mod sobol;
mod table;

pub use cells::{CellSink, CellTable};
pub use figure::Format;
pub use filter::ColumnFilter;
pub use finding::{Finding, Findings};
pub use fit::{Fitted, fit_tables};
pub use mechanism::MechanismSink;
pub use paths::MAX_PATHS_DRAWN;
pub use rare::rare_rows;
pub use table::{Table, TableSink, status_words, stopper_words};

use crate::analysis::SobolSums;
use crate::ensemble::{Sink, Statistics};
use crate::error::{Error, Result};
use crate::problem::{Column, Problem};
use crate::report::{Plot, PlotKind};
use attractor_map::AttractorMap;
use chart::ChartSink;
use curve::CurveChart;
use figure::Lines;
use histogram::HistogramChart;
use map::MapChart;
use overlay::{BareOverlays, Overlays};

/// A sink that draws what it has gathered.
pub trait Picture: Sink {
    /// Hears, before it is drawn, which trajectories met a rare condition.
    fn add_rare(&mut self, _when: &str, _rows: &Finding) {}

    /// Hears, before it is drawn, what the run's other searches found.
    fn add_findings(&mut self, _findings: &Findings) {}

    /// Hears, before it is drawn, what the run's fit found.
    fn add_fit(&mut self, _fitted: &Fitted) {}

    fn draw(&mut self, plot: &Plot, format: Format) -> Vec<u8>;
}

/// Why a plot cannot be drawn from a source with these columns, if it cannot.
pub fn why_undrawable(problem: &Problem, columns: &ColumnFilter, plot: &Plot) -> Option<String> {
    let lacks =
        |what: String| Some(format!("the plot `{}` needs {what}, which the run folder lacks", plot.name));
    let needed = match &plot.kind {
        PlotKind::Map(map) => match &map.axes {
            Err(why) => return Some(why.clone()),
            Ok(_) if map.is_basin => vec![map.color, Column::StoppedBy],
            Ok(_) => vec![map.color],
        },
        PlotKind::Scatter { x, y } => vec![x.1, y.1],
        PlotKind::Histogram { x: field, .. } | PlotKind::Sobol(field) => vec![field.1],
        PlotKind::Curve { y, .. } => y.iter().map(|field| field.column).collect(),
        PlotKind::Hits { event, .. } if !columns.has_table(Table::Hits(*event)) => {
            return lacks(format!("the hits of `{}`", problem.events[*event].name));
        }
        PlotKind::Hits { .. }
        | PlotKind::Path(_)
        | PlotKind::Band(_)
        | PlotKind::Branches { .. }
        | PlotKind::Fit { .. } => Vec::new(),
    };
    for (name, column) in problem.columns() {
        if needed.contains(&column) && !columns.has_column(Table::Ends, &name) {
            return lacks(format!("the column `{name}`"));
        }
    }
    None
}

pub fn picture<'p>(
    problem: &'p Problem,
    columns: &ColumnFilter,
    plot: &'p Plot,
) -> Result<Box<dyn Picture + 'p>> {
    if let Some(why) = why_undrawable(problem, columns, plot) {
        return Err(Error::Input(why));
    }
    let ensemble = &problem.ensemble;
    let overlays = Overlays::new(problem, plot);
    Ok(match &plot.kind {
        PlotKind::Map(map) if map.is_of_attractors => Box::new(AttractorMap::new(problem, map)?),
        PlotKind::Map(map) => Box::new(ChartSink::new(ensemble, MapChart::new(problem, map)?)),
        &PlotKind::Curve { axis, lines, ref y, has_bands } => {
            Box::new(ChartSink::new(ensemble, CurveChart { ensemble, axis, line_axis: lines, y, has_bands }))
        }
        PlotKind::Histogram { x, bins } => {
            Box::new(ChartSink::new(ensemble, HistogramChart::new(ensemble, x, *bins)))
        }
        PlotKind::Path(path) => Box::new(paths::PathSink::new(problem, path, plot.log, overlays)),
        PlotKind::Band(y) => Box::new(band::BandSink::new(problem, y)),
        PlotKind::Sobol(column) => Box::new(SobolSums::new(problem, column)),
        PlotKind::Hits { .. } | PlotKind::Scatter { .. } => {
            Box::new(points::PointSink::new(problem, &plot.kind, overlays))
        }
        PlotKind::Fit { recordings } => Box::new(fit::FitPicture { recordings, fitted: None }),
        PlotKind::Branches { x, y } => Box::new(BareOverlays { overlays, x, y }),
    })
}

/// Labelled curves on two logarithmic scales.
pub fn log_curves(
    title: &str,
    [x, y]: [&str; 2],
    curves: Vec<(String, Vec<(f64, f64)>)>,
    format: Format,
) -> Vec<u8> {
    let lines = curves.into_iter().map(|(label, points)| figure::Line { label, points }).collect();
    Lines {
        title: Some(title.to_owned()),
        x_label: x.to_owned(),
        y_label: y.to_owned(),
        log: [true; 2],
        lines,
        ..Lines::default()
    }
    .draw(format)
}

/// Empty axes, with what every plot has.
fn axes(plot: &Plot, x_label: &str, y_label: &str) -> Lines {
    Lines {
        title: plot.title.clone(),
        x_label: x_label.to_owned(),
        y_label: y_label.to_owned(),
        log: plot.log,
        ..Lines::default()
    }
}

/// Says what a picture leaves out.
fn left_out(count: u64) -> Option<String> {
    (count > 0).then(|| format!("{count} that failed or have no value are left out"))
}

/// Says that some of an event's counts were cut short, if the column is one.
fn cut_short(column: Column, statistics: &Statistics) -> Option<String> {
    let failed = statistics.failed_under_way();
    (matches!(column, Column::Count(_)) && failed > 0)
        .then(|| format!("{failed} count only until they failed"))
}

/// One note from any number.
fn joined(notes: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    notes.into_iter().flatten().reduce(|first, second| format!("{first}; {second}"))
}

fn rectangle([left, right]: [f64; 2], [bottom, top]: [f64; 2]) -> Vec<(f64, f64)> {
    vec![(left, bottom), (right, bottom), (right, top), (left, top)]
}
