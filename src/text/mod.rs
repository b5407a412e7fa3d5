//! Summaries and lists, as people read them.

mod fit;

use crate::backend::DeviceInfo;
use crate::backend::gpu::{Adapter, NO_ADAPTER};
use crate::check::{Convergence, Horizon};
use crate::document::{BUNDLED, question};
use crate::ensemble::{Device, Shard};
use crate::precision::Precision;
use crate::problem::methods::Method;
use crate::problem::{AttractorSearch, Column, Status};
use crate::report::Report;
use crate::run::Summary;
use crate::terminal::{brief, printable, width};

/// Pads each cell to the widest in its column.
pub fn aligned(rows: &[Vec<String>]) -> String {
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in rows {
        for (widest, cell) in widths.iter_mut().zip(row) {
            *widest = width(cell).max(*widest);
        }
    }
    let mut text = String::new();
    for row in rows {
        let mut line = String::new();
        for (cell, widest) in row.iter().zip(&widths) {
            line += &printable(cell);
            line += &" ".repeat(widest - width(cell) + 2);
        }
        text += line.trim_end();
        text.push('\n');
    }
    text
}

pub fn device(info: &DeviceInfo) -> String {
    format!(
        "{} ({}{})",
        info.name,
        if info.software { "a software adapter, not a GPU; " } else { "" },
        info.driver
    )
}

/// A time with all the digits that tell it from a late `start`.
fn time(t: f64, start: Option<f64>) -> String {
    match start {
        Some(start) if (t - start).abs() < 0.01 * start.abs() => {
            format!("{start} {} {}", if t < start { '-' } else { '+' }, brief((t - start).abs()))
        }
        _ => brief(t),
    }
}

fn horizon(horizon: Option<Horizon>, summary: &Summary) -> String {
    let brief = |t: f64| time(t, summary.solver.start);
    let remedy =
        if summary.provenance.precision == Precision::F64 { "" } else { ", then `--precision f64`," };
    let stay = if summary.tally.trajectories() == 1 { "it stays" } else { "nine in ten trajectories stay" };
    match horizon {
        None => "none: every sampled trajectory failed".to_owned(),
        Some(Horizon::Whole(_)) => format!("the whole run: {stay} within 1% of a tight run"),
        Some(Horizon::AtLeast(0.0)) => {
            "unknown: a tight run gets nowhere, as with an explicit method on stiff equations, or a force that chatters".to_owned()
        }
        Some(Horizon::AtLeast(t)) => {
            format!("at least t = {}: {stay} within 1% of a tight run as far as that got", brief(t))
        }
        Some(Horizon::Ends(t)) if summary.solver.method == Method::Map.name() => {
            format!("t = {}: {stay} within 1% of a run with other roundings that long, and no longer", brief(t))
        }
        Some(Horizon::Ends(t)) => format!(
            "t = {}: {stay} within 1% of a tight run that long, and no longer; a smaller step or tolerance{remedy} extends it",
            brief(t)
        ),
    }
}

pub fn summary(summary: &Summary) -> String {
    summary_tables(summary).iter().map(|table| aligned(table)).collect::<Vec<_>>().join("\n")
}

/// The facts, each after its label; then the tables that have rows, each with its header.
pub fn summary_tables(summary: &Summary) -> Vec<Vec<Vec<String>>> {
    let facts: Vec<Vec<String>> =
        facts(summary).into_iter().map(|(label, fact)| vec![label.to_owned(), fact]).collect();
    let mut tables = vec![facts];
    let of_fit = summary.estimate().map(fit::tables).unwrap_or_default();
    for table in [
        statistics(summary),
        probabilities(summary),
        rare(summary),
        equilibria(summary),
        equilibrium_bifurcations(summary),
        orbits(summary),
        bifurcations(summary),
        attractors(summary),
        indices(summary),
        convergence(summary),
    ]
    .into_iter()
    .chain(of_fit)
    {
        let has_rows = table.len() > 1;
        if has_rows {
            tables.push(table);
        }
    }
    tables
}

