//! The one place where a kernel's memory is laid out.
//!
//! A part declares a variable here and says, beside that declaration, how the variable starts, where it goes in a
//! [`Snapshot`], and which result it makes. Buffers, checkpoints and the conversions on either side follow from that.

use std::cell::RefCell;
use std::sync::Arc;

use super::host::{Arithmetic, InitialValue, Lane, Memory, Output, Results, Table};
use crate::expr::Expr;
use crate::kernel::conversion::Double;
use crate::kernel::{Builder, Storage, Term, Type, Var};
use crate::problem::{Ends, Problem, Schedule, Scheduler, Snapshot};

pub struct Registry<'b> {
    pub b: &'b Builder,
    pub problem: &'b Problem,
    uniform_schedule: Option<Schedule>,
    memory: RefCell<Memory>,
}

/// A number that the host works out in f64 for each trajectory, and that the kernel only reads.
#[derive(Clone, Copy)]
pub enum HostValue<'b> {
    /// All trajectories agree on it.
    Constant(Term<'b>),
    Input(Var<'b>),
}

impl<'b> HostValue<'b> {
    pub fn get(self) -> Term<'b> {
        match self {
            HostValue::Constant(term) => term,
            HostValue::Input(variable) => variable.get(),
        }
    }
}

impl<'b> Registry<'b> {
    pub fn new(b: &'b Builder, problem: &'b Problem) -> Self {
        Self { b, problem, uniform_schedule: Scheduler::new(problem).uniform(), memory: RefCell::default() }
    }

    /// The schedule, if all trajectories have the same one.
    pub fn uniform_schedule(&self) -> Option<&Schedule> {
        self.uniform_schedule.as_ref()
    }

    fn declare(&self, name: &str, ty: Type, storage: Storage, initial: InitialValue) -> Var<'b> {
        let variable = self.b.variable(name, ty, storage);
        self.memory.borrow_mut().initial_values.push((variable.field(), initial));
        variable
    }

    /// A variable that lasts from dispatch to dispatch, and starts at zero.
    pub fn carried(&self, name: &str, ty: Type) -> Var<'b> {
        self.b.variable(name, ty, Storage::Carried)
    }

    /// A carried variable that starts at a function of the schedule.
    pub fn carried_from_schedule(
        &self,
        name: &str,
        ty: Type,
        start: impl Fn(&Schedule) -> f64 + Send + Sync + 'static,
    ) -> Var<'b> {
        let rule = Arc::new(move |schedule: &Schedule, _| start(schedule));
        self.declare(name, ty, Storage::Carried, InitialValue::Scheduled(None, rule))
    }

    /// A carried real that starts at a function of an expression of the inputs.
    pub fn carried_from_inputs(&self, name: &str, expr: Expr, start: Arithmetic) -> Var<'b> {
        self.declare(name, Type::Real, Storage::Carried, InitialValue::Arithmetic(expr, start))
    }

    /// One of the ensemble's varied inputs.
    pub fn input(&self, name: &str, symbol: Expr) -> Var<'b> {
        self.declare(name, Type::Real, Storage::Input, InitialValue::Arithmetic(symbol, |value| value))
    }

    /// A whole number that is a function of an expression of the inputs.
    pub fn integer_input(&self, name: &str, expr: Expr, value: Arithmetic) -> Var<'b> {
        self.declare(name, Type::Int, Storage::Input, InitialValue::Arithmetic(expr, value))
    }

    /// A function of the schedule.
    pub fn host_value(
        &self,
        name: &str,
        ty: Type,
        value: impl Fn(&Schedule) -> f64 + Send + Sync + 'static,
    ) -> HostValue<'b> {
        self.host_value_of(name, ty, None, move |schedule, _| value(schedule))
    }

    /// A function of the schedule and of an expression of the inputs, which is zero if there is none.
    pub fn host_value_of(
        &self,
        name: &str,
        ty: Type,
        expr: Option<Expr>,
        value: impl Fn(&Schedule, f64) -> f64 + Send + Sync + 'static,
    ) -> HostValue<'b> {
        let known = expr.map_or(Some(0.0), |e| self.problem.graph.value(e));
        if let (Some(schedule), Some(known)) = (&self.uniform_schedule, known) {
            return HostValue::Constant(self.b.constant(ty, value(schedule, known)));
        }
        HostValue::Input(self.declare(
            name,
            ty,
            Storage::Input,
            InitialValue::Scheduled(expr, Arc::new(value)),
        ))
    }

    /// Rows that each trajectory can write, and that the host reads at the end.
    pub fn table(&self, rows: usize, width: usize) -> Table {
        Table { offset: self.b.reserve_table(rows * width), rows, width }
    }

    /// Says what a snapshot takes from the memory. The reference goes on from snapshots, so it needs whatever decides
    /// the next step. Readers run in the order in which they were given, so any may use the status, which comes first.
    pub fn on_snapshot(&self, read: impl Fn(&Lane, &mut Snapshot) + Send + Sync + 'static) {
        self.memory.borrow_mut().snapshot_readers.push(Box::new(read));
    }

    /// [`Self::on_snapshot`], for the value of one variable.
    pub fn in_snapshot(&self, variable: Var, write: impl Fn(&mut Snapshot, f64) + Send + Sync + 'static) {
        let field = variable.field();
        self.on_snapshot(move |lane, snapshot| write(snapshot, lane.value(field)));
    }

    /// Says how a result follows from the fields of a trajectory that has ended.
    pub fn output(
        &self,
        output: impl Into<Output>,
        rule: impl for<'c> Fn(&Results<'_, 'c>) -> Double<'c> + Send + Sync + 'static,
    ) {
        self.memory.borrow_mut().outputs.push((output.into(), Box::new(rule)));
    }

    /// [`Self::output`], for a result that is one variable's last value.
    pub fn output_variable(&self, output: impl Into<Output>, variable: Var) {
        let field = variable.field();
        self.output(output, move |results| results.field(field));
    }

    /// Says how a trajectory's rows in a table are added to the results.
    pub fn on_rows(&self, read: impl Fn(&Lane, &mut Ends) + Send + Sync + 'static) {
        self.memory.borrow_mut().table_readers.push(Box::new(read));
    }

    /// `status` is the field that holds the trajectory's status.
    pub fn finish(&self, status: usize) -> Memory {
        let mut memory = self.memory.take();
        memory.fields = self.b.fields();
        memory.status = status;
        memory
    }
}
