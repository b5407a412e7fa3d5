//! `ensemble.table`: a row of parameters and starts for each trajectory.

use std::sync::Arc;

use super::columns::{Columns, MARK, Pairs};
use super::document::{Item, Value, joined};
use super::files::Files;
use super::names::Names;
use super::overrides::FROM_A_PROGRAM;
use super::sheet::Sheet;
use super::source::{Place, Source};
use crate::error::{Error, Result};
use crate::expr::normalize;
use crate::formats::Parquet;
use crate::hint::Hint;

const LARGEST_TABLE: u64 = 1 << 30;
/// The key under which an entry of `[parameters]` or `[initial]` is given its column's position.
pub const COLUMN: &str = "column of the table";

const OTHER_FORMATS: [(&[u8], &str); 5] = [
    (b"PK\x03\x04", "a workbook or an archive"),
    (b"\xd0\xcf\x11\xe0", "a workbook"),
    (b"\x1f\x8b", "compressed with gzip"),
    (b"\x93NUMPY", "a NumPy array"),
    (b"ARROW1", "a Feather file"),
];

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

/// Whether any of these columns is one that every run writes.
fn has_results(header: &[String]) -> bool {
    header.iter().any(|name| name == "t" || name == "steps")
}

impl<'a> Reader<'a> {
    fn new(names: &'a Names<'a>, document: &'a Item) -> Result<Self> {
        Ok(Self {
            names,
            document,
            parameters: document.section("parameters")?.iter().map(|item| item.name.as_str()).collect(),
        })
    }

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

    /// Where a result table has the column that it is known by.
    fn status(&self, header: &[String]) -> Option<usize> {
        header.iter().position(|name| name == "status").filter(|_| self.target("status").is_none())
    }

    /// A column that a result table skips, in a table that may be no result.
    fn doubt(&self, header: &[String], chosen: &Chosen) -> Option<String> {
        let is_given = |target: &Target| chosen.iter().any(|(_, other)| other == target);
        let skipped =
            header.iter().find(|name| self.target(name).is_some_and(|target| !is_given(&target)))?;
        (!has_results(header)).then(|| {
            format!("with `status`, this is read as a result table, so `{skipped}` is skipped: call a start `{skipped}_start`")
        })
    }

