//! Resolves an item's text in a scope, along with the definitions that it needs.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use super::results::Entry;
use super::{Scope, probes};
use crate::document::Item;
use crate::error::{Error, Result};
use crate::expr::{self, Expr, Function, Resolver, TextError, Typed};

type TextResult<T> = std::result::Result<T, TextError>;

enum Outcome<T> {
    Resolved(T),
    Needs(Vec<Need>),
}

/// What must be resolved before an expression can be.
pub(super) enum Need {
    Definition(String),
    /// One that is made from result columns.
    Measure(String),
}

/// An item that waits for definitions.
struct Waiting<'i> {
    item: &'i Item,
    needs: Vec<Need>,
}

impl Scope<'_> {
    /// Runs `read` with a resolver for `item`, again and again until all definitions that it meets are resolved.
    pub fn resolve<T>(&self, item: &Item, read: impl Fn(Resolver) -> TextResult<T>) -> Result<T> {
        loop {
            match self.attempt(item, &read)? {
                Outcome::Resolved(value) => return Ok(value),
                Outcome::Needs(needs) => self.resolve_definitions(Waiting { item, needs })?,
            }
        }
    }

    /// Resolves a measure that is made from result columns, after all such measures that it uses.
    pub fn resolve_measure(&self, item: &Item) -> Result<()> {
        let syntax = item.syntax()?;
        if let Some(results) = self.results.filter(|results| !results.is_resolved(&item.name)) {
            results.note_resolved(&item.name, self.resolve(item, |resolver| resolver.any(&syntax))?);
        }
        Ok(())
    }

    /// The item that is needed, unless it has been resolved.
    fn unresolved(&self, need: &Need) -> Option<&Item> {
        match need {
            Need::Definition(name) if self.symbols.memo.definitions.borrow().contains_key(name) => None,
            Need::Definition(name) => Some(&self.symbols.definitions[name]),
            Need::Measure(name) => {
                match self.results.filter(|results| !results.is_resolved(name))?.entries.get(name) {
                    Some(Entry::Formula(item)) => Some(item),
                    _ => None,
                }
            }
        }
    }

    /// A depth-first search with a stack of its own, so that a chain of definitions may be any length.
    fn resolve_definitions(&self, root: Waiting) -> Result<()> {
        let resolved = &self.symbols.memo.definitions;
        let mut started = BTreeSet::from([root.item.key.as_str()]);
        let mut stack = vec![root];
        loop {
            let top = stack.len() - 1;
            if let Some(needed) = stack[top].needs.pop() {
                let Some(definition) = self.unresolved(&needed) else { continue };
                if !started.insert(&definition.key) {
                    return Err(circle(&stack, definition));
                }
                stack.push(Waiting { item: definition, needs: Vec::new() });
            } else if top == 0 {
                return Ok(());
            } else {
                let definition = stack[top].item;
                let syntax = definition.syntax()?;
                match self.attempt(definition, |resolver| resolver.any(&syntax))? {
                    Outcome::Resolved(value) => {
                        if let Some(results) = self.results.filter(|_| is_measure(definition)) {
                            results.note_resolved(&definition.name, value);
                        } else {
                            resolved.borrow_mut().insert(definition.name.clone(), value);
                        }
                        stack.pop();
                    }
                    Outcome::Needs(needs) => stack[top].needs = needs,
                }
            }
        }
    }

    fn attempt<T>(&self, item: &Item, read: impl FnOnce(Resolver) -> TextResult<T>) -> Result<Outcome<T>> {
        let attempt = Attempt { scope: *self, needs: RefCell::default() };
        let outcome = read(item.resolver(self.graph, &attempt));
        let needs = attempt.needs.take();
        if !needs.is_empty() {
            return Ok(Outcome::Needs(needs));
        }
        outcome.map(Outcome::Resolved).map_err(|error| self.locate(item, error))
    }

    /// A mistake inside a function is shown in the function's text.
    fn locate(&self, item: &Item, mut error: TextError) -> Error {
        let Some(function) = &error.inside else { return item.located(&error) };
        let mut definition = self.symbols.functions[function].1.clone();
        definition.counters.clone_from(&item.counters);
        error.message += &format!(", as {} calls it", item.key);
        definition.located(&error)
    }
}

fn is_measure(item: &Item) -> bool {
    item.key.starts_with("measure.")
}

fn circle(stack: &[Waiting], definition: &Item) -> Error {
    let items = stack.iter().map(|waiting| waiting.item).skip_while(|item| item.key != definition.key);
    let kind = if items.clone().any(is_measure) { "measures" } else { "definitions" };
    let names: Vec<&str> = items.chain([definition]).map(|item| item.name.as_str()).collect();
    definition.error(format!("the {kind} go in a circle: {}", names.join(" needs ")))
}

/// One pass over one expression.
struct Attempt<'a> {
    scope: Scope<'a>,
    /// What it has met that is not resolved yet.
    needs: RefCell<Vec<Need>>,
}

impl Attempt<'_> {
    /// A short expression, such as `sin(q)`, may also be typed elsewhere.
    const MAX_TYPED_NODES: usize = 64;

    fn noted_as_derived(&self, e: Expr) -> Expr {
        let derived = &self.scope.symbols.memo.derived;
        if !derived.borrow().contains(&e) && self.scope.graph.reachable(&[e]).len() > Self::MAX_TYPED_NODES {
            derived.borrow_mut().insert(e);
        }
        e
    }
}

