//! A trajectory's status: whether it still runs, and how it ended.

use super::registry::{HostValue, Registry};
use crate::kernel::{Builder, Storage, Term, Type, Var};
use crate::problem::Status;

pub struct Lifecycle<'b> {
    b: &'b Builder,
    status: Var<'b>,
    /// What loops test. Once it is false, a status of `Running` means that the end has been reached.
    pub running: Var<'b>,
    /// `Finished`, or `Stalled` if `max_steps` cuts the run short.
    status_at_end: HostValue<'b>,
}

impl<'b> Lifecycle<'b> {
    pub fn new(registry: &Registry<'b>) -> Self {
        let b = registry.b;
        let status = registry.carried("status", Type::Int);
        registry.in_snapshot(status, |snapshot, code| snapshot.status = Status::from_code(code));
        let status_at_end = registry.host_value("status_at_end", Type::Int, |schedule| {
            if schedule.truncated { Status::Stalled.code() } else { Status::Finished.code() }
        });
        Self { b, status, running: b.variable("running", Type::Bool, Storage::Shared), status_at_end }
    }

    pub fn status_field(&self) -> usize {
        self.status.field()
    }

    pub fn is_running(&self) -> Term<'b> {
        self.running.get()
    }

    /// Opens a dispatch. The code that `start` builds runs only in a trajectory's first dispatch.
    pub fn resume(&self, start: impl FnOnce()) {
        self.running.set(true);
        self.b.when(self.status.get().eq(Status::Unstarted.code()), || {
            self.status.set(Status::Running.code());
            start();
        });
    }

    /// Closes a dispatch, with the status of a trajectory whose loop has run to the end. Noting that here keeps a
    /// branch out of the loop.
    pub fn suspend(&self) {
        let has_reached_end = !self.is_running() & self.status.get().eq(Status::Running.code());
        self.b.when(has_reached_end, || self.status.set(self.status_at_end.get()));
    }

    /// Ends a trajectory that has reached the end of the run.
    pub fn complete(&self) {
        self.end_with(self.status_at_end.get());
    }

    pub fn end_as(&self, status: Status) {
        self.end_with(self.code(status));
    }

    /// Ends the trajectory as `Singular` where that holds, and otherwise as `Diverged`.
    pub fn fail(&self, singular: Term<'b>) {
        self.fail_or_stall(singular, self.b.truth(false));
    }

    /// Ends the trajectory as `Singular` or else `Stalled` where those hold, and otherwise as `Diverged`.
    pub fn fail_or_stall(&self, singular: Term<'b>, stalled: Term<'b>) {
        let otherwise = stalled.select(self.code(Status::Stalled), self.code(Status::Diverged));
        self.end_with(singular.select(self.code(Status::Singular), otherwise));
    }

    fn end_with(&self, code: Term<'b>) {
        self.status.set(code);
        self.running.set(false);
    }

    fn code(&self, status: Status) -> Term<'b> {
        self.b.int(status.code())
    }
}
