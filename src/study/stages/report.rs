//! The last stage: what is made of the results. Nothing here changes the problem.

use super::Observers;
use crate::document::Files;
use crate::error::Result;
use crate::report::Report;
use crate::study::sections::plots::{Searches, Sources};
use crate::study::sections::{equilibria, fit, orbits, output, plots, rare, sensitivity};

pub const SECTIONS: &[&str] = &["plot", "rare", "orbits", "equilibria"];

pub fn read(observers: &Observers, files: &mut Files) -> Result<Report> {
    let root = &observers.dynamics.inputs.declarations.root;
    let mut sobol = Vec::new();
    for item in sensitivity::sobol_entries(root)? {
        sobol.push(plots::column(&observers.problem, item)?);
    }
    // A fit reads them again for itself. Here they count as uses of their names.
    fit::observations(observers.scope(), root)?;
    let has_cells = output::has_cells(root, &observers.problem)?;
    let orbits = orbits::read(observers.scope(), root, &observers.problem)?;
    let equilibria = equilibria::read(observers.scope(), root, &observers.problem)?;
    let searches = Searches { orbits: orbits.as_ref(), equilibria: equilibria.as_ref() };
    let skeleton = &observers.dynamics.skeleton;
    let sources = Sources { problem: &observers.problem, sobol: &sobol, has_cells, searches, skeleton };
    let plots = plots::read(observers.scope(), root, sources, files)?;
    let rare =
        rare::read(observers.scope(), root, &observers.problem, |item| observers.condition_on_results(item))?;
    Ok(Report {
        orbits,
        equilibria,
        plots,
        sobol,
        has_cells,
        has_fit: root.get("fit").is_some(),
        rare,
        attractors: observers.attractors.clone(),
        skeleton: observers.dynamics.skeleton.clone(),
    })
}
