//! A lean time loop for fixed steps with nothing to watch or save: a block of steps, then one test.
//!
//! A step adds to the state, so a component that is infinite or NaN stays so, and the test at the
//! end of a block sees any failure inside it. A block that fails is taken back and repeated one step
//! at a time, by the same code, so the trajectory ends where a test of every step would end it.

use super::trajectory::Trajectory;
use crate::kernel::{FunctionId, Limit, Storage, Term, Type, Var};
use crate::problem::methods::Tableau;
use crate::problem::{MAX_STEPS, Status};

/// The test is then a negligible part of a block, and repeating a block a small part of a dispatch.
const BLOCK_STEPS: f64 = 64.0;
/// Beside larger equations a test of every step costs less than the registers for a block's start.
const MAX_EQUATION_SIZE: usize = 256;

impl<'b> Trajectory<'b> {
    /// Whether the equations are small, and nothing but the end of the run happens between steps.
    pub fn suits_blocks(&self) -> bool {
        self.control.is_none()
            && self.events.is_empty()
            && self.switches.is_empty()
            && self.watchlist.is_empty()
            && self.path.is_none()
            && self.measures.iter().all(|measure| measure.after.is_none() && measure.recent.is_none())
            && self.size_of_equations() <= MAX_EQUATION_SIZE
    }

    /// Takes as many steps as the dispatch allows, unless the trajectory ends sooner.
    pub fn integrate_in_blocks(&self, tableau: &Tableau) {
        let b = self.b;
        let block_end = b.variable("block_end", Type::Int, Storage::Shared);
        let singular = b.variable("singular", Type::Bool, Storage::Shared);
        let step_block = self.define_block(tableau, block_end, singular);
        let turns = self.turns.iter().map(|&(_, _, turns)| turns);
        let changing: Vec<Var> = self.state.iter().chain(&self.slope).copied().chain(turns).collect();

        // A last step that may be short leaves the clock one tick past the end.
        let last_tick = self.end.get().tick + i32::from(self.even_stride().is_none());
        let dispatch_end = self.tick_after(b.dispatch_steps().to_real(), last_tick).named("dispatch_end");
        let has_steps_left = || self.running.get() & self.now.get().tick.lt(dispatch_end);
        let pending = b.local("pending", has_steps_left());
        let repeating = b.local("repeating", b.truth(false));
        b.repeat(Limit::Fixed(MAX_STEPS), Some(pending), || {
            let start_time = self.now.get();
            let start: Vec<Term> = changing.iter().map(|variable| variable.get()).collect();
            block_end.set(self.tick_after(repeating.get().select(b.real(1.0), BLOCK_STEPS), dispatch_end));
            singular.set(false);
            b.run(step_block);
            let diverged = b.any(self.current().into_iter().map(|component| !component.is_finite()));
            b.when(diverged | singular.get(), || {
                self.now.set(start_time);
                changing.iter().zip(start).for_each(|(variable, value)| variable.set(value));
                self.fail_unless(!repeating.get(), singular.get(), Status::Diverged);
                repeating.set(true);
            });
            self.running.set(self.running.get() & !self.has_reached(self.end.get()));
            pending.set(has_steps_left());
        });
    }

    /// The inner loop is a function of its own because naga gives each loop a counter that starts
    /// with the function. Carried from block to block, the counter would need vector registers.
    fn define_block(&self, tableau: &Tableau, block_end: Var<'b>, singular: Var<'b>) -> FunctionId {
        let b = self.b;
        b.procedure(("step_block", "Steps to the end of a block, whatever becomes of the state."), || {
            let stepping = b.local("stepping", b.truth(true));
            b.repeat(Limit::UNCOUNTED, Some(stepping), || {
                let leg = self.next_leg();
                let step = self.explicit_step(tableau, (leg.ticks * self.formulas.tick.get()).named("h"));
                self.commit(&step, &step.result, leg.end);
                b.when(step.singular, || singular.set(true));
                stepping.set(leg.end.tick.lt(block_end.get()));
            });
        })
    }

    /// The clock's tick after `steps` more steps, or `limit` if that is sooner.
    fn tick_after(&self, steps: Term<'b>, limit: Term<'b>) -> Term<'b> {
        let now = self.now.get().tick;
        // The product could overflow an integer. As a real it is exact, for a stride is a power of two.
        let ticks = (steps * self.stride.get().to_real()).min(1.75 * f64::from(MAX_STEPS)).to_int();
        ticks.lt(limit - now).select(now + ticks, limit)
    }
}
