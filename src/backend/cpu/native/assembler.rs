//! A tape goes in; one x86-64 function comes out, with the layout of the frame that it works on.
//!
//! The frame is an array of vectors: the tape's registers, several ways of each, and after them
//! constants, spilled values and loop counters. The function touches no other memory but the data.

use iced_x86::Code::{self, *};
use iced_x86::{Encoder, IcedError, Instruction, MemoryOperand, Mnemonic, Register};
use rustc_hash::FxHashMap;

use super::{registers, select, wide::widened};
use crate::backend::cpu::tape::{Action, Tape};
use crate::kernel::Limit;
use crate::precision::Precision;

#[derive(Clone, Copy, PartialEq)]
pub enum Extension {
    Avx2,
    Avx512,
}

impl Extension {
    /// The bytes in a vector.
    pub fn bytes(self) -> usize {
        if self == Self::Avx512 { 64 } else { 32 }
    }

    pub fn registers(self) -> usize {
        if self == Self::Avx512 { 32 } else { 16 }
    }
}

#[derive(Clone, Copy)]
pub enum Operand {
    Register(Register),
    /// A position in the frame.
    Vector(usize),
}

pub struct Assembler {
    pub extension: Extension,
    pub ways: usize,
    pub is_f64: bool,
    pub code: Vec<u8>,
    /// The length of the frame, and the vector that holds each constant.
    pub vectors: usize,
    pub constants: FxHashMap<u64, usize>,
    spare: Vec<usize>,
    encoder: Encoder,
}

impl Assembler {
    /// These keep the function's four arguments, since a call preserves them.
    const FRAME: Register = Register::RBX;
    const STEPS: Register = Register::R12;
    const CONTEXT: Register = Register::R13;
    const DATA: Register = Register::R14;

    /// `recorder` is the address of a function of the context, the frame and a `Record`'s position in the tape.
    pub fn assemble(
        tape: &Tape,
        precision: Precision,
        (extension, ways): (Extension, usize),
        recorder: u64,
    ) -> Self {
        let (is_f64, vectors) = (precision == Precision::F64, tape.registers * ways);
        let mut out = Self {
            extension,
            ways,
            is_f64,
            code: Vec::new(),
            vectors,
            constants: FxHashMap::default(),
            spare: Vec::new(),
            encoder: Encoder::new(64),
        };
        // An odd number of pushes aligns the stack for calls.
        let kept = [Self::FRAME, Self::STEPS, Self::CONTEXT, Self::DATA, Register::R15];
        kept.iter().for_each(|&register| out.push(Instruction::with1(Push_r64, register)));
        for (to, from) in kept.into_iter().zip([Register::RDI, Register::RSI, Register::RDX, Register::RCX]) {
            out.push(Instruction::with2(Mov_r64_rm64, to, from));
        }
        // For each open block: where it repeats from, if it does, and the jumps that leave it.
        let (mut open, mut begun) = (Vec::<(Option<usize>, Vec<usize>)>::new(), 0);
        for (k, at) in tape.instructions.iter().enumerate() {
            let run = |out: &mut Self, range: std::ops::Range<usize>| {
                registers::encode(out, &select::select(tape, &tape.instructions[range], precision))
            };
            match at.action {
                Action::If => {
                    run(&mut out, begun..k + 1);
                    open.push((None, vec![out.jump(Je_rel32_64)]));
                }
                Action::Loop(limit) => {
                    run(&mut out, begun..k);
                    let counter = out.new_vector();
                    let counter = out.in_frame(counter);
                    out.push(match limit {
                        Limit::Fixed(rounds) => Instruction::with2(Mov_rm32_imm32, counter, rounds),
                        Limit::Dispatch => Instruction::with2(Mov_rm32_r32, counter, Register::R12D),
                    });
                    let head = out.code.len();
                    out.push(Instruction::with2(Sub_rm32_imm8, counter, 1));
                    let spent = out.jump(Jb_rel32_64);
                    run(&mut out, k..k + 1);
                    open.push((Some(head), vec![spent, out.jump(Je_rel32_64)]));
                }
                Action::End => {
                    run(&mut out, begun..k);
                    let (head, exits) = open.pop().expect("blocks are balanced");
                    if let Some(head) = head {
                        let back = out.jump(Jmp_rel32_64);
                        out.aim(back, head);
                    }
                    exits.into_iter().for_each(|exit| out.aim(exit, out.code.len()));
                }
                Action::Record => {
                    run(&mut out, begun..k);
                    out.push(Ok(Instruction::with(VEX_Vzeroupper)));
                    out.push(Instruction::with2(Mov_r64_rm64, Register::RDI, Self::CONTEXT));
                    out.push(Instruction::with2(Mov_r64_rm64, Register::RSI, Self::FRAME));
                    out.push(Instruction::with2(Mov_r64_imm64, Register::RDX, k as u64));
                    out.push(Instruction::with2(Mov_r64_imm64, Register::RAX, recorder));
                    out.push(Instruction::with1(Call_rm64, Register::RAX));
                }
                _ => continue,
            }
            begun = k + 1;
        }
        registers::encode(&mut out, &select::select(tape, &tape.instructions[begun..], precision));
        out.push(Ok(Instruction::with(VEX_Vzeroupper)));
        kept.iter().rev().for_each(|&register| out.push(Instruction::with1(Pop_r64, register)));
        out.push(Ok(Instruction::with(Retnq)));
        out
    }

