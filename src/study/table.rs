//! `ensemble.table`: a row of parameters and starts for each trajectory.

use std::sync::Arc;

use super::Columns;
use super::document::{Item, Value, joined};
use super::files::Files;
use super::names::Names;
use super::parquet::Parquet;
use super::sheet::Sheet;
use super::source::Source;
use crate::error::{Error, Result};
use crate::expr::{nearest, normalize};

const LARGEST_TABLE: u64 = 1 << 30;
/// The key under which an entry of `[parameters]` or `[initial]` is given its column's position.
pub const COLUMN: &str = "column of the table";

/// A section, and a name in it.
type Target = (&'static str, String);
/// Each column's position in the file, and what it gives.
type Chosen = Vec<(usize, Target)>;
type Values = Vec<Vec<f64>>;

struct Reader<'a> {
    names: &'a Names<'a>,
    document: &'a Item,
    parameters: Vec<&'a str>,
}

impl Reader<'_> {
    fn target(&self, name: &str) -> Option<Target> {
        let start = |name: &str| {
            Some((
                "initial",
                self.names
                    .state
                    .names(self.names.graph)
                    .swap_remove(self.names.component(name, self.document).ok()?),
            ))
        };
        let parameter = self.parameters.contains(&name).then(|| ("parameters", name.to_owned()));
        parameter.or_else(|| start(name)).or_else(|| start(name.strip_suffix("_start")?))
    }

    /// The columns to read, and what each gives. `is_used` says whether one without a name holds anything.
    fn choose(
        &self,
        header: &[String],
        is_used: impl Fn(usize) -> bool,
    ) -> std::result::Result<Chosen, String> {
        let state = self.names.state.names(self.names.graph);
        let is_result = header.iter().any(|name| name == "status") && self.target("status").is_none();
        let mut chosen: Vec<(usize, Target)> = Vec::new();
        for (k, name) in header.iter().enumerate() {
            let is_numbering =
                name.starts_with("Unnamed: ") || name.starts_with("__index_level_") || name == "index";
            match self.target(name) {
                Some(("initial", _)) if is_result && state.contains(name) => {}
                Some(target) => match chosen.iter().find(|(_, other)| *other == target) {
                    Some(&(first, _)) => {
                        return Err(format!(
                            "columns {} and {}, `{}` and `{name}`, give the same input",
                            first + 1,
                            k + 1,
                            header[first]
                        ));
                    }
                    None => chosen.push((k, target)),
                },
                // What stands before `status` in a result is an input, and skipping it would change the runs.
                None if is_result
                    && (header[..=k].iter().any(|name| name == "status") || name == "sample") => {}
                None if is_numbering || (name.is_empty() && (k == 0 || !is_used(k))) => {}
                None => {
                    let known = || self.parameters.iter().copied().chain(state.iter().map(String::as_str));
                    let advice = nearest(name, known()).map_or_else(
                        || format!("expected some of {}", known().collect::<Vec<_>>().join(", ")),
                        |near| format!("did you mean `{near}`?"),
                    );
                    return Err(format!(
                        "column {}, `{name}`, is neither a parameter nor a start: {advice}",
                        k + 1
                    ));
                }
            }
        }
        if chosen.is_empty() {
            Err("it needs a header that names a parameter or a start".to_owned())
        } else {
            Ok(chosen)
        }
    }

    fn file(&self, item: &Item, files: &mut Files) -> Result<(Chosen, Values)> {
        let (path, bytes) = files.named(item, LARGEST_TABLE)?;
        let refuse = |why: String| item.error(format!("cannot use {}: {why}", path.display()));
        if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0") {
            return Err(refuse("it is a workbook or an archive; save it as CSV".to_owned()));
        } else if !bytes.starts_with(b"PAR1") {
            let sheet = Sheet::new(Source::decode(&path, &bytes, &mut files.warnings), |name| {
                name == "status" || self.target(name).is_some()
            });
            let chosen = self
                .choose(&sheet.header, |k| sheet.is_used(k))
                .map_err(|why| sheet.heading().error(&format!("row {}: {why}", sheet.heading().line())))?;
            return sheet
                .columns(&chosen.iter().map(|&(k, _)| k).collect::<Vec<_>>())
                .map(|columns| (chosen, columns));
        }
        let parquet = Parquet::new(bytes).map_err(refuse)?;
        let chosen = self
            .choose(&parquet.names.iter().map(|name| normalize(name.trim())).collect::<Vec<_>>(), |_| true)
            .map_err(refuse)?;
        let column = |&(k, _): &(usize, Target)| {
            let column = parquet.numbers(k).map_err(refuse)?;
            let bad = column.iter().position(|value| !value.is_finite());
            bad.map_or(Ok(column), |row| {
                Err(refuse(format!(
                    "row {}, column `{}`: the cell is empty or not finite",
                    row + 1,
                    parquet.names[k]
                )))
            })
        };
        chosen.iter().map(column).collect::<Result<_>>().map(|columns| (chosen, columns))
    }
}

/// The table, if there is one, and the document with each of its columns in place of what that stated.
pub fn read(
    names: &Names,
    document: &Item,
    given: Option<&Columns>,
    files: &mut Files,
) -> Result<Option<(Item, Arc<Values>)>> {
    let reader = Reader {
        names,
        document,
        parameters: document.section("parameters")?.iter().map(|item| item.name.as_str()).collect(),
    };
    let (place, chosen, values) = match (document.get("ensemble").and_then(|table| table.get("table")), given)
    {
        (None, None) => return Ok(None),
        (Some(item), Some(_)) => {
            return Err(item.error("the study has a table already, so no arrays can be given beside it"));
        }
        (None, Some(given)) => {
            let chosen = reader
                .choose(&given.names.iter().map(|name| normalize(name)).collect::<Vec<_>>(), |_| true)
                .map_err(Error::Input)?;
            // Nothing is skipped, so that other rows can take these ones' place.
            if let Some(k) = (0..given.names.len()).find(|&k| chosen.iter().all(|&(read, _)| read != k)) {
                return Err(Error::Input(format!("`{}` is neither a parameter nor a start", given.names[k])));
            }
            (&document.place, chosen, given.values.clone())
        }
        (Some(item), None) => match reader.file(item, files)? {
            (_, columns) if columns[0].is_empty() => return Err(item.error("this table has no rows")),
            (chosen, columns) => (&item.place, chosen, Arc::new(columns)),
        },
    };
    let mut changed = document.clone();
    for (position, (_, (section, name))) in chosen.iter().enumerate() {
        let new = |key: String, name: &str, value| Item::new(key, name, place.clone(), value);
        let entry = new(
            joined(section, name),
            name,
            Value::Table(vec![new(joined(section, name), COLUMN, Value::Number(position as f64))]),
        );
        let is_same = |item: &Item| reader.target(&item.name).is_some_and(|target| target.1 == *name);
        let mut entries = changed.section(section)?.to_vec();
        match entries.iter().position(is_same) {
            Some(k) => {
                let old = std::mem::replace(&mut entries[k], entry);
                let is_futile = given.is_none() && old.place.source.name == "--set";
                files.warnings.extend(
                    is_futile.then(|| old.describe("this has no effect, since the table has that column")),
                );
            }
            None => entries.push(entry),
        }
        if let Value::Table(sections) = &mut changed.value {
            sections.retain(|item| item.name != *section);
            sections.push(new(section.to_string(), section, Value::Table(entries)));
        }
    }
    Ok(Some((changed, values)))
}
