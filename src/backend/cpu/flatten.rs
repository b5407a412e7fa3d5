//! Inlines a kernel into one list of steps, and merges steps where the result is the same to the bit.

use rustc_hash::FxHashMap;

use super::tape::{Action, Flat, Step};
use crate::kernel::{FunctionId, Kernel, Op, Operator, Statement, Type, Value};

/// A block of no more steps than this costs less to run under its mask than to test for.
const BRIEF_BLOCK: usize = 24;

pub fn flatten(kernel: &Kernel) -> Flat {
    let mask = kernel.variables.len();
    let flat = Flat { values: mask + 1, ..Flat::default() };
    let mut flattener = Flattener { kernel, flat, numbers: FxHashMap::default() };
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
    numbers: FxHashMap<Value, Vec<usize>>,
}

impl Flattener<'_> {
    fn push(&mut self, action: Action, results: usize, operands: Vec<usize>) -> Vec<usize> {
        let results: Vec<usize> = (self.flat.values..).take(results).collect();
        self.flat.values += results.len();
        self.flat.steps.push(Step { action, results: results.clone(), operands });
        results
    }

    fn number(&mut self, value: Value) -> usize {
        let kernel = self.kernel;
        let flat = &mut self.flat;
        self.numbers.entry(value).or_insert_with(|| {
            let constant = kernel.constant(value).expect("only constants are used before a `Let`");
            flat.constants.push((flat.values, kernel.values[value.0].ty, constant));
            flat.values += 1;
            vec![flat.values - 1]
        })[0]
    }

    fn inline(&mut self, function: FunctionId, arguments: &[usize], mask: usize) -> Vec<usize> {
        let function = &self.kernel.functions[function.0];
        self.numbers.extend(function.parameters.iter().zip(arguments).map(|(&p, &a)| (p, vec![a])));
        self.block(&function.body, mask);
        function.results.iter().map(|&(_, value)| self.number(value)).collect()
    }

    fn block(&mut self, body: &[Statement], mask: usize) {
        for statement in body {
            let mut operands: Vec<usize> = statement.operands().into_iter().map(|v| self.number(v)).collect();
            match statement {
                Statement::Let(value) => {
                    let numbers = self.value(*value, mask);
                    self.numbers.insert(*value, numbers);
                }
                Statement::Declare(variable, _) => drop(self.push(Action::Assign(*variable), 0, operands)),
                Statement::Assign(variable, _) => {
                    operands.push(mask);
                    self.push(Action::Assign(*variable), 0, operands);
                }
                Statement::Run(function) => drop(self.inline(*function, &[], mask)),
                Statement::Record { .. } => {
                    drop(self.push(Action::Record, 0, [vec![mask], operands].concat()))
                }
                Statement::If { body, .. } => self.masked(Action::If, vec![mask, operands[0]], body),
                Statement::Loop { limit, going, body } => {
                    self.masked(Action::Loop(*limit), vec![mask, going.map_or(mask, |v| v.0)], body);
                }
            }
        }
    }

    fn masked(&mut self, action: Action, operands: Vec<usize>, body: &[Statement]) {
        let outer = operands[0];
        let inner = self.push(action, 1, operands)[0];
        let head = self.flat.steps.len() - 1;
        self.block(body, inner);
        let inside = &self.flat.steps[head + 1..];
        let is_brief = inside.len() <= BRIEF_BLOCK
            && !inside.iter().any(|step| matches!(step.action, Action::End | Action::Record));
        if is_brief && matches!(action, Action::If) {
            self.flat.steps[head].action = Action::Apply(Operator::And, Type::Bool);
        } else {
            self.push(Action::End, 0, vec![inner, outer]);
        }
    }

    fn value(&mut self, value: Value, mask: usize) -> Vec<usize> {
        let kernel = self.kernel;
        let op = &kernel.values[value.0].op;
        let operands: Vec<usize> = op.operands().iter().map(|&v| self.number(v)).collect();
        match op {
            Op::Read(variable) => self.push(Action::Read(*variable), 1, Vec::new()),
            Op::Apply(Operator::Opaque, _) => operands,
            Op::Apply(Operator::MulAdd, _) => self.push(Action::MulAdd([false; 2]), 1, operands),
            Op::Apply(operator, of) => {
                self.push(Action::Apply(*operator, kernel.values[of[0].0].ty), 1, operands)
            }
            Op::Call(function, _) if Some(*function) == kernel.sin_cos => {
                self.push(Action::SinCos, 2, operands)
            }
            Op::Call(function, _) => self.inline(*function, &operands, mask),
            Op::Result(call, k) => vec![self.numbers[call][*k]],
            Op::Constant(_) | Op::Parameter => unreachable!("these have no `Let`"),
        }
    }
}

/// The operands of each value that `operator` makes of reals.
fn made_by(flat: &Flat, operator: Operator) -> FxHashMap<usize, Vec<usize>> {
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
            step.operands.splice(2.., factors.iter().copied());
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
