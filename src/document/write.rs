//! A study as TOML that reads back the same, with its keys in their order.

use toml_edit::{ArrayOfTables, DocumentMut, Table};

use super::literal::{Literal, as_whole};

/// A table of sections as a study file.
pub fn to_toml(study: &Literal) -> String {
    let mut file = DocumentMut::new();
    if let Literal::Table(sections) = study {
        for (name, contents) in sections {
            file.insert(name, section(contents));
        }
    }
    file.to_string()
}

/// One value, as it would stand after `=`.
pub fn to_inline_toml(literal: &Literal) -> String {
    inline(literal).to_string()
}

/// `[name]` for a table, and `[[name]]` for each of an array of them.
fn section(contents: &Literal) -> toml_edit::Item {
    if let Some(table) = table(contents) {
        return toml_edit::Item::Table(table);
    }
    if let Literal::Array(items) = contents
        && !items.is_empty()
        && let Some(tables) = items.iter().map(table).collect::<Option<ArrayOfTables>>()
    {
        return toml_edit::Item::ArrayOfTables(tables);
    }
    toml_edit::Item::Value(inline(contents))
}

fn table(literal: &Literal) -> Option<Table> {
    let Literal::Table(entries) = literal else { return None };
    Some(entries.iter().map(|(name, entry)| (name.as_str(), inline(entry))).collect())
}

fn inline(literal: &Literal) -> toml_edit::Value {
    match literal {
        Literal::Bool(truth) => (*truth).into(),
        Literal::Number(value) => number(*value),
        Literal::Text(text) => text.as_str().into(),
        Literal::Array(items) => items.iter().map(inline).collect(),
        Literal::Table(entries) => {
            entries.iter().map(|(name, entry)| (name.as_str(), inline(entry))).collect()
        }
    }
}

fn number(value: f64) -> toml_edit::Value {
    if let Some(whole) = as_whole(value) {
        return whole.into();
    }
    // `toml_edit` would write 1e-30 with all its zeros, but it keeps the spelling of a number that it has parsed.
    format!("{value:?}").parse().unwrap_or_else(|_| value.into())
}
