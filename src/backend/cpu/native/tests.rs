//! The machine code against the interpreter, in each extension that this processor has.

use super::*;
use crate::backend::cpu::machine::Machine;
use crate::backend::cpu::tape::{Action, Instruction, WIDTH};
use crate::kernel::{Limit, Operator, Type};

/// The registers of these tapes: the mask, the inputs, and then those that only the tape writes.
const MASK: u32 = 0;
const INPUTS: [u32; 4] = [1, 2, 3, 4];
const FREE: u32 = 5;

fn instruction(action: Action, results: &[u32], operands: &[u32]) -> Instruction {
    let at = |registers: &[u32], k: usize| registers.get(k).copied().unwrap_or(0);
    Instruction {
        action,
        results: std::array::from_fn(|k| at(results, k)),
        operands: std::array::from_fn(|k| at(operands, k)),
        outlives_run: [true; 2],
        end: 0,
    }
}

fn apply(operator: Operator, ty: Type, result: u32, operands: &[u32]) -> Instruction {
    instruction(Action::Apply(operator, ty), &[result], operands)
}

fn tape(mut instructions: Vec<Instruction>, constants: &[(u32, Type, f64)]) -> Tape {
    let mut open = Vec::new();
    for k in 0..instructions.len() {
        match instructions[k].action {
            Action::If | Action::Loop(_) => open.push(k),
            Action::End => instructions[open.pop().unwrap()].end = k as u32,
            _ => {}
        }
    }
    let used = instructions.iter().flat_map(|at| at.results.into_iter().chain(at.operands));
    let mut constants = constants.to_vec();
    constants.sort_by_key(|constant| constant.0);
    Tape {
        registers: used.chain(constants.iter().map(|constant| constant.0)).fold(FREE, u32::max) as usize + 1,
        constants: constants.iter().map(|&(register, ty, value)| (register as usize, ty, value)).collect(),
        instructions,
        mask: MASK as usize,
        dispatch_steps: None,
        data: vec![0.5, -1.25, 3.0, 1e10, -7.0],
    }
}

/// What a tape left in some registers for one row of inputs, and the slots and values that it recorded.
struct Outcome<L> {
    registers: Vec<L>,
    records: Vec<(usize, f64)>,
}

/// The rounds that a `Limit::Dispatch` allows.
const STEPS: u32 = 5;

fn outcomes<L: Lane>(
    mut executor: impl Executor<L>,
    lanes: usize,
    rows: &[[L; 4]],
    outputs: &[u32],
) -> Vec<Outcome<L>> {
    let mut outcomes = Vec::new();
    for rows in rows.chunks(lanes) {
        for (k, register) in INPUTS.into_iter().enumerate() {
            for (lane, row) in executor.lanes_of(register as usize).zip(rows) {
                *lane = row[k];
            }
        }
        for (k, lane) in executor.lanes_of(MASK as usize).enumerate() {
            *lane = L::from_truth(k < rows.len());
        }
        let mut block: Vec<_> = rows.iter().map(|_| Outcome { registers: vec![], records: vec![] }).collect();
        executor.run(rows.len(), STEPS, &mut |lane, slot, value| block[lane].records.push((slot, value)));
        for &register in outputs {
            for (outcome, lane) in block.iter_mut().zip(executor.lanes_of(register as usize)) {
                outcome.registers.push(*lane);
            }
        }
        outcomes.append(&mut block);
    }
    outcomes
}

/// A lane that tests can print and compare.
trait Tested: Lane + std::fmt::Debug {
    /// Rounding's ties, the ends of the format, and numbers whose products are inexact.
    fn awkward() -> Vec<Self>;
    fn bits(self) -> u64;
    fn interpret(tape: &Tape, rows: &[[Self; 4]], outputs: &[u32]) -> Vec<Outcome<Self>>;
}

macro_rules! tested {
    ($real:ident, $lanes:literal) => {
        impl Tested for $real {
            fn awkward() -> Vec<Self> {
                let plain = [0.0, 0.1, 0.5, 1.0, 1.5, 2.5, 3.0, 100.7, 2147483520.0, 2147483648.0, 1e19];
                let subnormal = Self::from_bits(3);
                let ends = [subnormal, Self::MIN_POSITIVE, Self::MAX, Self::INFINITY, Self::NAN];
                let near = [1.0 + Self::EPSILON, (0.5 as Self).next_down(), 1.0 / Self::EPSILON - 0.5];
                plain.into_iter().chain(ends).chain(near).flat_map(|x| [x, -x]).collect()
            }

            fn bits(self) -> u64 {
                self.to_bits().into()
            }

            fn interpret(tape: &Tape, rows: &[[Self; 4]], outputs: &[u32]) -> Vec<Outcome<Self>> {
                outcomes(Machine::<Self, $lanes>::new(tape), $lanes * WIDTH, rows, outputs)
            }
        }
    };
}
tested!(f32, 16);
tested!(f64, 8);

