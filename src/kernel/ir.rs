//! Values are assigned once; variables and structured control flow carry everything else.
//! A back end must not reassociate anything.

use smallvec::SmallVec;

use crate::precision::Precision;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// A number at the kernel's precision.
    Real,
    /// A wrapping i32.
    Int,
    Bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VariableId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FunctionId(pub usize);

/// `Add`, `Sub`, `Mul`, `Less`, `LessEqual` and `Equal` take two reals or two integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    /// `a*b + c`, in one rounding where the device can.
    MulAdd,
    Neg,
    Abs,
    Sign,
    Sqrt,
    Floor,
    /// To the nearest whole number.
    Round,
    Min,
    Max,
    /// The first operand, negated if the second, a whole real of at most 22 bits, is odd.
    NegateIfOdd,
    /// Two to the power of a whole real within the range of normal exponents.
    PowerOfTwo,
    /// The whole part of the base-two logarithm of a positive normal number. Within an f32 rounding
    /// error below a power of two, it may be that power's.
    Exponent,
    /// Its operand, hidden from a driver that would reassociate across it.
    Opaque,
    IsFinite,
    Less,
    LessEqual,
    Equal,
    /// Of two truths, or of the bits of two integers.
    And,
    Or,
    Not,
    /// Of the bits of two integers.
    Xor,
    /// Of an integer's bits, by a constant from 1 to 31.
    RotateLeft,
    /// A condition, the value where it holds, and the value where it does not.
    Select,
    ToReal,
    /// Of a whole real.
    ToInt,
    /// The real at an integer position in the kernel's data. Lanes that are not running may ask for any.
    Fetch,
}

/// An operator's operands take no allocation, of which a large kernel would need millions.
pub type Operands = SmallVec<[Value; 3]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The bits of an f64, whatever the type. Constants are not statements: they are valid anywhere.
    Constant(u64),
    Parameter,
    Read(VariableId),
    Apply(Operator, Operands),
    Call(FunctionId, Operands),
    /// One of a call's results.
    Result(Value, usize),
}

impl Op {
    pub fn operands(&self) -> &[Value] {
        match self {
            Op::Constant(_) | Op::Parameter | Op::Read(_) => &[],
            Op::Apply(_, operands) | Op::Call(_, operands) => operands,
            Op::Result(call, _) => std::slice::from_ref(call),
        }
    }

    pub fn operands_mut(&mut self) -> &mut [Value] {
        match self {
            Op::Constant(_) | Op::Parameter | Op::Read(_) => &mut [],
            Op::Apply(_, operands) | Op::Call(_, operands) => operands,
            Op::Result(call, _) => std::slice::from_mut(call),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub op: Op,
    pub ty: Type,
    /// A hint for printed code.
    pub name: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Fixed(u32),
    /// The number of steps that the host allows this dispatch.
    Dispatch,
}

impl Limit {
    /// For a time loop that its own variable is certain to end. A back end need not count its rounds.
    pub const UNCOUNTED: Self = Self::Fixed(u32::MAX);
}

#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    Let(Value),
    /// Brings a local variable into being.
    Declare(VariableId, Value),
    Assign(VariableId, Value),
    /// Calls a function that has no parameters or results, for its assignments.
    Run(FunctionId),
    /// Writes one real of the trajectory's table.
    Record {
        slot: Value,
        value: Value,
    },
    If {
        condition: Value,
        body: Vec<Statement>,
    },
    /// Repeats up to `limit` times, while the variable, if there is one, is true.
    Loop {
        limit: Limit,
        going: Option<VariableId>,
        body: Vec<Statement>,
    },
}

impl Statement {
    /// The values that the statement itself needs, leaving aside its body and a `Let`'s operands.
    pub fn operands(&self) -> Vec<Value> {
        match *self {
            Statement::Declare(_, value) | Statement::Assign(_, value) => vec![value],
            Statement::If { condition, .. } => vec![condition],
            Statement::Record { slot, value } => vec![slot, value],
            Statement::Let(_) | Statement::Run(_) | Statement::Loop { .. } => Vec::new(),
        }
    }
}

/// A function with results assigns no variable but its own.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    pub name: String,
    /// What it is for, for printed code. Never a user's text.
    pub purpose: &'static str,
    pub parameters: Vec<Value>,
    pub body: Vec<Statement>,
    pub results: Vec<(String, Value)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Local,
    /// Visible to all functions, for one dispatch.
    Shared,
    /// Loaded before each dispatch.
    Input,
    /// Loaded before each dispatch and stored after it.
    Carried,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub storage: Storage,
}

