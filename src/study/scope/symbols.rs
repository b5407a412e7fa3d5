//! Every name that a study declares, with its symbol in the graph or its definition.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::impulses::Jumping;
use super::{Declared, StateNames};
use crate::document::Item;
use crate::error::{Error, Result};
use crate::expr::{Expr, ExprSet, Function, Graph, Typed, is_name, parse_signature};
use crate::mechanics::State;

const RESERVED: [&str; 5] = ["t", "pi", "and", "or", "not"];

pub struct Symbols {
    pub graph: Arc<Graph>,
    pub state_names: StateNames,
    pub state: State,
    /// The symbol for each state component's starting value.
    pub starts: Vec<Expr>,
    /// Parameters, coordinates, first-order states, starts and `t`.
    pub(super) by_name: BTreeMap<String, Expr>,
    /// The entries of `[define]` without arguments, and those with.
    pub(super) definitions: BTreeMap<String, Item>,
    pub(super) functions: BTreeMap<String, (Function, Item)>,
    /// The names of the study's events.
    pub(super) events: BTreeSet<String>,
    /// The names of the entries of `[measure]`.
    pub(super) measures: BTreeSet<String>,
    pub(super) memo: Memo,
}

/// What resolving expressions leaves behind. None of it changes what a name means.
#[derive(Default)]
pub(super) struct Memo {
    /// A definition is resolved once, however many expressions use it.
    pub definitions: RefCell<BTreeMap<String, Typed>>,
    /// The names that have been looked up, to tell which parameters and signals are unused.
    pub used: RefCell<BTreeSet<String>>,
    /// The long expressions that probes and accelerations stand for. Nobody typed them, so they are not searched for limits.
    pub derived: RefCell<ExprSet>,
    pub jumping: RefCell<Vec<Jumping>>,
    /// The symbol for the hit count of each event whose count has been looked up.
    pub hit_counts: RefCell<BTreeMap<String, Expr>>,
    /// The symbol for each result column that has been looked up.
    pub results: RefCell<BTreeMap<String, Expr>>,
    /// Whether an expression has asked for `energy()` or the like before that was known.
    pub lacks_energies: Cell<bool>,
    /// The computed parameters that a `diff` is following, outermost first.
    pub followed: RefCell<Vec<Expr>>,
    /// The terms resolved so far, which have one limit for the whole study.
    pub work: Cell<usize>,
}

/// Refuses what could not be typed in an expression, or would mean something else there.
pub fn check_name(name: &str, item: &Item) -> Result<()> {
    if RESERVED.contains(&name) {
        Err(item.key_error(format!("`{name}` is reserved")))
    } else if !is_name(name) {
        Err(item
            .key_error(format!("`{name}` is not a name: use letters, digits and _, and begin with a letter")))
    } else {
        Ok(())
    }
}

/// A definition with arguments, and its name.
fn function(item: &Item) -> Result<(String, Function)> {
    let (name, parameters) = parse_signature(&item.name).map_err(|error| item.located_in_key(&error))?;
    for (k, parameter) in parameters.iter().enumerate() {
        if parameter == "t" {
            continue;
        }
        check_name(parameter, item)?;
        if parameters[..k].contains(parameter) {
            return Err(item.key_error(format!("`{parameter}` is declared twice")));
        }
    }
    Ok((name, Function { parameters, body: item.syntax()? }))
}

/// The names, each of which must be valid and declared once.
fn distinct<'i>(declared: impl IntoIterator<Item = (&'i String, &'i Item)>) -> Result<BTreeSet<&'i String>> {
    let mut seen: BTreeMap<&String, &Item> = BTreeMap::new();
    for (name, item) in declared {
        check_name(name, item)?;
        if let Some(first) = seen.insert(name, item) {
            let line = first.line().map(|line| format!(" on line {line}")).unwrap_or_default();
            let why = format!("`{name}` is declared twice: here, and as {}{line}", first.key);
            return Err(Error::Input(item.describe_key(&why)));
        }
    }
    Ok(seen.into_keys().collect())
}

fn names_of(declared: &[Declared]) -> Vec<&str> {
    declared.iter().map(|declared| declared.name.as_str()).collect()
}