impl expr::Scope for Attempt<'_> {
    fn lookup(&self, name: &str) -> Option<Typed> {
        let Scope { symbols, signals, state, .. } = self.scope;
        symbols.memo.used.borrow_mut().insert(name.to_owned());
        if let Some(&symbol) = symbols.by_name.get(name) {
            Some(Typed::number(symbol))
        } else if let Some(signal) = signals.get(name) {
            Some(Typed::number(signal.value))
        } else if let Some(&value) = symbols.memo.definitions.borrow().get(name) {
            Some(value)
        } else if symbols.definitions.contains_key(name) {
            self.needs.borrow_mut().push(Need::Definition(name.to_owned()));
            // A stand-in lets the rest of the expression name what it needs too.
            Some(Typed::number(state.time))
        } else if self.scope.results.is_some() {
            // An event's count is then its column, so the motion need not carry it.
            self.scope.plant?.contact_hits(name).map(Typed::number)
        } else {
            symbols.hit_count(name).or_else(|| self.scope.plant?.contact_hits(name)).map(Typed::number)
        }
    }

    fn last_resort(&self, name: &str) -> std::result::Result<Option<Typed>, String> {
        self.scope.result(name, &mut self.needs.borrow_mut())
    }

    fn moves(&self, name: &str) -> bool {
        let Scope { symbols, signals, state, .. } = self.scope;
        let is_state = |symbol| state.coordinates.contains(symbol) || state.first_order.contains(symbol);
        symbols.definitions.contains_key(name)
            || signals.contains_key(name)
            || symbols.by_name.get(name).is_some_and(is_state)
    }

    fn time_derivative(&self, e: Expr) -> std::result::Result<Expr, String> {
        let Scope { graph: g, state, plant, .. } = self.scope;
        if state.is_iterated {
            return Err("a map has no time derivatives, since `t` counts its iterations".to_owned());
        }
        let mut rates = match plant {
            Some(plant) => plant.system.flow(g),
            None => state.kinematics(g),
        };
        if let Some(plant) = plant
            && g.depends_on(&[e], &state.velocities)
        {
            rates.extend(state.velocities.iter().copied().zip(plant.motion(g).accelerations.iter().copied()));
        }
        if let Some(plant) = plant.filter(|plant| !plant.system.laws.is_empty()) {
            rates.extend(plant.motion(g).laws.rates.iter().map(|&(k, rate)| (state.first_order[k], rate)));
        }
        let Scope { accelerations, energies, .. } = self.scope;
        rates.extend(state.velocities.iter().copied().zip(accelerations.iter().copied()));
        let pairs = self.scope.state_names().canonical_pairs;
        if let Some(system) = energies.filter(|_| plant.is_none()) {
            rates.extend(state.first_order.iter().copied().zip(system.rates[..pairs].iter().copied()));
        }
        let components = state.components();
        for symbol in g.symbols_in(&[e]).into_iter().filter(|symbol| !rates.contains_key(symbol)) {
            let name = || g.name(symbol).unwrap_or_default();
            if accelerations.contains(&symbol) {
                let remedy = "make the acceleration a state of its own in `rates`";
                return Err(format!(
                    "`equations` are of second order, so they cannot hold `{}'`: {remedy}",
                    name()
                ));
            } else if state.first_order[..pairs].contains(&symbol) {
                return Err(format!(
                    "`{}'` follows from the Hamiltonian, so it is for forces, rates, measures, events and saved columns: \
                     write this with the momenta",
                    name()
                ));
            } else if components.contains(&symbol) {
                return Err(format!("`{}'` {}", name(), probes::NOT_YET));
            }
        }
        let rate = g.derivative(e, &rates);
        let rate = if g.depends_on(&[e], &state.velocities) { self.noted_as_derived(rate) } else { rate };
        // What follows from the equations of motion cannot enter them.
        Ok(if plant.is_some() { rate } else { g.add(rate, self.scope.impulses_of(e, &state.moving())) })
    }

    fn is_variable(&self, e: Expr) -> bool {
        self.scope.is_variable(e)
    }

    fn partial(&self, e: Expr, variable: Expr) -> std::result::Result<Expr, String> {
        self.scope.partial(e, variable)
    }

    fn has_table(&self, name: &str) -> bool {
        self.scope.signals.contains_key(name) && !probes::takes_arguments(name)
    }

    fn table(&self, name: &str, argument: Expr) -> std::result::Result<Expr, String> {
        self.scope.signals[name].at(self.scope.graph, name, self.scope.state.time, argument)
    }

    fn function(&self, name: &str) -> Option<&Function> {
        self.scope.symbols.functions.get(name).map(|(function, _)| function)
    }

    fn known_value(&self, e: Expr) -> Option<f64> {
        self.scope.known_value(e)
    }

    fn provides(&self, name: &str) -> Option<bool> {
        probes::takes_label(name)
    }

    fn probe(&self, name: &str, label: &str, arguments: &[Expr]) -> std::result::Result<Expr, String> {
        probes::call(self.scope, name, label, arguments).map(|e| self.noted_as_derived(e))
    }

    fn names(&self) -> Vec<String> {
        let Scope { symbols, signals, .. } = self.scope;
        let mut names: Vec<String> = symbols.by_name.keys().cloned().collect();
        names.extend(symbols.definitions.keys().cloned());
        names.extend(symbols.functions.keys().cloned());
        names.extend(signals.keys().cloned());
        names.extend(symbols.events.iter().map(|event| format!("{event}_count")));
        names.extend_from_slice(&symbols.state_names.components);
        names.extend(self.scope.results.iter().flat_map(|results| results.entries.keys().cloned()));
        names.extend(probes::names().map(str::to_owned));
        names
    }

    fn work(&self) -> &Cell<usize> {
        &self.scope.symbols.memo.work
    }
}
