//! A study file goes in; a [`Problem`] comes out, or an error that names the place and the cause.

mod arm;
mod bodies;
mod bundled;
mod columns;
mod consistency;
mod constants;
mod constraints;
mod controller;
mod document;
mod draws;
mod families;
mod files;
mod findings;
mod inertia;
mod inheritance;
mod inputs;
mod names;
mod nominal;
mod observers;
mod overrides;
mod pack;
mod plots;
mod probes;
mod recipe;
mod sensitivity;
mod sheet;
mod signals;
mod solver;
mod source;
mod starts;
mod system;
mod table;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use bundled::{BUNDLED, bundled};
pub use columns::{Columns, Given, MARK, Pairs};
pub use consistency::precision_warnings;
pub use constants::constant;
pub use overrides::{Override, key_parts};
pub use recipe::{Recipe, to_toml};

use crate::error::{Error, Result};
use crate::expr::{Graph, with_large_stack};
use crate::hint::Hint;
use crate::ode::Ode;
use crate::problem::Problem;
use crate::report::Report;
use crate::sampling::MAX_TRAJECTORIES;
use arm::Robot;
use controller::Plant;
use document::Item;
use files::Files;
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

#[derive(Clone)]
pub struct Study {
    /// What its output files are called by default, the study with its overrides, and its files.
    pub recipe: Recipe,
    document: Arc<Item>,
    /// The files that it was read from.
    pub paths: Vec<PathBuf>,
    /// A table that was given as values.
    pub given: Option<Columns>,
    /// The entry that each loose column gave.
    loose: Vec<Option<String>>,
    pub problem: Problem,
    /// The same without its tangent vectors and twin.
    pub bare: Problem,
    pub report: Report,
    pub warnings: Vec<String>,
}

/// Where a study's text comes from.
#[derive(Clone)]
pub enum Origin {
    /// A path, or else the name of a bundled study.
    Named(PathBuf),
    /// Its paths are relative to the current folder.
    Text(String),
    Recipe(Recipe),
}

impl Study {
    pub fn load(wanted: &Path, overrides: &[Override]) -> Result<Self> {
        Self::read(&Origin::Named(wanted.to_owned()), overrides, Given::default())
    }

    pub fn read(origin: &Origin, overrides: &[Override], given: Given) -> Result<Self> {
        let mut files = Files::default();
        let (name, source) = match origin {
            Origin::Named(path) => (
                path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
                Source::find(path, &path.display().to_string(), &mut files)?,
            ),
            Origin::Text(text) => ("study".to_owned(), Source::unsaved("study", text)),
            Origin::Recipe(recipe) => {
                (files.contents, files.is_closed) = (recipe.files.clone(), true);
                (recipe.name.clone(), Source::unsaved(&recipe.name, &to_toml(&recipe.study)))
            }
        };
        let mut document = Item::parse(source)?;
        let (first, rest): (Vec<_>, Vec<_>) = overrides.iter().partition(|change| change.is_of_use());
        first.into_iter().try_for_each(|change| change.apply(&mut document))?;
        inheritance::inherit(&mut document, &mut files)?;
        with_large_stack(|| Self::from_document(name, document, rest, given, files))
    }

    /// Any bytes as a study, which can read no file but the one that `key = "file"` names.
    #[cfg(feature = "internals")]
    pub fn confined(study: &[u8], key: &str, file: &[u8]) -> Result<Self> {
        let mut files = Files { is_closed: true, ..Files::default() };
        files.contents.insert(files::label(key, "file"), file.to_vec().into());
        let mut document = Item::parse(Source::decode("study".as_ref(), study, &mut files.warnings)?)?;
        inheritance::inherit(&mut document, &mut files)?;
        with_large_stack(|| Self::from_document("study".to_owned(), document, [], Given::default(), files))
    }

    fn from_document<'o>(
        name: String,
        mut document: Item,
        overrides: impl IntoIterator<Item = &'o Override>,
        Given { mut marked, loose: columns }: Given,
        mut files: Files,
    ) -> Result<Self> {
        let mut added = Vec::new();
        for change in overrides {
            let known = document.section("parameters").map_or(0, <[Item]>::len);
            change.apply(&mut document)?;
            let new = document.section("parameters").ok().and_then(|entries| entries.get(known));
            added.extend(new.filter(|_| matches!(change, Override::Put(_))).map(|item| item.name.clone()));
        }
        let mut loose = Vec::new();
        if !columns.is_empty() {
            let (stated, _) = &families::write_out(document.allow(&SECTIONS)?)?;
            let robot = Robot::read(system::table(stated)?, &mut files.clone())?;
            let ([coordinates, first_order], graph) =
                (system::declare(stated, robot.as_ref())?, Graph::default());
            let names = Names::new(&graph, stated, &coordinates, &first_order)?;
            loose = table::mark(&names, (stated, &mut document), &columns, &mut files.warnings)?;
            marked.extend(by_entry(&loose, columns));
        }
        let given = Columns::marked(&document, marked)?;
        let ([bare, problem], report) = read(&document, (given.as_ref(), &added), &mut files)?;
        let (recipe, document) =
            (Recipe { name, study: document.to_json(), files: files.contents }, Arc::new(document));
        Ok(Self {
            recipe,
            document,
            paths: files.paths,
            given,
            loose,
            problem,
            bare,
            report,
            warnings: files.warnings,
        })
    }

    fn pairs(&self) -> Pairs {
        self.given.as_ref().map(Columns::to_pairs).unwrap_or_default()
    }

    /// With more overrides and columns. No file is read a second time.
    pub fn changed(&self, overrides: &[Override], mut given: Given) -> Result<Self> {
        if overrides.iter().any(Override::is_of_use) {
            return Err(Error::Input("`system.use` cannot change once a study has been read".to_owned()));
        }
        given.marked.splice(..0, self.pairs());
        let files =
            Files { contents: self.recipe.files.clone(), paths: self.paths.clone(), ..Files::default() };
        let document = Item::clone(&self.document);
        with_large_stack(|| Self::from_document(self.recipe.name.clone(), document, overrides, given, files))
    }

    /// With other rows in the loose columns that made it from `base`. It keeps its graph, so its kernels still serve.
    pub fn with_rows(&self, base: &Self, columns: Pairs) -> Result<Self> {
        let pool = base.pairs().into_iter().chain(by_entry(&self.loose, columns)).collect();
        let (mut study, ensemble) =
            (Self { given: Columns::marked(&self.document, pool)?, ..self.clone() }, &self.problem.ensemble);
        let Some(given) = &study.given else { return Ok(study) };
        if (ensemble.trajectories() / ensemble.table_rows()).saturating_mul(given.rows() as u64)
            > MAX_TRAJECTORIES
        {
            return Err(Error::Input(format!("there are more than {MAX_TRAJECTORIES} trajectories")));
        }
        (study.problem.ensemble.table, study.bare.ensemble.table) =
            (given.values.clone(), given.values.clone());
        consistency::check(&study.problem, &self.document).map(|()| study)
    }

    /// The recipe, with a table that was given as values as one more file.
    pub fn whole_recipe(&self) -> Recipe {
        let mut recipe = self.recipe.clone();
        if let Some(given) = &self.given {
            recipe.study["ensemble"]["table"] = "arrays.csv".into();
            recipe.files.insert(files::label("ensemble.table", "arrays.csv"), given.to_csv().into());
        }
        recipe
    }
}

