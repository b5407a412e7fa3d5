//! Reads a job's study as a stored one was read when its run began, so that the job's rows belong with the stored ones.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{GivenColumns, Study};
use crate::document::{Document, Literal, Origin, Override, Recipe, Rewrite};
use crate::error::Result;
use crate::expr::with_large_stack;

/// What the migrations have changed in a stored study.
#[derive(Default)]
pub struct EarlierReading {
    /// By the files' labels.
    rewrites: BTreeMap<String, Rewrite>,
    columns: Vec<PinnedColumn>,
}

/// A column of a signal's file that today's rules would not choose.
struct PinnedColumn {
    signal: String,
    /// `time` or `column`.
    key: &'static str,
    /// What the stored study has for the key, which may be null.
    stated: Value,
    number: Value,
}

impl EarlierReading {
    pub fn between(stored: &Recipe, migrated: &Recipe) -> Self {
        let mut reading = Self::default();
        for (label, original) in &stored.files {
            let rewritten = &migrated.files[label];
            if rewritten != original {
                let rewrite = Rewrite { original: original.clone(), rewritten: rewritten.clone() };
                reading.rewrites.insert(label.clone(), rewrite);
            }
        }
        for (name, signal) in migrated.study["signals"].as_object().into_iter().flatten() {
            for key in ["time", "column"] {
                let stated = stored.study["signals"][name][key].clone();
                let number = signal[key].clone();
                if number != stated {
                    reading.columns.push(PinnedColumn { signal: name.clone(), key, stated, number });
                }
            }
        }
        reading
    }

    pub fn is_like_todays(&self) -> bool {
        self.rewrites.is_empty() && self.columns.is_empty()
    }

    /// Each file and key that today's rules would read otherwise, or refuse.
    pub fn differences(&self) -> Vec<String> {
        let mut differences: Vec<String> = self.rewrites.keys().map(|label| format!("`{label}`")).collect();
        for PinnedColumn { signal, key, number, .. } in &self.columns {
            differences.push(format!("`signals.{signal}.{key}`, which is column {number}"));
        }
        differences
    }

    /// What differs from the stored study is left as it is, so that a comparison finds it.
    fn apply(&self, mut document: Document) -> Result<Document> {
        document.files.rewrites.clone_from(&self.rewrites);
        let mut overrides = Vec::new();
        for PinnedColumn { signal, key, stated, number } in &self.columns {
            let table = document.root.get("signals").and_then(|signals| signals.get(signal));
            let Some(table) = table.filter(|table| table.get("file").is_some()) else { continue };
            if table.get(key).map_or(Value::Null, |item| item.to_literal().to_json()) == *stated {
                let value = Literal::from_json(number)?;
                overrides.push(Override::Put { key: format!("signals.{signal}.{key}"), value });
            }
        }
        document.overridden(&overrides)
    }

    /// Today's rules may refuse the study's files, so they are never tried.
    pub fn read(&self, origin: &Origin, overrides: &[Override]) -> Result<Study> {
        with_large_stack(|| {
            Study::from_document(self.apply(Document::open(origin, overrides)?)?, GivenColumns::default())
        })
    }

    pub fn read_again(&self, study: &Study) -> Result<Study> {
        let given = GivenColumns { marked: study.columns(), table: Vec::new() };
        with_large_stack(|| Study::from_document(self.apply(study.document())?, given))
    }
}
