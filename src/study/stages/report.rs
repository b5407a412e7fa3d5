//! The last stage: what is made of the results. Nothing here changes the problem.

use super::Observers;
use crate::error::Result;
use crate::report::Report;
use crate::study::sections::{orbits, output, plots, rare, sensitivity};

pub const SECTIONS: &[&str] = &["plot", "rare", "orbits"];

pub fn read(observers: &Observers) -> Result<Report> {
    let root = &observers.dynamics.inputs.declarations.root;
    let mut sobol = Vec::new();
    for item in sensitivity::sobol_entries(root)? {
        sobol.push(plots::column(&observers.problem, item)?);
    }
    let has_cells = output::has_cells(root, &observers.problem)?;
    let orbits = orbits::read(observers.scope(), root, &observers.problem)?;
    let plots = plots::read(observers.scope(), root, &observers.problem, &sobol, has_cells, orbits.as_ref())?;
    let rare =
        rare::read(observers.scope(), root, &observers.problem, |item| observers.condition_on_results(item))?;
    Ok(Report {
        orbits,
        plots,
        sobol,
        has_cells,
        rare,
        attractors: observers.attractors.clone(),
        skeleton: observers.dynamics.skeleton.clone(),
    })
}
