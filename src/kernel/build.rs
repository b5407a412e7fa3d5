//! Builds a kernel from ordinary Rust code that reads like the algorithm.

use std::cell::{Ref, RefCell};

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::ir::{Definition, Variable};
use super::{
    Field, Function, FunctionId, Kernel, Layout, Limit, Op, Operator, Statement, Storage, Term, Type, Value,
    VariableId,
};
use crate::precision::Precision;

#[derive(Default)]
struct Block {
    statements: Vec<Statement>,
    /// The operations already done here, so that none is done twice.
    known: FxHashMap<Op, Value>,
}

pub struct Builder {
    kernel: RefCell<Kernel>,
    /// The open blocks of the function being built, outermost first.
    blocks: RefCell<Vec<Block>>,
    constants: RefCell<FxHashMap<(Type, u64), Value>>,
    library: RefCell<FxHashMap<&'static str, FunctionId>>,
}

/// A variable of the kernel.
#[derive(Clone, Copy)]
pub struct Var<'b> {
    builder: &'b Builder,
    id: VariableId,
}

impl<'b> Var<'b> {
    fn ty(self) -> Type {
        self.builder.kernel.borrow().variables[self.id.0].ty
    }

    pub fn get(self) -> Term<'b> {
        self.builder.emit(Op::Read(self.id), self.ty())
    }

    pub fn set(self, value: impl super::term::Operand<'b>) {
        let value = value.as_type(self.builder, self.ty());
        self.builder.push(Statement::Assign(self.id, value.value));
    }

    pub fn get_all(variables: &[Self]) -> Vec<Term<'b>> {
        variables.iter().map(|variable| variable.get()).collect()
    }

    /// Values past the last variable are ignored.
    pub fn set_all(variables: &[Self], values: &[Term<'b>]) {
        for (variable, &value) in variables.iter().zip(values) {
            variable.set(value);
        }
    }

    /// Its position in the layout. It must be an input or carried.
    pub fn field(self) -> usize {
        let kernel = self.builder.kernel.borrow();
        kernel.layout.fields.binary_search_by_key(&self.id.0, |field| field.variable.0).expect("a field")
    }
}

impl Builder {
    pub fn new(precision: Precision) -> Self {
        let kernel = Kernel {
            precision,
            values: Vec::new(),
            variables: Vec::new(),
            functions: Vec::new(),
            phases: Vec::new(),
            sin_cos: None,
            dispatch_steps: None,
            layout: Layout::default(),
            data: Vec::new(),
        };
        let builder = Self {
            kernel: RefCell::new(kernel),
            blocks: RefCell::default(),
            constants: RefCell::default(),
            library: RefCell::default(),
        };
        builder.variable("progress", Type::Int, Storage::Carried);
        builder
    }

    pub fn precision(&self) -> Precision {
        self.kernel.borrow().precision
    }

    pub fn fields(&self) -> usize {
        self.kernel.borrow().layout.fields.len()
    }

