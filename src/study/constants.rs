//! The parameters whose values are known before anything else is read, as sizes and indices must be.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use super::document::Item;
use crate::expr::{Expr, Graph, Resolver, Scope, Typed, parse};

/// How many parameters deep a size may be defined. It bounds the recursion, and ends a circle.
const DEEPEST: usize = 8;

pub struct Constants<'d> {
    pub graph: Graph,
    items: BTreeMap<&'d str, &'d Item>,
    values: RefCell<BTreeMap<String, Option<f64>>>,
    depth: Cell<usize>,
    work: Cell<usize>,
}

impl<'d> Constants<'d> {
    pub fn new(document: &'d Item) -> Self {
        let items =
            ["parameters", "define"].into_iter().flat_map(|key| document.section(key).unwrap_or_default());
        Self {
            graph: Graph::default(),
            items: items.map(|item| (item.name.as_str(), item)).collect(),
            values: RefCell::default(),
            depth: Cell::new(0),
            work: Cell::new(0),
        }
    }

    pub fn value(&self, name: &str) -> Option<f64> {
        let (item, depth) = (self.items.get(name)?, self.depth.get());
        if let Some(&known) = self.values.borrow().get(name) {
            return known;
        }
        self.depth.set(depth + 1);
        let syntax = item.syntax().ok().filter(|_| depth < DEEPEST);
        let typed = syntax.and_then(|syntax| item.resolver(&self.graph, self).any(&syntax).ok());
        self.depth.set(depth);
        let value = typed.and_then(|typed| self.graph.value(typed.expr));
        self.values.borrow_mut().insert(name.to_owned(), value);
        value
    }

    /// The names that have been asked for.
    pub fn used(&self) -> Vec<String> {
        self.values.borrow().keys().cloned().collect()
    }
}

impl Scope for Constants<'_> {
    fn lookup(&self, name: &str) -> Option<Typed> {
        let value =
            || self.value(name).map_or_else(|| self.graph.symbol(name), |value| self.graph.number(value));
        self.items.contains_key(name).then(|| Typed::number(value()))
    }

    fn moves(&self, _: &str) -> bool {
        false
    }

    fn known_value(&self, e: Expr) -> Option<f64> {
        self.graph.value(e)
    }

    fn names(&self) -> Vec<String> {
        self.items.keys().map(|name| name.to_string()).collect()
    }

    fn work(&self) -> &Cell<usize> {
        &self.work
    }
}

/// The value of an expression that has no names, such as `120 deg`.
pub fn constant(text: &str) -> Result<f64, String> {
    crate::expr::with_large_stack(|| Ok(evaluate(text))).map_err(|error| error.to_string())?
}

fn evaluate(text: &str) -> Result<f64, String> {
    let scope = Constants {
        graph: Graph::default(),
        items: BTreeMap::new(),
        values: RefCell::default(),
        depth: Cell::new(0),
        work: Cell::new(0),
    };
    let typed = parse(text).and_then(|syntax| Resolver::new(&scope.graph, &scope, Vec::new()).any(&syntax));
    scope
        .graph
        .value(typed.map_err(|error| error.message)?.expr)
        .filter(|value| value.is_finite())
        .ok_or("expected a finite number".to_owned())
}