fn by_entry(entries: &[Option<String>], columns: Pairs) -> impl Iterator<Item = (String, Vec<f64>)> {
    entries.iter().cloned().zip(columns).filter_map(|(entry, (_, values))| Some((entry?, values)))
}

/// The parameters that a program has `added` must be used, so that a misspelt one is no mere warning.
fn read(
    typed: &Item,
    (given, added): (Option<&Columns>, &[String]),
    files: &mut Files,
) -> Result<([Problem; 2], Report)> {
    let (stated, sizes) = &families::write_out(typed.allow(&SECTIONS)?)?;
    let (graph, mut findings) = (Arc::new(Graph::default()), Findings::default());
    let robot = Robot::read(system::table(stated)?, files)?;
    let [coordinates, first_order] = system::declare(stated, robot.as_ref())?;
    let tabled = table::read(
        &Names::new(&Graph::default(), stated, &coordinates, &first_order)?,
        stated,
        given,
        files,
    )?;
    let document = tabled.as_ref().map_or(stated, |(document, _)| document);
    let is_tabled = |item: &&Item| item.get(table::COLUMN).is_some();
    if let Some(item) =
        document.section("parameters")?.iter().filter(is_tabled).find(|item| sizes.contains(&item.name))
    {
        return Err(item.error("this sets the size of a family, so it cannot come from a table"));
    }
    inheritance::check_restated(document)?;
    let mut names = Names::new(&graph, document, &coordinates, &first_order)?;
    names.ensemble.table = tabled.as_ref().map(|(_, values)| values.clone()).unwrap_or_default();
    let mut recordings = Vec::new();
    for item in document.section("signals")? {
        recordings.push(signals::read(&mut names, item, files)?);
    }
    let warnings = &mut files.warnings;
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

    let mut problem = Problem::new(graph.clone(), names.ensemble.clone(), Ode::new(system, starts), solver);
    problem.events.extend(clock);
    problem.requirements = std::mem::take(&mut findings.requirements);
    problem.recordings = recordings;
    let mut bare = problem.clone();
    sensitivity::add_twin(&mut names, &mut problem, document)?;
    observers::read(&names, &mut problem, document)?;
    bare.events.clone_from(&problem.events);
    let stated = document.section("measure")?.len();
    if !problem.has_impacts() {
        observers::add_drifts(&mut problem, bare.ode.system());
    }
    sensitivity::add_tangents(&names, &mut problem, (document, &values.shifts), stated, warnings)?;
    let sobol: Vec<_> = sensitivity::sobol_entries(document)?
        .iter()
        .map(|item| plots::column(&problem, item))
        .collect::<Result<_>>()?;
    let plots = plots::read(&names, &problem, &sobol, document)?;
    names.check_definitions()?;
    problem.recordings.retain(|recording| names.is_used(&recording.name));
    consistency::check(&problem, document)?;
    let is_idle =
        |item: &&Item| !item.is_inherited && !names.is_used(&item.name) && !sizes.contains(&item.name);
    let unused = document.section("parameters")?.iter().filter(is_idle);
    if let Some(item) = unused.clone().find(|item| added.contains(&item.name)) {
        let others = document.section("parameters")?.iter().map(|other| other.name.as_str());
        let hint = Hint::nearest(&item.name, others.filter(|name| *name != item.name));
        return Err(Error::Input(format!(
            "the study has no parameter `{}`, and does not use one{hint}",
            item.name
        )));
    }
    let is_random =
        problem.ensemble.varied.iter().any(|input| matches!(input.source, crate::sampling::Source::Draw(_)));
    let idle_samples = document.get("ensemble").and_then(|table| table.get("samples")).filter(|_| !is_random);
    warnings.extend(idle_samples.map(|item| item.describe("nothing is random, so all samples are the same")));
    warnings.append(&mut findings.warnings);
    warnings.extend(
        unused.map(|item| item.key_place.describe(&format!("the parameter `{}` is not used", item.name))),
    );
    Ok(([bare, problem], Report { plots, sobol, skeleton: findings.skeleton }))
}
