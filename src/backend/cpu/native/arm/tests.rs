//! The encoder against the GNU assembler. These run on any processor.

use super::*;

/// Each line is a word and the text that `aarch64-linux-gnu-as` (binutils 2.40) made it from.
const LISTING: &str = include_str!("listing.txt");

/// Compares the code with the part of the listing that has this heading.
#[track_caller]
fn assert_listed(heading: &str, code: &[u32]) {
    let lines = LISTING.lines().skip_while(|line| line.strip_prefix("# ") != Some(heading)).skip(1);
    let lines: Vec<&str> = lines.take_while(|line| !line.is_empty()).collect();
    for (line, word) in lines.iter().zip(code) {
        assert_eq!(format!("{word:08x}"), line[..8], "{heading}: {line}");
    }
    assert_eq!(code.len(), lines.len(), "{heading}");
}

#[test]
fn arithmetic_matches_the_gnu_assembler() {
    use Binary::*;
    for (heading, precision) in [("f32", Precision::F32), ("f64", Precision::F64)] {
        let mut out = Arm::new(precision);
        let last = Operand::Register(30);
        for operation in [Unary::Sqrt, Unary::Floor, Unary::Round, Unary::Neg, Unary::Abs, Unary::ToInt] {
            out.unary(operation, 17, last);
        }
        for operation in [Add, Sub, Mul, Div, Min, Max, Less, LessEqual, Equal, AddLane] {
            out.binary(operation, 17, 5, last);
        }
        out.multiply_add([false, false], Addend::First, 17, 5, last);
        out.multiply_add([true, false], Addend::First, 17, 5, last);
        out.shift(Direction::Left, 17, 5, 23);
        out.shift(Direction::Right, 17, 5, 23);
        out.gather(17, 5, 0);
        assert_listed(heading, &out.code);
    }
}

#[test]
fn integers_and_masks_match_the_gnu_assembler() {
    use Binary::*;
    let mut out = Arm::new(Precision::F64);
    let last = Operand::Register(30);
    for operation in [Unary::Copy, Unary::Not, Unary::SpreadLowHalf, Unary::ToReal] {
        out.unary(operation, 17, last);
    }
    for operation in [And, Or, Xor, AddInt, SubInt, MulInt, GreaterInt, EqualInt, MinUnsigned] {
        out.binary(operation, 17, 5, last);
    }
    for to in [1, 2, 3, 4] {
        out.blend(to, 1, Operand::Register(2), 3);
    }
    assert_listed("integers and masks", &out.code);
}

#[test]
fn near_and_far_vectors_match_the_gnu_assembler() {
    let mut out = Arm::new(Precision::F32);
    for vector in [0, 4095, 4096, 0x1_0002] {
        out.copy(31, Operand::Vector(vector));
        out.store(vector, 31);
    }
    assert_listed("frame", &out.code);
}

#[test]
fn a_function_matches_the_gnu_assembler() {
    let mut out = Arm::new(Precision::F32);
    out.prologue();
    out.set_counter(3, Limit::Dispatch);
    out.set_counter(5000, Limit::Fixed(0x8000_0001));
    let head = out.position();
    let exits = [out.count_down(5000), out.jump_if_none(&[7, 31])];
    out.record(0x1234_0000_9abc_def0, 70);
    out.jump_back(head);
    for exit in exits {
        out.land(exit);
    }
    out.epilogue();
    assert_listed("function", &out.code);
}

#[test]
fn jumps_at_the_end_of_their_reach_match_the_gnu_assembler() {
    let mut words = Vec::new();
    for distance in [CONDITIONAL_REACH - 1, CONDITIONAL_REACH] {
        let mut out = Arm::new(Precision::F32);
        let jump = out.jump_if_scratch_is_zero();
        out.code.resize(distance, NOP);
        out.land(jump);
        out.jump_back(0);
        words.extend([out.code[0], out.code[1], out.code[distance]]);
    }
    assert_listed("far jumps", &words);
}
