//! Which families a study has, so that a program can take and give their members as one array.

use std::collections::BTreeSet;

use super::families::{Expanded, expand_families};
use super::item::Item;
use crate::error::Result;

/// Names that a study declares with a range, such as `x[1..N]`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Family {
    /// The name before the bracket.
    pub name: String,
    /// The indices of each member, in ascending order. The member of `k` with `[1, 2]` is named `k1_2`.
    pub indices: Vec<Vec<i64>>,
    /// `"initial"` or `"parameters"`, if that section gives the members their values, and no other input has this name.
    pub section: Option<&'static str>,
}

/// Those of the state come first, and then those of parameters.
pub fn families(root: &Item) -> Result<Vec<Family>> {
    let Expanded { root, ranges, .. } = expand_families(root)?;
    let states = state_names(&root);
    let mut stems: Vec<(&str, usize)> = Vec::new();
    for range in &ranges {
        let Some(first) = range.indices.first() else { continue };
        if stems.iter().all(|&(known, _)| known != bare(&range.stem)) {
            stems.push((bare(&range.stem), first.len()));
        }
    }

    let mut families = Vec::new();
    for (name, rank) in stems {
        let declared_in = |section: &str| -> BTreeSet<Vec<i64>> {
            let own =
                ranges.iter().filter(|range| bare(&range.stem) == name && range.key.starts_with(section));
            own.flat_map(|range| &range.indices).filter(|indices| indices.len() == rank).cloned().collect()
        };
        // The ends of a chain often have rates of their own, beside the range of its inner members.
        let of_state: BTreeSet<Vec<i64>> = states
            .iter()
            .filter_map(|state| indices_of(state, name))
            .filter(|found| found.len() == rank)
            .collect();
        let of_parameters = declared_in("parameters.");
        let (indices, section) = if !of_state.is_empty() {
            (of_state, Some("initial"))
        } else if !of_parameters.is_empty() {
            (of_parameters, Some("parameters"))
        } else {
            (declared_in(""), None)
        };
        let has_entry = |section: &str| root.get(section).is_some_and(|table| table.get(name).is_some());
        let has_namesake = states.contains(&name) || has_entry("parameters") || has_entry("signals");
        let section = section.filter(|_| !has_namesake);
        families.push(Family { name: name.to_owned(), indices: indices.into_iter().collect(), section });
    }
    families.sort_by_key(|family| (family.section != Some("initial"), family.section.is_none()));
    Ok(families)
}

/// `x_dot[1..N]` has members of the family `x`.
fn bare(stem: &str) -> &str {
    ["_start", "_dot", "_ddot"].iter().fold(stem, |stem, end| stem.strip_suffix(end).unwrap_or(stem))
}

/// The indices with which `name` is a member of the family `stem`.
fn indices_of(name: &str, stem: &str) -> Option<Vec<i64>> {
    let whole = |text: &str| text.parse::<i64>().ok().filter(|index| index.to_string() == text);
    name.strip_prefix(stem)?.split('_').map(whole).collect()
}

/// Less the velocities. `root` has its families expanded.
fn state_names(root: &Item) -> Vec<&str> {
    let Some(system) = root.get("system") else { return Vec::new() };
    let mut names = Vec::new();
    for key in ["coordinates", "momenta", "modes"] {
        names.extend(system.list(key).iter().filter_map(|item| item.text().ok()));
    }
    for key in ["rates", "map"] {
        names.extend(system.section(key).unwrap_or_default().iter().map(|item| item.name.as_str()));
    }
    names
}
