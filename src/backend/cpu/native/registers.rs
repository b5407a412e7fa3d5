//! Gives a run's operations the vector registers, and encodes them.
//!
//! When registers run out, the value that is needed last leaves (Belady's rule). Each operation is
//! done for several vectors in turn, so that one's latency is hidden by the others.

use iced_x86::Code::*;
use iced_x86::Register;

use super::assembler::{Assembler, Operand};
use super::schedule;
use super::select::Operation;

/// The forms 132, 213 and 231, in f32 and in f64, for each pair of signs.
const FUSED: [[[iced_x86::Code; 3]; 2]; 4] = [
    [
        [VEX_Vfmadd132ps_ymm_ymm_ymmm256, VEX_Vfmadd213ps_ymm_ymm_ymmm256, VEX_Vfmadd231ps_ymm_ymm_ymmm256],
        [VEX_Vfmadd132pd_ymm_ymm_ymmm256, VEX_Vfmadd213pd_ymm_ymm_ymmm256, VEX_Vfmadd231pd_ymm_ymm_ymmm256],
    ],
    [
        [VEX_Vfmsub132ps_ymm_ymm_ymmm256, VEX_Vfmsub213ps_ymm_ymm_ymmm256, VEX_Vfmsub231ps_ymm_ymm_ymmm256],
        [VEX_Vfmsub132pd_ymm_ymm_ymmm256, VEX_Vfmsub213pd_ymm_ymm_ymmm256, VEX_Vfmsub231pd_ymm_ymm_ymmm256],
    ],
    [
        [
            VEX_Vfnmadd132ps_ymm_ymm_ymmm256,
            VEX_Vfnmadd213ps_ymm_ymm_ymmm256,
            VEX_Vfnmadd231ps_ymm_ymm_ymmm256,
        ],
        [
            VEX_Vfnmadd132pd_ymm_ymm_ymmm256,
            VEX_Vfnmadd213pd_ymm_ymm_ymmm256,
            VEX_Vfnmadd231pd_ymm_ymm_ymmm256,
        ],
    ],
    [
        [
            VEX_Vfnmsub132ps_ymm_ymm_ymmm256,
            VEX_Vfnmsub213ps_ymm_ymm_ymmm256,
            VEX_Vfnmsub231ps_ymm_ymm_ymmm256,
        ],
        [
            VEX_Vfnmsub132pd_ymm_ymm_ymmm256,
            VEX_Vfnmsub213pd_ymm_ymm_ymmm256,
            VEX_Vfnmsub231pd_ymm_ymm_ymmm256,
        ],
    ],
];

/// Dropping what memory holds anyway costs no store, so it may be needed this many operations sooner.
const STORE_COST: usize = 24;

#[derive(Clone, Default)]
struct Value {
    register: Option<usize>,
    /// The vector of the frame that holds it, if one does, and whether that is only borrowed.
    home: Option<(usize, bool)>,
    /// When it is needed, soonest last.
    uses: Vec<usize>,
}

struct Allocator<'a> {
    out: &'a mut Assembler,
    values: Vec<Value>,
    holders: Vec<Option<usize>>,
    /// The registers that the instruction in hand reads.
    pinned: u32,
}

/// The chosen operations, once for each way, on values that are numbered by way too.
fn interleaved(operations: &[Operation], order: Vec<usize>, ways: usize) -> Vec<(usize, Operation)> {
    let number = |k: usize, way: usize| {
        k * ways + if matches!(operations[k], Operation::Constant(_)) { 0 } else { way }
    };
    let copy = |(k, way): (usize, usize)| {
        let mut operation = operations[k];
        operation.operands_mut().iter_mut().for_each(|operand| *operand = number(*operand, way));
        (k * ways + way, operation)
    };
    order.into_iter().flat_map(|k| (0..ways).map(move |way| (k, way))).map(copy).collect()
}

