//! `ensemble.table`: a row of parameters and starts for each trajectory, from a file or from a program's arrays.

use std::sync::Arc;

use bytes::Bytes;

use super::sheet::{Sheet, cannot_use, other_format, stem};
use crate::document::{Arrays, Document, Files, Item, Literal, NamedColumns, Provenance, Source, Value};
use crate::error::{Error, Result};
use crate::expr::normalize;
use crate::formats::Parquet;
use crate::formats::csv::split_unit;
use crate::formats::text::REPLACEMENT;
use crate::hint::Hint;
use crate::study::scope::StateNames;

const MAX_BYTES: u64 = 1 << 30;
/// The key under which an entry of `[parameters]` or `[initial]` is given its column's position.
const COLUMN: &str = "column of the table";

/// A study and its table.
pub struct Tabled {
    /// The study, with a reference to each column in place of what it stated for that input.
    pub root: Item,
    pub columns: Arc<Vec<Vec<f64>>>,
    pub warnings: Vec<String>,
}

/// The column that gives an entry of [`Tabled::root`] its values, if one does.
pub fn column_of(input: &Item) -> Option<usize> {
    match input.get(COLUMN)?.value {
        Value::Number(position) => Some(position as usize),
        _ => None,
    }
}

/// What an input states to take its values from the column at this position.
pub fn reference_to(position: usize) -> Literal {
    Literal::Table(vec![(COLUMN.to_owned(), Literal::Number(position as f64))])
}

pub fn read(root: Item, state: &StateNames, arrays: Option<&Arrays>, files: &mut Files) -> Result<Tabled> {
    let inputs = InputNames::new(&root, state)?;
    let file = root.get("ensemble").and_then(|section| section.get("table")).cloned();
    let Table { choices, columns, mut warnings } = match (&file, arrays) {
        (None, None) => return Ok(Tabled { root, columns: Arc::default(), warnings: Vec::new() }),
        (Some(item), Some(_)) => {
            return Err(item.error("the study has a table already, so no arrays can be given beside it"));
        }
        (Some(item), None) => from_file(&inputs, item, files)?,
        (None, Some(arrays)) => from_arrays(&inputs, arrays)?,
    };
    let mut root = root;
    for (position, choice) in choices.iter().enumerate() {
        if let Some(old) = inputs.restate(&mut root, &choice.input, &reference_to(position), file.as_ref())?
            && old.provenance == Provenance::Override
            && file.is_some()
        {
            warnings.push(old.describe("this has no effect, since the table has that column"));
        }
    }
    Ok(Tabled { root, columns, warnings })
}

/// Marks in the document the inputs that these columns give. `expanded` is that document with its families expanded.
/// Returns the name of each column's entry, or `None` for a column that is skipped.
pub fn mark(
    document: &mut Document,
    expanded: &Item,
    state: &StateNames,
    columns: &NamedColumns,
) -> Result<Vec<Option<String>>> {
    let inputs = InputNames::new(expanded, state)?;
    let header: Vec<String> = columns.iter().map(|(name, _)| normalize(name)).collect();
    let Columns { choices, warnings, .. } = inputs.interpret(&header, |_| true).map_err(Error::Input)?;
    document.files.warnings.extend(warnings);
    let mut entries = vec![None; columns.len()];
    for Choice { column, input } in choices {
        inputs.restate(&mut document.root, &input, &Arrays::mark(), None)?;
        entries[column] = Some(input.name);
    }
    Ok(entries)
}

pub fn is_input(expanded: &Item, state: &StateNames, name: &str) -> Result<bool> {
    Ok(InputNames::new(expanded, state)?.find(name).is_some())
}

/// An entry of `[parameters]` or `[initial]`.
#[derive(PartialEq)]
struct InputName {
    section: &'static str,
    name: String,
}

/// A column's position in the header, and the input that it gives.
struct Choice {
    column: usize,
    input: InputName,
}

/// What a header's names mean.
struct Columns {
    choices: Vec<Choice>,
    /// The position of a result table's `status`.
    status: Option<usize>,
    warnings: Vec<String>,
}

/// The chosen columns' values.
struct Table {
    choices: Vec<Choice>,
    columns: Arc<Vec<Vec<f64>>>,
    warnings: Vec<String>,
}

fn from_arrays(inputs: &InputNames, arrays: &Arrays) -> Result<Table> {
    let choices = inputs.choose(&arrays.names, |_| true).map_err(Error::Input)?;
    if choices.len() != arrays.names.len() {
        return Err(Error::Input("an array is neither a parameter nor a start".to_owned()));
    }
    Ok(Table { choices, columns: arrays.values.clone(), warnings: Vec::new() })
}

fn from_file(inputs: &InputNames, item: &Item, files: &mut Files) -> Result<Table> {
    let (path, bytes) = files.named(item, MAX_BYTES)?;
    let table = if bytes.starts_with(b"PAR1") {
        from_parquet(inputs, item, bytes).map_err(|why| cannot_use(item, &path, why))?
    } else if let Some(kind) = other_format(&bytes) {
        return Err(cannot_use(item, &path, format!("it is {kind}; save it as CSV or Parquet")));
    } else {
        from_csv(inputs, Source::decode(&path, &bytes, &mut files.warnings)?)?
    };
    if table.columns[0].is_empty() {
        return Err(item.error("this table has no rows"));
    }
    Ok(table)
}

