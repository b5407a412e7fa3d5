//! A study file goes in; a [`Problem`] comes out, or an error that names the place and the cause.

mod arm;
mod bodies;
mod bundled;
mod consistency;
mod constants;
mod constraints;
mod controller;
mod document;
mod draws;
mod families;
mod findings;
mod inertia;
mod inheritance;
mod inputs;
mod names;
mod nominal;
mod observers;
mod overrides;
mod plots;
mod probes;
mod sensitivity;
mod sheet;
mod signals;
mod solver;
mod source;
mod starts;
mod system;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use bundled::{BUNDLED, bundled};
pub use consistency::precision_warnings;
pub use constants::constant;
pub use overrides::Override;

use crate::error::Result;
use crate::expr::Graph;
use crate::problem::{Companions, Problem};
use arm::Robot;
use controller::Plant;
use document::Item;
use findings::Findings;
use names::Names;
use source::Source;

const SECTIONS: [&str; 14] = [
    "system",
    "define",
    "parameters",
    "signals",
    "initial",
    "ensemble",
    "controller",
    "solver",
    "events",
    "measure",
    "chaos",
    "sensitivity",
    "output",
    "plot",
];

pub struct Study {
    /// What its output files are called by default.
    pub name: String,
    pub path: Option<PathBuf>,
    pub problem: Problem,
    /// The same without its tangent vectors and twin.
    pub bare: Problem,
    pub warnings: Vec<String>,
    /// The study with its overrides.
    pub as_run: serde_json::Value,
}

impl Study {
    /// `wanted` is a path, or else the name of a bundled study.
    pub fn load(wanted: &Path, overrides: &[Override]) -> Result<Self> {
        let mut warnings = Vec::new();
        let source = Source::find(wanted, &wanted.display().to_string(), &mut warnings)?;
        let (path, mut document) = (source.path.clone(), Item::parse(source)?);
        let (first, rest): (Vec<_>, Vec<_>) = overrides.iter().partition(|change| change.is_of_use());
        first.into_iter().try_for_each(|change| change.apply(&mut document))?;
        inheritance::inherit(&mut document, &mut warnings)?;
        rest.into_iter().try_for_each(|change| change.apply(&mut document))?;
        let [bare, problem] = read(&document, &mut warnings)?;
        let name = wanted.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { name, path, problem, bare, warnings, as_run: document.to_json() })
    }
}

fn read(typed: &Item, warnings: &mut Vec<String>) -> Result<[Problem; 2]> {
    let (document, sizes) = &families::write_out(typed.allow(&SECTIONS)?)?;
    inheritance::check_restated(document)?;
    let (graph, mut findings) = (Arc::new(Graph::default()), Findings::default());
    let robot = Robot::read(system::table(document)?, warnings)?;
    let [coordinates, first_order] = system::declare(document, robot.as_ref())?;
    let mut names = Names::new(&graph, document, &coordinates, &first_order)?;
    let mut recordings = Vec::new();
    for item in document.section("signals")? {
        recordings.push(signals::read(&mut names, item, warnings)?);
    }
    if let Some(table) = document.get("controller") {
        names.targets = controller::targets(&names, table)?;
    }
    let values = inputs::read(&names, document)?;
    values.settle(&mut names, graph.number(0.0))?;
    let mut system = system::read(&mut names, document, robot.as_ref(), &mut findings)?;
    let mut starts = starts::finish(&mut names, &values, &system, &mut findings)?;
    let solver = solver::read(&names, document.require("solver", "[solver] with until = 10")?)?;
    let plant = Plant { system: &mut system, starts: &mut starts, solver: &solver, robot: robot.as_ref() };
    let clock = controller::attach(&mut names, document, plant, &mut findings)?;
    names.system = Some(system.clone());

    let mut problem = Problem {
        graph: graph.clone(),
        ensemble: names.ensemble.clone(),
        companions: Companions { own: starts.len(), ..Companions::default() },
        starts,
        events: clock.into_iter().collect(),
        measures: Vec::new(),
        save_every: None,
        path_columns: Vec::new(),
        plots: Vec::new(),
        sobol: Vec::new(),
        skeleton: std::mem::take(&mut findings.skeleton),
        system,
        requirements: std::mem::take(&mut findings.requirements),
        recordings,
        conserved: Vec::new(),
        solver,
    };
    let mut bare = problem.clone();
    sensitivity::add_twin(&mut names, &mut problem, document)?;
    observers::read(&names, &mut problem, document)?;
    bare.events.clone_from(&problem.events);
    let stated = document.section("measure")?.len();
    if !problem.has_impacts() {
        observers::add_drifts(&mut problem, &bare.system);
    }
    sensitivity::add_tangents(&names, &mut problem, (document, &values.shifts), stated, warnings)?;
    problem.sobol = sensitivity::sobol_entries(document)?
        .iter()
        .map(|item| plots::column(&problem, item))
        .collect::<Result<_>>()?;
    problem.plots = plots::read(&names, &problem, document)?;
    names.check_definitions()?;
    problem.recordings.retain(|recording| names.is_used(&recording.name));
    consistency::check(&problem, document)?;
    let is_idle =
        |item: &&Item| !item.is_inherited && !names.is_used(&item.name) && !sizes.contains(&item.name);
    let unused = document.section("parameters")?.iter().filter(is_idle);
    let is_random =
        problem.ensemble.varied.iter().any(|input| matches!(input.source, crate::sampling::Source::Draw(_)));
    let idle_samples = document.get("ensemble").and_then(|table| table.get("samples")).filter(|_| !is_random);
    warnings.extend(idle_samples.map(|item| item.describe("nothing is random, so all samples are the same")));
    warnings.append(&mut findings.warnings);
    warnings.extend(
        unused.map(|item| item.key_place.describe(&format!("the parameter `{}` is not used", item.name))),
    );
    Ok([bare, problem])
}