/// Neither Rust nor IEEE 754 fixes the sign and the payload of a NaN that arithmetic makes.
fn same_real<L: Tested>(a: L, b: L) -> bool {
    a.bits() == b.bits() || (a.real().is_nan() && b.real().is_nan())
}

fn same_bits<L: Tested>(a: L, b: L) -> bool {
    a.bits() == b.bits()
}

/// Returns the interpreter's outcomes.
fn assert_agree<L: Tested>(
    tape: &Tape,
    ways: &[usize],
    rows: &[[L; 4]],
    outputs: &[u32],
    same: fn(L, L) -> bool,
) -> Vec<Outcome<L>> {
    let expected = L::interpret(tape, rows, outputs);
    let extensions = Extension::available();
    assert!(!extensions.is_empty(), "these tests need AVX2 or NEON");
    for (&extension, &ways) in extensions.iter().flat_map(|e| ways.iter().map(move |w| (e, w))) {
        let code = Code::compile(tape, L::PRECISION, extension, ways).unwrap();
        let got = outcomes(Processor::new(tape, &code), code.lanes::<L>(), rows, outputs);
        assert_eq!(got.len(), rows.len());
        for ((got, expected), row) in got.iter().zip(&expected).zip(rows) {
            let context = (extension, ways, L::PRECISION, tape.instructions[0].action, row);
            for ((&got, &expected), register) in got.registers.iter().zip(&expected.registers).zip(outputs) {
                let got_bits = got.bits();
                let expected_bits = expected.bits();
                assert!(
                    same(got, expected),
                    "{context:?}: register {register} is {got:?} ({got_bits:x}), not {expected:?} ({expected_bits:x})"
                );
            }
            assert_eq!(got.records, expected.records, "{context:?}");
        }
    }
    expected
}

/// Every choice of the first `count` inputs from these values.
fn combinations<L: Lane>(values: &[L], count: usize) -> Vec<[L; 4]> {
    let n = values.len();
    (0..n.pow(count as u32))
        .map(|k| std::array::from_fn(|digit| values[k / n.pow(digit as u32) % n]))
        .collect()
}

fn assert_action<L: Tested>(action: Action, rows: &[[L; 4]], same: fn(L, L) -> bool) {
    let results = if let Action::SinCos = action { &[FREE, FREE + 1][..] } else { &[FREE] };
    assert_agree(&tape(vec![instruction(action, results, &INPUTS)], &[]), &[1, 2], rows, results, same);
}

fn real_operators<L: Tested>() {
    use Operator::*;
    let real = |operator| Action::Apply(operator, Type::Real);
    let pairs = combinations(&L::awkward(), 2);
    for operator in [Add, Sub, Mul, Div, Sign, Sqrt, Floor, Round] {
        assert_action(real(operator), &pairs, same_real);
    }
    for operator in [Neg, Abs, NegateIfOdd, PowerOfTwo, Exponent, IsFinite, Less, LessEqual, Equal] {
        assert_action(real(operator), &pairs, same_bits);
    }
    assert_action(Action::SinCos, &pairs, same_real);

    // x86 leaves open which zero is the lesser, and the integer of a real that is not one.
    let is_exact = cfg!(target_arch = "aarch64");
    let mut ordered = pairs.clone();
    let mut whole = pairs;
    ordered.retain(|[a, b, ..]| is_exact || a.real() != 0.0 || b.real() != 0.0);
    whole.retain(|[a, ..]| is_exact || a.real() == f64::from(a.real() as i32));
    assert_action(real(Min), &ordered, same_real);
    assert_action(real(Max), &ordered, same_real);
    assert_action(real(ToInt), &whole, same_bits);
}

#[test]
fn real_operators_match_the_interpreter() {
    real_operators::<f32>();
    real_operators::<f64>();
}

fn multiply_adds<L: Tested>() {
    let triples = combinations(&L::awkward(), 3);
    let few = [0.0, -0.0, 0.1, -0.1, 3.0, f64::INFINITY, f64::NAN].map(L::from_real);
    for signs in [[false, false], [true, false], [false, true], [true, true]] {
        assert_action(Action::MulAdd(signs), &triples, same_real);
        assert_action(Action::TwoProducts(signs), &combinations(&few, 4), same_real);
        for addend in [0.0, -0.0, 0.01] {
            let with_constant =
                instruction(Action::MulAdd(signs), &[FREE], &[INPUTS[0], INPUTS[1], FREE + 1]);
            let tape = tape(vec![with_constant], &[(FREE + 1, Type::Real, addend)]);
            assert_agree(&tape, &[2], &combinations(&few, 2), &[FREE], same_real);
        }
    }
}

