//! Finds what an ensemble's trajectories settle on. `docs/attractors.md` has the method.
//!
//! The run keeps a few states of each trajectory, as [`Records`]. A few trajectories then go on as probes, tightly and on the
//! CPU, until each shows a point, a cycle, a torus or a chaotic set that attracts. The records are compared with those
//! sets, and a trajectory that fits none is the next probe. Nothing here depends on the chunks, the devices or the clock.

mod basins;
mod cell;
mod doubts;
mod grouping;
mod irregular;
mod periods;
mod probe;
mod records;
mod regular;
mod reruns;
mod scales;
mod shape;
mod space;
mod surface;
mod tracer;
mod tree;
mod trials;

use std::collections::BTreeMap;

use rayon::prelude::*;

pub use basins::BasinMeasures;
pub use records::Records;
pub use reruns::{LabelCheck, Reruns};
pub use trials::tighten_for_labels;

use crate::backend::Progress;
use crate::error::Result;
use crate::output::Finding;
use crate::precision::Precision;
use crate::problem::{AttractorSearch, Problem, inputs_of_turns, turns};
use crate::study::Study;
use cell::{Cell, CellReader};
use doubts::{Doubt, Doubts};
use grouping::{Basin, Grouping};
use probe::{Probe, Probing};
use records::Members;
use space::Space;
use surface::Surface;
use tracer::{Leg, Tracer};

/// The rows of a probe's long round. It is the second number in a sweep of many cells, or in a large system.
const LONG: usize = 4096;
const LESS_LONG: usize = 1024;
const MANY_CELLS: usize = 1024;
const MANY_COMPONENTS: usize = 64;
/// The probes that are followed together keep about this many numbers of each round.
const MAX_NUMBERS: usize = 1 << 21;
/// The most probes of one cell at a time.
const MAX_PROBES: usize = 32;
/// The most trajectories that test a chaotic set for escapes.
const MAX_ESCAPE_LEGS: usize = 16;
/// What a lone cell may spend on probes that find nothing new, in short legs; and what any cell may.
const BUDGET: usize = 2048;
const MIN_BUDGET: usize = 64;
/// A cell may spend one more for this many trajectories.
const TRAJECTORIES_PER_LEG: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Kind {
    Fixed,
    Periodic,
    Quasiperiodic,
    Chaotic,
}

