//! A fit's tables, and its picture of the data, the model and the residuals.

use std::sync::Arc;

use super::brief::Brief;
use super::figure::{Cloud, Coloring, Figure, Ground, Label, Line, PALETTE, Panel, Shape, Style};
use super::{Finding, Findings, Picture, notation};
use crate::ensemble::{Chunk, Sink};
use crate::error::Result;
use crate::expr::as_name;
use crate::measurements::{Estimate, Fit, Quantity, Verdict};
use crate::report::{Report, Sharing};

/// The sensors that a picture has room for.
const MAX_SENSORS: usize = 16;
/// The heights of the data and of their residuals, over that of an ordinary panel.
const HEIGHTS: [f32; 2] = [0.85, 0.4];

pub fn fit_tables(fit: &Fit, estimate: &Estimate) -> Findings {
    let mut findings = Findings::default();
    findings.add(Report::FIT, quantities(estimate));
    findings.add(Report::RESIDUALS, residuals(fit, estimate));
    findings
}

/// A row for each unknown, and for each recording's starts. A fit that has failed leaves their cells empty.
fn quantities(estimate: &Estimate) -> Finding {
    let mut rows: Vec<(String, f64, &Quantity)> =
        estimate.parameters.iter().map(|quantity| (quantity.name.clone(), f64::NAN, quantity)).collect();
    for (starts, number) in estimate.starts.iter().zip(1..) {
        rows.extend(starts.iter().map(|start| (format!("{}_start", start.name), f64::from(number), start)));
    }
    let shown = |value: Option<f64>| value.filter(|_| estimate.is_fitted()).unwrap_or(f64::NAN);
    let mut names: Vec<&str> = rows.iter().map(|(name, ..)| name.as_str()).collect();
    names.sort_unstable();
    names.dedup();
    let mut table = Finding::default();
    table.add_words(
        "name",
        &names,
        rows.iter().map(|(name, ..)| names.partition_point(|other| *other < name.as_str())),
    );
    table.add_numbers("recording", rows.iter().map(|&(_, number, _)| number));
    table.add_numbers("value", rows.iter().map(|(.., quantity)| shown(Some(quantity.value))));
    table.add_numbers("error", rows.iter().map(|(.., quantity)| shown(quantity.error)));
    table.add_numbers(
        "widened_error",
        rows.iter().map(|(.., quantity)| estimate.widening * shown(quantity.error)),
    );
    table
}

/// A row for each observation.
fn residuals(fit: &Fit, estimate: &Estimate) -> Finding {
    let mut recordings = Vec::new();
    let mut sensors = Vec::new();
    let mut numbers: [Vec<f64>; 4] = Default::default();
    for (recording, (series, of_series)) in fit.recordings.iter().zip(&estimate.residuals).enumerate() {
        for (sensor, residuals) in of_series.iter().enumerate() {
            for ((time, observed), &residual) in series.observations(sensor).zip(residuals) {
                recordings.push(recording + 1);
                sensors.push(sensor);
                for (column, value) in numbers.iter_mut().zip([time, observed, observed - residual, residual])
                {
                    column.push(value);
                }
            }
        }
    }
    // A name of the data could hold a comma, or read as a spreadsheet's formula.
    let names: Vec<String> = fit.sensors.iter().map(|sensor| as_name(&sensor.name)).collect();
    let mut table = Finding::default();
    table.add_integers("recording", recordings);
    table.add_words("column", &names.iter().map(String::as_str).collect::<Vec<_>>(), sensors);
    for (name, column) in ["t", "observed", "model", "residual"].into_iter().zip(numbers) {
        table.add_numbers(name, column);
    }
    table
}

/// A fit with what it has found.
#[derive(Clone)]
pub struct Fitted {
    pub fit: Arc<Fit>,
    pub estimate: Arc<Estimate>,
}

pub struct FitPicture<'p> {
    pub brief: Brief<'p>,
    pub recordings: &'p [usize],
    pub fitted: Option<Fitted>,
}

impl Sink for FitPicture<'_> {
    fn accept(&mut self, _: &Chunk) -> Result<()> {
        Ok(())
    }
}

impl FitPicture<'_> {
    fn panel(
        &self,
        label: Label,
        dots: impl Iterator<Item = (f64, f64)>,
        line: Vec<(f64, f64)>,
        height: f32,
    ) -> Panel {
        let mut panel = self.brief.panel(notation::column("t"), label);
        let mut cloud = Cloud::new(&panel.axes, Coloring::Groups).with_outliers();
        for (time, value) in dots {
            cloud.add(time, value, 0.0);
        }
        panel.ground = Ground::Cloud(cloud);
        Panel {
            lines: vec![Line { label: Label::default(), points: line }],
            ink: Some(PALETTE[1]),
            height: Some(height),
            ..panel
        }
    }

    /// The data with the model, and the residuals with a line at zero.
    fn panels(&self, Fitted { fit, estimate }: &Fitted, recording: usize, sensor: usize) -> (Panel, Panel) {
        let series = &fit.recordings[recording];
        let residuals = || series.observations(sensor).zip(&estimate.residuals[recording][sensor]);
        let model = match estimate.curves.get(recording) {
            Some(Some(curve)) => {
                curve.times.iter().copied().zip(curve.values[sensor].iter().copied()).collect()
            }
            _ => residuals().map(|((time, observed), residual)| (time, observed - residual)).collect(),
        };
        let misses = residuals().map(|((time, _), &residual)| (time, residual));
        (
            self.panel(
                fit.sensors[sensor].name.as_str().into(),
                series.observations(sensor),
                model,
                HEIGHTS[0],
            ),
            self.panel("residual".into(), misses, vec![(series.start, 0.0), (series.end(), 0.0)], HEIGHTS[1]),
        )
    }
}

impl Picture for FitPicture<'_> {
    fn add_fit(&mut self, fitted: &Fitted) {
        self.fitted = Some(fitted.clone());
    }

    fn draw(&mut self) -> Figure {
        let fitted = self.fitted.as_ref().expect("a study is fitted before it runs");
        let Fitted { fit, estimate } = fitted;
        let mut panels = Vec::new();
        for sensor in 0..fit.sensors.len().min(MAX_SENSORS) {
            let (above, below): (Vec<Panel>, Vec<Panel>) =
                self.recordings.iter().map(|&recording| self.panels(fitted, recording, sensor)).unzip();
            panels.extend(above.into_iter().chain(below));
        }
        let count = fit.recordings.len();
        for (panel, recording) in panels.iter_mut().zip(self.recordings).filter(|_| count > 1) {
            panel.title = format!("recording {} of {count}", recording + 1).into();
        }
        let (title, line) = match estimate.verdict {
            Verdict::Fitted => ("", "model"),
            Verdict::Unconverged => ("No fit: the search did not converge", "the closest model"),
            Verdict::Unexplained => ("No fit: the data are left unexplained", "the closest model"),
        };
        panels[0].layers.add_key("data", Style::Filled(Shape::Circle), PALETTE[0]);
        panels[0].layers.add_key(line, Style::Solid, PALETTE[1]);
        let columns = fit.sensors.len();
        panels[0].add_notes([
            (columns > MAX_SENSORS).then(|| format!("the first {MAX_SENSORS} of {columns} columns"))
        ]);
        Figure {
            title: title.into(),
            panels,
            columns: self.recordings.len(),
            sharing: Sharing::InLine,
            ..Figure::default()
        }
    }
}