impl Symbols {
    pub fn declare(root: &Item, state_names: StateNames) -> Result<Self> {
        let parameters = root.section("parameters")?;
        let mut definitions = Vec::new();
        let mut functions = Vec::new();
        for item in root.section("define")? {
            if item.name.contains('(') {
                let (name, function) = function(item)?;
                functions.push((name, (function, item.clone())));
            } else {
                definitions.push(item);
            }
        }
        let states =
            state_names.coordinates.iter().chain(&state_names.first_order).chain(&state_names.white_noises);
        let entries = parameters.iter().chain(definitions.iter().copied()).chain(root.section("signals")?);
        let declared = distinct(
            states
                .map(|state| (&state.name, &state.item))
                .chain(entries.map(|item| (&item.name, item)))
                .chain(functions.iter().map(|(name, (_, item))| (name, item))),
        )?;

        let graph = Graph::default();
        let mut by_name = BTreeMap::new();
        // Parameters are made first, so that printed products put them first.
        for item in parameters {
            by_name.insert(item.name.clone(), graph.symbol(&item.name));
        }
        let mut state =
            State::new(&graph, &names_of(&state_names.coordinates), &names_of(&state_names.first_order));
        state.user_modes = state.first_order[state.first_order.len() - state_names.user_modes..].to_vec();
        state.is_iterated = state_names.is_iterated;
        state.white_noises = state_names.white_noises.iter().map(|noise| graph.symbol(&noise.name)).collect();
        let named = state.coordinates.iter().chain(&state.first_order).chain(&state.white_noises);
        for &symbol in named.chain([&state.time]) {
            by_name.insert(graph.name(symbol).unwrap_or_default(), symbol);
        }
        let mut starts = Vec::new();
        for component in &state_names.components {
            let name = format!("{component}_start");
            let symbol = graph.symbol(&name);
            starts.push(symbol);
            // A name that the study declares hides the start's.
            if !declared.contains(&name) {
                by_name.insert(name, symbol);
            }
        }
        Ok(Self {
            graph: Arc::new(graph),
            state_names,
            state,
            starts,
            by_name,
            definitions: definitions.into_iter().map(|item| (item.name.clone(), item.clone())).collect(),
            functions: functions.into_iter().collect(),
            events: root.section("events")?.iter().map(|event| event.name.clone()).collect(),
            measures: root.section("measure")?.iter().map(|measure| measure.name.clone()).collect(),
            memo: Memo::default(),
        })
    }

    /// The symbol of an entry of `[parameters]`.
    pub fn parameter(&self, item: &Item) -> Expr {
        self.by_name[&item.name]
    }

    /// Whether any expression that has been read so far names it.
    pub fn is_used(&self, name: &str) -> bool {
        self.memo.used.borrow().contains(name)
    }

    /// The symbol that a name such as `bounce_count` stands for.
    pub(super) fn hit_count(&self, name: &str) -> Option<Expr> {
        let event = self.events.get(name.strip_suffix("_count")?)?;
        Some(
            *self
                .memo
                .hit_counts
                .borrow_mut()
                .entry(event.clone())
                .or_insert_with(|| self.graph.symbol(name)),
        )
    }

    /// By the event's name, the symbol for each hit count that expressions have used so far.
    pub fn hit_counts(&self) -> BTreeMap<String, Expr> {
        self.memo.hit_counts.borrow().clone()
    }

    /// Takes back the hit counts that have been looked up since `earlier` were all, and the definitions that hold them.
    pub fn restore_hit_counts(&self, earlier: BTreeMap<String, Expr>) {
        let mut added = self.memo.hit_counts.replace(earlier);
        added.retain(|event, _| !self.memo.hit_counts.borrow().contains_key(event));
        self.forget_definitions_with(&added.into_values().collect::<Vec<Expr>>());
    }

    /// Has the definitions that hold any of these symbols resolved again when they are next used.
    pub fn forget_definitions_with(&self, symbols: &[Expr]) {
        if !symbols.is_empty() {
            self.memo
                .definitions
                .borrow_mut()
                .retain(|_, value| !self.graph.depends_on(&[value.expr], symbols));
        }
    }

    /// Whether `[measure]` has an entry of this name.
    pub fn is_measure(&self, name: &str) -> bool {
        self.measures.contains(name)
    }

    /// Whether an expression has asked for `energy()` or the like too early, since this was last called.
    pub fn take_lack_of_energies(&self) -> bool {
        self.memo.lacks_energies.take()
    }

    /// The definitions that expressions have used so far, but for those that hold a hit count or a result column.
    pub fn resolved_definitions(&self) -> Vec<(String, Expr)> {
        let mut observed: Vec<Expr> = self.hit_counts().into_values().collect();
        observed.extend(self.memo.results.borrow().values());
        let mut definitions: Vec<(String, Expr)> =
            self.memo.definitions.borrow().iter().map(|(name, value)| (name.clone(), value.expr)).collect();
        definitions.retain(|&(_, value)| observed.is_empty() || !self.graph.depends_on(&[value], &observed));
        definitions
    }
}
