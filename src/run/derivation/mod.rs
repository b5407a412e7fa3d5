//! The mechanics of a study, in the user's names: as text, LaTeX or JSON.

mod formulas;
mod json;
mod outline;
mod render;

use crate::error::{Error, Result};
use crate::expr::Notation;
use crate::study::Study;
use formulas::Formulas;

#[derive(Clone, Copy, Debug)]
pub enum Format {
    Text,
    Latex,
    Json,
}

/// With `linearize`, also the small motions about the equilibrium nearest the first trajectory's start.
pub fn derivation(study: &Study, format: Format, linearize: bool) -> Result<String> {
    let (problem, formulas) = (&study.bare, Formulas::new(&study.bare));
    if linearize && problem.events.iter().any(|event| event.is_built_in) {
        return Err(Error::Input(
            "cannot linearize a sampled controller: add `--unset controller.period`".to_owned(),
        ));
    }
    let small_motions = || problem.folded_system().linearize(&problem.graph, &problem.at_start(0));
    let linearization = linearize.then(small_motions).transpose();
    let linearization = linearization.map_err(|why| Error::Input(format!("cannot linearize: {why}")))?;
    let notation = match format {
        Format::Json => {
            return Ok(format!("{:#}\n", json::document(problem, &formulas, linearization.as_ref())));
        }
        Format::Text => Notation::Text,
        Format::Latex => Notation::Latex,
    };
    let mut sections = outline::mechanics(problem, &formulas);
    sections.extend(linearization.map(|found| outline::small_motions(problem, &found)).unwrap_or_default());
    Ok(render::render(&problem.graph, &study.recipe.name, &sections, notation))
}
