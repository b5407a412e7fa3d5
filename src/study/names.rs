//! The names that a study declares, and its expressions in terms of them.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use super::constants::Constants;
use super::document::Item;
use super::probes::{self, Frame};
use crate::error::Result;
use crate::expr::{
    Binary, Expr, ExprMap, ExprSet, Function, Graph, Node, Resolver, Scope, Syntax, TextError, Typed,
    is_name, parse_signature, velocity_spelling,
};
use crate::hint::Hint;
use crate::mechanics::{Motion, State, System};
use crate::sampling::Ensemble;

pub struct Names<'d> {
    pub graph: &'d Graph,
    pub state: State,
    /// The symbol for each state component's starting value.
    pub starts: Vec<Expr>,
    /// Once these are read, expressions may use `energy()`, and constants can be folded.
    pub system: Option<System>,
    pub ensemble: Ensemble,
    /// The named bodies that have been placed so far.
    pub frames: BTreeMap<String, Frame>,
    /// How many of the system's constraints the study states; those that are built in come after.
    pub stated_constraints: usize,
    /// By coordinate, if there is a controller; and once that is read, its torque and its demand.
    pub targets: Vec<Option<Expr>>,
    pub control: Vec<[Expr; 2]>,
    pub signals: BTreeMap<String, Expr>,
    /// Those that have no acceleration.
    pub rough_signals: Vec<Expr>,
    /// The twin's symbol for each component, if there is a twin.
    pub twin: ExprMap<Expr>,
    motion: OnceCell<Motion>,
    constants: Constants<'d>,
    symbols: BTreeMap<String, Expr>,
    definitions: BTreeMap<String, &'d Item>,
    functions: BTreeMap<String, (Function, &'d Item)>,
    resolved: RefCell<BTreeMap<String, Typed>>,
    /// The definitions that the expression in hand needs, and that are not resolved yet.
    waiting: RefCell<Vec<String>>,
    used: RefCell<BTreeSet<String>>,
    work: Cell<usize>,
}

type Found<T> = std::result::Result<T, TextError>;

