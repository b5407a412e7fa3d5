//! Summaries and lists, as people read them.

use crate::backend::DeviceInfo;
use crate::backend::gpu::{Adapter, NO_ADAPTER};
use crate::check::Horizon;
use crate::ensemble::Device;
use crate::precision::Precision;
use crate::problem::{Column, Status};
use crate::run::Summary;
use crate::study::BUNDLED;

/// Four significant digits.
fn brief(value: f64) -> String {
    let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-3..1e6).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}

/// Pads each cell to the widest in its column.
pub fn aligned(rows: &[Vec<String>]) -> String {
    let width = |k: usize| {
        rows.iter().filter_map(|row| row.get(k)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let line = |row: &Vec<String>| {
        let cells: String =
            row.iter().enumerate().map(|(k, cell)| format!("{cell:0$}  ", width(k))).collect();
        cells.trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

pub fn device(info: &DeviceInfo) -> String {
    format!(
        "{} ({}{})",
        info.name,
        if info.software { "a software adapter, not a GPU; " } else { "" },
        info.driver
    )
}

fn horizon(horizon: Option<Horizon>, is_single: bool) -> String {
    let stay = if is_single { "it stays" } else { "nine in ten trajectories stay" };
    match horizon {
        None => "none: every sampled trajectory failed".to_owned(),
        Some(Horizon::Whole(_)) => format!("the whole run: {stay} within 1% of the reference"),
        Some(Horizon::AtLeast(0.0)) => {
            "unknown: the reference got nowhere in its time, as on a busy machine or with stiff equations"
                .to_owned()
        }
        Some(Horizon::AtLeast(t)) => {
            format!("at least t = {}: {stay} within 1% of the reference as far as it was followed", brief(t))
        }
        Some(Horizon::Ends(t)) => format!(
            "t = {}: {stay} within 1% of the reference that long, and no longer; a smaller step or tolerance, then `--precision f64`, extends it",
            brief(t)
        ),
    }
}

pub fn summary(summary: &Summary) -> String {
    let (tally, provenance, seconds) =
        (&summary.tally, &summary.provenance, summary.provenance.seconds.integrate);
    let ends = Status::ENDS.into_iter().filter(|&status| tally.count(status) > 0);
    let ends: Vec<String> = ends.map(|status| format!("{} {}", tally.count(status), status.name())).collect();
    let how = format!("{} in {}", summary.method.name(), provenance.precision.name());
    let mut facts: Vec<_> = provenance
        .makers
        .iter()
        .map(|maker| ("device", format!("{}, {how}", device(&maker.device))))
        .collect();
    facts.extend((provenance.shard.count > 1).then(|| {
        (
            "shard",
            format!(
                "{}/{}: all that follows is of this shard alone",
                provenance.shard.index, provenance.shard.count
            ),
        )
    }));
    facts.push(("trajectories", format!("{}: {}", tally.trajectories(), ends.join(", "))));
    let speed = if seconds > 0.0 && !provenance.is_resumed {
        format!(" in {} s, {} a second", brief(seconds), brief(tally.steps() as f64 / seconds))
    } else {
        String::new()
    };
    facts.push(("steps", format!("{}{speed}", tally.steps())));
    match &provenance.check {
        None => facts.push(("check", "not made".to_owned())),
        Some(check) => {
            let verdict = if check.disagreement.is_none() { "agrees with" } else { "DISAGREES with" };
            let extent = format!(
                "{} stretches of {} trajectories, {} skipped",
                check.stretches, check.trajectories, check.skipped
            );
            facts.push((
                "check",
                format!(
                    "{verdict} the f64 reference: {extent}{}",
                    if provenance.is_partly_checked { "; some parts are unchecked" } else { "" }
                ),
            ));
            facts.push(("horizon", horizon(check.horizon, tally.trajectories() == 1)));
        }
    }
    let mut table =
        vec![["", "count", "mean", "sd", "min", "5%", "median", "95%", "max"].map(String::from).to_vec()];
    for column in
        summary.statistics.iter().filter(|column| !matches!(column.column, Column::Input(_) | Column::Steps))
    {
        let Some(spread) = &column.spread else { continue };
        let error = spread
            .sd
            .filter(|&sd| summary.is_sample && sd > 0.0)
            .map(|sd| format!("± {:.1e}", sd / (spread.count as f64).sqrt()));
        let values = [
            Some(spread.mean),
            spread.sd,
            Some(spread.min),
            column.percentiles[1].map(|(value, _)| value),
            column.median.map(|(median, _)| median),
            column.percentiles[4].map(|(value, _)| value),
            Some(spread.max),
        ];
        table.push(
            [column.name.clone(), spread.count.to_string()]
                .into_iter()
                .chain(values.map(|v| v.map_or("-".to_owned(), brief)))
                .chain(error)
                .collect(),
        );
    }
    table[0].extend(summary.is_sample.then(|| "error of the mean".to_owned()));
    if tally.trajectories() == 1 {
        table.iter_mut().for_each(|row| *row = vec![row[0].clone(), row[2].clone()]);
        table[0][1] = "value".to_owned();
    }
    let drifts =
        summary.drifts.iter().filter_map(|(name, drift)| Some(format!("{name} within {}", brief((*drift)?))));
    let conserved =
        Some(("conserved", drifts.collect::<Vec<_>>().join(", "))).filter(|(_, list)| !list.is_empty());
    let facts = facts.into_iter().chain(conserved).map(|(label, fact)| vec![label.to_owned(), fact]);
    let facts = aligned(&facts.collect::<Vec<_>>());
    let tables = [table, probabilities(summary), indices(summary), convergence(summary)];
    tables
        .iter()
        .filter(|table| table.len() > 1)
        .fold(facts, |text, table| format!("{text}\n{}", aligned(table)))
}

pub fn headed(heads: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Vec<Vec<String>> {
    std::iter::once(heads.iter().map(|head| head.to_string()).collect()).chain(rows).collect()
}

fn probabilities(summary: &Summary) -> Vec<Vec<String>> {
    let rows = summary.events.iter().filter_map(|(name, probability, interval)| {
        Some(vec![name.clone(), brief(*probability), interval.as_ref()?.map(brief).join(" to ")])
    });
    headed(&["event", "probability", "95% interval"], rows)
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
    let Some((count, columns)) = &summary.convergence else { return Vec::new() };
    let word = |has: bool| if has { "converged" } else { "NOT converged" };
    let rows = columns.iter().map(|column| {
        let values =
            format!("{} ({:.0}% agree)", word(column.of_values()), (100.0 * column.agreeing).floor());
        vec![column.name.clone(), values, column.of_distribution().map_or("too few to say", word).to_owned()]
    });
    headed(&[&format!("{count} rerun more tightly"), "single values", "distribution"], rows)
}

pub fn examples() -> String {
    let question = |text: &str| text.lines().next().unwrap_or("").trim_start_matches("# ").to_owned();
    aligned(&BUNDLED.iter().map(|(name, text)| vec![name.to_string(), question(text)]).collect::<Vec<_>>())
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
