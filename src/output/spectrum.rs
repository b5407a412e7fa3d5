//! Power spectra of expressions along paths: as lines, or as the columns of a map along a sweep.
//!
//! A few probes first show how many steps the motion takes. An expression can be faster than those, so the probes are then
//! saved at two rates, which rise until their spectra agree.

use realfft::RealFftPlanner;

use super::brief::Brief;
use super::figure::{Cell, CellMap, Figure, Ground, Label, Line, Panel, Raster, Shading, counted};
use super::map::along_axis;
use super::periodogram::{NEGLIGIBLE, Spectrum};
use super::resolution::Tracer;
use super::{Picture, Sample, notation};
use crate::ensemble::{Chunk, Rerun, Sink};
use crate::error::Result;
use crate::problem::Named;
use crate::report::SpectrumPlot;
use crate::sampling::spread;

const PROBES: usize = 16;
/// The most accurate method covers a period in four steps or so.
const ROWS_PER_ADAPTIVE_STEP: f64 = 2.0;
/// Of one trajectory, from `after` on; and of all together.
const MIN_ROWS: f64 = 4096.0;
const MAX_ROWS: f64 = 524_288.0;
const MAX_ROWS_IN_ALL: f64 = 1e8;
const MAX_INTERVALS: f64 = 1e9;
/// The second rate over the first. No simple fraction is near it, so that no frequency has one alias at both.
const OTHER_RATE: f64 = 1.381_966;
const GROWTH: f64 = 4.0;
/// The cells of a map, across and up.
const MAX_COLUMNS: usize = 1024;
const MAP_ROWS: usize = 600;
/// A column keeps this many of its frequencies, and a line this many.
const KEPT_OF_A_COLUMN: usize = 8192;
const KEPT_OF_A_LINE: usize = 1 << 18;
/// A scale reaches down to this share of the highest peak.
const DEPTH: f64 = 1e-10;

/// What the rows that are coming in are for.
enum Stage {
    /// The probes' steps.
    Counting,
    FirstRate,
    /// With the spectra at the first.
    SecondRate(Vec<(Label, Option<Spectrum>)>),
    Final,
}

pub struct SpectrumSink<'p> {
    brief: Brief<'p>,
    plot: &'p SpectrumPlot,
    indices: Vec<u64>,
    stage: Stage,
    /// In the whole run: as many as the probes ask for, and the most that can be afforded.
    intervals: f64,
    most_intervals: f64,
    is_too_fast: bool,
    /// The furthest reach of a probe's spectrum.
    probed_reach: f64,
    /// For each trajectory and expression.
    spectra: Vec<(Label, Option<Spectrum>)>,
    planner: RealFftPlanner<f64>,
}

impl<'p> SpectrumSink<'p> {
    pub fn new(brief: Brief<'p>, plot: &'p SpectrumPlot) -> Self {
        let indices = match plot.along {
            Some(axis) => {
                let span = brief.problem.ensemble.span_of_axis(axis);
                let points = (0..span.period).step_by((span.period as usize).div_ceil(MAX_COLUMNS));
                points.map(|point| brief.first_index() + point * span.stride).collect()
            }
            None => brief.spread(Sample::Paths.trajectories()),
        };
        Self {
            brief,
            plot,
            indices,
            stage: Stage::Counting,
            intervals: 1.0,
            most_intervals: MAX_INTERVALS,
            is_too_fast: false,
            probed_reach: 0.0,
            spectra: Vec::new(),
            planner: RealFftPlanner::new(),
        }
    }

    /// The ends of a sweep are among them, since the fastest motion is often there.
    pub fn probe(&self) -> Rerun {
        let count = self.indices.len() as u64;
        let positions = [vec![0], spread(count, PROBES), vec![count - 1]].concat();
        let mut indices: Vec<u64> = positions.into_iter().map(|k| self.indices[k as usize]).collect();
        indices.dedup();
        Rerun { after: self.plot.after, ..Rerun::new(indices, self.intervals) }
    }

    /// Whether there is no motion between the steps: a map has none, and a noise only what interpolation makes up.
    fn is_stepwise(&self) -> bool {
        self.brief.problem.is_map() || !self.brief.problem.noise.is_empty()
    }

