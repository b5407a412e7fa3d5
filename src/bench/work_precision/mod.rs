//! A work-precision diagram: one study's error against its time, over methods, tolerances and precisions.

mod results;
mod settings;
mod truth;

use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use results::{Curve, Point, Tradeoffs};

use super::Benchmark;
use super::measure::checked_sample;
use crate::backend::Progress;
use crate::ensemble::{Device, DeviceChoice, Engine};
use crate::error::{Error, Result};
use crate::precision::Precision;
use crate::problem::methods::Method;
use crate::problem::{Problem, Stepping};
use crate::run::Settled;
use crate::sampling::spread;
use crate::study::Study;
use settings::{Accuracy, Setting};
use truth::Truth;

/// These sections change no row, and could refuse a setting.
const UNUSED_SECTIONS: [&str; 4] = ["plot", "rare", "orbits", "equilibria"];
/// Fixed steps start from this many times fewer than the truth took.
const FIRST_COARSENESS: u64 = 4;
/// Fixed steps are halved until that has failed this many times in a row to halve the error, which rounding then rules.
const MAX_STALLS: u32 = 2;
/// The ensemble that is timed grows fourfold from the first size until it takes this share of all the time.
const FIRST_TIMED: u64 = 256;
const TIMING_SHARE: f64 = 1.0 / 2000.0;
const REPEATS: usize = 3;
/// One setting may take this share of all the time, and at least this many seconds.
const SETTING_SHARE: f64 = 0.1;
const MIN_SETTING_SECONDS: f64 = 5.0;

/// A curve that is being followed.
struct Progression<'a> {
    curve: Curve,
    device: &'a Device,
    next: Option<Setting>,
    stalls: u32,
}

struct Trials<'a> {
    benchmark: &'a Benchmark,
    study: &'a Study,
    truth: Truth,
}

fn require_one_truth(study: &Study) -> Result<()> {
    let why = if study.problem.is_map() {
        "a map has no method or tolerance"
    } else if !study.problem.noise.is_empty() {
        "with noise, another step gives other paths; `run --converge` tests the step"
    } else if study.fit.is_some() {
        "use the study that this one's [fit] makes"
    } else {
        return Ok(());
    };
    Err(Error::Input(format!("cannot compare this study's settings: {why}")))
}

fn empty_curve(label: &str, device: &Device, method: Method, precision: Precision) -> Curve {
    Curve {
        label: label.to_owned(),
        device: device.info(),
        method: method.name(),
        precision: precision.name(),
        points: Vec::new(),
        reason: None,
        disagrees: false,
    }
}

impl Trials<'_> {
    /// The best seconds of a few repeats for the whole ensemble, and how many trajectories were timed.
    fn time(&self, problem: &Problem, engine: &mut Engine, progress: Progress) -> Result<(f64, u64)> {
        let all = problem.ensemble.trajectories();
        let mut once = |count: u64| {
            let indices = spread(all, count as usize);
            let began = Instant::now();
            for chunk in indices.chunks(engine.capacity) {
                engine.integrate(problem, &problem.inputs(chunk.to_vec()), progress)?;
            }
            Ok(began.elapsed().as_secs_f64())
        };
        let mut count = FIRST_TIMED.min(all);
        let mut seconds = once(count)?;
        while count < all && seconds < TIMING_SHARE * self.benchmark.seconds {
            count = all.min(4 * count);
            seconds = once(count)?;
        }
        for _ in 1..REPEATS {
            seconds = seconds.min(once(count)?);
        }
        Ok((seconds * all as f64 / count as f64, count))
    }

    /// `None` if most of the sample fails, as with too long a step.
    fn measure(&self, study: &Study, device: &Device, progress: Progress) -> Result<Option<Point>> {
        let problem = &Problem { saving: None, ..study.problem.clone() };
        let tamper = self.benchmark.tamper;
        let mut engine = Engine::on_each(problem, std::slice::from_ref(device), tamper, None)?.remove(0);
        let ends = engine.integrate(problem, &problem.inputs(self.truth.indices.clone()), progress)?;
        let error = self.truth.error(problem, &ends).max(self.truth.resolution);
        if error.is_infinite() {
            return Ok(None);
        }
        if let (_, Some(how)) = checked_sample(problem, &mut engine, progress)? {
            return Err(Error::Disagrees(how));
        }
        let (seconds, timed) = self.time(problem, &mut engine, progress)?;
        if let Some(fault) = engine.warnings.first() {
            return Err(Error::Run(fault.clone()));
        }
        let rtol =
            if let Stepping::Adaptive { rtol, .. } = problem.solver.stepping { Some(rtol) } else { None };
        Ok(Some(Point { rtol, steps: None, flags: Vec::new(), error, seconds, timed }))
    }

    /// Adds a point, or the reason why there is none. Returns whether the curve can go on.
    fn extend(
        &self,
        curve: &mut Curve,
        measure: impl FnOnce(Progress) -> Result<Option<Point>>,
        progress: Progress,
    ) -> Result<bool> {
        let allowed =
            Duration::from_secs_f64(MIN_SETTING_SECONDS.max(SETTING_SHARE * self.benchmark.seconds));
        let began = Instant::now();
        match measure(&|done| {
            if began.elapsed() > allowed { Err(Error::Interrupted) } else { progress(done) }
        }) {
            Ok(point) => {
                curve.points.extend(point);
                return Ok(true);
            }
            Err(Error::Interrupted) => {
                progress(0.0)?;
                curve.reason = Some(format!("its next setting takes over {} s", allowed.as_secs()));
            }
            Err(why) => {
                curve.disagrees = matches!(why, Error::Disagrees(_));
                curve.reason = Some(why.brief());
            }
        }
        Ok(false)
    }

    fn advance(&self, progression: &mut Progression, progress: Progress) -> Result<()> {
        let Progression { curve, device, next, stalls } = progression;
        let Some(setting) = next.take() else { return Ok(()) };
        let best = curve.points.iter().map(|point| point.error).fold(f64::INFINITY, f64::min);
        let label = curve.label.clone();
        let measure = |progress: Progress| {
            let choice: DeviceChoice = label.parse().map_err(Error::Input)?;
            let settled = Settled::by_pilot(&setting.applied_to(self.study)?, &choice, progress)?;
            let steps = if let Accuracy::Steps(steps) = setting.accuracy { Some(steps) } else { None };
            let mut flags = vec!["--device".to_owned(), label.clone()];
            flags.extend(setting.flags(self.study));
            Ok(self.measure(&settled.study, device, progress)?.map(|point| Point { steps, flags, ..point }))
        };
        if !self.extend(curve, measure, progress)? {
            return Ok(());
        }
        if let Some(last) = curve.points.last() {
            let is_stalled = last.steps.is_some() && 2.0 * last.error > best && best < self.truth.parted;
            *stalls = if is_stalled { *stalls + 1 } else { 0 };
            if *stalls == MAX_STALLS || last.error <= self.truth.resolution {
                return Ok(());
            }
        }
        *next = setting.tighter();
        Ok(())
    }
}

