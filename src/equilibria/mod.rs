//! `[equilibria]`: the states at which nothing changes, from no guess, and their branches. `docs/equilibria.md` has
//! the method.
//!
//! An equilibrium is kept as a [`Cycle`](crate::continuation::Cycle) of one node, so that continuation serves it as it
//! serves a periodic orbit.

mod branches;
mod field;
mod invariants;
mod manifolds;
mod root;
mod search;
mod stability;
mod tables;
mod warnings;

use crate::error::Result;
use crate::flow::Workers;
use crate::orbits::{self, Frame, Sample};
use crate::output::Findings;
use crate::precision::Precision;
use crate::report::{EquilibriumSearch, Report};
use crate::study::Study;
use field::Field;
use search::Guesses;

pub fn find(study: &Study, search: &EquilibriumSearch, workers: &Workers) -> Result<Findings> {
    let progress = workers.progress;
    let at = |share: f64| move |_| progress(share);
    let motion = study.open_motion(search.follow.as_ref(), Precision::F64)?;
    let sample = Sample::run(&study.problem, workers, &at(0.0))?;
    let mut frame = Frame::new(&motion, &sample.extents());
    let conserved = invariants::conserved(&motion, &frame);
    let guesses = Guesses::gather(&study.problem, &motion, &conserved, &sample, &mut frame);
    let mut field = Field::new(&motion, &frame, &conserved);
    let (equilibria, swamped) = search::run(&field, &guesses, &|share| progress(0.1 + 0.4 * share))?;

    let mut findings = Findings::default();
    findings.warnings.extend(warnings::of_search(&study.problem, &guesses, &equilibria));
    findings.warnings.extend(warnings::of_swamped(&motion, &frame, &swamped));
    findings.add(Report::EQUILIBRIA, tables::equilibria(&motion, &frame, &equilibria));
    findings.add(Report::EQUILIBRIUM_INPUTS, tables::equilibrium_inputs(&motion, &frame, &equilibria));
    if let Some(angles) = orbits::angles(&motion) {
        findings.add(Report::ANGLES, angles);
    }
    if search.follow.is_some() {
        let followed = branches::follow(&mut field, &equilibria, &at(0.5))?;
        findings.warnings.extend(warnings::of_branches(&motion, &frame, &followed));
        findings.add(Report::EQUILIBRIUM_BRANCHES, tables::branches(&motion, &frame, &followed.diagram));
        findings
            .add(Report::EQUILIBRIUM_BIFURCATIONS, tables::bifurcations(&motion, &frame, &followed.diagram));
        findings.add(
            Report::EQUILIBRIUM_BRANCH_INPUTS,
            tables::branch_inputs(&motion, &frame, &followed.diagram),
        );
    }
    if let Some(choice) = &search.manifolds {
        let warnings = &mut findings.warnings;
        let table = manifolds::of_equilibria(&motion, &mut field, &equilibria, choice, workers, warnings)?;
        findings.add(Report::EQUILIBRIUM_MANIFOLDS, table);
    }
    Ok(findings)
}
