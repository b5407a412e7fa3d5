//! A fit's tables, and its picture of the data, the model and the residuals.

use std::sync::Arc;

use super::figure::{Format, PALETTE, Panel, PanelRow, Panels};
use super::{Finding, Findings, Picture};
use crate::ensemble::{Chunk, Sink};
use crate::error::Result;
use crate::expr::as_name;
use crate::measurements::{Estimate, Fit, Quantity, Verdict};
use crate::report::{Plot, Report};

/// The sensors that a picture has room for.
const MAX_SENSORS: usize = 16;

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
    pub recordings: &'p [usize],
    pub fitted: Option<Fitted>,
}

impl Sink for FitPicture<'_> {
    fn accept(&mut self, _: &Chunk) -> Result<()> {
        Ok(())
    }
}

/// The data with the model, and the residuals with a line at zero.
fn panels(Fitted { fit, estimate }: &Fitted, recording: usize, sensor: usize) -> (Panel, Panel) {
    let series = &fit.recordings[recording];
    let dots: Vec<(f64, f64)> = series.observations(sensor).collect();
    let residuals = dots.iter().zip(&estimate.residuals[recording][sensor]);
    let line = match estimate.curves.get(recording) {
        Some(Some(curve)) => curve.times.iter().copied().zip(curve.values[sensor].iter().copied()).collect(),
        _ => residuals.clone().map(|(&(time, observed), residual)| (time, observed - residual)).collect(),
    };
    let below = Panel {
        dots: residuals.map(|(&(time, _), &residual)| (time, residual)).collect(),
        line: vec![(series.start, 0.0), (series.end(), 0.0)],
    };
    (Panel { dots, line }, below)
}

impl Picture for FitPicture<'_> {
    fn add_fit(&mut self, fitted: &Fitted) {
        self.fitted = Some(fitted.clone());
    }

    fn draw(&mut self, plot: &Plot, format: Format) -> Vec<u8> {
        let fitted = self.fitted.as_ref().expect("a study is fitted before it runs");
        let Fitted { fit, estimate } = fitted;
        let mut rows = Vec::new();
        for (k, sensor) in fit.sensors.iter().enumerate().take(MAX_SENSORS) {
            let (above, below) =
                self.recordings.iter().map(|&recording| panels(fitted, recording, k)).unzip();
            let height = if fit.sensors.len() == 1 { 440.0 } else { 300.0 };
            rows.push(PanelRow { label: sensor.name.clone(), height, panels: above });
            rows.push(PanelRow { label: "residual".to_owned(), height: 170.0, panels: below });
        }
        let (title, line) = match estimate.verdict {
            Verdict::Fitted => (plot.title.clone(), "model"),
            Verdict::Unconverged => {
                (Some("No fit: the search did not converge".to_owned()), "the closest model")
            }
            Verdict::Unexplained => {
                (Some("No fit: the data are left unexplained".to_owned()), "the closest model")
            }
        };
        let mut line = line.to_owned();
        if fit.sensors.len() > MAX_SENSORS {
            line += &format!("; the first {MAX_SENSORS} of {} columns", fit.sensors.len());
        }
        let count = fit.recordings.len();
        let heading = |recording: &usize| {
            if count == 1 { String::new() } else { format!("recording {} of {count}", recording + 1) }
        };
        Panels {
            title,
            x_label: "t".to_owned(),
            headings: self.recordings.iter().map(heading).collect(),
            rows,
            dots: ("data".to_owned(), PALETTE[0]),
            line: (line, PALETTE[1]),
        }
        .draw(format)
    }
}
