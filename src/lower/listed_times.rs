//! The instants of `output.save_at`, which a kernel reads from its data.

use super::clock::{Clock, Instant, Upcoming};
use super::host::Ticks;
use super::registry::{HostValue, Registry};
use crate::kernel::{Builder, Term, Type, Var};
use crate::problem::{ListedTimes, Schedule};

/// A tick is stored as two digits in this base, which f32 holds exactly.
const BASE: u32 = 1 << 15;

/// How the kernel's data holds the instants. Each list has one more entry at each end, so that the rows before the first
/// and after the last can be looked at.
enum Stored<'b> {
    /// All trajectories have one schedule. Each row has its tick's two digits and its fraction, from this position on.
    Ticks(u32),
    /// The times, counted from the list's first. A trajectory's instants are only as exact as its precision.
    Times {
        /// The position of the trajectory's first time, and 1 or -1 for the way to its next.
        first: HostValue<'b>,
        stride: HostValue<'b>,
        start: HostValue<'b>,
    },
}

pub struct ListedInstants<'b> {
    b: &'b Builder,
    clock: &'b Clock<'b>,
    stored: Stored<'b>,
    rows: HostValue<'b>,
    /// The next row.
    pub next: Var<'b>,
}

fn share_ticks(b: &Builder, schedule: &Schedule) -> u32 {
    let base = f64::from(BASE);
    let mut data = vec![0.0; 3];
    for row in 0..schedule.saved_rows() {
        let ticks = Ticks::of(schedule).count(schedule.saved_elapsed(row));
        data.extend([(ticks / base).floor(), ticks.floor() % base, ticks.fract()]);
    }
    data.extend([0.0; 3]);
    b.share(data) + 3
}

impl<'b> ListedInstants<'b> {
    pub fn new(registry: &Registry<'b>, clock: &'b Clock<'b>, listed: &ListedTimes) -> Self {
        let b = registry.b;
        let stored = match registry.uniform_schedule() {
            Some(schedule) => Stored::Ticks(share_ticks(b, schedule)),
            None => {
                let origin = listed.times[0];
                let times = listed.times.iter().map(|time| time - origin);
                let position = f64::from(b.share([0.0].into_iter().chain(times).chain([0.0])) + 1);
                Stored::Times {
                    first: registry
                        .host_value("save_first", Type::Int, move |s| position + s.listed_position(0)),
                    stride: registry.host_value("save_stride", Type::Int, |s| s.direction),
                    start: registry.host_value("save_start", Type::Real, move |s| s.start - origin),
                }
            }
        };
        let rows = registry.host_value("save_rows", Type::Int, |s| s.saved_rows().into());
        Self { b, clock, stored, rows, next: registry.carried("save_next", Type::Int) }
    }

    pub fn nth(&self, row: Term<'b>) -> Instant<'b> {
        let b = self.b;
        match &self.stored {
            Stored::Ticks(position) => {
                let [high, low, fraction] = [0, 1, 2].map(|k| b.fetch(row * 3 + (position + k)));
                Instant { tick: high.to_int() * BASE + low.to_int(), fraction }
            }
            Stored::Times { first, stride, start } => {
                let time = b.fetch(first.get() + row * stride.get()) - start.get();
                let ticks = (time / self.clock.tick_time.get()).max(0.0).min(Ticks::MAX);
                let instant = Instant { tick: b.int(0), fraction: b.real(0.0) }.plus(ticks);
                let end = self.clock.end.get();
                Instant::select(instant.since(end).lt(0.0), instant, end)
            }
        }
    }

    pub fn upcoming(&self) -> Upcoming<'b> {
        let next = self.next.get();
        Upcoming { is_pending: next.lt(self.rows.get()), instant: self.nth(next) }
    }
}
