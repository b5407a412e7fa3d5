//! Tightens the pilot's choice until a sample keeps its attractors in a tighter run.
//!
//! The pilot excuses errors that grow as chaos does. But after a chaotic transient, such an error decides where a
//! trajectory ends. Paths cannot tell that from lasting chaos, in which the attractor stays the same, so the search does.

use super::{Records, Reruns, find};
use crate::backend::Progress;
use crate::ensemble::{Chunk, Device, Engine, Sink};
use crate::error::Result;
use crate::pilot::{Choice, STEP_FACTOR};
use crate::precision::Precision;
use crate::problem::{AttractorSearch, Problem, Role, Status};
use crate::sampling::{Ensemble, Span, spread};
use crate::study::{Settings, Study};

/// A setting that gets 3% of the labels wrong passes on fewer than one in a hundred samples of this size.
const SAMPLE: u64 = 400;
/// One label in this many may differ.
const LABELS_PER_MISS: usize = 100;
/// The points of a chain share their errors, and the CPU steps this many chains as fast as one.
const MIN_CHAINS: u64 = 8;
/// A tighter run may take this many steps, however few the looser one took.
const SPARE_STEPS: f64 = 2000.0;
/// In chaos, two runs stall on different trajectories. Their counts may differ by this many standard deviations.
const STALL_DEVIATIONS: f64 = 4.0;

/// The sample, as one setting runs it.
struct Trial {
    problem: Problem,
    search: AttractorSearch,
    rows: Chunk,
}

/// Whole chains, since a point of a carried axis needs all the points before it.
fn sample(ensemble: &Ensemble) -> Vec<u64> {
    let along_chain = ensemble.carry.as_ref().map_or(Span::NONE, |carry| ensemble.span_of_axis(carry.axis));
    let Span { stride, period: points } = along_chain;
    let chains = SAMPLE.div_ceil(points).max(MIN_CHAINS);
    let mut indices = Vec::new();
    for chain in spread(ensemble.trajectories() / points, chains as usize) {
        let head = chain / stride * stride * points + chain % stride;
        indices.extend((0..points).map(|point| head + point * stride));
    }
    indices.sort_unstable();
    indices
}

impl Trial {
    /// The steps of a `looser` trial limit this one's, which could otherwise chase rounding for ever.
    fn run(study: &Study, settings: &Settings, looser: Option<&Self>, progress: Progress) -> Result<Self> {
        // On a graph of its own, so that the run's kernels stay as they are.
        let Study { mut problem, report, .. } =
            study.read_in(settings.precision)?.settled(settings.clone())?;
        problem.saving = None;
        for event in problem.events.iter_mut().filter(|event| event.role != Role::Sampler) {
            event.record = 0;
        }
        if let Some(looser) = looser.filter(|_| problem.solver.is_adaptive()) {
            let longest = looser.rows.ends.steps.iter().copied().fold(0.0, f64::max);
            let limit = (STEP_FACTOR * longest + SPARE_STEPS) as u32;
            problem.solver.max_steps = Some(limit.min(problem.solver.max_accepted()));
        }
        let rows =
            Engine::new(&problem, &Device::Cpu)?.rows(&problem, &sample(&problem.ensemble), progress)?;
        Ok(Self { problem, search: report.attractors.expect("the study has [attractors]"), rows })
    }

    fn len(&self) -> usize {
        self.rows.inputs.len()
    }

    fn allowed_misses(&self) -> usize {
        self.len() / LABELS_PER_MISS
    }

    fn stalls(&self) -> f64 {
        self.rows.ends.status.iter().filter(|&&status| status == Status::Stalled).count() as f64
    }

    /// Whether it loses trajectories that the looser one ends, as it does to a `max_steps` that the study names.
    fn falls_behind(&self, looser: &Self) -> bool {
        let scatter = STALL_DEVIATIONS * looser.stalls().sqrt();
        self.stalls() > looser.stalls() + scatter + self.allowed_misses() as f64
    }

    /// How many trajectories have another label in the tighter trial, or have one in only one of the two.
    fn misses(&self, tighter: &Self, study: &Study, progress: Progress) -> Result<usize> {
        // One search of both gives their attractors the same numbers, and finds those that only one reaches.
        let mut records = Records::new(&tighter.problem, &tighter.search, 2 * self.len() as u64)?;
        records.accept(&tighter.rows)?;
        records.accept(&self.rows)?;
        let no_reruns = Reruns { positions: &[], records: &records };
        let labels = find(study, &tighter.problem, &records, &no_reruns, progress)?.labels;
        let (tight, loose) = labels.split_at(self.len());
        Ok(tight.iter().zip(loose).filter(|(tight, loose)| tight != loose).count())
    }
}

fn fault(loose: &Settings, misses: usize, count: usize) -> String {
    let setting = match loose.precision {
        Precision::F32 => "in f32".to_owned(),
        _ => format!("with {} at rtol {:e}", loose.method, loose.rtol()),
    };
    format!("{setting}, `attractor` is wrong for {misses} of a sample of {count}")
}

/// Takes the first of the choice's settings whose labels the next one confirms, or else the last.
/// `progress` hears nothing of use, but can interrupt.
pub fn tighten_for_labels(study: &Study, choice: &mut Choice, progress: Progress) -> Result<()> {
    if study.report.attractors.is_none() || choice.tighter.is_empty() {
        return Ok(());
    }
    let mut trial = Trial::run(study, &choice.settings, None, progress)?;
    for settings in std::mem::take(&mut choice.tighter) {
        let tighter = Trial::run(study, &settings, Some(&trial), progress)?;
        if tighter.falls_behind(&trial) {
            continue;
        }
        let misses = trial.misses(&tighter, study, progress)?;
        if misses <= trial.allowed_misses() {
            break;
        }
        choice.replace(settings, &fault(&choice.settings, misses, trial.len()));
        trial = tighter;
    }
    Ok(())
}
