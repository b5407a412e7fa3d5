//! Expressions become functions of the kernel. What depends only on a trajectory's inputs is
//! computed once a dispatch, outside the time loop.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use super::clock::{Fed, Feeds, Instant, Ticks};
use super::data::{Staircases, hash};
use super::periodic::{Periodic, Winding};
use crate::expr::{Binary, Expr, ExprMap, ExprSet, Graph, Node, Unary, share_angles};
use crate::kernel::{Builder, FunctionId, Storage, Term, Type, Var, elementary};
use crate::precision::Precision;
use crate::problem::{Problem, Schedule};

const WORD: f64 = 4_294_967_296.0;

/// The values of symbols at some point of a trajectory.
#[derive(Clone)]
pub struct Point<'b> {
    pub values: ExprMap<Term<'b>>,
    /// The clock, and the signed time since.
    pub base: Instant<'b>,
    pub offset: Term<'b>,
}

impl<'b> Point<'b> {
    pub fn with(mut self, symbols: &[Expr], values: &[Term<'b>]) -> Self {
        self.values.extend(symbols.iter().copied().zip(values.iter().copied()));
        self
    }
}

#[derive(Clone)]
pub struct Formula {
    pub function: FunctionId,
    parameters: Vec<Expr>,
}

/// What gives a phase in turns: 32 bits of it from integers, which wrap, and the rest from reals.
#[derive(Clone, Copy)]
struct PhaseFeeds<'b> {
    at_start: Fed<'b>,
    per_tick: Fed<'b>,
    rest_per_tick: Fed<'b>,
    frequency: Fed<'b>,
}

pub struct Formulas<'b> {
    b: &'b Builder,
    problem: &'b Problem,
    pub feeds: Feeds<'b>,
    start: Fed<'b>,
    /// The signed time of one tick.
    pub tick: Fed<'b>,
    inputs: ExprSet,
    staircases: Staircases,
    periodic: RefCell<Periodic>,
    phases: RefCell<ExprMap<PhaseFeeds<'b>>>,
    /// The variables that hold inputs, and what is computed from inputs alone.
    held: RefCell<BTreeMap<Expr, Var<'b>>>,
    /// A constant that the precision cannot hold, if one has turned up.
    pub unrepresentable: Cell<Option<f64>>,
}

impl<'b> Formulas<'b> {
    pub fn new(b: &'b Builder, problem: &'b Problem, windings: Vec<Winding>) -> Self {
        let feeds = Feeds::new(b, problem);
        let time = (b.precision() == Precision::F32).then_some(problem.ode.time());
        Self {
            b,
            problem,
            start: feeds.number("start_time", Type::Real, |s| s.start),
            tick: feeds.number("tick_time", Type::Real, |s| s.direction * Ticks::of(s).length),
            feeds,
            inputs: problem.ensemble.symbols().into_iter().collect(),
            periodic: RefCell::new(Periodic { time, windings, phases: Vec::new() }),
            phases: RefCell::default(),
            staircases: Staircases::default(),
            held: RefCell::default(),
            unrepresentable: Cell::new(None),
        }
    }

