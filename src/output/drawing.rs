//! One plot of a study: a picture for each of its panels, and the figure that they make together.

use super::attractor_map::AttractorMap;
use super::band::BandSink;
use super::brief::Brief;
use super::chart::ChartSink;
use super::contours::ContourPicture;
use super::convergence::ConvergenceSink;
use super::curve::CurveChart;
use super::feeding::Fed;
use super::figure::{Figure, Label, Settled};
use super::fit::FitPicture;
use super::histogram::HistogramChart;
use super::map::MapChart;
use super::overlay::{BareOverlays, Overlays};
use super::paths::PathSink;
use super::points::PointSink;
use super::sobol::SobolPicture;
use super::space::SpaceSink;
use super::spectrum::SpectrumSink;
use super::swarm::SwarmSink;
use super::{ColumnFilter, Picture, Sample, Table, layers};
use crate::ensemble::Rerun;
use crate::error::{Error, Result};
use crate::problem::{Column, Problem};
use crate::report::{PanelPlan, Plot, PlotKind, Sharing, Size, Tint};

/// The width of a film, in points, and its resolution, unless the study states them.
const FILM_WIDTH: f32 = 300.0;
const FILM_DPI: f32 = 150.0;

pub struct Drawing<'p> {
    problem: &'p Problem,
    pub plot: &'p Plot,
    /// Each with the sample that it draws, or with `None` if it takes the main pass.
    pub pictures: Vec<(Option<Sample>, Box<dyn Picture + 'p>)>,
}

/// Why a plot cannot be drawn from a source with these columns, if it cannot.
pub fn why_undrawable(problem: &Problem, columns: &ColumnFilter, plot: &Plot) -> Option<String> {
    let lacks = |what: String| format!("the plot `{}` needs {what}, which the run folder lacks", plot.name);
    let of_panel = |panel: &PanelPlan| {
        let needed = match &panel.kind {
            PlotKind::Map(map) if map.is_basin => vec![map.color.column, Column::StoppedBy],
            PlotKind::Map(map) => vec![map.color.column],
            PlotKind::Scatter { x, y, color } => {
                [x, y].into_iter().chain(color).map(|field| field.1).collect()
            }
            PlotKind::Histogram { x: field, .. } | PlotKind::Sobol(field) => vec![field.1],
            PlotKind::Curve { y, .. } => y.iter().map(|field| field.column).collect(),
            PlotKind::Hits { source, .. } | PlotKind::Return { source, .. } => match &source.color {
                _ if !columns.has_table(Table::Hits(source.event)) => {
                    return Some(lacks(format!("the hits of `{}`", problem.events[source.event].name)));
                }
                Some(Tint::Column(field)) => vec![field.1],
                _ => Vec::new(),
            },
            _ => Vec::new(),
        };
        let is_lacking = |(name, column): &(String, Column)| {
            needed.contains(column) && !columns.has_column(Table::Ends, name)
        };
        problem.columns().into_iter().find(is_lacking).map(|(name, _)| lacks(format!("the column `{name}`")))
    };
    plot.panels.iter().find_map(|panel| panel.fault.clone().or_else(|| of_panel(panel)))
}