/// What the pilot chose, and why.
fn choice(summary: &Summary) -> Option<String> {
    let solver = &summary.solver;
    let mut parts = Vec::new();
    for &key in &solver.chosen {
        match key {
            "precision" => parts.push(solver.precision.name().to_owned()),
            "method" => parts.push(solver.method.to_owned()),
            "rtol" => parts.extend(solver.rtol.map(|rtol| format!("rtol {rtol:e}"))),
            "angles" => parts.push(format!("whole turns of {}", solver.angles.join(" and "))),
            "atol" | "max_steps" if parts.is_empty() => parts.push(key.to_owned()),
            _ => {}
        }
    }
    solver
        .reason
        .as_ref()
        .filter(|_| !parts.is_empty())
        .map(|reason| format!("{}: {reason}", parts.join(", ")))
}

/// The lines that a summary opens with, each with its label.
fn facts(summary: &Summary) -> Vec<(&'static str, String)> {
    let Summary { tally, provenance, .. } = summary;
    let mut facts = Vec::new();
    for stamp in &provenance.stamps {
        let solver = format!("{} in {}", summary.solver.method, provenance.precision.name());
        facts.push(("device", format!("{}, {solver}", device(&stamp.device))));
    }
    if let Some(estimate) = summary.estimate() {
        facts.push(("fit", fit::fact(estimate)));
        if !estimate.is_fitted() {
            // No trajectory has run.
            return facts;
        }
    }
    facts.extend(choice(summary).map(|line| ("chosen", line)));
    let Shard { index, count } = provenance.shard;
    if count > 1 {
        facts.push(("shard", format!("{index}/{count}: all that follows is of this shard alone")));
    }
    let ends = Status::ENDS.into_iter().filter(|&status| tally.count(status) > 0);
    let ends: Vec<String> = ends.map(|status| format!("{} {}", tally.count(status), status.name())).collect();
    facts.push(("trajectories", format!("{}: {}", tally.trajectories(), ends.join(", "))));

    let mut steps = tally.steps().to_string();
    let seconds = provenance.seconds.integrate;
    if seconds > 0.0 && !provenance.is_resumed {
        steps += &format!(" in {} s, {} a second", brief(seconds), brief(tally.steps() as f64 / seconds));
    }
    facts.push(("steps", steps));

    if let Some(check) = &provenance.check {
        let verdict = match check.disagreement {
            Some(_) => "DISAGREES with",
            None if check.is_inconclusive() => "could not be compared with",
            None => "agrees with",
        };
        let mut line = format!(
            "{verdict} the f64 reference: {} stretches of {} trajectories, {} skipped",
            check.stretches, check.trajectories, check.skipped
        );
        if provenance.is_partly_checked {
            line += "; some parts are unchecked";
        }
        facts.push(("check", line));
        facts.push(("horizon", horizon(check.accuracy.horizon, summary)));
    } else {
        facts.push(("check", "not made".to_owned()));
    }
    let mut drifts = Vec::new();
    for drift in &summary.drifts {
        let name = &drift.name;
        drifts.extend(match drift.relative {
            Some(0.0) => Some(format!("{name} exactly")),
            Some(share) => Some(format!("{name} within {share:.1e} of its scale")),
            None => drift.largest.map(|largest| format!("{name} within {}", brief(largest))),
        });
    }
    if !drifts.is_empty() {
        facts.push(("conserved", drifts.join(", ")));
    }
    if let Some(attractors) = &provenance.attractors {
        let cells = if attractors.swept_names.is_empty() { "" } else { " over all cells" };
        let mut line =
            format!("{}{cells}; {} trajectories are unsettled", attractors.all.len(), attractors.unsettled);
        if attractors.stopped > 0 {
            line += &format!(", and {} were stopped", attractors.stopped);
        }
        facts.push(("attractors", line));
        let line = attractors.label_check.map_or("not compared with a tighter run".to_owned(), |check| {
            let percent = (100.0 * check.agreeing).floor();
            format!(
                "{percent}% of {} sampled trajectories reach the same attractor in a tighter run",
                check.compared
            )
        });
        facts.push(("labels", line));
        if let Some(basins) = attractors.basins {
            let [entropy, boundary, exponent] =
                [basins.entropy, basins.boundary_entropy, basins.uncertainty_exponent]
                    .map(|value| value.map_or("none".to_owned(), brief));
            let line =
                format!("entropy {entropy}, boundary entropy {boundary}, uncertainty exponent {exponent}");
            facts.push(("basins", line));
        }
    }
    facts
}

