//! The layout of the memory that the code works on.
//!
//! The frame is an array of vectors: the tape's registers, several ways of each, and after them
//! constants, spilled values and loop counters. The code touches no other memory but the data.

use rustc_hash::FxHashMap;

pub struct Frame {
    /// The vectors that each register of the tape has.
    pub ways: usize,
    /// The length of the frame.
    pub vectors: usize,
    /// The vector that holds each constant, by the constant's bits.
    pub constants: FxHashMap<u64, usize>,
    spare: Vec<usize>,
}

impl Frame {
    pub fn new(registers: usize, ways: usize) -> Self {
        Self { ways, vectors: registers * ways, constants: FxHashMap::default(), spare: Vec::new() }
    }

    /// The vector that holds one way of a register of the tape.
    pub fn register(&self, register: usize, way: usize) -> usize {
        register * self.ways + way
    }

    pub fn new_vector(&mut self) -> usize {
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
}
