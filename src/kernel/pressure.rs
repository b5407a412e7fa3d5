//! Orders straight-line code so that few values are alive at once, and so few registers spill.
//!
//! A forward sweep does each operation as soon as it frees a register for its result, and a backward
//! sweep does each as late as costs no register. That finds a local minimum near the order it starts
//! from, so three starting orders are tried.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Kernel, Op, Operator, Value};

/// With no more values alive than this, the order stays as it was written, which reads better.
const FEW_VALUES: usize = 48;
/// A call of more operations than this needs many registers of its own.
const LARGE_CALL: usize = 128;

/// Another order for the values of consecutive `Let`s, if one is worth having.
/// `needed_later` holds those of them that something after the run uses.
pub fn reordered(kernel: &Kernel, run: &[Value], needed_later: &FxHashSet<Value>) -> Option<Vec<Value>> {
    let graph = Graph::new(kernel, run, needed_later);
    let written: Vec<usize> = (0..graph.nodes.len()).collect();
    let written_peak = graph.peak(&written);
    if written_peak <= FEW_VALUES {
        return None;
    }
    let starts = [written, graph.longest_path_first(), graph.large_calls_last()];
    let orders = starts.map(|start| graph.sweep_backward(&graph.sweep_forward(&start)));
    let best = orders.into_iter().min_by_key(|order| graph.peak(order))?;
    let values = best.iter().map(|&node| graph.nodes[node].value);
    (graph.peak(&best) < written_peak).then(|| with_free_values(kernel, run, values))
}

/// Reads and results only name a register, and a GPU negates or takes a magnitude as it reads one.
fn is_free(op: &Op) -> bool {
    matches!(op, Op::Read(_) | Op::Result(..) | Op::Apply(Operator::Neg | Operator::Abs, _))
}

/// The whole run: `ordered`, with each free value just before its first use.
fn with_free_values(kernel: &Kernel, run: &[Value], ordered: impl Iterator<Item = Value>) -> Vec<Value> {
    fn place(kernel: &Kernel, value: Value, waiting: &mut FxHashSet<Value>, placed: &mut Vec<Value>) {
        if waiting.remove(&value) {
            for &operand in kernel.values[value.0].op.operands() {
                place(kernel, operand, waiting, placed);
            }
            placed.push(value);
        }
    }
    let mut waiting = run.iter().copied().collect();
    let mut placed = Vec::new();
    for value in ordered.chain(run.iter().copied()) {
        place(kernel, value, &mut waiting, &mut placed);
    }
    placed
}

/// An operation, with the registers that it reads and writes.
struct Node {
    value: Value,
    inputs: Vec<usize>,
    outputs: Vec<usize>,
    is_large_call: bool,
}

/// One for each number that the run computes. Values from before the run are left out.
struct Register {
    producer: usize,
    users: Vec<usize>,
    is_needed_later: bool,
}

#[derive(Default)]
struct Graph {
    nodes: Vec<Node>,
    registers: Vec<Register>,
}

impl Graph {
    fn new(kernel: &Kernel, run: &[Value], needed_later: &FxHashSet<Value>) -> Self {
        let mut graph = Self::default();
        let mut register_of = FxHashMap::<Value, usize>::default();
        let mut node_of = FxHashMap::<Value, usize>::default();
        for &value in run {
            let op = &kernel.values[value.0].op;
            let mut inputs: Vec<usize> =
                op.operands().iter().filter_map(|operand| register_of.get(operand).copied()).collect();
            let register = match op {
                Op::Result(call, _) => node_of.get(call).map(|&node| graph.add_register(node)),
                _ if is_free(op) => inputs.first().copied(),
                _ => {
                    let node = graph.nodes.len();
                    inputs.sort_unstable();
                    inputs.dedup();
                    for &input in &inputs {
                        graph.registers[input].users.push(node);
                    }
                    let callee = if let Op::Call(f, _) = op { Some(&kernel.functions[f.0]) } else { None };
                    let is_large_call = callee.is_some_and(|f| kernel.size(&f.body) > LARGE_CALL);
                    graph.nodes.push(Node { value, inputs, outputs: Vec::new(), is_large_call });
                    node_of.insert(value, node);
                    callee.is_none().then(|| graph.add_register(node))
                }
            };
            if let Some(register) = register {
                register_of.insert(value, register);
                graph.registers[register].is_needed_later |= needed_later.contains(&value);
            }
        }
        graph
    }

    fn add_register(&mut self, producer: usize) -> usize {
        self.nodes[producer].outputs.push(self.registers.len());
        self.registers.push(Register { producer, users: Vec::new(), is_needed_later: false });
        self.registers.len() - 1
    }

    fn producers(&self, node: usize) -> impl Iterator<Item = usize> {
        self.nodes[node].inputs.iter().map(|&input| self.registers[input].producer)
    }

