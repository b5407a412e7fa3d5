//! The last stage: what is made of the results. Nothing here changes the problem.

use super::Observers;
use crate::error::Result;
use crate::report::Report;
use crate::study::sections::{plots, sensitivity};

pub const SECTIONS: &[&str] = &["plot"];

pub fn read(observers: &Observers) -> Result<Report> {
    let root = &observers.dynamics.inputs.declarations.root;
    let mut sobol = Vec::new();
    for item in sensitivity::sobol_entries(root)? {
        sobol.push(plots::column(&observers.problem, item)?);
    }
    let plots = plots::read(observers.scope(), root, &observers.problem, &sobol)?;
    Ok(Report { plots, sobol, skeleton: observers.dynamics.skeleton.clone() })
}
