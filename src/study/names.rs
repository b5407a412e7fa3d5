//! The names that a study declares, and its expressions in terms of them.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use super::document::{Item, Value};
use crate::error::{Error, Result};
use crate::expr::{
    Binary, Expr, ExprMap, ExprSet, Graph, Node, Scope, Syntax, TextError, Typed, is_name, parse, resolve,
    velocity_spelling,
};
use crate::mechanics::{State, System};
use crate::sampling::Ensemble;

pub struct Names<'d> {
    pub graph: &'d Graph,
    pub state: State,
    /// The symbol for each state component's starting value.
    pub starts: Vec<Expr>,
    /// Once these are read, expressions may use `energy()`, and constants can be folded.
    pub system: Option<System>,
    pub ensemble: Ensemble,
    symbols: BTreeMap<String, Expr>,
    definitions: BTreeMap<String, &'d Item>,
    resolved: RefCell<BTreeMap<String, Typed>>,
    /// The definitions that the expression in hand needs, and that are not resolved yet.
    waiting: RefCell<Vec<String>>,
    used: RefCell<BTreeSet<String>>,
}

/// Refuses what could not be typed in an expression, or would mean something else there.
pub fn check_name(name: &str, item: &Item) -> Result<()> {
    let why = if ["t", "pi", "and", "or", "not"].contains(&name) {
        "is reserved"
    } else if !is_name(name) {
        "is not a name: use letters, digits and _, and begin with a letter"
    } else {
        return Ok(());
    };
    Err(item.key_place.error(&format!("{}: `{name}` {why}", item.key)))
}

impl<'d> Names<'d> {
    pub fn new(
        graph: &'d Graph,
        document: &'d Item,
        coordinates: &[(String, &'d Item)],
        first_order: &'d [Item],
    ) -> Result<Self> {
        let (parameters, definitions) = (document.section("parameters")?, document.section("define")?);
        let others =
            first_order.iter().chain(parameters).chain(definitions).map(|item| (item.name.clone(), item));
        let mut declared = BTreeMap::new();
        for (name, item) in coordinates.iter().cloned().chain(others) {
            check_name(&name, item)?;
            if let Some(first) = declared.insert(name.clone(), item) {
                let message = format!(
                    "`{name}` is declared twice: here, and as {} on line {}",
                    first.key,
                    first.key_place.line()
                );
                return Err(item.key_place.error(&message));
            }
        }
        // Parameters are made first, so that printed products put them first.
        let mut symbols: BTreeMap<_, _> =
            parameters.iter().map(|item| (item.name.clone(), graph.symbol(&item.name))).collect();
        let coordinates: Vec<&str> = coordinates.iter().map(|(name, _)| name.as_str()).collect();
        let state = State::new(
            graph,
            &coordinates,
            &first_order.iter().map(|item| item.name.as_str()).collect::<Vec<_>>(),
        );
        let plain = state.coordinates.iter().chain(&state.first_order).chain([&state.time]);
        symbols.extend(plain.filter_map(|&symbol| Some((graph.name(symbol)?, symbol))));
        let start = |name: &String| {
            let (name, symbol) = (format!("{name}_start"), graph.symbol(&format!("{name}_start")));
            if !declared.contains_key(&name) {
                symbols.insert(name, symbol);
            }
            symbol
        };
        Ok(Self {
            graph,
            starts: state.names(graph).iter().map(start).collect(),
            state,
            system: None,
            ensemble: Ensemble::default(),
            symbols,
            definitions: definitions.iter().map(|item| (item.name.clone(), item)).collect(),
            resolved: RefCell::default(),
            waiting: RefCell::default(),
            used: RefCell::default(),
        })
    }

    pub fn symbol(&self, name: &str) -> Expr {
        self.symbols[name]
    }

    pub fn is_used(&self, name: &str) -> bool {
        self.used.borrow().contains(name)
    }

    /// The position in the state of what a key names: `x`, or its velocity in any spelling.
    pub fn component(&self, name: &str, item: &Item) -> Result<usize> {
        let (names, n) = (self.state.names(self.graph), self.state.coordinates.len());
        let stem = name
            .strip_suffix(['\'', '′', '’'])
            .map(str::to_owned)
            .or_else(|| velocity_spelling(name, |stem| names[..n].iter().any(|q| q == stem)));
        let velocity = || Some(n + names[..n].iter().position(|q| Some(q) == stem.as_ref())?);
        names.iter().position(|known| known == name).or_else(velocity).ok_or_else(|| {
            let advice = match crate::expr::nearest(name, names.iter().map(String::as_str)) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("expected one of {}", names.join(", ")),
            };
            item.key_place.error(&format!("{}: `{name}` is not part of the state: {advice}", item.key))
        })
    }

    /// A table's entries by state component, each named once.
    pub fn by_component<'i>(&self, entries: &'i [Item]) -> Result<Vec<(usize, &'i Item)>> {
        let mut found: Vec<(usize, &Item)> = Vec::new();
        for item in entries {
            let k = self.component(&item.name, item)?;
            if let Some((_, first)) = found.iter().find(|(other, _)| *other == k) {
                return Err(item.error(format!("this is given twice: it is also {}", first.key)));
            }
            found.push((k, item));
        }
        Ok(found)
    }

