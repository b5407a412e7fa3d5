//! Where trajectories are: one in full, or many as columns.

use super::{Problem, Schedule};

/// The discriminants are the codes that kernels store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Unstarted,
    Running,
    Finished,
    Stopped,
    Diverged,
    Singular,
    Stalled,
    Infeasible,
}

impl Status {
    /// The ways in which a trajectory can end.
    pub const ENDS: [Status; 6] = {
        use Status::*;
        [Finished, Stopped, Diverged, Singular, Stalled, Infeasible]
    };

    pub fn code(self) -> f64 {
        f64::from(self as u8)
    }

    pub fn from_code(code: f64) -> Self {
        let live = if code == 0.0 { Status::Unstarted } else { Status::Running };
        Self::ENDS.get((code as usize).wrapping_sub(Status::Finished as usize)).copied().unwrap_or(live)
    }

    pub fn name(self) -> &'static str {
        match self {
            Status::Unstarted => "unstarted",
            Status::Running => "running",
            Status::Finished => "finished",
            Status::Stopped => "stopped",
            Status::Diverged => "diverged",
            Status::Singular => "singular",
            Status::Stalled => "stalled",
            Status::Infeasible => "infeasible",
        }
    }

    pub fn has_ended(self) -> bool {
        !matches!(self, Status::Unstarted | Status::Running)
    }

    pub fn has_failed(self) -> bool {
        self.has_ended() && !matches!(self, Status::Finished | Status::Stopped)
    }
}

/// How a trajectory stands to an event's surface. The discriminants are the codes that kernels store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Contact {
    #[default]
    Free,
    /// On it since the start or a jump, on no side yet. The stored side is the level.
    Starting,
    /// On it since an impact. The next step shows whether it rebounds or passes through.
    Struck,
    /// Heading for the stored side, but within rounding of the surface.
    Leaving,
}

impl Contact {
    pub fn code(self) -> f64 {
        f64::from(self as u8)
    }

    pub fn from_code(code: f64) -> Self {
        let all = [Contact::Free, Contact::Starting, Contact::Struck, Contact::Leaving];
        all.get(code as usize).copied().unwrap_or_default()
    }
}

/// One event's history on one trajectory. Times are elapsed, and mean nothing before the first hit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hits {
    pub count: u32,
    pub first: f64,
    pub last: f64,
    pub side: f64,
    pub contact: Contact,
    /// The next period of an `every`.
    pub next: u32,
}

/// All that is needed to carry one trajectory on.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    pub status: Status,
    pub stopped_by: Option<usize>,
    pub elapsed: f64,
    pub state: Vec<f64>,
    /// The discrete state, as `Ode::modes` lists it.
    pub modes: Vec<f64>,
    /// Accepted and rejected adaptive steps.
    pub steps: u32,
    pub rejected: u32,
    /// The size of the next adaptive step.
    pub proposal: f64,
    /// Whether the last attempt was rejected, which forbids the next step to grow.
    pub was_rejected: bool,
    /// Impacts since the last step without one.
    pub impacts: u32,
    /// Flips that sent a switch's argument straight back, since the last step that was not cut.
    pub slides: u32,
    pub events: Vec<Hits>,
    /// What each measure has accumulated.
    pub measures: Vec<f64>,
    /// How many rows of the path have been saved.
    pub saved: u32,
}

impl Snapshot {
    /// Of the right shape for a problem, and otherwise all zero.
    pub fn blank(problem: &Problem) -> Self {
        Self {
            status: Status::Unstarted,
            stopped_by: None,
            elapsed: 0.0,
            state: vec![0.0; problem.ode.layout().len()],
            modes: vec![0.0; problem.ode.modes().len()],
            steps: 0,
            rejected: 0,
            proposal: 0.0,
            was_rejected: false,
            impacts: 0,
            slides: 0,
            events: vec![Hits::default(); problem.events.len()],
            measures: vec![0.0; problem.measures.len()],
            saved: 0,
        }
    }
}

/// States along trajectories, in order of trajectory and then of time.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    /// Where each trajectory's rows end in `values`.
    pub ends: Vec<usize>,
    /// Each row is the time, then the state.
    pub values: Vec<f64>,
}

impl Rows {
    pub fn push_trajectory(&mut self, values: impl IntoIterator<Item = f64>) {
        self.values.extend(values);
        self.ends.push(self.values.len());
    }

