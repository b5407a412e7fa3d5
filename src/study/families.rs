//! Writes out what a study types once for many: keys and coordinates such as `x[1..N]`, and array
//! entries with `for`. Each member keeps the place where the family was typed.

use std::cell::Cell;

use super::constants::Constants;
use super::document::{Item, Value, joined};
use crate::error::Result;
use crate::expr::{Counter, TextError, indexed_name, parse_counters, parse_family};

/// The most values that families may add to a study.
const MOST_MEMBERS: usize = 100_000;
/// Where a value cannot be an array, so that an array must hold one value for each member.
const SHARED_OUT: [&str; 3] = ["parameters", "initial", "define"];

/// Whether `name` could be a member of the family that `key` declares.
pub fn may_hold(key: &str, name: &str) -> bool {
    let indices = key.split_once('[').and_then(|(stem, _)| name.strip_prefix(stem.trim()));
    indices.is_some_and(|indices| indices.split('_').all(|index| index.parse::<u32>().is_ok()))
}

/// The study written out, and the parameters that gave its sizes.
pub fn write_out(document: &Item) -> Result<(Item, Vec<String>)> {
    let families = Families { constants: Constants::new(document), members: Cell::new(0) };
    Ok((families.item(document.clone())?, families.constants.used()))
}

struct Families<'d> {
    constants: Constants<'d>,
    members: Cell<usize>,
}

type Found<T> = std::result::Result<T, TextError>;

impl Families<'_> {
    fn item(&self, mut item: Item) -> Result<Item> {
        if !item.counters.is_empty() && self.members.replace(self.members.get() + 1) >= MOST_MEMBERS {
            return Err(item.error(format!("written out, the study has more than {MOST_MEMBERS} values")));
        }
        let within = |inner: Vec<Item>| {
            inner.into_iter().map(|inner| Item { counters: item.counters.clone(), ..inner })
        };
        let mut written = Vec::new();
        item.value = match std::mem::replace(&mut item.value, Value::Truth(false)) {
            Value::Table(entries) => {
                let names: std::collections::BTreeSet<String> =
                    entries.iter().map(|entry| entry.name.clone()).collect();
                for entry in within(entries) {
                    if !entry.name.contains('[') {
                        written.push(self.item(entry)?);
                        continue;
                    }
                    // A member that has a key of its own is an exception to its family.
                    for member in
                        self.keyed(&item.key, &entry)?.into_iter().filter(|m| !names.contains(&m.name))
                    {
                        written.push(self.item(member)?);
                    }
                }
                Value::Table(written)
            }
            Value::Text(text) if item.key == "system.coordinates" => {
                Value::Array(self.listed(Item { value: Value::Text(text), ..item.clone() })?)
            }
            Value::Array(items) => {
                for member in
                    within(items).map(|entry| self.listed(entry)).collect::<Result<Vec<_>>>()?.concat()
                {
                    written.push(self.item(member)?);
                }
                Value::Array(written)
            }
            other => other,
        };
        Ok(item)
    }

    /// A copy of `item` for each combination of the counters' values, with those values.
    fn counted(&self, item: &Item, counters: &[Counter]) -> Found<Vec<(Item, Vec<i64>)>> {
        let member = |(_, values): (_, Vec<i64>)| {
            let mut member = item.clone();
            member.counters.extend(counters.iter().map(|counter| counter.name.clone()).zip(values.clone()));
            (member, values)
        };
        let all = item.resolver(&self.constants.graph, &self.constants).counting(counters)?;
        Ok(all.into_iter().map(member).collect())
    }

    /// The members of `x[1..N]` or of `x[1..N]'`, with their names.
    fn named(&self, item: &Item, family: &str) -> Found<Vec<(Item, String)>> {
        let (family, ending) = family.split_at(family.rfind(']').map_or(family.len(), |at| at + 1));
        let ((stem, counters), ending) =
            (parse_family(family)?, ending.trim().replace(['\'', '′', '’'], "_dot"));
        let members = self.counted(item, &counters)?.into_iter();
        Ok(members.map(|(member, values)| (member, indexed_name(&stem, values) + &ending)).collect())
    }

    fn keyed(&self, parent: &str, family: &Item) -> Result<Vec<Item>> {
        let shares = family.array().ok().filter(|_| SHARED_OUT.contains(&parent));
        let blank = if shares.is_some() { Value::Truth(false) } else { family.value.clone() };
        let members = self.named(&Item { value: blank, ..family.clone() }, &family.name);
        let members = members.map_err(|error| family.located_in_key(&error))?;
        if shares.is_some_and(|shares| shares.len() != members.len()) {
            return Err(family.expected(&format!("a value for each of {} members", members.len())));
        }
        let member = |(k, (mut member, name)): (usize, (Item, String))| {
            if let Some(shares) = shares {
                (member.value, member.place) = (shares[k].value.clone(), shares[k].place.clone());
            }
            Item { key: joined(parent, &name), name, ..member }
        };
        Ok(members.into_iter().enumerate().map(member).collect())
    }

    /// What one entry of an array stands for.
    fn listed(&self, mut entry: Item) -> Result<Vec<Item>> {
        if let Some(family) =
            entry.text().ok().filter(|text| entry.name == "coordinates" && text.contains('['))
        {
            let members = self.named(&entry, family).map_err(|error| entry.located(&error))?;
            return Ok(members
                .into_iter()
                .map(|(member, name)| Item { value: Value::Text(name), ..member })
                .collect());
        }
        let Value::Table(entries) = &mut entry.value else { return Ok(vec![entry]) };
        let Some(position) = entries.iter().position(|inner| inner.name == "for") else {
            return Ok(vec![entry]);
        };
        let range = entries.remove(position);
        let members = parse_counters(range.text()?).and_then(|counters| self.counted(&entry, &counters));
        Ok(members.map_err(|error| range.located(&error))?.into_iter().map(|(member, _)| member).collect())
    }
}