/// A definition with arguments, and its name.
fn function(item: &Item) -> Result<(String, (Function, &Item))> {
    let (name, parameters) = parse_signature(&item.name).map_err(|error| item.located_in_key(&error))?;
    for (k, parameter) in parameters.iter().enumerate().filter(|(_, parameter)| *parameter != "t") {
        check_name(parameter, item)?;
        if parameters[..k].contains(parameter) {
            return Err(item.key_place.error(&format!("{}: `{parameter}` is declared twice", item.key)));
        }
    }
    Ok((name, (Function { parameters, body: item.syntax()? }, item)))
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
        first_order: &[(String, &'d Item)],
    ) -> Result<Self> {
        let parameters = document.section("parameters")?;
        let (functions, definitions): (Vec<_>, Vec<_>) =
            document.section("define")?.iter().partition(|item| item.name.contains('('));
        let functions = functions.into_iter().map(function).collect::<Result<Vec<_>>>()?;
        let others = parameters.iter().chain(definitions.iter().copied()).chain(document.section("signals")?);
        let others = others.map(|item| (item.name.clone(), item));
        let others = others.chain(functions.iter().map(|(name, (_, item))| (name.clone(), *item)));
        let mut declared = BTreeMap::new();
        for (name, item) in coordinates.iter().chain(first_order).cloned().chain(others) {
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
            &first_order.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>(),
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
            frames: BTreeMap::new(),
            stated_constraints: 0,
            targets: Vec::new(),
            control: Vec::new(),
            signals: BTreeMap::new(),
            rough_signals: Vec::new(),
            twin: ExprMap::default(),
            motion: OnceCell::new(),
            constants: Constants::new(document),
            symbols,
            definitions: definitions.into_iter().map(|item| (item.name.clone(), item)).collect(),
            functions: functions.into_iter().collect(),
            work: Cell::new(0),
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
        // A joint may be named as its file names it.
        let joint = || names.iter().position(|known| *known == crate::expr::as_name(name));
        names.iter().position(|known| known == name).or_else(velocity).or_else(joint).ok_or_else(|| {
            let hint = Hint::nearest(name, &names).or_list("expected one of", &names);
            item.key_place.error(&format!("{}: `{name}` is not part of the state{hint}", item.key))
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

    /// The accelerations and multipliers, once the system is read.
    pub fn motion(&self) -> Option<&Motion> {
        let system = self.system.as_ref()?;
        Some(self.motion.get_or_init(|| system.motion(self.graph)))
    }

    /// `None` if some definitions must be resolved first.
    fn attempt<T>(&self, item: &Item, read: impl FnOnce(Resolver) -> Found<T>) -> Result<Option<T>> {
        let outcome = read(item.resolver(self.graph, self));
        if !self.waiting.borrow().is_empty() {
            return Ok(None);
        }
        outcome.map(Some).map_err(|mut error| match &error.inside {
            Some(function) => {
                error.message += &format!(", as {} calls it", item.key);
                Item { counters: item.counters.clone(), ..self.functions[function].1.clone() }.located(&error)
            }
            None => item.located(&error),
        })
    }

    fn typed(&self, item: &Item) -> Result<Typed> {
        let syntax = item.syntax()?;
        self.resolving(item, |resolver| resolver.any(&syntax))
    }

    /// Works through definitions with a stack of its own, so that a chain of them may be any length.
    pub fn resolving<T>(&self, item: &Item, read: impl Fn(Resolver) -> Found<T>) -> Result<T> {
        let mut stack: Vec<(&Item, Vec<String>)> = vec![(item, Vec::new())];
        let mut open = BTreeSet::from([item.key.as_str()]);
        loop {
            let top = stack.len() - 1;
            if let Some(needed) = stack[top].1.pop() {
                let definition = self.definitions[&needed];
                if self.resolved.borrow().contains_key(&needed) {
                    continue;
                }
                if !open.insert(&definition.key) {
                    let circle =
                        stack.iter().map(|(open, _)| open).skip_while(|open| open.key != definition.key);
                    let circle: Vec<&str> = circle.map(|open| open.name.as_str()).chain([&*needed]).collect();
                    return Err(definition
                        .error(format!("the definitions go in a circle: {}", circle.join(" needs "))));
                }
                stack.push((definition, Vec::new()));
                continue;
            }
            if top == 0 {
                if let Some(value) = self.attempt(item, &read)? {
                    return Ok(value);
                }
            } else {
                let (definition, syntax): (_, Syntax) = (stack[top].0, stack[top].0.syntax()?);
                if let Some(value) = self.attempt(definition, |resolver| resolver.any(&syntax))? {
                    self.resolved.borrow_mut().insert(definition.name.clone(), value);
                    stack.pop();
                    continue;
                }
            }
            stack[top].1 = self.waiting.take();
        }
    }

    pub fn checked(&self, item: &Item, e: Expr) -> Result<Expr> {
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

    /// An array of this many expressions.
    pub fn array<const N: usize>(
        &self,
        item: &Item,
        read: impl Fn(&Self, &Item) -> Result<Expr>,
    ) -> Result<[Expr; N]> {
        let parts = item.array()?.iter().map(|part| read(self, part)).collect::<Result<Vec<_>>>()?;
        parts.try_into().map_err(|_| item.expected(&format!("{N} components")))
    }

    pub fn without_velocities(&self, item: &Item) -> Result<Expr> {
        self.free_of(item, &self.state.velocities.iter().copied().collect())
    }

    /// An expression of the coordinates and time, as a position must be.
    pub fn geometric(&self, item: &Item) -> Result<Expr> {
        self.free_of(item, &self.state.velocities.iter().chain(&self.state.first_order).copied().collect())
    }

    /// A number that is the same for all trajectories.
    pub fn fixed(&self, item: &Item) -> Result<f64> {
        let e = self
            .graph
            .substitute(self.ensemble.fold(self.graph, self.constant(item)?), &self.ensemble.unshifted);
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

    /// A mistake in a definition is a mistake even if nothing uses it. One that `use` brought may need its own study.
    pub fn check_definitions(&self) -> Result<()> {
        self.definitions
            .values()
            .filter(|item| !item.is_inherited)
            .try_for_each(|item| self.typed(item).map(drop))
    }
}

impl Scope for Names<'_> {
    fn lookup(&self, name: &str) -> Option<Typed> {
        self.used.borrow_mut().insert(name.to_owned());
        let known = self
            .symbols
            .get(name)
            .or(self.signals.get(name))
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
        self.definitions.contains_key(name)
            || self.signals.contains_key(name)
            || self.symbols.get(name).is_some_and(is_state)
    }

    fn time_derivative(&self, e: Expr) -> std::result::Result<Expr, String> {
        let (g, state) = (self.graph, &self.state);
        let mut rates: ExprMap<Expr> =
            self.system.as_ref().map_or_else(|| state.kinematics(g), |s| s.flow(g));
        if let Some(motion) = g.depends_on(&[e], &state.velocities).then(|| self.motion()).flatten() {
            rates.extend(state.velocities.iter().copied().zip(motion.accelerations.iter().copied()));
        }
        let components = state.components();
        let is_unknown = |symbol: &Expr| components.contains(symbol) && !rates.contains_key(symbol);
        match g.symbols_in(&[e]).into_iter().find(is_unknown).and_then(|symbol| g.name(symbol)) {
            Some(name) => Err(format!("`{name}'` {}", probes::NOT_YET)),
            None => Ok(g.derivative(e, &rates)),
        }
    }

    fn function(&self, name: &str) -> Option<&Function> {
        self.functions.get(name).map(|(function, _)| function)
    }

    fn known_value(&self, e: Expr) -> Option<f64> {
        let g = self.graph;
        let value = |symbol: Expr| {
            let early = || Some(g.number(self.constants.value(&g.name(symbol)?)?));
            Some((symbol, self.ensemble.fixed.get(&symbol).copied().or_else(early)?))
        };
        g.value(e)
            .or_else(|| g.value(g.substitute(e, &g.symbols_in(&[e]).into_iter().filter_map(value).collect())))
    }

    fn provides(&self, name: &str) -> Option<bool> {
        probes::PROBES.iter().find(|(known, _)| *known == name).map(|&(_, has_label)| has_label)
    }

    fn probe(&self, name: &str, label: &str, arguments: &[Expr]) -> std::result::Result<Expr, String> {
        probes::probe(self, name, label, arguments)
    }

    fn names(&self) -> Vec<String> {
        let declared = self
            .symbols
            .keys()
            .chain(self.definitions.keys())
            .chain(self.functions.keys())
            .chain(self.signals.keys())
            .cloned();
        declared
            .chain(self.state.names(self.graph))
            .chain(probes::PROBES.map(|(name, _)| name.to_owned()))
            .collect()
    }

    fn work(&self) -> &Cell<usize> {
        &self.work
    }
}
