//! Follows a trajectory on from its end, in rounds, until it is clear what it has settled on.

use rayon::prelude::*;

use super::cell::Cell;
use super::irregular::{self, Twin};
use super::records::{Records, SAMPLES};
use super::regular::{self, Repetition};
use super::shape::Shape;
use super::space::{Space, States};
use super::surface::Surface;
use super::tracer::{Leg, Section, Tracer, Track};
use super::{Doubt, Kind};
use crate::error::Result;

/// The rows of a short round.
pub const SHORT: usize = 256;
const SHORT_ROUNDS: usize = 2;
const LONG_ROUNDS: usize = 6;
/// Near a resonance, a motion takes many rounds to fill its torus. It gets up to this many more while it seems to do so.
const FILLING_ROUNDS: usize = 18;
/// In short legs. A leg that fails may have used up all its steps.
const COST_OF_FAILURE: usize = 32;
/// Without a drive, there are about this many rows in a loop.
pub const ROWS_PER_LOOP: f64 = 4.0;
/// A round in which the motion makes no loops lasts at most this many times as long as the run, if it is a short one.
const MAX_DURATIONS: f64 = 2.0;

/// An attractor, as one probe has found it.
pub struct Found {
    pub kind: Kind,
    /// The least; NaN unless the kind is periodic.
    pub period: f64,
    /// A state on it, at the phase of the samples.
    pub point: Vec<f64>,
    pub shape: Shape,
    /// The time between rows that suits its motion.
    pub interval: f64,
}

pub struct Verdict {
    pub outcome: std::result::Result<Found, Doubt>,
    /// What it took, in short legs.
    pub cost: usize,
}

/// What all probes of a run share.
pub struct Probing<'a, 't> {
    pub space: &'a Space,
    pub tracer: &'a mut Tracer<'t>,
    pub surface: &'a mut Surface,
    /// The rows of a long round.
    pub long: usize,
}

pub struct Probe<'c> {
    pub cell: &'c Cell,
    state: Vec<f64>,
    /// The time between rows: the drive's period if there is one.
    pub interval: f64,
    /// Serves in place of a drive's phase.
    pub section: Option<Section>,
    /// The sizes of the components in the last round.
    units: Vec<f64>,
    twin: Option<Twin>,
    /// The rows of the last round, if that was a long one.
    earlier: Option<States>,
    /// The rows of the rounds before that, since which the motion has been as steady as on a torus.
    history: Option<States>,
    pub cost: usize,
    progress: Progress,
}

enum Progress {
    Undecided,
    Repeats(Repetition),
    /// A torus or a chaotic set, with the rows of its last round. It attracts unless volume is conserved.
    Wanders(Found, States),
    Decided(std::result::Result<Found, Doubt>),
}

/// Through the mean of the component that moves most.
fn section_through<'a>(
    space: &Space,
    states: impl Iterator<Item = &'a [f64]> + Clone,
    scales: &[f64],
) -> Section {
    let extents = space.extents(states.clone());
    let size = |k: &usize| extents[*k] / scales[*k];
    let component = space.moving.iter().copied().max_by(|a, b| size(a).total_cmp(&size(b))).unwrap_or(0);
    let values: Vec<f64> = states.map(|state| state[component]).collect();
    let total: f64 = values.iter().map(|&value| space.gap(component, value, values[0])).sum();
    Section { component, level: space.gap(component, values[0] + total / values.len() as f64, 0.0) }
}

impl<'c> Probe<'c> {
    pub fn new(space: &Space, cell: &'c Cell, records: &Records, position: u32) -> Self {
        let section = || section_through(space, records.samples(position), &cell.scales);
        Self {
            cell,
            state: records.sample(position, SAMPLES - 1).to_vec(),
            interval: cell.period().unwrap_or(0.1237 * cell.duration / SHORT as f64),
            section: cell.period().is_none().then(section),
            units: cell.scales.clone(),
            twin: None,
            earlier: None,
            history: None,
            cost: 0,
            progress: Progress::Undecided,
        }
    }

