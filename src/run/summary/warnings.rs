//! What a user should be told about a run.

use std::collections::BTreeSet;

use super::Drift;
use crate::analysis::{ColumnStatistics, Tally};
use crate::check::FalseCycles;
use crate::precision::Precision;
use crate::problem::methods::Method;
use crate::problem::{CellColumns, Column, Measure, Problem, Reduction, Status};
use crate::report::Report;
use crate::run::plan::Plan;
use crate::run::provenance::Provenance;
use crate::study::precision_warnings;

/// An arm whose motion ends further than this from its target has not followed it.
const MAX_TARGET_ERROR: f64 = 0.01;
/// Shear carries a tangent's rounding errors along the orbit, where they grow faster than the tangent does.
const MAX_MEGNO_STEPS_IN_F32: u128 = 250_000;
/// Settings that were chosen keep a drift ten times below this share of its scale, on the pilot's sample.
const MAX_DRIFT: f64 = 0.01;

pub fn all(
    plan: &Plan,
    tally: &Tally,
    statistics: &[ColumnStatistics],
    drifts: &[Drift],
    provenance: &Provenance,
) -> Vec<String> {
    let problem = &plan.main.problem;
    let selection = &plan.main.selection;
    let mut warnings = plan.warnings.clone();
    if let Some(estimate) = &plan.study.estimate {
        warnings.extend(estimate.warnings.iter().cloned());
        if !estimate.is_fitted() {
            // No trajectory has run.
            return warnings;
        }
    }
    if selection.count() == 0 {
        let last = selection.all_parts() - 1;
        warnings.push(format!("this shard has nothing to do: the run's last part is number {last}"));
    }
    // The pilot has judged the inputs, if it chose f32.
    let is_chosen =
        plan.study.left_out.precision && plan.study.settings.as_ref().is_some_and(|s| !s.reason.is_empty());
    if !(is_chosen && provenance.precision == Precision::F32) {
        warnings.extend(precision_warnings(problem, provenance.precision));
    }
    // Each pass of a run may tell of a fallback, and so do the parts of a folder.
    let fallbacks = provenance.stamps.iter().filter_map(|stamp| stamp.fallback.as_ref());
    for warning in fallbacks.chain(&provenance.warnings) {
        if !warnings.contains(warning) {
            warnings.push(warning.clone());
        }
    }
    warn_of_failures(problem, tally, &mut warnings);
    warnings.extend(of_cells(problem, tally));
    warn_of_measures(plan, tally, statistics, &mut warnings);
    if plan.study.report.attractors.is_some() && selection.shard.count > 1 {
        warnings.push(
            "attractors are numbered over the whole ensemble, so a shard leaves `attractor` empty: fill one run folder \
             with all shards, and `lagrangia report` it"
                .to_owned(),
        );
    }
    warn_of_accuracy(plan, drifts, provenance, &mut warnings);
    warn_of_solver(plan, tally, provenance, &mut warnings);
    warnings.extend(provenance.findings.warnings.iter().cloned());
    for name in [Report::ORBITS, Report::EQUILIBRIA] {
        if plan.finding_names().contains(&name) && provenance.finding(name).is_none() {
            warnings.push(format!(
                "the run folder has no {name} yet: the job of shard 0 finds them, once that shard's parts are done"
            ));
        }
    }
    match &provenance.rare {
        Some(estimate) => warnings.extend(estimate.warnings.iter().cloned()),
        None if plan.has_rare() => warnings.push(
            "the run folder has no estimate of [rare]: the job of shard 0 makes it, once that shard's parts are done".to_owned(),
        ),
        None => {}
    }
    for sums in tally.sobol.iter().filter(|sums| sums.left_out > 0) {
        warnings.push(format!(
            "the Sobol indices of `{}` leave out {} samples in which a row failed or has no value, which biases them",
            sums.name, sums.left_out
        ));
    }
    warnings
}

fn remedy(status: Status, is_adaptive: bool) -> &'static str {
    match status {
        Status::Diverged if is_adaptive => {
            "the state overflowed or left a function's domain; end them first with an event; f64 has the widest range"
        }
        Status::Diverged => {
            "the state overflowed or left a function's domain; try a smaller `dt`, or end them first with an event"
        }
        Status::Singular => {
            "the mass matrix is singular there, or constraints lose their rank or contradict each other; start away from that pose, or choose other coordinates"
        }
        Status::Stalled if is_adaptive => {
            "the step vanished at a singularity, `max_steps` ran out, or impacts or switches chattered; end them first with an event, raise `max_steps`, or smooth a force that jumps (tanh for sign)"
        }
        Status::Stalled => {
            "`max_steps` ran out, an implicit solve failed, or impacts or switches chattered; raise `max_steps`, lower `dt`, smooth a force that jumps (tanh for sign), or stop at the chatter"
        }
        _ => "there is no such start",
    }
}

