//! A study and all its files, as values that can be stored, sent and compared.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Recipe {
    pub name: String,
    pub study: Value,
    pub files: BTreeMap<String, Bytes>,
}

/// One value as TOML, on one line.
pub fn inline(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Object(entries) => {
            format!("{{ {} }}", entries.iter().map(assignment).collect::<Vec<_>>().join(", "))
        }
        // JSON's escapes are TOML's, but it lets this one stand.
        other => other.to_string().replace('\u{7f}', "\\u007f"),
    }
}

fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_bare { name.to_owned() } else { inline(&name.into()) }
}

fn assignment((name, value): (&String, &Value)) -> String {
    format!("{} = {}", key(name), inline(value))
}

/// A study as a file. Unlike a TOML library's, this keeps the order of keys, which is the order of axes and columns.
pub fn to_toml(study: &Value) -> String {
    let entries = || study.as_object().into_iter().flatten();
    let loose = entries().filter(|(_, value)| !value.is_object()).map(|entry| assignment(entry) + "\n");
    let section = |(name, value): (&String, &Value)| {
        Some(
            value
                .as_object()?
                .iter()
                .fold(format!("\n[{}]\n", key(name)), |text, entry| text + &assignment(entry) + "\n"),
        )
    };
    loose.chain(entries().filter_map(section)).collect::<String>().trim_start().to_owned()
}

fn compare(path: &str, old: Option<&Value>, new: Option<&Value>, changes: &mut Vec<String>) {
    let shown = |value: Option<&Value>| {
        value.map_or("not set".to_owned(), |value| inline(value).chars().take(100).collect())
    };
    match (old, new) {
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            let before = changes.len();
            for name in old
                .keys()
                .chain(new.keys().filter(|name| !old.contains_key(*name)))
                .filter(|name| !path.is_empty() || *name != "plot")
            {
                compare(&super::document::joined(path, name), old.get(name), new.get(name), changes);
            }
            // Here the order is that of axes, components, events or columns.
            let is_ordered = ["parameters", "initial", "events", "measure", "rates", "columns"]
                .contains(&path.rsplit('.').next().unwrap_or(""));
            changes.extend(
                (is_ordered && changes.len() == before && !old.keys().eq(new.keys()))
                    .then(|| format!("{path} is in another order")),
            );
        }
        _ => {
            changes.extend((old != new).then(|| format!("{path} was {}, and is {}", shown(old), shown(new))))
        }
    }
}

/// Stating one of these changes nothing.
fn with_defaults(study: &Value) -> Value {
    let mut study = study.clone();
    let defaults = [
        ("solver", "precision", json!("f32")),
        ("solver", "method", json!("tsit5")),
        ("ensemble", "seed", json!(0)),
    ];
    for (section, key, default) in defaults {
        let entries =
            study.as_object_mut().and_then(|study| study.entry(section).or_insert(json!({})).as_object_mut());
        entries.map(|entries| entries.entry(key).or_insert(default));
    }
    study
}

impl Recipe {
    /// How another differs in anything that could change a result. Plots cannot.
    pub fn changes(&self, new: &Self) -> Vec<String> {
        let mut changes = Vec::new();
        compare("", Some(&with_defaults(&self.study)), Some(&with_defaults(&new.study)), &mut changes);
        let edited =
            new.files.iter().filter(|(label, bytes)| self.files.get(*label).is_some_and(|old| old != *bytes));
        changes.extend(edited.map(|(label, _)| format!("the contents of {label} have changed")));
        changes
    }
}
