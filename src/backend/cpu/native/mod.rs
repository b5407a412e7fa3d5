//! Compiles a tape to AVX2 or AVX-512 machine code, and runs that. All of the crate's `unsafe` is in this file.

#![allow(unsafe_code)]

mod assembler;
mod registers;
mod schedule;
mod select;
mod wide;

use memmap2::{Mmap, MmapMut};

use super::executor::{Executor, Recorder};
use super::lane::Lane;
use super::tape::Tape;
use crate::precision::Precision;
use assembler::Assembler;
pub use assembler::Extension;

/// The vectors in flight. A second hides the first's latencies, and more only crowd the registers.
/// A long tape has independent work enough, and no registers to spare.
fn ways(tape: &Tape) -> usize {
    if tape.instructions.len() < 1500 { 2 } else { 1 }
}

/// The widest that the processor has. Setting `LAGRANGIA_NO_AVX512` keeps to AVX2.
pub fn extension() -> Option<Extension> {
    let is_wide = is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512dq")
        && std::env::var_os("LAGRANGIA_NO_AVX512").is_none();
    (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then_some(if is_wide {
        Extension::Avx512
    } else {
        Extension::Avx2
    })
}

/// The System V convention is the same on every operating system.
type Function = unsafe extern "sysv64" fn(frame: *mut u8, steps: u64, context: *mut u8, data: *const u8);

pub struct Code {
    text: Mmap,
    precision: Precision,
    /// The bytes in a vector, and the vectors in the frame.
    bytes: usize,
    vectors: usize,
    ways: usize,
    constants: Vec<(u64, usize)>,
    /// The tape's data, as the bytes of the precision's numbers.
    data: Vec<u8>,
}

impl Code {
    /// `None` where the processor lacks the instructions, or the system forbids running new code.
    pub fn new(tape: &Tape, precision: Precision) -> Option<Self> {
        let (extension, is_f64) = (extension()?, precision == Precision::F64);
        let recorder: Recording = if is_f64 { record::<f64> } else { record::<f32> };
        let assembled =
            Assembler::assemble(tape, precision, (extension, ways(tape)), recorder as usize as u64);
        let mut text = MmapMut::map_anon(assembled.code.len()).ok()?;
        text.copy_from_slice(&assembled.code);
        let bytes =
            |&x: &f64| if is_f64 { x.to_ne_bytes().to_vec() } else { (x as f32).to_ne_bytes().to_vec() };
        Some(Self {
            text: text.make_exec().ok()?,
            precision,
            bytes: extension.bytes(),
            vectors: assembled.vectors,
            ways: assembled.ways,
            constants: assembled.constants.into_iter().collect(),
            data: tape.data.iter().flat_map(bytes).collect(),
        })
    }

    /// The trajectories that one call steps.
    pub fn lanes<L>(&self) -> usize {
        self.ways * self.bytes / size_of::<L>()
    }
}

pub struct Processor<'t, L> {
    tape: &'t Tape,
    code: &'t Code,
    /// The frame, after as many lanes as it takes to align it.
    memory: Vec<L>,
    first: usize,
}

struct Context<'a, 'r> {
    tape: &'a Tape,
    lanes: usize,
    record: Recorder<'r>,
}

type Recording = unsafe extern "sysv64" fn(*mut u8, *const u8, usize);

/// # Safety
/// Only the code may call it, with the context and the frame that `run` gave it.
unsafe extern "sysv64" fn record<L: Lane>(context: *mut u8, frame: *const u8, position: usize) {
    // SAFETY: `run` made the pointer from a `Context` that it does not touch until the code returns.
    let Context { tape, lanes, record } = unsafe { &mut *context.cast::<Context>() };
    // SAFETY: the frame begins with the tape's registers, and the code waits while this reads them.
    let registers = unsafe { std::slice::from_raw_parts(frame.cast::<L>(), tape.registers * *lanes) };
    let [mask, slots, values, _] =
        tape.instructions[position].operands.map(|register| &registers[register as usize * *lanes..]);
    (0..*lanes)
        .filter(|&lane| mask[lane].is_true())
        .for_each(|lane| record(lane, slots[lane].int() as usize, values[lane].real()));
}

impl<'t, L: Lane> Processor<'t, L> {
    pub fn new(tape: &'t Tape, code: &'t Code) -> Self {
        assert_eq!(L::PRECISION, code.precision, "the code is for lanes of this width");
        let each = code.bytes / size_of::<L>();
        let memory = vec![L::default(); (code.vectors + 1) * each];
        let mut processor = Self {
            tape,
            code,
            first: memory.as_ptr().addr().wrapping_neg() % code.bytes / size_of::<L>(),
            memory,
        };
        for &(bits, vector) in &code.constants {
            processor.memory[processor.first + vector * each..][..each].fill(L::from_word(bits));
        }
        // A record reads its operands from the tape's own registers.
        for &(register, ty, value) in &tape.constants {
            processor.lanes_of(register).for_each(|lane| *lane = L::encode(ty, value));
        }
        processor
    }
}

impl<L: Lane> Executor<L> for Processor<'_, L> {
    fn tape(&self) -> &Tape {
        self.tape
    }

    fn lanes_of<'s>(&'s mut self, register: usize) -> impl Iterator<Item = &'s mut L>
    where
        L: 's,
    {
        let lanes = self.code.lanes::<L>();
        self.memory[self.first + register * lanes..][..lanes].iter_mut()
    }

    fn run(&mut self, _: usize, steps: u32, record: Recorder) {
        if let Some(register) = self.tape.dispatch_steps {
            self.lanes_of(register).for_each(|lane| *lane = L::from_int(steps as i32));
        }
        let mut context = Context { tape: self.tape, lanes: self.code.lanes::<L>(), record };
        let frame = self.memory[self.first..].as_mut_ptr().cast();
        // SAFETY: the text is one whole function of this type, for instructions that `Code::new` found
        // the processor to have. It addresses only the `vectors` of the frame, which `new` allocated
        // and aligned, and the data, at positions that it first clamps to the data's length.
        unsafe {
            let function = std::mem::transmute::<*const u8, Function>(self.code.text.as_ptr());
            function(frame, steps.into(), (&raw mut context).cast(), self.code.data.as_ptr());
        }
    }
}