fn warn_of_failures(problem: &Problem, tally: &Tally, warnings: &mut Vec<String>) {
    let switches = problem.ode.switches.iter();
    let tables: BTreeSet<String> =
        switches.filter_map(|switch| switch.bounded_table(&problem.graph)).collect();
    for status in Status::ENDS.into_iter().filter(|status| status.has_failed()) {
        let Some(first) = tally.first(status) else { continue };
        let cause = match status {
            Status::Infeasible => problem.why_infeasible(first),
            Status::Diverged if problem.is_map() => Some(
                "the next iterate overflowed or left a function's domain; end them first with an event, as in when = \"abs(x) > 1e6\""
                    .to_owned(),
            ),
            Status::Stalled if problem.is_map() => Some("`max_steps` is less than the iterations".to_owned()),
            Status::Diverged if problem.may_fail_at_steps() => Some(format!(
                "a step in H can be passed only if it is at a place and H is quadratic in the momenta, so smooth it, as \
                 with tanh; or else {}",
                remedy(status, problem.solver.is_adaptive())
            )),
            Status::Diverged if !tables.is_empty() => Some(format!(
                "an argument left the table of `{}`, or else {}",
                Vec::from_iter(tables.iter().cloned()).join("` or `"),
                remedy(status, problem.solver.is_adaptive())
            )),
            Status::Diverged if !problem.ode.impulses.is_empty() => Some(
                "the state overflowed, or something jumped whose rate the equations need; replace the jump by a short ramp"
                    .to_owned(),
            ),
            Status::Stalled | Status::Diverged if !problem.noise.is_empty() => Some(format!(
                "{}. Where a noise's factor is a root that reaches 0, round it off, as in sqrt(hypot(x, 1e-3))",
                remedy(status, false)
            )),
            Status::Stalled if problem.flip().is_some_and(|flip| !problem.graph.is_zero(flip.slides)) => Some(format!(
                "{}. Beside a twin, or where two signs are multiplied or nested, friction cannot stick",
                remedy(status, problem.solver.is_adaptive())
            )),
            Status::Singular if problem.ode.laws().has_contacts() => Some(
                "contacts contradict each other or jam, a jump put the state on the wrong side of one, or the mass matrix is singular; \
                 leave the motion room, or end them first with an event"
                    .to_owned(),
            ),
            _ => None,
        };
        let solver = &problem.solver;
        // Stiffness uses up adaptive steps, and makes fixed ones unstable.
        let is_symptom = status == Status::Stalled || (status == Status::Diverged && !solver.is_adaptive());
        let if_stiff =
            if is_symptom && !solver.method.is_stiff() && problem.noise.is_empty() && !problem.is_map() {
                format!("; if the equations are stiff, use method = \"{}\"", Method::STIFF.name())
            } else {
                String::new()
            };
        warnings.push(format!(
            "{} of {} trajectories ended as {}, the first at index {first}: {}{if_stiff}",
            tally.count(status),
            tally.trajectories(),
            status.name(),
            cause.as_deref().unwrap_or(remedy(status, problem.solver.is_adaptive()))
        ));
    }
}

fn of_cells(problem: &Problem, tally: &Tally) -> Option<String> {
    let partly_failed = tally.partly_failed.as_ref()?;
    let first = partly_failed.first.as_ref()?;
    let swept = CellColumns::new(problem, problem.columns()).swept;
    let values: Vec<String> =
        swept.iter().map(|(name, k)| format!("{name} = {}", first.inputs[*k])).collect();
    let place =
        if values.is_empty() { String::new() } else { format!(", the first at {}", values.join(", ")) };
    Some(format!(
        "some samples failed in {} of {} cells{place}: the statistics there are of the others, which can bias them; \
         the column `failed` counts them",
        partly_failed.cells,
        problem.ensemble.trajectories() / problem.ensemble.draws()
    ))
}

fn warn_of_measures(plan: &Plan, tally: &Tally, statistics: &[ColumnStatistics], warnings: &mut Vec<String>) {
    let problem = &plan.main.problem;
    // The search says why some trajectories have no attractor.
    let mut explained = Vec::new();
    if let Some(search) = &plan.study.report.attractors {
        explained = problem.measures_with_those_made_from(search.measure);
    }
    for column in statistics {
        let Column::Measure(k) = column.column else { continue };
        let worst = column.spread.as_ref().map_or(0.0, |spread| spread.max);
        if column.name == Measure::TARGET_ERROR && worst > MAX_TARGET_ERROR {
            warnings.push(format!(
                "the motion ends up to {worst:.2e} from its target, so the torques are not the target's: \
                 give the target a continuous velocity, remove any `limit` or `period`, or lower `dt`"
            ));
        }
        let empty = tally.counted() - column.count();
        if empty > 0 && !explained.contains(&k) {
            let has_window = problem.measures[k].reduction != Reduction::End;
            let other_cause = match problem.column_formula(k) {
                Some(_) => ", or a column that it uses is empty",
                None if problem.is_map() && column.name.starts_with("lyapunov_") => {
                    ", as it is minus infinity once an iterate has a singular Jacobian: at a superstable point, or at a start \
                     that `chaos.after` could leave out"
                }
                None if has_window => ", or they ended before it began",
                None => "",
            };
            warnings.push(format!(
                "`{}` is empty for {empty} trajectories: it is not a finite number there{other_cause}",
                column.name
            ));
        }
    }
}