    fn located(item: &Item, error: TextError) -> Error {
        item.place
            .within(item.text().unwrap_or(""), &error.span)
            .error(&format!("{}: {}", item.key, error.message))
    }

    /// `None` if some definitions must be resolved first.
    fn attempt(&self, item: &Item) -> Result<Option<Typed>> {
        let syntax: Syntax = match &item.value {
            Value::Number(number) => return Ok(Some(Typed::number(self.graph.number(*number)))),
            Value::Text(text) => parse(text).map_err(|error| Self::located(item, error))?,
            _ => return Err(item.expected("a number, or an expression in quotes")),
        };
        let outcome = resolve(self.graph, self, &syntax);
        if self.waiting.borrow().is_empty() {
            outcome.map(Some).map_err(|error| Self::located(item, error))
        } else {
            Ok(None)
        }
    }

    /// Works through definitions with a stack of its own, so that a chain of them may be any length.
    fn typed(&self, item: &Item) -> Result<Typed> {
        let mut stack: Vec<(&Item, Vec<String>)> = vec![(item, Vec::new())];
        loop {
            let top = stack.len() - 1;
            if let Some(needed) = stack[top].1.pop() {
                let definition = self.definitions[&needed];
                if let Some(first) = stack.iter().position(|(open, _)| open.key == definition.key) {
                    let circle: Vec<&str> =
                        stack[first..].iter().map(|(open, _)| open.name.as_str()).chain([&*needed]).collect();
                    return Err(definition
                        .error(format!("the definitions go in a circle: {}", circle.join(" needs "))));
                }
                if !self.resolved.borrow().contains_key(&needed) {
                    stack.push((definition, Vec::new()));
                }
                continue;
            }
            match self.attempt(stack[top].0)? {
                None => stack[top].1 = self.waiting.take(),
                Some(value) if top == 0 => return Ok(value),
                Some(value) => {
                    self.resolved.borrow_mut().insert(stack.remove(top).0.name.clone(), value);
                }
            }
        }
    }

    fn checked(&self, item: &Item, e: Expr) -> Result<Expr> {
        let nodes = self.graph.reachable(&[self.ensemble.fold(self.graph, e)]);
        let is_broken = nodes.iter().any(|&(_, node)| match node {
            Node::Number(bits) => !f64::from_bits(bits).is_finite(),
            Node::Binary(Binary::Div, _, divisor) => self.graph.is_zero(divisor),
            _ => false,
        });
        if is_broken {
            Err(item.error(
                "part of this is not a finite number: look for a division by zero or a root of a negative",
            ))
        } else {
            Ok(e)
        }
    }

    pub fn number(&self, item: &Item) -> Result<Expr> {
        self.checked(item, self.typed(item)?.as_number(self.graph))
    }

    pub fn condition(&self, item: &Item) -> Result<Expr> {
        match self.typed(item)? {
            Typed { expr, is_condition: true } => self.checked(item, expr),
            _ => Err(item.expected("a condition, such as \"x > 0\"")),
        }
    }

