//! Power spectra of expressions along paths: as lines, or as the columns of a map along a sweep.
//!
//! A few trajectories first show how many steps the motion takes. All are then saved at several rows for each of those, so
//! that no frequency which the solver resolves is aliased.

use std::f64::consts::TAU;

use realfft::RealFftPlanner;

use super::brief::Brief;
use super::figure::{Cell, CellMap, Figure, Ground, Label, Line, Panel, Raster, Shading};
use super::map::along_axis;
use super::resolution::Tracer;
use super::{Picture, Sample, notation};
use crate::ensemble::{Chunk, Rerun, Sink};
use crate::error::Result;
use crate::problem::Named;
use crate::report::SpectrumPlot;
use crate::sampling::spread;

const PROBES: usize = 16;
/// The most accurate method covers a period in four steps or so.
const ROWS_PER_ADAPTIVE_STEP: f64 = 4.0;
const ROWS_PER_FIXED_STEP: f64 = 1.0;
const MIN_INTERVALS: f64 = 4096.0;
const MAX_INTERVALS: f64 = 524_288.0;
const MIN_ROWS: usize = 16;
/// The cells of a map, across and up.
const MAX_COLUMNS: usize = 1024;
const MAX_ROWS: usize = 600;
/// A column keeps this many of its frequencies, and a line this many.
const KEPT_OF_A_COLUMN: usize = 8192;
const KEPT_OF_A_LINE: usize = 1 << 18;
/// The axis ends a little beyond the frequencies that hold all but this share of the power.
const NEGLIGIBLE: f64 = 1e-5;
const BEYOND: f64 = 1.3;
/// A scale reaches down to this share of the highest peak.
const DEPTH: f64 = 1e-10;

/// A one-sided spectral density.
#[derive(Default)]
struct Spectrum {
    /// From the frequency 0 on, `step` apart.
    densities: Vec<f32>,
    /// The density that counts as 1 in those, so that f32 holds them in any units.
    peak: f64,
    step: f64,
    /// The frequency below which nearly all its power lies.
    reach: f64,
}

impl Spectrum {
    /// Of values that are `interval` apart, less their mean, through a Hann window.
    fn new(values: &[f64], interval: f64, planner: &mut RealFftPlanner<f64>) -> Option<Self> {
        let count = values.len();
        if count < MIN_ROWS || !values.iter().all(|value| value.is_finite()) {
            return None;
        }
        let window: Vec<f64> =
            (0..count).map(|k| 0.5 - 0.5 * (TAU * k as f64 / count as f64).cos()).collect();
        let mean = values.iter().zip(&window).map(|(value, weight)| value * weight).sum::<f64>()
            / window.iter().sum::<f64>();
        // With twice the frequencies, a peak between two of them loses 8% at most.
        let transform = planner.plan_fft_forward((2 * count).next_power_of_two());
        let mut input = transform.make_input_vec();
        for ((slot, value), weight) in input.iter_mut().zip(values).zip(&window) {
            *slot = (value - mean) * weight;
        }
        let mut output = transform.make_output_vec();
        transform.process(&mut input, &mut output).ok()?;
        let scale = 2.0 * interval / window.iter().map(|weight| weight * weight).sum::<f64>();
        let densities: Vec<f64> = output.iter().map(|term| scale * term.norm_sqr()).collect();
        let peak = densities.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let mut tail = NEGLIGIBLE * densities.iter().sum::<f64>();
        let last = densities.iter().rposition(|density| {
            tail -= density;
            tail < 0.0
        });
        let step = (interval * transform.len() as f64).recip();
        let reach =
            (BEYOND * last.unwrap_or(0).max(MIN_ROWS) as f64).min((densities.len() - 1) as f64) * step;
        Some(Self {
            densities: densities.iter().map(|density| (density / peak) as f32).collect(),
            peak,
            step,
            reach,
        })
    }

    /// Keeps the frequencies up to `highest`, and of neighbours among those the greatest, until at most `count` are left.
    fn reduce(&mut self, highest: f64, count: usize) {
        self.densities.truncate(((highest / self.step) as usize).saturating_add(2));
        let merged = self.densities.len().div_ceil(count);
        let greatest =
            |k: usize| self.greatest((k as f64 - 0.5) * merged as f64, (k as f64 + 0.5) * merged as f64);
        self.densities =
            (0..self.densities.len().div_ceil(merged)).map(|k| greatest(k).unwrap_or(0.0)).collect();
        self.step *= merged as f64;
    }

