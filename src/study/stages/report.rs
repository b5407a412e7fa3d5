//! The last stage: what is made of the results. Nothing here changes the problem.

use super::Observers;
use crate::error::Result;
use crate::report::Report;
use crate::study::sections::overlays::Searches;
use crate::study::sections::{equilibria, fit, orbits, output, plots, rare, sensitivity};

pub const SECTIONS: &[&str] = &["plot", "rare", "orbits", "equilibria"];

pub fn read(observers: &Observers) -> Result<Report> {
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
    let plots = plots::read(observers.scope(), root, &observers.problem, &sobol, has_cells, searches)?;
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
