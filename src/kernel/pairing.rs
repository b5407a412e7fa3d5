//! Computes two sines at a time, with their operations interleaved.
//!
//! A sine is one long chain in which each operation waits for the last, and drivers mostly keep
//! the order that they are given. Two chains side by side fill each other's waits.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Function, FunctionId, Kernel, Op, Statement, Value};

/// Joins calls of the kernel's `sin_cos` in these functions, two by two. No result changes.
pub fn pair_sines(kernel: &mut Kernel, functions: &[FunctionId]) {
    let Some(sin_cos) = kernel.sin_cos else { return };
    let pair_function = FunctionId(kernel.functions.len());
    let mut is_used = false;
    for function in functions {
        for (first, second) in pairs(kernel, &kernel.functions[function.0], sin_cos) {
            let angles = [first, second].map(|call| kernel.values[call.0].op.operands()[0]);
            kernel.values[first.0].op = Op::Call(pair_function, angles[..].into());
            let body = &mut kernel.functions[function.0].body;
            body.retain(|statement| !matches!(statement, Statement::Let(value) if *value == second));
            for definition in &mut kernel.values {
                if let Op::Result(call, k) = definition.op
                    && call == second
                {
                    definition.op = Op::Result(first, k + 2);
                }
            }
            is_used = true;
        }
    }
    if is_used {
        let interleaved = interleave(kernel, sin_cos);
        kernel.functions.push(interleaved);
    }
}

/// Successive calls where the second's angle is a parameter, or is already known at the first.
fn pairs(kernel: &Kernel, function: &Function, sin_cos: FunctionId) -> Vec<(Value, Value)> {
    let mut pairs = Vec::new();
    let mut unpaired = None;
    let mut defined_since = FxHashSet::default();
    for statement in &function.body {
        let Statement::Let(value) = *statement else { continue };
        if let Op::Call(callee, arguments) = &kernel.values[value.0].op
            && *callee == sin_cos
        {
            match unpaired.take() {
                Some(first) if !defined_since.contains(&arguments[0]) => pairs.push((first, value)),
                _ => unpaired = Some(value),
            }
            defined_since.clear();
        }
        defined_since.insert(value);
    }
    pairs
}

fn interleave(kernel: &mut Kernel, sin_cos: FunctionId) -> Function {
    let first = copy(kernel, sin_cos);
    let second = copy(kernel, sin_cos);
    Function {
        name: "sin_cos_pair".to_owned(),
        purpose: "`sin_cos` of two angles, interleaved so that each fills the other's waits.",
        parameters: [first.parameters, second.parameters].concat(),
        body: first.body.into_iter().zip(second.body).flat_map(|(a, b)| [a, b]).collect(),
        results: [first.results, second.results].concat(),
    }
}

/// A function of nothing but arithmetic again, with values of its own.
fn copy(kernel: &mut Kernel, function: FunctionId) -> Function {
    let mut function = kernel.functions[function.0].clone();
    let mut copies = FxHashMap::<Value, Value>::default();
    let lets = function.body.iter_mut().map(|statement| match statement {
        Statement::Let(value) => value,
        _ => unreachable!("a sine has no other statements"),
    });
    for value in function.parameters.iter_mut().chain(lets) {
        let mut definition = kernel.values[value.0].clone();
        for operand in definition.op.operands_mut() {
            *operand = copies.get(operand).copied().unwrap_or(*operand);
        }
        copies.insert(*value, Value(kernel.values.len()));
        *value = copies[value];
        kernel.values.push(definition);
    }
    for (_, value) in &mut function.results {
        *value = copies[value];
    }
    function
}