impl Kind {
    const NAMES: [&str; 4] = ["fixed", "periodic", "quasiperiodic", "chaotic"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Attractor {
    /// The values of the swept inputs in its cell.
    pub swept: Vec<f64>,
    /// From 1 in each cell.
    pub number: usize,
    pub kind: Kind,
    /// NaN unless it is periodic.
    pub period: f64,
    /// The same over the study's `every`.
    drive_periods: f64,
    pub fraction: f64,
    pub fraction_error: f64,
    point: Vec<f64>,
}

/// What a run's trajectories have settled on.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Attractors {
    pub swept_names: Vec<String>,
    pub all: Vec<Attractor>,
    /// How many trajectories have no attractor, though they ran to the end.
    pub unsettled: u64,
    /// How many an event has stopped.
    pub stopped: u64,
    /// `None` unless the ensemble is a whole grid of two starts.
    pub basins: Option<BasinMeasures>,
    /// `None` if no trajectory with an attractor was rerun.
    pub label_check: Option<LabelCheck>,
    pub warning: Option<String>,
}

pub struct Labelling {
    pub attractors: Attractors,
    /// Each trajectory's attractor in the order of the records, or 0 if it has none.
    pub labels: Vec<u16>,
    /// The same for the reruns, which have no say in what is found.
    pub rerun_labels: Vec<u16>,
}

/// `problem` is that of the pass which made the records. `progress` hears nothing of use, but can interrupt.
pub fn find(
    study: &Study,
    problem: &Problem,
    records: &Records,
    reruns: &Reruns,
    progress: Progress,
) -> Result<Labelling> {
    // On a graph of its own, so that the run's kernels stay as they are.
    let Study { bare, report, .. } = study.read_in(Precision::F64)?;
    let search = report.attractors.expect("the study has [attractors]");
    let live: Vec<&Members> = records.cells.iter().filter(|members| !members.finished.is_empty()).collect();
    let width = bare.ode.layout().own().len();
    let long = if live.len() > MANY_CELLS || width > MANY_COMPONENTS { LESS_LONG } else { LONG };
    let at_once = (MAX_NUMBERS / (long * (width + 1))).max(1);
    let budget = (BUDGET / live.len().isqrt().max(1)).max(MIN_BUDGET);

    let mut by_cell: Vec<Vec<Attractor>> = live.iter().map(|_| Vec::new()).collect();
    let mut labels = vec![0; records.indices.len()];
    let mut rerun_labels = vec![0; reruns.positions.len()];
    let mut doubts = Doubts::default();
    for (space, numbers) in spaces(problem, &bare, records, &live) {
        let mut tracer = Tracer::new(&bare, &problem.solver, &space, progress);
        let mut reader = CellReader::new(problem, &bare, &search, &space, records);
        let mut surface = Surface::new(&bare, &space);
        for numbers in numbers.chunks(at_once) {
            let batch: Vec<&Members> = numbers.iter().map(|&k| live[k]).collect();
            let cells = reader.read(&batch, &mut tracer)?;
            let mut groupings = Vec::new();
            for (cell, members) in cells.iter().zip(batch) {
                let budget = budget + members.finished.len() / TRAJECTORIES_PER_LEG;
                groupings.push(Grouping::new(&space, records, cell, members, budget));
            }
            let mut probing = Probing { space: &space, tracer: &mut tracer, surface: &mut surface, long };
            group(&mut groupings, records, &mut probing, at_once)?;
            test_for_escapes(&mut groupings, &mut probing, (MANY_CELLS / live.len()).min(MAX_ESCAPE_LEGS))?;
            for ((grouping, cell), &k) in groupings.into_iter().zip(&cells).zip(numbers) {
                let (basins, own_doubts) = grouping.finish(reruns);
                doubts.merge(own_doubts);
                for (basin, number) in basins.into_iter().zip(1..) {
                    for &position in &basin.positions {
                        labels[position as usize] = number as u16;
                    }
                    for &position in &basin.reruns {
                        rerun_labels[position as usize] = number as u16;
                    }
                    by_cell[k].push(Attractor::new(basin, number, cell, live[k]));
                }
            }
        }
    }

    let finished: usize = live.iter().map(|members| members.finished.len()).sum();
    let unsettled = (finished - labels.iter().filter(|&&label| label > 0).count()) as u64;
    let warning = if finished == 0 && records.stopped > 0 {
        Some(
            "no attractor can be found, since an event has stopped every trajectory that did not fail"
                .to_owned(),
        )
    } else {
        doubts.warning(unsettled, labels.len() as u64)
    };
    let attractors = Attractors {
        swept_names: search.swept.iter().map(|&k| problem.ensemble.varied[k].name.clone()).collect(),
        all: by_cell.into_iter().flatten().collect(),
        unsettled,
        stopped: records.stopped,
        basins: grid_columns(problem, records).map(|columns| BasinMeasures::new(&labels, columns)),
        label_check: LabelCheck::new(reruns, &labels, &rerun_labels),
        warning,
    };
    Ok(Labelling { attractors, labels, rerun_labels })
}

/// Each space that the cells have, with their positions in `live`. A swept wavenumber gives them different turns.
fn spaces(
    problem: &Problem,
    bare: &Problem,
    records: &Records,
    live: &[&Members],
) -> Vec<(Space, Vec<usize>)> {
    let common = Space::new(bare);
    let deciding = inputs_of_turns(bare, &common.turns);
    if deciding.is_empty() {
        return vec![(common, (0..live.len()).collect())];
    }
    let inputs =
        problem.inputs(live.iter().map(|members| records.indices[members.finished[0] as usize]).collect());
    let mut folded = bare.clone();
    let mut spaces: Vec<(Space, Vec<usize>)> = Vec::new();
    let mut by_values = BTreeMap::new();
    for cell in 0..live.len() {
        let values: Vec<u64> = deciding.iter().map(|&k| inputs.columns[k][cell].to_bits()).collect();
        let position = *by_values.entry(values).or_insert_with(|| {
            for &k in &deciding {
                let value = bare.graph.number(inputs.columns[k][cell]);
                folded.ensemble.fixed.insert(bare.ensemble.varied[k].symbol, value);
            }
            let own: Vec<Option<f64>> =
                common.turns.iter().zip(turns(&folded)).map(|(a, b)| a.or(b)).collect();
            spaces.iter().position(|(space, _)| space.turns == own).unwrap_or_else(|| {
                spaces.push((Space { turns: own, ..common.clone() }, Vec::new()));
                spaces.len() - 1
            })
        });
        spaces[position].1.push(cell);
    }
    spaces
}

/// Probes the cells side by side, with more trajectories of each at every turn, until none has any left in doubt.
fn group(groupings: &mut [Grouping], records: &Records, probing: &mut Probing, at_once: usize) -> Result<()> {
    let mut count = (MAX_PROBES / 8 / groupings.len()).clamp(1, at_once);
    loop {
        let taken: Vec<Vec<u32>> =
            groupings.iter_mut().map(|grouping| grouping.take_doubtful(count)).collect();
        let open = taken.iter().filter(|members| !members.is_empty()).count();
        if open == 0 {
            return Ok(());
        }
        let mut probes = Vec::new();
        for (grouping, members) in groupings.iter().zip(&taken) {
            let probe =
                |&member| Probe::new(probing.space, grouping.cell, records, grouping.position(member));
            probes.extend(members.iter().map(probe));
        }
        let mut verdicts = probing.follow(probes)?.into_iter();
        let heard: Vec<Vec<_>> =
            taken.into_iter().map(|members| members.into_iter().zip(verdicts.by_ref()).collect()).collect();
        groupings.par_iter_mut().zip(heard).for_each(|(grouping, heard)| {
            for (member, verdict) in heard {
                grouping.hear(member, verdict);
            }
        });
        count = (2 * count).min(MAX_PROBES).min(at_once / open).max(1);
    }
}

/// Follows `count` more trajectories from each chaotic set for a long round. If one leaves, the set is a transient.
fn test_for_escapes(groupings: &mut [Grouping], probing: &mut Probing, count: usize) -> Result<()> {
    let legs: Vec<Leg> =
        groupings.iter().flat_map(|grouping| grouping.escape_legs(count, probing.long)).collect();
    let mut tracks = probing.tracer.run(&legs)?.into_iter();
    for grouping in groupings {
        grouping.hear_escapes(count, &mut tracks);
    }
    Ok(())
}

/// The points along the faster axis, if the records are those of a whole grid of two starts.
fn grid_columns(problem: &Problem, records: &Records) -> Option<usize> {
    let ensemble = &problem.ensemble;
    let sides: Vec<u64> =
        ensemble.axes.iter().map(|axis| axis.points()).filter(|&points| points > 1).collect();
    let [rows, columns] = sides[..] else { return None };
    let count = records.indices.len() as u64;
    (records.cells.len() == 1 && count == rows * columns && count == ensemble.trajectories())
        .then_some(columns as usize)
}

impl Attractor {
    fn new(basin: Basin, number: usize, cell: &Cell, members: &Members) -> Self {
        let count = members.count as f64;
        let fraction = basin.positions.len() as f64 / count;
        let drive_periods = cell.period().and(cell.every).map_or(f64::NAN, |every| basin.period / every);
        Self {
            swept: members.swept.clone(),
            number,
            kind: basin.kind,
            period: basin.period,
            drive_periods: crate::problem::snapped(drive_periods),
            fraction,
            fraction_error: (fraction * (1.0 - fraction) / count).sqrt(),
            point: basin.point,
        }
    }
}

impl Attractors {
    pub fn table(&self, problem: &Problem, search: &AttractorSearch) -> Finding {
        let [number, kind, period, fraction, fraction_error, drive_periods] = AttractorSearch::OWN_COLUMNS;
        let all = || self.all.iter();
        let mut table = Finding::default();
        for (k, name) in self.swept_names.iter().enumerate() {
            table.add_numbers(name, all().map(|attractor| attractor.swept[k]));
        }
        table.add_integers(number, all().map(|attractor| attractor.number));
        table.add_words(kind, &Kind::NAMES, all().map(|attractor| attractor.kind as usize));
        table.add_numbers(period, all().map(|attractor| attractor.period));
        table.add_numbers(fraction, all().map(|attractor| attractor.fraction));
        table.add_numbers(fraction_error, all().map(|attractor| attractor.fraction_error));
        if search.every.is_some() {
            table.add_numbers(drive_periods, all().map(|attractor| attractor.drive_periods));
        }
        for (k, mut name) in
            problem.state_names().into_iter().enumerate().take(problem.ode.layout().own().len())
        {
            if AttractorSearch::OWN_COLUMNS.contains(&name.as_str()) {
                name += "_state";
            }
            table.add_numbers(&name, all().map(|attractor| attractor.point[k]));
        }
        table
    }
}
