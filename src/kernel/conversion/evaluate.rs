//! Runs a conversion on the host, one operation at a time over a strip of trajectories.

use std::ops::Range;

use super::{Conversion, Node, Operation};
use crate::blocks;

/// The strips of a few dozen nodes fit in the first-level cache.
const LONG_STRIP: usize = 128;
/// More nodes than this, as thousands of measures have, take short strips, which saves most of their memory.
const MANY_NODES: usize = 1 << 12;
const SHORT_STRIP: usize = 16;

struct Block<'a, 'c, const STRIP: usize> {
    conversion: &'a Conversion,
    fields: &'a [&'a [f64]],
    lists: &'a [&'a [f64]],
    rows: Range<usize>,
    outputs: &'a mut [&'c mut [f64]],
}

/// The operation is matched outside the loop, so that each loop is plain vector code.
#[inline(always)]
fn apply_to_strip(operation: Operation, [a, b, c]: [&[f64]; 3], results: &mut [f64]) {
    macro_rules! loop_for_each {
        ($($name:ident)*) => {
            match operation {
                $(Operation::$name => {
                    for (((result, &a), &b), &c) in results.iter_mut().zip(a).zip(b).zip(c) {
                        *result = Operation::$name.apply(a, b, c);
                    }
                })*
            }
        };
    }
    loop_for_each!(Add Subtract Multiply Divide Negate Abs Sqrt Floor Round Less LessEqual Equal And Or IsFinite Select);
}

#[inline(always)]
fn common_bits(values: &[f64]) -> Option<u64> {
    let first = values[0].to_bits();
    let mut differing = first ^ values[values.len() - 1].to_bits();
    if differing == 0 {
        for value in values {
            differing |= value.to_bits() ^ first;
        }
    }
    (differing == 0).then_some(first)
}

impl<'a, const STRIP: usize> Block<'a, '_, STRIP> {
    #[inline(always)]
    fn strip<'s>(&self, node: usize, rows: &Range<usize>, strips: &'s [[f64; STRIP]]) -> &'s [f64]
    where
        'a: 's,
    {
        match self.conversion.nodes[node] {
            Node::Field(k) => &self.fields[k][rows.clone()],
            Node::Listed(k) => &self.lists[k][rows.clone()],
            Node::Digit(_) => unreachable!("the host has each trajectory's inputs"),
            Node::Constant(_) | Node::Apply(..) => &strips[node][..rows.len()],
        }
    }
}

impl<const STRIP: usize> pulp::WithSimd for Block<'_, '_, STRIP> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) {
        let Conversion { nodes, outputs } = self.conversion;
        let start =
            |node: &Node| [if let Node::Constant(bits) = node { f64::from_bits(*bits) } else { 0.0 }; STRIP];
        let mut strips: Vec<[f64; STRIP]> = nodes.iter().map(start).collect();
        // The bits of each node whose strip holds one value. Times and statuses mostly do.
        let mut uniform: Vec<Option<u64>> = nodes
            .iter()
            .map(|node| if let Node::Constant(bits) = node { Some(*bits) } else { None })
            .collect();
        for first in self.rows.clone().step_by(STRIP) {
            let rows = first..self.rows.end.min(first + STRIP);
            for (position, node) in nodes.iter().enumerate() {
                let (earlier, rest) = strips.split_at_mut(position);
                match *node {
                    Node::Constant(_) => {}
                    Node::Apply(operation, [a, b, c]) => {
                        let bits = uniform[a].zip(uniform[b]).zip(uniform[c]).map(|((a, b), c)| {
                            operation.apply(f64::from_bits(a), f64::from_bits(b), f64::from_bits(c)).to_bits()
                        });
                        match bits {
                            Some(_) if bits == uniform[position] => {}
                            Some(bits) => rest[0].fill(f64::from_bits(bits)),
                            None => {
                                let operands = [
                                    self.strip(a, &rows, earlier),
                                    self.strip(b, &rows, earlier),
                                    self.strip(c, &rows, earlier),
                                ];
                                apply_to_strip(operation, operands, &mut rest[0]);
                            }
                        }
                        uniform[position] = bits;
                    }
                    _ => uniform[position] = common_bits(self.strip(position, &rows, earlier)),
                }
            }
            // The outputs start as zeros.
            for (k, &node) in outputs.iter().enumerate().filter(|&(_, &node)| uniform[node] != Some(0)) {
                let values = self.strip(node, &rows, &strips);
                self.outputs[k][first - self.rows.start..][..rows.len()].copy_from_slice(values);
            }
        }
    }
}

impl Conversion {
    /// Each output for `count` trajectories. Here a list has an entry for each of them.
    pub fn evaluate(
        &self,
        fields: &[impl AsRef<[f64]>],
        lists: &[impl AsRef<[f64]>],
        count: usize,
    ) -> Vec<Vec<f64>> {
        let fields: Vec<&[f64]> = fields.iter().map(AsRef::as_ref).collect();
        let lists: Vec<&[f64]> = lists.iter().map(AsRef::as_ref).collect();
        let mut columns: Vec<Vec<f64>> = self.outputs.iter().map(|_| vec![0.0; count]).collect();
        blocks::fill(columns.iter_mut().map(Vec::as_mut_slice), |rows, outputs| {
            let arch = pulp::Arch::new();
            if self.nodes.len() > MANY_NODES {
                arch.dispatch(Block::<SHORT_STRIP> {
                    conversion: self,
                    fields: &fields,
                    lists: &lists,
                    rows,
                    outputs,
                });
            } else {
                arch.dispatch(Block::<LONG_STRIP> {
                    conversion: self,
                    fields: &fields,
                    lists: &lists,
                    rows,
                    outputs,
                });
            }
        });
        columns
    }
}
