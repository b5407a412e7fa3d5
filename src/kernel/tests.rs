use super::conversion::{ConversionBuilder, Node};
use super::*;
use crate::precision::Precision;

/// The kernel with one function of `x` and `y`, whose result `body` builds.
fn function_of_two(body: impl for<'b> Fn(Term<'b>, Term<'b>) -> Term<'b>) -> Kernel {
    let b = Builder::new(Precision::F64);
    let names = ["x", "y"].map(String::from);
    b.function("f", "", &names, |parameters| vec![("result".to_owned(), body(parameters[0], parameters[1]))]);
    b.finish(Vec::new())
}

fn operators(kernel: &Kernel, body: &[Statement]) -> Vec<Operator> {
    let mut found = Vec::new();
    for statement in body {
        match statement {
            Statement::Let(value) => {
                if let Op::Apply(operator, _) = kernel.values[value.0].op {
                    found.push(operator);
                }
            }
            Statement::If { body, .. } | Statement::Loop { body, .. } => {
                found.extend(operators(kernel, body))
            }
            _ => {}
        }
    }
    found
}

fn operators_of(body: impl for<'b> Fn(Term<'b>, Term<'b>) -> Term<'b>) -> Vec<Operator> {
    let kernel = function_of_two(body);
    operators(&kernel, &kernel.functions[0].body)
}

#[test]
fn constants_fold_and_integers_wrap() {
    let b = Builder::new(Precision::F32);
    assert_eq!(((b.real(1.5) + 2.5).sqrt() * 3.0).known(), Some(6.0));
    assert_eq!((b.int(i32::MAX) + 1).known(), Some(f64::from(i32::MIN)));
    assert_eq!(
        (b.int(0x1234_5678) * 0x7654_3211).known(),
        Some(0x1234_5678i32.wrapping_mul(0x7654_3211).into())
    );
    assert_eq!(b.real(2.5).round().known(), Some(2.0));
    assert_eq!(b.all_finite(&[b.real(1.0), b.real(f64::INFINITY)]).known(), Some(0.0));
}

#[test]
fn zeros_ones_and_double_negations_cost_nothing() {
    assert_eq!(operators_of(|x, y| -(-(x * 1.0 + y * 0.0))), []);
    assert_eq!(operators_of(|x, y| x.builder().truth(true).select(x, y.sqrt())), []);
}

#[test]
fn sums_are_never_reassociated() {
    assert_eq!(operators_of(|x, _| x + 1.0 + 2.0), [Operator::Add, Operator::Add]);
}

#[test]
fn a_product_is_fused_into_a_sum_even_if_it_has_other_users() {
    assert_eq!(operators_of(|x, y| x * y + 1.0), [Operator::MulAdd]);
    assert_eq!(
        operators_of(|x, y| (x * y + 1.0) / (x * y)),
        [Operator::Mul, Operator::MulAdd, Operator::Div]
    );
}

#[test]
fn an_operation_is_done_once() {
    assert_eq!(operators_of(|x, y| (x / y).min(x / y)), [Operator::Div, Operator::Min]);
}

#[test]
fn a_value_from_inside_a_branch_is_not_reused_outside_it() {
    let found = operators_of(|x, y| {
        let b = x.builder();
        let kept = b.local("kept", y);
        b.when(x.lt(y), || kept.set(x.sqrt()));
        kept.get().max(x.sqrt())
    });
    assert_eq!(found, [Operator::Less, Operator::Sqrt, Operator::Sqrt, Operator::Max]);
}

#[test]
fn a_variable_is_read_anew_after_it_is_set() {
    let found = operators_of(|x, y| {
        let variable = x.builder().local("variable", x);
        let first = variable.get().sqrt();
        variable.set(y);
        first.max(variable.get().sqrt())
    });
    assert_eq!(found, [Operator::Sqrt, Operator::Sqrt, Operator::Max]);
}