    /// The probe's own leg and, in a long round, its twin's.
    fn legs(&mut self, space: &Space, rows: usize) -> Vec<Leg<'c>> {
        let mut states = vec![&self.state];
        if rows > SHORT {
            states.push(&self.twin.get_or_insert_with(|| Twin::new(space, &self.state, &self.units)).state);
        }
        self.cost += states.len() * rows / SHORT;
        states.into_iter().map(|state| self.cell.leg(state, self.interval, rows, self.section)).collect()
    }

    fn judge(&mut self, space: &Space, track: Track, of_twin: Option<Track>) {
        self.state = track.rows.last().to_vec();
        if let Some(repetition) = regular::repetition(space, self.cell, &track) {
            self.progress = Progress::Repeats(repetition);
            return;
        }
        let scales = &self.cell.scales;
        self.units = irregular::units(space, &track.rows, scales);
        if self.section.is_some() {
            let rows = track.rows.len();
            self.section = Some(section_through(space, track.rows.tail(rows / 2), scales));
            self.interval = if track.crossings >= 4.0 {
                // The rows must not keep step with the loops, least of all in every round.
                let jitter = 0.9 + 0.1 * (0.618 * self.cost as f64).fract();
                jitter * self.interval * rows as f64 / (0.5 * track.crossings * ROWS_PER_LOOP)
            } else {
                (4.0 * self.interval).min(MAX_DURATIONS * self.cell.duration / SHORT as f64)
            };
        }
        let (Some(mut twin), Some(of_twin)) = (self.twin.take(), of_twin) else {
            self.history = None;
            return;
        };
        let growth = twin.follow(space, &track.rows, &of_twin.rows);
        if growth.can_go_on() {
            self.twin = Some(twin);
        }
        let shape = self.lasting_set(space, growth.kind(), &track.rows, &of_twin.rows);
        match growth.kind().zip(shape) {
            Some((kind, shape)) => {
                let point = space.wrapped(&self.state);
                let found = Found { kind, period: f64::NAN, point, shape, interval: self.interval };
                self.progress = Progress::Wanders(found, track.rows);
            }
            None => self.earlier = Some(track.rows),
        }
    }

    /// The torus or the chaotic set that the motion has kept to, and its twin too, if there is one.
    fn lasting_set(
        &mut self,
        space: &Space,
        kind: Option<Kind>,
        rows: &States,
        of_twin: &States,
    ) -> Option<Shape> {
        let history = self.history.take();
        let kind = kind?;
        let earlier = self.earlier.as_ref()?;
        let is_steady = |before| irregular::is_steady(space, kind, before, rows, of_twin, &self.units);
        let revisited = |before| irregular::revisited_set(space, before, rows, of_twin, &self.units);
        if !is_steady(earlier) {
            return None;
        }
        let shape = revisited(earlier);
        if shape.is_some() || kind != Kind::Quasiperiodic {
            return shape;
        }
        // Near a resonance, the rows creep along the torus as they would towards a cycle. But only on a torus do they come
        // round to old rows again. The last round is left out of those, since any slow motion is near that.
        let mut history = history.unwrap_or_else(|| States::new(space.width(), []));
        if history.len() > 0 {
            if !is_steady(&history) {
                return None;
            }
            if let Some(shape) = revisited(&history) {
                return Some(shape);
            }
        }
        history.append(earlier);
        self.history = Some(history);
        None
    }
}

impl Probing<'_, '_> {
    pub fn follow(&mut self, mut probes: Vec<Probe>) -> Result<Vec<Verdict>> {
        for round in 0..SHORT_ROUNDS + LONG_ROUNDS {
            self.round(&mut probes, if round < SHORT_ROUNDS { SHORT } else { self.long })?;
        }
        for _ in 0..FILLING_ROUNDS {
            for probe in &mut probes {
                if matches!(probe.progress, Progress::Undecided) && probe.history.is_none() {
                    probe.progress = Progress::Decided(Err(Doubt::Restless));
                }
            }
            self.round(&mut probes, self.long)?;
        }
        let mut repeating = Vec::new();
        let mut wandering = Vec::new();
        for (k, probe) in probes.iter_mut().enumerate() {
            match std::mem::replace(&mut probe.progress, Progress::Undecided) {
                Progress::Repeats(repetition) => repeating.push((k, repetition)),
                Progress::Wanders(found, rows) => wandering.push((k, found, rows)),
                other => probe.progress = other,
            }
        }
        for (k, outcome) in self.confirm(&mut probes, repeating)? {
            probes[k].progress = Progress::Decided(outcome);
        }
        let tracks: Vec<(&Probe, &States)> =
            wandering.iter().map(|(k, _, rows)| (&probes[*k], rows)).collect();
        let conserving = self.conserve_volume(&tracks)?;
        for ((k, found, _), conserves) in wandering.into_iter().zip(conserving) {
            probes[k].progress =
                Progress::Decided(if conserves { Err(Doubt::Conservative) } else { Ok(found) });
        }
        let verdict = |probe: Probe| match probe.progress {
            Progress::Decided(outcome) => Verdict { outcome, cost: probe.cost },
            _ if probe.history.is_some() => Verdict { outcome: Err(Doubt::Resonant), cost: probe.cost },
            _ => Verdict { outcome: Err(Doubt::Restless), cost: probe.cost },
        };
        Ok(probes.into_iter().map(verdict).collect())
    }

    fn round(&mut self, probes: &mut [Probe], rows: usize) -> Result<()> {
        let space = self.space;
        let mut open: Vec<&mut Probe> =
            probes.iter_mut().filter(|probe| matches!(probe.progress, Progress::Undecided)).collect();
        let legs: Vec<Leg> = open.iter_mut().flat_map(|probe| probe.legs(space, rows)).collect();
        let mut tracks = self.tracer.run(&legs)?.into_iter();
        let mut pairs = Vec::new();
        while let Some(own) = tracks.next() {
            pairs.push((own, if rows > SHORT { tracks.next().flatten() } else { None }));
        }
        open.into_par_iter().zip(pairs).for_each(|(probe, (own, of_twin))| match own {
            Some(track) => probe.judge(space, track, of_twin),
            None => {
                probe.cost += COST_OF_FAILURE;
                probe.progress = Progress::Decided(Err(Doubt::Lost));
            }
        });
        Ok(())
    }
}
