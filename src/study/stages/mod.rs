//! A document becomes a problem in five stages. Each is made from the one before, which it cannot change.
//!
//! | Stage | Reads | Its expressions can also use |
//! | --- | --- | --- |
//! | [`Declarations`] | Families, the arm's joints, the table or a fit's recordings, every name | |
//! | [`Inputs`] | Signals, parameters, starts, the ensemble | Names and definitions |
//! | [`Dynamics`] | The system, the solver, the controller | The values of fixed inputs; bodies' frames; in forces, `energy()` |
//! | [`Observers`] | Events, measures, saved columns, chaos, derivatives | Accelerations, hit counts, the twin |
//! | [`report`] | Plots, Sobol indices, a rare event | The results' columns |
//!
//! The simplifier orders terms by their age in the graph. So moving a reader before another can change the last bits of
//! results.

mod declarations;
mod dynamics;
mod inputs;
mod observers;
pub mod report;

pub use declarations::{Declarations, is_input, mark_columns};
pub use dynamics::Dynamics;
pub use inputs::{Inputs, OpenSignal};
pub use observers::Observers;

use std::sync::Arc;

use super::consistency;
use super::sections::batches::BatchedSignal;
use super::sections::table::Tabled;
use super::sections::{controller, fit, laws, noise};
use crate::document::{Arrays, Document, Files, Item, NamedColumns, Provenance};
use crate::error::{Error, Result};
use crate::expr::Expr;
use crate::hint::Hint;
use crate::measurements::Fit;
use crate::precision::Precision;
use crate::problem::Problem;
use crate::report::Report;
use crate::sampling::Source;

/// The sections that a study may have.
fn sections() -> Vec<&'static str> {
    [declarations::SECTIONS, inputs::SECTIONS, dynamics::SECTIONS, observers::SECTIONS, report::SECTIONS]
        .concat()
}

/// What the stages make of a document.
pub struct Reading {
    pub problem: Problem,
    /// The same without its measures, tangent vectors and twin.
    pub bare: Problem,
    pub report: Report,
    pub warnings: Vec<String>,
    /// The study with its families expanded, and with references to the columns of its table.
    pub tabled_root: Item,
    /// The entries of `[define]` that are used and have no arguments, in the problem's graph.
    pub definitions: Vec<(String, Expr)>,
    /// The values of each signal's samples.
    pub signal_values: NamedColumns,
    /// The signals that have a sequence for each row of the table instead.
    pub batched_signals: Vec<BatchedSignal>,
    /// The table's columns as they were given, before those signals add theirs.
    pub table: Arc<Vec<Vec<f64>>>,
    /// See [`Declarations::fit`].
    pub fit: Option<Arc<Fit>>,
}

/// The files that the study names are added to the document's.
pub fn read(document: &mut Document, arrays: Option<&Arrays>) -> Result<Reading> {
    let declarations = Declarations::read(&document.root, arrays, &mut document.files)?;
    let declarations = with_delay(declarations, &mut document.files)?;
    let mut reading = read_declared(&declarations, &mut document.files)?;
    consistency::check(&reading.problem, &declarations.root)?;
    reading.warnings.splice(..0, document.files.warnings.iter().cloned());
    reading.warnings.extend(unused_parameters(&declarations, &document.added_parameters)?);
    Ok(reading)
}

/// Reads a sound study again, into a new graph, as if it named this precision.
pub fn read_in(precision: Precision, written: &Item, tabled: Tabled, files: &mut Files) -> Result<Reading> {
    let mut declarations = with_delay(Declarations::again(written, tabled, files)?, files)?;
    declarations.precision = Some(precision);
    read_declared(&declarations, files)
}

/// The size of the state follows from a controller's longest delay, and that from the inputs. So those are read once without it.
pub fn with_delay(declarations: Declarations, files: &mut Files) -> Result<Declarations> {
    let root = &declarations.root;
    let Some(delay) = root.get("controller").and_then(|table| table.get("delay")) else {
        return Ok(declarations);
    };
    let warnings = files.warnings.len();
    let inputs = Inputs::read(&declarations, files)?;
    let longest = controller::longest_delay(inputs.scope(), root, delay, &inputs.values.shifts)?;
    // The second reading gives them again.
    files.warnings.truncate(warnings);
    declarations.with_delay(longest)
}

fn read_declared(declarations: &Declarations, files: &mut Files) -> Result<Reading> {
    let inputs = Inputs::read(declarations, files)?;
    let dynamics = Dynamics::read(&inputs)?;
    let observers = Observers::read(&dynamics)?;
    let report = report::read(&observers, files)?;
    observers.result_scope().check_definitions()?;

    // Every expression has now been read, so it is known what nothing uses.
    let Observers { mut problem, bare, warnings: of_observers, .. } = observers;
    problem.recordings.retain(|recording| declarations.symbols.is_used(&recording.name));
    noise::check_resets(&declarations.root, &problem)?;
    problem.fit_noise_steps_in_periods();
    let warnings = [
        &declarations.warnings[..],
        unused_samples(&problem, &declarations.root).as_slice(),
        &dynamics.warnings,
        &of_observers,
        &laws::warnings(&dynamics.problem),
        &laws::unable_to_slide(&bare, &dynamics.saturations),
        &noise::warnings(declarations.scope(), &declarations.root, &problem),
    ]
    .concat();
    let definitions = declarations.symbols.resolved_definitions();
    let tabled_root = declarations.root.clone();
    let signal_values = inputs.signal_values.clone();
    let batched_signals = inputs.batched_signals.clone();
    let table = declarations.table.clone();
    Ok(Reading {
        problem,
        bare,
        report,
        warnings,
        tabled_root,
        definitions,
        signal_values,
        batched_signals,
        table,
        fit: declarations.fit.clone(),
    })
}

fn unused_samples(problem: &Problem, root: &Item) -> Option<String> {
    if problem.ensemble.varied.iter().any(|input| matches!(input.source, Source::Draw(_))) {
        return None;
    }
    Some(root.get("ensemble")?.get("samples")?.describe("nothing is random, so all samples are the same"))
}

/// A warning for each. One that a program has `added` is probably misspelt, so it is an error.
fn unused_parameters(declarations: &Declarations, added: &[String]) -> Result<Vec<String>> {
    let parameters = declarations.root.section("parameters")?;
    let mut warnings = Vec::new();
    for item in parameters {
        let name = &item.name;
        if item.provenance == Provenance::Inherited
            || declarations.symbols.is_used(name)
            || declarations.sizes.contains(name)
            || fit::declares(&declarations.root, name)
        {
            continue;
        }
        if added.contains(name) {
            let hint = Hint::nearest(
                name,
                parameters.iter().map(|other| &other.name).filter(|other| *other != name),
            );
            return Err(Error::Input(format!(
                "the study has no parameter `{name}`, and does not use one{hint}"
            )));
        }
        warnings.push(item.describe_key(&format!("the parameter `{name}` is not used")));
    }
    Ok(warnings)
}

#[cfg(test)]
mod tests;
