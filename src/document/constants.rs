//! The parameters and definitions whose values are known before anything else is read, as sizes and indices must be.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use super::Item;
use crate::expr::{Expr, Graph, Resolver, Scope, Typed, parse};

/// How many parameters deep a size may be defined. It bounds the recursion, and ends a circle.
const MAX_DEPTH: usize = 8;

#[derive(Default)]
pub struct Constants {
    pub(super) graph: Graph,
    items: BTreeMap<String, Item>,
    /// Each name that has been asked for, with its value if that is a constant.
    values: RefCell<BTreeMap<String, Option<f64>>>,
    depth: Cell<usize>,
    work: Cell<usize>,
}

impl Constants {
    pub fn new(root: &Item) -> Self {
        let mut constants = Self::default();
        for section in ["parameters", "define"] {
            for item in root.section(section).unwrap_or_default() {
                constants.items.insert(item.name.clone(), item.clone());
            }
        }
        constants
    }

    /// The entry of `[parameters]` or `[define]` with this name.
    pub fn item(&self, name: &str) -> Option<&Item> {
        self.items.get(name)
    }

    pub fn value(&self, name: &str) -> Option<f64> {
        let item = self.items.get(name)?;
        if let Some(&known) = self.values.borrow().get(name) {
            return known;
        }
        let depth = self.depth.get();
        self.depth.set(depth + 1);
        let value = if depth < MAX_DEPTH { self.evaluate(item) } else { None };
        self.depth.set(depth);
        self.values.borrow_mut().insert(name.to_owned(), value);
        value
    }

    fn evaluate(&self, item: &Item) -> Option<f64> {
        let typed = item.resolver(&self.graph, self).any(&item.syntax().ok()?).ok()?;
        self.graph.value(typed.expr)
    }

    /// The names that have been asked for.
    pub(super) fn used(&self) -> Vec<String> {
        self.values.borrow().keys().cloned().collect()
    }
}

impl Scope for Constants {
    fn lookup(&self, name: &str) -> Option<Typed> {
        if !self.items.contains_key(name) {
            return None;
        }
        Some(Typed::number(match self.value(name) {
            Some(value) => self.graph.number(value),
            None => self.graph.symbol(name),
        }))
    }

    fn moves(&self, _: &str) -> bool {
        false
    }

    fn known_value(&self, e: Expr) -> Option<f64> {
        self.graph.value(e)
    }

    fn names(&self) -> Vec<String> {
        self.items.keys().cloned().collect()
    }

    fn work(&self) -> &Cell<usize> {
        &self.work
    }
}

/// The value of an expression that has no names, such as `120 deg`.
pub fn constant(text: &str) -> Result<f64, String> {
    let scope = Constants::default();
    let syntax = parse(text).map_err(|error| error.message)?;
    let typed =
        Resolver::new(&scope.graph, &scope, Vec::new()).any(&syntax).map_err(|error| error.message)?;
    match scope.graph.value(typed.expr) {
        Some(value) if value.is_finite() => Ok(value),
        _ => Err("expected a finite number".to_owned()),
    }
}
