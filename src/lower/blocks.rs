//! A lean time loop for fixed steps with nothing to watch or save: a block of steps, then one test.
//!
//! A step adds to the state, so a component that is infinite or NaN stays so, and the test at the end of a block sees any
//! failure inside it. A block that fails is taken back and repeated one step at a time, by the same code, so the
//! trajectory ends where a test of every step would end it.

use super::clock::Clock;
use super::host::Ticks;
use super::integrator::Integrator;
use super::lifecycle::Lifecycle;
use crate::kernel::{FunctionId, Limit, Storage, Term, Type, Var};
use crate::problem::MAX_STEPS;

/// Enough steps to make one test negligible, and few enough to make repeating a block cheap.
const BLOCK_STEPS: f64 = 64.0;
/// With more operations than this, testing every step is cheaper than keeping a block's start in registers.
const MAX_EQUATION_SIZE: usize = 256;

/// Whether blocks would pay, given that nothing happens between steps.
pub fn are_worthwhile(integrator: &Integrator) -> bool {
    integrator.controller.accepts_every_sound_step()
        && integrator.stepper.can_run_in_blocks()
        && integrator.rhs.size() <= MAX_EQUATION_SIZE
}

/// Takes as many steps as the dispatch allows, unless the trajectory ends sooner.
pub fn integrate<'b>(integrator: &Integrator<'b>, lifecycle: &Lifecycle<'b>) {
    let b = integrator.rhs.b;
    let clock = integrator.clock;
    let state = integrator.rhs.state;
    let block_end = b.variable("block_end", Type::Int, Storage::Shared);
    let singular = b.variable("singular", Type::Bool, Storage::Shared);
    let step_block = define_block(integrator, block_end, singular);
    let changing = [&state.variables(), integrator.stepper.carried()].concat();

    // A last step that may be short leaves the clock one tick past the end.
    let last_tick = clock.end.get().tick + i32::from(clock.even_stride().is_none());
    let dispatch_end = tick_after(clock, b.dispatch_steps().to_real(), last_tick).named("dispatch_end");
    let has_steps_left = || lifecycle.is_running() & clock.now.get().tick.lt(dispatch_end);
    let pending = b.local("pending", has_steps_left());
    let repeating = b.local("repeating", b.truth(false));
    b.repeat(Limit::Fixed(MAX_STEPS), Some(pending), || {
        let start_time = clock.now.get();
        let start = Var::get_all(&changing);
        block_end.set(tick_after(clock, repeating.get().select(b.real(1.0), BLOCK_STEPS), dispatch_end));
        singular.set(false);
        b.run(step_block);
        let diverged = b.any(state.current().into_iter().map(|component| !component.is_finite()));
        b.when(diverged | singular.get(), || {
            clock.now.set(start_time);
            Var::set_all(&changing, &start);
            b.when(repeating.get(), || lifecycle.fail(singular.get()));
            repeating.set(true);
        });
        lifecycle.running.set(lifecycle.is_running() & !clock.has_reached_end());
        pending.set(has_steps_left());
    });
}

/// The inner loop is a function of its own because naga gives each loop a counter that starts with the function. Carried
/// from block to block, the counter would need vector registers.
fn define_block<'b>(integrator: &Integrator<'b>, block_end: Var<'b>, singular: Var<'b>) -> FunctionId {
    let b = integrator.rhs.b;
    b.procedure("step_block", "Steps to the end of a block, whatever becomes of the state.", || {
        let stepping = b.local("stepping", b.truth(true));
        b.repeat(Limit::UNCOUNTED, Some(stepping), || {
            let (plan, step) = integrator.attempt(integrator.clock.end.get());
            integrator.commit(&step, &step.result, plan.end);
            b.when(step.singular, || singular.set(true));
            stepping.set(plan.end.tick.lt(block_end.get()));
        });
    })
}

/// The clock's tick after `steps` more steps, or `limit` if that is sooner.
fn tick_after<'b>(clock: &Clock<'b>, steps: Term<'b>, limit: Term<'b>) -> Term<'b> {
    let now = clock.now.get().tick;
    // The product could overflow an integer. As a real it is exact, for a stride is a power of two.
    let ticks = (steps * clock.stride.get().to_real()).min(Ticks::MAX).to_int();
    ticks.lt(limit - now).select(now + ticks, limit)
}