#[test]
fn multiply_adds_match_the_interpreter() {
    multiply_adds::<f32>();
    multiply_adds::<f64>();
}

fn integers_and_truths<L: Tested>() {
    use Operator::*;
    let integers = [0, 1, -1, 2, 4, 5, 6, 65537, -46341, (1 << 24) + 1, i32::MAX, i32::MIN].map(L::from_int);
    for operator in [Add, Sub, Mul, Less, LessEqual, Equal, And, Or, Xor, ToReal, Fetch] {
        assert_action(Action::Apply(operator, Type::Int), &combinations(&integers, 2), same_bits);
    }
    for count in [1.0, 13.0, 31.0] {
        let rotation = instruction(Action::Apply(RotateLeft, Type::Int), &[FREE], &[INPUTS[0], FREE + 1]);
        let tape = tape(vec![rotation], &[(FREE + 1, Type::Int, count)]);
        assert_agree(&tape, &[2], &combinations(&integers, 1), &[FREE], same_bits);
    }
    let truths = [false, true].map(L::from_truth);
    for operator in [And, Or, Not] {
        assert_action(Action::Apply(operator, Type::Bool), &combinations(&truths, 2), same_bits);
    }
    let choices = combinations(&L::awkward(), 2).into_iter();
    let choices: Vec<_> =
        choices.enumerate().map(|(k, [a, b, ..])| [L::from_truth(k % 3 == 0), a, b, b]).collect();
    assert_action(Action::Apply(Select, Type::Bool), &choices, same_bits);
}

#[test]
fn integers_and_truths_match_the_interpreter() {
    integers_and_truths::<f32>();
    integers_and_truths::<f64>();
}

fn random_rows<L: Lane>(random: &mut fastrand::Rng, count: usize) -> Vec<[L; 4]> {
    (0..count).map(|_| std::array::from_fn(|_| L::from_real(4.0 * random.f64() - 2.0))).collect()
}

/// Arithmetic that reads and overwrites the registers of `pool` at random. It uses the register after them too.
fn random_arithmetic(random: &mut fastrand::Rng, pool: &[u32], length: usize) -> Vec<Instruction> {
    let spare = pool[pool.len() - 1] + 1;
    let mut instructions = Vec::new();
    for (k, &register) in pool.iter().enumerate() {
        let operands = [if k == 0 { INPUTS[0] } else { pool[k - 1] }, INPUTS[k % 4]];
        instructions.push(apply(Operator::Add, Type::Real, spare, &operands));
        instructions.push(instruction(Action::SinCos, &[spare, register], &[spare]));
    }
    for _ in 0..length {
        let [to, a, b, c, d] = std::array::from_fn(|_| pool[random.usize(..pool.len())]);
        let signs = [random.bool(), random.bool()];
        match random.usize(..8) {
            0 => instructions.push(instruction(Action::Copy, &[to], &[a])),
            1 => instructions.push(apply(Operator::Sub, Type::Real, to, &[a, b])),
            2 => instructions.push(apply(Operator::Neg, Type::Real, to, &[a])),
            3 | 4 => instructions.extend([
                apply(Operator::Less, Type::Real, spare, &[a, b]),
                apply(Operator::Select, Type::Bool, to, &[spare, c, d]),
            ]),
            // The sine keeps products from overflowing.
            kind => instructions.extend([
                instruction(
                    if kind == 5 { Action::TwoProducts(signs) } else { Action::MulAdd(signs) },
                    &[to],
                    &[a, b, c, d],
                ),
                instruction(Action::SinCos, &[spare, a], &[to]),
                instruction(Action::Copy, &[to], &[spare]),
            ]),
        }
    }
    instructions
}

fn assert_finite<L: Lane>(outcomes: &[Outcome<L>]) {
    assert!(outcomes.iter().flat_map(|outcome| &outcome.registers).all(|x| x.is_finite()));
}

fn crowded_registers<L: Tested>() {
    let random = &mut fastrand::Rng::with_seed(1);
    // Few registers make operands coincide, and many make them spill. The last frame is beyond NEON's offsets.
    for (first, count) in [(FREE, 2), (FREE, 3), (FREE, 12), (FREE, 80), (5000, 80)] {
        let pool: Vec<u32> = (first..first + count).collect();
        let tape = tape(random_arithmetic(random, &pool, 300), &[]);
        let ways: &[usize] = if first == FREE { &[1, 2, 4] } else { &[1] };
        assert_finite(&assert_agree::<L>(&tape, ways, &random_rows(random, 70), &pool, same_bits));
    }
}

#[test]
fn spills_and_far_vectors_keep_their_values() {
    crowded_registers::<f32>();
    crowded_registers::<f64>();
}

