//! How long values are needed, and whether a variable holds still for that long.
//!
//! Back ends report their statements in order, and then ask.

use rustc_hash::FxHashMap;

use super::VariableId;

#[derive(Default)]
pub struct Lifetimes {
    now: usize,
    /// By value.
    defined: Vec<Option<usize>>,
    last_use: Vec<Option<usize>>,
    assigned: FxHashMap<VariableId, Vec<usize>>,
    /// Where each open loop began, and the older values that it uses.
    loops: Vec<(usize, Vec<usize>)>,
}

fn note(positions: &mut Vec<Option<usize>>, value: usize, now: usize) {
    if positions.len() <= value {
        positions.resize(value + 1, None);
    }
    positions[value] = Some(now);
}

impl Lifetimes {
    /// Moves on to the next statement. The first is at position 0.
    pub fn advance(&mut self) {
        self.now += 1;
    }

    pub fn define(&mut self, value: usize) {
        note(&mut self.defined, value, self.now);
    }

    pub fn uses(&mut self, value: usize) {
        note(&mut self.last_use, value, self.now);
        // A value from outside a loop is needed again in the next round.
        if let (Some((began, older)), Some(Some(defined))) = (self.loops.last_mut(), self.defined.get(value))
            && defined < began
        {
            older.push(value);
        }
    }

    pub fn assigns(&mut self, variable: VariableId) {
        self.assigned.entry(variable).or_default().push(self.now);
    }

    pub fn enter_loop(&mut self) {
        self.loops.push((self.now, Vec::new()));
    }

    pub fn leave_loop(&mut self) {
        let (_, older) = self.loops.pop().expect("inside a loop");
        for value in older {
            self.uses(value);
        }
    }

    pub fn last_use(&self, value: usize) -> Option<usize> {
        *self.last_use.get(value)?
    }

    /// Whether a value read from `variable` needs no copy of its own.
    pub fn is_stable(&self, value: usize, variable: VariableId) -> bool {
        let (Some(&Some(first)), Some(last)) = (self.defined.get(value), self.last_use(value)) else {
            return true;
        };
        let assignments = self.assigned.get(&variable).map_or(&[][..], Vec::as_slice);
        assignments.get(assignments.partition_point(|&at| at <= first)).is_none_or(|&at| at >= last)
    }
}
