//! Rearranges a kernel for shader compilers, which inline every call and mostly keep the order that
//! they are given. The CPU back end has its own scheduler and takes the kernel as it was built.

use rustc_hash::{FxHashMap, FxHashSet};

use super::pairing::pair_sines;
use super::pressure::reordered;
use super::reroll::rerolled;
use super::{FunctionId, Kernel, Statement, Value};

/// A kernel that does the same operations on the same operands.
pub fn arranged_for_shaders(kernel: &Kernel) -> Kernel {
    let mut kernel = kernel.clone();
    let mut roomy_formulas = Vec::new();
    for k in 0..kernel.functions.len() {
        let body = std::mem::take(&mut kernel.functions[k].body);
        let mut uses = FxHashMap::default();
        count_uses(&kernel, &body, &mut uses);
        for &(_, result) in &kernel.functions[k].results {
            *uses.entry(result).or_default() += 1;
        }
        let mut arranger = Arranger { kernel: &mut kernel, uses, is_crowded: false };
        let body = arranger.block(body);
        if !arranger.is_crowded && !kernel.functions[k].results.is_empty() {
            roomy_formulas.push(FunctionId(k));
        }
        kernel.functions[k].body = body;
    }
    pair_sines(&mut kernel, &roomy_formulas);
    kernel
}

fn count_uses(kernel: &Kernel, body: &[Statement], uses: &mut FxHashMap<Value, usize>) {
    for statement in body {
        let mut operands = statement.operands();
        match statement {
            Statement::Let(value) => operands.extend(kernel.values[value.0].op.operands()),
            Statement::If { body, .. } | Statement::Loop { body, .. } => count_uses(kernel, body, uses),
            _ => {}
        }
        for operand in operands {
            *uses.entry(operand).or_default() += 1;
        }
    }
}

/// Works on one function.
struct Arranger<'k> {
    kernel: &'k mut Kernel,
    /// How often the function uses each value.
    uses: FxHashMap<Value, usize>,
    /// Whether some of it has been reordered to save registers.
    is_crowded: bool,
}

impl Arranger<'_> {
    fn block(&mut self, body: Vec<Statement>) -> Vec<Statement> {
        let mut arranged = Vec::new();
        let mut run = Vec::new();
        for mut statement in body {
            if let Statement::Let(value) = statement {
                run.push(value);
                continue;
            }
            arranged.extend(self.run(std::mem::take(&mut run)));
            if let Statement::If { body, .. } | Statement::Loop { body, .. } = &mut statement {
                *body = self.block(std::mem::take(body));
            }
            arranged.push(statement);
        }
        arranged.extend(self.run(run));
        arranged
    }

    /// Arranges consecutive `Let`s, which may go in any order that has operands first.
    fn run(&mut self, mut run: Vec<Value>) -> Vec<Statement> {
        let mut inner_uses = FxHashMap::<Value, usize>::default();
        for &operand in run.iter().flat_map(|value| self.kernel.values[value.0].op.operands()) {
            *inner_uses.entry(operand).or_default() += 1;
        }
        let needed_later: FxHashSet<Value> =
            run.iter().copied().filter(|value| self.uses.get(value) > inner_uses.get(value)).collect();
        if let Some(order) = reordered(self.kernel, &run, &needed_later) {
            self.is_crowded = true;
            run = order;
        }
        rerolled(self.kernel, &run, &needed_later)
            .unwrap_or_else(|| run.into_iter().map(Statement::Let).collect())
    }
}