    /// Between two positions among the frequencies, or else at the nearest one.
    fn greatest(&self, from: f64, to: f64) -> Option<f32> {
        let between = self
            .densities
            .get(from.ceil() as usize..self.densities.len().min(to.ceil() as usize))
            .unwrap_or_default();
        between
            .iter()
            .copied()
            .reduce(f32::max)
            .or(self.densities.get(from.midpoint(to).round() as usize).copied())
    }
}

pub struct SpectrumSink<'p> {
    brief: Brief<'p>,
    plot: &'p SpectrumPlot,
    indices: Vec<u64>,
    /// The intervals that the probes ask for, until they have been asked.
    wanted: Option<f64>,
    intervals: f64,
    is_too_fast: bool,
    /// For each trajectory and expression.
    spectra: Vec<(Label, Option<Spectrum>)>,
    planner: RealFftPlanner<f64>,
}

impl<'p> SpectrumSink<'p> {
    pub fn new(brief: Brief<'p>, plot: &'p SpectrumPlot) -> Self {
        let ensemble = &brief.problem.ensemble;
        let indices = match plot.along {
            Some(axis) => {
                let span = ensemble.span_of_axis(axis);
                let points = (0..span.period).step_by((span.period as usize).div_ceil(MAX_COLUMNS));
                points.map(|point| brief.first_index() + point * span.stride).collect()
            }
            None => brief.spread(Sample::Paths.trajectories()),
        };
        Self {
            brief,
            plot,
            indices,
            wanted: Some(0.0),
            intervals: 0.0,
            is_too_fast: false,
            spectra: Vec::new(),
            planner: RealFftPlanner::new(),
        }
    }

    pub fn probe(&self) -> Rerun {
        let indices =
            spread(self.indices.len() as u64, PROBES).into_iter().map(|k| self.indices[k as usize]).collect();
        Rerun { indices, share: 1.0, intervals: 1.0 }
    }

    fn frequency_label(&self) -> Label {
        let label = Label::from("frequency");
        match &self.plot.unit {
            Some(Named { name, .. }) if name.contains(['/', '*', '+', '-']) => {
                label.then(" / (").then(notation::formula(name)).then(")")
            }
            Some(Named { name, .. }) => label.then(" / ").then(notation::formula(name)),
            None => label,
        }
    }

    fn power_label(&self) -> Label {
        Label::from("spectral density of ")
            .then(Label::joined(self.plot.y.iter().map(|y| notation::formula(&y.name)), ", "))
    }

    /// The frequency that the axis ends at, if that is stated.
    fn stated_reach(&self) -> Option<f64> {
        self.brief.plan.axes[usize::from(self.plot.along.is_some())].range.map(|(_, high)| high)
    }

    /// The frequency that the axis ends at, and the least density that is shown.
    fn limits(&self) -> (f64, f64) {
        let spectra = || self.spectra.iter().filter_map(|(_, spectrum)| spectrum.as_ref());
        let peak = spectra().map(|spectrum| spectrum.peak).fold(f64::MIN_POSITIVE, f64::max);
        // A motion that has died out has only its rounding errors, at every frequency.
        let reach = spectra()
            .filter(|spectrum| spectrum.peak > NEGLIGIBLE * peak)
            .map(|spectrum| spectrum.reach)
            .fold(0.0, f64::max);
        (self.stated_reach().unwrap_or(if reach > 0.0 { reach } else { 1.0 }), DEPTH * peak)
    }

    fn lines(&self) -> Panel {
        let mut panel = self.brief.panel(self.frequency_label(), self.power_label());
        let (reach, floor) = self.limits();
        let mut is_below = false;
        for (label, spectrum) in &self.spectra {
            let Some(Spectrum { densities, peak, step, .. }) = spectrum else { continue };
            let points = densities
                .iter()
                .enumerate()
                .skip(1)
                .map(|(k, &density)| (k as f64 * step, f64::from(density) * peak));
            let points: Vec<(f64, f64)> =
                points.take_while(|&(frequency, _)| frequency <= reach + step).collect();
            is_below |= points.iter().any(|&(_, density)| density < floor);
            panel.lines.push(Line {
                label: label.clone(),
                points: points.into_iter().map(|(x, y)| (x, y.max(1e-6 * floor))).collect(),
            });
        }
        if is_below && self.brief.plan.axes[1].log {
            panel.axes[1].range.get_or_insert((floor, 3.0 * floor / DEPTH));
        }
        panel.add_notes([self.brief.share_drawn(panel.lines.len() / self.plot.y.len())]);
        panel
    }