#[test]
fn a_branch_that_cannot_be_taken_is_not_built() {
    let b = Builder::new(Precision::F32);
    let procedure = b.procedure("p", "", || b.when(b.real(1.0).lt(0.0), || panic!("the branch was built")));
    assert!(b.finish(vec![procedure]).functions[procedure.0].body.is_empty());
}

#[test]
fn only_inputs_and_carried_variables_have_fields() {
    let b = Builder::new(Precision::F32);
    b.variable("shared", Type::Real, Storage::Shared);
    let input = b.variable("input", Type::Real, Storage::Input);
    let count = b.variable("count", Type::Int, Storage::Carried);
    assert_eq!([b.progress(), input, count].map(Var::field), [Layout::PROGRESS, 1, 2]);
    assert_eq!([b.reserve_table(6), b.reserve_table(4)], [0, 6]);
    let layout = b.finish(Vec::new()).layout;
    let fields: Vec<_> = layout.fields.iter().map(|field| (field.ty, field.row, field.is_carried)).collect();
    assert_eq!(fields, [(Type::Int, 0, true), (Type::Real, 0, false), (Type::Int, 1, true)]);
    assert_eq!(layout.table, 10);
}

#[test]
fn only_the_time_loop_counts_towards_a_steps_flops() {
    let b = Builder::new(Precision::F32);
    let x = b.variable("x", Type::Real, Storage::Carried);
    let phase = b.procedure("p", "", || {
        x.set(x.get().sqrt());
        b.repeat(Limit::Dispatch, None, || b.repeat(Limit::Fixed(3), None, || x.set(x.get() * 0.5 + 1.0)));
    });
    assert_eq!(b.finish(vec![phase]).flops_per_step(), 3 * 2);
}

#[test]
fn arranging_for_shaders_keeps_every_operation() {
    // All the roots are made before any is used, which is the worst order for registers.
    let kernel = function_of_two(|x, y| {
        let roots: Vec<Term> = (1..400).map(|k| (x + f64::from(k)).sqrt()).collect();
        roots.into_iter().fold(y, Term::max)
    });
    let arranged = arranged_for_shaders(&kernel);
    let mut before = operators(&kernel, &kernel.functions[0].body);
    let mut after = operators(&arranged, &arranged.functions[0].body);
    assert_ne!(before, after);
    before.sort_by_key(|&operator| operator as u8);
    after.sort_by_key(|&operator| operator as u8);
    assert_eq!(before, after);
}

#[test]
fn a_value_from_before_a_loop_lives_to_the_loops_end() {
    let mut lifetimes = Lifetimes::default();
    lifetimes.define(7);
    lifetimes.advance();
    lifetimes.enter_loop();
    lifetimes.uses(7);
    lifetimes.advance();
    lifetimes.assigns(VariableId(0));
    lifetimes.advance();
    lifetimes.leave_loop();
    assert_eq!(lifetimes.last_use(7), Some(3));
    assert!(!lifetimes.is_stable(7, VariableId(0)));
    assert!(lifetimes.is_stable(7, VariableId(1)));
}

#[test]
fn a_conversion_rounds_as_plain_f64_does() {
    let b = ConversionBuilder::default();
    let field = b.node(Node::Field(0));
    let listed = b.node(Node::Listed(0));
    let conversion = b.finish(&[field.gt(0.0).select(field * listed + 0.1, f64::NAN)]);
    let mut random = fastrand::Rng::with_seed(1);
    let fields: Vec<f64> = (0..1001).map(|_| random.f64() - 0.5).collect();
    let list: Vec<f64> = (0..1001).map(|_| random.f64()).collect();
    let found = &conversion.evaluate(&[&fields], &[&list], 1001)[0];
    for i in 0..1001 {
        let expected = (fields[i] > 0.0).then(|| fields[i] * list[i] + 0.1);
        assert_eq!(Some(found[i]).filter(|value| !value.is_nan()), expected);
    }
}