fn picture<'p>(brief: Brief<'p>) -> Box<dyn Picture + 'p> {
    let Brief { problem, plan, .. } = brief;
    let of_sample = |sample: Sample| Rerun::new(brief.spread(sample.trajectories()), sample.intervals());
    // A sample of the whole ensemble would hold too few of a slice's trajectories.
    let for_slice = |sample: Sample| plan.slice.map(|_| of_sample(sample));
    let (picture, first): (Box<dyn Picture>, Option<Rerun>) = match &plan.kind {
        PlotKind::Map(map) if map.is_of_attractors => (Box::new(AttractorMap::new(brief, map)), None),
        PlotKind::Map(map) => (Box::new(ChartSink::new(brief, MapChart::new(brief, map))), None),
        &PlotKind::Curve { axis, lines, ref y, errors } => {
            let chart = CurveChart { ensemble: &problem.ensemble, axis, line_axis: lines, y, errors };
            (Box::new(ChartSink::new(brief, chart)), None)
        }
        PlotKind::Histogram { x, bins } => {
            (Box::new(ChartSink::new(brief, HistogramChart::new(brief, x, *bins))), None)
        }
        PlotKind::Path(path) => (Box::new(PathSink::new(brief, path)), for_slice(Sample::Paths)),
        PlotKind::Space(space) => (Box::new(SpaceSink::new(brief, space)), for_slice(Sample::Paths)),
        PlotKind::Band(y) => (Box::new(BandSink::new(brief, y)), for_slice(Sample::Bands)),
        PlotKind::Convergence(columns) => {
            (Box::new(ConvergenceSink::new(brief, columns)), Some(of_sample(Sample::Paths)))
        }
        PlotKind::Spectrum(spectrum) => {
            let sink = SpectrumSink::new(brief, spectrum);
            let probe = sink.probe();
            (Box::new(sink), Some(probe))
        }
        PlotKind::Ensemble { x, y, color } => {
            (Box::new(SwarmSink::new(brief, [x, y], color.as_ref())), Some(SwarmSink::rerun_for(brief)))
        }
        PlotKind::Contour { x, y, name, formula, levels } => {
            (Box::new(ContourPicture::new(brief, [x, y], name, *formula, levels)), None)
        }
        PlotKind::Sobol(column) => (Box::new(SobolPicture::new(brief, column)), None),
        PlotKind::Hits { .. } | PlotKind::Return { .. } | PlotKind::Scatter { .. } => {
            (Box::new(PointSink::new(brief)), None)
        }
        PlotKind::Fit { recordings } => (Box::new(FitPicture { brief, recordings, fitted: None }), None),
        PlotKind::Branches { x, y } => {
            (Box::new(BareOverlays { brief, overlays: Overlays::new(brief), x, y }), None)
        }
        PlotKind::Impossible(_) => unreachable!("its panel has a fault"),
    };
    match (first, plan.slice) {
        (Some(first), _) => Box::new(Fed::by_rerun(picture, first)),
        (None, Some(slice)) => {
            Box::new(Fed::by_slice(picture, problem.ensemble.span_of_axis(slice.axis), slice.point))
        }
        (None, None) => match Sample::for_panel(plan) {
            Some(sample) => Box::new(Fed::by_sample(picture, of_sample(sample))),
            None => picture,
        },
    }
}

/// Gives the figure of a plot's panels its size and its layers.
fn finish(problem: &Problem, plot: &Plot, size: Size, mut figure: Figure) -> Settled {
    // A kind that has several panels of its own is alone in its plot.
    let plan_of = |position: usize| &plot.panels[position.min(plot.panels.len() - 1)];
    for (position, panel) in figure.panels.iter_mut().enumerate() {
        layers::add_points(&plan_of(position).layers, &mut panel.layers);
    }
    let title = plot.title.as_deref().map(Label::from).unwrap_or_default();
    match &mut figure.panels[..] {
        _ if !figure.title.is_empty() => {}
        [only] if only.title.is_empty() => only.title = title,
        _ => figure.title = title,
    }
    let mut settled = Figure { size, has_letters: figure.has_letters && plot.has_letters, ..figure }.settle();
    for (position, scene) in settled.scenes.iter_mut().enumerate() {
        let views = scene.views.clone();
        layers::add_curves(&problem.graph, &plan_of(position).layers, &views, scene.layers());
    }
    settled
}

impl<'p> Drawing<'p> {
    pub fn new(
        problem: &'p Problem,
        columns: &ColumnFilter,
        plot: &'p Plot,
        replayed: Option<u64>,
    ) -> Result<Self> {
        if let Some(why) = why_undrawable(problem, columns, plot) {
            return Err(Error::Input(why));
        }
        let pictures = plot
            .panels
            .iter()
            .map(|plan| (Sample::for_panel(plan), picture(Brief { problem, plan, replayed })));
        Ok(Self { problem, plot, pictures: pictures.collect() })
    }

    /// Frees each picture's memory as it goes.
    pub fn settle(mut self) -> Settled {
        let plot = self.plot;
        // Counts on one scale need bins of one width. The first round finds their range, and the second tells it to all.
        let mut range = None;
        for _ in 0..if plot.sharing == Sharing::All { 2 } else { 0 } {
            self.pictures.iter_mut().for_each(|(_, picture)| picture.share_range(&mut range));
        }
        let mut figures: Vec<Figure> =
            self.pictures.into_iter().map(|(_, mut picture)| picture.draw()).collect();
        let mut figure = figures.remove(0);
        if !figures.is_empty() {
            figure.panels.extend(figures.into_iter().flat_map(|other| other.panels));
            figure = Figure { columns: plot.columns, sharing: plot.sharing, has_letters: true, ..figure };
        } else if plot.sharing == Sharing::None {
            figure.sharing = Sharing::None;
        }
        finish(self.problem, plot, plot.size, figure)
    }

    /// The GIF of a plot that is animated.
    pub fn film(mut self) -> Vec<u8> {
        let stated = self.plot.size;
        let size =
            Size { width: stated.width.or(Some(FILM_WIDTH)), dpi: stated.dpi.or(Some(FILM_DPI)), ..stated };
        self.pictures[0].1.film(&|figure| finish(self.problem, self.plot, size, figure))
    }
}
