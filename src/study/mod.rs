//! A study file goes in; a [`Problem`] comes out, or an error that names the place and the cause.

mod bundled;
mod consistency;
mod document;
mod inputs;
mod names;
mod observers;
mod overrides;
mod plots;
mod solver;
mod source;
mod system;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use bundled::{BUNDLED, bundled};
pub use consistency::precision_warnings;
pub use overrides::Override;

use crate::error::{Error, Result};
use crate::expr::Graph;
use crate::problem::Problem;
use document::Item;
use names::Names;
use source::Source;

const SECTIONS: [&str; 9] =
    ["system", "define", "parameters", "initial", "solver", "events", "measure", "output", "plot"];

pub struct Study {
    /// What its output files are called by default.
    pub name: String,
    pub path: Option<PathBuf>,
    pub problem: Problem,
    pub warnings: Vec<String>,
    /// The study with its overrides.
    pub as_run: serde_json::Value,
}

impl Study {
    /// `wanted` is a path, or else the name of a bundled study.
    pub fn load(wanted: &Path, overrides: &[Override]) -> Result<Self> {
        let (shown, mut warnings) = (wanted.display().to_string(), Vec::new());
        let (source, path) = match bundled(&shown) {
            Ok(text) if !wanted.is_file() => (Source { name: shown, text: text.to_owned() }, None),
            Err(advice) if !wanted.exists() => {
                return Err(Error::Input(format!("there is no file or bundled study `{shown}`: {advice}")));
            }
            _ => (Source::read(wanted, &mut warnings)?, Some(wanted.to_owned())),
        };
        let mut document = Item::parse(source)?;
        overrides.iter().try_for_each(|change| change.apply(&mut document))?;
        let problem = read(&document, &mut warnings)?;
        let name = wanted.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { name, path, problem, warnings, as_run: document.to_json() })
    }
}

fn read(document: &Item, warnings: &mut Vec<String>) -> Result<Problem> {
    document.allow(&SECTIONS)?;
    let graph = Arc::new(Graph::default());
    let table = document.require("system", "[system]")?.allow(&system::KEYS)?;
    let mut names = Names::new(&graph, document, &system::coordinates(table)?, table.section("rates")?)?;
    inputs::read(&mut names, document)?;
    let (system, masses) = system::read(&names, table)?;
    let solver = solver::read(&names, document.require("solver", "[solver] with until = 10")?)?;
    names.system = Some(system.clone());

    let output = document.get("output").map(|table| table.allow(&["save_every", "columns"])).transpose()?;
    let mut problem = Problem {
        graph: graph.clone(),
        ensemble: names.ensemble.clone(),
        starts: names.starts.clone(),
        events: document
            .section("events")?
            .iter()
            .map(|item| observers::event(&names, item))
            .collect::<Result<_>>()?,
        measures: document
            .section("measure")?
            .iter()
            .map(|item| observers::measure(&names, item))
            .collect::<Result<_>>()?,
        save_every: output
            .and_then(|table| table.get("save_every"))
            .map(|item| names.constant(item))
            .transpose()?,
        path_columns: observers::columns(&names, output)?,
        plots: Vec::new(),
        system,
        masses,
        solver,
    };
    if !problem.has_impacts() && problem.folded_system().conserves_energy(&graph) {
        problem.measures.push(observers::energy_drift(&names, &problem.system, problem.solver.start));
    }
    problem.plots = plots::read(&names, &problem, document)?;
    names.check_definitions()?;
    consistency::check(&problem, document)?;
    let unused = document.section("parameters")?.iter().filter(|item| !names.is_used(&item.name));
    warnings.extend(
        unused.map(|item| item.key_place.describe(&format!("the parameter `{}` is not used", item.name))),
    );
    Ok(problem)
}
