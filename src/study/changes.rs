//! How two stored studies differ, which decides whether a run folder can be resumed.

use serde_json::{Map, Value};

use super::{COLUMN_SECTIONS, REDRAWN_SECTIONS, Settings, defaults};
use crate::document::{Literal, Recipe, joined, to_inline_toml};

/// Beside [`COLUMN_SECTIONS`], the tables whose order is that of axes, components or columns.
const ORDERED: [&str; 4] = ["initial", "rates", "map", "columns"];
/// How many characters of a value a message shows.
const MAX_SHOWN: usize = 100;

impl Recipe {
    /// How another differs in anything that could change a result, if both run with the plain defaults.
    pub fn changes(&self, new: &Self) -> Vec<String> {
        self.changes_under(&Settings::plain(defaults::PRECISION, defaults::METHOD.name()), new)
    }

    /// The same, if both run with these settings for what they leave out.
    pub fn changes_under(&self, settings: &Settings, new: &Self) -> Vec<String> {
        let [old_study, new_study] = [self, new].map(|recipe| comparable(&recipe.study, settings));
        let mut changes = compare("", Some(&old_study), Some(&new_study));
        for (label, bytes) in &new.files {
            if self.files.get(label).is_some_and(|old| old != bytes) {
                changes.push(format!("the contents of {label} have changed"));
            }
        }
        changes
    }
}

/// The study without its plots and its table of cells, and with the defaults that flags and programs often state, since stating one
/// changes nothing.
fn comparable(study: &Value, settings: &Settings) -> Value {
    let mut sections = study.as_object().cloned().unwrap_or_default();
    sections.retain(|name, _| !REDRAWN_SECTIONS.contains(&name.as_str()));
    if let Value::Object(output) = sections.entry("output").or_insert(Map::new().into()) {
        output.shift_remove("cells");
    }
    let stated: [(&str, &str, Value); 3] = [
        ("solver", "precision", settings.precision.name().into()),
        ("solver", "method", settings.method.as_str().into()),
        ("ensemble", "seed", defaults::SEED.into()),
    ];
    for (section, key, default) in stated {
        if let Value::Object(entries) = sections.entry(section).or_insert(Map::new().into()) {
            entries.entry(key).or_insert(default);
        }
    }
    if let Some(Value::Object(starts)) = sections.get_mut("initial") {
        for start in starts.values_mut().filter_map(Value::as_object_mut) {
            if start.contains_key("energy") {
                start.entry("root").or_insert(defaults::ROOT.into());
            }
        }
    }
    sections.into()
}

fn compare(key: &str, old: Option<&Value>, new: Option<&Value>) -> Vec<String> {
    let mut changes = Vec::new();
    if let (Some(Value::Object(old)), Some(Value::Object(new))) = (old, new) {
        let added = new.keys().filter(|name| !old.contains_key(*name));
        for name in old.keys().chain(added) {
            changes.extend(compare(&joined(key, name), old.get(name), new.get(name)));
        }
        let table = key.rsplit('.').next().unwrap_or("");
        let is_ordered = COLUMN_SECTIONS.contains(&table) || ORDERED.contains(&table);
        if is_ordered && changes.is_empty() && !old.keys().eq(new.keys()) {
            changes.push(format!("{key} is in another order"));
        }
    } else if old != new {
        changes.push(format!("{key} was {}, and is {}", shown(old), shown(new)));
    }
    changes
}

fn shown(value: Option<&Value>) -> String {
    match value.map(Literal::from_json) {
        Some(Ok(literal)) => to_inline_toml(&literal).replace('\n', "\\n").chars().take(MAX_SHOWN).collect(),
        Some(Err(_)) => "damaged".to_owned(),
        None => "not set".to_owned(),
    }
}
