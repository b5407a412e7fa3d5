//! Gives a run's operations the vector registers, and encodes them.
//!
//! When registers run out, the value that is needed last leaves (Belady's rule). Each operation is
//! done for several vectors in turn, so that one's latency is hidden by the others.

use smallvec::SmallVec;

use super::assembler::{Addend, Assembler, Operand};
use super::extension::Extension;
use super::frame::Frame;
use super::operation::Operation;
use super::schedule;
use crate::backend::cpu::tape::Signs;

/// Dropping what memory holds anyway costs no store, so it may be needed this many operations sooner.
const STORE_COST: usize = 24;

#[derive(Clone, Default)]
struct Value {
    register: Option<usize>,
    /// The vector of the frame that holds it, if one does, and whether that is only borrowed.
    home: Option<(usize, bool)>,
    /// When it is needed, soonest last.
    uses: SmallVec<[usize; 2]>,
}

struct Allocator<'a> {
    out: &'a mut dyn Assembler,
    frame: &'a mut Frame,
    extension: Extension,
    values: Vec<Value>,
    holders: Vec<Option<usize>>,
    /// The registers that the instruction in hand reads.
    pinned: u32,
    /// The mask of each way, which the branch after the run tests.
    tested: Vec<usize>,
}

/// The chosen operations, once for each way, on values that are numbered by way too.
fn interleaved(operations: &[Operation], order: Vec<usize>, ways: usize) -> Vec<(usize, Operation)> {
    let number = |k: usize, way: usize| {
        k * ways + if matches!(operations[k], Operation::Constant(_)) { 0 } else { way }
    };
    let copy = |(k, way): (usize, usize)| {
        let mut operation = operations[k];
        for operand in operation.operands_mut().iter_mut() {
            *operand = number(*operand, way);
        }
        (k * ways + way, operation)
    };
    order.into_iter().flat_map(|k| (0..ways).map(move |way| (k, way))).map(copy).collect()
}

/// Returns the registers that hold the tested mask, one for each way, if the run has a test.
pub fn encode(
    out: &mut dyn Assembler,
    frame: &mut Frame,
    extension: Extension,
    operations: &[Operation],
) -> Vec<usize> {
    let ways = frame.ways;
    let steps = interleaved(operations, schedule::order(operations, extension.registers() / ways), ways);
    let mut values = vec![Value::default(); operations.len() * ways];
    for (now, (_, operation)) in steps.iter().enumerate().rev() {
        for &operand in operation.operands().iter() {
            values[operand].uses.push(now);
        }
    }
    let holders = vec![None; extension.registers()];
    let mut allocator = Allocator { out, frame, extension, values, holders, pinned: 0, tested: Vec::new() };
    for (result, operation) in steps {
        allocator.pinned = 0;
        for &operand in operation.operands().iter() {
            allocator.pin(operand);
        }
        for &operand in operation.operands().iter() {
            allocator.keep_if_reused(operand);
        }
        allocator.encode(result, operation);
    }
    let masks = std::mem::take(&mut allocator.tested);
    for &mask in &masks {
        allocator.pin(mask);
    }
    let registers = masks.iter().map(|&mask| allocator.in_register(mask)).collect();
    allocator.finish(&masks);
    registers
}