/// Takes one from the first input while that is positive. In each round that leaves it above the
/// second input, `body` runs and `value` is recorded.
fn countdown(limit: Limit, body: Vec<Instruction>, value: u32) -> Tape {
    let [count, threshold, ..] = INPUTS;
    let [zero, one, slot, going, in_loop, less, is_above, in_branch] =
        std::array::from_fn(|k| 5000 + k as u32);
    let mut instructions = vec![
        apply(Operator::Less, Type::Real, going, &[zero, count]),
        instruction(Action::Loop(limit), &[in_loop], &[MASK, going]),
        apply(Operator::Sub, Type::Real, less, &[count, one]),
        apply(Operator::Select, Type::Bool, count, &[in_loop, less, count]),
        apply(Operator::Less, Type::Real, going, &[zero, count]),
        apply(Operator::Less, Type::Real, is_above, &[threshold, count]),
        instruction(Action::If, &[in_branch], &[in_loop, is_above]),
    ];
    instructions.extend(body);
    instructions.extend([
        instruction(Action::Record, &[], &[in_branch, slot, value]),
        instruction(Action::End, &[], &[]),
        instruction(Action::End, &[], &[]),
    ]);
    tape(instructions, &[(zero, Type::Real, 0.0), (one, Type::Real, 1.0), (slot, Type::Int, 7.0)])
}

fn blocks<L: Tested>() {
    for (limit, rounds) in
        [(Limit::Dispatch, STEPS), (Limit::Fixed(0), 0), (Limit::Fixed(3), 3), (Limit::Fixed(u32::MAX), 9)]
    {
        // One row in 67 runs, so each lane of each way is at some time the only one that does.
        let row = |k: usize| [if k.is_multiple_of(67) { 9.0 } else { 0.0 }, 4.0, 0.0, 0.0].map(L::from_real);
        let rows: Vec<_> = (0..67 * 64).map(row).collect();
        let tape = countdown(limit, Vec::new(), INPUTS[0]);
        let outcomes = assert_agree(&tape, &[1, 2, 4], &rows, &INPUTS, same_bits);
        assert_eq!(outcomes[0].registers[0].real(), f64::from(9 - rounds));
        assert_eq!(outcomes[0].records, [(7, 8.0), (7, 7.0), (7, 6.0), (7, 5.0)][..rounds.min(4) as usize]);
    }
}

#[test]
fn loops_branches_and_records_follow_their_masks() {
    blocks::<f32>();
    blocks::<f64>();
}

#[test]
fn jumps_cross_more_than_a_megabyte() {
    let random = &mut fastrand::Rng::with_seed(2);
    let pool: Vec<u32> = (FREE..FREE + 20).collect();
    let tape = countdown(Limit::Dispatch, random_arithmetic(random, &pool, 4000), FREE);
    let (text, _) = function::compile(&tape, Precision::F64, Extension::Neon, 4, 0).unwrap();
    assert!(text.len() > (1 << 20) + 1000, "{} bytes", text.len());
    // Whole blocks of lanes skip the loop, skip the branch, and take both.
    let mut rows = random_rows::<f64>(random, 96);
    for (k, row) in rows.iter_mut().enumerate() {
        row[..2].copy_from_slice(&[[0.0, 0.0], [3.0, 9.0], [9.0, 5.5]][k / 32]);
    }
    let outcomes = assert_agree(&tape, &[4], &rows, &INPUTS, same_bits);
    assert_eq!([0, 32, 64].map(|k| outcomes[k].records.len()), [0, 0, 3]);
}

#[cfg(target_arch = "aarch64")]
#[test]
fn the_callers_registers_survive() {
    let pool: Vec<u32> = (FREE..FREE + 80).collect();
    let tape = tape(random_arithmetic(&mut fastrand::Rng::with_seed(3), &pool, 300), &[]);
    let code = Code::compile(&tape, Precision::F64, Extension::Neon, 2).unwrap();
    let mut processor = Processor::<f64>::new(&tape, &code);
    let mut reals = [8.0, 9.0, 10.0, 11.0, 12.0, 13.0, 14.0, 15.0_f64];
    let mut words = [20, 21, 22, 23_u64];
    // SAFETY: as in `Processor::run`. The tape has no record and no fetch, so it needs no context and no data.
    unsafe {
        std::arch::asm!(
            "blr x4",
            in("x0") processor.memory[processor.first..].as_mut_ptr(),
            in("x4") code.text.entry(),
            inout("x20") words[0], inout("x21") words[1], inout("x22") words[2], inout("x23") words[3],
            inout("v8") reals[0], inout("v9") reals[1], inout("v10") reals[2], inout("v11") reals[3],
            inout("v12") reals[4], inout("v13") reals[5], inout("v14") reals[6], inout("v15") reals[7],
            clobber_abi("C"),
        );
    }
    assert_eq!(reals, [8.0, 9.0, 10.0, 11.0, 12.0, 13.0, 14.0, 15.0]);
    assert_eq!(words, [20, 21, 22, 23]);
}