pub fn encode(out: &mut Assembler, operations: &[Operation]) {
    let order = schedule::order(operations, out.extension.registers() / out.ways);
    let (ways, steps) = (out.ways, interleaved(operations, order, out.ways));
    let mut values = vec![Value::default(); operations.len() * ways];
    for (now, (_, operation)) in steps.iter().enumerate().rev() {
        operation.operands().iter().for_each(|&operand| values[operand].uses.push(now));
    }
    let mut allocator = Allocator { holders: vec![None; out.extension.registers()], out, values, pinned: 0 };
    for (result, operation) in steps {
        allocator.pinned = 0;
        operation.operands().iter().for_each(|&operand| allocator.pin(operand));
        operation.operands().iter().for_each(|&operand| allocator.keep_if_reused(operand));
        allocator.encode(result, operation);
    }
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
                let spare = self.out.borrow_vector();
                self.out.store(spare, self.out.register(register));
                value.home = Some((spare, true));
            }
            value.register = None;
        }
        self.pinned |= 1 << register;
        register
    }

    fn anywhere(&self, value: usize) -> Operand {
        let Value { register, home, .. } = self.values[value];
        register.map_or_else(
            || Operand::Vector(home.expect("a value is somewhere").0),
            |r| Operand::Register(self.out.register(r)),
        )
    }

    fn assign(&mut self, value: usize, register: usize) {
        (self.holders[register], self.values[value].register) = (Some(value), Some(register));
    }

    fn in_register(&mut self, value: usize) -> Register {
        let register = self.values[value].register.unwrap_or_else(|| {
            let register = self.vacant();
            self.out.vector(
                VEX_Vmovaps_ymm_ymmm256,
                &[self.out.register(register)],
                self.anywhere(value),
                None,
            );
            self.assign(value, register);
            register
        });
        self.out.register(register)
    }

    /// Counts a use of each operand, and frees what is no longer needed.
    fn finish(&mut self, operands: &[usize]) {
        for &operand in operands {
            let value = &mut self.values[operand];
            value.uses.pop();
            if value.uses.is_empty() {
                value.register.take().inspect(|&register| self.holders[register] = None);
                if let Some((vector, true)) = value.home.take() {
                    self.out.return_vector(vector);
                }
            }
        }
    }

    /// A register for the result, which may be one that an operand leaves.
    fn result(&mut self, result: usize, operands: &[usize]) -> Register {
        let is_last = |operand: usize| {
            self.values[operand].uses.len() == operands.iter().filter(|&&other| other == operand).count()
        };
        let left =
            operands.iter().find_map(|&operand| self.values[operand].register.filter(|_| is_last(operand)));
        // Before the operands are freed, or a spill could overwrite one that is in memory.
        let register = left.unwrap_or_else(|| self.vacant());
        self.finish(operands);
        self.assign(result, register);
        self.out.register(register)
    }

    fn encode(&mut self, result: usize, operation: Operation) {
        let (way, operands) = (result % self.out.ways, &operation.operands());
        match operation {
            Operation::Given(register) => {
                self.values[result].home = Some((register * self.out.ways + way, false))
            }
            Operation::Constant(bits) => self.values[result].home = Some((self.out.constant(bits), false)),
            Operation::Unary(code, a, immediate) => {
                let (a, to) = (self.anywhere(a), self.result(result, operands));
                self.out.vector(code, &[to], a, immediate);
            }
            Operation::Shift(code, a, count) => {
                let (a, to) = (self.in_register(a), self.result(result, operands));
                self.out.vector(code, &[to], Operand::Register(a), Some(count));
            }
            Operation::Binary { code, operands: [a, b], commutes, immediate } => {
                let (a, b) = if commutes && self.values[a].register.is_none() { (b, a) } else { (a, b) };
                let (a, b, to) = (self.in_register(a), self.anywhere(b), self.result(result, operands));
                self.out.vector(code, &[to, a], b, immediate);
            }
            Operation::MulAdd([negates_product, negates_addend], operands) => {
                let signs = 2 * usize::from(negates_product) + usize::from(negates_addend);
                self.multiply_add(result, FUSED[signs][usize::from(self.out.is_f64)], operands);
            }
            Operation::Blend([mask, then, otherwise]) => {
                let (mask, otherwise, then) =
                    (self.in_register(mask), self.in_register(otherwise), self.anywhere(then));
                let to = self.result(result, operands);
                self.out.blend([to, otherwise], then, mask);
            }
            Operation::Gather(positions) => {
                let (positions, spare, to) = (self.in_register(positions), self.vacant(), self.vacant());
                self.out.gather(self.out.register(to), positions, self.out.register(spare));
                self.finish(operands);
                self.assign(result, to);
            }
            Operation::Store(value, register) => {
                let (from, vector) = (self.in_register(value), register * self.out.ways + way);
                self.out.store(vector, from);
                self.values[value].home.get_or_insert((vector, false));
                self.finish(operands);
            }
            Operation::Test(mask) => {
                let mask = self.in_register(mask);
                self.out.test(mask, way == 0);
                self.finish(operands);
            }
        }
    }

    /// The instruction overwrites one of its operands: one that is no longer needed, or else a copy.
    fn multiply_add(
        &mut self,
        result: usize,
        [form_132, form_213, form_231]: [iced_x86::Code; 3],
        operands: [usize; 3],
    ) {
        let is_last = |k: usize| {
            self.values[operands[k]].uses.len()
                == operands.iter().filter(|&&other| other == operands[k]).count()
        };
        let is_held = |k: usize| self.values[operands[k]].register.is_some();
        let spent = [2, 0, 1].into_iter().find(|&k| is_held(k) && is_last(k));
        let target = spent.or([2, 0, 1].into_iter().find(|&k| !is_held(k))).unwrap_or(2);
        let others = [(target + 1) % 3, (target + 2) % 3];
        let [second, third] = if is_held(others[0]) { others } else { [others[1], others[0]] };
        let held = self.in_register(operands[second]);
        let to = spent.and_then(|k| self.values[operands[k]].register).unwrap_or_else(|| {
            let copy = self.vacant();
            self.out.vector(
                VEX_Vmovaps_ymm_ymmm256,
                &[self.out.register(copy)],
                self.anywhere(operands[target]),
                None,
            );
            copy
        });
        let code = if target == 2 {
            form_231
        } else if third == 2 {
            form_213
        } else {
            form_132
        };
        self.out.vector(code, &[self.out.register(to), held], self.anywhere(operands[third]), None);
        self.finish(&operands);
        self.assign(result, to);
    }
}