fn from_csv(inputs: &InputNames, source: Source) -> Result<Table> {
    let source = Arc::new(source);
    let sheet = Sheet::new(&source, |name| name == "status" || inputs.spelling(name).is_some());
    let header = sheet.csv.header();
    let heading = sheet.heading();
    let Columns { choices, status, warnings: doubts } = inputs
        .interpret(header, |k| sheet.csv.has_numbers(k))
        .map_err(|why| heading.error(&format!("row {}: {why}", heading.line())))?;
    if let Some(doubt) = sheet.doubt() {
        return Err(doubt);
    }
    let mut warnings = sheet.warnings();
    let is_unnamed = |k: usize| header[k].is_empty() || header[k].starts_with("Unnamed: ");
    if let Some(k) = (0..header.len()).find(|&k| is_unnamed(k) && sheet.csv.has_fractions(k)) {
        warnings.push(heading.describe(&format!("column {} has no name, and is skipped", k + 1)));
    }
    let is_input = |k: usize| choices.iter().any(|choice| choice.column == k);
    let is_skipped = |&k: &usize| !is_input(k) && !is_unnamed(k) && !sheet.csv.has_numbers(k);
    if status.is_none() {
        let skipped: Vec<String> = (0..header.len())
            .filter(is_skipped)
            .map(|k| format!("column {}, `{}`,", k + 1, header[k]))
            .collect();
        let verbs = if skipped.len() == 1 { "holds no number, and is" } else { "hold no number, and are" };
        if !skipped.is_empty() {
            warnings.push(heading.describe(&format!("{} {verbs} skipped", skipped.join(" and "))));
        }
    }
    warnings.extend(doubts.iter().map(|why| heading.describe(why)));
    let wanted: Vec<usize> = choices.iter().map(|choice| choice.column).collect();
    // In a result table each row must have a status, which a row of totals lacks.
    let columns = sheet.columns(&wanted, status)?;
    Ok(Table { choices, columns: Arc::new(columns), warnings })
}

fn from_parquet(inputs: &InputNames, item: &Item, bytes: Bytes) -> std::result::Result<Table, String> {
    let parquet = Parquet::new(bytes)?;
    parquet.check_size()?;
    let header: Vec<String> = parquet.names.iter().map(|name| normalize(name.trim())).collect();
    let Columns { choices, warnings, .. } = inputs.interpret(&header, |_| true)?;
    let mut columns = Vec::new();
    for &Choice { column: k, .. } in &choices {
        let column = parquet.numbers(k)?;
        if let Some(row) = column.iter().position(|value| !value.is_finite()) {
            return Err(format!(
                "row {}, column `{}`: the cell is empty or not finite",
                row + 1,
                parquet.names[k]
            ));
        }
        columns.push(column);
    }
    let warnings = warnings.iter().map(|why| item.describe(why)).collect();
    Ok(Table { choices, columns: Arc::new(columns), warnings })
}

/// Whether any of these columns is one that every run writes.
fn has_results(header: &[String]) -> bool {
    header.iter().any(|name| name == "t" || name == "steps")
}

/// What a header may name.
struct InputNames<'s> {
    parameters: Vec<String>,
    state: &'s StateNames,
}

impl<'s> InputNames<'s> {
    fn new(root: &Item, state: &'s StateNames) -> Result<Self> {
        Ok(Self {
            parameters: root.section("parameters")?.iter().map(|item| item.name.clone()).collect(),
            state,
        })
    }

    fn find(&self, name: &str) -> Option<InputName> {
        if self.parameters.iter().any(|known| known == name) {
            return Some(InputName { section: "parameters", name: name.to_owned() });
        }
        let component =
            self.state.position(name).or_else(|| self.state.position(name.strip_suffix("_start")?))?;
        Some(InputName { section: "initial", name: self.state.components[component].clone() })
    }

    /// The one name of an input that differs from this only by letter case, spaces for `_`, or a unit in brackets.
    fn spelling(&self, name: &str) -> Option<String> {
        if let Some(exact) = [name, split_unit(name).0].into_iter().find(|name| self.find(name).is_some()) {
            return Some(exact.to_owned());
        }
        let stem = stem(name);
        let starts = self.state.components.iter().flat_map(|component| {
            let primed = component.strip_suffix("_dot").map(|coordinate| format!("{coordinate}'"));
            [component.clone(), format!("{component}_start")].into_iter().chain(primed)
        });
        let mut matches =
            self.parameters.iter().cloned().chain(starts).filter(|known| known.to_lowercase() == stem);
        let only = matches.next()?;
        matches.next().is_none().then_some(only)
    }