fn attractors(summary: &Summary) -> Vec<Vec<String>> {
    const MAX_ROWS: usize = 24;
    let Some(attractors) = &summary.provenance.attractors else { return Vec::new() };
    let own = ["attractor", "kind", "period", "fraction", "error"].map(str::to_owned);
    let mut rows = vec![[&attractors.swept_names[..], &own].concat()];
    for attractor in attractors.all.iter().take(MAX_ROWS) {
        let mut row: Vec<String> = attractor.swept.iter().map(|&value| brief(value)).collect();
        let period = if attractor.period.is_nan() { "-".to_owned() } else { brief(attractor.period) };
        row.extend([attractor.number.to_string(), attractor.kind.name().to_owned(), period]);
        row.extend([brief(attractor.fraction), format!("{:.1e}", attractor.fraction_error)]);
        rows.push(row);
    }
    if attractors.all.len() > MAX_ROWS {
        rows.push(vec!["...".to_owned()]);
    }
    rows
}

fn statistics(summary: &Summary) -> Vec<Vec<String>> {
    let is_single = summary.tally.trajectories() == 1;
    let mut rows = Vec::new();
    for column in &summary.statistics {
        let Some(spread) = &column.spread else { continue };
        if matches!(column.column, Column::Input(_) | Column::Steps) {
            continue;
        }
        // The mean of the attractors' numbers says nothing.
        if summary.provenance.attractors.is_some() && column.name == AttractorSearch::COLUMN {
            continue;
        }
        let solver_error = match summary.solver_error(column) {
            Some(0.0) => "0".to_owned(),
            Some(error) => format!("{error:.0e}"),
            None => "-".to_owned(),
        };
        if is_single {
            rows.push(vec![column.name.clone(), brief(spread.mean), solver_error]);
            continue;
        }
        let [_, fifth, _, _, ninety_fifth, _] = column.percentiles;
        let [fifth, median, ninety_fifth] = [fifth, column.median, ninety_fifth].map(|found| Some(found?.0));
        let values =
            [Some(spread.mean), spread.sd, Some(spread.min), fifth, median, ninety_fifth, Some(spread.max)];
        let mut row = vec![column.name.clone(), spread.count.to_string()];
        row.extend(values.map(|value| value.map_or("-".to_owned(), brief)));
        row.push(solver_error);
        if let Some(error) = summary.standard_error(column).filter(|&error| error > 0.0) {
            row.push(format!("± {error:.1e}"));
        }
        rows.push(row);
    }
    let mut heads = vec!["", "count", "mean", "sd", "min", "5%", "median", "95%", "max", "solver error"];
    if is_single {
        heads = vec!["", "value", "solver error"];
    } else if summary.is_sample {
        heads.push("error of the mean");
    }
    headed(&heads, rows.into_iter())
}