/// One number that each trajectory has in memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Field {
    pub variable: VariableId,
    pub ty: Type,
    pub is_carried: bool,
    /// Its position among the fields of its type.
    pub row: usize,
}

/// What each trajectory has in memory. The shader's offsets and the host's both come from here.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    pub fields: Vec<Field>,
    /// The reals in each trajectory's table, which the kernel only writes.
    pub table: usize,
}

impl Layout {
    /// The first field of every kernel: how far the trajectory is, from 0 to [`Layout::ENDED`].
    pub const PROGRESS: usize = 0;
    pub const ENDED: i32 = 1 << 16;

    pub fn rows(&self, ty: Type) -> usize {
        self.fields.iter().filter(|field| field.ty == ty).count()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Kernel {
    pub precision: Precision,
    pub values: Vec<Definition>,
    pub variables: Vec<Variable>,
    /// None calls itself, even through others.
    pub functions: Vec<Function>,
    /// What a dispatch runs, in order, for each trajectory that has not ended.
    pub phases: Vec<FunctionId>,
    /// The function that is `elementary::sin_cos`, which a back end may run natively.
    pub sin_cos: Option<FunctionId>,
    /// An integer that the back end sets to [`Limit::Dispatch`]'s number, if the kernel reads it.
    pub dispatch_steps: Option<VariableId>,
    pub layout: Layout,
    /// Reals that all trajectories share and none changes.
    pub data: Vec<f64>,
}

impl Kernel {
    pub fn constant(&self, value: Value) -> Option<f64> {
        let Op::Constant(bits) = self.values[value.0].op else { return None };
        Some(f64::from_bits(bits))
    }

    /// The floating-point operations that every step does, a multiply-add counting as two.
    pub fn flops_per_step(&self) -> usize {
        self.phases.iter().map(|phase| self.flops_in_time_loops(&self.functions[phase.0].body)).sum()
    }

    fn flops_in_time_loops(&self, body: &[Statement]) -> usize {
        let flops = |statement: &Statement| match statement {
            Statement::Loop { limit: Limit::Dispatch | Limit::UNCOUNTED, body, .. } => self.flops(body),
            Statement::Loop { body, .. } => self.flops_in_time_loops(body),
            Statement::Run(function) => self.flops_in_time_loops(&self.functions[function.0].body),
            _ => 0,
        };
        body.iter().map(flops).sum()
    }

    fn flops(&self, body: &[Statement]) -> usize {
        use Operator::{Add, Div, Mul, MulAdd, Sqrt, Sub};
        let flops = |statement: &Statement| match statement {
            Statement::Let(value) => match self.values[value.0] {
                Definition { op: Op::Call(function, _), .. } => self.flops(&self.functions[function.0].body),
                Definition { op: Op::Apply(MulAdd, _), .. } => 2,
                Definition { op: Op::Apply(Add | Sub | Mul | Div | Sqrt, _), ty: Type::Real, .. } => 1,
                _ => 0,
            },
            Statement::Loop { limit: Limit::Fixed(rounds), going: None, body } => {
                *rounds as usize * self.flops(body)
            }
            Statement::Loop { body, .. } => self.flops(body),
            _ => 0,
        };
        body.iter().map(flops).sum()
    }

    /// The operations in `body` once every call is inlined, with each loop's body counted once.
    pub fn size(&self, body: &[Statement]) -> usize {
        let size = |statement: &Statement| match statement {
            Statement::Let(value) => match self.values[value.0].op {
                Op::Call(function, _) => self.size(&self.functions[function.0].body),
                Op::Apply(..) => 1,
                _ => 0,
            },
            Statement::Run(function) => self.size(&self.functions[function.0].body),
            Statement::If { body, .. } | Statement::Loop { body, .. } => self.size(body),
            _ => 0,
        };
        body.iter().map(size).sum()
    }
}
