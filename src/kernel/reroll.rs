//! Turns repeated calls of a large function into one call in a loop.
//!
//! Shader compilers inline every call, and FXC's time grows with the square of the result. The calls
//! cut straight-line code into segments. The first precedes the loop and the last follows it; each of
//! the others runs after its own round's call, and passes values on in variables.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;

use super::ir::{Definition, Variable};
use super::{FunctionId, Kernel, Limit, Op, Operator, Statement, Storage, Type, Value, VariableId};

/// Calls that come to more operations than this share a call. FXC takes a few seconds for so many.
const MAX_INLINED: usize = 2400;
/// Beside a smaller function, the loop's own work would show.
const MIN_FUNCTION_SIZE: usize = 256;

/// Statements in place of the `Let`s of `run`, if it calls a large function often enough.
/// `needed_later` holds the values that something after the run uses.
pub fn rerolled(
    kernel: &mut Kernel,
    run: &[Value],
    needed_later: &FxHashSet<Value>,
) -> Option<Vec<Statement>> {
    let (function, calls) = repeated_calls(kernel, run)?;
    let segments = segments(kernel, run, &calls);
    let mut roller = Roller {
        last_uses: last_uses(kernel, &segments, &calls, needed_later),
        kernel,
        preamble: segments[0].iter().copied().map(Statement::Let).collect(),
        homes: FxHashMap::default(),
        occupants: Vec::new(),
    };
    let first_arguments = roller.kernel.values[calls[0].0].op.operands().to_vec();
    let arguments: Vec<VariableId> = first_arguments.iter().map(|&a| roller.declare("argument", a)).collect();
    let first_stage = roller.constant(Type::Int, 0.0);
    let counter = roller.declare("stage", first_stage);

    let mut body = Vec::new();
    let operands = arguments.iter().map(|&argument| roller.read(argument, &mut body)).collect();
    let call = roller.define(Op::Call(function, operands), Type::Real, &mut body);
    let stage = roller.read(counter, &mut body);
    for (k, segment) in segments.iter().enumerate().take(calls.len()).skip(1) {
        let round = roller.constant(Type::Int, (k - 1) as f64);
        let condition =
            roller.define(Op::Apply(Operator::Equal, smallvec![stage, round]), Type::Bool, &mut body);
        let mut block =
            Block { statements: Vec::new(), copies: FxHashMap::from_iter([(calls[k - 1], call)]) };
        for &value in segment {
            roller.copy(value, &mut block);
        }
        let next_arguments = roller.kernel.values[calls[k].0].op.operands().to_vec();
        let values: Vec<Value> = next_arguments.iter().map(|&a| roller.operand(a, &mut block)).collect();
        block
            .statements
            .extend(arguments.iter().zip(values).map(|(&to, value)| Statement::Assign(to, value)));
        roller.pass_on(k, segment, &mut block);
        body.push(Statement::If { condition, body: block.statements });
    }

    // Every round keeps its results for the last segment, so they need no register during a call.
    let last_call = calls[calls.len() - 1];
    let mut ending = Vec::new();
    for &value in &segments[calls.len()] {
        match roller.kernel.values[value.0] {
            Definition { op: Op::Result(of, k), ty, .. } if of == last_call => {
                let result = roller.define(Op::Result(call, k), ty, &mut body);
                let home = roller.declare_blank("result", ty);
                body.push(Statement::Assign(home, result));
                roller.homes.insert(value, home);
            }
            _ => ending.push(Statement::Let(value)),
        }
    }
    let one = roller.constant(Type::Int, 1.0);
    let next_stage = roller.define(Op::Apply(Operator::Add, smallvec![stage, one]), Type::Int, &mut body);
    body.push(Statement::Assign(counter, next_stage));

    let mut statements = roller.preamble;
    statements.push(Statement::Loop { limit: Limit::Fixed(calls.len() as u32), going: None, body });
    // What follows the loop keeps its values, which now come from the variables.
    for &value in run.iter().filter(|value| roller.last_uses.get(value) == Some(&calls.len())) {
        if let Some(&home) = roller.homes.get(&value) {
            roller.kernel.values[value.0].op = Op::Read(home);
            statements.push(Statement::Let(value));
        }
    }
    statements.extend(ending);
    Some(statements)
}

/// The function whose calls come to the most operations, and those calls.
fn repeated_calls(kernel: &Kernel, run: &[Value]) -> Option<(FunctionId, Vec<Value>)> {
    let mut calls = vec![Vec::new(); kernel.functions.len()];
    for &value in run {
        if let Op::Call(function, _) = kernel.values[value.0].op {
            calls[function.0].push(value);
        }
    }
    let repeated = calls.into_iter().enumerate().filter(|(_, calls)| calls.len() > 1);
    repeated
        .map(|(k, calls)| (k, kernel.size(&kernel.functions[k].body), calls))
        .filter(|(_, size, calls)| *size >= MIN_FUNCTION_SIZE && size * calls.len() > MAX_INLINED)
        .max_by_key(|(_, size, calls)| size * calls.len())
        .map(|(k, _, calls)| (FunctionId(k), calls))
}