pub fn headed(heads: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Vec<Vec<String>> {
    std::iter::once(heads.iter().map(|head| head.to_string()).collect()).chain(rows).collect()
}

fn probabilities(summary: &Summary) -> Vec<Vec<String>> {
    let rows = summary.events.iter().filter_map(|event| {
        Some(vec![event.name.clone(), brief(event.probability), event.interval?.map(brief).join(" to ")])
    });
    headed(&["event", "probability", "95% interval"], rows)
}

fn rare(summary: &Summary) -> Vec<Vec<String>> {
    let rows = summary.provenance.rare.iter().map(|estimate| {
        let bound = if estimate.is_upper_bound { "never met, so below " } else { "" };
        vec![
            estimate.when.clone(),
            format!("{bound}{}", brief(estimate.probability)),
            estimate.interval.map(brief).join(" to "),
            estimate.trajectories.to_string(),
        ]
    });
    headed(&["rare event", "probability", "95% interval", "trajectories"], rows)
}

/// The most bifurcations of one search that are printed.
const MAX_ROWS: usize = 24;

/// How many equilibria there are of each kind.
fn equilibria(summary: &Summary) -> Vec<Vec<String>> {
    let kinds = summary.equilibria().into_iter().flat_map(|found| found.kinds);
    let rows = kinds.map(|count| vec![count.kind, count.equilibria.to_string(), count.stable.to_string()]);
    headed(&["kind", "equilibria", "stable"], rows)
}

fn equilibrium_bifurcations(summary: &Summary) -> Vec<Vec<String>> {
    let Some(found) = summary.equilibria() else { return Vec::new() };
    let eight_digits = |value: f64| format!("{:?}", format!("{value:.7e}").parse().unwrap_or(value));
    let count = found.bifurcations.len();
    let rows =
        found.bifurcations.into_iter().take(MAX_ROWS).map(|row| {
            vec![row.kind, eight_digits(row.at), row.frequency.map(eight_digits).unwrap_or_default()]
        });
    let more = (count > MAX_ROWS).then(|| vec![format!("and {} more", count - MAX_ROWS)]);
    headed(&["bifurcation of equilibria", &found.followed.unwrap_or_default(), "frequency"], rows.chain(more))
}

/// How many orbits there are of each number of hits.
fn orbits(summary: &Summary) -> Vec<Vec<String>> {
    let rows = summary.orbit_counts().into_iter().map(|count| {
        let [shortest, longest] =
            count.periods.map(|period| format!("{period:.6e}").parse().unwrap_or(period));
        let periods = if shortest == longest {
            format!("{shortest:?}")
        } else {
            format!("{shortest:?} to {longest:?}")
        };
        vec![count.hits.to_string(), count.orbits.to_string(), count.stable.to_string(), periods]
    });
    headed(&["hits", "orbits", "stable", "periods"], rows)
}

fn bifurcations(summary: &Summary) -> Vec<Vec<String>> {
    let (Some(table), Some(name)) = (summary.provenance.finding(Report::BIFURCATIONS), &summary.followed)
    else {
        return Vec::new();
    };
    let kinds = table.words("kind");
    let cells = kinds.iter().zip(table.numbers(name)).zip(table.numbers("hits")).take(MAX_ROWS);
    let rows = cells.map(|((kind, value), hits)| {
        vec![
            kind.to_string(),
            format!("{:?}", format!("{value:.7e}").parse().unwrap_or(value)),
            hits.to_string(),
        ]
    });
    let more = (kinds.len() > MAX_ROWS).then(|| vec![format!("and {} more", kinds.len() - MAX_ROWS)]);
    headed(&["bifurcation", name, "hits"], rows.chain(more))
}

fn indices(summary: &Summary) -> Vec<Vec<String>> {
    let rows = summary.tally.sobol.iter().flat_map(|sums| {
        sums.indices().into_iter().map(|input| {
            let [first, total] = [input.first, input.total].map(|share| {
                if share.value.is_finite() {
                    format!("{:.3} ± {:.3}", share.value, share.reach)
                } else {
                    "-".to_owned()
                }
            });
            vec![sums.name.clone(), input.input, first, total]
        })
    });
    headed(&["Sobol indices of", "by", "first order", "total"], rows)
}

fn convergence(summary: &Summary) -> Vec<Vec<String>> {
    let Some(Convergence { trajectories: count, columns }) = &summary.provenance.convergence else {
        return Vec::new();
    };
    let word = |has: bool| if has { "converged" } else { "NOT converged" };
    let rows = columns.iter().map(|column| {
        let values = format!(
            "{} ({:.0}% agree)",
            word(column.values_have_converged()),
            (100.0 * column.agreeing).floor()
        );
        vec![
            column.name.clone(),
            values,
            column.distribution_has_converged().map_or("too few to say", word).to_owned(),
        ]
    });
    headed(&[&format!("{count} rerun more tightly"), "single values", "distribution"], rows)
}

pub fn examples() -> String {
    aligned(
        &BUNDLED
            .iter()
            .map(|(name, text)| vec![name.to_string(), question(text).to_owned()])
            .collect::<Vec<_>>(),
    )
}

fn memory(adapter: &Adapter) -> String {
    adapter.memory().map_or("-".to_owned(), |bytes| format!("{:.1} GB", bytes as f64 / 1e9))
}

pub fn devices() -> String {
    let adapters = Adapter::all();
    let mut rows = vec![["--device", "precisions", "memory", "what it is"].map(String::from).to_vec()];
    for (k, adapter) in adapters.iter().enumerate() {
        let offered: Vec<&str> =
            Precision::ALL.into_iter().filter(|&p| adapter.offers(p)).map(Precision::name).collect();
        rows.push(vec![format!("gpu:{k}"), offered.join(" "), memory(adapter), device(&adapter.info())]);
    }
    rows.push(vec!["cpu".into(), "f32 f64".into(), "-".into(), device(&Device::Cpu.info())]);
    rows.push(vec![
        "reference".into(),
        "f64".into(),
        "-".into(),
        "the plain integrator that checks the others".into(),
    ]);
    aligned(&rows) + &if adapters.is_empty() { format!("\n{NO_ADAPTER}\n") } else { String::new() }
}
