//! Encodes x86-64 with AVX2 or AVX-512, in the System V convention.

mod opcodes;
mod wide;

use iced_x86::Code::{self, *};
use iced_x86::{Encoder, IcedError, Instruction, MemoryOperand, Mnemonic, Register};

use super::assembler::{Addend, Assembler, Jump, Operand};
use super::extension::Extension;
use super::operation::{Binary, Direction, Unary};
use crate::backend::cpu::tape::Signs;
use crate::kernel::Limit;
use crate::precision::Precision;
use opcodes::Opcode;
use wide::widened;

/// These keep the function's four arguments, since a call preserves them.
const FRAME: Register = Register::RBX;
const STEPS: Register = Register::R12;
const CONTEXT: Register = Register::R13;
const DATA: Register = Register::R14;
/// An odd number of pushes aligns the stack for calls.
const SAVED: [Register; 5] = [FRAME, STEPS, CONTEXT, DATA, Register::R15];

pub struct X86 {
    extension: Extension,
    is_f64: bool,
    code: Vec<u8>,
    encoder: Encoder,
}

impl X86 {
    pub fn new(extension: Extension, precision: Precision) -> Self {
        Self { extension, is_f64: precision == Precision::F64, code: Vec::new(), encoder: Encoder::new(64) }
    }

    fn push(&mut self, instruction: Result<Instruction, IcedError>) {
        self.encoder.set_buffer(std::mem::take(&mut self.code));
        instruction
            .and_then(|instruction| self.encoder.encode(&instruction, 0))
            .expect("the operands suit the instruction");
        self.code = self.encoder.take_buffer();
    }

    /// A jump's position is where it ends.
    fn jump(&mut self, code: Code) -> Jump {
        self.push(Instruction::with_branch(code, 0));
        Jump(self.code.len())
    }

    fn aim(&mut self, Jump(end): Jump, target: usize) {
        self.code[end - 4..end].copy_from_slice(&(target as i32 - end as i32).to_le_bytes());
    }

    fn in_frame(&self, vector: usize) -> MemoryOperand {
        MemoryOperand::with_base_displ(FRAME, (vector * self.extension.bytes()) as i64)
    }

    fn is_wide(&self) -> bool {
        self.extension == Extension::Avx512
    }

    fn register(&self, number: usize) -> Register {
        (if self.is_wide() { Register::ZMM0 } else { Register::YMM0 }) + number as u32
    }

    fn exactly(&mut self, code: Code, registers: &[Register], last: Operand, immediate: Option<u32>) {
        macro_rules! with {
            ($last:expr) => {
                match (registers, immediate) {
                    (&[to], None) => Instruction::with2(code, to, $last),
                    (&[to], Some(number)) => Instruction::with3(code, to, $last, number),
                    (_, None) => Instruction::with3(code, registers[0], registers[1], $last),
                    (_, Some(number)) => Instruction::with4(code, registers[0], registers[1], $last, number),
                }
            };
        }
        self.push(match last {
            Operand::Register(number) => with!(self.register(number)),
            Operand::Vector(vector) => with!(self.in_frame(vector)),
        });
    }

    /// An AVX2 instruction, or its wide form: on one or two registers, then an operand that may be in memory.
    fn vector<const N: usize>(&mut self, (forms, immediate): Opcode, registers: [usize; N], last: Operand) {
        let code = forms[usize::from(self.is_f64)];
        let registers = &registers.map(|number| self.register(number))[..];
        // A truth fills its lane in AVX-512 too, so a comparison's bits are spread out again.
        let spread = match code.mnemonic() {
            _ if !self.is_wide() => return self.exactly(code, registers, last, immediate),
            Mnemonic::Vcmppd => EVEX_Vpmovm2q_zmm_kr,
            Mnemonic::Vcmpps | Mnemonic::Vpcmpgtd | Mnemonic::Vpcmpeqd => EVEX_Vpmovm2d_zmm_kr,
            _ => return self.exactly(widened(code), registers, last, immediate),
        };
        self.exactly(widened(code), &[Register::K1, registers[1]], last, immediate);
        self.push(Instruction::with2(spread, registers[0], Register::K1));
    }
}

impl Assembler for X86 {
    fn prologue(&mut self) {
        for register in SAVED {
            self.push(Instruction::with1(Push_r64, register));
        }
        for (to, from) in SAVED.into_iter().zip([Register::RDI, Register::RSI, Register::RDX, Register::RCX])
        {
            self.push(Instruction::with2(Mov_r64_rm64, to, from));
        }
    }

    fn epilogue(&mut self) {
        self.push(Ok(Instruction::with(VEX_Vzeroupper)));
        for register in SAVED.into_iter().rev() {
            self.push(Instruction::with1(Pop_r64, register));
        }
        self.push(Ok(Instruction::with(Retnq)));
    }

    fn finish(&mut self) -> Option<Vec<u8>> {
        i32::try_from(self.code.len()).is_ok().then(|| std::mem::take(&mut self.code))
    }

    fn copy(&mut self, to: usize, from: Operand) {
        self.unary(Unary::Copy, to, from);
    }

    fn store(&mut self, vector: usize, from: usize) {
        let code = if self.is_wide() { EVEX_Vmovaps_zmmm512_k1z_zmm } else { VEX_Vmovaps_ymmm256_ymm };
        self.push(Instruction::with2(code, self.in_frame(vector), self.register(from)));
    }