/// The values before the first call, between calls, and after the last. A run assigns nothing, so all
/// its reads can come first. A result goes in the segment where its call's value is known.
fn segments(kernel: &Kernel, run: &[Value], calls: &[Value]) -> Vec<Vec<Value>> {
    let mut segments = vec![Vec::new(); calls.len() + 1];
    let mut segment_of = FxHashMap::<Value, usize>::default();
    let mut current = 0;
    for &value in run {
        if calls.get(current) == Some(&value) {
            current += 1;
            segment_of.insert(value, current);
            continue;
        }
        let segment = match kernel.values[value.0].op {
            Op::Read(_) => 0,
            Op::Result(call, _) => segment_of.get(&call).copied().unwrap_or(0),
            _ => current,
        };
        segment_of.insert(value, segment);
        segments[segment].push(value);
    }
    segments
}

/// The last segment that uses each value. A call's arguments belong to the segment before it.
fn last_uses(
    kernel: &Kernel,
    segments: &[Vec<Value>],
    calls: &[Value],
    needed_later: &FxHashSet<Value>,
) -> FxHashMap<Value, usize> {
    let mut last_uses = FxHashMap::default();
    for (k, segment) in segments.iter().enumerate() {
        for value in segment.iter().chain(calls.get(k)) {
            last_uses.extend(kernel.values[value.0].op.operands().iter().map(|&operand| (operand, k)));
        }
    }
    last_uses.extend(needed_later.iter().map(|&value| (value, calls.len())));
    last_uses
}

/// One segment, as it is rebuilt inside the loop.
struct Block {
    statements: Vec<Statement>,
    /// What stands for the run's values here.
    copies: FxHashMap<Value, Value>,
}

struct Roller<'k> {
    kernel: &'k mut Kernel,
    last_uses: FxHashMap<Value, usize>,
    /// The first segment, and the declarations.
    preamble: Vec<Statement>,
    /// The variable that takes each value to later segments.
    homes: FxHashMap<Value, VariableId>,
    /// Those variables, each with the last segment that needs what it holds.
    occupants: Vec<(VariableId, usize)>,
}

impl Roller<'_> {
    fn constant(&mut self, ty: Type, value: f64) -> Value {
        self.kernel.values.push(Definition { op: Op::Constant(value.to_bits()), ty, name: None });
        Value(self.kernel.values.len() - 1)
    }

    fn define(&mut self, op: Op, ty: Type, statements: &mut Vec<Statement>) -> Value {
        let value = Value(self.kernel.values.len());
        self.kernel.values.push(Definition { op, ty, name: None });
        statements.push(Statement::Let(value));
        value
    }

    fn declare(&mut self, name: &str, initial: Value) -> VariableId {
        let variable = VariableId(self.kernel.variables.len());
        let ty = self.kernel.values[initial.0].ty;
        self.kernel.variables.push(Variable { name: name.to_owned(), ty, storage: Storage::Local });
        self.preamble.push(Statement::Declare(variable, initial));
        variable
    }

    fn declare_blank(&mut self, name: &str, ty: Type) -> VariableId {
        let zero = self.constant(ty, 0.0);
        self.declare(name, zero)
    }

    fn read(&mut self, variable: VariableId, statements: &mut Vec<Statement>) -> Value {
        self.define(Op::Read(variable), self.kernel.variables[variable.0].ty, statements)
    }

    /// What stands for `value` in the block: a copy, a read, or the value itself if it precedes the loop.
    fn operand(&mut self, value: Value, block: &mut Block) -> Value {
        if let Some(&copy) = block.copies.get(&value) {
            return copy;
        }
        let Some(&home) = self.homes.get(&value) else { return value };
        let read = self.read(home, &mut block.statements);
        block.copies.insert(value, read);
        read
    }

    fn copy(&mut self, value: Value, block: &mut Block) {
        let Definition { mut op, ty, .. } = self.kernel.values[value.0].clone();
        for operand in op.operands_mut() {
            *operand = self.operand(*operand, block);
        }
        let copy = self.define(op, ty, &mut block.statements);
        block.copies.insert(value, copy);
    }

    /// Assigns the values of segment `k` that later ones need. A variable holds a register all through
    /// the loop, so each is used again as soon as it is free.
    fn pass_on(&mut self, k: usize, segment: &[Value], block: &mut Block) {
        for &value in segment {
            let Some(&last_use) = self.last_uses.get(&value).filter(|&&last_use| last_use > k) else {
                continue;
            };
            let ty = self.kernel.values[value.0].ty;
            let is_free = |&(variable, until): &(VariableId, usize)| {
                until <= k && self.kernel.variables[variable.0].ty == ty
            };
            let slot = self.occupants.iter().position(is_free).unwrap_or_else(|| {
                let variable = self.declare_blank("kept", ty);
                self.occupants.push((variable, 0));
                self.occupants.len() - 1
            });
            self.occupants[slot].1 = last_use;
            self.homes.insert(value, self.occupants[slot].0);
            block.statements.push(Statement::Assign(self.occupants[slot].0, block.copies[&value]));
        }
    }
}