    fn push(&mut self, instruction: Result<Instruction, IcedError>) {
        self.encoder.set_buffer(std::mem::take(&mut self.code));
        instruction
            .and_then(|instruction| self.encoder.encode(&instruction, 0))
            .expect("the operands suit the instruction");
        self.code = self.encoder.take_buffer();
    }

    /// A jump that has yet to be aimed. Returns where it ends.
    fn jump(&mut self, code: Code) -> usize {
        self.push(Instruction::with_branch(code, 0));
        self.code.len()
    }

    fn aim(&mut self, jump: usize, target: usize) {
        self.code[jump - 4..jump].copy_from_slice(&(target as i32 - jump as i32).to_le_bytes());
    }

    fn new_vector(&mut self) -> usize {
        self.vectors += 1;
        self.vectors - 1
    }

    pub fn borrow_vector(&mut self) -> usize {
        self.spare.pop().unwrap_or_else(|| self.new_vector())
    }

    pub fn return_vector(&mut self, vector: usize) {
        self.spare.push(vector);
    }

    pub fn constant(&mut self, bits: u64) -> usize {
        let vector = self.constants.get(&bits).copied().unwrap_or_else(|| self.new_vector());
        *self.constants.entry(bits).or_insert(vector)
    }

    fn in_frame(&self, vector: usize) -> MemoryOperand {
        MemoryOperand::with_base_displ(Self::FRAME, (vector * self.extension.bytes()) as i64)
    }

    fn is_wide(&self) -> bool {
        self.extension == Extension::Avx512
    }

    pub fn register(&self, number: usize) -> Register {
        (if self.is_wide() { Register::ZMM0 } else { Register::YMM0 }) + number as u32
    }

    pub fn store(&mut self, vector: usize, from: Register) {
        let code = if self.is_wide() { EVEX_Vmovaps_zmmm512_k1z_zmm } else { VEX_Vmovaps_ymmm256_ymm };
        self.push(Instruction::with2(code, self.in_frame(vector), from));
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
            Operand::Register(register) => with!(register),
            Operand::Vector(vector) => with!(self.in_frame(vector)),
        });
    }

    /// An AVX2 instruction, or its wide form: on one or two registers, then an operand that may be in memory, then perhaps a number.
    pub fn vector(&mut self, code: Code, registers: &[Register], last: Operand, immediate: Option<u32>) {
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

    /// A truth fills its lane, so one instruction serves both precisions.
    pub fn blend(&mut self, [to, otherwise]: [Register; 2], then: Operand, mask: Register) {
        if !self.is_wide() {
            let code = VEX_Vblendvps_ymm_ymm_ymmm256_ymm;
            return self.push(match then {
                Operand::Register(then) => Instruction::with4(code, to, otherwise, then, mask),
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
            self.vector(VEX_Vmovaps_ymm_ymmm256, &[to], Operand::Register(mask), None);
        }
        self.exactly(EVEX_Vpternlogd_zmm_k1z_zmm_zmmm512b32_imm8, &[to, second], third, Some(table));
    }

    /// From the kernel's data. The three registers must differ, and `spare` is used up.
    pub fn gather(&mut self, to: Register, positions: Register, spare: Register) {
        let data =
            MemoryOperand::with_base_index_scale(Self::DATA, positions, if self.is_f64 { 8 } else { 4 });
        if self.is_wide() {
            let code = if self.is_f64 { EVEX_Vgatherqpd_zmm_k1_vm64z } else { EVEX_Vgatherdps_zmm_k1_vm32z };
            self.push(Instruction::with3(VEX_Kxnorw_kr_kr_kr, Register::K1, Register::K0, Register::K0));
            self.push(Instruction::with2(code, to, data).map(|mut gather| {
                gather.set_op_mask(Register::K1);
                gather
            }));
        } else {
            let code = if self.is_f64 { VEX_Vgatherqpd_ymm_vm64y_ymm } else { VEX_Vgatherdps_ymm_vm32y_ymm };
            self.vector(VEX_Vpcmpeqd_ymm_ymm_ymmm256, &[spare, spare], Operand::Register(spare), None);
            self.push(Instruction::with3(code, to, data, spare));
        }
    }

    /// Sets the zero flag if no lane of this mask is set, nor of those tested since the first.
    pub fn test(&mut self, mask: Register, is_first: bool) {
        let bits = if is_first { Register::EAX } else { Register::ECX };
        if self.is_wide() {
            self.push(Instruction::with2(EVEX_Vpmovd2m_kr_zmm, Register::K1, mask));
            self.push(Instruction::with2(VEX_Kmovw_r32_kr, bits, Register::K1));
        } else {
            self.push(Instruction::with2(VEX_Vmovmskps_r32_ymm, bits, mask));
        }
        self.push(Instruction::with2(Or_r32_rm32, Register::EAX, bits));
    }
}
