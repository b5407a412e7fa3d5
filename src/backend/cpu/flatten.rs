//! Inlines a kernel into one list of steps, and merges steps where the result is the same to the bit.

use arrayvec::ArrayVec;
use rustc_hash::FxHashMap;

use super::tape::{Action, Flat, Step};
use crate::kernel::{FunctionId, Kernel, Op, Operator, Statement, Type, Value};

/// A block of no more steps than this costs less to run under its mask than to test for.
const BRIEF_BLOCK: usize = 24;

pub fn flatten(kernel: &Kernel) -> Flat {
    let mask = kernel.variables.len();
    let flat = Flat { values: mask + 1, ..Flat::default() };
    let mut flattener =
        Flattener { kernel, flat, numbers: vec![None; kernel.values.len()], results: FxHashMap::default() };
    for &phase in &kernel.phases {
        flattener.inline(phase, &[], mask);
    }
    let mut flat = flattener.flat;
    absorb_negations(&mut flat);
    prune(&mut flat);
    absorb_products(&mut flat);
    prune(&mut flat);
    flat
}

struct Flattener<'k> {
    kernel: &'k Kernel,
    flat: Flat,
    /// What each of the kernel's values stands for in the call being inlined.
    numbers: Vec<Option<usize>>,
    /// The same for the results of each call.
    results: FxHashMap<Value, Vec<usize>>,
}

impl Flattener<'_> {
    /// Returns the first result's number. The others follow it.
    fn push(&mut self, action: Action, results: usize, operands: &[usize]) -> usize {
        let first = self.flat.values;
        self.flat.values += results;
        let results = (first..self.flat.values).collect();
        self.flat.steps.push(Step { action, results, operands: operands.iter().copied().collect() });
        first
    }

    fn number(&mut self, value: Value) -> usize {
        let kernel = self.kernel;
        let flat = &mut self.flat;
        *self.numbers[value.0].get_or_insert_with(|| {
            let constant = kernel.constant(value).expect("only constants are used before a `Let`");
            flat.constants.push((flat.values, kernel.values[value.0].ty, constant));
            flat.values += 1;
            flat.values - 1
        })
    }

    fn inline(&mut self, function: FunctionId, arguments: &[usize], mask: usize) -> Vec<usize> {
        let function = &self.kernel.functions[function.0];
        for (parameter, &argument) in function.parameters.iter().zip(arguments) {
            self.numbers[parameter.0] = Some(argument);
        }
        self.block(&function.body, mask);
        function.results.iter().map(|&(_, value)| self.number(value)).collect()
    }

    fn block(&mut self, body: &[Statement], mask: usize) {
        for statement in body {
            let operands: Vec<usize> = statement.operands().into_iter().map(|v| self.number(v)).collect();
            match statement {
                Statement::Let(value) => self.define(*value, mask),
                Statement::Declare(variable, _) => {
                    self.push(Action::Assign(*variable), 0, &operands);
                }
                Statement::Assign(variable, _) => {
                    self.push(Action::Assign(*variable), 0, &[operands[0], mask]);
                }
                Statement::Run(function) => drop(self.inline(*function, &[], mask)),
                Statement::Record { .. } => {
                    self.push(Action::Record, 0, &[mask, operands[0], operands[1]]);
                }
                Statement::If { body, .. } => self.masked(Action::If, &[mask, operands[0]], body),
                Statement::Loop { limit, going, body } => {
                    self.masked(Action::Loop(*limit), &[mask, going.map_or(mask, |v| v.0)], body);
                }
            }
        }
    }

    fn masked(&mut self, action: Action, operands: &[usize], body: &[Statement]) {
        let outer = operands[0];
        let inner = self.push(action, 1, operands);
        let head = self.flat.steps.len() - 1;
        self.block(body, inner);
        let inside = &self.flat.steps[head + 1..];
        let is_brief = inside.len() <= BRIEF_BLOCK
            && !inside.iter().any(|step| matches!(step.action, Action::End | Action::Record));
        if is_brief && matches!(action, Action::If) {
            self.flat.steps[head].action = Action::Apply(Operator::And, Type::Bool);
        } else {
            self.push(Action::End, 0, &[inner, outer]);
        }
    }

    fn define(&mut self, value: Value, mask: usize) {
        let kernel = self.kernel;
        let number = match &kernel.values[value.0].op {
            Op::Read(variable) => self.push(Action::Read(*variable), 1, &[]),
            Op::Apply(operator, of) => {
                let operands: ArrayVec<usize, 3> = of.iter().map(|&v| self.number(v)).collect();
                match operator {
                    Operator::Opaque => operands[0],
                    Operator::MulAdd => self.push(Action::MulAdd([false; 2]), 1, &operands),
                    _ => self.push(Action::Apply(*operator, kernel.values[of[0].0].ty), 1, &operands),
                }
            }
            Op::Call(function, arguments) => {
                let arguments: Vec<usize> = arguments.iter().map(|&v| self.number(v)).collect();
                let results = if Some(*function) == kernel.sin_cos {
                    let sin = self.push(Action::SinCos, 2, &arguments);
                    vec![sin, sin + 1]
                } else {
                    self.inline(*function, &arguments, mask)
                };
                self.results.insert(value, results);
                return;
            }
            Op::Result(call, k) => self.results[call][*k],
            Op::Constant(_) | Op::Parameter => unreachable!("these have no `Let`"),
        };
        self.numbers[value.0] = Some(number);
    }
}

/// The operands of each value that `operator` makes of reals.
fn made_by(flat: &Flat, operator: Operator) -> FxHashMap<usize, ArrayVec<usize, 4>> {
    let steps = flat
        .steps
        .iter()
        .filter(|step| matches!(step.action, Action::Apply(op, Type::Real) if op == operator));
    steps.map(|step| (step.results[0], step.operands.clone())).collect()
}

fn absorb_negations(flat: &mut Flat) {
    let negated = made_by(flat, Operator::Neg);
    for step in &mut flat.steps {
        let Action::MulAdd(signs) = &mut step.action else { continue };
        for (k, operand) in step.operands.iter_mut().enumerate() {
            while let Some(inner) = negated.get(operand) {
                (*operand, signs[k / 2]) = (inner[0], !signs[k / 2]);
            }
        }
    }
}

/// Saves storing and reloading a product that only one multiply-add needs.
fn absorb_products(flat: &mut Flat) {
    let products = made_by(flat, Operator::Mul);
    let mut uses = vec![0; flat.values];
    for &value in flat.steps.iter().flat_map(|step| &step.operands) {
        uses[value] += 1;
    }
    for step in &mut flat.steps {
        if let Action::MulAdd(signs) = step.action
            && let Some(factors) = products.get(&step.operands[2]).filter(|_| uses[step.operands[2]] == 1)
        {
            step.action = Action::TwoProducts(signs);
            step.operands.truncate(2);
            step.operands.extend(factors.iter().copied());
        }
    }
}

/// Drops the steps whose results nothing uses. A block's `End` uses its mask, which keeps it.
fn prune(flat: &mut Flat) {
    let mut used = vec![false; flat.values];
    flat.steps.reverse();
    flat.steps.retain(|step| {
        let needed = step.results.is_empty() || step.results.iter().any(|&value| used[value]);
        for &value in &step.operands {
            used[value] |= needed;
        }
        needed
    });
    flat.steps.reverse();
    flat.constants.retain(|&(value, ..)| used[value]);
}