    /// The outputs must have their fixed inputs folded in.
    pub fn define(&self, title: (&str, &'static str), outputs: &[(String, Expr)]) -> Formula {
        let g = &*self.problem.graph;
        let roots: Vec<Expr> = outputs.iter().map(|&(_, e)| e).collect();
        let roots = self.periodic.borrow_mut().rewrite(g, &roots, &self.inputs);
        let free = |roots: &[Expr]| {
            g.symbols_in(roots).into_iter().filter(|s| !self.inputs.contains(s)).collect::<Vec<_>>()
        };
        let roots = share_angles(g, &roots, &free(&roots).into_iter().collect());
        let parameters = free(&roots);
        let changing = g.dependents(&roots, &parameters.iter().copied().collect());
        let names: Vec<String> = parameters.iter().filter_map(|&symbol| g.name(symbol)).collect();
        let function = self.b.function(title, &names, |arguments| {
            let given: ExprMap<Term> = parameters.iter().copied().zip(arguments.iter().copied()).collect();
            let values = self.emit(&roots, |e, node| {
                let hoisted =
                    !changing.contains(&e) && !matches!(node, Node::Number(_)) && !is_condition(node);
                given.get(&e).copied().or_else(|| hoisted.then(|| self.held(e).get()))
            });
            outputs.iter().zip(values).map(|((name, _), value)| (name.clone(), value.named(name))).collect()
        });
        Formula { function, parameters }
    }

    pub fn call(&self, formula: &Formula, at: &Point<'b>) -> Vec<Term<'b>> {
        let argument = |&symbol: &Expr| match at.values.get(&symbol) {
            Some(&value) => value,
            None if symbol == self.problem.ode.time() => self.time(at),
            None => self.phase(symbol, at),
        };
        self.b.call(formula.function, &formula.parameters.iter().map(argument).collect::<Vec<_>>())
    }

    fn time(&self, at: &Point<'b>) -> Term<'b> {
        self.start.get() + (at.base.tick.to_real() + at.base.fraction) * self.tick.get() + at.offset
    }

    fn phase(&self, symbol: Expr, at: &Point<'b>) -> Term<'b> {
        let phase = *self.phases.borrow_mut().entry(symbol).or_insert_with(|| {
            let periodic = self.periodic.borrow();
            let frequency =
                periodic.phases.iter().find(|phase| phase.symbol == symbol).expect("a phase").frequency;
            let wrapped = |turns: f64| f64::from((turns.rem_euclid(1.0) * WORD) as i64 as i32);
            let per_tick = |s: &Schedule, f: f64| f * s.direction * Ticks::of(s).length;
            let (feeds, f) = (&self.feeds, Some(frequency));
            PhaseFeeds {
                at_start: feeds.of_expr(("phase_at_start", Type::Int), f, move |s, f| wrapped(f * s.start)),
                per_tick: feeds.of_expr(("phase_per_tick", Type::Int), f, move |s, f| {
                    f64::from((per_tick(s, f) * WORD).round() as i64 as i32)
                }),
                rest_per_tick: feeds.of_expr(("phase_rest", Type::Real), f, move |s, f| {
                    per_tick(s, f) - (per_tick(s, f) * WORD).round() / WORD
                }),
                frequency: feeds.of_expr(("frequency", Type::Real), f, |_, f| f),
            }
        });
        let coarse = (phase.at_start.get() + at.base.tick * phase.per_tick.get()).to_real() * (1.0 / WORD);
        let at_tick = coarse + at.base.tick.to_real() * phase.rest_per_tick.get();
        at_tick + phase.frequency.get() * (at.base.fraction * self.tick.get() + at.offset)
    }

    fn held(&self, e: Expr) -> Var<'b> {
        *self.held.borrow_mut().entry(e).or_insert_with(|| {
            match self.problem.ensemble.varied.iter().find(|input| input.symbol == e) {
                Some(input) => self.feeds.computed(&input.name, Storage::Input, e, |value| value),
                None => self.b.variable("hoisted", Type::Real, Storage::Shared),
            }
        })
    }

    /// Must be defined after every other formula, and run before any.
    pub fn hoisting(&self) -> FunctionId {
        self.b.procedure(("hoist", "What depends only on the trajectory's inputs."), || {
            let hoisted: Vec<Expr> =
                self.held.borrow().keys().copied().filter(|e| !self.inputs.contains(e)).collect();
            let values = self.emit(&hoisted, |e, _| self.inputs.contains(&e).then(|| self.held(e).get()));
            hoisted.iter().zip(values).for_each(|(&e, value)| self.held(e).set(value));
        })
    }

    /// Emits `roots`, going no deeper than where `given` has a value.
    fn emit(&self, roots: &[Expr], given: impl Fn(Expr, Node) -> Option<Term<'b>>) -> Vec<Term<'b>> {
        let g = &*self.problem.graph;
        let (mut terms, mut pairs) = (ExprMap::<Term>::default(), ExprMap::default());
        // Depth first, so that values are made near their use and few are live at once.
        let mut pending: Vec<Expr> = roots.iter().rev().copied().collect();
        while let Some(&e) = pending.last() {
            let node = g.node(e);
            if let Some(term) = terms.get(&e).copied().or_else(|| given(e, node)) {
                terms.insert(e, term);
            } else if let Some(operand) = node.operands().find(|a| !terms.contains_key(a)) {
                pending.push(operand);
                continue;
            } else {
                let term = self.operation(g, node, |a| terms[&a], &mut pairs);
                terms.insert(e, term);
            }
            pending.pop();
        }
        roots.iter().map(|root| terms[root]).collect()
    }

    fn operation(
        &self,
        g: &Graph,
        node: Node,
        term: impl Fn(Expr) -> Term<'b>,
        pairs: &mut ExprMap<[Term<'b>; 2]>,
    ) -> Term<'b> {
        let mut pair = |angle: Expr| {
            *pairs.entry(angle).or_insert_with(|| {
                let [sin, cos] = elementary::sin_cos(term(angle));
                g.name(angle).map_or([sin, cos], |name| {
                    [sin.named(&format!("sin_{name}")), cos.named(&format!("cos_{name}"))]
                })
            })
        };
        match node {
            Node::Number(bits) => {
                let value = f64::from_bits(bits);
                if value.is_finite() && !self.b.precision().holds(value) {
                    self.unrepresentable.set(Some(value));
                }
                self.b.real(value)
            }
            Node::Symbol(_) => unreachable!("every symbol is given"),
            Node::Lookup(index, a) => self.staircases.at(&g.staircase(index), term(a)),
            Node::Power(a, n) => elementary::whole_power(term(a), n as u32),
            Node::Select(condition, a, b) => term(condition).select(term(a), term(b)),
            Node::Unary(Unary::Sin, a) => pair(a)[0],
            Node::Unary(Unary::Cos, a) => pair(a)[1],
            Node::Unary(Unary::Tan, a) => pair(a)[0] / pair(a)[1],
            Node::Unary(op, a) => unary(op, term(a)),
            Node::Binary(op, a, b) => binary(op, term(a), term(b)),
        }
    }
}

fn is_condition(node: Node) -> bool {
    use Binary::{And, Less, LessEqual, Or};
    matches!(node, Node::Unary(Unary::Not, _) | Node::Binary(Less | LessEqual | And | Or, ..))
}

fn unary(op: Unary, x: Term) -> Term {
    match op {
        Unary::Neg => -x,
        Unary::Not => !x,
        Unary::Asin => elementary::asin(x),
        Unary::Acos => elementary::acos(x),
        Unary::Atan => elementary::atan2(x, x.like(1.0)),
        Unary::Sinh => elementary::sinh(x),
        Unary::Cosh => elementary::cosh(x),
        Unary::Tanh => elementary::tanh(x),
        Unary::Exp => elementary::exp(x),
        Unary::Log => elementary::log(x),
        Unary::Sqrt => x.sqrt(),
        Unary::Abs => x.abs(),
        Unary::Sign => x.sign(),
        Unary::Floor => x.floor(),
        Unary::Sin | Unary::Cos | Unary::Tan => unreachable!("these share a pair"),
    }
}

fn binary<'b>(op: Binary, a: Term<'b>, b: Term<'b>) -> Term<'b> {
    match op {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div => b.known().map_or_else(|| a / b, |divisor| a * divisor.recip()),
        // The powers in gravitation and in contact forces need only a square root.
        Binary::Pow => match b.known().filter(|n| n.abs() < 16.0 && n.abs().fract() == 0.5) {
            Some(n) => {
                let size = elementary::whole_power(a, n.abs() as u32) * a.sqrt();
                if n < 0.0 { 1.0 / size } else { size }
            }
            None => elementary::pow(a, b),
        },
        Binary::Atan2 => elementary::atan2(a, b),
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        Binary::Mod => elementary::modulo(a, b),
        Binary::Hypot => elementary::hypot(a, b),
        Binary::Less => a.lt(b),
        Binary::LessEqual => a.le(b),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Hash => hash(a, b),
    }
}
