//! Plain f64 evaluation with the standard library's functions.

use std::sync::Arc;

use super::{Batch, Binary, Expr, ExprMap, Graph, Node, Staircase, Unary};

#[derive(Clone, Copy)]
enum Instruction {
    Number(f64),
    Input(u32),
    Unary(Unary, u32),
    Binary(Binary, u32, u32),
    Power(u32, i32),
    Select(u32, u32, u32),
    Lookup(u32, u32),
    Entry(u32, u32, u32),
}

/// Some expressions as a function of some symbols, ready to be evaluated many times.
#[derive(Clone)]
pub struct Evaluator {
    instructions: Vec<Instruction>,
    staircases: Vec<Arc<Staircase>>,
    batch: Arc<Batch>,
    outputs: Vec<u32>,
    values: Vec<f64>,
    /// Each result's error; empty in exact evaluation.
    jitter: Vec<Jitter>,
    /// The position and the bits of each input that is used, and whether the values belong to those.
    latest_inputs: Vec<(u32, u64)>,
    is_current: bool,
}

/// The error of one operation: rounding's is relative, and underflow's is absolute.
#[derive(Clone, Copy, Default)]
pub struct Jitter {
    pub relative: f64,
    pub absolute: f64,
}

impl Jitter {
    /// Underflow can make a number zero, but neither changes its sign nor moves a zero.
    pub fn apply(self, value: f64) -> f64 {
        let rounded = value * (1.0 + self.relative);
        if self.absolute == 0.0 || value == 0.0 || value.is_nan() {
            return rounded;
        }
        (rounded.abs() + self.absolute).max(0.0).copysign(rounded)
    }
}

impl Evaluator {
    /// `inputs` must list every symbol in `outputs`.
    pub fn new(graph: &Graph, inputs: &[Expr], outputs: &[Expr]) -> Self {
        let nodes = graph.reachable(outputs);
        let slot: ExprMap<u32> = nodes.iter().map(|&(e, _)| e).zip(0..).collect();
        let input: ExprMap<u32> = inputs.iter().copied().zip(0..).collect();
        let mut staircases = Vec::new();
        let instruction = |&(e, node): &(Expr, Node)| match node {
            Node::Number(bits) => Instruction::Number(f64::from_bits(bits)),
            Node::Symbol(_) => Instruction::Input(input[&e]),
            Node::Unary(op, a) => Instruction::Unary(op, slot[&a]),
            Node::Binary(op, a, b) => Instruction::Binary(op, slot[&a], slot[&b]),
            Node::Power(a, n) => Instruction::Power(slot[&a], n),
            Node::Select(c, a, b) => Instruction::Select(slot[&c], slot[&a], slot[&b]),
            Node::Lookup(index, a) => {
                staircases.push(graph.staircase(index));
                Instruction::Lookup(staircases.len() as u32 - 1, slot[&a])
            }
            Node::Entry(offset, row, step) => Instruction::Entry(offset, slot[&row], slot[&step]),
        };
        Self {
            instructions: nodes.iter().map(instruction).collect(),
            staircases,
            batch: graph.batch().cloned().unwrap_or_default(),
            outputs: outputs.iter().map(|e| slot[e]).collect(),
            values: vec![0.0; nodes.len()],
            jitter: Vec::new(),
            latest_inputs: nodes.iter().filter_map(|(e, _)| Some((*input.get(e)?, 0))).collect(),
            is_current: false,
        }
    }

    /// From now on, gives each input, constant and operation its own error.
    pub fn jitter(&mut self, mut error: impl FnMut() -> Jitter) {
        let exact = Jitter::default();
        let jitter = |instruction: &Instruction| match instruction {
            // Whole exponents must stay whole, or a negative base would give NaN.
            Instruction::Number(x) if x.fract() == 0.0 && x.abs() < 1e6 => exact,
            Instruction::Unary(Unary::Neg | Unary::Abs | Unary::Sign | Unary::Floor, _) => exact,
            Instruction::Binary(Binary::Min | Binary::Max, ..) | Instruction::Select(..) => exact,
            _ => error(),
        };
        self.jitter = self.instructions.iter().map(jitter).collect();
        for instruction in &self.instructions {
            // A device counts rows and steps exactly.
            if let Instruction::Entry(_, row, step) = *instruction {
                self.jitter[row as usize] = exact;
                self.jitter[step as usize] = exact;
            }
        }
        self.is_current = false;
    }

    pub fn evaluate(&mut self, inputs: &[f64]) {
        self.is_current = false;
        for (i, instruction) in self.instructions.iter().enumerate() {
            let at = |slot: u32| self.values[slot as usize];
            let value = match *instruction {
                Instruction::Number(x) => x,
                Instruction::Input(k) => inputs[k as usize],
                Instruction::Unary(op, a) => op.apply(at(a)),
                Instruction::Binary(op, a, b) => op.apply(at(a), at(b)),
                Instruction::Power(a, 2) => at(a) * at(a),
                Instruction::Power(a, n) => at(a).powi(n),
                Instruction::Select(c, a, b) => at(if at(c) != 0.0 { a } else { b }),
                Instruction::Lookup(k, a) => self.staircases[k as usize].at(at(a)),
                Instruction::Entry(offset, row, step) => self.batch.at(offset, at(row), at(step)),
            };
            self.values[i] = self.jitter.get(i).map_or(value, |jitter| jitter.apply(value));
        }
    }

