//! `bench --work-precision`: a study's best settings as text.

use super::{DISAGREES, print, say_written, watched};
use crate::bench::Benchmark;
use crate::bench::work_precision::{Curve, Point, Tradeoffs};
use crate::error::{Error, Result};
use crate::study::Study;
use crate::terminal::brief;
use crate::text::{aligned, device, headed};

fn row((curve, point): (&Curve, &Point), note: &str) -> Vec<String> {
    let accuracy = match (point.rtol, point.steps) {
        (Some(rtol), _) => format!("rtol {rtol:e}"),
        (_, Some(steps)) => format!("{steps} steps"),
        _ => "its own dt".to_owned(),
    };
    let words = [&curve.label, curve.method, curve.precision].map(str::to_owned);
    words
        .into_iter()
        .chain([accuracy, format!("{:.1e}", point.error), brief(point.seconds), note.to_owned()])
        .collect()
}

fn table(tradeoffs: &Tradeoffs) -> String {
    let mut text = String::new();
    for curve in &tradeoffs.own {
        text += &format!("{}: {}\n", curve.label, device(&curve.device));
    }
    text += &format!(
        "Times are for {} trajectories. These are the settings that no other beats in both time and error, and the study's own.\n\n",
        tradeoffs.trajectories
    );
    let is_own = |curve: &Curve| tradeoffs.own.iter().any(|own| std::ptr::eq(own, curve));
    let best = tradeoffs.front().into_iter().filter(|&(curve, _)| !is_own(curve)).map(|found| {
        row(
            found,
            if found.1.error <= tradeoffs.resolution { "or less: the truth is known no better" } else { "" },
        )
    });
    let own = tradeoffs
        .own
        .iter()
        .filter_map(|curve| Some(row((curve, curve.points.first()?), "the study as it stands")));
    text += &aligned(&headed(&["device", "method", "", "", "median error", "seconds"], best.chain(own)));
    for curve in tradeoffs.curves.iter().chain(&tradeoffs.own) {
        if let Some(reason) = &curve.reason {
            let verdict = if curve.disagrees { "DISAGREES" } else { "ends early" };
            text +=
                &format!("{} in {} on {} {verdict}: {reason}\n", curve.method, curve.precision, curve.label);
        }
    }
    text
}

/// As a shell takes it.
fn quoted(argument: &String) -> String {
    let is_plain = argument.chars().all(|c| c.is_alphanumeric() || "-_.=:".contains(c));
    if is_plain { argument.clone() } else { format!("\"{argument}\"") }
}

pub fn report(benchmark: &Benchmark, study: &Study, error: Option<f64>) -> Result<u8> {
    let (tradeoffs, written) = watched(|progress| benchmark.work_precision(study, progress))?;
    print(&table(&tradeoffs))?;
    say_written(&written);
    if tradeoffs.curves.iter().chain(&tradeoffs.own).any(|curve| curve.disagrees) {
        return Ok(DISAGREES);
    }
    let Some((_, best)) = tradeoffs.front().pop() else {
        return Err(Error::Run("no setting could be measured".to_owned()));
    };
    let Some(error) = error else { return Ok(0) };
    let Some((_, point)) = tradeoffs.cheapest(error) else {
        return Err(Error::Run(format!(
            "no setting is known to reach {error:e}; the least error is {:.1e}",
            best.error
        )));
    };
    let flags: Vec<String> = point.flags.iter().map(quoted).collect();
    print(&format!("\nThe cheapest for a median error of {error:e}:\n{}\n", flags.join(" ")))
}
