//! `[orbits]`: periodic orbits from no guess, and their branches. `docs/orbits.md` has the method.

mod candidates;
mod conserved;
mod drawn;
mod extents;
mod frame;
mod manifolds;
mod paths;
mod return_map;
mod search;
mod seeds;
mod tables;
mod warnings;
mod witness;

use nalgebra::DMatrix;

use crate::continuation::{self, Cycle, Diagram, Spectrum};
use crate::ensemble::{Device, Engine};
use crate::error::Result;
use crate::flow::Workers;
use crate::output::Findings;
use crate::precision::Precision;
use crate::problem::Problem;
use crate::report::{OrbitSearch, Report};
use crate::study::{OpenMotion, Study};
pub use drawn::{angles, inputs};
pub use frame::Frame;
pub use manifolds::{Arm, Omissions, chosen_saddles, table as manifold_table};
use return_map::{Grade, ReturnMap};
use seeds::Seeds;
pub use seeds::{Sample, starts};
pub use tables::add_parameters;
pub use warnings::{remarks_on_branches, some_of};
use witness::Witness;

/// One in this many points of a branch is confirmed by the reference.
const CONFIRMED_POINTS: usize = 16;

/// A solution, as the tables give it.
pub struct Orbit {
    pub cycle: Cycle,
    pub spectrum: Spectrum,
    /// The state that the event records at each hit. It is empty until the orbit has been confirmed.
    pub hits: DMatrix<f64>,
}

/// A motion with the scales that its seeds have shown.
pub struct Section<'a> {
    pub motion: &'a OpenMotion,
    pub frame: &'a Frame,
    /// The position of the event.
    pub event: usize,
}

pub fn find(study: &Study, search: &OrbitSearch, workers: &Workers) -> Result<Findings> {
    let progress = workers.progress;
    let at = |share: f64| move |_| progress(share);
    let motion = study.open_motion(search.follow.as_ref(), Precision::F64)?;
    let (frame, seeds) = Seeds::gather(&study.problem, &motion, search.event, workers, &at(0.0))?;
    let section = Section { motion: &motion, frame: &frame, event: search.event };
    let mut findings = Findings { warnings: warnings::of_seeds(&section, &seeds), ..Findings::default() };
    let mut orbits = Vec::new();
    let mut diagram = Diagram::default();
    let mut branches = Vec::new();
    if seeds.has_returns() {
        let on_host = |problem: &Problem| Engine::new(problem, &workers.host);
        let searching = at(0.2);
        let mut fine = ReturnMap::new(&section, Grade::Fine, &on_host, &searching)?;
        let narrow = match workers.precision {
            Precision::F64 => None,
            precision => Some(study.open_motion(search.follow.as_ref(), precision)?),
        };
        let narrow_section = Section { motion: narrow.as_ref().unwrap_or(&motion), ..section };
        let mut rough = ReturnMap::new(&narrow_section, Grade::Rough, workers.open, &searching)?;
        let found = search::run(&seeds, search.up_to, &mut rough, &mut fine)?;
        findings.warnings.extend(warnings::of_search(&section, &found, search.up_to));

        let confirming = at(0.7);
        let mut reference = Witness::new(&section, &Device::Reference, &confirming)?;
        let count = found.orbits.len();
        orbits = reference.confirmed(found.orbits)?;
        witness::confirm_multipliers(&section, &orbits, &confirming)?;
        findings.warnings.extend(warnings::of_orbits(&section, &orbits, count - orbits.len()));
        tables::put_in_order(&frame, &mut orbits);

        if search.follow.is_some() {
            let following = at(0.8);
            let mut fine = ReturnMap::new(&section, Grade::Followed, &on_host, &following)?;
            let starts = orbits.iter().map(|orbit| orbit.cycle.clone()).collect();
            diagram = continuation::follow(&mut fine, starts, search.up_to)?;
            findings.warnings.extend(warnings::of_diagram(&section, &diagram, &fine));
            let mut host = Witness::new(&section, &workers.host, &following)?;
            branches = confirmed_branches(&diagram, &mut host, &mut reference, &mut findings.warnings)?;
        }
    }
    findings.add(Report::ORBITS, tables::orbits(&section, &orbits));
    findings.add(Report::ORBIT_HITS, tables::orbit_hits(&section, &orbits));
    findings.add(Report::ORBIT_INPUTS, drawn::orbit_inputs(&section, orbits.iter()));
    if let Some(angles) = drawn::angles(&motion) {
        findings.add(Report::ANGLES, angles);
    }
    if !motion.problem.is_map() {
        let paths = paths::of_shortest(&section, &orbits, &workers.host, &at(0.95))?;
        findings.add(Report::ORBIT_PATHS, drawn::orbit_paths(&section, &paths));
    }
    if let Some(choice) = &search.manifolds {
        let warnings = &mut findings.warnings;
        let table = manifolds::of_orbits(&section, &orbits, choice, &workers.host, &at(0.95), warnings)?;
        findings.add(Report::MANIFOLDS, table);
    }
    if search.follow.is_some() {
        findings.add(Report::BRANCH_INPUTS, drawn::branch_inputs(&section, &branches, &diagram));
        findings.add(Report::BRANCH_HITS, drawn::branch_hits(&section, &branches));
        findings.add(Report::BRANCHES, tables::branches(&section, &branches));
        findings.add(Report::BIFURCATIONS, tables::bifurcations(&section, &diagram));
    }
    Ok(findings)
}

/// Each branch's points with their hits, less those that a second integration does not bear out.
fn confirmed_branches(
    diagram: &Diagram,
    host: &mut Witness,
    reference: &mut Witness,
    warnings: &mut Vec<String>,
) -> Result<Vec<Vec<Orbit>>> {
    let mut branches = Vec::new();
    let mut doubtful = Vec::new();
    for (number, branch) in (1..).zip(&diagram.branches) {
        let unconfirmed = |point: &continuation::Point| Orbit {
            cycle: point.cycle.clone(),
            spectrum: point.spectrum.clone(),
            hits: DMatrix::zeros(0, 0),
        };
        let points = host.confirmed(branch.points.iter().map(unconfirmed).collect())?;
        let sample: Vec<Orbit> = branch.points.iter().step_by(CONFIRMED_POINTS).map(unconfirmed).collect();
        if points.len() < branch.points.len() || sample.len() > reference.confirmed(sample)?.len() {
            doubtful.push(number);
        }
        branches.push(points);
    }
    warnings.extend(warnings::of_doubtful_branches(&doubtful));
    Ok(branches)
}
