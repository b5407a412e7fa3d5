//! Where a conversion gets each trajectory's inputs and times: from the digits of its index, or from lists.
//!
//! On a device, a list has an entry for each digit that it depends on, not for each trajectory. Long regular axes,
//! and plain arithmetic that joins several axes, need no list.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::sync::Arc;

use crate::blocks;
use crate::expr::{self, Binary, Expr, ExprMap, Unary};
use crate::kernel::conversion::{ConversionBuilder, Double, Node, Operation};
use crate::problem::{Problem, Schedule, Scheduler};
use crate::sampling::{Indices, Inputs, Source, Spacing, Span};

/// A function of a trajectory's schedule, and of the value of an expression of its inputs.
pub type ScheduleRule = dyn Fn(&Schedule, f64) -> f64 + Send + Sync;

/// A list this short is cheaper to send than its arithmetic is to compile.
const SHORT_LIST: u64 = 1 << 12;
/// The most operations of a study's expressions that a device takes on. Each is about a hundred instructions.
const MAX_OPERATIONS: usize = 64;

/// A number that the host works out: an expression of the inputs, or a function of that and the schedule.
#[derive(Clone)]
pub struct List {
    /// The position of its span.
    pub span: usize,
    expr: Option<Expr>,
    rule: Option<Arc<ScheduleRule>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Site {
    Host,
    Device,
}

pub struct Sources<'b> {
    pub b: &'b ConversionBuilder,
    pub problem: &'b Problem,
    site: Site,
    /// The schedule, if all trajectories have the same one.
    uniform: Option<Schedule>,
    schedule_span: Span,
    known: RefCell<ExprMap<Double<'b>>>,
    operations: Cell<usize>,
    lists: RefCell<Vec<List>>,
    spans: RefCell<Vec<Span>>,
}

impl<'b> Sources<'b> {
    pub fn new(b: &'b ConversionBuilder, problem: &'b Problem, site: Site) -> Self {
        let mut scheduler = Scheduler::new(problem);
        Self {
            b,
            problem,
            site,
            uniform: scheduler.uniform(),
            schedule_span: scheduler.span(),
            known: RefCell::default(),
            operations: Cell::new(0),
            lists: RefCell::default(),
            spans: RefCell::default(),
        }
    }

    pub fn into_lists(self) -> Lists {
        Lists { lists: self.lists.into_inner(), spans: self.spans.into_inner() }
    }

    fn position(&self, span: Span) -> usize {
        let mut spans = self.spans.borrow_mut();
        spans.iter().position(|&known| known == span).unwrap_or_else(|| {
            spans.push(span);
            spans.len() - 1
        })
    }

    fn span_of(&self, e: Expr) -> Span {
        match self.site {
            Site::Host => Span::NONE,
            Site::Device => self.problem.ensemble.span(&self.problem.graph, &[e]),
        }
    }

    pub fn digit(&self, span: Span) -> Double<'b> {
        self.b.node(Node::Digit(self.position(span)))
    }

    fn list(&self, span: Span, expr: Option<Expr>, rule: Option<Arc<ScheduleRule>>) -> Double<'b> {
        self.lists.borrow_mut().push(List { span: self.position(span), expr, rule });
        self.b.node(Node::Listed(self.lists.borrow().len() - 1))
    }

    /// An expression of the inputs, with the fixed ones folded in.
    pub fn expr(&self, e: Expr) -> Double<'b> {
        if let Some(value) = self.problem.graph.value(e) {
            return self.b.constant(value);
        } else if let Some(&known) = self.known.borrow().get(&e) {
            return known;
        }
        let span = self.span_of(e);
        let computed = if span.period > SHORT_LIST { self.computed(e) } else { None };
        let value = computed.unwrap_or_else(|| self.list(span, Some(e), None));
        self.known.borrow_mut().insert(e, value);
        value
    }

    /// With the roundings of `Axis::value` and of `Evaluator`. `None` if only the host can do that.
    fn computed(&self, e: Expr) -> Option<Double<'b>> {
        let ensemble = &self.problem.ensemble;
        let (operation, operands) = match self.problem.graph.node(e) {
            expr::Node::Symbol(_) => {
                return match ensemble.varied.iter().find(|input| input.symbol == e)?.source {
                    Source::Axis(k) => self.axis(k),
                    Source::Derived(e) => self.computed(self.problem.fold(e)),
                    _ => None,
                };
            }
            expr::Node::Unary(Unary::Neg, a) => (Operation::Negate, vec![a]),
            expr::Node::Unary(Unary::Abs, a) => (Operation::Abs, vec![a]),
            expr::Node::Unary(Unary::Sqrt, a) => (Operation::Sqrt, vec![a]),
            expr::Node::Unary(Unary::Floor, a) => (Operation::Floor, vec![a]),
            expr::Node::Binary(Binary::Add, a, b) => (Operation::Add, vec![a, b]),
            expr::Node::Binary(Binary::Sub, a, b) => (Operation::Subtract, vec![a, b]),
            expr::Node::Binary(Binary::Mul, a, b) => (Operation::Multiply, vec![a, b]),
            expr::Node::Binary(Binary::Div, a, b) => (Operation::Divide, vec![a, b]),
            expr::Node::Binary(Binary::Less, a, b) => (Operation::Less, vec![a, b]),
            expr::Node::Binary(Binary::LessEqual, a, b) => (Operation::LessEqual, vec![a, b]),
            expr::Node::Power(a, 2) => (Operation::Multiply, vec![a, a]),
            expr::Node::Select(condition, a, b) => (Operation::Select, vec![condition, a, b]),
            _ => return None,
        };
        if self.operations.replace(self.operations.get() + 1) >= MAX_OPERATIONS {
            return None;
        }
        let operands: Vec<Double> = operands.into_iter().map(|operand| self.expr(operand)).collect();
        Some(self.b.apply(operation, &operands))
    }

    fn axis(&self, k: usize) -> Option<Double<'b>> {
        let ensemble = &self.problem.ensemble;
        let Spacing::Regular { from, to, intervals, log: false, .. } = ensemble.axes[k].spacing else {
            return None;
        };
        let point = self.digit(ensemble.span_of_axis(k));
        let between = point * ((to - from) / intervals as f64) + from;
        Some(point.equals(0.0).select(from, point.equals(intervals as f64).select(to, between)))
    }

    /// A function of the schedule and of an expression of the inputs, which is zero if there is none.
    pub fn scheduled_with(&self, expr: Option<Expr>, rule: Arc<ScheduleRule>) -> Double<'b> {
        let known = expr.map_or(Some(0.0), |e| self.problem.graph.value(e));
        if let (Some(schedule), Some(known)) = (&self.uniform, known) {
            return self.b.constant(rule(schedule, known));
        }
        let span = expr.map_or(Span::NONE, |e| self.span_of(e)).hull(self.schedule_span);
        self.list(span, expr, Some(rule))
    }

    pub fn scheduled(&self, value: impl Fn(&Schedule) -> f64 + Send + Sync + 'static) -> Double<'b> {
        self.scheduled_with(None, Arc::new(move |schedule, _| value(schedule)))
    }
}