    fn users(&self, node: usize) -> impl Iterator<Item = usize> {
        self.nodes[node].outputs.iter().flat_map(|&output| &self.registers[output].users).copied()
    }

    /// For each register, how often it is read. Being needed later counts as a read that never comes.
    fn read_counts(&self) -> Vec<usize> {
        self.registers.iter().map(|r| r.users.len() + usize::from(r.is_needed_later)).collect()
    }

    /// The most registers alive at once; if there are large calls, the most alive across one.
    fn peak(&self, order: &[usize]) -> usize {
        let has_large_calls = self.nodes.iter().any(|node| node.is_large_call);
        let mut reads_left = self.read_counts();
        let mut alive = 0;
        let mut peak = 0;
        for node in order.iter().map(|&node| &self.nodes[node]) {
            for &input in &node.inputs {
                reads_left[input] -= 1;
                alive -= usize::from(reads_left[input] == 0);
            }
            alive += node.outputs.len();
            if node.is_large_call || !has_large_calls {
                peak = peak.max(alive);
            }
        }
        peak
    }

    /// By the length of the longest path to a result. A factorisation then finishes each column in turn.
    fn longest_path_first(&self) -> Vec<usize> {
        let mut heights = vec![0; self.nodes.len()];
        for node in (0..self.nodes.len()).rev() {
            heights[node] = self.users(node).map(|user| heights[user] + 1).max().unwrap_or(0);
        }
        let mut order: Vec<usize> = (0..self.nodes.len()).collect();
        order.sort_by_key(|&node| Reverse(heights[node]));
        order
    }

    /// All that can precede a large call does. A Runge-Kutta step then keeps sums in place of stages.
    fn large_calls_last(&self) -> Vec<usize> {
        let mut calls_before = vec![0; self.nodes.len()];
        for node in 0..self.nodes.len() {
            let through =
                |producer: usize| calls_before[producer] + usize::from(self.nodes[producer].is_large_call);
            calls_before[node] = self.producers(node).map(through).max().unwrap_or(0);
        }
        let mut order: Vec<usize> = (0..self.nodes.len()).collect();
        order.sort_by_key(|&node| (calls_before[node], self.nodes[node].is_large_call));
        order
    }

    /// Follows `order`, but takes at once any operation that frees as many registers as it fills.
    fn sweep_forward(&self, order: &[usize]) -> Vec<usize> {
        let positions = positions(order);
        let mut reads_left = self.read_counts();
        let mut is_done = vec![false; order.len()];
        let mut swept = Vec::new();
        for position in 0..order.len() {
            let mut queue = BinaryHeap::from([Reverse(position)]);
            while let Some(Reverse(position)) = queue.pop() {
                let node = order[position];
                if std::mem::replace(&mut is_done[node], true) {
                    continue;
                }
                swept.push(node);
                let mut affected: Vec<usize> = self.users(node).collect();
                for &input in &self.nodes[node].inputs {
                    reads_left[input] -= 1;
                    if reads_left[input] == 1 {
                        affected.extend(&self.registers[input].users);
                    }
                }
                for other in affected {
                    let Node { inputs, outputs, .. } = &self.nodes[other];
                    let freed = inputs.iter().filter(|&&input| reads_left[input] == 1).count();
                    if freed >= outputs.len() && self.producers(other).all(|producer| is_done[producer]) {
                        queue.push(Reverse(positions[other]));
                    }
                }
            }
        }
        swept
    }

    /// The same from the end: an operation goes last if that keeps no more operands alive than results.
    fn sweep_backward(&self, order: &[usize]) -> Vec<usize> {
        let positions = positions(order);
        let mut is_alive: Vec<bool> = self.registers.iter().map(|r| r.is_needed_later).collect();
        let mut is_done = vec![false; order.len()];
        let mut swept = Vec::new();
        for position in (0..order.len()).rev() {
            let mut queue = BinaryHeap::from([position]);
            while let Some(position) = queue.pop() {
                let node = order[position];
                if std::mem::replace(&mut is_done[node], true) {
                    continue;
                }
                swept.push(node);
                let mut affected: Vec<usize> = self.producers(node).collect();
                for &input in &self.nodes[node].inputs {
                    if !std::mem::replace(&mut is_alive[input], true) {
                        affected.extend(&self.registers[input].users);
                    }
                }
                for other in affected {
                    let Node { inputs, outputs, .. } = &self.nodes[other];
                    let prolonged = inputs.iter().filter(|&&input| !is_alive[input]).count();
                    if prolonged <= outputs.len() && self.users(other).all(|user| is_done[user]) {
                        queue.push(positions[other]);
                    }
                }
            }
        }
        swept.reverse();
        swept
    }
}

/// Where each node is in `order`.
fn positions(order: &[usize]) -> Vec<usize> {
    let mut positions = vec![0; order.len()];
    for (position, &node) in order.iter().enumerate() {
        positions[node] = position;
    }
    positions
}