impl Allocator<'_> {
    fn pin(&mut self, value: usize) {
        self.pinned |= self.values[value].register.map_or(0, |register| 1 << register);
    }

    /// The register that can best be spared, and when its value is next needed.
    fn least_wanted(&self) -> (usize, usize) {
        let wait = |register: usize| {
            let Some(value) = self.holders[register].map(|value| &self.values[value]) else {
                return usize::MAX;
            };
            value
                .uses
                .last()
                .map_or(usize::MAX, |next| next + if value.home.is_some() { STORE_COST } else { 0 })
        };
        (0..self.holders.len())
            .rev()
            .filter(|r| self.pinned >> r & 1 == 0)
            .map(|register| (register, wait(register)))
            .max_by_key(|&(_, wait)| wait)
            .expect("few are pinned")
    }

    /// Loads an operand that is needed again sooner than a value that it can displace without a store.
    /// Otherwise nearly every instruction would load a constant.
    fn keep_if_reused(&mut self, value: usize) {
        let Value { register: None, ref uses, .. } = self.values[value] else { return };
        let Some(&again) = uses.iter().rev().nth(1) else { return };
        let (register, wait) = self.least_wanted();
        if again + STORE_COST < wait
            && self.holders[register].is_none_or(|held| self.values[held].home.is_some())
        {
            self.in_register(value);
        }
    }

    fn vacant(&mut self) -> usize {
        let (register, _) = self.least_wanted();
        if let Some(value) = self.holders[register].take().map(|value| &mut self.values[value]) {
            if value.home.is_none() {
                let spare = self.frame.borrow_vector();
                self.out.store(spare, register);
                value.home = Some((spare, true));
            }
            value.register = None;
        }
        self.pinned |= 1 << register;
        register
    }

    fn anywhere(&self, value: usize) -> Operand {
        let Value { register, home, .. } = self.values[value];
        register.map_or_else(|| Operand::Vector(home.expect("a value is somewhere").0), Operand::Register)
    }

    fn assign(&mut self, value: usize, register: usize) {
        (self.holders[register], self.values[value].register) = (Some(value), Some(register));
    }

    fn in_register(&mut self, value: usize) -> usize {
        self.values[value].register.unwrap_or_else(|| {
            let register = self.vacant();
            self.out.copy(register, self.anywhere(value));
            self.assign(value, register);
            register
        })
    }

    /// An instruction's last operand, which stays in memory if the instruction can read it there.
    fn last_operand(&mut self, value: usize) -> Operand {
        if self.extension.has_memory_operands() {
            self.anywhere(value)
        } else {
            Operand::Register(self.in_register(value))
        }
    }

    /// Counts a use of each operand, and frees what is no longer needed.
    fn finish(&mut self, operands: &[usize]) {
        for &operand in operands {
            let value = &mut self.values[operand];
            value.uses.pop();
            if value.uses.is_empty() {
                value.register.take().inspect(|&register| self.holders[register] = None);
                if let Some((vector, true)) = value.home.take() {
                    self.frame.return_vector(vector);
                }
            }
        }
    }

    /// A register for the result, which may be one that an operand leaves.
    fn result(&mut self, result: usize, operands: &[usize]) -> usize {
        let is_last = |operand: usize| {
            self.values[operand].uses.len() == operands.iter().filter(|&&other| other == operand).count()
        };
        let left =
            operands.iter().find_map(|&operand| self.values[operand].register.filter(|_| is_last(operand)));
        // Before the operands are freed, or a spill could overwrite one that is in memory.
        let register = left.unwrap_or_else(|| self.vacant());
        self.finish(operands);
        self.assign(result, register);
        register
    }

    fn encode(&mut self, result: usize, operation: Operation) {
        let way = result % self.frame.ways;
        let operands = &operation.operands();
        match operation {
            Operation::Given(register) => {
                self.values[result].home = Some((self.frame.register(register, way), false))
            }
            Operation::Constant(bits) => self.values[result].home = Some((self.frame.constant(bits), false)),
            Operation::Unary(operation, a) => {
                let a = self.last_operand(a);
                let to = self.result(result, operands);
                self.out.unary(operation, to, a);
            }
            Operation::Shift(direction, a, count) => {
                let a = self.in_register(a);
                let to = self.result(result, operands);
                self.out.shift(direction, to, a, count);
            }
            Operation::Binary(operation, [a, b]) => {
                let (a, b) =
                    if operation.commutes() && self.values[a].register.is_none() { (b, a) } else { (a, b) };
                let a = self.in_register(a);
                let b = self.last_operand(b);
                let to = self.result(result, operands);
                self.out.binary(operation, to, a, b);
            }
            Operation::MulAdd(signs, operands) => self.multiply_add(result, signs, operands),
            Operation::Blend([mask, then, otherwise]) => {
                let mask = self.in_register(mask);
                let otherwise = self.in_register(otherwise);
                let then = self.last_operand(then);
                let to = self.result(result, operands);
                self.out.blend(to, mask, then, otherwise);
            }
            Operation::Gather(positions) => {
                let positions = self.in_register(positions);
                let spare = self.vacant();
                let to = self.vacant();
                self.out.gather(to, positions, spare);
                self.finish(operands);
                self.assign(result, to);
            }
            Operation::Store(value, register) => {
                let from = self.in_register(value);
                let vector = self.frame.register(register, way);
                self.out.store(vector, from);
                self.values[value].home.get_or_insert((vector, false));
                self.finish(operands);
            }
            // This use is counted at the end of the run, so the mask lives until then.
            Operation::Test(mask) => self.tested.push(mask),
        }
    }

    /// The instruction overwrites one of its operands: one that is no longer needed, or else a copy.
    fn multiply_add(&mut self, result: usize, signs: Signs, operands: [usize; 3]) {
        const ADDEND: usize = 2;
        let is_last = |k: usize| {
            self.values[operands[k]].uses.len()
                == operands.iter().filter(|&&other| other == operands[k]).count()
        };
        let is_held = |k: usize| self.values[operands[k]].register.is_some();
        let candidates: &[usize] =
            if self.extension.has_all_multiply_adds() { &[ADDEND, 0, 1] } else { &[ADDEND] };
        let spent = candidates.iter().copied().find(|&k| is_held(k) && is_last(k));
        let first = spent.or(candidates.iter().copied().find(|&k| !is_held(k))).unwrap_or(ADDEND);
        let others = [(first + 1) % 3, (first + 2) % 3];
        let [second, third] = if is_held(others[0]) { others } else { [others[1], others[0]] };
        let addend = match (first, second) {
            (ADDEND, _) => Addend::First,
            (_, ADDEND) => Addend::Second,
            _ => Addend::Third,
        };
        let second = self.in_register(operands[second]);
        let to = spent.and_then(|k| self.values[operands[k]].register).unwrap_or_else(|| {
            let copy = self.vacant();
            self.out.copy(copy, self.anywhere(operands[first]));
            copy
        });
        let third = self.last_operand(operands[third]);
        self.out.multiply_add(signs, addend, to, second, third);
        self.finish(&operands);
        self.assign(result, to);
    }
}
