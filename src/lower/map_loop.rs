//! The loop that iterates a map, in the order that `problem/iterated.rs` describes. It stands in place of the time loop, with
//! its stepper, its step control and its search.

use super::clock::{Clock, Instant};
use super::events::IterateEvents;
use super::lifecycle::Lifecycle;
use super::noise::NoisePaths;
use super::projection::Projector;
use super::right_hand_side::RightHandSide;
use super::saver::Saver;
use super::time_loop::define_report;
use crate::kernel::{FunctionId, Limit};
use crate::problem::Status;

pub struct MapLoop<'b> {
    pub lifecycle: &'b Lifecycle<'b>,
    pub clock: &'b Clock<'b>,
    /// It gives the next state, and then the terms of the measures' sums.
    pub rhs: &'b RightHandSide<'b>,
    pub noise: Option<&'b NoisePaths<'b>>,
    pub events: IterateEvents<'b>,
    pub saver: Option<Saver<'b>>,
    pub projector: Option<Projector<'b>>,
}

impl MapLoop<'_> {
    /// What a dispatch runs, in order.
    pub fn phases(&self) -> Vec<FunctionId> {
        let b = self.rhs.b;
        let observe =
            b.procedure("observe", "What happens at an iterate: rows, extremes, events, the end.", || {
                self.observe()
            });
        let begin = b.procedure("begin", "Takes up a trajectory; the first time, from its start.", || {
            self.lifecycle.resume(|| {
                self.events.take_sides();
                b.run(observe);
            });
        });
        let iterate = b.procedure("iterate", "Iterates the map.", || {
            b.repeat(Limit::Dispatch, Some(self.lifecycle.running), || self.iterate(observe));
            self.lifecycle.suspend();
        });
        vec![begin, iterate, define_report(b, self.lifecycle, self.clock, self.rhs.state, self.rhs.measures)]
    }

    fn observe(&self) {
        if let Some(saver) = &self.saver {
            saver.save_iterate();
        }
        self.events.observe();
        let has_more = self.clock.now.get().tick.lt(self.clock.end.get().tick);
        self.lifecycle.running.set(self.lifecycle.is_running() & has_more);
    }

    /// A trajectory whose next iterate is not finite ends at the present one.
    fn iterate(&self, observe: FunctionId) {
        let b = self.rhs.b;
        if let Some(noise) = self.noise {
            noise.renew();
        }
        let mut next = self.rhs.at_origin().values;
        let sums = &mut next[self.rhs.state.layout.len()..];
        for (sum, earlier) in sums.iter_mut().zip(self.rhs.measures.recent_gains()) {
            *sum = earlier + *sum;
        }
        // Scaled, finite values cannot overflow their total.
        let scale = (next.len().next_power_of_two() as f64).recip();
        let is_finite = b.sum(next.iter().map(|&value| value * scale)).is_finite();
        b.when(!is_finite, || self.lifecycle.end_as(Status::Diverged));
        b.when(is_finite, || {
            self.rhs.advance_to(&next);
            let now = self.clock.now.get();
            self.clock.now.set(Instant { tick: now.tick + self.clock.stride.get(), ..now });
            if let Some(projector) = self.projector {
                projector.run();
            }
            b.run(observe);
        });
    }
}