    /// The columns to read, and what each gives. `is_used` says whether one without a name holds anything.
    fn choose(
        &self,
        header: &[String],
        is_used: impl Fn(usize) -> bool,
    ) -> std::result::Result<Chosen, String> {
        let state = self.names.state.names(self.names.graph);
        let status = self.status(header);
        let is_result = status.is_some();
        // As a run writes it, what stands before `status` is an input, and skipping that would change the runs.
        let inputs = status.filter(|&k| !has_results(&header[..k])).unwrap_or(0);
        let mut chosen: Vec<(usize, Target)> = Vec::new();
        for (k, name) in header.iter().enumerate() {
            let is_numbering =
                name.starts_with("Unnamed: ") || name.starts_with("__index_level_") || name == "index";
            let may_be_garbled_parameter = name.contains(crate::formats::text::REPLACEMENT)
                && self.parameters.iter().any(|parameter| !parameter.is_ascii());
            match self.target(name) {
                None if may_be_garbled_parameter => {
                    return Err(format!("the name of column {} cannot be read", k + 1));
                }
                Some(("initial", _)) if is_result && !name.ends_with("_start") => {}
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
                None if is_result && !name.ends_with("_start") && (k >= inputs || name == "sample") => {}
                None if is_numbering || (name.is_empty() && (k == 0 || !is_used(k))) => {}
                None => {
                    let known = || self.parameters.iter().copied().chain(state.iter().map(String::as_str));
                    let hint = Hint::nearest(name, known()).or_list("expected some of", known());
                    return Err(format!(
                        "column {}, `{name}`, is neither a parameter nor a start{hint}",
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
        if let Some((_, kind)) = OTHER_FORMATS.iter().find(|(signature, _)| bytes.starts_with(signature)) {
            return Err(refuse(format!("it is {kind}; save it as CSV or Parquet")));
        } else if !bytes.starts_with(b"PAR1") {
            let source = Arc::new(Source::decode(&path, &bytes, &mut files.warnings)?);
            let sheet = Sheet::new(&source, |name| name == "status" || self.target(name).is_some());
            let header = sheet.csv.header();
            let chosen = self
                .choose(header, |k| sheet.csv.is_used(k))
                .map_err(|why| sheet.heading().error(&format!("row {}: {why}", sheet.heading().line())))?;
            let is_unnamed = |&k: &usize| header[k].is_empty() || header[k].starts_with("Unnamed: ");
            let unnamed = (0..header.len()).filter(is_unnamed).find(|&k| sheet.csv.has_fractions(k));
            let unnamed = unnamed.map(|k| format!("column {} has no name, and is skipped", k + 1));
            let doubts = unnamed.into_iter().chain(self.doubt(header, &chosen));
            files.warnings.extend(doubts.map(|doubt| sheet.heading().describe(&doubt)));
            // A row of totals has no status.
            return sheet
                .columns(&chosen.iter().map(|&(k, _)| k).collect::<Vec<_>>(), self.status(header))
                .map(|columns| (chosen, columns));
        }
        let parquet = Parquet::new(bytes).map_err(refuse)?;
        let mut header: Vec<String> = parquet.names.iter().map(|name| normalize(name.trim())).collect();
        let range =
            parquet.pandas_range().filter(|(name, _)| self.target(name).is_some() && !header.contains(name));
        header.extend(range.iter().map(|(name, _)| name.clone()));
        let chosen = self.choose(&header, |_| true).map_err(refuse)?;
        files.warnings.extend(self.doubt(&header, &chosen).map(|doubt| item.describe(&doubt)));
        let column = |&(k, _): &(usize, Target)| {
            if let Some((_, [start, step])) = range.as_ref().filter(|_| k == parquet.names.len()) {
                return Ok((0..parquet.rows).map(|row| start + row as f64 * step).collect());
            }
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

    /// Puts `name = { key = value }` in place of what the document states for an input, which is returned.
    fn restate(
        &self,
        document: &mut Item,
        (section, name): &Target,
        (key, value): (&str, Value),
        place: &Place,
    ) -> Result<Option<Item>> {
        let new = |key: String, name: &str, value| Item::new(key, name, place.clone(), value);
        let entry =
            new(joined(section, name), name, Value::Table(vec![new(joined(section, name), key, value)]));
        let mut entries = document.section(section)?.to_vec();
        let old = match entries
            .iter()
            .position(|item| self.target(&item.name).is_some_and(|target| target.1 == *name))
        {
            Some(k) => Some(std::mem::replace(&mut entries[k], entry)),
            None => {
                entries.push(entry);
                None
            }
        };
        if let Value::Table(sections) = &mut document.value {
            let table = new(section.to_string(), section, Value::Table(entries));
            match sections.iter_mut().find(|item| item.name == *section) {
                Some(old) => *old = table,
                None => sections.push(table),
            }
        }
        Ok(old)
    }
}

/// Marks in `typed` the inputs that these columns give. Returns each one's entry, or `None` if it is skipped.
pub fn mark(
    names: &Names,
    (stated, typed): (&Item, &mut Item),
    loose: &Pairs,
    warnings: &mut Vec<String>,
) -> Result<Vec<Option<String>>> {
    let (reader, header) =
        (Reader::new(names, stated)?, loose.iter().map(|(name, _)| normalize(name)).collect::<Vec<_>>());
    let (chosen, mut entries) =
        (reader.choose(&header, |_| true).map_err(Error::Input)?, vec![None; loose.len()]);
    warnings.extend(reader.doubt(&header, &chosen));
    for (k, target) in chosen {
        let place =
            Place { source: Arc::new(Source::unsaved("array", &header[k])), span: 0..header[k].len() };
        reader.restate(typed, &target, (MARK, Value::Truth(true)), &place)?;
        entries[k] = Some(target.1);
    }
    Ok(entries)
}

/// The table, if there is one, and the document with each of its columns in place of what that stated.
pub fn read(
    names: &Names,
    document: &Item,
    given: Option<&Columns>,
    files: &mut Files,
) -> Result<Option<(Item, Arc<Values>)>> {
    let reader = Reader::new(names, document)?;
    let (place, chosen, values) = match (document.get("ensemble").and_then(|table| table.get("table")), given)
    {
        (None, None) => return Ok(None),
        (Some(item), Some(_)) => {
            return Err(item.error("the study has a table already, so no arrays can be given beside it"));
        }
        (None, Some(given)) => match reader.choose(&given.names, |_| true).map_err(Error::Input)? {
            chosen if chosen.len() == given.names.len() => (&document.place, chosen, given.values.clone()),
            _ => return Err(Error::Input("an array is neither a parameter nor a start".to_owned())),
        },
        (Some(item), None) => match reader.file(item, files)? {
            (_, columns) if columns[0].is_empty() => return Err(item.error("this table has no rows")),
            (chosen, columns) => (&item.place, chosen, Arc::new(columns)),
        },
    };
    let mut changed = document.clone();
    for (position, (_, target)) in chosen.iter().enumerate() {
        let old = reader.restate(&mut changed, target, (COLUMN, Value::Number(position as f64)), place)?;
        let futile = old.filter(|old| {
            given.is_none() && ["--set", FROM_A_PROGRAM].contains(&old.place.source.name.as_str())
        });
        files
            .warnings
            .extend(futile.map(|old| old.describe("this has no effect, since the table has that column")));
    }
    Ok(Some((changed, values)))
}