    /// The header with the study's spelling of each name, unless another column has that.
    fn respelt(&self, header: &[String]) -> Vec<String> {
        let is_result = header.iter().any(|name| stem(name) == "status");
        let mut names = Vec::new();
        for name in header {
            let stem = stem(name);
            // A run's `t` is never the parameter `T`.
            let is_of_run = is_result && ["status", "t", "steps", "sample"].contains(&stem.as_str());
            let spelling = if is_of_run && self.find(name).is_none() {
                Some(stem)
            } else {
                self.spelling(name).or((stem == "index").then_some(stem))
            };
            names
                .push(spelling.filter(|spelling| !header.contains(spelling)).unwrap_or_else(|| name.clone()));
        }
        names
    }

    /// Reads the names as they are written or, if that fails, in any letter case and without their units.
    fn interpret(
        &self,
        written: &[String],
        has_numbers: impl Fn(usize) -> bool,
    ) -> std::result::Result<Columns, String> {
        let header =
            if self.choose(written, &has_numbers).is_ok() { written.to_vec() } else { self.respelt(written) };
        let choices = self.choose(&header, &has_numbers)?;
        let mut guesses = Vec::new();
        for &Choice { column: k, .. } in &choices {
            if written[k] != header[k] {
                guesses.push(format!("`{}` is taken for `{}`", written[k], header[k]));
            }
        }
        let mut warnings = Vec::from_iter(self.skipped_start(&header, &choices));
        if !guesses.is_empty() {
            let has_units = written.iter().any(|name| split_unit(name).1.is_some());
            warnings.push(guesses.join(", ") + if has_units { "; no number is converted" } else { "" });
        }
        Ok(Columns { choices, status: self.status_column(&header), warnings })
    }

    /// Whether a name with a byte that is not UTF-8 could be an input's, and so must not be skipped as a result.
    fn may_be_garbled_input(&self, name: &str) -> bool {
        if !name.contains(REPLACEMENT) {
            return false;
        }
        // The byte may have been a letter of the name, or a no-break space beside it.
        self.parameters.iter().chain(&self.state.components).any(|known| !known.is_ascii())
            || self.find(name.replace(REPLACEMENT, "").trim()).is_some()
    }

    /// A table with this column is taken for the result of a run, in which `x` is an end and `x_start` a start.
    fn status_column(&self, header: &[String]) -> Option<usize> {
        if self.find("status").is_some() { None } else { header.iter().position(|name| name == "status") }
    }

    /// The columns to read. `has_numbers` says whether a column holds any, and so could be a misspelt input.
    fn choose(
        &self,
        header: &[String],
        has_numbers: impl Fn(usize) -> bool,
    ) -> std::result::Result<Vec<Choice>, String> {
        let status = self.status_column(header);
        // As a run writes it, what stands before `status` is an input, and skipping that would change the runs.
        let first_result = status.filter(|&k| !has_results(&header[..k])).unwrap_or(0);
        let mut choices: Vec<Choice> = Vec::new();
        for (k, name) in header.iter().enumerate() {
            let may_be_result = status.is_some() && !name.ends_with("_start");
            let Some(input) = self.find(name) else {
                if self.may_be_garbled_input(name) {
                    return Err(format!("the name of column {} cannot be read", k + 1));
                }
                let is_result = may_be_result && (k >= first_result || name == "sample");
                let is_row_number = name.starts_with("Unnamed: ")
                    || name.starts_with("__index_level_")
                    || name == "__null_dask_index__"
                    || name == "index"
                    || (name.is_empty() && k == 0);
                if is_result || is_row_number || (self.spelling(name).is_none() && !has_numbers(k)) {
                    continue;
                }
                let known = self.parameters.iter().chain(&self.state.components);
                let hint = Hint::nearest(name, known.clone()).or_list("expected some of", known);
                return Err(format!("column {}, `{name}`, is neither a parameter nor a start{hint}", k + 1));
            };
            if may_be_result && input.section == "initial" {
                continue;
            }
            if let Some(Choice { column: first, .. }) = choices.iter().find(|choice| choice.input == input) {
                let other = &header[*first];
                return Err(format!(
                    "columns {} and {}, `{other}` and `{name}`, give the same input",
                    first + 1,
                    k + 1
                ));
            }
            choices.push(Choice { column: k, input });
        }
        if choices.is_empty() {
            return Err("it needs a header that names a parameter or a start".to_owned());
        }
        Ok(choices)
    }

    /// A warning if a column is skipped as an end, in a table that has `status` but may be no result.
    fn skipped_start(&self, header: &[String], choices: &[Choice]) -> Option<String> {
        if has_results(header) {
            return None;
        }
        let is_given = |input: &InputName| choices.iter().any(|choice| choice.input == *input);
        let skipped = header.iter().find(|name| self.find(name).is_some_and(|input| !is_given(&input)))?;
        Some(format!(
            "with `status`, this is read as a result table, so `{skipped}` is skipped: call a start `{skipped}_start`"
        ))
    }

    /// Puts `value` in place of what the study states for an input in any spelling, and returns that.
    fn restate(
        &self,
        root: &mut Item,
        input: &InputName,
        value: &Literal,
        cause: Option<&Item>,
    ) -> Result<Option<Item>> {
        let is_same = |item: &Item| self.find(&item.name).is_some_and(|other| other.name == input.name);
        root.restate(input.section, &input.name, value, cause, is_same)
    }
}