    /// Evaluates unless the inputs that it uses are those of the latest evaluation. Returns whether it had to.
    pub fn update(&mut self, inputs: &[f64]) -> bool {
        let is_same = |&(k, bits): &(u32, u64)| inputs[k as usize].to_bits() == bits;
        if self.is_current && self.latest_inputs.iter().all(is_same) {
            return false;
        }
        for (k, bits) in &mut self.latest_inputs {
            *bits = inputs[*k as usize].to_bits();
        }
        self.evaluate(inputs);
        self.is_current = true;
        true
    }

    /// A result of the latest evaluation.
    pub fn output(&self, index: usize) -> f64 {
        self.values[self.outputs[index] as usize]
    }

    pub fn outputs(&self) -> impl Iterator<Item = f64> {
        self.outputs.iter().map(|&slot| self.values[slot as usize])
    }

    /// The largest magnitude that the latest evaluation passed through.
    pub fn largest_intermediate(&self) -> f64 {
        self.values.iter().fold(0.0, |largest, value| value.abs().max(largest))
    }

    /// The largest angle whose sine, cosine or tangent the latest evaluation took.
    pub fn largest_angle(&self) -> f64 {
        self.instructions.iter().fold(0.0, |largest, instruction| match *instruction {
            Instruction::Unary(Unary::Sin | Unary::Cos | Unary::Tan | Unary::Bessel(_), a) => {
                self.values[a as usize].abs().max(largest)
            }
            _ => largest,
        })
    }

    fn chooses_form(&self, condition: u32) -> bool {
        match self.instructions[condition as usize] {
            Instruction::Binary(Binary::And | Binary::Or, first, _) => self.chooses_form(first),
            instruction => matches!(instruction, Instruction::Binary(Binary::Within | Binary::Below, ..)),
        }
    }

    /// A hash of which side of each discontinuity the latest evaluation was on.
    pub fn branches(&self) -> u64 {
        let at = |slot: u32| self.values[slot as usize];
        let side = |(instruction, &value): (&Instruction, &f64)| match *instruction {
            Instruction::Select(c, ..) if self.chooses_form(c) => None,
            Instruction::Select(c, ..) => Some(f64::from(at(c) != 0.0)),
            Instruction::Lookup(k, a) => Some(self.staircases[k as usize].step(at(a)) as f64),
            Instruction::Unary(Unary::Sign | Unary::Floor, _) => Some(value),
            Instruction::Binary(Binary::Mod, a, b) => Some((at(a) / at(b)).floor()),
            Instruction::Binary(Binary::Atan2, y, x) => Some(f64::from(at(x) < 0.0 && at(y) < 0.0)),
            _ => None,
        };
        let sides = self.instructions.iter().zip(&self.values).filter_map(side);
        sides.fold(0, |hash, side| hash.wrapping_mul(0x100_0000_01b3).wrapping_add(side as i64 as u64))
    }
}

impl Graph {
    /// Each root's value at one point.
    pub fn values_at(&self, roots: &[Expr], point: impl Fn(Expr) -> f64) -> Vec<f64> {
        let symbols = self.symbols_in(roots);
        let mut evaluator = Evaluator::new(self, &symbols, roots);
        evaluator.evaluate(&symbols.into_iter().map(point).collect::<Vec<_>>());
        evaluator.outputs().collect()
    }
}

/// Each root's value at a point, and a first-order bound on its error if every input and
/// operation were rounded to f32.
pub fn rounding_bounds(graph: &Graph, roots: &[Expr], point: impl Fn(Expr) -> f64) -> Vec<(f64, f64)> {
    let mut known = ExprMap::<(f64, f64)>::default();
    for (e, node) in graph.reachable(roots) {
        let (value, inherited) = match node {
            Node::Number(bits) => (f64::from_bits(bits), 0.0),
            Node::Symbol(_) => (point(e), 0.0),
            Node::Unary(op, a) => {
                let (a, da) = known[&a];
                (op.apply(a), (op.apply(a + da) - op.apply(a)).abs())
            }
            Node::Binary(op, a, b) => {
                let (a, da) = known[&a];
                let (b, db) = known[&b];
                let value = op.apply(a, b);
                (value, (op.apply(a + da, b) - value).abs() + (op.apply(a, b + db) - value).abs())
            }
            Node::Power(a, n) => {
                let (a, da) = known[&a];
                (a.powi(n), ((a + da).powi(n) - a.powi(n)).abs())
            }
            Node::Select(c, a, b) => known[if known[&c].0 != 0.0 { &a } else { &b }],
            Node::Lookup(index, a) => (graph.staircase(index).at(known[&a].0), 0.0),
            Node::Entry(offset, row, step) => {
                let (row, _) = known[&row];
                let (step, _) = known[&step];
                match graph.batch() {
                    Some(batch) if row.fract() == 0.0 => (batch.at(offset, row, step), 0.0),
                    // A random row stands for any sequence, since what is concluded must hold for later batches.
                    _ => (row.abs() * (0.5 + Binary::Hash.apply(step.round(), offset.into())), 0.0),
                }
            }
        };
        known.insert(e, (value, inherited + value.abs() * f64::from(f32::EPSILON) / 2.0));
    }
    roots.iter().map(|root| known[root]).collect()
}
