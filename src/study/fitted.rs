//! A study once its fit has been made: with the estimate in its table, and as a new study that draws from the estimate.

use std::path::Path;
use std::sync::Arc;

use super::relocation::relocate;
use super::sections::table::Tabled;
use super::sections::timed_file::CLOCK_KEYS;
use super::sections::{recordings, signals};
use super::stages::Declarations;
use super::{GivenColumns, Study, consistency, defaults};
use crate::document::{Document, Files, Item, Literal, Value, file_label, to_toml};
use crate::error::{Error, Result};
use crate::expr::with_large_stack;
use crate::measurements::{Estimate, Fit, Quantity};

/// A bound that is further away than this many errors does not cut a distribution.
const REACH: f64 = 8.0;
/// Correlations are shrunk by this share, so that their matrix stays positive definite in f64.
const SHRINKAGE: f64 = 1e-13;

fn table<const N: usize>(entries: [(&str, Literal); N]) -> Literal {
    Literal::Table(entries.map(|(name, value)| (name.to_owned(), value)).into())
}

fn numbers(values: impl IntoIterator<Item = f64>) -> Literal {
    Literal::Array(values.into_iter().map(Literal::Number).collect())
}

fn set(root: &mut Item, section: &str, name: &str, value: &Literal) -> Result<()> {
    root.restate(section, name, value, None, |item| item.name == name).map(drop)
}

/// Removes a table's entries that `is_removed` accepts.
fn remove(table: &mut Item, is_removed: impl Fn(&Item) -> bool) {
    if let Value::Table(entries) | Value::Array(entries) = &mut table.value {
        entries.retain(|entry| !is_removed(entry));
    }
}

impl Study {
    /// The study with the estimate's values in its table. If that is no fit, they are NaN, so that no trajectory runs.
    pub fn with_estimate(&self, estimate: Arc<Estimate>) -> Result<Self> {
        if self.fit.as_ref().is_none_or(|fit| !estimate.is_of(fit)) {
            return Err(Error::Input("the stored fit is damaged, or is not this study's".to_owned()));
        }
        let value = |quantity: &Quantity| if estimate.is_fitted() { quantity.value } else { f64::NAN };
        let mut columns = Vec::clone(&self.table);
        for (recording, starts) in estimate.starts.iter().enumerate() {
            for (column, quantity) in columns.iter_mut().zip(estimate.parameters.iter().chain(starts)) {
                column[recording] = value(quantity);
            }
        }
        let mut study = Self { table: Arc::new(columns), estimate: Some(estimate), ..self.clone() };
        study.problem.ensemble.table = study.table.clone();
        study.bare.ensemble.table = study.table.clone();
        consistency::check(&study.problem, &study.tabled_root)?;
        Ok(study)
    }

    /// The fit and its estimate, if that is a result.
    fn sound_fit(&self) -> Result<(&Fit, &Estimate)> {
        match (&self.fit, &self.estimate) {
            (Some(fit), Some(estimate)) if estimate.is_fitted() => Ok((fit, estimate)),
            (Some(_), Some(_)) => {
                Err(Error::Run("there is no fitted study, since the fit has failed".to_owned()))
            }
            _ => Err(Error::Input("nothing was fitted: add the section `fit`".to_owned())),
        }
    }

    /// A Monte Carlo study of the first recording, whose unknowns and starts are drawn as the fit has found them.
    pub fn fitted(&self) -> Result<Self> {
        let root = self.fitted_root()?;
        let mut files =
            Files { contents: self.recipe.files.clone(), read: self.files_read.clone(), ..Files::default() };
        let fit = self.tabled_root.require("fit", "[fit]")?;
        let first = &fit.list("data")[0];
        for file in root.section("signals")?.iter().filter_map(|signal| signal.get("file")) {
            if file.is_text(first.text()?) {
                let bytes = self.recipe.files[&file_label(&first.key, first.text()?)].clone();
                files.contents.insert(file_label(&file.key, file.text()?), bytes);
            }
        }
        let document = Document::new(format!("{}-fitted", self.recipe.name), root, files);
        with_large_stack(|| Self::from_document(document, GivenColumns::default()))
    }

    /// The same as the text of a file in `folder`. It names files so that they are found from there.
    pub fn fitted_text(&self, folder: &Path) -> Result<String> {
        let (_, estimate) = self.sound_fit()?;
        let mut root = self.fitted_root()?;
        relocate(&mut root, Some(folder));
        let mut text =
            "# The unknowns and the first recording's starts are drawn as a fit has found them.\n".to_owned();
        if estimate.widening > 1.0 {
            text += &format!(
                "# Their errors are widened {:.3} times, since the residuals are not plain noise.\n",
                estimate.widening
            );
        }
        if estimate.held().next().is_some() {
            text += "# The data do not determine all the unknowns. Those with one value are held at one of many that fit.\n";
        }
        Ok(format!("{text}\n{}", to_toml(&root.to_literal())))
    }