    fn count_steps(&mut self, chunk: &Chunk, tracer: &Tracer) {
        let problem = self.brief.problem;
        let solver = &problem.solver;
        let [starts, ends] = [solver.start, solver.until].map(|time| problem.evaluate(time, &chunk.inputs));
        let firsts = problem.evaluate(self.plot.after.unwrap_or(solver.start), &chunk.inputs);
        let most_rows =
            Tracer::most_intervals(problem).min(MAX_ROWS).min(MAX_ROWS_IN_ALL / self.indices.len() as f64);
        for k in (0..chunk.inputs.len()).filter(|&k| !chunk.ends.status[k].has_failed()) {
            let wanted_share = ((ends[k] - firsts[k]) / (ends[k] - starts[k])).min(1.0);
            let steps = chunk.ends.steps[k] / tracer.share_lasted(chunk, k);
            if wanted_share > 0.0 && steps.is_finite() {
                let rows = if solver.is_adaptive() && !problem.is_map() {
                    ROWS_PER_ADAPTIVE_STEP * steps
                } else {
                    steps.round()
                };
                self.intervals = self.intervals.max(if self.is_stepwise() {
                    rows
                } else {
                    rows.max(MIN_ROWS / wanted_share)
                });
                self.most_intervals = self.most_intervals.min(most_rows / wanted_share);
            }
        }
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
        let height = (reach - lowest) / (MAP_ROWS - 1) as f64;
        let mut raster = Raster::new(true, panel.shading.range, true);
        for (_, spectrum) in &self.spectra {
            let cell = |row: usize| {
                let spectrum = spectrum.as_ref()?;
                let [from, to] =
                    [-0.5, 0.5].map(|edge| (lowest + (row as f64 + edge) * height) / spectrum.step);
                Some((f64::from(spectrum.greatest(from, to).unwrap_or(0.0)) * spectrum.peak).max(floor))
            };
            raster.push_line(
                &(0..MAP_ROWS).map(|row| cell(row).map_or(Cell::Empty, Cell::Value)).collect::<Vec<_>>(),
            );
        }
        let span = ensemble.span_of_axis(axis);
        let values =
            self.indices.iter().map(|index| grid_axis.value(index / span.stride % span.period)).collect();
        let across = along_axis(&mut panel.axes[0], values);
        let mut map = CellMap::new(raster, [self.indices.len(), MAP_ROWS], [across, (lowest, reach)]);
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
        let mut tracer = Tracer::new(problem, &self.plot.y);
        if matches!(self.stage, Stage::Counting) {
            self.count_steps(chunk, &tracer);
            return Ok(());
        }
        let units = self.plot.unit.as_ref().map(|unit| problem.evaluate(unit.expr, &chunk.inputs));
        for trajectory in 0..chunk.inputs.len() {
            let trace = tracer.along(chunk, trajectory);
            let times = &trace.times;
            let duration = times.first().zip(times.last()).map_or(0.0, |(first, last)| (last - first).abs());
            let interval =
                duration / (times.len() as f64 - 1.0) * units.as_ref().map_or(1.0, |units| units[trajectory]);
            let is_sound = !chunk.ends.status[trajectory].has_failed() && interval > 0.0;
            let own = self.brief.label_of(chunk.inputs.indices[trajectory]);
            for (y, values) in self.plot.y.iter().zip(&trace.values) {
                let mut spectrum =
                    is_sound.then(|| Spectrum::new(values, interval, &mut self.planner)).flatten();
                match (&mut spectrum, &self.stage) {
                    (Some(spectrum), Stage::Final) if self.plot.along.is_some() => {
                        let highest =
                            self.stated_reach().unwrap_or(4.0 * self.probed_reach.max(spectrum.reach));
                        spectrum.reduce(highest, KEPT_OF_A_COLUMN);
                    }
                    (Some(spectrum), Stage::Final) => {
                        spectrum.reduce(self.stated_reach().unwrap_or(f64::INFINITY), KEPT_OF_A_LINE)
                    }
                    (Some(spectrum), Stage::SecondRate(_)) => {
                        self.probed_reach = self.probed_reach.max(spectrum.reach)
                    }
                    _ => {}
                }
                let name = if self.plot.y.len() > 1 { notation::formula(&y.name) } else { Label::default() };
                self.spectra.push((Label::joined([name, own.clone()], ", "), spectrum));
            }
        }
        Ok(())
    }

    fn rerun(&mut self) -> Option<Rerun> {
        let highest = (self.most_intervals / OTHER_RATE).floor();
        self.stage = match std::mem::replace(&mut self.stage, Stage::Final) {
            Stage::Counting if self.is_stepwise() => {
                self.is_too_fast = self.intervals > self.most_intervals;
                self.intervals = self.intervals.min(self.most_intervals.floor());
                Stage::Final
            }
            Stage::Counting => {
                self.intervals = self.intervals.ceil().min(highest);
                Stage::FirstRate
            }
            Stage::FirstRate => Stage::SecondRate(std::mem::take(&mut self.spectra)),
            Stage::SecondRate(first) => {
                let mut pairs = first.iter().zip(&self.spectra);
                self.is_too_fast = pairs.any(|((_, one), (_, other))| {
                    one.as_ref().zip(other.as_ref()).is_some_and(|(one, other)| !one.agrees_with(other))
                });
                self.spectra.clear();
                if self.is_too_fast && self.intervals < highest {
                    self.intervals = (GROWTH * self.intervals).min(highest);
                    Stage::FirstRate
                } else {
                    Stage::Final
                }
            }
            Stage::Final => return None,
        };
        let probe = self.probe();
        Some(match self.stage {
            Stage::SecondRate(_) => Rerun { intervals: OTHER_RATE * self.intervals, ..probe },
            Stage::Final => Rerun { indices: self.indices.clone(), ..probe },
            _ => probe,
        })
    }
}

impl Picture for SpectrumSink<'_> {
    fn draw(&mut self) -> Figure {
        let mut panel = self.plot.along.map_or_else(|| self.lines(), |axis| self.map(axis));
        let lost =
            self.spectra.iter().step_by(self.plot.y.len()).filter(|(_, spectrum)| spectrum.is_none()).count()
                as u64;
        panel.add_notes([
            (lost > 0 && self.plot.along.is_none())
                .then(|| counted(lost, "has", "have") + " no spectrum, for a failure or an early end"),
            self.is_too_fast.then(|| {
                "some frequencies may be aliases: the run is too long for its fastest motion".to_owned()
            }),
        ]);
        panel.into()
    }
}