    fn unary(&mut self, operation: Unary, to: usize, a: Operand) {
        self.vector(opcodes::unary(operation), [to], a);
    }

    fn shift(&mut self, direction: Direction, to: usize, a: usize, count: u32) {
        self.vector(opcodes::shift(direction, count), [to], Operand::Register(a));
    }

    fn binary(&mut self, operation: Binary, to: usize, a: usize, b: Operand) {
        self.vector(opcodes::binary(operation), [to, a], b);
    }

    fn multiply_add(&mut self, signs: Signs, addend: Addend, first: usize, second: usize, third: Operand) {
        self.vector(opcodes::multiply_add(signs, addend), [first, second], third);
    }

    /// A truth fills its lane, so one instruction serves both precisions.
    fn blend(&mut self, to: usize, mask: usize, then: Operand, otherwise: usize) {
        if !self.is_wide() {
            let code = VEX_Vblendvps_ymm_ymm_ymmm256_ymm;
            let [to, mask, otherwise] = [to, mask, otherwise].map(|number| self.register(number));
            return self.push(match then {
                Operand::Register(then) => Instruction::with4(code, to, otherwise, self.register(then), mask),
                Operand::Vector(vector) => {
                    Instruction::with4(code, to, otherwise, self.in_frame(vector), mask)
                }
            });
        }
        // The result overwrites the first of three operands, and the truth table says which is which.
        let (second, third, table) = match then {
            Operand::Register(then) if then == to => (mask, Operand::Register(otherwise), 0xe2),
            _ if otherwise == to => (mask, then, 0xb8),
            _ => (otherwise, then, 0xac),
        };
        if table == 0xac && mask != to {
            self.copy(to, Operand::Register(mask));
        }
        let registers = [to, second].map(|number| self.register(number));
        self.exactly(EVEX_Vpternlogd_zmm_k1z_zmm_zmmm512b32_imm8, &registers, third, Some(table));
    }

    fn gather(&mut self, to: usize, positions: usize, spare: usize) {
        let to = self.register(to);
        let scale = if self.is_f64 { 8 } else { 4 };
        let data = MemoryOperand::with_base_index_scale(DATA, self.register(positions), scale);
        if self.is_wide() {
            let code = if self.is_f64 { EVEX_Vgatherqpd_zmm_k1_vm64z } else { EVEX_Vgatherdps_zmm_k1_vm32z };
            self.push(Instruction::with3(VEX_Kxnorw_kr_kr_kr, Register::K1, Register::K0, Register::K0));
            self.push(Instruction::with2(code, to, data).map(|mut gather| {
                gather.set_op_mask(Register::K1);
                gather
            }));
        } else {
            let code = if self.is_f64 { VEX_Vgatherqpd_ymm_vm64y_ymm } else { VEX_Vgatherdps_ymm_vm32y_ymm };
            self.binary(Binary::EqualInt, spare, spare, Operand::Register(spare));
            self.push(Instruction::with3(code, to, data, self.register(spare)));
        }
    }

    fn position(&self) -> usize {
        self.code.len()
    }

    fn set_counter(&mut self, counter: usize, limit: Limit) {
        let counter = self.in_frame(counter);
        self.push(match limit {
            Limit::Fixed(rounds) => Instruction::with2(Mov_rm32_imm32, counter, rounds),
            Limit::Dispatch => Instruction::with2(Mov_rm32_r32, counter, Register::R12D),
        });
    }

    fn count_down(&mut self, counter: usize) -> Jump {
        self.push(Instruction::with2(Sub_rm32_imm8, self.in_frame(counter), 1));
        self.jump(Jb_rel32_64)
    }

    fn jump_if_none(&mut self, masks: &[usize]) -> Jump {
        for (way, &mask) in masks.iter().enumerate() {
            let mask = self.register(mask);
            let bits = if way == 0 { Register::EAX } else { Register::ECX };
            if self.is_wide() {
                self.push(Instruction::with2(EVEX_Vpmovd2m_kr_zmm, Register::K1, mask));
                self.push(Instruction::with2(VEX_Kmovw_r32_kr, bits, Register::K1));
            } else {
                self.push(Instruction::with2(VEX_Vmovmskps_r32_ymm, bits, mask));
            }
            self.push(Instruction::with2(Or_r32_rm32, Register::EAX, bits));
        }
        self.jump(Je_rel32_64)
    }

    fn jump_back(&mut self, position: usize) {
        let jump = self.jump(Jmp_rel32_64);
        self.aim(jump, position);
    }

    fn land(&mut self, jump: Jump) {
        self.aim(jump, self.code.len());
    }

    fn record(&mut self, recorder: u64, position: usize) {
        self.push(Ok(Instruction::with(VEX_Vzeroupper)));
        self.push(Instruction::with2(Mov_r64_rm64, Register::RDI, CONTEXT));
        self.push(Instruction::with2(Mov_r64_rm64, Register::RSI, FRAME));
        self.push(Instruction::with2(Mov_r64_imm64, Register::RDX, position as u64));
        self.push(Instruction::with2(Mov_r64_imm64, Register::RAX, recorder));
        self.push(Instruction::with1(Call_rm64, Register::RAX));
    }
}