    fn fitted_root(&self) -> Result<Item> {
        let (fit, estimate) = self.sound_fit()?;
        let mut root = Item::clone(&self.root);
        remove(&mut root, |section| section.name == "fit");
        self.name_first_recording(&mut root)?;
        draw_quantities(&mut root, fit, estimate)?;
        if !self.problem.ode.system().constraints.is_empty() {
            set(&mut root, "system", "project_starts", &Literal::Bool(true))?;
        }
        let first = &fit.recordings[0];
        let described =
            [(recordings::NUMBER, 1.0), (recordings::START, first.start), (recordings::END, first.end())];
        let text = root.to_literal().to_json().to_string();
        for (name, value) in described {
            if text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name) {
                set(&mut root, "parameters", name, &Literal::Number(value))?;
            }
        }
        if first.start != defaults::START {
            set(&mut root, "solver", "start", &Literal::Number(first.start))?;
        }
        if root.get("solver").is_none_or(|solver| solver.get("until").is_none()) {
            set(&mut root, "solver", "until", &Literal::Number(first.end()))?;
        }
        self.with_bands(&root)
    }

    /// Gives each signal that is a column of the recordings the first one as its source.
    fn name_first_recording(&self, root: &mut Item) -> Result<()> {
        let fit = self.tabled_root.require("fit", "[fit]")?;
        let first = &fit.list("data")[0];
        let mut files = Files { contents: self.recipe.files.clone(), ..Files::default() };
        for signal in self.tabled_root.section("signals")? {
            if !recordings::holds_signal(fit, signal, &mut files)? {
                continue;
            }
            let mut stated = signal.to_literal();
            if recordings::is_given(first.text()?) {
                stated = self.listed_samples(fit, signal)?;
            } else if let Literal::Table(entries) = &mut stated {
                if CLOCK_KEYS.iter().all(|key| signal.get(key).is_none()) {
                    let of_fit = CLOCK_KEYS.iter().filter_map(|key| fit.get(key));
                    entries.extend(of_fit.map(|item| (item.name.clone(), item.to_literal())));
                }
                entries.retain(|(key, _)| key != "file");
                entries.insert(0, ("file".to_owned(), first.to_literal()));
            }
            root.restate("signals", &signal.name, &stated, Some(first), |item| item.name == signal.name)?;
        }
        Ok(())
    }

    /// A signal's samples in the first recording, for one that has no file.
    fn listed_samples(&self, fit: &Item, signal: &Item) -> Result<Literal> {
        let mut files = Files { contents: self.recipe.files.clone(), ..Files::default() };
        let tabled = Tabled {
            root: Item::clone(&self.tabled_root),
            columns: self.table.clone(),
            warnings: Vec::new(),
        };
        let declarations = Declarations::again(&self.root, tabled, &mut files)?;
        let scope = declarations.scope();
        let samples = signals::in_recording(scope, fit, signal, &fit.list("data")[0], &mut files)?;
        let times = samples.times.iter().map(|time| samples.epoch + time);
        let mut listed = table([("times", numbers(times)), ("values", numbers(samples.values))]);
        if let (Some(interpolation), Literal::Table(entries)) = (signal.get("interpolation"), &mut listed) {
            entries.push((interpolation.name.clone(), interpolation.to_literal()));
        }
        Ok(listed)
    }

    /// The study with a band for each observed expression in place of its pictures of the fit.
    fn with_bands(&self, root: &Item) -> Result<Item> {
        let is_of_fit =
            |plot: &&Item| plot.get("kind").and_then(|kind| kind.choice(&[("fit", ())]).ok()).is_some();
        let mut plots: Vec<Literal> =
            root.list("plot").iter().filter(|plot| !is_of_fit(plot)).map(Item::to_literal).collect();
        for observed in self.tabled_root.require("fit", "[fit]")?.section("observe")? {
            // A family's member is an expression of its counter.
            if observed.counters.is_empty() {
                plots.push(table([("kind", Literal::Text("band".to_owned())), ("y", observed.to_literal())]));
            }
        }
        let mut root = root.clone();
        remove(&mut root, |section| section.name == "plot");
        if !plots.is_empty() {
            root.add_section("plot", &Literal::Array(plots))?;
        }
        Ok(root)
    }
}

/// States each unknown and each free start of the first recording as a distribution or, if it is held, as a value.
fn draw_quantities(root: &mut Item, fit: &Fit, estimate: &Estimate) -> Result<()> {
    let draws = &estimate.draws;
    let mut names = Vec::new();
    for (k, quantity) in estimate.parameters.iter().chain(&estimate.starts[0]).enumerate() {
        let mut stated = Literal::Number(quantity.value);
        if let Some(draw) = draws.positions.iter().position(|&position| position == k) {
            let error = estimate.widening * draws.errors[draw];
            let mut entries = vec![("normal".to_owned(), numbers([quantity.value, error]))];
            let bounds = fit.unknowns.get(k).into_iter().flat_map(|unknown| unknown.bounds);
            for (key, bound) in ["min", "max"].into_iter().zip(bounds) {
                if (bound - quantity.value).abs() < REACH * error {
                    entries.push((key.to_owned(), Literal::Number(bound)));
                }
            }
            stated = Literal::Table(entries);
        }
        if let Some((_, range)) = draws.uniform.iter().find(|&&(position, _)| position == k) {
            stated = table([("uniform", numbers(*range))]);
        }
        let is_start = k >= fit.unknowns.len();
        set(root, if is_start { "initial" } else { "parameters" }, &quantity.name, &stated)?;
        names.push(Literal::Text(if is_start {
            format!("{}_start", quantity.name)
        } else {
            quantity.name.clone()
        }));
    }
    if draws.positions.is_empty() && draws.uniform.is_empty() {
        return Ok(());
    }
    set(root, "ensemble", "samples", &Literal::Number(defaults::FITTED_SAMPLES))?;
    let mut correlations = Vec::new();
    for (i, &one) in draws.positions.iter().enumerate() {
        for (j, &other) in draws.positions.iter().enumerate().skip(i + 1) {
            let correlation = Literal::Number((1.0 - SHRINKAGE) * draws.correlations[i][j]);
            correlations.push(Literal::Array(vec![names[one].clone(), names[other].clone(), correlation]));
        }
    }
    if !correlations.is_empty() {
        set(root, "ensemble", "correlations", &Literal::Array(correlations))?;
    }
    Ok(())
}
