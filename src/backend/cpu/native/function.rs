//! A tape goes in; one function comes out, with the layout of the frame that it works on.
//!
//! Blocks and records cut the tape into straight runs. Between two runs, every value is in the frame.

use std::ops::Range;

use super::assembler::{Assembler, Jump};
use super::extension::Extension;
use super::frame::Frame;
use super::{arm, registers, select};
use crate::backend::cpu::tape::{Action, Tape};
use crate::precision::Precision;

/// An `If` or a `Loop` whose `End` is still to come.
struct OpenBlock {
    /// Where a loop repeats from.
    head: Option<usize>,
    exits: Vec<Jump>,
}

fn assembler(extension: Extension, precision: Precision) -> Box<dyn Assembler> {
    match extension {
        #[cfg(target_arch = "x86_64")]
        Extension::Avx2 | Extension::Avx512 => Box::new(super::x86::X86::new(extension, precision)),
        Extension::Neon => Box::new(arm::Arm::new(precision)),
    }
}

/// `recorder` is the address of the function that a `Record` calls. `None` if the code is too long.
pub fn compile(
    tape: &Tape,
    precision: Precision,
    extension: Extension,
    ways: usize,
    recorder: u64,
) -> Option<(Vec<u8>, Frame)> {
    let out = &mut *assembler(extension, precision);
    let mut frame = Frame::new(tape.registers, ways);
    // Returns the registers of the mask, if the run ends with the head of a block.
    let run = |out: &mut dyn Assembler, frame: &mut Frame, range: Range<usize>| {
        let operations = select::select(tape, &tape.instructions[range], precision, extension);
        registers::encode(out, frame, extension, &operations)
    };
    let mut open = Vec::new();
    let mut start = 0;
    out.prologue();
    for (k, at) in tape.instructions.iter().enumerate() {
        match at.action {
            Action::If => {
                let masks = run(out, &mut frame, start..k + 1);
                open.push(OpenBlock { head: None, exits: vec![out.jump_if_none(&masks)] });
            }
            Action::Loop(limit) => {
                run(out, &mut frame, start..k);
                let counter = frame.new_vector();
                out.set_counter(counter, limit);
                let head = Some(out.position());
                let at_limit = out.count_down(counter);
                let masks = run(out, &mut frame, k..k + 1);
                open.push(OpenBlock { head, exits: vec![at_limit, out.jump_if_none(&masks)] });
            }
            Action::End => {
                run(out, &mut frame, start..k);
                let block = open.pop().expect("blocks are balanced");
                if let Some(head) = block.head {
                    out.jump_back(head);
                }
                for exit in block.exits {
                    out.land(exit);
                }
            }
            Action::Record => {
                run(out, &mut frame, start..k);
                out.record(recorder, k);
            }
            _ => continue,
        }
        start = k + 1;
    }
    run(out, &mut frame, start..tape.instructions.len());
    out.epilogue();
    Some((out.finish()?, frame))
}
