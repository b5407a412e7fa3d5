//! `use`: a study takes the system, the definitions and the parameters of another.

use super::document::{Item, Value};
use super::files::Files;
use super::source::Source;
use crate::error::{Error, Result};

const INHERITED: [&str; 3] = ["system", "define", "parameters"];
const LONGEST_CHAIN: usize = 16;

/// Merges in the study that `system.use` names, and whatever that builds on.
pub fn inherit(document: &mut Item, files: &mut Files) -> Result<()> {
    follow(document, &mut Vec::new(), files)
}

fn take(table: &mut Item, name: &str) -> Option<Item> {
    let Value::Table(entries) = &mut table.value else { return None };
    Some(entries.remove(entries.iter().position(|entry| entry.name == name)?))
}

fn follow(document: &mut Item, chain: &mut Vec<String>, files: &mut Files) -> Result<()> {
    let Value::Table(sections) = &mut document.value else { return Ok(()) };
    let system = sections.iter_mut().find(|section| section.name == "system");
    let Some(item) = system.and_then(|system| take(system, "use")) else { return Ok(()) };
    let source = Source::find(&item.place.source.beside(item.text()?), item.text()?, files)
        .map_err(|error| item.error(error.to_string()))?;
    let identity = source.path.as_ref().and_then(|path| path.canonicalize().ok());
    let identity = identity.map_or(source.name.clone(), |path| path.display().to_string());
    if chain.contains(&identity) {
        return Err(item
            .error(format!("the studies use each other in a circle, which comes back to {}", source.name)));
    } else if chain.len() == LONGEST_CHAIN {
        return Err(item.error(format!("studies may build on each other at most {LONGEST_CHAIN} deep")));
    }
    chain.push(identity);
    let mut base = Item::parse(source)?;
    follow(&mut base, chain, files)?;
    for mut section in INHERITED.into_iter().filter_map(|name| take(&mut base, name)) {
        section.entries()?;
        if let Value::Table(entries) = &mut section.value {
            entries.iter_mut().for_each(|entry| entry.is_inherited = true);
        }
        // A parameter's table is one value, and no set of keys.
        let depth = if section.name == "system" { usize::MAX } else { 1 };
        let merged = match take(document, &section.name) {
            Some(own) => merge(section, own, depth),
            None => section,
        };
        if let Value::Table(sections) = &mut document.value {
            sections.push(merged);
        }
    }
    Ok(())
}

/// What is restated moves to the end, so that axes come in the order in which they are written.
fn merge(base: Item, mut own: Item, depth: usize) -> Item {
    if let (Value::Table(mut entries), Value::Table(changes), 1..) = (base.value, &mut own.value, depth) {
        for change in changes.drain(..) {
            let old = entries.iter().position(|entry| entry.name == change.name).map(|k| entries.remove(k));
            entries.push(match old {
                Some(old) => merge(old, change, depth - 1),
                None => change,
            });
        }
        *changes = entries;
    }
    own
}

/// A grid taken over unseen would multiply the ensemble by surprise.
pub fn check_restated(document: &Item) -> Result<()> {
    let is_varied = |item: &&Item| item.is_inherited && item.entries().is_ok();
    document.section("parameters")?.iter().find(is_varied).map_or(Ok(()), |item| {
        let (name, user) = (&item.name, &document.place.source.name);
        let why = format!(
            "`{name}` varies in this study, so {user}, which uses it, must restate it in [parameters]"
        );
        Err(Error::Input(item.key_place.describe(&why)))
    })
}
