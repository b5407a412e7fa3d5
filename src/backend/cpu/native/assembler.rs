//! A tape goes in; one x86-64 function comes out, with the layout of the frame that it works on.
//!
//! The frame is an array of vectors: the tape's registers, several ways of each, and after them
//! constants, spilled values and loop counters. The function touches no other memory but the data.

use iced_x86::Code::{self, *};
use iced_x86::{Encoder, IcedError, Instruction, MemoryOperand, Register};
use rustc_hash::FxHashMap;

use super::{registers, select};
use crate::backend::cpu::tape::{Action, Tape};
use crate::kernel::Limit;
use crate::precision::Precision;

/// The bytes in a vector.
pub const VECTOR: usize = 32;

#[derive(Clone, Copy)]
pub enum Operand {
    Register(Register),
    /// A position in the frame.
    Vector(usize),
}

pub struct Assembler {
    pub ways: usize,
    pub is_f64: bool,
    pub code: Vec<u8>,
    /// The length of the frame, and the vector that holds each constant.
    pub vectors: usize,
    pub constants: FxHashMap<u64, usize>,
    spare: Vec<usize>,
    encoder: Encoder,
}

fn in_frame(vector: usize) -> MemoryOperand {
    MemoryOperand::with_base_displ(Assembler::FRAME, (vector * VECTOR) as i64)
}

impl Assembler {
    /// These keep the function's four arguments, since a call preserves them.
    const FRAME: Register = Register::RBX;
    const STEPS: Register = Register::R12;
    const CONTEXT: Register = Register::R13;
    pub const DATA: Register = Register::R14;

    /// `recorder` is the address of a function of the context, the frame and a `Record`'s position in the tape.
    pub fn assemble(tape: &Tape, precision: Precision, ways: usize, recorder: u64) -> Self {
        let (is_f64, vectors) = (precision == Precision::F64, tape.registers * ways);
        let mut out = Self {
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
                    let counter = in_frame(out.new_vector());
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

    pub fn push(&mut self, instruction: Result<Instruction, IcedError>) {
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

    pub fn store(&mut self, vector: usize, from: Register) {
        self.push(Instruction::with2(VEX_Vmovaps_ymmm256_ymm, in_frame(vector), from));
    }

    /// An instruction on one or two registers, then an operand that may be in memory, then perhaps a number.
    pub fn vector(&mut self, code: Code, registers: &[Register], last: Operand, immediate: Option<u32>) {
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
            Operand::Vector(vector) => with!(in_frame(vector)),
        });
    }

    /// A truth fills its lane, so one instruction serves both widths.
    pub fn blend(&mut self, [to, otherwise]: [Register; 2], then: Operand, mask: Register) {
        let code = VEX_Vblendvps_ymm_ymm_ymmm256_ymm;
        self.push(match then {
            Operand::Register(then) => Instruction::with4(code, to, otherwise, then, mask),
            Operand::Vector(vector) => Instruction::with4(code, to, otherwise, in_frame(vector), mask),
        });
    }
}