/// Names the columns that the settings cost their accuracy.
fn warn_of_accuracy(plan: &Plan, drifts: &[Drift], provenance: &Provenance, warnings: &mut Vec<String>) {
    let left_out = plan.study.left_out;
    let mut remedies = Vec::new();
    if plan.main.problem.solver.is_adaptive() {
        if !left_out.rtol || !left_out.atol {
            remedies.push("lower or leave out `rtol` and `atol`");
        }
    } else if !plan.main.problem.is_map() {
        remedies.push("lower `dt`");
    }
    if provenance.precision != Precision::F64 && (!left_out.precision || remedies.is_empty()) {
        remedies.push(if left_out.precision { "use `--precision f64`" } else { "leave out `precision`" });
    }
    let remedy =
        if remedies.is_empty() { "no setting mends this".to_owned() } else { remedies.join(", or ") };
    let Some(check) = &provenance.check else { return };
    if let Some(cycles) = &check.accuracy.false_cycles {
        warnings.push(of_false_cycles(cycles, provenance.precision));
    } else if !check.accuracy.inaccurate.is_empty() {
        let names: Vec<String> = check.accuracy.inaccurate.iter().map(|name| format!("`{name}`")).collect();
        let names = names.join(", ");
        warnings.push(if plan.main.problem.noise.is_empty() || plan.main.problem.is_map() {
            format!("a tighter run differs by over 1% in {names}: {remedy}")
        } else {
            format!(
                "on the same noise paths a tighter run differs by over 2% in {names}: lower `dt`, or see with `--converge` \
                 whether the statistics hold"
            )
        });
    } else if plan.main.problem.solver.is_adaptive() {
        // Unlike the pilot and the check, a drift has seen every trajectory.
        for drift in drifts.iter().filter(|drift| drift.relative.is_some_and(|share| share > MAX_DRIFT)) {
            warnings.push(format!(
                "some trajectories drift by over 1% in {0}, as `{0}_drift` shows: {remedy}",
                drift.name
            ));
        }
    }
}

fn of_false_cycles(
    FalseCycles { count, sampled, index, length }: &FalseCycles,
    precision: Precision,
) -> String {
    let cycle =
        if *length == 1 { "a fixed point".to_owned() } else { format!("a cycle of {length} iterations") };
    let remedy = if precision == Precision::F64 {
        "a slope of 2 shifts every binary digit out within 53 iterations, so write one such as 1.9999999999; otherwise take fewer iterations, or add a little noise"
    } else {
        "use `--precision f64`"
    };
    format!(
        "in {count} of {sampled} sampled trajectories, rounding in {} has put the map on a false, unstable cycle (at index {index}, \
         {cycle}), so their ends, measures and exponents are that cycle's and not the map's: {remedy}",
        precision.name()
    )
}

fn warn_of_solver(plan: &Plan, tally: &Tally, provenance: &Provenance, warnings: &mut Vec<String>) {
    let precision = provenance.precision;
    let problem = &plan.main.problem;
    // A tight run may not get far enough to show this.
    let has_megno = problem.postprocessing.formulas.iter().any(|&(k, _)| problem.measures[k].name == "megno");
    let is_long = tally.steps() > MAX_MEGNO_STEPS_IN_F32 * u128::from(tally.trajectories());
    if has_megno && is_long && precision == Precision::F32 && !plan.study.left_out.precision {
        let risk = "over this many steps, rounding in f32 raises `megno` on regular orbits";
        warnings.push(format!("{risk}: leave out `precision`"));
    }
    let is_stiff = plan.study.settings.as_ref().is_some_and(|settings| settings.is_slowed_by_stiffness);
    if is_stiff || provenance.check.as_ref().is_some_and(|check| check.accuracy.is_slowed_by_stiffness) {
        warnings.push(problem.solver.stiffness_warning());
    }
    if let Method::Symplectic(method) = problem.solver.method
        && let Some(why) = why_not_symplectic(&plan.study.bare)
    {
        let is_typed = problem.ode.system().typed_equations().is_some();
        let verb = if is_typed { "may not be" } else { "is not" };
        warnings.push(format!("{why}, so {} {verb} symplectic here", method.name));
    }
}

/// `bare` is the problem without its tangent vectors and twin.
fn why_not_symplectic(bare: &Problem) -> Option<&'static str> {
    if bare.has_impacts() {
        Some("impacts or a controller's samples change the state")
    } else if bare.ode.laws().has_contacts() {
        Some("contacts change the state")
    } else if !bare.ode.system().constraints.is_empty() {
        Some("constraints are held by projection")
    } else if bare.folded_system().is_hamiltonian(&bare.graph) {
        None
    } else if bare.ode.system().hamiltonian().is_some() {
        Some("the system has forces or rates outside its Hamiltonian")
    } else if bare.ode.system().typed_equations().is_some() {
        Some("`equations` have no Lagrangian")
    } else {
        Some("the system has forces or rates outside its Lagrangian")
    }
}
