//! Runs single operations on a device, and compares them with the host's f64 and standard library.

pub mod cases;
mod operands;

use super::Program;
use crate::error::Result;
use crate::kernel::{Builder, Kernel, Layout, Storage, Term, Type};
use crate::precision::Precision;
use operands::Domain;

const SAMPLES: usize = 1024;

/// One expression, as a kernel computes it and as the host does.
#[derive(Clone, Copy)]
pub struct Case {
    /// In terms of the operands `x`, `y` and `z`.
    name: &'static str,
    domains: &'static [Domain],
    on_device: for<'b> fn(&[Term<'b>]) -> Term<'b>,
    /// A truth is 1 or 0.
    on_host: fn(&[f64], Precision) -> f64,
    /// The allowed error, in rounding errors of f32 and of the wider precisions.
    roundings: [f64; 2],
    /// What the error is relative to, if not to the result.
    scale: Option<fn(&[f64]) -> f64>,
}

/// The worst sample of a case that failed.
#[derive(Clone, Debug)]
pub struct Failure {
    name: &'static str,
    operands: Vec<f64>,
    got: f64,
    expected: f64,
    allowed: f64,
    failed_samples: usize,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let named =
            ["x", "y", "z"].iter().zip(&self.operands).map(|(name, value)| format!("{name} = {value:?}"));
        let operands = named.collect::<Vec<_>>().join(", ");
        write!(f, "`{}` at {operands} gave {:?}, expected {:?}", self.name, self.got, self.expected)?;
        if self.allowed > 0.0 {
            write!(f, " ± {:.1e}", self.allowed)?;
        }
        write!(f, " ({} of {SAMPLES} samples fail)", self.failed_samples)
    }
}

/// Where a case's operands and its result are among the kernel's fields.
struct Fields {
    operands: Vec<usize>,
    result: usize,
}

fn kernel(cases: &[Case], precision: Precision) -> (Kernel, Vec<Fields>) {
    let b = Builder::new(precision);
    let mut fields = Vec::new();
    let phase = b.procedure("operations", "Each operation once, on operands of its own.", || {
        for case in cases {
            let inputs: Vec<_> = case
                .domains
                .iter()
                .map(|domain| b.variable("operand", domain.ty(), Storage::Input))
                .collect();
            let mut value = (case.on_device)(&inputs.iter().map(|input| input.get()).collect::<Vec<_>>());
            if value.ty() == Type::Bool {
                value = value.select(b.int(1), 0);
            }
            let result = b.variable("result", value.ty(), Storage::Carried);
            result.set(value);
            let operands = inputs.iter().map(|input| input.field()).collect();
            fields.push(Fields { operands, result: result.field() });
        }
        b.progress().set(Layout::ENDED);
    });
    (b.finish(vec![phase]), fields)
}

impl Case {
    /// The result must be exact, unless [`within`](Self::within) says otherwise.
    const fn new(
        name: &'static str,
        domains: &'static [Domain],
        on_device: for<'b> fn(&[Term<'b>]) -> Term<'b>,
        on_host: fn(&[f64], Precision) -> f64,
    ) -> Self {
        Self { name, domains, on_device, on_host, roundings: [0.0; 2], scale: None }
    }

    const fn within(self, roundings: f64) -> Self {
        Self { roundings: [roundings; 2], ..self }
    }

    const fn in_f32_within(self, roundings: f64) -> Self {
        Self { roundings: [roundings, self.roundings[1]], ..self }
    }

    const fn relative_to(self, scale: fn(&[f64]) -> f64) -> Self {
        Self { scale: Some(scale), ..self }
    }

    fn judge(&self, samples: &[Vec<f64>], results: &[f64], precision: Precision) -> Option<Failure> {
        let roundings = self.roundings[usize::from(precision != Precision::F32)];
        let mut failures = Vec::new();
        for (operands, &got) in samples.iter().zip(results) {
            let expected = (self.on_host)(operands, precision);
            let scale = self.scale.map_or(expected.abs(), |scale| scale(operands));
            let error = (got - expected).abs();
            let allowed = roundings * precision.rounding() * scale;
            if error.is_nan() || error > allowed {
                // As a NaN it counts as the worst.
                let severity = (error / scale).abs();
                failures.push((severity, operands, got, expected, allowed));
            }
        }
        let &(_, operands, got, expected, allowed) = failures.iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
        let name = self.name;
        let operands = operands.clone();
        Some(Failure { name, operands, got, expected, allowed, failed_samples: failures.len() })
    }
}

/// Runs the cases in one kernel, and returns those that fail. The operands are the same every time.
pub fn run(
    cases: &[Case],
    precision: Precision,
    compile: impl FnOnce(&Kernel) -> Result<Box<dyn Program>>,
) -> Result<Vec<Failure>> {
    let (kernel, fields) = kernel(cases, precision);
    let samples: Vec<_> = cases.iter().map(|case| operands::draw(case.domains, precision, SAMPLES)).collect();
    let mut columns = vec![vec![0.0; SAMPLES]; kernel.layout.fields.len()];
    for (fields, samples) in fields.iter().zip(&samples) {
        for (k, &field) in fields.operands.iter().enumerate() {
            columns[field] = samples.iter().map(|operands| operands[k]).collect();
        }
    }
    let mut program = compile(&kernel)?;
    program.load(columns)?;
    program.advance(1, &|_| Ok(()))?;
    let columns = program.peek()?;
    let judge = |k: usize| cases[k].judge(&samples[k], &columns[fields[k].result], precision);
    Ok((0..cases.len()).filter_map(judge).collect())
}

#[cfg(test)]
mod tests {
    use super::cases::*;
    use super::*;
    use crate::backend::cpu::CpuProgram;
    use crate::kernel::{Op, Operator};

    /// The match stops this from compiling until a new operator is listed.
    macro_rules! all_operators {
        ($($name:ident)|*) => {{
            let _ = |operator: Operator| match operator { $(Operator::$name)|* => {} };
            [$(Operator::$name),*]
        }};
    }

    #[test]
    fn a_fault_in_any_operator_is_found() {
        let operators = all_operators!(
            Add | Sub
                | Mul
                | Div
                | MulAdd
                | Neg
                | Abs
                | Sign
                | Sqrt
                | Floor
                | Round
                | Min
                | Max
                | NegateIfOdd
                | PowerOfTwo
                | Exponent
                | Opaque
                | IsFinite
                | Less
                | LessEqual
                | Equal
                | And
                | Or
                | Not
                | Xor
                | RotateLeft
                | Select
                | ToReal
                | ToInt
                | Fetch
        );
        let cases = [ARITHMETIC, NOT_FINITE, EXACT, INTEGERS, CONTROL].concat();
        let failures = |broken: Option<Operator>| {
            let compile = |kernel: &Kernel| {
                let mut kernel = kernel.clone();
                for k in 0..kernel.values.len() {
                    if matches!(kernel.values[k].op, Op::Apply(operator, _) if Some(operator) == broken) {
                        let zero = crate::kernel::Value(kernel.values.len());
                        kernel.values.push(kernel.values[k].clone());
                        kernel.values[zero.0].op = Op::Constant(0);
                        kernel.values[k].op = Op::Apply(Operator::Opaque, vec![zero].into());
                    }
                }
                Ok(Box::new(CpuProgram::new(&kernel)) as Box<dyn Program>)
            };
            run(&cases, Precision::F32, compile).unwrap()
        };
        assert!(failures(None).is_empty(), "{:?}", failures(None));
        for operator in operators {
            assert!(!failures(Some(operator)).is_empty(), "{operator:?} may always give zero");
        }
    }
}
