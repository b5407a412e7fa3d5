//! Chunks go in; tables and pictures come out, each file whole or not at all.

mod band;
mod curve;
mod figure;
mod histogram;
mod map;
mod mechanism;
mod paths;
mod points;
mod sobol;
mod table;

pub use figure::Format;
pub use mechanism::MechanismSink;
pub use table::{Table, TableSink};

use crate::ensemble::Sink;
use crate::error::Result;
use crate::problem::Problem;
use crate::report::{Plot, PlotKind};
use figure::Lines;

/// A sink that draws what it has gathered.
pub trait Picture: Sink {
    fn draw(&mut self, plot: &Plot, format: Format) -> Vec<u8>;
}

pub fn picture<'p>(problem: &'p Problem, plot: &'p Plot) -> Result<Box<dyn Picture + 'p>> {
    Ok(match &plot.kind {
        PlotKind::Map(map) => Box::new(map::MapSink::new(problem, map)?),
        PlotKind::Path(path) => Box::new(paths::PathSink::new(problem, path)),
        PlotKind::Band(y) => Box::new(band::BandSink::new(problem, y)),
        PlotKind::Curve { axis, lines, y } => Box::new(curve::CurveSink::new(problem, (*axis, *lines), y)),
        PlotKind::Histogram { x, bins } => Box::new(histogram::HistogramSink::new(problem, x, *bins)),
        PlotKind::Sobol(column) => Box::new(crate::analysis::SobolSums::new(problem, column)),
        kind => Box::new(points::PointSink::new(problem, kind)),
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

fn rectangle([left, right]: [f64; 2], [bottom, top]: [f64; 2]) -> Vec<(f64, f64)> {
    vec![(left, bottom), (right, bottom), (right, top), (left, top)]
}
