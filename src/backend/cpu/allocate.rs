//! Gives each value a register, reusing them soon, so that a block of lanes stays in the cache.

use smallvec::SmallVec;

use super::tape::{Action, Flat, Instruction, Tape};
use crate::kernel::{Kernel, Lifetimes, Operator, Type};

fn lifetimes(flat: &Flat) -> Lifetimes {
    let mut lifetimes = Lifetimes::default();
    let mut is_loop = Vec::new();
    for step in &flat.steps {
        for &value in &step.operands {
            lifetimes.uses(value);
        }
        for &value in &step.results {
            lifetimes.define(value);
        }
        match step.action {
            Action::Assign(variable) => lifetimes.assigns(variable),
            Action::If => is_loop.push(false),
            Action::Loop(_) => {
                is_loop.push(true);
                lifetimes.enter_loop();
            }
            Action::End if is_loop.pop() == Some(true) => lifetimes.leave_loop(),
            _ => {}
        }
        lifetimes.advance();
    }
    lifetimes
}

pub fn allocate(kernel: &Kernel, flat: Flat) -> Tape {
    let lifetimes = lifetimes(&flat);
    let mask = kernel.variables.len();
    let mut register: Vec<usize> = (0..flat.values).collect();
    let mut registers = mask + 1;
    let mut constants = flat.constants.clone();
    for (value, ..) in &mut constants {
        register[*value] = registers;
        *value = registers;
        registers += 1;
    }
    let mut free = Vec::new();
    let mut expiring = vec![SmallVec::<[usize; 2]>::new(); flat.steps.len()];
    let mut instructions = Vec::<Instruction>::new();
    let mut open = Vec::new();
    let ends_run = |&k: &usize| {
        matches!(flat.steps[k].action, Action::If | Action::Loop(_) | Action::End | Action::Record)
    };
    let run_ends: Vec<usize> = (0..flat.steps.len()).filter(ends_run).collect();
    for (now, step) in flat.steps.iter().enumerate() {
        // Operands are read before results are written, lane by lane, so they may share.
        free.extend(expiring[now].drain(..));
        if let Action::Read(variable) = step.action
            && lifetimes.is_stable(step.results[0], variable)
        {
            register[step.results[0]] = variable.0;
            continue;
        }
        let mut unused = SmallVec::new();
        for &value in &step.results {
            register[value] = free.pop().unwrap_or_else(|| {
                registers += 1;
                registers - 1
            });
            lifetimes.last_use(value).map_or(&mut unused, |last| &mut expiring[last]).push(register[value]);
        }
        free.extend(unused);
        let at = |values: &[usize], k: usize| values.get(k).map_or(0, |&value| register[value] as u32);
        let run_end = run_ends.get(run_ends.partition_point(|&end| end < now));
        let outlives =
            |value: &usize| lifetimes.last_use(*value).zip(run_end).is_some_and(|(last, &end)| last >= end);
        let mut instruction = Instruction {
            // With no result, it assigns a variable.
            outlives_run: std::array::from_fn(|k| step.results.get(k).is_none_or(outlives)),
            action: step.action,
            results: std::array::from_fn(|k| at(&step.results, k)),
            operands: std::array::from_fn(|k| at(&step.operands, k)),
            end: 0,
        };
        match step.action {
            Action::Read(variable) => {
                instruction.action = Action::Copy;
                instruction.operands[0] = variable.0 as u32;
            }
            Action::Assign(variable) => {
                let [value, mask, ..] = instruction.operands;
                let variable = variable.0 as u32;
                instruction.results[0] = variable;
                (instruction.action, instruction.operands) = match step.operands.len() {
                    1 => (Action::Copy, [value, 0, 0, 0]),
                    _ => (Action::Apply(Operator::Select, Type::Bool), [mask, value, variable, 0]),
                };
            }
            Action::If | Action::Loop(_) => open.push(instructions.len()),
            Action::End => {
                let end = instructions.len() as u32;
                instructions[open.pop().expect("blocks are balanced")].end = end;
            }
            _ => {}
        }
        instructions.push(instruction);
    }
    let dispatch_steps = kernel.dispatch_steps.map(|variable| variable.0);
    Tape { instructions, constants, mask, dispatch_steps, registers, data: kernel.data.clone() }
}