/// The lists that some conversions read, and the spans of those and of their digits.
pub struct Lists {
    pub lists: Vec<List>,
    pub spans: Vec<Span>,
}

/// Each list's entry for each of these trajectories.
fn evaluate<'i>(lists: &[&List], problem: &Problem, inputs: &'i Inputs) -> Vec<Cow<'i, [f64]>> {
    let ensemble = &problem.ensemble;
    let input_position = |e: Expr| ensemble.varied.iter().position(|input| input.symbol == e);
    let compound: Vec<Expr> =
        lists.iter().filter_map(|list| list.expr).filter(|&e| input_position(e).is_none()).collect();
    let mut evaluated = ensemble.evaluate_all(&problem.graph, &compound, inputs).into_iter();
    let mut columns: Vec<Cow<[f64]>> = Vec::new();
    for list in lists {
        columns.push(match list.expr.map(input_position) {
            None => Cow::Owned(vec![0.0; inputs.len()]),
            Some(Some(k)) => Cow::Borrowed(&inputs.columns[k][..]),
            Some(None) => Cow::Owned(evaluated.next().expect("a column for each expression")),
        });
    }

    let mut rules = Vec::new();
    let mut scheduled = Vec::new();
    for (list, column) in lists.iter().zip(&mut columns) {
        if let Some(rule) = &list.rule {
            rules.push(rule);
            scheduled.push(&mut column.to_mut()[..]);
        }
    }
    blocks::fill(scheduled, |rows, block| {
        let schedules = Scheduler::new(problem).of_rows(inputs, rows);
        for (rule, column) in rules.iter().zip(block) {
            for (value, schedule) in column.iter_mut().zip(schedules.iter().cycle()) {
                *value = rule(schedule, *value);
            }
        }
    });
    columns
}

impl Lists {
    /// For the host: each list, with an entry for each trajectory.
    pub fn of_each<'i>(&self, problem: &Problem, inputs: &'i Inputs) -> Vec<Cow<'i, [f64]>> {
        evaluate(&self.lists.iter().collect::<Vec<_>>(), problem, inputs)
    }

    /// How many entries a device needs of all the lists.
    pub fn entries(&self, indices: &Indices) -> usize {
        self.lists.iter().map(|list| self.spans[list.span].digits(indices).len()).sum()
    }

    /// For a device: the lists end to end, each with an entry for each of its span's `digits`.
    pub fn write(&self, problem: &Problem, indices: &Indices, entries: &mut Vec<f64>) {
        let digits: Vec<Indices> = self.spans.iter().map(|span| span.digits(indices)).collect();
        entries.resize(self.entries(indices), 0.0);
        let mut columns_by_span: Vec<Vec<&mut [f64]>> = self.spans.iter().map(|_| Vec::new()).collect();
        let mut rest = &mut entries[..];
        for list in &self.lists {
            columns_by_span[list.span].extend(rest.split_off_mut(..digits[list.span].len()));
        }
        for (k, columns) in columns_by_span.into_iter().enumerate() {
            let lists: Vec<&List> = self.lists.iter().filter(|list| list.span == k).collect();
            blocks::fill(columns, |rows, block| {
                let mut representatives = digits[k].slice(rows).to_vec();
                for digit in &mut representatives {
                    *digit *= self.spans[k].stride;
                }
                let inputs = problem.inputs(representatives);
                for (column, values) in block.iter_mut().zip(evaluate(&lists, problem, &inputs)) {
                    column.copy_from_slice(&values);
                }
            });
        }
    }
}
