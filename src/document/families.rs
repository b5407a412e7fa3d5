//! Expands what a study types once for many: keys and coordinates such as `x[1..N]`, and array entries with
//! `for`. Each member keeps the place where the family was typed.

use std::collections::BTreeSet;

use super::Constants;
use super::item::{Item, Location, Value, joined};
use crate::error::Result;
use crate::expr::{Counter, TextError, indexed_name, parse_counters, parse_family};

/// The most values that families may add to a study.
const MAX_MEMBERS: usize = 100_000;
/// The sections in which a value cannot be an array, so that a family's array holds one value for each member.
const SHARED_OUT: [&str; 3] = ["parameters", "initial", "define"];
/// The tables whose keys are the names of a file's columns.
const NAMED_BY_COLUMNS: [&str; 2] = ["fit.observe", "fit.sigma"];

/// A study with each member of its families as an item of its own.
pub struct Expanded {
    pub root: Item,
    /// The parameters and definitions that gave the families' sizes.
    pub sizes: Vec<String>,
    pub ranges: Vec<Range>,
}

/// One key or coordinate with a range, such as `x[1..N]`.
pub struct Range {
    /// The dotted path to it.
    pub key: String,
    /// The name before the bracket.
    pub stem: String,
    /// The indices of each member.
    pub indices: Vec<Vec<i64>>,
}

pub fn expand_families(root: &Item) -> Result<Expanded> {
    let mut expander = Expander { constants: Constants::new(root), members: 0, ranges: Vec::new() };
    let root = expander.item(root.clone())?;
    Ok(Expanded { root, sizes: expander.constants.used(), ranges: expander.ranges })
}

/// Whether `name` could be a member of the family that `key` declares.
pub(super) fn may_hold(key: &str, name: &str) -> bool {
    let Some((stem, _)) = key.split_once('[') else { return false };
    let Some(indices) = name.strip_prefix(stem.trim()) else { return false };
    indices.split('_').all(|index| index.parse::<u32>().is_ok())
}

/// Each member's value in an array, which is flat or has a level for each index. `indices` are those of the members.
fn shares<'i>(array: &'i Item, indices: &[&[i64]]) -> Result<Vec<&'i Item>> {
    let items = array.one_or_many();
    let is_nested = items.first().is_some_and(Item::is_array);
    if !is_nested && items.len() == indices.len() {
        return Ok(items.iter().collect());
    }
    if !is_nested || indices.is_empty() {
        return Err(array.expected(&format!("a value for each of {} members", indices.len())));
    }
    if indices[0].len() == 1 {
        return Err(array.error("this array has more dimensions than the family has indices"));
    }
    let rows: Vec<&[&[i64]]> = indices.chunk_by(|a, b| a[0] == b[0]).collect();
    if rows.len() != items.len() {
        return Err(array.expected(&format!("a row for each of {} values of the index", rows.len())));
    }
    let mut values = Vec::new();
    for (item, row) in items.iter().zip(rows) {
        let inner: Vec<&[i64]> = row.iter().map(|member| &member[1..]).collect();
        values.extend(shares(item, &inner)?);
    }
    Ok(values)
}

struct Expander {
    constants: Constants,
    /// How many values the families have added so far.
    members: usize,
    ranges: Vec<Range>,
}

type TextResult<T> = std::result::Result<T, TextError>;

impl Expander {
    fn item(&mut self, mut item: Item) -> Result<Item> {
        if !item.counters.is_empty() {
            self.members += 1;
            if let Value::Numbers(numbers) = &item.value {
                self.members += numbers.values.len();
            }
            if self.members > MAX_MEMBERS {
                return Err(item.error(format!("written out, the study has more than {MAX_MEMBERS} values")));
            }
        }
        if ["system.coordinates", "system.momenta", "system.modes"].contains(&item.key.as_str())
            && matches!(item.value, Value::Text(_))
        {
            item.value = Value::Array(self.array_entry(item.clone())?);
            return Ok(item);
        }
        if let Value::Table(inner) | Value::Array(inner) = &mut item.value {
            for entry in inner {
                entry.counters.clone_from(&item.counters);
            }
        }
        match &mut item.value {
            Value::Table(entries) => *entries = self.table(&item.key, std::mem::take(entries))?,
            Value::Array(items) => *items = self.array(std::mem::take(items))?,
            _ => {}
        }
        Ok(item)
    }