    /// An expression that must not depend on any of `forbidden`.
    pub fn free_of(&self, item: &Item, forbidden: &ExprSet) -> Result<Expr> {
        let e = self.number(item)?;
        match self.graph.symbols_in(&[e]).into_iter().find(|symbol| forbidden.contains(symbol)) {
            Some(symbol) => Err(item
                .error(format!("this cannot depend on `{}`", self.graph.name(symbol).unwrap_or_default()))),
            None => Ok(e),
        }
    }

    /// An expression that is constant along each trajectory.
    pub fn constant(&self, item: &Item) -> Result<Expr> {
        self.free_of(item, &self.state.moving())
    }

    /// A number that is the same for all trajectories.
    pub fn fixed(&self, item: &Item) -> Result<f64> {
        let e = self.ensemble.fold(self.graph, self.constant(item)?);
        self.graph.value(e).ok_or_else(|| {
            item.error("this must be the same for all trajectories, so it cannot use a varied input")
        })
    }

    pub fn count(&self, item: &Item, least: u64, most: u64) -> Result<u64> {
        let value = self.fixed(item)?;
        let is_valid = value.fract() == 0.0 && (least as f64..=most as f64).contains(&value);
        if is_valid {
            Ok(value as u64)
        } else {
            Err(item.expected(&format!("a whole number from {least} to {most}")))
        }
    }

    /// A mistake in a definition is a mistake even if nothing uses it.
    pub fn check_definitions(&self) -> Result<()> {
        self.definitions.values().try_for_each(|item| self.typed(item).map(drop))
    }
}

impl Scope for Names<'_> {
    fn lookup(&self, name: &str) -> Option<Typed> {
        self.used.borrow_mut().insert(name.to_owned());
        let known = self
            .symbols
            .get(name)
            .map(|&symbol| Typed::number(symbol))
            .or_else(|| self.resolved.borrow().get(name).copied());
        known.or_else(|| {
            self.definitions.get(name)?;
            self.waiting.borrow_mut().push(name.to_owned());
            // A stand-in lets the rest of the expression name what it needs too.
            Some(Typed::number(self.state.time))
        })
    }

    fn moves(&self, name: &str) -> bool {
        let is_state =
            |symbol| self.state.coordinates.contains(symbol) || self.state.first_order.contains(symbol);
        self.definitions.contains_key(name) || self.symbols.get(name).is_some_and(is_state)
    }

    fn time_derivative(&self, e: Expr) -> std::result::Result<Expr, String> {
        let g = self.graph;
        let rates: ExprMap<Expr> =
            self.system.as_ref().map_or_else(|| self.state.kinematics(g), |system| system.flow(g));
        let components = self.state.components();
        match g
            .symbols_in(&[e])
            .into_iter()
            .find(|symbol| components.contains(symbol) && !rates.contains_key(symbol))
        {
            Some(symbol) => Err(format!("`{}'` is not available here", g.name(symbol).unwrap_or_default())),
            None => Ok(g.derivative(e, &rates)),
        }
    }

    fn probe(&self, name: &str, arguments: &[Expr]) -> Option<std::result::Result<Expr, String>> {
        ["energy", "lagrangian", "kinetic", "potential", "momentum"].contains(&name).then(|| {
            let system = self
                .system
                .as_ref()
                .ok_or(format!("`{name}()` is for measures, events and saved columns"))?;
            let coordinate = |q: &Expr| self.state.coordinates.iter().position(|known| known == q);
            match (name, arguments) {
                _ if self.state.coordinates.is_empty() => {
                    Err(format!("`{name}()` needs a system with coordinates"))
                }
                ("momentum", _) => {
                    match arguments.first().and_then(coordinate).filter(|_| arguments.len() == 1) {
                        Some(k) => Ok(system.momenta(self.graph)[k]),
                        None => Err("`momentum` takes the name of a coordinate".to_owned()),
                    }
                }
                (_, [_, ..]) => Err(format!("`{name}()` takes no arguments")),
                ("energy", _) => Ok(system.energy(self.graph)),
                ("kinetic", _) => Ok(system.kinetic),
                ("potential", _) => Ok(system.potential),
                _ => Ok(system.lagrangian),
            }
        })
    }

    fn names(&self) -> Vec<String> {
        self.symbols
            .keys()
            .chain(self.definitions.keys())
            .cloned()
            .chain(self.state.names(self.graph))
            .collect()
    }
}