    /// The field [`Layout::PROGRESS`].
    pub fn progress(&self) -> Var<'_> {
        Var { builder: self, id: self.kernel.borrow().layout.fields[Layout::PROGRESS].variable }
    }

    /// The number of steps that the host allows this dispatch.
    pub fn dispatch_steps(&self) -> Term<'_> {
        let known = self.kernel.borrow().dispatch_steps;
        let id = known.unwrap_or_else(|| self.variable("dispatch_steps", Type::Int, Storage::Local).id);
        self.kernel.borrow_mut().dispatch_steps = Some(id);
        Var { builder: self, id }.get()
    }

    fn define(&self, op: Op, ty: Type) -> Value {
        let values = &mut self.kernel.borrow_mut().values;
        values.push(Definition { op, ty, name: None });
        Value(values.len() - 1)
    }

    fn push(&self, statement: Statement) {
        self.blocks.borrow_mut().last_mut().expect("inside a function").statements.push(statement);
    }

    pub(super) fn definition(&self, value: Value) -> Ref<'_, Definition> {
        Ref::map(self.kernel.borrow(), |kernel| &kernel.values[value.0])
    }

    pub(super) fn name(&self, value: Value, name: &str) {
        self.kernel.borrow_mut().values[value.0].name.get_or_insert_with(|| name.to_owned());
    }

    pub(super) fn emit(&self, op: Op, ty: Type) -> Term<'_> {
        let earlier = self.blocks.borrow().iter().rev().find_map(|block| block.known.get(&op).copied());
        let value = earlier.unwrap_or_else(|| {
            let value = self.define(op.clone(), ty);
            self.push(Statement::Let(value));
            // Reads, and the functions that may hold some, can differ from one time to the next.
            if let (Op::Apply(..), Some(block)) = (&op, self.blocks.borrow_mut().last_mut()) {
                block.known.insert(op, value);
            }
            value
        });
        Term { builder: self, value }
    }

    pub fn constant(&self, ty: Type, value: f64) -> Term<'_> {
        let bits = if value.is_finite() { value + 0.0 } else { f64::NAN }.to_bits();
        let mut constants = self.constants.borrow_mut();
        let value = *constants.entry((ty, bits)).or_insert_with(|| self.define(Op::Constant(bits), ty));
        Term { builder: self, value }
    }

    pub fn real(&self, value: f64) -> Term<'_> {
        self.constant(Type::Real, value)
    }

    pub fn int(&self, value: impl Into<f64>) -> Term<'_> {
        self.constant(Type::Int, value.into())
    }

    pub fn truth(&self, value: bool) -> Term<'_> {
        self.constant(Type::Bool, value.into())
    }

    pub fn any<'b>(&'b self, conditions: impl IntoIterator<Item = Term<'b>>) -> Term<'b> {
        conditions.into_iter().fold(self.truth(false), |any, condition| any | condition)
    }

    pub fn sum<'b>(&'b self, terms: impl IntoIterator<Item = Term<'b>>) -> Term<'b> {
        terms.into_iter().fold(self.real(0.0), |total, term| total + term)
    }

    /// A NaN or an infinity anywhere spoils the sum, so one test serves for all.
    pub fn all_finite<'b>(&'b self, values: &[Term<'b>]) -> Term<'b> {
        self.sum(values.iter().copied()).is_finite()
    }

    /// A variable that all functions see. Inputs and carried variables are real or integer.
    pub fn variable(&self, name: &str, ty: Type, storage: Storage) -> Var<'_> {
        let mut kernel = self.kernel.borrow_mut();
        let id = VariableId(kernel.variables.len());
        kernel.variables.push(Variable { name: name.to_owned(), ty, storage });
        if matches!(storage, Storage::Input | Storage::Carried) {
            let row =
                kernel.layout.fields.iter().rfind(|field| field.ty == ty).map_or(0, |last| last.row + 1);
            kernel.layout.fields.push(Field {
                variable: id,
                ty,
                is_carried: storage == Storage::Carried,
                row,
            });
        }
        Var { builder: self, id }
    }

    pub fn local<'b>(&'b self, name: &str, initial: Term<'b>) -> Var<'b> {
        let variable = self.variable(name, initial.ty(), Storage::Local);
        self.push(Statement::Declare(variable.id, initial.value));
        variable
    }

    /// A local variable for each of these values.
    pub fn locals<'b>(&'b self, name: &str, initial: &[Term<'b>]) -> Vec<Var<'b>> {
        initial.iter().map(|&value| self.local(name, value)).collect()
    }

    /// Reserves reals in each trajectory's table, and returns the first one's slot.
    pub fn reserve_table(&self, reals: usize) -> usize {
        let table = &mut self.kernel.borrow_mut().layout.table;
        *table += reals;
        *table - reals
    }

    /// Adds to the kernel's data, and returns where.
    pub fn share(&self, values: impl IntoIterator<Item = f64>) -> u32 {
        let data = &mut self.kernel.borrow_mut().data;
        let first = data.len() as u32;
        data.extend(values);
        first
    }

    pub fn fetch<'b>(&'b self, position: Term<'b>) -> Term<'b> {
        match position.known() {
            Some(known) => {
                let value = self.kernel.borrow().data[known as usize];
                self.real(value)
            }
            None => self.emit(Op::Apply(Operator::Fetch, smallvec![position.value]), Type::Real),
        }
    }

    pub fn record(&self, slot: Term, value: Term) {
        self.push(Statement::Record { slot: slot.value, value: value.value });
    }

    fn block(&self, body: impl FnOnce()) -> Vec<Statement> {
        self.blocks.borrow_mut().push(Block::default());
        body();
        self.blocks.borrow_mut().pop().expect("pushed above").statements
    }

    /// `body` is not even built if the condition is known to be false.
    pub fn when(&self, condition: Term, body: impl FnOnce()) {
        match condition.known() {
            Some(0.0) => {}
            Some(_) => body(),
            None => {
                let body = self.block(body);
                if body.iter().any(|statement| !matches!(statement, Statement::Let(_))) {
                    self.push(Statement::If { condition: condition.value, body });
                }
            }
        }
    }

    pub fn repeat(&self, limit: Limit, going: Option<Var>, body: impl FnOnce()) {
        let body = self.block(body);
        self.push(Statement::Loop { limit, going: going.map(|variable| variable.id), body });
    }

    /// Defines a function of reals. It may be defined while another is being built.
    pub fn function<'b>(
        &'b self,
        name: &str,
        purpose: &'static str,
        parameters: &[String],
        body: impl FnOnce(&[Term<'b>]) -> Vec<(String, Term<'b>)>,
    ) -> FunctionId {
        let parameter =
            |name: &String| Term { builder: self, value: self.define(Op::Parameter, Type::Real) }.named(name);
        let parameters: Vec<Term> = parameters.iter().map(parameter).collect();
        let suspended = self.blocks.take();
        let mut results = Vec::new();
        let mut body = self.block(|| results = body(&parameters));
        self.blocks.replace(suspended);

        let results: Vec<_> = results.into_iter().map(|(name, term)| (name, term.value)).collect();
        let mut kernel = self.kernel.borrow_mut();
        let mut used = vec![false; kernel.values.len()];
        for (_, value) in &results {
            used[value.0] = true;
        }
        prune(&kernel, &mut body, &mut used);
        let parameters = parameters.iter().map(|term| term.value).collect();
        kernel.functions.push(Function { name: name.to_owned(), purpose, parameters, body, results });
        FunctionId(kernel.functions.len() - 1)
    }

    /// Defines a function that works through the shared variables.
    pub fn procedure(&self, name: &str, purpose: &'static str, body: impl FnOnce()) -> FunctionId {
        self.function(name, purpose, &[], |_| {
            body();
            Vec::new()
        })
    }

    pub fn run(&self, procedure: FunctionId) {
        if !self.kernel.borrow().functions[procedure.0].body.is_empty() {
            self.push(Statement::Run(procedure));
        }
    }

    pub fn call<'b>(&'b self, function: FunctionId, arguments: &[Term<'b>]) -> Vec<Term<'b>> {
        let call = self.emit(Op::Call(function, arguments.iter().map(|a| a.value).collect()), Type::Real);
        let results = self.kernel.borrow().functions[function.0].results.clone();
        let result = |(k, (_, value)): (usize, (String, Value))| {
            let term = Term { builder: self, value };
            if term.known().is_some() { term } else { self.emit(Op::Result(call.value, k), term.ty()) }
        };
        results.into_iter().enumerate().map(result).collect()
    }

    /// The operations in a function, with its calls inlined.
    pub fn size(&self, function: FunctionId) -> usize {
        let kernel = self.kernel.borrow();
        kernel.size(&kernel.functions[function.0].body)
    }

    /// A function that is defined the first time that it is asked for.
    pub(super) fn library(&self, name: &'static str, define: impl FnOnce() -> FunctionId) -> FunctionId {
        let known = self.library.borrow().get(name).copied();
        let function = known.unwrap_or_else(define);
        self.library.borrow_mut().insert(name, function);
        function
    }

    /// Takes the kernel out of the builder.
    pub fn finish(&self, phases: Vec<FunctionId>) -> Kernel {
        let sin_cos = self.library.borrow().get(super::elementary::SIN_COS).copied();
        let kernel = self.kernel.replace(Self::new(self.precision()).kernel.into_inner());
        Kernel { phases, sin_cos, ..kernel }
    }
}

/// Drops the values that nothing uses.
fn prune(kernel: &Kernel, body: &mut Vec<Statement>, used: &mut [bool]) {
    body.reverse();
    body.retain_mut(|statement| {
        for operand in statement.operands() {
            used[operand.0] = true;
        }
        match statement {
            Statement::Let(value) if !used[value.0] => return false,
            Statement::Let(value) => {
                for operand in kernel.values[value.0].op.operands() {
                    used[operand.0] = true;
                }
            }
            Statement::If { body, .. } | Statement::Loop { body, .. } => prune(kernel, body, used),
            _ => {}
        }
        true
    });
    body.reverse();
}