impl Benchmark {
    /// The curves take turns, so that each has its loosest settings if the time runs out.
    pub fn work_precision(&self, study: &Study, progress: Progress) -> Result<(Tradeoffs, Vec<PathBuf>)> {
        require_one_truth(study)?;
        let outputs = self.open_outputs(std::slice::from_ref(study))?;
        let bare = &study.changed(&study.removals_of(&UNUSED_SECTIONS), Default::default())?;
        let groups = self.groups(&|_| progress(0.0))?;
        let own_method = groups[0].studies[0].problem.solver.method;
        let trials = Trials {
            benchmark: self,
            study: bare,
            truth: Truth::find(bare, own_method, &|_| progress(0.0))?,
        };

        let began = Instant::now();
        let progress = &|_| progress((began.elapsed().as_secs_f64() / self.seconds).min(1.0));
        // Explicit methods get nowhere on stiff equations, and would only use up the time.
        let usual = if own_method.is_stiff() { &[][..] } else { &["rk4", "tsit5", "dop853"] };
        let is_tried = |method: &Method| usual.contains(&method.name()) || method.name() == own_method.name();
        let mut own = Vec::new();
        let mut progressions = Vec::new();
        for super::Group { label, device, studies } in &groups {
            let solver = &studies[0].problem.solver;
            let mut curve = empty_curve(label, device, solver.method, device.serves(solver.precision));
            trials.extend(&mut curve, |progress| trials.measure(&studies[0], device, progress), progress)?;
            for point in &mut curve.points {
                point.flags = vec!["--device".to_owned(), label.clone()];
            }
            own.push(curve);
            for precision in self.precisions_of(device) {
                for method in Method::ALL.into_iter().filter(is_tried) {
                    let next =
                        Some(Setting::loosest(method, precision, trials.truth.steps() / FIRST_COARSENESS));
                    let curve = empty_curve(label, device, method, precision);
                    progressions.push(Progression { curve, device, next, stalls: 0 });
                }
            }
        }
        loop {
            for progression in &mut progressions {
                if progression.next.is_some()
                    && !progression.curve.points.is_empty()
                    && began.elapsed().as_secs_f64() > self.seconds
                {
                    progression.next = None;
                    progression.curve.reason = Some("the time ran out; `--seconds` gives more".to_owned());
                }
                trials.advance(progression, progress)?;
            }
            if progressions.iter().all(|progression| progression.next.is_none()) {
                break;
            }
        }

        let tradeoffs = Tradeoffs {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            study: study.recipe.study.clone(),
            trajectories: study.problem.ensemble.trajectories(),
            resolution: trials.truth.resolution,
            curves: progressions.into_iter().map(|progression| progression.curve).collect(),
            own,
        };
        let written = super::publish(outputs, &tradeoffs, |title, format| tradeoffs.draw(title, format))?;
        Ok((tradeoffs, written))
    }
}
