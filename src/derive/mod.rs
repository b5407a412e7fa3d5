//! The mechanics of a study, in the user's names: as text, LaTeX, Markdown or JSON.

mod formulas;
mod json;
mod map;
mod outline;
mod render;
mod state_space;
mod stated;

use serde_json::Map;

pub use state_space::{StateSpace, state_space};

use crate::error::{Error, Result};
use crate::problem::Problem;
use crate::study::Study;
use formulas::{Formulas, shown_system};
use map::FixedPoint;
use stated::Stated;

/// The form in which equations are written.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Format {
    /// In the syntax of a study's expressions.
    Text,
    /// A whole document.
    Latex,
    /// With LaTeX between dollar signs, as notebooks show it.
    Markdown,
    /// The formulas as text, and their values at the first trajectory's start.
    Json,
}

impl std::str::FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "text" => Ok(Self::Text),
            "latex" => Ok(Self::Latex),
            "markdown" => Ok(Self::Markdown),
            "json" => Ok(Self::Json),
            _ => Err(Error::Input(format!(
                "there is no format `{name}`: expected text, latex, markdown or json"
            ))),
        }
    }
}

/// With `linearize`, also the small motions about the equilibrium nearest the first trajectory's start.
pub fn derivation(study: &Study, format: Format, linearize: bool) -> Result<String> {
    let problem = &Problem { ode: study.bare.ode.as_typed().clone(), ..study.bare.clone() };
    let stated = Stated::new(problem);
    if linearize && !problem.ode.system().inequalities.is_empty() {
        let remedy = "write those that touch as equations, and leave out the others";
        return Err(Error::Input(format!(
            "cannot linearize one-sided constraints or joint limits: {remedy}"
        )));
    }
    if linearize && problem.events.iter().any(|event| event.role.holds_samples()) {
        return Err(Error::Input(
            "cannot linearize a sampled controller: add `--unset controller.period`".to_owned(),
        ));
    }
    let g = &*problem.graph;
    let small_motions =
        || shown_system(problem).with(g, &problem.ensemble.fixed).linearize(g, &problem.at_start(0));
    let refusal = |why: &str| {
        let point = outline::point_taken(problem).map_or(String::new(), |point| format!(" ({point})"));
        Error::Input(format!("cannot linearize: {why}{point}"))
    };
    let linearization = (linearize && !problem.is_map()).then(small_motions).transpose().map_err(refusal)?;
    let fixed_point =
        (linearize && problem.is_map()).then(|| FixedPoint::find(problem)).transpose().map_err(refusal)?;
    if format == Format::Json {
        let mut document = match stated {
            Some(stated) => stated.document(problem),
            None => json::document(problem, &Formulas::new(problem)),
        };
        if let Some(found) = &linearization {
            document["linearization"] = json::small_motions(problem, found);
        }
        if let Some(found) = &fixed_point {
            document["linearization"] = found.to_json(problem);
        }
        if linearize {
            let inputs = outline::first_inputs(problem).into_iter();
            document["linearization"]["inputs"] =
                inputs.map(|(name, value)| (name, value.into())).collect::<Map<_, _>>().into();
            document["linearization"]["index"] = 0.into();
        }
        return Ok(format!("{document:#}\n"));
    }
    if problem.is_map() {
        let mut sections = map::sections(problem);
        sections.extend(fixed_point.map(|found| found.sections(problem)).unwrap_or_default());
        return Ok(render::render(g, &study.recipe.name, &sections, format));
    }
    let mut sections = match stated {
        Some(stated) => stated.sections(problem),
        None => outline::mechanics(problem, &Formulas::new(problem)),
    };
    sections.extend(outline::contacts(problem));
    sections.extend(outline::impulses(problem));
    sections.extend(outline::noise(problem));
    sections.extend(linearization.map(|found| outline::small_motions(problem, &found)).unwrap_or_default());
    Ok(render::render(&problem.graph, &study.recipe.name, &sections, format))
}