    fn map(&self, axis: usize) -> Panel {
        let ensemble = &self.brief.problem.ensemble;
        let grid_axis = &ensemble.axes[axis];
        let mut panel = self.brief.panel(notation::column(&grid_axis.name), self.frequency_label());
        panel.shading = Shading { keeps_outliers: true, ..self.brief.shading(self.power_label()) };
        panel.height = Some(1.0);
        let (reach, floor) = self.limits();
        let (lowest, _) = panel.axes[1].range.take().unwrap_or((0.0, reach));
        let height = (reach - lowest) / (MAX_ROWS - 1) as f64;
        let mut raster = Raster::new(true, panel.shading.range, true);
        for (_, spectrum) in &self.spectra {
            let cell = |row: usize| {
                let spectrum = spectrum.as_ref()?;
                let [from, to] =
                    [-0.5, 0.5].map(|edge| (lowest + (row as f64 + edge) * height) / spectrum.step);
                Some((f64::from(spectrum.greatest(from, to).unwrap_or(0.0)) * spectrum.peak).max(floor))
            };
            raster.push_line(
                &(0..MAX_ROWS).map(|row| cell(row).map_or(Cell::Empty, Cell::Value)).collect::<Vec<_>>(),
            );
        }
        let span = ensemble.span_of_axis(axis);
        let values =
            self.indices.iter().map(|index| grid_axis.value(index / span.stride % span.period)).collect();
        let across = along_axis(&mut panel.axes[0], values);
        let mut map = CellMap::new(raster, [self.indices.len(), MAX_ROWS], [across, (lowest, reach)]);
        map.empty_label = "failed or too short".into();
        panel.ground = Ground::Map(map);
        let is_one_of_many = self.brief.trajectories() > span.period;
        panel.add_notes([is_one_of_many.then(|| "of the first trajectory at each point".to_owned())]);
        panel
    }
}

impl Sink for SpectrumSink<'_> {
    fn accept(&mut self, chunk: &Chunk) -> Result<()> {
        let problem = self.brief.problem;
        let rows_per_step =
            if problem.solver.is_adaptive() { ROWS_PER_ADAPTIVE_STEP } else { ROWS_PER_FIXED_STEP };
        let mut tracer = Tracer::new(problem, &self.plot.y);
        let units = self.plot.unit.as_ref().map(|unit| problem.evaluate(unit.expr, &chunk.inputs));
        for trajectory in 0..chunk.inputs.len() {
            let is_sound = !chunk.ends.status[trajectory].has_failed();
            let needed =
                rows_per_step * chunk.ends.steps[trajectory] / tracer.share_lasted(chunk, trajectory);
            if let Some(wanted) = &mut self.wanted {
                *wanted = wanted.max(if is_sound && needed.is_finite() { needed } else { 0.0 });
                continue;
            }
            // An adaptive step has rows to spare.
            self.is_too_fast |=
                is_sound && needed > self.intervals * if problem.is_map() { 1.0 } else { 8.0 };
            let trace = tracer.along(chunk, trajectory);
            let first = tracer.first_row_after(chunk, trajectory, &trace, self.plot.after);
            let times = &trace.times[first..];
            let duration = times.first().zip(times.last()).map_or(0.0, |(first, last)| (last - first).abs());
            let interval =
                duration / (times.len() as f64 - 1.0) * units.as_ref().map_or(1.0, |units| units[trajectory]);
            let own = self.brief.label_of(chunk.inputs.indices[trajectory], &chunk.inputs.row(trajectory));
            for (y, values) in self.plot.y.iter().zip(&trace.values) {
                let mut spectrum = Spectrum::new(&values[first..], interval, &mut self.planner)
                    .filter(|_| is_sound && interval > 0.0);
                if let Some(spectrum) = &mut spectrum {
                    let kept = if self.plot.along.is_some() { KEPT_OF_A_COLUMN } else { KEPT_OF_A_LINE };
                    spectrum.reduce(self.stated_reach().unwrap_or(f64::INFINITY), kept);
                }
                let name = if self.plot.y.len() > 1 { notation::formula(&y.name) } else { Label::default() };
                self.spectra.push((Label::joined([name, own.clone()], ", "), spectrum));
            }
        }
        Ok(())
    }

    fn rerun(&mut self) -> Option<Rerun> {
        let wanted = self.wanted.take()?;
        let most = Tracer::most_intervals(self.brief.problem).min(MAX_INTERVALS);
        self.intervals = wanted.round().max(MIN_INTERVALS).min(most);
        Some(Rerun { indices: self.indices.clone(), share: 1.0, intervals: self.intervals })
    }
}

impl Picture for SpectrumSink<'_> {
    fn draw(&mut self) -> Figure {
        let mut panel = self.plot.along.map_or_else(|| self.lines(), |axis| self.map(axis));
        panel.add_notes([self
            .is_too_fast
            .then(|| "the run is too long to sample its fastest motion, which may be aliased".to_owned())]);
        panel.into()
    }
}
