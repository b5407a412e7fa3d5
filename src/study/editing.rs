//! What an editor needs of a study: its text, its inputs one by one, and a way to read another text in its place.

use std::sync::Arc;

use super::relocation::relocate;
use super::sections::recordings::is_given;
use super::sections::table::column_of;
use super::{GivenColumns, Study};
use crate::document::{Files, Item, Origin, Override, Source, Value, constant, to_toml};
use crate::error::{Error, Result};
use crate::sampling;

/// A parameter, or the start of a state component.
pub struct StatedInput {
    /// Such as `parameters.g` or `initial.theta`.
    pub key: String,
    pub name: String,
    pub kind: InputKind,
}

pub enum InputKind {
    /// A number that follows from no other input.
    Constant(f64),
    /// The position of an axis of the grid.
    Axis(usize),
    /// A draw or a formula, with its least and its greatest value over some trajectories.
    Other([f64; 2]),
}

/// The trajectories that show the range of a draw or a formula.
const TRIED: usize = 256;

fn as_constant(item: &Item) -> Option<f64> {
    match &item.value {
        Value::Number(number) => Some(*number),
        Value::Text(text) => constant(text).ok(),
        _ => None,
    }
}

impl Study {
    /// The text that it was read from, before any override. Empty if a program built it.
    pub fn source(&self) -> &Arc<Source> {
        self.root.source()
    }

    /// Reads another text in place of this study's. That can read no file but this study's.
    pub fn read_edited(&self, text: &str, overrides: &[Override]) -> Result<Self> {
        let files = Files {
            contents: self.recipe.files.clone(),
            read: self.files_read.clone(),
            is_confined: true,
            ..Files::default()
        };
        let origin =
            Origin::Edited { name: self.recipe.name.clone(), source: self.source().with_text(text), files };
        Self::read(&origin, overrides, GivenColumns { marked: self.columns(), table: Vec::new() })
    }

    /// The overrides that remove those of these sections that it has.
    pub fn removals_of(&self, sections: &[&str]) -> Vec<Override> {
        let stated = sections.iter().filter(|&&section| self.recipe.study.get(section).is_some());
        stated.map(|&section| Override::Remove(section.to_owned())).collect()
    }

    /// The text of a study file that runs in any folder of this machine.
    pub fn to_movable_toml(&self) -> Result<String> {
        let recordings = self.root.get("fit").map_or(&[][..], |fit| fit.list("data"));
        if self.arrays.is_some()
            || !self.batched_signals.is_empty()
            || recordings.iter().any(|item| item.text().is_ok_and(is_given))
        {
            return Err(Error::Input(
                "this study has arrays from a program, which a study file cannot hold: put them in a CSV file that it names"
                    .to_owned(),
            ));
        }
        let mut root = Item::clone(&self.root);
        relocate(&mut root, None);
        Ok(to_toml(&root.to_literal()))
    }

    /// Along a carried axis, whether each chain does.
    fn starts_at_zero(&self, component: usize) -> bool {
        let problem = &self.problem;
        let carried = problem.ensemble.varied.iter().find_map(|input| match input.source {
            sampling::Source::Carried { component: own, first } if own == component => Some(first),
            _ => None,
        });
        problem.graph.is_zero(problem.fold(carried.unwrap_or(problem.ode.starts()[component])))
    }

    /// The parameters and then the starts, but for those that a table gives.
    pub fn stated_inputs(&self) -> Result<Vec<StatedInput>> {
        let problem = &self.problem;
        let ensemble = &problem.ensemble;
        let tried = problem.inputs(ensemble.independent_spread(TRIED));
        let first = problem.ensemble.point(&problem.graph, 0);
        let kind_of = |column: &str, item: &Item| {
            if let Some(value) = as_constant(item) {
                return Some(InputKind::Constant(value));
            }
            let Some(k) = ensemble.varied.iter().position(|input| input.name == column) else {
                let is_it = |symbol| problem.graph.name(symbol).is_some_and(|name| name == column);
                let (_, &value) = first.iter().find(|&(&symbol, _)| is_it(symbol))?;
                return Some(InputKind::Other([value; 2]));
            };
            if let sampling::Source::Axis(axis) = ensemble.varied[k].source {
                return Some(InputKind::Axis(axis));
            }
            let values = || tried.columns[k].iter().copied().filter(|value| value.is_finite());
            Some(InputKind::Other([values().reduce(f64::min)?, values().reduce(f64::max)?]))
        };

        let mut inputs = Vec::new();
        let mut add = |section: &str, name: &str, kind: Option<InputKind>| {
            inputs.extend(kind.map(|kind| StatedInput {
                key: format!("{section}.{name}"),
                name: name.to_owned(),
                kind,
            }));
        };
        for item in self.tabled_root.section("parameters")?.iter().filter(|item| column_of(item).is_none()) {
            add("parameters", &item.name, kind_of(&item.name, item));
        }
        let initial = self.tabled_root.section("initial")?;
        for (name, k) in problem.state_names().into_iter().zip(problem.ode.layout().own()) {
            let kind = match initial.iter().find(|item| item.name.replace('\'', "_dot") == name) {
                Some(item) if column_of(item).is_some() => None,
                Some(item) => {
                    // With `carry`, the stated start is the chain's first.
                    let suffix = if ensemble.carry.is_some() { "first" } else { "start" };
                    kind_of(&format!("{name}_{suffix}"), item)
                }
                // Another section may imply a start that is not zero.
                None => self.starts_at_zero(k).then_some(InputKind::Constant(0.0)),
            };
            add("initial", &name, kind);
        }
        Ok(inputs)
    }
}