    fn table(&mut self, key: &str, entries: Vec<Item>) -> Result<Vec<Item>> {
        let names: BTreeSet<String> = entries.iter().map(|entry| entry.name.clone()).collect();
        let mut expanded = Vec::new();
        for entry in entries {
            // A column's name may end in its unit, as in `angle [deg]`.
            let is_column = NAMED_BY_COLUMNS.contains(&key) && !entry.name.contains("..");
            if !entry.name.contains('[') || is_column {
                expanded.push(self.item(entry)?);
                continue;
            }
            for member in self.table_entry(key, &entry)? {
                // A member that has a key of its own is an exception to its family.
                if !names.contains(&member.name) {
                    expanded.push(self.item(member)?);
                }
            }
        }
        Ok(expanded)
    }

    fn array(&mut self, items: Vec<Item>) -> Result<Vec<Item>> {
        let mut expanded = Vec::new();
        for item in items {
            for member in self.array_entry(item)? {
                expanded.push(self.item(member)?);
            }
        }
        Ok(expanded)
    }

    /// A copy of `item` for each combination of the counters' values, with those values.
    fn copies(&self, item: &Item, counters: &[Counter]) -> TextResult<Vec<(Item, Vec<i64>)>> {
        let mut copies = Vec::new();
        for (_, values) in item.resolver(&self.constants.graph, &self.constants).counting(counters)? {
            let mut copy = item.clone();
            for (counter, &value) in counters.iter().zip(&values) {
                copy.counters.push((counter.name.clone(), value));
            }
            copies.push((copy, values));
        }
        Ok(copies)
    }

    /// A copy of `item` for each member of `x[1..N]` or of `x[1..N]'`, with the member's name and its indices.
    fn named_copies(&mut self, item: &Item, family: &str) -> TextResult<Vec<(Item, String, Vec<i64>)>> {
        let (family, primes) = family.split_at(family.rfind(']').map_or(family.len(), |at| at + 1));
        let suffix = primes.trim().replace(['\'', '′', '’'], "_dot");
        let (stem, counters) = parse_family(family)?;
        let copies = self.copies(item, &counters)?;
        let indices = copies.iter().map(|(_, values)| values.clone()).collect();
        self.ranges.push(Range { key: item.key.clone(), stem: stem.clone(), indices });
        let name = |values: &[i64]| indexed_name(&stem, values.iter().copied()) + &suffix;
        Ok(copies.into_iter().map(|(copy, values)| (copy, name(&values), values)).collect())
    }

    /// The members of a family that is a key of the table `parent`.
    fn table_entry(&mut self, parent: &str, family: &Item) -> Result<Vec<Item>> {
        let is_shared_out = family.is_array() && SHARED_OUT.contains(&parent);
        // An array that is shared out must not be copied for each member.
        let pattern = if is_shared_out { family.with_value(Value::Bool(false)) } else { family.clone() };
        let copies =
            self.named_copies(&pattern, &family.name).map_err(|error| family.located_in_key(&error))?;
        let indices: Vec<&[i64]> = copies.iter().map(|(_, _, indices)| &indices[..]).collect();
        let shares = if is_shared_out { Some(shares(family, &indices)?) } else { None };
        let mut members = Vec::new();
        for (position, (mut member, name, _)) in copies.into_iter().enumerate() {
            if let Some(shares) = &shares {
                member.value = shares[position].value.clone();
                member.location = match (member.location, shares[position].location.clone()) {
                    (Location::Written { key, .. }, Location::Written { value, .. }) => {
                        Location::Written { key, value }
                    }
                    (_, location) => location,
                };
            }
            members.push(Item { key: joined(parent, &name), name, ..member });
        }
        Ok(members)
    }

    /// What one entry of an array stands for: a family of coordinates, momenta or modes, a table with `for`, or itself.
    fn array_entry(&mut self, mut entry: Item) -> Result<Vec<Item>> {
        if let Value::Text(family) = &entry.value
            && ["coordinates", "momenta", "modes"].contains(&entry.name.as_str())
            && family.contains('[')
        {
            let copies = self.named_copies(&entry, family).map_err(|error| entry.located(&error))?;
            return Ok(copies
                .into_iter()
                .map(|(copy, name, _)| Item { value: Value::Text(name), ..copy })
                .collect());
        }
        let Some(range) = entry.take("for") else { return Ok(vec![entry]) };
        let counters = parse_counters(range.text()?).map_err(|error| range.located(&error))?;
        let copies = self.copies(&entry, &counters).map_err(|error| range.located(&error))?;
        Ok(copies.into_iter().map(|(copy, _)| copy).collect())
    }
}
