//! Orders a run's operations so that each is some way after those that it waits for.

use std::collections::VecDeque;

use super::operation::{Binary, Operation, Unary};

/// How far an operation may move up. Further would keep too many values alive.
const WINDOW: usize = 48;
/// With fewer registers for each way, moving anything costs more in spills than it saves.
const MIN_REGISTERS: usize = 16;

/// In cycles, roughly, on recent processors.
fn latency(operation: &Operation) -> usize {
    match operation {
        Operation::Gather(_) => 20,
        Operation::Binary(Binary::Div, _) | Operation::Unary(Unary::Sqrt, _) => 14,
        Operation::Binary(Binary::And | Binary::Or | Binary::Xor, _)
        | Operation::Unary(Unary::Copy | Unary::Neg | Unary::Abs | Unary::Not, _) => 1,
        Operation::MulAdd(..) | Operation::Unary(..) | Operation::Binary(..) => 4,
        _ => 1,
    }
}

/// These stay behind all that was before them: a store overwrites what that may read, and a test comes last.
fn has_effect(operation: &Operation) -> bool {
    matches!(operation, Operation::Store(..) | Operation::Test(_))
}

fn needed(operations: &[Operation]) -> Vec<usize> {
    let mut is_needed: Vec<bool> = operations.iter().map(has_effect).collect();
    for (k, operation) in operations.iter().enumerate().rev() {
        if is_needed[k] {
            for &operand in operation.operands().iter() {
                is_needed[operand] = true;
            }
        }
    }
    (0..operations.len()).filter(|&k| is_needed[k]).collect()
}

/// The operations that something needs. Of the next few, the one that can start soonest goes first.
pub fn order(operations: &[Operation], registers: usize) -> Vec<usize> {
    if registers < MIN_REGISTERS {
        return needed(operations);
    }
    let operands: Vec<_> = operations.iter().map(|operation| operation.operands()).collect();
    let (mut order, waiting): (Vec<usize>, Vec<usize>) =
        needed(operations).into_iter().partition(|&k| operands[k].is_empty());
    let mut arrival: Vec<Option<usize>> = operands.iter().map(|of| of.is_empty().then_some(0)).collect();
    let mut waiting = VecDeque::from(waiting);
    let mut now = 0;
    while !waiting.is_empty() {
        let mut soonest: Option<(usize, usize)> = None;
        for (place, &k) in waiting.iter().take(WINDOW).enumerate() {
            let start =
                operands[k].iter().try_fold(now, |start, &operand| Some(arrival[operand]?.max(start)));
            let Some(start) = start.filter(|_| place == 0 || !has_effect(&operations[k])) else { continue };
            if soonest.is_none_or(|(best, _)| start < best) {
                soonest = Some((start, place));
            }
            if start == now {
                break;
            }
        }
        let (start, place) = soonest.expect("the first has its operands");
        let k = waiting.remove(place).expect("it is waiting");
        arrival[k] = Some(start + latency(&operations[k]));
        now = start + 1;
        order.push(k);
    }
    order
}
