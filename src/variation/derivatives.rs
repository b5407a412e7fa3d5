//! Derivatives of the final state and of the measures by an input, the shift of the end included.

use super::impacts::{Crossings, Lag, pass_through};
use super::{add_copy, flow};
use crate::expr::{Binary, Expr, ExprMap, Unary};
use crate::problem::{Finish, Measure, Problem, Reduction};

/// `inputs` has each one's name and the symbol that shifts it. The first `measures` are differentiated.
pub fn add_derivatives(problem: &mut Problem, inputs: &[(String, Expr)], measures: usize) {
    let (graph, flow) = (problem.graph.clone(), flow(problem));
    let (g, zero, time) = (&*graph, graph.number(0.0), problem.system.state.time);
    let result = |problem: &mut Problem, k: usize| {
        problem.companions.results.push((k, g.symbol("result")));
        problem.companions.results[problem.companions.results.len() - 1].1
    };
    let direction = g.unary(Unary::Sign, g.sub(problem.solver.until, problem.solver.start));
    for (input, shift) in inputs {
        let drive = problem.ensemble.slopes(g, *shift);
        let starts = g.derivatives(&problem.starts[..problem.companions.own], &drive);
        let tangent = add_copy(problem, &format!("by_{input}"), &starts, Some(drive.clone()));
        let (along, lag) = (problem.along(&tangent), Lag::add(problem));
        let delays: Vec<Expr> = problem
            .events
            .iter()
            .map(|event| Crossings { problem, flow: &flow, lag }.delay(event, &along))
            .collect();
        // How much later the neighbour ends, for each way of ending. An impact must note that before it jumps.
        let mut endings = vec![g.derivative(problem.solver.until, &drive)];
        for (k, &delay) in delays.iter().enumerate() {
            let is_lost = problem.events[k].stop.is_some() && !problem.events[k].set.is_empty();
            let noted = is_lost.then(|| problem.add_component("delay", zero));
            problem.events[k].set.extend(noted.map(|(component, _)| (component, delay)));
            endings.push(
                noted.map_or(if problem.events[k].stop.is_some() { delay } else { zero }, |(_, symbol)| {
                    symbol
                }),
            );
        }
        let report = |problem: &mut Problem, output: &str, value: &dyn Fn(Expr) -> Expr| {
            problem.add_finished(
                format!("d_{output}_d_{input}"),
                Finish::ByEnding(endings.iter().map(|&delay| value(delay)).collect()),
                None,
            );
        };
        let at_end =
            |e: Expr, delay: Expr| g.add(g.derivative(e, &along), g.mul(g.derivative(e, &flow), delay));
        if endings.iter().any(|&delay| !g.is_zero(delay)) {
            report(problem, "t", &|delay| delay);
        }
        for (name, part) in problem.state_names().iter().zip(problem.own_components()) {
            report(problem, name, &|delay| at_end(part, delay));
        }
        for k in 0..measures {
            let Measure { name, reduction, expr, after, .. } = problem.measures[k].clone();
            if reduction == Reduction::End {
                report(problem, &name, &|delay| at_end(expr, delay));
                continue;
            }
            let (value, change) = (result(problem, k), g.derivative(expr, &along));
            let helper = |problem: &mut Problem, reduction: Reduction, e: Expr| {
                problem.measures.push(Measure {
                    after,
                    is_shown: false,
                    ..Measure::new(format!("{name}_by_{input}"), reduction, e)
                });
                result(problem, problem.measures.len() - 1)
            };
            if reduction.is_extreme() {
                // Inside the run an extreme's own rate is zero, but at an impact or a stop it moves with the hit.
                let cuts = problem
                    .events
                    .iter()
                    .zip(&delays)
                    .filter(|(event, _)| event.stop.is_some() || !event.set.is_empty());
                let cuts = cuts.flat_map(|(event, &delay)| {
                    [Crossings { problem, flow: &flow, lag }.delay_after(event, &along), delay]
                });
                let delay = cuts.fold(zero, |other, delay| {
                    g.select(g.binary(Binary::Less, zero, g.unary(Unary::Abs, delay)), delay, other)
                });
                let kept = helper(problem, Reduction::AtExtreme(k), at_end(expr, delay));
                let sign = if reduction == Reduction::Min { -1.0 } else { 1.0 };
                let noise = g.scale(16.0 * problem.solver.precision.rounding(), g.unary(Unary::Abs, value));
                let is_last = g.binary(Binary::LessEqual, g.sub(g.scale(sign, value), expr), noise);
                let or_empty =
                    |e: Expr| g.select(g.binary(Binary::LessEqual, zero, noise), e, g.number(f64::NAN));
                report(problem, &name, &|delay| {
                    or_empty(g.scale(sign, g.select(is_last, at_end(expr, delay), kept)))
                });
                continue;
            }
            let (start, gained) = (problem.solver.start, helper(problem, Reduction::Integral, change));
            let begun = after.map_or(start, |after| {
                g.select(g.binary(Binary::Less, zero, g.mul(direction, g.sub(after, start))), after, start)
            });
            let total = g.add(
                gained,
                across_impacts(problem, &flow, &delays, (expr, g.mul(direction, g.sub(time, begun)))),
            );
            let window = g.sub(time, begun);
            report(problem, &name, &|delay| {
                let integral = g.add(total, g.mul(expr, delay));
                let mean = |average: Expr| g.div(g.sub(integral, g.mul(average, delay)), window);
                match reduction {
                    Reduction::Mean => mean(value),
                    Reduction::Rms => g.div(mean(g.power(value, 2)), g.scale(2.0, value)),
                    _ => integral,
                }
            });
        }
        pass_through(problem, &flow, &tangent, lag);
    }
}

/// What an integral gains because impacts come later, and its integrand jumps at them.
/// It counts once `progress` is positive.
fn across_impacts(
    problem: &mut Problem,
    flow: &ExprMap<Expr>,
    delays: &[Expr],
    (integrand, progress): (Expr, Expr),
) -> Expr {
    let graph = problem.graph.clone();
    let (g, zero) = (&*graph, graph.number(0.0));
    let gain = |(k, &delay): (usize, &Expr)| {
        let later = Crossings { problem, flow, lag: None }.after(&problem.events[k], &[integrand])[0];
        Some((k, g.mul(g.sub(integrand, later), delay))).filter(|&(_, gain)| gain != zero)
    };
    let gains: Vec<(usize, Expr)> = delays.iter().enumerate().filter_map(gain).collect();
    if gains.is_empty() {
        return zero;
    }
    let (component, total) = problem.add_component("gained_at_impacts", zero);
    for (k, gain) in gains {
        problem.events[k]
            .set
            .push((component, g.add(total, g.select(g.binary(Binary::Less, zero, progress), gain, zero))));
    }
    total
}