    fn append(&mut self, mut more: Self) {
        self.ends.extend(more.ends.iter().map(|end| end + self.values.len()));
        self.values.append(&mut more.values);
    }

    /// One trajectory's rows, end to end.
    pub fn of(&self, trajectory: usize) -> &[f64] {
        let Some(&end) = self.ends.get(trajectory) else { return &[] };
        &self.values[trajectory.checked_sub(1).map_or(0, |before| self.ends[before])..end]
    }
}

#[derive(Clone, Debug, Default)]
pub struct HitTimes {
    pub count: Vec<f64>,
    pub first: Vec<f64>,
    pub last: Vec<f64>,
    pub records: Rows,
}

/// How the trajectories of a chunk ended. NaN stands for an empty cell.
#[derive(Clone, Debug, Default)]
pub struct Ends {
    pub status: Vec<Status>,
    pub stopped_by: Vec<Option<u32>>,
    pub time: Vec<f64>,
    pub steps: Vec<f64>,
    pub rejected: Vec<u32>,
    pub state: Vec<Vec<f64>>,
    pub events: Vec<HitTimes>,
    pub measures: Vec<Vec<f64>>,
    pub paths: Rows,
}

impl Ends {
    /// With room for `count` trajectories.
    pub fn new(problem: &Problem, count: usize) -> Self {
        let column = || Vec::with_capacity(count);
        Self {
            time: column(),
            steps: column(),
            state: problem.ode.starts().iter().map(|_| column()).collect(),
            events: vec![HitTimes::default(); problem.events.len()],
            measures: problem.measures.iter().map(|_| column()).collect(),
            ..Self::default()
        }
    }

    /// Trajectories with every cell empty.
    pub fn blank(problem: &Problem, count: usize) -> Self {
        let empty = vec![f64::NAN; count];
        let hits = HitTimes {
            count: empty.clone(),
            first: empty.clone(),
            last: empty.clone(),
            records: Rows::default(),
        };
        Self {
            status: vec![Status::Unstarted; count],
            stopped_by: vec![None; count],
            rejected: vec![0; count],
            state: vec![empty.clone(); problem.ode.layout().len()],
            events: vec![hits; problem.events.len()],
            measures: vec![empty.clone(); problem.measures.len()],
            time: empty.clone(),
            steps: empty,
            paths: Rows::default(),
        }
    }

    /// Adds a trajectory, less its records and path.
    pub fn push(&mut self, problem: &Problem, schedule: &Schedule, end: &Snapshot) {
        let feasible = end.status != Status::Infeasible;
        let if_begun = |value: f64| if feasible && value.is_finite() { value } else { f64::NAN };
        self.status.push(end.status);
        self.stopped_by.push(end.stopped_by.map(|event| event as u32));
        self.time.push(if_begun(schedule.time(end.elapsed)));
        self.steps.push(if schedule.is_fixed { schedule.steps_to(end.elapsed) } else { end.steps.into() });
        self.rejected.push(end.rejected);
        for (column, &value) in self.state.iter_mut().zip(&end.state) {
            column.push(if_begun(value));
        }
        for (columns, hits) in self.events.iter_mut().zip(&end.events) {
            let time = |elapsed| if hits.count > 0 { schedule.time(elapsed) } else { f64::NAN };
            columns.count.push(hits.count.into());
            columns.first.push(time(hits.first));
            columns.last.push(time(hits.last));
        }
        for (k, measure) in problem.measures.iter().enumerate() {
            let value = measure.reduction.finish(end.measures[k], schedule.window(k, end.elapsed));
            self.measures[k].push(if_begun(value));
        }
    }

    pub fn append(&mut self, more: Self) {
        if self.status.is_empty() {
            *self = more;
            return;
        }
        self.status.extend(more.status);
        self.stopped_by.extend(more.stopped_by);
        self.rejected.extend(more.rejected);
        self.paths.append(more.paths);
        self.time.extend(more.time);
        self.steps.extend(more.steps);
        for (column, more) in self.state.iter_mut().zip(more.state) {
            column.extend(more);
        }
        for (column, more) in self.measures.iter_mut().zip(more.measures) {
            column.extend(more);
        }
        for (hits, more) in self.events.iter_mut().zip(more.events) {
            hits.count.extend(more.count);
            hits.first.extend(more.first);
            hits.last.extend(more.last);
            hits.records.append(more.records);
        }
    }
}
